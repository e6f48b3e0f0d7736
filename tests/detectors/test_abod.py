import numpy as np
import pytest

from robustkm.detectors.abod import compute_angle_factors

ROWS = np.array([[0.0, 0], [1, 0], [0, 2], [2, 1], [6, 5]])
EXPECTED = [0.029110, 0.095234, 0.0058082, 0.020170, 8.0157e-6]


def test_weighted_factors_match_known_values():
    assert compute_angle_factors(ROWS, ROWS[:0], 4) == pytest.approx(EXPECTED, rel=1e-4)


def test_duplicate_of_query_row_is_skipped():
    reference = np.vstack([ROWS, [[100, 100]]])
    assert compute_angle_factors(reference, ROWS, 5)[6:] == pytest.approx(EXPECTED, rel=1e-4)


def test_row_without_valid_pairs_has_infinite_factor():
    assert np.isposinf(compute_angle_factors(np.zeros((5, 2)), ROWS[:0], 3)).all()
