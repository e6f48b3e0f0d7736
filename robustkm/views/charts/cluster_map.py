"""The cluster map: a 2-D scatter plot of all clusters, with row labels for small tables."""

import numpy as np
import plotly.graph_objects as go

from robustkm.analysis.run import Run
from robustkm.profiling.roles import find_name_column
from robustkm.utils.arrays import FloatArray
from robustkm.views.axes import PlotPlane
from robustkm.views.charts.points import add_centre_markers, add_row_points
from robustkm.views.charts.projection import build_discriminant_plane
from robustkm.views.charts.style import apply_chart_style, build_axis_layout
from robustkm.views.formatting import escape_plotly_text, truncate_text
from robustkm.views.plot_sample import select_plotted_rows

_MAX_MAP_POINTS = 1500
_MAX_LABELLED_POINTS = 60
_CHARACTER_WIDTH = 0.012  # of a label, as a fraction of the map width
_LINE_HEIGHT, _VERTICAL_MARGINS = 13, 55  # in pixels
_TEXT_POSITION_OFFSETS = {
    "top center": (0, 1),
    "bottom center": (0, -1),
    "middle right": (1, 0),
    "middle left": (-1, 0),
    "top right": (1, 1),
    "top left": (-1, 1),
    "bottom right": (1, -1),
    "bottom left": (-1, -1),
}


def build_cluster_map(run: Run, height: int = 440, highlighted_row: int | None = None) -> tuple[go.Figure, str]:
    """Return the figure and its caption.

    `highlighted_row`, an index into the feature matrix, is always plotted and is circled.
    """
    plane, rows, figure = build_discriminant_plane(run), select_plotted_rows(run, _MAX_MAP_POINTS), go.Figure()
    rows = rows if highlighted_row is None else np.union1d(rows, [highlighted_row])
    positions = plane.compute_positions(run.features.values, rows)
    titles = [escape_plotly_text(run.format_cluster_title(cluster)) for cluster in (*range(run.fit.k), -1)]
    details = [titles[label] for label in run.fit.labels[rows]]
    cellwise_outlier_mask = np.zeros(len(rows), bool)
    add_row_points(figure, run, rows, positions, (plane.x, plane.y), cellwise_outlier_mask, details, highlighted_row)
    add_centre_markers(figure, run, plane)
    if len(rows) <= _MAX_LABELLED_POINTS and find_name_column(run.table, run.settings.preparation):
        names = [truncate_text(name, 18) for name in run.get_row_names(rows)]
        figure.update_traces(marker={"size": 8, "opacity": 0.9}, selector={"marker.size": 6})
        _add_row_labels(figure, plane, positions, plane.project(run.fit.centres), names, height)
    apply_chart_style(figure, height).update_layout(showlegend=False, margin={"t": 14, "r": 16})
    for axis, update_axis in ((plane.x, figure.update_xaxes), (plane.y, figure.update_yaxes)):
        update_axis(build_axis_layout(axis), title_standoff=12)
        if not plane.columns:
            update_axis(title_text=escape_plotly_text(axis.title), showline=True, showgrid=False)
    symbol_note = "Numbers mark the centres" + (", and ✕ the outliers" if run.fit.outlier_mask.any() else "")
    highlight_note = "The ring is the row chosen under Members." if highlighted_row is not None else ""
    outlier_mask = run.fit.outlier_mask
    oversampling_note = (
        ", with more than its share of outliers" if outlier_mask[rows].mean() > outlier_mask.mean() else ""
    )
    sampling_note = (
        f"A sample of {len(rows):,} rows is drawn{oversampling_note}." if len(rows) < len(outlier_mask) else ""
    )
    return figure, " ".join(filter(None, [plane.note, f"{symbol_note}.", highlight_note, sampling_note]))


def _add_row_labels(
    figure: go.Figure, plane: PlotPlane, positions: FloatArray, centres: FloatArray, names: list[str], height: int
) -> None:
    """Add each label on the side of its point where it overlaps least with other elements."""
    positions, line_height = plane.clip_positions(positions), _LINE_HEIGHT / (height - _VERTICAL_MARGINS)
    origin = np.array([plane.x.low, plane.y.low])
    normalised_points = (np.vstack([positions, centres]) - origin) / ((plane.x.high, plane.y.high) - origin)
    # Each obstacle is a rectangle: centre x, centre y, half width, half height.
    radii = [line_height / 4] * len(positions) + [line_height * 0.7] * len(centres)
    obstacles, text_positions = np.column_stack([normalised_points, radii, radii]), []
    for point, name in zip(normalised_points, names, strict=False):
        half_size = np.array([len(name) * _CHARACTER_WIDTH, line_height]) / 2
        candidate_centres = point + np.array(list(_TEXT_POSITION_OFFSETS.values())) * (half_size + line_height / 4)
        distances: FloatArray = np.abs(candidate_centres[:, None] - obstacles[:, :2])
        overlaps: FloatArray = (half_size + obstacles[:, 2:] - distances).clip(0, 2 * half_size)
        overflows: FloatArray = np.abs(candidate_centres - 0.5) + half_size - 0.53
        costs: FloatArray = overlaps.prod(axis=2).sum(axis=1) + overflows.clip(0).sum(axis=1)
        best_index = int(costs.round(9).argmin())
        obstacles = np.vstack([obstacles, [*candidate_centres[best_index], *half_size]])
        text_positions.append(list(_TEXT_POSITION_OFFSETS)[best_index])
    figure.add_scatter(
        x=positions[:, 0],
        y=positions[:, 1],
        mode="markers+text",
        text=list(map(escape_plotly_text, names)),
        textposition=text_positions,
        textfont={"size": 10.5},
        marker={"size": 6, "opacity": 0},  # an invisible marker offsets each label from its point
        hoverinfo="skip",
        cliponaxis=False,
    )
