"""The grid of cells that text files and sheets are parsed into, and its size limits."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from robustkm import limits
from robustkm.errors import InputError
from robustkm.utils.arrays import BoolArray, IntArray

# ASCII, non-breaking, thin and zero-width spaces, direction marks and byte-order marks.
_TRIMMED_CHARACTERS = (
    " \t\n\r\v\f\x1a\xa0\u2002\u2003\u2007\u2009\u200b\u200e\u200f\u202a\u202c\u202f\u2060\u3000\ufeff"
)

# Checks that run before titles, headers, footers and empty columns are removed add these margins to the limits.
ROW_LIMIT_MARGIN = 1000
COLUMN_LIMIT_MARGIN = 20
_MAX_LINES_PER_ROW = 5  # on average, counting empty lines and line breaks inside cells
_SCAN_BLOCK_BYTES = 8 * 1024**2


@dataclass(frozen=True)
class GridColumn:
    """The cells of one column of a `Grid`."""

    text: pa.Array  # trimmed; never null
    raw: pa.Array | NDArray[np.object_]  # untrimmed strings, or a sheet's own values
    native_number_mask: BoolArray | None = None  # cells that a sheet stores as numbers
    number_format: str | int | None = None  # the sheet's number format
    merged_line_ranges: tuple[tuple[int, int], ...] = ()  # first and last line of each merged cell
    uncalculated_formula_count: int = 0  # formulas saved without a result
    source_index: int = 0  # index of the field or sheet column; after transposition, the line number

    def compute_non_empty_mask(self) -> BoolArray:
        return pc.binary_length(self.text).to_numpy() > 0

    def take_rows(self, row_indices: IntArray) -> GridColumn:
        text = _take_cells(self.text, row_indices)
        raw = text if self.raw is self.text else _take_cells(self.raw, row_indices)
        native_number_mask = None if self.native_number_mask is None else self.native_number_mask[row_indices]
        return replace(self, text=text, raw=raw, native_number_mask=native_number_mask)

    def fill_merged_cells(self, line_numbers: IntArray) -> GridColumn:
        """Return the column with the value of each merged cell copied to all its rows.

        `line_numbers` holds the line number of each row. Returns `self` if nothing changes.
        """
        source_indices = np.arange(len(line_numbers))
        for first_line, last_line in self.merged_line_ranges:
            start, end = line_numbers.searchsorted([first_line, last_line + 1])
            if start < end and line_numbers[start] == first_line:
                source_indices[start:end] = start
        if self.native_number_mask is None or (source_indices == np.arange(len(line_numbers))).all():
            return self
        text = self.text.take(source_indices)
        raw = self.raw[source_indices]
        native_number_mask = self.native_number_mask[source_indices]
        return replace(self, text=text, raw=raw, native_number_mask=native_number_mask)

    def to_raw_series(self) -> pd.Series:
        if isinstance(self.raw, np.ndarray):
            return pd.Series(self.raw, dtype=object)
        return to_string_series(self.raw)


@dataclass(frozen=True)
class Grid:
    """A rectangle of untyped cells, stored by column."""

    columns: list[GridColumn]
    line_numbers: IntArray  # the line of the file on which each row starts
    field_counts: IntArray | None = None  # per row of a text file, including empty fields

    def __len__(self) -> int:
        return len(self.line_numbers)

    def get_row(self, index: int) -> list[str]:
        return [column.text[index].as_py() for column in self.columns]

    def format_row(self, index: int) -> str:
        """Return the non-empty cells of row `index`, joined by commas."""
        return ", ".join(filter(None, self.get_row(index)))

    def take_rows(self, row_indices: IntArray) -> Grid:
        """Return the rows at `row_indices`, which must be in ascending order."""
        field_counts = None if self.field_counts is None else self.field_counts[row_indices]
        return Grid(
            [column.take_rows(row_indices) for column in self.columns], self.line_numbers[row_indices], field_counts
        )

    def drop_rows(self, row_mask: BoolArray) -> Grid:
        return self.take_rows(np.flatnonzero(~row_mask)) if row_mask.any() else self

    def select_columns(self, column_indices: Sequence[int]) -> Grid:
        return replace(self, columns=[self.columns[index] for index in column_indices])

    def count_non_empty_cells(self) -> IntArray:
        """Return the number of non-empty cells in each row."""
        counts = np.zeros(len(self), dtype=np.int64)
        for column in self.columns:
            counts += column.compute_non_empty_mask()
        return counts


def trim_cells(cells: pa.Array) -> pa.Array:
    """Strip whitespace from `cells`. Returns the same object if nothing changes."""
    # Most columns contain no whitespace, and testing for it is much faster than trimming.
    content = np.frombuffer(cells.buffers()[2] or b"", dtype=np.int8)
    if not content.size or content.min() > 32:
        return cells
    trimmed_cells = pc.utf8_trim(cells, _TRIMMED_CHARACTERS)
    return cells if trimmed_cells.equals(cells) else trimmed_cells


def match_cells(cells: pa.Array, pattern: str) -> BoolArray:
    """Return a mask of the `cells` that contain a match of the RE2 `pattern`."""
    if not len(cells):  # avoid the cost of compiling the pattern
        return np.zeros(0, dtype=bool)
    return to_numpy_mask(pc.match_substring_regex(cells, pattern))


def to_numpy_mask(flags: pa.Array) -> BoolArray:
    return flags.to_numpy(zero_copy_only=False, writable=True)


def to_string_series(cells: pa.Array) -> pd.Series:
    """Convert `cells` to a `str` series in which empty strings are missing values."""
    is_empty = pc.equal(pc.binary_length(cells), 0)
    return pd.Series(pc.if_else(is_empty, None, cells) if is_empty.true_count else cells, dtype="str")


def _take_cells(cells: pa.Array, row_indices: IntArray) -> pa.Array:
    if len(row_indices) and row_indices[-1] - row_indices[0] + 1 == len(row_indices):
        return cells[int(row_indices[0]) : int(row_indices[-1]) + 1]  # a zero-copy view
    return cells.take(row_indices)


def check_file_size(byte_count: int) -> None:
    """Raise `InputError` if `byte_count` exceeds `limits.MAX_FILE_BYTES`."""
    if byte_count > limits.MAX_FILE_BYTES:
        raise InputError(
            f"This file is larger than the limit of {limits.MAX_FILE_BYTES // 1024**2} MB. "
            "Save a copy with fewer rows or columns."
        )


def check_table_shape(row_count: int, column_count: int, *, allow_margin: bool = False) -> None:
    """Raise `InputError` if the number of rows, columns or cells exceeds its limit.

    `allow_margin` adds `ROW_LIMIT_MARGIN` and `COLUMN_LIMIT_MARGIN` to the limits.
    """
    if row_count > limits.MAX_ROWS + (ROW_LIMIT_MARGIN if allow_margin else 0):
        raise InputError(
            f"This table has more rows than the limit of {limits.MAX_ROWS:,}. Save a copy with a sample of the rows."
        )
    if column_count > limits.MAX_COLUMNS + (COLUMN_LIMIT_MARGIN if allow_margin else 0):
        raise InputError(
            f"This table has {column_count:,} columns, and the limit is {limits.MAX_COLUMNS}. "
            "Save a copy with only the columns you need."
        )
    if row_count * column_count > limits.MAX_CELLS:
        raise InputError(
            f"This table spans more cells than the limit of {limits.MAX_CELLS:,}, counting empty "
            "ones. Save a copy with fewer rows or columns."
        )


def count_and_check_lines(data: bytes) -> int:
    """Return the number of lines in `data`, without allocating any cell.

    Raises `InputError` if there are too many rows or a line is too long.
    """
    for start in range(0, len(data) - _SCAN_BLOCK_BYTES, _SCAN_BLOCK_BYTES):
        if data.find(b"\n", start, start + _SCAN_BLOCK_BYTES) < 0:
            raise InputError(
                f"This file has a line of more than {_SCAN_BLOCK_BYTES // 1024**2} MB, too long for a row of "
                f"up to {limits.MAX_COLUMNS} columns. Save it with one row on each line."
            )
    line_count = data.count(b"\n")
    if line_count <= limits.MAX_ROWS:
        return line_count
    check_table_shape(line_count // _MAX_LINES_PER_ROW, 1)
    content = np.frombuffer(data, dtype=np.uint8)
    row_count, in_quotes = 0, False
    for start in range(0, len(content), _SCAN_BLOCK_BYTES):
        block = content[start : start + _SCAN_BLOCK_BYTES]
        quoted_mask = np.logical_xor.accumulate(block == ord('"')) ^ in_quotes
        row_end_mask = (block == ord("\n")) & ~quoted_mask
        empty_row_mask = row_end_mask[:-2] & (block[1:-1] == ord("\r")) | row_end_mask[1:-1]
        row_count += int(np.count_nonzero(row_end_mask[2:] & ~empty_row_mask))
        in_quotes = bool(quoted_mask[-1])
        check_table_shape(row_count, 1, allow_margin=True)
    return line_count
