"""The aggregation rules that predate the date, order and spend options.

Older saved models and settings files depend on them.
"""

from robustkm.data import keywords
from robustkm.data.keywords import ParsedColumnName
from robustkm.data.table import Table
from robustkm.settings.reading import AggregationKind
from robustkm.transforms.aggregation.grouping import AggregateBuilder, EntityIndex
from robustkm.transforms.aggregation.spend_detection import is_money_column
from robustkm.transforms.aggregation.summaries import add_general_aggregates


def add_v2_aggregates(
    table: Table, summaries: dict[str, AggregationKind], entities: EntityIndex, aggregates: AggregateBuilder
) -> bool:
    """Add the legacy aggregates to `aggregates`, and return whether a spend column was found."""
    parsed_names = {name: ParsedColumnName.from_text(name) for name in summaries if summaries[name] == "amount"}
    quantity_columns = [name for name in parsed_names if parsed_names[name].has_any(keywords.ITEM_QUANTITY)]
    money_columns = [
        name
        for name in parsed_names
        if is_money_column(table, name) and not parsed_names[name].has_any(keywords.NON_SPEND)
    ]
    total_columns = [
        name for name in money_columns if parsed_names[name].has_any(keywords.TOTAL) and name not in quantity_columns
    ]
    price_columns = [name for name in money_columns if parsed_names[name].has_any(keywords.PRICE)]
    amount_columns = total_columns or [
        name for name in money_columns if name not in (*price_columns, *quantity_columns)
    ]
    spend_columns = amount_columns[:1] or ([*quantity_columns[:1], price_columns[0]] if price_columns else [])
    order_columns = (
        name
        for name in summaries
        if summaries[name] == "count" and ParsedColumnName.from_text(name).has_any(keywords.ORDERS)
    )
    order_column = next(order_columns, "")
    has_money = any(parsed_name.has_any(keywords.MONEY) for parsed_name in parsed_names.values())
    row_noun = "transactions" if has_money and not order_column else "rows"
    add_general_aggregates(table, summaries, entities, aggregates, None, order_column, spend_columns, row_noun)
    return bool(spend_columns)
