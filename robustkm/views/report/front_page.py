"""The first page of the report, which is a self-contained summary."""

import math
from collections.abc import Iterable
from dataclasses import replace

from markupsafe import Markup

from robustkm.analysis.cluster_summary import ClusterSummary, ColumnSummary
from robustkm.analysis.outcome import OutcomeSummary, summarise_outcomes
from robustkm.analysis.run import Run
from robustkm.utils.text import format_count
from robustkm.views.cluster_cards import ClusterCard, build_cluster_cards
from robustkm.views.cluster_table import (
    describe_cluster_table,
    estimate_printed_height,
    render_cluster_table,
    select_top_columns,
)
from robustkm.views.formatting import truncate_text
from robustkm.views.markup import render_tag
from robustkm.views.outcome_text import describe_outcome, format_outcome_estimates, format_outcome_title
from robustkm.views.palette import get_cluster_colours
from robustkm.views.run_summary import describe_clustered_data, describe_detected_outliers
from robustkm.views.verdict import Verdict

_MAX_TABLE_ROWS = 23  # table rows that fit below the map on A4 paper
_MAX_NAMED_CLUSTERS = 6  # with more clusters, the printed table header shows only numbers
_MAP_HEIGHT_ROWS = 15  # in table rows


def render_front_page(
    run: Run, summary: ClusterSummary, verdict: Verdict, k_explanation: str, map_note: str
) -> tuple[Markup, bool]:
    """Return the HTML of the page and whether its table includes every column."""
    stability_check, outcomes = verdict.checks[1], summarise_outcomes(run)[:1]
    facts = {
        "What was grouped": describe_clustered_data(run, summary),
        f"Why {format_count(run.fit.k, 'group')}": k_explanation,
        "Steadiness": f"{stability_check.title}. {stability_check.text}",
        "Outliers": describe_detected_outliers(run),
    }
    for outcome in outcomes:
        facts["Outcome"] = f"{describe_outcome(run, outcome)} Below, 95% intervals are in brackets."
    # The facts and any wrapped names in the table header reduce the height left for table rows.
    header_height = (
        min(max(map(len, summary.titles)), 64) * len(summary.titles) / 90 if run.fit.k <= _MAX_NAMED_CLUSTERS else 0
    )
    # So does a cluster list that is taller than the map.
    cluster_cards = build_cluster_cards(run, summary)
    list_height = sum(_estimate_card_height(run, card, outcomes) for card in cluster_cards)
    height_above_table = 0.8 * _count_wrapped_lines(facts.values(), 105) + max(0, list_height - _MAP_HEIGHT_ROWS)
    columns = _select_fitting_columns(run, summary, _MAX_TABLE_ROWS - height_above_table - header_height)
    has_all_columns = len(columns) == len(summary.columns)
    page = render_tag(
        "section",
        render_tag("p", render_tag("b", "robustkm"), f" report on {run.table.name}", class_="quiet source"),
        render_tag("h1", verdict.headline),
        render_tag("p", verdict.next_step if verdict.kind != "distinct" else "", class_="lead"),
        render_tag(
            "dl", *(render_tag("div", render_tag("dt", term), render_tag("dd", text)) for term, text in facts.items())
        ),
        render_tag(
            "div",
            render_tag("ol", *(_render_card(run, card, outcomes) for card in cluster_cards)),
            render_tag("figure", render_tag("div", id="map"), render_tag("figcaption", map_note, class_="note")),
            class_="groups",
        ),
        render_cluster_table(run, summary, columns),
        render_tag(
            "p",
            describe_cluster_table(summary, columns),
            "" if has_all_columns else " The whole table follows.",
            class_="note",
        ),
        class_="front",
    )
    return page, has_all_columns


def _select_fitting_columns(run: Run, summary: ClusterSummary, max_height: float) -> list[ColumnSummary]:
    """Return the strongest columns that fit in `max_height` rows, without their centre lines."""
    columns_without_centres = tuple(
        replace(column, lines=tuple(line for line in column.lines if not line.is_centre)) for column in summary.columns
    )
    for column_count in range(int(_MAX_TABLE_ROWS), 0, -1):
        columns = select_top_columns(replace(summary, columns=columns_without_centres), column_count)
        if sum(estimate_printed_height(run, column) for column in columns) <= max_height:
            break
    return columns


def _render_outcome(run: Run, outcome: OutcomeSummary, cluster: int) -> Markup:
    estimate, interval = format_outcome_estimates(run, outcome)[cluster]
    title = format_outcome_title(run, outcome)
    title = title if len(title) <= 24 else "Outcome"
    return render_tag("p", f"{title}: ", render_tag("b", estimate), f" ({interval})" if interval else "", class_="note")


def _format_cluster_title(run: Run, card: ClusterCard) -> str:
    return truncate_text(run.format_cluster_title(card.cluster), 80 if run.fit.k <= _MAX_NAMED_CLUSTERS else 60)


def _describe_card_statistics(run: Run, card: ClusterCard, outcomes: list[OutcomeSummary]) -> list[str]:
    """Return phrases for the top statistics of `card`; the more clusters, the fewer phrases."""
    max_count = max(0, 2 - (run.fit.k - 1 + len(outcomes)) // 3)
    return [card.describe_statistic(statistic) for statistic in card.statistics[:max_count]]


def _estimate_card_height(run: Run, card: ClusterCard, outcomes: list[OutcomeSummary]) -> float:
    """Estimate the printed height of `card`, in table rows."""
    note_line_count = len(outcomes) + _count_wrapped_lines(_describe_card_statistics(run, card, outcomes), 48)
    return 0.3 + 0.75 * _count_wrapped_lines([_format_cluster_title(run, card)], 27) + 0.72 * note_line_count


def _count_wrapped_lines(texts: Iterable[str], line_length: int) -> int:
    return sum(math.ceil(len(text) / line_length) for text in texts)


def _render_card(run: Run, card: ClusterCard, outcomes: list[OutcomeSummary]) -> Markup:
    return render_tag(
        "li",
        render_tag(
            "div", render_tag("b", _format_cluster_title(run, card)), render_tag("span", card.size, class_="quiet")
        ),
        *(_render_outcome(run, outcome, card.cluster) for outcome in outcomes),
        *(render_tag("p", phrase, class_="note") for phrase in _describe_card_statistics(run, card, outcomes)),
        style=f"--group:{get_cluster_colours(run)[card.cluster]}",
    )
