"""Server start-up: allocator settings, the start-up message, the browser and cache warm-up."""

import asyncio
import os
import threading
import time
import webbrowser
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager

import streamlit as st

from robustkm.server.addresses import get_local_url, is_server_shared, list_shared_urls
from robustkm.server.memory import configure_single_heap
from robustkm.server.scheduling import register_event_loop, wait_until_cpu_idle
from robustkm.server.streamlit_internals import run_page_with_queries
from robustkm.utils.paths import APP_ROOT
from robustkm.utils.terminal import print_lines
lazy from robustkm.teaching.lessons import LESSONS  # an import at start-up would block the server

_WARM_UP_IDLE_SECONDS = 0.1


async def warm_up_cache() -> None:
    """Run every page once, so that the default sample's results are cached for the first clients."""
    if os.environ.get("ROBUSTKM_WARM_UP") == "0":
        return
    for page, queries in _generate_warm_up_requests():
        await run_page_with_queries(page, queries)
        await wait_until_cpu_idle(time.process_time, _WARM_UP_IDLE_SECONDS, 0.25)  # Real clients take priority.


def _generate_warm_up_requests() -> Iterator[tuple[str, list[str]]]:
    """Yield each page name with the queries that one session runs on it, in order."""
    yield "", [""]
    yield from ((page.stem, [""]) for page in APP_ROOT.glob("pages/*.py") if page.stem != "home")
    yield from (("lessons", [f"lesson={lesson.key}"]) for lesson in LESSONS)
    # Changing K is most expensive on these two pages. Each K follows the default one, as it does for a client, because
    # its colours depend on the previous result.
    yield from ((page, ["", f"k={k}"]) for page in ("groups", "compare") for k in range(2, 9))


@asynccontextmanager
async def manage_lifespan(_app: object) -> AsyncIterator[None]:
    """Run the start-up tasks, and cancel the cache warm-up on shutdown."""
    configure_single_heap()
    register_event_loop()
    print_lines(*build_startup_message())
    if not st.get_option("server.headless"):
        threading.Thread(target=webbrowser.open, args=[get_local_url()], daemon=True).start()
    warm_up_task = asyncio.create_task(warm_up_cache())
    yield
    warm_up_task.cancel()


def build_startup_message() -> list[str]:
    """Return the lines printed at start-up, with the dashboard's URLs."""
    lines = [f"On this machine:  {get_local_url()}"]
    if urls := list_shared_urls():
        lines += [f"For everyone:     {urls[0]}", *(f"  or try:         {url}" for url in urls[1:])]
        lines += ["There is no login. Share, in the sidebar, shows the address with a QR code."]
    elif is_server_shared():
        lines += ["This machine is on no network, so nobody else can reach it yet."]
    return [*lines, "Ctrl-C stops it."]
