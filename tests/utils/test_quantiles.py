import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from robustkm.detectors.trimming import trim
from robustkm.utils.quantiles import (
    QUARTILE_METHODS,
    SortedClusterValues,
    compute_boxplot_statistics,
    compute_quartiles,
)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.lists(st.floats(-1e6, 1e6), min_size=1, max_size=40), st.sampled_from(QUARTILE_METHODS))
def test_quartiles_match_numpy(values, method):
    expected = np.quantile(values, [0.25, 0.5, 0.75], method=method)
    assert compute_quartiles(np.array(values), method) == pytest.approx(expected, abs=1e-6)


def test_quartiles_match_worked_example():
    box = compute_boxplot_statistics(np.array([1.0, 2, 3, 4]))
    assert (box.q1, box.q3, box.low_fence, box.high_fence) == pytest.approx((1.75, 3.25, -0.5, 5.5))
    assert compute_quartiles(np.array([1.0, 2, 4, 7, 11, 40]), "midpoint")[::2] == (3, 9)


def test_whisker_ends_at_last_value_inside_fence():
    box = compute_boxplot_statistics(np.array([*range(1, 10), 100.0]))
    assert (box.low_whisker, box.high_whisker, box.high_fence) == pytest.approx((1, 9, 14.5))


@pytest.mark.parametrize("unit", [1, 100, 0.1, 1 / 2.54, 1e-7, 3e11])
@pytest.mark.parametrize("offset", [0, -50, 5000])
def test_value_on_fence_is_inlier_in_any_unit(unit, offset):
    rng, tie_count = np.random.default_rng(0), 0
    for _ in range(150):
        tenths = np.round(rng.normal(50 + offset, 4, 21)).astype(int)
        q1, q3 = np.sort(tenths)[[5, 15]]
        doubled, low, high = 2 * tenths, 5 * q1 - 3 * q3, 5 * q3 - 3 * q1  # exact integer arithmetic
        tie_count += np.isin(doubled, [low, high]).sum()
        expected_mask, values = (doubled < low) | (doubled > high), tenths / 10 * unit
        box = compute_boxplot_statistics(values)
        assert (((values < box.low_fence) | (values > box.high_fence)) == expected_mask).all()
        assert trim(values, sides="both").passes[0].removed.tolist() == expected_mask.nonzero()[0].tolist()
    assert tie_count > 10


@pytest.mark.parametrize("method", QUARTILE_METHODS)
def test_cluster_quantiles_skip_missing_values(method):
    rng, probabilities = np.random.default_rng(0), (0.1, 0.25, 0.5, 0.9)
    blocks = [rng.normal(size=(3, n_samples)) for n_samples in (2, 7, 40)]
    for block in blocks:
        block[1, ::2] = np.nan
    expected = [np.nanquantile(block, probabilities, axis=1, method=method) for block in blocks]
    actual = SortedClusterValues(blocks).compute_quantiles(*probabilities, method=method)
    assert actual == pytest.approx(np.stack(expected, axis=1))


def test_cluster_without_values_has_zero_range():
    cluster_values = SortedClusterValues([np.empty((2, 0)), np.array([[np.nan, np.nan], [1.0, 3.0]])])
    assert cluster_values.apply_statistic(np.ptp).tolist() == [[0, 0], [0, 2]]
