"""A result cache keyed by a function and its arguments.

Results for the bundled samples are shared by all clients. A client that has supplied any data still reads the shared
store, but writes only to its private store.
"""

import hashlib
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import fields, is_dataclass
from functools import cache, partial
from inspect import unwrap
from itertools import count
from types import FunctionType, MethodType
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import streamlit as st

from robustkm.analysis.run import Run
from robustkm.dashboard.state.cluster_naming import ClusterNaming
from robustkm.dashboard.state.session import Connection, get_connection
from robustkm.data.table import Table
from robustkm.features import Features
from robustkm.fit import Fit
from robustkm.persistence import AppliedModel
from robustkm.persistence.transitions import Transitions
from robustkm.utils.cache import MISSING, ResultStore
from robustkm.utils.threads import limit_to_one_thread

SHARED_STORE = ResultStore()
_SHARED_CAPACITY_FACTOR = 16  # shared capacity as a multiple of one client's

_PRIMITIVE_TYPES = frozenset({type(None), bool, int, float, str})
_IDENTITY_KEYED_TYPES = Features, Fit, ClusterNaming, AppliedModel, Transitions
_object_serials: WeakKeyDictionary[object, int] = WeakKeyDictionary()
_serial_counter = count()
_IS_COMPUTING = ContextVar("is_computing", default=False)


def get_or_compute[T](
    function: Callable[..., T],
    /,
    *args: Any,
    max_entries: int = 4,
    spinner_text: str = "",
    on_miss: Callable[[], object] | None = None,
    **kwargs: Any,
) -> T:
    """Return `function(*args, **kwargs)`, caching the last `max_entries` results of `function`.

    The result must depend only on the arguments, and must not be mutated. On a cache miss, `on_miss` is called to
    display progress, or else a spinner displays `spinner_text`.
    """
    connection = get_connection()
    namespace, key = _get_cache_namespace(function), _build_cache_key((function, args, kwargs))
    private_store = connection.client.result_store
    for store in (private_store, SHARED_STORE):
        if (result := store.get(namespace, key)) is not MISSING:
            return result
    if on_miss:
        on_miss()
    elif not spinner_text and not _IS_COMPUTING.get():
        spinner_text = "Working this out…"
    store = private_store
    if not _has_private_data(connection):
        store, max_entries = SHARED_STORE, max_entries * _SHARED_CAPACITY_FACTOR
    with _track_computation(spinner_text), limit_to_one_thread():
        return store.compute_once(namespace, key, partial(function, *args, **kwargs), max_entries)


@contextmanager
def _track_computation(spinner_text: str) -> Iterator[None]:
    """Mark a computation as running, with a spinner unless `spinner_text` is empty.

    The spinner appears after half a second, so a fast computation displays none.
    """
    reset_token = _IS_COMPUTING.set(True)
    try:
        with st.spinner(spinner_text, show_time=True) if spinner_text else nullcontext():
            yield
    finally:
        _IS_COMPUTING.reset(reset_token)


def _has_private_data(connection: Connection) -> bool:
    """Return whether the client has uploaded a file, or entered any text or centres."""
    client, workspace = connection.client, connection.workspace
    user_input = workspace.namings or workspace.settings.column_names or workspace.settings.start_centres
    return bool(client.upload_count or client.stored_files or client.has_entered_text or user_input)


def _get_cache_namespace(function: Callable[..., object]) -> Hashable:
    if isinstance(function, partial):
        return _get_cache_namespace(function.func)
    return function.__module__, function.__qualname__


def _build_cache_key(value: Any) -> Hashable:
    """Return a key that is equal only for values that give the same result.

    The key holds no reference to a large object.
    """
    value_type: Any = type(value)
    if value_type in _PRIMITIVE_TYPES:  # the most common case: thousands on each page
        return value_type, value
    if isinstance(value, _IDENTITY_KEYED_TYPES):
        return _object_serials.setdefault(value, next(_serial_counter))
    if isinstance(value, Table):
        return value.digest, value.name
    if isinstance(value, Run):  # the fit identifies the table and the fit settings
        display_names = value.settings.group_names, value.settings.column_names
        return _build_cache_key((value.fit, value.colours, *display_names, value.settings.summarise_outliers))
    if names := _get_field_names(value_type):
        return value_type, *[_build_cache_key(getattr(value, name)) for name in names]
    match value:
        case tuple() | list():
            return tuple(map(_build_cache_key, value))
        case Mapping():
            return tuple(map(_build_cache_key, value.items()))
        case str() | int() | float() | np.generic() | type() | range() | frozenset():
            return type(value), value
        case bytes():
            return hashlib.sha256(value).digest()
        case np.ndarray() if not value.dtype.hasobject:
            return value.dtype.str, value.shape, _build_cache_key(value.tobytes())
        case partial():
            return _build_cache_key((value.func, value.args, value.keywords))
        case MethodType():
            return _build_cache_key((value.__func__, value.__self__))
        case FunctionType():
            value = unwrap(value)  # ignore a decorator's state, such as a memo
            captured = [cell.cell_contents for cell in value.__closure__ or ()]
            return value.__module__, value.__code__, _build_cache_key((captured, value.__defaults__))
    raise TypeError(f"a value of type {type(value).__name__} cannot be a cache key; pass its inputs")


@cache
def _get_field_names(value_type: type) -> tuple[str, ...]:
    return tuple(field.name for field in fields(value_type)) if is_dataclass(value_type) else ()
