"""The skew-adjusted boxplot: Tukey's fences, wider on the long tail and narrower opposite it."""

import numpy as np

from robustkm.detectors.boxplot import IQR_THRESHOLD_PARAM, QUARTILES_PARAM
from robustkm.detectors.detector import FenceDetector, build_fences
from robustkm.fit import Fences
from robustkm.utils.arrays import FloatArray
from robustkm.utils.quantiles import SortedClusterValues, compute_quartiles

MAX_MEDCOUPLE_VALUES = 300  # Every pair of values is compared, for each cluster and column at each iteration.


def compute_medcouple(values: FloatArray) -> float:
    """Return the medcouple of `values`, a robust measure of skewness from -1 to 1.

    More than `MAX_MEDCOUPLE_VALUES` values are subsampled evenly by rank.
    """
    sorted_values = np.sort(values)
    if len(sorted_values) > MAX_MEDCOUPLE_VALUES:
        ranks = (np.arange(MAX_MEDCOUPLE_VALUES) + 0.5) * len(sorted_values) / MAX_MEDCOUPLE_VALUES
        sorted_values = sorted_values[ranks.astype(np.intp)]
    centred = sorted_values - compute_quartiles(sorted_values)[1]
    above, below = centred[centred >= 0, None], -centred[centred <= 0][::-1]
    with np.errstate(invalid="ignore"):
        kernel = (above - below) / (above + below)
    tie_indices = np.arange(np.count_nonzero(centred == 0))
    kernel[: len(tie_indices), : len(tie_indices)] = np.sign(tie_indices[:, None] + tie_indices + 1 - len(tie_indices))
    return float(compute_quartiles(kernel.ravel())[1])


def compute_adjusted_fences(sorted_values: SortedClusterValues, threshold: float, quartiles: str) -> Fences:
    """Return fences at `threshold` IQRs, adjusted by the medcouple of each cluster and column."""
    q1, q3 = sorted_values.compute_quantiles(0.25, 0.75, method=quartiles)
    skew = sorted_values.apply_statistic(compute_medcouple)
    tukey_distance = threshold * (q3 - q1)
    lower_distance = tukey_distance * np.exp(-np.where(skew >= 0, 4, 3) * skew)
    upper_distance = tukey_distance * np.exp(np.where(skew >= 0, 3, 4) * skew)
    inner = build_fences(q1, q3, lower_distance, upper_distance)
    # Random skew in a small cluster can narrow a fence too much to flag whole rows by it, so the outer fences are at
    # least as wide as Tukey's.
    outer = build_fences(q1, q3, np.maximum(lower_distance, tukey_distance), np.maximum(upper_distance, tukey_distance))
    return Fences(inner.low, inner.high, outer.outer_low, outer.outer_high)


METHOD = FenceDetector(
    key="adjusted-boxplot",
    title="Skew-adjusted boxplot",
    rule="adjusted boxplot",
    use_when="Use it on skewed columns such as incomes, whose long tail is genuine.",
    source="Hubert & Vandervieren (2008)",
    reconstruction="Whole rows are flagged no nearer than by the plain boxplot, and past "
    f"{MAX_MEDCOUPLE_VALUES} values the skew is measured on that many, evenly spaced by rank.",
    params=(IQR_THRESHOLD_PARAM, QUARTILES_PARAM),
    fences=compute_adjusted_fences,
)
