"""IKP_OD: outlier-aware initialisation for mixed numeric and categorical columns."""

import numpy as np

from robustkm.initialisers import outlier_aware
from robustkm.initialisers.base import Initialiser
from robustkm.initialisers.ifkm_od import compute_categorical_statistics
from robustkm.initialisers.outlier_aware import RowStatistics
from robustkm.utils.arrays import BoolArray, FloatArray, IntArray

_NEIGHBOURHOOD_RADIUS = 0.15  # as a fraction of a column's range from its 5th to its 95th percentile


def compute_granular_neighbourhood_entropy(neighbour_fractions: FloatArray) -> float:
    """Return the granular neighbourhood entropy of a table.

    `neighbour_fractions` holds the fraction of all rows in each row's neighbourhood, including itself.
    """
    return float((1 - neighbour_fractions.mean()) * -np.log2(neighbour_fractions).mean())


def compute_neighbourhood_weights(points: FloatArray, categorical: BoolArray) -> FloatArray:
    """Return each column's weight, from the neighbourhood entropy that is lost without it."""
    n_samples, n_features = points.shape
    low, high = np.percentile(points, [5, 95], axis=0)
    radii = np.where(categorical, 0.0, _NEIGHBOURHOOD_RADIUS * (high - low))

    # Omitting one column creates new neighbours only among pairs that no second column separates.
    first, second = np.triu_indices(n_samples, 1)
    separating_column = np.full(len(first), -1)
    for column, values in enumerate(np.ascontiguousarray(points.T)):
        is_separated = np.abs(values[first] - values[second]) > radii[column]
        remaining_pairs = np.flatnonzero(~is_separated | (separating_column < 0))
        first, second = first[remaining_pairs], second[remaining_pairs]
        separating_column = np.where(is_separated[remaining_pairs], column, separating_column[remaining_pairs])

    def compute_entropy(columns: list[int]) -> float:
        is_neighbour = ~np.isin(separating_column, columns)
        neighbour_counts = np.bincount(np.append(first[is_neighbour], second[is_neighbour]), minlength=n_samples)
        return compute_granular_neighbourhood_entropy((1 + neighbour_counts) / n_samples)

    return outlier_aware.compute_entropy_weights(n_features, compute_entropy)


def compute_mixed_statistics(points: FloatArray, categorical: BoolArray) -> RowStatistics | None:
    """Return the numeric and categorical row statistics, averaged by total column weight."""
    weights = compute_neighbourhood_weights(points, categorical)
    weighted_statistics = []
    for columns, compute_statistics in (
        (~categorical, outlier_aware.compute_numeric_statistics),
        (categorical, compute_categorical_statistics),
    ):
        total_weight = weights[columns].sum()
        if total_weight > 0 and (statistics := compute_statistics(points[:, columns], weights[columns] / total_weight)):
            weighted_statistics.append((total_weight, statistics))
    if len(weighted_statistics) < 2:
        return weighted_statistics[0][1] if weighted_statistics else None
    (numeric_weight, numeric_statistics), (categorical_weight, categorical_statistics) = weighted_statistics
    return RowStatistics(
        numeric_weight * numeric_statistics.relative_distances
        + categorical_weight * categorical_statistics.relative_distances,
        # A geometric mean, so that frequent categories cannot compensate for an extreme number.
        numeric_statistics.density**numeric_weight * categorical_statistics.density**categorical_weight,
        numeric_weight * numeric_statistics.remoteness + categorical_weight * categorical_statistics.remoteness,
    )


def initialise_ikp_od(
    points: FloatArray, categorical: BoolArray, k: int, n_init: int, rng: np.random.Generator
) -> IntArray:
    """Return the row indices of one deterministic initialisation, of shape (1, k)."""
    statistics = compute_mixed_statistics(points, categorical)
    return outlier_aware.select_typical_distant_rows(statistics, k)[None]


METHOD = Initialiser(
    key="ikp-od",
    title="Outlier-aware, for mixed columns (IKP-OD)",
    use_when="Use it on numbers and categories together, for a fixed start clear of outliers.",
    source="After Z. Yang's thesis, and Yang, Jiang, Yu & Du (2023)",
    reconstruction=outlier_aware.RECONSTRUCTION,
    handles_categories=True,
    default_n_init=1,
    max_rows=outlier_aware.MAX_ROWS,
    initialise=initialise_ikp_od,
)
