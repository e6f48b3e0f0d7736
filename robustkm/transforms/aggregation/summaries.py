"""Per-entity aggregates of each column, and selection of the default features among them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from robustkm.data.statistics import is_numeric, to_float_array
from robustkm.data.table import Table
from robustkm.errors import InputError
from robustkm.formats import Format
from robustkm.settings.reading import AggregationKind
from robustkm.transforms.aggregation.dates import parse_day_numbers
from robustkm.transforms.aggregation.grouping import AggregateBuilder, EntityIndex
from robustkm.transforms.aggregation.shape_detection import MAX_INSPECTED_ROWS
from robustkm.utils.arrays import BoolArray, FloatArray
from robustkm.utils.text import format_count, format_label

_MAX_RANK_CORRELATION = 0.9  # Aggregates that are more correlated than this are redundant.
INTEGER_FORMAT = Format(decimals=0)


@dataclass
class AggregateNames:
    """The names of the aggregates created from each source column."""

    amounts: dict[str, tuple[str, str]] = field(default_factory=dict)  # (total, mean)
    # (days since the last, days from the first to the last).
    dates: dict[str, tuple[str, str]] = field(default_factory=dict)
    counts: dict[str, str] = field(default_factory=dict)


def add_general_aggregates(
    table: Table,
    summaries: dict[str, AggregationKind],
    entities: EntityIndex,
    aggregates: AggregateBuilder,
    date_column: str | None,
    order_column: str | None,
    spend_columns: Sequence[str] = (),
    row_noun: str = "rows",
) -> None:
    """Add the row count and each column's aggregates, and mark the default features.

    If `date_column` is None, recency comes from the first date column that varies within an entity.
    """
    frequency = aggregates.add_column(f"Number of {row_noun}", entities.sum_values(), INTEGER_FORMAT)
    product = {}
    if len(spend_columns) == 2:
        name = " × ".join(spend_columns)
        (quantity, price) = (to_float_array(table.frame[column]) for column in spend_columns)
        table = replace(table, formats=table.formats | {name: _get_format(table, spend_columns[1])})
        summaries, product = summaries | {name: "amount"}, {name: quantity * price}
    added_names = add_column_aggregates(table, summaries, entities, aggregates, product)
    date_aggregates = [pair for name, pair in added_names.dates.items() if date_column in (None, name)]
    # A constant date, such as that of birth or of registration, does not measure recency.
    date_aggregates.sort(key=lambda pair: not aggregates.columns[pair[1]].any())
    recency, span = ([date_aggregates[0][0]], [date_aggregates[0][1]]) if date_aggregates else ([], [])
    feature_names = [*recency, added_names.counts.pop(order_column or "", frequency)]
    if spend_columns:
        feature_names.append(added_names.amounts[" × ".join(spend_columns)][0])
    else:
        means = [mean for _, mean in added_names.amounts.values()]
        feature_names += _select_uncorrelated(
            feature_names, means or span + list(added_names.counts.values())[:1], aggregates
        )
    aggregates.mark_as_features(feature_names)


def add_column_aggregates(
    table: Table,
    summaries: dict[str, AggregationKind],
    entities: EntityIndex,
    aggregates: AggregateBuilder,
    amount_overrides: dict[str, FloatArray],
) -> AggregateNames:
    """Aggregate each column as `summaries` specifies, and return the names of the results.

    `amount_overrides` replaces the values of some columns.
    """

    def select_columns(*kinds: AggregationKind) -> list[str]:
        return [name for name in summaries if summaries[name] in kinds]

    frame, added_names = table.frame, AggregateNames()
    for name in select_columns("amount", "mean"):
        values = amount_overrides[name] if name in amount_overrides else to_float_array(frame[name])
        # If an amount counts once per order, NaN on the order's other lines is not a missing value.
        if (name not in amount_overrides or name not in frame) and (missing_count := int(np.isnan(values).sum())):
            template = "total and mean of {} pass" if summaries[name] == "amount" else "mean of {} passes"
            aggregates.notes.append(f"The {template.format(name)} over {format_count(missing_count, 'empty cell')}.")
        total_name = "Sum of total" if name.lower() == "total" else f"Total {name}"
        names = (total_name if summaries[name] == "amount" else ""), f"Mean {name}"
        added_names.amounts[name] = add_amount_aggregates(names, values, _get_format(table, name), entities, aggregates)
    for name in select_columns("date"):
        names = f"Days since last {name}", f"Days from first to last {name}"
        added_names.dates[name] = add_date_aggregates(table, name, entities, aggregates, names)
    for name in select_columns("category", "count"):
        distinct_counts, modes = entities.count_distinct_and_mode(frame[name])
        added_names.counts[name] = aggregates.add_column(f"Number of different {name}", distinct_counts, INTEGER_FORMAT)
        if summaries[name] == "category":
            texts = modes.map(format_label, na_action="ignore") if is_numeric(modes) else modes
            aggregates.add_column(f"Commonest {name}", texts.astype("str"))
    return added_names


def _get_format(table: Table, name: str) -> Format:
    return table.formats.get(name, Format())


def add_amount_aggregates(
    names: tuple[str, str],
    values: FloatArray,
    column_format: Format,
    entities: EntityIndex,
    aggregates: AggregateBuilder,
    counts: FloatArray | None = None,
) -> tuple[str, str]:
    """Add the total and the mean of `values` under `names`, and return the names used.

    The total is omitted if its name is empty. The mean divides by `counts`, or by default by the number of non-missing
    values.
    """
    value_counts = entities.sum_values(~np.isnan(values) * 1.0)
    total = np.where(value_counts > 0, entities.sum_values(values), np.nan)
    # Rounding to 13 significant digits removes the floating-point error of a sum.
    magnitude = np.clip(np.nan_to_num(abs(total)).max(), 1e-200, 1e200)
    decimals = 13 - int(np.log10(magnitude))
    has_fixed_decimals = column_format.decimals is not None and column_format.kind == "number"
    mean_format = (
        replace(column_format, decimals=max(2, column_format.decimals or 0)) if has_fixed_decimals else column_format
    )
    total_format = INTEGER_FORMAT if column_format.kind == "yes-no" else column_format
    mean = total / np.maximum(value_counts if counts is None else counts, 1)
    return (
        names[0] and aggregates.add_column(names[0], total.round(decimals), total_format),
        aggregates.add_column(names[1], mean.round(decimals), mean_format),
    )


def add_date_aggregates(
    table: Table,
    name: str,
    entities: EntityIndex,
    aggregates: AggregateBuilder,
    names: tuple[str, str],
    refund_mask: BoolArray | bool = False,
) -> tuple[str, str]:
    """Add the days since each entity's last date and from its first date to its last.

    Return the names used. Rows in `refund_mask` count only towards the reference date.
    """
    cells = table.frame[name]
    days, date_order = parse_day_numbers(cells, table.options.date_order)
    aggregates.date_order = aggregates.date_order or date_order
    unparsed_mask = np.isnan(days) & cells.notna().to_numpy()
    if np.isnan(days[entities.indices >= 0]).all() or 2 * unparsed_mask.sum() > cells.count():
        example = f", such as “{cells[unparsed_mask].iloc[0]}”," if unparsed_mask.any() else ""
        raise InputError(f"Most cells of {name}{example} cannot be read as dates. Write them as 2024-01-31.")
    outlier_mask = _find_outlying_dates(days)
    aggregates.dates[name] = days = np.where(outlier_mask, np.nan, days)
    reference_day, days = np.nanmax(days[entities.indices >= 0]), np.where(refund_mask, np.nan, days)
    first, last = entities.reduce_values(days, np.fmin), entities.reduce_values(days, np.fmax)
    note = f"Days since the last {name} are as of {np.datetime64(int(reference_day), 'D')}."
    if unparsed_mask.any():
        note += f" Passed over {format_count(int(unparsed_mask.sum()), 'cell')} with no readable date."
    if outlier_mask.any():
        outlier_text = f"{format_count(int(outlier_mask.sum()), 'date')} far from all the others"
        note += f" Passed over {outlier_text}, such as {cells[outlier_mask].iloc[0]}."
    aggregates.notes.append(note)
    if not aggregates.day_count and (last > first).any():
        aggregates.day_count = int(reference_day - np.nanmin(first)) + 1
    recency_name = aggregates.add_column(names[0], reference_day - last, INTEGER_FORMAT)
    return recency_name, aggregates.add_column(names[1], last - first, INTEGER_FORMAT)


def _find_outlying_dates(days: FloatArray) -> BoolArray:
    """Return a mask of probably mistyped dates, such as 2052 for 2025.

    Such a date is farther from the other dates than their range, and by more than a year.
    """
    sample = days[:: 1 + len(days) // MAX_INSPECTED_ROWS]
    sorted_days = np.sort(sample[~np.isnan(sample)])
    if len(sorted_days) < 20:
        return np.zeros(len(days), dtype=bool)
    low, high = sorted_days[1 + len(sorted_days) // 100], sorted_days[-2 - len(sorted_days) // 100]
    margin = max(high - low, 365)
    return (days < low - margin) | (days > high + margin)


def _select_uncorrelated(selected: list[str], candidates: list[str], aggregates: AggregateBuilder) -> list[str]:
    """Return the `candidates` not highly correlated with `selected` or with each other."""
    sample = pd.DataFrame({name: aggregates.columns[name][:MAX_INSPECTED_ROWS] for name in selected + candidates})
    is_correlated = sample.corr("spearman").abs() > _MAX_RANK_CORRELATION
    accepted: list[str] = []
    for name in candidates:
        if not is_correlated.loc[name, selected + accepted].any():
            accepted.append(name)
    return accepted
