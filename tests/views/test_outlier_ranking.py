import numpy as np
import pandas as pd
import pytest

from robustkm.analysis.outlier_scores import rank_outliers
from robustkm.analysis.run import run_on
from robustkm.data.table import Table
from robustkm.settings import Preparation, Settings
from robustkm.views.outlier_ranking import build_outlier_score_table, describe_outlier_totals, describe_ranked_rows


@pytest.fixture
def people():
    rng = np.random.default_rng(0)
    height = rng.normal(170, 10, 300).round(1)
    weight = (height - 100 + rng.normal(0, 2, 300)).round(1)
    return pd.DataFrame({"height": height, "weight": weight, "pulse": rng.normal(70, 5, 300)})


def build_run_and_ranking(frame, preparation=None, **settings):
    preparation = Preparation(**{"columns": tuple(frame), "logged": ()} | (preparation or {}))
    run_settings = Settings(k=1, outlier=None, preparation=preparation, **settings)
    run = run_on(Table.from_frame(frame), run_settings)
    return run, rank_outliers(run.features, run.fit)


def test_anomalous_pair_is_explained_with_expected_value(people):
    people.loc[5] = 180, 60, 70
    run, ranking = build_run_and_ranking(people)
    top_row = build_outlier_score_table(run, ranking, ranking.get_top_rows(3)).iloc[0]
    assert (top_row["Name"], top_row["Outlier"]) == ("Row 6", False)
    description, predicted_text = top_row["Why"].split("; such rows have about ")
    expected_values = {"height = 180 is high for weight = 60": 160, "weight = 60 is low for height = 180": 80}
    assert float(predicted_text) == pytest.approx(expected_values[description], abs=2)


@pytest.mark.parametrize("logged", [(), ("pulse",)])
def test_extreme_value_is_ranked_among_all_rows_in_original_units(people, logged):
    people["pulse"] = [300, 200, 200, 5, *np.linspace(60, 80, 295), 70]
    run, ranking = build_run_and_ranking(people, {"logged": logged})
    assert describe_ranked_rows(run, ranking, np.array([0, 1, 3])) == [
        "pulse = 300 is the highest; the median is 70.03",
        "pulse = 200 is the joint 2nd highest; the median is 70.03",
        "pulse = 5 is the lowest; the median is 70.03",
    ]


def test_rare_category_is_explained_with_its_count(people):
    people["town"] = ["Ayr"] * 2 + ["Ely", "Rye"] * 149
    people.loc[0, ["height", "weight", "pulse"]] = 170, 70, 70
    assert describe_ranked_rows(*build_run_and_ranking(people), np.array([0])) == ["town = Ayr is rare: 2 of 300 rows"]


def test_imputed_value_is_never_the_explanation(people):
    people.loc[5] = 205, np.nan, 70
    [explanation] = describe_ranked_rows(*build_run_and_ranking(people), np.array([5]))
    assert explanation.startswith("height = 205 is the highest")


def test_outlier_totals_name_only_dominated_columns():
    frame = pd.DataFrame({"spend": [810.5, *[10.0] * 18, 9.5], "age": np.arange(30.5, 50)})
    assert describe_outlier_totals(build_run_and_ranking(frame)[0]) == ""
    assert describe_outlier_totals(build_run_and_ranking(frame, exclude_rows=(0,))[0]) == (
        "1 row that you excluded (5% of the rows) holds 81% of all spend. It is not counted in the groups' centres."
    )


def test_extreme_values_do_not_make_next_largest_value_an_anomalous_pair(people):
    people["pulse"] = [9000, 8000, 400, *people["pulse"][3:]]
    assert describe_ranked_rows(*build_run_and_ranking(people), np.array([2]))[0].startswith(
        "pulse = 400 is the 3rd high"
    )
