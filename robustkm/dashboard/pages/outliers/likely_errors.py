"""The likely errors, on one card for each cause and column."""

from functools import partial

import numpy as np
import streamlit as st

from robustkm.analysis.run import Run
from robustkm.dashboard import state
from robustkm.dashboard.pages.outliers.cell_controls import render_decision_button, render_finding_controls
from robustkm.profiling.roles import get_row_names
from robustkm.utils.text import format_count
from robustkm.views.formatting import escape_markdown, truncate_text
from robustkm.views.suspect_batches import (
    ErrorBatch,
    Finding,
    build_error_batches,
    format_batch_title,
    format_finding_markdown,
    format_row_cells,
    get_suspects,
    has_suggestion,
)

_BATCHES_PER_PAGE = 4
_COLLAPSED_FINDING_COUNT, _FINDINGS_PER_PAGE = 3, 12


def render_likely_errors(run: Run) -> None:
    """Render one page of cards, or nothing if there is no likely error."""
    if not (batches := state.get_or_compute(build_error_batches, run, max_entries=2)):
        return
    st.subheader(format_count(sum(len(batch.findings) for batch in batches), "likely error"), anchor=False)
    st.markdown(f"{_describe_error_handling(run, batches)} Nothing in your table changes until you say so.")
    start = _get_page_start("batches", len(batches), _BATCHES_PER_PAGE)
    for batch in batches[start : start + _BATCHES_PER_PAGE]:
        key = "-".join(map(str, (batch.cause.replace(" ", "-"), *batch.columns)))
        with st.container(border=True, gap="xsmall", key=f"error-card-{key}"):
            _render_batch(run, batch, key)
    _render_pager("batches", len(batches), _BATCHES_PER_PAGE, "Kinds of error")


def _describe_error_handling(run: Run, batches: list[ErrorBatch]) -> str:
    table_rows = get_suspects(run).rows[[finding[0] for batch in batches for finding in batch.findings]]
    outlier_mask = run.fit.outlier_mask[np.isin(run.features.rows, table_rows)]
    if counted_count := np.count_nonzero(~outlier_mask):
        return f"The groups' centres count {format_count(int(counted_count), 'row')} with a likely error."
    return f"{'Its row is' if len(table_rows) == 1 else 'These rows are'} left out of the groups' centres for now."


def _render_batch(run: Run, batch: ErrorBatch, key: str) -> None:
    findings, count = batch.findings, len(batch.findings)
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        count_badge = f" :red-badge[{format_count(count, 'row')}]" if count > 1 else ""
        st.markdown(f"**{escape_markdown(format_batch_title(run, batch))}**{count_badge}", width="stretch")
        if count > 1:
            if suggested := [finding for finding in findings if has_suggestion(get_suspects(run), finding)]:
                label = f"Use all {count:,} suggestions"
                label = label if len(suggested) == count else f"Use {format_count(len(suggested), 'suggestion')}"
                render_decision_button(run, label, suggested, "accept", f"all-{key}", is_primary=True)
            render_decision_button(run, f"Blank all {count:,}", findings, "blank", f"all-{key}")
            render_decision_button(run, "All are right", findings, "confirm", f"all-{key}")
    page_starts = state.get_view_state().error_page_starts
    if key not in page_starts and count > _COLLAPSED_FINDING_COUNT + 1:
        for finding in findings[:_COLLAPSED_FINDING_COUNT]:
            _render_finding(run, finding)
        label, expand = f"{count - _COLLAPSED_FINDING_COUNT:,} more like these", partial(page_starts.update, {key: 0})
        st.button(label, key=f"expand-{key}", type="tertiary", icon=":material/expand_more:", on_click=expand)
        return
    start = _get_page_start(key, count, _FINDINGS_PER_PAGE)
    for finding in findings[start : start + _FINDINGS_PER_PAGE]:
        _render_finding(run, finding)
    _render_pager(key, count, _FINDINGS_PER_PAGE, "Rows")


def _render_finding(run: Run, finding: Finding) -> None:
    suspects = get_suspects(run)
    row = int(suspects.rows[finding[0]])
    [name] = get_row_names(run.table, run.settings.preparation, [row])
    row_number = "" if name == f"Row {row + 1}" else f" :gray[row\u00a0{row + 1:,}]"
    key = f"error-line-{row}-{suspects.columns[finding[0]]}"
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall", key=key):
        row_values = "  \n".join(map(escape_markdown, format_row_cells(run, row)))
        st.markdown(f"{escape_markdown(truncate_text(name))}{row_number}", width=150, help=row_values)
        st.markdown(format_finding_markdown(run, finding), width="stretch")
        with st.container(horizontal=True, vertical_alignment="center", gap="xsmall", width="content"):
            render_finding_controls(run, finding, "cell")


def _get_page_start(key: str, item_count: int, page_size: int) -> int:
    """Return the index of the first displayed item of the list `key`, which may have shrunk since it was paged."""
    return min(state.get_view_state().error_page_starts.get(key, 0), (item_count - 1) // page_size * page_size)


def _render_pager(key: str, item_count: int, page_size: int, title: str) -> None:
    if item_count <= page_size:
        return
    start, page_starts = _get_page_start(key, item_count, page_size), state.get_view_state().error_page_starts
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        st.caption(f"{title} {start + 1:,}–{min(start + page_size, item_count):,} of {item_count:,}", width="content")
        for label, new_start in (("Back", start - page_size), ("Next", start + page_size)):
            st.button(
                label,
                key=f"{label.lower()}-{key}",
                size="small",
                disabled=not 0 <= new_start < item_count,
                on_click=partial(page_starts.update, {key: new_start}),
            )
