import numpy as np
import pytest
from scipy.spatial.distance import cdist

from robustkm.detectors.knn import METHOD, compute_knn_scores, compute_kth_distances


@pytest.mark.parametrize("n_features", [2, 8])
def test_distances_match_brute_force_and_exclude_self(n_features):
    rows = np.random.default_rng(0).normal(size=(80, n_features))
    sorted_distances = np.sort(cdist(rows, rows[:50]), axis=1)
    expected = np.concatenate([sorted_distances[:50, 5], sorted_distances[50:, 4]])
    assert compute_kth_distances(rows[:50], rows[50:], 5) == pytest.approx(expected)


def test_corners_of_regular_grid_are_not_outliers():
    grid = np.indices((20, 20)).reshape(2, -1).T.astype(float)
    assert compute_knn_scores(grid, grid[:0], None, 20).max() < METHOD.resolve_options({})["threshold"]
