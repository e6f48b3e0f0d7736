from itertools import combinations

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from robustkm.algorithms import fit_clusters
from robustkm.algorithms.local_search import iter_best_swaps
from robustkm.features import Features
from robustkm.settings import Settings


@pytest.mark.parametrize("seed", range(8))
def test_swaps_reach_local_optimum_near_global_optimum(seed):
    rng = np.random.default_rng(seed)
    rows = rng.standard_t(2, size=(12, 2))

    def compute_cost(centre_indices):
        return np.sort(cdist(rows, rows[list(centre_indices)], "sqeuclidean").min(axis=1))[:-2].sum()

    centre_indices = [0, 1, 2]
    for centre, row in iter_best_swaps(rows, rows[:3], 2, rng):
        previous_cost, centre_indices[centre] = compute_cost(centre_indices), row
        assert compute_cost(centre_indices) < previous_cost
    costs = {subset: compute_cost(subset) for subset in combinations(range(12), 3)}
    neighbour_costs = [c for subset, c in costs.items() if len(set(subset) - set(centre_indices)) == 1]
    assert compute_cost(centre_indices) <= min(neighbour_costs) * (1 + 1e-4)
    assert min(costs.values()) <= compute_cost(centre_indices) <= 2 * min(costs.values())


def test_swaps_move_centre_off_outlier_where_trimming_does_not():
    features = Features.from_array(np.array([1, 2, 3, 4, 101, 102, 103, 104, 10000])[:, None])

    def fit_centres(key):
        settings = Settings(k=2, algorithm=key, init="rows", start_rows=(0, 8))
        return fit_clusters(features, settings).centres[:, 0].tolist()

    assert 10000 in fit_centres("kmeans-minus-minus")
    assert fit_centres("local-search") == [2.5, 102.5]
