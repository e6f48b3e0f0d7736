"""Per-row results in a form common to a fit and to a saved model's prediction."""

from dataclasses import dataclass

import numpy as np

from robustkm.algorithms import fuzzy_kmodes, resolve_algorithm_options
from robustkm.analysis.outlier_scores import compute_outlier_scores
from robustkm.analysis.run import Run
from robustkm.data.table import Table
from robustkm.distances.pairwise import compute_squared_distances
from robustkm.engine.postprocessing import get_dropped_error_rows
from robustkm.features import Features
from robustkm.fit import Metric
from robustkm.persistence import AppliedModel
from robustkm.persistence.transitions import Transitions
from robustkm.utils.arrays import BoolArray, FloatArray, IntArray
from robustkm.views.formatting import format_number
from robustkm.views.outlier_reasons import describe_outlier_rows


@dataclass(frozen=True, eq=False)
class RowResults:
    """The results to export. `labels`, `outlier_mask` and `reasons` index `features.values`."""

    table: Table
    features: Features
    observed_values: FloatArray  # NaN for missing values and likely errors that the assignment ignored
    names: tuple[str, ...]
    labels: IntArray
    outlier_mask: BoolArray
    reasons: dict[int, str]
    centres: FloatArray
    metric: Metric | None  # None if rows are not assigned to their nearest centre
    memberships: FloatArray | None
    outlier_scores: FloatArray | None
    run: Run | None  # None if a saved model labelled the rows
    model_result: AppliedModel | None = None
    transitions: Transitions | None = None  # relative to a previous file or period


def build_row_results(result: Run | AppliedModel, transitions: Transitions | None = None) -> RowResults:
    """Collect the per-row results of a run or of an applied model."""
    return _build_from_run(result) if isinstance(result, Run) else _build_from_model_result(result, transitions)


def _build_from_run(run: Run) -> RowResults:
    fit, values = run.fit, run.features.observed
    if len(error_rows := get_dropped_error_rows(fit)):
        values = values.copy()
        values[error_rows] = run.features.hide_errors(error_rows)
    return RowResults(
        run.table,
        run.features,
        values,
        run.names,
        fit.labels,
        fit.outlier_mask,
        describe_outlier_rows(run.features, (*fit.flagged, *fit.dropped), fit),
        fit.centres,
        fit.metric if fit.by_nearest_centre else None,
        fit.memberships,
        compute_outlier_scores(run.features, fit),
        run,
    )


def _build_from_model_result(result: AppliedModel, transitions: Transitions | None) -> RowResults:
    prediction, features = result.prediction, result.features
    reason_by_row = describe_outlier_rows(features, prediction.flagged, prediction)
    for row in np.flatnonzero(prediction.outlier_mask).tolist():
        if row not in reason_by_row:
            distance, max_distance = prediction.distances[row], prediction.max_distances[prediction.labels[row]]
            reason_by_row[row] = (
                f"Unlike any group (distance {format_number(distance)} from the nearest centre, "
                f"limit {format_number(max_distance)})"
            )
    return RowResults(
        result.table,
        features,
        prediction.values,
        tuple(cluster.name for cluster in result.model.groups),
        prediction.labels,
        prediction.outlier_mask,
        reason_by_row,
        prediction.centres,
        prediction.metric,
        _compute_fuzzy_memberships(result),
        result.compute_outlier_scores(),
        None,
        result,
        transitions,
    )


def _compute_fuzzy_memberships(result: AppliedModel) -> FloatArray | None:
    if not result.features.categorical.all():
        return None
    prediction, saved_settings, method = result.prediction, result.model.settings, fuzzy_kmodes.METHOD
    options = resolve_algorithm_options(method, saved_settings.algorithm, saved_settings.algorithm_options)
    mismatches = compute_squared_distances(prediction.metric, result.features.values, prediction.centres)
    return fuzzy_kmodes.compute_fuzzy_memberships(mismatches, options["fuzziness"])
