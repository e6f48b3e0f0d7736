"""Tests of whether a value is a placeholder for a missing one. The prefilter shares the second."""

import numpy as np

from robustkm.constants import MIN_ROWS_FOR_SPREAD
from robustkm.utils.arrays import BoolArray, FloatArray


def is_placeholder_code(values: FloatArray) -> BoolArray:
    """Return which `values` are conventional codes for "no value": 99, 999 and so on, their negatives, -1 and -9."""
    digit_counts = np.log10(np.abs(values) + 1)
    return (digit_counts >= 2) & (digit_counts % 1 < 1e-12) | (values == -1) | (values == -9)


def is_separate_cluster(candidate_rows: FloatArray, inlier_rows: FloatArray) -> bool:
    """Return whether another column also separates `candidate_rows` from `inlier_rows`.

    The shared value then marks a real cluster, such as the customers on one price plan.
    """
    if len(candidate_rows) < MIN_ROWS_FOR_SPREAD:
        return False
    low, high = np.quantile(inlier_rows, [0.01, 0.99], axis=0)
    q1, q3 = np.quantile(candidate_rows, [0.25, 0.75], axis=0)
    return bool(((q1 > high) | (q3 < low)).any())
