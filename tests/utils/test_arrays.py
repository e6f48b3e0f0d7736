import numpy as np

from robustkm.utils.arrays import count_reassigned_rows, draw_stratified_sample


def test_label_permutation_reassigns_no_rows():
    assert count_reassigned_rows(np.array([0, 0, 1, 1, 2]), np.array([2, 2, 0, 0, 1])) == 0
    assert count_reassigned_rows(np.array([0, 0, 0, 1, 1]), np.array([1, 1, 0, 0, 0])) == 1


def test_stratified_sample_includes_small_clusters_and_excludes_outliers():
    labels = np.r_[np.zeros(100_000, dtype=int), [1] * 5, [-1] * 500]
    rows = draw_stratified_sample(labels, 1000, np.random.default_rng(0))
    assert np.bincount(labels[rows]).tolist() == [1000, 5]
