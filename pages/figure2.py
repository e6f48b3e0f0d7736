"""Fig. 2 page: an animated reconstruction of Fig. 2 of Uddin (2025)."""

import streamlit as st

from robustkm.dashboard import state
from robustkm.dashboard.components.data_source import render_missing_file_prompt
from robustkm.dashboard.components.figure2_options import get_unavailable_file
from robustkm.dashboard.components.navigation import ensure_shell
from robustkm.dashboard.pages.figure2 import compute_selected_passes, render_figure, render_figure_controls

ensure_shell()
if unavailable_file := get_unavailable_file():
    render_missing_file_prompt(unavailable_file)
else:
    header = st.container(horizontal=True, vertical_alignment="center", gap="xsmall")
    header.title("Fig. 2, rebuilt", anchor=False)
    with st.container():
        if (linked_file := state.get_evicted_file()) and not linked_file.name:
            st.info("A link never carries the file that it was made with. This figure shows Iris.")
        passes = compute_selected_passes()
    with header:
        render_figure_controls(passes)
    render_figure(passes)
