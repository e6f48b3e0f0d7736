"""Tests of the notations of each column kind, and of similar text that must stay unchanged."""

from math import nan

import numpy as np
import pytest

from robustkm import Preparation, ReadOptions, read_table
from robustkm.data.table import ReadQuestion
from robustkm.preprocessing.build_features import build_features, build_features_for_model
from robustkm.profiling.roles import get_column_format


def build_tsv(**columns):
    rows = zip(*columns.values(), strict=True)
    lines = ("\t".join([f"p{'abcdefgh'[n % 8]}{'q' * (n // 8)}", *map(str, row)]) for n, row in enumerate(rows))
    return "\n".join(["\t".join(["who", *columns]), *lines]).encode()


def read_column(cells, name="x", **options):
    return read_table(build_tsv(**{name: cells}), **options).frame[name]


@pytest.mark.parametrize(
    ("name", "cells", "expected"),
    [
        ("time", ["0:18:48", "1:02:03", "00:00:09.5"], [1128, 3723, 9.5]),
        ("time", ["58:12", "1:02:03", "NA"], [3492, 3723, nan]),
        ("x", ["4:35", "5:10", "6:01"], [275, 310, 361]),
        ("swim", ["58.3", "1:02.5", "59.9", "1:10.0"], [58.3, 62.5, 59.9, 70]),
        ("Sleep", ["7:30", "08:15", "9:00"], [27_000, 29_700, 32_400]),
        ("Duration", ["12:30:00", "08:15:00", "09:00:00"], [45_000, 29_700, 32_400]),
        ("x", ["1 day, 1:00:00", "0 days 00:18:48", "36:00:00"], [90_000, 1128, 129_600]),
        ("x", ["1h 30m", "45 min", "2 hours", "PT1M5S"], [5400, 2700, 7200, 65]),
        ("x", ["<0.01", "0.4", "< 0.1", "0.2", ">50", "ND"], [0.005, 0.4, 0.05, 0.2, 50, 0.005]),
        ("x", ["<0,02", "0,4", "≤1", "0,25", "n.d."], [0.01, 0.4, 0.5, 0.25, 0.01]),
        ("x", ["<LOD", "0.4", "BDL", "0.2"], [0.1, 0.4, 0.1, 0.2]),
        ("x", ["<0.5 mg/L", "1.2 mg/L", "3 mg/L"], [0.25, 1.2, 3]),
        ("x", ["<0.01", "<0.01", "0.3"], [0.005, 0.005, 0.3]),
        ("x", ["<1%", "4%", "12%"], [0.005, 0.04, 0.12]),
        ("children", ["0", "1", "2", "5+"], [0, 1, 2, 5]),
        ("x", ["5:always", "4", "1:never", "3", "2"], [5, 4, 1, 3, 2]),
        ("x", ["1 = Never", "2. Rarely", "(3) Often", "Always (4)", "5 (Constantly)"], [1, 2, 3, 4, 5]),
        ("x", ["1 Gar nicht", "2", "3", "4 Sehr", "9 - Don't know", "Not sure"], [1, 2, 3, 4, nan, nan]),
        ("x", ["0 - Not at all likely", "7", "8", "9", "10 - Extremely likely"], [0, 7, 8, 9, 10]),
        ("x", ["-2 - Against", "-1", "0", "1", "2 - For"], [-2, -1, 0, 1, 2]),
        ("lat", ["51°30'00\"N", "12.5 S", "3°15′N"], [51.5, -12.5, 3.25]),
        ("x", ["x", "", "X", "", ""], [1, 0, 1, 0, 0]),
        ("x", ["✓", "", "✓"], [1, 0, 1]),
        ("x", ["TRUE", "false", "True", "n/a"], [1, 0, 1, nan]),
    ],
)
def test_value_notations_are_converted(name, cells, expected):
    np.testing.assert_allclose(read_column(cells, name), expected)


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("Start time", ["01:30", "02:15", "03:00"]),
        ("time", ["9:30:00", "14:15:00", "17:00:00"]),
        ("x", ["<30", "30-50", ">50", "<30"]),
        ("x", ["<=50K", ">50K", "<=50K"]),
        ("Region", ["1 - North", "2 - South", "3 - East"]),
        ("x", ["1 - Male", "2 - Female", "1 - Male"]),
        ("x", ["1 to 2 years", "2 to 3 years", "3 to 5 years"]),
        ("x", ["3 Mill Lane", "41 High Street", "7 Park Road"]),
        ("x", ["5M", "12M", "3M"]),
        ("x", ["1st", "2nd", "3rd"]),
        ("x", ["AA", "Aa", "aa", "Aa", "AA"]),
    ],
)
def test_similar_text_is_not_converted(name, cells):
    assert read_column(cells, name).tolist() == cells


