import numpy as np
from scipy.stats import spearmanr
from sklearn.ensemble import IsolationForest

from robustkm.detectors.isolation_forest import compute_isolation_scores


def test_ranking_matches_sklearn_with_very_small_units():
    rows = np.random.default_rng(0).normal(size=(400, 3))
    scores = compute_isolation_scores(rows * 1e-12, rows[:0], np.random.default_rng(0), 100)
    expected = -IsolationForest(random_state=1).fit(rows).score_samples(rows)
    assert spearmanr(scores, expected).statistic > 0.9
