"""Reader of delimited text: CSV, TSV and pasted cells.

The `csv` module defines the parsing rules. Arrow is a fast path for the regular body of a large file.
"""

import csv
import io
import re
from itertools import zip_longest
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from robustkm import limits
from robustkm.data.table import Choice, FileLayout, Question, ReadQuestion
from robustkm.errors import InputError
from robustkm.io.diagnostics import ReadDiagnostics
from robustkm.io.encoding import convert_to_utf8
from robustkm.io.grid import Grid, GridColumn, check_table_shape, count_and_check_lines, trim_cells
from robustkm.io.number_parsing import parse_numbers
from robustkm.settings import ReadOptions
from robustkm.utils.arrays import IntArray
from robustkm.utils.text import quote_text

EDGE_BYTES = 64 * 1024  # titles and footers, which Arrow would reject, lie this close to the ends
_MAX_BLOCK_CELLS = 500_000
_NO_SEPARATOR = "\0"  # `convert_to_utf8` rejects NUL, so it never occurs in the data
_NUMERIC_CELL_PATTERN = re.compile(r" *-?\d[\d.,]* *")

SEPARATORS = {",": "Comma", ";": "Semicolon", "\t": "Tab", "|": "Vertical bar", " ": "Spaces", "": "None (one column)"}
SEPARATOR_CHOICES = tuple(Choice(delimiter, label) for delimiter, label in SEPARATORS.items())
SEPARATOR_NAMES = {",": "comma", ";": "semicolon", "\t": "tab", " ": "space", "": "none"}
_SEPARATOR_BY_NAME = {word: delimiter for delimiter, word in SEPARATOR_NAMES.items()} | {"\\t": "\t"}
_SEPARATOR_DECLARATION_PATTERN = re.compile(r'"?sep=([^"\n])"?[,;\t]*\n', re.IGNORECASE)
_UNSUPPORTED_FORMAT_PATTERNS = {
    "a web page or XML": re.compile(
        r"\s*<(\?xml|!--|(!doctype|html|table|head|meta|body|h1|div|title|script|error|br|center|pre)\b)", re.IGNORECASE
    ),
    "JSON": re.compile(r'\s*(\[\s*)?\{\s*"[^"\n]*"\s*:|\s*\[\s*\['),
}
_FLOAT_PATTERN = re.compile(r"[-+]?(\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?")
_QUOTED_FIELD_PATTERN = re.compile(r'(?m)(^|[,;\t|]) *"(?:[^"]|"")*"(?= *(?:$|[,;\t|]))')
_SAMPLE_BYTES = 65_536


class _RowBlock(NamedTuple):
    """Consecutive parsed rows, stored by column."""

    columns: list[pa.Array]
    line_numbers: IntArray
    field_counts: IntArray


def parse_delimited_grid(data: bytes, separator: str) -> Grid:
    """Split `data` at `separator` into a `Grid`.

    `data` must be UTF-8 in which every line ends with a line feed.
    """
    separator = separator or _NO_SEPARATOR
    blocks = _parse_with_arrow(data, separator, count_and_check_lines(data)) or _parse_with_csv_module(
        data, separator, first_line=1
    )
    if not blocks:
        return Grid([], np.zeros(0, dtype=np.int64))
    column_count = max(len(block.columns) for block in blocks)
    check_table_shape(sum(len(block.line_numbers) for block in blocks), column_count, allow_margin=True)
    columns = [_concatenate_column(blocks, column_index) for column_index in range(column_count)]
    line_numbers = np.concatenate([block.line_numbers for block in blocks])
    return Grid(columns, line_numbers, np.concatenate([block.field_counts for block in blocks]))


def _concatenate_column(blocks: list[_RowBlock], column_index: int) -> GridColumn:
    chunks = [
        block.columns[column_index] if column_index < len(block.columns) else pa.repeat("", len(block.line_numbers))
        for block in blocks
    ]
    raw_cells, trimmed_chunks = pa.concat_arrays(chunks), [trim_cells(chunk) for chunk in chunks]
    is_unchanged = all(trimmed_chunk is chunk for trimmed_chunk, chunk in zip(trimmed_chunks, chunks, strict=True))
    text = raw_cells if is_unchanged else pa.concat_arrays(trimmed_chunks)
    return GridColumn(text, raw_cells, source_index=column_index)


