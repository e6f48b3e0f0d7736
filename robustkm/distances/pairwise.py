"""Squared distances from rows to centres under a `Metric`. Inputs are unscaled.

NaN means missing: a row's distance uses only its observed values.
"""

import numpy as np

from robustkm.constants import OUTLIER_Z_SCORE
from robustkm.distances.student_t import compute_costs_without_worst_cell, compute_mixture_scores
from robustkm.fit import Metric
from robustkm.utils.arrays import EMPTY_INDICES, FloatArray, IntArray, iter_chunk_slices

_TIE_TOLERANCE = 1e-11  # distances within this relative difference are tied


def scale_values(metric: Metric, values: FloatArray) -> FloatArray:
    """Return `values` scaled and weighted, so that plain Euclidean distance applies.

    Category codes are unchanged.
    """
    factor = np.sqrt(metric.weights) / metric.scale
    factor[list(metric.categorical)] = 1.0
    result = values - metric.offset
    result *= factor
    return result


def unscale_values(metric: Metric, scaled: FloatArray) -> FloatArray:
    """Invert `scale_values` for numeric columns. A zero-weight column maps to its offset."""
    sqrt_weights = np.sqrt(metric.weights)
    return np.asarray(metric.offset + scaled * metric.scale / np.where(sqrt_weights > 0, sqrt_weights, np.inf))


def is_euclidean(metric: Metric) -> bool:
    """Return whether `metric` has only a Euclidean term and no categorical columns."""
    return metric.kind == "blend" and not any(metric.term_weights[1:]) and not metric.categorical


def compute_outlier_squared_distance(n_features: int) -> float:
    """Return the squared standardised distance beyond which a row is outlying for a cluster."""
    return float((np.sqrt(n_features) + OUTLIER_Z_SCORE) ** 2)


def compute_squared_distances(metric: Metric, values: FloatArray, centres: FloatArray) -> FloatArray:
    """Return the squared distances under `metric`, of shape (n_samples, n_clusters)."""
    if metric.mixture:
        return compute_mixture_scores(metric.mixture, values).costs.T
    if not is_euclidean(metric) and (missing_mask := np.isnan(values)).any():
        distance_columns = [
            _compute_centre_distances(metric, np.where(missing_mask, centre, values), centre[None])
            for centre in centres
        ]
        return np.hstack(distance_columns)
    return _compute_centre_distances(metric, values, centres)


def _compute_centre_distances(metric: Metric, values: FloatArray, centres: FloatArray) -> FloatArray:
    rows, targets = scale_values(metric, values), scale_values(metric, centres)
    if metric.categorical:
        return _compute_mixed_distances(metric, rows, targets)
    if metric.kind == "derivative":
        return compute_squared_euclidean(_append_differences(rows), _append_differences(targets))
    result = compute_squared_euclidean(rows, targets)
    if is_euclidean(metric):
        return result
    if metric.angle_basis == "original":
        rows, targets = values, centres
    if metric.kind == "hybrid":
        angle_factor = np.ones_like(result)
        for centred in (False, True)[: values.shape[1] - 1]:
            angle_factor += compute_cosine_distances(rows, targets, centred) / 2
        return result * angle_factor**2
    result *= metric.term_weights[0]
    for term_weight, centred in zip(metric.term_weights[1:], (False, True), strict=True):
        if term_weight:
            result += term_weight * compute_cosine_distances(rows, targets, centred)
    return result


