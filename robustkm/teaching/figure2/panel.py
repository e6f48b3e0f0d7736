"""Panels (b) to (d): the boxplots of one cluster, with a lane for each trimming pass.

Frame 0 shows the values, frame n the nth pass, and the last frame the result. An element's `data-from` and `data-until`
give the frames in which it is visible, and `data-enter` the transform at which its transition starts.
"""

from xml.etree.ElementTree import Element

import numpy as np

from robustkm.detectors.trimming import TrimPass
from robustkm.teaching.figure2 import svg
from robustkm.teaching.figure2.axis import BOTTOM, TOP, BrokenAxis, draw_broken_axis
from robustkm.teaching.figure2.passes import ClusterPasses, FigurePasses
from robustkm.teaching.figure2.svg import add_element, draw_line, draw_text
from robustkm.utils.arrays import FloatArray
from robustkm.utils.text import format_count
from robustkm.views.formatting import format_number
from robustkm.views.palette import OUTLIER_COLOUR, get_palette_colour

WIDTH, HEIGHT = 474, 242
MAX_LANES = 8
PANEL_LETTERS = "bcd"
_MAX_STACKED_MARKERS = 4


def get_hidden_pass_numbers(cluster_passes: ClusterPasses) -> range:
    """Return the numbers of the passes that share the last lane and so are not in the result."""
    return range(MAX_LANES, len(cluster_passes.trimming.passes))


def draw_cluster_panel(panel: Element, passes: FigurePasses, cluster_passes: ClusterPasses, letter: str) -> None:
    """Draw the panel labelled `letter` for one cluster."""
    colour, axis = get_palette_colour(cluster_passes.cluster), BrokenAxis.from_cluster(cluster_passes)
    title = draw_text(panel, 14, 20, f"({letter}) {cluster_passes.title}", font_weight=700, font_size=18)
    subtitle = format_count(len(cluster_passes.values), "row") + (", log scale" if passes.column.log_transform else "")
    add_element(title, "tspan", subtitle, dx=10, font_weight=400, font_size=16, fill_opacity=0.75)
    draw_text(panel, WIDTH - 12, 20, "Removed", "end", opacity=0.75, data_from=1)
    draw_broken_axis(panel, passes, axis)
    _draw_dot_plot(add_element(panel, "g", data_until=0), axis, cluster_passes.values, colour)

    lane_height = (BOTTOM - TOP) / min(max(passes.max_pass_count, 2), MAX_LANES)
    half_height, previous_pass = min(0.3 * lane_height, 14.0), None
    font_size = min(svg.FONT_SIZE, lane_height - 2)
    for pass_number, current_pass in enumerate(cluster_passes.trimming.passes, start=1):
        y = TOP + (min(pass_number, MAX_LANES) - 0.5) * lane_height
        y_offset = lane_height if 1 < pass_number <= MAX_LANES else 0.0
        visibility = {"data_until": pass_number} if pass_number in get_hidden_pass_numbers(cluster_passes) else {}
        lane = add_element(panel, "g", data_from=pass_number, data_pass=pass_number, font_size=font_size, **visibility)
        draw_text(lane, 14, y, f"Pass {pass_number}")
        animated_box = add_element(
            lane, "g", data_enter=_format_enter_transform(axis, previous_pass, current_pass, y_offset)
        )
        box = current_pass.box
        positions = [box.low_whisker, box.q1, box.median, box.q3, box.high_whisker]
        svg.draw_box(animated_box, [axis.to_x(value) for value in positions], y, half_height, colour)
        x_offset = axis.to_x(previous_pass.box.mean) - axis.to_x(box.mean) if previous_pass else 0
        centre = add_element(lane, "g", data_enter=f"translate({x_offset:.1f}px,{-y_offset:.1f}px)")
        svg.draw_centre_marker(centre, axis.to_x(box.mean), y, colour, min(5.5, max(3.5, 0.55 * half_height)))
        _draw_fences_and_outliers(
            add_element(lane, "g", data_late=1), axis, current_pass, cluster_passes.values, y, half_height
        )
        previous_pass = current_pass
    _draw_centre_comparison(panel, passes, cluster_passes, axis, colour)


