"""Tests of number parsing and decimal separator inference."""

from math import nan

import numpy as np
import pytest

from robustkm.data.table import ReadQuestion
from robustkm.preprocessing.load import read_table
from robustkm.settings import ReadOptions


def build_tsv(cells, name="x"):
    return "".join([f"who\t{name}\n", *(f"p{index}\t{cell}\n" for index, cell in enumerate(cells))]).encode()


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,234.5", "12", "1,000"], [1234.5, 12, 1000]),
        (["1.234,5", "12", "1.000"], [1234.5, 12, 1000]),
        (["1,234,567", "2,500", "7"], [1234567, 2500, 7]),
        (["0,151", "1,837", "2"], [0.151, 1.837, 2]),
        (["1 234,5", "1\xa0234", "1\u202f000\u202f000"], [1234.5, 1234, 1e6]),
        (["1'234.50", "CHF 1’000.–", "Fr. 5"], [1234.5, 1000, 5]),
        (["12,34,567.5", "₹1,00,000", "Rs. 12"], [1234567.5, 1e5, 12]),
        (["(1,200.50)", "($3.20)", "$(4)", " $-   "], [-1200.5, -3.2, -4, 0]),
        (["−5", "–2.5", "7-", "+3", "-$3.20", "$-1"], [-5, -2.5, -7, 3, -3.2, -1]),
        (["12,50 €", "-3 €", "R$ 4,00", "5 zł", "12,- kr"], [12.5, -3, 4, 5, 12]),
        (["15.1%", "-4 %", "(2%)", "%50"], [0.151, -0.04, -0.02, 0.5]),
        (["15%", "12", "18%"], [0.15, 0.12, 0.18]),
        (["15%", "0.12", "18%"], [0.15, 0.12, 0.18]),
        (["1.5E+03", "2e-2", ".5", "5."], [1500, 0.02, 0.5, 5]),
        (["1,5E+03", ",5", "3"], [1500, 0.5, 3]),
        (["12.5", "12,5", "3"], [12.5, 12.5, 3]),
        (["70 kg", "82.5 kg", "64kg"], [70, 82.5, 64]),
        (["70 m2", "82 m2", "64 m2"], [70, 82, 64]),
        (["12.3 p", "4.5 be", ": c", "7*", "8 [1]"], [12.3, 4.5, nan, 7, 8]),
        (["１２．５", "১২", "3"], [12.5, 12, 3]),
        (["1", "..", "#DIV/0!", "#WERT!", "?", "—", "NaN", "-inf", "2"], [1, *[nan] * 7, 2]),
        (["01.5", "02.25", "10"], [1.5, 2.25, 10]),
        (["9999", "1", "2"], [9999, 1, 2]),
    ],
)
def test_number_notations_are_parsed(cells, expected):
    np.testing.assert_array_equal(read_table(build_tsv(cells)).frame.x, expected)


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("x", ["007", "12", "130"]),
        ("x", ["02134", "90210", "K1A 0B1"]),
        ("x", ["12345678901234567891", "12345678901234567892", "3"]),
        ("x", ["+441134960000", "+441134960001", "+441134960002"]),
        ("x", ["01.02.2024", "15.03.2024", "16.03.2024"]),
        ("x", ["12:30", "08:15", "09:00"]),
        ("x", ["NA", "EU", "NA"]),
        ("x", ["18-24", "25-34", "65+"]),
        ("House number", ["12", "14", "14A", "3"]),
        ("x", [*map(str, range(3000, 3020)), *(f"PC {n}" for n in range(1700, 1706))]),
    ],
)
def test_identifiers_and_dates_stay_text(name, cells):
    assert read_table(build_tsv(cells, name)).frame[name].tolist() == cells


def test_formula_wrapped_digits_keep_leading_zeros():
    assert read_table(build_tsv(['="007"', '="012"'])).frame.x.tolist() == ["007", "012"]


