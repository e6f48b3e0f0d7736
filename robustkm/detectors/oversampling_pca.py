"""Oversampling PCA: how far duplicating a row would rotate the first principal component."""

import numpy as np

from robustkm.detectors.detector import ScoreDetector
from robustkm.detectors.score_scaling import (
    MIN_POSITIVE,
    Scorer,
    build_threshold_param,
    compute_held_out_scores,
    normalise_scores,
)
from robustkm.registry import MethodParameter
from robustkm.utils.arrays import FloatArray

_BISECTION_ITERATIONS = 60
_TRAIN_FRACTION = 0.95


def fit_rotation_scorer(rows: FloatArray, oversampling_ratio: float, update: str) -> Scorer:
    """Return a function that gives the angle by which each point rotates the first component.

    Each point is added to `rows` `oversampling_ratio * len(rows)` times. `update` is "online" or "exact".
    """
    mean = rows.mean(axis=0)
    _, singular_values, components = np.linalg.svd(rows - mean, full_matrices=False)
    variances = singular_values**2 / len(rows)

    def compute_angles(points: FloatArray) -> FloatArray:
        projections = (points - mean) @ components.T
        # With fewer rows than columns, the residual of a point lies in directions of zero variance.
        residual_norms = np.linalg.norm(points - mean - projections @ components, axis=1)
        projections, eigenvalues = np.column_stack([projections, residual_norms]), np.append(variances, 0.0)
        if update == "exact":
            return _compute_exact_angles(
                projections, eigenvalues[0] - eigenvalues, oversampling_ratio / (1 + oversampling_ratio)
            )
        weighted_projections = oversampling_ratio * np.abs(projections[:, 0])
        orthogonal_norms = np.linalg.norm(projections[:, 1:], axis=1)
        return np.arctan2(
            weighted_projections * orthogonal_norms, eigenvalues[0] + weighted_projections * np.abs(projections[:, 0])
        )

    return compute_angles


def _compute_exact_angles(projections: FloatArray, eigenvalue_gaps: FloatArray, weight: float) -> FloatArray:
    """Return the rotation of the first component under a rank-one update by each point.

    The update raises the largest eigenvalue by the root of the secular equation, which is found by bisection.
    """
    weighted_squares = weight * projections**2
    min_increase = np.maximum(weighted_squares[:, :1], MIN_POSITIVE)
    max_increase = np.maximum(weighted_squares.sum(axis=1, keepdims=True), MIN_POSITIVE)
    low, high = np.log(min_increase), np.log(max_increase)
    for _ in range(_BISECTION_ITERATIONS):
        midpoint = (low + high) / 2
        with np.errstate(over="ignore"):
            below_root = (weighted_squares / (np.exp(midpoint) + eigenvalue_gaps)).sum(axis=1, keepdims=True) > 1
        low, high = np.where(below_root, midpoint, low), np.where(below_root, high, midpoint)
    eigenvalue_increase = np.exp(high)
    rotated_component = projections * (eigenvalue_increase / (eigenvalue_increase + eigenvalue_gaps))
    angles = np.arctan2(np.linalg.norm(rotated_component[:, 1:], axis=1), np.abs(rotated_component[:, 0]))
    return np.where(eigenvalue_increase[:, 0] > 2 * MIN_POSITIVE, angles, 0.0)


def compute_oversampling_pca_scores(
    reference: FloatArray, queries: FloatArray, rng: np.random.Generator, copies: float, update: str
) -> FloatArray:
    """Score each row by its held-out rotation of the first principal component."""

    def fit_scorer(rows: FloatArray) -> Scorer:
        # A distant row would otherwise determine the first component.
        distances = np.linalg.norm(rows - np.median(rows, axis=0), axis=1)
        max_distance = np.quantile(distances, _TRAIN_FRACTION)
        return fit_rotation_scorer(rows[distances <= max_distance], copies, update)

    angles = compute_held_out_scores(fit_scorer, reference, queries)
    # The tangent grows with the square of a row's distance, and with `copies`.
    distances = np.sqrt(np.tan(angles) / copies)
    return normalise_scores(distances, distances[: len(reference)], min_iqr=0.01)


METHOD = ScoreDetector(
    key="oversampling-pca",
    title="Oversampling PCA",
    rule="oversampling PCA",
    use_when="Use it when the rows follow one trend; it misses outliers that lie along it.",
    source="Lee, Yeh & Wang (2013)",
    reconstruction="The closed forms, the fence on the angles, and scoring each row against rows "
    "that exclude it and the farthest twentieth, are ours.",
    params=(
        build_threshold_param("pull on the main direction", 2.5),
        MethodParameter(
            "copies",
            "Copies",
            0.1,
            "How many copies of a row are added, as a share of all the rows.",
            low=0.01,
            high=0.5,
            step=0.01,
        ),
        MethodParameter(
            "update",
            "Update",
            "online",
            "Online estimates the new direction in one step. Exact finds it in full, and is "
            "unsteady when the data has no clear main direction.",
            choices=("online", "exact"),
        ),
    ),
    score=compute_oversampling_pca_scores,
)
