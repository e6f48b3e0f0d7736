"""Guarantees of the default method, and failure modes that users report in other tools."""

import pickle

import numpy as np
import pytest
from sklearn.cluster import KMeans
from sklearn.datasets import load_iris, load_wine, make_blobs
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import scale

from robustkm import InputError, RobustKMeans
from robustkm.engine.prefilter import LIKELY_ERROR_RULE
from robustkm.preprocessing.contamination import CONTAMINATION_KINDS, generate_outlier_rows

WINE, WINE_LABELS = load_wine(return_X_y=True)


def append_outliers(values, kind, seed=0):
    return np.vstack([values, generate_outlier_rows(values, kind, np.random.default_rng(seed))])


def compute_fit_ari(model, values, true_labels):
    return adjusted_rand_score(true_labels, model.fit_predict(values)[: len(true_labels)])


@pytest.mark.parametrize("kind", CONTAMINATION_KINDS)
@pytest.mark.parametrize("load", [load_iris, load_wine])
def test_contaminated_data_matches_kmeans_on_clean_data(load, kind):
    values, true_labels = load(return_X_y=True)
    reference = compute_fit_ari(KMeans(3, n_init=10, random_state=0), scale(values), true_labels)
    scores = [compute_fit_ari(RobustKMeans(3), append_outliers(values, kind, s), true_labels) for s in range(3)]
    assert np.mean(scores) > reference - 0.03


@pytest.mark.parametrize("init", ["random", "k-means++", "ikm-od"])
@pytest.mark.parametrize("outlier", ["boxplot", "zscore", "lof"])
def test_prefilter_works_with_every_detector_and_init(outlier, init):
    model = RobustKMeans(3, outlier=outlier, init=init)
    assert compute_fit_ari(model, append_outliers(WINE, "far"), WINE_LABELS) > 0.8
    assert model.outlier_mask_[len(WINE) :].all()


@pytest.mark.parametrize("options", [{"screen": False, "shapes": "round"}, {"outlier": None}])
def test_extreme_outliers_break_clustering_without_prefilter(options):
    model = RobustKMeans(3, **options)
    assert compute_fit_ari(model, append_outliers(WINE, "far"), WINE_LABELS) < 0.5
    assert not model.result_.dropped


@pytest.mark.parametrize("seed", range(4))
def test_small_real_clusters_are_retained(seed):
    centres = [[0, 0], [12, 0], [60, 40], [70, -30]]
    values, true_labels = make_blobs([1500, 1500, 60, 50], centers=centres, random_state=seed)
    assert compute_fit_ari(RobustKMeans(4, random_state=seed), append_outliers(values, "far"), true_labels) > 0.99


@pytest.mark.parametrize("seed", range(6))
def test_flagging_does_not_hide_small_cluster_from_moving_centre(seed):
    values, true_labels = make_blobs([950, 50], centers=[[0] * 8, [4] * 8], random_state=seed)
    assert compute_fit_ari(RobustKMeans(2, init="random", random_state=seed), values, true_labels) > 0.95


@pytest.mark.parametrize("n_features", [2, 10, 30])
def test_clean_gaussian_clusters_have_few_outliers(n_features):
    values, _ = make_blobs(900, n_features, centers=3, cluster_std=[0.5, 1, 2], random_state=0)
    assert RobustKMeans(3).fit(values).outlier_mask_.mean() <= 0.02


def test_large_table_labels_all_rows_and_stores_small_trace():
    values, true_labels = make_blobs(60_000, 5, centers=4, random_state=0)
    values[12_345] = 1e9
    model = RobustKMeans(4)
    assert compute_fit_ari(model, values, true_labels) > 0.99
    assert model.outlier_mask_[12_345]
    assert model.result_.steps[-1].sizes.sum() + len(model.result_.dropped_rows) == 60_000
    assert any("sample of 20,000" in note for note in model.notes_)
    assert len(pickle.dumps(model.result_.steps)) < values.nbytes / 20


def test_lof_reports_subsampling():
    values, _ = make_blobs(2500, 3, centers=2, random_state=0)
    assert any("sample of up to 1,000" in n for n in RobustKMeans(2, outlier="lof").fit(values).notes_)


def test_two_clusters_of_four_and_one_outlier():
    model = RobustKMeans(2).fit(np.array([1, 2, 3, 4, 101, 102, 103, 104, 10000])[:, None])
    assert model.labels_[:8].tolist() == [0, 0, 0, 0, 1, 1, 1, 1]
    assert model.outlier_mask_.tolist() == [False] * 8 + [True]


@pytest.mark.parametrize("n_samples", [12, 30, 200, 5000])
@pytest.mark.parametrize("seed", range(3))
def test_extreme_income_gets_no_singleton_cluster(n_samples, seed):
    incomes = np.append(np.random.default_rng(seed).normal(50_000, 8000, n_samples), 666_666)
    model = RobustKMeans(4).fit(incomes[:, None])
    assert model.outlier_mask_[-1]
    assert model.cluster_centers_.max() < 100_000
    assert np.count_nonzero(model.labels_ == model.labels_[-1]) > 1


@pytest.mark.parametrize("outlier", ["boxplot", "zscore", "lof"])
def test_result_is_invariant_to_column_unit(outlier):
    grams = append_outliers(WINE, "slip")
    kilograms = grams * np.append(np.ones(12), 1e-3)
    first, second = (RobustKMeans(3, outlier=outlier).fit(v) for v in (grams, kilograms))
    assert (first.labels_ == second.labels_).all()
    assert (first.outlier_mask_ == second.outlier_mask_).all()


