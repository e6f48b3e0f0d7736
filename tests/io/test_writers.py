import datetime
import gc
import io
import sys

import numpy as np
import openpyxl
import pandas as pd
import pytest

from robustkm.errors import InputError
from robustkm.io.writers import to_csv, to_xlsx
from robustkm.preprocessing.load import read_table
from robustkm.views.export.files import build_workbook_cells
from tests.helpers import parse_csv_rows

FORMULAS = ["=1+1", "@x", "+A1", "-2+3", "-cmd|' /C calc'!A0", " =1", "\t=1", "＝1", "{=1}"]
SAFE_TEXTS = ["-1,5", "-$3.20", "-4%", "-", "-1 234,5 €", "+5", "-1e-3", "007", "a=b", 'a,"b"\nc']


def round_trip_sheet(frame):
    return list(openpyxl.load_workbook(io.BytesIO(to_xlsx({"Rows": frame}))).active.rows)


@pytest.mark.parametrize("dtype", ["str", object])
def test_csv_escapes_only_formulas(dtype):
    cells = FORMULAS[:-1] + SAFE_TEXTS
    rows = parse_csv_rows(to_csv(pd.DataFrame({"=name": cells}, dtype=dtype)))
    assert [row[0] for row in rows] == ["'=name", *("'" + c for c in FORMULAS[:-1]), *SAFE_TEXTS]


def test_csv_writes_nullable_boolean_and_categorical_dtypes():
    frame = pd.DataFrame(
        {
            "café": pd.array(["é", None], "str"),
            "cluster": pd.array([1, None], "Int64"),
            "outlier": [True, False],
            "maybe": pd.array([None, True], "boolean"),
            "score": [-0.1 - 0.2, np.nan],
            "group": pd.Categorical(["=a", None]),
        }
    )
    data = to_csv(frame)
    assert data.startswith(b"\xef\xbb\xbf")
    assert parse_csv_rows(data) == [
        list(frame),
        ["é", "1", "True", "", "-0.30000000000000004", "'=a"],
        ["", "", "False", "True", "", ""],
    ]
    assert pd.read_csv(io.BytesIO(data)).outlier.dtype == bool


@pytest.mark.parametrize("regional", [False, True])
@pytest.mark.parametrize("decimal", [".", ","])
@pytest.mark.parametrize("cell", ["1.837", "1,837", "-1.837 €"])
def test_csv_round_trips_ambiguous_decimal_separator(cell, decimal, regional):
    table = read_table(f"a;b\n{cell};--\n950;2\n".encode(), decimal=decimal)
    reread = read_table(to_csv(table.cells(), table.layout, regional=regional))
    pd.testing.assert_frame_equal(reread.frame, table.frame)


@pytest.mark.parametrize("data", [b"a,b\r\n1.837,2\r\n", b'a,b\r\n"1,837",2.5\r\n'])
def test_csv_leaves_unambiguous_numbers_unchanged(data):
    table = read_table(data)
    assert to_csv(table.cells(), table.layout).endswith(data)


def test_regional_csv_keeps_semicolons_and_decimal_commas():
    table = read_table(b"a;b\n1,5;x\n2,5;y\n")
    data = to_csv(table.cells().assign(score=[0.25, 1.5]), table.layout, regional=True)
    assert data.decode("utf-8-sig").split() == ["a;b;score", '"1,5";x;0,25', '"2,5";y;1,5']


def test_xlsx_stores_text_exactly_and_never_as_formula():
    texts = [*FORMULAS, *SAFE_TEXTS, "http://example.org", "<r>a & b</r>", "Zoë"]
    cells = [row[0] for row in round_trip_sheet(pd.DataFrame({"=name": texts}))]
    assert [cell.value for cell in cells] == ["=name", *texts]
    assert {(cell.data_type, cell.hyperlink) for cell in cells} == {("s", None)}


def test_xlsx_preserves_cell_types():
    values = [0.1 + 0.2, -3, True, datetime.datetime(2024, 3, 1, 9, 30), None]
    frame = pd.DataFrame([[*values, pd.NA, 2**60]], dtype=object)
    assert [cell.value for cell in round_trip_sheet(frame)[1]] == [*values, None, str(2**60)]


def test_workbook_cells_have_numbers_and_leading_zeros():
    table = read_table(b"id;price\n007;-1,5 EUR\n012;NA\n")
    rows = round_trip_sheet(build_workbook_cells(table))
    assert [[cell.value for cell in row] for row in rows[1:]] == [["007", -1.5], ["012", None]]
    assert table.cells().price[0] == "-1,5 EUR"


def test_sheet_names_are_sanitised():
    data = to_xlsx({name: pd.DataFrame({"a": [1]}) for name in ("a/b", "A?B", "x" * 40)})
    assert openpyxl.load_workbook(io.BytesIO(data)).sheetnames == ["a b", "A B (2)", "x" * 31]


@pytest.mark.parametrize("cells", [np.zeros(1_048_576), ["x" * 40_000]], ids=["rows", "text"])
def test_exceeding_excel_limits_raises_input_error(cells):
    with pytest.raises(InputError, match="as CSV"):
        to_xlsx({"Rows": pd.DataFrame({"a": cells})})


def test_integer_over_15_digits_is_written_as_text():
    cells = round_trip_sheet(pd.DataFrame({"id": [10**15 - 1, 4728496646272561]}))
    assert [row[0].value for row in cells[1:]] == [10**15 - 1, "4728496646272561"]


@pytest.mark.parametrize(("first_duration", "epoch_year"), [("-1:30:00", 1904), ("1:30:00", 1899)])
def test_durations_round_trip_with_suitable_date_system(first_duration, epoch_year):
    table = read_table(f"duration,n\n{first_duration},1\n0:00:01.123456,5\n26:00:00,2\n".encode())
    cells = build_workbook_cells(table).assign(day=datetime.datetime(2024, 3, 1))
    data = to_xlsx({"Rows": cells}, {"duration": table.formats["duration"].excel_format})
    workbook = openpyxl.load_workbook(io.BytesIO(data))
    assert (workbook.epoch.year, workbook.active["A2"].number_format) == (epoch_year, "[h]:mm:ss.000")
    reread = read_table(data).frame
    assert reread.duration.tolist() == pytest.approx(table.frame.duration.tolist(), abs=1e-3)
    assert reread.day[0] == "2024-03-01"


def test_full_disk_raises_input_error_and_no_finaliser_fails(monkeypatch):
    resource = pytest.importorskip("resource")
    frame = pd.DataFrame(np.random.default_rng(0).random((300, 5)))
    gc.collect()
    monkeypatch.setattr(sys, "unraisablehook", (finaliser_errors := []).append)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (8000, limits[1]))
    try:
        with pytest.raises(InputError, match="File too large"):
            to_xlsx({"Rows": frame})
        gc.collect()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not finaliser_errors
