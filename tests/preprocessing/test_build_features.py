from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from robustkm.data.table import Table
from robustkm.errors import InputError
from robustkm.features import LogTransform
from robustkm.preprocessing.build_features import build_features, build_features_for_model, describe_row_counts
from robustkm.preprocessing.imputation import MAX_MISSING_PATTERNS
from robustkm.preprocessing.load import read_table
from robustkm.preprocessing.samples import load_sample
from robustkm.profiling.column_selection import check_clusterable, list_excluded_columns
from robustkm.settings import Preparation
from tests.helpers import make_table

NAN = np.nan


def make_frame_with_missing_values(missing_fraction, row_count=200, column_count=4, seed=0):
    rng = np.random.default_rng(seed)
    values = rng.lognormal(size=(row_count, column_count))
    values[rng.random(values.shape) < missing_fraction] = NAN
    return pd.DataFrame(values).add_prefix("m")


def test_mostly_empty_comment_column_excludes_no_rows():
    frame = load_sample("penguins").frame.assign(Comments=["Nest lost", "Ringed"] + [None] * 342)
    features = build_features(Table.from_frame(frame), Preparation())
    assert features.values.shape == (342, 4)
    ((reason, rows),) = features.omitted_rows.items()
    assert "body_mass_g" in reason
    assert rows.tolist() == [3, 271]
    assert describe_row_counts(features, 344, 4) == (
        f"344 rows read: 342 grouped, of which 4 are outliers; 2 left out ({reason})."
    )


def test_sparse_year_columns_are_excluded_and_reported():
    lines = ["Data Source,Indicators", "", "Country,1960,1961,2020,2021,2022"]
    for row in range(30):
        early = f"{row}.5" if row < 4 else ""
        lines.append(f"Land {row},{early},{early},{row * 3}.1,{row * 7 % 31}.7,")
    features = build_features(read_table("\n".join(lines).encode()), Preparation())
    assert (features.names, len(features.rows)) == (["2020", "2021"], 30)
    assert "1960 and 1961 (mostly empty); 2022 (no values)" in features.notes[0]


def test_drop_policy_excludes_rows_incomplete_in_selected_columns_only():
    frame = make_frame_with_missing_values(0)
    frame.loc[[5, 9], "m1"] = NAN
    frame.loc[7, "m2"] = np.inf
    table = Table(frame, "t", "digest")
    assert len(build_features(table, Preparation()).rows) == 200
    features = build_features(table, Preparation(missing="drop"))
    excluded = {reason: rows.tolist() for reason, rows in features.omitted_rows.items()}
    assert excluded == {"no value for m1": [5, 9], "no value for m2": [7]}
    assert describe_row_counts(features, 200, 1).endswith("(2: no value for m1; 1: no value for m2).")
    complete = build_features(table, Preparation(columns=("m3", "m0"), logged=()))
    assert np.array_equal(complete.values, frame[["m3", "m0"]])
    assert describe_row_counts(complete, 200, 0).endswith("none is an outlier; none left out.")


def test_incomplete_rows_are_kept_but_empty_rows_are_excluded():
    table = make_table(a=[1.0, 2, 9, NAN, NAN, 4], b=[5.0, NAN, 7, 8, NAN, 1])
    features = build_features(table, Preparation())
    assert features.values.tolist() == [[1, 5], [2, 6], [9, 7], [3, 8], [4, 1]]
    assert [column.imputation_values for column in features.columns] == [(3,), (6,)]
    assert features.incomplete_rows.tolist() == [1, 3]
    assert features.omitted_rows["no value for a or b"].tolist() == [4]
    assert "a (1) and b (1)" in features.notes[0]
    assert "2 with gaps, placed by the values that they have" in describe_row_counts(features, 6, 0)
    assert build_features(table, Preparation(missing="drop")).rows.tolist() == [0, 2, 5]


