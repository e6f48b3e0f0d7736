"""Detection of the title rows, the header, the description rows and the first data row."""

import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from robustkm.data.table import Choice, Question, ReadQuestion
from robustkm.errors import InputError
from robustkm.io import row_classification
from robustkm.io.cell_sample import TEXT_CELL, CellSample
from robustkm.io.diagnostics import ReadDiagnostics
from robustkm.io.grid import Grid
from robustkm.settings import ReadOptions
from robustkm.utils.arrays import IntArray
from robustkm.utils.text import quote_text

_SAMPLE_ROW_COUNT = 400
_MAX_DESCRIPTION_ROWS = 4


@dataclass(frozen=True)
class HeaderInfo:
    """The result of header detection."""

    header_index: int | None  # row index in the grid; None if there is no header
    column_names: list[str]  # "" for an unnamed column
    data_start_index: int  # row index of the first data row
    column_types: IntArray  # the expected cell type of each column


def detect_header(grid: Grid, options: ReadOptions, diagnostics: ReadDiagnostics) -> HeaderInfo:
    """Locate the header and the first data row of `grid`, recording the skipped rows."""
    offset = _get_header_index_for_line(grid, options.header_row, diagnostics) if options.header_row else 0
    sample = CellSample.from_grid(
        grid.take_rows(np.arange(offset, min(len(grid), offset + _SAMPLE_ROW_COUNT))), options
    )
    header_index = None if options.header_row == 0 else 0
    if options.header_row is None:
        header_index = _find_header_index(sample, diagnostics)
    if header_index is None:
        data_start = _count_title_rows(sample, options)
        diagnostics.record_skipped_lines("the title", grid.line_numbers[:data_start], grid.format_row(0))
        if options.header_row is None:
            diagnostics.notes.append("No header was found, so the columns are numbered.")
        return HeaderInfo(None, [""] * len(grid.columns), data_start, sample.column_types)

    first_header_row = last_header_row = header_index
    if header_index and _is_two_level_header(sample, header_index - 1):
        first_header_row -= 1
    elif (
        _is_two_level_header(sample, header_index)
        and sample.grid.line_numbers[header_index + 1] not in options.keep_lines
    ):
        last_header_row += 1
    diagnostics.record_skipped_lines("the title", grid.line_numbers[: offset + first_header_row], grid.format_row(0))
    names = list(sample.cells[header_index])
    if first_header_row < last_header_row:
        names = _join_header_levels(sample, first_header_row)
        location = diagnostics.format_line_numbers(sample.grid.line_numbers[[first_header_row, last_header_row]])
        diagnostics.notes.append(f"Joined {location} to name the columns.")
    data_start = last_header_row + 1
    while (
        data_start < min(len(sample) - 1, last_header_row + 1 + _MAX_DESCRIPTION_ROWS)
        and sample.grid.line_numbers[data_start] not in options.keep_lines
        and row_classification.is_description_row(sample, data_start, header_index)
    ):
        data_start += 1
    if data_start > last_header_row + 1:
        description_lines = sample.grid.line_numbers[last_header_row + 1 : data_start]
        diagnostics.record_skipped_lines(
            "the column descriptions", description_lines, sample.grid.format_row(last_header_row + 1)
        )
        if options.header_row is None and _may_be_actual_header(sample, last_header_row + 1, header_index):
            diagnostics.questions.append(_build_title_question(sample, header_index, last_header_row + 1, diagnostics))
    names = [unicodedata.normalize("NFC", re.sub(r"\s*[\r\n]\s*", " ", name)) for name in names]
    return HeaderInfo(offset + header_index, names, offset + data_start, sample.column_types)


def _get_header_index_for_line(grid: Grid, line_number: int, diagnostics: ReadDiagnostics) -> int:
    if line_number not in grid.line_numbers:
        raise InputError(
            f"There are no column names on {diagnostics.format_line_numbers([line_number])}. The table runs from "
            f"{diagnostics.format_line_numbers(grid.line_numbers[:1])} to {grid.line_numbers[-1]}: choose another "
            "header row, "
            "or 0 for none."
        )
    return int(np.searchsorted(grid.line_numbers, line_number))


def _find_header_index(sample: CellSample, diagnostics: ReadDiagnostics) -> int | None:
    first_data_row = _find_first_data_row(sample)
    if first_data_row is None:
        return _find_header_in_text_table(sample)
    candidate_rows = [row for row in range(first_data_row) if _is_header_candidate(sample, row)]
    max_coverage = max((_compute_column_coverage(sample, row) for row in candidate_rows), default=0)
    if max_coverage <= 0.5 and row_classification.is_ambiguous_header(sample, first_data_row):
        raise _build_header_question(sample, first_data_row, diagnostics)
    candidate_rows = [row for row in candidate_rows if _compute_column_coverage(sample, row) >= 0.75 * max_coverage]
    if max_coverage <= 0.5:
        candidate_rows = [row for row in candidate_rows if not row_classification.is_title_row(sample, row)]
    return _select_header_candidate(sample, candidate_rows) if candidate_rows else None