@pytest.mark.parametrize("outlier", ["boxplot", "zscore", "lof"])
def test_rating_scale_values_are_inliers_and_sentinels_are_outliers(outlier):
    probabilities = [0.01, 0.01, 0.03, 0.15, 0.4, 0.4]
    answers = np.random.default_rng(0).choice(np.arange(1.0, 7), (600, 4), p=probabilities)
    model = RobustKMeans(3, outlier=outlier)
    assert not model.fit(answers).outlier_mask_.any()
    answers[:5, 2] = 99
    assert model.fit(answers).outlier_mask_.nonzero()[0].tolist() == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("outlier", ["boxplot", "zscore", "lof"])
@pytest.mark.parametrize(
    ("extra_column", "note"),
    [
        ([0] * 190 + [1] * 10, "two values"),
        ([0] * 150 + [1] * 50, "two values"),
        ([7] * 200, "constant"),
        ([5] * 195 + [1, 2, 9, 10, 15], "IQR is 0"),
    ],
)
def test_binary_or_near_constant_column_flags_nothing_and_adds_note(extra_column, note, outlier):
    rng = np.random.default_rng(0)
    measured = (np.repeat([0, 10], 100) + np.linspace(0, 1, 200))[:, None] * [1, 2]
    model = RobustKMeans(2, outlier=outlier).fit(np.column_stack([measured, rng.permutation(extra_column)]))
    assert not model.outlier_mask_.any()
    assert np.isfinite(model.cluster_centers_).all()
    assert model.result_.cellwise_outliers is None or 2 not in model.result_.cellwise_outliers.columns
    assert any(note in text for text in model.notes_)


def test_labels_are_independent_of_random_state():
    values, _ = make_blobs([90, 60, 30], centers=[[0, 0], [9, 0], [0, 9]], random_state=0)
    first, *others = (RobustKMeans(3, random_state=seed).fit_predict(values) for seed in range(5))
    assert np.bincount(first).tolist() == [90, 60, 30]
    assert all((labels == first).all() for labels in others)


def test_k_above_distinct_row_count_raises_input_error():
    with pytest.raises(InputError, match="K is 4, but the data has only 3 distinct rows"):
        RobustKMeans(4).fit(np.repeat([[1.0], [2.0], [3.0]], 20, axis=0))


@pytest.mark.parametrize("shared_value", [0, 99])
def test_real_cluster_sharing_one_extreme_value_is_retained(shared_value):
    rng, true_labels = np.random.default_rng(0), np.arange(400) < 40
    hours = np.where(true_labels, shared_value, rng.normal(39, 1.5, 400))
    values = np.column_stack([rng.normal(np.where(true_labels, 70, 40), 5), hours])
    model = RobustKMeans(2)
    assert compute_fit_ari(model, values, true_labels) == 1
    assert not model.outlier_mask_[true_labels].any()


@pytest.mark.parametrize(("sentinel_value", "count"), [(9999, 30), (9999, 120), (-99, 80), (5000, 30)])
def test_repeated_sentinel_takes_no_cluster_and_is_reported(sentinel_value, count):
    values, true_labels = make_blobs(300, centers=[[10, 50], [20, 40], [14, 70]], random_state=0)
    sentinel_rows = np.column_stack([np.full(count, sentinel_value), values[:count, 1]])
    model = RobustKMeans(3)
    assert compute_fit_ari(model, np.vstack([values, sentinel_rows]), true_labels) == 1
    assert model.outlier_mask_[300:].all()
    if (sentinel_value, count) == (9999, 30):  # few enough to be placeholders, which the cell check finds first
        assert model.result_.dropped[0].rule == LIKELY_ERROR_RULE
    else:
        assert f"took {sentinel_value} in x0 for a code" in " ".join(model.notes_)


@pytest.mark.parametrize("seed", range(4))
def test_cluster_with_proportionally_larger_mean_and_spread_is_retained(seed):
    rng, true_labels = np.random.default_rng(seed), np.arange(400) < 60
    values = np.where(true_labels, 80, 10)[:, None] * rng.normal(1, 0.15, (400, 3))
    model = RobustKMeans(2)
    assert compute_fit_ari(model, np.vstack([values, rng.uniform(-800, 800, (8, 3))]), true_labels) == 1
    assert model.outlier_mask_[:400].mean() < 0.02


@pytest.mark.parametrize("k", range(3, 16, 2))
def test_scattered_outliers_take_no_spare_cluster(k):
    values, _ = make_blobs(300, centers=[[20, 30], [60, 45], [30, 110]], cluster_std=6, random_state=0)
    decimal_errors = values[values[:, 1] < 60][:6] * [1, 10]
    assert RobustKMeans(k).fit(np.vstack([values, decimal_errors])).outlier_mask_[300:].all()


@pytest.mark.parametrize("seed", range(6))
def test_small_cluster_with_triple_spread_is_retained(seed):
    rng, true_labels = np.random.default_rng(seed), np.r_[np.arange(500) % 2, np.full(30, 2)]
    spread = np.where(true_labels == 2, 3, 1)[:, None]
    values = np.array([0, -8, 12])[true_labels, None] + rng.normal(size=(530, 5)) * spread
    model = RobustKMeans(3)
    assert compute_fit_ari(model, np.vstack([values, rng.uniform(-60, 60, (15, 5))]), true_labels) > 0.99
