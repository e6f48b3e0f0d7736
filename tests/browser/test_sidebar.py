"""Tests of the values that the sidebar's inputs hold in the browser."""

import re

import numpy as np
import pandas as pd
from playwright.sync_api import expect

from tests.browser.actions import (
    load_page,
    select_option,
    submit_text,
    upload_csv,
    wait_until_idle,
)


def test_out_of_range_number_is_rejected_and_input_is_reset(page):
    load_page(page, "/data")
    input_field = page.locator(".st-key-k input")
    original_value = input_field.input_value()
    for text in ("999", "999", "0"):
        submit_text(input_field, text)
        wait_until_idle(page)
        expect(input_field).to_have_value(original_value)
    expect(page.get_by_text("0 was not used")).to_be_visible()
    assert "k=" not in page.url


def test_back_restores_initial_rows_of_upload(page):
    values = np.random.default_rng(0).normal(size=(90, 2)) + 20 * (np.arange(90) % 3)[:, None]
    load_page(page, "/data")
    upload_csv(page, pd.DataFrame(values, columns=["a", "b"]).to_csv(index=False))
    page.wait_for_url(re.compile("file="))
    expect(page.locator(".st-key-k-auto")).to_contain_text("Auto: 3")
    select_option(page, "init", "Rows that I choose")
    last_row_input = page.locator(".st-key-start-row-2 input")
    submit_text(last_row_input, "7")
    wait_until_idle(page)
    for button in (".st-key-k-auto button", ".st-key-k-quick button:has-text('2')"):
        page.locator(button).click()
        expect(last_row_input).to_have_count(0)
        wait_until_idle(page)
        page.go_back()
        expect(last_row_input).to_have_value("7")
        wait_until_idle(page)
    page.go_back()
    expect(last_row_input).to_have_count(0)
