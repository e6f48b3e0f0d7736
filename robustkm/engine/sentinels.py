"""Detection of sentinel values such as 9999.

A sentinel is one repeated value, far from the rest of its column, in rows that are otherwise inliers.
"""

import re
from collections.abc import Sequence

import numpy as np

from robustkm.cell_check.placeholders import is_separate_cluster
from robustkm.constants import MIN_ROWS_FOR_SPREAD
from robustkm.features import Column
from robustkm.notes import Caution
from robustkm.utils.arrays import BoolArray, FloatArray
from robustkm.utils.text import format_list

_NINES_PATTERN = re.compile(r"-9+|9{3,}")
_MIN_DISTANCE_IN_RANGES = 3.0  # from a sentinel to the other values, in multiples of their range
_MIN_ZERO_DISTANCE_IN_IQRS = 1.5  # from a zero to the other values, in multiples of their IQR
_MAX_SENTINEL_FRACTION = 0.15  # of the rows
_MAX_NINES_FRACTION = 0.4  # the same limit for a sentinel that matches `_NINES_PATTERN`


def find_sentinel_cells(
    values: FloatArray, valid_mask: BoolArray, columns: Sequence[Column], include_single_nines: bool = False
) -> BoolArray:
    """Return the mask of sentinels in `values`, which are in original units.

    Repeated values in `valid_mask` are not sentinels. A sentinel must be repeated, except that with
    `include_single_nines` one value such as 9999 is enough.
    """
    sentinel_mask = np.zeros(values.shape, dtype=bool)
    if len(values) < MIN_ROWS_FOR_SPREAD:
        return sentinel_mask
    values = _snap_to_zero(values)
    sorted_values = np.sort(values.T, axis=1).T
    for sorted_from_extreme in (sorted_values, sorted_values[::-1]):
        extremes = sorted_from_extreme[0]
        is_valid = (valid_mask & (values == extremes)).any(axis=0)
        is_candidate = (extremes == sorted_from_extreme[1]) & ~is_valid
        if include_single_nines:
            is_candidate |= np.array([_is_nines(extreme) for extreme in extremes], dtype=bool)
        is_exempt = [column.is_non_sentinel(extreme) for column, extreme in zip(columns, extremes, strict=True)]
        for column in np.flatnonzero(is_candidate & ~np.array(is_exempt, dtype=bool)):
            if _is_isolated_extreme(sorted_from_extreme[:, column]):
                sentinel_mask[:, column] |= values[:, column] == extremes[column]
    inlier_mask = ~sentinel_mask.any(axis=1)
    if 2 * np.count_nonzero(inlier_mask) <= len(values):
        return np.zeros_like(sentinel_mask)
    for column in np.flatnonzero(sentinel_mask.any(axis=0)):
        other_columns = np.delete(values, column, axis=1)
        # Skip rows with a second sentinel, which alone would separate them from the inliers. Zeros that occur together
        # are kept, because such rows have a true zero in most columns.
        comparable_mask = (sentinel_mask.sum(axis=1) == 1) | ((values[:, column] == 0) & _is_mostly_zero(other_columns))
        candidate_rows = other_columns[sentinel_mask[:, column] & comparable_mask]
        sentinel_mask[:, column] &= not is_separate_cluster(candidate_rows, other_columns[inlier_mask])
    return sentinel_mask


def describe_sentinels(values: FloatArray, sentinel_mask: BoolArray, names: list[str]) -> list[str]:
    """Return a caution that lists the sentinels in `sentinel_mask`, or an empty list."""
    descriptions = [
        f"{sentinel_value:.10g} in {names[index]}"
        for index in np.flatnonzero(sentinel_mask.any(axis=0))
        for sentinel_value in np.unique(_snap_to_zero(values)[sentinel_mask[:, index], index])
    ]
    template = (
        "The screen took {} for a code. If it stands for “no value”, name it as a missing-value "
        "code, and its rows will count as incomplete and not as outliers."
    )
    return [Caution(template.format(format_list(descriptions)))] if descriptions else []


def _snap_to_zero(values: FloatArray) -> FloatArray:
    """Return `values` with the near-zeros left by an inverse log transform set to 0."""
    return np.where(np.abs(values) <= 1e-12 * np.abs(values).max(axis=0), 0.0, values)


def _is_nines(value: float) -> bool:
    return bool(_NINES_PATTERN.fullmatch(f"{value:.10g}"))


def _is_mostly_zero(values: FloatArray) -> BoolArray:
    return np.asarray(2 * (values == 0).sum(axis=1) > values.shape[1])


def _is_isolated_extreme(sorted_from_extreme: FloatArray) -> bool:
    """Return whether the first value is rare and distant enough to be a sentinel."""
    sentinel_value, n_samples = sorted_from_extreme[0], len(sorted_from_extreme)
    count = np.count_nonzero(sorted_from_extreme == sentinel_value)
    if count > n_samples * (_MAX_NINES_FRACTION if _is_nines(sentinel_value) else _MAX_SENTINEL_FRACTION):
        return False
    if sentinel_value == 0:
        return _is_bounded_away_from_zero(np.abs(sorted_from_extreme[count:]))
    other_range = abs(sorted_from_extreme[count] - sorted_from_extreme[-1 - int(_MAX_SENTINEL_FRACTION * n_samples)])
    return bool(abs(sentinel_value - sorted_from_extreme[count]) > _MIN_DISTANCE_IN_RANGES * other_range)


def _is_bounded_away_from_zero(magnitudes: FloatArray) -> bool:
    """Return whether the ascending `magnitudes` stay far from zero, as pulses or heights do.

    Amounts, whose zeros are real, have values arbitrarily close to zero.
    """
    low, q1, q3 = np.quantile(magnitudes, [0.05, 0.25, 0.75])
    return bool(low > _MIN_ZERO_DISTANCE_IN_IQRS * (q3 - q1) > 0 and magnitudes[0] > low / 3)
