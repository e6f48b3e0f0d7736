"""IKM_OD: initial centres that lie in dense regions and are mutually distant."""

import numpy as np

from robustkm.initialisers import outlier_aware
from robustkm.initialisers.base import Initialiser
from robustkm.utils.arrays import BoolArray, FloatArray, IntArray


def compute_granular_combination_entropy(sizes: IntArray) -> float:
    """Return the combination entropy of a partition into `sizes`, times its Gini impurity."""
    n_samples = int(sizes.sum())
    fractions = sizes / n_samples
    combination = np.sum(fractions * (1 - sizes * (sizes - 1) / max(n_samples * (n_samples - 1), 1)))
    return float((1 - np.sum(fractions**2)) * combination)


def compute_combination_weights(points: FloatArray) -> FloatArray:
    """Return each column's weight, from the entropy of the quintile bins lost without it."""
    bin_edges = np.percentile(points, [20, 40, 60, 80], axis=0)
    quintiles = (points[:, None, :] >= bin_edges).sum(axis=1, dtype=np.int8)
    return outlier_aware.compute_entropy_weights(
        points.shape[1],
        lambda columns: compute_granular_combination_entropy(outlier_aware.count_identical_rows(quintiles[:, columns])),
    )


def initialise_ikm_od(
    points: FloatArray, categorical: BoolArray, k: int, n_init: int, rng: np.random.Generator
) -> IntArray:
    """Return the row indices of one deterministic initialisation, of shape (1, k)."""
    statistics = outlier_aware.compute_numeric_statistics(points, compute_combination_weights(points))
    return outlier_aware.select_typical_distant_rows(statistics, k)[None]


METHOD = Initialiser(
    key="ikm-od",
    title="Outlier-aware (IKM-OD)",
    use_when="Use it for one fixed start that stays clear of outliers.",
    source="After Z. Yang's thesis on initialisation by outlier detection",
    reconstruction=outlier_aware.RECONSTRUCTION,
    is_basic=True,
    default_n_init=1,
    max_rows=outlier_aware.MAX_ROWS,
    initialise=initialise_ikm_od,
)
