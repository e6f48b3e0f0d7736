"""Small scatter plots that share one sample of rows and one pair of axes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import plotly.graph_objects as go

from robustkm.analysis.comparison import InitialiserTrials
from robustkm.analysis.run import Run
from robustkm.features import Features, convert_log_transforms
from robustkm.utils.arrays import BoolArray, FloatArray, IntArray, subsample_rows
from robustkm.views.axes import PlotPlane
from robustkm.views.charts.points import add_centre_markers
from robustkm.views.charts.style import apply_chart_style, build_axis_layout
from robustkm.views.formatting import escape_plotly_text, truncate_text
from robustkm.views.palette import ACCENT_COLOUR, NEUTRAL_COLOUR, OUTLIER_COLOUR, OUTLIER_SYMBOL, get_cluster_colours

MAX_PANEL_POINTS = 1500
_PANEL_HEIGHT = 195


@dataclass(frozen=True, eq=False)
class SmallMultiplesData:
    """The rows, coordinates and axes that all panels share."""

    features: Features
    plane: PlotPlane
    rows: IntArray
    coordinates: FloatArray
    row_labels: np.ndarray

    @staticmethod
    def from_runs(base_run: Run, plane: PlotPlane, runs: Sequence[Run]) -> SmallMultiplesData:
        """Sample up to `MAX_PANEL_POINTS` rows and project them onto `plane`.

        `base_run` must have every column. Up to a fifth of the sample is reserved for rows that any of `runs` flags as
        outliers.
        """
        rng, outlier_mask = np.random.default_rng(0), np.any([run.fit.outlier_mask for run in runs], axis=0)
        rows = np.arange(len(outlier_mask))
        if len(rows) > MAX_PANEL_POINTS:
            outlier_rows = subsample_rows(np.flatnonzero(outlier_mask), MAX_PANEL_POINTS // 5, rng)
            rows = np.union1d(
                outlier_rows, subsample_rows(np.delete(rows, outlier_rows), MAX_PANEL_POINTS - len(outlier_rows), rng)
            )
        row_labels = np.array([escape_plotly_text(truncate_text(name)) for name in base_run.get_row_names(rows)])
        return SmallMultiplesData(
            base_run.features, plane, rows, plane.compute_positions(base_run.features.values, rows), row_labels
        )

    @property
    def note(self) -> str:
        """The caption about the projection, clipped rows and sampling."""
        plane, row_count = self.plane, len(self.features.rows)
        has_clipped_rows = (plane.clip_positions(self.coordinates) != self.coordinates).any()
        sentences = (
            plane.note,
            "Far rows are pinned to the edge." if has_clipped_rows else "",
            f"{len(self.rows):,} of {row_count:,} rows are drawn." if len(self.rows) < row_count else "",
        )
        return " ".join(filter(None, sentences))


def build_clusters_panel(plot_data: SmallMultiplesData, run: Run) -> go.Figure:
    """Return a scatter plot of the clusters, outliers and centres of `run`."""
    fit, colours = run.fit, get_cluster_colours(run)
    labels, outlier_mask = fit.labels[plot_data.rows], fit.outlier_mask[plot_data.rows]
    traces = [
        _build_rows_trace(
            plot_data, (labels == cluster) & ~outlier_mask, run.format_cluster_title(cluster), colours[cluster]
        )
        for cluster in np.unique(labels[~outlier_mask]).tolist()
    ]
    figure = _build_panel_figure([*traces, _build_outliers_trace(plot_data, outlier_mask)], plot_data.plane)
    # The centres of a method fitted on fewer columns cannot be projected onto this plane.
    if fit.by_nearest_centre and run.features.names == plot_data.features.names:
        centres = convert_log_transforms(fit.centres, run.features.columns, plot_data.features.columns)
        display_run = replace(run, features=plot_data.features, fit=replace(fit, centres=centres))
        add_centre_markers(figure, display_run.with_cluster_names(run.names), plot_data.plane)
    return figure


def build_initial_centres_panel(plot_data: SmallMultiplesData, result: InitialiserTrials, reference: Run) -> go.Figure:
    """Return a scatter plot of every seed's initial centres over the rows in grey."""
    outlier_mask = reference.fit.outlier_mask[plot_data.rows]
    traces = [
        _build_rows_trace(plot_data, ~outlier_mask, "", NEUTRAL_COLOUR, 0.35),
        _build_outliers_trace(plot_data, outlier_mask),
    ]
    coordinates = plot_data.plane.clip_positions(plot_data.plane.project(result.initial_centres))
    for mask, name, colour in (
        (~result.on_outlier_mask, "A start", ACCENT_COLOUR),
        (result.on_outlier_mask, "A start on an outlier row", OUTLIER_COLOUR),
    ):
        marker = {"size": 12, "symbol": "circle-open", "color": colour, "line": {"width": 2}}
        x, y = coordinates[mask].T
        traces.append(
            go.Scatter(x=x, y=y, name=name, mode="markers", marker=marker, hoverinfo="name", cliponaxis=False)
        )
    return _build_panel_figure(traces, plot_data.plane)


def _build_rows_trace(
    plot_data: SmallMultiplesData, mask: BoolArray, name: str, colour: str, opacity: float = 0.75
) -> go.Scatter:
    x, y = plot_data.plane.clip_positions(plot_data.coordinates[mask]).T
    return go.Scatter(
        x=x,
        y=y,
        text=plot_data.row_labels[mask],
        name=escape_plotly_text(truncate_text(name)),
        mode="markers",
        marker={"size": 3.5 if len(mask) > 600 else 4.5, "color": colour, "opacity": opacity},
        hovertemplate="%{text}",
        cliponaxis=False,
    )


def _build_outliers_trace(plot_data: SmallMultiplesData, outlier_mask: BoolArray) -> go.Scatter:
    trace = _build_rows_trace(plot_data, outlier_mask, "Outlier row", OUTLIER_COLOUR, 1.0)
    return trace.update(marker={"symbol": OUTLIER_SYMBOL, "size": 7})


def _build_panel_figure(traces: list[go.Scatter], plane: PlotPlane) -> go.Figure:
    figure = apply_chart_style(go.Figure(traces), _PANEL_HEIGHT)
    for update_axis, axis in ((figure.update_xaxes, plane.x), (figure.update_yaxes, plane.y)):
        sparse_axis = replace(axis, ticks=axis.ticks[:: 1 + len(axis.ticks) // 4])
        name = truncate_text(axis.title.replace("(log scale)", "(log)"), 26)
        title = {"text": escape_plotly_text(name), "font_size": 12, "standoff": 12 if axis.jitter else 2}
        update_axis(build_axis_layout(sparse_axis), title=title, tickfont_size=11, showgrid=False, fixedrange=True)
        update_axis(showline=True, linecolor=NEUTRAL_COLOUR, showticklabels=not axis.jitter)
    return figure.update_layout(showlegend=False, margin={"l": 4, "r": 8, "t": 8, "b": 4})
