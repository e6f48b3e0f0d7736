"""Fences at a number of standard deviations from the mean."""

import numpy as np

from robustkm.detectors.detector import FenceDetector, build_fences
from robustkm.fit import Fences
from robustkm.registry import MethodParameter
from robustkm.utils.quantiles import SortedClusterValues


def compute_zscore_fences(sorted_values: SortedClusterValues, threshold: float) -> Fences:
    """Return fences at `threshold` standard deviations from the mean of each cluster and column."""
    blocks = [(block, ~np.isnan(block)) for block in sorted_values.blocks]
    means = np.array([block.mean(axis=1, where=observed_mask) for block, observed_mask in blocks])
    # Subtracting the first value gives a constant column a standard deviation of exactly 0.
    standard_deviations = [(block - block[:, :1]).std(axis=1, where=observed_mask) for block, observed_mask in blocks]
    distance = threshold * np.array(standard_deviations)
    return build_fences(means, means, distance, distance)


METHOD = FenceDetector(
    key="zscore",
    title="Z-score",
    rule="z-score",
    use_when="Use it on bell-shaped columns with few outliers: many of them hide each other.",
    source="The three-sigma rule",
    params=(
        MethodParameter(
            "threshold",
            "Fence distance (SDs)",
            3.0,
            "A value this many standard deviations from the mean is set aside. At twice the "
            "distance its whole row is an outlier. Lower flags more.",
            low=1.0,
            high=6.0,
            step=0.1,
        ),
    ),
    is_basic=True,
    fences=compute_zscore_fences,
)
