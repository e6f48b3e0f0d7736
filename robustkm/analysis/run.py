"""`Run`, the result of clustering a table with given settings, which every view takes."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields, replace
from functools import cached_property, wraps
from typing import Concatenate

import numpy as np

from robustkm.algorithms import (
    fit_clusters,
    get_feature_kind,
    is_numbered_by_initial_centres,
    refit_with_overrides,
    resolve_algorithm,
)
from robustkm.algorithms.algorithm import Algorithm
from robustkm.analysis.cluster_matching import (
    assign_colours,
    compute_contingency_matrix,
    deduplicate_cluster_names,
    match_clusters,
)
from robustkm.analysis.cluster_names import NameSuggestion, suggest_cluster_names
from robustkm.analysis.column_names import shorten_column_names
from robustkm.analysis.warm_start import (
    build_previous_result,
    build_warm_start,
    get_applicable_previous,
    get_previous_log_scales,
)
from robustkm.data.table import Table
from robustkm.engine.postprocessing import permute_clusters
from robustkm.engine.problem import ProgressCallback, ignore_progress
from robustkm.features import Features
from robustkm.fit import Fit
from robustkm.notes import Caution
from robustkm.preprocessing.build_features import build_features, describe_row_counts, fix_log_scales
from robustkm.preprocessing.contamination import rename_injected_rows
from robustkm.profiling.profile import ColumnProfile, profile_columns
from robustkm.profiling.roles import get_row_names
from robustkm.profiling.semantic_types import CODE_TYPES
from robustkm.settings import Settings
from robustkm.settings.previous import Previous
from robustkm.utils.arrays import BoolArray, IntArray
from robustkm.utils.cache import get_owned_store
from robustkm.utils.text import format_count

# Settings that belong to no algorithm control, but are also reset for the K-Means baseline.
_BASELINE_RESET_FIELDS = {
    *("algorithm_options", "scale", "column_weights", "previous"),
    *("keep_rows", "exclude_rows", "group_names", "column_names", "summarise_outliers"),
}
_MAX_MOVED_FRACTION = 0.1  # a warm start keeps the suggested names if at most this fraction of the rows moves


@dataclass(frozen=True, eq=False)
class Run:
    """A fit with the table, features and settings that produced it.

    Clusters are numbered from 0 here, and from 1 wherever a user sees them.
    """

    table: Table
    features: Features
    settings: Settings  # `group_names` holds the user's names: none, or K with "" for unnamed clusters
    fit: Fit
    fit_seconds: float
    colours: tuple[int, ...]  # palette index of each cluster

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The K unique cluster names: the user's where given, and otherwise the suggested ones."""
        user_names = self.settings.group_names + ("",) * self.fit.k
        if all(user_names := user_names[: self.fit.k]):
            return deduplicate_cluster_names(user_names, user_names)
        return deduplicate_cluster_names(user_names, [suggestion.name for suggestion in self.name_suggestions])

    @cached_property
    def name_suggestions(self) -> list[NameSuggestion]:
        """The suggested name of each cluster.

        A warm start keeps the names of the earlier result, unless many rows changed cluster.
        """
        fit, display_names = self.fit, [self.get_column_label(name) for name in self.features.names]

        def has_few_moved_rows(fit: Fit) -> bool:
            return (fit.reassigned_count or 0) <= _MAX_MOVED_FRACTION * len(fit.labels)

        if (before := fit.before_overrides) and before.k == fit.k and has_few_moved_rows(fit):
            fit = before
        suggestions = suggest_cluster_names(self.table, self.features, fit, display_names, self.nominal_mask)
        if self.previous_result and len(self.previous_result.names) == fit.k and has_few_moved_rows(fit):
            pairs = zip(suggestions, self.previous_result.names, strict=True)
            return [suggestion._replace(name=name) for suggestion, name in pairs]
        return suggestions

    @property
    def previous_result(self) -> Previous | None:
        """The result on another file that this run was warm-started from, if any."""
        return get_applicable_previous(self.settings, self.features)

    def to_previous_result(self) -> Previous:
        """Return this result as a value for `Settings.previous`, to warm-start another run."""
        names = [suggestion.name for suggestion in self.name_suggestions]
        return build_previous_result(self.features.columns, self.fit.centres, self.fit.metric, names)

    def get_column_label(self, name: str) -> str:
        """Return the display name of column `name`: the user's name, or else the shortened one."""
        return self.settings.column_names.get(name) or self._short_column_names.get(name, name)

    @cached_property
    def _short_column_names(self) -> dict[str, str]:
        return shorten_column_names(self.table.frame.columns)

    @property
    def profiles(self) -> tuple[ColumnProfile, ...]:
        """The profile of each column of the table, as computed for preprocessing."""
        return profile_columns(self.table)

    @property
    def nominal_mask(self) -> BoolArray:
        """The mask of features with no meaningful mean: categories, and codes used as numbers."""
        nominal_names = {profile.name for profile in self.profiles if profile.semantic_type in CODE_TYPES}
        return self.features.categorical | np.array([name in nominal_names for name in self.features.names])

    @property
    def algorithm(self) -> Algorithm:
        """The algorithm that ran: the selected one, or its substitute for categorical columns."""
        return resolve_algorithm(self.features, self.settings.algorithm)

    @property
    def cluster_sizes(self) -> IntArray:
        """The row count of each cluster, including its outliers, as in the export."""
        return np.bincount(self.fit.labels + 1, minlength=self.fit.k + 1)[1:]

    @property
    def notes(self) -> tuple[str, ...]:
        return (*self.warm_start_notes, *self.features.notes, *self.fit.notes)

    @property
    def warm_start_notes(self) -> tuple[str, ...]:
        """Notes on how many rows changed cluster because of a warm start or row overrides."""
        fit, notes = self.fit.before_overrides or self.fit, []
        if fit.reassigned_count is not None:
            notes.append(
                "This continues the earlier answer, so each group keeps its number. "
                f"{format_count(fit.reassigned_count, 'row')} moved from the group that the earlier answer gives."
            )
        if self.fit.before_overrides:
            moved_text = format_count(self.fit.reassigned_count, "row") if self.fit.reassigned_count else "no row"
            notes.append(f"Keeping or excluding rows moved {moved_text} to another group.")
        return tuple(map(Caution, notes))

    @property
    def account(self) -> str:
        """A one-line summary of how many rows were clustered, flagged and left out."""
        outlier_mask = self.fit.outlier_mask
        noise_count = np.count_nonzero(self.fit.labels[outlier_mask] < 0)
        counts = len(self.table.frame), int(outlier_mask.sum()), int(noise_count)
        summary = describe_row_counts(self.features, *counts, is_aggregated=self.table.aggregation is not None)
        if excluded_count := len(self.features.find_row_indices(self.settings.exclude_rows)):
            summary += f" The outliers include {format_count(excluded_count, 'row')} that you excluded."
        return summary

    def format_cluster_title(self, cluster: int) -> str:
        """Return the title of `cluster` that every legend, table and sentence uses."""
        return f"{cluster + 1} · {self.names[cluster]}" if cluster >= 0 else "No group"

    def get_row_names(self, indices: IntArray) -> list[str]:
        """Return the display names of the rows at `indices` in the feature matrix."""
        rows = self.features.rows[indices]
        names = get_row_names(self.table, self.settings.preparation, rows)
        return rename_injected_rows(self.table, rows, names)

    def with_cluster_names(self, names: Iterable[str]) -> Run:
        """Return a copy with the user's cluster `names`. An empty name keeps the suggested one."""
        user_names = tuple(name.strip() for name in names)[: self.fit.k]
        user_names = user_names + ("",) * (self.fit.k - len(user_names)) if any(user_names) else ()
        return replace(self, settings=replace(self.settings, group_names=user_names))

    def with_column_names(self, names: dict[str, str]) -> Run:
        """Return a copy with the user's display `names` for columns."""
        return replace(self, settings=replace(self.settings, column_names=names))

    @property
    def is_robust(self) -> bool:
        """Whether the method excludes outliers from the centres, even if it found none."""
        has_detector = "outlier" in self.algorithm.controls and self.settings.outlier is not None
        return has_detector or self.fit.fences is not None or bool(self.fit.outlier_mask.any())

    @property
    def is_prefiltered(self) -> bool:
        """Whether the outlier prefilter of the default method was enabled."""
        return "screen" in self.algorithm.controls and bool(self.settings.screen and self.settings.outlier)

    @property
    def quartile_method(self) -> str:
        """The quartile method of the fences, so that box plots can match them.

        The algorithm's own option takes precedence over the detector's.
        """
        has_quartiles_option = any(param.name == "quartiles" for param in self.algorithm.params)
        options = self.settings.algorithm_options if has_quartiles_option else self.settings.outlier_options
        return "midpoint" if options.get("quartiles") == "midpoint" else "linear"

    def inherit_colours_and_names(self, previous_run: Run) -> Run:
        """Return a copy with the colours and user names of the matching clusters of `previous_run`.

        Both runs must be on the same rows.
        """
        return self._copy_matched_colours_and_names(previous_run, previous_run.settings.group_names)

    def align_clusters_with(self, other: Run) -> Run:
        """Return a copy whose clusters have the numbers, colours and names of their match in `other`."""
        if self._user_initialisation and self._user_initialisation == other._user_initialisation:
            # Same initial centres, so the numbers already match.
            run = replace(self, colours=other.colours).with_cluster_names(())
            return run.with_column_names(other.settings.column_names)
        run = self._copy_matched_colours_and_names(other, other.names).with_column_names(other.settings.column_names)
        cluster_by_colour = {colour: cluster for cluster, colour in enumerate(other.colours)}
        order = np.argsort([cluster_by_colour.get(colour, other.fit.k) for colour in run.colours], kind="stable")
        colours, user_names = tuple(run.colours[c] for c in order), run.settings.group_names
        run = replace(run, fit=permute_clusters(run.fit, order), colours=colours)
        return run.with_cluster_names(user_names[c] for c in order if user_names)

    @property
    def _user_initialisation(self) -> tuple[object, ...]:
        """The user's initial rows or centres, if they determined the cluster numbers."""
        settings = self.settings
        if self.previous_result or not is_numbered_by_initial_centres(settings, self.algorithm):
            return ()
        return settings.start_rows if settings.init == "rows" else settings.start_centres

    def _copy_matched_colours_and_names(self, other: Run, names: tuple[str, ...]) -> Run:
        row_count = max(len(self.table.frame), len(other.table.frame))
        own_labels, other_labels = (run._get_table_inlier_labels(row_count) for run in (self, other))
        matching = match_clusters(compute_contingency_matrix(own_labels, other_labels, self.fit.k, other.fit.k))
        colours = assign_colours({c: other.colours[m] for c, m in matching.items()}, self.fit.k)
        user_names = (names[matching[c]] if c in matching and names else "" for c in range(self.fit.k))
        return replace(self, colours=colours).with_cluster_names(user_names)

    def _get_table_inlier_labels(self, row_count: int) -> IntArray:
        labels = np.full(row_count, -1)
        labels[self.features.rows] = self.fit.inlier_labels
        return labels


