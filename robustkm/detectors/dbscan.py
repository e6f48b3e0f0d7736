"""Outlier scores from DBSCAN: the radius at which a row would stop being noise."""

import numpy as np

from robustkm.detectors.detector import ScoreDetector
from robustkm.detectors.neighbours import build_neighbours_param, clip_neighbour_count, iter_neighbourhoods
from robustkm.detectors.score_scaling import build_threshold_param, normalise_log_distances
from robustkm.utils.arrays import FloatArray


def compute_noise_radii(reference: FloatArray, queries: FloatArray, n_neighbours: int) -> tuple[FloatArray, FloatArray]:
    """Return each row's smallest non-noise radius, and the core distances of `reference`.

    A core row has `n_neighbours` other rows within the radius. One search thus gives the noise of DBSCAN at every
    radius.
    """
    core_distances, radii = np.empty(0), []
    for rows, distances, neighbour_indices in iter_neighbourhoods(reference, queries, n_neighbours):
        if rows is reference:
            core_distances = distances[:, -1]
        border_radii = np.maximum(distances, core_distances[neighbour_indices]).min(axis=1)
        radii.append(np.minimum(distances[:, -1], border_radii))
    return np.concatenate(radii), core_distances


def compute_dbscan_scores(
    reference: FloatArray, queries: FloatArray, rng: np.random.Generator, neighbours: int
) -> FloatArray:
    """Score each row by the logarithm of the smallest radius at which it is not noise."""
    radii, core_distances = compute_noise_radii(reference, queries, clip_neighbour_count(neighbours, reference))
    return normalise_log_distances(radii, core_distances, reference)


METHOD = ScoreDetector(
    key="dbscan",
    title="DBSCAN noise",
    rule="DBSCAN",
    use_when="Use it to find rows outside every dense region, sparing those on a region's edge.",
    source="Ester, Kriegel, Sander & Xu (1996)",
    reconstruction="Setting the radius by a fence on the neighbour distances is ours.",
    params=(build_threshold_param("distance to a dense region", 2.0), build_neighbours_param(20, low=1)),
    runs_every_step=True,
    score=compute_dbscan_scores,
)
