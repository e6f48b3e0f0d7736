"""CURE: agglomerative clustering with a few shrunken representatives per cluster.

The stages are sampling, partitioning, partial clustering, outlier elimination, merging and labelling.
"""

from dataclasses import dataclass
from math import ceil

import numpy as np
import pandas as pd

from robustkm.algorithms.algorithm import Algorithm
from robustkm.algorithms.helpers.distance_trimming import TIE_TOLERANCE
from robustkm.algorithms.helpers.landmarks import find_nearest_landmarks
from robustkm.algorithms.helpers.robust_scaling import build_robust_metric
from robustkm.algorithms.helpers.sampling import sample_with_k_distinct_rows
from robustkm.distances.pairwise import compute_squared_euclidean, scale_values
from robustkm.engine.postprocessing import build_fit_from_labels
from robustkm.engine.prefilter import apply_prefilter
from robustkm.engine.problem import ClusteringProblem
from robustkm.fit import Fit, OutlierEvidence
from robustkm.notes import Caution
from robustkm.registry import MethodParameter
from robustkm.utils.arrays import FloatArray, IntArray, split_indices_by_cluster
from robustkm.utils.quantiles import compute_quartiles

REPRESENTATIVES_TABLE = "representatives"
_PARTITION_STREAM = 21
_OUTER_FENCE_IQRS = 3


def select_scattered_points(members: FloatArray, max_points: int) -> IntArray:
    """Return the indices of up to `max_points` of `members`, by farthest-first traversal.

    The first is the member farthest from the mean.
    """
    if len(members) <= max_points:
        return np.arange(len(members))
    centred = members - members.mean(axis=0)
    squared_norms = np.einsum("ij,ij->i", centred, centred)
    selected_indices = [squared_norms.argmax()]
    squared_distances = np.full(len(members), np.inf)
    while len(selected_indices) < max_points:
        last_index = selected_indices[-1]
        np.minimum(
            squared_distances,
            squared_norms + squared_norms[last_index] - 2 * (centred @ centred[last_index]),
            out=squared_distances,
        )
        squared_distances[last_index] = -np.inf
        selected_indices.append(squared_distances.argmax())
    return np.array(selected_indices)


@dataclass(frozen=True)
class CureParameters:
    """The number of representatives per cluster, and how far they shrink towards its mean."""

    n_representatives: int
    shrink: float


