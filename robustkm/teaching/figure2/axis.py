"""The axis of a panel: linear over the boxes and fences, with a break before distant values."""

from dataclasses import dataclass
from xml.etree.ElementTree import Element

import numpy as np

from robustkm.teaching.figure2.passes import ClusterPasses, FigurePasses
from robustkm.teaching.figure2.svg import FOREGROUND, draw_line, draw_polygon, draw_text
from robustkm.utils.arrays import FloatArray
from robustkm.views.axes import compute_ticks

LEFT, RIGHT, TOP, BOTTOM = 86.0, 404.0, 46.0, 178.0
_COMPRESSED_WIDTH = 56  # width of the segment beyond a break
# The next three are multiples of the range that the boxes and fences span.
_BREAK_DISTANCE = 1.0  # a value farther out than this causes a break
_MAX_LINEAR_DISTANCE = 0.3  # values this close stay in the linear segment
_MARGIN = 0.04
_DIGIT_WIDTH = 9  # in a tick label


@dataclass(frozen=True)
class BrokenAxis:
    """An axis that is linear from `low` to `high` and compressed out to `lowest` and `highest`."""

    lowest: float
    low: float
    high: float
    highest: float

    @staticmethod
    def from_cluster(cluster_passes: ClusterPasses) -> BrokenAxis:
        """Return the axis that contains every box, fence and value of `cluster_passes`."""
        boxes = [trim_pass.box for trim_pass in cluster_passes.trimming.passes]
        box_limits = np.array([(box.low_fence, box.q1, box.q3, box.high_fence) for box in boxes])
        box_limits, values = box_limits[np.isfinite(box_limits)], cluster_passes.values
        span = float(np.ptp(box_limits) or np.ptp(values) or abs(values[0]) or 1.0)

        def find_ends(sign: int) -> tuple[float, float]:
            edge, signed_values = (sign * box_limits).max(), sign * values
            needs_break = signed_values.max() > edge + _BREAK_DISTANCE * span
            linear_values = (
                signed_values[signed_values <= edge + _MAX_LINEAR_DISTANCE * span] if needs_break else signed_values
            )
            linear_end = linear_values.max(initial=edge) + _MARGIN * span
            return float(sign * linear_end), float(sign * max(linear_end, signed_values.max()))

        (low, lowest), (high, highest) = find_ends(-1), find_ends(1)
        return BrokenAxis(lowest, low, high, highest)

    @property
    def breaks(self) -> list[tuple[float, float]]:
        """For each break, its value and the most extreme value beyond it."""
        sides = (self.low, self.lowest), (self.high, self.highest)
        return [(linear_end, extreme) for linear_end, extreme in sides if linear_end != extreme]

    def to_positions(self, values: FloatArray) -> FloatArray:
        """Return the x coordinate of each of `values`."""
        left = LEFT + _COMPRESSED_WIDTH * (self.lowest < self.low)
        right = RIGHT - _COMPRESSED_WIDTH * (self.highest > self.high)
        positions = np.interp(values, (self.low, self.high), (left, right))
        for linear_end, extreme in self.breaks:
            # Logarithmic, so that one extreme value does not crowd the others against the break.
            fraction_beyond = np.maximum((values - linear_end) / (extreme - linear_end), 0)
            relative_length = abs(extreme - linear_end) / (self.high - self.low)
            positions += (
                np.sign(extreme - linear_end)
                * _COMPRESSED_WIDTH
                * np.log1p(fraction_beyond * relative_length)
                / np.log1p(relative_length)
            )
        return positions

    def to_x(self, value: float) -> float:
        return float(self.to_positions(np.asarray(value)))


def draw_broken_axis(panel: Element, passes: FigurePasses, axis: BrokenAxis) -> None:
    """Draw the breaks, grid lines and non-overlapping tick labels of `axis`."""
    labels = [(axis.to_x(extreme), passes.format_value(extreme)) for _, extreme in axis.breaks]
    for linear_end, extreme in axis.breaks:
        start, end = axis.to_x(linear_end), axis.to_x(extreme)
        corners = [(start, TOP), (end, TOP), (end, BOTTOM), (start, BOTTOM)]
        draw_polygon(panel, corners, fill=FOREGROUND, fill_opacity=0.07)
        for x in (start - 2, start + 2):
            draw_line(panel, x - 2.5, BOTTOM + 3, x + 2.5, BOTTOM - 7, stroke_width=1.5)

    def add_label_if_clear(tick_value: float, label: str) -> None:
        x = axis.to_x(tick_value)
        if all(abs(x - other_x) > _DIGIT_WIDTH * len(label + other_label) / 2 for other_x, other_label in labels):
            labels.append((x, label))

    ticks = compute_ticks(passes.column, axis.low, axis.high)
    tick_values = np.array([tick_value for tick_value, _ in ticks])
    min_spacing = np.diff(axis.to_positions(tick_values)).min(initial=RIGHT)
    tick_stride = int(np.ceil(_DIGIT_WIDTH * (max(len(label) for _, label in ticks) + 0.5) / min_spacing))
    for tick in ticks[int(np.abs(tick_values).argmin()) % tick_stride :: tick_stride]:
        add_label_if_clear(*tick)
    for tick in reversed(ticks):
        if len(labels) < len(axis.breaks) + 2:  # a scale needs two ticks
            add_label_if_clear(*tick)
    for x, label in labels:
        draw_line(panel, x, TOP, x, BOTTOM, opacity=0.1)
        draw_text(panel, x, BOTTOM + 11, label, "middle", opacity=0.75, font_size=15)
