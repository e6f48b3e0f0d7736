import numpy as np
import pytest
from kmodes.kprototypes import KPrototypes
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import scale

from robustkm.algorithms import fit_clusters
from robustkm.distances.pairwise import find_nearest_centres
from robustkm.features import Column, Features
from robustkm.settings import Settings

COLUMNS = (
    Column("area"),
    Column("rent"),
    Column("kind", categories=tuple("abcdefghij")),
    Column("heating", categories=tuple("abc")),
)


def make_housing_data(n_samples=150, separation=8):
    rng = np.random.default_rng(0)
    true_labels = np.arange(n_samples) % 3
    numbers = (rng.normal(size=(n_samples, 2)) + separation * np.eye(3)[true_labels, :2]) * [1, 100]
    codes = np.where(rng.random((n_samples, 2)) < 0.9, true_labels[:, None], rng.integers(3, size=(n_samples, 2)))
    return np.hstack([numbers, codes]), true_labels


def run_kprototypes(values, **settings):
    features = Features(values, COLUMNS, np.arange(len(values)))
    return fit_clusters(features, Settings(k=3, algorithm="kprototypes", **settings))


def test_matches_kmodes_package_without_outlier_removal():
    values, _ = make_housing_data()
    scaled = np.hstack([scale(values[:, :2]), values[:, 2:]])
    expected = KPrototypes(3, n_init=2, random_state=0).fit(scaled, categorical=[2, 3])
    fit = run_kprototypes(values, outlier=None)
    assert adjusted_rand_score(expected.labels_, fit.labels) == 1
    assert fit.metric.weights[2:] == pytest.approx(expected.gamma)
    assert find_nearest_centres(fit.metric, values, fit.centres)[1].sum() == pytest.approx(expected.cost_)


@pytest.mark.parametrize("outlier", ["boxplot", "lof"])
def test_flags_extreme_numbers_but_not_rare_categories(outlier):
    values, true_labels = make_housing_data()
    values[0, 1], values[1, 2] = 1e6, 9
    fit = run_kprototypes(values, outlier=outlier)
    assert fit.outlier_mask[:2].tolist() == [True, False]
    assert adjusted_rand_score(true_labels[1:], fit.labels[1:]) > 0.95


def test_category_weight_balances_numeric_and_categorical_columns():
    values, true_labels = make_housing_data(separation=0)
    low_weight_fit, high_weight_fit = (
        run_kprototypes(values, algorithm_options={"category_weight": weight}) for weight in (0.1, 5.0)
    )
    assert adjusted_rand_score(true_labels, low_weight_fit.labels) < 0.2
    assert adjusted_rand_score(true_labels, high_weight_fit.labels) > 0.7


def test_unscaled_labels_are_invariant_to_units():
    values, _ = make_housing_data(separation=2)
    small, large = (run_kprototypes(values * [unit, unit, 1, 1], scale=None) for unit in (1, 1024))
    assert np.array_equal(small.labels, large.labels)


def test_recorded_prototypes_have_valid_category_codes():
    fit = run_kprototypes(make_housing_data()[0])
    assert fit.steps
    assert sorted(fit.steps[-1].centres_after[:, 2:].tolist()) == [[0, 0], [1, 1], [2, 2]]


def test_sampled_initialisation_adds_a_note():
    assert any("sample of 2,000 rows" in note for note in run_kprototypes(make_housing_data(2100)[0]).notes)
