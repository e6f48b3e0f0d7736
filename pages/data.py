"""Data page: load a table, check how it was parsed, and select the columns to cluster on."""

from collections.abc import Callable
from functools import partial

import streamlit as st

from robustkm.dashboard import state
from robustkm.dashboard.components.navigation import ensure_shell
from robustkm.dashboard.components.read_options import create_active_file_panel
from robustkm.dashboard.components.widgets import render_persistent_tabs
from robustkm.dashboard.pages.data import STYLESHEET_PATH
from robustkm.dashboard.pages.data.columns import render_columns_tab
from robustkm.dashboard.pages.data.preparation import render_data_suggestions, render_preparation_tab, render_status_bar
from robustkm.dashboard.pages.data.reading import render_read_options_tab, render_rows_tab
from robustkm.dashboard.pages.data.source import render_preview_tab, render_read_summary, render_source_controls

ensure_shell()
st.html(STYLESHEET_PATH)
st.title("Your data", anchor=False)
render_source_controls()

panel = create_active_file_panel()
if state.get_rejected_upload():
    st.subheader("Read it another way", anchor=False)
    panel.render_undo_buttons()
    panel.render_controls()
    panel.render_first_lines()
else:
    with st.container(key="data-read", gap="xsmall"):
        render_read_summary()
        panel.render_undo_buttons()
        render_data_suggestions()
    tab_renderers: dict[str, Callable[[], None]] = {
        "Columns": render_columns_tab,
        "Rows": partial(render_rows_tab, panel),
        "Preview": render_preview_tab,
        "Gaps and scaling": render_preparation_tab,
        "Reading options": partial(render_read_options_tab, panel),
    }
    tabs = render_persistent_tabs(list(tab_renderers), "data-tabs")
    for tab, render_tab in zip(tabs, tab_renderers.values(), strict=True):
        if tab.open:
            with tab:
                render_tab()
    render_status_bar()
