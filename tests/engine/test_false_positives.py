"""Only true outliers are flagged, regardless of table size, dimension, ties or zeros."""

from functools import cache

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from robustkm import InputError, Preparation, RobustKMeans, Settings, read_table, run_on
from robustkm.preprocessing.build_features import build_features
from tests.helpers import CLUSTERING_CASES, run_on_data

parametrize_detectors = pytest.mark.parametrize("outlier", ["boxplot", "zscore", "lof"])


@cache
def prepare_case(name):
    """Return the table and features of a case file. Runs on the same features share one selection of K."""
    table = read_table(CLUSTERING_CASES / name)
    return table, build_features(table, Preparation())


def run_case(name, **settings):
    """Run the case file `name`, and assert that its clusters are its three equal blocks of rows."""
    table, features = prepare_case(name)
    run = run_on(table, Settings(**settings), features=features)
    true_labels = np.arange(len(run.fit.labels)) * 3 // len(run.fit.labels)
    assert adjusted_rand_score(true_labels, run.fit.labels) > 0.97
    return run


def make_three_blobs(n_samples, n_features, seed=0):
    rng, true_labels = np.random.default_rng(seed), np.arange(n_samples) % 3
    centres = 30 + 12 * np.array([rng.permutation(3) for _ in range(n_features)]).T
    return centres[true_labels] + rng.normal(size=(n_samples, n_features)), true_labels


@parametrize_detectors
@pytest.mark.parametrize("k", [3, "auto"])
def test_case_files_flag_only_true_outliers(k, outlier):
    flat_fee_run = run_case("flat-fee.csv", k=k, outlier=outlier)
    assert flat_fee_run.table.frame["fee"][flat_fee_run.fit.outlier_mask].tolist() == [100_000]
    assert not run_case("small-15x10.csv", k=k, outlier=outlier).fit.outlier_mask.any()
    assert run_case("typos.csv", k=k, outlier=outlier).fit.outlier_mask.sum() == 4
    zero_inflated_run = run_case("zero-inflated.csv", k=k, outlier=outlier)
    assert not zero_inflated_run.fit.outlier_mask.any()
    means = zero_inflated_run.table.frame.groupby(zero_inflated_run.fit.labels).mean().to_numpy()
    assert zero_inflated_run.features.inverse_transform(zero_inflated_run.fit.centres) == pytest.approx(means, rel=0.05)


@parametrize_detectors
@pytest.mark.parametrize(("n_samples", "n_features"), [(15, 10), (24, 60), (30, 30), (45, 200)])
def test_small_high_dimensional_tables_have_few_outliers(n_samples, n_features, outlier):
    fits = [RobustKMeans(3, outlier=outlier).fit(make_three_blobs(n_samples, n_features, s)[0]) for s in range(4)]
    assert np.mean([fit.outlier_mask_ for fit in fits]) <= 0.02


@parametrize_detectors
@pytest.mark.parametrize("zero_fraction", [0.3, 0.5, 0.7, 0.9])
def test_zeros_and_ties_are_not_outliers(zero_fraction, outlier):
    rng = np.random.default_rng(0)
    amounts = np.where(rng.random((600, 3)) < zero_fraction, 0, rng.gamma(4, 10, (600, 3)).round(-1))
    values = np.c_[make_three_blobs(600, 1)[0].round(), amounts]
    assert RobustKMeans(3, outlier=outlier).fit(values).outlier_mask_.mean() <= 0.015


@pytest.mark.parametrize("k", [2, 3, 4, 6])
@pytest.mark.parametrize("positive_count", [1, 2])
def test_rare_binary_value_takes_no_cluster(positive_count, k):
    values = np.c_[make_three_blobs(60, 2)[0], np.arange(60) < positive_count]
    assert np.bincount(RobustKMeans(k).fit_predict(values)).min() > positive_count


@pytest.mark.parametrize("k", [3, "auto"])
@pytest.mark.parametrize(("n_features", "spread", "n_samples"), [(2, 6, 25), (10, 5, 100), (20, 10, 40)])
def test_high_variance_cluster_is_retained(n_features, spread, n_samples, k):
    rng, true_labels = np.random.default_rng(1), np.r_[np.arange(500) % 2, np.full(n_samples, 2)]
    centres = np.full((3, n_features), 200.0)
    centres[1] += 9 / np.sqrt(n_features)
    centres[2] -= (6 * spread + 4) / np.sqrt(n_features)
    noise = rng.normal(size=(len(true_labels), n_features)) * np.where(true_labels == 2, spread, 1)[:, None]
    model = RobustKMeans(k).fit(centres[true_labels] + noise)
    assert adjusted_rand_score(true_labels, model.labels_) > 0.98
    assert model.outlier_mask_.mean() < 0.01


@pytest.mark.parametrize("shapes", ["learned", "round"])
@pytest.mark.parametrize("corrupt_value", [lambda v: 9999, lambda v: 10 * v, lambda v: -1e12])
def test_row_with_one_corrupt_cell_is_assigned_by_other_cells(corrupt_value, shapes):
    values, true_labels = make_three_blobs(300, 4)
    for row in range(12):
        values[row, row % 4] = corrupt_value(values[row, row % 4])
    model = RobustKMeans(3, shapes=shapes).fit(values)
    assert adjusted_rand_score(true_labels, model.labels_) == 1
    assert model.outlier_mask_.nonzero()[0].tolist() == list(range(12))
    assert (model.predict(values) == model.labels_).all()


def test_imputed_values_do_not_affect_fences():
    values, _ = make_three_blobs(600, 3)
    values[np.random.default_rng(0).random(600) < 0.45, 2] = np.nan
    fit = run_on_data(values, k=3).fit
    for cluster in range(3):
        q1, q3 = np.nanquantile(values[fit.labels == cluster, 2], [0.25, 0.75])
        assert fit.fences.high[cluster, 2] == pytest.approx(q3 + 1.5 * (q3 - q1))
    assert not fit.outlier_mask.any()


def test_underflowing_values_raise_input_error():
    values, true_labels = make_three_blobs(60, 2)
    with pytest.raises(InputError, match="'x1' are below 1e-100"):
        RobustKMeans(3).fit(values * [1, 1e-170])
    assert adjusted_rand_score(true_labels, RobustKMeans(3).fit_predict(values * 1e-90)) == 1
    assert adjusted_rand_score(true_labels, RobustKMeans(3).fit_predict(values * 1e90)) == 1


def test_boundary_rows_between_compact_and_wide_clusters_are_inliers():
    rng = np.random.default_rng(0)
    days = np.r_[rng.uniform(536, 545, 1000), rng.uniform(0, 535, 1000)]
    spend = np.r_[rng.normal(3, 0.6, 1000), rng.normal(4.2, 1, 1000)]
    assert RobustKMeans(2).fit(np.c_[days, spend]).outlier_mask_.sum() <= 2


@pytest.mark.parametrize("seed", [0, 9, 14])
@pytest.mark.parametrize("k", [3, "auto"])
def test_small_wide_cluster_separated_in_one_column_is_retained(k, seed):
    true_labels = np.repeat([0, 1, 2], [1000, 1000, 60])
    spreads = np.where(true_labels == 2, 2.6, 1)[:, None]
    noise = np.random.default_rng(seed).normal(size=(2060, 2)) * spreads
    model = RobustKMeans(k).fit(np.array([[100, 50], [110, 50], [160, 50]])[true_labels] + noise)
    assert adjusted_rand_score(true_labels, model.labels_) > 0.99
    assert model.outlier_mask_.sum() <= 2
