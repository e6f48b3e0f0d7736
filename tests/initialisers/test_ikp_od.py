import numpy as np
import pytest

from robustkm.initialisers.ikp_od import compute_neighbourhood_weights, initialise_ikp_od

CATEGORICAL = np.array([False, False, True, True])


def make_mixed_data(seed):
    rng = np.random.default_rng(seed)
    true_labels = np.arange(150) % 3
    numbers = rng.normal(size=(150, 2)) + 8 * np.eye(3)[true_labels, :2]
    codes = np.where(rng.random((150, 2)) < 0.8, true_labels[:, None], rng.integers(3, size=(150, 2)))
    outliers = np.hstack([rng.uniform(50, 200, (8, 2)), rng.integers(3, size=(8, 2))])
    return np.vstack([np.hstack([numbers, codes]), outliers]), true_labels


def run_initialiser(points, categorical=CATEGORICAL):
    (rows,) = initialise_ikp_od(points, categorical, 3, 10, np.random.default_rng(0))
    return rows


def test_weights_match_reference_implementation():
    points = make_mixed_data(0)[0][:150]
    radii = 0.15 * np.ptp(np.percentile(points, [5, 95], axis=0), axis=0) * ~CATEGORICAL
    neighbour_mask = np.abs(points[:, None] - points) <= radii

    def compute_entropy(neighbour_mask):
        fractions = neighbour_mask.all(axis=2).mean(axis=1)
        return (1 - fractions.mean()) * -np.log2(fractions).mean()

    weights = np.array(
        [2 - compute_entropy(np.delete(neighbour_mask, j, 2)) / compute_entropy(neighbour_mask) for j in range(4)]
    )
    np.testing.assert_allclose(compute_neighbourhood_weights(points, CATEGORICAL), weights / weights.sum())


@pytest.mark.parametrize("seed", range(10))
def test_init_covers_every_cluster_and_avoids_outliers(seed):
    points, true_labels = make_mixed_data(seed)
    rows = run_initialiser(points)
    assert rows.max() < 150
    assert set(true_labels[rows]) == {0, 1, 2}


@pytest.mark.parametrize("seed", range(5))
def test_frequent_categories_do_not_mask_extreme_number(seed):
    rng = np.random.default_rng(seed)
    codes = rng.choice(3, (200, 4), p=[0.6, 0.2, 0.2])
    points = np.hstack([rng.normal(size=(200, 2)), codes])
    points[0] = [100, 0, 0, 0, 0, 0]
    assert 0 not in run_initialiser(points, np.arange(6) >= 2)


@pytest.mark.parametrize("constant", [CATEGORICAL, ~CATEGORICAL])
def test_constant_column_type_is_skipped(constant):
    points = np.where(constant, 1.0, make_mixed_data(0)[0])
    assert len(np.unique(points[run_initialiser(points)], axis=0)) == 3


def test_init_handles_numeric_only_data():
    points, true_labels = make_mixed_data(0)
    assert set(true_labels[run_initialiser(points[:, :2], CATEGORICAL[:2])]) == {0, 1, 2}
