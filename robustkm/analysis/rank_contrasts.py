"""Rank-based measures of how strongly a column separates the clusters.

Ranks are used so that a few extreme values cannot dominate.
"""

from dataclasses import dataclass

import numpy as np

from robustkm.features import Features
from robustkm.fit import Fit
from robustkm.utils.arrays import FloatArray, IntArray, split_indices_by_cluster, subsample_rows

MAX_ROWS_PER_CLUSTER = 2000


@dataclass(frozen=True, eq=False)
class RankContrast:
    """The separation of the clusters by a numeric column, or by the indicator of one category."""

    mean_ranks: FloatArray  # (n_clusters,): mean percentile rank of each cluster's rows, from 0 to 1
    effect_sizes: FloatArray  # (n_clusters,): Cliff's delta of each cluster against the rest, from −1 to 1
    strength: float  # fraction of the rank variance that is between clusters


@dataclass(frozen=True, eq=False)
class StratifiedSample:
    """Up to `MAX_ROWS_PER_CLUSTER` rows of each cluster.

    Outliers are excluded, unless a cluster has no other rows.
    """

    rows: IntArray  # indices into the feature matrix
    labels: IntArray
    weights: FloatArray  # number of rows that each sampled row represents
    k: int

    @staticmethod
    def from_fit(features: Features, fit: Fit) -> StratifiedSample:
        order = features.row_order  # makes the sample independent of the row order of the file
        cluster_rows = [order[indices] for indices in split_indices_by_cluster(fit.labels[order], fit.k)]
        cluster_inliers = [rows[~fit.outlier_mask[rows]] for rows in cluster_rows]
        cluster_rows = [
            subset if len(subset) else rows for subset, rows in zip(cluster_inliers, cluster_rows, strict=True)
        ]
        samples = [subsample_rows(rows, MAX_ROWS_PER_CLUSTER, np.random.default_rng(0)) for rows in cluster_rows]
        weights = [len(rows) / max(len(subset), 1) for rows, subset in zip(cluster_rows, samples, strict=True)]
        rows = np.concatenate(samples)
        return StratifiedSample(rows, fit.labels[rows], np.array(weights)[fit.labels[rows]], fit.k)

    def compute_contrast(self, values: np.ndarray) -> RankContrast:
        """Return the rank contrast of `values`, which has one entry for each of `self.rows`.

        NaN values are ignored.
        """
        observed_mask = ~np.isnan(values)
        labels, weights = self.labels[observed_mask], self.weights[observed_mask]
        unique_values, value_indices = np.unique(values[observed_mask], return_inverse=True)
        if len(unique_values) < 2:
            return RankContrast(np.full(self.k, 0.5), np.zeros(self.k), 0.0)
        weights = weights / weights.sum()
        value_weights = np.bincount(value_indices, weights)
        centred_ranks = (value_weights.cumsum() - value_weights / 2)[value_indices] - 0.5
        cluster_weights = np.bincount(labels, weights, self.k)
        means = np.bincount(labels, weights * centred_ranks, self.k) / np.where(cluster_weights > 0, cluster_weights, 1)
        effect_sizes = 2 * means / np.where(cluster_weights < 1 - 1e-9, 1 - cluster_weights, np.inf)
        return RankContrast(means + 0.5, effect_sizes, float(cluster_weights @ means**2 / (weights @ centred_ranks**2)))
