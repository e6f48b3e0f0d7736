"""The text summary that the commands print."""

from itertools import groupby
from pathlib import Path

from robustkm.analysis.cluster_summary import SummaryLine, build_cluster_summary
from robustkm.analysis.column_advice import find_suspected_sentinel, get_column_advice
from robustkm.analysis.outcome import summarise_outcomes
from robustkm.analysis.run import Run
from robustkm.analysis.validation import ValidationResult
from robustkm.cli.reading import format_changed_flags
from robustkm.data.table import Table
from robustkm.persistence.predict import summarise_predicted_clusters
from robustkm.persistence.transitions import Transitions
from robustkm.profiling.column_selection import select_feature_columns
from robustkm.settings import Settings
from robustkm.settings.declarations import collect_declarations, replace_by_path
from robustkm.transforms.aggregation.rfm import build_rfm_example, describe_rfm_options
from robustkm.utils.text import format_count, format_list
from robustkm.views import transitions as view
from robustkm.views.export.reproduce import format_setting_arguments, join_shell_arguments
from robustkm.views.export.row_results import RowResults
from robustkm.views.export.tables import build_centres_table
from robustkm.views.formatting import format_run_statistic, format_statistic, truncate_text
from robustkm.views.k_selection_text import describe_k_selection
from robustkm.views.outcome_text import describe_outcome, format_outcome_estimates, format_outcome_title
from robustkm.views.verdict import build_verdict

_MAX_SUMMARY_COLUMNS = 4


def describe_written_files(contents: dict[Path, bytes]) -> str:
    """Return a sentence that lists the paths in `contents`."""
    if not contents:
        return "Nothing was written. Add -o OUT.csv to save the labelled table."
    return f"Wrote {format_list(map(str, contents))}."


def format_transaction_lines(table: Table) -> list[str]:
    """Return the four transaction options with their flags, and an example for one customer."""
    if not (example := build_rfm_example(table)):
        return []
    choices = describe_rfm_options(table).items()
    return [
        "",
        *(f"{title + ':':<10}{description}  (--{title.lower()})" for title, description in choices),
        f"For example, {example.customer}:",
        *(f"  {line}" for line in example.lines.to_string(index=False).splitlines()),
        *(f"  {name}: {value}, {derivation}" for name, (value, derivation) in example.aggregates.items()),
    ]


def format_cluster_lines(row_results: RowResults, method_title: str) -> list[str]:
    """Return a text table of cluster sizes and means.

    It shows the most discriminating columns of a run, or the first columns of a saved model.
    """
    features, cluster_counts = row_results.features, build_centres_table(row_results).iloc[:, 2:4].to_numpy()
    if run := row_results.run:
        table = build_cluster_summary(run, run.settings.summarise_outliers)
        statistics = [
            max(column.lines, key=lambda statistic: statistic.category is not None and statistic.values[-1])
            for column in table.columns
            if column.is_feature
        ]
        texts_by_column = {
            _format_statistic_title(statistic): format_run_statistic(run, statistic)
            for statistic in statistics[:_MAX_SUMMARY_COLUMNS]
        }
    else:
        all_statistics = summarise_predicted_clusters(row_results.model_result)[2:] if row_results.model_result else []
        texts_by_column = {
            _format_statistic_title(statistic): format_statistic(row_results.table, statistic)
            for statistic in _select_leading_statistics(all_statistics)
        }
    rows = [["Group", "Rows", "Outliers", *(truncate_text(name, 20) for name in texts_by_column)]]
    for cluster, name in enumerate(row_results.names):
        counts = (f"{count:,}" for count in cluster_counts[cluster])
        values = (truncate_text(texts[cluster], 20) for texts in texts_by_column.values())
        rows.append([truncate_text(f"{cluster + 1} · {name}", 44), *counts, *values])
    cluster_count_text = format_count(len(row_results.names), "group")
    column_list = format_list(features.names, max_items=8)
    return ["", f"{method_title}: {cluster_count_text} by {column_list}, with their means.", *_align_columns(rows), ""]


