"""Detection of the customer, date, order and spend columns in many layouts of the same data."""

import numpy as np
import pandas as pd
import pytest

from robustkm import Preparation, read_table
from robustkm.data.table import ReadQuestion
from robustkm.errors import InputError
from robustkm.notes import Caution
from robustkm.preprocessing.build_features import build_features
from robustkm.transforms.aggregation.rfm import build_rfm_example
from tests.helpers import TRANSACTION_CASES

RFM_COLUMNS = ["Recency", "Orders", "Spend"]


def make_purchases():
    rng = np.random.default_rng(1)
    order = np.repeat(np.arange(160), rng.integers(1, 4, 160))
    days = pd.Timestamp("2025-01-01") + pd.to_timedelta(rng.integers(330, size=160), "D")
    transactions = pd.DataFrame(
        {
            "order": 7000 + order,
            "who": [f"K{number:03}" for number in rng.integers(40, size=160)[order]],
            "day": days[order],
            "count": rng.choice([1, 1, 2, 3, 5], len(order)),
            "price": rng.uniform(4, 40, len(order)).round(2),
            "fee": rng.choice([2.5, 4.9], 160)[order],
            "off": rng.choice([0, 0, 0.1, 0.2], len(order)),
            "kilos": rng.uniform(50, 900, len(order)).round(2),
            "stars": rng.integers(1, 6, len(order)),
        }
    )
    transactions["line"] = (transactions["count"] * transactions.price).round(2)
    transactions["total"] = transactions.groupby("order").line.transform("sum").round(2)
    return transactions


PURCHASES = make_purchases()
IS_LATER_LINE = PURCHASES.order.duplicated()
DISCOUNT = (PURCHASES.line * PURCHASES.off).round(2)
COST = (PURCHASES["count"] * (PURCHASES.price * (0.3 + PURCHASES.stars / 20)).round(2)).round(2)


def read_purchases(columns, **options):
    frame = pd.DataFrame({"Nr": PURCHASES.order, "Vevő": PURCHASES.who, "Nap": PURCHASES.day} | columns)
    data = frame.dropna(axis=1, how="all").to_csv(index=False).encode()
    return read_table(data, per="Vevő", **options)


def assert_rfm_matches(table, row_spend=PURCHASES.line):
    groups = PURCHASES.assign(spent=row_spend).groupby("who", sort=False)
    np.testing.assert_allclose(table.frame.Spend, groups.spent.sum(), atol=0.1)
    assert table.frame.Orders.tolist() == groups.order.nunique().tolist()
    assert table.frame.Recency.tolist() == (PURCHASES.day.max() - groups.day.max()).dt.days.tolist()


@pytest.mark.parametrize(
    "path",
    sorted(set(TRANSACTION_CASES.glob("*.csv")) - {TRANSACTION_CASES / "log-email-case.csv"}),
    ids=lambda p: p.stem,
)
def test_each_file_gives_expected_rfm_for_first_customer(path):
    id_column = read_table(path).questions[0].choices[0].value
    table = read_table(path, per=id_column)
    expected_spend = 717.26 if "first-line" in path.name else 678.06
    assert table.frame.iloc[0, 0] in ("C108", "user8@example.com")
    assert table.frame[RFM_COLUMNS].iloc[0].tolist() == [28, 8, expected_spend]
    assert build_features(table, Preparation()).names == RFM_COLUMNS


def test_text_on_first_order_line_is_not_an_indicator():
    table = read_table(TRANSACTION_CASES / "log-first-line-only.csv", per="Email")
    assert table.frame[["Financial Status", "Currency"]].iloc[0].tolist() == ["paid", "EUR"]
    assert not any("ticks" in note for note in table.notes)


def test_ids_match_ignoring_case_and_spaces_in_large_file():
    assert "belong to 1,463" in read_table(TRANSACTION_CASES / "log-email-case.csv").questions[0].text
    assert len(read_table(TRANSACTION_CASES / "log-email-case.csv", per="Email").frame) == 1463


