"""The slides on the clusters: an overview, one profile per cluster, and the outcomes."""

import math
from dataclasses import replace

import numpy as np

from robustkm.analysis.cluster_summary import ClusterSummary, SummaryLine
from robustkm.analysis.outcome import OutcomeSummary
from robustkm.analysis.rules import RuleSet
from robustkm.analysis.run import Run
from robustkm.views.cluster_cards import ClusterCard, rank_cluster_statistics, select_column_line
from robustkm.views.cluster_table import describe_cluster_table, select_top_columns
from robustkm.views.formatting import format_run_statistic, truncate_text
from robustkm.views.outcome_text import describe_outcome, format_outcome_estimates, format_outcome_title
from robustkm.views.palette import get_cluster_colours, get_effect_size_colour
from robustkm.views.rule_text import describe_cluster_rule, describe_rule_accuracy
from robustkm.views.slides.charts import ChartBar, add_bar_chart
from robustkm.views.slides.deck import BODY_RECT, MUTED_COLOUR, Deck, Slide, SlideParagraph
from robustkm.views.slides.tables import SlideTableCell, SlideTableHeader, add_table
from robustkm.views.slides.text_fitting import SlideRect, estimate_text_height

_MAX_CLUSTERS_PER_SLIDE = 9
_MAX_OVERVIEW_COLUMNS = 4
_MAX_PROFILE_LINES = 7


def add_overview_slides(
    deck: Deck, run: Run, summary: ClusterSummary, outcomes: list[OutcomeSummary], subtitle: str
) -> None:
    """Add the table of all clusters, over several slides if necessary."""
    outcomes, colours = outcomes[:1], get_cluster_colours(run)
    columns = select_top_columns(_drop_outcome_columns(summary, outcomes), _MAX_OVERVIEW_COLUMNS - len(outcomes))
    average = run.name_suggestions[0].average
    lines = [select_column_line(column, average, lambda values: np.ptp(np.nan_to_num(values))) for column in columns]
    headers = [SlideTableHeader("Group", 2.2, False), SlideTableHeader("Rows", 0.75), SlideTableHeader("Share", 0.65)]
    headers += [SlideTableHeader(_format_line_label(run, line, 44), 1.15) for line in lines]
    headers += [SlideTableHeader(format_outcome_title(run, outcome), 1.15) for outcome in outcomes]
    displayed_columns = [replace(column, lines=(line,)) for column, line in zip(columns, lines, strict=True)]
    cells = [
        [
            SlideTableCell(text, fill=_blend_with_white(get_effect_size_colour(line.get_effect_size(index))))
            for index, text in enumerate(format_run_statistic(run, line))
        ]
        for line in (summary.sizes, summary.size_fractions, *lines)
    ]
    for outcome in outcomes:
        *cluster_cells, overall = (
            SlideTableCell(estimate, bold=True) for estimate, _ in format_outcome_estimates(run, outcome)
        )
        cells.append([*cluster_cells, *([SlideTableCell("–")] if -1 in summary.clusters else []), overall])
    fractions = summary.size_fractions.values
    for indices in _paginate_clusters(len(summary.clusters)):
        slide = deck.add_content_slide("The groups at a glance", subtitle)
        border_colours = {index: colours[summary.clusters[index]] for index in indices}
        rows = [
            [
                SlideTableCell(
                    summary.titles[index], index in border_colours, border_colour=border_colours.get(index, "")
                ),
                *(column[index] for column in cells),
            ]
            for index in (*indices, len(summary.clusters))
        ]
        body_rect = add_table(slide, BODY_RECT._replace(width=750), headers, rows, header_height=52)
        rect = SlideRect(812, body_rect.top, 100, body_rect.height * len(indices) / len(rows))
        bars = [ChartBar(summary.titles[index], fractions[index], border_colours[index]) for index in indices]
        _add_chart_header(slide, rect, "Share of rows")
        add_bar_chart(slide, rect, "Share of rows", bars, fractions[:-1])
        slide.add_footnote(describe_cluster_table(summary, displayed_columns))


