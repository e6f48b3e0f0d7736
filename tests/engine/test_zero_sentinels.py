"""Zeros far below a measurement's range are sentinels, but zeros in an amount are not."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

from robustkm import Preparation, Settings, read_table, run_on
from robustkm.analysis.column_advice import find_suspected_sentinel
from robustkm.preprocessing.build_features import build_features
from tests.helpers import CLUSTERING_CASES, make_table

CASE_PATH = CLUSTERING_CASES / "zero-is-missing.csv"


def test_zero_heart_rate_forms_no_cluster_and_is_a_suspected_sentinel():
    run = run_on(read_table(CASE_PATH), Settings())
    assert run.fit.k == 2
    assert adjusted_rand_score(np.arange(200) // 100, run.fit.labels) > 0.95
    suspected = find_suspected_sentinel(run.table, run.features)
    assert (suspected.raw_text, suspected.columns) == ("0", ("Heart rate",))


def test_value_confirmed_as_real_is_not_treated_as_sentinel():
    table = read_table(CASE_PATH)
    question = find_suspected_sentinel(table, build_features(table, Preparation())).build_question(table.options)
    assert question.choices[1].label == "It is a real value"
    table = read_table(CASE_PATH, question.answer(table.options, question.choices[1]))
    run = run_on(table, Settings(k=2))
    assert find_suspected_sentinel(table, run.features) is None
    assert not any("for a code" in note for note in run.fit.notes)


@pytest.mark.parametrize("kind", ["skewed", "money", "together"])
def test_true_zeros_are_not_sentinels(kind):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(100, 10, (300, 3)), columns=["a", "b", "c"])
    if kind == "skewed":
        frame["a"] = rng.gamma(4, 10, 300)
    frame.iloc[:30, : 3 if kind == "together" else 1] = 0
    table = make_table(frame.rename(columns={"a": "Spend"} if kind == "money" else {}))
    assert find_suspected_sentinel(table, build_features(table, Preparation())) is None
