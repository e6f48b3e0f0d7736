"""Alignment of column names with fields.

Rows with more values than there are names are never shifted or truncated.
"""

import re

import numpy as np
import pyarrow as pa

from robustkm.data.table import Choice, Question, ReadQuestion, make_unique_names
from robustkm.io.cell_diagnostics import MAX_CHOICE_VALUES
from robustkm.io.delimited import SEPARATOR_CHOICES
from robustkm.io.diagnostics import ReadDiagnostics
from robustkm.io.grid import Grid, GridColumn, match_cells
from robustkm.settings import ReadOptions
from robustkm.utils.arrays import BoolArray, IntArray
from robustkm.utils.text import format_count, format_quoted_list

_INDEX_NAME_PATTERN = re.compile(r"|Unnamed: 0(\.\d)?|\.\.\.1")
_COUNTER_NAME_PATTERN = re.compile(r"(?i).*(id|no\.?|nr|number|index|row|rank|#)|n")


def align_columns(
    body: Grid, names: list[str], header_width: int | None, options: ReadOptions, diagnostics: ReadDiagnostics
) -> tuple[Grid, list[str]]:
    """Return `body` and `names` aligned, without the columns that are unnamed and empty.

    `header_width` is the number of fields in the header of a text file. Raises `ReadQuestion` if rows have more values
    than there are columns.
    """
    if body.field_counts is not None:
        row_lengths = _compute_row_lengths(body)
        named_count = max((index + 1 for index, name in enumerate(names) if name), default=0)
        modal_width = int(np.bincount(body.field_counts).argmax())
        width = header_width or modal_width
        if header_width and row_lengths.max() == width + 1 and (body.field_counts > width).mean() >= 0.9:
            if (row_lengths > width).mean() > 0.5 or options.unnamed_column:
                names, named_count, width = _align_short_header(body, names, options), width + 1, width + 1
        elif options.unnamed_column and header_width:
            width = max(width, int(row_lengths.max()))
        overlong_mask = (row_lengths > width) | _find_shifted_rows(
            body, row_lengths, named_count or width, max(width, modal_width)
        )
        overlong_mask &= ~np.isin(body.line_numbers, options.keep_lines)
        if overlong_mask.any():
            raise _build_overlong_rows_question(body, overlong_mask, named_count or width, options, diagnostics)
        short_mask = body.field_counts < min(named_count or width, modal_width + 1, len(names))
        if short_mask.any():
            location = diagnostics.format_line_numbers(body.line_numbers[short_mask])
            diagnostics.notes.append(
                f"There are fewer values than columns on {location}. The last columns were left empty there."
            )
    kept_indices = [
        index for index, name in enumerate(names) if name or body.columns[index].compute_non_empty_mask().any()
    ]
    return body.select_columns(kept_indices), [names[index] for index in kept_indices]


def assign_unique_names(names: list[str], has_header: bool, diagnostics: ReadDiagnostics) -> list[str]:
    """Return `names` made unique and non-empty, noting the changes if `has_header`."""
    new_names = make_unique_names(names)
    for template, applicable_flags in (
        ("Columns without a name are called {}.", [not old_name for old_name in names]),
        ("Repeated column names became {}.", [old_name != "" for old_name in names]),
    ):
        changed_names = [
            new_name
            for old_name, new_name, is_applicable in zip(names, new_names, applicable_flags, strict=True)
            if is_applicable and old_name != new_name
        ]
        if changed_names and has_header:
            diagnostics.notes.append(template.format(format_quoted_list(changed_names)))
    return new_names


def has_index_column(body: Grid, names: list[str]) -> bool:
    """Return whether the first column is an unnamed index, as pandas and R write it."""
    if len(names) < 2 or not _INDEX_NAME_PATTERN.fullmatch(names[0]) or not all(names[1:]):
        return False
    cells = body.columns[0].text
    return bool(match_cells(cells, r"^\d{1,9}$").all()) and len(cells.unique()) == len(cells)


