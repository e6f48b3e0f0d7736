import numpy as np
import pytest
from scipy.special import entr
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

from robustkm.algorithms import fit_clusters
from robustkm.algorithms.cor import build_indicator_matrix, compute_kl_divergences, fit_consensus
from robustkm.distances.metrics import fit_euclidean_metric
from robustkm.features import Features
from robustkm.settings import Settings


def make_three_blobs(n_samples, seed):
    return make_blobs(n_samples, centers=[[0, 0], [9, 0], [0, 9]], random_state=seed)


def test_cost_is_sum_of_cluster_size_times_holoentropy():
    rng = np.random.default_rng(0)
    features = Features.from_array(rng.normal(size=(150, 2)))
    partitions = [rng.normal(size=(n_clusters, 2)) for n_clusters in rng.integers(2, 7, size=30)]
    indicators = build_indicator_matrix(
        features.values, partitions, fit_euclidean_metric(features, features.rows, None)
    )
    assert indicators.indices.dtype == indicators.indptr.dtype == np.int32
    assert (indicators.sum(axis=1) == 30).all()
    profiles, cost = fit_consensus(indicators, indicators[[0, 1, 2]].toarray(), 10)
    row_divergences = compute_kl_divergences(indicators, profiles)
    inlier_indices = row_divergences.min(axis=1).argsort(kind="stable")[:-10]
    cluster_indicators = [
        indicators.toarray()[inlier_indices[row_divergences[inlier_indices].argmin(axis=1) == c]] for c in range(3)
    ]
    holoentropy = [
        (entr(members.mean(axis=0)) + entr(1 - members.mean(axis=0))).sum() for members in cluster_indicators
    ]
    assert cost == pytest.approx(np.dot([len(members) for members in cluster_indicators], holoentropy), rel=1e-4)


@pytest.mark.parametrize("seed", range(3))
def test_finds_three_blobs_and_nine_distant_outliers(seed):
    values, true_labels = make_three_blobs(291, seed)
    angles = np.random.default_rng(seed).uniform(0, 2 * np.pi, 9)
    values = np.vstack([values, 100 * np.column_stack([np.cos(angles), np.sin(angles)])])
    settings = Settings(k=3, algorithm="cor", algorithm_options={"share": 0.03}, seed=seed)
    fit = fit_clusters(Features.from_array(values), settings)
    assert np.flatnonzero(fit.outlier_mask).tolist() == list(range(291, 300))
    assert adjusted_rand_score(true_labels, fit.labels[:291]) >= 0.99


def test_rows_outside_the_sample_are_labelled():
    values, true_labels = make_three_blobs(6000, 0)
    settings = Settings(k=3, algorithm="cor", algorithm_options={"partitions": 20})
    fit = fit_clusters(Features.from_array(values), settings)
    assert adjusted_rand_score(true_labels, fit.labels) > 0.99
    assert "sample of 5,000 rows" in fit.notes[0]
