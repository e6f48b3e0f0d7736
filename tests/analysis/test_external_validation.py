import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

from robustkm.analysis.external_validation import (
    build_crosstab,
    compute_external_scores,
    compute_labelled_ari,
    compute_matched_accuracy,
    get_true_labels,
)
from tests.helpers import run_on_data, run_on_sample


def run_with_labels(labels):
    sizes = np.r_[np.linspace(1, 2, 20), np.linspace(11, 12, 20)] ** 1.1
    return run_on_data({"size": sizes, "label": labels}, k=2)


def test_label_column_is_scored_and_is_not_a_feature():
    run = run_on_sample("penguins")
    scores, species = compute_external_scores(run), run.table.frame["species"].iloc[run.features.rows]
    assert (scores.column, scores.row_count, scores.class_count) == ("species", 342, 3)
    assert "species" not in run.features.names
    assert scores.ari == pytest.approx(adjusted_rand_score(species, run.fit.labels))
    expected = pd.crosstab(run.fit.labels, species.to_numpy()).to_numpy()
    assert (build_crosstab(run, "species").to_numpy() == expected).all()


def test_missing_and_noise_labels_are_counted_but_not_scored():
    run = run_with_labels(["a"] * 18 + [None, "Noise"] + ["b"] * 20)
    scores = compute_external_scores(run)
    assert (scores.row_count, scores.ari, scores.accuracy) == (38, 1, 1)
    assert build_crosstab(run, "label").sum().to_dict() == {"Noise": 1, "a": 18, "b": 20, "(missing)": 1}


def test_minus_one_is_noise_only_with_consecutively_numbered_classes():
    assert list(get_true_labels(run_with_labels([-1] * 20 + [1] * 20)).categories) == ["-1", "1"]
    assert list(get_true_labels(run_with_labels([-1] + [1] * 19 + [2] * 20)).categories) == ["1", "2"]


def test_table_without_labels_has_no_external_scores():
    assert compute_external_scores(run_on_sample("countries")) is None


def test_unassigned_rows_do_not_count_as_correct():
    true_labels, labels = np.repeat([0, 1], 4), np.array([0, 0, 0, 0, -1, -1, -1, -1])
    assert compute_matched_accuracy(true_labels, labels) == 0.5
    assert compute_labelled_ari(true_labels, labels) < 0.7
