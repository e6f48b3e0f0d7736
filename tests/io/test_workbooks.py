"""Tests of workbook metadata: hidden and merged cells, formulas and number formats."""

import datetime
import io
import struct
import zipfile

import openpyxl
import pytest
import xlsxwriter

from robustkm import Preparation, read_table
from robustkm.errors import InputError
from robustkm.io.workbook import _convert_epoch_dates_to_durations
from robustkm.preprocessing.build_features import build_features
from robustkm.profiling.roles import get_column_format
from robustkm.views.formatting import format_value
from tests.helpers import READING_CASES

ROWS = [["shop", "sales", "staff"], ["A", 10.5, 3], ["B", 20, 4], ["C", 31, 9], ["D", 12, 1]]


def build_edited_xlsx(edit_sheet):
    book, buffer = openpyxl.Workbook(), io.BytesIO()
    for row in ROWS:
        book.active.append(row)
    edit_sheet(book.active)
    book.save(buffer)
    return buffer.getvalue()


def build_ods(rows, columns=""):
    namespaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"' for name in ("office", "table", "text")
    )
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr(
            "content.xml",
            f"<office:document-content {namespaces}><office:body><office:spreadsheet>"
            f'<table:table table:name="Data">{columns}{rows}</table:table>'
            "</office:spreadsheet></office:body></office:document-content>",
        )
    return buffer.getvalue()


def build_ods_row(*cells, attributes=""):
    return f"<table:table-row {attributes}>{''.join(cells)}</table:table-row>"


def build_ods_cell(displayed_text, value_type="string", value=None, attributes=""):
    value = "" if value is None else f'office:value="{value}"'
    return (
        f'<table:table-cell office:value-type="{value_type}" {value} {attributes}>'
        f"<text:p>{displayed_text}</text:p></table:table-cell>"
    )


def test_hidden_column_can_be_skipped():
    data = build_edited_xlsx(lambda sheet: setattr(sheet.column_dimensions["B"], "hidden", True))
    assert "hidden column B" in read_table(data).questions[0].text
    assert list(read_table(data, hidden="skip").frame) == ["shop", "staff"]


def test_merged_cells_are_filled_in_body_but_not_in_header():
    def edit_sheet(sheet):
        sheet.insert_rows(1)
        sheet["A1"], sheet["A2"], sheet["B1"] = "shop", None, "Now"
        for cells in ("A1:A2", "B1:C1", "C3:C4"):
            sheet.merge_cells(cells)

    frame = read_table(build_edited_xlsx(edit_sheet)).frame
    assert list(frame) == ["shop", "Now sales", "Now staff"]
    assert frame["Now staff"].tolist() == [3, 3, 9, 1]


def build_xlsx_with_uncalculated_formulas():
    def edit_sheet(sheet):
        sheet["D1"] = "each"
        for row in range(2, 6):
            sheet[f"D{row}"] = f"=B{row}/C{row}"

    return build_edited_xlsx(edit_sheet)


def build_xlsx_with_zero_formula_results():
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer) as book:
        sheet = book.add_worksheet()
        for row_index, row in enumerate(ROWS):
            sheet.write_row(row_index, 0, [*row, f"=B{row_index + 1}/C{row_index + 1}" if row_index else "each"])
    return buffer.getvalue()


@pytest.mark.parametrize("build_file", [build_xlsx_with_uncalculated_formulas, build_xlsx_with_zero_formula_results])
def test_uncalculated_formulas_are_reported(build_file):
    table = read_table(build_file())
    assert table.frame["each"].isna().all()
    assert '4 formulas in "each"' in table.notes[0]
    assert "each (formulas without results" in build_features(table, Preparation()).notes[-1]


def test_elapsed_time_cells_are_read_as_seconds():
    def edit_sheet(sheet):
        for row, hours in enumerate([25, 9.5, 10, 14], start=2):
            sheet[f"C{row}"] = datetime.timedelta(hours=hours)

    table = read_table(build_edited_xlsx(edit_sheet))
    assert table.frame.staff.tolist() == [90_000, 34_200, 36_000, 50_400]
    assert table.cells().staff[0] == "25:00:00"
    assert get_column_format(table, "staff").excel_format == "[h]:mm:ss"


@pytest.mark.parametrize(
    ("number_format", "expected"),
    [
        ("0.0%", "1,050.0%"),
        ('"$"#,##0.00', "$10.50"),
        ("#,##0.00\\ [$€-407]", "10.50 €"),
        ('0.0 "kg"', "10.5 kg"),
        ('_("$"* #,##0.00_);_("$"* \\(#,##0.00\\)', "$10.50"),
        ("0.00E+00", "10.5"),
    ],
)
def test_sheet_number_format_is_used_for_display(number_format, expected):
    def edit_sheet(sheet):
        for (cell,) in sheet["B2:B5"]:
            cell.number_format = number_format

    assert get_column_format(read_table(build_edited_xlsx(edit_sheet)), "sales").format_value(10.5) == expected


