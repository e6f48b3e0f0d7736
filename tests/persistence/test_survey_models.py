"""Models of survey data."""

import pytest

from robustkm import load_model
from robustkm.cli import main
from robustkm.persistence import read_table_for_model
from robustkm.settings import ReadOptions


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    tmp_path = tmp_path_factory.mktemp("survey")
    likert_labels = ["Disagree", "Neutral", "Agree", "Strongly agree"]
    rows = "".join(f"{likert_labels[n % 4]},{['Poor', 'Fair', 'Average'][n % 3]},{n}\n" for n in range(40))
    (file := tmp_path / "own.csv").write_text("a,b,c\n" + rows)
    model_path, output_path = str(tmp_path / "model.json"), str(tmp_path / "out.csv")
    flags = ["-k", "2", "--score-answers", "--columns", "a,b,c", "--save-model", model_path, "-o", output_path]
    main(["cluster", str(file), *flags])
    return load_model(model_path)


def test_model_keeps_its_scores_for_any_subset_of_likert_labels(model):
    table, _ = read_table_for_model(model, b"a,b,c\nAGREE,Poor,1\nStrongly disagree,Fair,2\n", ReadOptions())
    assert table.frame.a.tolist() == [3, 0]
    assert table.frame.b.dtype == "str"


def test_unknown_likert_label_raises_a_question(model):
    data = b"a,b,c\nAgree,Poor,1\nTend to agree,Poor,2\n"
    table, _ = read_table_for_model(model, data, ReadOptions())
    assert "Tend to agree" in table.questions[0].text
    assert table.frame.a.isna().tolist() == [False, True]
    order = ("Disagree", "Neutral", "Tend to agree", "Agree", "Strongly agree")
    table, _ = read_table_for_model(model, data, ReadOptions(answer_orders=(order,)))
    assert (table.frame.a.tolist(), table.questions) == ([3, 2.5], ())
