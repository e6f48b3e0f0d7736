"""The explanation and the charts of the selected row."""

import plotly.graph_objects as go
import streamlit as st

from robustkm.analysis.outlier_scores import OutlierRanking
from robustkm.analysis.run import Run
from robustkm.dashboard import state
from robustkm.dashboard.components.player import get_default_axes, get_selected_axes
from robustkm.dashboard.components.widgets import render_choice_widget
from robustkm.dashboard.pages.outliers.cell_controls import render_finding_controls
from robustkm.dashboard.pages.outliers.correction_list import render_row_corrections
from robustkm.dashboard.pages.outliers.overrides import render_override_buttons
from robustkm.dashboard.pages.outliers.selection import render_selectable_chart, select_row
from robustkm.views.axes import build_column_plane
from robustkm.views.charts.boxplots import build_boxplot_figure, compute_boxplots
from robustkm.views.charts.outlier_scatter import build_outlier_scatter
from robustkm.views.formatting import escape_markdown, truncate_text
from robustkm.views.outlier_explanation import RowExplanation, build_row_explanation
from robustkm.views.plot_sample import describe_plot_sample, select_plotted_rows
from robustkm.views.suspect_batches import format_finding_markdown, get_suspects, list_findings

_STATUS_BADGES = {
    "outlier row": ":red-badge[✕ Outlier row]",
    "value set aside": ":orange-badge[◇ Value set aside]",
    "ordinary": ":gray-badge[Not flagged]",
}
_OVERRIDE_BADGES = {"keep": ":green-badge[Kept by you]", "exclude": ":red-badge[✕ Excluded by you]"}
_PICKER_LABELS = {"x": "Across", "y": "Up", "box": "Boxplots of"}
_MAX_LEADING_BOXPLOTS = 6
_MAX_SCATTER_POINTS = 2000
_MAX_ROW_FINDINGS = 3


def render_row_details(run: Run, ranking: OutlierRanking, row: int) -> None:
    """Render the explanation, override buttons and charts of the feature matrix row `row`."""
    left, right = st.columns([5, 6])
    explanation = state.get_or_compute(build_row_explanation, run, ranking, row, max_entries=8)
    with left.container(border=True, height="stretch", key="receipt"):
        _render_explanation(explanation)
        render_override_buttons(explanation, int(run.features.rows[row]))
        _render_suspect_cells(run, int(run.features.rows[row]))
        _render_farthest_values(explanation)
    with right.container(key="row-charts"):
        _render_row_charts(run, row, explanation)


def _render_explanation(explanation: RowExplanation) -> None:
    st.subheader(escape_markdown(truncate_text(explanation.name, 80)), anchor=False)
    badge = _OVERRIDE_BADGES[explanation.override] if explanation.override else _STATUS_BADGES[explanation.status]
    st.markdown(f"{badge} {escape_markdown(explanation.location)}")
    lines = {
        "Unusualness": explanation.score_text,
        "Flagged": f"{explanation.reason} {explanation.step_text}",
        "Pull": explanation.influence_text,
    }
    for title, text in lines.items():
        if text.strip():
            st.markdown(f"**{title}:** {escape_markdown(text)}")
    if not explanation.detector_results:
        st.caption("Boxplot, z-score and LOF need numbers, and five rows in the group, to judge by.")
        return
    st.markdown("**What each method says:**")
    with st.container(horizontal=True, gap="small"):
        for result in explanation.detector_results:
            help_text = escape_markdown(result.reason) or "It sees nothing odd in this row, within its group."
            st.markdown(f"{result.method}  \n{_STATUS_BADGES[result.status]}", help=help_text, width="content")


def _render_suspect_cells(run: Run, table_index: int) -> None:
    """Render the row's corrections, and its most suspect cells with their controls, likely errors or not."""
    render_row_corrections(run, table_index)
    if findings := list_findings(run, get_suspects(run).rows == table_index):
        with st.container(gap="xsmall", key="row-suspects"):
            for finding in findings[:_MAX_ROW_FINDINGS]:
                st.markdown(f"**Check:** {format_finding_markdown(run, finding)}")
                with st.container(horizontal=True, gap="xsmall"):
                    render_finding_controls(run, finding, "row")


def _render_farthest_values(explanation: RowExplanation) -> None:
    lines = (f"| {' | '.join(escape_markdown(truncate_text(text)) for text in line)} |" for line in explanation.values)
    st.markdown("\n".join(["| Furthest from its centre | This row | Centre |\n|:-|-:|-:|", *lines]))


def _render_row_charts(run: Run, row: int, explanation: RowExplanation) -> None:
    """Render the scatter plot and boxplots, by default on the row's most anomalous columns."""
    names = run.features.names
    numeric_names = run.features.numeric_names
    selected = state.get_view_state().outlier_columns
    candidates = [*explanation.columns, *(get_selected_axes(run) or get_default_axes(run)), *names]
    y = next(name for name in (selected.get("y"), *candidates) if name in names)
    x = next((name for name in (selected.get("x"), *candidates) if name in names and name != y), y)
    boxplot_column = next((name for name in (selected.get("box"), *candidates) if name in numeric_names), None)
    columns = {"x": x, "y": y} | ({"box": boxplot_column} if boxplot_column else {})
    figures, note = state.get_or_compute(_build_row_figures, run, row, x, y, boxplot_column, max_entries=8)
    # The boxplots explain a flag, so they come first for a flagged row unless K is large.
    for name in sorted(figures, reverse=not explanation.reason or run.fit.k > _MAX_LEADING_BOXPLOTS):
        render_selectable_chart(run, figures[name], name, columns)
    legend = "✕ outlier row · ◇ value set aside · ┊ fence · ▸ far away, pinned to the edge."
    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        st.caption(f"{legend} {note}")
        if len(names) > 1:
            with st.popover("Axes", key="axes"):
                _render_column_pickers(run, int(run.features.rows[row]), columns)


def _build_row_figures(
    run: Run, row: int, x: str, y: str, boxplot_column: str | None
) -> tuple[dict[str, go.Figure], str]:
    plane, rows = build_column_plane(run, (x, y)), state.get_or_compute(select_plotted_rows, run, _MAX_SCATTER_POINTS)
    figures = {"outlier-scatter": build_outlier_scatter(run, plane, rows, row)}
    if boxplot_column:
        figures["outlier-boxes"] = build_boxplot_figure(
            run, state.get_or_compute(compute_boxplots, run, boxplot_column), row
        )
    return figures, f"{plane.note} {describe_plot_sample(run, rows)}"


def _render_column_pickers(run: Run, table_index: int, columns: dict[str, str]) -> None:
    for channel, selected_column in columns.items():

        def save_column(new_column: str, channel: str = channel) -> None:
            select_row(table_index, columns | {channel: new_column})

        names = run.features.numeric_names if channel == "box" else run.features.names
        titles = {name: run.get_column_label(name) for name in names if channel != "x" or name != columns["y"]}
        render_choice_widget(
            _PICKER_LABELS[channel], f"outlier-{channel}", titles, selected_column, save_column, width=260
        )