@pytest.mark.parametrize(("column_count", "observed_count", "is_kept"), [(6, 1, True), (10, 1, False), (25, 3, True)])
def test_only_rows_below_min_observed_fraction_are_excluded(column_count, observed_count, is_kept):
    frame = make_frame_with_missing_values(0, column_count=column_count)
    frame.iloc[0, observed_count:] = NAN
    assert (0 in build_features(Table.from_frame(frame), Preparation()).rows) == is_kept


def test_categorical_columns_are_encoded_with_missing_category():
    table = make_table(size=[1.5, 2, 3, 4], pet=["dog", None, "cat", "dog"], area=[10, 2, NAN, 2])
    features = build_features(table, Preparation(roles={"pet": "group"}, categorical=("area",)))
    assert [column.categories for column in features.columns] == [
        None,
        ("cat", "dog", "(missing)"),
        ("2", "10", "(missing)"),
    ]
    assert features.values[:, 1:].tolist() == [[1, 1], [2, 0], [0, 2], [1, 0]]
    assert not len(features.incomplete_rows)


@pytest.mark.parametrize("has_zeros", [False, True])
def test_log_transform_is_unit_invariant(has_zeros):
    grams = np.random.default_rng(0).lognormal(5, 1, 99)
    grams[:9] *= not has_zeros
    small, large = (build_features(make_table(mass=grams / unit), Preparation(logged=("mass",))) for unit in (1, 1000))
    assert np.allclose(small.values - large.values, 3)
    assert np.allclose(small.inverse_transform(small.values)[:, 0], grams)


@pytest.mark.parametrize(
    ("columns", "choices", "message"),
    [
        ({"mass": [1.5, 2]}, {"columns": ("Mas",)}, "no column named “Mas”.*nearest.*“mass”"),
        ({"mass": [1.5, 2]}, {"logged": ("size",)}, "no column named “size”"),
        ({"mass": [1.5, 2]}, {"columns": ()}, "No column is chosen.*mass"),
        ({"mass": [1.5]}, {}, "only one row"),
        ({"mass": []}, {"columns": ("mass",)}, "no rows"),
        ({"pet": list("abab")}, {}, "Every column holds text.*chosen as categories.*pet"),
        ({"ID": [1, 2, 3], "k": [7, 7, 7]}, {}, "ID holds IDs and k holds one value"),
        ({"a": [1.5, 2], "b": [NAN, NAN]}, {"columns": ("a", "b")}, "column b is empty"),
        ({"a": ["x", "y"]}, {"columns": ("a",), "logged": ("a",)}, "holds text"),
        ({"who": list("abcdefghijka")}, {"columns": ("who",)}, "11 different values in 12 rows"),
        ({"a": [1, 5, NAN, NAN], "b": [NAN, NAN, 1, 7]}, {"missing": "drop"}, "Every row.*Keep"),
    ],
)
def test_invalid_input_error_names_the_cause(columns, choices, message):
    with pytest.raises(InputError, match=message):
        build_features(make_table(**columns), Preparation(**choices))


@pytest.mark.parametrize("missing", ["auto", "drop"])
@pytest.mark.parametrize("seed", range(8))
def test_every_row_is_kept_or_excluded_and_model_builds_same_features(seed, missing):
    rng = np.random.default_rng(seed)
    frame = make_frame_with_missing_values(rng.choice([0.005, 0.2]), column_count=rng.integers(1, 12), seed=seed)
    frame["pet"] = rng.choice(np.array(["cat", "dog", None]), len(frame))
    frame["floor"] = rng.choice([1, 2, NAN], len(frame))
    preparation = Preparation(tuple(frame), categorical=("floor",), logged=("m0",), missing=missing)
    features = build_features(Table.from_frame(frame), preparation)
    assert np.isfinite(features.values).all()
    assert features.values.flags.c_contiguous
    assert len(features.omitted_rows) <= MAX_MISSING_PATTERNS
    all_rows = np.concatenate([features.rows, *features.omitted_rows.values()])
    assert sorted(all_rows) == list(range(len(frame)))

    rebuilt = build_features_for_model(Table.from_frame(frame.iloc[:, ::-1]), features.columns)
    assert np.array_equal(rebuilt.values, features.values)
    assert np.array_equal(rebuilt.rows, features.rows)
    assert np.array_equal(rebuilt.incomplete_rows, features.incomplete_rows)


