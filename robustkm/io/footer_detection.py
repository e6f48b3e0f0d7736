"""Detection of non-data lines in or below the body: footers, comments and repeated headers."""

import re

import numpy as np
import pyarrow.compute as pc

from robustkm.data.table import Choice, Question, ReadQuestion
from robustkm.io.cell_sample import NUMBER_CELL, TEXT_CELL, CellSample
from robustkm.io.diagnostics import ReadDiagnostics
from robustkm.io.grid import Grid, to_numpy_mask
from robustkm.io.header_detection import HeaderInfo
from robustkm.settings import ReadOptions
from robustkm.utils.arrays import BoolArray
from robustkm.utils.text import quote_text

_SAMPLE_ROW_COUNT = 300
_FOOTER_PREFIX_PATTERN = re.compile(
    r"(?i)((data )?sources?|(foot)?notes?|n\.b\.|quellen?|fuentes?|fonte|bron|källa|notas?|stand"
    r"|anmerkung(en)?|hinweis|legend|key|contact|data from [\w ]+|last updated?)\s*:"
    r"|(generated|exported|printed|downloaded|extracted|created|last updated?) (on|at|by|from|\d)"
    r"|©|copyright |[*†‡]+ ?\w|(\(\w\)|\[\w\]|\d\)) \w+ |[¹²³]|# |_{3,}|-{4,}|\(\d+ rows?\b"
    r"|```|={4,}|(eof|end of \w+|confidential|footnotes)$"
)


def drop_footer_rows(body: Grid, header_info: HeaderInfo, options: ReadOptions, diagnostics: ReadDiagnostics) -> Grid:
    """Return `body` without the notes below the table."""
    offset = max(0, len(body) - _SAMPLE_ROW_COUNT)
    sample = CellSample.from_grid(body.take_rows(np.arange(offset, len(body))), options, header_info.column_types)
    footer_start = len(sample)
    for row in range(len(sample) - 1, 0, -1):
        has_prefix = _is_prefixed_footer_row(sample, row)
        if sample.grid.line_numbers[row] in options.keep_lines or (_is_data_row(sample, row) and not has_prefix):
            break
        if has_prefix or _is_unprefixed_footer_row(sample, row):
            footer_start = row
    if footer_start == len(sample):
        return body
    diagnostics.record_skipped_lines(
        "the notes below the table",
        body.line_numbers[offset + footer_start :],
        sample.get_first_non_empty_cell(footer_start),
    )
    return body.take_rows(np.arange(offset + footer_start))


def _is_prefixed_footer_row(sample: CellSample, row: int) -> bool:
    """Return whether `row` starts like a footer and lacks the shape of a data row."""
    is_narrow = sample.non_empty_counts[row] < sample.table_column_count or sample.table_column_count == 1
    type_match_count = sample.type_match_mask[row].sum()
    is_sparse = (
        is_narrow and (type_match_count == 0 or ":" in sample.get_first_non_empty_cell(row)) and type_match_count <= 1
    )
    return bool(_FOOTER_PREFIX_PATTERN.match(sample.get_first_non_empty_cell(row))) and (
        is_sparse or sample.is_prose(row)
    )


def _is_data_row(sample: CellSample, row: int) -> bool:
    if sample.type_match_mask[row].any():
        # A numbered footnote is kept as data if the table's first column is numeric.
        return not (sample.is_prose(row) and sample.non_empty_counts[row] < sample.table_column_count)
    if sample.is_prose(row):
        return False
    if (sample.column_types == TEXT_CELL).all():
        return bool(2 * sample.non_empty_counts[row] > sample.table_column_count)
    return bool(sample.non_empty_counts[row] > max(2, sample.table_column_count / 2))


def _is_unprefixed_footer_row(sample: CellSample, row: int) -> bool:
    """Return whether the text or the position of `row` identifies it as a footer.

    A row without numbers may be a name whose values are all missing, so that alone is not sufficient.
    """
    first_cell, column_index = sample.get_first_non_empty_cell(row), sample.non_empty_mask[row].argmax()
    data_row_mask = sample.non_empty_counts[:row] >= min(2, sample.table_column_count)
    max_length = max(map(len, sample.cells[:row, column_index][data_row_mask]), default=0)
    is_long_sentence = _is_sentence(first_cell) and len(first_cell) > 1.5 * max_length
    if sample.table_column_count == 1:
        return is_long_sentence or bool(sample.after_empty_line_mask[row] and len(first_cell.split()) > 1)
    if sample.is_prose(row) or is_long_sentence:
        return True
    is_single_cell = sample.non_empty_counts[row] == 1
    if sample.after_empty_line_mask[row]:
        return bool(is_single_cell or sample.type_mismatch_mask[row].any())
    field_counts = sample.grid.field_counts
    is_short = (
        field_counts is not None and field_counts[row] == 1 and bool((field_counts[:row][data_row_mask] > 1).all())
    )
    has_many_words = len(first_cell.split()) > 2
    return bool(is_single_cell and has_many_words and (is_short or sample.type_mismatch_mask[row].any()))


