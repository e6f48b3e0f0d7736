"""The member list of each cluster, and the nearest neighbours of the selected row."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import streamlit as st

from robustkm.analysis.cluster_summary import find_nearest_rows, get_summary_columns, sort_rows_by_typicality
from robustkm.analysis.run import Run
from robustkm.analysis.search import describe_omitted_row
from robustkm.dashboard import state
from robustkm.dashboard.components.row_table import render_row_table, render_selectable_row_table
from robustkm.dashboard.components.search_box import search_run_rows
from robustkm.dashboard.components.widgets import render_bound_widget, render_choice_widget
from robustkm.utils.arrays import FloatArray, IntArray
from robustkm.utils.text import format_count
from robustkm.views.cluster_members import (
    build_member_table,
    find_cluster_members,
    format_full_row_names,
    sort_rows_by_column,
)
from robustkm.views.formatting import escape_markdown

_ROWS_PER_PAGE = 1000
_MAX_VISIBLE_ROWS = 8


def render_members(run: Run) -> None:
    """Render the selected cluster's rows or the search results, and the nearest neighbours."""
    view_state, unnamed_run = state.get_view_state(), state.get_unnamed_run(run)
    st.subheader("Members", anchor=False)
    has_unassigned_rows = run.fit.labels.min() < 0 or len(run.fit.labels) < len(run.table.frame)
    cluster_titles = {
        label: run.format_cluster_title(label) for label in (*range(run.fit.k), *([-1] if has_unassigned_rows else []))
    }
    cluster, query = view_state.member_cluster, view_state.member_query.strip()
    cluster = cluster if cluster in cluster_titles else 0
    matches = search_run_rows(run, query) if query else None
    row_count = len(state.get_or_compute(_find_listed_rows, unnamed_run, cluster, query, None))
    with st.container(horizontal=True, vertical_alignment="center"):
        titles = {cluster: "All rows"} if query else cluster_titles
        _render_list_control(
            render_choice_widget, "Group", "members-of", "member_cluster", titles, cluster, disabled=bool(query)
        )
        _render_list_control(
            partial(render_bound_widget, st.text_input),
            "Search all rows",
            "member-search",
            "member_query",
            query,
            placeholder="Search by name, ID or row number",
        )
        order, start = (
            (_select_sort_order(run), _select_page_start(row_count)) if row_count > _ROWS_PER_PAGE else (None, 0)
        )
    if not row_count:
        st.markdown(escape_markdown(matches.note if matches else "None."))
        return
    rows = state.get_or_compute(_find_listed_rows, unnamed_run, cluster, query, order)[start : start + _ROWS_PER_PAGE]
    row = _get_selected_member(run)
    if row is None and not matches:
        row = int(rows[0])
    if matches and matches.note:
        st.markdown(escape_markdown(f"{matches.note} Click the one that you mean."))
    _render_member_list(run, rows, row, include_cluster=bool(query))
    first_row_text = "the best match" if matches else "the most typical"
    hint = f"{format_count(row_count, 'row')}{f', {first_row_text} first' if matches or cluster >= 0 else ''}."
    if row_count == len(rows):
        hint += " Click a heading to sort."
    if row_count > len(rows):
        hint = f"Rows {start + 1:,} to {start + len(rows):,} of {row_count:,}, in the order chosen above."
    if row_count > 1:
        st.caption(f"{hint} Click a row to ring it on the map and see those most like it.")
    if row is not None:
        _render_nearest_rows(run, row)


def get_highlighted_row(run: Run) -> int | None:
    """Return the feature matrix index of the selected row, or None if it has none."""
    row = _get_selected_member(run)
    return next(iter(run.features.find_row_indices(() if row is None else (row,)).tolist()), None)


def _get_selected_member(run: Run) -> int | None:
    """Return the table index of the clicked row, or else of the search's unambiguous match."""
    view_state = state.get_view_state()
    if 0 <= view_state.member_row < len(run.table.frame):
        return view_state.member_row
    query = view_state.member_query.strip()
    return search_run_rows(run, query).unique_match if query else None


