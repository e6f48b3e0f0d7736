"""Tests of the dashboard behind a loopback reverse proxy with another host name."""

import re
import select
import socket
import socketserver
import threading
from contextlib import suppress
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from robustkm.utils.paths import SAMPLE_DATA_DIRECTORY
from tests.browser.actions import (
    click_page_link,
    download_export,
    load_page,
    upload_csv,
    wait_until_idle,
)


class ProxyHandler(socketserver.BaseRequestHandler):
    def handle(self):
        proxy, client = self.server, self.request
        with suppress(OSError), socket.create_connection(("127.0.0.1", proxy.target_port)) as upstream:
            while ready := select.select([client, upstream], [], [], 120)[0]:
                if not (data := ready[0].recv(1 << 16)):
                    return
                if ready[0] is upstream:
                    client.sendall(data)
                    continue
                if proxy.rewrites_host:
                    host = b"\r\nHost: 127.0.0.1:%d" % proxy.target_port
                    data = re.sub(rb"\r\nHost: [^\r]*", host, data, count=1)
                upstream.sendall(data)


@pytest.fixture(params=[False, True], ids=["keeps-host", "rewrites-host"])
def proxy(request):
    """A reverse proxy to the port that the test assigns to `target_port`.

    It either preserves the Host header, as Caddy does, or rewrites it, as nginx does.
    """
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), ProxyHandler) as server:
        server.daemon_threads, server.rewrites_host = True, request.param
        server.url = f"http://stats.test:{server.server_address[1]}"
        threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.05}, daemon=True).start()
        yield server
        server.shutdown()


def test_unconfigured_proxy_shows_public_url_hint(open_isolated_page, server, proxy):
    page = open_isolated_page()
    proxy.target_port = urlsplit(server).port
    page.goto(proxy.url)
    expect(page.locator("body")).to_contain_text("not started for stats.test")
    expect(page.locator("body")).to_contain_text("robustkm --public-url")


def test_upload_and_download_work_through_proxy_with_public_url(open_isolated_page, start_server, proxy):
    page = open_isolated_page()
    public_url = proxy.url + ("/class/groups" if proxy.rewrites_host else "")
    with start_server("--public-url", public_url, fork=True) as base_url:
        proxy.target_port = urlsplit(base_url).port
        load_page(page, f"{public_url}/watch")
        rows = (SAMPLE_DATA_DIRECTORY / "iris.csv").read_text(encoding="utf-8").splitlines(keepends=True)[:124]
        upload_csv(page, "".join(rows))
        expect(page.locator("body")).to_contain_text("123 rows")
        click_page_link(page, "Export")
        expect(page).to_have_url(re.compile(f"^{re.escape(public_url)}/export"))
        wait_until_idle(page)
        assert len(download_export(page, "table-csv").path().read_bytes().splitlines()) == len(rows)