def _draw_dot_plot(layer: Element, axis: BrokenAxis, values: FloatArray, colour: str) -> None:
    """Draw a dot plot of `values`. All stacks are scaled down if the tallest does not fit."""
    positions, counts = np.unique((axis.to_positions(values) / 3).round() * 3, return_counts=True)
    max_stack_height = int((BOTTOM - TOP - 8) / 9)
    heights = np.ceil(counts * min(1, max_stack_height / counts.max())).astype(int)
    for x, height in zip(positions.tolist(), heights.tolist(), strict=True):
        for level in range(height):
            add_element(layer, "circle", cx=x, cy=BOTTOM - 6 - 9 * level, r=4, fill=colour, opacity=0.8)


def _format_enter_transform(
    axis: BrokenAxis, previous_pass: TrimPass | None, current_pass: TrimPass, y_offset: float
) -> str:
    """Return the CSS transform that maps the box of `current_pass` onto that of `previous_pass`."""
    if not previous_pass:
        return "none"
    (a, b), (c, d) = ((axis.to_x(p.box.q1), axis.to_x(p.box.q3)) for p in (previous_pass, current_pass))
    stretch = (b - a) / (d - c) if d > c else 1.0
    return f"matrix({stretch:.3f},0,0,1,{a - stretch * c:.1f},{-y_offset:.1f})"


def _draw_fences_and_outliers(
    layer: Element, axis: BrokenAxis, current_pass: TrimPass, values: FloatArray, y: float, half_height: float
) -> None:
    """Draw the fences of `current_pass` and the values that it removes, stacking equal ones."""
    positions, counts = np.unique(axis.to_positions(values[current_pass.removed]).round(), return_counts=True)
    for x, count in zip(positions.tolist(), np.minimum(counts, _MAX_STACKED_MARKERS).tolist(), strict=True):
        for level in range(count):
            svg.draw_outlier_marker(
                layer, x, y + (level - (count - 1) / 2) * 0.6 * half_height, min(5, 0.8 * half_height)
            )
    for limit in (current_pass.box.low_fence, current_pass.box.high_fence):
        if np.isfinite(limit):
            svg.draw_fence(layer, axis.to_x(limit), y, 1.45 * half_height)
    removed_count = len(current_pass.removed)
    style = {"fill": OUTLIER_COLOUR, "font_weight": 700} if removed_count else {"opacity": 0.75}
    draw_text(layer, WIDTH - 12, y, format_number(removed_count) if removed_count else "none", "end", **style)


def _draw_centre_comparison(
    panel: Element, passes: FigurePasses, cluster_passes: ClusterPasses, axis: BrokenAxis, colour: str
) -> None:
    """Draw the untrimmed mean across the lanes, and print it with the robust centre and median."""
    x = axis.to_x(cluster_passes.standard_mean)
    draw_line(panel, x, TOP - 4, x, BOTTOM, stroke_width=1.3, opacity=0.65)
    svg.draw_mean_marker(panel, x, TOP - 6)

    y, boxes = HEIGHT - 30, [trim_pass.box for trim_pass in cluster_passes.trimming.passes]

    def draw_readout(parent: Element, x: float, name: str, value: float) -> None:
        draw_text(parent, x, y, name, font_size=15)
        draw_text(parent, x, y + 17, passes.format_value(value), font_weight=700)

    svg.draw_mean_marker(panel, 20, y)
    draw_readout(panel, 33, passes.mean_name, cluster_passes.standard_mean)
    for pass_number, box in enumerate(boxes, start=1):
        visibility = {"data_until": pass_number} if pass_number < len(boxes) else {}
        layer = add_element(panel, "g", data_from=pass_number, **visibility)
        svg.draw_centre_marker(layer, 190, y, colour)
        # The mean is the robust centre only after the last pass.
        draw_readout(layer, 202, "Mean so far" if visibility else "Robust centre", box.mean)
        svg.draw_median_marker(layer, 338, y, 8, colour)
        draw_readout(layer, 347, "Median", box.median)
