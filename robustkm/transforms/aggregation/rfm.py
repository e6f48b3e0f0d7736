"""RFM aggregation of purchases to Recency, Orders and Spend, with a worked example."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from robustkm.data import keywords
from robustkm.data.keywords import ParsedColumnName
from robustkm.data.statistics import to_float_array
from robustkm.data.table import Table, make_unique_names
from robustkm.formats import Format
from robustkm.notes import Caution
from robustkm.settings.reading import AggregationKind
from robustkm.transforms.aggregation.dates import Period, is_date_column
from robustkm.transforms.aggregation.grouping import AggregateBuilder, EntityIndex
from robustkm.transforms.aggregation.spend_detection import SpendFormula, is_constant_per_order
from robustkm.transforms.aggregation.summaries import (
    INTEGER_FORMAT,
    add_amount_aggregates,
    add_column_aggregates,
    add_date_aggregates,
)
from robustkm.utils.arrays import BoolArray, FloatArray, IntArray
from robustkm.utils.text import format_count, format_label

RECENCY_COLUMN, ORDERS_COLUMN, SPEND_COLUMN = "Recency", "Orders", "Spend"

_MAX_EXAMPLE_LINES = 8


def add_rfm_aggregates(
    table: Table,
    summaries: dict[str, AggregationKind],
    entities: EntityIndex,
    order_indices: IntArray,
    aggregates: AggregateBuilder,
) -> FloatArray:
    """Add Recency, Orders and Spend to `aggregates`, followed by the other summaries.

    Return each row's contribution to its entity's Spend.
    """
    frame, options, rfm_columns = table.frame, table.options, []
    spend_columns = options.spend or ()
    first_line_mask = ~pd.Series(order_indices).duplicated().to_numpy()
    row_spend = np.prod([to_float_array(frame[name]) for name in spend_columns], axis=0)
    formats = [table.formats.get(name, Format()) for name in spend_columns]
    spend_format = max(formats, key=lambda column_format: (bool(column_format.prefix), column_format.decimals or 0))
    missing_count = int(np.isnan(row_spend).sum())
    if options.once_per_order:
        if inconsistent_count := int((pd.Series(row_spend).groupby(order_indices).nunique() > 1).sum()):
            aggregates.notes.append(
                Caution(
                    f"{' × '.join(spend_columns)} differs between the lines of "
                    f"{format_count(inconsistent_count, 'order')}, and only the first counts."
                )
            )
        row_spend = _keep_first_per_order(row_spend, order_indices)
        missing_count = int(first_line_mask.sum() - (~np.isnan(row_spend)).sum())
    if missing_count:
        missing_text = format_count(missing_count, "order" if options.once_per_order else "line")
        aggregates.notes.append(f"Spend passes over {missing_text} with no amount.")

    aggregates.refund_mask = refund_mask = _find_refund_rows(row_spend, order_indices, entities)
    if refund_count := int((first_line_mask & refund_mask).sum()):
        aggregates.notes.append(
            f"Took {format_count(refund_count, 'order')} with a negative total for refunds. A refund lowers "
            "Spend, and does not count in Orders or Recency."
        )
    if options.date:
        names = RECENCY_COLUMN, f"Days from first to last {options.date}"
        rfm_columns.append(add_date_aggregates(table, options.date, entities, aggregates, names, refund_mask)[0])
        aggregates.formats[rfm_columns[0]] = Format(suffix=" days", decimals=0)
    else:
        aggregates.notes.append(Caution(f"There is no Recency, {explain_missing_recency(table)}."))
    order_counts = entities.sum_values((first_line_mask & ~refund_mask) * 1.0)
    rfm_columns.append(aggregates.add_column(ORDERS_COLUMN, order_counts, INTEGER_FORMAT))
    names = SPEND_COLUMN, f"{SPEND_COLUMN} per order"
    rfm_columns.append(add_amount_aggregates(names, row_spend, spend_format, entities, aggregates, order_counts)[0])

    amounts = {name: to_float_array(frame[name]) for name in summaries if summaries[name] == "amount"}
    # Amounts such as shipping repeat on each line of an order. A constant quantity of 1 is not such an amount.
    per_order_amounts = {
        name: _keep_first_per_order(values, order_indices)
        for name, values in amounts.items()
        if name not in spend_columns
        and np.nanmax(values, initial=0) > 1
        and is_constant_per_order(values, order_indices)
    }
    add_column_aggregates(table, summaries, entities, aggregates, per_order_amounts)
    aggregates.mark_as_features(rfm_columns)
    aggregates.columns = {
        name: aggregates.columns[name] for name in (str(options.per), *rfm_columns)
    } | aggregates.columns
    return row_spend


def _find_refund_rows(row_spend: FloatArray, order_indices: IntArray, entities: EntityIndex) -> BoolArray:
    """Return a mask of the lines of orders with a negative total.

    A mostly negative table, such as a bank statement, has no refunds.
    """
    totals = np.bincount(order_indices, np.nan_to_num(row_spend)).round(9)[order_indices]
    signs = np.sign(totals) * (entities.indices >= 0)
    return np.asarray((signs < 0) & (signs.sum() > 0))


def _keep_first_per_order(values: FloatArray, order_indices: IntArray) -> FloatArray:
    """Return `values` with NaN on all but the first non-missing line of each order."""
    duplicate_mask = pd.Series(np.where(np.isnan(values), -1, order_indices)).duplicated()
    return np.where(duplicate_mask, np.nan, values)


def explain_missing_recency(table: Table) -> str:
    """Return a clause starting with "because" that says why there is no Recency column."""
    for name, cells in table.frame.select_dtypes("str").items():
        if ParsedColumnName.from_text(name).has_any(keywords.DATE) and cells.count() and not is_date_column(cells):
            return (
                f"because the cells of {name}, such as "
                f"“{cells.dropna().iloc[0]}”, cannot be read as dates. Write them as 2024-01-31"
            )
    return "because no column is read as the date of the purchase"


@dataclass(frozen=True, eq=False)
class RfmExample:
    """One customer's transactions and the resulting aggregates, for checking the options."""

    customer: str
    lines: pd.DataFrame  # cells formatted as text
    aggregates: dict[str, tuple[str, str]]  # (value, explanation) by aggregate name


