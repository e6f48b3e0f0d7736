"""Outlier scores: each row's distance to the inliers, relative to that of the median row.

The distance is the square root of the harmonic mean of the squared distances, so the nearest rows have the most weight.
The inliers are summarised by up to 100 micro-clusters, each the mean and variance of a few similar rows. This is fast
on any table, and a saved model can store the micro-clusters because none of them is a row of the data.
"""

from dataclasses import dataclass, replace

import numpy as np
from sklearn.cluster import KMeans
from sklearn.utils.extmath import randomized_svd

from robustkm.constants import OUTLIER_Z_SCORE
from robustkm.distances.pairwise import compute_squared_euclidean
from robustkm.engine.valid_ranges import infer_valid_ranges
from robustkm.features import Column, Features
from robustkm.fit import Fit
from robustkm.suspects import MIN_SUSPECT_SCORE
from robustkm.utils.arrays import BoolArray, FloatArray, IntArray, iter_chunk_slices, split_indices_by_cluster
from robustkm.utils.threads import limit_to_one_thread

MAX_SCORER_ROWS = 2000
_TRIM_FRACTION = 0.2  # the most isolated unflagged rows are trimmed, so that a clump of errors cannot mask itself
_MAX_MICRO_CLUSTERS, _ROWS_PER_MICRO_CLUSTER, _MIN_MICRO_CLUSTER_SIZE = 100, 8, 3
_MAX_PRINCIPAL_AXES = 30
_WHITENING_STRENGTH = 0.9  # below 1, so that a tiny deviation from an exact linear relation is not magnified
_MIN_SPREAD = 0.1  # in standard deviations: the minimum spread of a column and of a micro-cluster
_CELL_SCORE_WEIGHT = 12.0  # a cell with even odds of being an error adds about 6 to its row's score
_MAX_SCALED_VALUE = 1e50  # keeps squared values finite


@dataclass(frozen=True, eq=False)
class OutlierScorer:
    """The fitted parameters of the outlier score.

    The columns are expanded into `n_terms` terms: see `get_term_column_indices`. The field names are also the keys of
    `usual_rows` in a saved model.
    """

    offset: FloatArray  # (n_terms,)
    scale: FloatArray  # (n_terms,)
    axes: FloatArray  # (n_axes, n_terms): principal axes of the scaled terms
    shrinks: FloatArray  # (n_axes,): factor applied to distances along each axis
    centres: FloatArray  # (n_micro_clusters, n_terms), whitened
    spreads: FloatArray  # mean squared distance of each micro-cluster's rows from its centre
    shares: FloatArray  # fraction of the inliers in each micro-cluster
    typical: float  # distance of the median row

    def compute_scores(self, features: Features) -> FloatArray:
        """Return each row's relative distance, plus a term that grows with the score of its most suspect cell."""
        scores = self.compute_relative_distances(features.columns, features.values)
        if suspects := features.suspects:
            cell_scores = np.append(suspects.scores, -np.inf)[suspects.find_top_entries(features.rows)]
            rows = np.flatnonzero(cell_scores >= MIN_SUSPECT_SCORE)
            scores[rows] += _CELL_SCORE_WEIGHT * np.log1p(np.logaddexp(0, cell_scores[rows]))
        return scores

    @limit_to_one_thread()
    def compute_relative_distances(self, columns: tuple[Column, ...], values: FloatArray) -> FloatArray:
        """Return each row's distance to the inliers, divided by that of the median row.

        `values` has shape (n_samples, len(columns)).
        """
        scores = np.empty(len(values))
        for chunk in iter_chunk_slices(len(values), len(self.centres)):
            points = self.whiten_terms(_expand_terms(columns, values[chunk]))
            squared_distances = self._compute_squared_distances(points)
            scores[chunk] = (np.reciprocal(squared_distances) @ self.shares) ** -0.5
        return scores / self.typical

    def compute_column_contributions(self, columns: tuple[Column, ...], values: FloatArray) -> FloatArray:
        """Return each column's part of each row's squared distance to its nearest micro-cluster."""
        points = self.whiten_terms(_expand_terms(columns, values))
        nearest_indices = self._compute_squared_distances(points).argmin(axis=1)
        differences = points - self.centres[nearest_indices]
        return np.add.reduceat(differences**2, get_term_column_indices(columns).searchsorted(range(len(columns))), 1)

    def whiten_terms(self, terms: FloatArray) -> FloatArray:
        """Scale and decorrelate `terms`, so that a row that violates a correlation is distant."""
        scaled = ((terms - self.offset) / self.scale).clip(-_MAX_SCALED_VALUE, _MAX_SCALED_VALUE)
        return scaled + (scaled @ self.axes.T * (self.shrinks - 1)) @ self.axes

    def _compute_squared_distances(self, points: FloatArray) -> FloatArray:
        return compute_squared_euclidean(points, self.centres) + self.spreads


