import json
from dataclasses import fields

import numpy as np
import pandas as pd
import pytest

from robustkm import InputError, Preparation, Settings, labelled_table, read_table, run_on
from robustkm.persistence import apply_model, build_model, describe_model_differences, load_model, serialise_model
from robustkm.preprocessing.cell_check import check_table
from tests.helpers import read_frame, run_on_data, to_csv_bytes

PREPARATION = Preparation(columns=("height", "weight"), roles={"clinic": "ignore"})
ERROR_ROWS = [7, 20, 31]


@pytest.fixture(scope="module")
def frame():
    """Two clusters. The errors are a height in metres, a pulse times 10, and a dose that is wrong for its clinic."""
    rng, indices = np.random.default_rng(0), np.arange(160)
    clusters, clinics = indices % 2, indices // 2 % 2
    numbers = {
        "height": rng.normal(150 + 40 * clusters, 4),
        "weight": rng.normal(50 + 40 * clusters, 3),
        "resting pulse": rng.uniform(60, 80, 160),
        "dose": rng.normal(20 + 30 * clinics, 1),
    }
    frame = pd.DataFrame(numbers).round(1).assign(clinic=np.array(["Larch Road", "Quayside"])[clinics])
    frame.loc[7, "height"], frame.loc[20, "resting pulse"], frame.loc[31, "dose"] = 1.905, 712, 20.4
    return frame


@pytest.fixture(scope="module")
def run(frame):
    return run_on(read_frame(frame), Settings(k=2, preparation=PREPARATION))


@pytest.fixture(scope="module")
def model(run):
    return load_model(serialise_model(build_model(run)))


def list_outlier_rows(applied):
    return np.flatnonzero(applied.prediction.outlier_mask).tolist()


def test_model_reproduces_every_exported_column_of_the_run(run, model):
    rows = labelled_table(apply_model(model, run.table))
    pd.testing.assert_frame_equal(rows, labelled_table(run))
    assert np.flatnonzero(rows["outlier"]).tolist() == ERROR_ROWS
    assert rows["cluster"][7] == rows["cluster"][1]  # by its weight
    assert (model.outlier_share, describe_model_differences(run, model)) == (3 / 160, [])


def test_parameters_round_trip_exactly(run, model):
    fitted, restored = check_table(run.table, PREPARATION)[0].model, model.cell_check.to_cell_model()
    for expected, actual in ((fitted, restored), (fitted.marginals, restored.marginals)):
        for name in {field.name for field in fields(expected)} - {"marginals"}:
            np.testing.assert_array_equal(getattr(actual, name), getattr(expected, name), name, strict=True)


@pytest.mark.parametrize(("row", "expected_rows"), [(0, []), (7, [0]), (31, [0])])
def test_single_row_file_is_checked(frame, model, row, expected_rows):
    assert list_outlier_rows(apply_model(model, read_frame(frame.iloc[[row]]))) == expected_rows


def test_checked_columns_are_matched_ignoring_case_and_spacing(frame, model, tmp_path):
    renamed = frame.rename(columns={"resting pulse": "RestingPulse", "clinic": "CLINIC"})
    (path := tmp_path / "renamed.csv").write_bytes(to_csv_bytes(renamed))
    for source in (path, read_table(path)):
        applied = apply_model(model, source)
        assert list_outlier_rows(applied) == ERROR_ROWS
        assert list(labelled_table(applied))[:5] == list(renamed)


def test_absent_columns_are_named_and_the_others_are_checked(frame, model):
    applied = apply_model(model, read_frame(frame.drop(columns=["resting pulse", "clinic"])))
    assert list_outlier_rows(applied) == [7]
    assert "without resting pulse and clinic, which this table lacks" in applied.features.notes[0]


def test_numbers_in_a_text_column_are_checked(frame, model):
    texts = frame["resting pulse"].astype(str).mask(frame.index >= 60, "not taken")
    table = read_frame(frame.assign(**{"resting pulse": texts}), read_as={"resting pulse": "text"})
    assert list_outlier_rows(apply_model(model, table)) == ERROR_ROWS


