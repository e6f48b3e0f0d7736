"""Tests of the expiry, deletion and memory quota of client data."""

import gc
import time
import weakref

import pytest
from streamlit.testing.v1 import AppTest

from robustkm.dashboard.state import clients

HOUR_SECONDS = 3600

pytestmark = pytest.mark.usefixtures("private_caches")


def get_app_client(app):
    return app.session_state["connection"].client


def test_upload_expires_one_hour_after_disconnect(open_app, upload_file, make_blob_frame, get_workspace):
    app = upload_file(open_app("data"), make_blob_frame())
    workspace_ref, client = weakref.ref(get_workspace(app)), get_app_client(app)
    clients.clean_up_clients(time.monotonic() + HOUR_SECONDS)
    assert get_workspace(app).data and not get_workspace(app).loaded_table and not len(client.result_store)
    assert len(get_workspace(app.run()).table.frame) == 120
    clients.clean_up_clients(time.monotonic() + HOUR_SECONDS + 30)
    gc.collect()
    assert workspace_ref() is None and client.token not in clients.CLIENTS
    assert app.run().title[0].value == "This link needs a file"


def test_connected_client_does_not_expire(open_app, upload_file, make_blob_frame, get_workspace, monkeypatch):
    app = upload_file(open_app(), make_blob_frame())
    monkeypatch.setattr(clients, "is_session_connected", lambda session: True)
    clients.clean_up_clients(time.monotonic() + 5 * HOUR_SECONDS)
    assert get_workspace(app).name == "mine.csv" and get_workspace(app).loaded_table


def test_replaced_upload_is_freed(open_app, upload_file, make_blob_frame, get_workspace):
    app = upload_file(open_app("groups"), frame := make_blob_frame())
    old_table_ref = weakref.ref(get_workspace(app).table)
    frame.iloc[3, 0] = 21
    upload_file(app, frame)
    gc.collect()
    assert old_table_ref() is None


def test_forget_button_frees_upload_and_clears_query(open_app, upload_file, make_blob_frame, get_workspace):
    app = upload_file(open_app("groups"), make_blob_frame())
    table_ref = weakref.ref(get_workspace(app).table)
    app.button(key="forget").click().run()
    gc.collect()
    assert table_ref() is None and not get_app_client(app).estimate_memory_bytes() and not app.query_params
    assert "mine.csv" not in app.selectbox(key="sample").options


def test_memory_quota_applies_to_all_clients_together(
    open_app, upload_file, make_blob_frame, get_workspace, monkeypatch
):
    first_app = upload_file(open_app("data"), make_blob_frame(600))
    monkeypatch.setattr(clients, "MEMORY_QUOTA_MB", 1.5 * get_app_client(first_app).estimate_memory_bytes() / 1024**2)
    second_app = upload_file(open_app("data"), make_blob_frame(600, seed=1))
    assert "server is full" in second_app.warning[0].value
    assert get_workspace(second_app).is_sample and not get_app_client(second_app).estimate_memory_bytes()
    assert "needs about" in upload_file(second_app, make_blob_frame(1200)).warning[0].value
    first_app.button(key="forget").click().run()
    assert get_workspace(upload_file(second_app, make_blob_frame(600, seed=1))).name == "mine.csv"


def test_forget_button_clears_paste_form(open_app, make_blob_frame):
    app = open_app("data")
    app.text_area(key="pasted").set_value(make_blob_frame().to_csv(index=False))
    app.button(key="use-pasted").click().run()
    app.button(key="forget").click().run()
    assert [text_area.value for text_area in app.text_area] == [""]


def test_session_storage_of_earlier_version_causes_no_error():
    def complete_handshake_with_old_keys():
        from robustkm.dashboard import state

        files = '[{"key": "0123abcd", "name": "mine.csv", "settings": {}, "digest": "", "named": null}]'
        state.browser_tab._complete_handshake({"token": "expired", "opened": "0123abcd", "files": files})
        assert state.get_open_sample() and not state.get_evicted_file()

    assert not AppTest.from_function(complete_handshake_with_old_keys, default_timeout=120).run().exception
