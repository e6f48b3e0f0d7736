import io
import os
import subprocess

import numpy as np
import pandas as pd
from playwright.sync_api import expect

from robustkm.cli import main
from robustkm.io.writers import to_xlsx
from robustkm.utils.paths import APP_ROOT, SAMPLE_DATA_DIRECTORY
from tests.browser.actions import (
    disable_delta_batching,
    download_export,
    load_page,
    load_page_with_upload,
    select_option,
    wait_until_idle,
)


def download_file(page, key, output_directory):
    download = download_export(page, key)
    download.save_as(path := output_directory / download.suggested_filename)
    return path


def set_uploader_file(page, key, name, data):
    file = {"name": name, "mimeType": "application/octet-stream", "buffer": data}
    page.locator(f"[class*=st-key-{key}] input[type=file]").set_input_files(file)


def upload_model(page, path):
    page.get_by_role("tab", name="Use a saved model").click()
    set_uploader_file(page, "saved-file", path.name, path.read_bytes())


def test_dashboard_and_cli_write_identical_files(page, tmp_path):
    load_page(page, "/export?sample=penguins&k=4&outlier=zscore")
    settings_path = download_file(page, "settings", tmp_path)
    for key, flag in (("table-csv", "-o"), ("table-xlsx", "-o"), ("model", "--save-model")):
        dashboard_path = download_file(page, key, tmp_path)
        cli_path = dashboard_path.with_stem("from-the-command")
        argv = SAMPLE_DATA_DIRECTORY / "penguins.csv", "--settings", settings_path, flag, cli_path
        main(["cluster", *map(str, argv)])
        assert dashboard_path.read_bytes() == cli_path.read_bytes()


def test_report_player_works_offline(page, open_isolated_page, tmp_path):
    load_page(page, "/export")
    report_url = download_file(page, "report", tmp_path).as_uri()
    report_page = open_isolated_page(offline=True, reduced_motion="no-preference")
    # While a route is set, Playwright does not report the page's blob URLs as requests.
    report_page.context.route("http*://**", lambda route: route.abort())
    requests = []
    report_page.on("request", lambda request: requests.append(request.url))
    report_page.clock.install(time=0)
    report_page.goto(report_url)
    expect(report_page.locator(".front")).to_be_visible()
    player, panel = report_page.locator(".rkm-player"), report_page.locator(".side.robust")
    final_centres = panel.get_attribute("data-centres")
    report_page.clock.pause_at(3600)
    report_page.get_by_role("button", name="Play").click()
    for _ in range(2):
        report_page.clock.fast_forward(2000)  # fires the pending timer once, which advances one frame
    expect(player).to_have_attribute("data-frame", "2")
    expect(panel).not_to_have_attribute("data-centres", final_centres or "")
    assert requests == [report_url]


def test_download_uses_k_typed_just_before_click(page, tmp_path):
    load_page(page, "/export")
    disable_delta_batching(page)
    for k in (5, 2):
        page.locator(".st-key-k input").fill(str(k))
        assert pd.read_csv(download_file(page, "table-csv", tmp_path))["cluster"].max() == k


def test_preview_hides_builtin_download_button(page):
    load_page(page, "/export")
    page.get_by_test_id("stDataFrame").first.hover()
    expect(page.get_by_label("Download as CSV").first).to_be_attached()
    expect(page.get_by_label("Download as CSV").locator("visible=true")).to_have_count(0)


def test_displayed_command_runs_in_fresh_shell(page, tmp_path):
    load_page(page, "/export")
    page.get_by_role("tab", name="Repeat in code").click()
    download_file(page, "data", tmp_path)
    command = page.locator("code", has_text="robustkm cluster").inner_text()
    if page.get_by_text("pip install").count():
        return  # robustkm is not installed, so the page shows installation instructions
    # If the command is on the server's PATH, it is on the user's PATH too.
    path = os.environ["PATH"] if command.startswith("robustkm") else os.defpath
    environment = os.environ | {"PATH": path, "PYTHONPATH": str(APP_ROOT)}
    subprocess.run(command, shell=True, check=True, cwd=tmp_path, env=environment)
    assert (tmp_path / "customers-clustered.csv").exists()


def test_saved_model_labels_selected_sheet(page, tmp_path):
    customers = pd.read_csv(SAMPLE_DATA_DIRECTORY / "customers.csv")
    workbook_bytes = to_xlsx({"January": customers, "February": customers.tail(40)})
    load_page(page, "/export")
    upload_model(page, download_file(page, "model", tmp_path))
    set_uploader_file(page, "new-file", "months.xlsx", workbook_bytes)
    expect(page.get_by_text("sheet January, is labelled")).to_be_visible()
    select_option(page, "new-file-sheet", "February")
    expect(page.get_by_text("sheet February, is labelled")).to_be_visible()
    assert len(pd.read_csv(download_file(page, "applied-csv", tmp_path))) == 40
    page.locator(".st-key-new-file-undo-sheet button").click()
    expect(page.get_by_text("sheet January, is labelled")).to_be_visible()


