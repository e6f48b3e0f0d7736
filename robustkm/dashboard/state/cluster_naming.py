"""User-given cluster names, stored with their rows so that they follow them across refits."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from robustkm.analysis.cluster_matching import compute_contingency_matrix, compute_jaccard_matrix
from robustkm.analysis.run import Run
from robustkm.utils.arrays import IntArray

_MAX_NAMINGS = 30
# Above a Jaccard similarity of 0.5, at most one cluster can match a named cluster.
_MATCH_JACCARD_THRESHOLD, _IDENTICAL_JACCARD_THRESHOLD = 0.5, 0.8


@dataclass(frozen=True, eq=False)
class ClusterNaming:
    """The labels and names of one result, recorded when the user named one of its clusters."""

    labels: NDArray[np.int16]  # for each table row; -1 if it is in no cluster
    names: tuple[str, ...]  # for each cluster; empty if the user gave none

    def remap_rows(self, new_indices: IntArray, row_count: int) -> ClusterNaming:
        """Return this naming for a table of `row_count` rows.

        `new_indices` holds the new index of each row, or -1 for a removed row.
        """
        labels = np.full(row_count, -1, np.int16)
        labels[new_indices[new_indices >= 0]] = self.labels[new_indices >= 0]
        return ClusterNaming(labels, self.names)


def append_naming(
    namings: tuple[ClusterNaming, ...], run: Run, names: tuple[str, ...], original_row_count: int
) -> tuple[ClusterNaming, ...]:
    """Return `namings` with `names` for the clusters of `run` appended.

    Injected rows, which follow the first `original_row_count` rows, are excluded.
    """
    labels = np.full(len(run.table.frame), -1, np.int16)
    labels[run.features.rows] = run.fit.labels
    labels = labels[:original_row_count]
    other_namings = [naming for naming in namings if not np.array_equal(naming.labels, labels)]
    return (*other_namings[-_MAX_NAMINGS:], ClusterNaming(labels, (*names, *[""] * run.fit.k)[: run.fit.k]))


def match_cluster_names(run: Run, namings: tuple[ClusterNaming, ...]) -> tuple[str, ...]:
    """Return the user-given name of each cluster of `run`, or an empty tuple if none has one.

    A cluster takes the latest name of nearly the same rows, or else that of the most similar named cluster.
    """
    matches = []
    for age, naming in enumerate(reversed(namings)):
        similarity = _compute_naming_similarity(run, naming)
        for cluster, named_cluster in np.argwhere(similarity > _MATCH_JACCARD_THRESHOLD).tolist():
            rank = -min(similarity[cluster, named_cluster], _IDENTICAL_JACCARD_THRESHOLD), age
            matches.append((rank, cluster, naming.names[named_cluster]))
    assigned_names: dict[int, str] = {}
    for _, cluster, name in sorted(matches):
        if not name or name.casefold() not in map(str.casefold, assigned_names.values()):
            assigned_names.setdefault(cluster, name)
    names = tuple(assigned_names.get(cluster, "") for cluster in range(run.fit.k))
    return names if any(names) else ()


def _compute_naming_similarity(run: Run, naming: ClusterNaming) -> NDArray[np.float64]:
    """Return the Jaccard similarities of the clusters of `run` and `naming` on their common rows.

    The shape is `(n_clusters, n_named_clusters)`.
    """
    original_mask = run.features.rows < len(naming.labels)  # injected rows come last
    named_labels = naming.labels[run.features.rows[original_mask]].astype(np.intp)
    return compute_jaccard_matrix(
        compute_contingency_matrix(run.fit.labels[original_mask], named_labels, run.fit.k, len(naming.names))
    )
