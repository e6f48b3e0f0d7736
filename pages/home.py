"""Home page: three entry links above an animation of the current result."""

import streamlit as st

from robustkm.dashboard import state
from robustkm.dashboard.components.navigation import ensure_shell, get_page_file
from robustkm.dashboard.components.panels import render_change_effect, render_row_summary_and_notes
from robustkm.dashboard.components.player import render_player
from robustkm.dashboard.components.suggestions import render_log_scale_note

ENTRY_LINKS = {
    "playground": "See how outliers pull centres",
    "data": "Find groups in my file",
    "figure2": "Walk through Fig. 2",
}

ensure_shell()
st.title("K-Means that outliers cannot break", anchor=False)
with st.container(key="doors"):
    for column, (page, label) in zip(st.columns(3, gap="small"), ENTRY_LINKS.items(), strict=True):
        column.page_link(get_page_file(page), label=f"**{label}** →", width="stretch")
run = state.get_displayed_run()
state.record_displayed_run(run)
render_change_effect(run)
render_player(run)
render_row_summary_and_notes(run)
render_log_scale_note()
