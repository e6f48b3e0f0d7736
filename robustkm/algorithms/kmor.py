"""KMOR: rows far beyond the mean squared distance form an extra cluster of outliers."""

import math
from dataclasses import replace

import numpy as np

from robustkm.algorithms.algorithm import Algorithm
from robustkm.algorithms.helpers.distance_trimming import (
    OUTLIER_FRACTION_PARAM,
    TIE_TOLERANCE,
    build_fixed_metric,
    compute_centre_distances,
    find_farthest_rows,
)
from robustkm.engine.lloyd import Assignment, LloydResult, OutlierFlags
from robustkm.engine.problem import ClusteringProblem
from robustkm.engine.solver import fit_kmeans
from robustkm.fit import Fit
from robustkm.registry import MethodParameter


def fit_kmor(problem: ClusteringProblem, gamma: float, share: float) -> Fit:
    """Fit KMOR, flagging at most the fraction `share` of the rows.

    A row is an outlier if its squared distance exceeds `gamma` times the mean for the inliers.
    """

    def flag_outliers(assignment: Assignment) -> OutlierFlags:
        n_samples, distances = len(assignment.rows), compute_centre_distances(assignment)
        max_outliers = min(max(math.floor(round(share * n_samples, 9)), share > 0), n_samples - problem.k)
        candidates = find_farthest_rows("KMOR", distances, max_outliers, assignment.rows, problem.protected_rows)
        # Each removed row lowers the mean of the remaining rows, and so the limit for the next one.
        squared_distances = np.sort(candidates.measurements)[::-1] ** 2
        inlier_cost = (np.delete(distances, candidates.rows) ** 2).sum()
        candidate_costs = squared_distances[::-1].cumsum()[::-1]
        remaining_costs = inlier_cost + np.append(candidate_costs, 0)
        limits = (1 + TIE_TOLERANCE) * gamma * remaining_costs / (n_samples - np.arange(len(remaining_costs)))
        n_outliers = int(np.append(squared_distances <= limits[:-1], True).argmax())
        if n_outliers == len(squared_distances):
            return OutlierFlags(replace(candidates, thresholds=np.maximum(candidates.thresholds, np.sqrt(limits[-1]))))
        candidates = candidates.select_entries(candidates.measurements**2 > limits[n_outliers])
        return OutlierFlags(replace(candidates, thresholds=np.full(len(candidates.rows), np.sqrt(limits[n_outliers]))))

    def compute_objective(result: LloydResult) -> float:
        last_step = result.steps[-1]
        n_outliers = len(last_step.outlier_rows)
        return last_step.inertia * (1 + gamma * n_outliers / (last_step.sizes.sum() - n_outliers))

    return fit_kmeans(problem, flag_outliers, metric=build_fixed_metric(problem), objective=compute_objective)


METHOD = Algorithm(
    key="kmor",
    title="K-Means with outlier removal (KMOR)",
    use_when="Use it when you know the most outliers that there could be, but not how many.",
    source="Gan & Ng (2017)",
    reconstruction="The source updates its limit once a step; ours settles it within each step.",
    params=(
        MethodParameter(
            "gamma",
            "Distance limit (times the mean)",
            3.0,
            "A row is an outlier when its squared distance to its centre is this many times the "
            "mean of the other rows'. Lower flags more; about 9 suits two columns.",
            low=0.0,
            high=20.0,
            step=0.5,
        ),
        replace(
            OUTLIER_FRACTION_PARAM,
            label="Largest share of outliers",
            default=0.1,
            help="No more than this share of the rows is flagged: 0.1 is one row in ten.",
        ),
    ),
    controls=frozenset({"k", "init"}),
    default_init="ikm-od",
    fit=fit_kmor,
)
