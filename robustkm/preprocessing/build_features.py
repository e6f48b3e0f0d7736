"""Conversion of a table to the feature matrix, with a reason for each excluded row."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from robustkm.data.column_matching import require_columns
from robustkm.data.statistics import has_too_many_categories, is_numeric, to_float_array
from robustkm.data.table import Table
from robustkm.errors import InputError
from robustkm.features import Column, Features, LogTransform
from robustkm.notes import Note
from robustkm.preprocessing.cell_check import check_table
from robustkm.preprocessing.imputation import (
    PROTOTYPE_SAMPLE_ROWS,
    describe_missing_counts,
    fit_imputation_prototypes,
    group_rows_by_missing_pattern,
    impute_from_prototypes,
)
from robustkm.profiling.column_selection import describe_excluded_columns, select_feature_columns
from robustkm.profiling.geospatial import compute_km_per_degree, fit_circular_wrap
from robustkm.profiling.log_transform import fit_log_scale
from robustkm.profiling.roles import get_column_format, get_column_profile, get_log_columns, get_non_sentinel_values
from robustkm.settings import Preparation
from robustkm.utils.arrays import BoolArray, FloatArray, IntArray
from robustkm.utils.text import format_count, format_label, format_list, normalise_text

MISSING_CATEGORY = "(missing)"
MIN_OBSERVED_FRACTION = 0.1  # A row needs more than this fraction of its values to be assigned to a cluster.


def build_features(table: Table, preparation: Preparation) -> Features:
    """Return the selected columns of `table` as finite, unscaled features.

    Only missing values in the selected columns can exclude a row.
    """
    names = select_feature_columns(table, preparation)
    km_by_column = compute_km_per_degree(table, [name for name in names if name not in preparation.categorical])
    log_columns = get_log_columns(table, preparation)
    columns = [
        _build_column(table, name, name in preparation.categorical, name in log_columns, km_by_column.get(name))
        for name in names
    ]
    if preparation.logged is None:
        columns = [
            replace(column, auto_log_transform=get_column_profile(table, column.name).is_log_candidate)
            for column in columns
        ]
    missing_mask = _build_missing_mask(table, columns)
    keep_mask = _select_usable_rows(missing_mask, columns, preparation.missing == "drop", MIN_OBSERVED_FRACTION)
    notes = _describe_missing_values(missing_mask, columns, keep_mask, preparation.missing)
    columns = [_fit_categories(column, table.frame[column.name], keep_mask) for column in columns]
    features = _assemble_features(table, columns, missing_mask, keep_mask)
    if km_by_column:
        notes.append(f"{format_list(km_by_column)} share one scale, so that distances are as on a map.")
    notes += [
        f"{column.name} goes round in a circle, which is cut at {column.circular_transform.cut:g}°, where the "
        "fewest rows lie."
        for column in columns
        if column.circular_transform
    ]
    notes += _describe_log_scales(features, preparation.logged is None) + describe_excluded_columns(table, preparation)
    return replace(features, notes=tuple(notes), suspects=check_table(table, preparation)[1])


def fix_log_scales(features: Features, log_scales: Sequence[LogTransform | None]) -> Features:
    """Return `features` with the log scales `log_scales`, which resamples will not refit."""
    stale_notes = {note for automatic in (True, False) for note in _describe_log_scales(features, automatic)}
    features = features.apply_log_transforms(log_scales)
    notes = *_describe_log_scales(features, False), *(note for note in features.notes if note not in stale_notes)
    columns = tuple(replace(column, auto_log_transform=False) for column in features.columns)
    return replace(features, columns=columns, notes=notes)


def _describe_log_scales(features: Features, automatic: bool) -> list[str]:
    if not (names := [column.name for column in features.columns if column.log_transform]):
        return []
    reason = " for a long tail of large values" if automatic else ""
    text = f"On a log scale{reason}: {format_list(names, max_items=None)}. Figures are in original units."
    return [Note(text, topic="logs")]


def build_features_for_model(
    table: Table, columns: tuple[Column, ...], min_observed_fraction: float = MIN_OBSERVED_FRACTION
) -> Features:
    """Return the features of `table`, encoded with a fitted model's `columns`.

    An unseen category gets the code -1. A row needs more than `min_observed_fraction` of its values, and all of its
    numeric values if the model has no imputation prototypes.
    """
    # A multi-select option that no row of this table selects has no indicator column.
    multiselect_prefixes = tuple(f"{name}: " for name, kind in table.options.read_as.items() if kind == "choices")
    absent_indicators = {
        column.name: 0
        for column in columns
        if column.name.startswith(multiselect_prefixes) and column.name not in table.frame
    }
    table = replace(table, frame=table.frame.assign(**absent_indicators))
    require_columns(
        table,
        (column.name for column in columns),
        "The model needs every column that it was made with, under the same name.",
    )
    frame = pd.DataFrame({column.name: _coerce_to_model_type(table.frame[column.name], column) for column in columns})
    table = replace(table, frame=frame)
    missing_mask = _build_missing_mask(table, list(columns))
    complete_only = any(column.categories is None and column.imputation_values is None for column in columns)
    keep_mask = _select_usable_rows(missing_mask, list(columns), complete_only, min_observed_fraction)
    out_of_domain_rows: dict[str, IntArray] = {}
    for column in (column for column in columns if column.log_transform and not column.log_transform.floor):
        values = to_float_array(frame[column.name])
        zero_allowed = column.log_transform is not None and column.log_transform.shift > 0
        rows = np.flatnonzero(keep_mask & (values < 0 if zero_allowed else values <= 0))
        if len(rows):
            kind = "negative" if zero_allowed else "zero or negative"
            out_of_domain_rows[f"{column.name} is {kind}, and the model has it on a log scale"] = rows
            keep_mask[rows] = False
    features = _assemble_features(table, list(columns), missing_mask, keep_mask, out_of_domain_rows)
    if not len(features.rows):
        reasons = format_list(features.omitted_rows, max_items=3) if features.omitted_rows else "the table has none"
        raise InputError(f"The model cannot place any row: {reasons}. Check that this is the right file.")
    return replace(features, notes=_describe_unseen_categories(features))


def describe_row_counts(
    features: Features, total_rows: int, outlier_count: int, noise_count: int = 0, is_aggregated: bool = False
) -> str:
    """Return a sentence with the counts of clustered, outlying and excluded rows.

    Outliers count as clustered, except for `noise_count` of them that are in no cluster. If `is_aggregated`, a separate
    note reports the file's own rows.
    """
    clustered_count, outlier_count = len(features.rows), outlier_count - noise_count
    outlier_text = {0: "none is an outlier", 1: "1 is an outlier"}.get(outlier_count, f"{outlier_count:,} are outliers")
    verb = "made" if is_aggregated else "read"
    line = f"{format_count(total_rows, 'row')} {verb}: {clustered_count - noise_count:,} grouped"
    if outlier_count or not noise_count:
        line += f", of which {outlier_text}"
    if noise_count:
        line += f"; {format_count(noise_count, 'outlier')} in no group"
    if incomplete_count := len(features.incomplete_rows):
        subject = "it has" if incomplete_count == 1 else "they have"
        line += f"; {incomplete_count:,} with gaps, placed by the values that {subject}"
    if total_rows == clustered_count:
        return f"{line}." if is_aggregated else f"{line}; none left out."
    reasons = sorted(features.omitted_rows.items(), key=lambda item: -len(item[1]))
    parts = [f"{len(rows):,}: {reason}" if len(reasons) > 1 else reason for reason, rows in reasons]
    if len(parts) > 3:
        parts[2:] = [f"{sum(len(rows) for _, rows in reasons[2:]):,}: other columns"]
    reason_text = f" ({'; '.join(parts)})" if parts else ""
    return f"{line}; {total_rows - clustered_count:,} left out{reason_text}."


def _build_column(table: Table, name: str, is_categorical: bool, is_logged: bool, km_per_unit: float | None) -> Column:
    """Return the encoding of the column `name`.

    Its categories and imputation values are set later, once the rows are known.
    """
    cells, profile = table.frame[name], get_column_profile(table, name)
    if not profile.distinct_count:
        raise InputError(f"The column {name} is empty. Group by other columns.")
    if is_categorical or not profile.is_numeric:
        if is_logged and not is_categorical:
            raise InputError(f"The column {name} holds text. Turn its log scale off.")
        value_count = len(cells) - profile.missing_count
        if has_too_many_categories(profile.distinct_count, value_count):
            remedy = "Use it as numbers" if profile.is_numeric else "Use it to name the rows"
            raise InputError(
                f"The column {name} has {profile.distinct_count:,} different values in {value_count:,} rows, "
                f"too many to group by as categories. {remedy}, or leave it out."
            )
        return Column(name, categories=())
    column = Column(name, km_per_unit=km_per_unit, format=get_column_format(table, name))
    column = replace(column, non_sentinel_values=get_non_sentinel_values(table, name))
    if not is_logged and not profile.is_circular:
        return column
    original_values = to_float_array(cells)[: len(cells) - table.injected_row_count]
    if not is_logged:
        return replace(column, circular_transform=fit_circular_wrap(original_values))
    return replace(column, log_transform=fit_log_scale(original_values[~np.isnan(original_values)]))


def _find_missing_cells(cells: pd.Series) -> BoolArray:
    return np.isnan(to_float_array(cells)) if is_numeric(cells) else cells.isna().to_numpy()


def _build_missing_mask(table: Table, columns: list[Column]) -> BoolArray:
    """Return a mask of shape (n_rows, n_columns), column-major for fast row-wise reductions."""
    return np.array([_find_missing_cells(table.frame[column.name]) for column in columns]).T


def _build_numeric_mask(columns: list[Column]) -> BoolArray:
    return np.array([column.categories is None for column in columns])


def _select_usable_rows(
    missing_mask: BoolArray, columns: list[Column], complete_only: bool, min_observed_fraction: float
) -> BoolArray:
    """Return a mask of the rows that have enough observed values."""
    keep_mask = len(columns) - missing_mask.sum(axis=1) > min_observed_fraction * len(columns)
    return np.asarray(keep_mask & ~missing_mask[:, _build_numeric_mask(columns) & complete_only].any(axis=1))


def _describe_missing_values(
    missing_mask: BoolArray, columns: list[Column], keep_mask: BoolArray, missing_policy: str
) -> list[str]:
    """Return notes on missing numeric values. Raise `InputError` if they leave under two rows."""
    drops_incomplete, numeric_mask = missing_policy == "drop", _build_numeric_mask(columns)
    reported_row_mask = np.asarray(~missing_mask.all(axis=1)) if drops_incomplete or keep_mask.sum() < 2 else keep_mask
    reported_mask = missing_mask[:, numeric_mask] & reported_row_mask[:, None]
    if not reported_mask.any():
        return []
    column_counts = describe_missing_counts(
        reported_mask, [column.name for column in columns if column.categories is None]
    )
    if keep_mask.sum() < 2:
        remedy = "Keep incomplete rows, or group" if drops_incomplete else "Group"
        raise InputError(
            f"{'Nearly every' if keep_mask.any() else 'Every'} row has a gap, in {column_counts}. "
            f"{remedy} by fewer columns."
        )
    if drops_incomplete:
        # No count is given here: `describe_row_counts` reports it, including wholly empty rows.
        return [f"There are gaps in {column_counts}. Rows with a gap are left out, but can be kept instead."]
    return [f"There are gaps in {column_counts}. An empty cell has no say in the groups."]


def _fit_categories(column: Column, cells: pd.Series, keep_mask: BoolArray) -> Column:
    """Return `column` with the sorted categories of the rows in `keep_mask`."""
    if column.categories is None:
        return column
    missing_mask = _find_missing_cells(cells)
    names = [format_label(value) for value in sorted(cells[keep_mask & ~missing_mask].unique().tolist())]
    if (keep_mask & missing_mask).any():
        names.append(MISSING_CATEGORY)
    return replace(column, categories=tuple(dict.fromkeys(names)))


def _encode_column(column: Column, cells: pd.Series, rows: IntArray, missing_mask: BoolArray) -> FloatArray:
    """Return one column of the feature matrix. `missing_mask` is aligned with `rows`."""
    if column.categories is not None:
        code_by_category = {category: index for index, category in enumerate(column.categories)}
        code_by_normalised = {normalise_text(category): index for category, index in code_by_category.items()}
        value_indices, distinct_values = pd.factorize(cells.iloc[rows])
        names = (*map(format_label, distinct_values.tolist()), MISSING_CATEGORY)
        codes = [code_by_category.get(name, code_by_normalised.get(normalise_text(name), -1)) for name in names]
        return np.array(codes, dtype=np.float64)[np.where(missing_mask, -1, value_indices)]
    return _encode_numeric_column(column, cells, rows)


def _encode_numeric_column(column: Column, cells: pd.Series, rows: IntArray) -> FloatArray:
    values = to_float_array(cells)
    values = values if len(rows) == len(values) else values[rows]
    return column.transform(values)


def _assemble_features(
    table: Table,
    columns: list[Column],
    missing_mask: BoolArray,
    keep_mask: BoolArray,
    rejected_rows: dict[str, IntArray] | None = None,
) -> Features:
    """Encode and impute the rows in `keep_mask`, and record why the others are excluded.

    `rejected_rows` maps reasons other than missing values to row indices.
    """
    rows = np.flatnonzero(keep_mask)
    values = np.column_stack(
        [
            _encode_column(column, table.frame[column.name], rows, missing_mask[:, j][rows])
            for j, column in enumerate(columns)
        ]
    )
    numeric_mask, dropped_mask = _build_numeric_mask(columns), ~keep_mask
    for indices in (rejected_rows or {}).values():
        dropped_mask[indices] = False
    dropped_indices = np.flatnonzero(dropped_mask)
    cause_mask = missing_mask[dropped_indices] & (
        numeric_mask | ~missing_mask[dropped_indices][:, numeric_mask].any(axis=1, keepdims=True)
    )
    excluded_rows = group_rows_by_missing_pattern(cause_mask, dropped_indices, [column.name for column in columns])
    values = np.ascontiguousarray(values)
    features = Features(values, tuple(columns), rows, excluded_rows | (rejected_rows or {}))
    if not np.isnan(values).any():
        return features
    if not any(column.imputation_values for column in columns):
        order = features.column_order[numeric_mask[features.column_order]]
        prototypes = fit_imputation_prototypes(values[features.sample_rows(PROTOTYPE_SAMPLE_ROWS)][:, order])
        for index, imputation_values in zip(order, prototypes.T.tolist(), strict=True):
            columns[index] = replace(columns[index], imputation_values=tuple(imputation_values))
    imputed_mask = np.isnan(values)
    prototype_matrix = np.column_stack([column.imputation_values for column in columns if column.imputation_values])
    values[:, numeric_mask] = impute_from_prototypes(values[:, numeric_mask], prototype_matrix)
    return replace(features, columns=tuple(columns), missing_mask=imputed_mask)


def _coerce_to_model_type(cells: pd.Series, column: Column) -> pd.Series:
    """Return `cells` as numbers if `column` is numeric. Zero-padded numbers are read as text."""
    if column.categories is not None or is_numeric(cells):
        return cells
    numbers = pd.to_numeric(cells, errors="coerce").astype("float64")
    if len(invalid_cells := cells[numbers.isna() & cells.notna()]):
        raise InputError(
            f"The model needs numbers in the column {column.name}, but row {invalid_cells.index[0] + 1} "
            f"holds “{invalid_cells.iloc[0][:40]}”. Correct such cells, or name them as missing-value codes."
        )
    return numbers


def _describe_unseen_categories(features: Features) -> tuple[str, ...]:
    unseen_counts = (features.values[:, features.categorical] < 0).sum(axis=0)
    names = [column.name for column in features.columns if column.categories is not None]
    return tuple(
        f"In {format_count(int(count), 'row')}, {name} holds a category that the model has not seen."
        for name, count in zip(names, unseen_counts, strict=True)
        if count
    )
