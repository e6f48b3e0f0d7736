import numpy as np
import pytest
from scipy.spatial.distance import cdist

from robustkm.algorithms import fit_clusters
from robustkm.features import Features
from robustkm.settings import Settings

VALUES = np.random.default_rng(0).standard_t(4, size=(200, 4))


def run_algorithm(key, **options):
    init_settings = {"init": "rows", "start_rows": (0, 1, 2), "scale": None}
    return fit_clusters(
        Features.from_array(VALUES), Settings(algorithm=key, algorithm_options=options, **init_settings)
    )


def test_gamma_zero_matches_kmeans_minus_minus():
    kmor_fit, trimmed_fit = run_algorithm("kmor", gamma=0, share=0.1), run_algorithm("kmeans-minus-minus", share=0.1)
    assert np.array_equal(kmor_fit.outlier_mask, trimmed_fit.outlier_mask)
    assert kmor_fit.centres == pytest.approx(trimmed_fit.centres)


@pytest.mark.parametrize(("gamma", "is_capped"), [(1.5, True), (4, False), (9, False)])
def test_result_is_fixed_point_of_published_update(gamma, is_capped):
    fit = run_algorithm("kmor", gamma=gamma)
    squared_distances = cdist(VALUES, fit.centres, "sqeuclidean").min(axis=1)
    limit = gamma * squared_distances[~fit.outlier_mask].mean()
    expected = [row for row in squared_distances.argsort()[-20:] if squared_distances[row] > limit]
    assert np.flatnonzero(fit.outlier_mask).tolist() == sorted(expected) != []
    assert (len(expected) == 20) == is_capped
    assert (fit.flagged[0].measurements > fit.flagged[0].thresholds).all()