def test_absent_near_duplicate_causes_no_false_errors():
    rng = np.random.default_rng(0)
    accounts = rng.standard_t(5, 1000).round(2) + 20
    frame = pd.DataFrame({"open": accounts, "good": accounts, "age": rng.uniform(20, 60, 1000).round(1)})
    frame.loc[::100, "good"] -= 0.01
    run = run_on_data(frame, k=1, preparation=Preparation(columns=("open", "age")))
    model = build_model(run)
    assert "good" in model.cell_check.columns
    assert not len(apply_model(model, read_frame(frame.drop(columns="good"))).features.error_rows)


def test_dated_table_is_checked_against_its_own_neighbours_in_time():
    def read_year(year, error_row):
        noise = np.random.default_rng(year).normal(0, 0.4, 365)
        temperatures = (12 - 10 * np.cos(np.arange(365) / 58) + noise).round(1)
        temperatures[error_row] = 4.5  # ordinary in winter
        dates = pd.date_range(f"{year}-01-01", periods=365).strftime("%Y-%m-%d")
        return read_frame(pd.DataFrame({"date": dates, "temperature": temperatures}))

    model = load_model(serialise_model(build_model(run_on(read_year(2021, 180), Settings(k=1)))))
    assert list_outlier_rows(apply_model(model, read_year(2022, 200))) == [200]


def test_model_of_an_unscreened_run_scores_errors_but_does_not_flag_them(run):
    unscreened = run_on(run.table, Settings(k=2, screen=False, preparation=PREPARATION))
    rows = labelled_table(apply_model(build_model(unscreened), run.table))
    pd.testing.assert_frame_equal(rows, labelled_table(unscreened))
    assert not rows["outlier"][31]
    assert rows["unusualness"][31] > 5


def test_model_flags_a_kept_error_row_and_says_so(run):
    overridden = run_on(run.table, Settings(k=2, keep_rows=tuple(ERROR_ROWS), preparation=PREPARATION))
    model = build_model(overridden)
    assert list_outlier_rows(apply_model(model, run.table)) == ERROR_ROWS
    assert "outlier flag to 3 rows" in describe_model_differences(overridden, model)[-1]


def test_model_holds_no_labels_of_an_ignored_category(model):
    assert [category.name for category in model.cell_check.categories] == ["clinic"]
    assert b"Quayside" not in serialise_model(model)


def test_model_of_a_tiny_table_has_no_check_but_flags_its_error():
    run = run_on_data({"reading": [10.1, 10.3, 9.8, 102.0]}, k=1)
    model = build_model(run)
    assert model.cell_check is None
    assert list_outlier_rows(apply_model(model, run.table)) == [3]
    assert "does not look for wrong cells" in describe_model_differences(run, model)[0]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"columns": ["height"] * 4}, "listed twice"),
        ({"columns": list(map(str, range(501)))}, "at most 500"),
        ({"categories": []}, "category_effects does not have the shape"),
        ({"parameters": {}}, "missing or unknown"),
        ({"scales": [1, 1, 1]}, r"scales does not have the shape \(4,\)"),
        ({"scales": [1, 1, 1, 0]}, "scales has a value that is out of range"),
        ({"scales": "wide"}, "parameters.scales"),
        ({"precision": [[1, 0, 0, 0], [1], [1], [1]]}, "precision does not have the shape"),
        ({"precision": [[0] * 4] * 4}, "precision has a value that is out of range"),
        ({"marginals.step_exponents": [0, 0, 0, 1e300]}, "not of type int"),
        ({"point_mass_columns": [4], "point_mass_values": [0], "point_mass_effects": [[0] * 4]}, "out of range"),
    ],
)
def test_corrupt_check_raises_input_error(model, changes, message):
    document = json.loads(serialise_model(model))
    check = document["cell_check"]
    (check if changes.keys() <= check.keys() else check["parameters"]).update(changes)
    with pytest.raises(InputError, match=f"file is damaged .*{message}"):
        load_model(json.dumps(document).encode())
