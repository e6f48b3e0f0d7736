"""The labelled table (source rows plus result columns) and the centres in original units."""

import numpy as np
import pandas as pd

from robustkm.analysis.run import Run
from robustkm.data.column_matching import restore_file_column_names
from robustkm.data.table import Table, make_unique_names
from robustkm.distances.pairwise import compute_squared_distances
from robustkm.persistence import AppliedModel
from robustkm.persistence.transitions import NOT_COMPARED, TRANSITION_KINDS, Transitions
from robustkm.preprocessing.imputation import group_rows_by_missing_pattern
from robustkm.utils.arrays import BoolArray, FloatArray, IntArray, iter_chunk_slices
from robustkm.utils.text import format_list
from robustkm.views.export.row_results import RowResults, build_row_results

_RESULT_COLUMN_NAMES = ("cluster", "outlier", "outlier_reason", "group_name", "runner_up", "margin")
_DECIMALS = 4


def labelled_table(result: Run | AppliedModel, original_rows: bool = False) -> pd.DataFrame:
    """Return every row in order, with its cells as in the source, followed by the result columns.

    If the rows were aggregated by an ID, `original_rows` returns the rows before aggregation, each with the result of
    its entity.
    """
    table, result_columns = build_table_and_results(build_row_results(result), original_rows)
    return pd.concat([table.cells(), result_columns], axis=1)


def centres_table(result: Run | AppliedModel) -> pd.DataFrame:
    """Return one row per cluster, with its size and its centre in original units."""
    return build_centres_table(build_row_results(result))


def build_table_and_results(row_results: RowResults, original_rows: bool = False) -> tuple[Table, pd.DataFrame]:
    """Return the table to export and its result columns, named to avoid the table's columns."""
    table, result_columns = row_results.table, _build_result_columns(row_results)
    if original_rows and (aggregation := table.aggregation):
        table, entity_indices = aggregation.source_table, aggregation.entity_indices
        result_columns = result_columns.reindex(entity_indices).set_axis(table.frame.index)
        result_columns["outlier"] = result_columns["outlier"].eq(True)
        result_columns.loc[entity_indices < 0, "outlier_reason"] = "Left out: it has no ID"
    table = restore_file_column_names(table)
    return table, result_columns.rename(columns=_resolve_result_column_names(row_results, table))


def _build_result_columns(row_results: RowResults) -> pd.DataFrame:
    rows, row_count = row_results.features.rows, len(row_results.table.frame)

    def expand_to_all_rows(values: np.ndarray, fill_value: float) -> np.ndarray:
        """Scatter `values` of the clustered rows into an array over all rows of the table."""
        expanded = np.full(row_count, fill_value, dtype=values.dtype)
        expanded[rows] = values
        return expanded

    labels = expand_to_all_rows(row_results.labels, -1)
    runner_up, margin = _compute_runners_up(row_results)
    memberships = () if row_results.memberships is None else row_results.memberships.T
    scores = () if row_results.outlier_scores is None else (row_results.outlier_scores,)
    columns = [
        _to_one_based_labels(labels),
        expand_to_all_rows(row_results.outlier_mask, False),
        _build_reason_column(row_results),
        _take_strings(list(row_results.names), labels),
        _to_one_based_labels(expand_to_all_rows(runner_up, -1)),
        *(expand_to_all_rows(array.round(_DECIMALS), np.nan) for array in (margin, *memberships, *scores)),
        *(_build_transition_columns(row_results.transitions) if row_results.transitions else ()),
    ]
    names = _resolve_result_column_names(row_results, row_results.table).keys()
    return pd.DataFrame(dict(zip(names, columns, strict=True)), index=row_results.table.frame.index)


def _build_transition_columns(transitions: Transitions) -> list[pd.api.extensions.ExtensionArray]:
    """Return each row's previous cluster and its kind of transition."""
    present_mask, row_count = transitions.later_rows >= 0, len(transitions.later.table.frame)
    previous_labels, kinds = np.full(row_count, transitions.k), np.full(row_count, len(TRANSITION_KINDS))
    previous_labels[transitions.later_rows[present_mask]] = transitions.earlier_labels[present_mask]
    kinds[transitions.later_rows[present_mask]] = transitions.kinds[present_mask]
    return [
        _to_one_based_labels(np.where(previous_labels < transitions.k, previous_labels, -1)),
        _take_strings([*TRANSITION_KINDS, NOT_COMPARED], kinds),
    ]


