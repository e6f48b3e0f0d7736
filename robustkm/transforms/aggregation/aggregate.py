"""Aggregation of transactions or long-format data to one row per entity.

An entity, such as a customer or a subject, is identified by the column `ReadOptions.per`. Its rows are either
summarised or pivoted to one column per wave.
"""

import hashlib
from dataclasses import astuple, replace
from functools import partial

import numpy as np
import pandas as pd

from robustkm.data import keywords
from robustkm.data.column_matching import require_matchable_columns
from robustkm.data.keywords import ParsedColumnName
from robustkm.data.statistics import is_numeric, to_float_array
from robustkm.data.table import Aggregation, Table, TableOrigin, describe_shape
from robustkm.errors import InputError
from robustkm.formats import Format
from robustkm.limits import MAX_COLUMNS
from robustkm.notes import Note
from robustkm.profiling.profile import ROW_NAME_REASON, SECONDARY_AGGREGATE_REASON, ColumnProfile, profile_columns
from robustkm.profiling.semantic_types import SemanticType
from robustkm.settings import ReadOptions
from robustkm.settings.reading import AggregationKind
from robustkm.transforms.aggregation.column_detection import (
    compute_order_indices,
    propagate_entities_within_orders,
    resolve_transaction_options,
)
from robustkm.transforms.aggregation.dates import Period, filter_rows_by_period
from robustkm.transforms.aggregation.grouping import AggregateBuilder, EntityIndex, factorise_ids
from robustkm.transforms.aggregation.rfm import add_rfm_aggregates
from robustkm.transforms.aggregation.rfm_v2 import add_v2_aggregates
from robustkm.transforms.aggregation.shape_detection import MAX_INSPECTED_ROWS, MAX_WAVES, build_shape_question
from robustkm.transforms.aggregation.spend_detection import (
    SpendFormula,
    is_constant_per_order,
    is_money_column,
    is_quantity_times_price,
)
from robustkm.transforms.aggregation.summaries import add_general_aggregates
from robustkm.utils.arrays import IntArray, subsample_rows
from robustkm.utils.text import format_count, format_label, format_list


def _aggregate_by_entity(table: Table, id_column: str) -> Table:
    """Return `table` with one row per value of `id_column`, limited to any requested period."""
    full_result, full_aggregation = _aggregate_rows(table, id_column)
    if not table.options.period:
        return full_result
    period = Period.from_text(table.options.period)
    if full_aggregation.dates is None or full_aggregation.date_range is None:
        raise InputError("A period needs a log with dates, and no column is read as the date.")
    # Infer the options from all rows, so that every period is read in the same way.
    source_table = full_aggregation.source_table.with_inferred_options(**full_result.inferred_options)
    period_table = filter_rows_by_period(source_table, full_aggregation.dates, period)
    period_result, period_aggregation = _aggregate_rows(period_table, id_column)
    covered_days = period.intersect_with(Period(*full_aggregation.date_range)).day_count
    period_note = f"Kept the rows dated {period.label}: {len(period_table.frame):,} of {len(table.frame):,}."
    if covered_days < period.day_count:
        period_note += f" The log covers only {covered_days:,} of those {period.day_count:,} days."
    period_aggregation = replace(
        period_aggregation,
        description=f"{period_note} {period_aggregation.description}",
        day_count=covered_days,
        date_range=full_aggregation.date_range,
        full_table=full_aggregation.source_table,
    )
    notes = dict.fromkeys((period_aggregation.description, *period_result.notes[1:]))
    return replace(period_result, notes=tuple(notes), aggregation=period_aggregation)


