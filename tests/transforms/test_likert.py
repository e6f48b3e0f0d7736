"""Tests of Likert scoring and of user-supplied answer orders."""

import numpy as np
import pandas as pd
import pytest

from robustkm import read_table
from robustkm.cli import main
from robustkm.views.export.files import build_workbook_cells

SURVEY_CSV = b"""pay,visits,team,age
Strongly agree,Never,Good,31
somewhat disagree,Often,Sales,45
Neither agree nor disagree,Always,Good,28
Don't know,Rarely,Sales,52
Disagree,Never,Good,39
"""


def test_answers_are_scored_only_on_request_and_exported_as_text():
    assert list(read_table(SURVEY_CSV).frame.select_dtypes("number")) == ["age"]
    table = read_table(SURVEY_CSV, score_answers=True)
    np.testing.assert_array_equal(table.frame["pay"], [4, 2, 3, np.nan, 1])
    assert table.frame["visits"].tolist() == [1, 3, 4, 2, 1]
    assert table.frame["team"].dtype == "str"
    assert table.cells()["pay"][0] == build_workbook_cells(table)["pay"][0] == "Strongly agree"


def test_saved_model_applies_scores_to_new_file(tmp_path):
    header, rows = SURVEY_CSV.split(b"\n", 1)
    (file := tmp_path / "survey.csv").write_bytes(header + b"\n" + rows * 8)
    model_path, cluster_output, apply_output = (str(tmp_path / name) for name in ("m.json", "a.csv", "b.csv"))
    main(["cluster", str(file), "-k", "2", "--score-answers", "--save-model", model_path, "-o", cluster_output])
    main(["apply", model_path, str(file), "-o", apply_output])
    assert '"pay"' in (tmp_path / "m.json").read_text()
    assert pd.read_csv(apply_output)["cluster"].equals(pd.read_csv(cluster_output)["cluster"])


SPANISH_SCALE = "En desacuerdo", "Indiferente", "De acuerdo", "Muy de acuerdo"
SPANISH_CSV = "a,b,c\n" + "".join(
    f"{SPANISH_SCALE[n % 4]},{SPANISH_SCALE[n % 3].upper()},{'No sabe' if n == 1 else SPANISH_SCALE[n // 4]}\n"
    for n in range(12)
)


@pytest.mark.parametrize("score_answers", [False, True])
def test_unknown_scale_adds_order_question(score_answers):
    (question,) = read_table(SPANISH_CSV.encode(), score_answers=score_answers).questions
    assert question.option == "answer_orders"
    assert sorted(map(str.lower, question.answers)) == sorted(map(str.lower, SPANISH_SCALE))


def test_answer_order_scores_all_columns_that_share_it():
    table = read_table(SPANISH_CSV.encode(), answer_orders=[SPANISH_SCALE])
    np.testing.assert_array_equal(table.frame.iloc[:4].T, [[1, 2, 3, 4], [1, 2, 3, 1], [1, np.nan, 1, 1]])
    assert not table.questions


def test_scoring_request_scores_column_or_adds_note():
    film_ratings_csv = b"a,b\nVery favorably,1\nSomewhat unfavorably,2\nUnfamiliar (N/A),5\n"
    np.testing.assert_array_equal(read_table(film_ratings_csv, score_answers=True).frame.a, [2, 1, np.nan])
    assert "known scale" in read_table(b"a,b\nred,1\nblue,2\n", score_answers=True).notes[0]
    assert "No column has" in read_table(film_ratings_csv, answer_orders=[SPANISH_SCALE]).notes[0]
