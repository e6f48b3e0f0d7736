"""Diagnostic charts of categorical algorithms: cluster prototypes and fuzzy memberships."""

import numpy as np
import plotly.graph_objects as go

from robustkm.analysis.run import Run
from robustkm.utils.arrays import split_indices_by_cluster
from robustkm.views.charts.diagnostics.base import DiagnosticChart, format_cluster_label, should_show_legend
from robustkm.views.charts.style import apply_chart_style
from robustkm.views.formatting import escape_plotly_text, format_feature_value, truncate_text
from robustkm.views.palette import get_cluster_colours, to_rgba

_MAX_PROTOTYPE_CLUSTERS, _MAX_PROTOTYPE_COLUMNS = 8, 20
_ROW_HEIGHT = 38

_MAX_MEMBERSHIP_BARS = 500
_MIN_CLEAR_MEMBERSHIP = 0.8


def build_prototypes_chart(run: Run) -> DiagnosticChart | None:
    """Return a heatmap of the cluster modes or prototypes, or None if no feature is categorical."""
    fit, features = run.fit, run.features
    if not fit.metric.categorical:
        return None
    centres = fit.centres[:_MAX_PROTOTYPE_CLUSTERS]
    constant_mask = (centres == centres[0]).all(axis=0)
    column_indices = np.sort(constant_mask.argsort(kind="stable")[:_MAX_PROTOTYPE_COLUMNS])
    columns = [features.columns[index] for index in column_indices]
    members = split_indices_by_cluster(fit.inlier_labels, fit.k)
    colours = get_cluster_colours(run)
    figure = go.Figure()
    for cluster, centre in enumerate(centres[:, column_indices]):
        member_values = features.values[np.ix_(members[cluster], column_indices)]
        match_fractions = (
            (member_values == centre).sum(axis=0) / max(len(member_values), 1) * features.categorical[column_indices]
        )
        texts = [
            [
                escape_plotly_text(
                    truncate_text(format_feature_value(column, value), 22)
                    + (f" ({fraction:.0%})" if column.categories else "")
                )
            ]
            for column, value, fraction in zip(columns, centre, match_fractions, strict=True)
        ]
        figure.add_trace(
            go.Heatmap(
                x=[cluster - 0.5, cluster + 0.5],
                z=match_fractions[:, None],
                text=texts,
                texttemplate="%{text}",
                colorscale=[to_rgba(colours[cluster], opacity) for opacity in (0.08, 0.6)],
                zmin=0,
                zmax=1,
                xgap=4,
                ygap=4,
                showscale=False,
                hovertemplate="%{text}<extra></extra>",
            )
        )
    apply_chart_style(figure, 50 + _ROW_HEIGHT * len(column_indices))
    figure.update_xaxes(
        side="top",
        tickvals=list(range(len(centres))),
        ticktext=[format_cluster_label(run, cluster) for cluster in range(len(centres))],
        showgrid=False,
    )
    figure.update_yaxes(
        autorange="reversed",
        tickvals=list(range(len(column_indices))),
        ticktext=[escape_plotly_text(truncate_text(run.get_column_label(column.name), 28)) for column in columns],
        showgrid=False,
    )
    return DiagnosticChart(
        "The typical row of each group", _describe_prototypes(run, len(centres), len(column_indices)), figure
    )


def _describe_prototypes(run: Run, cluster_count: int, column_count: int) -> str:
    truncations = [f"the {cluster_count} largest groups"] if cluster_count < run.fit.k else []
    n_features = len(run.features.columns)
    if column_count < n_features:
        truncations.append(f"{column_count} of the {n_features} columns")
    return (
        "Each group's usual category, with the share of its rows that have it"
        f"{'' if run.features.categorical.all() else ', and its average for each number'}"
        f"{'; shown for ' if truncations else ''}{' and '.join(truncations)}."
    )


def build_memberships_chart(run: Run) -> DiagnosticChart | None:
    """Return a stacked bar of memberships per row, or None if the fit has none or K is 1."""
    if (membership_matrix := run.fit.memberships) is None or run.fit.k == 1:
        return None
    max_memberships = membership_matrix.max(axis=1)
    order = np.lexsort((membership_matrix[:, 0], -max_memberships.round(9), run.fit.labels))
    rows = order[np.linspace(0, len(order) - 1, min(len(order), _MAX_MEMBERSHIP_BARS)).round().astype(int)]
    names = [escape_plotly_text(truncate_text(name)) for name in run.get_row_names(rows)]
    colours = get_cluster_colours(run)
    figure = go.Figure(
        [
            go.Bar(
                y=membership_matrix[rows, cluster].round(4),
                hovertext=names,
                name=format_cluster_label(run, cluster),
                marker={"color": colours[cluster], "line": {"width": 0}},
                hovertemplate="%{hovertext}: %{y:.0%}",
            )
            for cluster in range(run.fit.k)
        ]
    )
    apply_chart_style(figure).update_layout(
        barmode="stack", bargap=0, legend_traceorder="normal", showlegend=should_show_legend(run)
    )
    subject = "Rows" if len(rows) == len(order) else f"{len(rows)} evenly spaced rows"
    figure.update_xaxes(title=f"{subject} of each group in turn, from surest to least sure", showticklabels=False)
    figure.update_yaxes(title="Membership", tickformat=".0%", range=[0, 1])
    return DiagnosticChart(
        "How firmly each row belongs",
        "Each thin bar is a row, shared out among the groups: "
        f"{np.count_nonzero(max_memberships >= _MIN_CLEAR_MEMBERSHIP):,} of the {len(order):,} belong at least "
        f"{_MIN_CLEAR_MEMBERSHIP:.0%} to one.",
        figure,
    )
