"""Actions on a dashboard tab that several test modules share."""

from playwright.sync_api import expect


def wait_until_idle(page):
    """Wait until every requested script run has ended and is rendered, and assert that none raised an exception."""
    page.wait_for_function("waitUntilIdle()")
    expect(page.get_by_test_id("stException")).to_have_count(0)


def load_page(page, url):
    page.goto(url)
    wait_until_idle(page)


def disable_delta_batching(page):
    """Render elements as they arrive, until the next load or reconnection. See streamlit_monitor.js."""
    page.evaluate("streamlitSocket.batchesDeltas = false")


def click_page_link(page, title):
    page.get_by_role("link", name=title, exact=True).first.click()


def upload_csv(page, text, name="mine.csv"):
    """Upload `text` as the data file, and wait for the result."""
    file = {"name": name, "mimeType": "text/csv", "buffer": text.encode()}
    page.locator("input[type=file]").first.set_input_files(file)
    wait_until_idle(page)


def load_page_with_upload(page, url, text, k, name="mine.csv"):
    """Open `url` on the upload `text` with `k` clusters. A link to a file skips the sample and the automatic K."""
    load_page(page, f"{url}?file=yours&k={k}")
    upload_csv(page, text, name)


def select_option(page, key, option):
    page.locator(f".st-key-{key} input").click()
    page.get_by_role("option", name=option).click()


def submit_text(input_field, text):
    input_field.fill(text)
    input_field.press("Enter")


def click_grid_cell(container, x, y):
    """Click the data grid in `container` at (`x`, `y`), which it ignores until it has processed a hover."""
    grid, position = container.locator(".dvn-scroller"), {"x": x, "y": y}
    grid.hover(position=position)
    wait_until_idle(container.page)
    grid.click(position=position)


def download_export(page, key):
    """Click the Export page's download button `key`, and return the `Download`."""
    # A click before download_button.js has loaded is lost.
    page.wait_for_selector("body[data-watching-downloads]", state="attached")
    with page.expect_download() as download_info:
        page.locator(f".st-key-download-{key} button:visible").click()
    return download_info.value
