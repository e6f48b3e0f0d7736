"""Compare page: algorithms, outlier detectors or initialisers on the current data."""

from contextlib import suppress

import streamlit as st

from robustkm.dashboard import state
from robustkm.dashboard.components.navigation import ensure_shell
from robustkm.dashboard.components.widgets import render_choice_widget
from robustkm.dashboard.pages.compare import STYLESHEET_PATH
from robustkm.dashboard.pages.compare.apply_method import render_method_change_notice
from robustkm.dashboard.pages.compare.tabs import render_algorithms_tab, render_detectors_tab, render_initialisers_tab
from robustkm.dashboard.pages.compare.trials import get_comparison_sample
from robustkm.errors import InputError

TAB_TITLES = {"algorithms": "Algorithms", "detectors": "Outlier detectors", "starts": "Starts"}
TAB_RENDERERS = {
    "algorithms": render_algorithms_tab,
    "detectors": render_detectors_tab,
    "starts": render_initialisers_tab,
}

ensure_shell()
if state.get_contamination():  # the banner displays the result, on every tab
    with suppress(InputError):
        state.record_displayed_run(state.get_displayed_run())
st.html(STYLESHEET_PATH)
url_params = state.get_page_query_params()
tab = url_params.get("tab", "")
header = st.container(horizontal=True, vertical_alignment="center")
header.title("Compare methods", anchor=False)
with header:
    render_choice_widget(
        "What to compare",
        "compare",
        TAB_TITLES,
        tab,
        lambda new_tab: url_params.update(tab=new_tab),
        st.segmented_control,
        required=True,
        label_visibility="collapsed",
    )
with st.container():
    render_method_change_notice()
with st.container(key="comparison"):
    TAB_RENDERERS.get(tab, render_algorithms_tab)(get_comparison_sample(), header)
