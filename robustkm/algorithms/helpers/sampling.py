"""Row sampling for algorithms of quadratic cost."""

import numpy as np

from robustkm.engine.problem import ClusteringProblem
from robustkm.utils.arrays import IntArray, count_distinct_rows, subsample_rows

SAMPLE_STREAM = 20


def sample_with_k_distinct_rows(problem: ClusteringProblem, n_samples: int) -> IntArray:
    """Return a random sample of about `n_samples` active rows, at least K of them distinct."""
    k = problem.k
    sample = subsample_rows(problem.rows, n_samples, problem.create_rng(SAMPLE_STREAM))
    if count_distinct_rows(problem.values, sample, k) < k:
        distinct_indices = np.unique(problem.values[problem.rows], axis=0, return_index=True)[1]
        sample = np.union1d(sample, problem.rows[distinct_indices[:k]])
    return sample
