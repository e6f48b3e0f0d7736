"""Per-cluster box plots of a numeric column, with the same quartiles as the fences."""

from dataclasses import dataclass, replace
from textwrap import wrap

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from robustkm.analysis.cluster_summary import get_raw_column_values
from robustkm.analysis.run import Run
from robustkm.features import Column
from robustkm.profiling.roles import get_column_format
from robustkm.utils.arrays import FloatArray, IntArray, split_indices_by_cluster, subsample_rows
from robustkm.utils.quantiles import BoxplotStatistics, compute_boxplot_statistics
from robustkm.views.axes import PlotAxis, build_column_axis, compute_ticks
from robustkm.views.charts.points import add_row_points
from robustkm.views.charts.style import apply_chart_style, build_axis_layout
from robustkm.views.formatting import escape_plotly_text, format_feature_value
from robustkm.views.palette import NEUTRAL_COLOUR, get_cluster_colours, to_rgba

MAX_FLIER_POINTS = 600
_MIN_COMPACT_BOX_COUNT = 7
_MAX_TICK_CHARACTERS = 36  # total along the axis, beside the cluster names at half the page width
_BOX_FIELDS_BY_LABEL = {
    "Low whisker": "low_whisker",
    "Lower quartile": "q1",
    "Median": "median",
    "Upper quartile": "q3",
    "High whisker": "high_whisker",
}


@dataclass(frozen=True, eq=False)
class ClusterBoxplots:
    """The box plots of one column, in feature matrix units.

    Cluster names and colours are not stored, so they can change without recomputation.
    """

    column: Column
    values: FloatArray  # (n_samples,), NaN where missing
    boxes: dict[int, BoxplotStatistics]  # keyed by cluster; clusters without values are omitted
    axis: PlotAxis
    flier_rows: IntArray  # rows beyond their cluster's whiskers, sampled if there are many
    flier_count: int
    cellwise_outlier_rows: IntArray  # rows whose value in this column is a cellwise outlier


def compute_boxplots(run: Run, column_name: str) -> ClusterBoxplots:
    """Return each cluster's box for `column_name`.

    As in the fit, pre-filtered rows and imputed values are excluded from the boxes.
    """
    fit, names = run.fit, run.features.names
    column_index = names.index(column_name) if column_name in names else None
    values = get_raw_column_values(run, column_name) if column_index is None else run.features.values[:, column_index]
    labels = np.where(np.isnan(values), -1, fit.labels)
    labels[fit.dropped_rows] = -1
    if column_index is not None and run.features.missing_mask is not None:
        labels[run.features.missing_mask[:, column_index]] = -1
    boxes, limits = {}, np.tile([-np.inf, np.inf], (fit.k + 1, 1))
    for cluster, members in enumerate(split_indices_by_cluster(labels, fit.k)):
        fences = None
        if fit.fences and column_index is not None:
            fences = fit.fences.low[cluster, column_index], fit.fences.high[cluster, column_index]
        if len(members):
            box = boxes[cluster] = compute_boxplot_statistics(values[members], run.quartile_method, fences)
            limits[cluster] = box.low_whisker, box.high_whisker
    flier_rows = np.flatnonzero((values < limits[fit.labels, 0]) | (values > limits[fit.labels, 1]))
    evidence, column = fit.cellwise_outliers, Column(column_name, format=get_column_format(run.table, column_name))
    column = column if column_index is None else run.features.columns[column_index]
    return ClusterBoxplots(
        column,
        values,
        boxes,
        _build_descriptive_axis(column, boxes, values[flier_rows])
        if column_index is None
        else build_column_axis(run, column_index),
        subsample_rows(flier_rows, MAX_FLIER_POINTS, np.random.default_rng(0)),
        len(flier_rows),
        evidence.rows[evidence.columns == column_index] if evidence else flier_rows[:0],
    )


