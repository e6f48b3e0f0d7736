"""Conversion of a run to a saved model, which contains none of the data rows."""

import json
import os
import re
from pathlib import Path

import numpy as np

from robustkm.analysis.outlier_scores import fit_outlier_scorer, get_term_column_indices
from robustkm.analysis.run import Run
from robustkm.analysis.warm_start import to_nested_tuples
from robustkm.engine.solver import EXPLICIT_INIT_KEYS
from robustkm.errors import InputError
from robustkm.fit import MixtureParameters, PrefilterModel
from robustkm.persistence import schema
from robustkm.persistence.cell_check import build_saved_check
from robustkm.persistence.predict import predict_rows
from robustkm.persistence.schema import SavedModel
from robustkm.settings import Settings
from robustkm.settings.declarations import replace_by_path, reset_file_specific_settings
from robustkm.utils.arrays import BoolArray, FloatArray, count_distinct_rows, split_indices_by_cluster
from robustkm.utils.text import format_count
from robustkm.utils.threads import limit_to_one_thread

_MIN_CLUSTER_ROWS = 5  # with fewer rows, the mean and quartiles of a cluster would disclose its values
_MAX_DISTANCE_FACTOR = 1.5  # a new inlier may be this many times as distant as the farthest training inlier
_MAX_SCORER_TERMS = 3000  # with more terms, the outlier scorer would make the file too large to load


def save_model(run: Run, path: str | os.PathLike[str]) -> None:
    """Write the model of `run` to `path` as JSON, for `load_model` or `robustkm apply`."""
    Path(path).write_bytes(serialise_model(build_model(run)))


@limit_to_one_thread()
def build_model(run: Run) -> SavedModel:
    """Return the saved model of `run`, or raise InputError if it cannot be saved."""
    _require_savable(run)
    metric, evidence = run.fit.metric, run.fit.cellwise_outliers
    model = SavedModel(
        format="robustkm model",
        version=4,
        gaps="skipped",
        settings=_build_saved_settings(run),
        own_file=_build_training_file(run),
        columns=tuple(_build_saved_column(run, index) for index in range(len(run.features.columns))),
        metric=schema.SavedMetric(
            kind=metric.kind,
            terms=metric.term_weights,
            angle_basis=metric.angle_basis,
            bad_value_cost=metric.cell_trim_threshold,
            tie_order=metric.tie_break_columns,
            degrees_of_freedom=metric.mixture.degrees_of_freedom if metric.mixture else None,
        ),
        fence_rule=evidence.rule if evidence else "",
        groups=tuple(_build_saved_cluster(run, cluster) for cluster in range(run.fit.k)),
        usual_rows=_build_saved_scorer(run),
        log_days=run.table.aggregation.day_count if run.table.aggregation else None,
        screen=_build_saved_prefilter(run.fit.prefilter) if run.fit.prefilter else None,
        cell_check=build_saved_check(run),
    )
    max_distances = zip(model.groups, _compute_max_distances(run, model).tolist(), strict=True)
    saved_clusters = tuple(
        saved_cluster.model_copy(update={"reach": max_distance}) for saved_cluster, max_distance in max_distances
    )
    model = model.model_copy(update={"groups": saved_clusters})
    outlier_fraction = float(predict_rows(model, run.features).outlier_mask.mean())
    return model.model_copy(update={"outlier_share": outlier_fraction})


def serialise_model(model: SavedModel) -> bytes:
    """Return `model` as indented UTF-8 JSON."""
    text = json.dumps(model.model_dump(mode="json"), indent=2, ensure_ascii=False)
    # Put each list of numbers on one line. JSON strings contain no raw line breaks, so none can match.
    text = re.sub(r"\[\n[-+\d.enul,\s]+\]", lambda match: json.dumps(json.loads(match[0])), text)
    return f"{text}\n".encode()


