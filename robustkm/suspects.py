"""The result of the cell check: cells that may be entry errors, with their causes and suggested values."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Literal, get_args

import numpy as np

from robustkm.formats import Format
from robustkm.utils.arrays import EMPTY_INDICES, BoolArray, FloatArray, IntArray

Cause = Literal[
    "slipped decimal point",
    "another unit",
    "wrong sign",
    "swapped columns",
    "mistyped digits",
    "placeholder",
    "unexplained",
]
CAUSES: tuple[Cause, ...] = get_args(Cause)
MIN_SUSPECT_SCORE = -4.0  # log odds; about one chance in fifty


@dataclass(frozen=True, eq=False)
class SuspectCells:
    """One entry for each suspect cell, by descending score. Values are in the table's units."""

    column_names: tuple[str, ...]  # of the columns that were checked or used as numeric predictors
    rows: IntArray  # indices into the table
    columns: IntArray  # indices into `column_names`
    values: FloatArray
    expected: FloatArray  # the regression's prediction, rounded as the column is
    suggestions: FloatArray  # NaN unless one correction is clearly the most probable
    causes: IntArray  # indices into `CAUSES`
    scores: FloatArray  # the log odds that the cell is an error
    partner_columns: IntArray  # the other column of a swap, or -1
    formats: tuple[Format, ...] = ()  # of each column; empty for plain numbers

    @staticmethod
    def create_empty() -> SuspectCells:
        indices, numbers = EMPTY_INDICES, np.empty(0)
        return SuspectCells((), indices, indices, numbers, numbers, numbers, indices, numbers, indices)

    @property
    def likely_error_mask(self) -> BoolArray:
        return self.scores > 0

    @cached_property
    def likely_errors(self) -> SuspectCells:
        """The entries that are more probably wrong than right."""
        return self.select_entries(self.likely_error_mask)

    def select_entries(self, selection: BoolArray | IntArray) -> SuspectCells:
        """Return the entries that `selection`, a mask or an index array, picks."""
        return replace(self, **{field.name: getattr(self, field.name)[selection] for field in fields(self)[1:-1]})

    def find_top_entries(self, table_rows: IntArray) -> IntArray:
        """Return the index of the highest-scoring entry in each of `table_rows`, or -1 if it has none."""
        rows, first_entries = np.unique(self.rows, return_index=True)
        entry_by_row = np.full(max(table_rows.max(initial=0), rows.max(initial=0)) + 1, -1)
        entry_by_row[rows] = first_entries
        return entry_by_row[table_rows]
