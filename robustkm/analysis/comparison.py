"""Comparison of algorithms, outlier detectors and initialisers on the same rows."""

import logging
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
from scipy.spatial.distance import cdist

from robustkm.algorithms import ALGORITHMS, resolve_algorithm
from robustkm.algorithms.algorithm import Algorithm
from robustkm.analysis.external_validation import compute_labelled_ari
from robustkm.analysis.run import Run, run_on
from robustkm.data.table import Table
from robustkm.detectors import DETECTORS
from robustkm.distances.pairwise import find_nearest_centres
from robustkm.errors import InputError
from robustkm.features import Features, convert_log_transforms
from robustkm.initialisers import INITIALISERS
from robustkm.limits import MAX_SEED
from robustkm.settings import Settings
from robustkm.utils.arrays import BoolArray, FloatArray, IntArray

MAX_COMPARISON_ROWS, MIN_COMPARISON_ROWS, MAX_COMPARISON_CELLS = 5000, 600, 100_000

DEFAULT_COMPARED_ALGORITHMS = "robust", "kmeans", "hierarchical", "dbscan"
DEFAULT_COMPARED_DETECTORS = "boxplot", "zscore", "lof", "isolation-forest"
_MAX_INITIAL_SELECTION = 4

SEED_COUNT = 12
INERTIA_TOLERANCE = 0.01  # an inertia within this fraction of the lowest counts as equally good


@dataclass(frozen=True)
class MethodCandidate:
    """A method to compare, with the settings that select it."""

    key: str
    title: str
    settings: Settings


@dataclass(frozen=True, eq=False)
class MethodTrial:
    """The result of fitting one candidate."""

    candidate: MethodCandidate
    run: Run | None
    error: str = ""  # the reason if `run` is None


