"""The model of each column alone: a symmetrising transform, its usual range and how its values are rounded."""

from dataclasses import dataclass

import numpy as np

from robustkm.utils.arrays import BoolArray, FloatArray, IntArray

MIN_EXPONENT, MAX_EXPONENT = -9, 6  # of a value's last non-zero digit; others are clipped to this range
_IQR_PER_SD = 1.349
_RELATIVE_KNEES = np.array([1e3, 2, 0.5, 0.1, 0.02])  # multiples of the median magnitude; the first is linear
_WRONG_SIGN_PENALTY = 7.0  # the fall in log density of a negative value in a non-negative column


@dataclass(frozen=True, eq=False)
class Marginals:
    """Parameters of shape (n_columns,). A value x is standardised as (asinh(x / knee) - offset) / scale."""

    knees: FloatArray
    offsets: FloatArray
    scales: FloatArray
    low: FloatArray  # the usual range, standardised
    high: FloatArray
    non_negative: BoolArray
    step_exponents: IntArray  # the power of ten to which nearly all values are rounded
    exponent_log_probabilities: FloatArray  # (n_columns, n_exponents): of the last non-zero digit's power of ten

    def standardise(self, values: FloatArray, columns: IntArray | slice = slice(None)) -> FloatArray:
        """Standardise `values`, whose last axis is aligned with `columns`."""
        compressed = np.arcsinh(values / self.knees[columns])
        return (compressed - self.offsets[columns]) / self.scales[columns]

    def restore(self, standardised: FloatArray, columns: IntArray) -> FloatArray:
        """Invert `standardise`."""
        compressed = standardised * self.scales[columns] + self.offsets[columns]
        return np.sinh(compressed.clip(-50, 50)) * self.knees[columns]

    def compute_log_jacobian(self, values: FloatArray, columns: IntArray) -> FloatArray:
        """Return the log of the derivative of `standardise` at `values`."""
        return -np.log(np.hypot(values, self.knees[columns]) * self.scales[columns])

    def compute_range_excess(self, standardised: FloatArray, columns: IntArray | slice = slice(None)) -> FloatArray:
        """Return how far each of `standardised` is beyond the usual range; negative if it is inside."""
        below, above = self.low[columns] - standardised, standardised - self.high[columns]
        return np.maximum(below, above)

    def compute_range_penalty(
        self, values: FloatArray, standardised: FloatArray, columns: IntArray, decays: FloatArray
    ) -> FloatArray:
        """Return the fall in log density for `values` beyond the usual range, or of a sign that never occurs.

        `decays` holds each column's fall per standard deviation beyond the range.
        """
        penalty = decays[columns] * self.compute_range_excess(standardised, columns).clip(0, 6)
        # A value just below zero may only be noise, so the full penalty starts at a fifth of the median.
        sign_slopes = np.where(self.non_negative, -5 / (np.sinh(self.offsets) * self.knees + 1e-300), 0)
        return penalty + _WRONG_SIGN_PENALTY * (values * sign_slopes[columns]).clip(0, 1)

    def get_rounding_log_probability(self, exponents: IntArray, columns: IntArray) -> FloatArray:
        """Return the log probability that a correct value's last non-zero digit has each of `exponents`."""
        return self.exponent_log_probabilities[columns, exponents.clip(MIN_EXPONENT, MAX_EXPONENT) - MIN_EXPONENT]

    def find_exponents(self, values: FloatArray, columns: IntArray) -> IntArray:
        """Return the power of ten of each value's last non-zero digit, or for a zero that of its column."""
        return np.where(values == 0, self.step_exponents[columns], find_last_digit_exponents(values))

    def round_values(self, values: FloatArray, columns: IntArray) -> FloatArray:
        """Round `values` as the other values of their columns are rounded."""
        steps = 10.0 ** self.step_exponents[columns]
        return remove_rounding_error(
            np.where(self.step_exponents[columns] > MIN_EXPONENT, np.rint(values / steps) * steps, values)
        )


def remove_rounding_error(values: FloatArray) -> FloatArray:
    """Return `values` to 13 digits, without the floating-point error that turns 1.69 * 100 into 168.99999999999997."""
    factors = 10.0 ** (12 - np.floor(np.log10(np.abs(values) + 1e-300))).clip(0, 300)
    return np.rint(values * factors) / factors + 0.0


