from playwright.sync_api import expect

from tests.browser.actions import (
    click_page_link,
    load_page,
    upload_csv,
    wait_until_idle,
)

MARKUP_COLUMN_NAME = "**a** <b> ![x](y) %{x} :smile: $x$ www.example.com a@b.org -> ~= :red[c]"
CSV_ROWS = "".join(f"{(row * 37) % 101}.5,{(row * 13) % 47}.5\n" for row in range(40))


def test_column_names_render_literally_and_role_edits_survive_navigation(page):
    load_page(page, "/data")
    for name in ("first.csv", "second.csv"):
        upload_csv(page, f"{MARKUP_COLUMN_NAME},size\n{CSV_ROWS}", name)
        expect(page.locator(".st-key-data-read")).to_contain_text(name)
    columns = page.locator(".st-key-data-columns")
    assert columns.locator("strong").first.inner_text().replace("\u2060", "") == MARKUP_COLUMN_NAME
    expect(columns.locator("a")).to_have_count(0)

    ignore_radio = page.locator(".st-key-role-size").get_by_role("radio", name="Ignore")
    ignore_radio.click()
    expect(columns).to_contain_text("Suggested: group by")
    page.get_by_role("button", name="Watch it work").click()
    expect(page.locator("h1")).to_have_text("Watch it work")
    click_page_link(page, "Data")
    expect(ignore_radio).to_be_checked()


def test_mobile_preview_preserves_values_and_summary_bar_fits_viewport(page):
    page.set_viewport_size({"width": 390, "height": 844})
    load_page(page, "/data")
    upload_csv(page, f"a,b\n72.3,822.2\n{CSV_ROWS}", "typed.csv")
    expect(page.locator(".st-key-data-outcome")).to_contain_text("41 rows read")
    expect(page.locator(".st-key-data-headings")).to_be_hidden()
    bar_bounds = page.locator(".st-key-data-outcome").bounding_box()
    assert bar_bounds["height"] < 110
    assert bar_bounds["x"] + bar_bounds["width"] <= 390
    page.get_by_role("tab", name="Preview").click()
    expect(page.get_by_test_id("glide-cell-1-0")).to_have_text("72.3")
    expect(page.get_by_test_id("glide-cell-2-0")).to_have_text("822.2")


def test_compare_page_renders_panels_and_applies_selected_algorithm(page):
    page.goto("/compare")
    expect(page.locator(".js-plotly-plot")).to_have_count(4)
    wait_until_idle(page)
    page.locator(".st-key-adopt-dbscan button").click()
    expect(page.get_by_test_id("stSidebar")).to_contain_text("Method: DBSCAN")
