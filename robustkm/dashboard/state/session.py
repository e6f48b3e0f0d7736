"""The connection of the current script run, with its client and open workspace."""

import time
from dataclasses import dataclass, field

import streamlit as st

from robustkm.dashboard.state.clients import CLIENTS, Client, register_client
from robustkm.dashboard.state.workspace import EvictedFile, Workspace, create_sample_workspace
from robustkm.preprocessing.samples import DEFAULT_SAMPLE, SAMPLES
from robustkm.server.streamlit_internals import get_session_id
from robustkm.settings import Settings


@dataclass
class Connection:
    """State that lasts only as long as the Streamlit session."""

    client: Client
    open_key: str = DEFAULT_SAMPLE  # key of a workspace or of an evicted file
    page_path: str = ""
    page_change_count: int = 0
    # Page change count and render token of each widget's last render, by widget key.
    widget_render_tokens: dict[str, object] = field(default_factory=dict)
    # Browser values that the server replaced, by widget key.
    overwritten_values: dict[str, object] = field(default_factory=dict)
    is_shell_rendered: bool = False
    handshake_done: bool = False  # the browser tab has identified itself
    # URL queries that were recently read or written.
    recent_queries: list[dict[str, str]] = field(default_factory=list)

    @property
    def workspace(self) -> Workspace:
        """The open workspace, or the default sample's if the open file is evicted.

        The teaching pages use that fallback.
        """
        workspaces = self.client.workspaces
        key = self.open_key if self.open_key in workspaces or self.open_key in SAMPLES else DEFAULT_SAMPLE
        return workspaces.get(key) or workspaces.setdefault(key, create_sample_workspace(key))


def get_connection() -> Connection:
    """Return this session's connection, creating it if necessary, and mark its client as active.

    Streamlit stops a superseded script run here, so call it before a state change and never partway through one.
    """
    connection: Connection | None = st.session_state.get("connection")
    if not connection:
        connection = st.session_state["connection"] = Connection(register_client())
    connection.client.last_seen_time = time.monotonic()
    CLIENTS[connection.client.token] = connection.client
    if session_id := get_session_id():
        connection.client.session_ids.add(session_id)
    return connection


def get_client() -> Client:
    return get_connection().client


def get_workspace() -> Workspace:
    return get_connection().workspace


def get_page_path() -> str:
    """Return the URL path of the current page."""
    return get_connection().page_path


def get_evicted_file() -> EvictedFile | None:
    """Return the record of the selected file if the server does not hold it, otherwise None."""
    connection = get_connection()
    if connection.open_key == connection.workspace.key:
        return None
    return connection.client.evicted_files.get(connection.open_key) or EvictedFile(connection.open_key, "", Settings())


def stop_if_superseded(*_: object) -> None:
    """Stop the script run if a newer one has superseded it. Usable as a progress callback."""
    if get_session_id():  # worker threads have no session
        get_connection()


def mark_shell_rendered() -> None:
    """Record that app.py is about to run the page."""
    get_connection().is_shell_rendered = True


def consume_shell_flag() -> bool:
    """Return whether `mark_shell_rendered` was called, and reset the flag."""
    connection = get_connection()
    is_shell_rendered, connection.is_shell_rendered = connection.is_shell_rendered, False
    return is_shell_rendered
