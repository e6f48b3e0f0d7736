"""The entry point of clustering: resolve the algorithm and K, then fit in canonical order."""

from dataclasses import replace

import numpy as np

from robustkm.algorithms.algorithm import Algorithm
from robustkm.algorithms.registry import ALGORITHMS, resolve_algorithm, resolve_algorithm_options
from robustkm.distances.pairwise import find_nearest_centres
from robustkm.engine.input_validation import validate_fit_input
from robustkm.engine.k_selection import select_k
from robustkm.engine.postprocessing import (
    assign_error_rows,
    attribute_prefilter_outliers,
    get_dropped_error_rows,
    permute_clusters,
    restore_input_order,
)
from robustkm.engine.problem import ClusteringProblem, ProgressCallback, ignore_progress
from robustkm.engine.solver import EXPLICIT_INIT_KEYS, match_explicit_centres
from robustkm.features import Features
from robustkm.fit import Fit, KSelection, WarmStart
from robustkm.notes import Caution
from robustkm.settings.method import MethodSettings
from robustkm.utils.arrays import IntArray, match_cluster_labels
from robustkm.utils.cache import get_owned_store
from robustkm.utils.threads import limit_to_one_thread

_FEATURE_KIND_DESCRIPTIONS = {
    "numeric": "all numbers",
    "categorical": "all categories",
    "mixed": "a mix of numbers and categories",
}


def fit_clusters(
    features: Features,
    settings: MethodSettings,
    progress: ProgressCallback = ignore_progress,
    warm_start: WarmStart | None = None,
    quick: bool = False,
) -> Fit:
    """Cluster `features` with `settings`, continuing from `warm_start` if it is given.

    Manual overrides are applied in a second fit. `quick` sets `ClusteringProblem.is_approximate`: the steps are not
    displayed, and the last few rows need not converge.
    """
    base_settings = replace(settings, keep_rows=(), exclude_rows=())
    validate_fit_input(features, settings)
    fit = _run_algorithm(features, base_settings, progress, warm_start, quick=quick)
    return fit if base_settings == settings else refit_with_overrides(features, settings, fit, progress)


def refit_with_overrides(
    features: Features, settings: MethodSettings, base_fit: Fit, progress: ProgressCallback = ignore_progress
) -> Fit:
    """Refit with `settings.keep_rows` and `settings.exclude_rows` applied.

    The fit is warm-started from `base_fit`, the fit without these overrides.
    """
    validate_fit_input(features, settings)
    metric = base_fit.metric
    warm_start = WarmStart(base_fit.centres, metric.scale, metric.weights, metric.mixture, base_fit.prefilter)
    fit = _run_algorithm(features, settings, progress, warm_start, base_fit.labels)
    return replace(fit, k_selection=base_fit.k_selection, is_separated=base_fit.is_separated, before_overrides=base_fit)


def select_k_cached(
    features: Features, ignored_columns: tuple[str, ...] = (), progress: ProgressCallback = ignore_progress
) -> KSelection:
    """Return the automatic selection of K from all columns except `ignored_columns`.

    The result depends on no setting and is cached for each feature matrix.
    """

    def compute_selection() -> KSelection:
        columns = [j for j in features.column_order if features.columns[j].name not in ignored_columns]
        with limit_to_one_thread():
            return select_k(features.to_canonical_order(np.array(columns or [0])), progress)

    return get_owned_store(features).compute_once(select_k_cached, ignored_columns, compute_selection)


def get_zero_weight_columns(settings: MethodSettings) -> tuple[str, ...]:
    """Return the names of the columns whose manual weight is zero."""
    manual_weights = settings.column_weights if settings.column_weighting == "manual" else {}
    return tuple(name for name, weight in manual_weights.items() if not weight)


def is_numbered_by_initial_centres(settings: MethodSettings, algorithm: Algorithm) -> bool:
    """Return whether clusters are numbered by the user's initial centres instead of by size."""
    has_explicit_init = settings.init in EXPLICIT_INIT_KEYS and "init" in algorithm.controls
    return has_explicit_init and not settings.number_by_size


