"""The application shell: navigation, sidebar, URL state and error messages of every page."""

import gc
from contextlib import suppress
from importlib.resources import files

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from robustkm.dashboard import state
from robustkm.dashboard.components.contamination import render_contamination_banner
from robustkm.dashboard.components.data_source import render_missing_file_prompt, render_upload_messages
from robustkm.dashboard.components.navigation import TEACHING_PAGES, get_page_file, render_navigation
from robustkm.dashboard.components.share_dialog import render_share_button
from robustkm.dashboard.components.sidebar import render_sidebar
from robustkm.dashboard.components.sidebar.clusters import render_k_control
from robustkm.dashboard.components.suggestions import has_blocking_question, render_read_suggestions
from robustkm.dashboard.scheduling import acquire_page_queue, acquire_upload_queue
from robustkm.dashboard.state.url_state import build_shareable_path, read_url_state, write_url_state
from robustkm.errors import InputError
from robustkm.server.streamlit_internals import free_stale_widgets
from robustkm.views.formatting import escape_markdown

_RESULT_PAGES = ("", "data", "watch", "groups", "outliers")
_PAGES_RENDERED_BEFORE_FIT = ("data", "compare")  # usable while a large table is being fitted
_PACKAGE_FILES = files("robustkm.dashboard")
_ICON, _LOGO, _STYLE = (
    _PACKAGE_FILES.joinpath(name).read_text(encoding="utf-8") for name in ("icon.svg", "logo.svg", "app.css")
)

# Exclude the imported libraries from garbage collection, and raise the threshold so that it does not run several times
# in each script run.
gc.freeze()
gc.set_threshold(20_000)


def run_app() -> None:
    """Wait in the page queue, then render the application for this script run."""
    with acquire_page_queue():
        _render_app()


def _render_app() -> None:
    page = render_navigation()
    st.set_page_config(f"{page.title} · robustkm", page_icon=_ICON, layout="wide")
    st.logo(_LOGO, icon_image=_ICON)
    st.html(f"<style>{_STYLE}</style>")
    hidden_container = st.container(key="unseen")
    with hidden_container:
        if not state.identify_browser_tab():
            return
    # All transient messages share one container, so that the page below keeps its position in the element tree and
    # therefore its state.
    notice_container = st.container()
    with acquire_upload_queue(notice_container.empty()):
        _render_notices_and_page(page, notice_container)
    with st.sidebar:
        render_share_button(build_shareable_path())
    write_url_state()
    with hidden_container:
        state.sync_session_storage()
    free_stale_widgets()


def _render_notices_and_page(page: st.Page, notice_container: DeltaGenerator) -> None:
    with notice_container:
        read_url_state(page.url_path)
        state.process_pending_upload()
        write_url_state()
        render_upload_messages()
    if (evicted_file := state.get_evicted_file()) and page.url_path not in TEACHING_PAGES:
        render_missing_file_prompt(evicted_file)
    else:
        _render_page(page, notice_container)


def _render_page(page: st.Page, notice_container: DeltaGenerator) -> None:
    page_path = page.url_path
    with st.sidebar:
        k_container = render_sidebar(page_path)
    state.commit_undo_step()
    if k_container and page_path not in _PAGES_RENDERED_BEFORE_FIT:
        _render_k_control_after_fit(k_container, notice_container)
    state.mark_shell_rendered()
    try:
        with notice_container:
            render_contamination_banner(page_path)
            if page_path in _RESULT_PAGES:
                render_read_suggestions()
        page.run()
    except InputError as error:
        if page_path in _RESULT_PAGES and has_blocking_question():
            st.info("There is nothing to measure yet. Answer above, or choose columns yourself.")
        else:
            st.error(escape_markdown(str(error)))
        if page_path != "data" and not _can_prepare_features():
            st.page_link(get_page_file("data"), label="Check the columns on the Data page →")
    if k_container and page_path in _PAGES_RENDERED_BEFORE_FIT:
        _render_k_control_after_fit(k_container, notice_container)


def _render_k_control_after_fit(container: DeltaGenerator, notice_container: DeltaGenerator) -> None:
    """Render the K control in `container`. If K is "auto", wait for the fit to display its K."""
    selected_k = None
    if state.get_settings().k == "auto":
        with notice_container, suppress(InputError):  # the page displays the error
            run = state.get_displayed_run()
            state.record_displayed_run(run)
            selected_k = run.fit.k
    with container:
        render_k_control(selected_k)


def _can_prepare_features() -> bool:
    try:
        state.get_features()
    except InputError:
        return False
    return True
