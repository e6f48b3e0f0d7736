import numpy as np
import pytest
from scipy.cluster.hierarchy import linkage
from sklearn.cluster import AgglomerativeClustering
from sklearn.datasets import load_wine, make_blobs
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import scale

from robustkm.algorithms import fit_clusters, hierarchical
from robustkm.features import Features
from robustkm.settings import Settings

BLOBS, TRUE_LABELS = make_blobs(300, centers=[[0, 0], [9, 0], [4, 8]], random_state=0)
CONTAMINATED = np.vstack([BLOBS, [[9999, 3], [2, -5000]]])


def run_ward(values, **settings):
    return fit_clusters(Features.from_array(values), Settings(algorithm="hierarchical", **settings))


@pytest.mark.parametrize("k", [1, 2, 5])
def test_matches_sklearn_ward_without_outlier_removal(k):
    values = load_wine().data
    expected = AgglomerativeClustering(k).fit_predict(scale(values))
    fit = run_ward(values, k=k, outlier=None)
    assert adjusted_rand_score(expected, fit.labels) == 1
    assert not fit.outlier_mask.any()


def test_outlier_removal_prevents_outlier_clusters():
    assert adjusted_rand_score(TRUE_LABELS, run_ward(CONTAMINATED, outlier=None).labels[:300]) < 0.1
    fit = run_ward(CONTAMINATED, screen=False)
    assert adjusted_rand_score(TRUE_LABELS, fit.labels[:300]) == 1
    assert np.flatnonzero(fit.outlier_mask).tolist() == [300, 301]
    assert fit.labels.min() == 0


def test_keep_rows_and_exclude_rows_are_applied():
    fit = run_ward(CONTAMINATED, keep_rows=(300,), exclude_rows=(0,))
    assert fit.outlier_mask[[0, 300, 301]].tolist() == [True, False, True]


def test_cut_gives_k_clusters_with_tied_heights():
    evenly_spaced = np.arange(8.0)[:, None]
    assert len(set(hierarchical.cut_tree(linkage(evenly_spaced, "ward"), 6)[:8])) == 6


def test_merge_table_uses_final_cluster_labels():
    fit = run_ward(BLOBS, outlier=None)
    merges = fit.tables[hierarchical.MERGES_TABLE]
    assert sorted(merges["cluster"][:300]) == sorted(fit.labels)
    assert merges["cluster"].tolist()[-2:] == [-1, -1]
    assert merges["rows"].iloc[-1] == 300


def test_sampling_adds_a_note_and_labels_every_row(monkeypatch):
    monkeypatch.setattr(hierarchical, "MAX_SAMPLE_ROWS", 60)
    fit = run_ward(BLOBS)
    assert adjusted_rand_score(TRUE_LABELS, fit.labels) > 0.98
    assert any("sample of 60 rows" in note for note in fit.notes)


def test_sample_of_duplicates_is_extended_to_k_distinct_rows(monkeypatch):
    monkeypatch.setattr(hierarchical, "MAX_SAMPLE_ROWS", 5)
    values = np.append(np.zeros(998), [1, 2])[:, None]
    assert np.bincount(run_ward(values, outlier=None).labels).tolist() == [998, 1, 1]
