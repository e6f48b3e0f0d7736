"""Regression tests on tables that commonly break clustering methods."""

import numpy as np
import pytest
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import scale

from robustkm import Preparation, RobustKMeans, labelled_table
from robustkm.analysis.run import run_baseline
from robustkm.analysis.validation import validate_run
from robustkm.engine.replay import replay_step
from robustkm.persistence import apply_model, build_model
from robustkm.utils.arrays import EMPTY_INDICES, count_reassigned_rows
from robustkm.views.verdict import build_verdict
from tests.helpers import get_outlier_row_numbers, run_on_case, run_on_data


def test_imputed_values_do_not_create_clusters():
    run = run_on_case("noise-with-gaps")
    assert build_verdict(run, validate_run(run)).kind == "unstable"
    assert not run.fit.outlier_mask.any()


def test_incomplete_rows_are_assigned_by_observed_values():
    run = run_on_case("groups-with-gaps")
    assert build_verdict(run, validate_run(run)).headline == "3 distinct groups"
    stds = run.table.frame.iloc[run.features.rows].groupby(run.fit.labels).std()
    assert stds.max(axis=None) < 1.3  # each cluster was generated with a standard deviation of 1
    table, observed_counts = labelled_table(run), run.table.frame.notna().sum(axis=1)
    assert table["cluster"].notna().equals(observed_counts > 0)
    has_reason = table["outlier_reason"].str.startswith("Placed by its other values", na=False)
    assert has_reason.equals(observed_counts.between(1, 5))


@pytest.mark.parametrize("shapes", ["auto", "round"])
def test_incomplete_row_is_flagged_and_assigned_by_fit_and_saved_model(shapes):
    true_labels = np.arange(300) % 3
    values = np.random.default_rng(0).normal(50 + 9 * true_labels[:, None], 1, (300, 4))
    model = build_model(run_on_data(values, k=3, shapes=shapes))
    values[7, :2] = np.nan, 500
    values[8, 1:] = np.nan
    run = run_on_data(values, k=3, shapes=shapes)
    assert get_outlier_row_numbers(run) == [8]
    assert adjusted_rand_score(true_labels, run.fit.labels) == 1
    prediction = apply_model(model, run.table).prediction
    assert adjusted_rand_score(true_labels, prediction.labels) == 1
    assert prediction.outlier_mask.nonzero()[0].tolist() == [7]


@pytest.mark.parametrize("k", ["auto", 4])
def test_all_zero_rows_do_not_merge_clusters(k):
    run = run_on_case("zero-block", k=k)
    assert run.cluster_sizes.tolist() == [450, 100, 100, 100]
    assert (run.table.frame[run.fit.labels == 0] == 0).all(axis=None)


@pytest.mark.parametrize("seed", range(3))
def test_ties_zeros_and_derived_columns_create_no_separated_clusters(seed):
    rng = np.random.default_rng(seed)
    size, rate = rng.normal(100, 20, 600), rng.uniform(0.5, 1.5, 600)
    extras = rng.exponential(30, 600) * (rng.random(600) < 0.5)
    rooms = rng.integers(1, 5, 600)
    all_columns = Preparation(columns=tuple(f"size {number}" for number in range(6)))
    fit = run_on_data(np.c_[size, 0.17 * size, rate, size * rate, extras, rooms], preparation=all_columns).fit
    assert not fit.k_selection.is_separated
    assert fit.k in (3, 4, 5)
    assert fit.metric.mixture is None


@pytest.mark.parametrize("screen", [True, False])
def test_outlier_batch_neither_widens_fences_nor_triggers_log_transform(screen):
    run = run_on_case("far-batch", k=1, screen=screen)
    assert get_outlier_row_numbers(run) == list(range(86, 101))
    assert not any(column.log_transform for column in run.features.columns)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("batch_size", [10, 25, 40])
def test_outlier_batch_of_up_to_20_percent_is_flagged(batch_size, sign):
    values = np.random.default_rng(batch_size).normal(50, 3, (200, 1))
    values[:batch_size] += 45 * sign
    assert RobustKMeans(1).fit(values).outlier_mask_.nonzero()[0].tolist() == list(range(batch_size))


@pytest.mark.parametrize("losses", ["small", "large"])
def test_skewed_column_with_negatives_is_log_transformed_not_flagged(losses):
    rng = np.random.default_rng(0)
    profit = rng.lognormal(5, 1, 1000) - (150 if losses == "small" else 0)
    profit *= np.where(rng.random(1000) < 0.25 * (losses == "large"), -1, 1)
    model = RobustKMeans(3).fit(np.c_[rng.normal(50, 5, (1000, 2)), profit])
    assert model.log_scaled_.tolist() == [False, False, True]
    assert model.outlier_mask_.mean() <= 0.01


@pytest.mark.parametrize("seed", range(2))
def test_distant_cluster_of_60_rows_in_100_000_gets_a_centre(seed):
    rng = np.random.default_rng(seed)
    true_labels = np.append(rng.integers(3, size=99_940), np.full(60, 3))
    values = rng.normal(np.array([[50, 50], [58, 50], [50, 58], [90, 90]])[true_labels])
    model = RobustKMeans(4).fit(values)
    assert np.array_equal(model.labels_ == 3, true_labels == 3)
    assert not model.outlier_mask_[true_labels == 3].any()


def test_tiny_table_reports_too_few_rows_and_flags_extreme_value():
    run = run_on_case("nine-rows")
    assert (run.fit.k, get_outlier_row_numbers(run)) == (1, [1])
    assert build_verdict(run, validate_run(run)).headline == "Too few rows for groups"


@pytest.mark.parametrize("k", [2, 3, 4])
def test_prefilter_drops_same_errors_for_any_k(k):
    assert (run_on_case("members-with-typos", k=k).fit.dropped_rows + 1).tolist() == [10, 50, 100, 150, 200]


def test_labels_are_preserved_when_mixture_is_reinitialised():
    run = run_on_case("tilted", k=4)
    rows = np.arange(len(run.fit.labels))
    step_labels = [replay_step(run.features.observed, run.fit, s, rows, EMPTY_INDICES).labels for s in run.fit.steps]
    assert any(step.is_reinitialised for step in run.fit.steps)
    for step, before, after in zip(run.fit.steps[1:], step_labels, step_labels[1:], strict=False):
        if step.phase == "shapes":  # no label permutation would reassign fewer rows
            assert np.count_nonzero(before != after) <= count_reassigned_rows(before, after) + 2


def test_hundreds_of_heavy_tailed_columns_flag_few_rows():
    rng = np.random.default_rng(0)
    values = rng.normal(8, 1, (3, 500)).repeat(60, axis=0) + 0.3 * rng.standard_t(4, (180, 500))
    assert RobustKMeans(3).fit(values).outlier_mask_.mean() <= 0.1


def test_plain_mode_matches_standard_scaler_and_kmeans():
    rng = np.random.default_rng(0)
    values = np.c_[rng.lognormal(5, 0.9, 300), rng.normal(np.arange(300) % 3 * 8 + 20, 1)]
    expected = KMeans(3, n_init=30, tol=0, random_state=0).fit_predict(scale(values))
    robust = run_on_data(values, k=3)
    assert robust.features.columns[0].log_transform
    runs = run_on_data(values, k=3, outlier=None), run_on_data(values, k=3, algorithm="kmeans")
    for run in (*runs, run_baseline(robust)):
        assert adjusted_rand_score(expected, run.fit.labels) == 1
        assert not any("log scale" in note for note in run.notes)
    assert adjusted_rand_score(expected, RobustKMeans(3, outlier=None).fit_predict(values)) == 1