def add_cluster_slide(
    deck: Deck,
    run: Run,
    summary: ClusterSummary,
    card: ClusterCard,
    rules: RuleSet | None,
    outcomes: list[OutcomeSummary],
) -> None:
    """Add the slide with the profile, outcome and rule of the cluster of `card`."""
    cluster, colour = card.cluster, get_cluster_colours(run)[card.cluster]
    slide = deck.add_content_slide(run.format_cluster_title(cluster), card.size, colour)
    lines = rank_cluster_statistics(run, _drop_outcome_columns(summary, outcomes[:1]), cluster)[:_MAX_PROFILE_LINES]
    rows = []
    for line in lines:
        texts = format_run_statistic(run, line)
        rows.append(
            [
                SlideTableCell(_format_line_label(run, line, 70)),
                SlideTableCell(texts[cluster], True),
                SlideTableCell(texts[-1]),
            ]
        )
    headers = [
        SlideTableHeader("Profile", 2.7, False),
        SlideTableHeader("This group", 1),
        SlideTableHeader("All rows", 1),
    ]
    body_rect = add_table(slide, BODY_RECT._replace(width=440), headers, rows)
    rect = body_rect._replace(left=500, width=130)
    bars = [ChartBar(_format_line_label(run, line, 70), line.get_effect_size(cluster), colour) for line in lines]
    _add_chart_header(slide, rect, "← Lower", "Higher →")
    add_bar_chart(slide, rect, "Lower (−1) or higher (1) than the rest", bars, np.array([-1.0, 1.0]))
    descriptive_note = " * Not grouped by." if any(line.column not in run.features.names for line in lines) else ""
    slide.add_footnote(f"The longer a bar, the more the group stands out in that column.{descriptive_note}")

    panel_rect = SlideRect(656, BODY_RECT.top, 256, BODY_RECT.height)
    for outcome in outcomes[:1]:
        estimates = format_outcome_estimates(run, outcome)
        (estimate, interval), overall = estimates[cluster], estimates[-1][0]
        slide.add_panel(
            panel_rect._replace(height=140),
            colour,
            13,
            SlideParagraph(format_outcome_title(run, outcome), MUTED_COLOUR, bold=True),
            SlideParagraph(estimate, bold=True, font_scale=2),
            SlideParagraph(f"95% interval: {interval}" if interval else ""),
            SlideParagraph(f"All rows: {overall}"),
        )
        panel_rect = panel_rect._replace(top=panel_rect.top + 150, height=panel_rect.height - 150)
    rule = describe_cluster_rule(run, rules, cluster) if rules and rules.is_accurate else describe_rule_accuracy(rules)
    required_height = estimate_text_height(["Who belongs", rule], 17, panel_rect.width - 32) + 28
    panel_rect = panel_rect._replace(height=min(panel_rect.height, required_height))
    slide.add_panel(
        panel_rect, colour, 17, SlideParagraph("Who belongs", MUTED_COLOUR, bold=True), SlideParagraph(rule)
    )


def add_outcome_slides(deck: Deck, run: Run, outcome: OutcomeSummary) -> None:
    """Add the table and bar chart of `outcome` by cluster, over several slides if necessary."""
    title, texts = format_outcome_title(run, outcome), format_outcome_estimates(run, outcome)
    titles, colours = [*map(run.format_cluster_title, range(run.fit.k)), "All rows"], get_cluster_colours(run)
    headers = [
        SlideTableHeader("Group", 2.6, False),
        SlideTableHeader("Mean" if outcome.category is None else "Rate", 0.9),
        SlideTableHeader("95% interval", 1.6),
    ]
    for page_clusters in _paginate_clusters(run.fit.k):
        slide, indices = deck.add_content_slide(title, describe_outcome(run, outcome)), [*page_clusters, -1]
        rows = [
            [
                SlideTableCell(titles[cluster], cluster >= 0, border_colour=colours[cluster] if cluster >= 0 else ""),
                SlideTableCell(texts[cluster][0], bold=True),
                SlideTableCell(texts[cluster][1]),
            ]
            for cluster in indices
        ]
        body_rect = add_table(slide, BODY_RECT._replace(width=520), headers, rows)
        bars = [ChartBar(titles[cluster], outcome.estimates[cluster], colours[cluster]) for cluster in indices]
        axis_values = np.concatenate([outcome.estimates, outcome.low, outcome.high])
        intervals = outcome.low[indices], outcome.high[indices]
        add_bar_chart(slide, body_rect._replace(left=588, width=324), title, bars, axis_values, intervals)
        slide.add_footnote("The line on each bar is its 95% interval. This column was not grouped by.")


def _blend_with_white(rgba: str) -> str:
    *channels, opacity = map(float, rgba.strip("rgba()").split(","))
    return "#" + bytes(round(255 + (channel - 255) * opacity) for channel in channels).hex()


def _drop_outcome_columns(summary: ClusterSummary, outcomes: list[OutcomeSummary]) -> ClusterSummary:
    """Return `summary` without the columns of `outcomes`, which are displayed separately."""
    names = [outcome.column for outcome in outcomes]
    return replace(summary, columns=tuple(column for column in summary.columns if column.name not in names))


def _paginate_clusters(cluster_count: int) -> list[list[int]]:
    return [
        page.tolist()
        for page in np.array_split(np.arange(cluster_count), math.ceil(cluster_count / _MAX_CLUSTERS_PER_SLIDE))
    ]


def _format_line_label(run: Run, line: SummaryLine, max_length: int) -> str:
    name = truncate_text(run.get_column_label(line.column), max_length).replace("_", " ")
    marker = "" if line.column in run.features.names else "*"
    suffix = f" ({line.statistic})" if line.category is None else f": {truncate_text(line.category, 24)}"
    return f"{name}{suffix}{marker}"


def _add_chart_header(slide: Slide, chart_rect: SlideRect, *labels: str) -> None:
    width = chart_rect.width / len(labels)
    for index, text in enumerate(labels):
        rect = SlideRect(chart_rect.left + index * (width + 6), chart_rect.top - 17, width, 15)
        slide.add_text(rect, 12, SlideParagraph(text, MUTED_COLOUR, bold=True))
