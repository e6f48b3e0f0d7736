"""k-means#: the dispersion of the distances determines how many rows are excluded."""

import numpy as np

from robustkm.algorithms.algorithm import Algorithm
from robustkm.algorithms.helpers.distance_trimming import (
    TIE_TOLERANCE,
    build_fixed_metric,
    build_trimmed_objective,
    compute_centre_distances,
)
from robustkm.engine.lloyd import Assignment, OutlierFlags
from robustkm.engine.problem import ClusteringProblem
from robustkm.engine.solver import fit_kmeans
from robustkm.fit import Fit, OutlierEvidence
from robustkm.registry import MethodParameter
from robustkm.utils.arrays import FloatArray

_MAD_TO_STD = 1.4826
_OBJECTIVE_TRIM_FRACTION = 0.1


def compute_distance_limit(distances: FloatArray, threshold: float, from_median: bool) -> float:
    """Return `threshold` robust standard deviations of `distances`, plus the median if `from_median`.

    Return infinity if the median absolute deviation is zero.
    """
    median = np.median(distances)
    mad = np.median(np.abs(distances - median))
    if mad <= TIE_TOLERANCE * median:  # Zero, apart from rounding error.
        return np.inf
    return float(threshold * _MAD_TO_STD * mad + (median if from_median else 0))


def fit_kmeans_sharp(problem: ClusteringProblem, threshold: float, from_median: bool) -> Fit:
    """Fit K-Means, excluding the rows beyond `compute_distance_limit` from each update."""

    def flag_outliers(assignment: Assignment) -> OutlierFlags:
        distances = compute_centre_distances(assignment)
        limit = compute_distance_limit(distances, threshold, from_median)
        outlier_indices = np.flatnonzero(
            (distances > limit * (1 + TIE_TOLERANCE)) & ~np.isin(assignment.rows, problem.protected_rows)
        )
        return OutlierFlags(OutlierEvidence.from_scores("k-means#", outlier_indices, distances[outlier_indices], limit))

    metric = build_fixed_metric(problem)
    return fit_kmeans(
        problem, flag_outliers, metric=metric, objective=build_trimmed_objective(_OBJECTIVE_TRIM_FRACTION)
    )


METHOD = Algorithm(
    key="kmeans-sharp",
    title="Self-trimming K-Means (k-means#)",
    use_when="Use it when the outliers are far off and you do not know how many there are.",
    source="Olukanmi & Twala (2017)",
    reconstruction="Measuring the limit from the median distance is our amendment: the published "
    "limit flags nearly every row when there are many columns.",
    params=(
        MethodParameter(
            "threshold",
            "Distance limit (robust SDs)",
            10.0,
            "A row is an outlier when its distance to its centre passes this many robust "
            "standard deviations of all the distances. Lower flags more.",
            low=2.0,
            high=20.0,
            step=0.5,
        ),
        MethodParameter(
            "from_median",
            "Measure from the median distance",
            True,
            "Off gives the published rule, which measures from zero and fails with many columns.",
        ),
    ),
    controls=frozenset({"k", "init"}),
    default_init="ikm-od",
    fit=fit_kmeans_sharp,
)
