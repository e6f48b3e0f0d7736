"""Validation of a clustering: separation, stability, the effect of outliers, and K."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from robustkm.algorithms import fit_clusters, get_zero_weight_columns, refit_with_overrides, select_k_cached
from robustkm.analysis.cluster_matching import compute_contingency_matrix, match_clusters
from robustkm.analysis.run import Run, build_baseline_settings, cache_per_fit, resolve_log_transforms
from robustkm.constants import MAX_LLOYD_ROWS, MIN_CLUSTER_SIZE
from robustkm.distances.pairwise import scale_values
from robustkm.engine.jitter import jitter_and_impute, one_hot_encode
from robustkm.engine.mixture import MixtureFitter, compute_projection_axes
from robustkm.engine.prefilter import apply_prefilter
from robustkm.engine.problem import ClusteringProblem
from robustkm.engine.resampling import MAX_EVALUATION_ROWS, RESAMPLE_COUNT, draw_resample_indices
from robustkm.engine.separation import measure_separation
from robustkm.engine.solver import EXPLICIT_INIT_KEYS
from robustkm.errors import InputError
from robustkm.features import Features
from robustkm.fit import KSelection
from robustkm.limits import MAX_CLUSTERS, MAX_SEED
from robustkm.profiling.log_transform import refit_log_scales
from robustkm.settings import MethodSettings
from robustkm.utils.arrays import EMPTY_INDICES, IntArray, count_reassigned_rows, draw_stratified_sample
from robustkm.utils.threads import limit_to_one_thread

STABLE_RETENTION = 0.9  # minimum mean fraction of rows that keep their cluster
FAIRLY_STABLE_RETENTION = 0.75  # the same measure; stable clusters must also reach it in every resample and cluster

type DifferenceCause = Literal["outliers", "logs", "method"]

_RESTART_COUNT = 3
MIN_CHANGED_FRACTION = 0.03  # fraction of the inliers that must change cluster to count as a difference
_MIN_CENTRE_SHIFT = 0.5  # in within-cluster standard deviations


@dataclass(frozen=True)
class Stability:
    """How well the clusters are reproduced when the whole fit is repeated on resamples."""

    mean_retention: float  # mean fraction of rows that keep their cluster
    min_retention: float  # that fraction in the worst resample
    cluster_jaccards: tuple[float, ...]  # Jaccard index of each cluster with its match; NaN if never sampled
    resample_count: int
    different_k_count: int  # resamples that found a different number of clusters
    resample_size: int  # rows in each resample


def compute_stability(run: Run) -> Stability | None:
    """Refit on resamples of the rows, and measure how well the clusters are reproduced.

    The resamples are those that selected K, if any. Each uses the K that it selected and its own log transforms. Return
    None if there is only one cluster, or the method cannot be run on a subsample.
    """
    features, fit = run.features, run.fit
    resamples = (
        fit.k_selection.resample_indices if fit.k_selection else draw_resample_indices(len(fit.labels))[:RESAMPLE_COUNT]
    )
    resample_size = len(resamples[0]) if resamples else 0
    settings = convert_start_rows_to_centres(run.settings.method, run.features)
    # A radius or density that was chosen for the whole table does not transfer to a sparse sample.
    has_density_options = "k" not in run.algorithm.controls and settings.algorithm_options
    if fit.k < 2 or resample_size < 2 or (has_density_options and 2 * resample_size < len(fit.labels)):
        return None
    choices = fit.k_selection.resample_selections if fit.k_selection else [(fit.k, True)] * RESAMPLE_COUNT
    labels, overlap_counts, different_k_count = fit.inlier_labels, [], 0
    for resample_indices, (k, may_be_distinct) in zip(resamples, choices, strict=True):
        rows = features.row_order[resample_indices]
        covariance_type = "round" if settings.shapes == "auto" and not may_be_distinct else settings.shapes
        with suppress(InputError):  # the resample has too few distinct rows
            resample_features = refit_log_scales(features.select_subset(rows))
            resample_fit = fit_clusters(resample_features, replace(settings, k=k, shapes=covariance_type), quick=True)
            overlap_counts.append(_count_cluster_overlaps(labels[rows], resample_fit.labels, fit.k, resample_fit.k))
            different_k_count += resample_fit.k != fit.k
    if len(overlap_counts) < RESAMPLE_COUNT / 2:
        return None
    retentions = [intersections.sum() / max(sizes.sum(), 1) for intersections, sizes, _ in overlap_counts]
    intersections, _, unions = np.sum(overlap_counts, axis=0)
    cluster_jaccards = np.divide(intersections, unions, out=np.full(fit.k, np.nan), where=unions > 0)
    statistics = float(np.mean(retentions)), float(min(retentions)), tuple(cluster_jaccards.tolist())
    return Stability(*statistics, len(overlap_counts), different_k_count, resample_size)


def convert_start_rows_to_centres(settings: MethodSettings, features: Features) -> MethodSettings:
    """Return `settings` with initial rows replaced by centres, since a subsample may lack them.

    With categorical features, automatic initialisation is used instead.
    """
    if settings.init != "rows":
        return settings
    if features.categorical.any():
        return replace(settings, init="auto")
    initial_centres = features.inverse_transform(features.values[features.find_row_indices(settings.start_rows)])
    return replace(settings, init="centres", start_centres=tuple(map(tuple, initial_centres.tolist())))


def _count_cluster_overlaps(labels: IntArray, other_labels: IntArray, k: int, other_k: int) -> IntArray:
    """Return each cluster's intersection with its match, its size, and their union.

    The result holds row counts, shape (3, k).
    """
    contingency = compute_contingency_matrix(labels, other_labels, k, other_k)
    sizes = np.bincount(labels + 1, minlength=k + 1)[1:]
    intersections, unions = np.zeros_like(sizes), sizes.copy()
    for cluster_index, matched_index in match_clusters(contingency).items():
        intersections[cluster_index] = contingency[cluster_index, matched_index]
        unions[cluster_index] += contingency[:, matched_index].sum() - intersections[cluster_index]
    return np.array([intersections, sizes, unions])


@dataclass(frozen=True)
class Distinctness:
    """Whether the clusters are distinct: well separated, and reproduced on resamples."""

    clusters: tuple[int, ...]  # clusters that contain inliers; the others consist of outliers or single rows
    is_distinct: bool = False
    ambiguous_fraction: float = 0.0  # fraction of rows that could equally belong to another cluster
    closest_pair: tuple[int, int] = (0, 0)  # the two least separated clusters
    is_closest_pair_merged: bool = False  # the density has no antimode between those two


def compute_distinctness(run: Run, stability_result: Stability | None) -> Distinctness:
    """Test whether the clusters of `run` are distinct.

    If the fit ran this test itself to select the covariance type, its result takes precedence.
    """
    features = run.features.to_canonical_order(run.features.column_order)
    labels, rng = _get_validation_labels(run, features), np.random.default_rng(0)
    clusters = np.unique(labels[labels >= 0])
    if len(clusters) < 2:
        return Distinctness(tuple(clusters.tolist()))
    rows = draw_stratified_sample(labels, MAX_EVALUATION_ROWS, rng)
    sample = features.select_subset(rows)
    problem = ClusteringProblem.from_features(sample, MethodSettings())
    metric = problem.fit_standard_metric(problem.rows)
    points = jitter_and_impute(one_hot_encode(scale_values(metric, sample.observed), sample.categorical), rng)
    fitter = MixtureFitter(points @ compute_projection_axes(points))
    separation_result = measure_separation(fitter, fitter.initialise_from_labels(clusters.searchsorted(labels[rows])))
    # Non-convex clusters, such as a ring around a blob, have no axis on which to test for an antimode.
    is_convex = run.algorithm.assumes_convex_clusters
    is_reproducible = not stability_result or stability_result.mean_retention >= FAIRLY_STABLE_RETENTION
    is_distinct = (separation_result.is_separated if is_convex else separation_result.is_crisp) and is_reproducible
    first, second = clusters[list(separation_result.closest_pair)].tolist()
    return Distinctness(
        tuple(clusters.tolist()),
        is_distinct if run.fit.is_separated is None else run.fit.is_separated,
        separation_result.boundary_fraction,
        (first, second),
        is_closest_pair_merged=is_convex and len(clusters) > 2 and not separation_result.all_pairs_separated,
    )


def _get_validation_labels(run: Run, features: Features) -> IntArray:
    """Return the labels in canonical order, with -1 for rows that would bias the separation test."""
    fit = run.fit
    labels = fit.inlier_labels
    if not fit.by_nearest_centre:
        # These methods flag the sparse rows between clusters, which would create artificial separation.
        labels = fit.labels.copy()
        labels[fit.dropped_rows] = -1
    labels = labels[run.features.row_order]
    # A singleton cluster of an extreme row, such as all 9999s, makes any clustering score as distinct.
    initial_sizes = np.bincount(labels + 1, minlength=fit.k + 1)
    if not run.is_prefiltered or run.settings.keep_rows:
        labels[_find_prefilter_outliers(features, fit.k)] = -1
    sizes = np.bincount(labels + 1, minlength=fit.k + 1)
    min_size = np.clip(len(labels) // (2 * fit.k), 1, MIN_CLUSTER_SIZE)
    return np.where(((sizes >= min_size) & (2 * sizes > initial_sizes))[labels + 1], labels, -1)


def _find_prefilter_outliers(features: Features, k: int) -> IntArray:
    """Return the rows that the default method's prefilter would drop.

    Skewed columns are log-transformed first, as by default, so that their tails are not dropped.
    """
    columns = tuple(replace(c, auto_log_transform=c.categories is None) for c in features.columns)
    features = refit_log_scales(replace(features, columns=columns))
    dropped = apply_prefilter(ClusteringProblem.from_features(features, MethodSettings(k=min(k, MAX_CLUSTERS)))).dropped
    return np.concatenate([EMPTY_INDICES, *(evidence.rows for evidence in dropped)])


@dataclass(frozen=True)
class CentreShift:
    """The position that a centre would have in one column if its outliers were included."""

    cluster: int
    column: int
    shifted_value: float


@dataclass(frozen=True)
class BaselineComparison:
    """Why a result differs from plain K-Means, as counts of inliers that change cluster.

    A large table is evaluated on a sample.
    """

    inlier_count: int
    # Between this result and plain K-Means, to which one feature of the method is added at a time.
    moved_from_baseline: int
    moved_with_logs: int  # K-Means with the result's log transforms
    moved_without_outliers: int  # K-Means with those transforms, fitted on the inliers only
    # These two are measured only if the verdict depends on them.
    moved_by_outliers: int = 0  # between log-transformed K-Means with and without the outliers
    moved_by_restart: int = 0  # maximum between K-Means and its restarts with other seeds
    shift: CentreShift | None = None  # the largest shift, if it exceeds `_MIN_CENTRE_SHIFT`

    def exceeds_restart_variation(self, moved_count: int) -> bool:
        """Return whether `moved_count` is noticeable, and clearly more than a restart causes."""
        return moved_count > max(2 * self.moved_by_restart, MIN_CHANGED_FRACTION * self.inlier_count)

    @property
    def causes(self) -> list[DifferenceCause]:
        """The causes of the difference, largest first. "method" is the unexplained remainder."""
        moved_counts: dict[DifferenceCause, int] = {
            "logs": self.moved_from_baseline - self.moved_with_logs,
            "outliers": min(self.moved_from_baseline, self.moved_with_logs) - self.moved_without_outliers,
            "method": min(self.moved_from_baseline, self.moved_without_outliers),
        }
        threshold = max(MIN_CHANGED_FRACTION * self.inlier_count, self.moved_from_baseline / 4)
        return sorted(
            (cause for cause in moved_counts if moved_counts[cause] > threshold), key=lambda cause: -moved_counts[cause]
        )


def compare_with_baseline(run: Run) -> BaselineComparison | None:
    """Attribute the difference between `run` and plain K-Means to its causes.

    Return None if there is no simpler method to compare with.
    """
    if not (settings := build_baseline_settings(run)):
        return None
    sample = run.features.sample_rows(MAX_LLOYD_ROWS)
    inlier_mask, features = ~run.fit.outlier_mask[sample], run.features.select_subset(sample)
    method = convert_start_rows_to_centres(settings.method, run.features)
    baseline_features = resolve_log_transforms(features, settings)
    has_same_logs = all(
        a.log_transform == b.log_transform for a, b in zip(baseline_features.columns, features.columns, strict=True)
    )
    try:
        baseline_fit = fit_clusters(baseline_features, method)  # a full fit, because other pages show this same result
        fit = baseline_fit if has_same_logs else fit_clusters(features, method, quick=True)
    except InputError:  # the sample has too few distinct rows for K clusters
        return None

    def count_moved_inliers(labels: IntArray) -> int:
        """Return how many inliers change cluster between `fit` and their `labels`."""
        return count_reassigned_rows(fit.labels[inlier_mask], labels) if inlier_mask.any() else 0

    run_labels = run.fit.labels[sample][inlier_mask]
    moved_from_baseline, moved_with_logs = (
        count_reassigned_rows(compared_fit.labels[inlier_mask], run_labels) if inlier_mask.any() else 0
        for compared_fit in (baseline_fit, fit)
    )
    inlier_count, shift = int(np.count_nonzero(inlier_mask)), _find_largest_centre_shift(run)
    comparison = BaselineComparison(inlier_count, moved_from_baseline, moved_with_logs, moved_with_logs, shift=shift)
    if inlier_mask.any() and not inlier_mask.all():
        exclusion_settings = replace(method, exclude_rows=tuple(features.rows[~inlier_mask].tolist()))
        try:
            refit_labels = fit_clusters(features.select_subset(np.flatnonzero(inlier_mask)), method, quick=True).labels
            comparison = replace(comparison, moved_without_outliers=count_reassigned_rows(refit_labels, run_labels))
            if not comparison.causes:
                # Use a warm start, because a new fit could converge elsewhere for unrelated reasons.
                fit = refit_with_overrides(features, method, fit)
                warm_start_labels = refit_with_overrides(features, exclusion_settings, fit).labels[inlier_mask]
                comparison = replace(comparison, moved_by_outliers=count_moved_inliers(warm_start_labels))
        except InputError:  # the inliers alone are too few for K clusters
            comparison = replace(comparison, moved_without_outliers=0, moved_by_outliers=moved_from_baseline)
    if "method" not in comparison.causes and not comparison.exceeds_restart_variation(comparison.moved_by_outliers):
        return comparison
    restart_settings = replace(method, init="auto") if method.init in EXPLICIT_INIT_KEYS else method
    seeds = ((method.seed + n + 1) % (MAX_SEED + 1) for n in range(_RESTART_COUNT))
    restarts = (fit_clusters(features, replace(restart_settings, seed=seed), quick=True) for seed in seeds)
    return replace(
        comparison,
        moved_by_restart=max(count_moved_inliers(compared_fit.labels[inlier_mask]) for compared_fit in restarts),
    )


def _find_largest_centre_shift(run: Run) -> CentreShift | None:
    fit, values = run.fit, run.features.values
    outliers = np.flatnonzero(fit.outlier_mask & (fit.labels >= 0))
    inliers = run.features.sample_rows(MAX_LLOYD_ROWS, fit.inlier_labels >= 0)
    if not len(outliers) or not len(inliers):
        return None
    shifts = np.zeros_like(fit.centres)
    residuals = run.features.observed[outliers] - fit.centres[fit.labels[outliers]]
    np.add.at(shifts, fit.labels[outliers], np.nan_to_num(residuals))
    shifts /= np.maximum(np.bincount(fit.labels + 1, minlength=fit.k + 1)[1:, None], 1)
    spread = (values[inliers] - fit.centres[fit.labels[inliers]]).std(axis=0)
    standardised_shifts = np.abs(shifts) / np.where((spread > 0) & ~run.features.categorical, spread, np.inf)
    cluster_index, column = divmod(int(standardised_shifts.argmax()), standardised_shifts.shape[1])
    shifted_value = float((fit.centres + shifts)[cluster_index, column])
    return CentreShift(cluster_index, column, shifted_value) if standardised_shifts.max() > _MIN_CENTRE_SHIFT else None


@dataclass(frozen=True)
class ValidationResult:
    """The results of all validation checks on one run."""

    distinctness: Distinctness
    stability: Stability | None
    baseline_comparison: BaselineComparison | None
    k_choice: KSelection | None  # None if the algorithm determines the number of clusters itself


@cache_per_fit
def validate_run(
    run: Run, k_selector: Callable[[Features, tuple[str, ...]], KSelection] = select_k_cached
) -> ValidationResult:
    """Run all validation checks on `run`, which takes about a dozen fits on samples.

    `k_selector` lets a caller cache the automatic selection of K.
    """
    with limit_to_one_thread():
        k_selection = run.fit.k_selection
        if not k_selection and "k" in run.algorithm.controls:
            k_selection = k_selector(run.features, get_zero_weight_columns(run.settings))
        stability_result = compute_stability(run)
        return ValidationResult(
            compute_distinctness(run, stability_result), stability_result, compare_with_baseline(run), k_selection
        )
