import numpy as np
import pytest

from robustkm.initialisers.ifkm_od import (
    compute_categorical_statistics,
    compute_partition_entropy,
    compute_partition_weights,
    initialise_ifkm_od,
)


def run_initialiser(codes, k):
    return initialise_ifkm_od(codes, np.ones(codes.shape[1], bool), k, 10, np.random.default_rng(0))


def test_partition_entropy_matches_worked_example():
    assert compute_partition_entropy(np.array([3, 2, 1])) == pytest.approx(1.459148, abs=1e-6)


def test_non_redundant_column_has_higher_weight():
    # Of 2 bits, dropping the first column loses 1, and dropping either duplicate loses none.
    codes = np.array([[0.0, 0, 0], [0, 1, 1], [1, 0, 0], [1, 1, 1]])
    np.testing.assert_allclose(compute_partition_weights(codes), np.array([1.5, 1, 1]) / 3.5)


def test_categorical_statistics_match_worked_example():
    statistics = compute_categorical_statistics(np.array([[0.0, 0], [0, 1], [1, 1]]), np.array([0.75, 0.25]))
    np.testing.assert_allclose(statistics.relative_distances[0], [0, 0.375, 1.5])
    np.testing.assert_allclose(statistics.density, [7 / 8, 1, 5 / 8])
    np.testing.assert_allclose(statistics.remoteness, [1 / 3, 1 / 3, 2 / 3])


def test_init_avoids_outliers_and_usually_covers_every_cluster():
    true_labels, covered_count = np.arange(150) % 3, 0
    for seed in range(20):
        rng = np.random.default_rng(seed)
        codes = np.where(rng.random((150, 8)) < 0.8, true_labels[:, None], rng.integers(3, size=(150, 8)))
        (rows,) = run_initialiser(np.vstack([codes, rng.integers(3, 9, (8, 8))]).astype(float), 3)
        assert rows.max() < 150
        covered_count += set(true_labels[rows]) == {0, 1, 2}
    assert covered_count >= 12  # random rows would cover 4 or 5


def test_init_handles_identical_rows():
    assert run_initialiser(np.zeros((5, 2)), 1).tolist() == [[0]]
