"""Seconds from an action to its result in Chromium, on the speed benchmark's data.

    python benchmarks/dashboard.py [--rows 10000 1000000] [--against CHECKOUT]

It needs `chromium` on PATH, and starts its own server on this machine. With `--against`, another
checkout is timed in the same run, and its dependencies must be installed too.
"""

import argparse
import json
import shutil
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from dashboard_client import ROOT, TIMEOUT_SECONDS, BenchmarkServer, build_blobs_csv, start_server
from playwright.sync_api import Browser, Page, sync_playwright

UPLOAD_ACTION = "Upload to first picture"
SINGLE_CHANGE_ACTION = "One change of K"
RAPID_CHANGES_ACTION = "Five quick changes of K"
RAPID_K_VALUES = (5, 6, 7, 10, 9)
RAPID_INTERVAL_MS = 300
PAGES = ("Data", "Groups", "Outliers", "Export")
_APP_SELECTOR = "[data-testid=stApp]"


def time_action(page: Page, action: Callable[[], object], is_done: Callable[[], object]) -> float:
    start_time = time.perf_counter()
    action()
    while not is_done():
        if time.perf_counter() - start_time > TIMEOUT_SECONDS:
            raise TimeoutError(page.inner_text("body"))
        page.wait_for_timeout(20)
    return time.perf_counter() - start_time


def get_drawn_centres(page: Page) -> list[object]:
    """Return the centres that the player has drawn."""
    drawn = page.locator(".side.robust").evaluate_all("all => all[0]?.dataset.centres")
    return json.loads(drawn or "[]")


def time_upload(page: Page, server: BenchmarkServer, file: Path) -> float:
    page.goto(f"{server.url}/watch")
    page.wait_for_selector(".side.robust[data-centres]")
    server.wait_until_idle()
    sample_centres, file_input = get_drawn_centres(page), page.locator("input[type=file]")
    return time_action(
        page, lambda: file_input.set_input_files(file), lambda: get_drawn_centres(page) not in ([], sample_centres)
    )


def time_k_changes(page: Page, k_values: tuple[int, ...]) -> float:
    def type_k_values() -> None:
        for k in k_values:
            page.locator(".st-key-k input").fill(str(k))
            page.keyboard.press("Enter")
            page.wait_for_timeout(0 if k == k_values[-1] else RAPID_INTERVAL_MS)

    return time_action(page, type_k_values, lambda: len(get_drawn_centres(page)) == k_values[-1])


def time_page_load(page: Page, title: str) -> float:
    """Return the seconds until the page called `title` has been sent in full."""
    previous_title = page.inner_text("h1")
    title_selector = f"{_APP_SELECTOR}[data-test-script-state=notRunning] h1"
    link = page.get_by_role("link", name=title, exact=True).first
    return time_action(page, link.click, lambda: set(page.locator(title_selector).all_inner_texts()) - {previous_title})


def measure_checkout(browser: Browser, checkout: Path, file: Path, session_count: int) -> dict[str, float]:
    """Return the median seconds of each action. Each session is new, so none reuses cached results."""
    times: dict[str, list[float]] = {UPLOAD_ACTION: [], SINGLE_CHANGE_ACTION: [], RAPID_CHANGES_ACTION: []}
    with start_server("robustkm", directory=checkout) as server:
        for session_index in range(session_count):
            page = browser.new_page(viewport={"width": 1280, "height": 720})
            times[UPLOAD_ACTION].append(time_upload(page, server, file))
            server.wait_until_idle()
            action, k_values = (
                (RAPID_CHANGES_ACTION, RAPID_K_VALUES)
                if session_index % 2
                else (SINGLE_CHANGE_ACTION, RAPID_K_VALUES[-1:])
            )
            times[action].append(time_k_changes(page, k_values))
            for title in PAGES if session_index == 0 else ():
                server.wait_until_idle()
                times[f"Opening {title}"] = [time_page_load(page, title)]
            page.close()
    return {action: statistics.median(seconds) for action, seconds in times.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[10_000, 1_000_000])
    parser.add_argument("--against", type=Path, metavar="CHECKOUT")
    arguments = parser.parse_args()
    titles = ["Rows", "Action", "Seconds", *(["Other", "Ratio"] if arguments.against else [])]
    print(f"| {' | '.join(titles)} |\n{'|---' * len(titles)}|")
    with tempfile.TemporaryDirectory() as directory, sync_playwright() as driver:
        flags = ["--disable-background-networking", "--disable-component-update"]
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
        for rows in arguments.rows:
            (file := Path(directory) / "blobs.csv").write_bytes(build_blobs_csv(rows))
            session_count = 2 if rows > 100_000 else 4
            timings = measure_checkout(browser, ROOT, file, session_count)
            baseline_timings = arguments.against and measure_checkout(browser, arguments.against, file, session_count)
            for action, seconds in timings.items():
                baseline_cells = (
                    f" {baseline_timings[action]:.2f} | {seconds / baseline_timings[action]:.2f} |"
                    if baseline_timings
                    else ""
                )
                print(f"| {rows:,} | {action} | {seconds:.2f} |{baseline_cells}")
            cells = f"{timings[RAPID_CHANGES_ACTION] / timings[SINGLE_CHANGE_ACTION]:.2f} times |"
            cells += (
                f" {baseline_timings[RAPID_CHANGES_ACTION] / baseline_timings[SINGLE_CHANGE_ACTION]:.2f} times | |"
                if baseline_timings
                else ""
            )
            print(f"| {rows:,} | Five changes against one | {cells}", flush=True)


if __name__ == "__main__":
    main()
