"""Tests of state across reloads, lost connections, restarts, links, Back and Forward."""

import re
import time

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.browser.actions import (
    click_page_link,
    disable_delta_batching,
    download_export,
    load_page,
    load_page_with_upload,
    select_option,
    submit_text,
    upload_csv,
    wait_until_idle,
)

_VALUES = np.random.default_rng(0).normal(size=(90, 3)) + 12 * (np.arange(90) % 3)[:, None]
UPLOAD_CSV = pd.DataFrame(_VALUES.round(2), columns=["reach", "heft", "girth"]).to_csv(index=False)


def select_k(page, k):
    page.locator(".st-key-k-quick button").filter(has_text=str(k)).click()
    expect(page).to_have_url(re.compile(f"k={k}"))


def get_k_input(page):
    return page.locator(".st-key-k input")


def get_cluster_name_input(page):
    return page.get_by_test_id("stMain").get_by_label(re.compile("name.* group 1", re.I))


def rename_first_cluster(page):
    submit_text(get_cluster_name_input(page), "Regulars")
    wait_until_idle(page)


def upload_and_edit(page, base_url=""):
    load_page_with_upload(page, f"{base_url}/groups", UPLOAD_CSV, k=4)
    rename_first_cluster(page)


def expect_edits_preserved(page):
    expect(get_cluster_name_input(page)).to_have_value("Regulars")
    expect(get_k_input(page)).to_have_value("4")
    expect(page.get_by_test_id("stMain")).to_contain_text("girth")


def test_upload_survives_reload_sample_switch_and_invalid_file(page):
    load_page(page, "/groups")
    upload_csv(page, UPLOAD_CSV)
    expect(page.locator(".st-key-k-auto")).to_contain_text("Auto: 3")
    select_k(page, 4)
    wait_until_idle(page)
    rename_first_cluster(page)
    page.reload()
    expect_edits_preserved(page)
    select_option(page, "sample", "Iris flowers")
    expect(get_k_input(page)).to_have_value("3")
    wait_until_idle(page)
    select_option(page, "sample", "mine.csv")
    expect_edits_preserved(page)
    wait_until_idle(page)
    upload_csv(page, "<html>\n<body>404 Not Found</body>\n</html>\n")
    expect(page.get_by_text("could not be used")).to_be_visible()
    expect_edits_preserved(page)
    page.locator(".st-key-undo button:visible").click()
    expect(get_cluster_name_input(page)).not_to_have_value("Regulars")
    page.locator(".st-key-redo button:visible").click()
    expect_edits_preserved(page)


def test_cluster_names_survive_k_change_header_change_and_corrected_file(page):
    upload_and_edit(page)
    for k in (2, 4):
        select_k(page, k)
        wait_until_idle(page)
    expect_edits_preserved(page)
    click_page_link(page, "Data")
    page.get_by_role("tab", name="Reading options").click()
    submit_text(page.get_by_label("Header row"), "3")
    expect(page.get_by_test_id("stMain")).to_contain_text("88 rows")
    wait_until_idle(page)
    page.locator(".st-key-undo button:visible").click()
    expect(page.get_by_test_id("stMain")).to_contain_text("90 rows")
    click_page_link(page, "Groups")
    expect_edits_preserved(page)
    wait_until_idle(page)
    upload_csv(page, UPLOAD_CSV.rstrip() + "1\n")
    expect(page.get_by_text("has replaced the earlier one")).to_be_visible()
    name_inputs = page.get_by_test_id("stMain").get_by_label("Name of group").all()
    assert "Regulars" in [name_input.input_value() for name_input in name_inputs]


def test_copied_link_discloses_no_file_and_forget_is_permanent(page, open_isolated_page):
    upload_and_edit(page)
    link = page.url
    for other_page in (open_isolated_page(), page.context.new_page()):
        other_page.goto(link)
        expect(other_page.locator("h1")).to_have_text("This link needs a file")
        assert not re.search("mine|girth|Regulars", other_page.content() + link)
        other_page.close()
    page.get_by_role("button", name="Forget my data").click()
    page.get_by_role("button", name="Forget it all now").click()
    expect(page).not_to_have_url(re.compile("file="))
    wait_until_idle(page)
    assert "mine" not in page.evaluate("JSON.stringify(sessionStorage)")
    page.goto(link)
    expect(page.locator("h1")).to_have_text("This link needs a file")


def test_reconnect_preserves_state_and_restart_loses_only_file(page, start_dedicated_server):
    # With a TTL of 0, Streamlit drops a disconnected session at once instead of after two minutes.
    with start_dedicated_server("--server.disconnectedSessionTTL=0") as url:
        upload_and_edit(page, url)
        with page.expect_websocket():
            page.evaluate("streamlitSocket.close()")
        click_page_link(page, "Watch")
        expect(page).to_have_url(re.compile("watch.*file="))
        wait_until_idle(page)
        click_page_link(page, "Groups")
        expect_edits_preserved(page)
        wait_until_idle(page)
    with start_dedicated_server():
        expect(page.locator("h1")).to_have_text("Open your file again")
        for title in ("Watch", "Groups"):
            click_page_link(page, title)
            wait_until_idle(page)
            expect(page.get_by_text("no longer holds mine.csv")).to_be_visible()
        upload_csv(page, UPLOAD_CSV)
        expect_edits_preserved(page)


