"""Summary cards with each cluster's size and most distinctive statistics."""

from collections.abc import Callable
from dataclasses import dataclass

from markupsafe import Markup

from robustkm.analysis.cluster_summary import ClusterSummary, ColumnSummary, SummaryLine
from robustkm.analysis.run import Run
from robustkm.utils.arrays import FloatArray
from robustkm.utils.text import format_count
from robustkm.views.formatting import format_percent, format_run_statistic, truncate_text
from robustkm.views.markup import render_tag

_MIN_EFFECT_SIZE = 0.25  # minimum absolute effect size, from 0 to 1, of a distinctive statistic
_RELATIVE_TOLERANCE = 0.05  # as a fraction of the statistic over all rows
_DESCRIPTIVE_COLUMN_WEIGHT = 0.7  # down-weights columns that were not clustered on


@dataclass(frozen=True)
class CardStatistic:
    """A statistic of one cluster and the same statistic over all rows, as plain text."""

    column: str  # display name
    category: str  # the category whose frequency this is; empty for an average
    arrow: str  # empty for an angular column, or if the value is close to `overall`
    value: str
    overall: str


@dataclass(frozen=True)
class ClusterCard:
    """The contents of one cluster's summary card."""

    cluster: int
    size: str  # for example "970 rows (43%)"
    statistics: tuple[CardStatistic, ...]  # most distinctive first
    average: str  # "mean" or "median"; applies to every statistic that is not a frequency

    @property
    def value_header(self) -> str:
        """The header of the column that holds the cluster's values."""
        return self.average.title() if any(not statistic.category for statistic in self.statistics) else "Here"

    def render_table(self, *corner_content: Markup) -> Markup:
        """Return the card as an HTML table, with `corner_content` in its top-left cell."""
        headers = (render_tag("th", title) for title in (self.value_header, "All rows") if self.statistics)
        rows = (
            render_tag(
                "tr",
                render_tag("td", f"{statistic.arrow} {statistic.column} ", render_tag("span", statistic.category)),
                render_tag("td", render_tag("b", statistic.value)),
                render_tag("td", statistic.overall),
            )
            for statistic in self.statistics
        )
        return render_tag("table", render_tag("tr", render_tag("td", *corner_content), *headers), *rows)

    def describe_statistic(self, statistic: CardStatistic) -> str:
        """Return `statistic` as a plain-text phrase."""
        label = statistic.category or self.average
        return f"{statistic.column}, {label}: {statistic.value} (all rows {statistic.overall})"


def build_cluster_cards(run: Run, summary: ClusterSummary) -> list[ClusterCard]:
    """Return one card for each cluster of `run`."""
    sizes, fractions = summary.sizes.values, summary.size_fractions.values
    return [
        ClusterCard(
            cluster,
            f"{format_count(int(sizes[cluster]), 'row')} ({format_percent(fractions[cluster])})",
            _build_card_statistics(run, summary, cluster),
            run.name_suggestions[cluster].average,
        )
        for cluster in range(run.fit.k)
    ]


def rank_cluster_statistics(
    run: Run, summary: ClusterSummary, cluster: int, min_effect_size: float = 0
) -> list[SummaryLine]:
    """Return one summary line per column, most distinctive for `cluster` first.

    The columns in the cluster's suggested name come first, to support that name. Other columns are omitted if their
    absolute effect size is below `min_effect_size`.
    """
    scored_lines, suggestion = [], run.name_suggestions[cluster]
    outcome_column = run.settings.preparation.outcome  # the outcome is displayed separately
    for column in (candidate for candidate in summary.columns if candidate.name != outcome_column):
        line = select_column_line(column, suggestion.average, lambda values: values[cluster] - values[-1])
        effect_size, is_in_cluster_name = abs(line.get_effect_size(cluster)), column.name in suggestion.columns
        if is_in_cluster_name or effect_size >= min_effect_size:
            weight = 1 if column.is_feature else _DESCRIPTIVE_COLUMN_WEIGHT
            scored_lines.append((effect_size * weight + is_in_cluster_name, line))
    return [line for _, line in sorted(scored_lines, key=lambda pair: -pair[0])]


def _build_card_statistics(run: Run, summary: ClusterSummary, cluster: int) -> tuple[CardStatistic, ...]:
    statistics, max_count = [], 5 if run.fit.k <= 2 else 3  # two cards must fill the height of the map
    for line in rank_cluster_statistics(run, summary, cluster, _MIN_EFFECT_SIZE)[:max_count]:
        texts, name = format_run_statistic(run, line), truncate_text(run.get_column_label(line.column))
        cluster_value, overall_value = line.values[[cluster, -1]]
        is_within_tolerance = abs(cluster_value - overall_value) < _RELATIVE_TOLERANCE * abs(overall_value)
        is_close = is_within_tolerance and abs(line.get_effect_size(cluster)) < _MIN_EFFECT_SIZE
        arrow = "↑" if cluster_value > overall_value else "↓"
        if line.effect_sizes is None or texts[cluster] == texts[-1] or is_close:
            arrow = ""
        category = truncate_text(line.category or "", 24)
        statistics.append(CardStatistic(name, category, arrow, texts[cluster], texts[-1]))
    return tuple(statistics)


def select_column_line(column: ColumnSummary, average: str, score: Callable[[FloatArray], float]) -> SummaryLine:
    """Return the `average` line of `column`, or the category line whose values have the highest `score`."""
    lines = [line for line in column.lines if line.statistic in (average, "share of rows")]
    return max(lines, key=lambda line: score(line.values))
