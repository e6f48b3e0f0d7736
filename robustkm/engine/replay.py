"""Recomputation of any step of a fit for any rows, with the arithmetic of the original fit.

In every function, NaN in `values` means missing.
"""

from dataclasses import dataclass

import numpy as np

from robustkm.distances.pairwise import find_nearest_centres
from robustkm.fit import Fit, Step
from robustkm.utils.arrays import BoolArray, FloatArray, IntArray


@dataclass(frozen=True, eq=False)
class StepState:
    """The labels and outlier flags of a set of rows at one step, or in the final result."""

    labels: IntArray
    outlier_mask: BoolArray
    cellwise_outlier_mask: BoolArray  # (n_samples, n_features)


def replay_step(values: FloatArray, fit: Fit, step: Step | None, rows: IntArray, protected_rows: IntArray) -> StepState:
    """Return the state of `rows` at `step`, or in the final result if `step` is None.

    `protected_rows` are never flagged.
    """
    if step is None:
        labels, outlier_mask, fences = fit.labels[rows], fit.outlier_mask[rows], fit.fences
    else:
        labels, fences = find_nearest_centres(step.metric, values[rows], step.centres_before)[0], step.fences
        outlier_mask = np.isin(rows, step.outlier_rows) | np.isin(rows, fit.dropped_rows)
    cellwise_outlier_mask = np.zeros((len(rows), values.shape[1]), dtype=bool)
    if fences:
        cellwise_outlier_mask = (values[rows] < fences.low[labels]) | (values[rows] > fences.high[labels])
        cellwise_outlier_mask[outlier_mask | np.isin(rows, protected_rows)] = False
    return StepState(labels, outlier_mask, cellwise_outlier_mask)


def get_step_rows(fit: Fit, step: Step | None) -> IntArray:
    """Return the rows that `step` ran on, from whose quartiles its fences were computed."""
    if step is not None and fit.sample_indices is not None and step.phase != "all rows":
        return fit.sample_indices
    return np.delete(np.arange(len(fit.labels)), fit.dropped_rows)


def find_first_flagged_steps(fit: Fit, rows: IntArray) -> IntArray:
    """Return the 1-based step at which each of `rows` was first flagged; 0 if it was dropped."""
    first_steps = np.full(len(fit.labels), len(fit.steps))
    for step_number, step in reversed(list(enumerate(fit.steps, start=1))):
        first_steps[step.outlier_rows] = step_number
    first_steps[fit.dropped_rows] = 0
    return first_steps[rows]


def find_first_cellwise_outlier_steps(values: FloatArray, fit: Fit, rows: IntArray, columns: IntArray) -> IntArray:
    """Return the 1-based step at which each cell (`rows`, `columns`) was first outside its fences."""
    first_steps = np.full(len(rows), len(fit.steps))
    pending = np.arange(len(rows))
    for step_number, step in enumerate(fit.steps, start=1):
        if step.fences and len(pending):
            labels = find_nearest_centres(step.metric, values[rows[pending]], step.centres_before)[0]
            fence_index = labels, columns[pending]
            cells = values[rows[pending], columns[pending]]
            outside = (cells < step.fences.low[fence_index]) | (cells > step.fences.high[fence_index])
            if fit.sample_indices is not None and step.phase != "all rows":
                outside &= np.isin(rows[pending], fit.sample_indices)
            first_steps[pending[outside]] = step_number
            pending = pending[~outside]
    return first_steps
