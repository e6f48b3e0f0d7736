"""The K-Means driver: select an initialisation, run Lloyd's algorithm and label every row."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from robustkm.constants import MAX_LLOYD_ROWS, MAX_SAMPLE_ROWS
from robustkm.distances.metrics import fit_configured_metric
from robustkm.distances.pairwise import find_nearest_centres, is_euclidean, scale_values, unscale_values
from robustkm.engine.lloyd import Assignment, LloydResult, OutlierFlags, OutlierRule, flag_no_outliers, run_lloyd
from robustkm.engine.outlier_rules import exclude_rows, flag_outside_fences, map_to_feature_rows
from robustkm.engine.postprocessing import sort_clusters_by_size
from robustkm.engine.problem import ClusteringProblem
from robustkm.errors import InputError
from robustkm.fit import Fit, Metric, OutlierEvidence
from robustkm.initialisers import INITIALISERS
from robustkm.initialisers.multistart import MultiStartKMeans
from robustkm.registry import get_registered_method
from robustkm.utils.arrays import FloatArray, IntArray, count_distinct_rows

EXPLICIT_INIT_KEYS = ("rows", "centres")
_INERTIA_TOLERANCE = 1e-4  # relative
_NEAR_TIE_RATIO = 1.05  # relative to the minimum inertia

_MAX_FULL_RUNS = 4  # initialisations that are run with outlier flagging
_MAX_INERTIA_RATIO = 1.005  # a run within this factor of the best plain inertia ends the search
_APPROXIMATE_TOLERANCE = 0.003  # an approximate fit stops when a smaller fraction of rows is reassigned

type RunObjective = Callable[[LloydResult], float]


def get_explicit_centres(problem: ClusteringProblem) -> FloatArray | None:
    """Return the warm start's centres, or else the user's initial centres, or else None."""
    if problem.warm_start:
        return problem.warm_start.centres
    settings, features = problem.settings, problem.features
    if settings.init == "rows":
        if len(settings.start_rows) != problem.k:
            raise InputError(
                f"K is {problem.k}, but {len(settings.start_rows)} starting rows are chosen. "
                "Choose one for each cluster."
            )
        for row in settings.start_rows:
            if not len(features.find_row_indices((row,))):
                raise InputError(
                    f"Row {row + 1} (counting from 1) cannot be a start: it is not in the table, "
                    "or has a missing value. Choose another row."
                )
        return features.values[features.find_row_indices(settings.start_rows)]
    if settings.init != "centres":
        return None
    n_features = len(features.columns)
    if [len(centre) for centre in settings.start_centres] != [n_features] * problem.k:
        raise InputError(
            f"The starting centres do not fit: give {problem.k}, one for each cluster, with {n_features} values each."
        )
    with np.errstate(invalid="ignore", divide="ignore"):
        centres = features.transform(np.array(settings.start_centres, dtype=np.float64))
    if not np.isfinite(centres).all():
        raise InputError("A starting centre has a gap, or a value too low for a log scale. Correct it.")
    return centres


def match_explicit_centres(problem: ClusteringProblem, initial_centres: FloatArray) -> IntArray:
    """Return the permutation that puts `initial_centres` in the order that the user gave."""
    explicit_centres = get_explicit_centres(problem)
    assert explicit_centres is not None
    return np.asarray(linear_sum_assignment(cdist(explicit_centres, initial_centres))[1])


def draw_initialisations(
    problem: ClusteringProblem, rows: IntArray, metric: Metric, sample_size: int
) -> tuple[IntArray, IntArray]:
    """Return a sample of at most `sample_size` of `rows`, and the initialisations drawn from it.

    The initialisations are indices into the sample, of shape (n_init, k).
    """
    settings, categorical = problem.settings, problem.features.categorical
    initialiser = get_registered_method(INITIALISERS, settings.init, "initialisation")
    if not initialiser.supports_columns(numbers=not categorical.all(), categories=bool(categorical.any())):
        raise InputError(f"The start {initialiser.title} does not suit these columns. Choose another.")
    rng = problem.create_rng(1)
    sample = problem.sample_rows(rows, min(sample_size, initialiser.max_rows or sample_size), rng)
    scaled = scale_values(metric, problem.values.take(sample, axis=0))
    n_init = initialiser.resolve_n_init(settings.n_init)
    return sample, initialiser.initialise(scaled, categorical, problem.k, n_init, rng)


class RankedInitialisations(NamedTuple):
    """Initialisations ranked by the inertia that plain K-Means reaches from them."""

    order: IntArray  # indices of the initialisations, best first
    final_centres: FloatArray  # (n_init, n_clusters, n_features)
    min_inertia: float


def rank_initialisations(
    scaled: FloatArray, sample: IntArray, init_indices: IntArray, prune: bool = False
) -> RankedInitialisations:
    """Rank `init_indices` by the final inertia of plain K-Means on `scaled[sample]`.

    `init_indices` index into `sample`. Among tied initialisations, the one with the highest initial inertia comes
    first, because its replay is the most instructive.
    """
    kmeans = MultiStartKMeans(scaled[sample])
    converged_centres, mean_inertias = kmeans.run_lloyd(init_indices, _INERTIA_TOLERANCE, prune)
    final_centres, inertias = kmeans.to_input_units(converged_centres), mean_inertias * len(scaled)
    if len(sample) < len(scaled):  # a sample cannot resolve a near tie, so use all rows
        near_tie_mask, inertias = inertias <= _NEAR_TIE_RATIO * inertias.min(), np.full(len(init_indices), np.inf)
        inertias[near_tie_mask] = MultiStartKMeans(scaled).compute_inertias(final_centres[near_tie_mask])
    negative_initial_inertias = [
        -kmeans.compute_distances(kmeans.get_points(centre_indices)).min(axis=0).sum()
        for centre_indices in init_indices
    ]
    min_inertia = float(inertias.min())
    tied_inertias = inertias.clip(min_inertia * (1 + 2 * _INERTIA_TOLERANCE))
    order = np.lexsort((negative_initial_inertias, tied_inertias))
    return RankedInitialisations(order, final_centres, min_inertia)


def compute_total_inertia(result: LloydResult) -> float:
    """Return the inertia including outliers, so that a run gains nothing by flagging more rows."""
    return float(result.assignment.squared_distances.sum())


def fit_kmeans(
    problem: ClusteringProblem,
    rule: OutlierRule,
    *,
    metric: Metric | None = None,
    initial_centres: FloatArray | None = None,
    objective: RunObjective | None = None,
) -> Fit:
    """Cluster the active rows of `problem` under the outlier `rule`.

    `metric` and `initial_centres` default to those that the settings specify. `objective` ranks the initialisations.
    """
    solver = KMeansSolver.from_problem(problem, rule, metric)
    return solver.build_fit([solver.initialise_and_run(initial_centres, objective)])


@dataclass(frozen=True, eq=False)
class KMeansSolver:
    """Lloyd's algorithm bound to a problem, an outlier rule and a metric.

    On a large table the iterations run on a sample, and one final step covers all rows. `rule` must therefore use
    fractions of the rows that it receives, not absolute counts.
    """

    problem: ClusteringProblem
    rule: OutlierRule
    metric: Metric
    rows: IntArray

    @staticmethod
    def from_problem(
        problem: ClusteringProblem, rule: OutlierRule, metric: Metric | None = None, max_rows: int = MAX_LLOYD_ROWS
    ) -> KMeansSolver:
        """Return a solver that iterates on a sample of at most `max_rows` active rows.

        All active rows are used if the sample has fewer than K distinct ones.
        """
        problem.require_distinct_rows()
        if metric is None:
            metric, notes = fit_configured_metric(problem.features, problem.rows, problem.settings)
            problem = problem.add_notes(*notes)
            if problem.is_prefiltered and problem.settings.scale is not None:
                metric = problem.valid_ranges.apply_scale_floor(metric, problem.values, problem.rows)
        rows = problem.sample_rows(problem.rows, max_rows, problem.create_rng(2))
        has_k_distinct_rows = count_distinct_rows(problem.values, rows, problem.k) == problem.k
        return KMeansSolver(problem, rule, metric, rows if has_k_distinct_rows else problem.rows)

    def run_from_centres(self, centres: FloatArray, rows: IntArray | None = None, **lloyd_options: Any) -> LloydResult:
        """Run Lloyd's algorithm from `centres`. `lloyd_options` overrides arguments of `run_lloyd`."""

        def flag_and_report_progress(assignment: Assignment) -> OutlierFlags:
            self.problem.report_progress("Moving the centres")
            return self.rule(assignment)

        lloyd_options = {"metric": self.metric, "max_iter": self.problem.settings.max_iter, **lloyd_options}
        rows = self.rows if rows is None else rows
        min_reassigned = int(_APPROXIMATE_TOLERANCE * len(rows)) if self.problem.is_approximate else 0
        return run_lloyd(
            self.problem.observed,
            rows,
            centres,
            rule=flag_and_report_progress,
            min_reassigned=min_reassigned,
            **lloyd_options,
        )

    def initialise_and_run(
        self,
        initial_centres: FloatArray | None = None,
        objective: RunObjective | None = None,
        sample_size: int = MAX_SAMPLE_ROWS,
    ) -> LloydResult:
        """Run from the given centres, or from the best initialisation on `sample_size` rows."""
        problem = self.problem
        if initial_centres is None:
            initial_centres = get_explicit_centres(problem)
        if initial_centres is not None:
            return self.run_from_centres(initial_centres)
        sample, init_indices = draw_initialisations(problem, self.rows, self.metric, sample_size)
        note = f"The start was chosen on a sample of {len(sample):,} rows."
        notes = (note,) if len(sample) < len(problem.rows) else ()
        return replace(self._run_best_candidate(sample, init_indices, objective), notes=notes)

    def _run_best_candidate(
        self, sample: IntArray, init_indices: IntArray, objective: RunObjective | None
    ) -> LloydResult:
        """Return the run from the best of `init_indices`, which index into `sample`.

        With an `objective` or a non-Euclidean metric, every initialisation is run in full on `sample`. Otherwise fast
        plain K-Means runs select the few that are.
        """
        problem = self.problem
        centres = problem.values[sample][init_indices]
        if len(init_indices) == 1:
            return self.run_from_centres(centres[0])
        if objective or not is_euclidean(self.metric):
            objective_values = [
                (objective or compute_total_inertia)(self.run_from_centres(candidate_centres, sample))
                for candidate_centres in centres
            ]
            return self.run_from_centres(centres[np.argmin(objective_values)])
        scaled = scale_values(self.metric, problem.observed[self.rows])
        prune = problem.is_approximate or len(sample) > MAX_SAMPLE_ROWS
        ranked = rank_initialisations(scaled, self.rows.searchsorted(sample), init_indices, prune)
        # The plain centres are reusable only if no extreme rows that would be flagged can have biased them.
        if problem.is_approximate and (problem.is_prefiltered or self.rule is flag_no_outliers):
            centres = unscale_values(self.metric, ranked.final_centres)
        results = []
        for candidate_centres in centres[ranked.order[:_MAX_FULL_RUNS]]:
            results.append(self.run_from_centres(candidate_centres))
            if compute_total_inertia(results[-1]) <= _MAX_INERTIA_RATIO * ranked.min_inertia:
                break
        return min(results, key=compute_total_inertia)

    def build_fit(self, results: list[LloydResult], cell_trim_threshold: float | None = None) -> Fit:
        """Return the fit whose steps are those of `results`, concatenated."""
        problem, last_run = self.problem, results[-1]
        steps = [*result.steps for result in results]
        notes = (*problem.notes, *results[0].notes)
        metric = last_run.assignment.metric
        stop_reason = "converged" if metric.mixture else last_run.stop_reason
        if is_sampled := len(self.rows) < len(problem.rows):
            problem.report_progress("Covering all rows")
            last_run = self.run_from_centres(
                last_run.centres, problem.rows, metric=metric, phase="all rows", max_iter=1
            )
            steps.append(replace(last_run.steps[0], reassigned_count=0))
            notes += (
                f"The centres moved on a sample of {len(self.rows):,} rows; the last step, and "
                f"every label, flag and count, covers all {len(problem.values):,}.",
            )
        fit = _finalise_labels(problem, last_run, replace(metric, cell_trim_threshold=cell_trim_threshold))
        fit = replace(
            fit,
            steps=tuple(steps),
            stop_reason=stop_reason,
            sample_indices=self.rows if is_sampled else None,
            notes=notes,
        )
        return sort_clusters_by_size(fit)


