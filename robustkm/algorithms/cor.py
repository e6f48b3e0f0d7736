"""COR: k-means-- on the rows' cluster indicators from many K-Means runs, not on their values."""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array
from sklearn.cluster import kmeans_plusplus

from robustkm.algorithms.algorithm import Algorithm
from robustkm.algorithms.helpers.distance_trimming import (
    OUTLIER_FRACTION_PARAM,
    build_fixed_metric,
    compute_outlier_count,
    compute_trimmed_cost,
    find_farthest_rows,
)
from robustkm.algorithms.helpers.sampling import sample_with_k_distinct_rows
from robustkm.distances.pairwise import find_nearest_centres, scale_values
from robustkm.engine.lloyd import flag_no_outliers, run_lloyd
from robustkm.engine.postprocessing import build_fit_from_labels
from robustkm.engine.problem import ClusteringProblem
from robustkm.fit import Fit, Metric
from robustkm.initialisers.random_rows import initialise_random_rows
from robustkm.registry import MethodParameter
from robustkm.utils.arrays import EMPTY_INDICES, FloatArray, IntArray, count_distinct_rows

MAX_TRAIN_ROWS = 5000
_N_INIT = 10
_PARTITION_MAX_ITER = 20  # The partitions should differ, so none needs to converge.
_CONSENSUS_MAX_ITER = 100
_EPSILON = 1e-6
_COR_STREAM = 14


def fit_cor(problem: ClusteringProblem, share: float, partitions: int) -> Fit:
    """Fit COR on `partitions` K-Means runs, flagging at most the fraction `share` of the rows."""
    values, k, rng = problem.values, problem.k, problem.create_rng(_COR_STREAM)
    metric = build_fixed_metric(problem)
    rows = sample_with_k_distinct_rows(problem, MAX_TRAIN_ROWS)
    if len(rows) < len(problem.rows):
        problem = problem.add_notes(
            f"The partitions and their consensus were learnt on a sample of {len(rows):,} rows; "
            "every row was then placed in them."
        )
    problem.report_progress("Making partitions")
    partition_centres = _fit_base_partitions(problem, rows, metric, partitions, rng)

    problem.report_progress("Finding their consensus")
    indicators = build_indicator_matrix(values[rows], partition_centres, metric)
    n_train_outliers = compute_outlier_count(share, len(rows), k)
    runs = [
        fit_consensus(indicators, initial_profiles, n_train_outliers)
        for initial_profiles in _draw_initial_profiles(indicators, k, rng)
    ]
    profiles = min(runs, key=lambda run: run[1])[0]

    labels, costs = np.empty(len(values), dtype=np.intp), np.empty(len(values))
    for offset in range(0, len(values), MAX_TRAIN_ROWS):
        chunk = slice(offset, offset + MAX_TRAIN_ROWS)
        divergences = compute_kl_divergences(build_indicator_matrix(values[chunk], partition_centres, metric), profiles)
        labels[chunk], costs[chunk] = divergences.argmin(axis=1), divergences.min(axis=1)
    n_outliers = compute_outlier_count(share, len(problem.rows), k)
    outlier_evidence = find_farthest_rows("COR", costs[problem.rows], n_outliers, problem.rows, problem.protected_rows)
    # Many rows have the same indicators in every partition, so rows that tie at the limit are not flagged.
    outlier_evidence = outlier_evidence.select_entries(
        outlier_evidence.measurements > outlier_evidence.thresholds + _EPSILON
    )
    flagged = (replace(outlier_evidence, rows=problem.rows[outlier_evidence.rows]),)
    labels = np.unique(labels, return_inverse=True)[1]
    return build_fit_from_labels(problem, labels, metric, flagged=flagged)


