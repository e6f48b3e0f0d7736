"""Number clusters by their initial centres, so that a class can follow each one."""

from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from robustkm.engine.postprocessing import permute_clusters
from robustkm.fit import Fit
from robustkm.utils.arrays import FloatArray


def renumber_by_initial_centres(fit: Fit, initial_centres: FloatArray) -> Fit:
    """Return `fit` with its clusters in the order of `initial_centres` instead of by size."""
    order = linear_sum_assignment(cdist(initial_centres, fit.steps[0].centres_before, "sqeuclidean"))[1]
    return permute_clusters(fit, order)