@pytest.fixture
def model_columns():
    table = make_table(mass=[1.0, 10, 100], floor=[1, 2, 2])
    return build_features(table, Preparation(categorical=("floor",), logged=("mass",))).columns


def test_model_encodes_unseen_and_out_of_range_values(model_columns):
    table = make_table(floor=["2", "roof", None, "1", "1"], mass=["010", "1", "1", "0", None])
    features = build_features_for_model(table, model_columns)
    assert features.values.tolist() == [[1, 1], [0, -1], [0, -1], [pytest.approx(-1.3, 0.01), 0]]
    assert features.omitted_rows["no value for mass"].tolist() == [4]
    assert "In 2 rows, floor" in features.notes[0]
    unmirrored = replace(model_columns[0], log_transform=LogTransform()), model_columns[1]
    assert list(build_features_for_model(table, unmirrored).omitted_rows.values())[1].tolist() == [3]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"mass": [1.0]}, "no column named “floor”"),
        ({"mass": ["1", "heavy"], "floor": [1, 1]}, "mass, but row 2 holds “heavy”"),
        ({"mass": [NAN], "floor": [1]}, "cannot place any row: no value for mass"),
    ],
)
def test_model_rejects_incompatible_table(model_columns, columns, message):
    with pytest.raises(InputError, match=message):
        build_features_for_model(make_table(**columns), model_columns)


def test_mixed_unit_column_is_reported():
    weights = [f"{row + 1} {'kg' if row % 5 else 'g'}" for row in range(30)]
    table = make_table(weight=weights, height=np.linspace(1, 2, 30))
    assert "weight (numbers in mixed units)" in build_features(table, Preparation()).notes[0]
    with pytest.raises(InputError, match="weight holds numbers in mixed units"):
        build_features(table, Preparation(columns=("weight", "height")))


def test_long_tails_are_log_transformed_unless_overridden():
    rng = np.random.default_rng(0)
    table = make_table(spend=rng.lognormal(5, 1.2, 400), height=rng.normal(170, 9, 400))

    def get_logged_names(names):
        return [c.name for c in build_features(table, Preparation(logged=names)).columns if c.log_transform]

    assert [get_logged_names(None), get_logged_names(()), get_logged_names(("height",))] == [["spend"], [], ["height"]]
    assert "long tail of large values: spend." in build_features(table, Preparation()).notes[0]


def test_each_excluded_column_is_reported_with_reason_and_remedy():
    table = make_table(size=[1.5, 2, 3, 4], pet=list("abab"), day=["2024-01-0" + d for d in "1234"], k=[7] * 4)
    excluded = list_excluded_columns(table, Preparation())
    assert [column[:2] for column in excluded] == [("pet", "categories"), ("day", "dates"), ("k", "one value")]
    (note,) = build_features(table, Preparation()).notes
    assert all(part in note for column in excluded for part in column)
    assert excluded[1].remedy and excluded[2].remedy and "--columns" in note.flags
    overridden = list_excluded_columns(table, Preparation(roles={"pet": "ignore"}))
    assert overridden == [("pet", "your choice", ""), *excluded[1:]]


@pytest.mark.parametrize(
    "data",
    [
        b"a,b\n1,2\n",
        b"404: Not Found",
        b"Access denied\nYou may not see this page.\nReference 18.2f\nTry later\n",
        b"<!-- served by edge -->\n<html><body>Error</body></html>",
        b"<Error><Code>AccessDenied</Code></Error>",
        b"Error 503\nService unavailable, sorry\nPlease wait, then try again\n",
    ],
)
def test_single_row_or_error_page_is_not_clusterable(data):
    with pytest.raises(InputError):
        check_clusterable(read_table(data))
    check_clusterable(load_sample("survey"))
