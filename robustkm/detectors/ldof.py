"""Local distance-based outlier factor."""

import numpy as np
from scipy.spatial.distance import pdist, squareform

from robustkm.detectors.detector import ScoreDetector
from robustkm.detectors.neighbours import build_neighbours_param, clip_neighbour_count, iter_neighbourhoods
from robustkm.detectors.score_scaling import MIN_POSITIVE
from robustkm.registry import MethodParameter
from robustkm.utils.arrays import FloatArray

_MAX_SCORE = 1e12  # Bounds the score of a row whose neighbours almost coincide.


def compute_ldof_scores(
    reference: FloatArray, queries: FloatArray, rng: np.random.Generator, neighbours: int
) -> FloatArray:
    """Return each row's mean distance to its neighbours over their mean pairwise distance."""
    n_neighbours = clip_neighbour_count(neighbours, reference)
    pairwise_distances = squareform(pdist(reference))
    first, second = np.triu_indices(n_neighbours, 1)
    scores = []
    for _, distances, neighbour_indices in iter_neighbourhoods(
        reference, queries, n_neighbours, elements_per_neighbour=n_neighbours
    ):
        mean_knn_distance = distances.mean(axis=1)
        mean_inner_distance = pairwise_distances[neighbour_indices[:, first], neighbour_indices[:, second]].mean(axis=1)
        min_denominator = np.maximum(mean_knn_distance / _MAX_SCORE, MIN_POSITIVE)
        denominator = np.maximum(mean_inner_distance, min_denominator)
        scores.append(mean_knn_distance / denominator)
    return np.concatenate(scores)


METHOD = ScoreDetector(
    key="ldof",
    title="Local distance factor (LDOF)",
    rule="LDOF",
    use_when="Use it on scattered data, to find rows that lie outside their neighbours' cloud.",
    source="Zhang, Hutter & Jin (2009)",
    params=(
        MethodParameter(
            "threshold",
            "LDOF limit",
            2.0,
            "A row is an outlier when it is this many times farther from its neighbours than "
            "they are from each other. Lower flags more.",
            low=1.0,
            high=5.0,
            step=0.1,
        ),
        build_neighbours_param(20, low=2),
    ),
    runs_every_step=True,
    score=compute_ldof_scores,
)
