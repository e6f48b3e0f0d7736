"""Ranges of values that are never outliers: rating scales, binary and near-constant columns."""

from dataclasses import dataclass, replace

import numpy as np

from robustkm.constants import MAX_ERROR_FRACTION, MAX_SAMPLE_ROWS, MIN_ROWS_FOR_SPREAD, OUTLIER_Z_SCORE
from robustkm.data.statistics import MAX_LIKERT_LEVELS, find_likert_range
from robustkm.features import Features
from robustkm.fit import Fences, Metric
from robustkm.utils.arrays import BoolArray, FloatArray, IntArray
from robustkm.utils.quantiles import compute_sorted_quartiles
from robustkm.utils.text import format_list

_MAX_DEVIATION_RATIO = 20  # in multiples of the median non-zero deviation from a column's dominant value


@dataclass(frozen=True, eq=False)
class ValidRanges:
    """Each column's range of valid values. The range is empty for a continuous measurement."""

    low: FloatArray
    high: FloatArray
    zero_iqr_mask: BoolArray  # quartiles set no fences for these columns, so the valid range does
    notes: tuple[str, ...] = ()

    @property
    def has_range(self) -> BoolArray:
        return self.low <= self.high

    def select_columns(self, columns: IntArray) -> ValidRanges:
        return ValidRanges(self.low[columns], self.high[columns], self.zero_iqr_mask[columns])

    def contains_values(self, values: FloatArray) -> BoolArray:
        """Return the mask of `values` that lie within their column's valid range."""
        return (values >= self.low) & (values <= self.high)

    def compute_excess(self, values: FloatArray) -> FloatArray:
        """Return `values`, replaced by their excess over the valid range in columns that have one."""
        if not self.has_range.any():
            return values
        return np.where(self.has_range, values - np.clip(values, self.low, self.high), values)

    def find_extreme_cells(self, values: FloatArray) -> BoolArray:
        """Return the mask of `values` far outside the valid range of a zero-IQR column."""
        span = np.where(self.has_range, self.high - self.low, 0)
        return self.zero_iqr_mask & ((values < self.low - span) | (values > self.high + span))

    def apply_scale_floor(self, metric: Metric, values: FloatArray, rows: IntArray) -> Metric:
        """Return `metric` with a lower bound on the scale of each column that has a valid range.

        A near-constant column has a tiny standard deviation, so its few other values, which are never flagged, would be
        distant enough to take a cluster. Its range is therefore limited to `OUTLIER_Z_SCORE` scaled units, or to almost
        none if only a few rows differ.
        """
        scale = metric.scale.copy()
        for column in np.flatnonzero(self.has_range & np.isfinite(self.low)):
            clipped_values = values[rows, column].clip(self.low[column], self.high[column])
            has_rare_deviations = (
                self.zero_iqr_mask[column] and (clipped_values != np.median(clipped_values)).sum() < MIN_ROWS_FOR_SPREAD
            )
            max_scaled_range = 0.01 if has_rare_deviations else OUTLIER_Z_SCORE
            scale[column] = max(scale[column], np.ptp(clipped_values) / max_scaled_range)
        return replace(metric, scale=scale)

    def widen_fences(self, fences: Fences) -> Fences:
        """Return `fences` widened to contain the valid ranges."""
        span = np.where(self.has_range, self.high - self.low, 0)
        low = np.minimum([fences.low, fences.outer_low], self.low)
        high = np.maximum([fences.high, fences.outer_high], self.high)
        # The fences of a cluster that overlaps the range may exceed it by at most the range's length.
        overlaps_range = self.has_range & (fences.low <= self.high) & (fences.high >= self.low)
        overlaps_range &= self.zero_iqr_mask | np.isfinite(fences.low)
        low = np.where(overlaps_range, np.maximum(low, self.low - span), low)
        high = np.where(overlaps_range, np.minimum(high, self.high + span), high)
        return Fences(low[0], high[0], low[1], high[1])


def infer_valid_ranges(features: Features) -> ValidRanges:
    """Return the valid range of each column, inferred from at most `MAX_SAMPLE_ROWS` rows."""
    values = features.observed
    if len(values) > MAX_SAMPLE_ROWS:
        values = values[features.sample_rows(MAX_SAMPLE_ROWS)]
    columns = np.sort(np.ascontiguousarray(values.T), axis=1)
    zero_iqr_mask = np.zeros(len(columns), dtype=bool)
    low = np.where(features.categorical, -np.inf, np.inf)
    high = -low
    names_by_reason: dict[str, list[str]] = {}
    for index, column in enumerate(columns):
        if not len(sorted_values := column[: column.searchsorted(np.nan)]):
            continue
        q1, _, q3 = compute_sorted_quartiles(sorted_values)
        zero_iqr_mask[index] = q1 == q3
        is_discrete = np.count_nonzero(np.diff(sorted_values)) < max(MAX_LIKERT_LEVELS, len(sorted_values) // 4)
        if features.categorical[index] or not (is_discrete or zero_iqr_mask[index]):
            continue
        if inferred_range := _infer_column_range(sorted_values, bool(zero_iqr_mask[index])):
            low[index], high[index], reason = inferred_range
            names_by_reason.setdefault(reason, []).append(features.names[index])
    notes = tuple(reason.format(format_list(names)) for reason, names in names_by_reason.items())
    return ValidRanges(low, high, zero_iqr_mask, notes)


def _infer_column_range(sorted_values: FloatArray, has_zero_iqr: bool) -> tuple[float, float, str] | None:
    """Return the lower bound, the upper bound and a note template, or None for no valid range."""
    levels = np.unique(sorted_values)
    median = sorted_values[len(sorted_values) // 2]
    deviations = np.abs(sorted_values[sorted_values != median] - median)
    # So few deviating values do not establish a valid level, unless the dominant value is zero.
    has_rare_deviations = (
        bool(median)
        and has_zero_iqr
        and len(deviations) < max(MIN_ROWS_FOR_SPREAD, MAX_ERROR_FRACTION * len(sorted_values))
    )
    if len(levels) == 2 and not has_rare_deviations:
        return levels[0], levels[1], "Nothing is flagged in {}: there are only two values."
    if rating_scale := find_likert_range(sorted_values):
        answers = sorted_values[(sorted_values >= rating_scale[0]) & (sorted_values <= rating_scale[1])]
        # In a zero-inflated column, a few small amounts can resemble a rating scale.
        if not has_zero_iqr or len(sorted_values) - len(answers) < (answers != median).sum() / 2:
            return *rating_scale, "The few usual values of {} are never flagged."
    if not has_zero_iqr:
        return None
    # A zero-width fence would flag every other value, so only extreme values stay outside the range.
    median_deviation = np.median(deviations) if len(deviations) else np.inf
    margin = 2 * abs(median) if has_rare_deviations else _MAX_DEVIATION_RATIO * median_deviation
    reason = "most values are the same, so the IQR is 0" if len(deviations) else "it is constant"
    return median - margin, median + margin, f"Only wild values are flagged in {{}}: {reason}."
