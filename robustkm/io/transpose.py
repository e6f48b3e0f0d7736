"""Transposition of a table that has one sample per column."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from robustkm.data.table import Choice, Question
from robustkm.errors import InputError
from robustkm.io.diagnostics import ReadDiagnostics
from robustkm.io.grid import Grid, GridColumn, check_table_shape
from robustkm.settings import ReadOptions


def transpose_grid(body: Grid, names: list[str], diagnostics: ReadDiagnostics) -> tuple[Grid, list[str]]:
    """Return `body` transposed, and its new column names.

    The cells of the first column become the names. The line number of each new row is its original column number.
    """
    check_table_shape(len(names), len(body))
    if len(names) < 2:
        raise InputError("A table of one column cannot be turned: that column would name the new ones.")
    name_column, *sample_columns = body.columns
    text = np.array([column.text.to_pylist() for column in sample_columns], dtype=object)
    raw_cells = np.array([column.to_raw_series().to_numpy(object, na_value=None) for column in sample_columns])
    native_number_masks = [
        column.native_number_mask for column in sample_columns if column.native_number_mask is not None
    ]
    sample_names = pa.array(names[1:], pa.string())
    columns = [GridColumn(sample_names, sample_names)] if any(names[1:]) else []
    for row in range(len(body)):
        native_number_mask = np.array([mask[row] for mask in native_number_masks]) if native_number_masks else None
        cells, line = pa.array(text[:, row], pa.string()), int(body.line_numbers[row])
        columns.append(GridColumn(cells, raw_cells[:, row], native_number_mask, source_index=line))
    new_names = (["Item"] if any(names[1:]) else []) + name_column.text.to_pylist()
    diagnostics.notes.append("Turned the table, so that each column of the file is a row.")
    diagnostics.line_noun = "column"
    return Grid(columns, np.arange(2, len(names) + 1)), new_names


def adapt_question_for_transposition(question: Question, body: Grid, options: ReadOptions) -> Question:
    """Add a choice to transpose to `question`, or drop choices that transposition voids.

    In a table wider than it is long, text in a number column may be a row of a table that needs transposing.
    """
    if options.turn:  # lines of the file are no longer rows, so they cannot be skipped
        valid_choices = (choice for choice in question.choices if choice.option not in ("skip_lines", "header_row"))
        return replace(question, choices=tuple(valid_choices))
    if question.option != "missing_codes" or len(body.columns) <= len(body):
        return question
    transpose_choice = Choice(True, "The items run across: turn the table", "turn")
    return replace(question, choices=(transpose_choice, *question.choices))
