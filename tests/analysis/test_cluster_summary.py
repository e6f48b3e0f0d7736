import io

import numpy as np
import pandas as pd
import pytest

from robustkm import Preparation, Settings, labelled_table, run_on
from robustkm.analysis.cluster_summary import build_cluster_summary
from tests.helpers import read_frame, run_on_data


@pytest.fixture(scope="module")
def shoppers():
    """A table with skewed columns, zeros, missing values, errors and a descriptive column."""
    rng, true_labels = np.random.default_rng(0), np.repeat([0, 1, 2], [200, 120, 80])
    frame = pd.DataFrame(
        {
            "Age": rng.normal(30 + 15 * true_labels, 3).round(),
            "Spend": rng.lognormal(3 + 1.5 * true_labels, 0.4).round(2),
            "Gifts": rng.lognormal(3, 1, 400).round(2) * (rng.random(400) < 0.3),
            "Balance": rng.normal(0, 50, 400).round(),
            "Responded": (rng.random(400) < 0.1 + 0.25 * (true_labels == 2)).astype(int),
            "Member": rng.choice(["yes", "no"], 400),
            "Town": rng.choice(["Ayr", "Bath", "Cork", None], 400),
            "Region": rng.integers(1, 4, 400),
        }
    )
    frame.loc[[3, 250], "Age"] = 900, 750
    frame.loc[[10, 11, 300], "Spend"] = np.nan
    frame.loc[::7, "Gifts"] = np.nan
    return frame


def run_on_frame(frame, missing="drop", **settings):
    roles = dict.fromkeys(["Gifts", "Balance", "Responded"], "describe")
    preparation = Preparation(("Age", "Spend"), roles, logged=("Spend",), missing=missing)
    return run_on(read_frame(frame), Settings(k=3, preparation=preparation, **settings))


@pytest.mark.parametrize("include_outliers", [True, False])
@pytest.mark.parametrize("changes", [{}, {"missing": "auto"}, {"algorithm": "dbscan"}], ids=str)
def test_every_statistic_equals_a_pivot_of_the_export(shoppers, changes, include_outliers):
    run = run_on_frame(shoppers, **changes)
    export = pd.read_csv(io.StringIO(labelled_table(run).to_csv(index=False)))
    assert export["outlier"].any()
    export = export if include_outliers else export[~export["outlier"]]
    export = export.fillna({"cluster": 99, "Town": "(missing)"})

    def compute_pivot(column, aggregation):
        table = export.pivot_table(column, "cluster", aggfunc=aggregation, margins=True, dropna=False)
        return table[column].to_numpy()

    def compute_category_fractions(column):
        return pd.crosstab(export[column], export["cluster"], margins=True, normalize="columns")

    sizes = compute_pivot("outlier", "count")
    expected = {
        ("", "rows" if include_outliers else "rows, without outliers"): sizes,
        ("", "share of rows"): sizes / sizes[-1],
    }
    for column in ("Age", "Spend", "Gifts", "Balance"):
        expected |= {(column, aggregation): compute_pivot(column, aggregation) for aggregation in ("mean", "median")}
    for column in ("Spend", "Gifts"):
        expected[column, "share of total"] = compute_pivot(column, "sum") / export[column].sum()
    for column in ("Town", "Region"):
        expected |= {
            (column, f"share with {category}"): row for category, row in compute_category_fractions(column).iterrows()
        }
    expected["Member", "share with yes"] = compute_category_fractions("Member").loc["yes"]
    expected["Responded", "share with yes"] = compute_category_fractions("Responded").loc[1]

    actual = build_cluster_summary(run, include_outliers).to_frame().set_index(["Column", "Statistic"])
    actual = actual.drop(index="robust centre", level=1)
    assert set(actual.index) == set(expected)
    for line, expected_values in expected.items():
        np.testing.assert_allclose(actual.loc[line], expected_values, err_msg=str(line))


def test_columns_are_sorted_by_strength_and_effect_signs_match_values(shoppers):
    table = build_cluster_summary(run_on_frame(shoppers))
    assert [column.name for column in table.columns[:3]] in (
        ["Age", "Spend", "Responded"],
        ["Spend", "Age", "Responded"],
    )
    effect_lines = [line for line in table.lines if line.effect_sizes is not None]
    assert all((line.effect_sizes * (line.values[:3] - line.values[-1]) >= 0).all() for line in effect_lines)
    assert sum(abs(line.effect_sizes).max() > 0.9 for line in effect_lines) >= 4


def test_centre_is_in_original_units_and_labelled_robust_only_for_robust_methods(shoppers):
    run = run_on_frame(shoppers)
    frame = build_cluster_summary(run).to_frame().set_index(["Column", "Statistic"])
    assert frame.loc["Spend", "robust centre"].iloc[:3].tolist() == pytest.approx(np.exp([3, 4.5, 6]), rel=0.1)
    assert frame.loc["", "rows"].iloc[:3].tolist() == run.cluster_sizes.tolist()
    statistics = set(build_cluster_summary(run_on_frame(shoppers, algorithm="kmeans")).to_frame()["Statistic"])
    assert "centre" in statistics and "robust centre" not in statistics


def test_nominal_code_is_summarised_by_category_even_as_a_numeric_feature():
    frame = pd.DataFrame({"Income": np.r_[1:21, 101:121], "Region": [1] * 20 + [3] * 15 + [2] * 5})
    run = run_on_data(frame, k=2, outlier=None, preparation=Preparation(("Income", "Region")))
    lines = build_cluster_summary(run).lines
    assert [line.category for line in lines if line.column == "Region"] == ["1", "2", "3"]


def test_skewed_rate_is_not_treated_as_additive():
    skewed = np.random.default_rng(0).lognormal(3, 1, (4, 200))
    frame = pd.DataFrame(
        {
            "child_mort": skewed[0].round(),
            "exports": skewed[1].round(1),
            "Milk": (100 * skewed[2]).round(),
            "Gifts": skewed[3].round(2),
        }
    )
    lines = build_cluster_summary(run_on_data(frame, k=2)).lines
    assert {line.column for line in lines if line.statistic == "share of total"} == {"Milk", "Gifts"}