def _run_algorithm(
    features: Features,
    settings: MethodSettings,
    progress: ProgressCallback,
    warm_start: WarmStart | None,
    previous_labels: IntArray | None = None,
    quick: bool = False,
) -> Fit:
    """Run the algorithm in canonical order, and return the fit in file order."""
    algorithm = resolve_algorithm(features, settings.algorithm)
    options = resolve_algorithm_options(algorithm, settings.algorithm, settings.algorithm_options)
    notes = []
    if algorithm.key != settings.algorithm:
        kind, requested_title = _FEATURE_KIND_DESCRIPTIONS[algorithm.feature_kind], ALGORITHMS[settings.algorithm].title
        notes.append(
            Caution(f"The chosen columns are {kind}, so {algorithm.title} was used in place of {requested_title}.")
        )
    k, k_selection = _resolve_k(features, settings, algorithm, warm_start, progress)
    if k_selection and not k_selection.candidate_ks:
        notes.append(Caution("There are too few different rows to find groups, so all are in one."))

    # The derivative distance compares adjacent columns, so it needs the original column order.
    is_series = "distance" in algorithm.controls and settings.distance == "derivative"
    columns = np.arange(len(features.columns)) if is_series else features.column_order
    settings = replace(
        settings,
        k=k,
        algorithm=algorithm.key,
        init=algorithm.resolve_init(settings),
        start_centres=tuple(
            tuple(centre[j] for j in columns) if len(centre) == len(columns) else centre
            for centre in settings.start_centres
        ),
    )
    with limit_to_one_thread():
        canonical_features = features.to_canonical_order(columns)
        problem = ClusteringProblem.from_features(
            canonical_features, settings, progress, warm_start and warm_start.select_columns(columns)
        )
        problem = replace(problem, is_unimodal=bool(k_selection and not k_selection.is_separated), is_approximate=quick)
        fit = algorithm.fit(problem.add_notes(*notes), **options)
        fit = attribute_prefilter_outliers(assign_error_rows(fit, canonical_features), canonical_features)
        if is_numbered_by_initial_centres(settings, algorithm) and not warm_start and fit.steps:
            fit = permute_clusters(fit, match_explicit_centres(problem, fit.steps[0].centres_before))
        fit = replace(restore_input_order(fit, features.row_order, columns), k_selection=k_selection)
    return _renumber_like_warm_start(fit, features, warm_start, previous_labels) if warm_start else fit


def _renumber_like_warm_start(
    fit: Fit, features: Features, warm_start: WarmStart, previous_labels: IntArray | None
) -> Fit:
    """Return `fit` renumbered to match `previous_labels`, which default to the nearest centres of `warm_start`."""
    if previous_labels is None:
        metric = replace(fit.metric, scale=warm_start.scale, weights=warm_start.weights, mixture=warm_start.mixture)
        previous_labels = find_nearest_centres(metric, features.observed, warm_start.centres)[0]
        if len(rows := get_dropped_error_rows(fit)):
            previous_labels[rows] = find_nearest_centres(metric, features.hide_errors(rows), warm_start.centres)[0]
    fit = permute_clusters(fit, match_cluster_labels(fit.labels, previous_labels, fit.k))
    return replace(fit, reassigned_count=int(np.count_nonzero(fit.labels != previous_labels)))


def _resolve_k(
    features: Features,
    settings: MethodSettings,
    algorithm: Algorithm,
    warm_start: WarmStart | None,
    progress: ProgressCallback,
) -> tuple[int, KSelection | None]:
    """Return the number of clusters, and the selection result if K was selected automatically."""
    if "k" not in algorithm.controls:
        return 1, None
    if warm_start:
        return len(warm_start.centres), None
    if settings.k != "auto":
        return settings.k, None
    explicit_init = {"rows": settings.start_rows, "centres": settings.start_centres}.get(settings.init)
    if explicit_init and "init" in algorithm.controls:
        return len(explicit_init), None
    k_selection = select_k_cached(features, get_zero_weight_columns(settings), progress)
    return k_selection.best_k, k_selection
