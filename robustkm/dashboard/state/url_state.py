"""Synchronisation of the workspace with the URL query, for links, Back and Forward.

The query holds the settings that differ from their defaults. For an upload it holds nothing that describes the file: no
file name, column, row or cluster.
"""

import json
import re
from contextlib import suppress
from dataclasses import fields, replace
from functools import partial
from typing import Any
from urllib.parse import urlencode

import streamlit as st

from robustkm.dashboard.state.actions import update_settings
from robustkm.dashboard.state.results import apply_indexed_names
from robustkm.dashboard.state.session import get_connection, get_evicted_file, get_page_path, get_workspace
from robustkm.dashboard.state.ui_state import get_page_query_params
from robustkm.dashboard.state.uploads import get_open_upload, open_dataset
from robustkm.dashboard.state.workspace import (
    GENERAL_SETTINGS,
    ContaminationOptions,
    EvictedFile,
    build_sample_settings,
)
from robustkm.errors import InputError
from robustkm.persistence import parse_settings
from robustkm.preprocessing.contamination import CONTAMINATION_KINDS
from robustkm.preprocessing.samples import DEFAULT_SAMPLE, SAMPLES
from robustkm.server.streamlit_internals import is_history_navigation
from robustkm.settings import Settings

_SETTING_PARAMS = tuple(field.name for field in fields(Settings) if field.name != "reading")
_VIEW_PARAMS = ("x", "y", "box")
_RESERVED_PARAMS = {"file", "sample", "spoil", "spoil_share", *_SETTING_PARAMS, *_VIEW_PARAMS}
_MAX_RECENT_QUERIES = 10
_to_compact_json = partial(json.dumps, separators=(",", ":"))


def read_url_state(page_path: str) -> None:
    """Switch to `page_path`, and apply a query that is new or comes from Back or Forward."""
    connection, query = get_connection(), st.query_params.to_dict()
    if page_path != connection.page_path:
        connection.page_path, connection.recent_queries = page_path, connection.recent_queries[-1:]
        connection.page_change_count += 1
        connection.client.upload_notice = ""
    is_back_or_forward = is_history_navigation()
    # A quick second click sends a query that the server has since rewritten, so recent queries are ignored. The
    # navigation menu sends no query.
    if is_back_or_forward or (query and query not in connection.recent_queries):
        connection.client.page_query_params[page_path] = {name: query[name] for name in query.keys() - _RESERVED_PARAMS}
        reserved_params = {name: query[name] for name in query.keys() & _RESERVED_PARAMS}
        if (is_back_or_forward or reserved_params) and reserved_params != _build_query_params():
            _apply_query(reserved_params)
        connection.recent_queries = [query]


def write_url_state() -> None:
    """Write the workspace's and the page's parameters to the URL query."""
    connection, query = get_connection(), get_page_query_params() | _build_query_params()
    if [query] != connection.recent_queries[-1:]:
        connection.recent_queries = [*connection.recent_queries[-_MAX_RECENT_QUERIES:], query]
    if query != st.query_params.to_dict():
        st.query_params.from_dict(query)


def build_shareable_path() -> str:
    """Return the page path and query of this view, without parameters that need an upload."""
    # A link to Fig. 2 of an upload must request a file, or it would present a sample as that figure.
    file_params = {"file": "yours"} if "fig_own_data" in get_page_query_params() else {}
    data_params = file_params if get_open_upload() or get_evicted_file() else _build_query_params()
    query = urlencode(get_page_query_params() | data_params)
    return f"{get_page_path()}?{query}".removesuffix("?")


def _apply_query(query: dict[str, str]) -> None:
    """Apply `query` to the client's state, ignoring invalid parameters."""
    (_apply_file_query if "file" in query else _apply_sample_query)(query)
    if not get_evicted_file():
        get_workspace().contamination = _parse_contamination(query)


