"""The `Table` type: typed columns with a record of how they were read."""

import hashlib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from robustkm.errors import InputError
from robustkm.formats import Format
from robustkm.settings import ReadOptions
from robustkm.settings.preparation import Role
from robustkm.settings.reading import ColumnKind
from robustkm.utils.arrays import BoolArray, FloatArray, IntArray
from robustkm.utils.text import format_count


class Choice(NamedTuple):
    """An answer to a `Question`: the new value of a `ReadOptions` field and its label."""

    value: Any
    label: str
    option: str | None = None  # the field to set, if it is not the question's
    extra_options: tuple[tuple[str, Any], ...] = ()  # further fields to set, as (name, value) pairs


@dataclass(frozen=True)
class Question:
    """An ambiguity in a file, which the `ReadOptions` field named by `option` resolves."""

    text: str
    option: str
    choices: tuple[Choice, ...]

    def answer(self, options: ReadOptions, choice: Choice) -> ReadOptions:
        """Return `options` with `choice` applied."""
        return replace(options, **{choice.option or self.option: choice.value}, **dict(choice.extra_options))


class ReadQuestion(InputError):
    """The error raised when a file cannot be read until `question` is answered."""

    def __init__(self, question: Question) -> None:
        super().__init__(question)
        self.question = question

    def __str__(self) -> str:
        return self.question.text


class Correction(NamedTuple):
    """The user's decision on one numeric cell."""

    row: int  # index into the table before any aggregation
    column: str
    old_value: float  # as read from the file
    new_value: float | None  # None blanks the cell, and `old_value` marks it as right
    cause: str = ""

    @property
    def is_change(self) -> bool:
        return self.new_value != self.old_value


@dataclass(frozen=True)
class FileLayout:
    """The format parameters used to read a file. One that does not apply is None."""

    separator: str | None = None
    decimal: str = "."
    encoding: str | None = None
    header_row: int = 1  # 1-based line number, or 0 for no header
    sheet: str | None = None
    sheets: tuple[str, ...] = ()
    # (column, decimal separator used) for each column with ambiguous cells, such as 1,837.
    resolved_decimals: tuple[tuple[str, str], ...] = ()
    decimal_comma_columns: tuple[str, ...] = ()  # numeric columns read with a decimal comma
    detected_decimal: str | None = None  # set if the cells prove exactly one decimal separator
    description: str = ""  # the sheet, format and skipped lines, as they follow the shape in `Table.summary`


@dataclass(frozen=True, eq=False)
class TableOrigin:
    """A table as first read: its frame, each row's line number and a loader of the raw cells."""

    frame: pd.DataFrame
    lines: IntArray
    cells: Callable[[], pd.DataFrame]
    labelled_texts: Mapping[str, pd.Series] = frozendict()  # by column, for numbers read from text such as "1 - Poor"


@dataclass(frozen=True, eq=False)
class Aggregation:
    """The mapping from an aggregated table, with one row per entity, to its source rows."""

    source_table: Table
    entity_indices: IntArray  # row of the aggregated table for each source row, or -1 without an ID
    description: str  # a sentence that describes the aggregation
    day_count: int | None = None  # number of days covered, if the rows have dates
    # The next two have one value for each source row, or NaN where it has none.
    dates: FloatArray | None = None  # days since 1970-01-01
    row_spend: FloatArray | None = None  # contribution to the entity's Spend
    date_range: tuple[int, int] | None = None  # first and last day of all transactions
    full_table: Table | None = None  # all transactions, if `source_table` is limited to a period
    refund_mask: BoolArray | None = None  # one value for each source row, if the rows are purchases