def _parse_with_csv_module(data: bytes, separator: str, first_line: int) -> list[_RowBlock]:
    """Parse `data` with the `csv` module, numbering its lines from `first_line`."""
    pending_lines: list[str] = []  # the lines of the current record
    source = io.TextIOWrapper(io.BytesIO(data), encoding="utf-8", newline="\n")
    skip_initial_space = separator == " " or b' "' in data
    dialect = csv.reader([], delimiter=separator, skipinitialspace=skip_initial_space).dialect
    reader = csv.reader((pending_lines.append(line) or line for line in source), dialect)  # type: ignore[func-returns-value]
    blocks, rows, line_numbers, field_counts = [], [], [], []
    line, row_count, max_field_count = first_line, 0, 1
    try:
        for record in reader:
            if len(pending_lines) > 1 or (record and record[-1].endswith("\n")):
                # Malformed quotes are tolerated within a line, but an unclosed one would merge the following rows into
                # this record.
                list(csv.reader(pending_lines, dialect, strict=True))
            literal_rows = _split_accidentally_quoted_lines(pending_lines, separator, len(record))
            for line_offset, row in enumerate(literal_rows or filter(None, [record])):
                line_numbers.append(line + line_offset)
                field_counts.append(len(row))
                while len(row) > limits.MAX_COLUMNS and not row[-1].strip():
                    row.pop()
                rows.append(row)
                row_count += 1
                if len(row) > max_field_count or row_count % 10_000 == 0:
                    max_field_count = max(max_field_count, len(row))
                    check_table_shape(row_count, max_field_count, allow_margin=True)
                if len(rows) * max_field_count >= _MAX_BLOCK_CELLS:
                    blocks.append(_build_row_block(rows, line_numbers, field_counts))
                    rows, line_numbers, field_counts = [], [], []
            line += len(pending_lines)
            pending_lines.clear()
    except csv.Error as error:
        cause = (
            'opens a quotation mark (") that is never closed, so the rows after it run together'
            if '"' in pending_lines[0]
            else f"has a cell of more than {csv.field_size_limit():,} characters"
        )
        raise InputError(f"Line {line} {cause}. Correct that line, or save the table again as CSV or XLSX.") from error
    return [*blocks, _build_row_block(rows, line_numbers, field_counts)] if rows else blocks


def _split_accidentally_quoted_lines(lines: list[str], separator: str, column_count: int) -> list[list[str]]:
    """Return `lines` as separate rows if a ditto or inch mark quoted them as one record.

    That is assumed if each line has `column_count` fields and the lines have numbers in the same column. Otherwise the
    result is empty.
    """
    if len(lines) < 2 or column_count < 2:
        return []
    rows = [line.rstrip("\r\n").split(separator) for line in lines]
    if any(len(row) != column_count for row in rows):
        return []
    numeric_fractions = np.mean([[bool(_NUMERIC_CELL_PATTERN.fullmatch(cell)) for cell in row] for row in rows], axis=0)
    return rows if numeric_fractions.max() >= 0.8 else []


def _build_row_block(rows: list[list[str]], line_numbers: list[int], field_counts: list[int]) -> _RowBlock:
    columns = [pa.array(cells, pa.string()) for cells in zip_longest(*rows, fillvalue="")]
    return _RowBlock(columns, np.array(line_numbers, dtype=np.int64), np.array(field_counts, dtype=np.int64))


