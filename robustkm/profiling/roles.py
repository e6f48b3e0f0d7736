"""Column roles: the suggestions with the user's overrides applied, and edits to them.

Each function that edits a choice returns a new `Preparation`.
"""

from collections.abc import Collection, Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from robustkm.data import keywords
from robustkm.data.keywords import LABELS, ParsedColumnName
from robustkm.data.statistics import is_numeric
from robustkm.data.table import Table
from robustkm.formats import Format
from robustkm.profiling.geospatial import compute_km_per_degree
from robustkm.profiling.profile import ColumnProfile, profile_columns
from robustkm.profiling.semantic_types import CODE_TYPES, SemanticType
from robustkm.settings import Preparation
from robustkm.settings.preparation import Role
from robustkm.utils.text import format_label


def resolve_roles(table: Table, preparation: Preparation) -> dict[str, Role]:
    """Return the role of each column in table order, ignoring names that `table` lacks.

    If `preparation.columns` is set, exactly those columns are features. Otherwise, marking a column as categorical also
    makes it a feature.
    """
    selected = preparation.columns
    role_by_name: dict[str, Role] = {}
    for profile in profile_columns(table):
        name = profile.name
        suggested = "group" if name in preparation.categorical else profile.role
        role = preparation.roles.get(name, suggested)
        if name == preparation.outcome:
            role = "outcome"
        elif selected is not None and name in selected:
            role = "group"
        elif selected is not None and role == "group":
            role = "describe" if profile.role == "group" else profile.role
        role_by_name[name] = role

    # Only one column names the rows. The user's latest choice takes precedence.
    name_columns = [name for name in (*role_by_name, *preparation.roles) if role_by_name.get(name) == "name"]
    return role_by_name | {name: "ignore" for name in name_columns if name != name_columns[-1]}


def get_column_profile(table: Table, name: str) -> ColumnProfile:
    """Return the profile of the column `name`."""
    return profile_columns(table)[table.frame.columns.get_loc(name)]


def get_column_format(table: Table, name: str) -> Format:
    """Return the display format of the column `name`, recognising coordinates and years."""
    column_format = table.formats.get(name, Format())
    if ParsedColumnName.from_text(name).coordinate_axis and name in compute_km_per_degree(table, list(table.frame)):
        return replace(column_format, kind="degrees")
    return (
        replace(column_format, kind="year")
        if get_column_profile(table, name).semantic_type is SemanticType.YEAR
        else column_format
    )


def find_skewed_columns(table: Table) -> tuple[str, ...]:
    """Return the names of the long-tailed columns, which are log-transformed by default."""
    return tuple(profile.name for profile in profile_columns(table) if profile.has_long_tail)


def get_log_columns(table: Table, preparation: Preparation) -> tuple[str, ...]:
    """Return the columns that are log-transformed if they are used as numeric features."""
    return find_skewed_columns(table) if preparation.logged is None else preparation.logged


def find_name_column(table: Table, preparation: Preparation) -> str | None:
    """Return the column that names the rows, or None."""
    return next((name for name, role in resolve_roles(table, preparation).items() if role == "name"), None)


def find_label_column(table: Table, preparation: Preparation) -> str | None:
    """Return the column of ground-truth labels, or None. It is never a feature column."""

    def get_sort_key(profile: ColumnProfile) -> tuple[int, bool]:
        rank = ParsedColumnName.from_text(profile.name).label_rank
        return len(LABELS) if rank is None else rank, profile.is_numeric

    role_by_name = resolve_roles(table, preparation)
    candidates = [
        profile for profile in profile_columns(table) if profile.is_label and role_by_name[profile.name] == "describe"
    ]
    return min(candidates, key=get_sort_key).name if candidates else None


def find_categorical_columns(table: Table) -> tuple[str, ...]:
    """Return the feature columns to use when the whole table is treated as categorical."""
    usable_types = SemanticType.MEASUREMENT, SemanticType.CATEGORY, SemanticType.CODE
    label = find_label_column(table, Preparation())
    return tuple(
        profile.name
        for profile in profile_columns(table)
        if profile.can_be_category
        and (profile.semantic_type in usable_types or profile.is_label)
        and profile.name != label
    )


def get_row_names(table: Table, preparation: Preparation, rows: Iterable[int]) -> list[str]:
    """Return the names of the rows at the indices `rows`.

    A row without a value in the name column is called "Row 12", counting from 1.
    """
    positions = np.fromiter(rows, dtype=np.intp)
    column = find_name_column(table, preparation)
    cells = table.frame[column].iloc[positions].tolist() if column else [None] * len(positions)
    return [
        f"Row {row + 1}" if pd.isna(cell) or cell == "" else format_label(cell)
        for row, cell in zip(positions.tolist(), cells, strict=True)
    ]


