"""Frames a second while the player replays 5,000 points, beside the same page at rest.

    python benchmarks/player.py

It needs Playwright, and Chromium on PATH.
"""

import shutil
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from playwright.sync_api import Page, sync_playwright

from robustkm.analysis.run import run_baseline, run_on
from robustkm.data.table import Table
from robustkm.settings import Settings
from robustkm.views import player
from robustkm.views.axes import build_column_plane
from robustkm.views.web.page import render_offline_page

POINT_COUNT, CLUSTER_COUNT = 5000, 5
IDLE_SECONDS, MAX_SECONDS = 4, 50
VIEWPORT_SIZES = (1280, 720), (1920, 1080)

# Returns the milliseconds between frames, until the timeout or the end of the replay.
_FRAME_INTERVALS_SCRIPT = """([seconds, playing]) => new Promise((done) => {
    const times = [], ended = () => playing && !document.querySelector("[aria-label=Pause]");
    requestAnimationFrame(function frame(now) {
        times.push(now);
        if (now - times[0] < 1000 * seconds && !ended()) requestAnimationFrame(frame);
        else done(times.slice(1).map((time, at) => time - times[at]));
    });
})"""


def build_replay_page() -> str:
    """Return a replay of overlapping clusters with 1% outliers, in which labels keep changing."""
    rng = np.random.default_rng(0)
    labels = rng.integers(CLUSTER_COUNT, size=POINT_COUNT)
    linear_maps, centres = rng.normal(size=(CLUSTER_COUNT, 2, 2)), rng.normal(0, 4, (CLUSTER_COUNT, 2))
    values = centres[labels] + np.einsum("nij,nj->ni", linear_maps[labels], rng.normal(size=(POINT_COUNT, 2)))
    values[: POINT_COUNT // 100] = rng.uniform(-200, 200, (POINT_COUNT // 100, 2))
    run = run_on(Table.from_frame(pd.DataFrame(values, columns=["x", "y"])), Settings(k=CLUSTER_COUNT))
    scene = player.build_scene(run, run_baseline(run), build_column_plane(run, ("x", "y")))
    return render_offline_page("Player", '<div id="player"></div>', player.PLAYER_BUNDLE, scene, host_id="player")


def measure_frames(page: Page, playing: bool) -> tuple[float, float, float]:
    """Return frames per second, and the 99th percentile interval and CPU time per frame in ms."""
    cdp_session = page.context.new_cdp_session(page)
    cdp_session.send("Performance.enable", {"timeDomain": "threadTicks"})
    if playing:
        page.get_by_role("button", name="Play").click()
    intervals = np.array(page.evaluate(_FRAME_INTERVALS_SCRIPT, [MAX_SECONDS if playing else IDLE_SECONDS, playing]))
    metrics = {metric["name"]: metric["value"] for metric in cdp_session.send("Performance.getMetrics")["metrics"]}
    return 1000 / intervals.mean(), np.quantile(intervals, 0.99), 1000 * metrics["TaskDuration"] / len(intervals)


def main() -> None:
    names = "chromium", "chromium-browser", "google-chrome"
    chromium = next(filter(None, map(shutil.which, names)), None)
    with tempfile.TemporaryDirectory() as directory, sync_playwright() as playwright:
        file = Path(directory, "player.html")
        file.write_text(build_replay_page(), encoding="utf-8")
        browser = playwright.chromium.launch(executable_path=chromium)
        print("| Window | Idle, frames/s | Playing | Ratio | 99% of frames within | CPU a frame |")
        print("|---|---|---|---|---|---|")
        for width, height in VIEWPORT_SIZES:
            page = browser.new_page(viewport={"width": width, "height": height})
            page.goto(file.as_uri())
            page.wait_for_selector(".side[data-centres]")
            page.wait_for_timeout(1000)
            idle = measure_frames(page, playing=False)[0]
            rate, p99_interval, cpu = measure_frames(page, playing=True)
            print(
                f"| {width} x {height} | {idle:.1f} | {rate:.1f} | {rate / idle:.2f} "
                f"| {p99_interval:.0f} ms | {cpu:.1f} ms |"
            )
            page.close()


if __name__ == "__main__":
    main()
