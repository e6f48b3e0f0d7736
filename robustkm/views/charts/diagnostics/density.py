"""Diagnostic charts of density-based algorithms: DBSCAN's k-distances, CLIQUE's dense cells."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from robustkm.algorithms.clique import DENSE_CELLS_TABLE
from robustkm.algorithms.dbscan import K_DISTANCES_TABLE
from robustkm.analysis.run import Run
from robustkm.views.axes import PlotPlane, build_column_plane, build_strip_plane
from robustkm.views.charts.diagnostics.base import DiagnosticChart, build_background_scatter
from robustkm.views.charts.style import apply_chart_style
from robustkm.views.formatting import format_number
from robustkm.views.palette import ACCENT_COLOUR, NEUTRAL_COLOUR, get_cluster_colours, to_rgba

_MAX_RADIUS_MULTIPLE = 3  # y-axis limit, so that an extreme row does not flatten the knee


def build_k_distance_chart(run: Run) -> DiagnosticChart | None:
    """Return the k-distance curve with the radius marked, or None if the fit has no k-distances."""
    if (table := run.fit.tables.get(K_DISTANCES_TABLE)) is None:
        return None
    distances = table["distance"].to_numpy()
    min_rows, radius, suggested_radius = table[["min_rows", "radius", "suggested"]].iloc[0]
    figure = go.Figure(
        go.Scatter(
            x=np.arange(1, len(distances) + 1) / len(distances),
            y=distances,
            mode="lines",
            line={"color": ACCENT_COLOUR, "width": 3},
            hovertemplate="%{x:.1%} of rows are dense at a radius of %{y:.3~g}<extra></extra>",
        )
    )
    reference_lines = [(radius, "Radius used", NEUTRAL_COLOUR, "dash")]
    if suggested_radius != radius:
        reference_lines.append((suggested_radius, "Suggested", NEUTRAL_COLOUR, "dot"))
    for height, name, colour, dash in reference_lines:
        figure.add_hline(
            height,
            line={"color": colour, "width": 1.5, "dash": dash},
            annotation={"text": f"{name}: {format_number(height)}", "font": {"color": colour}},
            annotation_position="top left" if height == max(radius, suggested_radius) else "bottom left",
        )
    y_max = 1.15 * max(radius, suggested_radius, min(distances[-1], _MAX_RADIUS_MULTIPLE * suggested_radius))
    apply_chart_style(figure)
    figure.update_xaxes(title="Rows, from most crowded to most isolated", tickformat=".0%", range=[0, 1.02])
    figure.update_yaxes(title=f"Radius that holds {min_rows:.0f} rows", range=[0, y_max])
    core_fraction = np.mean(distances <= radius)
    fraction_text = "every row" if core_fraction == 1 else f"{min(core_fraction, 0.999):.1%} of rows"
    return DiagnosticChart(
        "Choosing the radius",
        f"A good radius lies where the curve turns upwards; this one puts {fraction_text} in dense regions"
        f"{', and the most isolated run off the top' if distances[-1] > y_max else ''}.",
        figure,
    )


def build_dense_cells_chart(run: Run) -> DiagnosticChart | None:
    """Return CLIQUE's dense cells over the rows, or None if the fit has none."""
    if (table := run.fit.tables.get(DENSE_CELLS_TABLE)) is None:
        return None
    table = table[table["cluster"] >= 0]
    columns = table["column"].unique().tolist()
    plane = _build_cell_plane(run, _select_least_overlapping_columns(table, columns))
    figure, sampling_note = build_background_scatter(run, plane, opacity=0.8)
    colours = get_cluster_colours(run)
    for cluster, cells in table.groupby("cluster"):
        intervals = [
            axis.clip_positions(cells.loc[cells["column"] == column, ["low", "high"]].to_numpy())
            for axis, column in zip((plane.x, plane.y), plane.columns, strict=False)
        ]
        if len(intervals) == 1:
            intervals.append(np.tile([plane.y.low, plane.y.high], (len(intervals[0]), 1)))
        # Five vertices close a rectangle, and a NaN separates it from the next.
        rectangles = np.pad(np.unique(np.hstack(intervals), axis=0), ((0, 0), (0, 1)), constant_values=np.nan)
        figure.add_trace(
            go.Scatter(
                x=rectangles[:, [0, 1, 1, 0, 0, 4]].ravel(),
                y=rectangles[:, [2, 2, 3, 3, 2, 4]].ravel(),
                mode="lines",
                fill="toself",
                fillcolor=to_rgba(colours[cluster], 0.2),
                line={"color": to_rgba(colours[cluster], 0.6), "width": 1},
                zorder=-1,
                showlegend=False,
                hoverinfo="skip",
            )
        )
    figure.update_xaxes(showgrid=False).update_yaxes(showgrid=False)
    projection_note = f", seen along two of their {len(columns)} columns," if len(columns) > 2 else ""
    return DiagnosticChart(
        "The dense cells of the grid",
        f"The shaded cells{projection_note} hold enough rows to count as dense; those that "
        f"share a side form a group, and rows outside them are outliers{sampling_note}.",
        figure,
    )


def _select_least_overlapping_columns(table: pd.DataFrame, columns: list[int]) -> list[int]:
    """Return up to two of `columns`, along which the clusters' cells overlap least."""
    overlap = {column: cells.groupby("low")["cluster"].nunique().mean() for column, cells in table.groupby("column")}
    return sorted(sorted(columns, key=overlap.__getitem__)[:2])


def _build_cell_plane(run: Run, columns: list[int]) -> PlotPlane:
    names = run.features.names
    if len(columns) == 2:
        return build_column_plane(run, (names[columns[0]], names[columns[1]]))
    (column,) = columns
    return build_strip_plane(run, column)