def describe_model_differences(run: Run, model: SavedModel) -> list[str]:
    """Return notes on how `model` differs from the `run` that it was built from."""
    settings, notes = run.settings, []
    if settings.keep_rows or settings.exclude_rows:
        notes.append("The model leaves out which rows you kept or excluded.")
    if settings.init in EXPLICIT_INIT_KEYS:
        notes.append("The model leaves out your starting rows or centres.")
    if run.features.suspects and not model.cell_check:
        notes.append("The model does not look for wrong cells: with so few rows, that would give away their values.")
    prediction = predict_rows(model, run.features)
    changed_label_count = int((prediction.labels != run.fit.labels).sum())
    changed_flag_count = int((prediction.outlier_mask != run.fit.outlier_mask).sum())
    if changed_label_count:
        notes.append(f"On this table the model gives a different group to {format_count(changed_label_count, 'row')}.")
    if changed_flag_count:
        notes.append(
            "The model judges rows by its stored limits alone. On this table it gives "
            f"a different outlier flag to {format_count(changed_flag_count, 'row')}."
        )
    return notes


def _require_savable(run: Run) -> None:
    fit = run.fit
    if not fit.by_nearest_centre:
        raise InputError(
            f"This result cannot be saved as a model. {run.algorithm.title} did not put each row "
            "with its nearest centre, so placing new rows would take the old ones, and a model "
            "holds no rows. Save the settings instead, or use Robust K-Means."
        )
    cluster_inliers = split_indices_by_cluster(fit.inlier_labels, fit.k)
    for cluster, rows in enumerate(cluster_inliers):
        if len(rows) < _MIN_CLUSTER_ROWS and count_distinct_rows(run.features.values, rows, 2) < 2:
            raise InputError(
                f"This result cannot be saved as a model. The centre of group {run.format_cluster_title(cluster)} "
                "is one row of your data, and a model holds no rows. Lower K or exclude that row, "
                "or save the settings instead."
            )


def _build_saved_settings(run: Run) -> Settings:
    """Return the settings of `run` with explicit columns and the inferred read options."""
    settings, table, features = run.settings, run.table, run.features
    categorical = tuple(c.name for c in features.columns if c.categories is not None)
    # In a file with fewer numeric columns, the reader might convert the categories Yes and No to 1 and 0.
    source_table = table.aggregation.source_table if table.aggregation else table
    texts = source_table.cells()[source_table.frame.select_dtypes("str").columns.intersection(list(categorical))]
    text_column_types = dict.fromkeys(texts.columns[texts.nunique() <= 2], "text")
    values = {
        "init": "auto" if settings.init in EXPLICIT_INIT_KEYS else settings.init,
        "group_names": (),
        "reading": table.options.disable_automatic_scoring(),
        "reading.read_as": text_column_types | table.options.read_as,
        "reading.decimal": table.options.decimal or table.layout.detected_decimal,
        "preparation.columns": tuple(features.names),
        "preparation.categorical": categorical,
    }
    return Settings.from_json(reset_file_specific_settings(replace_by_path(settings, values)).to_json())


def _build_training_file(run: Run) -> schema.TrainingFile | None:
    if (reading := run.table.options) == reset_file_specific_settings(reading):
        return None
    return schema.TrainingFile(sha256=run.table.file_hash, salt="", reading=reading)


def _build_saved_scorer(run: Run) -> schema.SavedOutlierScorer | None:
    if len(get_term_column_indices(run.features.columns)) > _MAX_SCORER_TERMS:
        return None
    parameters = vars(fit_outlier_scorer(run.features, run.fit))
    return schema.SavedOutlierScorer(**{name: to_nested_tuples(value) for name, value in parameters.items()})


def _build_saved_column(run: Run, index: int) -> schema.SavedColumn:
    column, metric = run.features.columns[index], run.fit.metric
    weight = float(metric.weights[index])
    if column.categories is not None:
        return schema.SavedCategoricalColumn(
            name=column.name, kind="category", categories=column.categories, weight=weight
        )
    drops_incomplete_rows = run.settings.preparation.missing == "drop"
    log, circular = column.log_transform, column.circular_transform
    return schema.SavedNumericColumn(
        name=column.name,
        kind="number",
        log=schema.SavedLogScale(shift=log.shift, floor=log.floor) if log else None,
        wrap=(circular.range_start, circular.cut) if circular else None,
        fill=None if drops_incomplete_rows else column.imputation_values or to_nested_tuples(run.fit.centres[:, index]),
        offset=float(metric.offset[index]),
        scale=float(metric.scale[index]),
        weight=weight,
    )


