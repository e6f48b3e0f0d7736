"""Post-processing of a fit: centres from labels, cluster order, and the input's row order."""

from dataclasses import replace

import numpy as np
import pandas as pd

from robustkm.distances.pairwise import find_nearest_centres
from robustkm.engine.outlier_rules import exclude_rows
from robustkm.engine.prefilter import LIKELY_ERROR_RULE, PREFILTER_RULE, attribute_outlier_features
from robustkm.engine.problem import ClusteringProblem
from robustkm.features import Features
from robustkm.fit import Fences, Fit, Metric, OutlierEvidence, Step
from robustkm.utils.arrays import EMPTY_INDICES, FloatArray, IntArray, split_indices_by_cluster


def sort_clusters_by_size(fit: Fit) -> Fit:
    """Return `fit` with its clusters by descending inlier count, with ties ordered by centre.

    The labels are then independent of the initialisation.
    """
    sizes = np.bincount(fit.labels[~fit.outlier_mask] + 1, minlength=fit.k + 1)[1:]
    return permute_clusters(fit, np.lexsort((*fit.centres.T[::-1], -sizes)))


def permute_clusters(fit: Fit, order: IntArray) -> Fit:
    """Return `fit` with its clusters in `order`, also in the `cluster` column of its tables."""
    new_labels = np.append(order.argsort(), -1)  # maps the label -1 to itself

    def permute_metric(metric: Metric) -> Metric:
        return replace(metric, mixture=metric.mixture.select_clusters(order)) if metric.mixture else metric

    steps = tuple(
        replace(
            step,
            metric=permute_metric(step.metric),
            centres_before=step.centres_before[order],
            centres_after=step.centres_after[order],
            sizes=step.sizes[order],
            fences=step.fences and step.fences.select_clusters(order),
            relocated_clusters=tuple(int(new_labels[cluster]) for cluster in step.relocated_clusters),
        )
        for step in fit.steps
    )
    base_fit = fit.before_overrides
    tables = {
        name: table.assign(cluster=new_labels[table["cluster"]]) if "cluster" in table else table
        for name, table in fit.tables.items()
    }
    return replace(
        fit,
        labels=new_labels[fit.labels],
        centres=fit.centres[order],
        metric=permute_metric(fit.metric),
        fences=fit.fences and fit.fences.select_clusters(order),
        steps=steps,
        memberships=None if fit.memberships is None else fit.memberships[:, order],
        tables=tables,
        before_overrides=permute_clusters(base_fit, order) if base_fit and base_fit.k == fit.k else base_fit,
    )


def get_dropped_error_rows(fit: Fit) -> IntArray:
    """Return the rows that were dropped for a likely error."""
    return next((evidence.rows for evidence in fit.dropped if evidence.rule == LIKELY_ERROR_RULE), EMPTY_INDICES)


def assign_error_rows(fit: Fit, features: Features) -> Fit:
    """Return `fit` with each row that was dropped for a likely error assigned by its other values."""
    if not (fit.by_nearest_centre and len(rows := get_dropped_error_rows(fit))):
        return fit
    labels = fit.labels.copy()
    labels[rows] = find_nearest_centres(fit.metric, features.hide_errors(rows), fit.centres)[0]
    return replace(fit, labels=labels)


def attribute_prefilter_outliers(fit: Fit, features: Features) -> Fit:
    """Return `fit` with each prefiltered row attributed to its most deviant column.

    Deviations are measured from the centre of the row's own cluster.
    """
    if not (prefilter := fit.prefilter):
        return fit
    dropped = (
        attribute_outlier_features(evidence, features.observed, fit.centres[fit.labels[evidence.rows]], prefilter)
        if evidence.rule == PREFILTER_RULE
        else evidence
        for evidence in fit.dropped
    )
    return replace(fit, dropped=tuple(dropped))