def _is_sentence(text: str) -> bool:
    """Return whether `text` is a sentence rather than a long, mostly capitalised name."""
    words = text.split()
    uncapitalised_count = sum(not word[0].isupper() for word in words)
    return len(words) > 7 or (len(words) > 2 and (2 * uncapitalised_count > len(words) or text.endswith(".")))


def drop_comments_and_repeated_headers(
    body: Grid, header: list[str] | None, header_info: HeaderInfo, options: ReadOptions, diagnostics: ReadDiagnostics
) -> Grid:
    """Return `body` without comment lines and repetitions of `header`.

    Concatenated files and paginated reports repeat the header.
    """
    droppable_mask = ~np.isin(body.line_numbers, options.keep_lines)
    first_column_cells = body.columns[0].text
    comment_mask = droppable_mask & to_numpy_mask(pc.starts_with(first_column_cells, "# ")) & (len(body.columns) > 1)
    if comment_mask.any():
        comment_mask &= 2 * body.count_non_empty_cells() <= len(body.columns)
    repeated_header_mask = droppable_mask & (header is not None and any(re.search(r"[^\W\d]", name) for name in header))
    for column, name in zip(body.columns, header or [], strict=False):
        if repeated_header_mask.any():
            repeated_header_mask &= to_numpy_mask(pc.equal(column.text, name))
    if len(body.columns) == 1 and header_info.column_types[0] == TEXT_CELL:
        repeated_header_mask[:] = False
    diagnostics.record_skipped_lines("the comments", body.line_numbers[comment_mask])
    diagnostics.record_skipped_lines("the repeated header", body.line_numbers[repeated_header_mask])
    return body.drop_rows(comment_mask | repeated_header_mask)


def check_single_table(body: Grid, header_info: HeaderInfo, options: ReadOptions, diagnostics: ReadDiagnostics) -> None:
    """Raise `ReadQuestion` if an empty line and a new header start a second table."""
    number_columns = [
        body.columns[column_index] for column_index in np.flatnonzero(header_info.column_types == NUMBER_CELL)
    ]
    candidate_rows = np.flatnonzero(np.diff(body.line_numbers[:-1]) > 1) + 1
    if options.last_row is not None or not number_columns or not 0 < len(candidate_rows) < len(body) / 3:
        return
    # A title may precede the header.
    candidate_rows = np.union1d(candidate_rows, np.minimum(candidate_rows + 1, len(body) - 2))
    header_mask = _compute_header_like_mask(
        CellSample.from_grid(body.take_rows(candidate_rows[:_SAMPLE_ROW_COUNT]), options, header_info.column_types)
    )
    for row in candidate_rows[:_SAMPLE_ROW_COUNT][header_mask].tolist():
        line = int(body.line_numbers[row])
        if line in options.keep_lines:
            continue
        last_data_row = row - 1 if body.line_numbers[row] - body.line_numbers[row - 1] > 1 else row - 2
        last_line = int(body.line_numbers[last_data_row])
        raise ReadQuestion(
            Question(
                f"A second table seems to start on {diagnostics.format_line_numbers([line])}, "
                f"{quote_text(body.format_row(row))}. Choose which table to read.",
                "last_row",
                (
                    Choice(last_line, f"The first, down to {diagnostics.format_line_numbers([last_line])}"),
                    Choice(line, f"The second, from {diagnostics.format_line_numbers([line])}", "header_row"),
                    Choice((*options.keep_lines, line), "It is all one table", "keep_lines"),
                ),
            )
        )


def _compute_header_like_mask(sample: CellSample) -> BoolArray:
    unique_counts = np.array([len(set(row) - {""}) for row in sample.cells])
    text_only_mask = ~sample.type_match_mask.any(axis=1) & sample.type_mismatch_mask.any(axis=1)
    return text_only_mask & (unique_counts > 1) & (unique_counts == sample.non_empty_counts)