def test_upload_expires_without_further_script_runs(page, server, start_dedicated_server, monkeypatch):
    monkeypatch.setenv("ROBUSTKM_KEEP_MINUTES", "0.02")
    with start_dedicated_server() as url:
        load_page_with_upload(page, f"{url}/export", UPLOAD_CSV, k=3)
        expect(page).to_have_url(re.compile("file=[0-9a-f]{8}"))
        link, download_url = page.url, download_export(page, "table-csv").url
        page.goto(f"{server}/_stcore/health")
        # Expiry frees the download. A request for it runs none of the dashboard's code.
        deadline = time.monotonic() + 60
        while page.request.get(download_url).ok:
            assert time.monotonic() < deadline, "the download was still served after 60 seconds"
            time.sleep(0.2)
        page.goto(link)
        expect(page.locator("h1")).to_have_text("Open your file again")


def test_each_action_creates_one_history_entry(page):
    load_page(page, "/watch?sample=iris")
    select_k(page, 5)
    select_option(page, "outlier", "None")
    expect(page).to_have_url(re.compile("outlier=null"))
    click_page_link(page, "Lessons")
    expect(page).to_have_url(re.compile("lessons.*lesson="))
    wait_until_idle(page)
    for navigate, k, prefilter_toggle_count in (
        (page.go_back, "5", 0),
        (page.go_back, "5", 1),
        (page.go_back, "3", 1),
        (page.go_forward, "5", 1),
        (page.go_forward, "5", 0),
    ):
        navigate()
        expect(get_k_input(page)).to_have_value(k)
        expect(page.locator(".st-key-screen")).to_have_count(prefilter_toggle_count)
        wait_until_idle(page)


def test_last_of_several_rapid_changes_wins(page):
    load_page(page, "/watch?sample=wine")
    disable_delta_batching(page)
    for k in (8, 7, 6, 5, 4):
        page.locator(".st-key-k-quick button").filter(has_text=str(k)).click()
    expect(page).to_have_url(re.compile("k=4"))
    wait_until_idle(page)
    expect(get_k_input(page)).to_have_value("4")
    page.locator(".st-key-k-auto button").click()
    click_page_link(page, "Outliers")
    click_page_link(page, "Groups")
    wait_until_idle(page)
    expect(page).to_have_url(re.compile(r"groups\?sample=wine&k=auto$"))


@pytest.mark.parametrize(("url", "tab"), [("/data", "Preview"), ("/export", "Repeat in code")])
def test_reload_restores_selected_tab(page, url, tab):
    load_page(page, url)
    page.get_by_role("tab", name=tab).click()
    wait_until_idle(page)
    page.reload()
    expect(page.get_by_role("tab", name=tab)).to_have_attribute("aria-selected", "true")


def test_setting_in_expander_is_applied_and_visible_after_reload(page):
    load_page(page, "/watch")
    page.get_by_text("More methods").click()
    select_option(page, "algorithm", "DBSCAN")
    expect(page).to_have_url(re.compile("algorithm=dbscan"))
    page.reload()
    expect(page.locator(".st-key-algorithm input")).to_have_value(re.compile("DBSCAN"))


def test_duplicated_tab_has_independent_settings_and_exports(page):
    load_page_with_upload(page, "/export", UPLOAD_CSV, k=6)
    with page.expect_popup() as popup_info:  # like Duplicate Tab, this copies sessionStorage
        page.evaluate("open(location.href)")
    select_k(duplicate_tab := popup_info.value, 3)
    expect(get_k_input(duplicate_tab)).to_have_value("3")
    for tab, k in ((page, 6), (duplicate_tab, 3)):
        assert pd.read_csv(download_export(tab, "table-csv").path()).cluster.nunique() == k


def test_prepared_download_is_not_served_after_forget(page):
    load_page_with_upload(page, "/export", UPLOAD_CSV.replace("heft", "mass"), k=3)  # identical files share one URL
    url = download_export(page, "table-csv").url
    assert b"girth" in page.request.get(url).body()
    page.get_by_role("button", name="Forget my data").click()
    page.get_by_role("button", name="Forget it all now").click()
    expect(page.get_by_role("button", name="Forget my data")).to_have_count(0)
    assert page.request.get(url).status == 404


# While `isPaused` is set, delays the server's messages until the next request has been sent.
DELAY_MESSAGES_SCRIPT = """WebSocket = class extends WebSocket {
  delayed = [];
  constructor(...args) {
    super(...args);
    this.addEventListener("message", (event) => {
      if (!this.isPaused) return;
      event.stopImmediatePropagation();
      this.delayed.push(event.data);
    });
  }
  send(request) {
    super.send(request);
    if (!this.delayed.length) return;
    this.isPaused = false;
    for (const data of this.delayed.splice(0)) this.dispatchEvent(new MessageEvent("message", { data }));
  }
}"""


def test_late_message_of_superseded_run_does_not_replace_cluster_name(page):
    with page.add_init_script(DELAY_MESSAGES_SCRIPT):
        upload_and_edit(page)
    page.evaluate("streamlitSocket.isPaused = true")
    select_option(page, "sample", "Iris flowers")
    has_sample_name = "streamlitSocket.delayed.some(data => new TextDecoder().decode(data).includes('High petal'))"
    page.wait_for_function(has_sample_name)
    select_option(page, "sample", "mine.csv")
    wait_until_idle(page)
    assert get_cluster_name_input(page).input_value() == "Regulars"
