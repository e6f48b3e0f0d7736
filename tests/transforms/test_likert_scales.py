"""Tests that each Likert level gets a distinct score, and that ambiguities become questions."""

import numpy as np
import pandas as pd
import pytest

from robustkm import InputError, Settings, read_table
from robustkm.settings import ReadOptions, flags
from robustkm.settings.declarations import collect_declarations
from robustkm.transforms.likert import UNKNOWN_ORDER
from tests.helpers import READING_CASES

AGREEMENT_SCALE = ["Strongly disagree", "Disagree", "Neutral", "Agree", "Strongly agree"]


def build_survey_csv(**columns):
    """Return a CSV in which each column has its answers equally often, shuffled."""
    rng = np.random.default_rng(0)
    cells = {name: rng.permutation(np.resize(answers, 120)) for name, answers in columns.items()}
    return pd.DataFrame({"ID": range(120), **cells}).to_csv(index=False).encode()


def read_with_choice(source, table, choice_index):
    question = table.questions[0]
    return read_table(source, question.answer(ReadOptions(), question.choices[choice_index]))


def get_answers_by_score(table, name):
    """Return the original texts of column `name` in ascending order of score."""
    scores = table.frame[name].groupby(table.cells()[name]).first().dropna().sort_values()
    assert scores.tolist() == list(range(1, len(scores) + 1))
    return scores.index.tolist()


def test_each_level_has_distinct_score():
    file = READING_CASES / "survey-tied-words.csv"
    table = read_table(file, score_answers=True)
    assert get_answers_by_score(table, "Q1")[-2:] == ["Very satisfied", "Extremely satisfied"]
    assert get_answers_by_score(table, "Q2")[:3] == ["Slightly important", "Fairly important", "Important"]
    assert get_answers_by_score(table, "Q4")[0] == "Very unlikely"
    assert table.frame.Q3.dtype == "str"
    assert get_answers_by_score(read_with_choice(file, table, 0), "Q3") == [
        "Poor",
        "Fair",
        "Average",
        "Good",
        "Excellent",
    ]


def test_accepting_scoring_question_scores_all_seven_items():
    file = READING_CASES / "survey-unscored.csv"
    table = read_with_choice(file, read_table(file), 0)
    assert [len(get_answers_by_score(table, f"Q{n}")) for n in range(1, 8)] == [5] * 7
    assert not table.questions


@pytest.mark.parametrize(
    "scale",
    [
        ["Not at all useful", "Not very useful", "Somewhat useful", "Very useful"],
        ["Very ineffective", "Ineffective", "Neutral", "Effective", "Extremely effective"],
        ["Disagree strongly", "Disagree slightly", "Agree slightly", "Agree strongly"],
        ["Not sure", "Somewhat sure", "Very sure"],
        ["Slightly disappointed", "Disappointed", "Very disappointed"],
    ],
)
def test_intensity_modifiers_order_any_stem(scale):
    assert get_answers_by_score(read_table(build_survey_csv(a=scale), score_answers=True), "a") == scale


@pytest.mark.parametrize(
    "scale",
    [
        ["Very hard", "Hard", "Easy", "Very easy"],
        ["Never", "Rarely", "Once in a while", "Often", "Always"],
        ["Not at all important", "Slightly important", "Neutral", "Very important"],
        ["Daily", "Weekly", "Monthly"],
    ],
)
def test_uncertain_order_adds_question_without_guess(scale):
    data = build_survey_csv(Q1=AGREEMENT_SCALE, Q2=scale)
    table = read_table(data, score_answers=True)
    (question,) = table.questions
    assert question.choices[0].value == (UNKNOWN_ORDER,)
    assert read_with_choice(data, table, 0).frame.Q2.dtype == "str"
    assert get_answers_by_score(read_table(data, answer_orders=[scale]), "Q2") == scale


def test_nominal_categories_add_no_question():
    data = build_survey_csv(a=["Paid", "Unpaid"], b=["North", "South", "East"])
    assert not read_table(data).questions


def test_answer_order_does_not_mask_levels_of_another_scale():
    short_scale, long_scale = ["Poor", "Fair", "Good"], ["Very poor", "Poor", "Fair", "Good", "Very good"]
    table = read_table(build_survey_csv(a=short_scale, b=long_scale), answer_orders=[short_scale], score_answers=True)
    assert (get_answers_by_score(table, "a"), get_answers_by_score(table, "b")) == (short_scale, long_scale)