def build_fit_from_labels(
    problem: ClusteringProblem,
    labels: IntArray,
    metric: Metric,
    *,
    flagged: tuple[OutlierEvidence, ...] = (),
    tables: dict[str, pd.DataFrame] | None = None,
) -> Fit:
    """Return the fit of a method whose labels are not determined by centres.

    `labels` covers every row and uses consecutive integers from 0. The centres, used for display, are the means and
    modes of the inliers.
    """
    flagged = tuple(exclude_rows(evidence, problem.protected_rows) for evidence in flagged)
    fit = Fit(
        labels,
        np.empty((0, 0)),
        metric,
        dropped=problem.dropped,
        flagged=flagged,
        by_nearest_centre=False,
        tables=tables or {},
        notes=problem.notes,
        prefilter=problem.prefilter,
    )
    centres = []
    for members in split_indices_by_cluster(labels, int(labels.max()) + 1):
        inliers = members[~fit.outlier_mask[members]]
        centres.append(_compute_centre(problem.values[inliers if len(inliers) else members], metric))
    return sort_clusters_by_size(replace(fit, centres=np.array(centres)))


def _compute_centre(values: FloatArray, metric: Metric) -> FloatArray:
    centre = values.mean(axis=0)
    for column in metric.categorical:
        centre[column] = np.bincount(values[:, column].astype(np.intp)).argmax()
    return centre


def restore_input_order(fit: Fit, rows: IntArray, columns: IntArray) -> Fit:
    """Convert a fit of `values[rows][:, columns]` to a fit of `values`.

    In `fit.tables`, the columns `row` and `column` hold indices, and `column 0` holds values of the first feature.
    """
    inverse_columns, column_map = columns.argsort(), np.append(columns, -1)  # maps the column -1 to itself

    def restore_rows(array: np.ndarray) -> np.ndarray:
        result = np.empty_like(array)
        result[rows] = array
        return result

    def restore_metric(permuted: Metric) -> Metric:
        return replace(
            permuted,
            offset=permuted.offset[inverse_columns],
            scale=permuted.scale[inverse_columns],
            weights=permuted.weights[inverse_columns],
            categorical=tuple(sorted(columns[list(permuted.categorical)].tolist())),
            mixture=permuted.mixture and permuted.mixture.select_columns(inverse_columns),
            tie_break_columns=tuple(columns.tolist()),
        )

    def restore_fences(permuted: Fences | None) -> Fences | None:
        return permuted and Fences(*(limits[:, inverse_columns] for limits in vars(permuted).values()))

    def restore_evidence(permuted: OutlierEvidence) -> OutlierEvidence:
        restored = replace(permuted, rows=rows[permuted.rows], columns=column_map[permuted.columns])
        return restored.select_entries(np.lexsort((restored.columns, restored.rows)))

    def restore_step(permuted: Step) -> Step:
        return replace(
            permuted,
            metric=restore_metric(permuted.metric),
            centres_before=permuted.centres_before[:, inverse_columns],
            centres_after=permuted.centres_after[:, inverse_columns],
            outlier_rows=np.sort(rows[permuted.outlier_rows]),
            fences=restore_fences(permuted.fences),
        )

    def restore_table(permuted: pd.DataFrame) -> pd.DataFrame:
        restored = {
            name: index_map[permuted[name]]
            for name, index_map in (("row", rows), ("column", columns))
            if name in permuted
        }
        if "column 0" in permuted:
            restored |= {
                f"column {j}": permuted[f"column {source_index}"] for j, source_index in enumerate(inverse_columns)
            }
        return permuted.assign(**restored)

    return replace(
        fit,
        labels=restore_rows(fit.labels),
        centres=fit.centres[:, inverse_columns],
        metric=restore_metric(fit.metric),
        dropped=tuple(map(restore_evidence, fit.dropped)),
        flagged=tuple(map(restore_evidence, fit.flagged)),
        cellwise_outliers=fit.cellwise_outliers and restore_evidence(fit.cellwise_outliers),
        fences=restore_fences(fit.fences),
        steps=tuple(map(restore_step, fit.steps)),
        sample_indices=None if fit.sample_indices is None else np.sort(rows[fit.sample_indices]),
        memberships=None if fit.memberships is None else restore_rows(fit.memberships),
        tables={name: restore_table(method_table) for name, method_table in fit.tables.items()},
        prefilter=fit.prefilter and fit.prefilter.remap_columns(columns),
    )
