"""IFKM_OD: initial centres that have frequent categories and are mutually dissimilar."""

import numpy as np
from scipy.spatial.distance import pdist, squareform

from robustkm.initialisers import outlier_aware
from robustkm.initialisers.base import Initialiser
from robustkm.utils.arrays import BoolArray, FloatArray, IntArray


def compute_partition_entropy(sizes: IntArray) -> float:
    """Return the Shannon entropy, in bits, of a partition into parts of `sizes`."""
    fractions = sizes / sizes.sum()
    return float(-np.sum(fractions * np.log2(fractions)))


def compute_partition_weights(codes: FloatArray) -> FloatArray:
    """Return each column's weight, from the partition entropy that is lost without it."""
    integer_codes = codes.astype(np.intp)
    return outlier_aware.compute_entropy_weights(
        codes.shape[1],
        lambda columns: compute_partition_entropy(outlier_aware.count_identical_rows(integer_codes[:, columns])),
    )


def compute_categorical_statistics(codes: FloatArray, weights: FloatArray) -> outlier_aware.RowStatistics | None:
    """Return row statistics under the weighted Hamming distance; None if all rows are equal."""
    pair_distances = pdist(codes, "hamming", w=weights)
    if not pair_distances.any():
        return None
    mismatch = squareform(pair_distances)
    density = 1 - mismatch.mean(axis=1)
    relative_distances = mismatch / pair_distances.mean()
    return outlier_aware.RowStatistics(
        relative_distances, density / density.max(), (relative_distances > 1).mean(axis=1)
    )


def initialise_ifkm_od(
    points: FloatArray, categorical: BoolArray, k: int, n_init: int, rng: np.random.Generator
) -> IntArray:
    """Return the row indices of one deterministic initialisation, of shape (1, k)."""
    statistics = compute_categorical_statistics(points, compute_partition_weights(points))
    return outlier_aware.select_typical_distant_rows(statistics, k)[None]


METHOD = Initialiser(
    key="ifkm-od",
    title="Outlier-aware, for categories (IFKM-OD)",
    use_when="Use it when every column is a category, to start clear of rows with rare answers.",
    source="After Z. Yang's thesis on initialisation by outlier detection",
    reconstruction=outlier_aware.RECONSTRUCTION,
    handles_categories=True,
    handles_numbers=False,
    default_n_init=1,
    max_rows=outlier_aware.MAX_ROWS,
    initialise=initialise_ifkm_od,
)