def _build_saved_cluster(run: Run, cluster: int) -> schema.SavedCluster:
    fit, columns = run.fit, run.features.columns
    member_mask = fit.labels == cluster
    inner: dict[str, schema.Limits] = {}
    outer: dict[str, schema.Limits] = {}
    if (fences := fit.fences) and np.count_nonzero(member_mask & ~fit.outlier_mask) >= _MIN_CLUSTER_ROWS:
        inner = _build_column_limits(run, fences.low[cluster], fences.high[cluster])
        outer = _build_column_limits(run, fences.outer_low[cluster], fences.outer_high[cluster])
    return schema.SavedCluster(
        name=run.names[cluster],
        rows=int(member_mask.sum()),
        centre={
            column.name: value if column.categories is None else column.categories[int(value)]
            for column, value in zip(columns, fit.centres[cluster].tolist(), strict=True)
        },
        fences=inner,
        outer_fences=outer,
        reach=0.0,
        shape=_build_saved_component(fit.metric.mixture, cluster) if fit.metric.mixture else None,
    )


def _build_saved_component(mixture: MixtureParameters, cluster: int) -> schema.SavedComponent:
    return schema.SavedComponent(
        mean=to_nested_tuples(mixture.means[cluster]),
        covariance=to_nested_tuples(mixture.covariances[cluster]),
        share=float(mixture.weights[cluster]),
    )


def _build_saved_prefilter(prefilter: PrefilterModel) -> schema.SavedPrefilter:
    ranges = zip(prefilter.valid_low, prefilter.valid_high, strict=True)
    return schema.SavedPrefilter(
        centres=to_nested_tuples(prefilter.centres),
        spread=to_nested_tuples(prefilter.spread),
        widths=to_nested_tuples(prefilter.widths),
        cutoffs=to_nested_tuples(prefilter.cutoffs),
        correlations=None if prefilter.correlations is None else to_nested_tuples(prefilter.correlations),
        safe=tuple(_to_nullable_limits(low, high) if low <= high else None for low, high in ranges),
    )


def _to_nullable_limits(low: float, high: float) -> schema.Limits:
    return float(low) if np.isfinite(low) else None, float(high) if np.isfinite(high) else None


def _build_column_limits(run: Run, low: FloatArray, high: FloatArray) -> dict[str, schema.Limits]:
    return {
        name: _to_nullable_limits(column_low, column_high)
        for name, column_low, column_high in zip(run.features.names, low, high, strict=True)
        if np.isfinite([column_low, column_high]).any()
    }


def _compute_max_distances(run: Run, model: SavedModel) -> FloatArray:
    """Return a distance threshold for each cluster that includes all its inliers with a margin.

    The threshold stays below any more distant outlier that the pre-filter and the fences miss. It thereby substitutes
    for the detectors that need the training rows.
    """
    fit, features = run.fit, run.features
    prediction = predict_rows(model, features)
    not_overridden_mask = np.ones(len(fit.labels), dtype=bool)
    not_overridden_mask[features.find_row_indices((*run.settings.keep_rows, *run.settings.exclude_rows))] = False
    missed_outlier_mask: BoolArray = not_overridden_mask & fit.outlier_mask
    for evidence in prediction.flagged:
        missed_outlier_mask[evidence.rows] = False

    max_inlier_distances = np.zeros(fit.k)
    inlier_mask = not_overridden_mask & ~fit.outlier_mask
    np.maximum.at(max_inlier_distances, fit.labels[inlier_mask], prediction.distances[inlier_mask])
    # With only categorical features, the maximum distance is that of a row with no matching category.
    max_possible_distance = np.sqrt(fit.metric.weights.sum()) if features.categorical.all() else np.inf
    min_outlier_distances = np.full(fit.k, max_possible_distance)
    missed_outlier_mask &= prediction.distances > max_inlier_distances[fit.labels]
    np.minimum.at(min_outlier_distances, fit.labels[missed_outlier_mask], prediction.distances[missed_outlier_mask])
    padded_distances = _MAX_DISTANCE_FACTOR * np.maximum(max_inlier_distances, np.median(max_inlier_distances))
    return np.minimum(padded_distances, (max_inlier_distances + min_outlier_distances) / 2)
