"""Group-by primitives: the entity of each row, and a builder of the aggregated columns."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from robustkm.data.statistics import is_numeric
from robustkm.data.table import make_unique_names
from robustkm.formats import Format
from robustkm.profiling.profile import SECONDARY_AGGREGATE_REASON
from robustkm.settings.preparation import Role
from robustkm.settings.reading import DateOrder
from robustkm.utils.arrays import BoolArray, FloatArray, IntArray
from robustkm.utils.text import normalise_text


def factorise_ids(ids: pd.Series) -> IntArray:
    """Return 0-based codes in order of appearance, or -1 if missing. Ignore case and spaces."""
    codes, distinct_ids = pd.factorize(ids)
    if is_numeric(ids):
        return codes
    return np.r_[pd.factorize(np.array([*map(normalise_text, distinct_ids.tolist())], object))[0], -1][codes]


class EntityIndex:
    """The entity of each row as a 0-based index, or -1 for a row without an ID."""

    def __init__(self, indices: IntArray) -> None:
        self.indices, self.count = indices, int(indices.max(initial=-1)) + 1
        rows = np.flatnonzero(self.indices >= 0)[::-1]
        self.first_rows = np.empty(self.count, dtype=np.intp)
        self.first_rows[self.indices[rows]] = rows

    def sum_values(self, values: FloatArray | None = None) -> FloatArray:
        """Return each entity's sum of `values`, ignoring NaN, or its row count if `values` is None."""
        weights = None if values is None else np.nan_to_num(values)
        return np.bincount(self.indices + 1, weights, self.count + 1)[1:].astype(np.float64)

    def reduce_values(self, values: FloatArray, ufunc: np.ufunc) -> FloatArray:
        """Return each entity's reduction of `values` by `ufunc`, such as `np.fmin` or `np.fmax`."""
        result = np.full(self.count + 1, np.nan)
        ufunc.at(result, self.indices, values)
        return result[:-1]

    def count_distinct_and_mode(self, cells: pd.Series) -> tuple[IntArray, pd.Series]:
        """Return each entity's number of distinct values and its mode (the earliest on a tie)."""
        value_indices, values = pd.factorize(cells)
        valid_mask, stride = (value_indices >= 0) & (self.indices >= 0), len(values) + 1
        pairs, counts = np.unique((self.indices * stride + value_indices)[valid_mask], return_counts=True)
        entity_indices, pair_values = np.divmod(pairs, stride)
        best_keys = np.zeros(self.count, dtype=np.int64)
        np.maximum.at(best_keys, entity_indices, counts * stride + stride - 1 - pair_values)
        modes = pd.Series(values).reindex(stride - 1 - best_keys % stride)  # missing for an entity without values
        return np.bincount(entity_indices, minlength=self.count), modes.reset_index(drop=True)


@dataclass
class AggregateBuilder:
    """The columns, formats, roles and notes of an aggregated table under construction."""

    columns: dict[str, pd.Series] = field(default_factory=dict)
    formats: dict[str, Format] = field(default_factory=dict)
    preset_roles: dict[str, tuple[Role, str]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    day_count: int | None = None  # days from the first transaction to the last
    dates: dict[str, FloatArray] = field(default_factory=dict)  # day number of each source row, by date column
    refund_mask: BoolArray | None = None  # one value for each source row, if the rows are purchases
    date_order: DateOrder | None = None  # set if the order of day and month had to be resolved

    def mark_as_features(self, names: list[str]) -> None:
        """Give the columns `names` the "group" role, so that they are clustered on by default."""
        self.preset_roles |= dict.fromkeys(names, ("group", "a main figure of each one's rows"))

    def add_column(self, name: str, values: pd.Series | np.ndarray, column_format: Format | None = None) -> str:
        """Add a column and return its name, made unique if necessary.

        A column with a `column_format` gets the "describe" role until it is marked as a feature.
        """
        name = make_unique_names([*self.columns, name])[-1] if name in self.columns else name
        self.columns[name] = pd.Series(values).reset_index(drop=True)
        if column_format:
            self.formats[name], self.preset_roles[name] = column_format, ("describe", SECONDARY_AGGREGATE_REASON)
        return name
