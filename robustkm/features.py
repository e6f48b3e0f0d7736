"""The feature matrix that is clustered, and its mapping to the original rows and units."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from robustkm.formats import Format
from robustkm.suspects import SuspectCells
from robustkm.utils.arrays import EMPTY_INDICES, BoolArray, FloatArray, IntArray, iter_chunk_slices, subsample_rows
from robustkm.utils.ordering import compute_canonical_column_order, compute_canonical_row_order


@dataclass(frozen=True)
class LogTransform:
    """The transform log10(value + shift). `shift` allows a column to contain zeros.

    Where value + shift is below a positive `floor`, the curve is point-reflected, so that it is defined for every
    value, including negative ones.
    """

    shift: float = 0.0
    floor: float = 0.0

    def transform(self, values: FloatArray) -> FloatArray:
        shifted = values + self.shift
        if not self.floor or not np.any(below_floor := shifted < self.floor):
            return np.log10(shifted)
        logs = np.log10(np.where(below_floor, 2 * self.floor - shifted, shifted))
        return np.where(below_floor, 2 * np.log10(self.floor) - logs, logs)

    def inverse_transform(self, values: FloatArray) -> FloatArray:
        with np.errstate(over="ignore"):
            shifted = 10.0**values
            if self.floor and np.any(below_floor := values < np.log10(self.floor)):
                mirrored = 2 * self.floor - 10.0 ** (2 * np.log10(self.floor) - values)
                shifted = np.where(below_floor, mirrored, shifted)
        result = shifted - self.shift
        # Remove the rounding error, so that a zero round-trips exactly.
        return np.where(np.abs(result) < 1e-13 * self.shift, 0.0, result)


@dataclass(frozen=True)
class CircularTransform:
    """Unwraps angles in [`range_start`, `range_start` + 360) onto a line that starts at `cut`."""

    range_start: float
    cut: float

    def transform(self, values: FloatArray) -> FloatArray:
        return np.where((values >= self.range_start) & (values < self.cut), values + 360, values)

    def inverse_transform(self, values: FloatArray) -> FloatArray:
        is_unwrapped = (values > self.range_start + 360) & (values < self.range_start + 720)
        return np.where(is_unwrapped, values - 360, values)


@dataclass(frozen=True)
class Column:
    """The metadata of one feature, sufficient to preprocess the same column of another file."""

    name: str
    log_transform: LogTransform | None = None
    categories: tuple[str, ...] | None = None  # if set, the matrix holds indices into this tuple
    # This column's values in the imputation prototypes, in the matrix's units. None if nothing was imputed.
    imputation_values: tuple[float, ...] | None = None
    km_per_unit: float | None = None  # for a geographic coordinate; such columns share one scale
    auto_log_transform: bool = False  # the log transform was inferred from the values, so each resample infers it again
    circular_transform: CircularTransform | None = None  # for an angle, which then has no log transform
    format: Format = field(default=Format(), compare=False)
    non_sentinel_values: tuple[float, ...] = field(default=(), compare=False)  # never treated as sentinels

    def is_non_sentinel(self, value: float) -> bool:
        """Return whether `value` is one of `non_sentinel_values`."""
        return bool(np.isclose(value, self.non_sentinel_values, rtol=1e-9, atol=0).any())

    def inverse_transform(self, values: FloatArray) -> FloatArray:
        """Convert `values` from the matrix's units to the original units."""
        transformer = self.log_transform or self.circular_transform
        return transformer.inverse_transform(values) if transformer else values

    def transform(self, values: FloatArray) -> FloatArray:
        """Convert `values` from the original units to the matrix's units."""
        transformer = self.log_transform or self.circular_transform
        return transformer.transform(values) if transformer else values

    def convert_values(self, values: FloatArray, other: Column) -> FloatArray:
        """Convert `values` from this column's log transform to that of `other`."""
        return values if self.log_transform == other.log_transform else other.transform(self.inverse_transform(values))


