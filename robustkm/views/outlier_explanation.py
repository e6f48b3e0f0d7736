"""Plain-text explanation of one row: its outlier status, the reason and its influence."""

from dataclasses import dataclass

import numpy as np

from robustkm.analysis.outlier_explanations import (
    RowOverride,
    RowStatus,
    compute_row_influence,
    explain_outlier_scores,
    get_assigned_or_nearest_cluster,
    get_row_override,
    get_row_status,
    run_reference_detectors,
)
from robustkm.analysis.outlier_scores import OutlierRanking
from robustkm.analysis.run import Run
from robustkm.engine.problem import MANUAL_EXCLUSION_RULE
from robustkm.engine.replay import find_first_cellwise_outlier_steps, find_first_flagged_steps
from robustkm.fit import OutlierEvidence
from robustkm.views.formatting import format_distinct_pair, format_feature_value
from robustkm.views.outlier_ranking import describe_ranked_rows
from robustkm.views.outlier_reasons import describe_outlier_evidence
from robustkm.views.suspect_batches import get_suspects

_MAX_LISTED_VALUES = 4


@dataclass(frozen=True)
class DetectorExplanation:
    """The status that one detector would give the row, and the reason."""

    method: str
    status: RowStatus
    reason: str


@dataclass(frozen=True)
class RowExplanation:
    """The explanation of one row. A text field is empty if it does not apply."""

    name: str
    location: str  # row number and cluster
    status: RowStatus
    override: RowOverride | None
    score_text: str  # outlier score, rank and anomalous values
    reason: str  # why the row was flagged
    step_text: str  # the iteration at which it was flagged
    influence_text: str
    detector_results: tuple[DetectorExplanation, ...]
    columns: tuple[str, ...]  # most informative first
    values: tuple[tuple[str, str, str], ...]  # (column, value, centre), farthest first


def build_row_explanation(run: Run, ranking: OutlierRanking, row: int) -> RowExplanation:
    """Return the explanation of the feature matrix row `row`."""
    status, evidence = get_row_status(run.fit, row)
    table_index = int(run.features.rows[row])
    override, name = get_row_override(run.settings, table_index), run.get_row_names(np.array([row]))[0]
    row_prefix = "" if name == f"Row {table_index + 1}" else f"Row {table_index + 1:,}, "
    cluster = int(run.fit.labels[row])
    cluster_text = f"in group {run.format_cluster_title(cluster)}" if cluster >= 0 else "in no group"
    [anomaly] = explain_outlier_scores(run.features, run.fit, ranking.scorer, np.array([row]))
    flagged_columns = _get_error_columns(run, table_index) + (evidence.columns[:1].tolist() if evidence else [])
    informative_columns = [run.features.names[j] for j in dict.fromkeys((*flagged_columns, *anomaly.columns)) if j >= 0]
    reason = describe_flag_reason(run, status, evidence) if evidence else ""
    return RowExplanation(
        name,
        f"{row_prefix}{cluster_text}" if row_prefix else f"I{cluster_text[1:]}",
        status,
        override,
        _describe_score(run, ranking, row, reason),
        "" if override else reason,
        _describe_flag_step(run, status, evidence) if evidence else "",
        _describe_influence(run, row),
        tuple(
            DetectorExplanation(
                result.detector.rule[0].upper() + result.detector.rule[1:],
                result.status,
                describe_flag_reason(run, result.status, result.evidence) if result.evidence else "",
            )
            for result in run_reference_detectors(run, row)
        ),
        tuple(informative_columns),
        _format_farthest_values(run, row),
    )


def _format_farthest_values(run: Run, row: int) -> tuple[tuple[str, str, str], ...]:
    features, values = run.features, run.features.values[row]
    centre = run.fit.centres[get_assigned_or_nearest_cluster(run, row)]
    deviations = np.abs(values - centre) / run.fit.metric.scale
    deviations = np.where(features.categorical, values != centre, deviations)
    return tuple(
        (
            run.get_column_label(column.name),
            format_feature_value(column, values[index], 7),
            format_feature_value(column, centre[index]),
        )
        for index in np.argsort(-deviations, kind="stable")[:_MAX_LISTED_VALUES]
        for column in [features.columns[index]]
    )


def describe_flag_reason(run: Run, status: RowStatus, evidence: OutlierEvidence) -> str:
    """Return the sentences that explain `evidence` on one row."""
    sentences = describe_outlier_evidence(run.features, evidence, run.fit, is_rowwise=status == "outlier row")
    if len(sentences) > 3:
        sentences[2:] = [f"{len(sentences) - 2} more of its values are outside their fences"]
    return _end_sentence(". ".join(sentences))


def _end_sentence(text: str) -> str:
    return text if text.endswith("?") else f"{text}."


def _get_error_columns(run: Run, table_index: int) -> list[int]:
    """Return the feature indices of the row's likely errors, most suspect first."""
    errors = get_suspects(run).likely_errors
    names = (errors.column_names[column] for column in errors.columns[errors.rows == table_index])
    return [run.features.names.index(name) for name in names if name in run.features.names]


def _describe_score(run: Run, ranking: OutlierRanking, row: int, flag_reason: str) -> str:
    """Return the row's score, rank and anomalies, without repeating `flag_reason`."""
    score, row_count = ranking.scores[row], len(ranking.scores)
    rank = 1 + np.count_nonzero(ranking.scores > score)
    [reason] = describe_ranked_rows(run, ranking, np.array([row]))
    reason = reason.removeprefix(flag_reason.removesuffix(".")).removeprefix(". ")
    return f"{score:,.1f} (number {rank:,} of {row_count:,})." + (f" {_end_sentence(reason)}" if reason else "")


def _describe_flag_step(run: Run, status: RowStatus, evidence: OutlierEvidence) -> str:
    fit = run.fit
    if evidence.rule == MANUAL_EXCLUSION_RULE:
        return ""
    if evidence.rows[0] in fit.dropped_rows:
        return "It was set aside before the groups were formed."
    if not fit.steps:
        return "Flagged while grouping; this method has no steps."
    if status == "outlier row":
        return f"First flagged at step {find_first_flagged_steps(fit, evidence.rows)[0]} of {len(fit.steps)}."
    steps = find_first_cellwise_outlier_steps(run.features.observed, fit, evidence.rows, evidence.columns)
    return f"First set aside at step {steps.min()} of {len(fit.steps)}."


def _describe_influence(run: Run, row: int) -> str:
    influence = compute_row_influence(run, row)
    if influence is None:
        return ""
    column = run.features.columns[influence.column]
    actual_centre, alternative_centre = format_distinct_pair(column, influence.centre, influence.alternative_centre)
    cluster_text = "its group's" if run.fit.labels[row] >= 0 else "the nearest group's"
    if actual_centre == alternative_centre:
        return f"It makes no visible difference to {cluster_text} centre."
    value = format_feature_value(column, run.features.values[row, influence.column], 7)
    if influence.is_included:
        effect = f"moves {cluster_text} centre from {alternative_centre} to {actual_centre}"
    else:
        effect = f"would have pulled {cluster_text} centre from {actual_centre} to {alternative_centre}"
    return f"Its {run.get_column_label(column.name)} of {value} {effect}."
