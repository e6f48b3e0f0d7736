"""The cell check of a table: which columns it checks, and which categories and dates it draws on."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from robustkm.cell_check.fitting import fit_cell_model
from robustkm.cell_check.model import CellModel, CheckInput
from robustkm.cell_check.scoring import score_cells
from robustkm.constants import MIN_ROWS_FOR_SPREAD
from robustkm.data.keywords import NOISE_LABELS
from robustkm.data.statistics import is_numeric, to_float_array
from robustkm.data.table import Table
from robustkm.formats import Format
from robustkm.preprocessing.time_neighbours import find_time_neighbours
from robustkm.profiling.profile import profile_columns
from robustkm.profiling.roles import get_non_sentinel_values, resolve_roles
from robustkm.profiling.semantic_types import CODE_TYPES, SemanticType
from robustkm.settings import Preparation
from robustkm.suspects import SuspectCells
from robustkm.utils.arrays import BoolArray, IntArray
from robustkm.utils.cache import get_owned_store
from robustkm.utils.text import format_label

_CATEGORY_TYPES = *CODE_TYPES, SemanticType.CATEGORY, SemanticType.YEAR, SemanticType.DATE_PART
_MAX_RARE_ZERO_FRACTION = 0.02
_MAX_LEVELS, _MAX_TOTAL_LEVELS = 30, 150


@dataclass(frozen=True, eq=False)
class TableCheck:
    """A `CellModel` with the names of its columns and levels, so that it can check any table."""

    model: CellModel
    column_names: tuple[str, ...]
    levels: Mapping[str, tuple[str, ...]]  # by category; "" stands for a missing value

    def find_suspects(self, table: Table) -> SuspectCells:
        """Return the suspect cells of `table`. A column that it lacks counts as missing."""
        return self._score_input(table, _build_input(table, self.column_names, self.levels))

    def _score_input(self, table: Table, check_input: CheckInput) -> SuspectCells:
        formats = tuple(table.formats.get(name, Format()) for name in self.column_names)
        suspects = replace(score_cells(self.model, check_input, self.column_names), formats=formats)
        return suspects.select_entries(~_find_exempt_cells(suspects, table))


def check_table(table: Table, preparation: Preparation) -> tuple[TableCheck, SuspectCells] | tuple[None, None]:
    """Return the check fitted on `table`, and its suspect cells. It is computed once for each set of columns."""
    names = _select_numeric_columns(table, preparation)

    def compute_check() -> tuple[TableCheck, SuspectCells] | tuple[None, None]:
        levels = _select_levels(table)
        check_input = _build_input(table, names, levels)
        if not (model := fit_cell_model(check_input, tuple(map(len, levels.values())))):
            return None, None
        check = TableCheck(model, names, levels)
        return check, check._score_input(table, check_input)

    return (
        get_owned_store(table).compute_once(check_table, names, compute_check, max_entries=4) if names else (None, None)
    )


def _find_exempt_cells(suspects: SuspectCells, table: Table) -> BoolArray:
    """Return which `suspects` the user has confirmed, or are a zero amount of money beside another rare zero."""
    real_mask, zero_mask = np.zeros((2, len(suspects.rows)), dtype=bool)
    for index in np.unique(suspects.columns).tolist():
        name, column_mask = suspects.column_names[index], suspects.columns == index
        confirmed_rows = [c.row for c in table.corrections if c.column == name and not c.is_change]
        real_mask |= column_mask & np.isin(suspects.rows, confirmed_rows)
        real_mask |= column_mask & np.isin(suspects.values, table.options.parse_real_values(name))
        zero_mask |= column_mask & (suspects.values == 0) & (0 in get_non_sentinel_values(table, name))
    if zero_mask.any():
        is_zero = table.frame[[name for name in suspects.column_names if name in table.frame]] == 0
        rare_zero_counts = is_zero.loc[:, is_zero.mean() < _MAX_RARE_ZERO_FRACTION].sum(axis=1).to_numpy()
        zero_mask &= rare_zero_counts[suspects.rows] > 1
    return real_mask | zero_mask


def _select_numeric_columns(table: Table, preparation: Preparation) -> tuple[str, ...]:
    """Return the measurements that are not ignored. Aggregates and shares were never typed, so they are left out."""
    if table.aggregation:
        return ()
    roles = resolve_roles(table, preparation)
    return tuple(
        profile.name
        for profile in profile_columns(table)
        if profile.is_measurement and profile.is_numeric and roles[profile.name] not in ("ignore", "name")
        if profile.name not in preparation.categorical and (not table.origin or profile.name in table.origin.frame)
    )


def _select_levels(table: Table) -> dict[str, tuple[str, ...]]:
    """Return the frequent levels of each category, taking those with the fewest levels first."""
    categories = []
    for profile in profile_columns(table):
        # The suggested role is "ignore" for the columns of an earlier export, whose flags would vouch for the errors.
        if profile.semantic_type in _CATEGORY_TYPES and profile.role != "ignore":
            codes, labels = _factorise_labels(table.frame[profile.name])
            ranked = sorted(zip(-np.bincount(codes, minlength=len(labels)), labels, strict=True))[:_MAX_LEVELS]
            levels = tuple(label for negative_count, label in ranked if -negative_count >= MIN_ROWS_FOR_SPREAD)
            # A level such as "outlier" would vouch for the very errors that it marks.
            if levels and NOISE_LABELS.isdisjoint(map(str.lower, levels)):
                categories.append((len(levels), profile.name, levels))
    categories.sort()
    totals = np.cumsum([level_count for level_count, _, _ in categories])
    return {
        name: levels for (_, name, levels), total in zip(categories, totals, strict=True) if total <= _MAX_TOTAL_LEVELS
    }


def _factorise_labels(cells: pd.Series) -> tuple[IntArray, list[str]]:
    """Return each cell's index into the distinct labels of `cells`, and those labels. The first is "", for missing."""
    codes, distinct_values = pd.factorize(cells)
    return codes + 1, ["", *map(format_label, distinct_values.tolist())]


def _build_input(table: Table, names: tuple[str, ...], levels: Mapping[str, tuple[str, ...]]) -> CheckInput:
    frame = table.frame
    values, codes = np.full((len(frame), len(names)), np.nan, order="F"), np.full((len(frame), len(levels)), -1)
    for index, name in enumerate(names):
        if name in frame and is_numeric(frame[name]):
            values[:, index] = to_float_array(frame[name])
    for index, (name, category_levels) in enumerate(levels.items()):
        if name in frame:
            label_indices, labels = _factorise_labels(frame[name])
            codes[:, index] = pd.Index(category_levels).get_indexer(labels)[label_indices]
    return CheckInput(values, codes, find_time_neighbours(table))
