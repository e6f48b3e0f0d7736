"""The cleaned file, the change log and the corrections file."""

import codecs
import datetime
import io

import openpyxl
import pytest

from robustkm import Settings, read_corrections, read_table, run_on, save_table
from robustkm.data.table import Correction
from robustkm.views.export.cleaning import serialise_change_log, serialise_cleaned_file, serialise_corrections


def read_corrected_table(data, changes, **options):
    """Return the table in `data` with `changes`, which maps (row, column) to a new value."""
    frame = read_table(data, **options | {"per": None, "period": None}).frame
    corrections = [Correction(row, name, float(frame[name][row]), value) for (row, name), value in changes.items()]
    return read_table(data, corrections=corrections, **options)


def clean_file(data, changes, **options):
    return serialise_cleaned_file(read_corrected_table(data, changes, **options), data)[0]


def save_workbook(workbook):
    workbook.save(buffer := io.BytesIO())
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("cells", "value", "expected"),
    [
        (["1.69", "171", "180"], 169, "169"),
        (["$125.00", "$1,310.50", "$990.25"], 1250, "$1,250.00"),
        (["12,5 €", "1.310,5 €", "990 €"], 1250.5, "1.250,5 €"),
        (["($40.10)", "$13.50", "$99.25"], 40.1, "$40.10"),
        (["$40", "$13", "$99"], -40, "-$40"),
        (["410%", "35.5%", "29%"], 0.41, "41%"),
        (["0%", "35.5%", "29%"], 0.07, "7%"),
        (["910 kg", "85 kg", "77 kg"], 91, "91 kg"),
        (["$41M", "$3.2M", "$850K"], 4_100_000, "$4.1M"),
        (["<0.02", "0.5", "0.7"], 0.4, "0.4"),
        (["1837", "2", "3"], 1.837, "1.8370"),
        (["1:15:00", "0:07:10", "0:08:45"], 450, "0:07:30"),
        (["Agree", "Strongly agree", "Disagree", "Neutral", "Strongly disagree"], 2, "Disagree"),
        (["9999", "2.5", "3.5"], None, ""),
    ],
)
def test_corrected_cell_keeps_its_notation(cells, value, expected):
    def build_file(first_cell):
        return "".join(
            f"{name}\t{cell}\n" for name, cell in zip("Nabcde", ["Time", first_cell, *cells[1:]], strict=False)
        ).encode()

    cleaned = clean_file(build_file(cells[0]), {(0, "Time"): value}, score_answers=True)
    assert cleaned == build_file(expected)


@pytest.mark.parametrize(
    ("encoding", "byte_order_mark", "line_end"),
    [("utf-8", codecs.BOM_UTF8, "\r\n"), ("cp1252", b"", "\r"), ("utf-16-be", codecs.BOM_UTF16_BE, "\n")],
)
def test_only_the_corrected_fields_change(encoding, byte_order_mark, line_end):
    template = (
        'Café sales\n\n,Name,,Size,Cost\n1,"Zoë, ""Z""\nsecond line",,7, {}\n2,=A1,,"{}",{}\n3,c,,n/a,"1,400"\n'
        "4,d,,8.25,900\n\nSource: till"
    ).replace("\n", line_end)
    data, expected = (
        byte_order_mark + template.format(*cells).encode(encoding)
        for cells in [("7", "75", "120"), ("700", "7.5", '"1,200"')]
    )
    assert clean_file(data, {(0, "Cost"): 700, (1, "Size"): 7.5, (1, "Cost"): 1200}) == expected


def test_labelled_csv_has_corrected_cells_in_their_notation(tmp_path):
    lines = (f"0:0{index % 9}:1{index % 7},{index + 20}%\n" for index in range(30))
    table = read_corrected_table(f"Time,Rate\n{''.join(lines)}".encode(), {(1, "Time"): 450, (1, "Rate"): 0.3})
    save_table(run_on(table, Settings(k=2)), path := tmp_path / "labelled.csv")
    assert path.read_text(encoding="utf-8").splitlines()[2].startswith("0:07:30,30%,")


def test_turned_table_is_corrected_in_place():
    data = b"Item,a,b,c\nHeight,171,1.69,180\nWeight,70,65,82\n"
    assert clean_file(data, {(1, "Height"): 169}, turn=True) == data.replace(b"1.69", b"169")


def test_log_limited_to_a_period_keeps_every_row():
    lines = (f"C{index % 5},2024-{index // 10 + 1:02}-{index % 10 + 10},{index + 100}.5\n" for index in range(60))
    data = f"Customer,Date,Amount\n{''.join(lines)}".encode()
    cleaned = clean_file(data, {(45, "Amount"): 14.5}, per="Customer", period="2024-Q2")
    assert cleaned == data.replace(b"145.5", b"14.5")


def test_workbook_keeps_its_sheets_formats_and_formulas():
    workbook = openpyxl.Workbook()
    sheet = workbook.active
    sheet["B1"] = "Runners"
    for index, row in enumerate([("Name", "Height", "Fee", "Time"), *((name, 171, "$12", None) for name in "abcd")]):
        for offset, value in enumerate(row):
            sheet.cell(index + 3, offset + 2, value or datetime.timedelta(minutes=70 + index))
    sheet["C5"], sheet["C5"].number_format = 1.69, '0.0" cm"'
    workbook.create_sheet("Notes")["A1"] = "=SUM(Sheet!C4:C7)"
    changes = {(1, "Height"): 169, (2, "Height"): None, (0, "Fee"): 120, (3, "Time"): 450}
    cleaned = openpyxl.load_workbook(io.BytesIO(clean_file(save_workbook(workbook), changes)))
    values = [cleaned["Sheet"][address].value for address in ("B1", "C4", "C5", "C6", "D4", "E7")]
    assert values == ["Runners", 171, 169, None, "$120", datetime.timedelta(seconds=450)]
    assert cleaned["Sheet"]["C5"].number_format == '0.0" cm"'
    assert cleaned["Notes"]["A1"].value == "=SUM(Sheet!C4:C7)"


def test_merged_cell_falls_back_to_a_new_workbook():
    workbook = openpyxl.Workbook()
    for row in [("Name", "Size"), ("a", 5), ("b", None), ("c", 7), ("d", 8)]:
        workbook.active.append(row)
    workbook.active.merge_cells("B2:B3")
    cleaned = clean_file(save_workbook(workbook), {(0, "Size"): 6})
    assert read_table(cleaned).frame.to_dict("list") == {"Name": [*"abcd"], "Size": [6, 5, 7, 8]}


def test_change_log_has_only_changes_and_corrections_file_round_trips():
    data = b"Name;=Size\na;1,837\nb;0,30000000000000004\nc;9999\nd;4,5\n"
    corrections = (
        Correction(0, "=Size", 1.837, 18.37, "slipped decimal point"),
        Correction(1, "=Size", 0.1 + 0.2, 0.1 + 0.2),
        Correction(2, "=Size", 9999, None, "placeholder"),
    )
    table = read_table(data, corrections=corrections)
    assert serialise_change_log(table).decode("utf-8-sig").splitlines() == [
        "row;column;old_value;new_value;cause",
        "1;'=Size;1,837;18,37;slipped decimal point",
        "3;'=Size;9999;;placeholder",
    ]
    assert read_corrections(serialise_corrections(table)) == table.corrections == corrections
    assert read_corrections(serialise_corrections(read_table(data))) == ()
