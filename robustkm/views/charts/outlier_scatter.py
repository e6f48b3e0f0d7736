"""Scatter plot of the clusters and outliers, with one row highlighted."""

import numpy as np
import plotly.graph_objects as go

from robustkm.analysis.run import Run
from robustkm.utils.arrays import IntArray
from robustkm.views.axes import PlotPlane
from robustkm.views.charts.points import add_centre_markers, add_row_points
from robustkm.views.charts.style import apply_chart_style, build_axis_layout
from robustkm.views.formatting import escape_plotly_text, format_feature_value


def build_outlier_scatter(run: Run, plane: PlotPlane, rows: IntArray, highlighted_row: int) -> go.Figure:
    """Return a scatter plot of `rows` and of `highlighted_row`, which need not be among them."""
    fit, features, figure = run.fit, run.features, go.Figure()
    rows = np.union1d(rows, [highlighted_row])

    def format_hover_text(row: int) -> str:
        lines = [run.format_cluster_title(int(fit.labels[row]))]
        for index in dict.fromkeys(plane.columns):
            column, value = features.columns[index], features.values[row, index]
            lines.append(f"{run.get_column_label(column.name)}: {format_feature_value(column, value, 7)}")
        return "<br>".join(map(escape_plotly_text, lines))

    hover_texts = [format_hover_text(row) for row in rows.tolist()]
    cell_outlier_mask = np.isin(rows, fit.cellwise_outliers.rows if fit.cellwise_outliers else ())
    coordinates = plane.compute_positions(features.values, rows)
    add_row_points(figure, run, rows, coordinates, (plane.x, plane.y), cell_outlier_mask, hover_texts, highlighted_row)
    add_centre_markers(figure, run, plane)
    apply_chart_style(figure, 270).update_layout(showlegend=False, margin={"t": 4, "r": 14})
    figure.update_xaxes(build_axis_layout(plane.x)).update_yaxes(build_axis_layout(plane.y))
    padding = 0.1 * (plane.y.high - plane.y.low)  # for the arrows and ring of clipped points
    return figure.update_yaxes(range=[plane.y.low - padding, plane.y.high + padding])