def _render_list_control(
    render_control: Callable[..., None], label: str, key: str, field_name: str, *args: Any, **kwargs: Any
) -> None:
    """Render a control bound to `field_name` of the view state. A change resets the selection and page."""

    def save_value(new_value: object) -> None:
        view_state = state.get_view_state()
        view_state.member_row, view_state.member_page_start = -1, 0
        setattr(view_state, field_name, new_value)

    render_control(label, key, *args, save_value, label_visibility="collapsed", **kwargs)


def _select_sort_order(run: Run) -> tuple[str, bool] | None:
    """Render the sort selector, and return `(column, ascending)` or None for the default order.

    A click on a column header sorts only the rows that were sent to the browser.
    """
    orders: dict[str, tuple[str, bool] | None] = {"": None}
    query = state.get_view_state().member_query.strip()
    titles = {"": "Best match first" if query else "Most typical first"}
    for name in get_summary_columns(run):
        for direction in ("highest", "lowest"):
            orders[f"{direction} {name}"] = name, direction == "lowest"
            titles[f"{direction} {name}"] = f"{run.get_column_label(name)}: {direction} first"
    selected_key = state.get_view_state().member_order
    _render_list_control(render_choice_widget, "Order", "member-order", "member_order", titles, selected_key)
    return orders.get(selected_key)


def _select_page_start(row_count: int) -> int:
    """Render the page selector, and return the offset of the page's first row."""
    titles = {
        start: f"{start + 1:,} to {min(start + _ROWS_PER_PAGE, row_count):,}"
        for start in range(0, row_count, _ROWS_PER_PAGE)
    }
    selected_start = state.get_view_state().member_page_start
    _render_list_control(
        render_choice_widget, "Part of the list", "member-start", "member_page_start", titles, selected_start, width=200
    )
    return selected_start if selected_start in titles else 0


def _find_listed_rows(run: Run, cluster: int, query: str, order: tuple[str, bool] | None) -> IntArray:
    if query:
        rows = search_run_rows(run, query).rows
    else:
        rows = find_cluster_members(run, state.get_or_compute(sort_rows_by_typicality, run), cluster)
    return sort_rows_by_column(run, rows, *order) if order else rows


def _render_member_list(run: Run, rows: IntArray, row: int | None, include_cluster: bool) -> None:
    key = f"member-list-{hash(rows.tobytes())}"  # a different list gets no stale selection

    def select_member(list_index: int) -> None:
        state.get_view_state().member_row = int(rows[list_index])

    selected_indices = np.flatnonzero(rows == row).tolist()
    with st.container(key="member-list"):
        frame, config = _get_member_table(run, rows, include_cluster, None)
        render_selectable_row_table(
            frame, key, _MAX_VISIBLE_ROWS, selected_indices, select_member, column_config=config
        )


def _render_nearest_rows(run: Run, row: int) -> None:
    if not len(matrix_indices := run.features.find_row_indices((row,))):
        st.markdown(escape_markdown(describe_omitted_row(run, row)))
        return
    neighbour_indices, distances = state.get_or_compute(
        find_nearest_rows, state.get_unnamed_run(run), int(matrix_indices[0]), max_entries=8
    )
    (name,) = state.get_or_compute(format_full_row_names, run, np.array([row]))
    st.markdown(f"**Most like {escape_markdown(name)}**")
    rows = np.append(row, run.features.rows[neighbour_indices])
    frame, config = _get_member_table(run, rows, True, np.append(0, distances))
    render_row_table(frame, "nearest-rows", _MAX_VISIBLE_ROWS, column_config=config)


def _get_member_table(
    run: Run, rows: IntArray, include_cluster: bool, distances: FloatArray | None
) -> tuple[pd.DataFrame, dict[str, Any]]:
    """Return the cached table of `rows`, and its Streamlit column configuration."""
    frame, formats = state.get_or_compute(build_member_table, run, rows, include_cluster, distances)
    config = {name: st.column_config.NumberColumn(format=number_format) for name, number_format in formats.items()}
    return frame, config | {frame.columns[0]: st.column_config.Column(pinned=True)}
