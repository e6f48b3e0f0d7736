"""Plain-text descriptions of the highest-scoring rows and of the outliers' share of totals."""

from functools import cache

import numpy as np
import pandas as pd

from robustkm.analysis.outlier_explanations import (
    ScoreExplanation,
    compute_fractions_of_totals,
    explain_outlier_scores,
    find_straightlining_rows,
    get_row_status,
)
from robustkm.analysis.outlier_scores import OutlierRanking
from robustkm.analysis.run import Run
from robustkm.data.statistics import to_float_array
from robustkm.engine.prefilter import LIKELY_ERROR_RULE
from robustkm.engine.problem import MANUAL_EXCLUSION_RULE
from robustkm.utils.arrays import EMPTY_INDICES, FloatArray, IntArray
from robustkm.utils.text import format_count, format_list
from robustkm.views.formatting import (
    format_feature_value,
    format_percent,
    format_reference_value,
    quote_survey_question,
    truncate_text,
)
from robustkm.views.outlier_reasons import describe_outlier_evidence

OUTLIER_SCORE_NOTE = (
    "Unusualness is how far a row lies from the usual rows. A typical row has 1, and a suspect cell adds to it."
)
_MIN_NOTABLE_SCORE = 1.25
_MAX_STRAIGHT_LINING_ROWS = 20  # listed rows that give the same answer to every question
_MIN_TOTAL_FRACTION_RATIO = 2.5  # the outliers' fraction of a total over their fraction of the rows
_MAX_ORDINAL_RANK = 20  # beyond "the 20th highest", a percentile is more informative


def describe_outlier_totals(run: Run, skipped_rows: IntArray = EMPTY_INDICES) -> str:
    """Describe the number of outliers and any column totals to which they contribute heavily.

    Return "" if there are no outliers other than `skipped_rows`.
    """
    outlier_mask = run.fit.outlier_mask.copy()
    outlier_mask[skipped_rows] = False
    if not (outlier_count := int(outlier_mask.sum())):
        return ""
    excluded_count = len(run.features.find_row_indices(run.settings.exclude_rows))
    count_parts = (
        [format_count(outlier_count - excluded_count, "outlier row")] if outlier_count > excluded_count else []
    )
    count_parts += [f"{format_count(excluded_count, 'row')} that you excluded"] if excluded_count else []
    text = f"{format_list(count_parts)} ({format_percent(outlier_mask.mean())} of the rows)"
    fractions = compute_fractions_of_totals(run, outlier_mask)
    top_columns = sorted(fractions, key=fractions.__getitem__, reverse=True)[:3]
    min_fraction = _MIN_TOTAL_FRACTION_RATIO * outlier_mask.mean()
    total_parts = [
        f"{format_percent(fractions[name])} of all {_format_column_name(run, name)}"
        for name in top_columns
        if fractions[name] >= min_fraction
    ]
    is_singular = outlier_count == 1
    if not total_parts:
        return f"{text} {'is' if is_singular else 'are'} not counted in the groups' centres."
    return (
        f"{text} {'holds' if is_singular else 'hold'} {format_list(total_parts)}. "
        f"{'It is' if is_singular else 'They are'} not counted in the groups' centres."
    )


def select_listed_rows(
    run: Run, ranking: OutlierRanking, max_outliers: int, max_inliers: int, skipped_rows: IntArray = EMPTY_INDICES
) -> IntArray:
    """Return the top outliers, the top inliers, and then any straight-lining rows.

    Each part is sorted by descending outlier score. `skipped_rows` are outliers that are omitted.
    """
    outlier_count = int(run.fit.outlier_mask.sum())
    rows = ranking.get_top_rows(outlier_count + max_inliers)
    rows, outlier_count = rows[~np.isin(rows, skipped_rows)], outlier_count - len(skipped_rows)
    rows = np.delete(rows, slice(min(max_outliers, outlier_count), outlier_count))
    straight_lining_rows = np.setdiff1d(find_straightlining_rows(run.features)[0], rows)
    order = np.argsort(-ranking.scores[straight_lining_rows], kind="stable")
    return np.append(rows, straight_lining_rows[order[:_MAX_STRAIGHT_LINING_ROWS]])


def build_outlier_score_table(run: Run, ranking: OutlierRanking, rows: IntArray) -> pd.DataFrame:
    """Return the columns Name, Group, Unusualness, Outlier and Why, indexed by `rows`."""
    fit, explanations = run.fit, describe_ranked_rows(run, ranking, rows)
    columns = {
        "Name": run.get_row_names(rows),
        "Group": [run.format_cluster_title(cluster) for cluster in fit.labels[rows].tolist()],
        "Unusualness": ranking.scores[rows],
        "Outlier": fit.outlier_mask[rows],
        "Why": explanations,
    }
    return pd.DataFrame(columns, index=rows)


