from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer

from robustkm import Preparation, Settings, read_table, run_on
from robustkm.algorithms import fit_clusters
from robustkm.analysis.validation import BaselineComparison, compute_distinctness, validate_run
from robustkm.features import Features
from robustkm.fit import KSelection
from robustkm.preprocessing.build_features import build_features
from robustkm.preprocessing.samples import SAMPLES
from robustkm.utils.arrays import count_reassigned_rows
from robustkm.utils.paths import SAMPLE_DATA_DIRECTORY
from robustkm.views.k_selection_text import describe_fallback_rule, describe_k_selection
from robustkm.views.verdict import build_verdict
from tests.helpers import load_cached_sample, run_on_case, run_on_data, run_on_sample

UNIMODAL_GENERATORS = {
    "blob": lambda rng, shape: rng.normal(size=shape),
    "uniform": lambda rng, shape: rng.uniform(size=shape),
    "skewed": lambda rng, shape: rng.lognormal(0, 0.6, shape),
}


def run_on_values(values, **settings):
    columns = tuple(f"size {index}" for index in range(values.shape[1]))
    return run_on_data(values, preparation=Preparation(columns), **settings)


@cache
def get_sample_features(key):
    return build_features(load_cached_sample(key), SAMPLES[key].preparation)


@cache
def get_sample_run(key, k=3, **settings):
    """Return a cached run. All runs of one sample share its features, and so one selection of K."""
    settings = Settings(k=k, preparation=SAMPLES[key].preparation, **settings)
    return run_on(load_cached_sample(key), settings, features=get_sample_features(key))


def get_run_verdict(run):
    return build_verdict(run, validate_run(run))


@pytest.mark.parametrize("n_features", [1, 2, 5, 20])
@pytest.mark.parametrize("distribution", UNIMODAL_GENERATORS)
def test_unimodal_data_is_not_distinct(distribution, n_features):
    run = run_on_values(UNIMODAL_GENERATORS[distribution](np.random.default_rng(n_features), (300, n_features)))
    assert not compute_distinctness(run, None).is_distinct
    assert not run.fit.k_selection.is_separated


@pytest.mark.parametrize("key", ["iris", "wine", "penguins", "customers", "survey", "mixed"])
def test_real_clusters_are_distinct(key):
    assert get_run_verdict(get_sample_run(key)).headline == "3 distinct groups"


def test_overlapping_and_zero_inflated_clusters_are_distinct():
    assert get_run_verdict(run_on_values(load_breast_cancer().data, k=2)).kind == "distinct"
    assert get_run_verdict(run_on_case("zero-inflated")).kind == "distinct"


def test_elongated_gaussian_has_stable_segments_but_spherical_one_does_not():
    values = np.random.default_rng(0).normal(size=(300, 8))
    elongated_run = run_on_values(values[:, :1] + 0.3 * values)
    assert get_run_verdict(elongated_run).kind == "segments"
    assert "No number gives clearly distinct groups" in describe_k_selection(elongated_run, validate_run(elongated_run))
    assert get_run_verdict(run_on_values(values, k=5)).headline == "These 5 groups do not hold up"


@pytest.mark.parametrize("key", ["customers", "survey"])
def test_split_cluster_is_reported(key):
    result = get_run_verdict(get_sample_run(key, k=4))
    assert "run into each other" in result.headline or "does not fit" in result.headline
    assert "Try 3 groups" in result.next_step


def test_recommended_k_is_independent_of_the_selected_k():
    auto = get_sample_run("penguins", k="auto").fit.k_selection
    assert all(validate_run(run_on_sample("penguins", k=k, seed=k)).k_choice == auto for k in (2, 6))


def test_ring_around_a_blob_is_distinct():
    rng = np.random.default_rng(0)
    angles = rng.uniform(0, 2 * np.pi, 400)
    ring = 5 * np.c_[np.cos(angles), np.sin(angles)] + rng.normal(0, 0.25, (400, 2))
    run = run_on_values(np.r_[ring, rng.normal(0, 0.6, (200, 2))], algorithm="dbscan")
    assert get_run_verdict(run).kind == "distinct"


def test_kept_outliers_that_form_singleton_clusters_fail_validation():
    run = run_on_case("typos", k=3)
    outlier_rows = tuple(np.flatnonzero(run.fit.outlier_mask).tolist())
    keep_settings = replace(run.settings, keep_rows=outlier_rows)
    assert min(run_on(run.table, keep_settings).cluster_sizes) >= 48  # learned covariances are robust to them
    result = get_run_verdict(run_on(run.table, replace(keep_settings, shapes="round")))
    assert result.headline.startswith("These groups do not hold up: single rows took")
    assert "Stop keeping" in result.next_step


