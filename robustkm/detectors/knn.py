"""Outlier scores from the distance to the k-th nearest neighbour."""

import numpy as np

from robustkm.detectors.detector import ScoreDetector
from robustkm.detectors.neighbours import build_neighbours_param, clip_neighbour_count, iter_neighbourhoods
from robustkm.detectors.score_scaling import build_threshold_param, normalise_log_distances
from robustkm.utils.arrays import FloatArray


def compute_kth_distances(reference: FloatArray, queries: FloatArray, n_neighbours: int) -> FloatArray:
    """Return the distance from each row to its `n_neighbours`-th nearest `reference` row."""
    neighbour_chunks = iter_neighbourhoods(reference, queries, n_neighbours)
    return np.concatenate([distances[:, -1].copy() for _, distances, _ in neighbour_chunks])


def compute_knn_scores(
    reference: FloatArray, queries: FloatArray, rng: np.random.Generator, neighbours: int
) -> FloatArray:
    """Score each row by the logarithm of the distance to its k-th nearest neighbour."""
    distances = compute_kth_distances(reference, queries, clip_neighbour_count(neighbours, reference))
    return normalise_log_distances(distances, distances[: len(reference)], reference)


METHOD = ScoreDetector(
    key="knn",
    title="Nearest neighbours (kNN)",
    rule="kNN",
    use_when="Use it to find lonely rows when the groups are about equally dense.",
    source="Ramaswamy, Rastogi & Shim (2000)",
    reconstruction="The source ranks rows; the fence on the logarithm of the distance is ours.",
    params=(build_threshold_param("distance to its neighbours", 2.5), build_neighbours_param(20, low=1)),
    runs_every_step=True,
    score=compute_knn_scores,
)