def cache_per_fit[**P, T](function: Callable[Concatenate[Run, P], T]) -> Callable[Concatenate[Run, P], T]:
    """Cache the result of `function` for the lifetime of `run.fit`, so that pages, report and slides share it.

    The other arguments are not part of the key. The result must neither depend on names nor refer to the fit.
    """

    @wraps(function)
    def wrapper(run: Run, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return get_owned_store(run.fit).compute_once(function, (), lambda: function(run, *args, **kwargs))

    return wrapper


def run_on(
    table: Table, settings: Settings, progress: ProgressCallback = ignore_progress, features: Features | None = None
) -> Run:
    """Cluster `table` with `settings`.

    Pass `features` if they are already prepared, to avoid preparing them again.
    """
    features = resolve_log_transforms(features or build_features(table, settings.preparation), settings)
    start_time, previous = time.perf_counter(), get_applicable_previous(settings, features)
    warm_start = build_warm_start(previous, features) if previous else None
    fit = fit_clusters(features, settings.method, progress, warm_start)
    run = Run(table, features, settings, fit, time.perf_counter() - start_time, tuple(range(fit.k)))
    return run.with_cluster_names(settings.group_names)


def apply_overrides_to_run(run: Run, settings: Settings, progress: ProgressCallback = ignore_progress) -> Run:
    """Return what `run_on` gives for `settings`, reusing the `run` without their row overrides."""
    fit = refit_with_overrides(run.features, settings.method, run.fit, progress)
    return replace(run, settings=settings, fit=fit, colours=tuple(range(fit.k)))


def resolve_log_transforms(features: Features, settings: Settings) -> Features:
    """Return `features` with the log transforms that a fit with `settings` uses.

    A warm start keeps those of the earlier result. Plain K-Means gets only those that were explicitly requested.
    """
    if previous := get_applicable_previous(settings, features):
        return fix_log_scales(features, get_previous_log_scales(previous, features))
    if is_plain_kmeans(features, settings) and settings.preparation.logged is None:
        return fix_log_scales(features, [None] * len(features.columns))
    return features


def is_plain_kmeans(features: Features, settings: Settings) -> bool:
    """Return whether `settings` select K-Means or K-Prototypes without outlier detection."""
    key = resolve_algorithm(features, settings.algorithm).key
    return key == "kmeans" or (key in ("robust", "kprototypes") and settings.outlier is None)


def build_baseline_settings(run: Run) -> Settings | None:
    """Return settings for plain K-Means with the columns, K and initialisation of `run`.

    Log transforms are off, and every other control is reset to its default. Return None if there is no simpler method.
    """
    kind, algorithm = get_feature_kind(run.features), run.algorithm
    if kind == "categorical" or algorithm.key == "kmeans":
        return None
    defaults = {
        field.name: getattr(Settings(), field.name)
        for field in fields(Settings)
        if field.metadata.get("control") or field.name in _BASELINE_RESET_FIELDS
    }
    baseline = replace(run.settings, **defaults)
    return replace(
        baseline,
        k=run.fit.k,
        algorithm="kmeans" if kind == "numeric" else algorithm.key,
        outlier=None,
        preparation=replace(baseline.preparation, logged=None),
        init=algorithm.resolve_init(run.settings) if "init" in algorithm.controls else baseline.init,
    )


def run_baseline(run: Run, progress: ProgressCallback = ignore_progress) -> Run | None:
    """Return the plain K-Means baseline of `run` with aligned clusters, or None if it has none."""
    settings = build_baseline_settings(run)
    if settings is None:
        return None
    return run_on(run.table, settings, progress, run.features).align_clusters_with(run)
