"""A robust ridge regression of every column on all others, from one precision matrix."""

from typing import NamedTuple

import numpy as np

from robustkm.utils.arrays import BoolArray, FloatArray

_MAX_CORRELATED_COLUMNS = 64  # in a wider table, a cell is predicted from the categories alone
MAX_Z_SCORE = 3.0  # the standardised values are winsorised to this
_MAX_RESIDUAL_Z_SCORE = 2.5  # a row's worst cell is replaced by its prediction if its residual is larger
_MIN_SCALE = 0.03  # in standard deviations of the column, so that an exact relation tolerates rounding
_ITERATION_COUNT = 3


class Regression(NamedTuple):
    """A Gaussian model of the columns given the indicators."""

    intercepts: FloatArray  # (n_columns,)
    effects: FloatArray  # (n_indicators, n_columns)
    precision: FloatArray  # (n_columns, n_columns)
    scales: FloatArray  # (n_columns,): of the leave-one-out residuals


def fit_regression(standardised: FloatArray, indicators: FloatArray, point_mass_mask: BoolArray) -> Regression:
    """Fit the columns of `standardised`, in which NaN is missing. Cells in `point_mass_mask` do not set the scales."""
    n_samples, n_columns = standardised.shape
    indicator_scales = np.where(indicators.std(axis=0) > 1e-9, indicators.std(axis=0), 1.0)
    design = np.hstack([standardised.clip(-MAX_Z_SCORE, MAX_Z_SCORE), indicators / indicator_scales])
    missing_mask = np.isnan(design)
    means = np.nansum(design, axis=0) / np.maximum(n_samples - missing_mask.sum(axis=0), 1)
    design = np.where(missing_mask, 0, design - means)
    ignored_mask, missing_fractions = missing_mask[:, :n_columns] | point_mass_mask, missing_mask.mean(axis=0)
    is_wide = n_columns > min(_MAX_CORRELATED_COLUMNS, max(n_samples // 2, 1))
    terms_per_row = (indicators.shape[1] + (1 if is_wide else n_columns)) / n_samples
    ridge = 1e-4 + 0.03 * terms_per_row + 0.5 * terms_per_row**2

    missing_variances, rows = missing_fractions, np.arange(n_samples)
    for iteration in range(_ITERATION_COUNT):
        covariance = design.T @ design / n_samples + np.diag(missing_variances + ridge)
        effects = np.linalg.solve(covariance[n_columns:, n_columns:], covariance[n_columns:, :n_columns])
        residual_covariance = covariance[:n_columns, :n_columns] - covariance[:n_columns, n_columns:] @ effects
        precision = np.diag(1 / np.diag(residual_covariance)) if is_wide else np.linalg.inv(residual_covariance)
        centred = design[:, :n_columns] - design[:, n_columns:] @ effects
        gradients = centred @ precision
        residuals = gradients / np.diag(precision)

        whitened_indicators = design[:, n_columns:] @ np.linalg.inv(covariance[n_columns:, n_columns:])
        leverages = np.einsum("ij,ij->i", whitened_indicators, design[:, n_columns:])[:, None]
        if not is_wide:
            leverages = leverages + np.einsum("ij,ij->i", gradients, centred)[:, None] - gradients * residuals
        held_out = residuals / (1 - np.minimum(leverages / n_samples, 0.9))
        scales = estimate_scales(np.where(ignored_mask, np.nan, held_out), default=1.0)
        if iteration == _ITERATION_COUNT - 1:
            break

        # Replace each missing cell by its prediction, and each row's worst cell too if it is far out.
        design[:, :n_columns] -= residuals * missing_mask[:, :n_columns]
        missing_variances = missing_fractions / np.r_[np.diag(precision), indicator_scales]
        z_scores = np.where(ignored_mask, 0, np.abs(held_out) / scales)
        worst = z_scores.argmax(axis=1)
        design[rows, worst] -= residuals[rows, worst] * (z_scores[rows, worst] > _MAX_RESIDUAL_Z_SCORE)

    intercepts = means[:n_columns] - means[n_columns:] @ effects
    # The effect of an indicator that never varies is 0, so its scale is immaterial.
    return Regression(intercepts, effects / indicator_scales[:, None], precision, scales)


def estimate_scales(residuals: FloatArray, default: float) -> FloatArray:
    """Return a robust standard deviation of each column of `residuals`, or `default` if all of it is NaN."""
    magnitudes = np.sort(np.abs(residuals.T), axis=1)
    counts = np.count_nonzero(~np.isnan(magnitudes), axis=1)
    ranks = np.rint(np.outer(counts - 1, [0.5, 0.85]) - 1e-9).astype(np.intp)
    median, upper_quantile = np.take_along_axis(magnitudes, ranks, axis=1).T
    # The upper quantile guards against many tied residuals. In a few rows it could be the error itself.
    scales = np.maximum(median / 0.675, (counts > 10) * upper_quantile / 1.44)
    scales *= 1 + 50 / np.maximum(counts, 1) ** 2  # the median of a handful of residuals is often far too small
    return np.where(counts > 0, np.maximum(scales, _MIN_SCALE), default)
