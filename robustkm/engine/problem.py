"""The state of a fit in progress: the data, the settings and the rows dropped so far."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from robustkm.detectors import DETECTORS
from robustkm.detectors.detector import Detector, ScoreDetector
from robustkm.distances.metrics import fit_euclidean_metric
from robustkm.engine.lloyd import Assignment, OutlierRule, flag_no_outliers
from robustkm.engine.outlier_rules import build_detector_rule, exclude_rows, map_to_feature_rows
from robustkm.engine.valid_ranges import ValidRanges, infer_valid_ranges
from robustkm.errors import InputError
from robustkm.features import Features
from robustkm.fit import Metric, OutlierEvidence, PrefilterModel, WarmStart
from robustkm.registry import get_registered_method
from robustkm.settings.method import MethodSettings
from robustkm.utils.arrays import (
    EMPTY_INDICES,
    FloatArray,
    IntArray,
    count_distinct_rows,
    subsample_rows,
)
from robustkm.utils.text import format_count

type ProgressCallback = Callable[[str], None]

MANUAL_EXCLUSION_RULE = "your choice"


def ignore_progress(stage: str) -> None:
    """Discard a progress report. This is the default `ProgressCallback`."""


@dataclass(frozen=True, eq=False)
class ClusteringProblem:
    """The immutable input of an algorithm. Each preprocessing stage returns an updated copy."""

    features: Features
    settings: MethodSettings
    valid_ranges: ValidRanges
    rows: IntArray  # the active rows (those not dropped), ascending
    warm_start: WarmStart | None = None
    is_unimodal: bool = False  # K selection found no well-separated clusters
    # For validation fits, whose steps are not shown and which may stop before full convergence.
    is_approximate: bool = False
    dropped: tuple[OutlierEvidence, ...] = ()
    notes: tuple[str, ...] = ()
    is_prefiltered: bool = False
    prefilter: PrefilterModel | None = None
    # Included in every sample, so that a small, distant cluster is represented.
    extreme_rows: IntArray = field(default_factory=lambda: EMPTY_INDICES)
    report_progress: ProgressCallback = ignore_progress

    @staticmethod
    def from_features(
        features: Features,
        settings: MethodSettings,
        progress: ProgressCallback = ignore_progress,
        warm_start: WarmStart | None = None,
    ) -> ClusteringProblem:
        """Return the problem for `features`, with `settings.exclude_rows` dropped."""
        rows, valid_ranges = np.arange(len(features.values)), infer_valid_ranges(features)
        problem = ClusteringProblem(features, settings, valid_ranges, rows, warm_start, report_progress=progress)
        return problem.drop_rows(
            OutlierEvidence.from_rows(MANUAL_EXCLUSION_RULE, features.find_row_indices(settings.exclude_rows))
        )

    @property
    def values(self) -> FloatArray:
        return self.features.values

    @property
    def observed(self) -> FloatArray:
        return self.features.observed

    @property
    def k(self) -> int:
        """The number of clusters. `robustkm.algorithms.dispatch` has already resolved "auto"."""
        return int(self.settings.k)

    @cached_property
    def protected_rows(self) -> IntArray:
        """The matrix indices of `settings.keep_rows`, which are never flagged."""
        return self.features.find_row_indices(self.settings.keep_rows)

    @property
    def detector(self) -> Detector | None:
        key = self.settings.outlier
        return None if key is None else get_registered_method(DETECTORS, key, "outlier method")

    @property
    def detects_each_step(self) -> bool:
        return bool(self.detector and self.detector.runs_every_step and not self.settings.outlier_once)

    def create_rng(self, stream: int = 0) -> np.random.Generator:
        """Return a new generator. Each stage uses its own `stream`, so stages are independent."""
        return np.random.default_rng([self.settings.seed, stream])

    def sample_rows(self, rows: IntArray, size: int, rng: np.random.Generator) -> IntArray:
        """Return at most `size` of the ascending `rows`: the extreme rows, and others at random."""
        if len(rows) <= size:
            return rows
        extreme_indices = rows.searchsorted(self.extreme_rows).clip(max=len(rows) - 1)
        extreme_indices = extreme_indices[rows[extreme_indices] == self.extreme_rows]
        random_rows = subsample_rows(np.delete(rows, extreme_indices), size - len(extreme_indices), rng)
        return np.union1d(rows[extreme_indices], random_rows)

    def fit_standard_metric(self, rows: IntArray) -> Metric:
        """Return an equally weighted Euclidean metric, standardised on `rows`."""
        metric = fit_euclidean_metric(self.features, rows, "standard")
        return self.valid_ranges.apply_scale_floor(metric, self.values, rows)

    def build_outlier_rule(self) -> OutlierRule:
        """Return the rule that applies the configured detector within each cluster."""
        if not self.detector:
            return flag_no_outliers
        options = self.detector.resolve_options(self.settings.outlier_options)
        return build_detector_rule(self.detector, options, self.valid_ranges, self.protected_rows, self.settings.seed)

    def add_notes(self, *notes: str) -> ClusteringProblem:
        """Return a copy with `notes` appended."""
        return replace(self, notes=(*self.notes, *notes))

    def drop_rows(self, evidence: OutlierEvidence) -> ClusteringProblem:
        """Return a copy without the rows of `evidence`, except for `protected_rows`."""
        if len(self.protected_rows):
            evidence = exclude_rows(evidence, self.protected_rows)
        active_mask = np.zeros(len(self.values), dtype=bool)
        active_mask[self.rows] = True
        evidence = evidence.select_entries(active_mask[evidence.rows])
        if not len(evidence.rows):
            return self
        active_mask[evidence.rows] = False
        return replace(self, rows=np.flatnonzero(active_mask), dropped=(*self.dropped, evidence))

    def drop_global_outliers(self) -> ClusteringProblem:
        """Return a copy without the outliers that the detector finds in the whole table."""
        if not self.detector or not len(self.rows):
            return self
        self.report_progress("Looking for outliers")
        metric = fit_euclidean_metric(self.features, self.rows, self.settings.scale)
        zeros = np.zeros(len(self.rows))
        single_cluster = Assignment.from_labels(
            self.observed, self.rows, metric.offset[None], metric, zeros.astype(np.intp), zeros
        )
        outliers = self.build_outlier_rule()(single_cluster).row_outliers
        problem = self.add_notes(*self.describe_detector_sampling(len(self.rows), "the table"))
        return problem.drop_rows(map_to_feature_rows(outliers, single_cluster)) if outliers else problem

    def describe_detector_sampling(self, size: int, scope: str) -> list[str]:
        """Return a note if the detector subsamples its reference set from `size` rows."""
        detector = self.detector
        if isinstance(detector, ScoreDetector) and size > detector.max_reference_rows:
            return [
                f"{detector.title} scored every row against a sample of up to "
                f"{detector.max_reference_rows:,} rows of {scope}."
            ]
        return []

    def require_distinct_rows(self) -> None:
        """Raise `InputError` if fewer than `k` of the active rows are distinct."""
        k = self.k
        if (distinct_count := count_distinct_rows(self.values, self.rows, k)) < k:
            qualifier = " once outliers are left out" if self.dropped else ""
            raise InputError(
                f"K is {k}, but the data has only {format_count(distinct_count, 'distinct row')}{qualifier}. "
                "Lower K, or group by more columns."
            )