def _aggregate_rows(table: Table, id_column: str) -> tuple[Table, Aggregation]:
    """Return the table with one row per entity, and its mapping to the rows of `table`."""
    pivot_column = table.options.spread
    use_v2_rules = table.options.former_figures
    ids = table.frame[id_column]
    entities = EntityIndex(pd.factorize(ids)[0] if use_v2_rules else factorise_ids(ids))
    if not entities.count:
        raise InputError(f"The column {id_column} is empty, so it cannot say whose each row is.")
    first_rows, profiles = entities.first_rows, _profile_row_sample(table, id_column, pivot_column)
    if not use_v2_rules and not pivot_column:
        table = resolve_transaction_options(table, profiles, entities)
        if table.options.order not in ("", table.options.date):
            entities = EntityIndex(
                propagate_entities_within_orders(entities.indices, factorise_ids(table.frame[table.options.order]))
            )
    has_purchases = bool(table.options.spend) and not use_v2_rules and not pivot_column
    if has_purchases:
        order_indices = compute_order_indices(table, table.options.order, entities.indices)
        if (reverted := _revert_false_indicators(table, order_indices)) is not table:
            table, profiles = reverted, _profile_row_sample(reverted, id_column, pivot_column)
    summaries = {name: _select_summary(table, profile, entities) for name, profile in profiles.items()}
    options = table.options

    aggregates = AggregateBuilder(preset_roles={id_column: ("name", ROW_NAME_REASON)})
    aggregates.add_column(id_column, ids.iloc[first_rows])
    row_spend, has_money = None, has_purchases
    if pivot_column:
        _pivot_by_wave(table, pivot_column, summaries, entities, aggregates)
    elif use_v2_rules:
        has_money = add_v2_aggregates(table, summaries, entities, aggregates)
    elif has_purchases:
        summaries = _adjust_purchase_summaries(table, summaries, order_indices)
        row_spend = add_rfm_aggregates(table, summaries, entities, order_indices, aggregates)
    else:
        fixed_summaries: dict[str | None, AggregationKind] = {options.order: "count", options.date: "date"}
        summaries = {name: fixed_summaries.get(name, summary) for name, summary in summaries.items()}
        add_general_aggregates(table, summaries, entities, aggregates, options.date, options.order)
    for name in (name for name in summaries if summaries[name] == "same"):
        output_name = aggregates.add_column(name, entities.count_distinct_and_mode(table.frame[name])[1])
        aggregates.formats[output_name] = table.formats.get(name, Format())
        if profiles[name].is_measurement and has_money:
            aggregates.preset_roles[output_name] = "describe", SECONDARY_AGGREGATE_REASON
    dates = next(iter(aggregates.dates.values()), None) if use_v2_rules else aggregates.dates.get(options.date or "")

    frame = pd.DataFrame(aggregates.columns)
    description = f"Made one row per {id_column}{f', with a column for each {pivot_column}' if pivot_column else ''}: "
    description += f"{format_count(len(table.frame), 'row')} became {len(frame):,}."
    if missing_id_count := int((entities.indices < 0).sum()):
        description += f" Left out {format_count(missing_id_count, 'row')} with no {id_column}."
    if has_purchases:
        description += f" Spend is the sum of {SpendFormula(options.spend or (), bool(options.once_per_order))}."
    lines = table.lines()[first_rows]
    date_range = None if dates is None else astuple(Period.from_day_numbers(dates[entities.indices >= 0]))
    aggregation = Aggregation(
        table,
        entities.indices,
        description,
        aggregates.day_count,
        dates,
        row_spend,
        date_range,
        refund_mask=aggregates.refund_mask,
    )
    result = replace(
        table.with_inferred_options(summaries=summaries, date_order=aggregates.date_order or options.date_order),
        frame=frame,
        notes=(description, *aggregates.notes, *table.notes),
        summary=f"{table.summary} One row per {id_column} gives {describe_shape(frame)}.",
        layout=replace(table.layout, resolved_decimals=(), decimal_comma_columns=()),
        origin=TableOrigin(frame, lines, partial(_build_raw_cells, table, frame, first_rows)),
        formats=aggregates.formats,
        converted_columns=(),
        preset_roles=aggregates.preset_roles,
        aggregation=aggregation,
    )
    return result, aggregation


def _profile_row_sample(table: Table, *excluded_columns: str | None) -> dict[str, ColumnProfile]:
    """Return the profiles of all but `excluded_columns`, computed on a sample of the rows."""
    rows = subsample_rows(np.arange(len(table.frame)), MAX_INSPECTED_ROWS, np.random.default_rng(0))
    sample = replace(table, frame=table.frame.iloc[rows].reset_index(drop=True))
    return {profile.name: profile for profile in profile_columns(sample) if profile.name not in excluded_columns}


