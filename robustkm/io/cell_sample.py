"""Classification of the cells in a sample of rows, for header and footer detection."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from robustkm.io.grid import Grid, match_cells
from robustkm.io.number_affixes import DATE_PATTERN
from robustkm.io.number_parsing import parse_numbers
from robustkm.settings import ReadOptions
from robustkm.utils.arrays import BoolArray, FloatArray, IntArray

EMPTY_CELL, MISSING_CELL, TEXT_CELL, NUMBER_CELL, DATE_CELL = range(5)


@dataclass
class CellSample:
    """A sample of rows, with the type of each cell and the expected type of each column."""

    grid: Grid
    cells: NDArray[np.object_]  # (n_rows, n_columns), as are `cell_types` and `values`
    cell_types: IntArray
    values: FloatArray
    column_types: IntArray  # per column: `NUMBER_CELL`, `DATE_CELL` or `TEXT_CELL`

    @staticmethod
    def from_grid(grid: Grid, options: ReadOptions, column_types: IntArray | None = None) -> CellSample:
        """Classify the cells of `grid`, inferring `column_types` unless they are given."""
        flat_cells = pa.concat_arrays([column.text for column in grid.columns])
        numbers = parse_numbers(flat_cells, None, options.missing_codes)
        cells = flat_cells.to_numpy(zero_copy_only=False)
        cell_types = np.select(
            [
                cells == "",
                numbers.missing_mask,
                numbers.valid_mask & ~numbers.unit_mask,
                match_cells(flat_cells, DATE_PATTERN),
            ],
            [EMPTY_CELL, MISSING_CELL, NUMBER_CELL, DATE_CELL],
            TEXT_CELL,
        )
        shape = (len(grid.columns), len(grid))
        cells, cell_types = cells.reshape(shape).T, cell_types.reshape(shape).T
        values = numbers.resolve_values(".").reshape(shape).T
        return CellSample(
            grid,
            cells,
            cell_types,
            values,
            _infer_expected_cell_types(cell_types) if column_types is None else column_types,
        )

    def __len__(self) -> int:
        return len(self.cells)

    @cached_property
    def non_empty_mask(self) -> BoolArray:
        return self.cell_types != EMPTY_CELL

    @cached_property
    def non_empty_counts(self) -> IntArray:
        """The number of non-empty cells in each row."""
        return self.non_empty_mask.sum(axis=1)

    @cached_property
    def median_non_empty_count(self) -> float:
        """The median number of non-empty cells per row in the second half of the sample."""
        return float(np.median(self.non_empty_counts[len(self) // 2 :]))

    @cached_property
    def table_column_count(self) -> int:
        return int(self.table_column_mask.sum())

    @cached_property
    def type_match_mask(self) -> BoolArray:
        """Mask of the numbers in number columns and the dates in date columns."""
        return (self.cell_types == self.column_types) & (self.column_types != TEXT_CELL)

    @cached_property
    def type_mismatch_mask(self) -> BoolArray:
        """Mask of the values of another type in number and date columns."""
        return (self.cell_types >= TEXT_CELL) & (self.column_types != TEXT_CELL) & ~self.type_match_mask

    @cached_property
    def table_column_mask(self) -> BoolArray:
        """Mask of the columns that the table fills, as opposed to only a title or a comment."""
        counts = self.non_empty_mask[len(self) // 3 :].sum(axis=0)
        return counts >= max(1, counts.max() / 5)

    @cached_property
    def after_empty_line_mask(self) -> BoolArray:
        """Mask of the rows that follow an empty line, ignoring uniform double spacing."""
        line_break_counts = np.array([sum(cell.count("\n") for cell in row) for row in self.cells])
        lines_per_row = 1 if self.grid.field_counts is None else 1 + line_break_counts[:-1]
        empty_line_counts = np.diff(self.grid.line_numbers) - lines_per_row
        return np.r_[False, empty_line_counts > (empty_line_counts.min() if len(empty_line_counts) > 2 else 0)]

    def get_first_non_empty_cell(self, row: int) -> str:
        return self.cells[row, self.non_empty_mask[row].argmax()]

    def is_prose(self, row: int) -> bool:
        """Return whether `row` is a sentence that was split into cells at its commas.

        This is detected only if the data rows have no spaces after their commas.
        """

        def has_spaces_after_separators(row_index: int) -> bool:
            column_indices = np.flatnonzero(self.non_empty_mask[row_index])[1:]
            raw_cells = (str(self.grid.columns[column_index].raw[row_index]) for column_index in column_indices)
            return len(column_indices) > 0 and all(cell.startswith(" ") for cell in raw_cells)

        last_widest_row = int(np.flatnonzero(self.non_empty_counts == self.non_empty_counts.max())[-1])
        return has_spaces_after_separators(row) and not has_spaces_after_separators(last_widest_row)

    def has_recurring_value(self, row: int, column: int | np.integer) -> bool:
        """Return whether data rows contain the same text in `column` as `row` does."""
        matching_rows = np.flatnonzero(self.cells[:, column] == self.cells[row, column])
        other_rows = matching_rows[(self.cells[matching_rows] != self.cells[row]).any(axis=1)]
        return len(other_rows) >= 3 or bool(self.type_match_mask[other_rows].any())


def _infer_expected_cell_types(cell_types: IntArray) -> IntArray:
    non_empty_counts = (cell_types != EMPTY_CELL).sum(axis=1)
    wide_rows = cell_types[non_empty_counts >= min(2, np.quantile(non_empty_counts, 0.75, method="higher"))]
    body = wide_rows[(wide_rows >= NUMBER_CELL).any(axis=1)]
    body = body[len(body) // 3 :]  # skip any titles and headers that contain numbers
    column_types = np.full(cell_types.shape[1], TEXT_CELL)
    for cell_type in (DATE_CELL, NUMBER_CELL):
        match_counts = (body == cell_type).sum(axis=0)
        mismatch_counts = ((body >= TEXT_CELL) & (body != cell_type)).sum(axis=0)
        is_frequent = 4 * (wide_rows == cell_type).sum(axis=0) >= (wide_rows == TEXT_CELL).sum(axis=0)
        column_types[(match_counts > 0) & (match_counts >= mismatch_counts) & is_frequent] = cell_type
    return column_types
