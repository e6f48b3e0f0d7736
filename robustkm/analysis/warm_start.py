"""Warm starts: continue an earlier result on another file instead of fitting from scratch."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from robustkm.errors import InputError
from robustkm.features import Column, Features, LogTransform
from robustkm.fit import Metric, MixtureParameters, WarmStart
from robustkm.settings import Settings
from robustkm.settings.previous import Previous
from robustkm.utils.arrays import FloatArray


def build_previous_result(
    columns: Sequence[Column], centres: FloatArray, metric: Metric, names: Sequence[str] = ()
) -> Previous:
    """Return a fitted result in the serialisable form that `Settings.previous` holds."""
    mixture = metric.mixture
    return Previous(
        tuple(column.name for column in columns),
        tuple((c.log_transform.shift, c.log_transform.floor) if c.log_transform else None for c in columns),
        to_nested_tuples(metric.scale),
        to_nested_tuples(metric.weights),
        tuple(
            tuple(
                value if column.categories is None else column.categories[int(value)]
                for column, value in zip(columns, centre, strict=True)
            )
            for centre in centres.tolist()
        ),
        tuple(names),
        *map(to_nested_tuples, (mixture.means, mixture.covariances, mixture.weights) if mixture else ()),
    )


def to_nested_tuples(values: FloatArray) -> Any:
    """Convert the array `values` to nested tuples of Python floats."""
    return tuple(map(to_nested_tuples, values)) if np.ndim(values) else float(values)


def get_applicable_previous(settings: Settings, features: Features) -> Previous | None:
    """Return `settings.previous`, or None if its K or its columns no longer match."""
    previous = settings.previous
    if not previous or settings.k not in ("auto", len(previous.centres)):
        return None
    _validate_previous(previous)
    categorical_flags = (isinstance(value, str) for value in previous.centres[0])
    previous_column_types = dict(zip(previous.columns, categorical_flags, strict=True))
    return previous if previous_column_types == dict(zip(features.names, features.categorical, strict=True)) else None


def get_previous_log_scales(previous: Previous, features: Features) -> list[LogTransform | None]:
    """Return the log transform that `previous` has for each column of `features`.

    A transform without a positive floor cannot represent zero, so that column keeps its own.
    """
    logs = {name: log and LogTransform(*log) for name, log in zip(previous.columns, previous.logs, strict=True)}
    return [
        column.log_transform if (log := logs[column.name]) and not log.floor > 0 else log for column in features.columns
    ]


def build_warm_start(previous: Previous, features: Features) -> WarmStart:
    """Convert `previous` to the column order and units of `features`.

    The log transforms of `features` must be those returned by `get_previous_log_scales`.
    """
    order = np.array([previous.columns.index(name) for name in features.names])
    centres = np.zeros((len(previous.centres), len(order)))
    scale, are_logs_unchanged = np.array(previous.scale)[order], True
    for index, (column, previous_index) in enumerate(zip(features.columns, order, strict=True)):
        values = [centre[previous_index] for centre in previous.centres]
        if (categories := column.categories) is not None:  # a category that no longer occurs is replaced by the first
            centres[:, index] = [categories.index(value) if value in categories else 0 for value in values]
            continue
        log = previous.logs[previous_index]
        previous_column = Column(column.name, log and LogTransform(*log))
        centres[:, index] = values
        if previous_column.log_transform != column.log_transform:
            centres[:, index] = column.transform(previous_column.inverse_transform(centres[:, index]))
            scale[index], are_logs_unchanged = features.values[:, index].std() or 1.0, False
    mixture = None
    if previous.shares and are_logs_unchanged:
        means, covariances = np.array(previous.means), np.array(previous.covariances)
        mixture = MixtureParameters(means, covariances, np.array(previous.shares)).select_columns(order)
    for index, column in enumerate(features.columns):
        if circular := column.circular_transform:  # this file may have a different cut point for the column
            for points in (centres, mixture.means) if mixture else (centres,):
                points[:, index] = (points[:, index] - circular.cut) % 360 + circular.cut
    return WarmStart(centres, scale, np.array(previous.weights)[order], mixture)


def _validate_previous(previous: Previous) -> None:
    """Raise InputError if `previous` is inconsistent, as it can be in an edited settings file."""
    k, n_features = len(previous.centres), len(previous.columns)
    vectors = previous.logs, previous.scale, previous.weights, *previous.centres, *previous.means
    type_signatures = {tuple(isinstance(value, str) for value in centre) for centre in previous.centres}
    is_valid = set(map(len, vectors)) == {n_features} and len(type_signatures) == 1 and len(previous.names) in (0, k)
    is_valid = is_valid and min(previous.scale, default=0) > 0 and min(previous.weights) >= 0
    if is_valid and (previous.shares or previous.means):
        try:
            cholesky_factors = np.linalg.cholesky(previous.covariances)
            is_valid = cholesky_factors.shape == (k, n_features, n_features) and len(previous.means) == k
            is_valid = is_valid and len(previous.shares) == k and min(previous.shares) > 0
        except ValueError, np.linalg.LinAlgError:
            is_valid = False
    if not is_valid:
        raise InputError('The setting "previous" is damaged. Delete it, and the groups will be found afresh.')
