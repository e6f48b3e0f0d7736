import numpy as np

from robustkm import Preparation
from robustkm.analysis.cluster_summary import find_nearest_rows, sort_rows_by_typicality
from tests.helpers import run_on_data, run_on_sample


def run_on_columns(data, k, **preparation):
    return run_on_data(data, k=k, preparation=Preparation(logged=(), **preparation))


def test_typicality_order_is_complete_rows_then_imputed_rows_then_outliers():
    x = [900, np.nan, 11, 19, 15, 13, 17.5, 14.2, 16, 12]
    run = run_on_columns({"x": x, "y": [5] * 9 + [5.0001]}, 1, columns=("x", "y"))
    order = sort_rows_by_typicality(run).tolist()
    assert order[:2] == [4, 7]
    assert order.index(3) < order.index(1) < order.index(0)


def test_nearest_rows_match_brute_force_search():
    run = run_on_sample("iris")
    metric = run.fit.metric
    scaled = run.features.values / metric.scale * np.sqrt(metric.weights)
    expected_distances = np.linalg.norm(scaled - scaled[70], axis=1)
    neighbours, distances = find_nearest_rows(run, 70)
    assert neighbours.tolist() == expected_distances.argsort()[1:6].tolist()
    np.testing.assert_allclose(distances, expected_distances[neighbours])


def test_nearest_rows_support_categorical_and_tiny_tables():
    run = run_on_sample("survey")
    mismatch_counts = (run.features.values != run.features.values[0]).sum(axis=1)
    assert mismatch_counts[find_nearest_rows(run, 0)[0]].tolist() == np.sort(mismatch_counts)[1:6].tolist()
    assert find_nearest_rows(run_on_columns({"x": [1.0, 5, 2.5]}, 1), 0)[0].tolist() == [2, 1]