def assign_role(table: Table, preparation: Preparation, names: Collection[str], role: Role) -> Preparation:
    """Return `preparation` with `role` assigned to the columns `names`.

    A column of numeric codes that becomes a feature is marked as categorical.
    """
    if role == "outcome":  # There is only one outcome column, so this replaces any previous one.
        return replace(preparation, outcome=next(iter(names), None))
    if preparation.outcome in names:
        preparation = replace(preparation, outcome=None)
    previous_roles = resolve_roles(table, preparation)
    preparation = _convert_columns_to_overrides(table, preparation)
    # There is only one name column, so a new one replaces the previous override.
    overrides = {
        column: column_role for column, column_role in preparation.roles.items() if not column_role == role == "name"
    }
    categorical = list(preparation.categorical)
    for profile in (profile for profile in profile_columns(table) if profile.name in names):
        name = profile.name
        becomes_feature = role == "group" != previous_roles[name]
        if becomes_feature and _is_numeric_code(profile) and name not in (*categorical, *(preparation.logged or ())):
            categorical.append(name)
        overrides[name] = role
        if role == profile.role and name not in categorical:
            del overrides[name]
    return replace(preparation, roles=overrides, categorical=tuple(categorical))


def set_log_transform(table: Table, preparation: Preparation, name: str, enabled: bool) -> Preparation:
    """Return `preparation` with the log transform of the column `name` enabled or disabled.

    `logged` reverts to None (automatic) when it equals the automatic selection.
    """
    logged = _toggle_name(get_log_columns(table, preparation), name, enabled)
    return replace(
        preparation,
        logged=None if set(logged) == set(find_skewed_columns(table)) else logged,
        categorical=_toggle_name(preparation.categorical, name, False),
    )


def set_categorical(table: Table, preparation: Preparation, name: str, enabled: bool) -> Preparation:
    """Return `preparation` with the column `name` marked as categorical or as numeric.

    The column keeps its role and loses any explicit log transform.
    """
    role = resolve_roles(table, preparation)[name]
    updated = replace(
        preparation,
        categorical=_toggle_name(preparation.categorical, name, enabled),
        logged=preparation.logged and _toggle_name(preparation.logged, name, False),
    )
    if resolve_roles(table, updated)[name] == role:
        return updated
    return replace(updated, roles=updated.roles | {name: role})


def can_be_feature(profile: ColumnProfile) -> bool:
    """Return whether the column has values and is numeric or usable as categories."""
    return profile.distinct_count > 0 and (profile.is_numeric or profile.can_be_category)


def suggest_fallback_columns(table: Table, preparation: Preparation) -> tuple[str, ...]:
    """Return the columns to suggest if none is a feature: measurements, or else categories."""
    if "group" in resolve_roles(table, preparation).values():
        return ()
    measurements = tuple(profile.name for profile in profile_columns(table) if profile.role == "group")
    return measurements or find_categorical_columns(table)


def transfer_preparation(preparation: Preparation, old_table: Table, new_table: Table) -> Preparation:
    """Return the parts of `preparation` that still apply after a file is reread or corrected.

    A column's settings are kept if it is in both tables, and is numeric in both or in neither.
    """
    compatible = {
        name
        for name in old_table.frame.columns.intersection(new_table.frame.columns)
        if is_numeric(old_table.frame[name]) == is_numeric(new_table.frame[name])
    }
    return replace(
        preparation,
        columns=tuple(name for name in preparation.columns or () if name in compatible) or None,
        roles={name: role for name, role in preparation.roles.items() if name in compatible},
        outcome=preparation.outcome if preparation.outcome in new_table.frame else None,
        categorical=tuple(name for name in preparation.categorical if name in compatible),
        logged=preparation.logged and (tuple(column for column in preparation.logged if column in compatible) or None),
    )


def _convert_columns_to_overrides(table: Table, preparation: Preparation) -> Preparation:
    """Return the same roles as overrides, without a fixed `columns`, so each can change alone."""
    if preparation.columns is None:
        return preparation
    unrestricted = replace(preparation, columns=None)
    default_roles = resolve_roles(table, unrestricted)
    overrides = {name: role for name, role in resolve_roles(table, preparation).items() if role != default_roles[name]}
    return replace(unrestricted, roles=unrestricted.roles | overrides)


def _is_numeric_code(profile: ColumnProfile) -> bool:
    return profile.is_numeric and profile.can_be_category and profile.semantic_type in CODE_TYPES


def _toggle_name(names: tuple[str, ...], name: str, enabled: bool) -> tuple[str, ...]:
    return (*(other for other in names if other != name), *([name] if enabled else []))


def get_non_sentinel_values(table: Table, name: str) -> tuple[float, ...]:
    """Return the values of the column `name` that are never treated as sentinels.

    These are the values that the user has confirmed, and zero in a monetary or aggregated column.
    """
    has_currency_prefix = name in table.formats and bool(table.formats[name].prefix)
    is_zero_valid = has_currency_prefix or table.aggregation or ParsedColumnName.from_text(name).has_any(keywords.MONEY)
    return (*table.options.parse_real_values(name), *([0.0] if is_zero_valid else []))


def keeps_raw_text(table: Table, name: str) -> bool:
    """Return whether the numeric column `name` is exported to a workbook as its raw text."""
    kind, is_abbreviated = get_column_format(table, name).kind, table.get_column_kind(name) == "abbreviated"
    return kind in ("score", "yes-no") or (
        name in table.converted_columns and kind != "duration" and not is_abbreviated
    )
