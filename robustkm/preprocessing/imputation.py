"""Imputation of missing values from similar rows, and summaries of what is missing.

Imputed values let an incomplete row be plotted. A column's median often lies between clusters and would turn such rows
into outliers. The table is therefore summarised by a few prototypes, each the trimmed mean of similar rows, and an
incomplete row takes its values from the nearest prototype. A saved model can store the prototypes without storing any
rows.
"""

import numpy as np
import pandas as pd
from scipy.stats import trim_mean
from sklearn.cluster import KMeans
from sklearn.impute import KNNImputer

from robustkm.utils.arrays import BoolArray, FloatArray, IntArray, iter_chunk_slices
from robustkm.utils.text import format_list

_MAX_PROTOTYPES = 30
_ROWS_PER_PROTOTYPE = 7
_MIN_PROTOTYPE_ROWS = 5
PROTOTYPE_SAMPLE_ROWS = 1000
_MAX_DISCRETE_LEVELS = 12
_MAX_DEVIATION_RATIO = 10  # Relative to the upper quartile of the absolute deviations from the median.

MAX_MISSING_PATTERNS = 8


def fit_imputation_prototypes(sample: FloatArray) -> FloatArray:
    """Return prototypes of shape (n_prototypes, n_features). NaN in `sample` is a missing value."""
    sample = np.where(np.isnan(sample).all(axis=0), 0, sample[~np.isnan(sample).all(axis=1)])
    if not len(sample):
        return np.zeros((1, sample.shape[1]))
    medians = np.nanmedian(sample, axis=0)
    # A batch of sentinels or typing errors must not become a prototype that is copied into other rows.
    deviations = np.abs(sample - medians)
    typical_deviation = np.nanquantile(deviations, 0.75, axis=0)
    error_mask = (deviations > _MAX_DEVIATION_RATIO * typical_deviation) & (typical_deviation > 0)
    sample[error_mask] = deviations[error_mask] = np.nan
    # arcsinh is linear near the median and limits the influence of outliers.
    spread = np.nanquantile(deviations, 0.9, axis=0)
    compressed = np.arcsinh((sample - medians) / np.where(spread > 0, spread, np.inf))
    completed = KNNImputer().fit_transform(compressed)
    n_prototypes = min(_MAX_PROTOTYPES, len(sample) // _ROWS_PER_PROTOTYPE, len(np.unique(completed.round(6), axis=0)))
    if n_prototypes < 2:
        return medians[None]
    labels = KMeans(n_prototypes, n_init=1, random_state=0).fit_predict(completed)
    large_clusters = np.flatnonzero(np.bincount(labels) >= _MIN_PROTOTYPE_ROWS)
    centres = np.array([trim_mean(completed[labels == label], 0.25) for label in large_clusters])
    prototypes = medians + np.sinh(centres) * spread
    for column, column_values in enumerate(sample.T):
        # Round discrete columns, such as Likert and binary ones, to the nearest observed level.
        if len(levels := np.unique(column_values[~np.isnan(column_values)])) <= _MAX_DISCRETE_LEVELS:
            prototypes[:, column] = levels[np.abs(prototypes[:, column, None] - levels).argmin(axis=1)]
    return prototypes


def impute_from_prototypes(values: FloatArray, prototypes: FloatArray) -> FloatArray:
    """Return a copy of `values` with each NaN replaced from the row's nearest prototype.

    Distances use only the row's observed columns.
    """
    low, high = prototypes.min(axis=0), prototypes.max(axis=0)
    span = np.where(high > low, high - low, 1.0)
    scaled_prototypes = (prototypes - low) / span
    imputed = values.copy()
    incomplete_indices = np.flatnonzero(np.isnan(values).any(axis=1))
    for chunk in iter_chunk_slices(len(incomplete_indices), values.shape[1]):
        rows = values[incomplete_indices[chunk]]
        scaled = (rows.clip(low, high) - low) / span
        distances = [np.nansum((scaled - prototype) ** 2, axis=1) for prototype in scaled_prototypes]
        imputed[incomplete_indices[chunk]] = np.where(np.isnan(rows), prototypes[np.argmin(distances, 0)], rows)
    return imputed


def group_rows_by_missing_pattern(missing_mask: BoolArray, rows: IntArray, names: list[str]) -> dict[str, IntArray]:
    """Return `rows` grouped by a description of the columns that they lack.

    `missing_mask` has shape `(len(rows), len(names))`. There are at most `MAX_MISSING_PATTERNS` groups; the last one
    collects any rarer patterns.
    """
    if not len(rows):
        return {}
    packed = pd.DataFrame(np.packbits(missing_mask, axis=1))
    pattern_ids = packed.groupby(list(packed.columns), sort=False).ngroup().to_numpy()
    frequent_patterns = np.argsort(-np.bincount(pattern_ids), kind="stable")
    if len(frequent_patterns) > MAX_MISSING_PATTERNS:
        frequent_patterns = frequent_patterns[: MAX_MISSING_PATTERNS - 1]

    def list_missing_columns(row_mask: BoolArray) -> str:
        return format_list((names[j] for j in np.flatnonzero(missing_mask[row_mask].any(axis=0))), "or")

    masks_by_reason: dict[str, BoolArray] = {}
    for row_mask in (pattern_ids == pattern_id for pattern_id in frequent_patterns):
        # Long lists are truncated, so two patterns can have the same description.
        reason = f"no value for {list_missing_columns(row_mask)}"
        masks_by_reason[reason] = masks_by_reason.get(reason, row_mask) | row_mask
    other_mask = ~np.isin(pattern_ids, frequent_patterns)
    if other_mask.any():
        masks_by_reason[f"no value for one or more of {list_missing_columns(other_mask)}"] = other_mask
    return {reason: rows[row_mask] for reason, row_mask in masks_by_reason.items()}


def describe_missing_counts(missing_mask: BoolArray, names: list[str]) -> str:
    """Return a list of the columns with missing values and their counts, highest first."""
    counts = missing_mask.sum(axis=0)
    order = np.argsort(-counts, kind="stable")
    return format_list((f"{names[j]} ({counts[j]:,})" for j in order if counts[j]), max_items=4)
