"""A download button that builds its file after the click, from the current settings.

`st.download_button` holds a file from the script run that rendered it. That file would miss a value typed just before
the click, and an error could not be displayed. Here the click reruns the page, which builds the file, and
download_button.js clicks a hidden `st.download_button`.
"""

import secrets
from collections.abc import Callable
from importlib.resources import files
from typing import Any

import streamlit as st

from robustkm.dashboard import state
from robustkm.errors import InputError
from robustkm.views.formatting import escape_markdown

_PACKAGE_FILES = files(__package__)
_CSS, _JAVASCRIPT = (
    _PACKAGE_FILES.joinpath(file_name).read_text(encoding="utf-8") for file_name in ("page.css", "download_button.js")
)
_MIME_TYPES = {
    "csv": "text/csv",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    "pptx": "application/vnd.openxmlformats-officedocument.presentationml.presentation",
    "json": "application/json",
    "html": "text/html",
}


def load_download_assets() -> None:
    """Load the CSS and script for `render_download_button`. Call it once per page."""
    st.html(f"<style>{_CSS}</style>")
    with st.container(key="ready-script"):
        st.components.v2.component("robustkm_downloads", js=_JAVASCRIPT)(key="downloads")


def render_download_button(
    label: str, key: str, file_name: str, build: Callable[[], bytes | str], **kwargs: Any
) -> None:
    """Render a button that downloads the result of `build` as `file_name`."""
    pending_keys = state.get_client_state().pending_downloads
    kwargs = {"width": "stretch", "icon": ":material/download:"} | kwargs
    st.button(label, key=f"download-{key}", on_click=pending_keys.add, args=(key,), **kwargs)
    if key not in pending_keys:
        return
    try:
        with st.spinner("Writing…", show_time=True):
            data = build()
    except InputError as error:
        st.container(key=f"failed-{key}").error(escape_markdown(str(error)))
    else:
        container_key, mime_type = f"ready-{key}--{secrets.token_hex(8)}", _MIME_TYPES.get(file_name.rpartition(".")[2])
        with st.container(key=container_key):
            st.download_button("Save", data, file_name, mime_type, key=f"save-{container_key}", on_click="ignore")
    pending_keys.discard(key)


def cancel_pending_downloads() -> None:
    """Discard the downloads that were requested but not yet built."""
    state.get_client_state().pending_downloads.clear()