@pytest.mark.parametrize(
    "data",
    [
        b"a;b\n1.837;2\n2.100;3\n",
        b'a,b\n"1,837",2\n950,3\n',
        b"a\tb\tc\n1,837\t2.5\t2,5\n950\t3\t4\n",
        b"a\n1.837\n950\n",
    ],
)
def test_ambiguous_decimal_separator_raises_question(data):
    with pytest.raises(ReadQuestion, match=r"1837") as raised:
        read_table(data)
    assert raised.value.question.option == "decimal"


@pytest.mark.parametrize(
    ("data", "expected_first"),
    [
        (b"a,b\n1.837,2\n2.100,3\n", 1.837),
        (b"a;b\n1.837;2,5\n2.100;3\n", 1837),
        (b"a;b\n1,837;2,5\n2,100;3\n", 1.837),
        (b'a,b\n"1,837",2.5\n950,3\n', 1837),
        (b"a\n12,5\n7\n3,25\n", 12.5),
        (b"a\n1,5\n2,7\n3,1\n", 1.5),
        (b"a,b\n1,5\n2,7\n3,1\n", 1),
    ],
)
def test_other_cells_determine_decimal_separator(data, expected_first):
    assert read_table(data).frame.a[0] == expected_first


def test_decimal_option_does_not_affect_unambiguous_columns():
    frame = read_table(b"a\tb\n1,837\t2.5\n950\t3\n", decimal=",").frame
    assert frame.iloc[0].tolist() == [1.837, 2.5]


@pytest.mark.parametrize("invalid_cell", ["pending", "12O", "~0.5", "1.2.3", "5 kg", "1e999", "1,23"])
@pytest.mark.parametrize("row", [0, 2, 4])
def test_unparsed_cell_raises_question_with_valid_choices(invalid_cell, row):
    cells = ["1,200.5", "13", "14", "15"]
    cells.insert(row, invalid_cell)
    with pytest.raises(ReadQuestion, match=f'"x".*"{invalid_cell}" on line {row + 2}') as raised:
        read_table(build_tsv(cells))
    question = raised.value.question
    missing, text, skipped = (
        read_table(build_tsv(cells), question.answer(ReadOptions(), choice)).frame.x for choice in question.choices[:3]
    )
    assert missing.isna().tolist() == [n == row for n in range(5)]
    assert text.tolist() == cells
    assert skipped.tolist() == [1200.5, 13, 14, 15]


def test_long_ambiguous_column_raises_question():
    data = build_tsv(["1,837", "", "12,500"] * 2000)
    with pytest.raises(ReadQuestion, match=r"1837 or 1\.837"):
        read_table(data)
    assert [read_table(data, decimal=decimal).frame.x[2] for decimal in ".,"] == [12500, 12.5]


def test_numbers_among_many_non_responses_raise_question():
    with pytest.raises(ReadQuestion, match="not asked"):
        read_table(build_tsv(["1.5", "2", "3", "4", *["not asked"] * 9]))


def test_missing_codes_match_by_value_and_skip_text_columns():
    data = b"x,status\n-99.0,pending\npending,done\n3,done\n4,done\n"
    frame = read_table(data, missing_codes=(-99, "pending")).frame
    np.testing.assert_array_equal(frame.x, [nan, nan, 3, 4])
    assert frame.status[0] == "pending"


@pytest.mark.parametrize(
    ("regular_cell", "irregular_cell", "expected"),
    [
        ("12", "007", "007"),
        ("12", "1" * 19, "1" * 19),
        ("1.5", "NA", nan),
        ("1.5", "inf", nan),
        ("1.837", "0.5", 0.5),
        ("1,5", "1.200,5", 1200.5),
        ("1,5", "", nan),
        ("12", "2,5", 2.5),
    ],
)
def test_irregular_cell_at_end_of_long_column_is_parsed(regular_cell, irregular_cell, expected):
    column = read_table(build_tsv([regular_cell] * 6000 + [irregular_cell, regular_cell])).frame.x
    np.testing.assert_equal(column[6000], expected)
