"""Resampling of the table, used to select K and the covariance type and to measure stability."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from robustkm.constants import MAX_SAMPLE_ROWS
from robustkm.distances.pairwise import compute_squared_euclidean, scale_values
from robustkm.distances.student_t import compute_mixture_scores
from robustkm.engine.jitter import jitter_and_impute, one_hot_encode
from robustkm.engine.mixture import MixtureFitter, MixtureState, compute_projection_axes, fit_mixture
from robustkm.engine.problem import ClusteringProblem
from robustkm.features import Features
from robustkm.initialisers.best_of_many import DEFAULT_N_INIT
from robustkm.initialisers.multistart import MultiStartKMeans
from robustkm.profiling.log_transform import refit_log_scales
from robustkm.settings.method import MethodSettings
from robustkm.utils.arrays import FloatArray, IntArray, subsample_rows

RESAMPLE_COUNT = 8
MAX_RESAMPLE_COUNT = 16  # used for K-Means candidates when the first resamples select different values of K
MIN_MIXTURE_ARI = 0.7  # the median ARI between a mixture and those of the resamples must reach this
_RESAMPLE_FRACTION = 0.8
MAX_EVALUATION_ROWS = 1500  # for fitting a resample's mixture, and for comparing labellings


def draw_resample_indices(n_samples: int, inlier_indices: IntArray | None = None) -> list[IntArray]:
    """Return the row indices of each resample of `n_samples` rows in canonical order.

    Inliers and outliers are drawn separately, so that outliers do not change which inliers are drawn.
    """
    inlier_indices = np.arange(n_samples) if inlier_indices is None else inlier_indices
    fraction = min(_RESAMPLE_FRACTION, MAX_SAMPLE_ROWS / n_samples)
    strata = inlier_indices, np.delete(np.arange(n_samples), inlier_indices)
    draws = [
        [subsample_rows(rows, round(fraction * len(rows)), rng) for _ in range(MAX_RESAMPLE_COUNT)]
        for rows, rng in zip(strata, map(np.random.default_rng, (0, 1)), strict=True)
    ]
    return [np.union1d(*pair) for pair in zip(*draws, strict=True)]


def sample_evaluation_rows(inlier_indices: IntArray) -> IntArray:
    """Return a fixed sample of at most `MAX_EVALUATION_ROWS` of `inlier_indices`."""
    return subsample_rows(inlier_indices, MAX_EVALUATION_ROWS, np.random.default_rng(1))


def compute_adjusted_rand_index(labels_a: IntArray, labels_b: IntArray) -> float:
    """Return the adjusted Rand index: 1 for equal partitions, and about 0 for unrelated ones.

    scikit-learn's version spends a millisecond on input validation, and K selection makes hundreds of calls.
    """
    joint_labels = labels_a * (labels_b.max() + 1) + labels_b
    joint_pairs, pairs_a, pairs_b = (
        float(sizes @ (sizes - 1)) for sizes in map(np.bincount, (joint_labels, labels_a, labels_b))
    )
    expected = pairs_a * pairs_b / max(len(labels_a) * (len(labels_a) - 1), 1)
    denominator = (pairs_a + pairs_b) / 2 - expected
    return (joint_pairs - expected) / denominator if denominator else 1.0


class Resample:
    """A subsample of the rows with its own log transforms and scaling.

    Models are fitted on its inliers, and predict the labels of the table's evaluation rows.
    """

    def __init__(self, features: Features, inlier_indices: IntArray, indices: IntArray, seed: int) -> None:
        log_transforms = [column.log_transform for column in refit_log_scales(features.select_subset(indices)).columns]
        train_indices = np.intersect1d(indices, inlier_indices, assume_unique=True)
        train_indices = train_indices if len(train_indices) else inlier_indices
        n_train = len(train_indices)
        subset = features.select_subset(np.append(train_indices, sample_evaluation_rows(inlier_indices)))
        subset = subset.apply_log_transforms(log_transforms)
        metric = ClusteringProblem.from_features(subset, MethodSettings()).fit_standard_metric(np.arange(n_train))
        values = np.vstack([subset.observed[:n_train], subset.values[n_train:]])
        points = one_hot_encode(scale_values(metric, values), subset.categorical)
        self.indices = indices
        self._seed = seed
        self._train_points, self._evaluation_points = points[:n_train], points[n_train:]
        self._mixture_rows = sample_evaluation_rows(np.arange(n_train))
        self._kmeans_results: dict[int, tuple[IntArray, float]] = {}
        self._mixtures: dict[int, MixtureState] = {}

    def predict_kmeans(self, k: int) -> tuple[IntArray, float]:
        """Return the evaluation rows' labels and inertia under K-Means with `k` clusters."""
        if k not in self._kmeans_results:
            centres = self._kmeans.fit_best_centres(k, DEFAULT_N_INIT, np.random.default_rng([self._seed, k]), 2e-4)
            squared_distances = compute_squared_euclidean(self._evaluation_points, self._kmeans.to_input_units(centres))
            self._kmeans_results[k] = squared_distances.argmin(axis=1), float(squared_distances.min(axis=1).sum())
        return self._kmeans_results[k]

    def predict_mixture(self, k: int) -> IntArray:
        """Return the evaluation rows' labels under the mixture with `k` components."""
        return compute_mixture_scores(self.get_mixture(k).parameters, self._projected_points[1]).costs.argmin(axis=0)

    def get_mixture(self, k: int) -> MixtureState:
        """Return the mixture with `k` components, fitting it on first use."""
        if k not in self._mixtures:
            rng = np.random.default_rng([self._seed, k])
            labels = self._kmeans.assign_labels(self._kmeans.fit_best_centres(k, max(k, 6), rng))[self._mixture_rows]
            labels = np.unique(labels, return_inverse=True)[1]
            self._mixtures[k] = fit_mixture(self.fitter, labels, rng)[0][-1]
        return self._mixtures[k]

    @cached_property
    def fitter(self) -> MixtureFitter:
        return MixtureFitter(self._projected_points[0])

    @cached_property
    def _kmeans(self) -> MultiStartKMeans:
        return MultiStartKMeans(self._train_points)

    @cached_property
    def _projected_points(self) -> tuple[FloatArray, FloatArray]:
        """The jittered training points and the evaluation points, on the projection axes."""
        jittered = jitter_and_impute(self._train_points[self._mixture_rows], np.random.default_rng(self._seed))
        axes = compute_projection_axes(jittered)
        return jittered @ axes, self._evaluation_points @ axes


def create_reference_sample(features: Features, inlier_indices: IntArray) -> Resample:
    """Return a resample of all rows, or of `MAX_SAMPLE_ROWS` random rows if there are more."""
    rows = subsample_rows(np.arange(len(features.rows)), MAX_SAMPLE_ROWS, np.random.default_rng(2))
    return Resample(features, inlier_indices, rows, seed=MAX_RESAMPLE_COUNT)


def iter_resamples(
    features: Features, inlier_indices: IntArray, resample_ids: range = range(RESAMPLE_COUNT)
) -> Iterator[Resample]:
    """Return an iterator that lazily builds the resamples `resample_ids`."""
    resample_indices = draw_resample_indices(len(features.rows), inlier_indices)
    return (
        Resample(features, inlier_indices, resample_indices[resample_id], resample_id) for resample_id in resample_ids
    )