def describe_ranked_rows(run: Run, ranking: OutlierRanking, rows: IntArray) -> list[str]:
    """Return one sentence per row, in original units and without a full stop.

    An outlier row gets the reason for which it was flagged, if that reason refers to its values or the user excluded
    it.
    """
    features, (straight_lining_rows, question_columns) = run.features, find_straightlining_rows(run.features)

    @cache
    def get_sorted_values(column_index: int) -> FloatArray:
        """Return a column's sorted values in feature matrix units, including unassigned rows."""
        column = features.columns[column_index]
        if column.categories is not None:
            return np.sort(features.values[:, column_index])
        values = to_float_array(run.table.frame[column.name])
        return np.sort(column.transform(values[~np.isnan(values)]))

    def describe_flag_reason(row: int) -> str:
        status, evidence = get_row_status(run.fit, row)
        if status != "outlier row" or not evidence:
            return ""
        is_specific = evidence.columns[0] >= 0 or evidence.rule in (MANUAL_EXCLUSION_RULE, LIKELY_ERROR_RULE)
        return describe_outlier_evidence(features, evidence, run.fit)[0] if is_specific else ""

    def describe_straight_lining(row: int) -> str:
        if row not in straight_lining_rows:
            return ""
        answer = format_feature_value(features.columns[question_columns[0]], features.values[row, question_columns[0]])
        return f"Gave the same answer, {answer}, to all {len(question_columns)} questions"

    def describe_anomaly(row: int, anomaly: ScoreExplanation) -> str:
        values = features.values[row]
        cell_texts = [
            f"{_format_column_name(run, features.names[j])} = {format_feature_value(features.columns[j], values[j], 7)}"
            for j in anomaly.columns
        ]
        column_index = anomaly.columns[0]
        column, value = features.columns[column_index], values[column_index]
        is_categorical = column.categories or column.format.kind == "yes-no"
        is_typical = ranking.scores[row] < _MIN_NOTABLE_SCORE
        if anomaly.kind == "mix" or (is_typical and len(features.columns) == 1):
            return "Nothing in it stands out" if is_typical else f"A rare mix of {format_list(cell_texts)}"
        if anomaly.kind == "pair":
            if is_categorical:
                expected_text = format_feature_value(column, anomaly.expected)
                return f"{cell_texts[0]} is rare for {cell_texts[1]}; such rows mostly have {expected_text}"
            side = "high" if value > anomaly.expected else "low"
            expected_text = format_reference_value(column, anomaly.expected, value)
            return f"{cell_texts[0]} is {side} for {cell_texts[1]}; such rows have about {expected_text}"
        sorted_values = get_sorted_values(column_index)
        below_count, at_most_count = sorted_values.searchsorted(value), sorted_values.searchsorted(value, side="right")
        if is_categorical:
            return (
                f"{cell_texts[0]} is rare: {at_most_count - below_count:,} of {format_count(len(sorted_values), 'row')}"
            )
        middle_values = sorted_values[[(len(sorted_values) - 1) // 2, len(sorted_values) // 2]]
        original_median = column.inverse_transform(middle_values).mean()
        median = float(column.transform(np.asarray(original_median)))
        above_count = len(sorted_values) - at_most_count
        side, less_extreme_count, more_extreme_count = (
            ("high", below_count, above_count) if value > median else ("low", above_count, below_count)
        )
        rank_text = f"{side}er than in {format_percent(less_extreme_count / len(sorted_values))} of rows"
        if more_extreme_count + at_most_count - below_count <= _MAX_ORDINAL_RANK:
            tie_prefix = "joint " if at_most_count - below_count > 1 else ""
            rank_text = f"the {tie_prefix}{_format_ordinal_prefix(more_extreme_count + 1)}{side}est"
        return f"{cell_texts[0]} is {rank_text}; the median is {format_feature_value(column, median)}"

    anomalies = explain_outlier_scores(features, run.fit, ranking.scorer, rows)
    return [
        ". ".join(filter(None, [describe_flag_reason(row), describe_straight_lining(row)])).replace("?. ", "? ")
        or describe_anomaly(row, anomaly)
        for row, anomaly in zip(rows.tolist(), anomalies, strict=True)
    ]


def _format_ordinal_prefix(rank: int) -> str:
    return {1: "", 2: "2nd ", 3: "3rd "}.get(rank, f"{rank}th ")


def _format_column_name(run: Run, column: str) -> str:
    return truncate_text(quote_survey_question(run.get_column_label(column)), 50)
