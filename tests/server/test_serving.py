"""Tests of the server's host checks and static assets, and of the wheel's contents."""

import http.client
import re
import subprocess
import sys
import tomllib
import zipfile
from contextlib import closing
from urllib.parse import urlsplit

import psutil
import pytest
import requests
from hatchling.builders.wheel import WheelBuilder

from robustkm.errors import InputError
from robustkm.server.launcher import serve_dashboard
from robustkm.utils.paths import APP_ROOT, PACKAGE_DIRECTORY


def send_get_request(base_url, path, **headers):
    """Return the status and body of a GET request to the test server on the loopback interface."""
    with closing(http.client.HTTPConnection(urlsplit(base_url).netloc, timeout=30)) as connection:
        connection.request("GET", path, headers=headers)
        response = connection.getresponse()
        return response.status, response.read().decode()


def can_open_websocket(base_url, host, origin=None):
    """Return whether a WebSocket handshake with the headers `host` and `origin` succeeds."""
    headers = {
        "Host": host,
        "Origin": origin or f"http://{host}",
        "Connection": "Upgrade",
        "Upgrade": "websocket",
        "Sec-WebSocket-Version": "13",
        "Sec-WebSocket-Key": "MDEyMzQ1Njc4OWFiY2RlZg==",
    }
    return send_get_request(base_url, "/_stcore/stream", **headers)[0] == 101


def get_listening_addresses(base_url):
    sockets = [s for child in psutil.Process().children() for s in child.net_connections()]
    port = urlsplit(base_url).port
    return {s.laddr.ip for s in sockets if s.status == "LISTEN" and s.laddr.port == port}


def test_default_server_is_local_and_explains_rejected_hosts(start_server, tmp_path):
    log_path = tmp_path / "log"
    with log_path.open("w") as file, start_server(cwd=tmp_path, log_file=file) as base_url:
        assert get_listening_addresses(base_url) == {"127.0.0.1"}
        assert can_open_websocket(base_url, "localhost")
        assert can_open_websocket(base_url, "class.streamlit.app")
        assert not can_open_websocket(base_url, "rebound.test")
        assert "not started for rebound.test" in send_get_request(base_url, "/", Host="rebound.test")[1]
        assert not can_open_websocket(base_url, "localhost", "http://other.test")
        assert send_get_request(base_url, "/_stcore/health", Host="monitor.test")[0] == 200
        assert send_get_request(base_url, "/lessons", Referer="http://other.test/course")[0] == 200
        assert "WebSocket" in send_get_request(base_url, "/_stcore/stream")[1]
    output = log_path.read_text()
    assert f"On this machine:  {base_url}\n" in output
    assert output.count("not started for rebound.test") == 1
    assert "For everyone" not in output


def test_share_flag_accepts_any_host_but_rejects_foreign_origins(start_server):
    with start_server("--share", "--server.address=127.0.0.1") as base_url:
        assert can_open_websocket(base_url, "teacher-laptop.test:8501")
        assert not can_open_websocket(base_url, "teacher-laptop.test:8501", "http://other.test")


def test_share_flag_listens_on_all_interfaces(monkeypatch):
    streamlit_argv = []
    monkeypatch.setattr("streamlit.web.cli.main", lambda argv, prog_name: streamlit_argv.extend(argv))
    serve_dashboard(["--share"])
    assert "--server.address=0.0.0.0" in streamlit_argv


def test_public_url_allows_only_that_host_and_localhost(start_server):
    with start_server("--public-url=https://Stats.test:8443/") as base_url:
        assert get_listening_addresses(base_url) == {"127.0.0.1"}
        assert can_open_websocket(base_url, "stats.test", "https://stats.test:8443")
        assert can_open_websocket(base_url, "localhost")
        assert not can_open_websocket(base_url, "other.test")
        assert not can_open_websocket(base_url, "stats.test", "https://other.test")


@pytest.mark.parametrize("url", ["stats.test", "ftp://stats.test", "https://*", "http://[", "http://"])
def test_invalid_public_url_is_rejected(url):
    with pytest.raises(InputError, match="such as https://"):
        serve_dashboard(["--public-url", url])


def test_static_assets_are_gzipped_if_client_accepts_gzip(start_server):
    with start_server() as base_url:
        script = re.search(r'src="\.(/static/js/index[^"]+)"', requests.get(base_url).text)[1]
        uncompressed = requests.get(base_url + script, headers={"Accept-Encoding": "identity"})
        compressed = requests.get(base_url + script)
    assert compressed.content == uncompressed.content
    assert int(compressed.headers["Content-Length"]) < len(uncompressed.content) / 2
    assert "javascript" in compressed.headers["Content-Type"]
    assert compressed.headers["Cache-Control"] == uncompressed.headers["Cache-Control"]


def test_config_disables_telemetry_and_tracebacks():
    config = tomllib.loads((APP_ROOT / ".streamlit/config.toml").read_text(encoding="utf-8"))
    assert config["browser"]["gatherUsageStats"] is False
    assert config["client"]["showErrorDetails"] == "none"


@pytest.fixture(scope="module")
def unpacked_wheel(tmp_path_factory):
    directory = tmp_path_factory.mktemp("wheel")
    (wheel,) = WheelBuilder(str(APP_ROOT)).build(directory=str(directory), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(directory / "site")
    return directory / "site"


def test_wheel_dependencies_match_requirements_txt(unpacked_wheel):
    (metadata,) = unpacked_wheel.glob("*.dist-info/METADATA")
    lines = metadata.read_text(encoding="utf-8").splitlines()
    required = [line for line in lines if line.startswith("Requires-Dist") and "extra" not in line]
    assert len(required) == len((APP_ROOT / "requirements.txt").read_text().split())
    assert "Requires-Dist: streamlit<1.70,>=1.69" in required


def test_wheel_contains_all_scripts_styles_and_samples(unpacked_wheel):
    def list_relative_files(directory):
        paths = (path for path in directory.rglob("*") if path.is_file() and path.suffix != ".pyc")
        return {path.relative_to(directory) for path in paths}

    package = unpacked_wheel / "robustkm"
    assert any(path.suffix == ".js" for path in list_relative_files(PACKAGE_DIRECTORY))
    assert list_relative_files(PACKAGE_DIRECTORY) <= list_relative_files(package)
    for directory in (".streamlit", "pages", "sample_data"):
        assert list_relative_files(APP_ROOT / directory) <= list_relative_files(package / "_app" / directory)


def test_wheel_runs_every_page_outside_checkout(unpacked_wheel):
    script = """
from streamlit.testing.v1 import AppTest
from robustkm.utils.paths import APP_ROOT
app = AppTest.from_file(str(APP_ROOT / "app.py"), default_timeout=120).run()
for page in (APP_ROOT / "pages").glob("*.py"):
    app.switch_page(f"pages/{page.name}").run()
    assert app.title and not app.exception and not app.error, page.name
print(APP_ROOT)
"""
    output = subprocess.check_output([sys.executable, "-c", script], cwd=unpacked_wheel, text=True)
    assert output.strip() == str(unpacked_wheel.resolve() / "robustkm" / "_app")


def test_wheel_serves_with_bundled_config(unpacked_wheel, start_server):
    with start_server(cwd=unpacked_wheel) as base_url:
        assert get_listening_addresses(base_url) == {"127.0.0.1"}
        assert can_open_websocket(base_url, "localhost")
