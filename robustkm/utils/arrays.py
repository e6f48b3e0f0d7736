"""Array type aliases, and helpers for chunking, sampling and matching cluster labels."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

type FloatArray = NDArray[np.float64]
type Float32Array = NDArray[np.float32]
type IntArray = NDArray[np.intp]
type BoolArray = NDArray[np.bool_]

EMPTY_INDICES: IntArray = np.empty(0, dtype=np.intp)


def iter_chunk_slices(n_samples: int, n_features: int, min_size: int = 64) -> Iterator[slice]:
    """Return slices over `n_samples` rows, each small enough to fit the CPU cache.

    A row holds `n_features` numbers, and a slice spans at least `min_size` rows.
    """
    chunk_size = max(min_size, 65_536 // max(n_features, 1))
    return (slice(start, start + chunk_size) for start in range(0, n_samples, chunk_size))


def transpose_in_chunks(values: FloatArray) -> FloatArray:
    """Return a contiguous transposed copy of `values`, of shape (n_features, n_samples).

    Copying in chunks of rows is several times faster than copying one column at a time.
    """
    columns = np.empty(values.shape[::-1])
    for chunk in iter_chunk_slices(*values.shape):
        columns[:, chunk] = values[chunk].T
    return columns


def subsample_rows(rows: IntArray, size: int, rng: np.random.Generator) -> IntArray:
    """Return at most `size` of `rows`, drawn without replacement, in their original order."""
    if len(rows) <= size:
        return rows
    return rows[np.sort(rng.choice(len(rows), size, replace=False, shuffle=False))]


def count_distinct_rows(values: FloatArray, rows: IntArray, max_count: int) -> int:
    """Return the number of distinct rows in `values[rows]`, capped at `max_count`."""
    strided_rows = rows[:: 1 + len(rows) // (4 * max_count)]
    if len({row.tobytes() for row in values[strided_rows] + 0.0}) >= max_count:
        return max_count
    count = 0
    while len(rows) and count < max_count:
        remaining_values = values[rows]
        equal_mask = np.isclose(remaining_values, remaining_values[0], rtol=0, atol=0, equal_nan=True)
        rows, count = rows[~equal_mask.all(axis=1)], count + 1
    return count


def split_indices_by_cluster(labels: IntArray, k: int) -> list[IntArray]:
    """Return the indices at which `labels` holds each label from 0 to `k` - 1."""
    order = np.argsort(labels.astype(np.int16), kind="stable")  # NumPy radix-sorts 16-bit integers.
    ends = np.cumsum(np.bincount(labels + 1, minlength=k + 1)).tolist()
    return [order[ends[cluster] : ends[cluster + 1]] for cluster in range(k)]


def draw_stratified_sample(labels: IntArray, size: int, rng: np.random.Generator) -> IntArray:
    """Return about `size` row indices, stratified by `labels` and skipping the label -1.

    Each cluster contributes at least ten rows, or all its rows if it has fewer.
    """
    fraction = size / max(int(np.count_nonzero(labels >= 0)), 1)
    cluster_samples = [
        subsample_rows(members, max(10, round(fraction * len(members))), rng)
        for members in split_indices_by_cluster(labels, max(int(labels.max()), 0) + 1)
    ]
    return np.sort(np.concatenate(cluster_samples))


def match_cluster_labels(labels: IntArray, other_labels: IntArray, k: int | None = None) -> IntArray:
    """Return the permutation whose entry i is the cluster of `labels` that matches cluster i.

    Cluster i is that of `other_labels`. Rows labelled -1 are ignored. Unmatched clusters take the remaining indices.
    """
    k = k or int(max(labels.max(), other_labels.max())) + 1
    valid_mask = (labels >= 0) & (other_labels >= 0) & (other_labels < k)
    contingency = np.bincount(other_labels[valid_mask] * k + labels[valid_mask], minlength=k * k).reshape(k, k)
    return np.asarray(linear_sum_assignment(contingency, maximize=True)[1])


def count_reassigned_rows(labels: IntArray, other_labels: IntArray) -> int:
    """Return how many rows change cluster after optimally matching the two labellings."""
    shape = labels.max() + 2, other_labels.max() + 2
    contingency = np.bincount((labels + 1) * shape[1] + other_labels + 1, minlength=np.prod(shape)).reshape(shape)
    return len(labels) - int(contingency[linear_sum_assignment(contingency, maximize=True)].sum())
