import numpy as np
import pytest

from robustkm.detectors.ldof import compute_ldof_scores

ROWS = np.array([[0.0, 0], [1, 0], [0, 2], [2, 1], [6, 5]])
EXPECTED = [0.8895, 0.7185, 1.3918, 1.1242, 3.3019]


@pytest.mark.parametrize("reference_count", [5, 4])
def test_scores_match_known_values_with_outlier_in_reference_or_queries(reference_count):
    assert compute_ldof_scores(ROWS[:reference_count], ROWS[reference_count:], None, 3) == pytest.approx(
        EXPECTED, abs=1e-4
    )


def test_row_with_coincident_neighbours_has_large_finite_score():
    scores = compute_ldof_scores(np.zeros((6, 2)), np.ones((1, 2)), None, 3)
    assert not scores[:6].any()
    assert 1e6 < scores[6] < np.inf
