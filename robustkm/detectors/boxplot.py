"""Tukey's fences."""

from robustkm.detectors.detector import FenceDetector, build_fences
from robustkm.fit import Fences
from robustkm.registry import MethodParameter
from robustkm.utils.quantiles import QUARTILE_METHODS, SortedClusterValues

QUARTILES_PARAM = MethodParameter(
    "quartiles",
    "Quartiles",
    "linear",
    "Linear is what a spreadsheet's QUARTILE.INC gives. Midpoint takes the halfway value.",
    choices=QUARTILE_METHODS,
)
IQR_THRESHOLD_PARAM = MethodParameter(
    "threshold",
    "Fence distance (IQRs)",
    1.5,
    "A value this many box lengths outside the box is set aside. At over twice the distance its "
    "whole row is an outlier. Lower flags more.",
    low=0.5,
    high=5.0,
    step=0.1,
)


def compute_tukey_fences(sorted_values: SortedClusterValues, threshold: float, quartiles: str) -> Fences:
    """Return fences at `threshold` IQRs outside the quartiles of each cluster and column."""
    q1, q3 = sorted_values.compute_quantiles(0.25, 0.75, method=quartiles)
    distance = threshold * (q3 - q1)
    return build_fences(q1, q3, distance, distance)


METHOD = FenceDetector(
    key="boxplot",
    title="Boxplot",
    rule="boxplot",
    use_when="Use it unless you have a reason not to: outliers cannot stretch its fences.",
    source="Tukey (1977), applied in each cluster as in Uddin (2025)",
    params=(IQR_THRESHOLD_PARAM, QUARTILES_PARAM),
    is_basic=True,
    fences=compute_tukey_fences,
)
