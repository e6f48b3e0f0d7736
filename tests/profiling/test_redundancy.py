import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

from robustkm import InputError, Preparation, Settings, read_table, run_on
from robustkm.analysis.cluster_summary import build_cluster_summary
from robustkm.analysis.column_advice import get_column_advice
from robustkm.persistence import apply_model, build_model, load_model, serialise_model
from robustkm.profiling.redundancy import NumericRowSample, find_copies, find_products, find_totals
from robustkm.profiling.roles import resolve_roles
from robustkm.settings.declarations import replace_by_path
from tests.helpers import READING_CASES, read_frame


def get_feature_columns(frame):
    return {name for name, role in resolve_roles(read_frame(frame), Preparation()).items() if role == "group"}


def make_measurements(seed, row_count=150):
    rng = np.random.default_rng(seed)
    values = rng.lognormal(rng.uniform(2, 6, 4), rng.uniform(0.1, 0.8, 4), (row_count, 4))
    return pd.DataFrame(values.round(2), columns=list("abcd"))


def compute_ari_against_thirds(run):
    row_count = len(run.fit.labels)
    return adjusted_rand_score(np.arange(row_count) * 3 // row_count, run.fit.labels)


def run_with_advice(run, action, path):
    (advice,) = (candidate for candidate in get_column_advice(run) if candidate.button_label == action)
    settings = replace_by_path(run.settings, advice.setting_values)
    return run_on(read_table(path, settings.reading), settings)


@pytest.mark.parametrize("name", ["dummies", "survey-weight", "pivot-blanks", "pivot-sparse", "wind", "dateline"])
def test_defaults_recover_three_clusters_and_saved_model_reproduces_them(name):
    run = run_on(read_table(READING_CASES / f"{name}.csv"), Settings())
    # Some sparse rows have their largest amounts in another cluster's columns.
    assert run.fit.k == 3 and compute_ari_against_thirds(run) > (0.8 if name == "pivot-sparse" else 0.95)
    applied = apply_model(load_model(serialise_model(build_model(run))), READING_CASES / f"{name}.csv")
    assert np.array_equal(applied.prediction.labels, run.fit.labels)


DERIVED_COLUMNS = {
    "pounds": lambda t: (t.a * 2.20462).round(1),
    "fahrenheit": lambda t: (t.b * 1.8 + 32).round(1),
    "total": lambda t: t.a + t.b + t.d,
    "rounded total": lambda t: (t.a + t.b + t.c + t.d).round(),
    "average": lambda t: t[["b", "c", "d"]].mean(axis=1).round(2),
    "difference": lambda t: t.a - t.b,
}


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("kind", DERIVED_COLUMNS)
def test_copy_or_total_is_excluded_despite_typing_errors(kind, seed):
    frame = make_measurements(seed)
    if kind == "difference":
        frame["b"] = (frame.a.to_numpy()[::-1] * 0.9).round(2)
    frame["the added one"] = DERIVED_COLUMNS[kind](frame)
    frame.iloc[[3, 40, 77], [0, 1, 4][seed % 3]] *= 10
    assert get_feature_columns(frame) == set("abcd")
    assert get_feature_columns(frame.iloc[::-1, ::-1]) == set("abcd")


@pytest.mark.parametrize("seed", range(12))
def test_merely_correlated_columns_are_not_derived(seed):
    rng = np.random.default_rng(seed)
    size = rng.lognormal(3, 0.8, (rng.choice([12, 60, 500]), 1))
    frame = pd.DataFrame((size * rng.lognormal(0, 0.08, (len(size), 7)) * rng.uniform(1, 9, 7)).round(seed % 3))
    sample = NumericRowSample(frame.add_prefix("c"), [f"c{number}" for number in range(7)])
    assert find_copies(sample) + find_totals(sample) + find_products(sample) == []


@pytest.mark.parametrize(
    ("derive", "description"),
    [
        (lambda t: (t.a * t.b).round(2), "the product of a and b"),
        (lambda t: (100 * t.c / t.a).round(3), "the ratio of c to a"),
        (lambda t: t.d / t.b**2, "the ratio of d to b"),
    ],
)
def test_product_or_ratio_is_reported_and_advice_removes_it(derive, description, tmp_path):
    frame = make_measurements(1)
    frame.assign(e=derive(frame)).to_csv(path := tmp_path / "t.csv", index=False)
    run = run_on(read_table(path), Settings(k=2))
    assert f"e is {description}." in get_column_advice(run)[0].text
    assert run_with_advice(run, "Group without it", path).features.names == list("abcd")


@pytest.mark.parametrize(("binary_count", "numeric_count"), [(1, 1), (2, 3), (4, 3), (5, 2), (8, 1)])
def test_binary_column_role_is_independent_of_encoding(binary_count, numeric_count):
    binary_values = np.random.default_rng(0).integers(2, size=(150, binary_count))
    frame = make_measurements(0).iloc[:, :numeric_count].join(pd.DataFrame(binary_values).add_prefix("has "))
    as_text = frame.replace({name: {0: "No", 1: "Yes"} for name in frame.columns[numeric_count:]})
    mixed = frame.assign(**{"has 0": as_text["has 0"]})
    assert get_feature_columns(frame) == get_feature_columns(as_text) == get_feature_columns(mixed)
    assert ("has 0" in get_feature_columns(frame)) == (binary_count >= 2 * numeric_count)


def test_one_hot_set_is_found_without_common_prefix():
    rng = np.random.default_rng(0)
    dummies = pd.get_dummies(rng.choice(["Oak", "Ash", "Elm", "Fir", "Yew"], 150), dtype=int)
    assert get_feature_columns(make_measurements(0)[["a", "b"]].join(dummies)) == {"a", "b"}


def test_respondent_attributes_beside_likert_items_are_not_features():
    rng = np.random.default_rng(0)
    answers = pd.DataFrame(rng.integers(1, 7, (400, 8))).add_prefix("Q")
    frame = answers.assign(schooling=rng.integers(1, 6, 400), age=rng.integers(18, 80, 400))
    assert get_feature_columns(frame) == set(answers)


def test_blanks_are_zero_only_if_total_confirms_it():
    frame = make_measurements(0)
    blank_mask = np.random.default_rng(0).random(frame.shape) < 0.15
    blanks_missing = frame.mask(blank_mask).assign(total=frame.sum(axis=1))
    blanks_zero = frame.mask(blank_mask).assign(total=frame.mask(blank_mask).sum(axis=1))
    assert read_frame(blanks_missing).frame.isna().sum().sum() == blank_mask.sum()
    assert not read_frame(blanks_zero).frame.isna().any().any()
    assert read_frame(blanks_zero, blanks_as_zero=()).frame.isna().sum().sum() == blank_mask.sum()


def test_advice_reads_blanks_as_zero_without_total_column(tmp_path):
    frame = pd.read_csv(READING_CASES / "pivot-blanks.csv").iloc[:-1, :-1]
    frame.to_csv(path := tmp_path / "t.csv", index=False)
    run = run_with_advice(run_on(read_table(path), Settings()), "Read blanks as 0", path)
    assert compute_ari_against_thirds(run) > 0.95
    assert run_with_advice(run, "Leave them empty", path).table.frame.isna().any().any()


def test_monthly_columns_get_pattern_advice_that_saved_model_keeps():
    run = run_with_advice(
        run_on(read_table(path := READING_CASES / "months.csv"), Settings()), "Group by pattern", path
    )
    assert compute_ari_against_thirds(run) == 1
    assert run.features.inverse_transform(run.features.values).sum(axis=1) == pytest.approx(1)
    applied = apply_model(load_model(serialise_model(build_model(run))), path)
    assert np.array_equal(applied.prediction.labels, run.fit.labels)


def test_distance_matrix_is_rejected_in_any_row_order():
    frame = pd.read_csv(READING_CASES / "distance-matrix.csv").rename(columns={"Unnamed: 0": "Town"})
    for variant in (frame, frame.iloc[::-1]):
        with pytest.raises(InputError, match="distances or similarities"):
            run_on(read_frame(variant), Settings())


def test_circular_mean_of_directions_near_north_is_north():
    run = run_on(read_table(READING_CASES / "wind.csv"), Settings())
    (lines,) = (c.lines for c in build_cluster_summary(run).columns if "direction" in c.name)
    for line in lines:
        degrees = line.values[run.fit.labels[0]]
        assert 0 <= degrees <= 360 and min(degrees, 360 - degrees) < 15
