"""The corrections that the user has made, each with its own Undo button."""

import streamlit as st

from robustkm.analysis.outlier_explanations import get_row_status
from robustkm.analysis.run import Run
from robustkm.dashboard import state
from robustkm.dashboard.components.navigation import get_page_file
from robustkm.profiling.roles import get_row_names
from robustkm.utils.text import format_count, format_list
from robustkm.views.formatting import escape_markdown, truncate_text
from robustkm.views.outlier_explanation import describe_flag_reason
from robustkm.views.suspect_corrections import (
    describe_correction,
    describe_correction_counts,
    group_swapped_corrections,
)

_MAX_LISTED_CORRECTIONS = 30
_MAX_EXPLAINED_ROWS = 2


def render_correction_list() -> None:
    """Render a summary of the corrections, with a popover that lists them, latest first.

    Call it before fitting, so that a correction that makes the fit fail can still be undone.
    """
    if not state.get_corrections():
        return
    corrections = state.get_table().unaggregated.corrections
    with st.container(horizontal=True, vertical_alignment="center", gap="small", key="corrections"):
        summary = (
            f":green[:material/task_alt:] **You {describe_correction_counts(corrections)}.**" if corrections else ""
        )
        if unapplied_count := len(state.get_corrections()) - len(corrections):  # such as a blank that was read as 0
            summary += f" {format_count(unapplied_count, 'cell')} could not be changed: the file has no such value."
        st.markdown(summary, width="stretch")
        with st.popover("Review or undo", key="review-corrections"):
            _render_undo_buttons()
        if any(correction.is_change for correction in corrections):
            if st.button("See the effect", key="watch-corrections"):
                state.get_view_state().left_panel = "previous"
                st.switch_page(get_page_file("watch"))
            if st.button("Get the cleaned file", key="export-corrections"):
                state.get_client_state().selected_tabs.pop("export-tabs", None)
                st.switch_page(get_page_file("export"))


def _render_undo_buttons() -> None:
    corrections, table, settings = state.get_corrections(), state.get_table().unaggregated, state.get_settings()
    groups = group_swapped_corrections(corrections)[::-1]
    for group in groups[:_MAX_LISTED_CORRECTIONS]:
        row = group[0].row
        name = (
            f"Row {row + 1:,}"
            if state.get_table().aggregation
            else get_row_names(table, settings.preparation, [row])[0]
        )
        text = format_list(describe_correction(table, c, settings.column_names.get(c.column, c.column)) for c in group)
        with st.container(horizontal=True, vertical_alignment="center", wrap=False):
            st.markdown(f"**{escape_markdown(truncate_text(name))}:** {escape_markdown(text)}", width="stretch")
            key = f"undo-correction-{row}-{group[0].column}"
            st.button("Undo", key=key, size="small", on_click=state.remove_corrections, args=(group,))
    if len(groups) > _MAX_LISTED_CORRECTIONS:
        st.caption(f"And {len(groups) - _MAX_LISTED_CORRECTIONS:,} earlier. Look a row up to undo it alone.")
    st.button("Undo all", key="undo-corrections", on_click=state.remove_corrections, args=(corrections,))


def render_row_corrections(run: Run, row: int) -> None:
    """Render the corrections of the table index `row`, with Undo buttons."""
    corrections = [] if run.table.aggregation else [c for c in state.get_corrections() if c.row == row]
    for index, group in enumerate(group_swapped_corrections(corrections)):
        text = format_list(describe_correction(run.table, c, run.get_column_label(c.column)) for c in group)
        with st.container(horizontal=True, vertical_alignment="center", wrap=False):
            st.markdown(f"**You said:** {escape_markdown(text)}", width="stretch")
            st.button("Undo", key=f"undo-cell-{index}", size="small", on_click=state.remove_corrections, args=(group,))


def render_confirmed_outliers(run: Run) -> None:
    """Explain why rows with a cell marked as right are still outliers, and offer to keep them."""
    confirmed_rows = {c.row for c in run.table.corrections if not c.is_change} - set(run.settings.exclude_rows)
    indices = run.features.find_row_indices(() if run.table.aggregation else tuple(sorted(confirmed_rows)))
    if not len(indices := indices[run.fit.outlier_mask[indices]]):
        return
    is_singular = len(indices) == 1
    lines = [
        f"{format_count(len(indices), 'row')} with a cell that you marked as right "
        f"{'is still an outlier' if is_singular else 'are still outliers'}."
    ]
    for index, name in zip(
        indices[:_MAX_EXPLAINED_ROWS], run.get_row_names(indices[:_MAX_EXPLAINED_ROWS]), strict=True
    ):
        status, evidence = get_row_status(run.fit, int(index))
        lines += [f"{truncate_text(name)}: {describe_flag_reason(run, status, evidence)}"] if evidence else []
    keep_rows = tuple(sorted({*run.settings.keep_rows, *run.features.rows[indices].tolist()}))
    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        st.caption("  \n".join(map(escape_markdown, lines)), width="stretch")
        label = f"Count {'it' if is_singular else 'them'} anyway"
        st.button(
            label, key="keep-confirmed", size="small", on_click=lambda: state.update_settings(keep_rows=keep_rows)
        )
