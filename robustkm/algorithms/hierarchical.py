"""Ward's hierarchical clustering, cut at K clusters, after one pass of outlier removal."""

import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import pdist

from robustkm.algorithms.algorithm import Algorithm
from robustkm.algorithms.helpers.landmarks import find_nearest_landmarks
from robustkm.algorithms.helpers.outlier_removal import remove_outliers_once
from robustkm.algorithms.helpers.sampling import sample_with_k_distinct_rows
from robustkm.distances.metrics import fit_euclidean_metric
from robustkm.distances.pairwise import scale_values
from robustkm.engine.postprocessing import build_fit_from_labels
from robustkm.engine.problem import ClusteringProblem
from robustkm.fit import Fit
from robustkm.utils.arrays import FloatArray, IntArray

MERGES_TABLE = "merges"
MAX_SAMPLE_ROWS = 4000  # The linkage compares every pair of rows.


def cut_tree(linkage_matrix: FloatArray, k: int) -> IntArray:
    """Return the label of each leaf and then each merge; -1 for the `k - 1` merges above the cut.

    SciPy's `fcluster` cuts by height, and so gives fewer than `k` clusters where heights tie.
    """
    n_samples = len(linkage_matrix) + 1
    node_labels = np.full(2 * n_samples - 1, -1)
    first_node_above_cut, next_label = 2 * n_samples - k, 0
    children = linkage_matrix[:, :2].astype(np.intp)
    for node in reversed(range(first_node_above_cut)):
        if node_labels[node] < 0:
            node_labels[node], next_label = next_label, next_label + 1
        if node >= n_samples:
            node_labels[children[node - n_samples]] = node_labels[node]
    return node_labels


def _build_merge_table(linkage_matrix: FloatArray, node_labels: IntArray) -> pd.DataFrame:
    """Return a table of the nodes, leaves first, so that `left` and `right` index its rows."""
    n_samples = len(linkage_matrix) + 1
    left, right, height, row_counts = np.vstack([np.tile([-1, -1, 0, 1], (n_samples, 1)), linkage_matrix]).T
    table = pd.DataFrame({"left": left, "right": right, "height": height, "rows": row_counts, "cluster": node_labels})
    return table.astype({"left": int, "right": int, "height": float, "rows": int})


def fit_ward(problem: ClusteringProblem) -> Fit:
    """Fit Ward's linkage on a sample, and label other rows by their nearest sampled row."""
    problem = remove_outliers_once(problem)
    metric = fit_euclidean_metric(problem.features, problem.rows, problem.settings.scale)
    scaled = scale_values(metric, problem.values)
    sample = sample_with_k_distinct_rows(problem, MAX_SAMPLE_ROWS)
    if len(sample) < len(problem.rows):
        problem = problem.add_notes(
            f"The tree was built on a random sample of {len(sample):,} rows. Every other row "
            "joined the cluster of the nearest sampled row."
        )

    problem.report_progress("Building the tree")
    linkage_matrix = linkage(pdist(scaled[sample]), "ward") if len(sample) > 1 else np.empty((0, 4))
    node_labels = cut_tree(linkage_matrix, problem.k)
    labels = np.full(len(scaled), -1)
    labels[sample] = node_labels[: len(sample)]
    unsampled_rows = np.flatnonzero(labels < 0)
    labels[unsampled_rows] = node_labels[find_nearest_landmarks(scaled[unsampled_rows], scaled[sample])[0]]
    return build_fit_from_labels(
        problem, labels, metric, tables={MERGES_TABLE: _build_merge_table(linkage_matrix, node_labels)}
    )


METHOD = Algorithm(
    key="hierarchical",
    title="Hierarchical (Ward)",
    use_when="Use it to see how small groups nest inside larger ones, drawn as a tree.",
    source="Ward (1963), by SciPy",
    controls=frozenset({"k", "outlier", "screen"}),
    fit=fit_ward,
)