def test_ods_merged_hidden_and_percentage_cells_are_read():
    def build_percentage_cell(percent):
        return build_ods_cell(f"{percent}.0%", "percentage", percent / 100)

    data = build_ods(
        build_ods_row(build_ods_cell("region"), build_ods_cell("share"))
        + build_ods_row(build_ods_cell("North", attributes='table:number-rows-spanned="2"'), build_percentage_cell(41))
        + build_ods_row("<table:covered-table-cell/>", build_percentage_cell(12))
        + build_ods_row(build_ods_cell("South"), build_percentage_cell(30), attributes='table:visibility="filter"')
        + build_ods_row("<table:table-cell/>", attributes='table:number-rows-repeated="1048000"')
    )
    table = read_table(data)
    assert table.frame.to_numpy().tolist() == [["North", 0.41], ["North", 0.12], ["South", 0.3]]
    assert get_column_format(table, "share").format_value(0.41) == "41.0%"
    assert len(read_table(data, hidden="skip").frame) == 2


def test_oversized_repeated_cells_are_rejected_before_expansion():
    cells = build_ods_cell("1", "float", 1, 'table:number-columns-repeated="1000"')
    with pytest.raises(InputError, match="row 1,000,000 and column 1,000"):
        read_table(build_ods(build_ods_row(cells, attributes='table:number-rows-repeated="1000000"')))


def build_formatted_xlsx(values, number_format, **options):
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer, options) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["x", "n"])
        sheet.write_column(1, 0, values, book.add_format({"num_format": number_format}))
        sheet.write_column(1, 1, [7 * n % 5 for n in range(len(values))])
    return buffer.getvalue()


CONDITIONAL_SCALE_FORMAT = '[>=1000000]0.0,,"M";[>=1000]0.0,"K";0'


@pytest.mark.parametrize(
    ("number_format", "value", "expected"),
    [
        ('$0.0,,"M"', 2_080_192, "$2.1M"),
        ('$0.0,,"M";($0.0,,"M")', -31_000, "−$0.031M"),
        ('$0.0,,"M"', 512, "$512"),
        ("#,##0,K", 2_080_192, "2,080K"),
        ('0,.0" t"', 12_340, "12.3 t"),
        ('0.00,,," bn €"', 2.5e9, "2.50 bn €"),
        ("$#,##0,", 2_080_192, "$2,080,192"),
        (CONDITIONAL_SCALE_FORMAT, 92_140, "92.1K"),
        (CONDITIONAL_SCALE_FORMAT, 2_080_192, "2.1M"),
        (CONDITIONAL_SCALE_FORMAT, 85, "85"),
    ],
)
def test_trailing_commas_in_format_scale_display(number_format, value, expected):
    table = read_table(build_formatted_xlsx([value, 3.5, 8], number_format))
    display_format = get_column_format(table, "x")
    assert (table.frame.x[0], display_format.format_value(value), format_value(display_format, value)) == (
        value,
        expected,
        expected,
    )
    assert display_format.excel_format == number_format


def test_scaled_format_omits_suffix_at_full_precision():
    table = read_table(READING_CASES / "thousands-format.xlsx")
    display_format = get_column_format(table, table.frame.columns[1])
    assert [format_value(display_format, 2_080_192, digits) for digits in (4, 9)] == ["$2.1M", "$2,080,192"]


def read_ods_column(*cells):
    rows = (build_ods_row(cell, build_ods_cell(n % 3, "float", n % 3)) for n, cell in enumerate(cells))
    return read_table(build_ods(build_ods_row(build_ods_cell("x"), build_ods_cell("n")) + "".join(rows)))


@pytest.mark.parametrize(
    ("cells", "value", "expected"),
    [
        ({"(5.00)": -5, "7.50": 7.5, "9.25": 9.25}, 7.5, "7.5"),
        ({"($1,005.00)": -1005, "$7.50": 7.5, "$9.25": 9.25}, 7.5, "$7.50"),
        ({"1.200,50 €": 1200.5, "-3,00 €": -3, "9,25 €": 9.25}, 7.5, "7.50 €"),
        ({"$0.0M": 900, "$2.1M": 2_080_192, "$0.8M": 768_834}, 4_720_684, "$4.7M"),
        ({"2.080M": 2_080_192, "4.721M": 4_720_684}, 4_720_684, "4,720,684"),
    ],
)
def test_ods_column_format_is_inferred(cells, value, expected):
    table = read_ods_column(*(build_ods_cell(text, "float", number) for text, number in cells.items()))
    assert format_value(get_column_format(table, "x"), value) == expected


def test_ods_comment_does_not_affect_format():
    comment = "<office:annotation><text:p>Checked 3 May</text:p></office:annotation><text:p>"
    first_cell = build_ods_cell("41.0%", "percentage", 0.41).replace("<text:p>", comment)
    table = read_ods_column(first_cell, build_ods_cell("12.0%", "percentage", 0.12))
    assert get_column_format(table, "x").format_value(0.41) == "41.0%"


