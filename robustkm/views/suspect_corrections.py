"""Descriptions of the user's corrections and of their effect on a result."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from robustkm.analysis.run import Run
from robustkm.data.table import Correction, Table
from robustkm.formats import Format
from robustkm.utils.text import format_count, format_list
from robustkm.views.formatting import format_distinct_pair


def group_swapped_corrections(corrections: Sequence[Correction]) -> list[tuple[Correction, ...]]:
    """Return `corrections` one to a tuple, except that those of a row's swapped cells share a tuple."""
    groups: dict[tuple[int, str], tuple[Correction, ...]] = {}
    for correction in corrections:
        key = correction.row, "" if correction.cause == "swapped columns" else correction.column
        groups[key] = (*groups.get(key, ()), correction)
    return list(groups.values())


def describe_correction(table: Table, correction: Correction, column_label: str) -> str:
    """Return a phrase such as "height 1.69 → 169"."""
    column_format = replace(table.formats.get(correction.column, Format()), decimals=None, scales=())
    subject = f"{column_label} {column_format.format_value(correction.old_value)}"
    if not correction.is_change:
        return f"{subject} is right"
    return (
        f"{subject} → {'blank' if correction.new_value is None else column_format.format_value(correction.new_value)}"
    )


def describe_correction_counts(corrections: Sequence[Correction]) -> str:
    """Return a phrase such as "corrected 2 cells and marked 1 cell as right"."""
    change_count = sum(correction.is_change for correction in corrections)
    confirmed_count = len(corrections) - change_count
    parts = [f"corrected {format_count(change_count, 'cell')}"] if change_count else []
    parts += [f"marked {format_count(confirmed_count, 'cell')} as right"] if confirmed_count else []
    return format_list(parts)


def describe_mean_shift(before: Run, after: Run) -> str:
    """Describe the largest change in a cluster's arithmetic mean of a corrected column, or return "".

    The mean includes the cluster's outliers, as the player's "plain mean" marker does.
    """
    differing = set(before.table.corrections) ^ set(after.table.corrections)
    names = {correction.column for correction in differing if correction.is_change}
    if before.fit.k != after.fit.k or not before.features.has_same_cells(after.features):
        return ""
    before, shifts = before.align_clusters_with(after), []
    for index in (index for index, name in enumerate(after.features.names) if name in names):
        (old_means, _), (new_means, spread) = (
            _compute_cluster_means(before, index),
            _compute_cluster_means(after, index),
        )
        distances = np.nan_to_num(np.abs(new_means - old_means)) / (spread or 1)
        cluster = int(distances.argmax())
        shifts.append((distances[cluster], index, cluster, old_means[cluster], new_means[cluster]))
    if not shifts or not max(shifts)[0]:
        return ""
    _, index, cluster, old_mean, new_mean = max(shifts)
    column = after.features.columns[index]
    old_centre, new_centre = (
        run.features.columns[index].inverse_transform(run.fit.centres[cluster, [index]])[0] for run in (before, after)
    )
    untransformed_column = replace(column, log_transform=None, circular_transform=None)
    mean_texts = format_distinct_pair(untransformed_column, old_mean, new_mean)
    centre_texts = format_distinct_pair(untransformed_column, old_centre, new_centre)
    mean_change, centre_change = (
        f"stayed at {old}" if old == new else f"went from {old} to {new}" for old, new in (mean_texts, centre_texts)
    )
    label = after.get_column_label(column.name)
    return f"In group {cluster + 1}, the plain mean of {label} {mean_change}, and the centre {centre_change}."


def _compute_cluster_means(run: Run, column_index: int) -> tuple[np.ndarray, float]:
    """Return each cluster's mean of a feature, or NaN, and the feature's standard deviation, in original units."""
    values = run.features.columns[column_index].inverse_transform(run.features.observed[:, column_index])
    used_mask = ~np.isnan(values) & (run.fit.labels >= 0)
    labels, values = run.fit.labels[used_mask], values[used_mask]
    counts = np.bincount(labels, minlength=run.fit.k)
    return np.bincount(labels, values, run.fit.k) / np.where(counts, counts, np.nan), float(values.std())
