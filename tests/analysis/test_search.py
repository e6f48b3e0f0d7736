import numpy as np
import pytest

from robustkm.analysis.search import build_search_index, find_rows
from tests.helpers import make_table

PEOPLE = {
    "Customer ID": [3, 70, 1, 4, np.nan, 12345678901234567],
    "Card": ["C0090", "C0091", "C0905", "C0093", "C0094", None],
    "First name": ["Zoë", "Søren", "Ann", "Anna", "ŁUKASZ", None],
    "Last name": ["Weiß", "O'Neil", "Müller", "Müller", "İnan", "(x"],
    "Spend": [70.0, 2, 3, 4, 5, 6],
}


def search_frame(frame, name_column, query):
    table = make_table(frame)
    return find_rows(build_search_index(table, name_column), len(table.frame), query)


@pytest.mark.parametrize(
    ("query", "expected_rows", "expected_unique_match"),
    [
        ("zoe WEISS", [0], 0),
        ("o’neil, soren", [1], 1),
        ("inan lukasz", [4], 4),
        ("Ann Muller", [2, 3], 2),
        ("müller", [2, 3], None),
        ("Zoë Müller", [], None),
        ("(x", [5], 5),
        ("70", [1], 1),
        ("90", [0], 0),
        ("3", [0, 2], None),
        ("4", [3], 3),
        ("Row 3", [2], 2),
        ("5", [4], 4),
        ("row 70", [], None),
        (",", [], None),
        ("nan", [4], 4),
    ],
)
def test_query_returns_expected_rows(query, expected_rows, expected_unique_match):
    result = search_frame(PEOPLE, "Card", query)
    assert (result.rows.tolist(), result.unique_match) == (expected_rows, expected_unique_match)


def test_exact_match_ranks_above_word_match_above_substring_match():
    result = search_frame({"Land": ["Guinean", "New Guinea", "Guinea"]}, "Land", "guinea")
    assert (result.rows.tolist(), result.unique_match) == ([2, 1, 0], 2)


def test_numeric_table_is_searchable_by_row_number():
    frame = {"x": np.linspace(0, 1, 1200)}
    assert search_frame(frame, None, "1,100").unique_match == 1099
    assert "1 to 1,200" in search_frame(frame, None, "1201").note
