import pytest

from robustkm import Settings, run_on
from robustkm.data.table import Table
from robustkm.persistence import apply_model, build_model
from robustkm.preprocessing.load import read_table
from tests.helpers import CLUSTERING_CASES, run_on_case


@pytest.fixture(scope="module")
def model():
    return build_model(run_on_case("week-1", k=3))


def test_drift_warning_is_given_only_for_drifted_data(model):
    assert "no longer fits" in apply_model(model, CLUSTERING_CASES / "drift-new.csv").drift_warning
    assert not apply_model(model, CLUSTERING_CASES / "week-2.csv").drift_warning


def test_few_outliers_in_a_small_file_give_no_drift_warning(model):
    frame = read_table(CLUSTERING_CASES / "week-1.csv").frame.head(12).copy()
    frame.loc[:1, "Basket"] = 9000.0
    applied = apply_model(model, Table.from_frame(frame))
    assert applied.prediction.outlier_mask.sum() == 2 and not applied.drift_warning


def test_training_outlier_fraction_gives_no_drift_warning():
    table = read_table(CLUSTERING_CASES / "week-1.csv")
    settings = Settings(k=3, algorithm="kmeans-minus-minus", algorithm_options={"share": 0.3})
    applied = apply_model(build_model(run_on(table, settings)), table)
    assert applied.prediction.outlier_mask.mean() > 0.2 and not applied.drift_warning