class Agglomeration:
    """Agglomerative clustering of `points`, which merges the closest pair of clusters first.

    Each representative is a member moved towards the mean, and is stored at that member's index. Each cluster's nearest
    cluster is cached, which keeps the total cost quadratic.
    """

    def __init__(self, points: FloatArray, initial_clusters: list[IntArray], parameters: CureParameters) -> None:
        self.points, self.parameters = points, parameters
        self.members = dict(enumerate(initial_clusters))
        self.positions = points.copy()
        self.squared_norms = np.einsum("ij,ij->i", points, points)
        # A label past the last cluster marks a point that is not a representative.
        self.representative_labels = np.full(len(points), len(initial_clusters))
        self.squared_distances = np.full((len(initial_clusters), len(initial_clusters)), np.inf)
        if len(initial_clusters) == len(points) == sum(map(len, initial_clusters)):
            order = np.concatenate(initial_clusters)
            self.representative_labels[order] = np.arange(len(initial_clusters))
            self.squared_distances = compute_squared_euclidean(points[order], points[order])
            np.fill_diagonal(self.squared_distances, np.inf)
        else:
            for cluster in self.members:
                self._update_representatives(cluster)
        self.nearest_clusters = self.squared_distances.argmin(axis=1)
        self.nearest_distances = self.squared_distances.min(axis=1)

    def merge_clusters(self, n_clusters: int) -> None:
        """Merge the closest pair of clusters until at most `n_clusters` remain."""
        while len(self.members) > n_clusters:
            target = int(self.nearest_distances.argmin())
            absorbed = int(self.nearest_clusters[target])
            self.members[target] = np.concatenate([self.members[target], self.members[absorbed]])
            self._remove_cluster(absorbed)
            squared_distances = self._update_representatives(target)
            closer_mask = squared_distances <= self.nearest_distances
            stale_mask = ~closer_mask & ((self.nearest_clusters == target) | (self.nearest_clusters == absorbed))
            self.nearest_clusters[closer_mask] = target
            self.nearest_distances[closer_mask] = squared_distances[closer_mask]
            self._update_nearest_clusters(np.flatnonzero(stale_mask))

    def eliminate_small_clusters(self, min_size: int, min_clusters: int) -> None:
        """Drop clusters with fewer than `min_size` members, but keep at least `min_clusters`.

        The smallest are dropped first; among equal sizes, the most isolated.
        """
        order = sorted(self.members, key=lambda c: (len(self.members[c]), -self.nearest_distances[c]))
        for cluster in order[: max(len(order) - min_clusters, 0)]:
            if len(self.members[cluster]) < min_size:
                self._remove_cluster(cluster)
        self._update_nearest_clusters(np.array(list(self.members)))

    def get_representatives(self) -> tuple[FloatArray, IntArray, IntArray]:
        """Return the representatives' positions, zero-based cluster labels and point indices."""
        source_indices = np.flatnonzero(self.representative_labels < len(self.squared_distances))
        labels = np.unique(self.representative_labels[source_indices], return_inverse=True)[1]
        return self.positions[source_indices], labels, source_indices

    def _update_representatives(self, cluster: int) -> FloatArray:
        """Select the representatives of `cluster`; store and return its squared distances.

        The result has one entry for each cluster, and is infinite for `cluster` itself.
        """
        members = self.members[cluster]
        points = self.points[members]
        selected_indices = select_scattered_points(points, self.parameters.n_representatives)
        positions = points[selected_indices] + self.parameters.shrink * (points.mean(axis=0) - points[selected_indices])
        squared_norms = np.einsum("ij,ij->i", positions, positions)
        source_indices = members[selected_indices]
        self.representative_labels[members] = len(self.squared_distances)
        self.representative_labels[source_indices] = cluster
        self.positions[source_indices] = positions
        self.squared_norms[source_indices] = squared_norms
        partial_distances = (-2 * positions) @ self.positions.T + squared_norms[:, None]
        point_distances = partial_distances.min(axis=0) + self.squared_norms
        squared_distances = np.full(len(self.squared_distances) + 1, np.inf)
        np.minimum.at(squared_distances, self.representative_labels, np.maximum(point_distances, 0))
        squared_distances[cluster] = np.inf
        self.squared_distances[cluster] = self.squared_distances[:, cluster] = squared_distances[:-1]
        return squared_distances[:-1]

    def _remove_cluster(self, cluster: int) -> None:
        self.representative_labels[self.members.pop(cluster)] = len(self.squared_distances)
        self.squared_distances[:, cluster] = self.nearest_distances[cluster] = np.inf

    def _update_nearest_clusters(self, clusters: IntArray) -> None:
        self.nearest_clusters[clusters] = self.squared_distances[clusters].argmin(axis=1)
        self.nearest_distances[clusters] = self.squared_distances[clusters, self.nearest_clusters[clusters]]


