import json

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from robustkm.dashboard.components.navigation import MAIN_PAGES, TEACHING_PAGES
from tests.browser.actions import (
    click_page_link,
    download_export,
    load_page,
    select_option,
    upload_csv,
    wait_until_idle,
)

MARKUP_COLUMN_NAME = "**a** <b> ![x](//example.invalid/y) %{x} :smile:"
# Records the robust panel's distinct states on each change, and sets `result` when playback returns to the last frame.
RECORD_PLAYBACK_SCRIPT = """player => {
  const panel = player.querySelector(".side.robust"), recording = {};
  const centres = new Set(), boxes = new Set(), images = new Set();
  new MutationObserver(() => {
    centres.add(panel.dataset.centres);
    boxes.add(panel.dataset.boxes);
  }).observe(panel, { attributeFilter: ["data-centres", "data-boxes"] });
  new MutationObserver(() => {
    images.add(panel.querySelector("canvas").toDataURL());
    if (panel.querySelector(".moment").textContent === "Result") {
      recording.result = { centres: [...centres], boxes: [...boxes], imageCount: images.size };
    }
  }).observe(player, { attributeFilter: ["data-frame"] });
  return recording;
}"""


def upload_csv_with_outlier(page):
    rng = np.random.default_rng(0)
    values = np.repeat([[0, 0], [5, 1], [2, 5]], 60, axis=0) + rng.normal(size=(180, 2))
    values[7] = 900, 900
    upload_csv(page, pd.DataFrame(values.round(2), columns=["width", MARKUP_COLUMN_NAME]).to_csv(index=False))
    expect(page.get_by_text("180 rows read")).to_be_visible()


def test_upload_play_and_download(page):
    page.emulate_media(reduced_motion="no-preference")
    load_page(page, "/watch")
    upload_csv_with_outlier(page)
    player, robust_panel = page.locator(".rkm-player"), page.locator(".side.robust")
    expect(player.locator(".chip")).to_have_text(["Row 8"])

    player.get_by_label("Speed").select_option("4")
    recording = player.evaluate_handle(RECORD_PLAYBACK_SCRIPT)
    player.get_by_role("button", name="Play").click()
    observed = page.wait_for_function("recording => recording.result", arg=recording, polling=100).json_value()
    for attribute in ("centres", "boxes"):
        assert len([serialised for serialised in observed[attribute] if any(json.loads(serialised))]) > 2, attribute
    assert observed["imageCount"] > 3

    player.get_by_role("button", name="Screen", exact=True).click()
    expect(robust_panel.locator(".caption")).to_contain_text("rough groups")
    player.get_by_role("button", name="Step", exact=True).click(click_count=2)
    expect(robust_panel.locator(".caption")).to_contain_text("drops 1 row")
    player.get_by_role("button", name="Back").click()
    expect(robust_panel.locator(".moment")).to_have_text("Screen: limits")

    page.get_by_role("link", name="Export").first.click()
    result = pd.read_csv(download_export(page, "table-csv").path())
    assert result.index[result["outlier"]].tolist() == [7]
    assert sorted(result["cluster"].unique()) == [1, 2, 3]


def test_column_name_renders_literally_and_triggers_no_request(page):
    load_page(page, "/?file=yours&k=3")
    upload_csv_with_outlier(page)
    for title in ("Data", "Watch", "Groups", "Outliers", "Compare", "Export"):
        click_page_link(page, title)
        page.wait_for_url(f"**/{title.lower()}*")
        wait_until_idle(page)
        main = page.get_by_test_id("stMain")
        assert not main.locator("img[src*='example.invalid'], a[href*='example.invalid']").count()
        if title == "Groups":
            assert MARKUP_COLUMN_NAME[:20] in main.inner_text().replace("\u2060", "")


def test_upload_is_not_visible_to_other_client(page, open_isolated_page):
    load_page(page, "/")
    upload_csv_with_outlier(page)
    other_page = open_isolated_page()
    other_page.goto(page.url)
    expect(other_page.get_by_text("This link needs a file")).to_be_visible()
    assert "mine.csv" not in other_page.content()


@pytest.mark.parametrize("name", [name for name in MAIN_PAGES | TEACHING_PAGES if name != "home"])
def test_deep_link_opens_on_cold_server(page, start_dedicated_server, name):
    warm_up = name == "groups"  # one case imports the libraries too, concurrently with the cache warm-up
    with start_dedicated_server(warm_up=warm_up, fork=not warm_up) as base_url:
        page.goto(f"{base_url}/{name}?sample=iris&k=4")
        title = (MAIN_PAGES | TEACHING_PAGES)[name]
        expect(page).to_have_title(f"{title} · robustkm")
        wait_until_idle(page)
        expect(page.get_by_text("Page not found")).to_have_count(0)
        assert f"/{name}?" in page.url and "sample=iris" in page.url
        if name in MAIN_PAGES:
            expect(page.locator(".st-key-k input")).to_have_value("4")


def test_selected_sample_persists_across_pages(page):
    load_page(page, "/data")
    select_option(page, "sample", "Countries in 2007")
    expect(page.get_by_text("142 rows read")).to_be_visible()
    click_page_link(page, "Watch")
    expect(page.locator(".rkm-player")).to_be_visible()
    expect(page.get_by_test_id("stSidebar").locator(".st-key-sample input")).to_have_value("Countries in 2007")