def _parse_with_arrow(data: bytes, separator: str, line_count: int) -> list[_RowBlock] | None:
    """Parse the body of `data` with Arrow, and its two ends with the `csv` module.

    Returns None unless the file is large, and its body has a constant field count and valid quoting.
    """
    if len(data) < 4 * EDGE_BYTES or not separator.isascii() or separator == " ":
        return None
    separator_byte = separator.replace(_NO_SEPARATOR, "\x1f")  # Arrow rejects NUL as a delimiter
    start, end = _find_row_end(data, 0, EDGE_BYTES), len(data) - EDGE_BYTES
    end = _find_row_end(data, start, end) if 0 < start < end else 0
    if not end or (separator != separator_byte and b"\x1f" in data):
        return None
    if b'"' in data and not _has_valid_quoting(data, end, separator_byte):
        return None
    blocks = _parse_with_csv_module(data[:start], separator, first_line=1)
    if not blocks:
        return None
    column_names = [str(index) for index in range(blocks[-1].field_counts[-1])]
    if len(column_names) > limits.MAX_COLUMNS or line_count * len(column_names) > limits.MAX_CELLS:
        return None
    try:
        body = arrow_csv.read_csv(
            pa.BufferReader(memoryview(data)[start:end]),
            arrow_csv.ReadOptions(column_names=column_names),
            arrow_csv.ParseOptions(delimiter=separator_byte, newlines_in_values=b'"' in data, ignore_empty_lines=False),
            arrow_csv.ConvertOptions(check_utf8=False, column_types=dict.fromkeys(column_names, pa.string())),
        )
    except pa.ArrowInvalid:
        return None
    line_number, tail_line_count = data.count(b"\n", 0, start) + 1, data.count(b"\n", end)
    has_multiline_cells = line_number + len(body) + tail_line_count <= line_count
    if has_multiline_cells and any(
        _may_contain_merged_rows(cells, separator_byte, len(column_names)) for cells in body.columns
    ):
        return None
    for batch in body.to_batches():
        lines_per_row = np.ones(len(batch), dtype=np.int64)
        if has_multiline_cells:
            lines_per_row += sum(pc.count_substring(cells, "\n").to_numpy() for cells in batch.columns)
        line_numbers = line_number + np.cumsum(lines_per_row) - lines_per_row
        blocks.append(_RowBlock(batch.columns, line_numbers, np.full(len(batch), len(column_names))))
        line_number += int(lines_per_row.sum())
    return [*blocks, *_parse_with_csv_module(data[end:], separator, line_number)]


def _may_contain_merged_rows(cells: pa.ChunkedArray, separator: str, column_count: int) -> bool:
    """Return whether a multi-line cell contains as many separators as a whole row."""
    multiline_cells = cells.filter(pc.match_substring(cells, "\n"))
    return (
        column_count > 1 and (pc.max(pc.count_substring(multiline_cells, separator)).as_py() or 0) >= column_count - 1
    )


def _find_row_end(data: bytes, start: int, offset: int) -> int:
    """Return the position after the first unquoted line feed from `offset` onwards.

    Quotes are counted from `start`. Returns 0 if there is none within 1,000 lines.
    """
    quote_count = data.count(b'"', start, offset)
    for _ in range(1000):
        end = data.find(b"\n", offset) + 1
        quote_count += data.count(b'"', offset, end)
        if not end or quote_count % 2 == 0:
            return end
        offset = end
    return 0


def _has_valid_quoting(data: bytes, end: int, separator: str) -> bool:
    escaped_separator = re.escape(separator)
    pattern = rf'\A(?:(?:"(?:[^"]|"")*"|[^"{escaped_separator}\n]*)(?:{escaped_separator}|\r?\n))*\z'
    offsets = pa.py_buffer(np.array([0, end], dtype=np.int64))  # `pa.array` would leak a memoryview
    data_array = pa.Array.from_buffers(pa.large_binary(), 1, [None, offsets, pa.py_buffer(data)])
    return pc.match_substring_regex(data_array, pattern)[0].as_py()


def read_delimited(data: bytes, options: ReadOptions, diagnostics: ReadDiagnostics) -> tuple[Grid, FileLayout]:
    """Parse `data` into a `Grid`, and return it with the separator and encoding used."""
    data, encoding = convert_to_utf8(data, options.encoding, diagnostics)
    if b"\r" in data and re.search(rb"\r(?!\n)", data):  # classic Mac or doubled line endings
        data = data.replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if not data.endswith(b"\n"):
        data += b"\n"
    sample_text = data[:_SAMPLE_BYTES].decode(errors="ignore").replace("\r", "")
    for format_name, pattern in _UNSUPPORTED_FORMAT_PATTERNS.items():
        if pattern.match(sample_text[:1000]):
            raise InputError(f"This file is {format_name}, not a table. Save the table as CSV or XLSX.")
    separator = _parse_separator_option(options.separator)
    if declaration := _SEPARATOR_DECLARATION_PATTERN.match(sample_text):
        separator = declaration[1] if separator is None else separator
        data = data[data.index(b"\n") :]  # keep an empty line to preserve line numbers
        diagnostics.record_skipped_lines("the line that names the separator", [1])
    if separator is None:
        separator = _detect_separator(sample_text)
    return parse_delimited_grid(data, separator), FileLayout(separator=separator, encoding=encoding)


