"""Data for the box plots below the player's scatter plot."""

import numpy as np

from robustkm.analysis.run import Run
from robustkm.distances.pairwise import find_nearest_centres
from robustkm.engine.postprocessing import get_dropped_error_rows
from robustkm.engine.replay import get_step_rows
from robustkm.features import Column
from robustkm.fit import Step
from robustkm.utils.arrays import FloatArray, IntArray, split_indices_by_cluster
from robustkm.utils.quantiles import compute_boxplot_statistics, compute_quartiles
from robustkm.utils.text import format_count
from robustkm.views.formatting import format_feature_value
from robustkm.views.player.viewport import JsonObject, PlayerViewport, normalise_positions


def assign_step_labels(run: Run, step: Step | None, rows: IntArray) -> IntArray:
    """Return the labels of `rows` at `step`, or in the result if None.

    As in the result, a row that was dropped for a likely error is assigned by its other values.
    """
    if step is None:
        return run.fit.labels[rows]
    values, error_mask = run.features.observed[rows], np.isin(rows, get_dropped_error_rows(run.fit))
    values[error_mask] = run.features.hide_errors(rows[error_mask])
    return find_nearest_centres(step.metric, values, step.centres_before)[0]


def compute_step_boxes(run: Run, viewport: PlayerViewport, step: Step | None) -> list[JsonObject | None]:
    """Return each cluster's box from the rows and fences of `step`, or of the result if None."""
    if viewport.box_column is None or viewport.box_axis is None:
        return []
    fit, column_index, values = run.fit, viewport.box_column, run.features.observed
    rows = get_step_rows(fit, step)
    # The arithmetic mean also includes the dropped rows, subsampled at the same rate as `rows`.
    stride = round((len(values) - len(fit.dropped_rows)) / len(rows))
    rows = np.concatenate([rows, fit.dropped_rows[::stride]])
    used_count = len(rows) - len(fit.dropped_rows[::stride])
    labels = assign_step_labels(run, step, rows)
    fences = fit.fences if step is None else step.fences
    column, boxes = run.features.columns[column_index], list[JsonObject | None]()
    for cluster, members in enumerate(split_indices_by_cluster(labels, fit.k)):
        members = members[~np.isnan(values[rows[members], column_index])]
        column_values = values[rows[members], column_index]
        if not (members < used_count).any():
            boxes.append(None)
            continue
        limits = (fences.low[cluster, column_index], fences.high[cluster, column_index]) if fences else None
        box = compute_boxplot_statistics(column_values[members < used_count], run.quartile_method, limits)
        statistics = {
            "Lower whisker": box.low_whisker,
            "Q1": box.q1,
            "Median": box.median,
            "Q3": box.q3,
            "Upper whisker": box.high_whisker,
            "Plain mean": _compute_arithmetic_mean(column, column_values),
        }
        if limits and np.isfinite(limits).all():
            statistics |= {"Lower fence": box.low_fence, "Upper fence": box.high_fence}
        boxes.append(_serialise_box(viewport, column, box.count, statistics))
    return boxes


def compute_initial_boxes(run: Run, viewport: PlayerViewport, row_sets: list[IntArray]) -> list[JsonObject | None]:
    """Return a box for each of `row_sets`. There are no fences yet, so whiskers span all values."""
    if viewport.box_column is None:
        return []
    column, boxes = run.features.columns[viewport.box_column], list[JsonObject | None]()
    for rows in row_sets:
        column_values = run.features.observed[rows, viewport.box_column]
        if not len(column_values := column_values[~np.isnan(column_values)]):
            boxes.append(None)
            continue
        five_number_summary = (
            column_values.min(),
            *compute_quartiles(column_values, run.quartile_method),
            column_values.max(),
        )
        statistics = dict(
            zip(("Lowest", "Q1", "Median", "Q3", "Highest"), map(float, five_number_summary), strict=True)
        )
        statistics["Plain mean"] = _compute_arithmetic_mean(column, column_values)
        boxes.append(_serialise_box(viewport, column, len(column_values), statistics))
    return boxes


def _serialise_box(
    viewport: PlayerViewport, column: Column, value_count: int, statistics: dict[str, float]
) -> JsonObject:
    assert viewport.box_axis and viewport.box_column is not None
    viewport_values = column.convert_values(np.array([*statistics.values()]), viewport.columns[viewport.box_column])
    lines = [f"{name}: {format_feature_value(column, value)}" for name, value in statistics.items()]
    return {
        "positions": normalise_positions(viewport.box_axis, viewport_values),
        "lines": [f"Box of {format_count(value_count, 'value')}", *lines],
    }


def _compute_arithmetic_mean(column: Column, column_values: FloatArray) -> float:
    """Return the mean taken in original units, as a spreadsheet would, in feature matrix units."""
    mean = column.inverse_transform(column_values).mean()
    return float(column.transform(np.asarray(mean)))
