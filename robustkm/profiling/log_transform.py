"""Detection of long-tailed columns and fitting of their log transforms.

The transform is log(|x| + shift) with the sign preserved. A larger shift makes it more linear, so a borderline column
gets a nearly linear transform. Results therefore do not jump when a few rows move a column across a threshold.
"""

import numpy as np
from scipy.special import ndtri

from robustkm.constants import MAX_ERROR_FRACTION
from robustkm.data.statistics import MAX_LIKERT_LEVELS, find_likert_range
from robustkm.features import Features, LogTransform
from robustkm.utils.arrays import FloatArray, transpose_in_chunks
from robustkm.utils.quantiles import compute_sorted_quantile

# Over each of these three ranges, the strength of the transform rises from 0 to 1.
_GAIN_RAMP = 0.02, 0.06  # gain in the squared correlation of a normal Q-Q plot
_TAIL_RATIO_RAMP = 1.0, 1.6  # width of the top quartile over that of the next
_RANGE_RATIO_RAMP = 2.5, 4.0  # largest magnitude over the smallest
_MIN_STRENGTH = 0.15  # A weaker transform is not applied.

_MAX_ERROR_FRACTION = 0.3  # Largest fraction of the values that can be errors.
_MAX_GAP_FRACTION = 0.02  # Largest fraction of the values that can lie inside a gap.
_MAX_SAMPLE_SIZE = 2000
_QUANTILE_COUNT = 200
_RELATIVE_SHIFTS = np.geomspace(1 / 64, 8, 28)  # multiples of the median magnitude


