import numpy as np
import pytest
from sklearn.cluster import KMeans
from sklearn.datasets import load_iris, load_wine, make_blobs
from sklearn.preprocessing import scale

from robustkm.initialisers import INITIALISERS
from robustkm.initialisers.ikm_od import compute_combination_weights, compute_granular_combination_entropy
from robustkm.initialisers.multistart import MultiStartKMeans, _sample_weighted_indices


def run_initialiser(key, points, k, n_init=1):
    categorical = np.zeros(points.shape[1], dtype=bool)
    return INITIALISERS[key].initialise(points, categorical, k, n_init, np.random.default_rng(0))


def test_ikm_od_matches_worked_examples():
    assert compute_granular_combination_entropy(np.array([3, 2, 1])) == pytest.approx(0.536420, abs=1e-6)
    iris = scale(load_iris().data)
    assert compute_combination_weights(iris) == pytest.approx([0.2497, 0.2540, 0.2494, 0.2469], abs=1e-4)
    assert run_initialiser("ikm-od", iris, 3).tolist() == [[78, 0, 120]]
    assert run_initialiser("ikm-od", scale(load_wine().data), 3).tolist() == [[37, 165, 108]]


def test_outliers_attract_kmeans_plusplus_but_not_ikm_od():
    points, true_labels = make_blobs(300, centers=[[0, 0], [9, 0], [0, 9]], random_state=0)
    points = np.vstack([points, np.random.default_rng(0).uniform(100, 200, (6, 2))])
    assert (run_initialiser("k-means++", points, 3, 20) >= 300).any(axis=1).all()
    assert sorted(true_labels[run_initialiser("ikm-od", points, 3)[0]]) == [0, 1, 2]


def test_random_rows_are_distinct_despite_duplicates():
    points = np.repeat([[0.0], [1.0], [2.0]], [500, 2, 1], axis=0)
    assert all(len(set(points[centre_indices, 0])) == 3 for centre_indices in run_initialiser("random", points, 3, 10))


def test_batched_lloyd_matches_sklearn_inertia():
    points = scale(load_wine().data)
    init_indices = run_initialiser("random", points, 3, 6)
    expected = [KMeans(3, init=points[rows], tol=0).fit(points).inertia_ for rows in init_indices]
    mean_inertias = MultiStartKMeans(points).run_lloyd(init_indices, 0.0, prune=False)[1]
    assert mean_inertias * len(points) == pytest.approx(expected, rel=1e-4)


def test_pruning_stops_poor_runs_early_and_preserves_best_inertia():
    points = make_blobs(900, centers=9, cluster_std=1.5, random_state=1)[0]
    init_indices, kmeans = run_initialiser("random", points, 6, 30), MultiStartKMeans(points)
    full_inertias, pruned_inertias = (kmeans.run_lloyd(init_indices, 1e-4, prune)[1] for prune in (False, True))
    assert pruned_inertias.min() == pytest.approx(full_inertias.min(), rel=2e-3)
    assert (pruned_inertias > 1.01 * full_inertias).any()


def test_missing_values_do_not_affect_distances_or_means():
    rng = np.random.default_rng(0)
    points = rng.normal(size=(200, 4))
    points[10:60, 1] = points[40:90, 3] = np.nan
    kmeans = MultiStartKMeans(points)
    centres, mean_inertias = kmeans.run_lloyd(np.array([[0, 1, 2]]), 0.0, prune=False)
    centres = kmeans.to_input_units(centres[0])
    squared_distances = np.nansum((points[:, None] - centres) ** 2, axis=2)
    assert mean_inertias[0] == pytest.approx(squared_distances.min(axis=1).mean(), rel=1e-4)
    for cluster, centre in enumerate(centres):
        expected = np.nanmean(points[squared_distances.argmin(axis=1) == cluster], axis=0)
        assert centre == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("n_samples", [1, 64, 65, 1000])
def test_blockwise_sampling_matches_full_cumulative_sum(n_samples):
    rng = np.random.default_rng(n_samples)
    weights, uniform = rng.integers(1, 99, (5, n_samples)).astype(np.float32), rng.random((5, 40))
    cumulative_sums = weights.cumsum(axis=1, dtype=float)
    expected = [t.searchsorted(u * t[-1]) for t, u in zip(cumulative_sums, uniform, strict=True)]
    assert np.array_equal(_sample_weighted_indices(weights, uniform), expected)