def _parse_separator_option(separator: str | None) -> str | None:
    """Return the character that `separator` stands for, such as a tab for "tab"."""
    if separator is None:
        return None
    separator = _SEPARATOR_BY_NAME.get(separator.lower(), separator)
    if len(separator) > 1 or separator in ('"', "\n", "\r"):
        text = f"{quote_text(separator)} cannot separate columns. Choose the separator."
        raise ReadQuestion(Question(text, "separator", SEPARATOR_CHOICES))
    return separator


def _detect_separator(sample_text: str) -> str:
    """Return the delimiter that splits most lines into the same number of fields.

    Returns "" if `sample_text` has a single column.
    """
    lines = _QUOTED_FIELD_PATTERN.sub(r"\1x", sample_text).split("\n")
    lines = [line for line in lines[:-1] or lines if line.strip()][:200]
    if not lines or _is_single_number_column(lines):
        return ""
    counts = {delimiter: np.array([line.count(delimiter) for line in lines]) for delimiter in ",\t;|"}
    modal_count_masks = {
        delimiter: (line_counts > 0) & (line_counts == np.bincount(line_counts, line_counts > 0).argmax())
        for delimiter, line_counts in counts.items()
    }
    # Decimal commas can occur as regularly as delimiters, so any other regular delimiter takes precedence over the
    # comma.
    for delimiter in "\t;|":
        first_modal_line = int(modal_count_masks[delimiter].argmax())
        is_interior = np.mean([delimiter in line.strip(delimiter) for line in lines]) > 0.5
        # The exception is a delimiter of list items within a cell, below a header that has only commas.
        comma_counts = set(counts[","][max(first_modal_line - 1, 0) :])
        is_list_in_cell = first_modal_line > 0 and len(comma_counts) == 1 and comma_counts != {0}
        if modal_count_masks[delimiter].mean() >= 0.7 and is_interior and not is_list_in_cell:
            return delimiter
    best_delimiter = max(modal_count_masks, key=lambda delimiter: modal_count_masks[delimiter].sum())
    if (counts[best_delimiter] > 0).mean() >= 0.4:
        return best_delimiter
    return " " if _has_space_separated_numbers(lines) else ""


def _is_single_number_column(lines: list[str]) -> bool:
    """Return whether `lines` are one column of numbers with commas in some of them.

    A spreadsheet saves a single column of values such as 12,5 unquoted, which resembles two columns.
    """
    numbers = parse_numbers(trim_cells(pa.array(lines, pa.string())))
    if not numbers.valid_mask.any():
        return False
    first_number_line = int(numbers.valid_mask.argmax())
    # "x,y" above "1,5" is a header of two columns; "Weight, kg" is a header of one.
    if first_number_line and re.search(r"[;\t|]|,\S", lines[first_number_line - 1]):
        return False
    comma_counts = {line.count(",") for line in lines[max(first_number_line - 1, 0) :]}
    number_mask = (numbers.valid_mask | numbers.missing_mask)[first_number_line:]
    return len(comma_counts) > 1 and bool(number_mask.mean() >= 0.9)


def _has_space_separated_numbers(lines: list[str]) -> bool:
    """Return whether most `lines` contain several numbers separated by spaces.

    Spaces also occur inside names, so they count as delimiters only between numbers.
    """
    number_counts = [sum(bool(_FLOAT_PATTERN.fullmatch(word)) for word in line.split()) for line in lines]
    multiple_numbers_mask = np.array(number_counts) >= 2
    single_number_mask = parse_numbers(trim_cells(pa.array(lines))).valid_mask
    return bool((multiple_numbers_mask & ~single_number_mask).mean() >= 0.6)
