"""Diagnostic charts of hierarchical algorithms: the dendrogram and CURE's representatives."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from robustkm.algorithms.cure import REPRESENTATIVES_TABLE
from robustkm.algorithms.hierarchical import MERGES_TABLE
from robustkm.analysis.run import Run
from robustkm.utils.text import format_count
from robustkm.views.axes import build_column_plane, select_separating_columns
from robustkm.views.charts.diagnostics.base import (
    DiagnosticChart,
    build_background_scatter,
    format_cluster_label,
    should_show_legend,
)
from robustkm.views.charts.style import apply_chart_style
from robustkm.views.palette import NEUTRAL_COLOUR, get_cluster_colours

_DENDROGRAM_LEAF_COUNT = 30


def build_dendrogram(run: Run) -> DiagnosticChart | None:
    """Return the truncated dendrogram, coloured by cluster, or None if the fit has no merges."""
    if (nodes := run.fit.tables.get(MERGES_TABLE)) is None or len(nodes) == 1:
        return None
    k = run.fit.k
    row_count = int(nodes["rows"].iloc[-1])
    leaves, lines = _compute_dendrogram_layout(nodes, min(row_count, max(_DENDROGRAM_LEAF_COUNT, k)))
    colours = get_cluster_colours(run)
    figure = go.Figure(
        [
            go.Scatter(
                x=np.array(lines[cluster])[:, 0],
                y=np.array(lines[cluster])[:, 1],
                name=format_cluster_label(run, cluster),
                mode="lines",
                line={"color": colours[cluster], "width": 2.5},
                showlegend=cluster >= 0,
                hoverinfo="name" if cluster >= 0 else "skip",
            )
            for cluster in sorted(lines)
        ]
    )
    heights = nodes["height"].to_numpy()
    if k > 1:
        cut_height = float(heights[-k] + heights[1 - k]) / 2
        figure.add_hline(
            cut_height,
            line={"color": NEUTRAL_COLOUR, "width": 1.5, "dash": "dash"},
            annotation={"text": f"Cut into<br>{k} groups"},
            annotation_position="top right",
        )
    apply_chart_style(figure, 420).update_layout(showlegend=should_show_legend(run))
    figure.update_xaxes(
        title="Rows in each branch",
        tickvals=list(range(len(leaves))),
        ticktext=[f"{count:,}" for count in nodes["rows"].iloc[leaves]],
        range=[-0.7, 1.12 * len(leaves)],  # space for the cut's label
        showgrid=False,
    )
    figure.update_yaxes(title="Distance when joined", rangemode="tozero")
    subject = f"The top {len(leaves)} branches of the tree" if len(leaves) < row_count else "The tree"
    return DiagnosticChart(
        "How the groups nest",
        f"{subject} of {format_count(row_count, 'row')}: the higher two branches join, the more they differ, so "
        "a cut across long upright lines means distinct groups.",
        figure,
    )


def _compute_dendrogram_layout(
    nodes: pd.DataFrame, leaf_count: int
) -> tuple[list[int], dict[int, list[tuple[float, float]]]]:
    """Return the leaf nodes from left to right, and the line vertices of each cluster.

    The line above a node has that node's colour, so each cluster's colour extends to the cut.
    """
    left, right, heights, clusters = (nodes[name].tolist() for name in ("left", "right", "height", "cluster"))
    leaves: list[int] = []
    lines: dict[int, list[tuple[float, float]]] = {}

    def add_segment(cluster: int, start: tuple[float, float], end: tuple[float, float]) -> None:
        lines.setdefault(cluster, []).extend([start, end, (np.nan, np.nan)])

    def position_node(node: int) -> tuple[float, float]:
        if node <= len(nodes) - leaf_count:
            leaves.append(node)
            return len(leaves) - 1, 0
        height, ends = heights[node], []
        for child in (left[node], right[node]):
            x, y = position_node(child)
            add_segment(clusters[child], (x, y), (x, height))
            ends.append((x, height))
        add_segment(clusters[node], *ends)
        return (ends[0][0] + ends[1][0]) / 2, height

    position_node(len(nodes) - 1)
    return leaves, lines


def build_representatives_chart(run: Run) -> DiagnosticChart | None:
    """Return CURE's representative points over the rows, or None if the fit has none."""
    if (table := run.fit.tables.get(REPRESENTATIVES_TABLE)) is None:
        return None
    plane = build_column_plane(run, select_separating_columns(run))
    figure, sampling_note = build_background_scatter(run, plane, opacity=0.45)
    x, y = plane.project(table.drop(columns=["row", "cluster"]).to_numpy()).T
    colours = get_cluster_colours(run)
    figure.add_trace(
        go.Scatter(
            x=plane.x.clip_positions(x),
            y=plane.y.clip_positions(y),
            text=[format_cluster_label(run, cluster) for cluster in table["cluster"]],
            name="Representatives",
            mode="markers",
            marker={
                "symbol": "square",
                "size": 13,
                "color": [colours[cluster] for cluster in table["cluster"]],
                "line": {"color": NEUTRAL_COLOUR, "width": 1.5},
            },
            hovertemplate="Represents %{text}<extra></extra>",
        )
    )
    n_features = len(run.features.columns)
    projection_note = f", measured in all {n_features} columns" if n_features > 2 else ""
    return DiagnosticChart(
        "The points that stand for each group",
        "The squares are rows from a group's outline, drawn in towards its middle, and every row "
        f"joins the group of its nearest square{projection_note}{sampling_note}.",
        figure,
    )
