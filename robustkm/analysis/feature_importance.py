"""The importance of each feature to the clustering, and whether one feature dominates."""

from dataclasses import dataclass, replace

import numpy as np
from sklearn.tree import DecisionTreeClassifier

from robustkm.analysis.run import Run
from robustkm.distances.pairwise import compute_squared_distances, scale_values
from robustkm.settings import Preparation
from robustkm.utils.arrays import FloatArray, IntArray

_MAX_SAMPLE_ROWS = 1500
_MAX_TREE_ROWS = 20_000
_MIN_DOMINANT_IMPORTANCE = 0.7
# Maximum error rate of a dominant feature, relative to that of always predicting the largest cluster.
_MAX_RELATIVE_ERROR = 0.15


@dataclass(frozen=True)
class FeatureImportance:
    """The fraction of the separation between the clusters that is due to each feature."""

    importances: dict[str, float]  # by column name, in descending order; they sum to 1
    # If the first feature dominates, the accuracy of predicting the cluster from it alone.
    dominant_accuracy: float | None


def compute_feature_importance(run: Run) -> FeatureImportance | None:
    """Return the feature importances of `run`.

    Return None if there is nothing to rank: only one feature, or only one cluster of inliers.
    """
    features, labels = run.features, run.fit.inlier_labels
    rows = features.sample_rows(_MAX_SAMPLE_ROWS, labels >= 0)
    if len(features.columns) < 2 or len(np.unique(labels[rows])) < 2:
        return None
    contributions = _compute_distance_contributions(run, rows)
    totals = contributions.sum(axis=1, keepdims=True)
    if not (separated_mask := totals[:, 0] > 0).any():
        return None
    # Normalise each row, or one distant cluster would hide what separates the other clusters.
    importances = (contributions[separated_mask] / totals[separated_mask]).mean(axis=0)
    rounded_importances = importances.round(9)
    order = sorted(features.column_order, key=lambda column: -float(rounded_importances[column]))
    dominant_accuracy = (
        _compute_single_feature_accuracy(run, order[0]) if importances[order[0]] >= _MIN_DOMINANT_IMPORTANCE else None
    )
    return FeatureImportance({features.names[j]: float(importances[j]) for j in order}, dominant_accuracy)


def exclude_feature(preparation: Preparation, name: str) -> Preparation:
    """Return `preparation` with the column `name` used only to describe the clusters."""
    columns = preparation.columns and tuple(column for column in preparation.columns if column != name)
    return replace(preparation, columns=columns, roles=preparation.roles | {name: "describe"})


def _compute_distance_contributions(run: Run, rows: IntArray) -> FloatArray:
    """Return each feature's part of the squared distance to the nearest other cluster.

    The distance is measured from the cluster of each of `rows`. The result has shape (len(rows), n_features).
    """
    fit, metric = run.fit, run.fit.metric
    values, labels = run.features.values[rows], fit.labels[rows]
    if run.algorithm.assumes_convex_clusters:
        own_points, targets, target_labels = fit.centres[labels], fit.centres, np.arange(fit.k)
    else:  # a centre does not represent a ring-shaped cluster, so use the cluster's nearest row
        own_points, targets, target_labels = values, values, labels
    distances = np.where(labels[:, None] == target_labels, np.inf, compute_squared_distances(metric, values, targets))
    nearest_other_points = targets[distances.argmin(axis=1)]
    if mixture := metric.mixture:
        pooled_variances = np.einsum("k,kii->i", mixture.weights, mixture.covariances)
        return np.asarray((own_points - nearest_other_points) ** 2 / pooled_variances)
    squared_differences = (scale_values(metric, own_points) - scale_values(metric, nearest_other_points)) ** 2
    return np.where(
        run.features.categorical, metric.weights * (own_points != nearest_other_points), squared_differences
    )


def _compute_single_feature_accuracy(run: Run, column_index: int) -> float | None:
    """Return the accuracy of predicting the cluster from the feature at `column_index` alone.

    The predictor uses one interval for each cluster, or the category. Return None if its relative error exceeds
    `_MAX_RELATIVE_ERROR`.
    """
    features, labels = run.features, run.fit.labels
    # Use ranks, because the tree works in float32. Missing values all get the last rank.
    unique_values, ranks = np.unique(features.observed[:, column_index], return_inverse=True)
    leaf_count = len(unique_values) if features.categorical[column_index] else run.fit.k
    leaf_count += bool(np.isnan(unique_values[-1]))
    assigned_mask = labels >= 0
    rows = features.sample_rows(_MAX_TREE_ROWS, assigned_mask)
    tree = DecisionTreeClassifier(max_leaf_nodes=max(leaf_count, 2), random_state=0)
    tree.fit(ranks[rows, None], labels[rows])
    accuracy = float(np.mean(tree.predict(ranks[assigned_mask, None]) == labels[assigned_mask]))
    baseline_accuracy = run.cluster_sizes.max() / run.cluster_sizes.sum()
    return accuracy if 1 - accuracy <= _MAX_RELATIVE_ERROR * (1 - baseline_accuracy) else None
