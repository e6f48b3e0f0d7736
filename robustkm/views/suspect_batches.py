"""Likely errors in batches of one cause and column, and the corrections that the user can apply to them."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from robustkm.analysis.run import Run
from robustkm.data.table import Correction
from robustkm.suspects import CAUSES, Cause, SuspectCells
from robustkm.utils.text import format_label, format_list
from robustkm.views.formatting import escape_markdown, truncate_text
from robustkm.views.suspect_text import describe_suspect_cell, format_cell_value

type Decision = Literal["accept", "blank", "confirm"]
type Finding = tuple[int, ...]  # indices into `SuspectCells`: one entry, or both entries of a swap

_MAX_ROW_CELLS = 14
_CAUSE_TITLES: dict[Cause, str] = {
    "slipped decimal point": "Slipped decimal point in",
    "another unit": "Another unit in",
    "wrong sign": "Wrong sign in",
    "swapped columns": "Swapped:",
    "mistyped digits": "Mistyped digits in",
    "placeholder": "Placeholder in",
    "unexplained": "Out of line in",
}


@dataclass(frozen=True)
class ErrorBatch:
    """The findings of one cause in one column, or in one pair of swapped columns, in row order."""

    cause: Cause
    columns: tuple[int, ...]  # indices into `SuspectCells.column_names`
    findings: tuple[Finding, ...]


def get_suspects(run: Run) -> SuspectCells:
    return run.features.suspects or SuspectCells.create_empty()


def list_findings(run: Run, entry_mask: np.ndarray) -> list[Finding]:
    """Return the findings among the entries in `entry_mask`, most suspect first, except in injected rows."""
    suspects, findings = get_suspects(run), dict[tuple[int, int], Finding]()
    original_mask = suspects.rows < len(run.table.frame) - run.table.injected_row_count
    for entry in np.flatnonzero(entry_mask & original_mask).tolist():
        cell = int(suspects.rows[entry]), int(max(suspects.columns[entry], suspects.partner_columns[entry]))
        findings[cell] = tuple(sorted((*findings.get(cell, ()), entry), key=suspects.columns.__getitem__))
    return list(findings.values())


def build_error_batches(run: Run) -> list[ErrorBatch]:
    """Return the batches of likely errors. Those with a known cause come first, and then the largest."""
    suspects, findings_by_key = get_suspects(run), dict[tuple[Cause, tuple[int, ...]], list[Finding]]()
    for finding in list_findings(run, suspects.likely_error_mask):
        key = CAUSES[suspects.causes[finding[0]]], tuple(int(suspects.columns[entry]) for entry in finding)
        findings_by_key.setdefault(key, []).append(finding)
    batches = [
        ErrorBatch(*key, tuple(sorted(findings, key=lambda finding: suspects.rows[finding[0]])))
        for key, findings in findings_by_key.items()
    ]
    return sorted(batches, key=lambda batch: (batch.cause == "unexplained", -len(batch.findings)))


def has_suggestion(suspects: SuspectCells, finding: Finding) -> bool:
    return not np.isnan(suspects.suggestions[list(finding)]).any()


def build_correction(suspects: SuspectCells, entry: int, new_value: float | None) -> Correction:
    row, column_name = int(suspects.rows[entry]), suspects.column_names[suspects.columns[entry]]
    return Correction(row, column_name, float(suspects.values[entry]), new_value, CAUSES[suspects.causes[entry]])


def build_corrections(suspects: SuspectCells, findings: Iterable[Finding], decision: Decision) -> list[Correction]:
    """Return the corrections that apply `decision` to `findings`. To "accept", each needs a suggestion."""
    new_values = suspects.suggestions if decision == "accept" else suspects.values
    return [
        build_correction(suspects, entry, None if decision == "blank" else float(new_values[entry]))
        for finding in findings
        for entry in finding
    ]


def format_batch_title(run: Run, batch: ErrorBatch) -> str:
    labels = (run.get_column_label(get_suspects(run).column_names[column]) for column in batch.columns)
    return f"{_CAUSE_TITLES[batch.cause]} {format_list(labels)}"


def _describe_finding(run: Run, finding: Finding) -> str:
    """Return what seems wrong with the cell, or with both cells of a swap."""
    suspects = get_suspects(run)
    if len(finding) == 1:
        return describe_suspect_cell(suspects, finding[0], run.get_column_label)

    def format_cells(values: np.ndarray) -> str:
        return format_list(
            f"{run.get_column_label(suspects.column_names[column])} {format_cell_value(suspects, column, value)}"
            for column, value in zip(suspects.columns[list(finding)], values[list(finding)], strict=True)
        )

    question = f" Did you mean {format_cells(suspects.suggestions)}?" if has_suggestion(suspects, finding) else ""
    return f"{format_cells(suspects.values)} seem swapped.{question}"


def format_finding_markdown(run: Run, finding: Finding) -> str:
    """Return the escaped description of `finding`, with each suspect value in bold."""
    suspects, text = get_suspects(run), escape_markdown(_describe_finding(run, finding))
    for entry in finding:
        column = int(suspects.columns[entry])
        label = escape_markdown(run.get_column_label(suspects.column_names[column]))
        value = escape_markdown(format_cell_value(suspects, column, suspects.values[entry]))
        text = text.replace(f"{label} {value} ", f"{label} **{value}** ", 1)
    return text


def format_row_cells(run: Run, row: int) -> list[str]:
    """Return "column: value" for the first cells of the table index `row`, and a count of the others."""
    frame, lines = run.table.frame, []
    for name in frame.columns[:_MAX_ROW_CELLS]:
        value, column_format = frame[name].iloc[row], run.table.formats.get(name)
        text = "blank" if pd.isna(value) else format_label(value)
        if column_format and column_format.kind in ("percent", "duration") and not pd.isna(value):
            text = column_format.format_value(value)
        lines.append(f"{truncate_text(run.get_column_label(name))}: {truncate_text(text)}")
    omitted_count = frame.shape[1] - len(lines)
    return [*lines, f"and {omitted_count:,} more"] if omitted_count else lines
