import numpy as np
import pytest

from robustkm.preprocessing.contamination import CONTAMINATION_KINDS, generate_outlier_rows
from robustkm.profiling.log_transform import fit_log_scale, fit_log_scale_if_skewed

RNG = np.random.default_rng(0)
COLUMNS = {
    "spend": (RNG.lognormal(5, 1, 800), True),
    "spend, mostly none": (RNG.lognormal(5, 1.2, 800) * (RNG.random(800) < 0.4), True),
    "purchases": (np.ceil(RNG.lognormal(0.5, 1.2, 800)), True),
    "height": (RNG.normal(170, 10, 800), False),
    "three sizes": (RNG.normal(np.resize([10, 20, 60], 800), 1), False),
    "tiers": (np.resize([2e3, 1e5, 3e6], 800) * np.geomspace(0.7, 1.4, 800), True),
    "share": (RNG.uniform(0, 1, 800), False),
    "profit": (RNG.lognormal(5, 1, 800) - 150, True),
    "debt": (-RNG.lognormal(5, 1, 800), True),
    "groups round zero": (RNG.normal(np.resize([0] * 8 + [-8] * 8 + [12], 800), 1), False),
    "answers": (RNG.choice([1.0, 2, 3, 4, 5], 800, p=[0.5, 0.2, 0.1, 0.1, 0.1]), False),
    "buyers": (RNG.normal(35, 10, 800).clip(1) * (RNG.random(800) < 0.3), False),
}
VALUES, EXPECTED_SKEWED = np.array([c for c, _ in COLUMNS.values()]).T, [long for _, long in COLUMNS.values()]


def detect_long_tails(columns):
    return [fit_log_scale_if_skewed(column) is not None for column in columns]


def test_log_scale_changes_continuously_with_skew():
    normal_values = np.sort(np.random.default_rng(0).normal(size=2000))
    symmetry_ratios = []
    for sigma in np.linspace(0.2, 0.8, 61):
        values = np.exp(sigma * normal_values)
        scaled = scale.transform(values) if (scale := fit_log_scale_if_skewed(values)) else values
        low, median, high = np.quantile(scaled, [0.05, 0.5, 0.95])
        symmetry_ratios.append((median - low) / (high - low))
    assert np.abs(np.diff(symmetry_ratios)).max() < 0.03
    assert symmetry_ratios[-1] == pytest.approx(0.5, abs=0.02)


def test_long_tailed_columns_are_distinguished_from_others():
    assert detect_long_tails(list(VALUES.T)) == EXPECTED_SKEWED


@pytest.mark.parametrize("kind", CONTAMINATION_KINDS)
def test_contamination_neither_creates_nor_hides_long_tail(kind):
    contaminated = np.r_[VALUES, generate_outlier_rows(VALUES, kind, np.random.default_rng(1))]
    assert detect_long_tails(list(contaminated.T)) == EXPECTED_SKEWED


@pytest.mark.parametrize("fraction", [0.03, 0.1, 0.2])
@pytest.mark.parametrize("contaminate", [lambda v: 10 * v, lambda v: 9999, lambda v: 200 + v / 9])
def test_many_errors_in_one_column_are_not_a_long_tail(contaminate, fraction):
    ages = np.random.default_rng(0).normal(45, 10, 500)
    ages[: int(fraction * 500)] = contaminate(ages[: int(fraction * 500)])
    assert detect_long_tails([ages]) == [False]


@pytest.mark.parametrize("name", ["spend", "spend, mostly none"])
def test_log_scale_is_monotonic_and_invertible(name):
    scale, values = fit_log_scale(COLUMNS[name][0]), np.array([-5000, -1, 0, 0.001, 1, 250, 1e9])
    assert (np.diff(scale.transform(values)) > 0).all()
    assert scale.inverse_transform(scale.transform(values)) == pytest.approx(values, rel=1e-9, abs=1e-9)