def agglomerate_partitions(
    sample: FloatArray,
    partition_indices: list[IntArray],
    k: int,
    parameters: CureParameters,
    reduction: int,
    eliminate: bool,
) -> Agglomeration:
    """Merge within each partition, pool the partial clusters, and merge them down to `k`."""
    partial_clusters = []
    for partition in partition_indices:
        agglomeration = Agglomeration(sample[partition], list(np.arange(len(partition))[:, None]), parameters)
        agglomeration.merge_clusters(max(k, ceil(len(partition) / reduction)))
        partial_clusters += [partition[members] for members in agglomeration.members.values()]
    agglomeration = Agglomeration(sample, partial_clusters, parameters)
    if eliminate:
        # Outliers merge late, so they are the clusters that are still small at these two values of `n_clusters`.
        for n_clusters, min_size in ((len(sample) // 3, 3), (3 * k, max(3, ceil(len(sample) / 100)))):
            agglomeration.merge_clusters(max(n_clusters, k))
            agglomeration.eliminate_small_clusters(min_size, min_clusters=k)
    agglomeration.merge_clusters(k)
    return agglomeration


def _find_outlier_rows(problem: ClusteringProblem, labels: IntArray, distances: FloatArray) -> OutlierEvidence:
    """Return the rows beyond the outer fence of their cluster's distances to representatives."""
    limits = np.full(len(labels), np.inf)
    for members in split_indices_by_cluster(labels[problem.rows], int(labels.max()) + 1):
        rows = problem.rows[members]
        q1, _, q3 = compute_quartiles(distances[rows])
        if q3 - q1 > 1e-6 * q3:
            limits[rows] = (q3 + _OUTER_FENCE_IQRS * (q3 - q1)) * (1 + TIE_TOLERANCE)
    outlier_indices = np.flatnonzero(distances > limits)
    return OutlierEvidence.from_scores("CURE", outlier_indices, distances[outlier_indices], limits[outlier_indices])


def fit_cure(
    problem: ClusteringProblem,
    representatives: int,
    shrink: float,
    sample: int,
    partitions: int,
    reduction: int,
    eliminate: bool,
) -> Fit:
    """Fit CURE on at most about `sample` rows, and label each row by its nearest representative."""
    settings = problem.settings
    problem.require_distinct_rows()
    if settings.screen:
        problem = apply_prefilter(problem)
        problem.require_distinct_rows()
    metric = build_robust_metric(problem)
    scaled = scale_values(metric, problem.values)
    rows = sample_with_k_distinct_rows(problem, sample)
    if len(rows) < len(problem.rows):
        problem = problem.add_notes(
            f"The clusters were grown on a random sample of {len(rows):,} rows. Every row then "
            "joined the cluster of its nearest representative."
        )

    problem.report_progress("Merging clusters")
    permutation = problem.create_rng(_PARTITION_STREAM).permutation(len(rows))
    partition_indices = [np.sort(partition) for partition in np.array_split(permutation, min(partitions, len(rows)))]
    parameters = CureParameters(representatives, shrink)
    agglomeration = agglomerate_partitions(scaled[rows], partition_indices, problem.k, parameters, reduction, eliminate)
    positions, representative_labels, source_indices = agglomeration.get_representatives()

    problem.report_progress("Labelling every row")
    nearest_indices, distances = find_nearest_landmarks(scaled, positions)
    # Drop a cluster if all its rows are nearer to the representatives of other clusters.
    nonempty_clusters = np.unique(representative_labels[nearest_indices[problem.rows]])
    if len(nonempty_clusters) < problem.k:
        problem = problem.add_notes(
            Caution(f"Only {len(nonempty_clusters)} of CURE's {problem.k} clusters won any row.")
        )
        retained_mask = np.isin(representative_labels, nonempty_clusters)
        positions, source_indices = positions[retained_mask], source_indices[retained_mask]
        representative_labels = nonempty_clusters.searchsorted(representative_labels[retained_mask])
        nearest_indices, distances = find_nearest_landmarks(scaled, positions)
    labels = representative_labels[nearest_indices]
    # Columns are named by index, because a user's column may be called "cluster".
    table = pd.DataFrame(positions * metric.scale + metric.offset).add_prefix("column ")
    return build_fit_from_labels(
        problem,
        labels,
        metric,
        flagged=(_find_outlier_rows(problem, labels, distances),),
        tables={REPRESENTATIVES_TABLE: table.assign(row=rows[source_indices], cluster=representative_labels)},
    )


METHOD = Algorithm(
    key="cure",
    title="CURE",
    use_when="Use it for a known number of groups that are long, or unequal in size.",
    source="Guha, Rastogi & Shim (1998)",
    reconstruction="The size limits of the second elimination and the outlier flag are ours.",
    params=(
        MethodParameter(
            "representatives",
            "Representatives per cluster",
            10,
            "How many points trace each cluster's outline. More follow a curve better.",
            low=1,
            high=50,
        ),
        MethodParameter(
            "shrink",
            "Shrinking",
            0.3,
            "How far the representatives move towards their cluster's mean. Less follows curved "
            "shapes; more resists noise.",
            low=0.0,
            high=1.0,
            step=0.05,
        ),
        MethodParameter(
            "sample",
            "Rows in the sample",
            2500,
            "The clusters are grown on this many rows, drawn at random.",
            low=50,
            high=5000,
            step=50,
        ),
        MethodParameter(
            "partitions",
            "Partitions",
            1,
            "The sample is split into this many parts, each merged on its own at first.",
            low=1,
            high=10,
        ),
        MethodParameter(
            "reduction",
            "Rows per partial cluster",
            3,
            "The parts are pooled when their clusters hold this many rows on average.",
            low=2,
            high=10,
        ),
        MethodParameter(
            "eliminate",
            "Eliminate slow-growing clusters",
            True,
            "Twice on the way, drop the clusters that are still tiny. Without this, outliers "
            "end up as clusters of their own.",
        ),
    ),
    assumes_convex_clusters=False,
    controls=frozenset({"k", "screen"}),
    fit=fit_cure,
)
