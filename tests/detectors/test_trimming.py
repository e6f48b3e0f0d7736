import numpy as np
import pytest
from sklearn.datasets import load_iris

from robustkm.detectors.trimming import compute_trimming_fences, trim
from robustkm.utils.quantiles import SortedClusterValues

TWO_SIDED_OUTLIERS = np.array([-20.0, 1, 2, 3, 4, 5, 6, 7, 8, 200])


@pytest.mark.parametrize("quartiles", ["linear", "midpoint"])
def test_side_containing_the_mean_is_trimmed_first(quartiles):
    trimmed = trim(TWO_SIDED_OUTLIERS, quartiles=quartiles)
    assert [TWO_SIDED_OUTLIERS[trim_pass.removed].tolist() for trim_pass in trimmed.passes] == [[200], [-20], []]
    assert trimmed.passes[0].applied_fences == "upper"
    assert trimmed.passes[0].box.low_fence == -np.inf
    assert [trim_pass.box.count for trim_pass in trimmed.passes] == [10, 9, 8]
    assert (trimmed.mean, trimmed.stop_reason) == (4.5, "nothing outside")


def test_sides_both_trims_both_tails_in_one_pass():
    assert [trim_pass.removed.tolist() for trim_pass in trim(TWO_SIDED_OUTLIERS, sides="both").passes] == [[0, 9], []]


def test_iris_sepal_length_trimmed_means_match_known_values():
    species = [trim(values, quartiles="midpoint") for values in load_iris().data[:, 0].reshape(3, 50)]
    assert [result.mean for result in species] == pytest.approx([5.006, 5.936, 6.5958], abs=1e-4)
    assert [50 - len(result.retained_indices) for result in species] == [0, 0, 2]


@pytest.mark.parametrize(
    ("values", "stop_reason"),
    [([7], "too few values"), ([1, 2, 3, 900], "too few values"), ([1] * 8 + [9], "no spread")],
)
def test_removes_nothing_with_too_few_values_or_zero_iqr(values, stop_reason):
    trimmed = trim(values)
    assert (trimmed.stop_reason, trimmed.mean) == (stop_reason, np.mean(values))
    assert [trim_pass.applied_fences for trim_pass in trimmed.passes] == ["neither"]


def test_retains_at_least_half_of_the_values():
    trimmed = trim(2.0 ** np.arange(40))
    assert trimmed.stop_reason == "half would go"
    assert 20 <= len(trimmed.retained_indices) < 40


def test_stops_at_max_passes(monkeypatch):
    monkeypatch.setattr("robustkm.detectors.trimming.MAX_PASSES", 1)
    trimmed = trim(TWO_SIDED_OUTLIERS)
    assert (len(trimmed.retained_indices), trimmed.stop_reason) == (9, "pass limit")
    assert not len(trimmed.passes[-1].removed)


@pytest.mark.parametrize("sides", ["adaptive", "both"])
def test_fences_enclose_exactly_the_retained_values(sides):
    block = np.random.default_rng(1).standard_cauchy((60, 45)).round(1)
    fences = compute_trimming_fences(SortedClusterValues([block]), 1.5, "linear", sides)
    for values, low, high in zip(block, fences.low[0], fences.high[0], strict=True):
        trimmed = trim(values, sides=sides)
        assert np.array_equal(np.flatnonzero((values >= low) & (values <= high)), trimmed.retained_indices)
        all_indices = np.concatenate([trimmed.retained_indices, *(trim_pass.removed for trim_pass in trimmed.passes)])
        assert sorted(all_indices) == list(range(45))
