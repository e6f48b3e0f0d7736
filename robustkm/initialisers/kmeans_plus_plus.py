"""Greedy k-means++: each centre is the best of several candidates drawn by D² sampling."""

import numpy as np

from robustkm.initialisers.base import Initialiser
from robustkm.initialisers.multistart import MultiStartKMeans
from robustkm.utils.arrays import BoolArray, FloatArray, IntArray


def initialise_kmeans_plusplus(
    points: FloatArray, categorical: BoolArray, k: int, n_init: int, rng: np.random.Generator
) -> IntArray:
    """Return the row indices of `n_init` k-means++ initialisations, of shape (n_init, k)."""
    return MultiStartKMeans(points).kmeans_plusplus(k, n_init, rng)


METHOD = Initialiser(
    key="k-means++",
    title="Spread out (k-means++)",
    use_when="Use it to start far apart, though unscreened outliers attract it.",
    source="Arthur & Vassilvitskii (2007)",
    is_basic=True,
    initialise=initialise_kmeans_plusplus,
)
