"""The result type, legend helpers and background scatter plot of the diagnostic charts."""

from dataclasses import dataclass

import numpy as np
import plotly.graph_objects as go

from robustkm.analysis.run import Run
from robustkm.views.axes import PlotPlane
from robustkm.views.charts.style import apply_chart_style, build_axis_layout
from robustkm.views.formatting import escape_plotly_text, truncate_text
from robustkm.views.palette import OUTLIER_COLOUR, OUTLIER_SYMBOL, get_cluster_colours
from robustkm.views.plot_sample import select_plotted_rows

_MAX_LEGEND_ENTRIES = 12


@dataclass(frozen=True, eq=False)
class DiagnosticChart:
    """A figure with a plain-text title and caption, neither of which contains user text."""

    title: str
    caption: str
    figure: go.Figure


def format_cluster_label(run: Run, cluster: int) -> str:
    """Return the title of `cluster`, truncated and escaped for Plotly."""
    return escape_plotly_text(truncate_text(run.format_cluster_title(cluster), 24))


def should_show_legend(run: Run) -> bool:
    """Return whether K is small enough for a legend. Hover text names the clusters regardless."""
    return run.fit.k <= _MAX_LEGEND_ENTRIES


def build_background_scatter(run: Run, plane: PlotPlane, opacity: float) -> tuple[go.Figure, str]:
    """Return a scatter plot of the rows, and a caption suffix about sampled or clipped rows."""
    fit, rows = run.fit, select_plotted_rows(run)
    coordinates = plane.compute_positions(run.features.values, rows)
    clipped = plane.clip_positions(coordinates)
    clipped_mask, (x, y) = (clipped != coordinates).any(axis=1), clipped.T
    names = np.array([escape_plotly_text(truncate_text(name)) for name in run.get_row_names(rows)])
    outlier_mask, colours = fit.outlier_mask[rows], get_cluster_colours(run)
    layers = [
        (
            format_cluster_label(run, cluster),
            (fit.labels[rows] == cluster) & ~outlier_mask,
            {"color": colours[cluster], "opacity": opacity},
        )
        for cluster in range(fit.k)
    ]
    layers.append(("Outlier rows", outlier_mask, {"color": OUTLIER_COLOUR, "symbol": OUTLIER_SYMBOL}))
    figure = go.Figure(
        [
            go.Scatter(
                x=x[mask],
                y=y[mask],
                text=names[mask],
                name=name,
                mode="markers",
                marker={"size": 5 if len(rows) > 1000 else 7, **marker},
                hovertemplate="%{text}",
            )
            for name, mask, marker in layers
            if mask.any()
        ]
    )
    apply_chart_style(figure, 440).update_layout(
        xaxis=build_axis_layout(plane.x),
        yaxis=build_axis_layout(plane.y),
        legend_itemsizing="constant",
        showlegend=should_show_legend(run),
    )
    notes = []
    if len(rows) < len(fit.labels):
        notes.append(f"{len(rows):,} of the {len(fit.labels):,} rows are drawn")
    if clipped_mask.any():
        notes.append("far rows are pinned to the edge")
    return figure, f" ({'; '.join(notes)})" if notes else ""
