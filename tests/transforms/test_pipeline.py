"""The reader parses cells, the transforms decode them, and both record what they infer apart from the given options."""

import pandas as pd

from robustkm import ReadOptions, read_table
from robustkm.io.reader import read_file
from robustkm.transforms.pipeline import apply_transforms
from tests.helpers import TRANSACTION_CASES, to_csv_bytes

ANSWERS = ["Strongly disagree", "Disagree", "Neutral", "Agree", "Strongly agree"] * 4
SURVEY = to_csv_bytes(pd.DataFrame({"q1": ANSWERS, "lap time": [f"7:{10 + n}" for n in range(20)]}))


def test_answers_are_scored_by_transforms_and_not_by_reader():
    table = read_file(SURVEY, ReadOptions(score_answers=True))
    assert table.frame["q1"].tolist() == ANSWERS
    transformed = apply_transforms(table)
    assert transformed.frame["q1"].tolist() == [1, 2, 3, 4, 5] * 4
    assert transformed.cells()["q1"].tolist() == ANSWERS


def test_inferred_options_are_kept_apart_from_given_options():
    given = ReadOptions(score_answers=True)
    table = read_table(SURVEY, given)
    assert table.given_options == given
    assert table.inferred_options.keys() == {"read_as", "scores"}
    assert table.options.score_answers and table.options.read_as == {"lap time": "duration"}
    assert not read_table(SURVEY, table.options).inferred_options


def test_aggregation_infers_only_options_that_were_not_given():
    path = TRANSACTION_CASES / "log-line-price.csv"
    given = ReadOptions(per=read_table(path).questions[0].choices[0].value, order="")
    table = read_table(path, given)
    assert table.given_options == given
    assert {"date", "spend"} <= table.inferred_options.keys()
    assert "order" not in table.inferred_options
