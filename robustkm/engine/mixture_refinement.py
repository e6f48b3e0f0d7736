"""Refinement of a converged K-Means solution by a Student-t mixture, where that is justified."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from robustkm.constants import MIN_CLUSTER_SIZE
from robustkm.distances import DISTANCES
from robustkm.distances.pairwise import compute_outlier_squared_distance, scale_values
from robustkm.distances.student_t import compute_mixture_scores
from robustkm.engine.jitter import jitter_and_impute
from robustkm.engine.lloyd import LloydResult
from robustkm.engine.mixture import MixtureFitter, MixtureState, fit_mixture, get_max_mixture_features, run_e_step
from robustkm.engine.resampling import (
    MIN_MIXTURE_ARI,
    RESAMPLE_COUNT,
    compute_adjusted_rand_index,
    iter_resamples,
    sample_evaluation_rows,
)
from robustkm.engine.separation import measure_separation
from robustkm.engine.solver import KMeansSolver
from robustkm.fit import Metric, MixtureParameters
from robustkm.settings.method import MethodSettings
from robustkm.utils.arrays import (
    FloatArray,
    IntArray,
    count_reassigned_rows,
    draw_stratified_sample,
    match_cluster_labels,
)

_MAX_EM_ROWS = 2000
_MAX_RECORDED_ITERATIONS = 6
_APPROXIMATE_RESAMPLE_COUNT = 3  # for a fit that is itself run on a resample
_NEGLIGIBLE_REASSIGNED_FRACTION = 0.01


class MixtureRefinement(NamedTuple):
    """The result of `refine_with_mixture`."""

    runs: list[LloydResult]  # one step per recorded EM iteration; empty if the clusters stay spherical
    is_separated: bool | None = None  # as in `Fit`
    notes: tuple[str, ...] = ()


def describe_spherical_constraint(settings: MethodSettings) -> str:
    """Return the setting that rules out learned covariances, or an empty string.

    These settings define the distance, which a mixture would override.
    """
    distance = DISTANCES.get(settings.distance, DISTANCES["weights"])
    angular_weights = (distance.weights or settings.distance_weights)[1:]
    causes = {
        "without an outlier method": settings.outlier is None,
        "with your own distance": distance.kind != "blend" or any(angular_weights),
        "with your own column weights": settings.column_weighting != "adaptive",
        "without scaling": settings.scale is None,
    }
    return next((cause for cause, applies in causes.items() if applies), "")


def refine_with_mixture(solver: KMeansSolver, kmeans_run: LloydResult | None) -> MixtureRefinement:
    """Fit a mixture from `kmeans_run`, and return its steps if the mixture is accepted.

    `kmeans_run` is None when the warm start already has a mixture, which is then resumed.
    """
    problem, settings, warm_start = solver.problem, solver.problem.settings, solver.problem.warm_start
    if kmeans_run is None:
        assert warm_start and warm_start.mixture
        return MixtureRefinement(_resume_mixture(solver, warm_start.centres, warm_start.mixture))
    if warm_start or settings.shapes == "round" or problem.k < 2 or problem.features.categorical.any():
        return MixtureRefinement([])
    if cause := describe_spherical_constraint(settings):
        return _reject_mixture(f"No shapes are learned {cause}")
    if problem.is_unimodal and settings.shapes == "auto":
        return MixtureRefinement([], is_separated=False)
    if kmeans_run.stop_reason == "step limit":
        return _reject_mixture("The step limit came before any shapes were learned")
    rows, labels, scaling, fitter = _prepare_em_sample(solver, kmeans_run)
    if fitter.n_features > get_max_mixture_features(fitter.n_samples) or len(np.unique(labels)) < problem.k:
        return _reject_mixture("There are too few rows to learn shapes in so many columns")

    problem.report_progress("Learning the shapes")
    history, is_reinitialised = fit_mixture(fitter, labels, problem.create_rng(6) if settings.init == "auto" else None)
    final_parameters = _unscale_parameters(history[-1].parameters, scaling)
    mixture_labels = compute_mixture_scores(final_parameters, problem.values[rows]).costs.argmin(axis=0)
    min_size = min(MIN_CLUSTER_SIZE, int(np.bincount(labels).min()))
    if np.bincount(mixture_labels, minlength=problem.k).min() < min_size:
        if settings.shapes == "auto":
            return MixtureRefinement([], is_separated=False)
        return _reject_mixture("Learning the shapes would all but empty a group")
    order = match_cluster_labels(history[0].labels, labels)  # so that each cluster keeps its label
    recorded = [
        _unscale_parameters(state.parameters.select_clusters(order), scaling)
        for state in _select_recorded_iterations(history, labels)
    ]
    if settings.shapes == "auto":
        if not measure_separation(fitter, history[-1]).is_separated:
            return MixtureRefinement([], is_separated=False)
        # If the mixture agrees with K-Means, no resampling is needed to confirm it.
        if _has_reassignments(labels, history[-1].labels) and not _is_mixture_stable(solver, final_parameters):
            return MixtureRefinement([], is_separated=False)
    runs = _run_mixture_steps(solver, recorded, kmeans_run.centres, kmeans_run.assignment.labels)
    runs[0] = replace(runs[0], steps=(replace(runs[0].steps[0], is_reinitialised=is_reinitialised),))
    return MixtureRefinement(runs, is_separated=True if settings.shapes == "auto" else None)


def _reject_mixture(reason: str) -> MixtureRefinement:
    return MixtureRefinement([], notes=(f"{reason}, so the groups stay round.",))


def _has_reassignments(labels: IntArray, other_labels: IntArray) -> bool:
    """Return whether more than a negligible fraction of the rows changes cluster between the labellings."""
    return count_reassigned_rows(labels, other_labels) > _NEGLIGIBLE_REASSIGNED_FRACTION * len(labels)


def _prepare_em_sample(solver: KMeansSolver, run: LloydResult) -> tuple[IntArray, IntArray, Metric, MixtureFitter]:
    """Return a sample of inlier rows, their labels and scaling, and a fitter on them, jittered."""
    problem, rng = solver.problem, solver.problem.create_rng(5)
    labels = run.assignment.labels.copy()
    labels[solver.rows.searchsorted(run.assignment.rows[run.outlier_flags.outlier_indices])] = -1
    sample_indices = draw_stratified_sample(labels, _MAX_EM_ROWS, rng)
    scaling = problem.fit_standard_metric(rows := solver.rows[sample_indices])
    points = jitter_and_impute(scale_values(scaling, problem.observed[rows]), rng)
    return rows, labels[sample_indices], scaling, MixtureFitter(points)


def _is_mixture_stable(solver: KMeansSolver, parameters: MixtureParameters) -> bool:
    """Return whether the median ARI with the mixtures of resamples reaches `MIN_MIXTURE_ARI`."""
    problem = solver.problem
    evaluation_values = problem.values[sample_evaluation_rows(problem.rows)]
    reference_labels = compute_mixture_scores(parameters, evaluation_values).costs.argmin(axis=0)
    resample_count = _APPROXIMATE_RESAMPLE_COUNT if problem.is_approximate else RESAMPLE_COUNT
    ari_scores = []
    for resample in iter_resamples(problem.features, problem.rows, range(resample_count)):
        ari_scores.append(compute_adjusted_rand_index(reference_labels, resample.predict_mixture(problem.k)))
        pass_count = sum(ari >= MIN_MIXTURE_ARI for ari in ari_scores)
        if max(pass_count, len(ari_scores) - pass_count) > resample_count / 2:
            # The remaining resamples cannot change the outcome.
            break
    return bool(np.median(ari_scores) >= MIN_MIXTURE_ARI)


def _resume_mixture(solver: KMeansSolver, centres: FloatArray, parameters: MixtureParameters) -> list[LloydResult]:
    """Return one step under `parameters`, and a second if refitting them reassigns enough rows."""
    first_run = _run_mixture_steps(solver, [parameters], centres, None)[0]
    _, _, scaling, fitter = _prepare_em_sample(solver, first_run)
    factors = 1 / np.outer(scaling.scale, scaling.scale)
    scaled_parameters = replace(
        parameters, means=scale_values(scaling, parameters.means), covariances=parameters.covariances * factors
    )
    initial_state = run_e_step(fitter.points, scaled_parameters)
    final_state = fitter.run_em(initial_state, full_covariance=True)[-1]
    if not _has_reassignments(initial_state.labels, final_state.labels) or not final_state.sizes.all():
        return [first_run]
    updated_parameters = [_unscale_parameters(final_state.parameters, scaling)]
    return [first_run, *_run_mixture_steps(solver, updated_parameters, first_run.centres, first_run.assignment.labels)]


def _select_recorded_iterations(history: list[MixtureState], labels: IntArray) -> list[MixtureState]:
    """Return geometrically spaced EM iterations in which rows were reassigned, and the last."""
    recorded = []
    for iteration in np.unique(np.geomspace(1, len(history), _MAX_RECORDED_ITERATIONS).round().astype(int))[:-1]:
        if _has_reassignments(history[iteration - 1].labels, labels):
            recorded.append(history[iteration - 1])
            labels = recorded[-1].labels
    return [*recorded, history[-1]]


def _unscale_parameters(parameters: MixtureParameters, scaling: Metric) -> MixtureParameters:
    covariances = parameters.covariances * np.outer(scaling.scale, scaling.scale)
    means = parameters.means * scaling.scale + scaling.offset
    return replace(parameters, means=means, covariances=covariances)


def _run_mixture_steps(
    solver: KMeansSolver, recorded: list[MixtureParameters], centres: FloatArray, labels: IntArray | None
) -> list[LloydResult]:
    """Run one step of Lloyd's algorithm under each set of parameters in `recorded`."""
    runs, n_features = [], centres.shape[1]
    cell_trim_threshold = compute_outlier_squared_distance(n_features) if n_features > 1 else None
    for parameters in recorded:
        metric = replace(solver.metric, mixture=parameters, cell_trim_threshold=cell_trim_threshold)
        runs.append(solver.run_from_centres(centres, metric=metric, phase="shapes", labels=labels, max_iter=1))
        centres, labels = runs[-1].centres, runs[-1].assignment.labels
    return runs
