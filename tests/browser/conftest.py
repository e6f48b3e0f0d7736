"""Fixtures for a real server and the Chromium on PATH.

Without Chromium the tests are skipped, or fail under CI=true.
"""

import os
import re
import shutil
from contextlib import ExitStack, contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

TIMEOUT_MS = 90_000
expect.set_options(timeout=TIMEOUT_MS)
VIEWPORT = {"width": 1280, "height": 720}
CHROMIUM_FLAGS = [
    "--no-proxy-server",
    "--disable-background-networking",
    "--disable-component-update",
    # The first rule gives the test proxy another host name. No other host resolves.
    "--host-resolver-rules=MAP *.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--disable-gpu",  # an emulated GPU costs more than software compositing
    "--disable-lcd-text",
    "--disable-smooth-scrolling",
    "--num-raster-threads=1",
    # Pages are too short-lived to repay optimising compilers, helper threads or frequent garbage collection.
    "--js-flags=--no-turbofan --no-maglev --single-threaded --no-flush-bytecode"
    " --min-semi-space-size=32 --initial-old-space-size=1024",
]
# Streamlit's transitions and spinners ignore prefers-reduced-motion, and repaint on every frame.
DISABLE_CSS_ANIMATION_SCRIPT = """{
  const sheet = new CSSStyleSheet();
  sheet.replaceSync("*, ::before, ::after { transition: none !important; animation-duration: 0s !important }");
  document.adoptedStyleSheets.push(sheet);
}"""


@pytest.fixture(scope="session")
def browser():
    executable_names = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")
    path = next(filter(None, map(shutil.which, executable_names)), None)
    if path is None:
        skip_or_fail = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        skip_or_fail("The browser tests need chromium on PATH.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=CHROMIUM_FLAGS)


@pytest.fixture(scope="session")
def server(browser, start_server):
    with start_server(fork=True) as base_url:
        yield base_url


@pytest.fixture(scope="session")
def start_dedicated_server(start_server):
    """Like `start_server`, but forked and always on one port, so that the tab reuses its cache and can reconnect."""
    port = 0

    @contextmanager
    def start_on_same_port(*flags, fork=True, **options):
        nonlocal port
        with start_server(*flags, port=port, fork=fork, **options) as base_url:
            port = urlsplit(base_url).port
            yield base_url

    return start_on_same_port


@pytest.fixture(scope="session")
def shared_tab(browser, server):
    """The tab behind `page`. Once it has compiled Streamlit's scripts, it loads a page in half the time."""
    return create_context(browser, base_url=server).new_page()


@pytest.fixture
def page(shared_tab, server):
    """A tab with no client state, and with reduced motion.

    A test may change its viewport and media features, and must revert any other change.
    """
    try:
        with fail_on_page_errors(shared_tab):
            yield shared_tab
    finally:
        reset_tab(shared_tab, server)


@pytest.fixture
def open_isolated_page(browser):
    """A function that opens a tab in a new context with the given options, for another client, site or local file."""
    with ExitStack() as stack:

        def open_page(**context_options):
            page = stack.enter_context(create_context(browser, **context_options)).new_page()
            stack.enter_context(fail_on_page_errors(page))
            return page

        yield open_page


def create_context(browser, **options):
    context = browser.new_context(**{"viewport": VIEWPORT, "reduced_motion": "reduce"} | options)
    context.set_default_timeout(TIMEOUT_MS)
    context.add_init_script(path=Path(__file__).with_name("streamlit_monitor.js"))
    context.add_init_script(DISABLE_CSS_ANIMATION_SCRIPT)
    return context


@contextmanager
def fail_on_page_errors(page):
    """Assert on exit that `page` raised no script error, and that its context sent no external request."""
    errors = []

    def record_page_error(error):
        errors.append(str(error))

    def record_external_request(request):
        if re.match(r"https?://(?!127\.0\.0\.1:|\w+\.test:)", request.url):
            errors.append(request.url)

    page.on("pageerror", record_page_error)
    page.context.on("request", record_external_request)
    yield
    page.remove_listener("pageerror", record_page_error)
    page.context.remove_listener("request", record_external_request)
    assert not errors


def reset_tab(page, server):
    clear_storage_script = "sessionStorage.clear(), localStorage.clear()"
    for other_page in page.context.pages:
        if other_page is not page:
            other_page.close()
    if page.url.startswith("http") and not page.url.startswith(server):
        page.evaluate(clear_storage_script)  # the origin of a dedicated server
    page.goto(f"{server}/_stcore/health")  # about:blank would discard the compiled scripts
    page.evaluate(clear_storage_script)
    page.context.clear_cookies()
    page.set_viewport_size(VIEWPORT)
    page.emulate_media(reduced_motion="reduce")
    page.mouse.move(0, 0)
