import gc
import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection

import pytest
from streamlit.components.v2.component_manager import BidiComponentManager
from streamlit.testing.v1 import AppTest

from robustkm.utils.paths import APP_ROOT
from tests.browser.forked_server import fork_dashboard

gc.set_threshold(50_000)  # at the default threshold, collection takes 5% of the test time


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """Order the tests as: browser with a dedicated server, browser with the shared server, browser only, all others.

    xdist's worksteal gives each worker a contiguous range, and steals from the end of a range by count. So the first
    worker starts the slow tests at once, the others start a browser only when no other test is left, and the last two
    tests of a range, which cannot be stolen, are fast.
    """

    def get_sort_key(item):
        uses_browser = "browser" in item.fixturenames
        uses_dedicated_server = "start_dedicated_server" in item.fixturenames
        return not uses_browser, not uses_dedicated_server, "server" not in item.fixturenames

    items.sort(key=get_sort_key)


@pytest.fixture(scope="session")
def libreoffice_command(tmp_path_factory):
    """The command prefix for headless LibreOffice. Its profile is slow to create, so the tests share one.

    If it is not installed, the test is skipped, or fails under CI=true.
    """
    if not (path := shutil.which("soffice")):
        skip_or_fail = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        skip_or_fail("This test needs soffice on PATH.")
    return [path, f"-env:UserInstallation={tmp_path_factory.mktemp('office').as_uri()}", "--headless"]


@pytest.fixture
def open_app(monkeypatch):
    """A function that takes a page name and query parameters, and returns the app after one run."""

    # Otherwise each new app scans the metadata of every installed package for components.
    monkeypatch.setattr(BidiComponentManager, "discover_and_register_components", lambda *_, **__: None)

    def open_page(page="home", **query):
        app = AppTest.from_file(str(APP_ROOT / "app.py"), default_timeout=120)
        app.query_params.update(query)
        if page != "home":
            app.switch_page(f"pages/{page}.py")
        app.run()
        assert not app.exception
        return app

    return open_page


@contextmanager
def run_dashboard_server(*flags, cwd=None, log_file=None, port=0, warm_up=False, fork=False):
    """Start the dashboard as `robustkm` does, and yield its URL. `port` 0 selects a free port.

    Its output is written to the open file `log_file`, if given. With `fork`, it starts with its libraries already
    imported on Linux, and `cwd` and `log_file` do not apply.
    """
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)  # allows a restart on the same port
        probe.bind(("127.0.0.1", port))
        port = probe.getsockname()[1]
    arguments = [f"--server.port={port}", "--server.headless=true", *flags]
    environment = os.environ | {"ROBUSTKM_WARM_UP": str(int(warm_up))}
    if fork and sys.platform == "linux":
        process = fork_dashboard(arguments, environment)
    else:
        command, output = [sys.executable, "-m", "robustkm", *arguments], log_file or subprocess.DEVNULL
        process = subprocess.Popen(command, cwd=cwd, env=environment, stdout=output, stderr=log_file)
    base_url = f"http://127.0.0.1:{port}"
    try:
        for _ in range(600):
            assert (exit_code := process.poll()) is None, f"the server exited with code {exit_code}"
            with suppress(OSError), closing(HTTPConnection("127.0.0.1", port)) as connection:
                connection.request("GET", "/_stcore/health")
                connection.getresponse().read()
                break
            time.sleep(0.1)
        else:
            pytest.fail(f"the server on port {port} did not answer within 60 seconds")
        yield base_url
    finally:
        process.kill()
        process.wait()


@pytest.fixture(scope="session")
def start_server():
    return run_dashboard_server