def describe_rfm_options(table: Table) -> dict[str, str]:
    """Return the display text of the customer, date, order, spend and period options."""
    options = table.options
    period = {"Period": Period.from_text(options.period).label} if options.period else {}
    return {
        "Customer": str(options.per),
        "Date": options.date or "none",
        "Order": options.order or "each line is one",
        "Spend": str(SpendFormula(options.spend or (), bool(options.once_per_order))),
    } | period


def build_rfm_example(table: Table) -> RfmExample | None:
    """Return a worked example, or None unless `table` was aggregated from purchases."""
    aggregation, options = table.aggregation, table.options
    if not aggregation or aggregation.row_spend is None or aggregation.refund_mask is None:
        return None
    line_counts = np.bincount(aggregation.entity_indices + 1)[1:]
    order_counts = table.frame[ORDERS_COLUMN].to_numpy()[: len(line_counts)]
    # Prefer a customer with few lines, an order of several lines and several orders.
    scores = (
        4 * (line_counts <= _MAX_EXAMPLE_LINES)
        + 2 * (line_counts > order_counts)
        + (order_counts > 1)
        - abs(line_counts - 4) / 1e6
    )
    entity = int(scores.argmax())
    rows, source_table = np.flatnonzero(aggregation.entity_indices == entity), aggregation.source_table
    displayed_rows, spend_format = rows[:_MAX_EXAMPLE_LINES], table.formats[SPEND_COLUMN]

    def format_amount(value: float) -> str:
        """Format `value` as money, with at most two decimals if its magnitude is 1 or more."""
        return spend_format.format_value(value, 2 if (spend_format.decimals or 0) > 2 and abs(value) >= 1 else None)

    def format_column(name: str) -> list[str]:
        cells = source_table.frame[name].iloc[displayed_rows].tolist()
        formatter = source_table.formats[name].format_value if name in (options.spend or ()) else format_label
        return ["" if pd.isna(cell) else formatter(cell) for cell in cells]

    names = list(dict.fromkeys(filter(None, (options.date, options.order, *(options.spend or ())))))
    columns = [
        *map(format_column, names),
        ["" if np.isnan(value) else format_amount(value) for value in aggregation.row_spend[displayed_rows]],
    ]
    lines = pd.DataFrame(dict(zip(make_unique_names([*names, "Adds to Spend"]), columns, strict=True)))
    aggregates, purchase_rows = {}, rows[~aggregation.refund_mask[rows]]
    if aggregation.dates is None:
        aggregates[RECENCY_COLUMN] = "none", explain_missing_recency(source_table)
    elif not np.isnan(aggregation.dates[purchase_rows]).all():
        last_purchase_day = np.nanmax(aggregation.dates[purchase_rows])
        recency_days = int(np.nanmax(aggregation.dates[aggregation.entity_indices >= 0]) - last_purchase_day)
        start, end = (np.datetime64(int(day), "D") for day in (last_purchase_day, last_purchase_day + recency_days))
        end_label = "the period's last entry" if options.period else "the log's last day"
        aggregates[RECENCY_COLUMN] = format_count(recency_days, "day"), f"from {start} to {end_label}, {end}"
    details = f", of which the first {len(displayed_rows)} are shown" if len(rows) > len(displayed_rows) else ""
    if len(rows) > len(purchase_rows):
        details += f", with {format_count(len(rows) - len(purchase_rows), 'line')} refunded"
    aggregates[ORDERS_COLUMN] = f"{order_counts[entity]:,.0f}", f"in {format_count(len(rows), 'line')}{details}"
    formula = SpendFormula(options.spend or (), bool(options.once_per_order))
    aggregates[SPEND_COLUMN] = format_amount(np.nansum(aggregation.row_spend[rows])), f"the sum of {formula}"
    return RfmExample(format_label(source_table.frame[options.per].iloc[rows].dropna().iloc[0]), lines, aggregates)
