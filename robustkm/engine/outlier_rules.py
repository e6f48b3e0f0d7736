"""Outlier rules that apply a detector to each cluster, with small-sample fence corrections."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from robustkm.constants import MIN_ROWS_FOR_SPREAD
from robustkm.detectors.detector import Detector, FenceDetector, ScoreDetector
from robustkm.distances.pairwise import scale_values
from robustkm.engine.lloyd import Assignment, OutlierFlags, OutlierRule
from robustkm.engine.valid_ranges import ValidRanges
from robustkm.fit import Fences, OutlierEvidence
from robustkm.utils.arrays import BoolArray, FloatArray, IntArray
from robustkm.utils.quantiles import SortedClusterValues, compute_upper_fence

_INTERDECILE_TO_IQR_RATIO = 1.9  # of a normal distribution
_OUTER_FENCE_IQRS = 3.0  # Tukey's outer fence
_HIGH_DIMENSION_THRESHOLD = 30
_SMALL_SAMPLE_FACTOR = 1.2  # outer fences widen by this multiple of the quartiles' sampling error


def build_detector_rule(
    detector: Detector, options: dict[str, Any], valid_ranges: ValidRanges, protected_rows: IntArray, seed: int
) -> OutlierRule:
    """Return the rule that applies `detector` per cluster and never flags `protected_rows`."""

    def apply_fence_detector(assignment: Assignment) -> OutlierFlags:
        assert isinstance(detector, FenceDetector)
        fences = valid_ranges.widen_fences(_compute_cluster_fences(detector, options, assignment))
        return flag_outside_fences(assignment, fences, detector.rule, protected_rows)

    def apply_score_detector(assignment: Assignment) -> OutlierFlags:
        assert isinstance(detector, ScoreDetector)
        scores = np.full(len(assignment.rows), -np.inf)
        for cluster_slice, centre in zip(assignment.cluster_slices, assignment.centres, strict=True):
            values = assignment.columns[:, cluster_slice].T
            values = np.where(np.isnan(values), centre, values)  # a missing value is not outlying
            scaled = scale_values(assignment.metric, valid_ranges.compute_excess(values))
            scores[cluster_slice] = compute_detector_scores(
                detector, options, scaled, assignment.rows[cluster_slice], seed
            )
        exceeds_threshold = scores > options["threshold"] * (1 + 1e-9)  # a score equal to the threshold is an inlier
        row_indices = np.flatnonzero(exceeds_threshold & ~np.isin(assignment.rows, protected_rows))
        return OutlierFlags(
            OutlierEvidence.from_scores(detector.rule, row_indices, scores[row_indices], options["threshold"])
        )

    return apply_fence_detector if isinstance(detector, FenceDetector) else apply_score_detector


def _compute_cluster_fences(detector: FenceDetector, options: dict[str, Any], assignment: Assignment) -> Fences:
    cluster_values = SortedClusterValues(
        [assignment.columns[:, cluster_slice] for cluster_slice in assignment.cluster_slices]
    )
    fences = detector.fences(cluster_values, **options)
    if not detector.corrects_outer_fences:
        return fences
    threshold_ratio = options["threshold"] / detector.resolve_options({})["threshold"]
    return _apply_small_sample_correction(fences, cluster_values, threshold_ratio)


def _apply_small_sample_correction(
    fences: Fences, cluster_values: SortedClusterValues, threshold_ratio: float
) -> Fences:
    """Return `fences` with the outer fences widened to cover the sampling variation of inliers.

    Quartiles of few rows are imprecise, and each column is another chance to cross a fence. `threshold_ratio` is the
    configured threshold divided by its default.
    """
    p10, q1, median, q3, p90 = cluster_values.compute_quantiles(0.1, 0.25, 0.5, 0.75, 0.9)
    sizes, n_features, iqr = cluster_values.counts, cluster_values.counts.shape[1], q3 - q1
    # If a quartile equals the median, as with many zeros, the IQR does not describe the other values.
    has_tied_quartile = (q1 == median) | (median == q3)
    # Otherwise cap each decile at one IQR from its quartile, so that distant outliers cannot widen the fence.
    max_tail_length = iqr * np.maximum(4 * MIN_ROWS_FOR_SPREAD / sizes, 1)  # the IQR of a few rows can be too small
    interdecile_range = np.minimum(p90, q3 + max_tail_length) - np.maximum(p10, q1 - max_tail_length)
    cluster_spread = np.where(has_tied_quartile, p90 - p10, interdecile_range / _INTERDECILE_TO_IQR_RATIO)
    # A smaller cluster relies more on the pooled spread of all clusters.
    pooling_weight = np.sqrt(np.minimum(2 * MIN_ROWS_FOR_SPREAD / sizes, 1))
    pooled_spread = (cluster_spread * sizes).sum(axis=0) / sizes.sum(axis=0) * pooling_weight
    correction_factor = 1 + _SMALL_SAMPLE_FACTOR * np.sqrt(np.log(n_features + 1) / sizes)
    # Real tails are heavier than Gaussian, and with hundreds of columns most rows are in some tail.
    correction_factor *= max(np.log(n_features) / np.log(_HIGH_DIMENSION_THRESHOLD), 1)
    spread = np.maximum(iqr, cluster_spread)
    spread = np.maximum(spread, pooled_spread)
    distance = _OUTER_FENCE_IQRS * threshold_ratio * correction_factor * spread
    outer_low = np.minimum(fences.outer_low, -compute_upper_fence(-q1, distance))
    outer_high = np.maximum(fences.outer_high, compute_upper_fence(q3, distance))
    # With this many ties, inner fences would flag every other value and bias the centre towards the tie.
    has_point_mass = has_tied_quartile & ((p10 == median) | (p90 == median))
    inner_fences = np.where(has_point_mass, outer_low, fences.low), np.where(has_point_mass, outer_high, fences.high)
    return Fences(*inner_fences, outer_low, outer_high)


def flag_outside_fences(assignment: Assignment, fences: Fences, rule: str, protected_rows: IntArray) -> OutlierFlags:
    """Return the cellwise and row outliers of `assignment` under `fences`.

    An outlier row is reported with the cell that exceeds its outer fence most.
    """
    outside_mask = np.empty(assignment.columns.shape, dtype=bool)
    for cluster_slice, low, high in zip(assignment.cluster_slices, fences.low, fences.high, strict=True):
        block = assignment.columns[:, cluster_slice]
        np.logical_or(block < low[:, None], block > high[:, None], out=outside_mask[:, cluster_slice])
    if len(protected_rows):
        outside_mask[:, np.isin(assignment.rows, protected_rows)] = False
    columns, row_indices = np.divmod(np.flatnonzero(outside_mask), len(assignment.rows))
    values = assignment.columns[columns, row_indices]
    fence_index = assignment.sorted_labels[row_indices], columns
    is_above = values > fences.high[fence_index]
    limits = np.where(is_above, fences.high[fence_index], fences.low[fence_index])
    outer_limits = np.where(is_above, fences.outer_high[fence_index], fences.outer_low[fence_index])
    cellwise_outliers = OutlierEvidence(rule, row_indices, values, limits, columns)
    extreme_indices = np.flatnonzero(np.where(is_above, values > outer_limits, values < outer_limits))
    if assignment.metric.mixture and len(extreme_indices):
        extreme_rows = assignment.columns[:, row_indices[extreme_indices]].T
        extreme_indices = extreme_indices[~_is_inlier_of_any_cluster(extreme_rows, fences)]
    if not len(extreme_indices):
        return OutlierFlags(None, cellwise_outliers, fences)
    extreme_cells = OutlierEvidence(rule, row_indices, values, outer_limits, columns).select_entries(extreme_indices)
    excess = np.abs(extreme_cells.measurements - extreme_cells.thresholds)
    scaled_excess = excess / assignment.metric.scale[extreme_cells.columns]
    extreme_cells = extreme_cells.select_entries(np.argsort(-scaled_excess, kind="stable"))
    row_outliers = extreme_cells.select_entries(np.unique(extreme_cells.rows, return_index=True)[1])
    return OutlierFlags(row_outliers, exclude_rows(cellwise_outliers, row_outliers.rows), fences)


def _is_inlier_of_any_cluster(values: FloatArray, fences: Fences) -> BoolArray:
    """Return which rows are inside all inner fences of some cluster.

    Such a row next to a compact cluster is a boundary row, not an outlier.
    """
    has_fences = np.isfinite(fences.low).any(axis=1)
    pairs = zip(fences.low[has_fences], fences.high[has_fences], strict=True)
    inside_masks = [~((values < low) | (values > high)).any(axis=1) for low, high in pairs]
    return np.any([np.zeros(len(values), dtype=bool), *inside_masks], axis=0)


def compute_detector_scores(
    detector: ScoreDetector, options: dict[str, Any], scaled: FloatArray, rows: IntArray, seed: int
) -> FloatArray:
    """Score `scaled` against a reference set drawn from it; -inf if too few rows are distinct.

    Duplicates count once, because neighbour methods divide by the distance between rows. Whether a row is in the
    reference set depends on a hash of its index in `rows`, so the set is nearly constant across iterations and Lloyd's
    algorithm can converge.
    """
    order = pd.util.hash_array(rows + seed * 2**32 % 2**62).argsort()
    scaled = scaled[order]
    distinct_ids = pd.factorize(pd.util.hash_pandas_object(pd.DataFrame(scaled), index=False))[0]
    distinct_points = scaled[np.unique(distinct_ids, return_index=True)[1]]
    scores = np.full(len(rows), -np.inf)
    if len(distinct_points) >= MIN_ROWS_FOR_SPREAD:
        score_options = {name: value for name, value in options.items() if name != "threshold"}
        reference, query_points = np.split(distinct_points, [detector.max_reference_rows])
        distinct_scores = detector.score(reference, query_points, np.random.default_rng(seed), **score_options)
        scores[order] = distinct_scores[distinct_ids]
    return scores


def exclude_rows(evidence: OutlierEvidence, rows: IntArray) -> OutlierEvidence:
    """Return `evidence` without its entries for `rows`."""
    return evidence.select_entries(~np.isin(evidence.rows, rows))


def map_to_feature_rows(evidence: OutlierEvidence, assignment: Assignment) -> OutlierEvidence:
    """Return `evidence` with its rows mapped from `assignment.rows` indices to `Features` rows."""
    return replace(evidence, rows=assignment.rows[evidence.rows])
