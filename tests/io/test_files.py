"""Tests of encodings, workbooks, size limits and files that are not tables."""

import datetime
import gc
import io
import sys
import zipfile

import openpyxl
import pytest
import xlsxwriter

from robustkm import Settings, limits, run_on
from robustkm.data.table import ReadQuestion
from robustkm.errors import InputError
from robustkm.io.encoding import ENCODINGS
from robustkm.preprocessing.load import read_table
from robustkm.views.export.files import serialise_labelled_xlsx
from robustkm.views.export.row_results import build_row_results


def build_workbook(hidden=(), **sheets):
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer, {"default_date_format": "yyyy-mm-dd"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for row, cells in rows.items() if isinstance(rows, dict) else enumerate(rows):
                sheet.write_row(row, 0, cells)
            if name in hidden:
                sheet.hide()
    return buffer.getvalue()


def replace_in_workbook_part(data, old, new, part="xl/worksheets/sheet1.xml"):
    buffer = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as source, zipfile.ZipFile(buffer, "w") as target:
        assert old in source.read(part)
        for name in source.namelist():
            content = source.read(name)
            target.writestr(name, content.replace(old, new) if name == part else content)
    return buffer.getvalue()


SMALL_ROWS = [["a", "b"], [1, 2], [5, 3]]


@pytest.mark.parametrize("codec", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
def test_unicode_file_adds_no_question(codec):
    table = read_table("town\tarea\r\nZürich\t88\r\nŁódź\t293\r\n".encode(codec))
    assert (table.frame.town.tolist(), table.questions) == (["Zürich", "Łódź"], ())


@pytest.mark.parametrize(
    ("codec", "word"), [("cp1250", "Łódź ťava"), ("cp1251", "Москва"), ("cp932", "東京、大阪"), ("gb18030", "北京")]
)
def test_code_page_is_offered_and_can_be_selected(codec, word):
    data = f"town,area\n{word},88\nb,293\n".encode(codec)
    try:
        (question,) = read_table(data).questions
    except ReadQuestion as error:
        question = error.question
    assert codec in [choice.value for choice in question.choices]
    assert read_table(data, encoding=codec).frame.town[0] == word


def test_every_listed_encoding_is_readable():
    assert all(len(read_table("a,b\n1,2\n".encode(codec), encoding=codec).frame) == 1 for codec in ENCODINGS)


def test_non_ascii_character_at_end_of_file_is_detected():
    table = read_table(("a,b\n" + "x,1\n" * 80_000 + "é,2\n").encode("cp1252"))
    assert table.frame.a.iloc[-1] == "é"
    assert '"é"' in table.questions[0].text


def test_composed_and_decomposed_accents_are_one_category():
    assert read_table("a,b\ncafé,1\ncafe\u0301,2\n".encode()).frame.a.nunique() == 1


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (b"", {}, "empty"),
        (b"\xef\xbb\xbf\r\n,,\r\n", {}, "empty"),
        (b"a,b,c\n", {}, "no rows"),
        (b"\x89PNG\r\n\x1a\n" + bytes(range(256)), {}, "binary"),
        (b"a,b\n1,2\n3,\x004\n5,6\n", {}, "binary"),
        (b"%PDF-1.7", {}, "PDF"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1", {}, "XLS"),
        (b"<!DOCTYPE html><html>", {}, "web page"),
        (b'[{"a": 1, "b": 2}]', {}, "JSON"),
        (b'a,b\n1,2\n"x,3\ny,4\n', {}, "Line 3 opens a quotation mark"),
        (b'a,b\n"x,3\ny,4\n"z",5\n', {}, "Line 2 opens a quotation mark"),
        (b"a,b\n1,2\n", {"encoding": "klingon"}, "no encoding called"),
        (b"a,b\n\xe9,2\n", {"encoding": "utf-8"}, "not Unicode"),
        (b"a,b\n1,2\n", {"separator": "ab"}, "cannot separate"),
        (b"a,b\n1,2\n", {"decimal": ";"}, "decimal mark"),
        (build_workbook(Data=SMALL_ROWS)[:900], {}, "damaged"),
        (build_workbook(Data=[]), {}, 'Sheet "Data" is empty'),
        (build_workbook(Data=SMALL_ROWS), {"sheet": "Nope"}, 'no sheet called "Nope".*"Data"'),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_input_raises_specific_error(data, options, message):
    with pytest.raises(InputError, match=message):
        read_table(data, **options)


def test_unreadable_path_raises_input_error(tmp_path):
    for path in (tmp_path / "absent.csv", tmp_path):
        with pytest.raises(InputError, match="cannot be opened"):
            read_table(path)


def test_large_quoted_file_is_released_after_reading():
    data = b'"a","b"\n' + b"1,2\n" * 100_000
    reference_count = sys.getrefcount(data)
    read_table(data)
    gc.collect()
    assert sys.getrefcount(data) == reference_count


def test_file_size_limit_is_enforced(tmp_path):
    with (tmp_path / "big.csv").open("wb") as file:
        file.truncate(limits.MAX_FILE_BYTES + 1)
    with pytest.raises(InputError, match="200 MB"):
        read_table(tmp_path / "big.csv")


def test_row_limit_is_enforced(monkeypatch):
    with pytest.raises(InputError, match="2,000,000"):
        read_table(b"x\n" + b"1\n" * 2_100_000)
    monkeypatch.setattr(limits, "MAX_ROWS", 10)
    assert len(read_table(b"Title\n\nx,y\n" + b"1,2\n" * 10).frame) == 10
    with pytest.raises(InputError, match="more rows"):
        read_table(b"x,y\n" + b"1,2\n" * 11)


def test_column_limit_is_enforced():
    def build_wide_csv(column_count, padding=""):
        rows = [[f"c{n}" for n in range(column_count)], ["1"] * column_count, ["2"] * column_count]
        return "".join(",".join(row) + padding + "\n" for row in rows).encode()

    assert read_table(build_wide_csv(500)).frame.shape == (2, 500)
    assert read_table(build_wide_csv(3, "," * 2000)).frame.shape == (2, 3)
    for column_count in (501, 5000):
        with pytest.raises(InputError, match="the limit is 500"):
            read_table(build_wide_csv(column_count))


def test_native_workbook_cells_are_converted():
    day = datetime.date(2024, 3, 1)
    rows = [["id", "x", "day", "ok"], ["007", 1.234, day, True], [12, "128,2", day, False]]
    table = read_table(build_workbook(Data=[*rows, ["013", 5, day, True]]))
    assert table.frame.iloc[1].tolist() == ["12", 128.2, "2024-03-01", "False"]
    assert table.frame.x[0] == 1.234
    assert table.cells().iloc[0].tolist() == rows[1]


def test_error_cells_are_missing():
    data = replace_in_workbook_part(
        build_workbook(Data=SMALL_ROWS), b'<c r="B3"><v>3</v>', b'<c r="B3" t="e"><v>#DIV/0!</v>'
    )
    table = read_table(data)
    assert table.frame.b.isna().tolist() == [False, True]
    assert "#DIV/0!" in table.notes[0]


def test_largest_visible_sheet_is_default():
    data = build_workbook(Notes=[["hello"]], Data=SMALL_ROWS, Lookup=SMALL_ROWS + [[7, 1]] * 9, hidden=["Lookup"])
    layout = read_table(data).layout
    assert (layout.sheet, layout.sheets) == ("Data", ("Notes", "Data", "Lookup"))
    assert len(read_table(data, sheet="Lookup").frame) == 11


def test_distant_cell_is_rejected_before_loading_sheet():
    data = build_workbook(Data={0: ["a", "b"], 1: [1, 2], 1_048_575: [None] * 16_383 + [1]})
    with pytest.raises(InputError, match="row 1,048,576 and column 16,384"):
        read_table(data)


def test_cells_without_addresses_count_towards_size_limit():
    wide_row_xml = b'<row r="900000">' + b"<c><v>1</v></c>" * 400 + b"</row></sheetData>"
    with pytest.raises(InputError, match="row 900,000 and column 400"):
        read_table(replace_in_workbook_part(build_workbook(Data=SMALL_ROWS), b"</sheetData>", wide_row_xml))


def test_large_declared_range_and_distant_empty_cell_are_ignored():
    data = replace_in_workbook_part(build_workbook(Data=SMALL_ROWS), b'ref="A1:B3"', b'ref="A1:XFD1048576"')
    distant_row_xml = b'<row r="1048576"><c r="XFD1048576" s="0"/></row></sheetData>'
    assert read_table(replace_in_workbook_part(data, b"</sheetData>", distant_row_xml)).frame.shape == (2, 2)


def test_uncompressed_size_limit_is_enforced(monkeypatch):
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 200_000)
    assert len(read_table(build_workbook(Data=SMALL_ROWS)).frame) == 2
    for rows in ([[n, n] for n in range(5000)], [["x" * 30_000]] * 20):
        with pytest.raises(InputError, match="unpacks to more"):
            read_table(build_workbook(Data=rows))


def test_workbook_number_formats_are_exported():
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer) as book:
        sheet = book.add_worksheet()
        sheet.write_row(1, 1, ["Zip", "Discount", "Price"])
        columns = {"00000": [527, 90210, 2134], 9: [0.2, 0.1, 0.5], '"$"0.00': [3.5, 4, 9]}
        for column_index, (number_format, values) in enumerate(columns.items(), start=1):
            sheet.write_column(2, column_index, values, book.add_format({"num_format": number_format}))
    table = read_table(buffer.getvalue())
    assert table.frame["Zip"].tolist() == ["00527", "90210", "02134"]
    exported = serialise_labelled_xlsx(build_row_results(run_on(table, Settings(k=1))))
    first_row = openpyxl.load_workbook(io.BytesIO(exported)).active[2][:3]
    assert [cell.value for cell in first_row] == ["00527", 0.2, 3.5]
    assert [cell.number_format for cell in first_row[1:]] == ["0%", '"$"0.00']
