"""Identification of a browser tab after a reload, a lost connection or a server restart.

The tab's sessionStorage holds a secret token and the settings of each file. The URL holds neither, so a copied link
discloses nothing.
"""

import time
from contextlib import suppress
from importlib.resources import files

import streamlit as st

from robustkm.dashboard.state.clients import CLIENTS
from robustkm.dashboard.state.session import get_connection
from robustkm.dashboard.state.ui_state import get_widget_value
from robustkm.dashboard.state.workspace import EvictedFile
from robustkm.preprocessing.samples import SAMPLES
from robustkm.server.streamlit_internals import is_session_connected
from robustkm.settings.declarations import get_type_adapter, parse_typed_json

_SCRIPT = files(__package__).joinpath("browser_tab.js").read_text(encoding="utf-8")
_MAX_STORED_FILES = 30


def identify_browser_tab() -> bool:
    """Start the handshake, and return False while a returning tab has yet to complete it.

    A browser's first visit has no cookie, so it does not wait for the handshake.
    """
    may_be_returning = st.context.cookies.get("robustkm") == "1" or "file" in st.query_params
    connection = get_connection()
    is_identified = connection.handshake_done or bool(connection.recent_queries) or not may_be_returning
    _render_storage_component("tab", awaits_handshake=not is_identified)
    _rerun_on_reconnect()
    return is_identified


def sync_session_storage() -> None:
    """Write the settings of the uploads to sessionStorage. Call it last in a script run."""
    if get_connection().client.upload_workspaces:
        _render_storage_component("tab-sync", awaits_handshake=False)


def _render_storage_component(key: str, awaits_handshake: bool) -> None:
    connection = get_connection()
    client = connection.client
    file_records = [
        *client.evicted_files.values(),
        *(workspace.to_evicted_file() for workspace in client.upload_workspaces),
    ]
    stored_files = [file for file in file_records if file.name][-_MAX_STORED_FILES:]
    stored_state = {
        "token": client.token,
        "openKey": connection.open_key,
        "files": get_type_adapter(list[EvictedFile]).dump_json(stored_files).decode(),
    }
    # The script runs only when its data changes, and its reply can be lost with the connection. The timestamp makes it
    # reply again.
    request_time = time.time() if awaits_handshake else None
    data = {"state": stored_state, "handshakeDone": connection.handshake_done, "handshakeRequestTime": request_time}
    component = st.components.v2.component("robustkm_tab", js=_SCRIPT)
    component(
        key=key, data=data, on_handshake_change=lambda: _complete_handshake(get_widget_value(key).get("handshake"))
    )


def _complete_handshake(stored_state: object) -> None:
    """Restore the client from `stored_state`, the untrusted content of the tab's sessionStorage."""
    connection = get_connection()
    if connection.handshake_done or not isinstance(stored_state, dict):
        return
    connection.handshake_done, connection.recent_queries = True, []
    if (existing_client := CLIENTS.get(str(stored_state.get("token")))) and existing_client is not connection.client:
        CLIENTS.pop(connection.client.token, None)
        if any(map(is_session_connected, list(existing_client.session_ids))):
            # The tab was duplicated together with its token.
            existing_client = existing_client.create_duplicate()
        connection.client, connection.open_key = existing_client, existing_client.last_open_key
        return
    with suppress(ValueError):
        stored_files = parse_typed_json(list[EvictedFile], str(stored_state.get("files")))[-_MAX_STORED_FILES:]
        connection.client.evicted_files = {file.key: file for file in stored_files if file.key not in SAMPLES}
    if (key := str(stored_state.get("openKey"))) in connection.client.evicted_files or key in SAMPLES:
        connection.open_key = connection.client.last_open_key = key


@st.fragment(run_every=24 * 3600)
def _rerun_on_reconnect() -> None:
    """Register a timed fragment, which makes Streamlit rerun the page when it reconnects.

    Without one, the page would keep its unresponsive buttons and lose the first click.
    """
