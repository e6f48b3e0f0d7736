"""Lloyd's algorithm, with outlier flagging between the assignment and update steps."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from robustkm.distances.pairwise import find_nearest_centres
from robustkm.fit import Fences, Metric, OutlierEvidence, Phase, Step, StopReason
from robustkm.utils.arrays import EMPTY_INDICES, BoolArray, FloatArray, IntArray, iter_chunk_slices


@dataclass(frozen=True, eq=False)
class Assignment:
    """The active rows sorted by cluster, so that each cluster is one contiguous slice."""

    metric: Metric
    centres: FloatArray
    labels: IntArray  # of the assigned rows, in their input order
    rows: IntArray  # indices into `Features`, sorted by cluster
    columns: FloatArray  # the values of `rows`, of shape (n_features, n_samples); NaN means missing
    squared_distances: FloatArray  # from each of `rows` to its centre
    sizes: IntArray

    @staticmethod
    def from_centres(values: FloatArray, rows: IntArray, centres: FloatArray, metric: Metric) -> Assignment:
        """Assign `values[rows]` to the nearest of `centres`.

        The rows are not copied first if they are most of a large matrix.
        """
        if 2 * len(rows) > len(values) > 50_000:
            labels, squared_distances = find_nearest_centres(metric, values, centres)
            labels, squared_distances = labels[rows], squared_distances[rows]
        else:
            labels, squared_distances = find_nearest_centres(metric, values.take(rows, axis=0), centres)
        return Assignment.from_labels(values, rows, centres, metric, labels, squared_distances)

    @staticmethod
    def from_labels(
        values: FloatArray,
        rows: IntArray,
        centres: FloatArray,
        metric: Metric,
        labels: IntArray,
        squared_distances: FloatArray,
    ) -> Assignment:
        """Return the assignment of `values[rows]` with precomputed labels and distances."""
        order = labels.astype(np.int16).argsort(kind="stable")  # NumPy radix-sorts 16-bit integers.
        sorted_rows = rows[order]
        columns = np.empty((values.shape[1], len(rows)))
        for chunk in iter_chunk_slices(len(rows), values.shape[1]):
            columns[:, chunk] = values.take(sorted_rows[chunk], axis=0).T
        sizes = np.bincount(labels, minlength=len(centres))
        return Assignment(metric, centres, labels, sorted_rows, columns, squared_distances[order], sizes)

    @cached_property
    def cluster_slices(self) -> list[slice]:
        ends = self.sizes.cumsum().tolist()
        return [slice(start, end) for start, end in zip([0, *ends], ends, strict=False)]

    @cached_property
    def sorted_labels(self) -> IntArray:
        """The cluster label of each of `rows`."""
        return np.arange(len(self.sizes)).repeat(self.sizes)

    def compute_inertia(self, outlier_indices: IntArray) -> float:
        """Return the sum of `squared_distances` without the entries at `outlier_indices`."""
        distances = self.squared_distances
        return float((np.delete(distances, outlier_indices) if len(outlier_indices) else distances).sum())


@dataclass(frozen=True, eq=False)
class OutlierFlags:
    """The result of an `OutlierRule`. The evidence's rows are indices into `Assignment.rows`."""

    row_outliers: OutlierEvidence | None = None
    cellwise_outliers: OutlierEvidence | None = None
    fences: Fences | None = None

    @property
    def outlier_indices(self) -> IntArray:
        return self.row_outliers.rows if self.row_outliers else EMPTY_INDICES

    @property
    def cellwise_outlier_count(self) -> int:
        return len(self.cellwise_outliers.rows) if self.cellwise_outliers else 0


type OutlierRule = Callable[[Assignment], OutlierFlags]


def flag_no_outliers(assignment: Assignment) -> OutlierFlags:
    """Return empty flags. This is the `OutlierRule` of plain K-Means."""
    return OutlierFlags()


def compute_inlier_cell_mask(assignment: Assignment, outlier_flags: OutlierFlags) -> BoolArray:
    """Return which cells contribute to their centre, of shape (n_features, n_samples)."""
    mask = ~np.isnan(assignment.columns)
    mask[:, outlier_flags.outlier_indices] = False
    if outlier_flags.cellwise_outliers:
        mask[outlier_flags.cellwise_outliers.columns, outlier_flags.cellwise_outliers.rows] = False
    return mask