@pytest.mark.parametrize("non_robust_settings", [{"screen": False}, {"outlier": None}, {"algorithm": "kmeans"}])
def test_cluster_of_outliers_is_reported_as_outlier_influence(non_robust_settings):
    result = get_run_verdict(get_sample_run("customers", **non_robust_settings))
    assert (result.kind, result.checks[2].title) == ("unstable", "Outliers mattered")
    assert "screen" in result.next_step


@pytest.mark.parametrize(
    ("key", "title"),
    [("customers", "Outliers mattered"), ("mixed", "Outliers mattered to a centre"), ("iris", "No outlier rows")],
)
def test_verdict_title_reports_outlier_influence(key, title):
    assert get_run_verdict(get_sample_run(key)).checks[2].title == title


def test_effects_of_logs_and_covariances_are_not_attributed_to_outliers():
    def get_causes(moved_from_baseline, moved_with_logs, moved_without_outliers):
        return BaselineComparison(100, moved_from_baseline, moved_with_logs, moved_without_outliers, 30, 2).causes

    assert get_causes(30, 30, 1) == ["outliers"]
    assert get_causes(64, 64, 61) == ["method"]
    assert get_causes(40, 2, 2) == ["logs"]
    assert get_causes(2, 30, 1) == []


@pytest.mark.parametrize("seed", range(3))
def test_reported_stability_does_not_exceed_that_of_full_refits(seed):
    values = np.random.default_rng(seed).lognormal(0, 0.5, (400, 3))
    run = run_on_values(values)
    retentions = []
    for rows in (np.random.default_rng(n).permutation(400)[:380] for n in range(4)):
        retentions.append(1 - count_reassigned_rows(run.fit.labels[rows], run_on_values(values[rows]).fit.labels) / 380)
    result = validate_run(run).stability
    assert result.mean_retention <= np.mean(retentions) + 0.05
    assert result.different_k_count == sum(k != run.fit.k for k, _ in run.fit.k_selection.resample_selections)


@cache
def run_spending_with_one_log(k):
    settings = Settings(k=k, preparation=Preparation(logged=("Drinks",)))
    return run_on(read_table(SAMPLE_DATA_DIRECTORY / "spending.csv"), settings)


def test_k_explanation_is_consistent_with_a_distinct_verdict():
    run = run_spending_with_one_log(2)
    assert get_run_verdict(run).kind == "distinct"
    assert "No number passes its stricter test" in describe_k_selection(run, validate_run(run))


@pytest.mark.parametrize(
    ("best_k", "stabilities", "expected_reason"),
    [
        (4, (0.9, 0.9, 0.8, 0.7), "the usual choice"),
        (3, (0.9, 0.9, 0.85, 0.7), "a fourth adds next to nothing"),
        (3, (0.9, 0.6, 0.65, 0.95), "a fourth adds next to nothing"),
        (3, (0.9, 0.9, 0.6, 0.7), "3 segments held up better than 4"),
        (5, (0.9, 0.6, 0.6, 0.9), "5 segments held up better than 4"),
        (2, (0.9, 0.6, 0.6, 0.6), "while 3 did not"),
        (3, (0.9, 0.9), "too small for more than 3"),
        (2, (0.5,), "too small for more than 2"),
    ],
)
def test_segment_count_explanation_names_the_deciding_rule(best_k, stabilities, expected_reason):
    k_values = (2, 3, 4, 5)[: len(stabilities)]
    assert expected_reason in describe_fallback_rule(
        KSelection(best_k, candidate_ks=k_values, stability_scores=stabilities)
    )


def test_extreme_row_forms_no_cluster_without_log_transforms():
    fit = run_spending_with_one_log(3).fit
    assert np.bincount(fit.labels).min() > 10
    assert fit.outlier_mask[run_spending_with_one_log(3).features.values.max(axis=1).argmax()]


@pytest.mark.parametrize("seed", range(3))
def test_quick_fit_approximates_the_full_fit(seed):
    rng = np.random.default_rng(seed)
    features = Features.from_array(rng.normal(size=(3000, 3)) + rng.uniform(0, 12, (3000, 1)))
    settings = Settings(k=4, shapes="round").method
    full, quick = (fit_clusters(features, settings, quick=quick) for quick in (False, True))
    assert len(quick.steps) < len(full.steps) / 2
    assert count_reassigned_rows(quick.labels, full.labels) < 0.02 * len(full.labels)


def test_validation_is_cached_across_cluster_renames():
    run = get_sample_run("iris")
    assert validate_run(run.with_cluster_names(["a", "b", "c"])) is validate_run(run)


def test_verdict_title_follows_the_largest_cause():
    run = get_sample_run("customers")
    for moved_with_logs, title in ((40, "Outliers mattered"), (15, "Outliers played a part")):
        validation_result = replace(
            validate_run(run), baseline_comparison=BaselineComparison(100, 40, moved_with_logs, 1, 15)
        )
        assert build_verdict(run, validation_result).checks[2].title == title
