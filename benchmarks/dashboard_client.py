"""A dashboard server on the loopback interface, and a client that uses its WebSocket protocol."""

import io
import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import psutil
import pyarrow as pa
import requests
from pyarrow import csv
from speed import make_contaminated_blobs
from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ClientState_pb2 import ClientState
from streamlit.proto.Common_pb2 import FileUploaderState, FileURLsRequest, UploadedFileInfo
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from streamlit.proto.WidgetStates_pb2 import WidgetState
from websockets.sync.client import connect

ROOT = Path(__file__).resolve().parent.parent
TIMEOUT_SECONDS = 180


class BenchmarkServer(NamedTuple):
    url: str
    process: psutil.Process

    def get_cpu_seconds(self) -> float:
        return sum(self.process.cpu_times()[:2])

    def wait_until_idle(self) -> None:
        """Block until the server uses under 5% of a core, or for `TIMEOUT_SECONDS`."""
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while self.process.cpu_percent(interval=0.5) > 5 and time.monotonic() < deadline:
            pass

    def get_resident_megabytes(self) -> float:
        return self.process.memory_info().rss / 1e6


@contextmanager
def start_server(
    *command: str, directory: Path = ROOT, environment: dict[str, str] | None = None
) -> Iterator[BenchmarkServer]:
    """Run `python -m COMMAND` in `directory` on a free port, and yield it once it is idle."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    flags = f"--server.port={port}", "--server.address=127.0.0.1", "--server.headless=true"
    process = psutil.Popen(
        [sys.executable, "-m", *command, *flags],
        cwd=directory,
        env=os.environ | (environment or {}),
        stdout=subprocess.DEVNULL,
    )
    server = BenchmarkServer(f"http://127.0.0.1:{port}", process)
    try:
        for _ in range(TIMEOUT_SECONDS * 10):
            if process.poll() is not None:
                sys.exit(f"{command[0]} did not start in {directory}.")
            with suppress(OSError):
                requests.get(f"{server.url}/_stcore/health", timeout=TIMEOUT_SECONDS)
                break
            time.sleep(0.1)
        server.wait_until_idle()
        yield server
    finally:
        process.kill()
        process.wait()


def build_blobs_csv(row_count: int) -> bytes:
    """Return the data of the speed benchmark as CSV."""
    columns = {f"size_{n}": values for n, values in enumerate(make_contaminated_blobs(row_count).round(5).T)}
    csv.write_csv(pa.table(columns), file := io.BytesIO())
    return file.getvalue()


class HeadlessClient:
    """One session without a browser, so that many of them leave the cores to the server."""

    def __init__(self, server: BenchmarkServer) -> None:
        self.url = server.url
        address = f"{server.url.replace('http', 'ws', 1)}/_stcore/stream"
        self.socket = connect(address, open_timeout=TIMEOUT_SECONDS, max_size=None, ping_interval=None, proxy=None)
        self.page = self.query = self.session_id = ""
        self.widgets: dict[str, tuple[Any, str]] = {}  # key -> (element, fragment ID)
        self.cached_hashes: set[str] = set()
        self.errors: list[str] = []

    def open_link(self, link: str) -> None:
        """Open `link`, a page and its query, such as "groups?sample=iris"."""
        self.page, _, query = link.partition("?")
        self.query = query or self.query
        self._request_rerun()

    def change_control(self, key: str, option_index: int) -> None:
        """Set the control `key` to another value, selected by `option_index`, and await the rerun."""
        widget, fragment = self.widgets[key]
        state = WidgetState(id=widget.id)
        match type(widget).__name__:
            case "Button":
                state.trigger_value = True
            case "Checkbox":
                state.bool_value = not widget.value
            case "NumberInput":
                state.double_value = (widget.value or widget.default) + 1 + option_index
            case "Selectbox" | "Radio":
                other_options = [option for option in widget.options if option != widget.raw_value]
                state.string_value = other_options[option_index % len(other_options)]
            case kind:
                raise TypeError(f"unsupported widget type for key {key!r}: {kind}")
        self._request_rerun(state, fragment=fragment)

    def upload_file(self, name: str, data: bytes) -> None:
        url_request = FileURLsRequest(request_id="1", file_names=[name], session_id=self.session_id)
        self.socket.send(BackMsg(file_urls_request=url_request).SerializeToString())
        while not (message := self._receive_message()).HasField("file_urls_response"):
            pass
        (urls,) = message.file_urls_response.file_urls
        with requests.Session() as http:
            token = http.get(f"{self.url}/_stcore/health").cookies["_streamlit_xsrf"]
            files, headers = {name: (name, data)}, {"X-Xsrftoken": token or ""}
            http.put(self.url + urls.upload_url, files=files, headers=headers).raise_for_status()
        info = UploadedFileInfo(name=name, size=len(data), file_id=urls.file_id, file_urls=urls)
        key = next(key for key in self.widgets if key.startswith("upload"))
        uploader_state = FileUploaderState(uploaded_file_info=[info])
        self._request_rerun(WidgetState(id=self.widgets[key][0].id, file_uploader_state_value=uploader_state))

    def _request_rerun(self, *states: WidgetState, fragment: str = "") -> None:
        request = ClientState(
            page_name=self.page, query_string=self.query, fragment_id=fragment, cached_message_hashes=self.cached_hashes
        )
        request.widget_states.widgets.extend(states)
        self.socket.send(BackMsg(rerun_script=request).SerializeToString())
        while True:
            message = self._receive_message()
            finished = message.HasField("script_finished")
            if finished and message.script_finished != message.FINISHED_EARLY_FOR_RERUN:
                return

    def _receive_message(self) -> ForwardMsg:
        message = ForwardMsg.FromString(self.socket.recv(TIMEOUT_SECONDS, decode=False))
        self.session_id = message.new_session.initialize.session_id or self.session_id
        if message.HasField("page_info_changed"):
            self.query = message.page_info_changed.query_string
        if message.HasField("page_not_found"):
            self.errors.append(f"There is no page {self.page}.")
        if message.metadata.cacheable:
            self.cached_hashes.add(message.hash)
        if kind := message.delta.new_element.WhichOneof("type"):
            element = getattr(message.delta.new_element, kind)
            if kind == "exception" or (kind == "alert" and element.format == element.ERROR):
                self.errors.append(str(element))
            if name := getattr(element, "id", ""):
                self.widgets[name.split("-", 2)[-1]] = element, message.delta.fragment_id
        return message
