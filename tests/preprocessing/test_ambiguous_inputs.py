"""Surveys, laboratory sheets and transactions that are easy to misread."""

import numpy as np
import pandas as pd
import pytest

from robustkm import InputError, Settings, apply_model, run_on
from robustkm.analysis.column_advice import find_suspected_sentinel
from robustkm.persistence import build_model
from tests.helpers import read_frame

ROW_COUNT = 90


def make_answers(max_level=5):
    values = np.random.default_rng(0).integers(1, max_level + 1, (ROW_COUNT, 5))
    return pd.DataFrame(values).add_prefix("F")


def make_transactions():
    rng = np.random.default_rng(0)
    days = pd.Timestamp("2025-01-01") + pd.to_timedelta(rng.integers(300, size=600), "D")
    customer_ids = [f"K{number:03}" for number in rng.integers(80, size=600)]
    return pd.DataFrame({"customer": customer_ids, "date": days, "amount": rng.integers(5, 90, 600)})


@pytest.mark.parametrize("values", [[1, 2, 3, 4, 5, 8], [1, 2, 3, 4, 5, 8, 9], [2, 5, 8, 8, 9, 9]])
def test_eights_and_nines_in_a_single_column_are_not_sentinels(values):
    frame = make_answers().assign(hours=np.resize(values, ROW_COUNT))
    assert read_frame(frame).frame["hours"].tolist() == frame["hours"].tolist()


def test_small_negative_sentinels_are_missing_but_symmetric_scale_is_kept():
    frame = make_answers(4)
    frame.iloc[:4], frame.iloc[4:7] = -1, -2
    assert read_frame(frame).frame.isna().sum().tolist() == [7] * 5
    balanced = make_answers(4).replace({3: -1, 4: -2})
    assert not read_frame(balanced).frame.isna().any().any()


def test_not_detected_marker_raises_question_and_can_be_imputed():
    frame = pd.DataFrame({"pH": np.linspace(6, 8, 30), "lead": ["n.d."] * 10 + [0.2, 0.4] * 10})
    (question,) = read_frame(frame).questions
    assert read_frame(frame, read_as=question.choices[0].value).frame["lead"][0] == 0.1
    assert not read_frame(frame, read_as=question.choices[1].value).questions


@pytest.mark.parametrize(
    ("cells", "expected_first"),
    [(["<BG", "0.2", "0.4"], 0.1), (["2h21", "1h05", "3h40"], 8460), (["+2 (great)", "+1", "0", "-1", "-2 (poor)"], 2)],
)
def test_alternative_measurement_notations_are_parsed(cells, expected_first):
    frame = pd.DataFrame({"size": np.arange(30) * 1.5, "Zeit": np.resize(cells, 30)})
    assert read_frame(frame).frame["Zeit"][0] == expected_first


@pytest.mark.parametrize(
    "months",
    [
        "janv. févr. mars avr. mai juin juil. août sept. oct.",
        "Januar Februar März April Mai Juni Juli August September Oktober",
        "enero febrero marzo abril mayo junio julio agosto septiembre octubre",
    ],
)
def test_month_names_in_other_languages_are_parsed(months):
    transactions = make_transactions()
    date_texts = [f"{day.day} {months.split()[day.month - 1]} {day.year}" for day in transactions["date"]]
    assert read_frame(transactions.assign(date=date_texts), per="customer").frame.equals(
        read_frame(transactions, per="customer").frame
    )


def test_unparsable_dates_raise_input_error():
    transactions = make_transactions().assign(date=lambda transactions: "day " + transactions.index.astype("str") + "x")
    with pytest.raises(InputError, match="such as “day 0x”"):
        read_frame(transactions, per="customer", summaries={"date": "date"})


def test_mistyped_year_does_not_change_recency():
    transactions = make_transactions()
    with_typo = pd.concat([transactions, transactions[:1].assign(date=pd.Timestamp("2052-03-01"))])
    clean, table = (read_frame(frame, per="customer") for frame in (transactions, with_typo))
    assert table.frame["Recency"].equals(clean.frame["Recency"])
    assert "such as 2052-03-01" in " ".join(table.notes)


def test_model_rejects_transactions_of_different_period_length():
    transactions = make_transactions()
    table = read_frame(transactions, per="customer")
    model = build_model(run_on(table, Settings(k=2, reading=table.options)))
    month = read_frame(transactions[transactions["date"] < "2025-02-01"], per="customer")
    with pytest.raises(InputError, match="300 days of a log, and these rows cover 31"):
        apply_model(model, month)
    assert not apply_model(model, table).features.notes


def test_binary_column_is_not_a_feature_and_single_9999_is_suspected_sentinel():
    rng = np.random.default_rng(0)
    values = 50 + rng.normal(size=(300, 3)) + 9 * np.eye(3)[np.arange(300) % 3]
    frame = pd.DataFrame(values).add_prefix("size ").assign(responded=rng.integers(2, size=300))
    frame.iloc[0, 0] = 9999
    run = run_on(read_frame(frame), Settings())
    assert (run.fit.k, "responded" in run.features.names) == (3, False)
    assert find_suspected_sentinel(run.table, run.features).text.startswith("9999 appears once in size 0")
