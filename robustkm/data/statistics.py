"""Column statistics: counts, histograms and the detection of Likert and binary columns."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from robustkm.utils.arrays import FloatArray
from robustkm.utils.text import format_label

HISTOGRAM_BINS = 20
TOP_CATEGORIES = 8
MAX_CATEGORIES = 1000

MAX_LIKERT_LEVELS = 11  # answers from 0 to 10
_MAX_UNUSED_LEVELS = 3  # Consecutive unused levels. A value beyond a longer gap is a sentinel, not an answer.

_MAX_TEXT_LEVELS = 6


@dataclass(frozen=True)
class ColumnHistogram:
    """Counts of the bins between `edges`, or of the most frequent `labels` of a text column."""

    counts: tuple[int, ...] = ()
    edges: tuple[float, ...] = ()
    labels: tuple[str, ...] = ()


def is_numeric(column: pd.Series) -> bool:
    """Return whether `column` has an integer or floating-point dtype."""
    return column.dtype.kind in "iuf"


def to_float_array(column: pd.Series) -> FloatArray:
    """Return a numeric `column` as float64, with NaN for each missing or infinite value."""
    values = column.to_numpy(dtype=np.float64, na_value=np.nan)
    infinite_mask = np.isinf(values)
    return np.where(infinite_mask, np.nan, values) if infinite_mask.any() else values


def has_too_many_categories(distinct_count: int, value_count: int) -> bool:
    """Return whether the values repeat too rarely, or are too many, to serve as categories."""
    return distinct_count > min(max(6, 0.8 * value_count), MAX_CATEGORIES)


class NumericColumnStats:
    """Statistics of the non-missing values of a numeric column."""

    def __init__(self, column: pd.Series) -> None:
        values = to_float_array(column)
        self.values = values[~np.isnan(values)]
        self.sorted_values = np.sort(self.values)
        self.value_count = len(self.values)
        self.minimum = float(self.sorted_values[0]) if self.value_count else np.nan
        self.maximum = float(self.sorted_values[-1]) if self.value_count else np.nan
        change_count = np.count_nonzero(self.sorted_values[1:] != self.sorted_values[:-1])
        self.distinct_count = int(change_count) + bool(self.value_count)

    def get_quantile(self, fraction: float) -> float:
        """Return the observed value nearest to the quantile `fraction`."""
        return float(self.sorted_values[round(fraction * (self.value_count - 1))])

    def is_mostly_within(self, low: float, high: float) -> bool:
        """Return whether the 5th to 95th percentiles lie between `low` and `high`.

        This tolerates a few typing errors or sentinels.
        """
        return low <= self.get_quantile(0.05) and self.get_quantile(0.95) <= high

    @cached_property
    def is_integer(self) -> bool:
        return bool((self.values == np.floor(self.values)).all())

    @property
    def is_unique(self) -> bool:
        return self.distinct_count == self.value_count

    @property
    def is_dense(self) -> bool:
        """Whether at least half of the integers in the range of the values occur."""
        return self.distinct_count >= (self.maximum - self.minimum + 1) / 2

    @property
    def digit_count(self) -> int:
        """The number of digits that nearly every value has, or 0 if it varies."""
        width = len(format_label(float(np.floor(self.get_quantile(0.5)))))
        return width if width < 19 and self.is_mostly_within(10 ** (width - 1), 10**width - 1) else 0

    @cached_property
    def consecutive_fraction(self) -> float:
        """The fraction of values that exceed the previous value by 1.

        Unique values are taken in ascending order, so that the result does not depend on row order.
        """
        values = self.sorted_values if self.is_unique else self.values
        return float(np.mean(values[1:] == values[:-1] + 1))

    def compute_histogram(self) -> ColumnHistogram:
        """Return equal-width bins, or one bin for each integer if the range is small."""
        if not self.value_count:
            return ColumnHistogram()
        if self.distinct_count == 1 or (self.maximum - self.minimum < HISTOGRAM_BINS and self.is_integer):
            edges = self.minimum + np.arange(round(self.maximum - self.minimum) + 2) - 0.5
        else:
            steps = np.linspace(0, 1, HISTOGRAM_BINS + 1)
            edges = np.sort(self.minimum * (1 - steps) + self.maximum * steps)
        starts = np.searchsorted(self.sorted_values, edges[1:-1])
        counts = np.diff([0, *starts, self.value_count])
        return ColumnHistogram(tuple(counts.tolist()), tuple(edges.tolist()))


class TextColumnStats:
    """Statistics of the non-missing values of a text column."""

    def __init__(self, column: pd.Series) -> None:
        counts = column.value_counts(sort=False)
        self.value_count = int(counts.sum())
        self.distinct_count = len(counts)
        self.examples = [str(text) for text in counts.index[:: max(1, self.distinct_count // 100)]]
        self._top_counts = counts.nlargest(TOP_CATEGORIES)

    def compute_histogram(self) -> ColumnHistogram:
        """Return the counts of the `TOP_CATEGORIES` most frequent values."""
        return ColumnHistogram(tuple(self._top_counts.tolist()), labels=tuple(map(str, self._top_counts.index)))


def find_likert_range(sorted_values: FloatArray) -> tuple[float, float] | None:
    """Return the endpoints of a rating scale, such as 1 to 5, or None if there is none.

    A scale is a short, evenly spaced run of repeated values that covers most of `sorted_values`.
    """
    levels, counts = np.unique(sorted_values, return_counts=True)
    median = sorted_values[len(sorted_values) // 2]
    repeated_levels, total = levels[counts > 1], counts.sum()
    if len(repeated_levels) < 2:
        return None
    grid_positions = (levels - median) / np.diff(repeated_levels).min()
    on_grid_mask = np.abs(grid_positions - grid_positions.round()) < 1e-6
    levels, counts, grid_positions = levels[on_grid_mask], counts[on_grid_mask], grid_positions[on_grid_mask].round()
    run_ids = np.concatenate([[0], np.cumsum(np.diff(grid_positions) > _MAX_UNUSED_LEVELS + 1)])
    scale_mask = run_ids == run_ids[levels.searchsorted(median)]
    has_enough_rows = counts[scale_mask].sum() >= max(0.8 * total, 3 * scale_mask.sum())
    if has_enough_rows and 0 < np.ptp(grid_positions[scale_mask]) < MAX_LIKERT_LEVELS:
        return levels[scale_mask][0], levels[scale_mask][-1]
    return None


def find_binary_columns(frame: pd.DataFrame) -> list[str]:
    """Return the numeric columns of `frame` whose values are exactly 0 and 1."""
    numeric_frame = frame.select_dtypes("number")
    candidates = (name for name in numeric_frame if numeric_frame[name].head(50).dropna().isin((0, 1)).all())
    return [name for name in candidates if set(numeric_frame[name].dropna().unique()) == {0, 1}]


def is_mostly_binary(frame: pd.DataFrame, yes_no_columns: Collection[str] = ()) -> bool:
    """Return whether binary columns dominate `frame`, in which case they are used as features.

    They must be at least twice as many as the other numeric columns, and outnumber the other categorical ones. The
    yes/no text columns in `yes_no_columns` count like 0/1 columns.
    """
    binary_count = len(binary_columns := find_binary_columns(frame)) + len(yes_no_columns)
    text_frame = frame.select_dtypes("str").drop(columns=list(yes_no_columns), errors="ignore")
    candidates = (name for name in text_frame if text_frame[name].head(200).nunique() <= _MAX_TEXT_LEVELS)
    categorical_columns = [
        name for name in candidates if text_frame[name].nunique() <= min(_MAX_TEXT_LEVELS, text_frame[name].count() - 1)
    ]
    numeric_columns = frame.select_dtypes("number").columns.difference([*binary_columns, *yes_no_columns])
    return binary_count >= 2 * len(numeric_columns) and binary_count > len(categorical_columns)
