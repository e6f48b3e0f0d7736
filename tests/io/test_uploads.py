"""Tests that read one synthetic 30-row table saved in many formats."""

from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from robustkm.data.table import ReadQuestion, Table
from robustkm.io.writers import to_csv, to_xlsx
from robustkm.preprocessing.load import read_table
from robustkm.settings import ReadOptions
from robustkm.views.export.files import build_workbook_cells

UPLOADS_DIRECTORY = Path(__file__).parent / "uploads"
CLEAN_FRAME = pd.read_csv(UPLOADS_DIRECTORY / "clean.csv")


def test_clean_file_has_no_notes_or_questions():
    table = read_table(UPLOADS_DIRECTORY / "clean.csv")
    assert_frame_equal(table.frame, CLEAN_FRAME)
    assert (table.name, table.notes, table.questions) == ("clean.csv", (), ())
    assert table.summary == "Read 30 rows and 8 columns (comma-separated)."
    assert table.lines().tolist() == list(range(2, 32))


@pytest.mark.parametrize(
    ("file", "expected_notes"),
    [
        ("semicolon-decimal-comma.csv", []),
        ("thousands-points.csv", []),
        ("currency-percent-padded.csv", ["currency sign", "15% is 0.15"]),
        ("windows-1252.csv", []),
        ("title-rows.csv", ["title (lines 1-2)"]),
        ("report-layout.csv", ["title (line 1)", "totals row (line 36)"]),
        ("description-row.csv", ["descriptions (line 2)"]),
        ("r-row-names.csv", ["row numbers"]),
        ("report-layout.xlsx", ['"Data"', "title (row 1)", "totals row (row 34)"]),
    ],
)
def test_variant_equals_clean_file(file, expected_notes):
    table = read_table(UPLOADS_DIRECTORY / file)
    assert_frame_equal(table.frame, CLEAN_FRAME, check_exact=True)
    assert all(fragment in " ".join(table.notes) for fragment in expected_notes)
    assert table.cells().shape == CLEAN_FRAME.shape


def test_tab_separator_is_detected_in_csv_file():
    expected = CLEAN_FRAME.assign(name=CLEAN_FRAME.name.str.replace(" ", ", ", n=1))
    assert_frame_equal(read_table(UPLOADS_DIRECTORY / "tabs-named-csv.csv").frame, expected)


def test_headerless_file_gets_numbered_columns():
    table = read_table(UPLOADS_DIRECTORY / "no-header.csv")
    assert_frame_equal(table.frame, CLEAN_FRAME.set_axis([f"Column {n}" for n in range(1, 9)], axis=1))
    assert "No header" in table.notes[0]
    assert table.layout.header_row == 0


def test_missing_value_markers_are_parsed():
    table = read_table(UPLOADS_DIRECTORY / "missing-spellings.csv")
    missing_mask = table.frame.isna()
    assert missing_mask.sum().tolist() == [0, 0, 2, 2, 2, 2, 0, 0]
    assert table.lines()[missing_mask.any(axis=1)].tolist() == list(range(3, 25, 3))
    assert_frame_equal(table.frame, CLEAN_FRAME.mask(missing_mask))
    assert "8 missing cells" in table.notes[0]


def test_na_is_kept_in_text_column():
    expected = CLEAN_FRAME.replace({"region": {"North": "NA"}})
    assert_frame_equal(read_table(UPLOADS_DIRECTORY / "na-is-a-label.csv").frame, expected)


def test_single_column_file_is_read():
    assert_frame_equal(read_table(UPLOADS_DIRECTORY / "single-column.csv").frame, CLEAN_FRAME[["revenue"]])


def test_ambiguous_comma_raises_question():
    with pytest.raises(ReadQuestion, match=r'"revenue".*1837 or 1\.837') as raised:
        read_table(UPLOADS_DIRECTORY / "ambiguous-comma.tsv")
    question = raised.value.question
    thousands, decimals = (
        read_table(UPLOADS_DIRECTORY / "ambiguous-comma.tsv", question.answer(ReadOptions(), choice))
        for choice in question.choices
    )
    assert thousands.frame.revenue.tolist() == CLEAN_FRAME.revenue.round().tolist()
    assert decimals.frame.revenue[0] == 1.837


def test_encoding_option_removes_encoding_question():
    (question,) = read_table(UPLOADS_DIRECTORY / "windows-1252.csv").questions
    assert question.option == "encoding"
    assert "Lumière" in question.text
    assert not read_table(UPLOADS_DIRECTORY / "windows-1252.csv", encoding="cp1252").questions


@pytest.mark.parametrize("file", sorted(path.name for path in UPLOADS_DIRECTORY.glob("[a-z]*")))
def test_exports_round_trip(file):
    table = read_table(UPLOADS_DIRECTORY / file, decimal="." if "ambiguous" in file else None)
    expected = table.frame.assign(cluster=range(30))
    for data in (
        to_csv(table.cells().assign(cluster=range(30)), table.layout),
        to_csv(table.cells().assign(cluster=range(30)), table.layout, regional=True),
        to_xlsx({"Rows": build_workbook_cells(table).assign(cluster=range(30))}),
    ):
        assert_frame_equal(read_table(data).frame, expected, check_exact=True)


def test_digest_depends_on_content_and_options():
    data = (UPLOADS_DIRECTORY / "clean.csv").read_bytes()
    digests = [
        read_table(data).digest,
        read_table(data.replace(b"9667.28", b"9667.29")).digest,
        read_table(data, missing_codes=["4"]).digest,
    ]
    assert len(set(digests)) == 3
    assert read_table(UPLOADS_DIRECTORY / "clean.csv").digest == digests[0]


def test_derived_table_keeps_raw_cells_of_unchanged_values():
    table = read_table(b"price,n\n$1.50,1\n$2.50,2\n")
    frame = pd.DataFrame({"price": [1.5, 7.0, 9.0], "n": [1, 2, 3]})
    derived = replace(table, frame=frame, digest="other")
    assert derived.cells().price.tolist() == ["$1.50", 7.0, 9.0]
    assert derived.lines().tolist() == [2, 3, 0]


def test_from_frame_normalises_names_and_dtypes():
    frame = pd.DataFrame([[1, 2.5, True, None], [2, None, False, "x"]], columns=[0, "a", "a", ""])
    table = Table.from_frame(frame.set_axis([5, 9]), "made")
    assert list(table.frame) == ["0", "a", "a (2)", "Column 4"]
    assert list(map(str, table.frame.dtypes)) == ["int64", "float64", "str", "str"]
    assert table.digest != Table.from_frame(frame.replace(2.5, 2.6), "made").digest