def test_off_scale_answer_can_be_marked_missing():
    data = build_survey_csv(a=[*AGREEMENT_SCALE, "Haven't tried it"])
    table = read_with_choice(data, read_table(data), 1)
    assert (get_answers_by_score(table, "a"), table.questions) == (AGREEMENT_SCALE, ())


def test_given_scores_are_applied_and_duplicates_rejected():
    data, scores = build_survey_csv(a=["Low", "High", "x=y, z"]), {"Low": 0, "High": 9, "x=y, z": None}
    assert set(read_table(data, scores={"a": scores}).frame.a.dropna()) == {0, 9}
    with pytest.raises(InputError, match="both score 9"):
        read_table(data, scores={"a": scores | {"Low": 9}})
    setting = collect_declarations(Settings)["reading.scores"]
    assert flags.format_flag_arguments(setting, {"a": scores}) == ["--scores", 'a=Low=0,High=9,"x=y, z=none"']


def test_labelled_non_response_is_missing():
    table = read_table(READING_CASES / "survey-labelled-dont-know.csv")
    assert table.frame.drop(columns="ID").max().tolist() == [5] * 5
    assert table.frame.isna().sum().tolist() == [0, 18, 15, 13, 10, 10]
    assert not table.questions


def number_labels(*labels):
    return [f"{n} - {label}" if label else str(n) for n, label in enumerate(labels, start=1)]


@pytest.mark.parametrize(
    ("scale", "expected_max"),
    [
        (number_labels(*AGREEMENT_SCALE, "Haven't a clue"), 5),
        ([*number_labels("Nada", "Poco", "Algo", "Bastante", "Mucho"), "9 - Sin respuesta"], 5),
        (number_labels("Nie", "Selten", "Manchmal", "Oft", "Immer", "Kann ich nicht beurteilen"), 6),
        (number_labels("Yearly", "Monthly", "Weekly", "Daily", "No idea"), 5),
        ([*number_labels("Bad", "Meh", "OK", "Nice", "Great"), "7 - Skipped"], 7),
        (number_labels("Low", "", "", "High", "Never used it"), 5),
    ],
)
def test_unknown_label_beyond_scale_adds_question(scale, expected_max):
    data = build_survey_csv(a=scale)
    table = read_table(data)
    assert table.frame.a.max() == expected_max
    missing_table, real_table = (read_with_choice(data, table, choice) for choice in (0, 1))
    assert (missing_table.frame.a.max(), missing_table.questions) == (len(scale) - 1, ())
    assert (real_table.frame.a.max(), real_table.questions) == (int(scale[-1][0]), ())


@pytest.mark.parametrize(
    "scale",
    [
        number_labels(*AGREEMENT_SCALE),
        number_labels("Nunca", "Casi nunca", "A veces", "Casi siempre", "Siempre"),
        number_labels("Not at all", "", "", "", "", "Very much"),
        number_labels("Poor", *[""] * 8, "Superb"),
    ],
)
def test_complete_labelled_scale_is_unchanged(scale):
    table = read_table(build_survey_csv(a=scale))
    assert (table.frame.a.nunique(), table.questions) == (len(scale), ())


def test_sentinel_in_some_columns_does_not_mask_other_columns():
    file = READING_CASES / "survey-real-8.csv"
    table = read_table(file)
    assert table.frame.drop(columns="ID").max().tolist() == [5, 5, 5, 5, 8]
    missing_table, real_table = (read_with_choice(file, table, choice) for choice in (0, 1))
    assert (missing_table.frame["Hours of TV"].max(), missing_table.questions) == (5, ())
    assert (real_table.frame["Hours of TV"].max(), real_table.frame.Q0.max(), real_table.questions) == (8, 5, ())


def test_sentinel_value_is_kept_outside_item_block():
    values = [1, 2, 3, 4, 5, 9]
    table = read_table(build_survey_csv(Q1=values, Q2=values, Q3=values, Rooms=values))
    assert table.frame.drop(columns="ID").max().tolist() == [5, 5, 5, 9]