def build_centres_table(row_results: RowResults) -> pd.DataFrame:
    """Return one row per cluster. Its `rows` column includes outliers, like the labelled table."""
    k, labels, columns = len(row_results.names), row_results.labels, row_results.features.columns
    leading_columns = {
        "cluster": np.arange(1, k + 1),
        "group_name": pd.array(row_results.names, dtype="str"),
        "rows": np.bincount(labels + 1, minlength=k + 1)[1:],
        "outliers": np.bincount(labels[row_results.outlier_mask] + 1, minlength=k + 1)[1:],
    }
    names = make_unique_names([*row_results.features.names, *leading_columns])[len(columns) :]
    data = dict(zip(names, leading_columns.values(), strict=True))
    for column, values in zip(columns, row_results.centres.T, strict=True):
        if column.categories is None:
            # Rounding to 12 digits removes the error of a mean or of an inverse log transform.
            data[column.name] = np.array([float(f"{value:.12g}") for value in column.inverse_transform(values)])
        else:
            data[column.name] = _take_strings(list(column.categories), values.astype(np.intp))
    return pd.DataFrame(data)


def describe_result_columns(row_results: RowResults) -> list[str]:
    """Return notes on result columns that were renamed or are empty."""
    notes, names = [], _resolve_result_column_names(row_results, row_results.table)
    if renamed := {old: new for old, new in names.items() if old != new}:
        notes.append(
            f"Your table already has {format_list(f'“{name}”' for name in renamed)}, so the result is "
            f"in {format_list(f'“{name}”' for name in renamed.values())}."
        )
    if row_results.metric is None:
        notes.append(
            "The runner-up and margin are empty, as this method does not put each row with its nearest centre."
        )
    return notes


def _resolve_result_column_names(row_results: RowResults, table: Table) -> dict[str, str]:
    """Map each result column name to a name that `table` does not use."""
    membership_count = 0 if row_results.memberships is None else len(row_results.names)
    requested_names = [*_RESULT_COLUMN_NAMES, *(f"membership_{cluster + 1}" for cluster in range(membership_count))]
    requested_names += ["unusualness"] if row_results.outlier_scores is not None else []
    requested_names += ["cluster_before", "movement"] if row_results.transitions is not None else []
    names = make_unique_names([*table.frame.columns, *requested_names])
    return dict(zip(requested_names, names[-len(requested_names) :], strict=True))


def _compute_runners_up(row_results: RowResults) -> tuple[IntArray, FloatArray]:
    """Return each row's second-nearest cluster and its margin.

    The margin is 1 − (distance to the assigned centre) / (distance to the second-nearest centre).
    """
    labels, values, centres = row_results.labels, row_results.observed_values, row_results.centres
    runner_up, margin = np.full(len(labels), -1), np.full(len(labels), np.nan)
    if row_results.metric is None or len(centres) < 2:
        return runner_up, margin
    with np.errstate(all="ignore"):
        for chunk in iter_chunk_slices(len(values), values.shape[1] + len(centres)):
            chunk_costs = compute_squared_distances(row_results.metric, values[chunk], centres)
            row_indices = np.arange(len(chunk_costs))
            assigned_costs = chunk_costs[row_indices, labels[chunk]]
            chunk_costs[row_indices, labels[chunk]] = np.inf
            runner_up[chunk] = chunk_costs.argmin(axis=1)
            margin[chunk] = 1 - np.sqrt(assigned_costs / chunk_costs[row_indices, runner_up[chunk]])
    return np.where(runner_up == labels, -1, runner_up), np.fmax(margin, 0)


def _build_reason_column(row_results: RowResults) -> pd.api.extensions.ExtensionArray:
    features = row_results.features
    sentences = list(row_results.reasons.values())
    sentence_indices = np.full(len(row_results.table.frame), -1)
    sentence_indices[features.rows[list(row_results.reasons)]] = np.arange(len(sentences))
    if features.missing_mask is not None:
        incomplete_rows = features.incomplete_rows
        incomplete_rows = incomplete_rows[sentence_indices[features.rows[incomplete_rows]] < 0]
        missing_mask, rows = features.missing_mask[incomplete_rows], features.rows[incomplete_rows]
        for reason, matching_rows in group_rows_by_missing_pattern(missing_mask, rows, features.names).items():
            sentence_indices[matching_rows] = len(sentences)
            sentences.append(f"Placed by its other values: {reason}")
    for reason, rows in features.omitted_rows.items():
        sentence_indices[rows] = len(sentences)
        sentences.append(f"Left out: {reason}")
    unassigned_rows = features.rows[row_results.labels < 0]
    unexplained_mask: BoolArray = sentence_indices[unassigned_rows] < 0
    sentence_indices[unassigned_rows[unexplained_mask]] = len(sentences)
    return _take_strings([*sentences, "The method put it in no group"], sentence_indices)


def _take_strings(texts: list[str], indices: IntArray) -> pd.api.extensions.ExtensionArray:
    """Return `texts[indices]` as a string array, with a missing value for the index -1."""
    return pd.array(texts, dtype="str").take(indices, allow_fill=True)


def _to_one_based_labels(labels: IntArray) -> pd.arrays.IntegerArray:
    return pd.arrays.IntegerArray(labels.astype(np.int64) + 1, labels < 0)
