"""The test of combinations, which the cell check replaced. Models of version 3 store it, and still flag by it."""

import numpy as np

from robustkm.fit import OutlierEvidence
from robustkm.utils.arrays import FloatArray, IntArray, iter_chunk_slices

COMBINATION_RULE = "the model's test of combinations"


def find_combination_outliers(
    values: FloatArray, labels: IntArray, means: FloatArray, weights: FloatArray
) -> OutlierEvidence:
    """Return the rows in which an entry of `weights[label] @ (row - means[label])` is outside [-1, 1].

    A row is exempt if it is well within the limits of another cluster. A cluster without a test has weights of 0.
    """
    outlier_mask = np.zeros(len(values), dtype=bool)
    for chunk in iter_chunk_slices(len(values), means.size):
        excess = np.abs(np.einsum("kij,nkj->nki", weights, values[chunk, None] - means)).max(axis=2)
        fits_any_cluster = ((excess < 0.5) & weights.any(axis=(1, 2))).any(axis=1)
        outlier_mask[chunk] = (excess[np.arange(len(excess)), labels[chunk]] > 1) & ~fits_any_cluster
    return OutlierEvidence.from_rows(COMBINATION_RULE, np.flatnonzero(outlier_mask))
