"""Local search with outliers: swap centres for rows while that lowers the trimmed cost."""

from collections.abc import Iterator

import numpy as np
from scipy.spatial.distance import cdist

from robustkm.algorithms.algorithm import Algorithm
from robustkm.algorithms.helpers.distance_trimming import (
    OUTLIER_FRACTION_PARAM,
    build_fixed_metric,
    build_trimming_rule,
    compute_outlier_count,
    compute_trimmed_cost,
)
from robustkm.distances.pairwise import scale_values
from robustkm.engine.problem import ClusteringProblem
from robustkm.engine.solver import draw_initialisations, fit_kmeans, get_explicit_centres
from robustkm.fit import Fit
from robustkm.utils.arrays import FloatArray, subsample_rows
from robustkm.utils.text import format_count

MAX_SWAP_ROWS = 2000
_CANDIDATE_COUNT = 200  # Rows tried as a replacement for each centre in each iteration.
_MIN_RELATIVE_IMPROVEMENT = 1e-4
_MAX_SWAPS_PER_CENTRE = 10
_SWAP_STREAM = 11


def iter_best_swaps(
    scaled: FloatArray, centres: FloatArray, n_outliers: int, rng: np.random.Generator
) -> Iterator[tuple[int, int]]:
    """Yield the best swap of each iteration as (centre index, row index).

    Stop when no swap lowers the trimmed cost by the fraction `_MIN_RELATIVE_IMPROVEMENT / k`.
    """
    k = len(centres)
    costs = cdist(centres, scaled, "sqeuclidean")
    for _ in range(_MAX_SWAPS_PER_CENTRE * k):
        candidates = subsample_rows(np.arange(len(scaled)), _CANDIDATE_COUNT, rng)
        candidate_costs = cdist(scaled[candidates], scaled, "sqeuclidean")
        swap_costs = np.empty((k, len(candidates)))
        for centre_index in range(k):
            remaining_costs = np.delete(costs, centre_index, axis=0).min(axis=0, initial=np.inf)
            swap_costs[centre_index] = compute_trimmed_cost(np.minimum(candidate_costs, remaining_costs), n_outliers)
        current_cost = compute_trimmed_cost(costs.min(axis=0), n_outliers)
        if swap_costs.min() >= (1 - _MIN_RELATIVE_IMPROVEMENT / k) * current_cost:
            return
        centre_index, candidate_index = divmod(int(swap_costs.argmin()), len(candidates))
        costs[centre_index] = candidate_costs[candidate_index]
        yield centre_index, int(candidates[candidate_index])


def fit_local_search(problem: ClusteringProblem, share: float) -> Fit:
    """Improve the initial centres by swaps, then run k-means-- with the outlier fraction `share`."""
    metric, values, rng = build_fixed_metric(problem), problem.values, problem.create_rng(_SWAP_STREAM)
    if (explicit_centres := get_explicit_centres(problem)) is None:
        rows, seed_indices = draw_initialisations(problem, problem.rows, metric, MAX_SWAP_ROWS)
        candidate_centres = values[rows[seed_indices]]
    else:
        rows, candidate_centres = subsample_rows(problem.rows, MAX_SWAP_ROWS, rng), explicit_centres[None]
    scaled = scale_values(metric, values[rows])
    n_outliers = compute_outlier_count(share, len(rows), problem.k)

    def compute_centres_cost(centres: FloatArray) -> float:
        costs = cdist(scale_values(metric, centres), scaled, "sqeuclidean").min(axis=0)
        return float(compute_trimmed_cost(costs, n_outliers))

    problem.report_progress("Swapping centres")
    initial_centres = min(candidate_centres, key=compute_centres_cost).copy()
    scaled_centres = scale_values(metric, initial_centres)
    swaps = [] if problem.warm_start else list(iter_best_swaps(scaled, scaled_centres, n_outliers, rng))
    for centre_index, row in swaps:
        initial_centres[centre_index] = values[rows[row]]
    sample_clause = f", on a sample of {len(rows):,} rows" if len(rows) < len(problem.rows) else ""
    problem = problem.add_notes(
        f"Local search made {format_count(len(swaps), 'swap')}{sample_clause}. The steps start from its result."
    )
    return fit_kmeans(
        problem, build_trimming_rule(problem, "local search", share), metric=metric, initial_centres=initial_centres
    )


METHOD = Algorithm(
    key="local-search",
    title="Local search with outliers",
    use_when="Use it in place of trimmed K-Means when there are many groups, or it settles badly.",
    source="After Gupta, Kumar, Lu, Moseley & Vassilvitskii (2017)",
    reconstruction="Ours holds the number of outliers fixed, samples its swaps and finishes with "
    "k-means--, so the paper's guarantee does not carry over.",
    params=(OUTLIER_FRACTION_PARAM,),
    init_refinement="then swaps",
    controls=frozenset({"k", "init"}),
    default_init="random",
    fit=fit_local_search,
)
