from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

from robustkm.analysis import comparison
from robustkm.analysis.comparison import MAX_COMPARISON_ROWS, ComparisonSample, MethodCandidate, align_trials
from robustkm.analysis.run import run_on
from robustkm.data.table import Table
from robustkm.fit import OutlierEvidence
from robustkm.preprocessing.build_features import build_features
from robustkm.preprocessing.samples import SAMPLES
from robustkm.settings import Preparation, Settings
from tests.helpers import load_cached_sample, run_on_sample


def build_comparison_sample(key):
    table, settings = load_cached_sample(key), Settings(k=SAMPLES[key].k, preparation=SAMPLES[key].preparation)
    return ComparisonSample.from_features(table, build_features(table, settings.preparation)), settings


def replace_flagged_rows(run, rows):
    flagged = (OutlierEvidence.from_rows("test", np.array(rows, dtype=np.intp)),)
    return replace(run, fit=replace(run.fit, dropped=(), flagged=flagged))


@pytest.mark.parametrize("key", ["customers", "mixed"])
def test_candidate_settings_reproduce_the_trial_result(key):
    sample, settings = build_comparison_sample(key)
    for candidate in list(comparison.list_algorithm_candidates(sample.features, settings).values())[:3]:
        displayed_run, adopted_run = sample.run_trial(candidate).run, run_on(sample.table, candidate.settings)
        assert displayed_run.algorithm.key == adopted_run.algorithm.key == candidate.key
        assert np.array_equal(displayed_run.fit.labels, adopted_run.fit.labels)


def test_aligned_trials_give_matching_clusters_the_same_colour():
    sample, settings = build_comparison_sample("customers")
    candidates = comparison.list_algorithm_candidates(sample.features, settings)
    trials = [sample.run_trial(candidates[key]) for key in ("robust", "hierarchical")]
    displayed_run = trials[0].run.with_cluster_names(("Pink", "Sky", "Blue"))
    inlier_mask = ~displayed_run.fit.outlier_mask
    for trial in align_trials(trials, displayed_run):
        colours = [np.array(run.colours)[run.fit.labels[inlier_mask]] for run in (trial.run, displayed_run)]
        assert np.mean(colours[0] == colours[1]) > 0.98


def test_flagging_rows_does_not_raise_pairwise_ari():
    sample, settings = build_comparison_sample("customers")
    robust, baseline = (
        run_on(sample.table, replace(settings, algorithm=algorithm)) for algorithm in ("robust", "kmeans")
    )
    expected = adjusted_rand_score(robust.fit.labels, baseline.fit.labels)
    scores = comparison.compute_pairwise_ari([robust, replace_flagged_rows(baseline, range(200))])
    assert scores[0, 1] == pytest.approx(expected)
    assert expected < 0.7


def test_outlier_jaccard_matches_known_values():
    run = run_on_sample("iris")
    runs = [replace_flagged_rows(run, rows) for rows in ([1, 2, 3], [3, 4], [], [])]
    scores = comparison.compute_outlier_jaccard(runs)
    assert (scores[0, 1], scores[0, 2], scores[2, 3]) == (0.25, 0, 1)
    assert comparison.compute_mean_agreement(scores)[0] == pytest.approx(0.25 / 3)


def test_large_table_is_sampled_and_includes_start_rows():
    values = np.random.default_rng(0).normal(size=(40_000, 2))
    table = Table.from_frame(pd.DataFrame(values, columns=["width", "height"]))
    settings = Settings(init="rows", start_rows=(1, 2, 3))
    sample = ComparisonSample.from_features(table, build_features(table, settings.preparation), settings.start_rows)
    assert sample.is_sampled
    assert (
        MAX_COMPARISON_ROWS
        <= len(sample.run_trial(MethodCandidate("", "", settings)).run.fit.labels)
        <= MAX_COMPARISON_ROWS + 3
    )


def test_kmeans_plus_plus_selects_outliers_but_ikm_od_does_not():
    sample, settings = build_comparison_sample("customers")
    reference = comparison.run_reference_trial(sample, settings).run
    candidates = comparison.list_initialiser_candidates(
        sample.features, comparison.disable_outlier_removal(sample.features, settings)
    )
    kmeans_plus_plus, ikm_od = (
        comparison.run_initialiser_trials(sample, reference, candidates[key]) for key in ("k-means++", "ikm-od")
    )
    assert np.count_nonzero(kmeans_plus_plus.outlier_centre_counts) > comparison.SEED_COUNT / 2
    assert not ikm_od.outlier_centre_counts.any()
    worse, better = comparison.compute_excess_inertias([kmeans_plus_plus, ikm_od])
    assert better.max() < comparison.INERTIA_TOLERANCE < np.median(worse)


def test_missing_mask_follows_sampled_rows_and_selected_columns():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(6000, 2)), columns=["width", "height"])
    frame = frame.mask(rng.random(frame.shape) < 0.1).assign(town=rng.choice(["A", "B"], 6000))
    preparation = Preparation(columns=("town", "width", "height"))
    table = Table.from_frame(frame)
    sample = ComparisonSample.from_features(table, build_features(table, preparation))
    candidates = comparison.list_algorithm_candidates(sample.features, Settings(k=2, preparation=preparation))
    features = sample.run_trial(candidates["robust"]).run.features
    assert np.array_equal(features.missing_mask, frame[features.names].isna().iloc[features.rows])
