"""Detection of the date, order and spend columns of a table of transactions."""

from dataclasses import replace

import numpy as np
import pandas as pd

from robustkm.data import keywords
from robustkm.data.keywords import ParsedColumnName
from robustkm.data.statistics import is_numeric, to_float_array
from robustkm.data.table import Choice, Question, ReadQuestion, Table
from robustkm.errors import InputError
from robustkm.formats import Format
from robustkm.profiling.profile import ColumnProfile
from robustkm.profiling.semantic_types import SemanticType
from robustkm.transforms.aggregation.dates import is_date_column, parse_day_numbers
from robustkm.transforms.aggregation.grouping import EntityIndex, factorise_ids
from robustkm.transforms.aggregation.shape_detection import MAX_INSPECTED_ROWS
from robustkm.transforms.aggregation.spend_detection import (
    SpendFormula,
    find_spend_formulas,
    is_constant_per_order,
    is_money_column,
)
from robustkm.utils.arrays import IntArray
from robustkm.utils.text import format_list

_NON_AMOUNT_TYPES = (
    SemanticType.DATE,
    SemanticType.POSTCODE,
    SemanticType.ID,
    SemanticType.CODE,
    SemanticType.YEAR,
    SemanticType.EMPTY,
)


def resolve_transaction_options(table: Table, profiles: dict[str, ColumnProfile], entities: EntityIndex) -> Table:
    """Return `table` with its date, order and spend options set, inferring those not given.

    Raise `ReadQuestion` if the spend is ambiguous.
    """
    options = table.options
    # Sample whole entities, so that their orders are complete.
    last_entity = np.searchsorted(np.cumsum(entities.sum_values()), MAX_INSPECTED_ROWS)
    leading_mask = np.arange(len(entities.indices)) < MAX_INSPECTED_ROWS
    sample_mask = np.where(entities.indices < 0, leading_mask, entities.indices <= last_entity)
    rows = np.flatnonzero(sample_mask)[: 5 * MAX_INSPECTED_ROWS]
    sample = replace(table, frame=table.frame.iloc[rows].reset_index(drop=True))
    entity_indices = entities.indices[rows]
    unassigned = {
        name: profile
        for name, profile in profiles.items()
        if name not in (options.date, options.order, *(options.spend or ()))
    }
    date = _detect_date_column(sample, unassigned, entity_indices) if options.date is None else options.date
    unassigned.pop(date, None)
    order = _detect_order_column(sample, unassigned, entity_indices, date) if options.order is None else options.order
    unassigned.pop(order, None)
    if order and order != date:
        entity_indices = propagate_entities_within_orders(entity_indices, factorise_ids(sample.frame[order]))
    order_indices = compute_order_indices(sample, order, entity_indices)

    if options.spend is None:
        amount_columns = [
            name
            for name, profile in unassigned.items()
            if profile.is_numeric and table.formats.get(name, Format()).kind == "number"
            if profile.semantic_type not in _NON_AMOUNT_TYPES or is_money_column(table, name)
            if options.summaries.get(name, "amount") == "amount"
        ]
        formulas, is_monetary = find_spend_formulas(sample, amount_columns, order_indices)
        if is_monetary and len(formulas) > 1:
            raise ReadQuestion(_build_spend_question(formulas, "The amounts can be read in several ways."))
        if formulas and date and not is_monetary:
            table = table.with_question(_build_spend_question(formulas, "Are these rows purchases?"))
        formula = formulas[0] if is_monetary and formulas else SpendFormula(())
    else:
        _check_spend_columns(table, options.spend)
        per_order_flags = (
            is_constant_per_order(to_float_array(sample.frame[name]), order_indices) for name in options.spend
        )
        formula = SpendFormula(options.spend, len(options.spend) == 1 and all(per_order_flags))
    once_per_order = formula.once_per_order if options.once_per_order is None else options.once_per_order
    return table.with_inferred_options(date=date, order=order, spend=formula.columns, once_per_order=once_per_order)


def compute_order_indices(table: Table, order_column: str | None, entity_indices: IntArray) -> IntArray:
    """Return the 0-based order index of each row.

    An order belongs to one entity, and a row without an order number is an order by itself.
    """
    if not order_column:
        return np.arange(len(entity_indices))
    codes = factorise_ids(table.frame[order_column])
    keys = np.where(codes < 0, -1 - np.arange(len(codes)), codes * (entity_indices.max() + 2) + entity_indices + 1)
    return pd.factorize(keys)[0]