def _fit_base_partitions(
    problem: ClusteringProblem, rows: IntArray, metric: Metric, n_partitions: int, rng: np.random.Generator
) -> list[FloatArray]:
    """Return the centres of `n_partitions` K-Means runs, each with 2 to 2K clusters."""
    values, k = problem.values[rows], problem.k
    all_indices, scaled = np.arange(len(rows)), scale_values(metric, values)
    cluster_counts = rng.integers(2, 2 * k, size=n_partitions, endpoint=True)
    cluster_counts[0] = max(int(cluster_counts[0]), k)  # At least K rows must differ in partition space.
    centres = []
    for n_clusters in np.minimum(cluster_counts, count_distinct_rows(values, all_indices, 2 * k)).tolist():
        initial_centres = values[initialise_random_rows(scaled, problem.features.categorical, n_clusters, 1, rng)[0]]
        run = run_lloyd(values, all_indices, initial_centres, metric, flag_no_outliers, max_iter=_PARTITION_MAX_ITER)
        centres.append(run.centres)
    return centres


def build_indicator_matrix(values: FloatArray, partitions: list[FloatArray], metric: Metric) -> csr_array:
    """Return the one-hot cluster assignments of `values` in all `partitions`.

    The shape is (n_samples, total number of clusters).
    """
    column_offsets = np.cumsum([0, *map(len, partitions)])
    labels = np.array([find_nearest_centres(metric, values, centres)[0] for centres in partitions])
    columns = labels.T + column_offsets[:-1]
    # scikit-learn accepts only 32-bit sparse indices.
    indices = columns.ravel().astype(np.int32)
    indptr = np.arange(0, columns.size + 1, len(partitions), dtype=np.int32)
    return csr_array((np.ones(columns.size), indices, indptr), (len(values), column_offsets[-1]))


def compute_kl_divergences(indicators: csr_array, profiles: FloatArray) -> FloatArray:
    """Return the binary KL divergence of each row of `indicators` from each of `profiles`.

    A profile is a cluster's mean indicator vector. The shape is (n_samples, n_clusters).
    """
    clipped = profiles.clip(_EPSILON, 1 - _EPSILON)
    return indicators @ np.log(1 / clipped - 1).T - np.log1p(-clipped).sum(axis=1)


def fit_consensus(indicators: csr_array, profiles: FloatArray, n_outliers: int) -> tuple[FloatArray, float]:
    """Run k-means-- in partition space, and return the profiles and the inliers' cost."""
    rows, clusters = np.arange(len(indicators.indptr) - 1), np.arange(len(profiles))
    for _ in range(_CONSENSUS_MAX_ITER):
        divergences = compute_kl_divergences(indicators, profiles)
        labels, costs = divergences.argmin(axis=1), divergences.min(axis=1)
        labels[find_farthest_rows("", costs, n_outliers, rows, EMPTY_INDICES).rows] = -1
        membership = (labels == clusters[:, None]).astype(np.float64)
        sizes = membership.sum(axis=1, keepdims=True)
        new_profiles = np.divide(membership @ indicators, sizes, out=profiles.copy(), where=sizes > 0)
        if np.array_equal(new_profiles, profiles):
            break
        profiles = new_profiles
    return profiles, float(compute_trimmed_cost(costs, n_outliers))


def _draw_initial_profiles(indicators: csr_array, k: int, rng: np.random.Generator) -> list[FloatArray]:
    """Return `_N_INIT` sets of initial profiles, drawn by k-means++.

    k-means++ is safe here, because indicator vectors have no extreme values.
    """
    seeds = rng.integers(2**32, size=_N_INIT).tolist()
    return [kmeans_plusplus(indicators, k, random_state=seed)[0] for seed in seeds]


METHOD = Algorithm(
    key="cor",
    title="Clustering with outlier removal (COR)",
    use_when="Use it to find the rows on whose group many K-Means runs cannot agree.",
    source="Liu, Li, Wu & Fu (2021)",
    reconstruction="The starts, and sparing rows that tie at the cut-off, are ours.",
    params=(
        replace(OUTLIER_FRACTION_PARAM, help="Up to this share of the rows is flagged: 0.05 is one row in twenty."),
        MethodParameter("partitions", "K-Means runs", 100, "More give a steadier result.", low=10, high=300),
    ),
    controls=frozenset({"k"}),
    fit=fit_cor,
)
