"""Fitting of a `Metric` to a set of rows: scaling, column weights and term weights."""

from dataclasses import replace

import numpy as np

from robustkm.distances import DISTANCES
from robustkm.distances.pairwise import normalise_rows, scale_values
from robustkm.errors import InputError
from robustkm.features import Features
from robustkm.fit import Metric
from robustkm.registry import get_registered_method
from robustkm.settings.method import MethodSettings, ScalingMethod
from robustkm.utils.arrays import FloatArray, IntArray, iter_chunk_slices
from robustkm.utils.quantiles import compute_quartiles

TERM_NAMES = ("Euclidean", "cosine", "correlation")
_MAX_TERM_SAMPLE_ROWS = 50_000
_STANDARD_NORMAL_IQR = 1.349


def find_undefined_terms(column_count: int) -> dict[str, str]:
    """Return the distance terms that are undefined for `column_count`, each with the reason."""
    reasons = {}
    if column_count < 2:
        reasons["cosine"] = "Cosine needs at least two columns: one column has no direction."
    if column_count < 3:
        reasons["correlation"] = "Correlation needs at least three columns: over two values it is always +1 or −1."
    return reasons


def fit_euclidean_metric(features: Features, rows: IntArray, scale: ScalingMethod | None) -> Metric:
    """Return an equally weighted Euclidean metric whose scaling is fitted on `rows`.

    A categorical column contributes 1 on a mismatch.
    """
    offset, spread = _compute_offset_and_scale(features.observed, rows, scale)
    offset[features.categorical], spread[features.categorical] = 0.0, 1.0
    coordinates = features.coordinate_columns
    if len(coordinates) > 1:
        km_per_unit = np.array([features.columns[index].km_per_unit for index in coordinates])
        spread[coordinates] = np.sqrt(np.mean((spread[coordinates] * km_per_unit) ** 2)) / km_per_unit
    categorical = tuple(np.flatnonzero(features.categorical).tolist())
    return Metric(offset, spread, np.ones(len(offset)), categorical=categorical)


def fit_configured_metric(features: Features, rows: IntArray, settings: MethodSettings) -> tuple[Metric, list[str]]:
    """Return the metric that `settings` specify, fitted on `rows`, and user-facing notes."""
    metric = fit_euclidean_metric(features, rows, settings.scale)
    if settings.column_weighting == "manual":
        metric = replace(metric, weights=_validate_manual_weights(features.names, settings.column_weights))
    if metric.categorical:
        return metric, []
    distance = get_registered_method(DISTANCES, settings.distance, "distance")
    if len(features.columns) < distance.min_columns:
        raise InputError(
            f"The {distance.title} distance needs at least {distance.min_columns} columns. "
            "Group by more columns or choose another distance."
        )
    metric = replace(metric, kind=distance.kind, angle_basis=settings.angle_basis)
    if distance.kind != "blend":
        return metric, []
    weights = dict(zip(TERM_NAMES, distance.weights or settings.distance_weights, strict=True))
    if not (min(weights.values()) >= 0 and 0 < sum(weights.values()) < np.inf):
        raise InputError("Distance weights must be 0 or more, and at least one above 0.")
    notes = []
    for term, reason in find_undefined_terms(len(features.columns)).items():
        if weights[term]:
            weights[term] = 0.0
            notes.append(f"{reason} That term was left out.")
    if weights["cosine"] or weights["correlation"]:
        sample = features.values[rows[:: 1 + len(rows) // _MAX_TERM_SAMPLE_ROWS]]
        metric = replace(metric, term_weights=_normalise_term_weights(metric, sample, list(weights.values())))
    return metric, notes


def _normalise_term_weights(metric: Metric, values: FloatArray, weights: list[float]) -> tuple[float, float, float]:
    """Divide each weight by its term's mean over row pairs, so that equal weights count equally."""
    scaled = scale_values(metric, values)
    basis = values if metric.angle_basis == "original" else scaled
    term_means = [2 * scaled.var(axis=0).sum()]
    term_means += [1 - np.sum(normalise_rows(basis, centred).mean(axis=0) ** 2) for centred in (False, True)]
    min_means = (0.0, 1e-12, 1e-12)  # a smaller angular term is rounding error
    terms = [
        float(weight / term_mean) if term_mean > min_mean else 0.0
        for weight, term_mean, min_mean in zip(weights, term_means, min_means, strict=True)
    ]
    if any(terms):
        return terms[0], terms[1], terms[2]
    raise InputError(
        "Every row points the same way, so cosine and correlation cannot tell rows apart. "
        "Give the Euclidean term some weight."
    )


def _validate_manual_weights(names: list[str], weight_by_name: dict[str, float]) -> FloatArray:
    if unknown_names := [name for name in weight_by_name if name not in names]:
        raise InputError(
            f"There is a weight for {unknown_names[0]!r}, which is not a column to group by. "
            "Remove the weight or add the column."
        )
    weights = np.array([weight_by_name.get(name, 1.0) for name in names], dtype=np.float64)
    if not (weights.min() >= 0 and 0 < weights.sum() < np.inf):
        raise InputError("Column weights must be 0 or more, and at least one above 0.")
    return weights


def _compute_offset_and_scale(
    values: FloatArray, rows: IntArray, scale: ScalingMethod | None
) -> tuple[FloatArray, FloatArray]:
    if scale not in ("standard", "robust", "range", None):
        raise InputError(f"There is no scaling {scale!r}. Choose standard, robust, range or None.")
    # Subtracting one value of each column keeps the sums accurate for constant columns and large offsets.
    anchor = values[rows[0]].copy()
    for index in np.flatnonzero(np.isnan(anchor)):
        minimum = np.fmin.reduce(values[rows, index])
        anchor[index] = np.nan_to_num(minimum)
    total, sum_of_squares, counts = np.zeros((3, len(anchor)))
    for chunk in iter_chunk_slices(len(rows), values.shape[1]):
        block = values.take(rows[chunk], axis=0) - anchor
        counts += len(block)
        if (missing_mask := np.isnan(block)).any():
            block[missing_mask], counts = 0, counts - missing_mask.sum(axis=0)
        total += np.einsum("ij->j", block)
        sum_of_squares += np.einsum("ij,ij->j", block, block)
    shift = total / counts.clip(1)
    variance = np.maximum(sum_of_squares / counts.clip(1) - shift**2, 0)
    offset, spread = anchor + shift, np.sqrt(variance)
    if scale is None:
        spread[:] = 1.0
    elif scale != "standard":
        for index in np.flatnonzero(counts):
            column = values[rows, index]
            column = column[~np.isnan(column)]
            if scale == "range":
                offset[index], spread[index] = column.min(), np.ptp(column)
            else:
                q1, offset[index], q3 = compute_quartiles(column)
                spread[index] = (q3 - q1) / _STANDARD_NORMAL_IQR or spread[index]
    return offset, np.where(spread > 0, spread, 1.0)