@dataclass(frozen=True, eq=False)
class ComparisonSample:
    """The rows on which every candidate is fitted."""

    table: Table
    features: Features
    total_row_count: int  # before sampling

    @staticmethod
    def from_features(table: Table, features: Features, start_rows: tuple[int, ...] = ()) -> ComparisonSample:
        """Use all rows, or for a large table a fixed random sample that includes `start_rows`."""
        row_count = len(features.rows)
        sample_size = min(MAX_COMPARISON_ROWS, max(MIN_COMPARISON_ROWS, MAX_COMPARISON_CELLS // len(features.columns)))
        if row_count <= sample_size:
            return ComparisonSample(table, features, row_count)
        rows = np.union1d(features.sample_rows(sample_size), features.find_row_indices(start_rows))
        return ComparisonSample(table, features.select_subset(rows), row_count)

    @property
    def is_sampled(self) -> bool:
        return len(self.features.rows) < self.total_row_count

    def run_trial(self, candidate: MethodCandidate) -> MethodTrial:
        """Fit `candidate` on the sample, using the columns in its settings.

        A failure is returned in the trial's `error` instead of being raised.
        """
        features, names = self.features, candidate.settings.preparation.columns
        if names is not None and set(names) < set(features.names):
            column_indices = [features.names.index(name) for name in names]
            features = features.select_subset(np.arange(len(features.rows)), np.array(column_indices))
        try:
            return MethodTrial(candidate, run_on(self.table, candidate.settings, features=features))
        except InputError as error:
            return MethodTrial(candidate, None, str(error))
        except Exception as error:  # a bug in one method must not prevent comparing the others
            logging.getLogger(__name__).exception("%s failed", candidate.title)
            return MethodTrial(candidate, None, f"It failed on this table ({type(error).__name__}).")


def get_successful_runs(trials: Iterable[MethodTrial]) -> dict[str, Run]:
    """Return the runs of the successful `trials`, by candidate title."""
    return {trial.candidate.title: trial.run for trial in trials if trial.run}


def align_trials(trials: list[MethodTrial], current_run: Run | None) -> list[MethodTrial]:
    """Give matching clusters of all `trials` the same numbers and colours.

    They follow `current_run`, the result on the other pages, if it is given.
    """
    runs = list(get_successful_runs(trials).values())
    if not runs:
        return trials
    reference_run = runs[0].align_clusters_with(current_run) if current_run else runs[0]
    return [
        replace(trial, run=trial.run.align_clusters_with(reference_run)) if trial.run else trial for trial in trials
    ]


def relabel_noise_as_singletons(labels: IntArray) -> IntArray:
    """Give each row labelled -1 its own cluster, so that such rows never count as agreeing."""
    return np.where(labels < 0, labels.max() + 1 + np.arange(len(labels)), labels)


def list_algorithm_candidates(features: Features, settings: Settings) -> dict[str, MethodCandidate]:
    """Return the algorithms that support the column types of `features`, by key.

    For mixed types, one candidate is added for the numeric columns alone and one for the categorical columns alone.
    """
    current = resolve_algorithm(features, settings.algorithm)
    candidates = [
        MethodCandidate(
            algorithm.key, algorithm.title, settings if algorithm is current else _select_algorithm(algorithm, settings)
        )
        for algorithm in ALGORITHMS.values()
        if algorithm.feature_kind == current.feature_kind
    ]
    if current.feature_kind == "mixed":
        for key, kind, is_categorical in (("robust", "numbers", False), ("fuzzy-kmodes", "categories", True)):
            names = [column.name for column in features.columns if (column.categories is not None) == is_categorical]
            subset_settings = replace(
                _select_algorithm(ALGORITHMS[key], settings),
                preparation=replace(settings.preparation, columns=tuple(names)),
                column_weights={name: weight for name, weight in settings.column_weights.items() if name in names},
                init="rows" if settings.init == "rows" else "auto",
            )
            candidates.append(MethodCandidate(key, f"{ALGORITHMS[key].title} ({kind} only)", subset_settings))
    return {candidate.key: candidate for candidate in candidates}


def get_settings_with_control(features: Features, settings: Settings, control: str) -> Settings | None:
    """Return settings whose algorithm supports `control`.

    The current algorithm is preferred, then the default one. Return None if neither supports it.
    """
    if control in resolve_algorithm(features, settings.algorithm).controls:
        return settings
    default = resolve_algorithm(features, Settings.algorithm)
    return _select_algorithm(default, settings) if control in default.controls else None


def list_detector_candidates(settings: Settings) -> dict[str, MethodCandidate]:
    """Return every outlier detector, by key.

    The current detector keeps its options, and the others use their defaults.
    """
    return {
        key: MethodCandidate(
            key,
            detector.title,
            settings if key == settings.outlier else settings.apply_changes(outlier=key, outlier_options={}),
        )
        for key, detector in DETECTORS.items()
    }


def list_initialiser_candidates(features: Features, settings: Settings) -> dict[str, MethodCandidate]:
    """Return the initialisers that support the column types of `features`, by key."""
    categorical = features.categorical
    return {
        key: MethodCandidate(key, initialiser.title, settings.apply_changes(init=key))
        for key, initialiser in INITIALISERS.items()
        if key != "auto"  # a single "auto" initialisation is k-means++
        and initialiser.supports_columns(numbers=not categorical.all(), categories=bool(categorical.any()))
        and (initialiser.is_basic or categorical.any())
    }


def disable_outlier_removal(features: Features, settings: Settings) -> Settings:
    """Return settings that flag no rows, so that nothing compensates for a bad initialisation."""
    if not features.categorical.any():
        settings = _select_algorithm(ALGORITHMS["kmeans"], settings)
    return settings.apply_changes(outlier=None, outlier_options={})


def get_initial_selection(
    candidates: dict[str, MethodCandidate], current_key: str | None, default_keys: tuple[str, ...]
) -> list[str]:
    """Return the keys that are compared initially: `default_keys` and `current_key`.

    If there are at most `_MAX_INITIAL_SELECTION` candidates, all are selected.
    """
    if len(candidates) <= _MAX_INITIAL_SELECTION:
        return list(candidates)
    keys = [key for key in default_keys if key in candidates]
    if current_key in candidates and current_key not in keys:
        keys[-1] = str(current_key)
    return keys


def _select_algorithm(algorithm: Algorithm, settings: Settings) -> Settings:
    return settings.apply_changes(algorithm=algorithm.key, algorithm_options={})


def compute_pairwise_ari(runs: Sequence[Run]) -> FloatArray:
    """Return the adjusted Rand index of each pair of `runs`, shape (n_runs, n_runs).

    All rows are scored, and an outlier counts in the cluster that it is assigned to.
    """
    labels = [relabel_noise_as_singletons(run.fit.labels) for run in runs]
    scores = np.ones((len(runs), len(runs)))
    for i, j in combinations(range(len(runs)), 2):
        scores[i, j] = scores[j, i] = compute_labelled_ari(labels[i], labels[j])
    return scores


def stack_outlier_masks(runs: Sequence[Run]) -> BoolArray:
    """Return the outlier masks of `runs`, shape (n_runs, n_samples)."""
    return np.array([run.fit.outlier_mask for run in runs])


def compute_outlier_jaccard(runs: Sequence[Run]) -> FloatArray:
    """Return the Jaccard index of the outlier sets of each pair of `runs`.

    The index is 1 if neither run flags any row.
    """
    masks = stack_outlier_masks(runs).astype(np.float64)
    intersections = masks @ masks.T
    unions = intersections.diagonal() + intersections.diagonal()[:, None] - intersections
    return np.where(unions > 0, intersections / np.maximum(unions, 1), 1.0)


def compute_mean_agreement(scores: FloatArray) -> FloatArray:
    """Return the mean of each row of the pairwise `scores`, excluding the diagonal."""
    return (scores.sum(axis=1) - 1) / (len(scores) - 1)


def find_rows_dropped_by_all(runs: Sequence[Run], rules: Collection[str]) -> IntArray:
    """Return the indices of the rows that one of `rules` dropped before initialisation in every run."""
    drop_counts = np.zeros(len(runs[0].fit.labels), dtype=np.intp)
    for run in runs:
        for evidence in (e for e in run.fit.dropped if e.rule in rules):
            drop_counts[evidence.rows] += 1
    return np.flatnonzero(drop_counts == len(runs))


@dataclass(frozen=True, eq=False)
class InitialiserTrials:
    """The results of one initialiser for each seed, without restarts.

    If a fit fails, the arrays are empty and `error` gives the reason.
    """

    candidate: MethodCandidate
    inertias: FloatArray  # sum of squared distances over the inliers of the reference run
    iteration_counts: IntArray
    outlier_centre_counts: IntArray
    initial_centres: FloatArray  # of all seeds, shape (SEED_COUNT * n_clusters, n_features)
    on_outlier_mask: BoolArray  # whether each initial centre coincides with an outlier
    error: str = ""


def run_reference_trial(sample: ComparisonSample, settings: Settings) -> MethodTrial:
    """Fit the default method, whose outliers are used to score every initialiser."""
    default_settings = Settings(
        k=settings.k,
        scale=settings.scale,
        keep_rows=settings.keep_rows,
        exclude_rows=settings.exclude_rows,
        preparation=settings.preparation,
    )
    return sample.run_trial(MethodCandidate("", "The default method", default_settings))


def run_initialiser_trials(sample: ComparisonSample, reference: Run, candidate: MethodCandidate) -> InitialiserTrials:
    """Fit `candidate` once for each seed, and score the fits in the scaling of `reference`."""
    values, outlier_mask = sample.features.values, reference.fit.outlier_mask
    metric = reference.fit.steps[0].metric
    inertias, iteration_counts, initial_centres = [], [], []
    for seed_offset in range(SEED_COUNT):
        seed = (candidate.settings.seed + seed_offset) % (MAX_SEED + 1)
        # Learned covariances would move the centres away from the minimum of the inertia.
        single_init_settings = replace(candidate.settings, seed=seed, n_init=1, shapes="round", previous=None)
        trial = sample.run_trial(replace(candidate, settings=single_init_settings))
        if not trial.run:
            empty = np.empty(0, dtype=np.intp)
            return InitialiserTrials(candidate, np.empty(0), empty, empty, values[:0], empty > 0, trial.error)
        fit = trial.run.fit.before_overrides or trial.run.fit
        columns = trial.run.features.columns, reference.features.columns
        final_centres = convert_log_transforms(fit.centres, *columns)
        inertias.append(find_nearest_centres(metric, values[~outlier_mask], final_centres)[1].sum())
        iteration_counts.append(sum(step.phase == "iterations" for step in fit.steps))
        initial_centres.append(convert_log_transforms(fit.steps[0].centres_before, *columns))
    centres = np.vstack(initial_centres)
    on_outlier_mask = (cdist(centres / metric.scale, values[outlier_mask] / metric.scale) < 1e-9).any(axis=1)
    outlier_centre_counts = on_outlier_mask.reshape(SEED_COUNT, -1).sum(axis=1)
    return InitialiserTrials(
        candidate, np.array(inertias), np.array(iteration_counts), outlier_centre_counts, centres, on_outlier_mask
    )


def compute_excess_inertias(all_trials: list[InitialiserTrials]) -> list[FloatArray]:
    """Return the inertia of each seed minus the lowest of all, as a fraction of the lowest."""
    inertias = np.concatenate([trials.inertias for trials in all_trials])
    # The lowest inertia is zero if all rows coincide with their centres.
    denominator = inertias.min() if inertias.min() > 1e-9 else max(inertias.max(), 1e-9)
    return [(trials.inertias - inertias.min()) / denominator for trials in all_trials]
