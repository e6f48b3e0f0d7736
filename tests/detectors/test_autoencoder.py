import numpy as np

from robustkm.detectors.autoencoder import METHOD, compute_autoencoder_scores

DEFAULT_THRESHOLD = METHOD.resolve_options({})["threshold"]


def make_correlated_columns():
    rng = np.random.default_rng(0)
    return rng.normal(size=(400, 1)) + 0.1 * rng.normal(size=(400, 4))


def test_flags_row_of_inlier_values_that_violates_correlation():
    queries = np.array([[1.5, 1.5, 1.5, 1.5], [1.5, -1.5, 1.5, -1.5]])
    scores = compute_autoencoder_scores(make_correlated_columns(), queries, np.random.default_rng(0), 3)
    assert scores[-2] < DEFAULT_THRESHOLD < scores[-1]


def test_repeated_sentinel_is_not_reconstructed():
    rows = make_correlated_columns()
    rows[:20, 0] = 9999
    assert compute_autoencoder_scores(rows, rows[:0], np.random.default_rng(0), 3)[:20].min() > DEFAULT_THRESHOLD
