from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.datasets import load_iris

from robustkm import InputError, Settings
from robustkm.distances.metrics import fit_configured_metric
from robustkm.distances.pairwise import compute_squared_distances, find_nearest_centres
from robustkm.features import Features
from robustkm.fit import Metric

IRIS = Features.from_array(load_iris().data)
UNSCALED = Metric(np.zeros(3), np.ones(3), np.ones(3))


def fit_metric(features, **overrides):
    return fit_configured_metric(features, features.rows, Settings(**overrides))


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, 5),
        ({"term_weights": (0, 1, 0)}, 0.022992),
        ({"term_weights": (0, 0, 1)}, 0.133975),
        ({"term_weights": (1, 1, 0)}, 2.24120**2),
        ({"kind": "hybrid"}, 2.41156**2),
        ({"kind": "derivative"}, 19),
    ],
)
def test_distance_matches_worked_example(changes, expected):
    actual = compute_squared_distances(replace(UNSCALED, **changes), np.array([[1.0, 2, 3]]), np.array([[2.0, 2, 5]]))
    assert actual.item() == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("basis", ["scaled", "original"])
@pytest.mark.parametrize("term_index", range(3))
def test_each_term_matches_scipy_normalised_by_pairwise_mean(term_index, basis):
    weights = [0.0, 1e-30, 0.0]  # a negligible cosine weight, because a purely Euclidean metric is not normalised
    weights[term_index] = 1.0
    metric, _ = fit_metric(IRIS, distance_weights=tuple(weights), angle_basis=basis)
    values = IRIS.values
    basis_values = values if term_index and basis == "original" else (values - values.mean(0)) / values.std(0)
    expected = cdist(basis_values, basis_values, ("sqeuclidean", "cosine", "correlation")[term_index])
    assert np.allclose(compute_squared_distances(metric, values, values), expected / expected.mean(), atol=1e-8)


def test_correlation_term_is_dropped_with_note_for_two_columns():
    metric, notes = fit_metric(Features.from_array(IRIS.values[:, :2]), distance_weights=(1, 1, 1))
    assert metric.term_weights[1] > 0 == metric.term_weights[2]
    assert "three columns" in notes[0]
    with pytest.raises(InputError, match="at least 3 columns"):
        fit_metric(Features.from_array(IRIS.values[:, :2]), distance="derivative")


def test_zero_row_has_unit_cosine_and_correlation_distances():
    metric = replace(UNSCALED, term_weights=(0, 1, 1))
    assert compute_squared_distances(metric, np.zeros((1, 3)), np.array([[1.0, 2, 3]])).item() == 2


def test_tie_break_is_independent_of_centre_order():
    centres, row = np.array([[0.1, 0, 0], [0.7, 0, 0]]), np.array([[0.4, 0, 0]])
    assert find_nearest_centres(UNSCALED, row, centres)[0] == 1
    assert find_nearest_centres(UNSCALED, row, centres[::-1])[0] == 0


@pytest.mark.parametrize(
    ("scale", "expected_scale"), [("standard", 2**0.5), ("range", 4), ("robust", 2 / 1.349), (None, 1)]
)
def test_each_scaling_gives_expected_scale(scale, expected_scale):
    features = Features.from_array(np.column_stack([1e9 + np.arange(5), np.full(5, 0.1)]))
    assert fit_metric(features, scale=scale)[0].scale == pytest.approx([expected_scale, 1])
