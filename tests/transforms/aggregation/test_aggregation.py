"""Aggregation to one row per customer or subject."""

import numpy as np
import pandas as pd
import pytest

from robustkm import Preparation, read_table
from robustkm.data.table import ReadQuestion
from robustkm.errors import InputError
from robustkm.preprocessing.build_features import build_features, build_features_for_model
from tests.helpers import read_frame

rng = np.random.default_rng(0)
ROW_COUNT = 300
CUSTOMERS = rng.integers(40, size=ROW_COUNT)
DAYS = pd.Series(pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(300, size=ROW_COUNT), unit="D"))
TRANSACTIONS = pd.DataFrame(
    {
        "customer_id": [f"{customer:04}" for customer in CUSTOMERS],
        "date": DAYS.dt.strftime("%Y-%m-%d"),
        "item": rng.choice(["tea", "cake", "soup", "pie"], ROW_COUNT),
        "amount": rng.lognormal(3, 1, ROW_COUNT).round(2),
        "age": 20 + CUSTOMERS,
    }
)


def get_feature_names(frame, **options):
    return build_features(read_frame(frame, **options), Preparation()).names


def test_every_aggregate_equals_pandas_groupby():
    table = read_frame(TRANSACTIONS, per="customer_id")
    groups = TRANSACTIONS.assign(date=DAYS).groupby("customer_id", sort=False)
    expected = {
        "Orders": groups.size(),
        "Spend": groups.amount.sum(),
        "Spend per order": groups.amount.mean(),
        "Recency": (DAYS.max() - groups.date.max()).dt.days,
        "Days from first to last date": (groups.date.max() - groups.date.min()).dt.days,
        "Number of different item": groups.item.nunique(),
        "age": groups.age.first(),
    }
    for name, values in expected.items():
        np.testing.assert_allclose(table.frame[name], values)
    modes = groups.item.agg(lambda items: set(items.mode()))
    assert all(map(set.__contains__, modes, table.frame["Commonest item"], strict=True))
    assert table.cells().customer_id.tolist() == list(modes.index)
    assert table.frame.customer_id[table.aggregation.entity_indices].tolist() == TRANSACTIONS.customer_id.tolist()


def test_default_features_are_recency_orders_and_spend():
    assert set(get_feature_names(TRANSACTIONS, per="customer_id")) == {"Orders", "Spend", "Recency"}


def test_transactions_without_amounts_give_row_count_and_recency():
    names = get_feature_names(TRANSACTIONS[["customer_id", "date", "item"]], per="customer_id")
    assert {"Number of rows", "Days since last date"} <= set(names)


def test_recency_uses_date_that_varies_within_entity():
    transactions = TRANSACTIONS.assign(born=[f"19{50 + customer}-05-01" for customer in CUSTOMERS])
    assert read_frame(transactions[["born", *TRANSACTIONS]], per="customer_id").options.date == "date"


def test_invoice_lines_give_order_count_and_quantity_times_price():
    lines = TRANSACTIONS.assign(InvoiceNo=5000 + 10 * CUSTOMERS + np.arange(ROW_COUNT) % 3, Quantity=1 + CUSTOMERS % 4)
    lines = lines.rename(columns={"amount": "UnitPrice"})
    table = read_frame(lines, per="customer_id")
    spend = (lines.Quantity * lines.UnitPrice).groupby(lines.customer_id, sort=False).sum()
    np.testing.assert_allclose(table.frame["Spend"], spend)
    assert set(build_features(table, Preparation()).names) == {"Spend", "Recency", "Orders"}


def test_measurements_are_averaged_not_summed():
    visits = pd.DataFrame(
        {"patient": CUSTOMERS + 100, "Total cholesterol": 160 + CUSTOMERS + rng.normal(size=ROW_COUNT).round(1)}
    )
    assert get_feature_names(visits, per="patient") == ["Number of rows", "Mean Total cholesterol"]


@pytest.mark.parametrize(
    "dates",
    [
        *map(DAYS.dt.strftime, ["%d/%m/%Y", "%m/%d/%y 8:26", "%d.%m.%Y", "%d %b %Y", "%B %d, %Y"]),
        *map(DAYS.dt.strftime, ["%Y%m%d", "%Y/%m/%d", "%Y-%m-%dT23:10:00+02:00", "%d-%b-%y"]),
        (DAYS - pd.Timestamp("1899-12-30")).dt.days,
        (DAYS - pd.Timestamp(0)).dt.days * 86_400 + 7000,
    ],
)
def test_all_date_formats_give_same_aggregates(dates):
    actual, expected = (
        read_frame(transactions, per="customer_id").frame
        for transactions in (TRANSACTIONS.assign(date=dates), TRANSACTIONS)
    )
    assert actual.equals(expected)