LAYOUTS = {
    "no telling heading": (
        {"a": PURCHASES["count"], "b": PURCHASES.price, "c": PURCHASES.line, "d": PURCHASES.kilos},
        PURCHASES.line,
    ),
    "total of products": (
        {"a": PURCHASES.total, "b": PURCHASES.price, "c": PURCHASES["count"], "d": PURCHASES.fee},
        PURCHASES.line,
    ),
    "total on first lines": ({"a": PURCHASES.line, "b": PURCHASES.total.mask(IS_LATER_LINE)}, PURCHASES.line),
    "only a total": ({"Amount": PURCHASES.total, "Qty": PURCHASES["count"]}, PURCHASES.line),
    "a count called amount": (
        {"Amount": PURCHASES["count"], "Price": PURCHASES.price, "x": PURCHASES.line},
        PURCHASES.line,
    ),
    "price that holds its count": ({"Qty": PURCHASES["count"], "Price": PURCHASES.line}, PURCHASES.line),
    "stars are no quantity": (
        {"Stars": PURCHASES.stars, "Sales": PURCHASES.line, "Kilos": PURCHASES.kilos},
        PURCHASES.line,
    ),
    "sold by weight": (
        {"Kg": PURCHASES.kilos, "Price": PURCHASES.price, "Due": (PURCHASES.kilos * PURCHASES.price).round(2)},
        PURCHASES.kilos * PURCHASES.price,
    ),
    "a fee first": (
        {"Fee paid": PURCHASES.fee, "Units": PURCHASES["count"], "Each ($)": PURCHASES.price},
        PURCHASES.line,
    ),
    "tax": ({"Tax amount": (PURCHASES.line / 5).round(2), "Amount": PURCHASES.line}, PURCHASES.line),
    "margin": ({"Cost": COST, "Profit": (PURCHASES.line - COST).round(2), "Revenue": PURCHASES.line}, PURCHASES.line),
    "rate off": (
        {
            "Qty": PURCHASES["count"],
            "Price": PURCHASES.price,
            "Off": PURCHASES.off,
            "Due": (PURCHASES.line - DISCOUNT).round(2),
        },
        PURCHASES.line - DISCOUNT,
    ),
    "discount": (
        {"Gross": PURCHASES.line, "Discount": DISCOUNT, "Net": (PURCHASES.line - DISCOUNT).round(2)},
        PURCHASES.line - DISCOUNT,
    ),
    "owner on first lines": ({"Vevő": PURCHASES.who.mask(IS_LATER_LINE), "Amount": PURCHASES.line}, PURCHASES.line),
    "owner respelled": (
        {"Vevő": PURCHASES.who.mask(IS_LATER_LINE, PURCHASES.who.str.replace("K", "k ")), "Amount": PURCHASES.line},
        PURCHASES.line,
    ),
    "shipped and born": (
        {"Nap": PURCHASES.day + pd.to_timedelta(PURCHASES.order % 9 + 3, "D"), "Born": "1970-05-01"}
        | {"Kelt": PURCHASES.day, "Amount": PURCHASES.line},
        PURCHASES.line,
    ),
    "weekdays": ({"Nap": PURCHASES.day.dt.strftime("jeudi %d %b %Y"), "Amount": PURCHASES.line}, PURCHASES.line),
    "times for numbers": (
        {"Nr": None, "Nap": PURCHASES.day + pd.to_timedelta(PURCHASES.order, "s"), "Total": PURCHASES.total},
        PURCHASES.line,
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_transaction_columns_are_inferred_from_values(layout):
    columns, row_spend = LAYOUTS[layout]
    assert_rfm_matches(table := read_purchases(columns), row_spend)
    assert not table.questions


@pytest.mark.parametrize(
    ("columns", "expected_label"),
    [
        ({"Qty": PURCHASES["count"], "Amount": PURCHASES.price}, "Qty × Amount"),
        ({"Pieces": 100 * PURCHASES["count"], "Price": PURCHASES.price / 100}, "Pieces × Price"),
        ({"Db": PURCHASES["count"], "Price": PURCHASES.price}, "Db × Price"),
        (
            {"Qty": PURCHASES["count"], "Cost": (PURCHASES.price * 0.4).round(2), "Price": PURCHASES.price},
            "Qty × Price",
        ),
        ({"List ($)": (PURCHASES.line + DISCOUNT).round(2), "Less": DISCOUNT, "Due ($)": PURCHASES.line}, "Due ($)"),
    ],
)
def test_ambiguous_spend_raises_question(columns, expected_label):
    with pytest.raises(ReadQuestion) as raised:
        read_purchases(columns)
    choice = next(candidate for candidate in raised.value.question.choices if candidate.label == expected_label)
    assert_rfm_matches(read_purchases(columns, spend=choice.value, **dict(choice.extra_options)))


def test_possibly_non_monetary_column_is_offered_not_assumed():
    table = read_purchases({"Összeg": PURCHASES.line})
    assert "Spend" not in table.frame
    assert_rfm_matches(read_purchases({"Összeg": PURCHASES.line}, spend=table.questions[0].choices[0].value))


def test_each_inferred_option_can_be_overridden():
    columns = {"Amount": PURCHASES.line, "Total": PURCHASES.total}
    assert_rfm_matches(read_purchases(columns, spend=("Total",), once_per_order=False), PURCHASES.total)
    table = read_purchases(columns, spend=("Amount",), order="", date="")
    assert table.frame.Orders.sum() == len(PURCHASES) and "Recency" not in table.frame
    with pytest.raises(InputError, match="Nap holds text"):
        read_purchases(columns, spend=("Nap",))


def test_unparsable_dates_are_reported():
    columns = {"Nap": None, "Date": PURCHASES.day.dt.strftime("wk%U day%w"), "Amount": PURCHASES.line}
    (caution,) = (note for note in read_purchases(columns).notes if isinstance(note, Caution))
    assert "cells of Date" in caution and "cannot be read as dates" in caution
    with pytest.raises(InputError, match="Most cells of Date"):
        read_purchases(columns, date="Date")


def test_worked_example_matches_customer_aggregates():
    table = read_purchases({"Total": PURCHASES.total})
    example = build_rfm_example(table)
    customer_row = table.frame.set_index("Vevő").loc[example.customer]
    contributions = pd.to_numeric(example.lines["Adds to Spend"])
    assert contributions.sum() == pytest.approx(
        customer_row.Spend
    ) and contributions.count() == customer_row.Orders < len(contributions)
    assert example.aggregates["Recency"][0] == f"{customer_row.Recency:.0f} days"
    assert table.aggregation.dates.tolist() == (PURCHASES.day - pd.Timestamp(0)).dt.days.tolist()


REFUND_CSV = """Customer,Date,Order,Amount
Ann,2024-03-01,A1,20
Ann,2024-03-01,A1,-5
Ann,2024-03-11,A2,30
Ann,2024-03-31,C1,-12
Bob,2024-03-21,A3,30
Cy,2024-03-05,C2,-8
"""


def read_refund_csv(text):
    choices = {"date": "Date", "order": "Order", "spend": ("Amount",)}
    return read_table(text.encode(), per="Customer", **choices)


def test_refund_lowers_spend_but_not_orders_or_recency():
    table = read_refund_csv(REFUND_CSV + "Bob,2024-03-02,A4,10\n")
    expected = [[20, 2, 33], [10, 2, 40], [np.nan, 0, -8]]
    np.testing.assert_array_equal(table.frame[RFM_COLUMNS], expected)
    assert any("2 orders with a negative total" in note for note in table.notes)
    aggregates = build_rfm_example(table).aggregates
    assert (aggregates["Recency"][0], aggregates["Orders"][0]) == ("20 days", "2")


def test_mostly_negative_statement_has_no_refunds():
    frame = read_refund_csv(REFUND_CSV.replace(",30", ",-30").replace(",20\n", ",-20\n")).frame
    assert frame[RFM_COLUMNS].to_numpy().tolist() == [[0, 3, -67], [10, 1, -30], [26, 1, -8]]
