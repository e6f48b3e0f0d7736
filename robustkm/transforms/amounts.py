"""Transforms of related amounts: zero imputation, and each amount's fraction of its row total."""

from dataclasses import replace

import numpy as np

from robustkm.data.column_matching import require_columns
from robustkm.data.statistics import is_numeric
from robustkm.data.table import Table
from robustkm.errors import InputError
from robustkm.formats import Format
from robustkm.profiling.redundancy import ColumnRelation, NumericRowSample, find_totals
from robustkm.settings.reading import SURVEY_RULES_VERSION
from robustkm.utils.text import format_label, format_list

_MIN_EVIDENCE_ROWS = 3


def impute_zero_amounts(table: Table) -> Table:
    """Replace missing values with 0 in the columns of `options.blanks_as_zero`.

    By default these are the columns for which a total column shows that missing means 0. A table that is to be
    aggregated is left unchanged.
    """
    if table.options.per:
        return table
    frame, names, reason = table.frame, table.options.blanks_as_zero, "."
    if names is None:
        # Files stored under earlier survey rules are read without this inference.
        evidence = _find_zero_evidence(table) if table.options.survey_rules == SURVEY_RULES_VERSION else []
        names = tuple(name for name in frame if any(name in relation.sources for relation, _ in evidence))
        reason = f", as the totals show: {_describe_total_example(table, *evidence[0])}." if evidence else reason
    _require_numeric_columns(table, [name for name in names if name in frame], "blanks read as 0")
    table = table.with_inferred_options(blanks_as_zero=names) if names else table
    imputed_columns = {name: frame[name].fillna(0) for name in names if name in frame and frame[name].hasnans}
    if not imputed_columns:
        return table
    table = replace(
        table,
        frame=frame.assign(**imputed_columns),
        zero_fill_note=f"Blanks in {format_list(imputed_columns, max_items=6)} are read as 0{reason}",
    )
    return table.with_note(table.zero_fill_note)


def format_share_column_name(name: str) -> str:
    return f"Share of {name}"


def add_share_columns(table: Table) -> Table:
    """Add each `options.pattern` column's fraction of the row total as a new column.

    The new columns are suggested for clustering in place of the amounts.
    """
    if not (names := list(dict.fromkeys(table.options.pattern))):
        return table
    require_columns(table, names)
    _require_numeric_columns(table, names, "a share of the row's total")
    amounts = table.frame[names]
    if len(names) < 2:
        raise InputError("A pattern needs two columns or more. Name those that are in one unit.")
    # A row with a missing value has no total, and one with a negative amount has no shares.
    total = amounts.sum(axis=1, skipna=False).where((amounts >= 0).all(axis=1))
    shares = {format_share_column_name(name): amounts[name] / total.where(total > 0) for name in names}
    if conflicting_names := [name for name in shares if name in table.frame]:
        raise InputError(f"The table already has a column named {conflicting_names[0]}. Rename it, or group by it.")
    table = replace(
        table,
        frame=table.frame.assign(**shares),
        formats=table.formats | dict.fromkeys(shares, Format("percent", decimals=1)),
        preset_roles=table.preset_roles
        | dict.fromkeys(names, ("describe", "an amount whose share is grouped by"))
        | dict.fromkeys(shares, ("group", "its share of the row's total")),
    )
    return table.with_note(f"Added each row's shares of its total in {format_list(names, max_items=6)}.")


def _require_numeric_columns(table: Table, names: list[str], operation: str) -> None:
    if text_names := [name for name in names if not is_numeric(table.frame[name])]:
        raise InputError(f"The column {text_names[0]} holds text. Only numbers can have {operation}.")


def _find_zero_evidence(table: Table) -> list[tuple[ColumnRelation, int]]:
    """Return each total that holds with missing values as 0, and one such row's index."""
    frame = table.frame.select_dtypes("number")
    if frame.shape[1] < 3 or not any(frame[name].hasnans for name in frame):
        return []
    cells, evidence = NumericRowSample(frame, list(frame)), []
    for relation in find_totals(cells, blanks_are_zero=True):
        rows = frame.iloc[np.sort(cells.rows)]
        parts, total = rows[list(relation.sources)], rows[relation.column]
        incomplete_mask = parts.isna().any(axis=1) & parts.notna().any(axis=1) & total.notna()
        # If the missing values were not 0, the total would exceed the sum in these rows.
        tolerance = cells.rounding_steps[cells.names.index(relation.column)] * parts.shape[1] / 2
        matching_mask = incomplete_mask & np.isclose(parts.sum(axis=1), total, rtol=1e-6, atol=tolerance)
        if relation.kind == "total" and matching_mask.sum() >= max(_MIN_EVIDENCE_ROWS, 0.9 * incomplete_mask.sum()):
            evidence.append((relation, int(matching_mask.idxmax())))
    return evidence


def _describe_total_example(table: Table, relation: ColumnRelation, row: int) -> str:
    cells = table.frame.iloc[row]
    parts = [format_label(cells[name]) for name in cells.dropna().index if name in relation.sources]
    sum_text = " + ".join(parts) if len(parts) <= 4 else f"the sum of {len(parts)} filled cells"
    return f"in row {row + 1}, {relation.column} is {sum_text} = {format_label(cells[relation.column])}"
