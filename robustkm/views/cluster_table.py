"""HTML rendering of the cluster summary table, for the Groups page and the report."""

import math
from collections.abc import Sequence
from importlib.resources import files

import numpy as np
from markupsafe import Markup, escape

from robustkm.analysis.cluster_summary import ClusterSummary, ColumnSummary, SummaryLine
from robustkm.analysis.run import Run
from robustkm.views.formatting import format_run_statistic, get_statistic_label, truncate_text
from robustkm.views.markup import render_tag
from robustkm.views.palette import get_cluster_colours, get_effect_size_colour

CLUSTER_TABLE_CSS = files("robustkm.views").joinpath("cluster_table.css").read_text(encoding="utf-8")
_MAX_CATEGORIES = 6  # per categorical column
_MAX_WIDE_CLUSTER_COLUMNS = 6  # with more clusters, the table uses narrow columns
_MAX_CLUSTERS_PER_TABLE = 13
_MIN_DESCRIPTIVE_STRENGTH = 0.01  # minimum strength of a descriptive column, above chance level


def select_top_columns(summary: ClusterSummary, max_count: int) -> list[ColumnSummary]:
    """Return the `max_count` strongest columns, reserving a quarter for descriptive columns."""
    chance_strength = 3 * (len(summary.clusters) - 1) / max(summary.sizes.values[-1], 1)
    strong_columns = (
        column for column in summary.columns if column.strength > _MIN_DESCRIPTIVE_STRENGTH + chance_strength
    )
    descriptive_columns = [column for column in strong_columns if not column.is_feature]
    selected = list(dict.fromkeys([*descriptive_columns[: max_count // 4], *summary.columns]))[:max_count]
    return [column for column in summary.columns if column in selected]


def estimate_printed_height(run: Run, column: ColumnSummary) -> float:
    """Estimate the height of `column` in the table on A4 paper, in units of one primary row."""
    row_count = min(len(column.lines), _MAX_CATEGORIES + 1)
    name_height = 0.8 * math.ceil(min(len(run.get_column_label(column.name)), 60) / 14)
    return max(name_height, row_count if column.lines[0].category is not None else 0.35 + 0.65 * row_count)


def render_cluster_table(run: Run, summary: ClusterSummary, columns: Sequence[ColumnSummary]) -> Markup:
    """Return HTML with the cluster sizes and the statistics of `columns`.

    Clusters beyond `_MAX_CLUSTERS_PER_TABLE` continue in a further table.
    """
    grids = []
    for start in range(0, len(summary.clusters), _MAX_CLUSTERS_PER_TABLE):
        clusters = summary.clusters[start : start + _MAX_CLUSTERS_PER_TABLE]
        indices = [*range(start, start + len(clusters)), len(summary.clusters)]
        bodies = [_render_column_rows(run, "Size", [summary.sizes, summary.size_fractions], indices)]
        for column in columns:
            name = truncate_text(run.get_column_label(column.name), 60) + ("" if column.is_feature else " *")
            bodies.append(_render_column_rows(run, name, column.lines, indices))
        grids.append(render_run_grid(run, clusters, *bodies, last_header="All rows"))
    return render_tag("div", *grids)


def render_run_grid(run: Run, clusters: Sequence[int], *bodies: Markup, last_header: str = "") -> Markup:
    """Call `render_cluster_grid` with the cluster names and colours of `run`."""
    return render_cluster_grid(run.names, get_cluster_colours(run), clusters, *bodies, last_header=last_header)


def render_cluster_grid(
    names: Sequence[str], colours: list[str], clusters: Sequence[int], *bodies: Markup, last_header: str = ""
) -> Markup:
    """Return an HTML table with one column per cluster, then one titled `last_header` if given."""
    column_count = len(clusters) + bool(last_header)

    def render_header(colour: str, *children: str) -> Markup:
        style = f"width:{min(20, 64 / column_count):.1f}%;--group:{colour}"
        return render_tag("th", *children, scope="col", style=style)

    headers = [
        render_header(colours[cluster], str(cluster + 1), render_tag("span", f" · {truncate_text(names[cluster], 60)}"))
        if cluster >= 0
        else render_header(colours[cluster], "No group")
        for cluster in clusters
    ] + ([render_header("currentColor", last_header)] if last_header else [])
    table = render_tag("table", render_tag("thead", render_tag("tr", render_tag("td", colspan="2"), *headers)), *bodies)
    modifier_class = " many" if len(clusters) > _MAX_WIDE_CLUSTER_COLUMNS else ""
    return render_tag("div", table, class_=f"group-table{modifier_class}", tabindex="0")


def describe_cluster_table(summary: ClusterSummary, columns: Sequence[ColumnSummary]) -> str:
    """Return the footnote that explains the output of `render_cluster_table` for `columns`."""
    lines = [*column.lines for column in columns]
    parts = []
    if any(line.effect_sizes is not None for line in lines):
        parts += [
            "What sets the groups apart most comes first. Indigo is higher than in the whole table, and tan is lower."
        ]
    if not all(column.is_feature for column in columns):
        parts.append("* Not grouped by.")
    if any(line.statistic == "robust centre" for line in lines):
        parts.append("The robust centre is the group's average without its extreme values.")
    if summary.outlier_count:
        verb = "count in" if summary.includes_outliers else "are left out of"
        parts.append(f"Outlier rows {verb} these figures.")
    if -1 in summary.clusters:
        parts.append("“No group” holds the rows that were left out or fit no group.")
    return " ".join(parts)


def _render_column_rows(run: Run, name: str, lines: Sequence[SummaryLine], indices: list[int]) -> Markup:
    """Return the `tbody` of one column. The first row and all category rows are primary."""
    top_lines = sorted(lines, key=lambda line: -np.nanmax(line.values, initial=0))[:_MAX_CATEGORIES]
    rows: list[tuple[list[Markup], str]] = []  # (cells, CSS class)
    for line in (line for line in lines if line in top_lines):
        texts, is_primary = format_run_statistic(run, line), not rows or line.category is not None
        cells = (
            render_shaded_cell(texts[index], line.get_effect_size(index))
            if is_primary
            else render_tag("td", render_tag("span", texts[index]))
            for index in indices
        )
        rows.append(([_render_row_label(get_statistic_label(line)), *cells], "" if is_primary else "minor"))
    if omitted_count := len(lines) - len(top_lines):
        rows.append(([_render_row_label(f"and {omitted_count:,} more")], "minor"))
    header = escape(name).replace("_", Markup("_<wbr>"))
    rows[0][0].insert(0, render_tag("th", header, rowspan=str(len(rows)), title=lines[0].column))
    return render_tag("tbody", *(render_tag("tr", *cells, class_=css_class) for cells, css_class in rows))


def _render_row_label(text: str) -> Markup:
    return render_tag("th", render_tag("span", truncate_text(text, 28)), scope="row", class_="label")


def render_shaded_cell(text: str, effect_size: float) -> Markup:
    """Return a `td` whose background shows `effect_size`, from −1 to 1."""
    return render_tag("td", text, style=f"background:{get_effect_size_colour(effect_size)}")
