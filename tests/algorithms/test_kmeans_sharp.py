import numpy as np
import pytest

from robustkm.algorithms import fit_clusters
from robustkm.algorithms.kmeans_sharp import compute_distance_limit
from robustkm.features import Features
from robustkm.settings import Settings


def test_distance_limit_matches_known_values():
    distances = np.array([1.0, 2, 3, 4, 50])  # The median is 3 and the MAD is 1.
    assert compute_distance_limit(distances, 10, from_median=False) == pytest.approx(14.826)
    assert compute_distance_limit(distances, 10, from_median=True) == pytest.approx(17.826)
    assert compute_distance_limit(np.array([2.0, 2, 2, 9]), 10, from_median=True) == np.inf


def test_from_median_flags_no_clean_high_dimensional_rows():
    features = Features.from_array(np.random.default_rng(0).normal(size=(300, 100)))

    def compute_flagged_fraction(**options):
        settings = Settings(k=1, algorithm="kmeans-sharp", algorithm_options=options)
        return fit_clusters(features, settings).outlier_mask.mean()

    assert compute_flagged_fraction() == 0
    assert compute_flagged_fraction(from_median=False) > 0.9