def test_read_as_overrides_detected_kind():
    assert read_column(["12:30", "08:15"], read_as={"x": "duration"}).tolist() == [750, 495]
    assert read_column(["0:18:48", "0:19:00"], read_as={"x": "text"})[0] == "0:18:48"
    assert read_column(["1", "", "1"], read_as={"x": "number"}).isna().sum() == 1


def test_not_detected_raises_question_with_limit_choice():
    with pytest.raises(ReadQuestion) as raised:
        read_column(["0.4", "ND", "0.2"])
    question = raised.value.question
    (limit_choice,) = (choice for choice in question.choices if choice.option == "read_as")
    assert read_column(["0.4", "ND", "0.2"], options=question.answer(ReadOptions(), limit_choice))[1] == 0.1


def test_text_among_durations_raises_question():
    with pytest.raises(ReadQuestion, match="DNF"):
        read_column(["0:18:48", "DNF", "0:20:01", "0:21:00"])


def test_long_duration_column_is_converted():
    assert read_column(["0:18:48", "1:00:00"] * 5200).sum() == 5200 * (1128 + 3600)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["41.3%", "5%"], "41.3%"),
        (["$1,200.5", "$3"], "$1,200.50"),
        (["12,50 €", "3 €"], "12.50 €"),
        (["91 kg", "70 kg"], "91 kg"),
        (["CHF 12", "CHF 30"], "CHF 12"),
        (["2.857", "1.5"], "2.857"),
    ],
)
def test_display_format_matches_file(cells, expected):
    table = read_table(build_tsv(x=cells))
    assert get_column_format(table, "x").format_value(table.frame.x[0]) == expected


def test_year_has_no_thousands_separator_and_is_not_additive():
    year_format = get_column_format(read_table(build_tsv(Year=[1997, 2004], x=[1, 5])), "Year")
    assert (year_format.format_value(1997), year_format.is_additive) == ("1997", False)


ANSWERS = [1, 2, 3, 4, 5, 3, 2, 4]


@pytest.mark.parametrize("sentinel", [8, 9, 99, -9, -1, 999])
def test_sentinel_applies_only_to_scale_columns(sentinel):
    items = {"a": [*ANSWERS, sentinel], "b": [sentinel, *ANSWERS], "c": [*ANSWERS, 1]}
    table = read_table(build_tsv(**items, age=[sentinel, *range(20, 100, 10)]))
    assert table.frame.isna().sum().tolist() == [0, 1, 1, 0, 0]
    # The next file has too few rows to infer a scale, so it relies on `table.options`.
    next_table = read_table(build_tsv(a=[1], b=[2], c=[sentinel], age=[sentinel]), table.options)
    assert next_table.frame.isna().iloc[0].tolist() == [False, False, False, True, False]


def test_sentinel_in_single_scale_column_adds_question():
    data = build_tsv(rooms=[*ANSWERS, 9])
    (question,) = read_table(data).questions
    missing_table, real_table = (
        read_table(data, question.answer(ReadOptions(), choice)) for choice in question.choices
    )
    assert (missing_table.frame.rooms.max(), real_table.frame.rooms.max(), real_table.questions) == (5, 9, ())


