"""The dashboard's pages and their URL paths."""

import streamlit as st

from robustkm.dashboard import state
from robustkm.utils.paths import APP_ROOT

# A page's URL path is its file name, because a cold deep link runs that file directly.
MAIN_PAGES = {
    "home": "Start",
    "data": "Data",
    "watch": "Watch",
    "groups": "Groups",
    "outliers": "Outliers",
    "compare": "Compare",
    "export": "Export",
}
TEACHING_PAGES = {"lessons": "Lessons", "playground": "Playground", "figure2": "Fig. 2"}


def get_page_file(name: str) -> str:
    """Return the script path of page `name`, for `st.page_link` and `st.switch_page`."""
    return str(APP_ROOT / "pages" / f"{name}.py")


def render_navigation() -> st.Page:
    """Declare the pages, render the navigation menu and return the selected page."""
    pages = [
        st.Page(get_page_file(name), title=title, default=name == "home")
        for name, title in (MAIN_PAGES | TEACHING_PAGES).items()
    ]
    return st.navigation(pages, position="top")


def ensure_shell() -> None:
    """Rerun through app.py if the page is running without it. Every page calls this first.

    Until a client has opened the start page, Streamlit runs the script of a deep link without app.py. Declaring the
    pages and rerunning corrects that.
    """
    if not state.consume_shell_flag():
        render_navigation()
        st.rerun()