def _is_header_candidate(sample: CellSample, row: int) -> bool:
    """Return whether `row` could be the header.

    A single cell above a wide table is its title, even if it is above a number column.
    """
    is_single_cell = sample.non_empty_counts[row] == 1 and sample.table_column_count > 2
    return (
        row_classification.is_header_like(sample, row)
        and _compute_column_coverage(sample, row) > 0
        and not is_single_cell
    )


def _select_header_candidate(sample: CellSample, candidate_rows: list[int]) -> int:
    """Return the most likely header among `candidate_rows`.

    Each rule in turn excludes candidates, unless it would exclude all of them.
    """
    exclusion_rules: dict[str, Callable[[int], object]] = {
        "a title": lambda row: row_classification.is_title_row(sample, row),
        "shaped like data": lambda row: sample.type_match_mask[row].any(),
        "units under the names": lambda row: row > candidate_rows[0] and row_classification.is_units_row(sample, row),
        "a page heading": lambda row: row_classification.is_page_header(sample, row),
        "holds numbers or dates": lambda row: sample.cell_types[row].max() > TEXT_CELL,
        "above an empty line": lambda row: sample.after_empty_line_mask[row + 1 : candidate_rows[-1] + 1].any(),
    }
    for is_excluded in exclusion_rules.values():
        candidate_rows = [row for row in candidate_rows if not is_excluded(row)] or candidate_rows
    if sample.table_column_count > 1:
        return candidate_rows[0]
    # Above a single column, only the word count distinguishes a title from a name.
    return next(
        (row for row in candidate_rows if len(sample.get_first_non_empty_cell(row).split()) == 1), candidate_rows[-1]
    )


def _compute_column_coverage(sample: CellSample, row: int) -> float:
    """Return the fraction of the table's columns that are non-empty in `row`.

    The first column is excluded, because it is often unnamed.
    """
    column_indices = np.flatnonzero(sample.table_column_mask)
    return float(sample.non_empty_mask[row, column_indices[1:] if len(column_indices) > 1 else column_indices].mean())


def _find_first_data_row(sample: CellSample) -> int | None:
    candidate_rows = np.flatnonzero(
        sample.type_match_mask.any(axis=1) & (2 * sample.non_empty_counts >= sample.median_non_empty_count)
    )
    for row in candidate_rows.tolist():
        is_comment = row_classification.is_title_row(sample, row) and _is_preamble_row(sample, row, ignore_shape=True)
        if not (row_classification.is_header_like(sample, row) or is_comment or _is_preamble_row(sample, row)):
            return row
    return None


def _is_preamble_row(sample: CellSample, row: int, *, ignore_shape: bool = False) -> bool:
    """Return whether `row`, such as "Shops,30", is in a preamble above the header.

    With `ignore_shape`, the preamble need not be narrower than the header or separated from it.
    """
    counts = sample.non_empty_counts
    for later_row in range(row + 1, min(row + 60, len(sample) - 1)):
        if _compute_column_coverage(sample, later_row) < 0.75 or not row_classification.is_header_like(
            sample, later_row
        ):
            continue
        if sample.type_match_mask[later_row].any() and not row_classification.is_numeric_header(sample, later_row):
            continue
        is_narrower = counts[:later_row].max() <= max(2, counts[later_row] / 2) < counts[later_row]
        is_separated = sample.after_empty_line_mask[later_row] and counts[:later_row].max() <= 2
        has_few_data_rows = sample.type_match_mask[:later_row].any(axis=1).sum() <= 2
        is_repeated = (sample.cells[:later_row] == sample.cells[later_row]).all(axis=1).any()
        return not is_repeated and bool(ignore_shape or is_narrower or (is_separated and has_few_data_rows))
    return False


def _find_header_in_text_table(sample: CellSample) -> int | None:
    """Return the header index of a table without numbers, or None.

    The header is the first wide row, unless most of its values recur in the data.
    """
    rows, wide_mask = range(min(len(sample), 30)), 2 * sample.non_empty_counts > sample.median_non_empty_count
    wide_rows = [row for row in rows if wide_mask[row] or _compute_column_coverage(sample, row) == 1] or [0]
    header_index = wide_rows[0]
    if len(wide_rows) > 2 and row_classification.is_title_row(sample, header_index):
        header_index = next(
            (row for row in wide_rows[:-1] if not row_classification.is_title_row(sample, row)), header_index
        )
    recurrence_flags = [
        sample.has_recurring_value(header_index, column_index)
        for column_index in np.flatnonzero(sample.non_empty_mask[header_index])
    ]
    return None if np.mean(recurrence_flags) > 0.5 else header_index