def find_nearest_centres(metric: Metric, values: FloatArray, centres: FloatArray) -> tuple[IntArray, FloatArray]:
    """Return each row's nearest centre and its squared distance to that centre.

    A tie goes to the lexicographically larger centre, so that it depends on neither rounding error nor the order of the
    clusters.
    """
    tie_break_keys = centres[:, metric.tie_break_columns] if metric.tie_break_columns else centres
    tie_break_factors = 1 + _TIE_TOLERANCE * np.lexsort(-tie_break_keys.T[::-1]).argsort()
    labels = np.empty(len(values), dtype=np.intp)
    min_distances, outlying_chunks = np.empty(len(values)), []
    for chunk in iter_chunk_slices(len(values), values.shape[1] + len(centres)):
        if metric.mixture:
            mixture_scores = compute_mixture_scores(metric.mixture, values[chunk])
            squared_distances, chunk_costs = mixture_scores.squared_mahalanobis.T, mixture_scores.costs.T
        else:
            squared_distances = chunk_costs = compute_squared_distances(metric, values[chunk], centres)
        labels[chunk] = (chunk_costs * tie_break_factors).argmin(axis=1)
        min_distances[chunk] = chunk_costs[np.arange(len(chunk_costs)), labels[chunk]]
        if metric.cell_trim_threshold is not None:
            outlying_mask = ~(metric.cell_trim_threshold >= squared_distances.T).any(axis=0)
            outlying_chunks.append(chunk.start + np.flatnonzero(outlying_mask))
    rows = np.concatenate([EMPTY_INDICES, *outlying_chunks])
    for chunk_rows in (rows[chunk] for chunk in iter_chunk_slices(len(rows), values.shape[1] + len(centres))):
        labels[chunk_rows] = _assign_without_worst_cell(metric, values[chunk_rows], centres)
        chunk_costs = compute_squared_distances(metric, values[chunk_rows], centres)
        min_distances[chunk_rows] = chunk_costs[np.arange(len(chunk_rows)), labels[chunk_rows]]
    return labels, min_distances


def _assign_without_worst_cell(metric: Metric, values: FloatArray, centres: FloatArray) -> IntArray:
    """Return each row's nearest cluster, ignoring the cell that fits that cluster worst."""
    if metric.mixture:
        return compute_costs_without_worst_cell(metric.mixture, values).argmin(axis=0)
    numeric_mask = np.ones(values.shape[1], dtype=bool)
    numeric_mask[list(metric.categorical)] = False
    totals = np.empty((len(centres), len(values)))
    for cluster, centre in enumerate(centres):
        offsets = np.abs(values - centre) / metric.scale
        offsets = np.nan_to_num(np.minimum(offsets, 1e100))
        contributions = metric.weights * np.where(numeric_mask, offsets**2, offsets > 0)
        contributions[np.arange(len(values)), (contributions * numeric_mask).argmax(axis=1)] = 0
        totals[cluster] = contributions.sum(axis=1)
    return totals.argmin(axis=0)


def compute_squared_euclidean(rows: FloatArray, targets: FloatArray) -> FloatArray:
    """Return the squared Euclidean distances from `rows` to `targets`, skipping NaN in `rows`."""
    squared_norms = np.einsum("ij,ij->i", rows, rows)
    result = rows @ (-2 * targets.T)
    result += np.einsum("ij,ij->i", targets, targets)
    result += squared_norms[:, None]
    if len(incomplete_rows := np.flatnonzero(np.isnan(squared_norms))):
        observed_mask = ~np.isnan(rows[incomplete_rows])
        zero_filled = np.where(observed_mask, rows[incomplete_rows], 0)
        partial_norms = (zero_filled**2).sum(axis=1, keepdims=True) + observed_mask @ targets.T**2
        result[incomplete_rows] = partial_norms - 2 * zero_filled @ targets.T
    return np.maximum(result, 0, out=result)


def normalise_rows(rows: FloatArray, centred: bool) -> FloatArray:
    """Return `rows` as unit vectors, or as zeros where a row has no direction.

    With `centred`, each row's mean is subtracted first, so that dot products are correlations.
    """
    if centred:
        ranges, means = np.ptp(rows, axis=1)[:, None], rows.mean(axis=1)[:, None]
        rows = np.where(ranges > 0, rows - means, 0)
    norms = np.linalg.norm(rows, axis=1, keepdims=True)
    return rows / np.where(norms > 0, norms, 1)


def compute_cosine_distances(rows: FloatArray, targets: FloatArray, centred: bool) -> FloatArray:
    """Return 1 − cosine similarity or, with `centred`, 1 − correlation."""
    return 1 - np.clip(normalise_rows(rows, centred) @ normalise_rows(targets, centred).T, -1, 1)


def _append_differences(rows: FloatArray) -> FloatArray:
    return np.hstack([rows, np.diff(rows, axis=1), np.diff(rows, n=2, axis=1)])


def _compute_mixed_distances(metric: Metric, rows: FloatArray, targets: FloatArray) -> FloatArray:
    numeric = np.delete(np.arange(rows.shape[1]), metric.categorical)
    result = compute_squared_euclidean(rows[:, numeric], targets[:, numeric])
    for column in metric.categorical:
        result += metric.weights[column] * (rows[:, column, None] != targets[:, column])
    return result
