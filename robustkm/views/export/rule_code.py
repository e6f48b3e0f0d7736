"""Translation of the cluster rules to one spreadsheet formula and one SQL expression.

Both evaluate the cases in order and take the first match. They therefore need only the conditions that must be true,
and an empty cell, which satisfies no condition, gets the same cluster as in Python.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import pandas as pd
from xlsxwriter.utility import xl_col_to_name

from robustkm.analysis.rules import RuleCondition, RuleSet
from robustkm.analysis.run import Run
from robustkm.data.statistics import is_numeric
from robustkm.data.table import Table
from robustkm.io.writers import format_cell_text
from robustkm.profiling.roles import get_column_format, keeps_raw_text
from robustkm.utils.text import format_label
from robustkm.views.rule_text import describe_rule_accuracy

FORMULA_INSTRUCTIONS = "Put the formula in row 2 of the labelled table, in any free column, and fill it down."
_MAX_STRING_CHUNK_LENGTH = 120  # a formula string holds 255 characters, and a quote is doubled


@dataclass(frozen=True)
class _CellPredicate:
    """A condition on an exported cell: greater than `threshold`, or equal to one of `values`."""

    column: str
    threshold: float | None = None
    values: tuple[float | str, ...] = ()  # with `threshold`, the sentinel values to exclude


def build_excel_formula(run: Run, rules: RuleSet) -> str:
    """Return a formula for row 2 of the labelled table that gives the one-based cluster."""

    def format_predicate(predicate: _CellPredicate) -> str:
        cell_reference = f"{xl_col_to_name(list(run.table.frame).index(predicate.column))}2"
        if predicate.threshold is None:
            return _format_excel_call(
                "OR", [_format_excel_equality(cell_reference, value) for value in predicate.values]
            )
        is_duration = get_column_format(run.table, predicate.column).kind == "duration"
        value = f"ROUND(N({cell_reference})*86400,6)" if is_duration else cell_reference
        sentinel_checks = [f"{value}<>{format_label(sentinel)}" for sentinel in predicate.values]
        return _format_excel_call(
            "AND", [f"ISNUMBER({cell_reference})", f"{value}>{format_label(predicate.threshold)}", *sentinel_checks]
        )

    *conditional_cases, (_, default_cluster) = _format_cases(run, rules, format_predicate)
    if_prefixes = "".join(
        f"IF({_format_excel_call('AND', predicates)},{cluster + 1}," for predicates, cluster in conditional_cases
    )
    return f"={if_prefixes}{default_cluster + 1}{')' * len(conditional_cases)}"


def build_sql_expression(run: Run, rules: RuleSet) -> str:
    """Return a commented SQL CASE expression that gives the one-based cluster."""

    def format_predicate(predicate: _CellPredicate) -> str:
        name = _quote_string(run.table.options.headings.get(predicate.column, predicate.column), '"')
        values = ", ".join(
            _quote_string(value, "'") if isinstance(value, str) else format_label(value) for value in predicate.values
        )
        if predicate.threshold is None:
            return f"{name} IN ({values})"
        return f"{name} > {format_label(predicate.threshold)}" + (f" AND {name} NOT IN ({values})" if values else "")

    *conditional_cases, (_, default_cluster) = _format_cases(run, rules, format_predicate)
    when_clauses = [
        f"  WHEN {' AND '.join(predicates)} THEN {cluster + 1}" for predicates, cluster in conditional_cases
    ]
    used_columns = {condition.column for case in rules.rules for condition, _ in case.path}
    kinds = {get_column_format(run.table, name).kind for name in used_columns}
    notes = [describe_rule_accuracy(rules), "An empty cell must be NULL."]
    notes += ["Percentages are fractions."] if "percent" in kinds else []
    notes += ["Durations are in seconds."] if "duration" in kinds else []
    body = [
        "CASE",
        *(when_clauses or [f"  WHEN 1 = 1 THEN {default_cluster + 1}"]),
        f"  ELSE {default_cluster + 1}",
        "END",
    ]
    return "\n".join([*(f"-- {note}" for note in notes), *body]) + "\n"


def _format_cases(
    run: Run, rules: RuleSet, format_predicate: Callable[[_CellPredicate], str]
) -> list[tuple[list[str], int]]:
    """Return (formatted predicates, cluster) for each case of `rules`, in order."""
    conditions = {condition for case in rules.rules for condition, _ in case.path}
    has_text_columns = any(_is_exported_as_text(run.table, condition.column) for condition in conditions)
    cells = run.table.cells() if has_text_columns else run.table.frame
    texts = {condition: format_predicate(_to_cell_predicate(run.table, cells, condition)) for condition in conditions}
    cases = []
    for case in rules.rules:
        # Of several true conditions on one column, the last is the strictest.
        predicates = {condition.column: texts[condition] for condition, expected in case.path if expected}
        cases.append((list(predicates.values()), case.cluster))
    return cases


def _is_exported_as_text(table: Table, name: str) -> bool:
    return keeps_raw_text(table, name) or not is_numeric(table.frame[name])


def _to_cell_predicate(table: Table, cells: pd.DataFrame, condition: RuleCondition) -> _CellPredicate:
    name, value = condition
    if _is_exported_as_text(table, name):
        matching_texts = cells[name][condition.match_rows(table.frame)].fillna("").map(format_cell_text).unique()
        return _CellPredicate(name, values=tuple(sorted(matching_texts)))
    if isinstance(value, str):
        return _CellPredicate(name, values=(float(value),))
    sentinels = []
    for sentinel in table.options.get_missing_codes(name):
        with suppress(ValueError):
            sentinels += [number] if value < (number := float(sentinel.replace(",", "."))) < math.inf else []
    return _CellPredicate(name, value, tuple(sentinels))


def _format_excel_equality(cell_reference: str, value: float | str) -> str:
    if not isinstance(value, str):
        return f"AND(ISNUMBER({cell_reference}),{cell_reference}={format_label(value)})"
    chunks = (
        value[start : start + _MAX_STRING_CHUNK_LENGTH] for start in range(0, len(value) or 1, _MAX_STRING_CHUNK_LENGTH)
    )
    text = "&".join(_quote_string(chunk, '"') for chunk in chunks)
    return f"EXACT({cell_reference},{text})"


def _format_excel_call(function: str, arguments: list[str]) -> str:
    return arguments[0] if len(arguments) == 1 else f"{function}({','.join(arguments)})"


def _quote_string(text: str, quote: str) -> str:
    return quote + text.replace(quote, 2 * quote) + quote