@dataclass(frozen=True, eq=False)
class Table:
    """A typed data frame with its provenance, notes and open questions.

    Numeric columns are float64 (NaN when missing) or int64; all others are `str`. `dataclasses.replace(table,
    frame=..., digest=...)` derives a table with changed cells or appended rows, which `cells()` and `lines()` reflect.
    """

    frame: pd.DataFrame = field(repr=False)
    name: str
    digest: str
    notes: tuple[str, ...] = ()
    summary: str = ""
    layout: FileLayout = FileLayout()
    questions: tuple[Question, ...] = ()
    origin: TableOrigin | None = field(default=None, repr=False)
    formats: dict[str, Format] = field(default_factory=dict)  # display formats of the numeric columns
    converted_columns: tuple[str, ...] = ()  # columns whose numbers were converted from text, such as "<0.01"
    # Roles and reasons set by the transform that created a column, not inferred from its values.
    preset_roles: dict[str, tuple[Role, str]] = field(default_factory=dict)
    given_options: ReadOptions = field(default_factory=ReadOptions)  # as the caller passed them
    # By field name, the options whose values the reader or a transform inferred or completed.
    inferred_options: Mapping[str, Any] = frozendict()
    aggregation: Aggregation | None = field(default=None, repr=False)
    zero_fill_note: str = ""  # a sentence on which blanks were read as 0, and why
    file_hash: str = ""
    corrections: tuple[Correction, ...] = ()  # those that were applied, by row and column
    injected_row_count: int = 0  # number of synthetic outliers at the end of `frame`

    @staticmethod
    def from_frame(frame: pd.DataFrame, name: str = "table") -> Table:
        """Return a table of `frame`, with unique column names and normalised dtypes."""
        names = make_unique_names(str(column) for column in frame.columns)
        frame = frame.reset_index(drop=True)
        typed_frame = pd.DataFrame(
            {column: _normalise_dtype(frame.iloc[:, index]) for index, column in enumerate(names)}, index=frame.index
        )
        digest = hashlib.sha256(repr(list(typed_frame.dtypes.items())).encode())
        if names:
            digest.update(pd.util.hash_pandas_object(typed_frame).to_numpy().tobytes())
        return Table(typed_frame, name, digest.hexdigest(), summary=f"{describe_shape(typed_frame)}.")

    @cached_property
    def options(self) -> ReadOptions:
        """The given options with the inferred ones applied. They read another such file in the same way."""
        return replace(self.given_options, **self.inferred_options)

    def with_inferred_options(self, **values: Any) -> Table:
        """Return a copy that records `values` of `ReadOptions` fields as inferred, unless they equal the given ones."""
        merged = {**self.inferred_options, **values}
        inferred = {name: value for name, value in merged.items() if value != getattr(self.given_options, name)}
        return replace(self, inferred_options=frozendict(inferred))

    def with_given_options(self, options: ReadOptions) -> Table:
        """Return a copy with `options` as the given options and no inferred ones."""
        return replace(self, given_options=options, inferred_options=frozendict())

    @property
    def unaggregated(self) -> Table:
        """The table before any aggregation."""
        return self.aggregation.source_table if self.aggregation else self

    @property
    def full_source(self) -> Table:
        """The table before any aggregation, and not limited to a period. Corrections index its rows."""
        return (self.aggregation and self.aggregation.full_table) or self.unaggregated

    def get_column_kind(self, name: str) -> ColumnKind | None:
        """Return the given or inferred way of reading the column `name`, or None."""
        return self.options.read_as.get(name, "text" if name in self.options.text_columns else None)

    def with_note(self, note: str) -> Table:
        """Return a copy with `note` appended to `notes`."""
        return replace(self, notes=(*self.notes, note))

    def with_question(self, question: Question) -> Table:
        """Return a copy with `question` appended to `questions`."""
        return replace(self, questions=(*self.questions, question))

    def with_column_kind(self, names: Iterable[str], kind: ColumnKind) -> Table:
        """Return a copy whose `options.read_as` records `kind` for the columns `names`."""
        return self.with_inferred_options(read_as=self.options.read_as | dict.fromkeys(names, kind))

    def with_converted_columns(
        self, columns: dict[str, pd.Series], note: str, column_format: Format | None = None
    ) -> Table:
        """Return a copy with new values for `columns` and with `note`, or self if there are none.

        The raw cells are unchanged.
        """
        if not columns:
            return self
        return replace(
            self.with_note(note),
            frame=pd.DataFrame(dict(self.frame.items()) | columns, copy=False),
            formats=self.formats | (dict.fromkeys(columns, column_format) if column_format else {}),
            converted_columns=(*self.converted_columns, *columns),
        )

    def lines(self) -> IntArray:
        """Return each row's 1-based line in the file or row in the sheet, or 0 if it has none."""
        lines = np.zeros(len(self.frame), dtype=np.int64)
        if self.origin is not None and len(self.origin.lines) <= len(lines):
            lines[: len(self.origin.lines)] = self.origin.lines
        return lines

    def cells(self) -> pd.DataFrame:
        """Return the raw cells in the shape of `frame`. Empty cells are missing values."""
        if self.origin is None:
            return self.frame.copy(deep=False)
        raw_cells = self.origin.cells()
        if self.frame is self.origin.frame:
            return raw_cells
        cells = self.frame.copy(deep=False)
        for column in cells.columns.intersection(raw_cells.columns):
            original = self.origin.frame[column].reindex(cells.index).astype(object)
            current = cells[column].astype(object)
            unchanged_mask = ((original == current) | (original.isna() & current.isna())) & (
                cells.index < len(raw_cells)
            )
            cells[column] = raw_cells[column].reindex(cells.index).astype(object).where(unchanged_mask, current)
        return cells


def make_unique_names(names: Iterable[str]) -> list[str]:
    """Return `names` with blanks named like "Column 3" and duplicates like "price (2)".

    A generated name never equals another of `names`.
    """
    input_names = list(names)
    reserved = set(input_names)
    used: dict[str, None] = {}
    for position, name in enumerate(input_names, start=1):
        stem = name or f"Column {position}"
        candidate, suffix_number = stem, 1
        while candidate in used or (candidate != name and candidate in reserved):
            suffix_number += 1
            candidate = f"{stem} ({suffix_number})"
        used[candidate] = None
    return list(used)


def describe_shape(frame: pd.DataFrame) -> str:
    """Return the size of `frame` as a phrase, such as "3 rows and 2 columns"."""
    row_count, column_count = frame.shape
    return f"{format_count(row_count, 'row')} and {format_count(column_count, 'column')}"


def _normalise_dtype(column: pd.Series) -> pd.Series:
    column = column.infer_objects()
    if pd.api.types.is_integer_dtype(column) and not column.hasnans:
        return column.astype("int64")
    if pd.api.types.is_integer_dtype(column) or pd.api.types.is_float_dtype(column):
        return column.astype("float64").replace([np.inf, -np.inf], np.nan)
    return column.astype("str")
