"""A test that follows side 2 of a worksheet in the dashboard."""

import re

import pytest
from playwright.sync_api import expect

from robustkm.teaching.assignment.exercises import generate_exercise
from tests.browser.actions import (
    click_page_link,
    load_page,
    submit_text,
    upload_csv,
    wait_until_idle,
)


def test_dashboard_results_match_answer_key(page):
    # Use four clusters, so that no sample's default K matches by chance.
    answers = next(candidate for n in range(1, 20) if len((candidate := generate_exercise(n, 1)).sizes) == 4)
    outlier_name = answers.dogs.names[answers.dogs.heavy_dog_row]

    def open_page(name):
        click_page_link(page, name)
        expect(page.locator("h1")).to_contain_text(name, ignore_case=True)
        wait_until_idle(page)

    def parse_row_numbers(row):
        cells = (cell.strip() for cell in row.locator("td").all_inner_texts())
        return [float(cell) for cell in cells if re.fullmatch(r"[\d.]+", cell)]

    def get_smallest_centre_values():
        return sorted(min(parse_row_numbers(row)) for row in page.locator("tr", has_text="robust centre").all())

    load_page(page, "/groups")
    upload_csv(page, answers.dogs.csv, answers.file_name)
    expect(page.locator("tr", has_text="weight_kg").first).to_be_visible()
    *sizes, _ = parse_row_numbers(page.locator("tbody tr", has_text=re.compile(r"^\s*Size")).first)
    assert sorted(sizes, reverse=True) == answers.sizes
    assert get_smallest_centre_values() == pytest.approx(sorted(answers.centre), rel=0.003)

    open_page("Outliers")
    expect(page.get_by_text("2 likely errors").first).to_be_visible()
    expect(page.get_by_text("1 value set aside")).to_be_visible()
    submit_text(page.get_by_label("Look up any row"), outlier_name)
    expect(page.get_by_text(f"{answers.box.high_fence:g}").first).to_be_attached()
    wait_until_idle(page)
    page.get_by_role("button", name="Keep this row").click()
    expect(page.get_by_text("1 value set aside")).to_have_count(0)

    open_page("Groups")
    assert get_smallest_centre_values() == pytest.approx(sorted(answers.kept_centre), rel=0.003)
