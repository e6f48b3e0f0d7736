"""The sections of the report that follow the front page."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from markupsafe import Markup

from robustkm.analysis.cluster_summary import ClusterSummary
from robustkm.analysis.column_advice import find_suspected_sentinel
from robustkm.analysis.outlier_scores import rank_outliers
from robustkm.analysis.rules import fit_rule_set
from robustkm.analysis.run import Run
from robustkm.utils.text import format_count
from robustkm.views.cluster_table import describe_cluster_table, render_cluster_table
from robustkm.views.markup import render_tag
from robustkm.views.methods_text import describe_methods
from robustkm.views.outlier_ranking import OUTLIER_SCORE_NOTE, build_outlier_score_table, select_listed_rows
from robustkm.views.rule_text import EMPTY_CELLS_NOTE, describe_cluster_rule, describe_rule_accuracy
from robustkm.views.verdict import Verdict

_MAX_LISTED_OUTLIERS = 25
_TARGET_LISTED_ROWS = 8


def render_statistics_section(run: Run, summary: ClusterSummary, only_centres: bool) -> Markup:
    """Return the full summary table, or with `only_centres` the lines that the front page omits."""
    title, columns = "The groups in figures", list(summary.columns)
    if only_centres:
        title = "The groups' centres"
        columns = [replace(column, lines=column.lines[-1:]) for column in columns if column.lines[-1].is_centre]
    if not columns:
        return Markup()
    note = render_tag("p", describe_cluster_table(summary, columns), class_="note")
    return render_tag("section", render_tag("h2", title), note, render_cluster_table(run, summary, columns))


def render_rules_section(run: Run) -> Markup:
    if not (rules := fit_rule_set(run)):
        return Markup()
    introduction = render_tag("p", describe_rule_accuracy(rules), f" {EMPTY_CELLS_NOTE}" if rules.is_accurate else "")
    entries = (
        (run.format_cluster_title(cluster), describe_cluster_rule(run, rules, cluster)) for cluster in range(run.fit.k)
    )
    rule_table = _render_text_table(["Group", "Rule"], entries) if rules.is_accurate else Markup()
    return render_tag(
        "section", render_tag("h2", "Who belongs in each group"), introduction, rule_table, class_="rules"
    )


def render_validation_section(verdict: Verdict) -> Markup:
    checks = (
        render_tag("div", render_tag("h3", check.title), render_tag("p", check.text), class_=f"point {check.tone}")
        for check in verdict.checks
    )
    return render_tag("section", render_tag("h2", "How far to trust them"), render_tag("div", *checks, class_="points"))


def render_player_section(run: Run, baseline_run: Run | None) -> Markup:
    baseline_note = " On the left is what you would get with no outlier handling." if baseline_run else ""
    return render_tag(
        "section",
        render_tag("h2", "How they were found"),
        render_tag("p", f"Press Play to watch each step.{baseline_note}", class_="quiet screen-only"),
        render_tag("noscript", "The picture needs JavaScript. Open this file in a web browser."),
        render_tag("div", id="player", **{"data-keys": "on-focus"}),
        class_="whole",
    )


def render_outlier_section(run: Run) -> Markup:
    ranking, outlier_rows = rank_outliers(run.features, run.fit), np.flatnonzero(run.fit.outlier_mask)
    rows = select_listed_rows(run, ranking, _MAX_LISTED_OUTLIERS, max(_TARGET_LISTED_ROWS - len(outlier_rows), 3))
    score_table = build_outlier_score_table(run, ranking, rows)
    introduction = [OUTLIER_SCORE_NOTE]
    if len(outlier_rows):
        introduction.append("✕ marks the rows that the centres leave out, which are listed first.")
    if not np.isin(outlier_rows, rows).all():
        introduction.append(f"The labelled table has all {len(outlier_rows):,} of those.")
    if cellwise_outlier_count := run.fit.cellwise_outlier_count:
        introduction.append(
            f"In other rows, the centres pass over {format_count(cellwise_outlier_count, 'milder value')}."
        )
    entries = (
        (name, cluster_title, f"{score:.1f}{' ✕' if is_outlier else ''}", explanation)
        for name, cluster_title, score, is_outlier, explanation in score_table.itertuples(index=False)
    )
    row_table = _render_text_table(["Row", "Group", "Unusualness", "Why"], entries)
    return render_tag(
        "section", render_tag("h2", "The most unusual rows"), render_tag("p", " ".join(introduction)), row_table
    )


def render_data_section(run: Run) -> Markup:
    """Return all of the dashboard's notes on how the file was read and preprocessed."""
    table = run.table
    question_texts = (question.text for question in table.questions)
    notes = [table.summary, *table.notes, run.account, *run.features.notes, *question_texts]
    if sentinel := find_suspected_sentinel(table, run.features):
        notes.append(sentinel.text)
    return render_tag("section", render_tag("h2", "The data"), _render_bullet_list(notes))


def render_methods_section(run: Run) -> Markup:
    return render_tag(
        "section",
        render_tag("h2", "Methods"),
        render_tag("p", describe_methods(run)),
        _render_bullet_list(run.fit.notes),
        render_tag(
            "details",
            render_tag("summary", "Every setting, as in a saved settings file"),
            render_tag("pre", run.settings.to_json()),
            class_="screen-only",
        ),
    )


def _render_bullet_list(notes: Iterable[str]) -> Markup:
    return render_tag("ul", *(render_tag("li", note) for note in notes if note))


def _render_text_table(header: list[str], rows: Iterable[Iterable[str]]) -> Markup:
    head = render_tag("thead", render_tag("tr", *(render_tag("th", title, scope="col") for title in header)))
    body = render_tag("tbody", *(render_tag("tr", *(render_tag("td", cell) for cell in row)) for row in rows))
    return render_tag("div", render_tag("table", head, body), class_="listing")
