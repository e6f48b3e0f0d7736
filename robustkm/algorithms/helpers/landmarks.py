"""Nearest-neighbour search among landmarks: points whose cluster labels are known."""

import numpy as np
from sklearn.neighbors import NearestNeighbors

from robustkm.utils.arrays import FloatArray, IntArray

_MAX_KD_TREE_FEATURES = 6  # With more features than this, a brute-force search is faster.


def select_search_algorithm(landmarks: FloatArray) -> str:
    """Return the name of scikit-learn's faster neighbour search for `landmarks`."""
    return "kd_tree" if landmarks.shape[1] <= _MAX_KD_TREE_FEATURES else "brute"


def find_nearest_landmarks(scaled: FloatArray, landmarks: FloatArray) -> tuple[IntArray, FloatArray]:
    """Return the index of, and distance to, the nearest landmark of each row of `scaled`."""
    if not len(scaled):
        return np.empty(0, dtype=np.intp), np.empty(0)
    search = NearestNeighbors(algorithm=select_search_algorithm(landmarks)).fit(landmarks)
    distances, indices = search.kneighbors(scaled, 1)
    return indices[:, 0], distances[:, 0]
