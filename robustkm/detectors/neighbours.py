"""The nearest-neighbour search shared by several detectors."""

from collections.abc import Iterator

import numpy as np
from sklearn.neighbors import NearestNeighbors

from robustkm.registry import MethodParameter
from robustkm.utils.arrays import FloatArray, IntArray

_MAX_CHUNK_ELEMENTS = 2**21


def build_neighbours_param(default: int, low: int) -> MethodParameter:
    """Return the `neighbours` option, with the given `default` and the minimum `low`."""
    help_text = "How many rows count as nearby. A clump of more outliers than this can hide itself."
    return MethodParameter("neighbours", "Neighbours", default, help_text, low=low, high=100)


def clip_neighbour_count(n_neighbours: int, reference: FloatArray) -> int:
    """Limit `n_neighbours` to half the rows of `reference`, or 3 if that is more.

    With nearly all rows as neighbours, every neighbourhood would include the outliers.
    """
    return min(n_neighbours, max(3, len(reference) // 2))


def iter_neighbourhoods(
    reference: FloatArray, queries: FloatArray, n_neighbours: int, elements_per_neighbour: int = 1
) -> Iterator[tuple[FloatArray, FloatArray, IntArray]]:
    """Yield chunks of rows, with the distances and indices of their nearest `reference` rows.

    `reference` comes first, as one chunk, and none of its rows is its own neighbour. `elements_per_neighbour` is the
    number of values that the caller stores for each neighbour.
    """
    search_algorithm = "kd_tree" if reference.shape[1] <= 3 else "brute"
    # The brute-force search loses precision on rows far from the origin.
    median = np.median(reference, axis=0)
    model = NearestNeighbors(n_neighbors=n_neighbours, algorithm=search_algorithm).fit(reference - median)
    distances, neighbour_indices = model.kneighbors()
    yield reference, distances, neighbour_indices
    chunk_size = max(1, _MAX_CHUNK_ELEMENTS // (n_neighbours * elements_per_neighbour))
    for start in range(0, len(queries), chunk_size):
        rows = queries[start : start + chunk_size]
        distances, neighbour_indices = model.kneighbors(rows - median)
        yield rows, distances, neighbour_indices
