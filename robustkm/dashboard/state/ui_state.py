"""UI state that persists between script runs. Changing it causes no refit and no undo step."""

from typing import Any

import streamlit as st

from robustkm.dashboard.state.client_state import ClientState
from robustkm.dashboard.state.session import get_client, get_connection, get_page_path, get_workspace
from robustkm.dashboard.state.view_state import ViewState
from robustkm.server.streamlit_internals import count_changed_widgets

_UNSET = sentinel("_UNSET")


def get_view_state() -> ViewState:
    """Return the UI state of the open workspace, such as its axes and selected row."""
    return get_workspace().view_state


def get_client_state() -> ClientState:
    """Return the client's UI state that is independent of the open file, such as the selected tabs."""
    return get_client().ui_state


def get_page_query_params() -> dict[str, str]:
    """Return the current page's own URL parameters. Their values are untrusted input."""
    return get_client().page_query_params.setdefault(get_page_path(), {})


def get_widget_value(key: str, default: Any = None) -> Any:
    """Return the value of the widget or component `key`, for use in its callback."""
    return st.session_state.get(key, default)


def set_widget_value(key: str, value: Any) -> None:
    """Set the value of the widget `key`. Call it before the widget is rendered."""
    st.session_state[key] = value


def sync_widget_value(key: str, value: Any, render_token: object = None) -> None:
    """Set the widget `key` to `value`, unless the browser already has that value.

    It is also set when `render_token` changes, and after a page change, which remounts it.
    """
    connection, browser_value = get_connection(), get_widget_value(key, _UNSET)
    last_render = connection.widget_render_tokens.get(key)
    connection.widget_render_tokens[key] = connection.page_change_count, render_token
    # A superseded run may have sent another value, which the browser has yet to receive.
    is_update_in_flight = connection.overwritten_values.get(key, _UNSET) == browser_value
    connection.overwritten_values[key] = _UNSET if browser_value == value else browser_value
    if browser_value != value or is_update_in_flight or last_render != connection.widget_render_tokens[key]:
        set_widget_value(key, value)


def is_stale_widget_event(key: str) -> bool:
    """Return whether the widget `key` only reports a value that the server has since replaced.

    Call it in a callback. Every click sends the values of all widgets, so a quick second click would revert the first.
    A real change affects one widget and comes from an up-to-date page.
    """
    connection = get_connection()
    if get_widget_value(key) != connection.overwritten_values.get(key, _UNSET):
        return False
    return count_changed_widgets() > 1 or [st.query_params.to_dict()] != connection.recent_queries[-1:]


def mark_text_entered() -> None:
    """Keep the client's results out of the shared cache from now on, as they may contain its text."""
    get_client().has_entered_text = True
