"""Forgy initialisation: rows drawn uniformly at random."""

import numpy as np

from robustkm.initialisers.base import Initialiser
from robustkm.utils.arrays import BoolArray, FloatArray, IntArray


def initialise_random_rows(
    points: FloatArray, categorical: BoolArray, k: int, n_init: int, rng: np.random.Generator
) -> IntArray:
    """Return the indices of `k` distinct random rows per run, of shape (n_init, k)."""
    init_indices = np.array([rng.choice(len(points), k, replace=False) for _ in range(n_init)])
    for centre_indices in init_indices:
        if len({row.tobytes() for row in points[centre_indices]}) < k:
            shuffled = rng.permutation(len(points))
            first_occurrences = np.sort(np.unique(points[shuffled], axis=0, return_index=True)[1])[:k]
            centre_indices[: len(first_occurrences)] = shuffled[first_occurrences]
    return init_indices


METHOD = Initialiser(
    key="random",
    title="Random rows",
    use_when="Use it to watch centres travel a long way, and sometimes settle badly.",
    source="Forgy (1965)",
    is_basic=True,
    handles_categories=True,
    initialise=initialise_random_rows,
)
