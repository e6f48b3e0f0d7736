"""Text, tables and a Sankey chart of cluster transitions between two labelled periods."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np
import plotly.graph_objects as go
from markupsafe import Markup

from robustkm.analysis.cluster_summary import SummaryLine
from robustkm.data.table import Table
from robustkm.persistence import AppliedModel
from robustkm.persistence.predict import summarise_predicted_clusters
from robustkm.persistence.transitions import Transitions
from robustkm.transforms.aggregation.dates import get_table_period
from robustkm.views.cluster_table import render_cluster_grid, render_shaded_cell
from robustkm.views.formatting import (
    escape_plotly_text,
    format_percent,
    format_statistic,
    get_statistic_label,
    truncate_text,
)
from robustkm.views.markup import render_tag
from robustkm.views.palette import NEUTRAL_COLOUR, get_palette_colour, to_rgba

TRANSITION_TABLE_NOTE = "Each line is an earlier group, and each column is where its members are now."
STATISTICS_TABLE_NOTE = "These are the labelled rows' own figures. Outlier rows count in them."
_MAX_CATEGORIES = 6  # per categorical column


def format_cluster_titles(result: AppliedModel) -> list[str]:
    """Return the title "<number> · <name>" of each cluster of the saved model."""
    return [f"{number} · {cluster.name}" for number, cluster in enumerate(result.model.groups, 1)]


def format_period_label(table: Table) -> str:
    """Return the period that `table` covers, or its name if it has no period."""
    period = get_table_period(table)
    return period.label if period else table.name


def format_period_labels(transitions: Transitions) -> tuple[str, str]:
    """Return distinct labels for the previous and the current period."""
    previous, current = format_period_label(transitions.earlier.table), format_period_label(transitions.later.table)
    return (previous, current) if previous != current else ("the earlier file", "the later file")


def describe_transition_counts(transitions: Transitions) -> str:
    """Return a sentence with the numbers of rows that stayed, moved, joined and left."""
    (previous, current), counts = format_period_labels(transitions), transitions.counts
    return (
        f"From {previous} to {current}, {counts['stayed']:,} stayed in their group, {counts['moved']:,} "
        f"moved, {counts['joined']:,} joined and {counts['left']:,} left."
    )


def describe_transition_details(transitions: Transitions) -> list[str]:
    """Return sentences on the largest transition, the terms used, and the rows not compared."""
    off_diagonal = transitions.transition_matrix[:-1, :-1].copy()
    names, sentences = format_cluster_titles(transitions.later), []
    np.fill_diagonal(off_diagonal, 0)
    if max_count := int(off_diagonal.max()):
        source, target = divmod(int(off_diagonal.argmax()), transitions.k)
        subject = "The largest move" if (off_diagonal == max_count).sum() == 1 else "One of the largest moves"
        sentences.append(
            f"{subject} is from {names[source]} to {names[target]}: {max_count:,}, or "
            f"{format_percent(max_count / transitions.transition_matrix[source].sum())} of the earlier group."
        )
    previous, current = format_period_labels(transitions)
    sentences.append(
        f"Rows are matched by {transitions.id_column}. “Joined” means in {current} but not in {previous}, and "
        "“left” the other way round."
    )
    return [*sentences, *transitions.notes]


def format_transition_rows(transitions: Transitions) -> list[list[str]]:
    """Return the transition matrix as rows of text, each starting with its label.

    The rows are the previous clusters, "Joined" and the totals. The columns are the current clusters, "Left" and the
    totals.
    """
    flows = np.c_[transitions.transition_matrix, transitions.transition_matrix.sum(axis=1)]
    rows = [[f"{count:,}" for count in row] for row in (*flows, flows.sum(axis=0))]
    rows[-2][-2] = rows[-1][-1] = ""  # no row both joined and left, and the grand total is not a size
    names = [*format_cluster_titles(transitions.later), "Joined", "All now"]
    return [[name, *row] for name, row in zip(names, rows, strict=True)]


def render_transition_table(transitions: Transitions, colour_indices: Sequence[int] = ()) -> Markup:
    """Return the transition matrix as HTML.

    `colour_indices` are the palette indices of the clusters, if a run has assigned them.
    """
    fractions = transitions.transition_matrix / np.maximum(transitions.transition_matrix.sum(axis=1, keepdims=True), 1)
    rows = []
    for source, (name, *texts, _) in enumerate(format_transition_rows(transitions)):
        intensities = fractions[source] if source <= transitions.k else np.zeros(len(texts))
        header = render_tag("th", truncate_text(name, 60), colspan="2", scope="row")
        rows.append(render_tag("tr", header, *map(render_shaded_cell, texts, intensities.tolist(), strict=True)))
    bodies = render_tag("tbody", *rows[:-2]), render_tag("tbody", rows[-2]), render_tag("tbody", rows[-1])
    return _render_model_grid(transitions.later, colour_indices, bodies, "Left")


def render_statistics_table(
    current: AppliedModel, previous: AppliedModel | None, colour_indices: Sequence[int] = ()
) -> Markup:
    """Return the cluster summary table as HTML; with `previous`, each cell reads "old → new"."""
    lines = summarise_predicted_clusters(current)
    previous_lines: Sequence[SummaryLine | None] = (
        summarise_predicted_clusters(previous) if previous else [None] * len(lines)
    )
    bodies = []
    for name, column_pairs in groupby(zip(lines, previous_lines, strict=True), lambda pair: pair[0].column):
        pairs = list(column_pairs)
        if pairs[0][0].category is not None:
            pairs = sorted(pairs, key=lambda pair: -pair[0].values[-1])[:_MAX_CATEGORIES]
        rows: list[Markup] = []
        for line, previous_line in pairs:
            texts = format_statistic(current.table, line)
            cells = [render_tag("td", text) for text in texts]
            if previous_line:
                cells = list(
                    map(_render_change_cell, format_statistic(current.table, previous_line), texts, strict=True)
                )
            header = render_tag("th", truncate_text(name, 60) or "Size", rowspan=str(len(pairs)))
            label_span = render_tag("span", truncate_text(get_statistic_label(line), 28))
            label = render_tag("th", label_span, scope="row", class_="label")
            rows.append(render_tag("tr", *([] if rows else [header]), label, *cells))
        bodies.append(render_tag("tbody", *rows))
    return _render_model_grid(current, colour_indices, bodies, "All rows")


def _render_change_cell(previous: str, current: str) -> Markup:
    """Return a "previous → current" cell that shows a unit once and can wrap after the arrow."""
    number, _, unit = previous.rpartition(" ")
    previous = number if number and current.endswith(f" {unit}") else previous
    return render_tag("td", render_tag("span", f"{previous} →"), " ", render_tag("span", current), class_="change")


def build_sankey_figure(transitions: Transitions, colour_indices: Sequence[int] = ()) -> go.Figure:
    """Return a Sankey chart of the transitions from the previous to the current clusters."""
    flows, nodes_per_side = transitions.transition_matrix, transitions.k + 1
    names = [escape_plotly_text(truncate_text(name, 36)) for name in format_cluster_titles(transitions.later)]
    labels, colours = [*names, "Joined", *names, "Left"], _get_model_colours(transitions.later, colour_indices) * 2
    totals = np.r_[flows.sum(axis=1), flows.sum(axis=0)]
    visible_nodes = np.flatnonzero(totals)  # Plotly drops empty nodes and then misplaces the later ones
    heights = (totals / max(flows.sum(), 1) * 0.8 + 0.2 / nodes_per_side * (totals > 0)).reshape(2, nodes_per_side)
    midpoints = (heights.cumsum(axis=1) - heights / 2).ravel()
    sources, targets = np.nonzero(flows)
    node = {
        "label": [f"{labels[node_index]} ({totals[node_index]:,})" for node_index in visible_nodes],
        "color": [colours[node_index] for node_index in visible_nodes],
        "x": np.where(visible_nodes < nodes_per_side, 0.001, 0.999).tolist(),
        "y": midpoints[visible_nodes].tolist(),
        "pad": 80 / nodes_per_side,
        "thickness": 16,
        "line": {"width": 0},
        "hoverinfo": "skip",
    }
    link = {
        "source": np.searchsorted(visible_nodes, sources).tolist(),
        "target": np.searchsorted(visible_nodes, targets + nodes_per_side).tolist(),
        "value": flows[sources, targets].tolist(),
        "color": [to_rgba(colours[source], 0.3) for source in sources],
        "customdata": [
            f"{labels[source]} → {labels[target + nodes_per_side]}"
            for source, target in zip(sources, targets, strict=True)
        ],
        "hovertemplate": "%{customdata}: %{value:,.0f}<extra></extra>",
    }
    font = {"size": 13, "shadow": "none"}
    figure = go.Figure(go.Sankey(node=node, link=link, arrangement="fixed", textfont=font))
    for x, period_label in enumerate(format_period_labels(transitions)):
        text = f"<b>{escape_plotly_text(truncate_text(period_label))}</b>"
        figure.add_annotation(text=text, x=x, y=1, yanchor="bottom", yshift=6, showarrow=False)
    return figure.update_layout(height=440, margin={"l": 4, "r": 4, "t": 34, "b": 14})


def _get_model_colours(result: AppliedModel, colour_indices: Sequence[int]) -> list[str]:
    return [*map(get_palette_colour, colour_indices or range(len(result.model.groups))), NEUTRAL_COLOUR]


def _render_model_grid(
    result: AppliedModel, colour_indices: Sequence[int], bodies: Sequence[Markup], last_header: str
) -> Markup:
    names = [cluster.name for cluster in result.model.groups]
    return render_cluster_grid(
        names, _get_model_colours(result, colour_indices), range(len(names)), *bodies, last_header=last_header
    )
