"""ASGI middleware that rejects untrusted hosts and serves compressed static assets."""

import gzip
from collections import deque
from fnmatch import fnmatch
from functools import cache
from mimetypes import guess_type
from pathlib import Path
from urllib.parse import urlsplit

import streamlit as st
from starlette.datastructures import Headers
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from robustkm.utils.terminal import print_warnings

_HTTP_MISDIRECTED_REQUEST = 421
_HEALTH_PATH = "/_stcore/health"
_WEBSOCKET_PROXY_MESSAGE = (
    "A page stayed blank because the proxy did not pass its WebSocket on. "
    "The proxy must forward the Upgrade and Connection headers: see docs/hosting.md."
)

_STATIC_DIRECTORY = Path(st.__file__).parent / "static"
_STATIC_FILES = {
    f"/{path.relative_to(_STATIC_DIRECTORY).as_posix()}": path for path in _STATIC_DIRECTORY.glob("static/*/*.*")
}
_STATIC_HEADERS = {
    "Cache-Control": "public, immutable, max-age=31536000",  # file names contain a content hash
    "Content-Encoding": "gzip",
    "Vary": "Accept-Encoding",
}


class HostCheckMiddleware:
    """Middleware that rejects untrusted host names and origins with an explanation.

    Streamlit rejects them too, but silently, leaving a blank page, and only after querying a web service for this
    machine's address. This middleware applies the same options first.
    """

    def __init__(self, app: ASGIApp) -> None:
        self.app = app
        self.logged_messages: deque[str] = deque(maxlen=50)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        handler = self.app
        if scope["type"] != "lifespan" and (rejection_message := self._find_rejection_message(HTTPConnection(scope))):
            if rejection_message not in self.logged_messages:
                self.logged_messages.append(rejection_message)
                print_warnings(rejection_message)
            if scope["type"] == "websocket":
                handler = WebSocketClose()
            elif scope["path"].endswith(_HEALTH_PATH):
                # The frontend displays only a JSON body.
                handler = JSONResponse(rejection_message, _HTTP_MISDIRECTED_REQUEST)
            else:
                handler = PlainTextResponse(rejection_message, _HTTP_MISDIRECTED_REQUEST)
        await handler(scope, receive, send)

    def _find_rejection_message(self, request: HTTPConnection) -> str | None:
        path, headers = request.scope["path"], request.headers
        host = headers.get("host", "")
        if path.endswith(_HEALTH_PATH):
            # After a WebSocket failure the frontend requests this path and displays the response. Health monitors are
            # never rejected.
            rejection_message = _check_page_origin(headers.get("referer"), host)
            return rejection_message if rejection_message in self.logged_messages else None
        if not _is_allowed_host(host):
            return _format_untrusted_host_message(host)
        if request.scope["type"] == "websocket":
            return _check_page_origin(headers.get("origin"), host)
        return _WEBSOCKET_PROXY_MESSAGE if path.endswith("/_stcore/stream") else None


def _is_allowed_host(host: str) -> bool:
    patterns = st.get_option("server.allowedHosts") or ["*"]
    return any(fnmatch(_parse_hostname(host), pattern.lower()) for pattern in patterns)


def _check_page_origin(page_url: str | None, host: str) -> str | None:
    """Return a rejection message if `page_url` is on another site or an unknown proxy, or None."""
    if page_url is None or not st.get_option("server.enableCORS"):
        return None
    configured_origins = (*st.get_option("server.corsAllowedOrigins"), st.get_option("browser.serverAddress"))
    allowed_hostnames = {"localhost", "127.0.0.1", *map(_parse_hostname, configured_origins)}
    if _parse_hostname(page_url) in allowed_hostnames or page_url.split("/")[2:3] == [host]:
        return None
    return _format_untrusted_host_message(page_url)


def _parse_hostname(address: str) -> str:
    """Return the host name in a URL or Host header, or an empty string if it has none."""
    try:
        return urlsplit(address if "//" in address else f"//{address}").hostname or ""
    except ValueError:
        return ""


def _format_untrusted_host_message(address: str) -> str:
    hostname = _parse_hostname(address)[:253] or "this name"
    return (
        f"This dashboard was not started for {hostname}.\n"
        "Behind your own proxy, start it with:\n"
        "    robustkm --public-url https://YOUR-ADDRESS\n"
        "For a class on your own network:\n"
        "    robustkm --share"
    )


class CompressedAssetsMiddleware:
    """Middleware that serves Streamlit's static assets gzipped once and cached in memory.

    Streamlit sends them uncompressed from disk: up to 10 MB for each new client, and a whole class may share one Wi-Fi
    network.
    """

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        handler = self.app
        if scope.get("method") == "GET":
            file = _STATIC_FILES.get("".join(scope["path"].rpartition("/static/")[1:]))
            if file and "gzip" in Headers(scope=scope).get("accept-encoding", ""):
                handler = _build_compressed_response(file)
        await handler(scope, receive, send)


@cache
def _build_compressed_response(file: Path) -> Response:
    body = gzip.compress(file.read_bytes(), compresslevel=5)
    return Response(body, headers=_STATIC_HEADERS, media_type=guess_type(file)[0])