def build_boxplot_figure(run: Run, plots: ClusterBoxplots, highlighted_row: int | None = None) -> go.Figure:
    """Return a figure of the boxes and fliers. `highlighted_row` indexes the feature matrix."""
    figure, colours = go.Figure(), get_cluster_colours(run)
    for cluster, box in plots.boxes.items():
        _add_box(figure, plots, box, cluster, run.format_cluster_title(cluster), colours[cluster])
    rows = plots.flier_rows
    if highlighted_row is not None and not np.isnan(plots.values[highlighted_row]):
        rows = np.union1d(rows, [highlighted_row])
    y_positions = run.fit.labels[rows] % (run.fit.k + 1)
    clusters = [*range(run.fit.k), *([-1] if run.fit.k in y_positions else [])]
    y_axis = PlotAxis("", -0.6, len(clusters) - 0.4)
    positions = np.column_stack([plots.values[rows], y_positions])
    name = run.get_column_label(plots.column.name)
    details = [
        escape_plotly_text(f"{name}: {format_feature_value(plots.column, value, 7)}") for value in positions[:, 0]
    ]
    cellwise_outlier_mask = np.isin(rows, plots.cellwise_outlier_rows)
    add_row_points(figure, run, rows, positions, (plots.axis, y_axis), cellwise_outlier_mask, details, highlighted_row)
    apply_chart_style(figure, 70 + len(clusters) * (40 if len(clusters) < _MIN_COMPACT_BOX_COUNT else 26))
    figure.update_layout(showlegend=False, margin={"t": 8, "r": 14}, barmode="overlay")
    title = run.get_column_label(plots.column.name) + (" (log scale)" if plots.column.log_transform else "")
    ticks = plots.axis.ticks
    ticks = ticks[:: 1 + sum(len(text) + 1 for _, text in ticks) // _MAX_TICK_CHARACTERS]
    figure.update_xaxes(build_axis_layout(replace(plots.axis, title=title, ticks=ticks)))
    return figure.update_yaxes(_build_cluster_ticks(run, clusters), range=[y_axis.high, y_axis.low])


def build_boxplot_table(run: Run, plots: ClusterBoxplots) -> pd.DataFrame:
    """Return the formatted whiskers, quartiles and median, with one row per cluster."""
    rows = {
        run.format_cluster_title(cluster): _format_box_statistics(plots.column, box)
        for cluster, box in plots.boxes.items()
    }
    return pd.DataFrame.from_dict(rows, orient="index")


def describe_boxplots(plots: ClusterBoxplots) -> str:
    """Return the caption that explains the symbols of the box plot figure."""
    note = (
        "A box holds the middle half of its group. ┊ fence, the limit of its usual values · "
        "◇ value set aside · ✕ outlier row. "
        "Point at a mark to see its row."
    )
    if plots.flier_count > len(plots.flier_rows):
        note += f" A sample of {len(plots.flier_rows):,} of {plots.flier_count:,} marks is drawn."
    return note


def _build_cluster_ticks(run: Run, clusters: list[int]) -> dict[str, object]:
    """Return y-axis ticks with each cluster's colour and title, on two lines if they fit."""
    colours, max_lines = get_cluster_colours(run), 2 if len(clusters) < _MIN_COMPACT_BOX_COUNT else 1
    titles = (wrap(run.format_cluster_title(cluster), 26, max_lines=max_lines, placeholder="…") for cluster in clusters)
    texts = [
        f'<span style="color:{colours[cluster]}">●</span> {"<br>".join(map(escape_plotly_text, lines))}'
        for cluster, lines in zip(clusters, titles, strict=True)
    ]
    positions = list(range(len(clusters)))
    return {"tickvals": positions, "ticktext": texts, "showgrid": False, "fixedrange": True}


def _format_box_statistics(column: Column, box: BoxplotStatistics) -> dict[str, str]:
    return {
        label: format_feature_value(column, getattr(box, field_name), 6)
        for label, field_name in _BOX_FIELDS_BY_LABEL.items()
    }


def _add_box(
    figure: go.Figure, plots: ClusterBoxplots, box: BoxplotStatistics, y_position: int, title: str, colour: str
) -> None:
    statistics = np.array([getattr(box, field_name) for field_name in _BOX_FIELDS_BY_LABEL.values()])
    low, q1, median, q3, high = plots.axis.clip_positions(statistics).tolist()
    figure.add_box(
        y=[y_position],
        lowerfence=[low],
        q1=[q1],
        median=[median],
        q3=[q3],
        upperfence=[high],
        orientation="h",
        width=0.55,
        line={"color": colour},
        fillcolor=to_rgba(colour, 0.25),
        hoverinfo="skip",
    )
    # Plotly's default hover would show clipped or log-transformed values, so a transparent bar provides the hover text.
    hover_lines = (f"{field_name}: {text}" for field_name, text in _format_box_statistics(plots.column, box).items())
    figure.add_bar(
        y=[y_position],
        base=[low],
        x=[high - low],
        orientation="h",
        width=0.55,
        marker={"color": to_rgba(colour, 0), "line": {"width": 0}},
        hovertext="<br>".join([f"<b>{escape_plotly_text(title)}</b>", *hover_lines]),
        hoverinfo="text",
        hoverlabel={"bordercolor": colour},
    )
    fences = [fence for fence in (box.low_fence, box.high_fence) if plots.axis.low < fence < plots.axis.high]
    figure.add_scatter(
        x=[*(fence, fence, None) for fence in fences],
        y=[y_position - 0.4, y_position + 0.4, None] * len(fences),
        mode="lines",
        line={"color": NEUTRAL_COLOUR, "width": 1.5, "dash": "2px,2px"},
        hoverinfo="skip",
    )


def _build_descriptive_axis(column: Column, boxes: dict[int, BoxplotStatistics], flier_values: FloatArray) -> PlotAxis:
    """Return an axis that spans the whiskers and the fliers within half that span of them."""
    low = min((box.low_whisker for box in boxes.values()), default=0.0)
    high = max((box.high_whisker for box in boxes.values()), default=1.0)
    span = high - low or abs(high) or 1.0
    nearby_values = flier_values[(flier_values > low - span / 2) & (flier_values < high + span / 2)]
    low, high = nearby_values.min(initial=low) - span / 20, nearby_values.max(initial=high) + span / 20
    return PlotAxis(column.name, float(low), float(high), compute_ticks(column, low, high))