def test_decimal_comma_file_is_labelled_and_exported_in_same_format(page, tmp_path):
    rows = "".join(f"1.{100 + 7 * n},{n % 9}5;{n % 4 + 30 * (n > 14)},5\n" for n in range(30))
    (training_path := tmp_path / "own.csv").write_text(f"Price;Size\n{rows}")
    main(["cluster", str(training_path), "-k", "2", "--save-model", str(model_path := tmp_path / "m.json")])
    load_page(page, "/export")
    upload_model(page, model_path)
    set_uploader_file(page, "new-file", "next.csv", b"Price;Size\n1.134;2\n1.256;32\n")
    text = download_file(page, "applied-csv", tmp_path).read_text(encoding="utf-8-sig")
    labelled = pd.read_csv(io.StringIO(text), sep=";", decimal=",")
    assert labelled["Price"].tolist() == [1134, 1256]
    assert labelled["margin"].gt(0.5).all()


def test_workbook_numbers_are_previewed_without_float_noise(page, tmp_path):
    frame = pd.DataFrame({"Visits per year": [72.3, 822.2], "Spend per visit": [0.1 + 0.2, 9.5]})
    load_page(page, "/export")
    upload_model(page, download_file(page, "model", tmp_path))
    set_uploader_file(page, "new-file", "typed.xlsx", to_xlsx({"Rows": frame}))
    for expected_text in ("72.3", "822.2", "0.3"):
        expect(page.locator("td").get_by_text(expected_text, exact=True).last).to_be_attached()


def test_download_after_server_restart_matches_displayed_result(page, start_dedicated_server, tmp_path):
    with start_dedicated_server() as base_url:
        load_page(page, f"{base_url}/export?k=4")
    with start_dedicated_server():
        assert pd.read_csv(download_file(page, "table-csv", tmp_path))["cluster"].max() == 4


def open_next_period_tab(page, name, frame, k):
    load_page_with_upload(page, "/export", frame.to_csv(index=False), k, name)
    expect(page.get_by_text(f"{len(frame)} rows read").first).to_be_visible()
    page.get_by_role("tab", name="Next period").click()


def test_two_quarters_of_transactions_are_compared(page, tmp_path):
    rng = np.random.default_rng(0)
    dates = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.sort(rng.integers(0, 182, 600)), "D")
    transactions = pd.DataFrame({"Customer": [f"C{n}" for n in rng.integers(0, 150, 600)], "Date": dates})
    transactions["Amount"] = rng.lognormal(3, 1, 600).round(2)
    open_next_period_tab(page, "log.csv", transactions, k=3)
    page.locator(".st-key-next-per-0 button").click()
    select_option(page, "next-period", "2024-Q1")
    expect(page.get_by_text("From 2024-Q1 to 2024-Q2")).to_be_visible()
    transitions = pd.read_csv(download_file(page, "next-applied-movers-csv", tmp_path))
    q1_customers, q2_customers = (
        set(transactions.Customer[transactions.Date.dt.quarter == quarter]) for quarter in (1, 2)
    )
    assert set(transitions.Customer[transitions.movement == "left"]) == q1_customers - q2_customers


def test_later_file_is_compared_and_can_be_refitted(page):
    rng = np.random.default_rng(1)
    frame = pd.DataFrame(rng.normal(10, 1, (60, 2)).round(2), columns=["Height", "Weight"])
    frame.iloc[40:] += 20
    frame.insert(0, "ID", [f"A{n}" for n in range(60)])
    open_next_period_tab(page, "old.csv", frame, k=2)
    later_frame = frame.assign(Height=frame.Height + 8).iloc[2:]
    set_uploader_file(page, "next-file", "new.csv", later_frame.to_csv(index=False).encode())
    expect(page.get_by_text("0 joined and 2 left")).to_be_visible()
    expect(page.get_by_text("The model no longer fits")).to_be_visible()
    page.locator(".st-key-next-refit button:visible").click()
    wait_until_idle(page)
    page.get_by_role("tab", name="Download").click()
    expect(page.get_by_text("58 rows read").first).to_be_visible()
    page.get_by_role("tab", name="Use a saved model").click()
    expect(page.get_by_text("The earlier result")).to_be_visible()