def _apply_sample_query(query: dict[str, str]) -> None:
    key = query["sample"] if query.get("sample") in SAMPLES else DEFAULT_SAMPLE
    open_dataset(key)
    settings = _override_settings_from_query(build_sample_settings(key), query, _SETTING_PARAMS)
    workspace = get_workspace()
    workspace.settings = replace(settings, group_names=())
    workspace.view_state.plot_columns = {name: query[name] for name in _VIEW_PARAMS if name in query}
    if any(settings.group_names) and settings != workspace.named_settings:
        with suppress(InputError):  # the page displays the error in the settings
            apply_indexed_names(workspace, settings)


def _apply_file_query(query: dict[str, str]) -> None:
    key = query["file"] if re.fullmatch("[0-9a-f]{8}", query["file"]) else "yours"
    open_dataset(key)
    query_settings = _override_settings_from_query(Settings(), query, GENERAL_SETTINGS)
    if not (evicted_file := get_evicted_file()):
        general_settings = {name: getattr(query_settings, name) for name in GENERAL_SETTINGS}
        update_settings(**general_settings, **_find_manual_init_in_history(general_settings))
    elif not evicted_file.name:
        get_connection().client.evicted_files[key] = EvictedFile(key, "", query_settings)


def _find_manual_init_in_history(general_settings: dict[str, Any]) -> dict[str, Any]:
    """Return `start_rows` and `start_centres` of a snapshot that matches `general_settings`.

    The URL cannot hold an upload's initial rows or centres, but the undo history does. The result is empty if no
    snapshot matches.
    """
    workspace = get_workspace()
    for snapshot in reversed([*workspace.redo_stack, *workspace.undo_stack]):
        snapshot_values = vars(snapshot.settings)
        if (
            snapshot.settings.reading == workspace.settings.reading
            and general_settings.items() <= snapshot_values.items()
        ):
            return {name: snapshot_values[name] for name in ("start_rows", "start_centres")}
    return {}


def _override_settings_from_query(settings: Settings, query: dict[str, str], names: tuple[str, ...]) -> Settings:
    for name in query.keys() & names:
        value: object = query[name]
        with suppress(ValueError, RecursionError):
            value = json.loads(query[name])
        with suppress(InputError):
            settings = parse_settings(json.dumps(_to_json_dict(settings) | {name: value}))
    return settings


def _parse_contamination(query: dict[str, str]) -> ContaminationOptions | None:
    if kind := CONTAMINATION_KINDS.get(query.get("spoil", "")):
        with suppress(ValueError):
            if 0 < (fraction := float(query.get("spoil_share", kind.default_fraction))) <= 1:
                return ContaminationOptions(kind.key, fraction)
    return None


def _build_query_params() -> dict[str, str]:
    if evicted_file := get_evicted_file():
        return {"file": evicted_file.key} | _encode_changed_settings(
            evicted_file.settings, Settings(), GENERAL_SETTINGS
        )
    workspace = get_workspace()
    if workspace.is_sample:
        settings, named_settings = replace(workspace.settings, group_names=()), workspace.named_settings
        if named_settings and named_settings.compute_fit_key() == workspace.settings.compute_fit_key():
            settings = replace(settings, group_names=named_settings.group_names)
        params = {} if workspace.key == DEFAULT_SAMPLE else {"sample": workspace.key}
        params |= _encode_changed_settings(settings, build_sample_settings(workspace.key), _SETTING_PARAMS)
        plot_columns = workspace.view_state.plot_columns
        params |= {name: plot_columns[name] for name in _VIEW_PARAMS if name in plot_columns}
    else:
        params = {"file": workspace.key} | _encode_changed_settings(workspace.settings, Settings(), GENERAL_SETTINGS)
    if workspace.contamination:
        params |= {"spoil": workspace.contamination.kind, "spoil_share": f"{workspace.contamination.fraction:g}"}
    return params


def _encode_changed_settings(settings: Settings, defaults: Settings, names: tuple[str, ...]) -> dict[str, str]:
    if not (changed_names := [name for name in names if getattr(settings, name) != getattr(defaults, name)]):
        return {}
    json_values = _to_json_dict(settings)
    return {
        name: json_values[name] if isinstance(json_values[name], str) else _to_compact_json(json_values[name])
        for name in changed_names
    }


def _to_json_dict(settings: Settings) -> dict[str, Any]:
    return json.loads(settings.to_json())