def convert_log_transforms(
    values: FloatArray, source_columns: Sequence[Column], target_columns: Sequence[Column]
) -> FloatArray:
    """Convert `values` from the log transforms of `source_columns` to those of `target_columns`.

    The last axis of `values` indexes the columns.
    """
    pairs = enumerate(zip(source_columns, target_columns, strict=True))
    return np.stack([source.convert_values(values[..., j], target) for j, (source, target) in pairs], axis=-1)


@dataclass(frozen=True, eq=False)
class Features:
    """An unscaled matrix of shape (n_samples, n_features). Each algorithm does its own scaling.

    Missing cells are imputed in `values`, so that every row can be plotted. Clustering uses `observed`.
    """

    values: FloatArray
    columns: tuple[Column, ...]
    rows: IntArray  # each row's index in the table
    omitted_rows: dict[str, IntArray] = field(default_factory=dict)  # reason -> row indices in the table
    missing_mask: BoolArray | None = None  # the cells that are missing in the table; None if there are none
    notes: tuple[str, ...] = ()
    is_canonical: bool = False  # the row and column order is already independent of the file's
    suspects: SuspectCells | None = None  # of the whole table, so also in rows and columns that are not in the matrix

    @staticmethod
    def from_array(values: FloatArray, names: list[str] | None = None) -> Features:
        """Return the features of a numeric matrix. `names` defaults to x0, x1 and so on."""
        values = np.ascontiguousarray(values, dtype=np.float64)
        names = names or [f"x{index}" for index in range(values.shape[1])]
        return Features(values, tuple(Column(name) for name in names), np.arange(len(values)))

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def numeric_names(self) -> list[str]:
        return [column.name for column in self.columns if column.categories is None]

    @cached_property
    def categorical(self) -> BoolArray:
        return np.array([column.categories is not None for column in self.columns])

    @cached_property
    def coordinate_columns(self) -> IntArray:
        """The indices of the geographic coordinate columns, which share one scale."""
        return np.flatnonzero([column.km_per_unit is not None for column in self.columns])

    def inverse_transform(self, values: FloatArray) -> FloatArray:
        """Convert `values`, whose last axis indexes the columns, to the original units.

        Category codes are unchanged.
        """
        return np.stack([c.inverse_transform(values[..., j]) for j, c in enumerate(self.columns)], axis=-1)

    def transform(self, values: FloatArray) -> FloatArray:
        """Convert `values` from the original units to the matrix's units."""
        if not any(column.log_transform or column.circular_transform for column in self.columns):
            return values
        return np.stack([c.transform(values[..., j]) for j, c in enumerate(self.columns)], axis=-1)

    @cached_property
    def observed(self) -> FloatArray:
        """`values` with NaN in each missing cell."""
        return self.values if self.missing_mask is None else np.where(self.missing_mask, np.nan, self.values)

    @cached_property
    def incomplete_rows(self) -> IntArray:
        """The indices of the rows that have a missing value."""
        return EMPTY_INDICES if self.missing_mask is None else np.flatnonzero(self.missing_mask.any(axis=1))

    @cached_property
    def error_rows(self) -> IntArray:
        """The indices of the rows that have a likely error, in any column of the table."""
        return np.flatnonzero(np.isin(self.rows, self.suspects.likely_errors.rows)) if self.suspects else EMPTY_INDICES

    def hide_errors(self, rows: IntArray) -> FloatArray:
        """Return `observed[rows]` with NaN for each likely error, or its expected value in a row that has no other."""
        hidden = self.observed[rows]
        if not self.suspects:
            return hidden
        errors, expected = self.suspects.likely_errors, hidden.copy()
        for index, column in enumerate(self.columns):
            if column.name in errors.column_names:
                column_errors = errors.select_entries(errors.columns == errors.column_names.index(column.name))
                row_mask = (entries := column_errors.find_top_entries(self.rows[rows])) >= 0
                hidden[row_mask, index] = np.nan
                expected[row_mask, index] = column.transform(column_errors.expected[entries[row_mask]])
        return np.where(np.isnan(hidden).all(axis=1, keepdims=True), expected, hidden)

    def is_missing(self, row: int, column: int) -> bool:
        return self.missing_mask is not None and bool(self.missing_mask[row, column])

    @cached_property
    def column_order(self) -> IntArray:
        if self.is_canonical:
            return np.arange(len(self.columns))
        return compute_canonical_column_order(self.observed, self.names)

    @cached_property
    def row_order(self) -> IntArray:
        if self.is_canonical:
            return np.arange(len(self.rows))
        return compute_canonical_row_order(self.observed, self.column_order)

    def sample_rows(self, size: int, candidate_mask: BoolArray | None = None) -> IntArray:
        """Return at most `size` row indices, drawn in canonical order from `candidate_mask`.

        The sample is therefore the same however the file is sorted.
        """
        rows = self.row_order if candidate_mask is None else self.row_order[candidate_mask[self.row_order]]
        return subsample_rows(rows, size, np.random.default_rng(0))

    def select_subset(self, rows: IntArray, columns: IntArray | None = None) -> Features:
        """Return only `rows` and `columns`, in that order. Rows keep their table indices."""

        def take_cells(cells: np.ndarray) -> np.ndarray:
            if columns is None:
                return cells.take(rows, axis=0)
            result = np.empty((len(rows), len(columns)), cells.dtype)
            for chunk in iter_chunk_slices(len(rows), cells.shape[1]):
                result[chunk] = cells.take(rows[chunk], axis=0)[:, columns]
            return result

        selected_columns = self.columns if columns is None else tuple(self.columns[j] for j in columns)
        missing_mask = None if self.missing_mask is None else take_cells(self.missing_mask)
        return Features(
            take_cells(self.values),
            selected_columns,
            self.rows[rows],
            missing_mask=missing_mask,
            is_canonical=self.is_canonical,
            suspects=self.suspects,
        )

    def to_canonical_order(self, columns: IntArray) -> Features:
        """Return the features with the rows in canonical order and the columns in order `columns`.

        `columns` must be the canonical order, unless the original column order is meaningful.
        """
        return replace(self.select_subset(self.row_order, columns), is_canonical=True)

    def apply_log_transforms(self, log_transforms: Sequence[LogTransform | None]) -> Features:
        """Return the same rows with each column converted to its entry of `log_transforms`."""
        if all(
            column.log_transform == log_transform
            for column, log_transform in zip(self.columns, log_transforms, strict=True)
        ):
            return self
        values, columns = self.values.copy(), list(self.columns)
        for index, (old_column, log_transform) in enumerate(zip(self.columns, log_transforms, strict=True)):
            if old_column.log_transform != log_transform:
                new_column = replace(old_column, log_transform=log_transform)
                values[:, index] = old_column.convert_values(values[:, index], new_column)
                imputation_values = old_column.imputation_values and tuple(
                    old_column.convert_values(np.array(old_column.imputation_values), new_column).tolist()
                )
                columns[index] = replace(new_column, imputation_values=imputation_values)
        return replace(self, values=values, columns=tuple(columns))

    def has_same_cells(self, other: Features) -> bool:
        """Return whether `other` has the same table rows and columns, ignoring transforms."""
        self_columns, other_columns = ([(c.name, c.categories) for c in features.columns] for features in (self, other))
        return self_columns == other_columns and np.array_equal(self.rows, other.rows)

    def find_row_indices(self, table_rows: tuple[int, ...]) -> IntArray:
        """Return the matrix indices of `table_rows`, skipping rows that are not in the matrix."""
        if not table_rows:
            return EMPTY_INDICES
        index_by_table_row = np.full(self.rows.max() + 1, -1)
        index_by_table_row[self.rows] = np.arange(len(self.rows))
        indices = index_by_table_row[[row for row in table_rows if 0 <= row < len(index_by_table_row)]]
        return indices[indices >= 0]


# The class name in older pickles of the estimator; see `persistence.migrations.estimator`.
LogScale = LogTransform
