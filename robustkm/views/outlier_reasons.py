"""Sentences, in original units, that explain why a row or a value was flagged."""

from collections.abc import Iterable

import numpy as np

from robustkm.engine.prefilter import LIKELY_ERROR_RULE, PREFILTER_RULE
from robustkm.engine.problem import MANUAL_EXCLUSION_RULE
from robustkm.features import Features
from robustkm.fit import Fit, OutlierEvidence
from robustkm.persistence.predict import Prediction
from robustkm.views.formatting import format_distinct_pair, format_feature_value, format_number, format_reference_value
from robustkm.views.suspect_text import describe_error_rows


def describe_outlier_evidence(
    features: Features, evidence: OutlierEvidence, result: Fit | Prediction, is_rowwise: bool = True
) -> list[str]:
    """Return one sentence per entry of `evidence`.

    `is_rowwise` is true for outlier rows and false for cellwise outliers.
    """

    if evidence.rule == LIKELY_ERROR_RULE:
        return describe_error_rows(features, evidence.rows)

    def format_cell(row: int, column_index: int) -> str:
        column = features.columns[column_index]
        return f"{column.name} = {format_feature_value(column, features.values[row, column_index], 7)}"

    def describe_entry(row: int, measure: float, limit: float, column_index: int) -> str:
        column = features.columns[column_index]
        if evidence.rule == MANUAL_EXCLUSION_RULE:
            return "Excluded by you"
        if evidence.rule == PREFILTER_RULE:
            centre = format_reference_value(
                column, result.centres[result.labels[row], column_index], features.values[row, column_index]
            )
            return (
                f"Far from every group, most of all in {format_cell(row, column_index)}; "
                f"its group's centre is about {centre}"
            )
        if np.isnan(measure):
            return f"Flagged by {evidence.rule}"
        if evidence.is_score_based:
            return f"Its {evidence.rule} score of {format_number(measure)} is past the limit, {format_number(limit)}"
        side = "above" if measure > limit else "below"
        fence = f"{'outer ' if is_rowwise else ''}{evidence.rule} fence"
        limit_text = format_distinct_pair(column, limit, measure)[0]
        return f"{format_cell(row, column_index)} is {side} its {fence} of {limit_text}"

    arrays = evidence.rows, evidence.measurements, evidence.thresholds, evidence.columns
    return [describe_entry(*entry) for entry in zip(*(array.tolist() for array in arrays), strict=True)]


def describe_outlier_rows(
    features: Features, evidence_list: Iterable[OutlierEvidence], result: Fit | Prediction
) -> dict[int, str]:
    """Return the reason for each row in `evidence_list`, keyed by its index in the feature matrix."""
    return {
        row: reason
        for evidence in evidence_list
        for row, reason in zip(
            evidence.rows.tolist(), describe_outlier_evidence(features, evidence, result), strict=True
        )
    }
