import pandas as pd
from playwright.sync_api import expect

from robustkm.utils.paths import SAMPLE_DATA_DIRECTORY
from tests.browser.actions import download_export, load_page_with_upload, submit_text, wait_until_idle


def test_file_is_cleaned_and_downloaded(page):
    expected = pd.read_csv(SAMPLE_DATA_DIRECTORY / "penguins.csv")
    frame = expected.copy()
    frame.loc[[0, 12, 159], "body_mass_g"] /= 1000
    load_page_with_upload(page, "/outliers", frame.to_csv(index=False), k=3)

    page.get_by_role("button", name="Type a value").first.click()
    submit_text(page.get_by_test_id("stPopoverBody").get_by_role("spinbutton"), "3751")
    expect(page.get_by_text("You corrected 1 cell.")).to_be_visible()
    page.get_by_role("button", name="Use all 2 suggestions").click()
    expect(page.get_by_text("You corrected 3 cells.")).to_be_visible()
    wait_until_idle(page)
    assert "body_mass_g" not in page.url + page.evaluate("JSON.stringify([sessionStorage, localStorage])")

    page.get_by_role("button", name="See the effect").click()
    expect(page.get_by_role("heading", name="Before your correction")).to_be_visible()
    page.get_by_role("link", name="Export", exact=True).first.click()
    wait_until_idle(page)
    expected.loc[0, "body_mass_g"] = 3751
    pd.testing.assert_frame_equal(pd.read_csv(download_export(page, "cleaned").path()), expected)
