"""Iterative, skew-aware trimming of one column, after Shrifan, Akbar & Mat Isa (2022).

A reconstruction: the source describes the rule only in words, so the stopping rules and the choice of sides are this
package's own.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from robustkm.fit import Fences
from robustkm.utils.arrays import FloatArray, IntArray
from robustkm.utils.quantiles import (
    RELATIVE_TOLERANCE,
    BoxplotStatistics,
    SortedClusterValues,
    compute_boxplot_statistics,
    compute_quartiles,
    compute_upper_fence,
)

SIDES = ("adaptive", "both")
MAX_PASSES = 20
_MIN_VALUES = 5

type AppliedFences = Literal["both", "upper", "lower", "neither"]
type TrimStopReason = Literal["nothing outside", "too few values", "no spread", "half would go", "pass limit"]


@dataclass(frozen=True, eq=False)
class TrimPass:
    """One trimming pass. `removed` indexes the values given to `trim`."""

    box: BoxplotStatistics  # A fence that was not applied is infinite, and its whisker extends to the last value.
    applied_fences: AppliedFences
    removed: IntArray


@dataclass(frozen=True, eq=False)
class TrimResult:
    """The result of `trim`."""

    passes: tuple[TrimPass, ...]  # The last pass removes nothing.
    stop_reason: TrimStopReason
    retained_indices: IntArray
    mean: float  # The mean of the retained values.


class _PassState(NamedTuple):
    """A pass over sorted values, which examines `input_slice` and retains `retained_slice`."""

    input_slice: slice
    retained_slice: slice
    low: float = -np.inf
    high: float = np.inf
    distance: float = 0.0
    stop_reason: TrimStopReason | None = None


def trim(values: FloatArray, threshold: float = 1.5, quartiles: str = "linear", sides: str = "adaptive") -> TrimResult:
    """Repeatedly remove the `values` outside Tukey's fences. `values` must not be empty."""
    values = np.asarray(values, dtype=np.float64)
    order = np.argsort(values, kind="stable")
    sorted_values = values[order]
    passes = []
    pass_states = list(_iter_passes(sorted_values, threshold, quartiles, sides))
    for input_slice, retained_slice, low, high, _, _ in pass_states:
        box = compute_boxplot_statistics(sorted_values[input_slice], quartiles, (low, high))
        removed = np.sort(
            np.append(order[input_slice.start : retained_slice.start], order[retained_slice.stop : input_slice.stop])
        )
        passes.append(TrimPass(box, _get_applied_fences(low, high), removed))
    stop_reason = pass_states[-1].stop_reason
    assert stop_reason
    return TrimResult(tuple(passes), stop_reason, np.sort(order[retained_slice]), passes[-1].box.mean)


def compute_trimming_fences(
    cluster_values: SortedClusterValues, threshold: float, quartiles: str, sides: str
) -> Fences:
    """Return the interval that `trim` retains for each cluster and column.

    Each end is the tightest fence of any pass. The outer fence lies twice as far from that pass's box.
    """

    def compute_limits(sorted_values: FloatArray) -> tuple[float, ...]:
        pass_states = list(_iter_passes(sorted_values, threshold, quartiles, sides))
        lower = max(pass_states, key=lambda state: state.low)
        upper = min(pass_states, key=lambda state: state.high)
        return lower.low, upper.high, lower.low - lower.distance, upper.high + upper.distance

    return Fences(*cluster_values.apply_statistic(compute_limits).transpose(2, 0, 1))


def _iter_passes(sorted_values: FloatArray, threshold: float, quartiles: str, sides: str) -> Iterator[_PassState]:
    input_slice = slice(0, len(sorted_values))
    for _ in range(MAX_PASSES):
        state = _run_pass(sorted_values, input_slice, threshold, quartiles, sides)
        yield state
        if state.stop_reason:
            return
        input_slice = state.retained_slice
    yield _PassState(input_slice, input_slice, stop_reason="pass limit")


def _run_pass(
    sorted_values: FloatArray, input_slice: slice, threshold: float, quartiles: str, sides: str
) -> _PassState:
    values = sorted_values[input_slice]
    if len(values) < _MIN_VALUES:
        return _PassState(input_slice, input_slice, stop_reason="too few values")
    q1, _, q3 = map(float, compute_quartiles(values, quartiles))
    if q1 == q3:
        return _PassState(input_slice, input_slice, stop_reason="no spread")
    distance = threshold * (q3 - q1)
    negated_low, high = compute_upper_fence(np.array([-q1, q3]), np.array(distance)).tolist()
    low = -negated_low
    if sides == "adaptive":
        # A mean outside the box indicates outliers on that side, so that side is trimmed first.
        mean, tolerance = values.sum() / len(values), RELATIVE_TOLERANCE * max(abs(q1), abs(q3))
        low, high = (-np.inf if mean > q3 + tolerance else low), (np.inf if mean < q1 - tolerance else high)
    start, stop = int(values.searchsorted(low)), int(values.searchsorted(high, side="right"))
    if stop - start == len(values):
        return _PassState(input_slice, input_slice, low, high, distance, "nothing outside")
    if 2 * (stop - start) < len(sorted_values):
        return _PassState(input_slice, input_slice, stop_reason="half would go")
    return _PassState(input_slice, slice(input_slice.start + start, input_slice.start + stop), low, high, distance)


def _get_applied_fences(low: float, high: float) -> AppliedFences:
    if np.isfinite(low):
        return "both" if np.isfinite(high) else "lower"
    return "upper" if np.isfinite(high) else "neither"
