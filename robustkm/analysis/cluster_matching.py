"""Matching of clusters between results, so that they keep their colours and names."""

from collections.abc import Sequence
from itertools import count

import numpy as np
from scipy.optimize import linear_sum_assignment

from robustkm.errors import InputError
from robustkm.utils.arrays import FloatArray, IntArray


def deduplicate_cluster_names(user_names: Sequence[str], suggested_names: Sequence[str]) -> tuple[str, ...]:
    """Return a unique name for each cluster: the user's, or else the suggested one.

    A duplicate gets a suffix such as "(2)", and `user_names` take priority. The comparison is case-insensitive, because
    a pivot table would merge names that differ only in case.
    """
    names, used_names = list(user_names), set()
    for cluster in sorted(range(len(user_names)), key=lambda cluster: not user_names[cluster]):
        stem = user_names[cluster] or suggested_names[cluster]
        candidates = (f"{stem} ({copy_number})" if copy_number > 1 else stem for copy_number in count(1))
        names[cluster] = next(name for name in candidates if name.casefold() not in used_names)
        used_names.add(names[cluster].casefold())
    return tuple(names)


def require_unique_name(names: Sequence[str], cluster: int, name: str) -> None:
    """Raise InputError if a cluster other than `cluster` is already called `name`."""
    for other_cluster, other_name in enumerate(names):
        if other_cluster != cluster and other_name.casefold() == name.strip().casefold():
            raise InputError(f"Group {other_cluster + 1} is already called “{other_name}”. Choose another name.")


def compute_contingency_matrix(labels: IntArray, other_labels: IntArray, k: int, other_k: int) -> IntArray:
    """Return the row count of each pair of clusters, shape (k, other_k).

    Rows labelled -1 in either labelling are ignored.
    """
    assigned_mask = (labels >= 0) & (other_labels >= 0)
    pair_codes = labels[assigned_mask] * other_k + other_labels[assigned_mask]
    return np.bincount(pair_codes, minlength=k * other_k).reshape(k, other_k)


def compute_jaccard_matrix(contingency: IntArray) -> FloatArray:
    """Return the Jaccard index of each pair of clusters in `contingency`.

    A cluster can have an index above 0.5 with at most one other cluster.
    """
    unions = contingency.sum(axis=1, keepdims=True) + contingency.sum(axis=0) - contingency
    return np.asarray(contingency / np.maximum(unions, 1))


def match_clusters(contingency: IntArray) -> dict[int, int]:
    """Return the one-to-one matching of clusters that keeps the most rows together."""
    row_indices, column_indices = linear_sum_assignment(contingency, maximize=True)
    return {int(a): int(b) for a, b in zip(row_indices, column_indices, strict=True) if contingency[a, b]}


def count_matched_rows(contingency: IntArray) -> int:
    """Return the number of rows that the best one-to-one matching keeps together."""
    return int(sum(contingency[pair] for pair in match_clusters(contingency).items()))


def assign_colours(assigned_colours: dict[int, int], k: int) -> tuple[int, ...]:
    """Return each cluster's palette index: from `assigned_colours`, or else the first unused."""
    unused_colours = (colour for colour in count() if colour not in assigned_colours.values())
    return tuple(
        assigned_colours[cluster] if cluster in assigned_colours else next(unused_colours) for cluster in range(k)
    )
