"""Saved models, which label other files, settings files, and the migrations of stored formats.

docs/python.md describes the JSON formats.
"""

from robustkm.persistence.load import load_model, load_model_or_settings, parse_settings, restore_model_settings
from robustkm.persistence.predict import AppliedModel, apply_model, copy_model_cluster_names, refit_from_model
from robustkm.persistence.read_options import has_model_columns, read_table_for_model
from robustkm.persistence.save import build_model, describe_model_differences, save_model, serialise_model
from robustkm.persistence.schema import SavedModel

__all__ = [
    "AppliedModel",
    "SavedModel",
    "apply_model",
    "build_model",
    "copy_model_cluster_names",
    "describe_model_differences",
    "has_model_columns",
    "load_model",
    "load_model_or_settings",
    "parse_settings",
    "read_table_for_model",
    "refit_from_model",
    "restore_model_settings",
    "save_model",
    "serialise_model",
]
