"""Adaptive Tukey K-Means: each centre coordinate is an iteratively trimmed mean.

A reconstruction of Shrifan, Akbar & Mat Isa (2022).
"""

from dataclasses import replace

import numpy as np

from robustkm.algorithms.algorithm import Algorithm
from robustkm.algorithms.helpers.distance_trimming import build_fixed_metric, build_trimmed_objective
from robustkm.detectors.boxplot import IQR_THRESHOLD_PARAM, QUARTILES_PARAM
from robustkm.detectors.detector import FenceDetector
from robustkm.detectors.trimming import SIDES, compute_trimming_fences
from robustkm.distances.metrics import fit_euclidean_metric
from robustkm.engine.lloyd import Assignment, OutlierFlags
from robustkm.engine.outlier_rules import build_detector_rule, flag_outside_fences, map_to_feature_rows
from robustkm.engine.postprocessing import sort_clusters_by_size
from robustkm.engine.problem import ClusteringProblem
from robustkm.engine.replay import get_step_rows
from robustkm.engine.solver import EXPLICIT_INIT_KEYS, fit_kmeans
from robustkm.fit import Fit, Step
from robustkm.registry import MethodParameter

_OBJECTIVE_TRIM_FRACTION = 0.1
_CELLWISE_TRIMMING_NOTE = (
    "Adaptive Tukey removes values, not rows. A row is listed as an outlier when a removed value "
    "lies beyond twice the fence distance; its other values still count towards the centre."
)
_TRIMMING_DETECTOR = FenceDetector(
    key="trimming",
    title="",
    use_when="",
    source="",
    rule="adaptive Tukey",
    fences=compute_trimming_fences,
    corrects_outer_fences=False,
)


def fit_adaptive_tukey(problem: ClusteringProblem, assignment: str, **trimming_options: float | str) -> Fit:
    """Fit K-Means with trimmed means. `assignment` names the distance: hybrid or euclidean."""
    metric, is_unscaled = build_fixed_metric(problem), problem.settings.scale is None
    if is_unscaled and problem.settings.init in EXPLICIT_INIT_KEYS:
        # Use the arithmetic of plain K-Means, so that a row midway between two initial centres gets the same label.
        metric = fit_euclidean_metric(problem.features, problem.rows, None)
    if assignment == "hybrid":
        metric = replace(metric, kind="hybrid", angle_basis="original" if is_unscaled else "scaled")
    trimming_rule = build_detector_rule(
        _TRIMMING_DETECTOR, trimming_options, problem.valid_ranges, problem.protected_rows, problem.settings.seed
    )

    def flag_cells_only(row_assignment: Assignment) -> OutlierFlags:
        fences = trimming_rule(row_assignment).fences
        assert fences
        infinite_limits = np.full_like(fences.low, np.inf)
        inner_fences = replace(fences, outer_low=-infinite_limits, outer_high=infinite_limits)
        return replace(
            flag_outside_fences(row_assignment, inner_fences, _TRIMMING_DETECTOR.rule, problem.protected_rows),
            fences=fences,
        )

    problem = problem.add_notes(*problem.valid_ranges.notes)
    fit = fit_kmeans(
        problem, flag_cells_only, metric=metric, objective=build_trimmed_objective(_OBJECTIVE_TRIM_FRACTION)
    )
    return _flag_outlier_rows(problem, fit)


def _flag_outlier_rows(problem: ClusteringProblem, fit: Fit) -> Fit:
    """Return `fit` with the rows flagged that have a value beyond the outer fences.

    This runs after the iterations, so that it moves no centre.
    """

    def flag_step_outliers(step: Step) -> Step:
        assert step.fences
        rows = get_step_rows(fit, step)
        row_assignment = Assignment.from_centres(problem.observed, rows, step.centres_before, step.metric)
        outlier_flags = flag_outside_fences(
            row_assignment, step.fences, _TRIMMING_DETECTOR.rule, problem.protected_rows
        )
        return replace(
            step,
            outlier_rows=row_assignment.rows[outlier_flags.outlier_indices],
            cellwise_outlier_count=outlier_flags.cellwise_outlier_count,
            inertia=row_assignment.compute_inertia(outlier_flags.outlier_indices),
        )

    assert fit.fences
    labels, zero_costs = fit.labels[problem.rows], np.zeros(len(problem.rows))
    final_assignment = Assignment.from_labels(
        problem.observed, problem.rows, fit.centres, fit.metric, labels, zero_costs
    )
    outlier_flags = flag_outside_fences(final_assignment, fit.fences, _TRIMMING_DETECTOR.rule, problem.protected_rows)
    row_outliers, cellwise_outliers = (
        evidence and map_to_feature_rows(evidence, final_assignment)
        for evidence in (outlier_flags.row_outliers, outlier_flags.cellwise_outliers)
    )
    fit = replace(
        fit,
        steps=tuple(map(flag_step_outliers, fit.steps)),
        flagged=(row_outliers,) if row_outliers else (),
        cellwise_outliers=cellwise_outliers,
        notes=(*fit.notes, _CELLWISE_TRIMMING_NOTE) if row_outliers else fit.notes,
    )
    return sort_clusters_by_size(fit)


METHOD = Algorithm(
    key="adaptive-tukey",
    title="Adaptive Tukey (the paper's)",
    use_when="Use it to follow the paper: each column of each cluster is trimmed until its boxplot shows no outlier.",
    source="After Shrifan, Akbar & Mat Isa (2022), as retold by Uddin (2025)",
    reconstruction="The sources print no formulas, so the choice of fences, the stopping rules "
    "and the hybrid distance are ours.",
    params=(
        replace(
            IQR_THRESHOLD_PARAM,
            help="A value this many box lengths outside the box is removed, pass after pass. Lower removes more.",
        ),
        MethodParameter(
            "sides",
            "Fences used",
            "adaptive",
            "Adaptive trims only the side to which the mean has been dragged out of the box. "
            "Both always trims both sides.",
            choices=SIDES,
        ),
        QUARTILES_PARAM,
        MethodParameter(
            "assignment",
            "Distance",
            "hybrid",
            "Hybrid, as in the paper, also weighs direction and shape. Euclidean is the straight line.",
            choices=("hybrid", "euclidean"),
        ),
    ),
    is_basic=True,
    controls=frozenset({"k", "init"}),
    default_init="ikm-od",
    fit=fit_adaptive_tukey,
)
