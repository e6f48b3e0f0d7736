"""Scatter traces of rows and centres. Points outside the axis ranges are clipped to the edge."""

import numpy as np
import plotly.graph_objects as go

from robustkm.analysis.run import Run
from robustkm.utils.arrays import BoolArray, FloatArray, IntArray
from robustkm.views.axes import PlotAxis, PlotPlane
from robustkm.views.formatting import escape_plotly_text, truncate_text
from robustkm.views.palette import (
    ACCENT_COLOUR,
    CELLWISE_OUTLIER_SYMBOL,
    NEUTRAL_COLOUR,
    OUTLIER_COLOUR,
    OUTLIER_SYMBOL,
    get_cluster_colours,
)

_ARROW_OFFSET = 0.028, 0.065  # as fractions of the width and the height


def add_row_points(
    figure: go.Figure,
    run: Run,
    rows: IntArray,
    positions: FloatArray,
    axes: tuple[PlotAxis, PlotAxis],
    cellwise_outlier_mask: BoolArray,
    details: list[str],
    highlighted_row: int | None = None,
) -> None:
    """Add `rows` to `figure` as points whose custom data is the row index.

    `positions`, `cellwise_outlier_mask` and `details` are aligned with `rows`.
    """
    clipped = np.column_stack(
        [axis.clip_positions(coordinates) for axis, coordinates in zip(axes, positions.T, strict=True)]
    )
    clipped_mask = (clipped != positions).any(axis=1)
    names, labels, outlier_mask = run.get_row_names(rows), run.fit.labels[rows], run.fit.outlier_mask[rows]
    hover_texts = np.array(
        [
            f"<b>{escape_plotly_text(name)}</b><br>{detail}{'<br>Far away: pinned to the edge' if is_clipped else ''}"
            for name, detail, is_clipped in zip(names, details, clipped_mask.tolist(), strict=True)
        ]
    )

    def add_trace(mask: BoolArray, **marker: object) -> None:
        figure.add_scatter(
            x=clipped[mask, 0],
            y=clipped[mask, 1],
            mode="markers",
            marker=marker,
            hovertext=hover_texts[mask].tolist(),
            hoverinfo="text",
            customdata=rows[mask].tolist(),
            cliponaxis=False,
            unselected={"marker": {"opacity": marker.get("opacity", 1)}},
        )

    colours = get_cluster_colours(run)
    for cluster in np.unique(labels[~outlier_mask]):
        inlier_mask = (labels == cluster) & ~outlier_mask
        add_trace(inlier_mask & ~cellwise_outlier_mask, color=colours[cluster], size=6, opacity=0.6)
        add_trace(
            inlier_mask & cellwise_outlier_mask,
            color=colours[cluster],
            size=8,
            symbol=CELLWISE_OUTLIER_SYMBOL,
            line={"width": 1.5},
        )
    add_trace(outlier_mask, color=OUTLIER_COLOUR, size=9, symbol=OUTLIER_SYMBOL)
    _add_overflow_arrows(figure, clipped[clipped_mask], np.sign(positions - clipped)[clipped_mask], axes)
    for index in np.flatnonzero(rows == highlighted_row):
        _add_highlight_ring(figure, clipped[index], axes, names[index])


def add_centre_markers(figure: go.Figure, run: Run, plane: PlotPlane) -> None:
    """Add each cluster centre to `figure` as a numbered disc."""
    x, y = plane.clip_positions(plane.project(run.fit.centres)).T
    outline = {"color": "#FFFFFF", "width": 1.5}
    figure.add_scatter(
        x=x,
        y=y,
        mode="markers+text",
        text=[f"<b>{cluster + 1}</b>" for cluster in range(run.fit.k)],
        textfont={"color": "#FFFFFF", "size": 12},  # drawn on the marker's fill, so it suits both themes
        marker={"size": 20, "color": get_cluster_colours(run)[:-1], "opacity": 1, "line": outline},
        hovertext=[
            f"Centre of {escape_plotly_text(run.format_cluster_title(cluster))}" for cluster in range(run.fit.k)
        ],
        hoverinfo="text",
        cliponaxis=False,
    )


def _add_overflow_arrows(
    figure: go.Figure, positions: FloatArray, directions: FloatArray, axes: tuple[PlotAxis, PlotAxis]
) -> None:
    """Add a small arrow beside each clipped point, pointing towards its true position."""
    spans = np.array([axis.high - axis.low for axis in axes])
    x, y = (positions + directions * spans * _ARROW_OFFSET).T
    dx, dy = directions.T
    angles = np.degrees(np.arctan2(dx, dy))
    figure.add_scatter(
        x=x,
        y=y,
        mode="markers",
        marker={"symbol": "triangle-up", "angle": angles, "size": 7, "color": NEUTRAL_COLOUR},
        hoverinfo="skip",
        cliponaxis=False,
    )


def _add_highlight_ring(figure: go.Figure, position: FloatArray, axes: tuple[PlotAxis, PlotAxis], name: str) -> None:
    is_in_right_half = position[0] > (axes[0].low + axes[0].high) / 2
    figure.add_scatter(
        x=position[:1],
        y=position[1:],
        mode="markers",
        marker={"symbol": "circle-open", "size": 20, "color": ACCENT_COLOUR, "line": {"width": 3}},
        hoverinfo="skip",
        cliponaxis=False,
        unselected={"marker": {"opacity": 1}},
        zorder=1,
    )
    figure.add_annotation(
        x=position[0],
        y=position[1],
        text=escape_plotly_text(truncate_text(name, 24)),
        showarrow=False,
        xanchor="right" if is_in_right_half else "left",
        xshift=-12 if is_in_right_half else 12,
        yshift=-14,
        bgcolor=ACCENT_COLOUR,
        borderpad=2,
        font={"color": "#FFFFFF", "size": 13},  # drawn on `bgcolor`, so it suits both themes
    )
