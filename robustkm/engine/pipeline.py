"""The default method, stage by stage. docs/method.md describes it in prose.

The caller in `robustkm.algorithms.dispatch` has put the rows in canonical order and, if necessary, selected K.
"""

from dataclasses import replace

import numpy as np

from robustkm.constants import MAX_LLOYD_ROWS, MAX_SAMPLE_ROWS, MIN_CLUSTER_SIZE, MIN_ROWS_FOR_SPREAD
from robustkm.detectors.detector import ScoreDetector
from robustkm.distances.pairwise import compute_outlier_squared_distance, is_euclidean
from robustkm.engine.feature_weighting import run_reweighting
from robustkm.engine.lloyd import LloydResult, flag_no_outliers
from robustkm.engine.mixture_refinement import refine_with_mixture
from robustkm.engine.prefilter import apply_prefilter
from robustkm.engine.problem import ClusteringProblem
from robustkm.engine.solver import KMeansSolver
from robustkm.fit import Fit
from robustkm.utils.arrays import count_distinct_rows


def fit_boxplot_kmeans(problem: ClusteringProblem) -> Fit:
    """Cluster `problem` with outlier-robust K-Means, refined by a Student-t mixture."""
    settings, warm_start = problem.settings, problem.warm_start

    # 1. Drop likely errors and extreme rows before they can distort the scaling or attract an initial centre.
    problem = problem.add_notes(*problem.valid_ranges.notes)
    if settings.screen:
        problem = apply_prefilter(problem)
    if not problem.detects_each_step:
        problem = problem.drop_global_outliers()

    # 2. Scale the columns on the remaining rows.
    solver = _build_solver(problem)

    # 3. From the best initialisation, assign rows, flag outliers and update centres to convergence.
    kmeans_run = None if warm_start and warm_start.mixture else _run_from_best_init(solver)
    runs = [kmeans_run] if kmeans_run else []

    # 4. Learn covariances if the clusters are well separated and stable, or else column weights.
    refinement = refine_with_mixture(solver, kmeans_run)
    if refinement.runs:
        runs += refinement.runs
    elif not warm_start and settings.column_weighting == "adaptive":
        runs += run_reweighting(solver, runs[-1])

    # 5. Label every row. A row that is far from all clusters is assigned without its worst cell.
    fit = solver.build_fit(runs, _compute_cell_trim_threshold(runs[-1], problem.is_prefiltered))
    notes = [*fit.notes, *refinement.notes]
    if _scores_rows_each_step(problem):
        notes += problem.describe_detector_sampling(int(fit.steps[-1].sizes.max()), "its cluster")
    return replace(fit, is_separated=refinement.is_separated, notes=tuple(notes))


def _scores_rows_each_step(problem: ClusteringProblem) -> bool:
    return problem.detects_each_step and isinstance(problem.detector, ScoreDetector)


def _build_solver(problem: ClusteringProblem) -> KMeansSolver:
    """Return a solver with the outlier rule of `problem`, and the metric of its active rows or its warm start."""
    rule = problem.build_outlier_rule() if problem.detects_each_step else flag_no_outliers
    # A neighbour search in every iteration costs far more than fences, so it gets a smaller sample.
    max_rows = MAX_SAMPLE_ROWS if _scores_rows_each_step(problem) else MAX_LLOYD_ROWS
    solver = KMeansSolver.from_problem(problem, rule, max_rows=max_rows)
    if problem.warm_start:
        return replace(solver, metric=problem.warm_start.apply_to_metric(solver.metric))
    return solver


def _run_from_best_init(solver: KMeansSolver) -> LloydResult:
    """Run from the best initialisation that does not spend a centre on an outlier.

    An extreme row that passed the prefilter lowers the inertia most by taking its own centre. The initialisation is
    then repeated without it, so that it joins a real cluster where the detector can test it.
    """
    problem, initial_run, rows = solver.problem, solver.initialise_and_run(), solver.rows
    if problem.settings.init != "auto" or not problem.is_prefiltered or problem.warm_start:
        return initial_run
    retry_run, min_distinct_rows = initial_run, problem.k * MIN_ROWS_FOR_SPREAD
    for _ in range(problem.k):
        is_undersized = retry_run.assignment.sizes < MIN_CLUSTER_SIZE
        if not is_undersized.any():
            return retry_run
        rows = np.setdiff1d(rows, retry_run.assignment.rows[is_undersized[retry_run.assignment.sorted_labels]])
        if count_distinct_rows(problem.values, rows, min_distinct_rows) < min_distinct_rows:
            break
        subset_run = replace(solver, rows=rows).initialise_and_run()
        retry_run = replace(solver.run_from_centres(subset_run.steps[0].centres_before), notes=subset_run.notes)
    return initial_run


def _compute_cell_trim_threshold(last_run: LloydResult, is_prefiltered: bool) -> float | None:
    """Return a squared distance beyond every inlier's, or None if cell trimming does not apply."""
    metric, n_features = last_run.assignment.metric, len(last_run.assignment.columns)
    if metric.mixture:
        return metric.cell_trim_threshold
    inlier_distances = np.delete(last_run.assignment.squared_distances, last_run.outlier_flags.outlier_indices)
    has_euclidean_numbers = is_euclidean(replace(metric, categorical=()))
    if not (is_prefiltered and has_euclidean_numbers and n_features > 1 and len(inlier_distances)):
        return None
    variance = float(inlier_distances.mean()) / n_features
    return max(variance * compute_outlier_squared_distance(n_features), 2 * float(inlier_distances.max()))
