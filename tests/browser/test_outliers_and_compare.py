from playwright.sync_api import expect

from tests.browser.actions import (
    click_grid_cell,
    click_page_link,
    load_page,
    load_page_with_upload,
    submit_text,
    wait_until_idle,
)

TOWNS_CSV = "town,people,shops\n" + "".join(
    f"{'Newport' if row in (3, 20) else f'Town {row}'},{row * 37 % 101}.5,{row * 13 % 47}.5\n" for row in range(40)
)


def click_grid_row(page, key, row_index):
    click_grid_cell(page.locator(f".st-key-{key}"), 120, 50 + 30 * row_index)


def search_for_row(page, text):
    submit_text(page.get_by_label("Look up any row"), text)


def test_row_selected_in_list_or_chart_is_shown_and_survives_reload(page):
    page.goto("/outliers?sample=countries")
    explanation_title = page.locator(".st-key-receipt h3")
    boxplots = page.locator(".st-key-outlier-boxes").first  # the old chart stays briefly
    expect(explanation_title).to_have_text("China")
    wait_until_idle(page)
    click_grid_row(page, "outlier-rows", 1)
    expect(boxplots).to_contain_text("India")
    wait_until_idle(page)
    page.reload()
    expect(explanation_title).to_have_text("India")
    wait_until_idle(page)
    boxplots.locator(".scatterlayer .point").first.click(force=True)
    expect(explanation_title).not_to_have_text("India")
    expect(boxplots).to_contain_text(explanation_title.inner_text())
    wait_until_idle(page)
    click_grid_row(page, "values-set-aside", 0)
    expect(page.locator(".st-key-receipt")).to_contain_text("First set aside at step")


def test_duplicate_name_lists_both_rows_and_no_match_message_is_cleared(page):
    load_page_with_upload(page, "/data", TOWNS_CSV, k=2, name="towns.csv")
    expect(page.get_by_test_id("stMain")).to_contain_text("shops")
    click_page_link(page, "Outliers")
    search_for_row(page, "newport")
    page.get_by_role("button", name="Newport (row 21)").click()
    expect(page.locator(".st-key-receipt")).to_contain_text("Row 21")

    message = page.get_by_text("No row holds")
    search_for_row(page, "Atlantis")
    expect(message).to_be_visible()
    wait_until_idle(page)
    click_grid_row(page, "outlier-rows", 1)
    expect(message).to_have_count(0)
    search_for_row(page, "Atlantis")
    expect(message).to_be_visible()
    click_page_link(page, "Data")
    expect(message).to_have_count(0)
    click_page_link(page, "Outliers")
    expect(page.locator(".st-key-receipt")).to_be_visible()
    expect(message).to_have_count(0)


def test_dataframe_toolbars_are_hidden_with_contamination(page):
    for url in ("/outliers?spoil=far", "/compare?spoil=far&tab=detectors"):
        page.goto(url)
        tables = page.get_by_test_id("stDataFrame")
        expect(tables).to_have_count(2)
        wait_until_idle(page)
        for table in tables.all():
            table.hover()
            expect(table.get_by_test_id("stElementToolbar")).to_have_css("display", "none")


def test_compare_page_restores_tab_and_undoes_applied_detector(page):
    load_page(page, "/compare")
    page.get_by_role("radio", name="Outlier detectors").click()
    expect(page.locator(".st-key-adopt-zscore")).to_be_visible()
    wait_until_idle(page)
    page.reload()
    page.locator(".st-key-adopt-zscore button").click()
    expect(page.locator(".st-key-adopt-zscore")).to_contain_text("In use")
    page.locator(".st-key-undo-adoption button").click()
    expect(page.locator(".st-key-adopt-boxplot")).to_contain_text("In use")
