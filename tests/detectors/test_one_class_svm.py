import numpy as np
import pytest
from sklearn.svm import OneClassSVM

from robustkm.detectors.one_class_svm import fit_svm_scorer

ROWS = np.random.default_rng(0).normal(size=(120, 2))


def test_distance_is_a_transform_of_sklearn_score():
    model = OneClassSVM(gamma=1.0, nu=0.5).fit(ROWS[:100])
    expected = model.score_samples(ROWS) / model.dual_coef_.sum()
    assert np.exp(-(fit_svm_scorer(ROWS[:100])(ROWS) ** 2)) == pytest.approx(expected)


def test_scores_of_distant_rows_do_not_underflow():
    assert fit_svm_scorer(ROWS)(np.array([[1e3, 0], [1e6, 0]])) == pytest.approx([1e3, 1e6], 0.01)
