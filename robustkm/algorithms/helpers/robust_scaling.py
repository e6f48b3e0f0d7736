"""Robust scaling, for algorithms that handle outliers themselves and so cannot drop them first."""

from dataclasses import replace

import numpy as np

from robustkm.distances.metrics import fit_euclidean_metric
from robustkm.engine.problem import ClusteringProblem
from robustkm.features import Features
from robustkm.fit import Metric
from robustkm.utils.arrays import FloatArray
from robustkm.utils.quantiles import compute_quartiles, compute_upper_fence


def select_inlier_values(problem: ClusteringProblem, column_index: int) -> FloatArray:
    """Return a column's active values that lie in its valid range or Tukey's outer fences.

    If none does, return all its active values.
    """
    values = problem.values[problem.rows, column_index]
    q1, _, q3 = compute_quartiles(values)
    low, high = problem.valid_ranges.low[column_index], problem.valid_ranges.high[column_index]
    inlier_mask = (values >= low) & (values <= high)
    if q3 > q1:
        distance = 3 * (q3 - q1)
        inlier_mask |= (-values <= compute_upper_fence(-q1, distance)) & (values <= compute_upper_fence(q3, distance))
    return values[inlier_mask] if inlier_mask.any() else values


def build_robust_metric(problem: ClusteringProblem) -> Metric:
    """Return the configured scaling, estimated from the inliers of each column.

    Extreme values therefore do not inflate a column's scale.
    """
    column_metrics = []
    for column_index in range(problem.values.shape[1]):
        inliers = Features.from_array(select_inlier_values(problem, column_index)[:, None])
        column_metrics.append(fit_euclidean_metric(inliers, inliers.rows, problem.settings.scale))
    return replace(
        column_metrics[0],
        offset=np.concatenate([metric.offset for metric in column_metrics]),
        scale=np.concatenate([metric.scale for metric in column_metrics]),
        weights=np.ones(len(column_metrics)),
    )