def _revert_false_indicators(table: Table, order_indices: IntArray) -> Table:
    """Return `table` with falsely inferred indicator columns restored to text.

    A word such as EUR on exactly one line of every order is not an indicator.
    """
    indicator_columns = [name for name in table.frame if table.get_column_kind(name) == "ticks"]
    inferred_columns = (name for name in indicator_columns if name not in table.given_options.read_as)
    false_indicators = [name for name in inferred_columns if (np.bincount(order_indices, table.frame[name]) == 1).all()]
    if not false_indicators:
        return table
    raw_cells = table.cells()[false_indicators].astype("str")
    frame = pd.DataFrame(dict(table.frame.items()) | dict(raw_cells.items()), copy=False)
    notes = [note for note in table.notes if not note.startswith("Read the ticks")]
    if remaining := [f'"{name}"' for name in indicator_columns if name not in false_indicators]:
        notes.append(f"Read the ticks in {format_list(remaining)} as 1, and the blanks as 0.")
    return replace(
        table.with_column_kind(false_indicators, "text"),
        frame=frame,
        notes=tuple(notes),
        formats={name: column_format for name, column_format in table.formats.items() if name not in false_indicators},
        converted_columns=tuple(name for name in table.converted_columns if name not in false_indicators),
    )


def _adjust_purchase_summaries(
    table: Table, summaries: dict[str, AggregationKind], order_indices: IntArray
) -> dict[str, AggregationKind]:
    """Return `summaries` without the columns that RFM covers and without meaningless totals."""
    options, spend = table.options, table.options.spend or ()
    rfm_columns = options.date, options.order, *(spend if len(spend) == 1 else ())
    summaries = {name: summary for name, summary in summaries.items() if name not in rfm_columns}
    amounts = {
        name: to_float_array(table.frame[name])[:MAX_INSPECTED_ROWS]
        for name in summaries
        if summaries[name] == "amount"
    }
    row_spend = np.prod([to_float_array(table.frame[name])[:MAX_INSPECTED_ROWS] for name in spend], axis=0)
    quantities = [amounts[name] for name in amounts if ParsedColumnName.from_text(name).has_any(keywords.ITEM_QUANTITY)]
    for name in amounts.keys() - options.summaries.keys():
        values = amounts[name]
        is_price = name in spend[1:] or ParsedColumnName.from_text(name).has_any(keywords.PRICE)
        if is_price or any(is_quantity_times_price(row_spend, quantity, values) for quantity in quantities):
            summaries[name] = "mean"
        elif np.isin(values, range(1, 10)).all() and is_constant_per_order(values, order_indices[:MAX_INSPECTED_ROWS]):
            summaries[name] = "category"  # such as a payment method code
    return summaries


def _build_raw_cells(source_table: Table, frame: pd.DataFrame, first_rows: IntArray) -> pd.DataFrame:
    """Return `frame` with its ID column replaced by the raw cells of `source_table`."""
    id_column = frame.columns[0]
    return frame.assign(**{id_column: source_table.cells()[id_column].iloc[first_rows].reset_index(drop=True)})


def _select_summary(table: Table, profile: ColumnProfile, entities: EntityIndex) -> AggregationKind:
    """Return how to aggregate a column: as the options specify, or else by its semantic type."""
    name, cells, parsed_name = profile.name, table.frame[profile.name], ParsedColumnName.from_text(profile.name)
    if requested := table.options.summaries.get(name):
        if requested in ("amount", "mean") and not profile.is_numeric:
            raise InputError(f"The column {name} holds text, so it has no total or mean.")
        return requested
    is_time_of_day = cells.iloc[:99].astype("str").str.match(r"\d\d?:").any()
    if profile.semantic_type is SemanticType.DATE and not is_time_of_day:
        return "date"
    if profile.is_numeric and (is_money_column(table, name) or parsed_name.has_any(keywords.ITEM_QUANTITY)):
        return "amount"
    # Check the first rows before the full count, as most columns already vary there.
    head = pd.DataFrame({"entity": entities.indices[:MAX_INSPECTED_ROWS], "cell": cells.iloc[:MAX_INSPECTED_ROWS]})
    varies = head.dropna().drop_duplicates().duplicated("entity").any()
    if not varies and entities.count_distinct_and_mode(cells)[0].max() <= 1:
        return "same"
    if parsed_name.joined in keywords.WAVES - {"time"}:
        return "count"
    if profile.is_measurement:
        return "amount"
    is_high_cardinality = profile.semantic_type in (
        SemanticType.ID,
        SemanticType.SEQUENCE_NUMBER,
        SemanticType.FREE_TEXT,
        SemanticType.DATE,
    )
    is_order_column = parsed_name.has_any(keywords.ORDERS) and profile.distinct_count > 20
    return "count" if is_high_cardinality or is_order_column else "category"


