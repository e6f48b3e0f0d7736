import numpy as np
import pytest
from sklearn.cluster import DBSCAN

from robustkm.detectors.dbscan import compute_noise_radii


@pytest.mark.parametrize("radius", [0.2, 0.35, 0.6])
@pytest.mark.parametrize("neighbours", [1, 4, 12])
def test_rows_with_larger_noise_radius_match_dbscan_noise(radius, neighbours):
    rows = np.random.default_rng(0).normal(size=(300, 2))
    radii, core_distances = compute_noise_radii(rows, rows[:0], neighbours)
    model = DBSCAN(eps=radius, min_samples=neighbours + 1).fit(rows)
    assert np.array_equal(radii > radius, model.labels_ == -1)
    assert np.array_equal(np.flatnonzero(core_distances <= radius), model.core_sample_indices_)
