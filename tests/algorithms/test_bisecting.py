import numpy as np
import pytest
from sklearn.cluster import BisectingKMeans
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

from robustkm.algorithms import fit_clusters
from robustkm.features import Features
from robustkm.settings import Settings

VALUES = make_blobs(400, centers=7, random_state=3)[0]


def fit_bisecting(values, k, refine):
    options = {"refine": refine}
    settings = Settings(k, "bisecting", options, outlier=None, scale=None)
    return fit_clusters(Features.from_array(values), settings)


def compute_inertia(fit):
    return np.sum((VALUES - fit.centres[fit.labels]) ** 2)


def test_matches_sklearn_without_refinement():
    expected = BisectingKMeans(7, init="k-means++", n_init=5, random_state=0).fit(VALUES)
    fit = fit_bisecting(VALUES, 7, refine=False)
    assert adjusted_rand_score(expected.labels_, fit.labels) == 1
    assert compute_inertia(fit) == pytest.approx(expected.inertia_)


def test_splits_cluster_with_highest_inertia_not_most_rows():
    values = np.concatenate([np.linspace(0, 1, 50), [100, 101, 120, 121]])[:, None]
    assert np.bincount(fit_bisecting(values, 3, refine=False).labels).tolist() == [50, 2, 2]


def test_refinement_lowers_inertia_and_records_steps():
    refined = fit_bisecting(VALUES, 7, refine=True)
    assert compute_inertia(refined) < compute_inertia(fit_bisecting(VALUES, 7, refine=False))
    assert refined.steps