def _finalise_labels(problem: ClusteringProblem, result: LloydResult, metric: Metric) -> Fit:
    """Label every row by the final centres, and make the flags consistent with those labels."""
    assignment, outlier_flags, centres = result.assignment, result.outlier_flags, result.centres
    if metric.mixture:  # the mixture determines the labels, so the last centre update changed none
        labels = np.full(len(problem.values), -1)
        labels[problem.rows] = assignment.labels
        labels[labels < 0] = find_nearest_centres(metric, problem.observed[labels < 0], centres)[0]
    else:
        labels = find_nearest_centres(metric, problem.observed, centres)[0]
    row_outliers, cellwise_outliers = (
        evidence and map_to_feature_rows(evidence, assignment)
        for evidence in (outlier_flags.row_outliers, outlier_flags.cellwise_outliers)
    )
    reassigned_rows = problem.rows[labels[problem.rows] != assignment.labels]
    if len(reassigned_rows) and outlier_flags.fences and outlier_flags.cellwise_outliers:
        # The last centre update reassigned these rows, so the fences of their new clusters apply.
        reassignment = Assignment.from_centres(problem.observed, reassigned_rows, centres, metric)
        new_flags = flag_outside_fences(
            reassignment, outlier_flags.fences, outlier_flags.cellwise_outliers.rule, problem.protected_rows
        )
        row_outliers = _update_evidence(row_outliers, new_flags.row_outliers, reassignment)
        cellwise_outliers = _update_evidence(cellwise_outliers, new_flags.cellwise_outliers, reassignment)

    return Fit(
        labels,
        centres,
        metric,
        dropped=problem.dropped,
        flagged=(row_outliers,) if row_outliers else (),
        cellwise_outliers=cellwise_outliers,
        fences=outlier_flags.fences,
        prefilter=problem.prefilter,
    )


def _update_evidence(
    evidence: OutlierEvidence | None, new_evidence: OutlierEvidence | None, reassignment: Assignment
) -> OutlierEvidence | None:
    """Return `evidence` with its entries for the rows of `reassignment` replaced by `new_evidence`."""
    unaffected = evidence and exclude_rows(evidence, reassignment.rows)
    if not new_evidence:
        return unaffected
    new_evidence = map_to_feature_rows(new_evidence, reassignment)
    return new_evidence.concatenate_entries(unaffected) if unaffected else new_evidence
