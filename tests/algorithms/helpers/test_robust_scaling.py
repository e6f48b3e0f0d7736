import numpy as np

from robustkm.algorithms.helpers.robust_scaling import build_robust_metric, select_inlier_values
from robustkm.engine.problem import ClusteringProblem
from robustkm.features import Features
from robustkm.settings import Settings


def make_problem(values):
    return ClusteringProblem.from_features(Features.from_array(values), Settings(k=3))


def test_column_scale_excludes_extreme_values():
    values = np.random.default_rng(0).uniform(size=(200, 2))
    values[:20, 0] = 9999
    scale = build_robust_metric(make_problem(values)).scale
    np.testing.assert_allclose(scale, [values[20:, 0].std(), values[:, 1].std()])


def test_rare_binary_value_is_an_inlier():
    indicator = np.append(np.zeros(95), np.ones(5))[:, None]
    assert len(select_inlier_values(make_problem(indicator), 0)) == 100


def test_mostly_constant_column_excludes_only_its_extreme_value():
    values = np.concatenate([np.zeros(180), np.linspace(1, 5, 19), [9999]])[:, None]
    assert select_inlier_values(make_problem(values), 0).max() == 5
