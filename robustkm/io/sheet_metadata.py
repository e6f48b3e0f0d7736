"""Metadata of a sheet that is collected before its values are loaded."""

from dataclasses import dataclass, field

from robustkm import limits
from robustkm.errors import InputError
from robustkm.io.number_formats import NumberFormat

CellPosition = tuple[int, int]  # zero-based row and column
MAX_DURATION_DAYS = 1400  # a larger value in a time format is a date whose day is hidden


@dataclass
class SheetMetadata:
    """The size, hidden ranges, merged ranges and number formats of a sheet."""

    name: str
    cell_count: int = 0  # non-empty cells
    row_count: int = 0  # up to the last non-empty cell
    column_count: int = 0
    hidden_rows: list[range] = field(default_factory=list)
    hidden_columns: list[range] = field(default_factory=list)
    merged_ranges: list[tuple[CellPosition, CellPosition]] = field(default_factory=list)  # opposite corners
    uncalculated_cells: list[CellPosition] = field(default_factory=list)  # formulas saved without a result
    number_formats: dict[int, NumberFormat] = field(default_factory=dict)  # by column index
    duration_days: dict[CellPosition, float] = field(default_factory=dict)  # times outside 0 to 24 hours

    def check_size(self) -> None:
        if self.row_count * self.column_count > limits.MAX_SHEET_CELLS:
            raise InputError(
                f'Sheet "{self.name}" has values as far as row {self.row_count:,} and column '
                f"{self.column_count:,}, which spans more than the limit of {limits.MAX_SHEET_CELLS:,} "
                "cells. Delete any stray cells far from the table, or save the sheet as CSV."
            )


def check_uncompressed_size(byte_count: int) -> None:
    """Raise `InputError` if `byte_count` exceeds `limits.MAX_UNPACKED_BYTES`."""
    if byte_count > limits.MAX_UNPACKED_BYTES:
        raise InputError(
            f"This workbook unpacks to more than the limit of "
            f"{limits.MAX_UNPACKED_BYTES // 1024**2} MB. Save the sheet that you need as CSV."
        )
