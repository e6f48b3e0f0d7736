"""Entropy weights, typicality and centre selection for the outlier-aware initialisers.

A reconstruction after Z. Yang's thesis, whose abstracts name these components without formulas.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import pdist, squareform

from robustkm.utils.arrays import FloatArray, IntArray

MAX_ROWS = 2000  # the cost is quadratic in the number of rows
RECONSTRUCTION = "The source names the ingredients and gives no formulas; these are ours."


@dataclass(frozen=True)
class RowStatistics:
    """Pairwise distances and densities of the rows, on one set of columns."""

    relative_distances: FloatArray  # (n_samples, n_samples), divided by the typical distance
    density: FloatArray  # normalised to a maximum of 1
    remoteness: FloatArray  # the fraction of rows farther away than the typical distance


def compute_entropy_weights(n_features: int, entropy: Callable[[list[int]], float]) -> FloatArray:
    """Return column weights that sum to 1 and grow with the `entropy` lost without the column."""
    all_columns = list(range(n_features))
    total_entropy = entropy(all_columns)
    if n_features == 1 or total_entropy == 0:
        return np.full(n_features, 1 / n_features)
    reduced_entropies = np.array([entropy(all_columns[:j] + all_columns[j + 1 :]) for j in all_columns])
    weights = 1 + (total_entropy - reduced_entropies) / total_entropy
    return weights / weights.sum()


def count_identical_rows(codes: NDArray[np.integer]) -> IntArray:
    """Return the number of occurrences of each distinct row of `codes`."""
    rows = np.ascontiguousarray(codes)
    return np.unique(rows.view(f"V{rows.strides[0]}"), return_counts=True)[1]


def compute_numeric_statistics(points: FloatArray, weights: FloatArray) -> RowStatistics | None:
    """Return row statistics under the weighted Euclidean distance; None if all rows are equal."""
    pair_distances = pdist(points * np.sqrt(weights))
    if not pair_distances.any():
        return None
    bandwidth, median_distance = np.percentile(pair_distances[pair_distances > 0], [10, 50])
    density = squareform(np.exp(-((pair_distances / bandwidth) ** 2))).sum(axis=1)
    relative_distances = squareform(pair_distances / median_distance)
    return RowStatistics(relative_distances, density / density.max(), (relative_distances > 1).mean(axis=1))


def select_typical_distant_rows(statistics: RowStatistics | None, k: int) -> IntArray:
    """Return `k` row indices: the most typical row, then typical rows far from those selected.

    The least typical 10% of rows are used only if no other distinct row remains.
    """
    if statistics is None:  # all rows are equal
        return np.zeros(k, np.intp)
    typicality = statistics.density * (1 - statistics.remoteness / 2)
    typicality[typicality < np.percentile(typicality, 10)] = 0
    selected_rows = [int(typicality.argmax())]
    while len(selected_rows) < k:
        min_distances = statistics.relative_distances[selected_rows].min(axis=0)
        scores = typicality * min_distances**2
        selected_rows.append(int((scores if scores.any() else min_distances).argmax()))
    return np.array(selected_rows)