def update_centres(assignment: Assignment, outlier_flags: OutlierFlags) -> tuple[FloatArray, tuple[int, ...]]:
    """Return the updated centres, and the empty clusters whose centres were relocated."""
    mask, centres, empty_clusters = compute_inlier_cell_mask(assignment, outlier_flags), assignment.centres.copy(), []
    for cluster, cluster_slice in enumerate(assignment.cluster_slices):
        values, cluster_mask = assignment.columns[:, cluster_slice], mask[:, cluster_slice]
        if not (counts := np.count_nonzero(cluster_mask, axis=1)).any():
            empty_clusters.append(cluster)
        sums = np.where(cluster_mask, values, 0).sum(axis=1)
        np.divide(sums, counts, out=centres[cluster], where=counts > 0)
        for column in assignment.metric.categorical:
            if len(codes := values[column, cluster_mask[column]]):
                centres[cluster, column] = np.bincount(codes.astype(np.intp)).argmax()
    if empty_clusters:
        unflagged = (mask | np.isnan(assignment.columns)).all(axis=0)
        inlier_distances = np.where(unflagged, assignment.squared_distances, 0)
        _relocate_empty_clusters(centres, empty_clusters, assignment, inlier_distances)
    return centres, tuple(empty_clusters)


def _relocate_empty_clusters(
    centres: FloatArray, empty_clusters: list[int], assignment: Assignment, squared_distances: FloatArray
) -> None:
    """Move each empty centre to the farthest inlier of the cluster with the highest inertia."""
    for cluster in empty_clusters:
        if not squared_distances.any():
            return
        donor_cluster = np.bincount(assignment.sorted_labels, squared_distances).argmax()
        cluster_slice = assignment.cluster_slices[donor_cluster]
        row_index = cluster_slice.start + squared_distances[cluster_slice].argmax()
        row = assignment.columns[:, row_index]
        centres[cluster] = np.where(np.isnan(row), centres[donor_cluster], row)
        squared_distances[row_index] = squared_distances[(assignment.columns == row[:, None]).all(axis=0)] = 0


@dataclass(frozen=True, eq=False)
class LloydResult:
    """The steps of one run, its stop reason, and its last assignment and outlier flags."""

    steps: tuple[Step, ...]
    stop_reason: StopReason
    assignment: Assignment
    outlier_flags: OutlierFlags
    notes: tuple[str, ...] = ()

    @property
    def centres(self) -> FloatArray:
        return self.steps[-1].centres_after


def run_lloyd(
    values: FloatArray,
    rows: IntArray,
    centres: FloatArray,
    metric: Metric,
    rule: OutlierRule,
    *,
    max_iter: int,
    phase: Phase = "iterations",
    labels: IntArray | None = None,
    min_reassigned: int = 0,
) -> LloydResult:
    """Cluster `values[rows]` from `centres`, applying the outlier `rule` in every iteration.

    The run has converged when no centre moves, or when fewer than `min_reassigned` rows change cluster. With flagging
    the inertia need not decrease monotonically, so the run also stops when the centres repeat. Pass the current
    `labels` to continue an earlier run.
    """
    steps = []
    visited_centres = {centres.tobytes()}
    stop_reason: StopReason = "step limit"
    for _ in range(max_iter):
        assignment = Assignment.from_centres(values, rows, centres, metric)
        outlier_flags = rule(assignment)
        new_centres, relocated_clusters = update_centres(assignment, outlier_flags)
        reassigned_count = len(rows) if labels is None else np.count_nonzero(assignment.labels != labels)
        outlier_indices = outlier_flags.outlier_indices
        steps.append(
            Step(
                phase=phase,
                metric=metric,
                centres_before=centres,
                centres_after=new_centres,
                sizes=assignment.sizes,
                outlier_rows=assignment.rows[outlier_indices],
                fences=outlier_flags.fences,
                cellwise_outlier_count=outlier_flags.cellwise_outlier_count,
                reassigned_count=int(reassigned_count),
                inertia=assignment.compute_inertia(outlier_indices),
                relocated_clusters=relocated_clusters,
            )
        )
        if reassigned_count < min_reassigned or np.array_equal(new_centres, centres):
            stop_reason = "converged"
            break
        if new_centres.tobytes() in visited_centres:
            stop_reason = "cycle"
            break
        visited_centres.add(new_centres.tobytes())
        centres, labels = new_centres, assignment.labels
    return LloydResult(tuple(steps), stop_reason, assignment, outlier_flags)