def format_transition_lines(transitions: Transitions) -> list[str]:
    """Return the transition matrix, and the clusters' previous and current sizes and means."""
    transition_rows = [[truncate_text(name, 44), *cells] for name, *cells in view.format_transition_rows(transitions)]
    header = ["From", *(f"To {cluster + 1}" for cluster in range(transitions.k)), "Left", "All then"]
    previous_statistics = summarise_predicted_clusters(transitions.earlier)
    current_statistics = summarise_predicted_clusters(transitions.later)
    columns = [
        ["Then → now", *(truncate_text(name, 44) for name in view.format_cluster_titles(transitions.later)), "All rows"]
    ]
    for statistic in (current_statistics[0], *_select_leading_statistics(current_statistics[2:])):
        old, new = (
            format_statistic(transitions.later.table, version)
            for version in (previous_statistics[current_statistics.index(statistic)], statistic)
        )
        changes = (f"{old_text} → {new_text}" for old_text, new_text in zip(old, new, strict=True))
        columns.append([truncate_text(_format_statistic_title(statistic), 20) or "Rows", *changes])
    statistics_table = _align_columns([list(row) for row in zip(*columns, strict=True)])
    transition_table = _align_columns([header, *transition_rows])
    return [
        "",
        view.describe_transition_counts(transitions),
        *view.describe_transition_details(transitions),
        "",
        *transition_table,
        "",
        *statistics_table,
        "",
    ]


def _select_leading_statistics(statistics: list[SummaryLine]) -> list[SummaryLine]:
    """Return, for each of the first columns, its mean or the fraction of its most frequent value."""
    by_column = (column_statistics for _, column_statistics in groupby(statistics, lambda statistic: statistic.column))
    selected = [
        max(column_statistics, key=lambda statistic: statistic.category is not None and statistic.values[-1])
        for column_statistics in by_column
    ]
    return selected[:_MAX_SUMMARY_COLUMNS]


def _format_statistic_title(statistic: SummaryLine) -> str:
    return f"{statistic.column} {statistic.category or ''}".strip()


def _align_columns(rows: list[list[str]]) -> list[str]:
    title_width, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return [
        "  ".join(["", title.ljust(title_width), *map(str.rjust, cells, widths, strict=True)]).rstrip()
        for title, *cells in rows
    ]


def format_verdict_lines(run: Run, validation: ValidationResult) -> list[str]:
    """Return the verdict on `run`, worded as on the Groups page."""
    verdict = build_verdict(run, validation)
    check_lines = (f"  {check.title}: {check.text}" for check in verdict.checks)
    return [verdict.headline, *check_lines, describe_k_selection(run, validation), verdict.next_step, ""]


def format_outcome_lines(run: Run) -> list[str]:
    """Return each outcome's value per cluster, with its 95% confidence interval."""
    lines = []
    for outcome in summarise_outcomes(run):
        titles = *map(run.format_cluster_title, range(run.fit.k)), "All rows"
        lines.append(f"{format_outcome_title(run, outcome)}, with its 95% interval:")
        for title, (estimate, interval) in zip(titles, format_outcome_estimates(run, outcome), strict=True):
            lines.append(f"  {title}: {estimate}" + (f" ({interval})" if interval else ""))
        lines += [describe_outcome(run, outcome), ""]
    return lines


def format_advice_lines(run: Run) -> list[str]:
    """Return the suggested changes to the columns, each with its flags."""
    lines = []
    for advice in get_column_advice(run):
        suggested_settings = replace_by_path(run.settings, advice.setting_values)
        flags = format_changed_flags(run.settings.reading, suggested_settings.reading)
        if (outcome := suggested_settings.preparation.outcome) != run.settings.preparation.outcome:
            flags = join_shell_arguments(["--outcome", str(outcome)])
        elif suggested_settings.reading == run.settings.reading:
            columns = tuple(select_feature_columns(run.table, suggested_settings.preparation))
            flags = join_shell_arguments(
                format_setting_arguments(collect_declarations(Settings)["preparation.columns"], columns) or []
            )
        if not run.table.options.pattern:
            text = "" if advice.text in run.table.notes else f"{advice.text} "
            lines.append(f"{text}{advice.button_label}: {flags}")
    return lines


def format_sentinel_lines(run: Run) -> list[str]:
    """Describe a suspected sentinel value, with the flags that declare it missing or real."""
    if not (sentinel_value := find_suspected_sentinel(run.table, run.features)):
        return []
    reading = run.settings.reading
    question = sentinel_value.build_question(reading)
    missing_flags, real_value_flags = (
        format_changed_flags(reading, question.answer(reading, choice)) for choice in question.choices
    )
    return [f"{sentinel_value.text} If so, add {missing_flags}", f"If it is a real value, add {real_value_flags}"]
