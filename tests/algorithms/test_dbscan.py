import numpy as np
import pytest
from sklearn.cluster import DBSCAN
from sklearn.datasets import make_moons
from sklearn.metrics import adjusted_rand_score

from robustkm.algorithms import dbscan, fit_clusters
from robustkm.errors import InputError
from robustkm.features import Features
from robustkm.limits import MAX_CLUSTERS
from robustkm.settings import Settings

MOONS, TRUE_LABELS = make_moons(600, noise=0.05, random_state=0)
CONTAMINATED = np.vstack([MOONS, [[9999, 0], [0, -1e7], [3, 3]]])


def run_dbscan(values, settings=None, **options):
    full_settings = Settings(algorithm="dbscan", algorithm_options=options, **(settings or {}))
    return fit_clusters(Features.from_array(values), full_settings)


def test_core_rows_and_noise_match_sklearn():
    values = np.random.default_rng(0).normal(size=(400, 2))
    expected = DBSCAN(0.2, min_samples=5).fit(values)
    fit = run_dbscan(values, {"scale": None}, radius=0.2, min_rows=5)
    core_indices = expected.core_sample_indices_
    assert adjusted_rand_score(expected.labels_[core_indices], fit.labels[core_indices]) == 1
    assert np.array_equal(fit.labels == -1, expected.labels_ == -1)
    assert np.array_equal(fit.labels == -1, fit.outlier_mask)
    assert (fit.flagged[0].measurements > 0.2).all()
    assert (fit.tables[dbscan.K_DISTANCES_TABLE]["distance"] <= 0.2).sum() == len(core_indices)


def test_extreme_values_affect_neither_scaling_nor_suggested_radius():
    fit = run_dbscan(CONTAMINATED)
    assert fit.k == 2
    assert adjusted_rand_score(TRUE_LABELS, fit.labels[:600]) > 0.95
    assert fit.labels[600:].tolist() == [-1, -1, -1]


def test_entering_the_suggested_radius_reproduces_labels():
    fit = run_dbscan(MOONS)
    radius = float(fit.tables[dbscan.K_DISTANCES_TABLE]["radius"][0])
    assert f"suggested radius, {radius:g}," in fit.notes[0]
    assert np.array_equal(run_dbscan(MOONS, radius=radius).labels, fit.labels)


def test_knee_is_at_the_change_of_slope():
    assert dbscan.find_knee(np.append(np.linspace(1, 2, 90), np.linspace(2.5, 8, 10))) == 2


def test_adjacent_integers_join_one_cluster():
    values = np.r_[0:15, 40:55].repeat(20)[:, None]
    assert np.bincount(run_dbscan(values).labels).tolist() == [300, 300]


def test_few_distinct_repeated_rows_form_separate_clusters():
    assert run_dbscan(np.array([[0, 0], [5, 1], [2, 9]]).repeat(30, axis=0)).k == 3


def test_kept_and_excluded_rows_join_the_nearest_cluster():
    fit = run_dbscan(CONTAMINATED, {"keep_rows": (602,), "exclude_rows": (600,)})
    assert (fit.labels[600:] >= 0).tolist() == [True, False, True]
    assert fit.outlier_mask[600:].tolist() == [True, True, False]


def test_smallest_clusters_beyond_max_clusters_become_noise():
    sizes = np.r_[[3] * 10, [4] * MAX_CLUSTERS]
    fit = run_dbscan(np.arange(60.0).repeat(sizes)[:, None], {"scale": None}, radius=0.1, min_rows=2)
    assert fit.k == MAX_CLUSTERS
    assert np.flatnonzero(fit.labels == -1).tolist() == list(range(30))
    assert np.array_equal(fit.labels == -1, fit.outlier_mask)
    assert any("60 clusters were found" in note and "30 rows" in note for note in fit.notes)


def test_sampling_adds_a_note(monkeypatch):
    monkeypatch.setattr(dbscan, "MAX_SAMPLE_ROWS", 400)
    fit = run_dbscan(MOONS)
    assert adjusted_rand_score(TRUE_LABELS, fit.labels) > 0.95
    assert any("sample of 400 rows" in note for note in fit.notes)


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        (MOONS, {"radius": 0.001}, "found no cluster.*Raise the radius"),
        (MOONS[:10], {"min_rows": 11}, "only 10 in all"),
        (MOONS[:1], {}, "fewer than two rows"),
    ],
)
def test_input_without_possible_cluster_raises_input_error(values, options, message):
    with pytest.raises(InputError, match=message):
        run_dbscan(values, **options)
