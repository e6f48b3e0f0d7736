"""Adaptive column weights: a column with lower within-cluster variance weighs more."""

from dataclasses import replace

import numpy as np

from robustkm.engine.lloyd import LloydResult, compute_inlier_cell_mask
from robustkm.engine.solver import KMeansSolver
from robustkm.utils.arrays import FloatArray, IntArray

_MAX_REWEIGHTING_ITER = 3
_DAMPING = 0.5  # without it, one column would take all the weight and the clusters would be its intervals


def run_reweighting(solver: KMeansSolver, result: LloydResult) -> list[LloydResult]:
    """Return the runs of Lloyd's algorithm under updated weights, until no row is reassigned."""
    runs = []
    for _ in range(_MAX_REWEIGHTING_ITER if min(result.centres.shape) > 1 else 0):
        weights = compute_adaptive_weights(result, solver.problem.features.coordinate_columns)
        metric, labels = replace(solver.metric, weights=weights), result.assignment.labels
        result = solver.run_from_centres(result.centres, metric=metric, phase="reweighting", labels=labels)
        runs.append(result)
        if not result.steps[0].reassigned_count:
            break
    return runs


def compute_adaptive_weights(result: LloydResult, coordinate_columns: IntArray) -> FloatArray:
    """Return the inverse damped pooled within-cluster variances, normalised to a mean of 1."""
    assignment, metric = result.assignment, result.assignment.metric
    inlier_cell_mask = compute_inlier_cell_mask(assignment, result.outlier_flags)
    residuals = np.where(inlier_cell_mask, assignment.columns - result.centres.T[:, assignment.sorted_labels], 0)
    variances = (residuals**2).sum(axis=1) / np.maximum(inlier_cell_mask.sum(axis=1), 1) / metric.scale**2
    if len(coordinate_columns):
        variances[coordinate_columns] = variances[coordinate_columns].mean()
    non_constant_mask = np.fmax.reduce(assignment.columns, 1) > np.fmin.reduce(assignment.columns, 1)
    if not variances[non_constant_mask].any():
        return metric.weights
    weights = 1 / (variances + _DAMPING * variances[non_constant_mask].mean())
    return np.where(non_constant_mask, weights / weights[non_constant_mask].mean(), 1.0)
