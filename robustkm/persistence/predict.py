"""Prediction of clusters and outliers for the rows of a table, using a saved model."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import bdtrc

from robustkm.analysis.cluster_matching import compute_contingency_matrix, compute_jaccard_matrix
from robustkm.analysis.cluster_summary import SummaryLine
from robustkm.analysis.outlier_scores import OutlierScorer
from robustkm.analysis.run import Run
from robustkm.analysis.warm_start import build_previous_result
from robustkm.data.statistics import to_float_array
from robustkm.data.table import Table
from robustkm.distances.pairwise import find_nearest_centres
from robustkm.distances.student_t import compute_mixture_scores
from robustkm.engine.lloyd import Assignment
from robustkm.engine.outlier_rules import flag_outside_fences, map_to_feature_rows
from robustkm.engine.prefilter import LIKELY_ERROR_RULE, attribute_outlier_features, find_prefilter_outliers
from robustkm.features import Features
from robustkm.fit import Fences, Metric, MixtureParameters, OutlierEvidence, PrefilterModel
from robustkm.notes import Caution
from robustkm.persistence.cell_check import apply_saved_check
from robustkm.persistence.migrations.combinations import find_combination_outliers
from robustkm.persistence.periods import describe_period_mismatch, truncate_to_model_period
from robustkm.persistence.read_options import adapt_table_to_model, has_model_columns, read_table_for_model
from robustkm.persistence.schema import Limits, SavedModel, SavedNumericColumn, SavedPrefilter
from robustkm.preprocessing.build_features import MIN_OBSERVED_FRACTION, build_features_for_model, describe_row_counts
from robustkm.settings import ReadOptions, Settings
from robustkm.utils.arrays import (
    EMPTY_INDICES,
    BoolArray,
    FloatArray,
    IntArray,
    iter_chunk_slices,
    split_indices_by_cluster,
)
from robustkm.utils.text import format_list

_MAX_OUTLIER_FRACTION_INCREASE = 0.1  # a larger increase over the outlier fraction of the training file indicates drift
_DEFAULT_MAX_OUTLIER_FRACTION = 0.5  # for a model that does not record that fraction
_MIN_DRIFT_TEST_ROWS = 10
_DRIFT_SIGNIFICANCE_LEVEL = 0.01  # of the binomial test, which prevents false alarms on small files


@dataclass(frozen=True, eq=False)
class Prediction:
    """The cluster and the outlier evidence that a model gives to each row of a matrix."""

    metric: Metric
    centres: FloatArray
    values: FloatArray  # NaN for a missing value or a likely error that was skipped
    labels: IntArray
    distances: FloatArray  # to the assigned centre; Mahalanobis distances if the model has covariances
    max_distances: FloatArray  # maximum inlier distance of each cluster
    flagged: tuple[OutlierEvidence, ...]  # if several rules flag a row, the last one gives the reason

    @cached_property
    def outlier_mask(self) -> BoolArray:
        # The comparison is negated so that a NaN distance, from overflow, counts as an outlier.
        mask = ~(self.distances <= self.max_distances[self.labels])
        for evidence in self.flagged:
            mask[evidence.rows] = True
        return mask


@dataclass(frozen=True, eq=False)
class AppliedModel:
    """A saved model with its prediction for one table."""

    model: SavedModel
    table: Table
    features: Features
    prediction: Prediction
    # A note if the transactions were truncated to the length of the model's period.
    truncation_notes: tuple[str, ...] = ()

    @cached_property
    def row_labels(self) -> IntArray:
        """The cluster of each row of the table, or -1 for a row that was not labelled."""
        labels = np.full(len(self.table.frame), -1)
        labels[self.features.rows] = self.prediction.labels
        return labels

    @property
    def warnings(self) -> list[str]:
        """The warnings to show before any result."""
        texts = self.drift_warning, describe_period_mismatch(self.model, self.table), *self.truncation_notes
        return [text for text in texts if text]

    @property
    def needs_refit(self) -> bool:
        return bool(self.drift_warning or describe_period_mismatch(self.model, self.table))

    @property
    def account(self) -> str:
        """A one-line summary of how many rows were labelled, flagged and left out."""
        counts = len(self.table.frame), int(self.prediction.outlier_mask.sum())
        return describe_row_counts(self.features, *counts, is_aggregated=self.table.aggregation is not None)

    @property
    def drift_warning(self) -> str:
        """A warning if far more rows are outliers than in the training file, or an empty string."""
        training_fraction, mask = self.model.outlier_share, self.prediction.outlier_mask
        max_fraction = (
            _DEFAULT_MAX_OUTLIER_FRACTION
            if training_fraction is None
            else min(training_fraction + _MAX_OUTLIER_FRACTION_INCREASE, 1)
        )
        outlier_count, row_count = int(mask.sum()), len(mask)
        if (
            row_count < _MIN_DRIFT_TEST_ROWS
            or not outlier_count
            or bdtrc(outlier_count - 1, row_count, max_fraction) > _DRIFT_SIGNIFICANCE_LEVEL
        ):
            return ""
        training_text = (
            "none" if not training_fraction else "under 1%" if training_fraction < 0.01 else f"{training_fraction:.0%}"
        )
        comparison_text = (
            f", against {training_text} in the file that it was made from" if training_fraction is not None else ""
        )
        return (
            f"The model no longer fits: {outlier_count:,} of {row_count:,} rows are unlike any of its groups"
            f"{comparison_text}. Check that both files have the same units and decimal mark."
        )

    def compute_outlier_scores(self) -> FloatArray | None:
        """Return the outlier score of each row of `features`, or None if the model has no scorer."""
        if not (saved := self.model.usual_rows):
            return None
        parameters: dict[str, Any] = {name: np.array(value) for name, value in saved}
        with np.errstate(over="ignore"):
            return OutlierScorer(**parameters).compute_scores(self.features)


def apply_model(model: SavedModel, table: Table | str | os.PathLike[str]) -> AppliedModel:
    """Label `table` with `model`. A path is read in the same way as the training file.

    Columns are matched by name, ignoring order, case and spacing, and InputError names any that are missing.
    Transactions that cover a longer period than the model's are truncated to their last days. A shorter period raises
    ReadQuestion, unless the table was read with a period.
    """
    if not isinstance(table, Table):
        table, _ = read_table_for_model(model, table, ReadOptions())
    table, notes = truncate_to_model_period(model, adapt_table_to_model(model, table))
    return _label_table(model, table, notes)


def _label_table(model: SavedModel, table: Table, truncation_notes: tuple[str, ...] = ()) -> AppliedModel:
    features = build_features_for_model(
        table, model.to_feature_columns(), MIN_OBSERVED_FRACTION if model.gaps == "skipped" else 0.0
    )
    if model.cell_check:
        features = apply_saved_check(model.cell_check, table, features)
    prediction = predict_rows(model, features)
    sheet, other_sheets = table.layout.sheet, [name for name in table.layout.sheets if name != table.layout.sheet]
    if other_sheets and sheet == model.settings.reading.sheet:
        message = (
            f"Sheet “{sheet}” was labelled, as the model was made from one of that name. "
            f"The workbook also has {format_list(other_sheets, max_items=4)}."
        )
        features = replace(features, notes=(Caution(message), *features.notes))
    return AppliedModel(model, table, features, prediction, truncation_notes)


def predict_rows(model: SavedModel, features: Features) -> Prediction:
    """Assign each row of `features` to a cluster of `model`, and apply its outlier rules."""
    metric, centres = _restore_metric(model), _restore_centres(model)
    values = features.observed if model.gaps == "skipped" else features.values
    error_rows = features.error_rows if model.cell_check and model.cell_check.flags_rows else EMPTY_INDICES
    if len(error_rows):
        values = values.copy()
        values[error_rows] = features.hide_errors(error_rows)
    with np.errstate(over="ignore", invalid="ignore"):
        labels, costs = find_nearest_centres(metric, values, centres)
        assignment = Assignment.from_labels(values, np.arange(len(values)), centres, metric, labels, costs)
        fence_outliers = flag_outside_fences(
            assignment, _restore_fences(model), model.fence_rule, EMPTY_INDICES
        ).row_outliers
        flagged = [map_to_feature_rows(fence_outliers, assignment)] if fence_outliers else []
        if model.screen:
            prefilter = _restore_prefilter(model.screen, features)
            prefilter_outliers = find_prefilter_outliers(values, prefilter)
            assigned_centres = centres[labels[prefilter_outliers.rows]]
            flagged.append(attribute_outlier_features(prefilter_outliers, values, assigned_centres, prefilter))
        if saved := model.combinations:
            means, weights = np.array(saved.means), np.array(saved.weights)
            flagged.insert(0, find_combination_outliers(values[:, saved.columns], labels, means, weights))
        if len(error_rows):
            flagged.append(OutlierEvidence.from_rows(LIKELY_ERROR_RULE, error_rows))
        if metric.mixture:  # mixture costs grow too slowly to measure how distant a row is
            for chunk in iter_chunk_slices(len(values), values.shape[1] + len(centres)):
                squared_distances = compute_mixture_scores(metric.mixture, values[chunk]).squared_mahalanobis.T
                costs[chunk] = squared_distances[np.arange(len(squared_distances)), labels[chunk]]
    max_distances = np.array([saved_cluster.reach for saved_cluster in model.groups])
    return Prediction(metric, centres, values, labels, np.sqrt(costs), max_distances, tuple(flagged))


def refit_from_model(model: SavedModel, settings: Settings, run_with_settings: Callable[[Settings], Run]) -> Run:
    """Return a run that is warm-started from `model` and keeps its cluster numbers and names.

    `run_with_settings` clusters the current table with the settings that it is given.
    """
    run = run_with_settings(settings)
    # A new fit is kept if it gives exactly the same labels, as it does on the training file.
    if has_model_columns(model, run.table) and not np.array_equal(_predict_run_labels(model, run), run.fit.labels):
        previous = build_previous_result(model.to_feature_columns(), _restore_centres(model), _restore_metric(model))
        run = run_with_settings(replace(settings, previous=previous))
    return copy_model_cluster_names(model, run)


def copy_model_cluster_names(model: SavedModel, run: Run) -> Run:
    """Return `run` with each name from `model` on the cluster that has mostly the same rows."""
    if not has_model_columns(model, run.table):
        return run
    contingency = compute_contingency_matrix(
        run.fit.labels, _predict_run_labels(model, run), run.fit.k, len(model.groups)
    )
    # A warm-started cluster may drift. An independent fit needs more overlap, or the name may be wrong.
    match_mask = compute_jaccard_matrix(contingency) > (0.5 if run.previous_result else 0.75)
    names = tuple(model.groups[matches.argmax()].name if matches.any() else "" for matches in match_mask)
    return run if names == run.names else run.with_cluster_names(names)


def _predict_run_labels(model: SavedModel, run: Run) -> IntArray:
    """Return the cluster that `model` predicts for each row of `run.features`, or -1."""
    return _label_table(model, run.table).row_labels[run.features.rows]


def _restore_metric(model: SavedModel) -> Metric:
    scaling = [(c.offset, c.scale) if c.kind == "number" else (0.0, 1.0) for c in model.columns]
    offset, scale = np.array(scaling).T
    return Metric(
        offset,
        scale,
        np.array([column.weight for column in model.columns]),
        model.metric.kind,
        model.metric.terms,
        model.metric.angle_basis,
        tuple(index for index, column in enumerate(model.columns) if column.kind == "category"),
        mixture=_restore_mixture(model),
        cell_trim_threshold=model.metric.bad_value_cost,
        tie_break_columns=model.metric.tie_order,
    )


def _restore_mixture(model: SavedModel) -> MixtureParameters | None:
    if model.metric.degrees_of_freedom is None:
        return None
    components = [saved_cluster.shape for saved_cluster in model.groups if saved_cluster.shape]
    return MixtureParameters(
        means=np.array([component.mean for component in components]),
        covariances=np.array([component.covariance for component in components]),
        weights=np.array([component.share for component in components]),
        degrees_of_freedom=model.metric.degrees_of_freedom,
    )


def _restore_prefilter(saved: SavedPrefilter, features: Features) -> PrefilterModel:
    ranges = [limits or (np.inf, -np.inf) for limits in saved.safe]
    low, high = np.array(ranges, dtype=np.float64).T
    return PrefilterModel(
        np.flatnonzero(~features.categorical),
        np.array(saved.centres),
        np.array(saved.spread),
        np.array(saved.widths),
        np.array(saved.cutoffs),
        np.where(np.isnan(low), -np.inf, low),
        np.where(np.isnan(high), np.inf, high),
        None if saved.correlations is None else np.array(saved.correlations),
    )


def _restore_centres(model: SavedModel) -> FloatArray:
    def encode_centre(centre: dict[str, float | str]) -> list[float | str]:
        return [
            centre[c.name] if isinstance(c, SavedNumericColumn) else c.categories.index(centre[c.name])
            for c in model.columns
        ]

    return np.array([encode_centre(saved_cluster.centre) for saved_cluster in model.groups], dtype=np.float64)


def _restore_fences(model: SavedModel) -> Fences:
    def to_limit_arrays(cluster_limits: list[dict[str, Limits]]) -> tuple[FloatArray, FloatArray]:
        pairs = [[limits.get(c.name, (None, None)) for c in model.columns] for limits in cluster_limits]
        low, high = np.moveaxis(np.array(pairs, dtype=np.float64), -1, 0)
        return np.where(np.isnan(low), -np.inf, low), np.where(np.isnan(high), np.inf, high)

    inner = to_limit_arrays([saved_cluster.fences for saved_cluster in model.groups])
    return Fences(*inner, *to_limit_arrays([saved_cluster.outer_fences for saved_cluster in model.groups]))


def summarise_predicted_clusters(applied: AppliedModel) -> list[SummaryLine]:
    """Return the sizes and averages of the predicted clusters, including their outliers.

    Each line has one value for each cluster, then one for all rows. A model gives the same lines for any table, so that
    two periods can be compared side by side.
    """
    features, labels = applied.features, applied.row_labels
    cluster_rows = [*split_indices_by_cluster(labels, len(applied.model.groups)), np.arange(len(labels))]
    sizes = np.array([len(rows) for rows in cluster_rows], float)
    lines = [SummaryLine("", "rows", sizes), SummaryLine("", "share of rows", sizes / sizes[-1])]
    for index, column in enumerate(features.columns):
        name, circular = column.name, column.circular_transform
        if column.categories is None:
            values = to_float_array(applied.table.frame[name])
            cluster_values = [
                pd.Series(circular.transform(values[rows]) if circular else values[rows]) for rows in cluster_rows
            ]
            means, medians = np.array([(subset.mean(), subset.median()) for subset in cluster_values], float).T
            lines.append(SummaryLine(name, "mean", circular.inverse_transform(means) if circular else means))
            lines.append(SummaryLine(name, "median", circular.inverse_transform(medians) if circular else medians))
            continue
        codes = np.full(len(labels), np.nan)
        codes[features.rows] = features.observed[:, index]
        for code, category in enumerate(column.categories):
            category_mask: BoolArray = codes == code
            counts = np.array([category_mask[rows].sum() for rows in cluster_rows])
            fractions = counts / np.where(sizes > 0, sizes, np.nan)
            lines.append(SummaryLine(name, "share of rows", fractions, category))
    return lines
