"""Outliers page: likely errors and their corrections, then the highest-scoring rows and their overrides."""

import streamlit as st

from robustkm.analysis.outlier_scores import rank_outliers
from robustkm.dashboard import state
from robustkm.dashboard.components.navigation import ensure_shell
from robustkm.dashboard.components.panels import render_change_effect, render_row_summary_and_notes
from robustkm.dashboard.pages.outliers import STYLESHEET_PATH
from robustkm.dashboard.pages.outliers.correction_list import render_confirmed_outliers, render_correction_list
from robustkm.dashboard.pages.outliers.likely_errors import render_likely_errors
from robustkm.dashboard.pages.outliers.overrides import render_override_list
from robustkm.dashboard.pages.outliers.row_details import render_row_details
from robustkm.dashboard.pages.outliers.selection import get_selected_row, has_search_query, render_row_search
from robustkm.dashboard.pages.outliers.tables import render_cell_outliers, render_ranked_rows

ensure_shell()
st.html(STYLESHEET_PATH)
header = st.container(horizontal=True, vertical_alignment="center")
header.title("Outliers", anchor=False)
with header.container(width="content"):
    render_override_list()
with st.container(gap="xsmall"):
    # These containers are always rendered, so that later elements keep their position and state.
    with (correction_container := st.container(gap="xsmall", key="correction-summary")):
        render_correction_list()
    run = state.get_displayed_run()
    state.record_displayed_run(run)
    ranking = state.get_or_compute(
        rank_outliers, run.features, run.fit, max_entries=2, spinner_text="Ranking the rows…"
    )
    has_selected_row = render_row_search(run, header)
    with correction_container:
        render_confirmed_outliers(run)
    render_change_effect(run)
    with st.container(gap="xsmall", key="likely-errors"):
        if not has_search_query():  # the cards would push the row that was looked up off the screen
            render_likely_errors(run)
    row = get_selected_row(run, ranking) if has_selected_row else -1
    render_ranked_rows(run, ranking, row)
if has_selected_row:
    render_row_details(run, ranking, row)
render_cell_outliers(run, row)
render_row_summary_and_notes(run)
