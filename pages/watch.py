"""Watch page: plain and robust K-Means side by side, one iteration at a time."""

import streamlit as st

from robustkm.dashboard import state
from robustkm.dashboard.components.navigation import ensure_shell
from robustkm.dashboard.components.panels import (
    render_baseline_difference,
    render_change_effect,
    render_row_summary_and_notes,
)
from robustkm.dashboard.components.player import render_axis_controls, render_left_panel_control, render_player
from robustkm.dashboard.components.suggestions import render_log_scale_note
from robustkm.dashboard.pages.watch import render_diagnostics

ensure_shell()
header = st.container(horizontal=True, vertical_alignment="bottom")
header.title("Watch it work", anchor=False)
with st.container():
    run = state.get_displayed_run()
    state.record_displayed_run(run)
with header:
    render_left_panel_control(run)
    render_axis_controls(run)
render_change_effect(run)
render_player(run)
difference_container = st.container()
render_row_summary_and_notes(run)
render_log_scale_note()
render_diagnostics(run)
with difference_container:  # rendered last, because it needs additional plain fits
    render_baseline_difference(run)
