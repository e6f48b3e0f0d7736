import numpy as np
import pytest
from statsmodels.stats import stattools

from robustkm.detectors.adjusted_boxplot import compute_adjusted_fences, compute_medcouple
from robustkm.utils.quantiles import SortedClusterValues

SKEWED = np.array([1.0, 2, 4, 7, 11, 16, 22, 40])


@pytest.mark.parametrize(
    ("values", "expected"), [(SKEWED, 0.269048), ([1, 2, 2, 2, 3, 4, 5, 6], 0.5), ([1, 2, 3, 3, 3, 4, 9], 0), ([5], 0)]
)
def test_medcouple_matches_known_values(values, expected):
    assert compute_medcouple(np.array(values, dtype=float)) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("seed", range(20))
def test_medcouple_matches_statsmodels_with_ties(seed):
    values = np.random.default_rng(seed).exponential(3, 11 + 7 * seed).round(seed % 2)
    assert compute_medcouple(values) == pytest.approx(stattools.medcouple(values, use_fast=False))


def test_subsampled_medcouple_approximates_exact_value():
    values = np.random.default_rng(0).lognormal(size=2000)
    assert compute_medcouple(values) == pytest.approx(stattools.medcouple(values, use_fast=False), abs=0.01)


def test_fences_adjust_to_left_and_right_skew():
    fences = compute_adjusted_fences(SortedClusterValues([np.array([SKEWED, -SKEWED])]), 1.5, "linear")
    low, high = 3.5 - 21 * np.exp(-4 * 0.269048), 17.5 + 21 * np.exp(3 * 0.269048)
    assert fences.low[0] == pytest.approx([low, -high], abs=1e-3)
    assert fences.high[0] == pytest.approx([high, -low], abs=1e-3)
    assert fences.outer_low[0, 0] == pytest.approx(3.5 - 42)  # On the short tail, the outer fence is Tukey's.


def test_flags_less_of_a_long_tail_than_tukey_fences():
    incomes = np.random.default_rng(0).lognormal(size=2000)
    q1, q3 = np.quantile(incomes, [0.25, 0.75])
    high = compute_adjusted_fences(SortedClusterValues([incomes[None]]), 1.5, "linear").high.item()
    assert np.mean(incomes > high) < 0.02 < 0.06 < np.mean(incomes > q3 + 1.5 * (q3 - q1))
