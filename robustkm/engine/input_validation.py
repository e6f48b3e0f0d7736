"""Validation of the settings and the feature values before a fit starts."""

import numpy as np

from robustkm.errors import InputError
from robustkm.features import Features
from robustkm.limits import MAX_CLUSTERS, MAX_RESTARTS, MAX_SEED, MAX_STEPS
from robustkm.settings.method import MethodSettings

_MAX_ABS_VALUE = 1e100  # sums of squares of larger values overflow
_MIN_ABS_VALUE = 1e-100


def validate_fit_input(features: Features, settings: MethodSettings) -> None:
    """Raise `InputError` if `settings` or the magnitudes in `features` are out of range."""
    for name, value, low, high, allows_auto in (
        ("K, the number of clusters,", settings.k, 1, MAX_CLUSTERS, True),
        ("The number of restarts", settings.n_init, 1, MAX_RESTARTS, True),
        ("The step limit", settings.max_iter, 1, MAX_STEPS, False),
        ("The seed", settings.seed, 0, MAX_SEED, False),
    ):
        is_valid_integer = isinstance(value, int | np.integer) and low <= value <= high
        if not is_valid_integer and not (allows_auto and value == "auto"):
            raise InputError(f"{name} is {value}. Make it a whole number from {low} to {high:,}.")
    if settings.shapes not in ("auto", "learned", "round"):
        raise InputError(f"shapes is {settings.shapes!r}. Make it auto, learned or round.")
    if conflicting_rows := set(settings.keep_rows) & set(settings.exclude_rows):
        raise InputError(f"Row {min(conflicting_rows) + 1} is both kept and excluded. Choose one.")
    if max(features.values.max(), -features.values.min()) > _MAX_ABS_VALUE:
        name = features.names[np.abs(features.values).max(axis=0).argmax()]
        raise InputError(
            f"The column {name!r} has a value beyond 1e100, too large to compute with. "
            "Declare it a missing-value code, or leave the column out."
        )
    magnitudes = np.abs(features.values[:: 1 + len(features.values) // 3000])
    underflow_mask = 2 * ((magnitudes > 0) & (magnitudes < _MIN_ABS_VALUE)).sum(axis=0) > (magnitudes > 0).sum(axis=0)
    if underflow_mask.any():
        raise InputError(
            f"The values of the column {features.names[underflow_mask.argmax()]!r} are below 1e-100, too "
            "small to compute with. Put them in a smaller unit, or leave the column out."
        )