@dataclass(frozen=True, eq=False)
class OutlierRanking:
    """The outlier scores of a run, with the scorer that computed them."""

    scorer: OutlierScorer
    scores: FloatArray  # (n_samples,)
    outlier_mask: BoolArray

    def get_top_rows(self, count: int) -> IntArray:
        """Return the first `count` rows of a list of the outliers and then the others, each by descending score."""
        rows = np.flatnonzero(self.outlier_mask)
        if len(rows) < (count := min(count, len(self.scores))):
            rows = np.flatnonzero(self.outlier_mask | (self.scores >= np.partition(self.scores, -count)[-count]))
        return rows[np.lexsort((-self.scores[rows], ~self.outlier_mask[rows]))[:count]]


def rank_outliers(features: Features, fit: Fit) -> OutlierRanking:
    """Fit an outlier scorer and score every row of `features`."""
    scorer = fit_outlier_scorer(features, fit)
    return OutlierRanking(scorer, scorer.compute_scores(features), fit.outlier_mask)


def compute_outlier_scores(features: Features, fit: Fit) -> FloatArray:
    """Return the outlier score of each row: 1 for the median row, and higher if more unusual."""
    return rank_outliers(features, fit).scores


@limit_to_one_thread()
def fit_outlier_scorer(features: Features, fit: Fit) -> OutlierScorer:
    """Fit the scorer on a fixed sample of the unflagged rows, without the most isolated."""
    values, columns = features.values, features.columns
    rows = sample_unflagged_rows(features, fit)
    sample = values[rows]
    terms = _expand_terms(columns, sample)
    # A column that is constant in the sample is scaled by its range over all rows.
    extreme_terms = _expand_terms(columns, values[np.append(values.argmin(axis=0), values.argmax(axis=0))])
    spread = np.where(np.ptp(terms, axis=0) > 0, terms.std(axis=0), _MIN_SPREAD * np.ptp(extreme_terms, axis=0))
    spread[spread == 0] = 1

    # A rare answer on a short rating scale is valid, so the whole scale spans at most `OUTLIER_Z_SCORE` units.
    valid_ranges = infer_valid_ranges(features)
    valid_limits = np.clip(
        [values.min(axis=0), values.max(axis=0)], valid_ranges.low, np.maximum(valid_ranges.low, valid_ranges.high)
    )
    valid_limits = np.where(valid_ranges.has_range & ~features.categorical, valid_limits, values[0])
    min_spread = np.ptp(_expand_terms(columns, valid_limits), axis=0) / OUTLIER_Z_SCORE
    spread = np.maximum(spread, min_spread)

    scaled = (terms - terms.mean(axis=0)) / _compute_term_scales(columns, spread)
    inlier_indices = _trim_isolated_rows(scaled, fit.labels[rows], fit.k)
    terms = terms[inlier_indices]
    offset = terms.mean(axis=0)
    scale = _compute_term_scales(columns, np.max([terms.std(axis=0), _MIN_SPREAD * spread, min_spread], axis=0))
    # Add jitter, or whitening would stretch such a rating scale again.
    jitter_scale = np.sqrt((min_spread**2 - terms.var(axis=0)).clip(0))
    noise = np.random.default_rng(0).normal(size=terms.shape)[:, _get_canonical_term_ranks(features)]
    jittered_terms = terms + jitter_scale * noise
    axes, deviations, residual_deviation = _compute_principal_axes((jittered_terms - offset) / scale)
    empty = np.empty(0)
    scorer = OutlierScorer(
        offset, scale * residual_deviation, axes, residual_deviation / deviations, empty, empty, empty, 1
    )

    unique_count = len(np.unique(sample[inlier_indices], axis=0))
    centres, spreads, weights = _fit_micro_clusters(scorer.whiten_terms(terms), unique_count)
    scorer = replace(scorer, centres=centres, spreads=spreads, shares=weights)
    return replace(scorer, typical=float(np.median(scorer.compute_relative_distances(columns, sample))))


def _get_canonical_term_ranks(features: Features) -> IntArray:
    """Return each term's index in an order that is independent of the file's column order."""
    column_indices = features.column_order.argsort()[get_term_column_indices(features.columns)]
    return column_indices.argsort(kind="stable").argsort()


