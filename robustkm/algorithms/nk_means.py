"""NK-means: discard the rows far from every dense region, then run K-Means on the others."""

from dataclasses import replace

import numpy as np

from robustkm.algorithms.algorithm import Algorithm
from robustkm.algorithms.helpers.distance_trimming import (
    OUTLIER_FRACTION_PARAM,
    build_fixed_metric,
    build_trimming_rule,
    compute_outlier_count,
    compute_trimmed_cost,
)
from robustkm.algorithms.helpers.sampling import sample_with_k_distinct_rows
from robustkm.detectors.dbscan import compute_noise_radii
from robustkm.distances.pairwise import find_nearest_centres, scale_values
from robustkm.engine.lloyd import Assignment, OutlierFlags, flag_no_outliers, run_lloyd
from robustkm.engine.outlier_rules import map_to_feature_rows
from robustkm.engine.postprocessing import sort_clusters_by_size
from robustkm.engine.problem import ClusteringProblem
from robustkm.engine.solver import draw_initialisations, fit_kmeans, get_explicit_centres, rank_initialisations
from robustkm.fit import Fit, Metric, OutlierEvidence
from robustkm.utils.arrays import FloatArray, IntArray, count_distinct_rows
from robustkm.utils.text import format_count

MAX_FILTER_ROWS = 2000
_RULE_NAME = "NK-means"


def fit_nk_means(problem: ClusteringProblem, share: float) -> Fit:
    """Fit NK-means, assuming that the fraction `share` of the rows are outliers."""
    metric = build_fixed_metric(problem)
    sample = sample_with_k_distinct_rows(problem, MAX_FILTER_ROWS)
    n_outliers = compute_outlier_count(share, len(sample), problem.k)
    if not n_outliers:
        return fit_kmeans(problem, flag_no_outliers, metric=metric)
    problem.report_progress("Looking for dense regions")
    radii = compute_survival_radii(problem, sample, metric, n_outliers)
    radius, initial_centres = _select_best_radius(problem, sample, metric, radii[sample], n_outliers)

    def flag_noise(assignment: Assignment) -> OutlierFlags:
        noise_indices = np.flatnonzero(radii[assignment.rows] > radius)
        return OutlierFlags(
            OutlierEvidence.from_scores(_RULE_NAME, noise_indices, radii[assignment.rows[noise_indices]], radius)
        )

    if len(sample) < len(problem.rows):
        problem = problem.add_notes(f"The dense regions and the start were found on a sample of {len(sample):,} rows.")
    fit = fit_kmeans(problem, flag_noise, metric=metric, initial_centres=initial_centres)
    return _flag_farthest_rows(problem, fit, share)


def compute_survival_radii(problem: ClusteringProblem, sample: IntArray, metric: Metric, n_outliers: int) -> FloatArray:
    """Return, for each row, the smallest radius at which the noise filter retains it.

    A row is retained if a heavy row lies within the radius. A heavy row has at least `2 * n_outliers` rows of `sample`
    within the radius.
    """
    unsampled_rows = np.setdiff1d(problem.rows, sample, assume_unique=True)
    reference, queries = (scale_values(metric, problem.values[rows]) for rows in (sample, unsampled_rows))
    n_neighbours = min(2 * n_outliers, len(sample)) - 1
    radii = np.zeros(len(problem.values))
    radii[np.concatenate([sample, unsampled_rows])] = compute_noise_radii(reference, queries, n_neighbours)[0]
    radii[problem.protected_rows] = 0
    return radii


def compute_candidate_radii(radii: FloatArray, n_outliers: int) -> FloatArray:
    """Return the radii `2 * sqrt(G / n_outliers)`, in descending order.

    G, the guess of the optimal cost, takes each power of two at which more rows are retained.
    """
    with np.errstate(divide="ignore"):
        powers = np.unique(np.ceil(np.log2(n_outliers * radii**2 / 4) + 1e-9))
    return 2 * np.sqrt(2.0 ** powers[::-1] / n_outliers)


def _select_best_radius(
    problem: ClusteringProblem, sample: IntArray, metric: Metric, radii: FloatArray, n_outliers: int
) -> tuple[float, FloatArray]:
    """Return the radius whose retained rows give the lowest trimmed cost, and its initial centres."""
    values, max_iter, explicit_centres = problem.values, problem.settings.max_iter, get_explicit_centres(problem)
    results: list[tuple[float, float, FloatArray]] = []
    for radius in compute_candidate_radii(radii, n_outliers):
        rows = sample[radii <= radius]
        if results and count_distinct_rows(values, rows, problem.k) < problem.k:
            break
        if (initial_centres := explicit_centres) is None:
            rows, seed_indices = draw_initialisations(problem, rows, metric, MAX_FILTER_ROWS)
            scaled = scale_values(metric, values[rows])
            order = rank_initialisations(scaled, np.arange(len(rows)), seed_indices).order
            best_seed_indices = seed_indices[order[0]]
            initial_rows = rows[best_seed_indices]
            initial_centres = values[initial_rows]
        result = run_lloyd(values, rows, initial_centres, metric, flag_no_outliers, max_iter=max_iter)
        cost = compute_trimmed_cost(find_nearest_centres(metric, values[sample], result.centres)[1], n_outliers)
        results.append((float(cost), float(radius), initial_centres))
    return min(results, key=lambda result: result[0])[1:]


def _flag_farthest_rows(problem: ClusteringProblem, fit: Fit, outlier_fraction: float) -> Fit:
    """Append a step that flags the rows farthest from the final centres and moves no centre.

    The noise filter only protects the centres; it does not define the outliers.
    """
    final_assignment = Assignment.from_centres(problem.observed, problem.rows, fit.centres, fit.metric)
    outlier_evidence = build_trimming_rule(problem, _RULE_NAME, outlier_fraction)(final_assignment).row_outliers
    assert outlier_evidence
    last_step = replace(
        fit.steps[-1],
        centres_before=fit.centres,
        sizes=final_assignment.sizes,
        outlier_rows=final_assignment.rows[outlier_evidence.rows],
        reassigned_count=0,
        inertia=final_assignment.compute_inertia(outlier_evidence.rows),
        relocated_clusters=(),
    )
    discarded_count = sum(len(evidence.rows) for evidence in fit.flagged)
    note = (
        f"The filter kept {format_count(discarded_count, 'row')} out of the means. "
        "The outliers are the rows farthest from the final centres."
    )
    flagged, steps = (map_to_feature_rows(outlier_evidence, final_assignment),), (*fit.steps, last_step)
    return sort_clusters_by_size(replace(fit, flagged=flagged, steps=steps, notes=(*fit.notes, note)))


METHOD = Algorithm(
    key="nk-means",
    title="Noise-filtered K-Means (NK-means)",
    use_when="Use it for scattered noise around groups that each have many more rows than it.",
    source="Im, Qaem, Moseley, Sun & Zhou (2020)",
    params=(OUTLIER_FRACTION_PARAM,),
    controls=frozenset({"k", "init"}),
    fit=fit_nk_means,
)