def _pivot_by_wave(
    table: Table,
    pivot_column: str,
    summaries: dict[str, AggregationKind],
    entities: EntityIndex,
    aggregates: AggregateBuilder,
) -> None:
    """Add to `aggregates` one column for each varying column and value of `pivot_column`."""
    frame, has_numeric_waves = table.frame, is_numeric(table.frame[pivot_column])
    wave_indices, waves = pd.factorize(frame[pivot_column], sort=has_numeric_waves)
    value_columns = [name for name in summaries if summaries[name] in ("amount", "mean", "category")]
    if not value_columns or len(waves) > MAX_WAVES or len(waves) * len(value_columns) > MAX_COLUMNS:
        raise InputError(
            f"{pivot_column} cannot be spread: it has {format_count(len(waves), 'value')} for "
            f"{format_count(len(value_columns), 'measured column')}. It takes at least one measured column "
            f"and at most {MAX_WAVES} values, for up to {MAX_COLUMNS} columns in all."
        )
    valid_mask = (wave_indices >= 0) & (entities.indices >= 0)
    cell_keys = (entities.indices * len(waves) + wave_indices)[valid_mask]
    for name in value_columns:
        groups, is_measurement = frame[name][valid_mask].groupby(cell_keys), summaries[name] != "category"
        values = (groups.mean() if is_measurement else groups.first()).reindex(range(entities.count * len(waves)))
        for wave_index, wave in enumerate(map(format_label, waves.tolist())):
            label = f"{pivot_column} {wave}" if has_numeric_waves else wave
            output_name = label if len(value_columns) == 1 and not has_numeric_waves else f"{name} ({label})"
            output_name = aggregates.add_column(output_name, values.iloc[wave_index :: len(waves)])
            if is_measurement:
                aggregates.formats[output_name] = table.formats.get(name, Format())
                aggregates.preset_roles[output_name] = "group", f"the values of {name} for one {pivot_column}"
    if duplicate_count := len(cell_keys) - len(np.unique(cell_keys)):
        aggregates.notes.append(
            f"Averaged {format_count(duplicate_count, 'row')} with others of the same {pivot_column}."
        )
    if missing_wave_count := int((wave_indices < 0).sum()):
        aggregates.notes.append(f"Left out {format_count(missing_wave_count, 'row')} with no {pivot_column}.")
    if skipped_columns := [name for name in summaries if summaries[name] in ("date", "count")]:
        aggregates.notes.append(f"Not spread, as they measure nothing: {format_list(skipped_columns, max_items=None)}.")


def get_aggregation_columns(options: ReadOptions) -> list[str]:
    """Return the columns that `options` names and that aggregation requires."""
    names = options.per, options.spread, options.date, options.order, *(options.spend or ())
    return [name for name in names if name]


def apply_aggregation(table: Table) -> Table:
    """Return `table` aggregated as its given options specify.

    If no aggregation is requested, add any question that the table's shape suggests.
    """
    options = table.given_options
    if options.per:
        require_matchable_columns(table, get_aggregation_columns(options))
        if options.date or options.order or options.spend:
            table = table.with_inferred_options(former_figures=False)
        return _aggregate_by_entity(table, options.per)
    if options.spread:
        text = f"To spread {options.spread} into columns, also say which column tells the subjects"
        raise InputError(Note(f"{text} apart.", flags="Name it with --per."))
    if options.date or options.order or options.spend or options.period:
        text = "A log's date, order, spend and period need its customer column too."
        raise InputError(Note(text, flags="Name it with --per."))
    question = build_shape_question(table, options)
    return replace(table, questions=(question, *table.questions)) if question else table


def reaggregate_for_period(table: Table, period: Period) -> Table:
    """Return the aggregated `table` recomputed from its transactions in `period`."""
    transactions = table.full_source
    options = replace(table.options, period=str(period))
    digest = hashlib.sha256(f"{table.digest} {period}".encode()).hexdigest()
    return apply_aggregation(replace(transactions.with_given_options(options), digest=digest))
