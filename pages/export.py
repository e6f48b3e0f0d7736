"""Export page: download the result, or load a saved model or settings file."""

import streamlit as st

from robustkm.dashboard import state
from robustkm.dashboard.components.navigation import ensure_shell
from robustkm.dashboard.components.widgets import render_persistent_tabs
from robustkm.dashboard.pages.export.code_tabs import render_code_tab, render_rules_tab
from robustkm.dashboard.pages.export.common import get_source_file
from robustkm.dashboard.pages.export.download_button import load_download_assets
from robustkm.dashboard.pages.export.downloads import get_export_run, render_download_tab
from robustkm.dashboard.pages.export.model_tabs import render_load_tab, render_next_period_tab
from robustkm.views.export.reproduce import ExportFileNames

ensure_shell()
load_download_assets()
st.title("Take it away", anchor=False)
download_tab, rules_tab, next_period_tab, code_tab, load_tab = render_persistent_tabs(
    ["Download", "Rules", "Next period", "Repeat in code", "Use a saved model or settings"], "export-tabs"
)

# Rendered first, so that valid settings can be loaded even if the current ones fail to fit.
with load_tab:
    render_load_tab()

file_names = ExportFileNames(get_source_file().name)
with download_tab:
    with st.container():
        run = get_export_run()
        state.record_displayed_run(run)
    render_download_tab(run, file_names)
if rules_tab.open:
    with rules_tab:
        render_rules_tab(run, file_names)
if next_period_tab.open:
    with next_period_tab:
        render_next_period_tab(run)
with code_tab:
    render_code_tab(run, file_names)
