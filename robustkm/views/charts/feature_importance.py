"""A bar chart and a summary sentence of the feature importances."""

import plotly.graph_objects as go

from robustkm.analysis.feature_importance import FeatureImportance
from robustkm.analysis.run import Run
from robustkm.utils.text import format_list
from robustkm.views.charts.style import apply_chart_style
from robustkm.views.formatting import escape_plotly_text, format_percent, quote_survey_question, truncate_text
from robustkm.views.palette import ACCENT_COLOUR, NEUTRAL_COLOUR, to_rgba

FEATURE_IMPORTANCE_CAPTION = (
    "Each bar is a column's share of what parts a row's group from the next nearest group, on "
    "average. Outliers do not count, nor do columns that only describe the groups."
)
_MAX_BARS = 8
_BAR_HEIGHT = 30  # in pixels
_MAX_UNIFORM_RATIO = 1.5  # largest importance over smallest, up to which all count as equal
_MAX_NAMED_COLUMNS = 3


def describe_feature_importance(run: Run, importance: FeatureImportance) -> str:
    """Return a sentence that names the most important columns."""
    names = [quote_survey_question(run.get_column_label(name)) for name in importance.importances]
    fractions = list(importance.importances.values())
    if importance.dominant_accuracy is not None:
        rows_text = "rows" if run.cluster_sizes.sum() == len(run.table.frame) else "rows that have a group"
        return (
            f"{names[0]} decides nearly everything. That column alone tells the group of "
            f"{format_percent(importance.dominant_accuracy)} of the {rows_text}."
        )
    if fractions[0] <= _MAX_UNIFORM_RATIO * fractions[-1]:
        return f"{'Both' if len(names) == 2 else f'All {len(names)}'} columns count about alike."
    for count in range(1, _MAX_NAMED_COLUMNS + 1):
        if (cumulative_fraction := sum(fractions[:count])) > 0.5:
            verb = "counts most, at" if count == 1 else "count most, together"
            return f"{format_list(names[:count])} {verb} {format_percent(cumulative_fraction)}."
    return f"Many columns count. {names[0]} counts most, at {format_percent(fractions[0])}."


def build_feature_importance_figure(run: Run, importance: FeatureImportance) -> go.Figure:
    """Return a bar chart in which the last bar sums the columns that exceed `_MAX_BARS`."""
    names = [run.get_column_label(name) for name in importance.importances]
    fractions = list(importance.importances.values())
    colours = [ACCENT_COLOUR] * min(len(names), _MAX_BARS)
    if len(names) > _MAX_BARS:
        last_index = _MAX_BARS - 1
        names[last_index:] = [f"The other {len(names) - last_index}"]
        fractions[last_index:] = [sum(fractions[last_index:])]
        colours[last_index] = to_rgba(NEUTRAL_COLOUR, 0.5)
    positions = list(range(len(names)))  # truncated names may not be unique
    bars = go.Bar(
        x=fractions,
        y=positions,
        orientation="h",
        width=0.62,
        marker={"color": colours, "cornerradius": 3},
        text=[escape_plotly_text(format_percent(fraction)) for fraction in fractions],
        textposition="outside",
        cliponaxis=False,
        hovertext=[escape_plotly_text(truncate_text(name, 90)) for name in names],
        hoverinfo="text",
    )
    figure = apply_chart_style(go.Figure(bars), _BAR_HEIGHT * len(names) + 16)
    figure.update_layout(margin={"t": 8, "r": 76}, showlegend=False)
    figure.update_xaxes(visible=False, fixedrange=True, range=[0, 1.05 * max(fractions)])
    return figure.update_yaxes(
        tickvals=positions,
        ticktext=[escape_plotly_text(truncate_text(name, 32)) for name in names],
        ticklabelstandoff=8,
        range=[len(names) - 0.5, -0.5],
        showgrid=False,
        fixedrange=True,
    )
