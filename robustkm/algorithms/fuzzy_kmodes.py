"""Fuzzy K-modes: each row has a membership of each mode, based on their category mismatches."""

from dataclasses import dataclass, replace

import numpy as np

from robustkm.algorithms.algorithm import Algorithm
from robustkm.distances.metrics import fit_euclidean_metric
from robustkm.distances.pairwise import compute_squared_distances, find_nearest_centres
from robustkm.engine.postprocessing import sort_clusters_by_size
from robustkm.engine.problem import ClusteringProblem
from robustkm.engine.solver import draw_initialisations, get_explicit_centres
from robustkm.fit import Fit, Metric, Step, StopReason
from robustkm.initialisers.outlier_aware import MAX_ROWS
from robustkm.registry import MethodParameter
from robustkm.utils.arrays import EMPTY_INDICES, FloatArray


@dataclass(frozen=True, eq=False)
class ModeHistory:
    """The iterations of one fuzzy K-modes run."""

    modes: list[FloatArray]  # The initial modes, then the modes after each iteration.
    relocated_clusters: list[tuple[int, ...]]  # The duplicate modes that each iteration replaced.
    costs: list[float]  # The fuzzy cost at the start of each iteration.
    stop_reason: StopReason


def compute_fuzzy_memberships(mismatches: FloatArray, fuzziness: float) -> FloatArray:
    """Return memberships of shape (n_samples, n_clusters), in which each row sums to 1.

    A row that equals a mode belongs only to that mode.
    """
    min_mismatches = mismatches.min(axis=1, keepdims=True)
    similarity = np.divide(min_mismatches, mismatches, out=np.ones_like(mismatches), where=mismatches > 0)
    similarity **= 1 / (fuzziness - 1)
    return similarity / similarity.sum(axis=1, keepdims=True)


def iterate_modes(
    codes: FloatArray, initial_modes: FloatArray, metric: Metric, fuzziness: float, max_iter: int
) -> ModeHistory:
    """Alternate membership and mode updates until the modes converge or cycle."""
    history = ModeHistory([initial_modes], [], [], "step limit")
    columns = codes.T.astype(np.intp, order="C")
    for _ in range(max_iter):
        mismatches = compute_squared_distances(metric, codes, history.modes[-1])
        weights = np.ascontiguousarray(compute_fuzzy_memberships(mismatches, fuzziness).T) ** fuzziness
        history.costs.append(float(np.einsum("ij,ji->", mismatches, weights)))
        weighted_modes = [
            [np.bincount(column, cluster_weights).argmax() for column in columns] for cluster_weights in weights
        ]
        modes = np.array(weighted_modes, dtype=np.float64)
        history.relocated_clusters.append(_reinitialise_duplicate_modes(modes, codes, weights))
        repeat_flags = [np.array_equal(modes, previous_modes) for previous_modes in history.modes]
        history.modes.append(modes)
        if any(repeat_flags):
            return replace(history, stop_reason="converged" if repeat_flags[-1] else "cycle")
    return history


def _reinitialise_duplicate_modes(modes: FloatArray, codes: FloatArray, weights: FloatArray) -> tuple[int, ...]:
    """Replace each duplicate in `modes`, in place, and return the indices replaced.

    The replacement is the row with the highest weight for that mode that is not already a mode.
    """
    unique_indices = np.unique(modes, axis=0, return_index=True)[1]
    duplicate_indices = np.setdiff1d(np.arange(len(modes)), unique_indices)
    for duplicate_index in duplicate_indices:
        available_mask = np.all([(codes != mode).any(axis=1) for mode in modes], axis=0)
        modes[duplicate_index] = codes[np.where(available_mask, weights[duplicate_index], -1).argmax()]
    return tuple(duplicate_indices.tolist())


def _select_initial_modes(problem: ClusteringProblem, metric: Metric, fuzziness: float) -> tuple[FloatArray, list[str]]:
    """Return the user's modes, or the initialisation with the lowest final cost, and any notes."""
    if (initial_modes := get_explicit_centres(problem)) is not None:
        return initial_modes, []
    sample, seed_indices = draw_initialisations(problem, problem.rows, metric, MAX_ROWS)
    codes, best_indices = problem.values[sample], seed_indices[0]
    if len(seed_indices) > 1:
        max_iter = problem.settings.max_iter
        best_indices = min(
            seed_indices,
            key=lambda indices: iterate_modes(codes, codes[indices], metric, fuzziness, max_iter).costs[-1],
        )
    note = f"The start was chosen on a sample of {len(sample):,} rows."
    return codes[best_indices], [note] if len(sample) < len(problem.rows) else []


def _build_steps(history: ModeHistory, codes: FloatArray, metric: Metric) -> tuple[Step, ...]:
    """Convert `history` to `Step` records with hard assignments."""
    steps = []
    previous_labels = np.full(len(codes), -1)
    for before, after, relocated in zip(history.modes, history.modes[1:], history.relocated_clusters, strict=False):
        labels, min_mismatches = find_nearest_centres(metric, codes, before)
        steps.append(
            Step(
                phase="iterations",
                metric=metric,
                centres_before=before,
                centres_after=after,
                sizes=np.bincount(labels, minlength=len(before)),
                outlier_rows=EMPTY_INDICES,
                fences=None,
                cellwise_outlier_count=0,
                reassigned_count=int(np.count_nonzero(labels != previous_labels)),
                inertia=float(min_mismatches.sum()),
                relocated_clusters=relocated,
            )
        )
        previous_labels = labels
    return tuple(steps)


def fit_fuzzy_kmodes(problem: ClusteringProblem, fuzziness: float) -> Fit:
    """Fit fuzzy K-modes with the membership exponent `fuzziness`."""
    problem.require_distinct_rows()
    metric = fit_euclidean_metric(problem.features, problem.rows, None)
    problem.report_progress("Choosing a start")
    initial_modes, notes = _select_initial_modes(problem, metric, fuzziness)
    problem.report_progress("Moving the modes")
    codes = problem.values[problem.rows]
    history = iterate_modes(codes, initial_modes, metric, fuzziness, problem.settings.max_iter)
    modes = history.modes[-1]
    fit = Fit(
        find_nearest_centres(metric, problem.values, modes)[0],
        modes,
        metric,
        dropped=problem.dropped,
        steps=_build_steps(history, codes, metric),
        stop_reason=history.stop_reason,
        memberships=compute_fuzzy_memberships(compute_squared_distances(metric, problem.values, modes), fuzziness),
        notes=(*problem.notes, *notes),
    )
    return sort_clusters_by_size(fit)


METHOD = Algorithm(
    key="fuzzy-kmodes",
    title="Fuzzy K-modes",
    use_when="Use it when every column is a category, such as answers to a survey.",
    source="Huang & Ng (1999)",
    params=(
        MethodParameter(
            "fuzziness",
            "Fuzziness",
            1.1,
            "Near 1, a row belongs almost wholly to its nearest group. Higher shares it out.",
            low=1.05,
            high=3.0,
            step=0.05,
        ),
    ),
    controls=frozenset({"k", "init"}),
    feature_kind="categorical",
    default_init="ifkm-od",
    fit=fit_fuzzy_kmodes,
)