def find_last_digit_exponents(values: FloatArray) -> IntArray:
    """Return the power of ten of each value's last non-zero digit: -2 for 1.25 and 3 for 7000."""
    magnitudes = np.abs(np.nan_to_num(values))
    exponents = np.full(values.shape, MIN_EXPONENT)
    for exponent in range(MIN_EXPONENT + 1, MAX_EXPONENT + 1):
        multiples = magnitudes / 10.0**exponent
        is_multiple = np.abs(multiples - np.rint(multiples)) <= 1e-14 * multiples
        exponents[is_multiple & (multiples < 1e11)] = exponent  # with more digits, the test would pass by chance
    return exponents


def fit_marginals(values: FloatArray, range_fraction: float) -> Marginals:
    """Fit each column of `values`, ignoring NaN. The usual range leaves out `range_fraction` at each end."""
    exponents = find_last_digit_exponents(values) - MIN_EXPONENT
    parameters, histograms, step_indices = [], [], []
    for column, column_exponents in zip(values.T, exponents.T, strict=True):
        observed_mask = ~np.isnan(column)
        parameters.append(_fit_column(np.sort(column[observed_mask]), range_fraction))
        counts = np.bincount(column_exponents[observed_mask & (column != 0)], minlength=MAX_EXPONENT - MIN_EXPONENT + 1)
        step_indices.append(np.argmax(counts.cumsum() > 0.1 * counts.sum()))
        histograms.append(_smooth_exponent_counts(counts))
    knees, offsets, scales, low, high, non_negative = np.array(parameters).T
    step_exponents = np.array(step_indices) + MIN_EXPONENT
    return Marginals(knees, offsets, scales, low, high, non_negative > 0, step_exponents, np.log(histograms))


def _fit_column(sorted_values: FloatArray, range_fraction: float) -> tuple[float, ...]:
    """Return the knee, offset, scale, usual range and non-negativity of one column."""
    if not (len(sorted_values) and sorted_values.any()):
        return 1.0, 0.0, 1.0, 0.0, 0.0, False
    last = len(sorted_values) - 1
    tail = max(2 * range_fraction, 0.05)
    fractions = np.array([range_fraction, tail, 0.25, 0.5, 0.75, 1 - tail, 1 - range_fraction])
    quantiles = np.interp(fractions * last, np.arange(last + 1), sorted_values)
    magnitudes = np.abs(sorted_values[sorted_values != 0])
    # A sharp knee would tear apart a column whose values pass through zero.
    knees = _RELATIVE_KNEES[: 3 if quantiles[1] < 0 < quantiles[-2] else None] * np.median(magnitudes)
    low, lower_tail, q1, median, q3, upper_tail, high = np.arcsinh(quantiles[:, None] / knees)
    skews = np.abs(upper_tail + lower_tail - 2 * median) / np.maximum(upper_tail - lower_tail, 1e-300)
    skews[0] -= 1 / np.sqrt(last + 1)  # a column stays linear unless its skew exceeds sampling noise
    best = int((skews + 0.01 * np.arange(len(knees))).argmin())
    spreads = (q3 - q1)[best] / _IQR_PER_SD, (upper_tail - lower_tail)[best] / 3.3
    scale = spreads[0] if last < 10 and spreads[0] else max(spreads)
    scale = scale or float(np.arcsinh(np.median(magnitudes) / knees[best]))
    non_negative = last >= 20 and np.mean(sorted_values < 0) <= max(0.01, 2 / last)
    low, high = ((end[best] - median[best]) / scale for end in (low, high))
    margin = max(200 / len(sorted_values) ** 2 - 0.2, 0)  # a handful of values shows little of the range
    return knees[best], median[best], scale, low - margin, high + margin, float(non_negative)


def _smooth_exponent_counts(counts: IntArray) -> FloatArray:
    """Return probabilities from `counts`. Rounder values occur by chance, but finer ones are rare."""
    smoothed = counts.astype(np.float64)
    for index in range(1, len(smoothed)):
        smoothed[index] = max(smoothed[index], 0.1 * smoothed[index - 1])
    smoothed += 0.05
    return smoothed / smoothed.sum()
