import numpy as np
import pytest
from sklearn.datasets import make_blobs

from robustkm.algorithms import fit_clusters
from robustkm.analysis.outlier_scores import compute_outlier_scores, fit_outlier_scorer, rank_outliers
from robustkm.features import Column, Features, LogTransform
from robustkm.settings import MethodSettings


def fit_values(values, k=2, columns=None):
    features = Features(values, columns, np.arange(len(values))) if columns else Features.from_array(values)
    return features, fit_clusters(features, MethodSettings(k=k, outlier=None))


def draw_normal_values(n_samples, n_features):
    return np.random.default_rng(0).normal(size=(n_samples, n_features))


def test_median_score_is_one_and_scores_are_independent_of_units():
    values = draw_normal_values(300, 4)
    scores = compute_outlier_scores(*fit_values(values))
    assert np.median(scores) == pytest.approx(1)
    assert compute_outlier_scores(*fit_values(values * [1e-9, 1, 1e9, 3] + [0, 1e6, 0, 0])) == pytest.approx(
        scores, rel=1e-4
    )


def test_row_that_violates_a_correlation_ranks_first():
    values = draw_normal_values(500, 8)
    values[:, 1] = values[:, 0] + 0.2 * values[:, 1]
    values[7] = [1.5, -1.5, 0, 0, 0, 0, 0, 0]
    assert rank_outliers(*fit_values(values)).get_top_rows(1).tolist() == [7]


def test_row_between_clusters_ranks_first():
    values = make_blobs(400, centers=[[-8, -8], [8, -8], [-8, 8], [8, 8]], random_state=0)[0]
    values[3] = 0, 0
    assert rank_outliers(*fit_values(values, k=4)).get_top_rows(1).tolist() == [3]


def test_unflagged_clump_of_errors_does_not_mask_itself():
    values = draw_normal_values(400, 3)
    values[:16] = 12 + 0.01 * values[:16]
    assert sorted(rank_outliers(*fit_values(values)).get_top_rows(16)) == list(range(16))


def test_many_small_clusters_all_have_low_median_scores():
    grid = [[10 * x, 10 * y] for x in range(6) for y in range(5)]
    values, labels = make_blobs(1500, centers=grid, cluster_std=0.5, random_state=0)
    scores = compute_outlier_scores(*fit_values(values, k=30))
    assert max(np.median(scores[labels == label]) for label in range(30)) < 1.5


def test_both_tails_of_a_log_transformed_column_score_high():
    values = draw_normal_values(400, 2) * 0.4
    values[:2, 0] = 2, -3
    columns = Column("spend", LogTransform()), Column("age")
    scores = compute_outlier_scores(*fit_values(values, columns=columns))
    assert scores[:2].min() > np.quantile(scores, 0.95)


def test_isolated_row_outranks_a_small_distant_cluster():
    values = make_blobs([440, 60], centers=[[0, 0], [30, 0]], random_state=0)[0]
    values[0] = 0, 8
    assert rank_outliers(*fit_values(values)).get_top_rows(1).tolist() == [0]


def test_rare_category_combination_and_unknown_category_score_high():
    values = np.repeat([[0.0, 0, 0], [1, 1, 1]], 50, axis=0)
    values[4] = 0, 1, 0
    columns = tuple(Column(name, categories=("a", "b")) for name in "xyz")
    ranking = rank_outliers(*fit_values(values, columns=columns))
    assert ranking.get_top_rows(3).tolist()[0] == 4
    assert ranking.scorer.compute_relative_distances(columns, np.array([[0.0, -1, 0]])) > 3


def test_scorer_reproduces_scores_and_stores_no_training_row():
    features, fit = fit_values(draw_normal_values(5000, 3))
    scorer = fit_outlier_scorer(features, fit)
    distances = scorer.compute_relative_distances(features.columns, features.values[4000:4010])
    assert distances == pytest.approx(compute_outlier_scores(features, fit)[4000:4010])
    differences = scorer.whiten_terms(features.values)[:, None] - scorer.centres
    assert np.abs(differences).max(axis=2).min() > 1e-6


@pytest.mark.parametrize(
    "values",
    [
        np.ones((1, 1)),
        np.ones((40, 3)),
        draw_normal_values(2, 2),
        draw_normal_values(12, 60),
        np.repeat([[0.0], [1.0]], 200, axis=0),
        np.vstack([draw_normal_values(50, 2) * 1e-60, [[1e99, 0]]]),
    ],
    ids=["one cell", "constant", "two rows", "wide", "two values", "extreme"],
)
def test_degenerate_tables_get_finite_scores(values):
    scores = compute_outlier_scores(*fit_values(values, k=1))
    assert scores.shape == (len(values),)
    assert (np.isfinite(scores) & (scores > 0)).all()
