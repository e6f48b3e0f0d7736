import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.cluster import DBSCAN
from sklearn.datasets import make_blobs

from robustkm.algorithms import fit_clusters
from robustkm.algorithms.helpers.distance_trimming import build_fixed_metric
from robustkm.algorithms.nk_means import compute_candidate_radii, compute_survival_radii
from robustkm.engine.problem import ClusteringProblem
from robustkm.features import Features
from robustkm.settings import Settings

BLOBS = make_blobs(190, centers=[[0, 0], [9, 0], [0, 9]], random_state=0)[0]
VALUES = np.vstack([BLOBS, np.random.default_rng(0).uniform(-90, 90, (10, 2))])
SETTINGS = Settings(k=3, algorithm="nk-means", scale=None)


def test_each_candidate_radius_discards_dbscan_noise():
    problem = ClusteringProblem.from_features(Features.from_array(VALUES), SETTINGS)
    radii = compute_survival_radii(problem, problem.rows, build_fixed_metric(problem), 10)
    candidate_radii = compute_candidate_radii(radii, 10)
    for radius in candidate_radii:
        noise = DBSCAN(eps=radius, min_samples=20).fit_predict(VALUES) == -1
        assert np.array_equal(radii > radius, noise)
    powers = np.log2(10 * candidate_radii**2 / 4)
    assert powers == pytest.approx(powers.round())
    discarded_counts = (radii > candidate_radii[:, None]).sum(axis=1)
    assert discarded_counts[0] == 0 < np.diff(discarded_counts).min()


def test_centres_are_means_of_retained_rows_and_outliers_are_farthest():
    fit = fit_clusters(Features.from_array(VALUES), SETTINGS)
    retained_rows = np.delete(np.arange(200), fit.steps[-2].outlier_rows)
    means = [VALUES[retained_rows[fit.labels[retained_rows] == c]].mean(axis=0) for c in range(3)]
    assert fit.centres == pytest.approx(np.array(means))
    farthest_rows = cdist(VALUES, fit.centres).min(axis=1).argsort()[-10:]
    assert np.flatnonzero(fit.outlier_mask).tolist() == sorted(farthest_rows)
