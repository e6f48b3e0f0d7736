"""Selection, ordering and formatting of the rows in a cluster's member list.

Row indices refer to the table unless stated otherwise.
"""

import numpy as np
import pandas as pd

from robustkm.analysis.cluster_summary import get_summary_columns
from robustkm.analysis.run import Run
from robustkm.analysis.search import get_row_identifiers
from robustkm.data.statistics import is_numeric
from robustkm.data.table import make_unique_names
from robustkm.profiling.roles import find_name_column, get_column_format
from robustkm.utils.arrays import FloatArray, IntArray
from robustkm.utils.text import format_label, format_list
from robustkm.views.formatting import truncate_text


def find_cluster_members(run: Run, order: IntArray, cluster: int) -> IntArray:
    """Return the rows of `cluster` in `order`, a permutation of the feature matrix rows.

    Cluster -1 also includes the rows that were excluded from the fit.
    """
    rows = run.features.rows[order[run.fit.labels[order] == cluster]]
    if cluster >= 0:
        return rows
    return np.append(rows, np.flatnonzero(_compute_matrix_indices(run) < 0))


def _compute_matrix_indices(run: Run) -> IntArray:
    """Return each table row's index in the feature matrix, or -1 if it is not there."""
    matrix_indices = np.full(len(run.table.frame), -1)
    matrix_indices[run.features.rows] = np.arange(len(run.features.rows))
    return matrix_indices


def sort_rows_by_column(run: Run, rows: IntArray, column: str, ascending: bool) -> IntArray:
    """Return `rows` stably sorted by `column`, with missing values last."""
    cells = run.table.frame[column].iloc[rows].reset_index(drop=True)
    return rows[cells.sort_values(ascending=ascending, kind="stable").index]


def format_row_list(run: Run, rows: IntArray) -> str:
    """Name feature matrix `rows`, as "Ohio and Utah" or "Customer ID 489 and 474"."""
    names = run.get_row_names(rows)
    return _get_id_prefix(run, names[0]) + format_list(map(truncate_text, names))


def format_full_row_names(run: Run, rows: IntArray) -> list[str]:
    """Return a full name for each of `rows`, such as "Customer ID 151, Olga Weber (row 350)"."""
    names, other_ids = get_row_identifiers(run, rows)
    return [
        ", ".join(filter(None, [_get_id_prefix(run, name) + truncate_text(name), truncate_text(" ".join(ids).strip())]))
        + (f" (row {row + 1:,})" if name != f"Row {row + 1}" else "")
        for row, name, *ids in zip(rows.tolist(), names, *other_ids.values(), strict=True)
    ]


def _get_id_prefix(run: Run, name: str) -> str:
    """Return the name column's title as a prefix if `name` is all digits, otherwise ""."""
    column = find_name_column(run.table, run.settings.preparation)
    return f"{truncate_text(run.get_column_label(column))} " if column and name.isdigit() else ""


def build_member_table(
    run: Run, rows: IntArray, include_cluster: bool, distances: FloatArray | None
) -> tuple[pd.DataFrame, dict[str, str]]:
    """Return the display table of `rows`, and the printf format of each numeric column.

    Its columns are the name, other IDs, cluster, distance and outlier flag, then the row's values.
    """
    id_column = find_name_column(run.table, run.settings.preparation)
    matrix_indices = _compute_matrix_indices(run)[rows]
    names, other_ids = get_row_identifiers(run, rows)
    result_columns: dict[str, object] = {}
    if include_cluster and id_column and distances is None:
        result_columns["Row"] = rows + 1
    if include_cluster:
        labels = np.where(matrix_indices < 0, -1, run.fit.labels[matrix_indices])
        result_columns["Group"] = [truncate_text(run.format_cluster_title(label), 30) for label in labels.tolist()]
    if distances is not None:
        result_columns["Distance"] = [f"{distance:.2f}" for distance in distances]
    if (outlier_mask := run.fit.outlier_mask[matrix_indices] & (matrix_indices >= 0)).any():
        result_columns["Outlier"] = np.where(outlier_mask, "✕", "")
    column_names = [name for name in get_summary_columns(run) if name not in other_ids]
    cells = run.table.frame[column_names].iloc[rows].reset_index(drop=True)
    leading_titles = [
        run.get_column_label(id_column) if id_column else "Row",
        *map(run.get_column_label, other_ids),
        *result_columns,
    ]
    titles = make_unique_names([*leading_titles, *map(run.get_column_label, column_names)])
    data = dict(zip(titles, [names, *other_ids.values(), *result_columns.values()], strict=False))
    formats = {}
    for title, column_name in zip(titles[len(leading_titles) :], column_names, strict=True):
        values, column_format = cells[column_name], get_column_format(run.table, column_name)
        if not is_numeric(values):
            data[title] = values
        elif column_format.kind == "duration":
            data[title] = values.map(column_format.format_value, na_action="ignore")
        elif column_format.kind == "yes-no":
            data[title] = values.map({0: "no", 1: "yes"})
        elif column_format.kind == "year":
            data[title] = values.map(format_label, na_action="ignore")
        else:
            is_percent = column_format.kind == "percent"
            data[title] = values * (scale := 100 if is_percent else 1)
            prefix, suffix = (part.replace("%", "%%") for part in (column_format.prefix, column_format.suffix))
            decimals = _choose_decimal_count(run.table.frame[column_name].head(1000).dropna().to_numpy(float) * scale)
            formats[title] = f"{prefix}%,.{decimals}f{'%%' if is_percent else suffix}"
    return pd.DataFrame(data), formats


def _choose_decimal_count(values: np.ndarray) -> int:
    """Return the fewest decimals that represent `values` exactly, up to a limit.

    The limit gives the median magnitude five significant digits, and is between 2 and 12.
    """
    magnitudes = np.abs(values[values != 0])
    median_magnitude = float(np.median(magnitudes)) if values.any() else 1.0
    exponent: float = np.floor(np.log10(median_magnitude))
    max_decimals = int(np.clip(4 - exponent, 2, 12))
    exact_counts = (
        decimals for decimals in range(max_decimals) if np.allclose(values, values.round(decimals), rtol=1e-12, atol=0)
    )
    return next(exact_counts, max_decimals)
