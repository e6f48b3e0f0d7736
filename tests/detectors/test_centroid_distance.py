import numpy as np
import pytest

from robustkm.detectors.centroid_distance import compute_centroid_scores


@pytest.mark.parametrize("outlier_value", [100, 1e9])
def test_scores_are_iqrs_above_upper_quartile_for_any_outlier_magnitude(outlier_value):
    rows = np.array([-6.0, -4, -2, -1, 0, 1, 3, 5, outlier_value])[:, None]
    # The distances from the median, 0, have the quartiles 1 and 5.
    assert compute_centroid_scores(rows, rows[:0], None) == pytest.approx((np.abs(rows[:, 0]) - 5) / 4)
