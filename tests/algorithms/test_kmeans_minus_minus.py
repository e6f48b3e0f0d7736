import numpy as np
import pytest
from scipy.spatial.distance import cdist

from robustkm.algorithms import fit_clusters
from robustkm.features import Features
from robustkm.settings import Settings


@pytest.mark.parametrize("seed", range(5))
def test_each_step_trims_farthest_rows_and_cost_is_non_increasing(seed):
    values = np.random.default_rng(seed).standard_t(2, size=(130, 3))
    settings = Settings(k=3, algorithm="kmeans-minus-minus", scale=None, init="random", seed=seed)
    fit = fit_clusters(Features.from_array(values), settings)
    for step in fit.steps:
        distances = cdist(values, step.centres_before)
        inlier_indices, outlier_indices = np.split(distances.min(axis=1).argsort(), [-7])
        assert sorted(step.outlier_rows) == sorted(outlier_indices)
        means = [values[inlier_indices][distances[inlier_indices].argmin(axis=1) == c].mean(axis=0) for c in range(3)]
        assert step.centres_after == pytest.approx(np.array(means))
    assert (np.diff([step.inertia for step in fit.steps]) <= 1e-9).all()
    assert fit.stop_reason == "converged"
