"""Models built from transactions, and files whose column names differ from the model's."""

import pandas as pd
import pytest

from robustkm import Settings
from robustkm.analysis.run import run_on
from robustkm.data.column_matching import MissingColumnsError
from robustkm.persistence import apply_model, build_model, load_model, read_table_for_model, serialise_model
from robustkm.settings import Preparation, ReadOptions
from robustkm.views.export.tables import labelled_table
from tests.helpers import TRANSACTION_CASES, read_frame, to_csv_bytes

TRANSACTIONS = pd.read_csv(TRANSACTION_CASES / "log-delivery.csv")


def build_model_from_frame(frame, columns=None, **options):
    table = read_frame(frame, **options)
    settings = Settings(k=2, reading=table.options, preparation=Preparation(columns=columns))
    return load_model(serialise_model(build_model(run_on(table, settings))))


def apply_model_to_frame(model, frame, **options):
    return apply_model(model, read_table_for_model(model, to_csv_bytes(frame), ReadOptions(**options))[0])


@pytest.fixture(scope="module")
def model():
    return build_model_from_frame(TRANSACTIONS, per="Customer")


def test_cluster_with_highest_recency_is_named_not_recent():
    table = read_frame(TRANSACTIONS, per="Customer")
    run = run_on(table, Settings(k=3, reading=table.options))
    least_recent_cluster = table.frame.Recency.groupby(run.fit.labels).mean().idxmax()
    assert "not recent" in run.names[least_recent_cluster].lower()


def test_new_transactions_are_read_with_the_saved_options(model):
    # Without the model, Price would be detected as a line total.
    next_month = TRANSACTIONS.assign(Price=TRANSACTIONS.Price * TRANSACTIONS.Qty)
    spend = (next_month.Price * next_month.Qty).groupby(next_month.Customer, sort=False).sum()
    assert apply_model_to_frame(model, next_month).table.frame.Spend.tolist() == pytest.approx(spend.tolist())


def test_missing_column_is_reported_by_its_file_name_and_can_be_mapped(model):
    renamed_frame = TRANSACTIONS.rename(columns={"Price": "Each"})
    with pytest.raises(MissingColumnsError, match="no column named “Price”"):
        apply_model_to_frame(model, renamed_frame)
    result = apply_model_to_frame(model, renamed_frame, headings={"Price": "Each"})
    assert result.table.frame[["Spend"]].equals(apply_model_to_frame(model, TRANSACTIONS).table.frame[["Spend"]])
    assert "Each" in labelled_table(result, original_rows=True)
    delivery_cost_model = build_model_from_frame(TRANSACTIONS, ("Spend", "Total Delivery Cost"), per="Customer")
    with pytest.raises(MissingColumnsError, match="no column named “Delivery Cost”"):
        apply_model_to_frame(delivery_cost_model, TRANSACTIONS.drop(columns="Delivery Cost"))


def test_column_names_match_ignoring_case_and_spaces(model):
    upper_case_frame = TRANSACTIONS.rename(columns=lambda name: name.upper().replace(" ", ""))
    unaggregated_model = build_model_from_frame(TRANSACTIONS, ("Price", "Delivery Cost"), per="")
    for saved_model in (model, unaggregated_model):
        labels = apply_model_to_frame(saved_model, TRANSACTIONS).prediction.labels.tolist()
        for result in (
            apply_model_to_frame(saved_model, upper_case_frame),
            apply_model(saved_model, read_frame(upper_case_frame)),
        ):
            assert result.prediction.labels.tolist() == labels
            assert list(labelled_table(result, original_rows=True))[:6] == list(upper_case_frame)
