"""Tests of each use of Streamlit's private API on a real runtime.

A process can have only one runtime, so it runs in a subprocess.
"""

import inspect
import json
import subprocess
import sys

import pytest

from robustkm.server import streamlit_internals
from robustkm.utils.paths import APP_ROOT

PAGE_SCRIPT = """
import builtins
import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFileRec
from robustkm.server import streamlit_internals as internals

checks, context = builtins.checks, internals._get_script_context()
checks["get_session_id"] = internals.is_session_connected(session := internals.get_session_id())
checks["is_history_navigation"] = internals.is_history_navigation() is False
checks.setdefault("count_changed_widgets", internals.count_changed_widgets() == 0)
file = UploadedFileRec("id", "a.csv", "text/csv", b"x")
context.uploaded_file_mgr.add_file(session, file)
internals.free_upload(file)
checks["free_upload"] = not context.uploaded_file_mgr.get_files(session, ["id"])
st.button("Old" if "ran" not in st.session_state else "New")
if "ran" not in st.session_state:
    st.session_state["ran"] = True
    st.rerun()
st.download_button("Save", b"private rows")
internals.free_stale_widgets()
metadata = context.session_state._state._new_widget_state.widget_metadata
checks["free_stale_widgets"] = len(metadata) == 2
"""
SERVER_SCRIPT = """
import asyncio, json, sys
import streamlit as st
from streamlit import runtime
from robustkm.server import streamlit_internals as internals

async def main():
    async with st.App(sys.argv[1]).lifespan()(None):
        server = runtime.get_instance()
        server.close_session, close = server.disconnect_session, server.close_session
        await internals.run_page_with_queries("", [""])
        server.close_session, (session_info,) = close, server._session_mgr.list_sessions()
        session, media = session_info.session.id, server.media_file_mgr
        checks["run_page_with_queries"] = bool(media._file_metadata)
        checks["is_session_connected"] = not internals.is_session_connected(session)
        internals.free_downloads([session])
        checks["free_downloads"] = not media._file_metadata
        await asyncio.to_thread(internals.close_sessions, [session])
        retained = session_info.session.session_state.filtered_state
        checks["close_sessions"] = not (server._session_mgr.list_sessions() or retained)

import builtins
checks = builtins.checks = {}
asyncio.run(main())
print(json.dumps(checks))
"""
FUNCTION_NAMES = [
    name
    for name, member in vars(streamlit_internals).items()
    if inspect.isfunction(member) and member.__module__ == streamlit_internals.__name__ and name[0] != "_"
]


@pytest.fixture(scope="module")
def check_results(tmp_path_factory):
    (page := tmp_path_factory.mktemp("app") / "page.py").write_text(PAGE_SCRIPT)
    command = [sys.executable, "-c", SERVER_SCRIPT, page]
    return json.loads(subprocess.check_output(command, cwd=APP_ROOT, timeout=120).splitlines()[-1])


@pytest.mark.parametrize("function_name", FUNCTION_NAMES)
def test_function_works_on_real_runtime(check_results, function_name):
    assert check_results[function_name] is True
