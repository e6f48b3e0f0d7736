"""Every use of Streamlit's undocumented API.

No function here suppresses errors. tests/server/test_streamlit_internals.py exercises each one on a real runtime, so
run it before raising the Streamlit version in requirements.txt.
"""

import asyncio
from collections.abc import Collection, Iterable
from typing import Any

from streamlit import runtime
from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ClientState_pb2 import ClientState
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from streamlit.runtime.scriptrunner import get_script_run_ctx
from streamlit.runtime.state import SessionState


def _get_script_context() -> Any:
    return get_script_run_ctx(suppress_warning=True)


def get_session_id() -> str | None:
    """Return the Streamlit session ID, or None outside a script run, as in a worker thread."""
    return str(context.session_id) if (context := _get_script_context()) else None


def is_history_navigation() -> bool:
    """Return whether the browser's Back or Forward triggered this script run."""
    return bool(_get_script_context().is_history_navigation)


def count_changed_widgets() -> int:
    """Return the number of widgets that report a changed value. Call it in a callback."""
    session_state = _get_script_context().session_state._state
    return sum(map(session_state._widget_changed, list(session_state._new_widget_state.states)))


def free_stale_widgets() -> None:
    """Delete the metadata of widgets that this run did not render. Call it last.

    Streamlit retains the callback of every widget that a session has rendered, and with it the result that the callback
    references.
    """
    rendered_ids = _get_script_context().shared.widget_ids_this_run.snapshot()
    widget_metadata = _get_script_context().session_state._state._new_widget_state.widget_metadata
    for widget_id in widget_metadata.keys() - rendered_ids:
        if not any(rendered_id in widget_id for rendered_id in rendered_ids):  # Event IDs contain their component's ID.
            widget_metadata.pop(widget_id, None)


def free_upload(file: Any) -> None:
    """Delete Streamlit's own copy of the uploaded `file`."""
    _get_script_context().uploaded_file_mgr.remove_file(get_session_id(), file.file_id)


def free_downloads(session_ids: Collection[str]) -> None:
    """Stop serving the download files of `session_ids`."""
    if runtime.exists():
        media_manager = runtime.get_instance().media_file_mgr
        for session_id in session_ids:
            media_manager.clear_session_refs(session_id)
        media_manager.remove_orphaned_files()  # the first pass only marks downloads for deletion
        media_manager.remove_orphaned_files()


def is_session_connected(session_id: str) -> bool:
    return runtime.exists() and runtime.get_instance().is_active_session(session_id)


def close_sessions(session_ids: Collection[str]) -> None:
    """Close those of `session_ids` that are disconnected, as their widgets retain results."""
    if not (session_ids and runtime.exists()):
        return
    server = runtime.get_instance()

    async def close_disconnected() -> None:
        for session_id in session_ids:
            session_info = (
                None if is_session_connected(session_id) else server._session_mgr.get_session_info(session_id)
            )
            if session_info:
                server.close_session(session_id)
                # Streamlit's loop retains the last session that it served, even after it is closed.
                session_info.session._session_state = SessionState()
                session_info.session._fragment_storage.clear()

    # Sessions must be closed on the server's event loop, which has no public accessor.
    asyncio.run_coroutine_threadsafe(close_disconnected(), server._get_async_objs().eventloop).result()


class _HeadlessSessionClient(runtime.SessionClient):
    """An in-process session client that only signals the end of a script run."""

    def __init__(self) -> None:
        self.finished = asyncio.Event()

    def write_forward_msg(self, msg: ForwardMsg) -> None:
        if msg.HasField("script_finished") and msg.script_finished != msg.FINISHED_EARLY_FOR_RERUN:
            self.finished.set()


async def run_page_with_queries(page: str, queries: Iterable[str]) -> None:
    """Run `page` to completion once for each of `queries`. Await it on the server's event loop."""
    server = runtime.get_instance()
    session_id = server.connect_session(session_client := _HeadlessSessionClient(), user_info={})
    for query in queries:
        session_client.finished.clear()
        request = ClientState(page_name=page, query_string=query)
        server.handle_backmsg(session_id, BackMsg(rerun_script=request))
        await session_client.finished.wait()
    server.close_session(session_id)