def fit_log_scale_if_skewed(values: FloatArray) -> LogTransform | None:
    """Return a log scale if `values` have a long tail on either side of zero, or else None.

    The shift is the one that makes the values closest to normal. Zeros and NaN are excluded from that fit.
    """
    sorted_values, has_zeros = _sort_nonzero_values(values)
    sample = sorted_values[:: 1 + len(sorted_values) // _MAX_SAMPLE_SIZE]
    value_change_count = np.count_nonzero(np.diff(sample))
    if value_change_count < MAX_LIKERT_LEVELS or (value_change_count < len(sample) / 2 and find_likert_range(sample)):
        return None
    low, median, high = (compute_sorted_quantile(sample, fraction) for fraction in (0.2, 0.5, 0.8))
    # Clusters in the thousands and in the millions are not a tail, but only a log transform separates the lower ones.
    spans_magnitudes = 0 < 10 * low < median < high / 10
    return _fit_tail_scale(sorted_values, sample, has_zeros) or (
        _build_log_scale(sorted_values, _compute_min_shift(sorted_values, has_zeros)) if spans_magnitudes else None
    )


def _fit_tail_scale(sorted_values: FloatArray, sample: FloatArray, has_zeros: bool) -> LogTransform | None:
    """Return the log scale that best normalises the tail of `sample`, or None if it has no tail."""
    trimmed = sample[: _find_body_end(sample)]
    trimmed = trimmed[len(trimmed) - _find_body_end(-trimmed[::-1]) :]
    if len(trimmed) < (1 - _MAX_ERROR_FRACTION) * len(sample):  # The removed values are clusters, not a tail.
        return None
    # Trim both ends, where errors lie. Among positive values, low errors matter less.
    trim_fraction = np.ceil(MAX_ERROR_FRACTION * len(trimmed)) / len(trimmed)
    probabilities = np.linspace(trim_fraction / (1 + (trimmed[0] > 0)), 1 - trim_fraction, _QUANTILE_COUNT)
    quantiles = np.interp(probabilities * len(trimmed) - 0.5, np.arange(len(trimmed)), trimmed)
    min_magnitude, median_magnitude, q3, max_magnitude = np.sort(np.abs(quantiles))[
        [0, _QUANTILE_COUNT // 2, 3 * _QUANTILE_COUNT // 4, -1]
    ]
    if not 0 < median_magnitude < max_magnitude:
        return None
    # A tail gets sparser towards its end, whereas a distant cluster gets denser.
    strength = _apply_ramp((max_magnitude - q3) / max(q3 - median_magnitude, 1e-9 * median_magnitude), _TAIL_RATIO_RAMP)
    strength *= _apply_ramp(max_magnitude / max(min_magnitude, 1e-9 * median_magnitude), _RANGE_RATIO_RAMP)
    if strength < _MIN_STRENGTH:
        return None

    min_shift = _compute_min_shift(sample, has_zeros)
    shifts = np.append(min_shift, median_magnitude * _RELATIVE_SHIFTS[median_magnitude * _RELATIVE_SHIFTS > min_shift])
    gains = _compute_normality_gains(quantiles / median_magnitude, ndtri(probabilities), shifts / median_magnitude)
    if min(np.mean(trimmed < 0), np.mean(trimmed > 0)) > trim_fraction:
        # Both signs may have a tail, so also compare the magnitudes with a half-normal distribution.
        probabilities = np.linspace(0, 1 - trim_fraction, _QUANTILE_COUNT)
        magnitudes = np.quantile(np.abs(trimmed), probabilities) / median_magnitude
        gains = max(
            gains,
            _compute_normality_gains(magnitudes, ndtri(0.5 + probabilities / 2), shifts / median_magnitude),
            key=np.max,
        )
    if (strength := strength * _apply_ramp(gains.max(), _GAIN_RAMP)) < _MIN_STRENGTH:
        return None
    return _build_log_scale(
        sorted_values, float(shifts[gains.argmax()] / strength + median_magnitude * (1 / strength - 1))
    )


def fit_log_scale(values: FloatArray) -> LogTransform:
    """Return a log scale for `values`, whether or not they have a long tail."""
    sorted_values, has_zeros = _sort_nonzero_values(values)
    if not len(sorted_values):
        return LogTransform(1.0, 1.0)
    return fit_log_scale_if_skewed(values) or _build_log_scale(
        sorted_values, _compute_min_shift(sorted_values, has_zeros)
    )


def refit_log_scales(features: Features) -> Features:
    """Return `features` with each automatic log scale refitted on its own rows."""
    pairs = zip(features.columns, transpose_in_chunks(features.observed), strict=True)
    return features.apply_log_transforms(
        [
            fit_log_scale_if_skewed(column.inverse_transform(values))
            if column.auto_log_transform
            else column.log_transform
            for column, values in pairs
        ]
    )


def _sort_nonzero_values(values: FloatArray) -> tuple[FloatArray, bool]:
    """Return the sorted `values` without zeros and NaN, and whether there were zeros."""
    sorted_values = np.sort(values)
    first, last = sorted_values.searchsorted(0), sorted_values.searchsorted(0, side="right")
    sorted_values = sorted_values[: sorted_values.searchsorted(np.nan)]
    return (np.delete(sorted_values, slice(first, last)), True) if first < last else (sorted_values, False)


def _find_body_end(sorted_values: FloatArray) -> int:
    """Return the end index of the main body of `sorted_values`.

    A tail gets sparser, so dense values beyond a wide gap are a batch of errors or a cluster.
    """
    value_count, differences = len(sorted_values), np.diff(sorted_values)
    if not len(positive_differences := np.sort(differences[differences > 0])):
        return value_count
    window = 1 + int(_MAX_GAP_FRACTION * value_count)
    gaps = sorted_values[window:] - sorted_values[:-window] - positive_differences[len(positive_differences) // 2]
    candidate_indices = np.arange(value_count // 2, value_count - int(MAX_ERROR_FRACTION * value_count) - window - 1)
    for index in candidate_indices[
        gaps[candidate_indices] > (sorted_values[candidate_indices] - sorted_values[value_count // 4]) / 2
    ]:
        if index + window < len(gaps) and gaps[index] > 3 * np.median(gaps[index + window :]):
            return int(index + 1 + differences[index : index + window].argmax())
    return value_count


def _apply_ramp(value: float, bounds: tuple[float, float]) -> float:
    """Map `value` linearly from `bounds` to the range 0 to 1, clipping outside it."""
    return min(max((value - bounds[0]) / (bounds[1] - bounds[0]), 0.0), 1.0)


def _compute_normality_gains(quantiles: FloatArray, normal_scores: FloatArray, shifts: FloatArray) -> FloatArray:
    """Return the gain in squared correlation with `normal_scores` from the log with each shift."""
    logs = np.sign(quantiles) * np.log1p(np.abs(quantiles) / shifts.clip(1e-9)[:, None])
    candidates, normal_scores = np.vstack([quantiles, logs]), normal_scores - normal_scores.mean()
    candidates -= candidates.mean(axis=1, keepdims=True)
    r_squared = (candidates @ normal_scores) ** 2 / np.maximum(
        (candidates**2).sum(axis=1) * (normal_scores @ normal_scores), 1e-300
    )
    return np.asarray(r_squared[1:] - r_squared[0])


def _compute_min_shift(sorted_values: FloatArray, has_zeros: bool) -> float:
    """Return the smallest allowed shift.

    Zeros and negative values need a positive shift, unless the negative values are a few errors far below the rest. The
    shift is a low quantile, which scales with the unit and is 1 for small counts.
    """
    magnitudes, negative = np.sort(np.abs(sorted_values)), sorted_values[sorted_values < 0]
    negatives_are_distant = not len(negative) or -negative[len(negative) // 2] > magnitudes[len(magnitudes) // 2]
    negatives_are_errors = negatives_are_distant and len(negative) <= MAX_ERROR_FRACTION * len(sorted_values)
    return 0.0 if negatives_are_errors and not has_zeros else float(magnitudes[(len(magnitudes) - 1) // 10])


def _build_log_scale(sorted_values: FloatArray, shift: float) -> LogTransform:
    if shift:
        return LogTransform(shift, shift)
    smallest = sorted_values[sorted_values.searchsorted(0)]
    return LogTransform(floor=float(10 ** (np.floor(np.log10(smallest)) - 1)))
