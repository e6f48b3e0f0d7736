import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from robustkm.algorithms import fit_clusters
from robustkm.algorithms.fuzzy_kmodes import compute_fuzzy_memberships, iterate_modes
from robustkm.distances.metrics import fit_euclidean_metric
from robustkm.distances.pairwise import find_nearest_centres
from robustkm.features import Column, Features
from robustkm.settings import Settings


def make_survey(seed, n_samples=300, n_features=10, mode_probability=0.75):
    rng = np.random.default_rng(seed)
    true_labels = rng.integers(3, size=n_samples)
    mode_mask = rng.random((n_samples, n_features)) < mode_probability
    codes = np.where(mode_mask, true_labels[:, None], rng.integers(4, size=(n_samples, n_features)))
    columns = tuple(Column(f"q{index}", categories=tuple("abcd")) for index in range(n_features))
    return Features(codes.astype(float), columns, np.arange(n_samples)), true_labels


def run_fuzzy_kmodes(features, k=3, **settings):
    return fit_clusters(features, Settings(k=k, algorithm="fuzzy-kmodes", **settings))


def test_memberships_match_known_values():
    mismatches = np.array([[1.0, 3], [0, 2], [2, 2]])
    np.testing.assert_allclose(compute_fuzzy_memberships(mismatches, 2), [[0.75, 0.25], [1, 0], [0.5, 0.5]])


def test_fuzziness_near_one_does_not_overflow():
    np.testing.assert_allclose(compute_fuzzy_memberships(np.array([[1.0, 500]]), 1.001), [[1, 0]])


@pytest.mark.parametrize("seed", range(5))
def test_fuzzy_cost_is_non_increasing(seed):
    features, _ = make_survey(seed, mode_probability=0.4)
    metric = fit_euclidean_metric(features, features.rows, None)
    history = iterate_modes(features.values, features.values[:4], metric, 1.2, 100)
    assert len(history.costs) > 1
    assert (np.diff(history.costs) <= 1e-9).all()


@pytest.mark.parametrize("init", [Settings.init, "random", "ikp-od"])
def test_recovers_clusters_and_modes(init):
    features, true_labels = make_survey(0)
    fit = run_fuzzy_kmodes(features, init=init)
    assert adjusted_rand_score(true_labels, fit.labels) > 0.95
    assert sorted(fit.centres.tolist()) == [[code] * 10 for code in range(3)]
    np.testing.assert_allclose(fit.memberships.sum(axis=1), 1)


@pytest.mark.parametrize("seed", range(8))
def test_tied_rows_have_consistent_labels_in_fit_and_steps(seed):
    features, _ = make_survey(seed, n_features=4, mode_probability=0.3)
    fit = run_fuzzy_kmodes(features, k=5, init="random", n_init=1, seed=seed)
    assert np.array_equal(fit.labels, find_nearest_centres(fit.metric, features.values, fit.centres)[0])
    assert np.array_equal(fit.memberships[features.rows, fit.labels], fit.memberships.max(axis=1))
    assert (np.diff(np.bincount(fit.labels)) <= 0).all()
    for step in fit.steps:
        labels, _ = find_nearest_centres(step.metric, features.values, step.centres_before)
        assert np.bincount(labels, minlength=5).tolist() == step.sizes.tolist()
    assert np.array_equal(fit.steps[-1].centres_after, fit.centres)


def test_duplicate_modes_are_reinitialised():
    features, _ = make_survey(0)
    fit = run_fuzzy_kmodes(features, init="rows", start_rows=(0, 0, 0), algorithm_options={"fuzziness": 3.0})
    assert len(fit.steps[0].relocated_clusters) == 2
    assert len(np.unique(fit.centres, axis=0)) == 3


def test_excluded_rows_do_not_affect_modes_but_have_memberships():
    features, true_labels = make_survey(0)
    fit = run_fuzzy_kmodes(features, k=2, exclude_rows=tuple(np.flatnonzero(true_labels == 0).tolist()))
    assert sorted(fit.centres.tolist()) == [[1] * 10, [2] * 10]
    assert np.array_equal(fit.outlier_mask, true_labels == 0)
    assert fit.memberships.shape == (300, 2)


def test_sampled_initialisation_adds_a_note():
    fit = run_fuzzy_kmodes(make_survey(0, n_samples=2100)[0], init="random", n_init=2)
    assert fit.notes == ("The start was chosen on a sample of 2,000 rows.",)
