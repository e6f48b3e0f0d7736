"""Conversion of a `CellModel` to and from nested tuples of floats. Its field names are keys in users' files."""

from collections.abc import Mapping, Sequence
from dataclasses import fields
from operator import attrgetter
from typing import Any

import numpy as np

from robustkm.analysis.warm_start import to_nested_tuples
from robustkm.cell_check.hypotheses import DEFAULT_PRIORS
from robustkm.cell_check.marginals import MAX_EXPONENT, MIN_EXPONENT, Marginals
from robustkm.cell_check.model import CellModel
from robustkm.utils.arrays import BoolArray, IntArray

_FIELD_TYPES = {f"marginals.{field.name}": field.type for field in fields(Marginals)} | {
    field.name: field.type for field in fields(CellModel) if field.name != "marginals"
}
_DTYPES: dict[Any, type] = {BoolArray: np.bool_, IntArray: np.intp}
_MAX_POINT_MASSES_PER_COLUMN = 10  # bounds the (n_samples, n_point_masses) matrix that a file can demand


def encode_cell_model(model: CellModel) -> dict[str, Any]:
    """Return the fields of `model` and of its marginals by name, with the effects of all categories in one matrix."""
    arrays = {name: attrgetter(name)(model) for name in _FIELD_TYPES}
    arrays["category_effects"] = np.vstack([np.empty((0, len(model.intercepts))), *model.category_effects])
    return {name: to_nested_tuples(array) for name, array in arrays.items()}


def decode_cell_model(parameters: Mapping[str, Any], column_count: int, level_counts: Sequence[int]) -> CellModel:
    """Invert `encode_cell_model`, or raise ValueError that names the first invalid parameter."""
    if names := sorted(parameters.keys() ^ _FIELD_TYPES.keys()):
        raise ValueError(f"{names[0]} is missing or unknown")
    mass_count = min(
        np.array(parameters["point_mass_values"], object).size, _MAX_POINT_MASSES_PER_COLUMN * column_count
    )
    shapes = {  # the default is (column_count,)
        "marginals.exponent_log_probabilities": (column_count, MAX_EXPONENT - MIN_EXPONENT + 1),
        "point_mass_columns": (mass_count,),
        "point_mass_values": (mass_count,),
        "point_mass_effects": (mass_count, column_count),
        "category_effects": (sum(level_counts), column_count),
        "precision": (column_count, column_count),
        "priors": (column_count, len(DEFAULT_PRIORS)),
        "minorities": (column_count, 2, 3),
        "min_z_score": (),
    }
    arrays = {name: _decode_array(name, parameters[name], shapes.get(name, (column_count,))) for name in _FIELD_TYPES}
    marginals = Marginals(**{field.name: arrays.pop(f"marginals.{field.name}") for field in fields(Marginals)})
    arrays["category_effects"] = tuple(np.split(arrays["category_effects"], np.cumsum(level_counts, dtype=int))[:-1])
    model = CellModel(marginals, **arrays)
    _validate_ranges(model)
    return model


def _decode_array(name: str, value: Any, shape: tuple[int, ...]) -> Any:
    """Return `value` as an array of `shape` with the dtype of the field `name`, or as a scalar if `shape` is ()."""
    cells = np.array(value, dtype=object)  # a ragged `value` gets fewer dimensions, and tuples as its cells
    if cells.shape != (shape if all(shape) else (0,)) or not all(isinstance(cell, float) for cell in cells.flat):
        raise ValueError(f"{name} does not have the shape {shape}")
    floats = cells.astype(np.float64).reshape(shape)
    with np.errstate(invalid="ignore"):
        array: np.ndarray = floats.astype(_DTYPES.get(_FIELD_TYPES[name], np.float64))
    if not np.array_equal(array, floats):
        raise ValueError(f"{name} has a value that is not of type {array.dtype}")
    return array[()]


def _validate_ranges(model: CellModel) -> None:
    marginals, precision = model.marginals, model.precision
    valid_masks = {
        "marginals.knees": marginals.knees > 0,
        "marginals.scales": marginals.scales > 0,
        "marginals.step_exponents": np.isin(marginals.step_exponents, range(MIN_EXPONENT, MAX_EXPONENT + 1)),
        "point_mass_columns": np.isin(model.point_mass_columns, range(len(precision))),
        "precision": np.linalg.eigvalsh(precision / 2 + precision.T / 2) > 0,
        "scales": model.scales > 0,
        "time_scales": model.time_scales >= 0,
        "scale_factors": model.scale_factors > 0,
        "degrees_of_freedom": model.degrees_of_freedom > 0,
        "priors": (model.priors > 0) & (model.priors < 1),
        "minorities": (model.minorities[..., 0] >= 0) & (model.minorities[..., 2] > 0),
    }
    for name, valid_mask in valid_masks.items():
        if not valid_mask.all():
            raise ValueError(f"{name} has a value that is out of range")
