"""Small synthetic files in realistic layouts. Each third of the rows is one cluster."""

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from robustkm import Preparation, ReadOptions, Settings, read_table, run_on
from robustkm.data.table import ReadQuestion
from robustkm.preprocessing.build_features import build_features
from robustkm.profiling.roles import find_name_column, get_column_format
from tests.helpers import READING_CASES


def read_with_answer(file_name, choice=0):
    """Read `file_name` with option `choice` of its first question, raised or not."""
    try:
        question = read_table(READING_CASES / file_name).questions[0]
    except ReadQuestion as error:
        question = error.question
    return read_table(READING_CASES / file_name, question.answer(ReadOptions(), question.choices[choice]))


@pytest.mark.parametrize(
    "file_name",
    [
        "likert-8-9.csv",
        "likert-endlabels.csv",
        "ticks-blank.csv",
        "survey-export.csv",
        "durations.csv",
        "below-limit.csv",
        "latlong.csv",
        "full-title.csv",
    ],
)
def test_default_options_recover_three_clusters(file_name):
    table = read_table(READING_CASES / file_name)
    run, row_count = run_on(table, Settings(k=3)), len(table.frame)
    assert (len(run.features.rows), table.questions) == (row_count, ())
    assert adjusted_rand_score(np.arange(row_count) * 3 // row_count, run.fit.labels) > 0.8


def test_sentinels_outside_likert_range_are_missing():
    table = read_table(READING_CASES / "likert-8-9.csv")
    assert table.frame.max().max() == 5
    assert "8 and 9" in table.notes[0]
    assert table.cells().q3[1] == "9"


def test_labelled_scale_endpoint_is_parsed_as_number():
    assert read_table(READING_CASES / "likert-endlabels.csv").frame.iloc[1].tolist() == [5, 5, 1, 1, 3, 4]


def test_two_codes_in_a_cell_are_multiselect_or_decimal():
    indicators, decimal = (read_with_answer("multiselect-codes.csv", choice).frame for choice in (0, 1))
    assert indicators.filter(like="Q5: ").iloc[1].tolist() == [1, 0, 0, 1, 0]
    assert decimal.Q5[1] == 1.4


def test_multiselect_text_is_split_into_indicators():
    first = read_with_answer("multiselect-words.csv").frame.iloc[0]
    assert first.filter(like="Q5: ").to_dict() == {"Q5: Bike": 0, "Q5: Bus": 1, "Q5: Car": 1, "Q5: Walk": 0}


def test_blank_in_indicator_column_is_zero():
    assert read_table(READING_CASES / "ticks-blank.csv").frame.iloc[1].tolist() == [1, 0, 1, *[0] * 5, 41]


def test_survey_metadata_columns_are_excluded_and_reported():
    features = build_features(read_table(READING_CASES / "survey-export.csv"), Preparation())
    assert features.names == [f"Q1_{item}" for item in range(1, 7)]
    assert "Progress, Duration (in seconds)" in features.notes[-1]


def test_duration_is_parsed_to_seconds_and_formatted_as_duration():
    table = read_table(READING_CASES / "durations.csv")
    assert table.frame.finish_time[0] == 18 * 60 + 48
    assert get_column_format(table, "finish_time").format_value(18 * 60 + 48) == "0:18:48"


def test_value_below_detection_limit_is_half_the_limit_and_noted():
    table = read_table(READING_CASES / "below-limit.csv")
    assert set(table.frame.lead[20:40]) == {0.005}
    assert "half of that limit" in table.notes[0]


def test_latitude_and_longitude_share_one_distance_scale():
    run = run_on(read_table(READING_CASES / "latlong.csv"), Settings(k=3))
    north, east = run.fit.metric.scale
    assert north / east == pytest.approx(np.cos(np.radians(45)), rel=0.02)


def test_full_width_title_row_is_not_the_header():
    table = read_table(READING_CASES / "full-title.csv")
    assert (table.layout.header_row, find_name_column(table, Preparation())) == (2, "KdNr")


def test_merged_cell_fills_all_of_its_rows():
    table = read_table(READING_CASES / "merged.xlsx")
    assert table.frame.region.value_counts().tolist() == [4, 4, 4]
    assert "merged" in table.notes[0]


def test_hidden_rows_are_noted_and_can_be_excluded():
    assert "20 hidden rows" in read_table(READING_CASES / "filtered.xlsx").notes[0]
    skipped, kept = (read_with_answer("filtered.xlsx", choice) for choice in (0, 1))
    assert (len(skipped.frame), len(kept.frame), kept.questions) == (40, 60, ())


def test_numbers_converted_to_dates_raise_question_with_three_choices():
    with pytest.raises(ReadQuestion, match=r'"Laenge".*turned some of its numbers into dates'):
        read_table(READING_CASES / "numbers-became-dates.xlsx")
    restored, missing, text = (read_with_answer("numbers-became-dates.xlsx", n).frame.Laenge for n in range(3))
    assert restored[:4].tolist() == [4.1, 1.2, 3.6, 3]
    assert missing[:4].isna().tolist() == [True, True, True, False]
    assert text[0] == "2025-01-04"


def test_transposed_table_can_be_restored():
    table = read_with_answer("transposed.csv")
    assert table.frame.iloc[1].tolist() == ["Shop 1", 33, 31, 10, 8, 15]
    assert build_features(table, Preparation()).names == ["age", "income", "spend", "visits", "tenure"]
    assert not table.questions + read_with_answer("transposed.csv", 1).questions


def test_long_format_is_aggregated_to_one_row_per_subject():
    pivoted, aggregated, unchanged = (read_with_answer("long.csv", choice) for choice in range(3))
    assert pivoted.frame.iloc[0].tolist() == [100, 21.7, 22.8, 22.7, 26.1]
    assert build_features(aggregated, Preparation()).names == ["Mean score"]
    assert (len(unchanged.frame), unchanged.questions) == (60, ())


def test_xls_workbook_is_read():
    table = read_table(READING_CASES / "shops.xls")
    assert table.layout.sheets == ("Notes", "Shops")
    assert table.frame.iloc[1].tolist() == ["North", 20, 8 * 3600]
    assert table.cells().open[0] == "25:00:00"
