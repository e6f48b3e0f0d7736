"""Selection of the rows that a chart plots and of the rows that determine its axis ranges."""

import numpy as np

from robustkm.analysis.run import Run
from robustkm.utils.arrays import BoolArray, IntArray, split_indices_by_cluster, subsample_rows

MAX_PLOTTED_ROWS = 5000
_QUANTILE_SAMPLE_ROWS = 10_000
_DISTANT_RANGE_FACTOR = 2  # multiples of a column's 10%-90% range, measured from the ends of that range


def select_plotted_rows(run: Run, max_rows: int = MAX_PLOTTED_ROWS) -> IntArray:
    """Return the indices of all rows, or of a sample if there are more than `max_rows`.

    The sample is deterministic, and includes outliers and every cluster.
    """
    fit, rng = run.fit, np.random.default_rng(0)
    all_rows = np.arange(len(fit.labels))
    if len(all_rows) <= max_rows:
        return all_rows
    selected_mask = np.zeros(len(all_rows), dtype=bool)
    ever_flagged_rows = np.unique(np.concatenate([all_rows[:0], *(step.outlier_rows for step in fit.steps)]))
    selected_mask[subsample_rows(ever_flagged_rows, max_rows // 10, rng)] = True
    selected_mask[subsample_rows(np.flatnonzero(fit.outlier_mask), max_rows // 10, rng)] = True
    for members in split_indices_by_cluster(fit.inlier_labels, fit.k):
        selected_mask[subsample_rows(members, max(1, max_rows // 5 // fit.k), rng)] = True
    candidates = all_rows if fit.sample_indices is None else fit.sample_indices
    remaining_count = max(0, max_rows - int(selected_mask.sum()))
    selected_mask[subsample_rows(candidates[~selected_mask[candidates]], remaining_count, rng)] = True
    return np.flatnonzero(selected_mask)


def describe_plot_sample(run: Run, plotted_rows: IntArray) -> str:
    """Return the caption for a chart of `plotted_rows`, or "" if it shows all rows."""
    if len(plotted_rows) == len(run.fit.labels):
        return ""
    return (
        f"Showing a sample of {len(plotted_rows):,} of {len(run.fit.labels):,} rows, which includes "
        "outliers and every group. Counts and exports cover all rows."
    )


def compute_distant_mask(run: Run) -> BoolArray:
    """Return a mask of the outliers and of extreme rows that bypassed the pre-filter."""
    features, unfiltered_mask = run.features, np.full(len(run.fit.labels), not run.fit.prefilter)
    unfiltered_mask[features.find_row_indices(run.settings.keep_rows)] = True
    distant_mask = np.zeros_like(unfiltered_mask)
    for column_index in np.flatnonzero(~features.categorical) if unfiltered_mask.any() else ():
        values = features.values[:, column_index]
        low, high = np.quantile(values[:: 1 + len(values) // _QUANTILE_SAMPLE_ROWS], (0.1, 0.9))
        if margin := _DISTANT_RANGE_FACTOR * (high - low):
            distant_mask |= (values < low - margin) | (values > high + margin)
    return run.fit.outlier_mask | (distant_mask & unfiltered_mask)


def compute_axis_range_mask(run: Run) -> BoolArray:
    """Return a mask of the rows that determine the axis ranges.

    Distant rows would compress the other points, so they are excluded and clipped to the edge.
    """
    distant_mask = compute_distant_mask(run)
    return distant_mask if distant_mask.all() else ~distant_mask