def test_ambiguous_date_order_raises_question():
    transactions = pd.DataFrame({"id": [1, 1, 2], "date": ["01/02/2024", "01/03/2024", "01/04/2024"]})
    with pytest.raises(ReadQuestion, match="day or the month"):
        read_frame(transactions, per="id")
    days = [
        read_frame(transactions, per="id", date_order=date_order).frame["Days since last date"][0]
        for date_order in ("dmy", "mdy")
    ]
    assert days == [31, 1]


def test_rows_without_id_are_excluded_and_counted():
    table = read_frame(
        TRANSACTIONS.assign(customer_id=TRANSACTIONS.customer_id.mask(TRANSACTIONS.index < 7)), per="customer_id"
    )
    assert "Left out 7 rows with no customer_id" in table.aggregation.description
    assert table.frame["Orders"].sum() == ROW_COUNT - 7
    assert (table.aggregation.entity_indices[:7] == -1).all()


def test_saved_options_give_same_columns_without_repeated_ids():
    table = read_frame(TRANSACTIONS.rename(columns={"amount": "grams"}), per="customer_id")
    next_month = TRANSACTIONS.rename(columns={"amount": "grams"}).drop_duplicates("customer_id")
    reread = read_frame(next_month, options=table.options)
    assert list(reread.frame) == list(table.frame)
    assert len(build_features_for_model(reread, build_features(table, Preparation()).columns).rows) == 40


def test_long_format_pivots_to_columns_named_after_measures():
    long = pd.DataFrame({"sample": np.repeat(list("abcdefgh"), 2), "analyte": ["Na", "K"] * 8})
    long = long.assign(value=np.arange(16) / 4 + 0.1).drop(index=3)
    choice = read_frame(long).questions[0].choices[0]
    frame = read_frame(long, per=choice.value, **dict(choice.extra_options)).frame
    assert list(frame) == ["sample", "Na", "K"]
    np.testing.assert_array_equal(frame.K[:2], [0.35, np.nan])


@pytest.mark.parametrize(
    "ids",
    [
        {"Customer": CUSTOMERS + 1000},
        {"KdNr": CUSTOMERS * 37 + 1000},
        {"N° client": CUSTOMERS * 37 + 1000},
        {"Vevő": rng.integers(10_000, 99_999, 40)[CUSTOMERS]},
        {"Ügyfél": [f"U-{customer:03}" for customer in CUSTOMERS]},
        {"email": [f"{'abcdefgh'[customer % 8]}{'x' * (customer // 8)}@example.org" for customer in CUSTOMERS]},
        {"Shop": [f"Shop {chr(65 + customer % 20)}" for customer in CUSTOMERS]},
    ],
    ids=lambda ids: next(iter(ids)),
)
def test_repeating_id_adds_aggregation_question(ids):
    transactions = pd.DataFrame({"order_id": np.arange(ROW_COUNT), **ids, "amount": TRANSACTIONS.amount})
    (question,) = read_frame(transactions).questions
    assert question.choices[0].value in ids
    assert get_feature_names(transactions) == ["amount"]


def test_no_question_if_rows_are_already_entities():
    people = pd.DataFrame({"customer_id": np.arange(ROW_COUNT), "store_id": CUSTOMERS, "amount": TRANSACTIONS.amount})
    assert not read_frame(people).questions
    assert not read_frame(TRANSACTIONS[["item", "age", "amount"]]).questions


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"per": "customer"}, "nearest name is “customer_id”"),
        ({"spread": "item"}, "which column tells the subjects apart"),
        ({"per": "customer_id", "spread": "date"}, "date cannot be spread"),
        ({"per": "customer_id", "summaries": {"item": "amount"}}, "item holds text"),
        ({"per": "customer_id", "summaries": {"item": "date"}}, "Most cells of item"),
    ],
)
def test_invalid_options_error_names_the_cause(options, message):
    with pytest.raises(InputError, match=message):
        read_frame(TRANSACTIONS, **options)


def test_transposed_table_with_text_row_raises_question():
    text = b",A,B,C,D,E,F\nage,31,45,28,52,39,40\ntown,x,y,x,y,x,x\npay,10,20,15,30,25,21\n"
    with pytest.raises(ReadQuestion) as raised:
        read_table(text)
    assert raised.value.question.choices[0].option == "turn"
    assert read_table(text, turn=True).frame.iloc[1].tolist() == ["B", 45, "y", 20]


@pytest.mark.parametrize(
    ("corner", "names", "expects_question"),
    [("", "ABCDEFGHIJ", True), ("Shop", "ABCDEFGHIJ", False), ("Land", range(2010, 2020), False)],
)
def test_wide_table_with_few_rows_may_add_transpose_question(corner, names, expects_question):
    scores = pd.DataFrame(rng.integers(40, 99, (4, 10)), columns=list(names))
    scores.insert(0, corner, ["Maths", "Music", "Latin", "Art"])
    assert bool(read_frame(scores).questions) == expects_question
