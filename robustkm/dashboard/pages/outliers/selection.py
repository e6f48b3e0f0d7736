"""The selected row, and the tables, charts and search box that select it."""

from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from robustkm.analysis.outlier_scores import OutlierRanking
from robustkm.analysis.run import Run
from robustkm.analysis.search import SearchResult, describe_omitted_row
from robustkm.dashboard import state
from robustkm.dashboard.components.panels import render_chart
from robustkm.dashboard.components.row_table import render_selectable_row_table
from robustkm.dashboard.components.search_box import search_run_rows
from robustkm.dashboard.components.widgets import render_bound_widget
from robustkm.profiling.roles import find_name_column
from robustkm.views.cluster_members import format_full_row_names
from robustkm.views.formatting import escape_markdown
from robustkm.views.outlier_ranking import select_listed_rows
from robustkm.views.outlier_tables import get_correctable_outliers

_SEARCH_BOX_KEY = "find-row"
_MAX_MATCH_BUTTONS = 8


def select_row(row: int, columns: dict[str, str] | None = None) -> None:
    """Select the table index `row`, with the chart `columns` if given."""
    view_state = state.get_view_state()
    view_state.outlier_row, view_state.outlier_columns = row, columns or {}


def get_selected_row(run: Run, ranking: OutlierRanking) -> int:
    """Return the selected row's feature matrix index, by default that of the first listed row."""
    matrix_indices = run.features.find_row_indices((state.get_view_state().outlier_row,))
    if not len(matrix_indices):
        matrix_indices = state.get_or_compute(_select_first_rows, run, ranking)
    return int(matrix_indices[0])


def _select_first_rows(run: Run, ranking: OutlierRanking) -> np.ndarray:
    return select_listed_rows(run, ranking, 1, 1, get_correctable_outliers(run))


def has_search_query() -> bool:
    return bool(state.get_widget_value(_SEARCH_BOX_KEY, "").strip())


def render_selectable_table(
    run: Run, frame: pd.DataFrame, key: str, row: int, max_visible_rows: int, column_config: dict[str, Any]
) -> None:
    """Render `frame` so that a click selects a row, and the column in its hidden `box` cell."""

    def handle_selection(list_index: int) -> None:
        box = {"box": frame["box"].iloc[list_index]} if "box" in frame else {}
        select_row(int(run.features.rows[frame.index[list_index]]), box)
        state.set_widget_value(_SEARCH_BOX_KEY, "")

    selected_mask = frame.index == row
    if "box" in frame and (box := state.get_view_state().outlier_columns.get("box")):
        selected_mask &= (frame["box"] == box).to_numpy()
    selected_indices = np.flatnonzero(selected_mask)[:1].tolist()
    id_column = find_name_column(run.table, run.settings.preparation)
    render_selectable_row_table(
        frame.reset_index(drop=True),
        key,
        max_visible_rows,
        selected_indices,
        handle_selection,
        column_config=column_config | {"box": None, "Name": run.get_column_label(id_column) if id_column else "Row"},
    )


def render_selectable_chart(run: Run, figure: go.Figure, key: str, columns: dict[str, str]) -> None:
    """Render `figure` so that a click selects a row and leaves the chart `columns` unchanged."""

    def handle_selection() -> None:
        for point in state.get_widget_value(key)["selection"]["points"]:
            if isinstance(row := point.get("customdata"), int):
                select_row(int(run.features.rows[row]), columns)
                state.set_widget_value(_SEARCH_BOX_KEY, "")

    render_chart(figure, key, on_select=handle_selection, selection_mode="points")


def render_row_search(run: Run, container: DeltaGenerator) -> bool:
    """Render the search box in `container`, and the matches for a name, ID or row number.

    Return False if there is a query and it has not selected a row of the feature matrix.
    """

    def handle_query(new_query: str) -> None:
        if new_query.strip():
            unique_match = search_run_rows(run, new_query.strip()).unique_match
            select_row(-1 if unique_match is None else unique_match)

    query = state.get_widget_value(_SEARCH_BOX_KEY, "")
    with container:
        render_bound_widget(
            st.text_input,
            "Look up any row",
            _SEARCH_BOX_KEY,
            query,
            handle_query,
            placeholder="Look up a name, ID or row number",
            label_visibility="collapsed",
            width=280,
        )
    if not query.strip():
        return True
    matches, row = search_run_rows(run, query.strip()), state.get_view_state().outlier_row
    if not len(matches.rows):
        st.warning(escape_markdown(matches.note))
    elif len(matches.rows) > 1:
        _render_match_buttons(run, matches, row)
    is_clustered = bool(len(run.features.find_row_indices((row,))))
    if row >= 0 and not is_clustered:
        st.warning(escape_markdown(describe_omitted_row(run, row)))
    return is_clustered


def _render_match_buttons(run: Run, matches: SearchResult, selected_row: int) -> None:
    rows = matches.rows[:_MAX_MATCH_BUTTONS]
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall", key="matches"):
        message = matches.note or f"{len(matches.rows):,} rows match."
        st.markdown(f"{escape_markdown(message)} Choose one:", width="content")
        for row, name in zip(rows.tolist(), format_full_row_names(run, rows), strict=True):
            st.button(
                escape_markdown(name),
                key=f"match-{row}",
                type="primary" if row == selected_row else "secondary",
                size="small",
                on_click=select_row,
                args=(row,),
            )
    if hidden_count := len(matches.rows) - len(rows):
        st.caption(f"And {hidden_count:,} more. Add a word, or search Members on Groups to list them all.")
