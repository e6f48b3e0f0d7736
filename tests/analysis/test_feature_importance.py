import numpy as np
import pandas as pd
import pytest

from robustkm import Preparation, Settings, run_on
from robustkm.analysis.feature_importance import compute_feature_importance
from robustkm.data.table import Table
from robustkm.views.charts.feature_importance import build_feature_importance_figure, describe_feature_importance

TRUE_LABELS = np.arange(300) % 3


def run_with_cluster_means(k=3, settings=None, **means):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {name: 50 + np.take(cluster_means, TRUE_LABELS) + rng.normal(size=300) for name, cluster_means in means.items()}
    )
    return run_on(Table.from_frame(frame), settings or Settings(k=k))


@pytest.mark.parametrize("algorithm", ["robust", "cure"])
def test_feature_that_separates_all_clusters_is_dominant(algorithm):
    settings = Settings(k=3, algorithm=algorithm, scale=None)
    run = run_with_cluster_means(settings=settings, noise=[0, 0, 0], spend=[0, 15, 30], more=[0, 0, 0])
    importance = compute_feature_importance(run)
    assert next(iter(importance.importances)) == "spend" and importance.dominant_accuracy == 1
    assert sum(importance.importances.values()) == pytest.approx(1)
    assert describe_feature_importance(run, importance).startswith("spend decides nearly everything")


def test_distant_cluster_does_not_hide_the_feature_that_separates_the_others():
    importance = compute_feature_importance(run_with_cluster_means(far=[0, 0, 40], near=[0, 10, 5]))
    assert importance.importances["near"] > 0.6 and importance.dominant_accuracy is None


def test_redundant_features_have_similar_importance():
    run = run_with_cluster_means(a=[0, 15, 30], b=[0, 15, 30], c=[0, 15, 30])
    assert describe_feature_importance(run, compute_feature_importance(run)) == "All 3 columns count about alike."


def test_feature_with_zero_weight_has_zero_importance():
    settings = Settings(k=3, column_weighting="manual", column_weights={"a": 0})
    importance = compute_feature_importance(run_with_cluster_means(settings=settings, a=[0, 15, 30], b=[0, 15, 30]))
    assert importance.importances == {"b": 1, "a": 0}


def test_importance_is_none_for_one_feature_or_one_cluster():
    assert compute_feature_importance(run_with_cluster_means(a=[0, 15, 30])) is None
    assert compute_feature_importance(run_with_cluster_means(k=1, a=[0, 15, 30], b=[0, 0, 9])) is None


def test_chart_of_wide_table_merges_bars_and_still_sums_to_one():
    run = run_with_cluster_means(**{f"<b>{c}": [0, 9, 18] for c in "abcdefghijkl"})
    figure = build_feature_importance_figure(run, compute_feature_importance(run))
    assert sum(figure.data[0].x) == pytest.approx(1)
    assert figure.layout.yaxis.ticktext[7:] == ("The other 5",)
    assert "<b>" not in "".join(figure.layout.yaxis.ticktext)


def test_categorical_importance_follows_the_category_weight():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"size": rng.normal(50, 1, 300), "plan": np.take(list("xyz"), TRUE_LABELS)})
    settings = Settings(
        k=3,
        algorithm="kprototypes",
        algorithm_options={"category_weight": 5},
        preparation=Preparation(columns=("size", "plan")),
    )
    importance = compute_feature_importance(run_on(Table.from_frame(frame), settings))
    assert importance.importances["plan"] > 0.9 and importance.dominant_accuracy == 1