@pytest.mark.parametrize("date_1904", [False, True])
@pytest.mark.parametrize("number_format", ["h:mm:ss", "hh:mm", 21, "mm:ss.0"])
def test_times_outside_24_hours_are_read_as_durations(number_format, date_1904):
    days = [0.5, 0.625, 1, 1.25, 60.5, -0.25]
    table = read_table(build_formatted_xlsx(days, number_format, date_1904=date_1904))
    assert table.frame.x.tolist() == [86_400 * day_count for day_count in days]


def test_timestamps_in_time_format_are_not_durations():
    assert read_table(build_formatted_xlsx([45_000.5, 45_001.25, 45_002.75], "h:mm")).frame.x.dtype == "str"


def test_only_epoch_dates_become_durations_without_formats():
    noon, epoch_timestamp = datetime.time(12), datetime.datetime(1900, 1, 1, 6)
    assert _convert_epoch_dates_to_durations(("x", noon, epoch_timestamp)) == ("x", noon, datetime.timedelta(hours=30))
    assert _convert_epoch_dates_to_durations(dates := (noon, epoch_timestamp, datetime.date(2024, 1, 1))) == dates


def test_ods_iso_durations_are_read_as_seconds():
    durations = ["PT09H30M00S", "-PT01H30M00S", "PT25H00M00.5S"]
    table = read_ods_column(
        *(build_ods_cell("9:30", "time", attributes=f'office:time-value="{duration}"') for duration in durations)
    )
    assert table.frame.x.tolist() == [34_200, -5400, 90_000.5]


def test_empty_formula_result_is_not_reported_as_uncalculated():
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["x", "n"])
        for row, result in enumerate([4, "", 9], start=1):
            sheet.write_formula(row, 0, f'=IF(B{row + 1}=2,"",B{row + 1}^2)', None, result)
            sheet.write(row, 1, row * row)
    empty_formula_cell = '<table:table-cell table:formula="of:=T(0)"><text:p/></table:table-cell>'
    ods_table = read_ods_column(build_ods_cell(4, "float", 4), empty_formula_cell, build_ods_cell(9, "float", 9))
    for table in (read_table(buffer.getvalue()), ods_table):
        assert table.frame.x.isna().tolist() == [False, True, False]
        assert "saved result" not in " ".join(table.notes)


def build_zip(parts):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return buffer.getvalue()


@pytest.mark.parametrize(("old", "new"), [("xl/", "book/"), ("xl/", ""), ("workbook.x", "main.x")])
def test_parts_at_non_standard_paths_are_found(old, new):
    source = zipfile.ZipFile(io.BytesIO(build_formatted_xlsx([0.5, 0.25], "0%")))
    parts = {name: source.read(name).decode() for name in source.namelist()}
    table = read_table(
        build_zip({name.replace(old, new): content.replace(old, new) for name, content in parts.items()})
    )
    assert get_column_format(table, "x").format_value(table.frame.x[0]) == "50%"


def test_non_workbook_archive_is_rejected():
    with pytest.raises(InputError, match="not a workbook"):
        read_table(build_zip({"sales.csv": "a,b\n1,2\n"}))


def build_xlsb(rows):
    def encode_record(record_type, payload=b""):
        return (
            bytes([record_type] if record_type < 128 else [record_type & 127 | 128, record_type >> 7])
            + bytes([len(payload)])
            + payload
        )

    def encode_wide_string(string):
        return struct.pack("<I", len(string)) + string.encode("utf-16-le")

    def build_relationships_xml(relationship_type, target):
        relationship_type = f"http://schemas.openxmlformats.org/officeDocument/2006/relationships/{relationship_type}"
        relationship = f'<Relationship Id="rId1" Type="{relationship_type}" Target="{target}"/>'
        return f"<Relationships>{relationship}</Relationships>"

    cells = b""
    for row_index, row in rows.items():
        cells += encode_record(0, struct.pack("<I", row_index) + bytes(13))
        for column_index, cell in enumerate(row):
            record_type, value = (
                (6, encode_wide_string(cell)) if isinstance(cell, str) else (5, struct.pack("<d", cell))
            )
            cells += encode_record(record_type, struct.pack("<II", column_index, 0) + value)
    sheet = encode_record(148, bytes(16)) + encode_record(145) + cells + encode_record(146)
    sheet_record = encode_record(
        156, struct.pack("<II", 0, 1) + encode_wide_string("rId1") + encode_wide_string("Data")
    )
    return build_zip(
        {
            "_rels/.rels": build_relationships_xml("officeDocument", "xl/workbook.bin"),
            "xl/_rels/workbook.bin.rels": build_relationships_xml("worksheet", "worksheets/sheet1.bin"),
            "xl/workbook.bin": encode_record(131)
            + encode_record(143)
            + sheet_record
            + encode_record(144)
            + encode_record(132),
            "xl/worksheets/sheet1.bin": encode_record(129) + sheet + encode_record(130),
        }
    )


def test_xlsb_is_read_and_size_checked_before_loading():
    table = read_table(build_xlsb(dict(enumerate(ROWS))))
    assert [list(table.frame), *table.frame.to_numpy().tolist()] == ROWS
    with pytest.raises(InputError, match="row 1,000,000 and column 30"):
        read_table(build_xlsb({0: [1] * 30, 999_999: [1]}))