@pytest.mark.parametrize("seed", range(10))
def test_counts_and_long_scales_are_not_masked(seed):
    rng = np.random.default_rng(seed)
    counts = {f"c{n}": rng.poisson(2.5, 40) for n in range(8)}
    ratings = {f"r{n}": rng.choice([1, 2, 3, 4, 5, 6, 7, 8, 9], 14) for n in range(12)}
    assert not any(read_table(build_tsv(**columns)).frame.isna().any().any() for columns in (counts, ratings))


def test_yes_no_columns_are_encoded_only_in_mostly_binary_table():
    rng = np.random.default_rng(0)
    answers = {f"q{n}": rng.choice(["Yes", "No"], 30) for n in range(4)}
    assert build_features(read_table(build_tsv(**answers)), Preparation()).names == list(answers)
    mixed_data = build_tsv(q=answers["q0"], height=rng.normal(size=30).round(2))
    assert read_table(mixed_data).frame.q.dtype == "str"


def test_checkbox_containing_option_name_is_encoded():
    checkbox_columns = {f"Travel {option}": [option, "", option, ""] for option in ["Bus", "Car"]}
    assert read_table(build_tsv(**checkbox_columns)).frame["Travel Bus"].tolist() == [1, 0, 1, 0]


@pytest.mark.parametrize("delimiter", [", ", ";", "|"])
def test_multiselect_split_applies_to_file_with_unselected_option(delimiter):
    selections = [["Bus"], ["Bus", "Car (own, hired)"], ["Car (own, hired)", "Tram"], ["tram", "Bus"], []]
    data = build_tsv(by=[delimiter.join(selection) for selection in selections * 2])
    (question,) = read_table(data).questions
    table = read_table(data, question.answer(ReadOptions(), question.choices[0]))
    features = build_features(table, Preparation())
    assert features.names == ["by: Bus", "by: Car (own, hired)", "by: Tram"]
    assert features.values[3:5].tolist() == [[1, 0, 1], [0, 0, 0]]
    next_table = read_table(build_tsv(by=["Bus", "Tram"]), table.options)
    assert build_features_for_model(next_table, features.columns).values.tolist() == [[1, 0, 0], [0, 0, 1]]


@pytest.mark.parametrize("option_values", [["Bus", "Car", "Tram"], [1, 2, 3]])
def test_one_column_per_option_is_encoded(option_values):
    checkbox_columns = {f"Q3_{n}": [value, "", value, ""] for n, value in enumerate(option_values)}
    assert read_table(build_tsv(**checkbox_columns)).frame.iloc[:2, 1:].to_numpy().tolist() == [[1] * 3, [0] * 3]


def test_three_option_numbers_in_cell_imply_multiselect():
    frame = read_table(build_tsv(q=["1,2,10", "2", "1,10", "2,10"])).frame
    assert frame.iloc[0, 2:].to_dict() == {"q: 1": 1, "q: 2": 1, "q: 10": 1}


@pytest.mark.parametrize("cells", [["1,5", "2,5", "3,5", "4"], ["Leeds, UK", "York, UK", "Lyon, FR", "Nice, FR"]])
def test_decimals_and_addresses_are_not_multiselect(cells):
    table = read_table(build_tsv(x=cells * 3))
    assert (table.frame.shape[1], table.questions) == (2, ())


def test_coordinate_pair_is_split():
    table = read_table(build_tsv(place=["51.5074, -0.1278", "48.8566, 2.3522", "52.5200, 13.4050"]))
    features = build_features(table, Preparation())
    assert features.values[0].tolist() == [51.5074, -0.1278]
    assert all(column.km_per_unit for column in features.columns)


def test_categories_differing_in_case_or_spaces_are_merged():
    table = read_table(build_tsv(town=["New York", "new york", "New  York", "New York", "Leeds"]))
    assert table.frame.town.tolist() == ["New York"] * 4 + ["Leeds"]
    assert "new york" in table.notes[0].lower()
    assert table.cells().town[1] == "new york"
    fitted_columns = build_features(table, Preparation(columns=("town",))).columns
    assert build_features_for_model(read_table(build_tsv(town=["LEEDS", "x"])), fitted_columns).values[0] == 0