def propagate_entities_within_orders(entity_indices: IntArray, order_codes: IntArray) -> IntArray:
    """Return `entity_indices` with each missing entity taken from the row's order, if unique.

    Some exports name the customer only on the first line of an order.
    """
    if (entity_indices >= 0).all():
        return entity_indices
    by_order = pd.Series(np.where((entity_indices >= 0) & (order_codes >= 0), entity_indices, np.nan)).groupby(
        order_codes
    )
    unique_entity = by_order.transform("min").where(lambda minimum: minimum == by_order.transform("max"))
    return np.where(entity_indices < 0, unique_entity.fillna(-1), entity_indices).astype(np.intp)


def _detect_date_column(table: Table, profiles: dict[str, ColumnProfile], entity_indices: IntArray) -> str:
    """Return the name of the transaction date column, or "" if there is none.

    Prefer a column that varies within an entity, then the most complete, then the earliest, which is the order date and
    not the shipping date.
    """
    candidates = []
    for name, profile in profiles.items():
        cells, summary = table.frame[name], table.options.summaries.get(name)
        is_date = profile.semantic_type is SemanticType.DATE if profile.is_numeric else is_date_column(cells)
        if summary == "date" or (is_date and not summary):
            days = parse_day_numbers(cells, table.options.date_order or "dmy")[0]
            if not np.isnan(days).all():
                valid_mask = ~np.isnan(days) & (entity_indices >= 0)
                varies = pd.Series(days[valid_mask]).groupby(entity_indices[valid_mask]).nunique().gt(1).any()
                candidates.append((not varies, -round(valid_mask.mean(), 1), np.nanmedian(days), name))
    # A constant date, such as that of birth or of registration, does not measure recency.
    has_many_rows_per_entity = np.bincount(entity_indices + 1)[1:].mean() > 3
    return min(candidates)[-1] if candidates and not (has_many_rows_per_entity and min(candidates)[0]) else ""


def _detect_order_column(
    table: Table, profiles: dict[str, ColumnProfile], entity_indices: IntArray, date_column: str
) -> str:
    """Return the column whose repeated values each have one entity and one day, or ""."""
    frame, candidates = table.frame, []
    days = parse_day_numbers(frame[date_column], "dmy")[0] if date_column else np.zeros(len(frame))
    keys = pd.DataFrame({"entity": np.where(entity_indices < 0, np.nan, entity_indices), "day": days})
    for position, (name, profile) in enumerate(profiles.items()):
        cells, parsed_name = frame[name], ParsedColumnName.from_text(name)
        is_measurement = profile.is_numeric and ((cells % 1).any() or is_money_column(table, name))
        if is_measurement or profile.semantic_type is SemanticType.DATE or 2 * cells.count() < len(cells):
            continue
        codes = factorise_ids(cells)
        has_order_name = parsed_name.has_any(keywords.ORDERS) and (parsed_name.is_id or len(parsed_name.words) == 1)
        line_counts = np.bincount(codes + 1)
        multi_line_mask = (codes >= 0) & (line_counts[codes + 1] > 1)
        distinct_counts = keys[multi_line_mask].groupby(codes[multi_line_mask]).nunique()
        is_finer_than_entity = codes.max() + 1 > keys["entity"].nunique()
        is_consistent = len(distinct_counts) >= 3 and (distinct_counts <= 1).all(axis=1).mean() >= 0.9
        has_order_values = is_consistent and is_finer_than_entity
        if has_order_name or has_order_values:
            candidates.append((not has_order_values, not has_order_name, profile.is_measurement, position, name))
    if candidates or not date_column:
        return min(candidates)[-1] if candidates else ""
    # Without an order number, the lines of an order still share a timestamp or a total.
    visit_indices = compute_order_indices(table, date_column, entity_indices)
    if (np.bincount(visit_indices) > 1).sum() < 5:
        return ""
    has_times = frame[date_column].nunique() > 1.5 * keys["day"].nunique()
    amounts = (to_float_array(frame[name]) for name, profile in profiles.items() if profile.is_measurement)
    order_total_flags = (
        is_constant_per_order(values, visit_indices) and not is_constant_per_order(values, entity_indices + 1)
        for values in amounts
    )
    return date_column if has_times or any(order_total_flags) else ""


def _check_spend_columns(table: Table, names: tuple[str, ...]) -> None:
    if len(names) > 2:
        raise InputError(f"Spend is one column, or two to multiply, and not {format_list(names)}.")
    if text_columns := [name for name in names if not is_numeric(table.frame[name])]:
        raise InputError(f"The column {text_columns[0]} holds text, so it cannot be the spend.")


def _build_spend_question(formulas: list[SpendFormula], introduction: str) -> Question:
    choices = [
        Choice(formula.columns, str(formula), extra_options=(("once_per_order", formula.once_per_order),))
        for formula in formulas[:8]
    ]
    text = f"{introduction} What adds up to a customer's Spend?"
    return Question(text, "spend", (*choices, Choice((), "Nothing: they are not purchases")))
