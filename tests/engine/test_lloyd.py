import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.neighbors import LocalOutlierFactor
from sklearn.preprocessing import scale

from robustkm import RobustKMeans
from robustkm.engine.lloyd import OutlierFlags, flag_no_outliers, run_lloyd
from robustkm.engine.replay import get_step_rows, replay_step
from robustkm.fit import Metric, OutlierEvidence
from robustkm.utils.arrays import EMPTY_INDICES

UNIT_METRIC_1D = Metric(np.zeros(1), np.ones(1), np.ones(1))


def make_column(*values):
    return np.array(values, dtype=float)[:, None]


def run_lloyd_1d(values, centres, rule=flag_no_outliers, max_iter=50):
    return run_lloyd(values, np.arange(len(values)), centres, UNIT_METRIC_1D, rule, max_iter=max_iter)


def fit_without_prefilter(values, k=1, **options):
    return RobustKMeans(k, screen=False, column_weights="equal", **options).fit(values)


def test_lloyd_matches_worked_example():
    result = run_lloyd_1d(make_column(0, 1, 2, 10, 11), make_column(0, 1))
    assert [step.centres_after.ravel().tolist() for step in result.steps] == [[0, 6], [1, 10.5], [1, 10.5]]
    assert [step.reassigned_count for step in result.steps] == [5, 2, 0]
    assert [step.inertia for step in result.steps] == [182, 46, 2.5]
    assert result.stop_reason == "converged"


def test_lloyd_stops_at_max_iter():
    result = run_lloyd_1d(make_column(0, 1, 2, 10, 11), make_column(0, 1), max_iter=1)
    assert (result.stop_reason, len(result.steps)) == ("step limit", 1)


def test_lloyd_stops_on_cycle():
    def flag_nearest_row(assignment):
        return OutlierFlags(OutlierEvidence.from_rows("test", assignment.squared_distances.argmin(keepdims=True)))

    result = run_lloyd_1d(make_column(0, 10), make_column(0), flag_nearest_row)
    assert [step.centres_after.item() for step in result.steps] == [10, 0]
    assert result.stop_reason == "cycle"


def test_cellwise_outlier_is_excluded_from_one_mean_and_row_outlier_from_all():
    first = np.arange(20) + 0.5
    second = 100 + first**1.01
    mild_outlier, extreme_outlier = [33.0, 125.0], [90.0, 90.0]
    model = fit_without_prefilter(np.vstack([np.column_stack([first, second]), mild_outlier, extreme_outlier]))
    assert model.outlier_mask_.nonzero()[0].tolist() == [21]
    cellwise_outliers = model.result_.cellwise_outliers
    assert (cellwise_outliers.rows.tolist(), cellwise_outliers.columns.tolist()) == ([20], [0])
    assert cellwise_outliers.thresholds == pytest.approx([32])
    assert model.cluster_centers_[0] == pytest.approx([10, np.append(second, 125).mean()])


def test_threshold_affects_row_and_cellwise_outliers():
    values = np.random.default_rng(0).standard_t(3, (600, 2))
    for outlier, thresholds in (("boxplot", (1, 2, 4)), ("zscore", (1.5, 2.5, 4))):
        fits = [fit_without_prefilter(values, outlier=outlier, outlier_params={"threshold": t}) for t in thresholds]
        row_counts = [fit.outlier_mask_.sum() for fit in fits]
        cell_counts = [len(fit.result_.cellwise_outliers.rows) for fit in fits]
        assert row_counts[0] > row_counts[1] > row_counts[2] and cell_counts[0] > cell_counts[1] > cell_counts[2]


def test_zscore_fences_use_mean_and_standard_deviation():
    values = np.random.default_rng(0).normal(5, 2, (80, 1))
    fences = fit_without_prefilter(values, outlier="zscore").result_.fences
    assert fences.high.item() == pytest.approx(values.mean() + 3 * values.std())
    assert fences.outer_low.item() == pytest.approx(values.mean() - 6 * values.std())


def test_lof_scores_match_sklearn():
    values = np.random.default_rng(0).standard_t(3, (300, 2))
    expected = -LocalOutlierFactor().fit(scale(values)).negative_outlier_factor_
    (evidence,) = fit_without_prefilter(values, outlier="lof").result_.flagged
    assert evidence.rows.tolist() == np.flatnonzero(expected > 2).tolist()
    assert evidence.measurements == pytest.approx(expected[evidence.rows])


def test_empty_cluster_relocates_to_inlier_of_highest_inertia_cluster():
    compact, diffuse = np.linspace(0, 1, 30), np.linspace(50, 70, 30)
    model = fit_without_prefilter(make_column(*compact, *diffuse, 200), 3, init=make_column(0.5, 59, -500))
    first_step = model.result_.steps[0]
    (relocated,) = first_step.relocated_clusters
    assert first_step.outlier_rows.tolist() == [60]
    assert first_step.centres_after[relocated].item() == 70


@settings(derandomize=True, max_examples=40, deadline=None)
@given(
    seed=st.integers(0, 10**6),
    k=st.integers(1, 6),
    outlier=st.sampled_from(["boxplot", "zscore", "lof", None]),
    max_iter=st.sampled_from([1, 300]),
    rounded=st.booleans(),
)
def test_replay_matches_original_fit(seed, k, outlier, max_iter, rounded):
    rng = np.random.default_rng(seed)
    values = rng.standard_t(2, (120, 3)) * 5
    values = values.round() if rounded else values
    model = RobustKMeans(k, outlier=outlier, max_iter=max_iter, random_state=seed, log_scale=False)
    model.fit(values)
    fit = model.result_
    for step in fit.steps:
        state = replay_step(values, fit, step, get_step_rows(fit, step), EMPTY_INDICES)
        assert np.bincount(state.labels, minlength=k).tolist() == step.sizes.tolist()
        assert state.cellwise_outlier_mask.sum() == step.cellwise_outlier_count
        inlier_values = np.where(
            state.cellwise_outlier_mask | state.outlier_mask[:, None], np.nan, values[get_step_rows(fit, step)]
        )
        for cluster in set(range(k)) - set(step.relocated_clusters):
            assert np.allclose(np.nanmean(inlier_values[state.labels == cluster], 0), step.centres_after[cluster])
    assert (model.predict(values) == model.labels_).all()
    final_state = replay_step(values, fit, None, np.arange(len(values)), EMPTY_INDICES)
    assert final_state.cellwise_outlier_mask.sum() == (len(fit.cellwise_outliers.rows) if fit.cellwise_outliers else 0)


def test_value_on_fence_is_inlier():
    # The quartiles are 4.9 and 5.1, and 4.9 - 1.5 * (5.1 - 4.9) rounds to just above 4.6.
    assert not len(fit_without_prefilter(make_column(4.6, 4.9, 5.0, 5.1, 5.27)).result_.cellwise_outliers.rows)
