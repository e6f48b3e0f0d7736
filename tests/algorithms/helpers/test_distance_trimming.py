"""Behaviour shared by all K-Means-with-outliers algorithms."""

import numpy as np
import pytest
from sklearn.cluster import KMeans
from sklearn.datasets import load_iris, make_blobs
from sklearn.metrics import adjusted_rand_score

from robustkm.algorithms import fit_clusters
from robustkm.algorithms.helpers.distance_trimming import compute_outlier_count, find_farthest_rows
from robustkm.features import Features
from robustkm.settings import Settings
from robustkm.utils.arrays import EMPTY_INDICES

TRIMMING_ALGORITHMS = ["kmeans-minus-minus", "kmeans-sharp", "kmor", "local-search", "nk-means"]


def make_contaminated_blobs(n_samples):
    values, true_labels = make_blobs(n_samples, centers=[[0, 0], [9, 0], [0, 9]], random_state=0)
    directions = np.random.default_rng(0).normal(size=(n_samples // 50, 2))
    return np.vstack([values, directions / np.linalg.norm(directions, axis=1)[:, None] * 1e4]), true_labels


@pytest.mark.parametrize(("fraction", "n_samples", "expected"), [(0.05, 9, 1), (0.07, 100, 7), (0, 50, 0), (0.4, 3, 0)])
def test_outlier_count_rounds_up_and_leaves_k_rows(fraction, n_samples, expected):
    assert compute_outlier_count(fraction, n_samples, 3) == expected


def test_ties_select_lowest_row_and_skip_kept_and_zero_distance_rows():
    distances, rows = np.array([2.0, 2, 9, 0, 0]), np.array([7, 3, 5, 0, 1])
    assert find_farthest_rows("", distances, 2, rows, EMPTY_INDICES).rows.tolist() == [2, 1]
    assert sorted(find_farthest_rows("", distances, 4, rows, np.array([5])).rows) == [0, 1]


@pytest.mark.parametrize(
    ("key", "options"),
    [
        ("kmeans-minus-minus", {"share": 0}),
        ("kmor", {"share": 0}),
        ("nk-means", {"share": 0}),
        ("kmeans-sharp", {"threshold": 20}),
    ],
)
def test_matches_lloyd_when_no_row_is_flagged(key, options):
    iris = load_iris().data
    init_settings = {"init": "rows", "start_rows": (5, 24, 39), "scale": None}
    fit = fit_clusters(
        Features.from_array(iris), Settings(k=3, algorithm=key, algorithm_options=options, **init_settings)
    )
    expected = KMeans(3, init=iris[[5, 24, 39]], n_init=1, tol=0).fit(iris)
    assert adjusted_rand_score(expected.labels_, fit.labels) == 1
    assert not fit.outlier_mask.any()


@pytest.mark.parametrize("key", [*TRIMMING_ALGORITHMS, "adaptive-tukey"])
@pytest.mark.parametrize("n_samples", [300, 21_000])
def test_extreme_rows_neither_inflate_scale_nor_attract_a_centre(key, n_samples):
    values, true_labels = make_contaminated_blobs(n_samples)
    fit = fit_clusters(Features.from_array(values), Settings(k=3, algorithm=key))
    assert adjusted_rand_score(true_labels, fit.labels[:n_samples]) > 0.99
    assert fit.outlier_mask[n_samples:].all()
    assert sorted(fit.steps[-1].outlier_rows) == np.flatnonzero(fit.outlier_mask).tolist()
    assert any("sample" in note for note in fit.notes) == (n_samples > 300)


@pytest.mark.parametrize("key", [*TRIMMING_ALGORITHMS, "adaptive-tukey", "bisecting", "cor"])
def test_finds_two_clusters_of_four_and_one_outlier(key):
    values = np.array([1, 2, 3, 4, 101, 102, 103, 104, 10000])[:, None]
    fit = fit_clusters(Features.from_array(values), Settings(k=2, algorithm=key))
    assert np.flatnonzero(fit.outlier_mask).tolist() == [8]
    assert fit.centres[:, 0] == pytest.approx([2.5, 102.5])
