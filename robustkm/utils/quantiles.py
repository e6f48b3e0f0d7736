"""Quantiles and boxplot statistics, shared by every fence, table and chart."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from robustkm.utils.arrays import FloatArray

QUARTILE_METHODS = ("linear", "midpoint")
RELATIVE_TOLERANCE = 2e-14  # rounding error, relative to a value's magnitude


def compute_quartiles(values: FloatArray, method: str = "linear") -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return Q1, the median and Q3 along the last axis, as `numpy.quantile` does but faster."""
    return compute_sorted_quartiles(np.sort(values, axis=-1), method)


def compute_sorted_quartiles(
    sorted_values: FloatArray, method: str = "linear"
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return Q1, the median and Q3 of `sorted_values`, which ascend along the last axis."""
    q1, median, q3 = (compute_sorted_quantile(sorted_values, probability, method) for probability in (0.25, 0.5, 0.75))
    return q1, median, q3


def compute_sorted_quantile(sorted_values: FloatArray, probability: float, method: str = "linear") -> FloatArray:
    """Return the `probability` quantile of `sorted_values`, which ascend along the last axis."""
    index, fraction = divmod((sorted_values.shape[-1] - 1) * probability, 1)
    lower = sorted_values[..., int(index)]
    if not fraction:
        return lower.copy()
    return lower + (0.5 if method == "midpoint" else fraction) * (sorted_values[..., int(index) + 1] - lower)


class SortedClusterValues:
    """Each cluster's values of each feature in ascending order, with missing values last.

    Results have shape (n_clusters, n_features). A feature with no values in a cluster is represented by a single zero,
    which has no spread and therefore sets no fences.
    """

    def __init__(self, blocks: list[FloatArray]) -> None:
        """Sort `blocks`, one (n_features, cluster_size) array per cluster. NaN means missing."""
        self.blocks = [np.sort(b, axis=1) if b.size else np.zeros((len(b), 1)) for b in blocks]
        self.counts = np.array([np.full(len(block), block.shape[1]) for block in self.blocks])
        for block, counts in zip(self.blocks, self.counts, strict=True):
            if len(incomplete_columns := np.flatnonzero(np.isnan(block[:, -1]))):
                block[np.isnan(block[:, 0]), 0] = 0
                counts[incomplete_columns] -= np.isnan(block[incomplete_columns]).sum(axis=1)

    def compute_quantiles(self, *probabilities: float, method: str = "linear") -> FloatArray:
        """Return the quantiles, of shape (len(probabilities), n_clusters, n_features)."""
        positions = np.multiply.outer(probabilities, self.counts - 1)
        indices, fractions = np.divmod(positions, 1)
        bracket_indices = np.array([indices, indices + (fractions > 0)], np.intp)
        columns = np.arange(self.counts.shape[1])
        bracket_values = [block[columns, bracket_indices[:, :, cluster]] for cluster, block in enumerate(self.blocks)]
        lower, upper = np.stack(bracket_values, axis=2)
        return np.asarray(lower + (0.5 if method == "midpoint" else fractions) * (upper - lower))

    def apply_statistic(self, statistic: Callable[[FloatArray], object]) -> FloatArray:
        """Return `statistic` of the non-missing values of each cluster and feature."""
        pairs = zip(self.blocks, self.counts, strict=True)
        return np.array([[statistic(v[:n]) for v, n in zip(*pair, strict=True)] for pair in pairs])


def compute_upper_fence(quartile: FloatArray | float, distance: FloatArray) -> FloatArray:
    """Return `quartile + distance`, or infinity where `distance` is not positive.

    A fence at zero distance would flag every other value. A value exactly on a fence is an inlier in any unit, so the
    fence is moved outwards by the rounding error.
    """
    limit, error = quartile + distance, RELATIVE_TOLERANCE * (np.abs(quartile) + distance)
    is_zero = np.abs(limit) < error
    fence = np.where(is_zero, 0.0, limit + error)
    return np.where(distance > 0, fence, np.inf)


@dataclass(frozen=True)
class BoxplotStatistics:
    """The statistics of one boxplot.

    Whiskers end at the most extreme values inside the fences, and never inside the box.
    """

    count: int
    q1: float
    median: float
    q3: float
    low_fence: float
    high_fence: float
    low_whisker: float
    high_whisker: float
    mean: float  # of all values, including those outside the fences


def compute_boxplot_statistics(
    values: FloatArray, method: str = "linear", fences: tuple[float, float] | None = None
) -> BoxplotStatistics:
    """Return the boxplot of non-empty `values`. `fences` defaults to Tukey's, at 1.5 IQR."""
    q1, median, q3 = (float(quartile) for quartile in compute_quartiles(values, method))
    distance = np.array(1.5 * (q3 - q1))
    low, high = fences or (-float(compute_upper_fence(-q1, distance)), float(compute_upper_fence(q3, distance)))
    inliers = values[(values >= low) & (values <= high)]
    whiskers = float(inliers.min(initial=q1)), float(inliers.max(initial=q3))
    return BoxplotStatistics(len(values), q1, median, q3, low, high, *whiskers, float(values.mean()))
