"""An alluvial chart of the clusterings for K = 2 to 8, with each one's list of clusters.

The chart is HTML, so that each bar aligns exactly with its list and button, and long names wrap.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from markupsafe import Markup

from robustkm.analysis.k_sweep import KPreview, count_shared_rows
from robustkm.analysis.run import Run
from robustkm.analysis.validation import Stability
from robustkm.utils.arrays import FloatArray, IntArray
from robustkm.utils.text import format_count
from robustkm.views.formatting import format_percent, truncate_text
from robustkm.views.markup import render_tag
from robustkm.views.palette import get_cluster_colours
from robustkm.views.verdict import grade_stability

_BLOCK_GAP = 0.016  # between two clusters, as a fraction of the chart height
_MIN_LABELLED_HEIGHT = 0.05
_BAR_WIDTH = 0.22  # as a fraction of the width for one K
_TONE_SYMBOLS = {"good": "●", "fair": "◆", "poor": "▲"}
_BAND_X = np.linspace(0, 1, 25)
_BAND_SMOOTHSTEP = _BAND_X**2 * (3 - 2 * _BAND_X)


@dataclass(frozen=True)
class KSweepHtml:
    """The HTML fragments of the K sweep."""

    chart: Markup
    stability_badges: tuple[Markup, ...]  # one per K
    cluster_lists: tuple[Markup, ...]


@dataclass(frozen=True, eq=False)
class _StackedBar:
    """The layout of one bar. `tops` and `heights` are per-cluster fractions of the chart height."""

    run: Run
    order: IntArray  # cluster indices from top to bottom
    tops: FloatArray
    heights: FloatArray


def render_k_sweep(previews: Sequence[KPreview]) -> KSweepHtml:
    """Return the chart, and a stability badge and a cluster list for each of `previews`."""
    bars: list[_StackedBar | None] = []
    for preview in previews:
        bars.append(_compute_bar_layout(preview.run, bars[-1] if bars else None) if preview.run else None)
    width, parts = 1 / len(bars), list[Markup]()
    for index, (left, right) in enumerate(pairwise(bars)):
        if left and right:
            style = _format_horizontal_style((index + 0.5 + _BAR_WIDTH / 2) * width, (1 - _BAR_WIDTH) * width)
            parts.append(render_tag("div", *_render_bands(left, right), class_="bands", style=style))
    for index, bar in enumerate(bars):
        if bar:
            style = _format_horizontal_style((index + 0.5 - _BAR_WIDTH / 2) * width, _BAR_WIDTH * width)
            parts.append(render_tag("div", *_render_blocks(bar), class_="blocks", style=style))
    return KSweepHtml(
        render_tag("div", *parts, class_="k-flow", role="img", title="How the groups split"),
        tuple(_render_stability_badge(preview.stability) for preview in previews),
        tuple(_render_cluster_list(preview, bar) for preview, bar in zip(previews, bars, strict=True)),
    )


def describe_k_sweep(previews: Sequence[KPreview]) -> str:
    """Return the caption of the K sweep chart."""
    resample_sizes = {preview.stability.resample_size for preview in previews if preview.stability}
    resample_text = (
        f"{format_count(min(resample_sizes), 'row')} picked at random"
        if len(resample_sizes) == 1
        else "parts of the table"
    )
    parts = [
        "Each bar is cut into its groups, and the bands follow the rows from one number of groups "
        "to the next. Sizes include outliers. “Stay” is the share of rows that keep their group, "
        f"on average, when the grouping is repeated on {resample_text}. The word above it also "
        "weighs the worst repeat and the weakest group."
    ]
    if any(
        preview.run and preview.run.fit.k_selection and preview.stability and preview.stability.different_k_count
        for preview in previews
    ):
        parts.append("Auto's repeats also choose the number afresh, which is a harder test.")
    if sampled_run := next((preview.run for preview in previews if preview.is_sampled), None):
        parts.append(
            "The table is large, so sizes marked “about”, with their names and steadiness, come "
            f"from {format_count(len(sampled_run.features.rows), 'row')} picked at random. Using one carries "
            "its groups on to every row, where sizes and names can still change."
        )
    return " ".join(parts)


def _compute_bar_layout(run: Run, previous_bar: _StackedBar | None) -> _StackedBar:
    """Order the clusters by the mean position of their rows in `previous_bar`.

    This reduces the number of bands that cross.
    """
    order = np.arange(run.fit.k)
    if previous_bar:
        contingency = count_shared_rows(previous_bar.run, run)
        barycentres = (
            (previous_bar.tops + previous_bar.heights / 2) @ contingency / np.maximum(contingency.sum(axis=0), 1)
        )
        order = barycentres.argsort(kind="stable")
    heights = run.cluster_sizes / max(int(run.cluster_sizes.sum()), 1) * (1 - _BLOCK_GAP * (run.fit.k - 1))
    tops = np.empty(run.fit.k)
    tops[order] = np.cumsum(heights[order] + _BLOCK_GAP) - heights[order] - _BLOCK_GAP
    return _StackedBar(run, order, tops, heights)


def _format_horizontal_style(left: float, width: float) -> str:
    return f"left:{left:.3%};width:{width:.3%}"


def _render_blocks(bar: _StackedBar) -> Iterator[Markup]:
    colours = get_cluster_colours(bar.run)
    for cluster in bar.order.tolist():
        style = (
            f"top:{bar.tops[cluster]:.2%};height:{bar.heights[cluster]:.2%};{_format_colour_style(colours[cluster])}"
        )
        number = str(cluster + 1) if bar.heights[cluster] >= _MIN_LABELLED_HEIGHT else ""
        yield render_tag("div", number, style=style, title=bar.run.format_cluster_title(cluster))


def _format_colour_style(colour: str) -> str:
    is_light = np.dot(list(bytes.fromhex(colour[1:])), (0.3, 0.59, 0.11)) > 135
    return f"background:{colour};color:{'#11151C' if is_light else '#FFF'}"


def _render_bands(left: _StackedBar, right: _StackedBar) -> Iterator[Markup]:
    contingency = count_shared_rows(left.run, right.run)
    outflow_fractions = contingency / np.maximum(contingency.sum(axis=1, keepdims=True), 1)
    inflow_fractions = contingency / np.maximum(contingency.sum(axis=0), 1)
    starts, ends = left.tops.copy(), right.tops.copy()
    left_colours, right_colours = get_cluster_colours(left.run), get_cluster_colours(right.run)
    for source in left.order.tolist():
        for target in (target for target in right.order.tolist() if contingency[source, target]):
            upper = starts[source] + (ends[target] - starts[source]) * _BAND_SMOOTHSTEP
            starts[source] += outflow_fractions[source, target] * left.heights[source]
            ends[target] += inflow_fractions[source, target] * right.heights[target]
            lower = starts[source] + (ends[target] - starts[source]) * _BAND_SMOOTHSTEP
            outline = zip(np.r_[_BAND_X, _BAND_X[::-1]], np.r_[upper, lower[::-1]], strict=True)
            points = ",".join(f"{x:.1%} {y:.2%}" for x, y in outline)
            gradient = f"linear-gradient(90deg,{left_colours[source]},{right_colours[target]})"
            titles = f"“{left.run.format_cluster_title(source)}” → “{right.run.format_cluster_title(target)}”"
            tooltip = f"{format_percent(outflow_fractions[source, target])} of {titles}"
            yield render_tag("div", style=f"clip-path:polygon({points});background:{gradient}", title=tooltip)


def _render_stability_badge(stability: Stability | None) -> Markup:
    """Return a stability badge with the same labels and symbols as the verdict."""
    if not stability:
        return render_tag("div", render_tag("b", "–"), render_tag("span", "not checked"), class_="k-steady")
    label, tone = grade_stability(stability)
    title = render_tag("b", render_tag("i", _TONE_SYMBOLS[tone], class_=tone), f" {label}")
    return render_tag(
        "div", title, render_tag("span", f"{format_percent(stability.mean_retention)} stay"), class_="k-steady"
    )


def _render_cluster_list(preview: KPreview, bar: _StackedBar | None) -> Markup:
    if not bar:
        return render_tag("p", preview.error, class_="k-groups")
    run, colours, items = bar.run, get_cluster_colours(bar.run), []
    # As on the cluster cards, the denominator is the number of exported rows.
    fractions = run.cluster_sizes / (len(run.features.rows) if preview.is_sampled else len(run.table.frame))
    for cluster in bar.order.tolist():
        percentage = format_percent(fractions[cluster])
        size = f"about {percentage}" if preview.is_sampled else f"{run.cluster_sizes[cluster]:,} ({percentage})"
        header = render_tag(
            "div",
            render_tag("i", str(cluster + 1), style=_format_colour_style(colours[cluster])),
            render_tag("b", size),
        )
        items.append(
            render_tag(
                "li", header, render_tag("span", truncate_text(run.names[cluster], 160)), title=run.names[cluster]
            )
        )
    return render_tag("ul", *items, class_="k-groups")
