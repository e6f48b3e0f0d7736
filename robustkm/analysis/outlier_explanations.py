"""Explanations of outliers: why a row is flagged, its influence, and manual overrides."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy.special import ndtri

from robustkm.analysis.cluster_summary import get_raw_column_values, get_summary_columns, is_additive_column
from robustkm.analysis.outlier_scores import OutlierScorer, sample_unflagged_rows
from robustkm.analysis.run import Run
from robustkm.detectors import DETECTORS
from robustkm.detectors.detector import Detector, ScoreDetector
from robustkm.distances.pairwise import find_nearest_centres, scale_values
from robustkm.engine.lloyd import Assignment
from robustkm.engine.outlier_rules import map_to_feature_rows
from robustkm.engine.problem import ClusteringProblem
from robustkm.engine.valid_ranges import infer_valid_ranges
from robustkm.features import Column, Features
from robustkm.fit import Fit, OutlierEvidence
from robustkm.settings import Settings
from robustkm.utils.arrays import EMPTY_INDICES, BoolArray, FloatArray, IntArray, subsample_rows

type RowStatus = Literal["outlier row", "value set aside", "ordinary"]

REFERENCE_DETECTORS = "boxplot", "zscore", "lof"
MAX_FENCE_ROWS = 50_000
_MIN_CLUSTER_ROWS = 5

_MAX_CANDIDATE_COLUMNS = 6  # an explanation is sought among the columns that contribute most to the score
_NOTABLE_DEVIATION, _EXTREME_DEVIATION = 2.0, 3.5  # in standard deviations
_MIN_PAIR_RATIO = 1.25  # a pair is reported only if it deviates this many times as much as any single value
_MIN_SURVEY_QUESTIONS = 5
_PEER_FRACTION, _MIN_PEER_COUNT = 0.1, 10

type RowOverride = Literal["keep", "exclude"]


@dataclass(frozen=True)
class RowInfluence:
    """The effect of one row on its cluster's centre, in the column where it is largest.

    Coordinates are in the units of the feature matrix.
    """

    cluster: int
    column: int
    centre: float
    alternative_centre: float  # the centre with the value excluded if `is_included`, and included otherwise
    is_included: bool


@dataclass(frozen=True)
class DetectorDecision:
    """The status that one outlier detector gives to a row, with its evidence."""

    detector: Detector
    status: RowStatus
    evidence: OutlierEvidence | None


def filter_evidence_by_row(evidence: OutlierEvidence | None, row: int) -> OutlierEvidence | None:
    """Return the part of `evidence` that concerns `row`, or None if there is none."""
    if evidence is None or not (row_mask := evidence.rows == row).any():
        return None
    return evidence.select_entries(row_mask)


def get_row_status(fit: Fit, row: int) -> tuple[RowStatus, OutlierEvidence | None]:
    """Return the outlier status that `fit` gave to `row`, and the evidence for it."""
    for evidence in (*fit.dropped, *fit.flagged):
        if row_evidence := filter_evidence_by_row(evidence, row):
            return "outlier row", row_evidence
    row_evidence = filter_evidence_by_row(fit.cellwise_outliers, row)
    return ("value set aside" if row_evidence else "ordinary"), row_evidence


def get_assigned_or_nearest_cluster(run: Run, row: int) -> int:
    """Return the cluster of `row`, or the one with the nearest centre if it is unassigned."""
    fit = run.fit
    if fit.labels[row] >= 0:
        return int(fit.labels[row])
    return int(find_nearest_centres(fit.metric, run.features.observed[[row]], fit.centres)[0][0])


def compute_row_influence(run: Run, row: int) -> RowInfluence | None:
    """Return the influence of `row` on its cluster's centre.

    Return None if no mean is affected: all features are categorical, or the cluster has no other rows.
    """
    fit, cluster = run.fit, get_assigned_or_nearest_cluster(run, row)
    values, centre = run.features.values[row], fit.centres[cluster]
    counts = np.full(len(centre), np.count_nonzero((fit.labels == cluster) & ~fit.outlier_mask))
    if cellwise_outliers := fit.cellwise_outliers:
        excluded_columns = cellwise_outliers.columns[fit.labels[cellwise_outliers.rows] == cluster]
        counts -= np.bincount(excluded_columns, minlength=len(centre))
    status, evidence = get_row_status(fit, row)
    columns = np.flatnonzero(~run.features.categorical & ~np.isnan(run.features.observed[row]))
    if evidence and status == "value set aside":
        columns = evidence.columns
    is_included = status == "ordinary" and fit.labels[row] >= 0
    columns = columns[counts[columns] > is_included]
    if not len(columns):
        return None
    scaled_distances = np.abs(np.diff(scale_values(fit.metric, np.array([values, centre])), axis=0))[0]
    column = int(columns[scaled_distances[columns].argmax()])
    row_weight = -1 / (counts[column] - 1) if is_included else 1 / (counts[column] + 1)
    alternative_centre = centre[column] + row_weight * (values[column] - centre[column])
    return RowInfluence(cluster, column, float(centre[column]), float(alternative_centre), bool(is_included))


def run_reference_detectors(run: Run, row: int) -> tuple[DetectorDecision, ...]:
    """Return the decision of each of `REFERENCE_DETECTORS` on `row` within its cluster.

    The result is empty if the cluster is too small or all features are categorical.
    """
    labels = run.fit.labels.copy()
    labels[run.fit.dropped_rows] = -1
    labels[row] = get_assigned_or_nearest_cluster(run, row)
    if np.count_nonzero(labels == labels[row]) < _MIN_CLUSTER_ROWS or run.features.categorical.all():
        return ()
    return tuple(_run_detector_on_row(run, row, labels, DETECTORS[key]) for key in REFERENCE_DETECTORS)


def _run_detector_on_row(run: Run, row: int, labels: IntArray, detector: Detector) -> DetectorDecision:
    """Apply `detector` to `row`, using the same rule as a fit would.

    `labels` is -1 for the rows to ignore.
    """
    fit, settings = run.fit, run.settings.method
    is_current_detector = "outlier" in run.algorithm.controls and settings.outlier == detector.key
    status, evidence = get_row_status(fit, row)
    is_kept_by_user = run.features.rows[row] in settings.keep_rows
    if is_current_detector and (evidence.rule == detector.rule if evidence else not is_kept_by_user):
        return DetectorDecision(detector, status, evidence)  # a new sample must not contradict the fit

    rng = np.random.default_rng(0)
    if isinstance(detector, ScoreDetector):
        rows = subsample_rows(np.flatnonzero(labels == labels[row]), detector.max_reference_rows - 1, rng)
    else:  # a cluster's outer fences also depend on the spread of the other clusters
        rows = subsample_rows(np.flatnonzero(labels >= 0), MAX_FENCE_ROWS, rng)
    rows = np.union1d(rows, [row])
    assignment = Assignment.from_labels(
        run.features.observed, rows, fit.centres, fit.metric, labels[rows], np.zeros(len(rows))
    )
    options = settings.outlier_options if is_current_detector else {}
    detector_settings = replace(settings, k=fit.k, outlier=detector.key, outlier_options=options, keep_rows=())
    flags = ClusteringProblem.from_features(run.features, detector_settings).build_outlier_rule()(assignment)
    row_outlier, cellwise_outliers = (
        filter_evidence_by_row(evidence and map_to_feature_rows(evidence, assignment), row)
        for evidence in (flags.row_outliers, flags.cellwise_outliers)
    )
    if row_outlier:
        return DetectorDecision(detector, "outlier row", row_outlier)
    return DetectorDecision(detector, "value set aside" if cellwise_outliers else "ordinary", cellwise_outliers)


@dataclass(frozen=True)
class ScoreExplanation:
    """The columns that explain a row's outlier score.

    For kind "value", one value is unusual among all rows. For "pair", the value in the first column is unusual among
    the rows that are similar in the second. For "mix", several columns contribute.
    """

    kind: Literal["value", "pair", "mix"]
    columns: tuple[int, ...]
    expected: float = np.nan  # for "pair": the typical value of the first column among those rows, in feature units


def explain_outlier_scores(
    features: Features, fit: Fit, scorer: OutlierScorer, rows: IntArray
) -> list[ScoreExplanation]:
    """Return the simplest explanation for each of `rows`, ignoring imputed values."""
    sample, explanations = sample_unflagged_rows(features, fit), []
    all_contributions = scorer.compute_column_contributions(features.columns, features.values[rows])
    for row, contributions in zip(rows, all_contributions, strict=True):
        order = np.argsort(-contributions, kind="stable").tolist()
        columns = ([j for j in order if not features.is_missing(row, j)] or order)[:_MAX_CANDIDATE_COLUMNS]
        other_rows = sample[sample != row] if len(sample) > 1 else sample
        explanations.append(_explain_row_score(features, row, features.values[np.ix_(other_rows, columns)].T, columns))
    return explanations


def find_straightlining_rows(features: Features) -> tuple[IntArray, IntArray]:
    """Return the rows with the same answer to every rating question, and those questions.

    Both are arrays of indices into the feature matrix.
    """
    valid_ranges = infer_valid_ranges(features)
    scale_columns = np.flatnonzero(valid_ranges.has_range & ~valid_ranges.zero_iqr_mask & ~features.categorical)
    if len(scale_columns) < _MIN_SURVEY_QUESTIONS:
        return EMPTY_INDICES, EMPTY_INDICES
    low, high = np.median([valid_ranges.low[scale_columns], valid_ranges.high[scale_columns]], axis=1)
    questions = scale_columns[
        (np.abs(valid_ranges.low[scale_columns] - low) <= 1) & (np.abs(valid_ranges.high[scale_columns] - high) <= 1)
    ]
    if len(questions) < _MIN_SURVEY_QUESTIONS or high - low < 2:
        return EMPTY_INDICES, EMPTY_INDICES
    return np.flatnonzero(np.ptp(features.observed[:, questions], axis=1) == 0), questions


def _explain_row_score(
    features: Features, row: int, reference_values: FloatArray, columns: list[int]
) -> ScoreExplanation:
    """Return the explanation for `row` that is based on `columns`.

    `reference_values` holds the other rows' values, shape (len(columns), n_samples).
    """
    cells = list(zip(columns, features.values[row, columns], reference_values, strict=True))
    single_deviation, single_column = max(
        (_compute_deviation(features.columns[j], value, column_values, column_values)[0], j)
        for j, value, column_values in cells
    )
    pair_deviation, pair = 0.0, ScoreExplanation("mix", ())
    for given_column, given_value, given_column_values in cells if single_deviation < _EXTREME_DEVIATION else ():
        peers = _find_peer_indices(features.columns[given_column], given_value, given_column_values)
        for j, value, column_values in cells:
            if j != given_column and len(peers) >= _MIN_PEER_COUNT:
                deviation, expected = _compute_deviation(
                    features.columns[j], value, column_values[peers], column_values
                )
                if deviation > pair_deviation:
                    pair_deviation, pair = deviation, ScoreExplanation("pair", (j, given_column), expected)
    if pair_deviation > _MIN_PAIR_RATIO * max(single_deviation, _NOTABLE_DEVIATION):
        return pair
    if single_deviation >= _NOTABLE_DEVIATION or len(columns) == 1:
        return ScoreExplanation("value", (single_column,))
    return ScoreExplanation("mix", tuple(columns[:3]))


def _find_peer_indices(column: Column, value: float, reference_values: FloatArray) -> IntArray:
    """Return the indices of the `reference_values` nearest to `value`, including all ties."""
    distances = np.abs(reference_values - value)
    if column.categories is not None:
        return np.flatnonzero(distances == 0)
    last_rank = min(max(_MIN_PEER_COUNT, int(_PEER_FRACTION * len(distances))), len(distances)) - 1
    return np.flatnonzero(distances <= np.partition(distances, last_rank)[last_rank] * (1 + 1e-9))


def _compute_deviation(
    column: Column, value: float, peer_values: FloatArray, all_values: FloatArray
) -> tuple[float, float]:
    """Return the distance of `value` from the peers' median, and that median.

    The distance is in standard deviations. For a category, return the z-score at which a normal value is equally rare,
    and the mode of `peer_values`.
    """
    if column.categories is not None:
        frequency = (np.count_nonzero(peer_values == value) + 0.5) / (len(peer_values) + 0.5)
        return -ndtri(frequency / 2), float(np.bincount(peer_values.astype(np.intp)).argmax())
    median = float(np.partition(peer_values, len(peer_values) // 2)[len(peer_values) // 2])
    distances = []
    for transform in (np.asarray, column.inverse_transform) if column.log_transform else (np.asarray,):
        difference = float(np.ptp(transform(np.array([value, median]))))
        spread = transform(peer_values).std()
        if peer_values is all_values:  # a few extreme values must not mask the next largest
            spread = min(spread, np.ptp(np.quantile(transform(peer_values), (0.1, 0.9))) / 2.56 or spread)
        else:  # however similar the peers are, a tenth of the column's spread is negligible
            spread = np.hypot(spread, 0.1 * transform(all_values).std())
        distances.append(difference / max(spread, 1e-9 * difference) if difference else 0.0)
    return max(distances), median


def get_row_override(settings: Settings, row: int) -> RowOverride | None:
    """Return the user's override of `row`, or None.

    `row` is an index into the table, as everywhere in the settings.
    """
    if row in settings.keep_rows:
        return "keep"
    return "exclude" if row in settings.exclude_rows else None


def set_row_overrides(settings: Settings, rows: Iterable[int], override: RowOverride | None) -> Settings:
    """Return `settings` with `override` applied to `rows`. None removes their overrides."""
    selected_rows = set(rows)
    keep_rows, exclude_rows = set(settings.keep_rows) - selected_rows, set(settings.exclude_rows) - selected_rows
    if override:
        (keep_rows if override == "keep" else exclude_rows).update(selected_rows)
    return replace(settings, keep_rows=tuple(sorted(keep_rows)), exclude_rows=tuple(sorted(exclude_rows)))


def compute_fractions_of_totals(run: Run, row_mask: BoolArray) -> dict[str, float]:
    """Return the fraction of each additive column's total that is in the rows of `row_mask`."""
    fractions = {}
    for name in (name for name, is_numeric in get_summary_columns(run).items() if is_numeric):
        values = get_raw_column_values(run, name)
        if is_additive_column(run, name, values[~np.isnan(values)]):
            fractions[name] = float(np.nansum(values[row_mask]) / np.nansum(values))
    return fractions
