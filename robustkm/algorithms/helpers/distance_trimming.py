"""Shared by the K-Means-with-outliers algorithms: flag the rows farthest from their centres."""

import math

import numpy as np

from robustkm.algorithms.helpers.robust_scaling import build_robust_metric
from robustkm.distances.pairwise import scale_values
from robustkm.engine.lloyd import Assignment, LloydResult, OutlierFlags, OutlierRule
from robustkm.engine.problem import ClusteringProblem
from robustkm.engine.solver import RunObjective
from robustkm.fit import Metric, OutlierEvidence
from robustkm.registry import MethodParameter
from robustkm.utils.arrays import FloatArray, IntArray

OUTLIER_FRACTION_PARAM = MethodParameter(
    "share",
    "Share of outliers",
    0.05,
    "This share of the rows is flagged, even in clean data: 0.05 is one row in twenty.",
    low=0.0,
    high=0.4,
    step=0.005,
)
TIE_TOLERANCE = 1e-9  # Distances within this relative tolerance differ only by rounding error.
_ROUNDING_TOLERANCE = 1e-14  # Rounding error of a squared distance, relative to the squared norm of its centre.


def build_fixed_metric(problem: ClusteringProblem) -> Metric:
    """Return the robust metric for all iterations, after checking for K distinct rows."""
    problem.require_distinct_rows()
    return build_robust_metric(problem)


def compute_outlier_count(outlier_fraction: float, n_samples: int, k: int) -> int:
    """Return `outlier_fraction * n_samples` rounded up, but at most `n_samples - k`."""
    return max(0, min(math.ceil(round(outlier_fraction * n_samples, 9)), n_samples - k))


def compute_centre_distances(assignment: Assignment) -> FloatArray:
    """Return each row's distance to its centre, with rounding error reduced to exactly 0."""
    rounding_errors = _ROUNDING_TOLERANCE * (scale_values(assignment.metric, assignment.centres) ** 2).sum(axis=1)
    is_nonzero = assignment.squared_distances > rounding_errors[assignment.sorted_labels]
    return np.sqrt(np.where(is_nonzero, assignment.squared_distances, 0))


def find_farthest_rows(
    rule_name: str, distances: FloatArray, n_outliers: int, rows: IntArray, protected_rows: IntArray
) -> OutlierEvidence:
    """Return evidence for the `n_outliers` largest `distances`, indexed as `distances` is.

    Ties go to the lowest of `rows`. `protected_rows` and rows at distance 0 are never selected.
    """
    eligible_distances = np.where(np.isin(rows, protected_rows), 0, distances)
    limit = np.partition(eligible_distances, -n_outliers - 1)[-n_outliers - 1]
    beyond_indices = np.flatnonzero(eligible_distances > limit * (1 + TIE_TOLERANCE))
    tied_indices = np.flatnonzero(
        (np.abs(eligible_distances - limit) <= limit * TIE_TOLERANCE) & (eligible_distances > 0)
    )
    outlier_indices = np.concatenate(
        [beyond_indices, tied_indices[rows[tied_indices].argsort()][: n_outliers - len(beyond_indices)]]
    )
    return OutlierEvidence.from_scores(rule_name, outlier_indices, distances[outlier_indices], limit)


def build_trimming_rule(problem: ClusteringProblem, rule_name: str, outlier_fraction: float) -> OutlierRule:
    """Return an outlier rule that flags the farthest `outlier_fraction` of the rows."""

    def flag_outliers(assignment: Assignment) -> OutlierFlags:
        n_outliers = compute_outlier_count(outlier_fraction, len(assignment.rows), problem.k)
        distances = compute_centre_distances(assignment)
        outliers = find_farthest_rows(rule_name, distances, n_outliers, assignment.rows, problem.protected_rows)
        return OutlierFlags(outliers)

    return flag_outliers


def compute_trimmed_cost(costs: FloatArray, n_outliers: int) -> FloatArray:
    """Return the sum of `costs` along the last axis, without the `n_outliers` largest."""
    n_inliers = costs.shape[-1] - n_outliers
    return np.partition(costs, n_inliers - 1, axis=-1)[..., :n_inliers].sum(axis=-1)


def build_trimmed_objective(outlier_fraction: float) -> RunObjective:
    """Return a function that scores a run by its trimmed cost.

    The untrimmed cost would favour runs that place a centre on the outliers.
    """

    def score_run(result: LloydResult) -> float:
        costs = result.assignment.squared_distances
        n_outliers = compute_outlier_count(outlier_fraction, len(costs), len(result.centres))
        return float(compute_trimmed_cost(costs, n_outliers))

    return score_run