def sample_unflagged_rows(features: Features, fit: Fit) -> IntArray:
    """Return the indices of a fixed sample of the unflagged rows, or of all if all are flagged."""
    return features.sample_rows(MAX_SCORER_ROWS, ~fit.outlier_mask | fit.outlier_mask.all())


def get_term_column_indices(columns: tuple[Column, ...]) -> IntArray:
    """Return the index of the column that each term is derived from.

    A numeric column gives one term. A log-transformed column gives two, the logarithm and the original value, so that
    both very small and very large values are detected. A categorical column gives one indicator for each category and
    one for unknown categories.
    """
    term_counts = [1 + (bool(c.log_transform) if c.categories is None else len(c.categories)) for c in columns]
    return np.repeat(np.arange(len(columns)), term_counts)


def _expand_terms(columns: tuple[Column, ...], values: FloatArray) -> FloatArray:
    """Expand `values` into an array of shape (n_samples, n_terms)."""
    terms = []
    for column, cells in zip(columns, values.T, strict=True):
        if column.categories is not None:
            terms += [cells == code for code in range(-1, len(column.categories))]
        else:
            terms += [cells, column.inverse_transform(cells)] if column.log_transform else [cells]
    return np.array(terms, dtype=np.float64).T


def _compute_term_scales(columns: tuple[Column, ...], spread: FloatArray) -> FloatArray:
    """Return divisors that give numeric columns unit variance, and a category mismatch cost 1."""
    column_indices = get_term_column_indices(columns)
    categorical = np.array([column.categories is not None for column in columns])[column_indices]
    return np.where(categorical, np.sqrt(2), spread * np.sqrt(np.bincount(column_indices)[column_indices]))


def _trim_isolated_rows(scaled: FloatArray, labels: IntArray, k: int) -> IntArray:
    """Return the row indices that remain after trimming the most isolated `_TRIM_FRACTION`.

    Isolation is the mean distance to the nearest `_TRIM_FRACTION` of the rows. A sufficiently large cluster keeps at
    least half of its rows, or all of them would get high scores.
    """
    n_neighbours = int(_TRIM_FRACTION * len(scaled))
    squared_distances = np.partition(compute_squared_euclidean(scaled, scaled), n_neighbours, axis=1)
    mean_distances = np.sqrt(squared_distances[:, : n_neighbours + 1]).mean(axis=1)
    thresholds = np.full(len(scaled), np.quantile(mean_distances, 1 - _TRIM_FRACTION))
    for members in split_indices_by_cluster(labels, k):
        if len(members) >= len(scaled) / max(10, 3 * k):
            median_distance = float(np.median(mean_distances[members]))
            thresholds[members] = np.maximum(thresholds[members], median_distance)
    # The tolerance keeps ties together despite rounding errors.
    return np.flatnonzero(mean_distances <= thresholds + 1e-6)


def _compute_principal_axes(scaled: FloatArray) -> tuple[FloatArray, FloatArray, float]:
    """Return the principal axes, the standard deviation along each, and the residual one.

    The residual deviation applies in every other direction. All deviations are shrunk towards 1.
    """
    n_samples, n_terms = scaled.shape
    _, singular_values, axes = randomized_svd(scaled, min(n_samples, n_terms, _MAX_PRINCIPAL_AXES), random_state=0)
    residual_variance = max(np.sum(scaled**2) - np.sum(singular_values**2), 0) / max(n_terms - len(axes), 1)
    whitening_weight = _WHITENING_STRENGTH * n_samples / (n_samples + n_terms)
    deviations = np.sqrt(
        whitening_weight * np.append(singular_values**2, residual_variance) / n_samples + 1 - whitening_weight
    )
    return axes, deviations[:-1], float(deviations[-1])


def _fit_micro_clusters(points: FloatArray, unique_count: int) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return the centres, variances and weights of small K-Means clusters of `points`."""
    n_clusters = max(1, min(_MAX_MICRO_CLUSTERS, len(points) // _ROWS_PER_MICRO_CLUSTER, unique_count))
    labels = KMeans(n_clusters, n_init=1, max_iter=10, random_state=0).fit_predict(points)
    sizes = np.bincount(labels)
    retained_labels = np.flatnonzero(sizes >= min(_MIN_MICRO_CLUSTER_SIZE, int(sizes.max())))
    members = [points[labels == label] for label in retained_labels]
    spreads = [rows.var(axis=0).sum() * len(rows) / max(len(rows) - 1, 1) for rows in members]
    centres = np.array([rows.mean(axis=0) for rows in members])
    return centres, np.array(spreads) + _MIN_SPREAD**2, sizes[retained_labels] / sizes[retained_labels].sum()