def is_row_counter(column: GridColumn) -> bool:
    """Return whether `column` holds consecutive integers that start at 0 or 1."""
    if not match_cells(column.text, r"^\d{1,9}$").all():
        return False
    numbers = column.text.cast(pa.int64()).to_numpy()
    return bool(numbers[0] <= 1 and (np.diff(numbers) == 1).all())


def _compute_row_lengths(body: Grid) -> IntArray:
    """Return the one-based position of the last non-empty cell of each row."""
    row_lengths = np.zeros(len(body), dtype=np.int64)
    for column_number in range(len(body.columns), 0, -1):
        row_lengths[(row_lengths == 0) & body.columns[column_number - 1].compute_non_empty_mask()] = column_number
        if row_lengths.all():
            break
    return row_lengths


def _find_shifted_rows(body: Grid, row_lengths: IntArray, named_count: int, width: int) -> BoolArray:
    """Return a mask of the rows that an extra separator shifts into the last column.

    Such a row is not overlong, because that column is usually empty.
    """
    assert body.field_counts is not None
    wider_mask = body.field_counts > width
    if not wider_mask.any() or wider_mask.all():
        return np.zeros(len(body), dtype=bool)
    median_length = np.median(row_lengths[~wider_mask])
    return wider_mask & (row_lengths > median_length) & (row_lengths >= min(named_count, median_length + 1))


def _align_short_header(body: Grid, names: list[str], options: ReadOptions) -> list[str]:
    """Return the names for a header that has one name fewer than the rows have values."""
    side = options.unnamed_column
    if side is None and is_row_counter(body.columns[0]) and not _COUNTER_NAME_PATTERN.fullmatch(names[0]):
        side = "first"
    if side is None:
        name_count = sum(map(bool, names))
        raise ReadQuestion(
            Question(
                f"The header has {format_count(name_count, 'name')} but the rows have {name_count + 1} values, "
                f"such as {format_quoted_list(body.get_row(0)[: name_count + 1])}. Say which column has no name. If "
                "instead a comma inside a number or a name has split it in two, save the table "
                "again as CSV or XLSX.",
                "unnamed_column",
                (
                    Choice("first", "The first column has no name (as R writes it)"),
                    Choice("last", "The last column has no name"),
                ),
            )
        )
    return ["", *names[:-1]] if side == "first" else names


def _build_overlong_rows_question(
    body: Grid, overlong_mask: BoolArray, width: int, options: ReadOptions, diagnostics: ReadDiagnostics
) -> ReadQuestion:
    assert body.field_counts is not None
    row, line_numbers = int(overlong_mask.argmax()), body.line_numbers[overlong_mask].tolist()
    location = diagnostics.format_line_numbers(line_numbers)
    text = (
        f"The table has {format_count(width, 'column')}, but there are more values on {location}: "
        f"{diagnostics.format_line_numbers(line_numbers[:1])} has {body.field_counts[row]}. A separator inside a name "
        "or a number "
        "may have split it in two."
    )
    keep_label = "Keep the values where they are, with the extra ones in new columns"
    if len(line_numbers) <= MAX_CHOICE_VALUES and not overlong_mask.all():
        choices = (
            Choice((*options.skip_lines, *line_numbers), f"Leave out {location}"),
            Choice((*options.keep_lines, *line_numbers), keep_label, "keep_lines"),
        )
        single_column_choices = (Choice("", "Read each line as one value", "separator"),) if width == 1 else ()
        remedy = "Leave out those rows, or keep them as they are."
        return ReadQuestion(Question(f"{text} {remedy}", "skip_lines", single_column_choices + choices))
    separator_choices = (*SEPARATOR_CHOICES, Choice((*options.keep_lines, *line_numbers), keep_label, "keep_lines"))
    remedy = "Choose another separator, or save the table again as CSV or XLSX."
    return ReadQuestion(Question(f"{text} {remedy}", "separator", separator_choices))
