"""The launcher that starts Streamlit with the dashboard."""

import os
from argparse import ArgumentParser
from urllib.parse import SplitResult, urlsplit

lazy from streamlit.web import cli as streamlit_cli  # slow to import, so the arguments are validated first

from robustkm.errors import InputError
from robustkm.utils.paths import APP_ROOT

PUBLIC_URL_VARIABLE = "ROBUSTKM_PUBLIC_URL"  # passes --public-url to the pages


def serve_dashboard(flags: list[str]) -> None:
    """Start the dashboard. Unrecognised `flags` go to Streamlit last, so they take precedence."""
    parser = ArgumentParser("robustkm", add_help=False, allow_abbrev=False)
    parser.add_argument("--share", action="store_true")
    parser.add_argument("--public-url", default=os.environ.get(PUBLIC_URL_VARIABLE))
    arguments, streamlit_flags = parser.parse_known_args(flags)
    # The welcome message queries a web service for the external address.
    options = ["--logger.hideWelcomeMessage=true"]
    if arguments.share:
        options += ["--server.address=0.0.0.0", "--server.allowedHosts=*"]
    if arguments.public_url:
        url = _parse_public_url(arguments.public_url)
        os.environ[PUBLIC_URL_VARIABLE] = url.geturl().rstrip("/")
        options += _build_proxy_options(url)

    streamlit_cli.main(["run", str(APP_ROOT / "server.py"), *options, *streamlit_flags], prog_name="robustkm")


def _parse_public_url(text: str) -> SplitResult:
    invalid_url_error = InputError(
        "--public-url takes the address that visitors open, such as https://stats.example.edu "
        f"or https://example.edu/groups, not {text!r}."
    )
    try:
        url = urlsplit(text)
    except ValueError as error:
        raise invalid_url_error from error
    if url.scheme not in ("http", "https") or not url.hostname or set("*@?# ") & set(text):
        raise invalid_url_error
    return url


def _build_proxy_options(url: SplitResult) -> list[str]:
    """Return the Streamlit options for serving at `url` behind a reverse proxy.

    Some proxies forward the public name in the Host header; with others it appears only in Origin.
    """
    return [
        *(f"--server.allowedHosts={name}" for name in ("localhost", "127.0.0.1", url.hostname)),
        f"--server.corsAllowedOrigins={url.scheme}://{url.netloc}",
        f"--server.baseUrlPath={url.path.strip('/')}",
        "--server.headless=true",
    ]
