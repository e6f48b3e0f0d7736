import re
from dataclasses import replace

import pytest
from playwright.sync_api import expect

from robustkm.preprocessing.samples import SAMPLES
from robustkm.views.report import render_report
from tests.browser.actions import (
    click_grid_cell,
    load_page,
    submit_text,
    wait_until_idle,
)
from tests.helpers import load_cached_sample, run_on_sample


def test_renamed_clusters_and_columns_appear_in_table_and_charts(page):
    load_page(page, "/groups")
    submit_text(page.get_by_label("Name of group 2"), "<b>Regulars")
    table = page.locator(".group-table").first
    expect(table).to_contain_text("2 · <b>Regulars")
    expect(page.locator(".st-key-boxplots").first).to_contain_text("2 · <b>Regulars")
    wait_until_idle(page)
    page.get_by_role("button", name="Column names").click()
    wait_until_idle(page)  # the editor is rendered by the run that opening the popover requests
    popover = page.get_by_test_id("stPopoverBody")
    click_grid_cell(popover, 350, 50)
    # The grid takes the focus in a later frame. Until then, Enter would go to another element.
    expect(popover.locator("canvas:focus-within td[aria-selected=true]")).to_be_attached()
    page.keyboard.press("Enter")
    submit_text(page.locator("#portal textarea"), "Trips")
    expect(table).to_contain_text("Trips")
    expect(table).not_to_contain_text("Visits per year")
    expect(table).to_contain_text("2 · <b>Regulars")


def test_clicking_member_shows_nearest_neighbours(page):
    load_page(page, "/groups?sample=countries")
    submit_text(page.get_by_label("Search all rows"), "korea")
    heading = page.get_by_text("Most like Korea")
    wait_until_idle(page)
    click_grid_cell(page.locator(".st-key-member-list"), 120, 50)
    first_heading = heading.inner_text()
    expect(page.locator(".st-key-map .annotation")).to_contain_text("Korea")
    wait_until_idle(page)
    click_grid_cell(page.locator(".st-key-member-list"), 120, 80)
    expect(heading).not_to_have_text(first_heading)


@pytest.mark.parametrize(
    ("key", "k", "has_outcome"), [("survey", 3, False), ("mixed", 6, False), ("wine", 12, False), ("wine", 8, True)]
)
def test_report_front_page_fits_one_a4_page(open_isolated_page, tmp_path, key, k, has_outcome):
    preparation = SAMPLES[key].preparation
    if has_outcome:
        preparation = replace(preparation, roles={load_cached_sample(key).frame.columns[-1]: "outcome"})
    run = run_on_sample(key, k=k, preparation=preparation)
    (path := tmp_path / "report.html").write_text(render_report(run, None), encoding="utf-8")
    page = open_isolated_page()
    page.goto(path.as_uri())
    assert page.locator("#map .point").count() >= len(run.fit.labels)
    front_page_only_css = ".front ~ * { height: 0; overflow: hidden; } main .front { break-after: auto; }"
    page.add_style_tag(content=front_page_only_css)
    assert len(re.findall(rb"/Type /Page\b", page.pdf(prefer_css_page_size=True))) == 1