def _count_title_rows(sample: CellSample, options: ReadOptions) -> int:
    """Return the number of title rows above a table that has no header.

    A row that could be data with missing values is not counted.
    """
    field_counts = sample.grid.field_counts
    for row in range(len(sample) - 1):
        if sample.grid.line_numbers[row] in options.keep_lines or sample.type_match_mask[row].any():
            return row
        is_short = field_counts is not None and field_counts[row] < np.median(field_counts)
        is_single_cell = sample.non_empty_counts[row] == 1 < sample.table_column_count
        is_separated = is_short or sample.type_mismatch_mask[row].any() or sample.after_empty_line_mask[row + 1]
        if not (row_classification.is_title_row(sample, row) or (is_single_cell and is_separated)):
            return row
    return 0


def _is_two_level_header(sample: CellSample, upper_row: int) -> bool:
    """Return whether `upper_row` and the next row form a two-level header.

    The upper level has merged cells that name groups of columns, and the lower level names each column.
    """
    lower_row = upper_row + 1
    if (
        lower_row >= len(sample) - 1
        or sample.after_empty_line_mask[lower_row]
        or row_classification.is_title_row(sample, upper_row)
    ):
        return False
    upper_cells = sample.cells[upper_row, sample.table_column_mask]
    lower_cells = sample.cells[lower_row, sample.table_column_mask]
    if not any(upper_cells[1:]) or not row_classification.is_header_like(sample, upper_row):
        return False
    if sample.type_match_mask[lower_row].any():
        if (
            not row_classification.is_numeric_header(sample, lower_row)
            or (upper_cells[0] and lower_cells[0])
            or all(upper_cells[1:])
        ):
            return False
    elif not row_classification.is_header_like(sample, lower_row):
        return False
    has_spanning_cell = ((upper_cells == "") & (lower_cells != ""))[1:].any()
    return bool(has_spanning_cell and (not all(lower_cells) or len(set(lower_cells)) < len(lower_cells)))


def _join_header_levels(sample: CellSample, upper_row: int) -> list[str]:
    names, group = [], ""
    for upper_cell, lower_cell in zip(sample.cells[upper_row], sample.cells[upper_row + 1], strict=True):
        group = upper_cell or (group if lower_cell else "")
        is_generic = lower_cell.lower() in ("response", "open-ended response")
        names.append(group if is_generic and group else f"{group} {lower_cell}".strip())
    return names


def _may_be_actual_header(sample: CellSample, row: int, header_index: int) -> bool:
    """Return whether the description `row` may be the header, and `header_index` a title.

    Both descriptions and titles usually have more words than column names do.
    """
    word_counts = [len(" ".join(sample.cells[row_index]).split()) for row_index in (header_index, row)]
    is_complete = sample.non_empty_counts[row] >= sample.table_column_count and not row_classification.is_units_row(
        sample, row
    )
    return bool(is_complete and word_counts[1] <= word_counts[0] and re.search(r"[^\W\d]", sample.grid.format_row(row)))


def _build_title_question(sample: CellSample, header_index: int, row: int, diagnostics: ReadDiagnostics) -> Question:
    line_numbers = sample.grid.line_numbers.tolist()
    choices = (
        Choice(line_numbers[row_index], quote_text(sample.grid.format_row(row_index), 40))
        for row_index in (header_index, row)
    )
    text = (
        f"The columns were named from {diagnostics.format_line_numbers([line_numbers[header_index]])}, but that could "
        "be a title "
        "above the real names. Which row names the columns?"
    )
    return Question(text, "header_row", tuple(choices))


def _build_header_question(sample: CellSample, row: int, diagnostics: ReadDiagnostics) -> ReadQuestion:
    line, next_line = sample.grid.line_numbers[row : row + 2].tolist()
    choices = [Choice(line, "It names the columns"), Choice(0, "It is data; there is no header")]
    if row_classification.is_header_like(sample, row + 1):
        choices.append(
            Choice(next_line, f"It is a title; the header is on {diagnostics.format_line_numbers([next_line])}")
        )
    return ReadQuestion(
        Question(
            f"{diagnostics.format_line_numbers([line]).capitalize()}, {quote_text(sample.grid.format_row(row))}, could "
            "be the "
            "column names or the first row of data. Choose the header row, or 0 for none.",
            "header_row",
            tuple(choices),
        )
    )
