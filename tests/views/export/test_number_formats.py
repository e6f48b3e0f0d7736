"""Exports preserve the number formats of the source file."""

import datetime
import io

import openpyxl
import pandas as pd
import pytest

from robustkm import Preparation, Settings, labelled_table, read_table, run_on
from robustkm.io.writers import to_xlsx
from robustkm.views.export import files
from robustkm.views.export.row_results import build_row_results
from tests.helpers import parse_csv_rows

UNITS_CSV = """Share,Weight,Visits,Lap
41.3%,91 kg,1,0:18:48
12.5%,70 kg,2,0:20:00
20.0%,64 kg,2,25:00:00
33.1%,80 kg,3,0:19:10
27.7%,75 kg,3,0:21:30
18.2%,68 kg,4,0:17:05
25.4%,83 kg,5,0:22:15
"""
DECIMAL_COMMA_CSV = "Price;Size;Slip\n1.364,32;2,5;1.5\n980,10;3,125;2.150\n1.200;4;3.25\n1.020,5;2,75;2\n"


def build_single_cluster_run(data, *columns):
    table = read_table(data.encode() if isinstance(data, str) else data)
    return run_on(table, Settings(k=1, outlier=None, preparation=Preparation(columns, logged=())))


def test_decimal_comma_file_exports_with_one_decimal_separator():
    run = build_single_cluster_run(DECIMAL_COMMA_CSV, "Price", "Size")
    regional_csv = files.serialise_labelled_csv(build_row_results(run))
    standard_csv = files.serialise_labelled_csv(build_row_results(run), False)
    first_row = parse_csv_rows(regional_csv, ";")[1]
    assert first_row[:3] == ["1.364,32", "2,5", "1,5"]
    assert "," in first_row[-1]
    assert parse_csv_rows(standard_csv)[1][:3] == ["1364.32", "2.5", "1.5"]
    assert not any("," in cell for row in parse_csv_rows(standard_csv) for cell in row)
    for data in (regional_csv, standard_csv):
        pd.testing.assert_frame_equal(read_table(data).frame.iloc[:, :3], run.table.frame)


def test_workbook_keeps_source_formats_and_centre_precision():
    run = build_single_cluster_run(UNITS_CSV, "Share", "Weight", "Visits", "Lap")
    book = openpyxl.load_workbook(io.BytesIO(files.serialise_labelled_xlsx(build_row_results(run))))
    assert [(cell.value, cell.number_format) for cell in book["Rows"][2][:4]] == [
        (0.413, "0.0%"),
        (91, '#,##0" kg"'),
        (1, "General"),
        (datetime.timedelta(minutes=18, seconds=48), "[h]:mm:ss"),
    ]
    share, weight, visits, lap = book["Centres"][2][4:]
    assert [cell.number_format for cell in (share, weight, visits)] == ["0.00%", '#,##0.00" kg"', "#,##0.000"]
    assert visits.value == pytest.approx(20 / 7)
    assert lap.value.total_seconds() == pytest.approx(run.table.frame["Lap"].mean(), abs=0.01)


def test_workbook_durations_export_to_csv_as_clock_times():
    laps = [datetime.timedelta(hours=hours) for hours in (25, 1.5, 2, 3)]
    run = build_single_cluster_run(to_xlsx({"Laps": pd.DataFrame({"Lap": laps, "n": [2, 7, 4, 4]})}), "Lap")
    assert parse_csv_rows(files.serialise_labelled_csv(build_row_results(run)))[1][0] == "25:00:00"
    assert parse_csv_rows(files.serialise_centres(build_row_results(run), False, True))[1][-1] == "7:52:30"


@pytest.mark.parametrize("is_workbook", [False, True])
def test_summary_equals_pivot_of_labelled_table(is_workbook):
    run = run_on(read_table(UNITS_CSV.encode()), Settings(k=2, preparation=Preparation(("Visits",))))
    data = io.BytesIO(files.serialise_summary(run, is_workbook, True))
    summary = pd.read_excel(data, engine="openpyxl") if is_workbook else pd.read_csv(data)
    actual = summary.set_index(["Column", "Statistic"]).loc[("Weight", "mean")].astype(float)
    weights = run.table.frame["Weight"]
    expected = [*weights.groupby(labelled_table(run)["cluster"]).mean(), weights.mean()]
    assert actual.tolist() == pytest.approx(expected, rel=1e-9)
    book = openpyxl.load_workbook(io.BytesIO(files.serialise_labelled_xlsx(build_row_results(run))))
    assert [cell.value for cell in book["Groups"][1]] == list(summary.columns)
