"""FastABOD: the angles from an outlier to pairs of other rows have a low variance."""

import numpy as np

from robustkm.detectors.detector import ScoreDetector
from robustkm.detectors.neighbours import build_neighbours_param, clip_neighbour_count, iter_neighbourhoods
from robustkm.detectors.score_scaling import MIN_POSITIVE, build_threshold_param, normalise_log_distances
from robustkm.utils.arrays import FloatArray, IntArray, iter_chunk_slices


def compute_angle_factors(reference: FloatArray, queries: FloatArray, n_neighbours: int) -> FloatArray:
    """Return the angle-based outlier factor (ABOF) of each row over its nearest neighbours.

    A low factor indicates an outlier. The factor is infinite if there are too few valid pairs.
    """
    elements_per_neighbour = max(n_neighbours, reference.shape[1])
    return np.concatenate(
        [
            _compute_chunk_factors(rows[chunk], reference, neighbour_indices[chunk])
            for rows, _, neighbour_indices in iter_neighbourhoods(reference, queries, n_neighbours)
            for chunk in iter_chunk_slices(len(rows), n_neighbours * elements_per_neighbour)
        ]
    )


def _compute_chunk_factors(rows: FloatArray, reference: FloatArray, neighbour_indices: IntArray) -> FloatArray:
    differences = reference[neighbour_indices] - rows[:, None]
    norms = np.linalg.norm(differences, axis=2)
    # Work in units of the largest norm, so that no power of a norm overflows.
    max_norm = np.maximum(norms.max(axis=1), MIN_POSITIVE)[:, None]
    valid_mask = norms > 1e-12 * max_norm
    inverse_norms = np.divide(max_norm, norms, out=np.zeros_like(norms), where=valid_mask)
    scaled_differences = differences * (inverse_norms**2 / max_norm)[..., None]
    first, second = np.triu_indices(neighbour_indices.shape[1], 1)
    dot_products = (scaled_differences @ scaled_differences.transpose(0, 2, 1))[:, first, second]
    weights = inverse_norms[:, first] * inverse_norms[:, second]
    weights /= np.maximum(weights.sum(axis=1, keepdims=True), MIN_POSITIVE)
    dot_products -= (weights * dot_products).sum(axis=1, keepdims=True)
    with np.errstate(over="ignore", divide="ignore", invalid="ignore"):
        factors = (weights * dot_products**2).sum(axis=1) / max_norm[:, 0] ** 4
    return np.where((valid_mask.sum(axis=1) >= 3) & ~np.isnan(factors), factors, np.inf)


def compute_abod_scores(
    reference: FloatArray, queries: FloatArray, rng: np.random.Generator, neighbours: int
) -> FloatArray:
    """Score each row by its ABOF, converted to the logarithm of a distance."""
    factors = compute_angle_factors(reference, queries, clip_neighbour_count(neighbours, reference))
    distances = np.maximum(factors, MIN_POSITIVE) ** -0.25  # ABOF decreases with the fourth power of distance.
    return normalise_log_distances(distances, distances[: len(reference)], reference)


METHOD = ScoreDetector(
    key="abod",
    title="Angle-based (ABOD)",
    rule="ABOD",
    use_when="Use it with many columns, where angles tell more than distances.",
    source="FastABOD of Kriegel, Schubert & Zimek (2008)",
    reconstruction="The source ranks rows; the fence on the logarithm of the factor is ours.",
    params=(build_threshold_param("narrowness of view", 2.0), build_neighbours_param(20, low=3)),
    score=compute_abod_scores,
)
