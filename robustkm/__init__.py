"""Outlier-robust K-Means. docs/python.md is the manual for these names.

Each is imported on first use, so that `robustkm --help` does not wait for scikit-learn.
"""

lazy from robustkm.analysis.run import run_on
lazy from robustkm.analysis.suspect_cells import find_suspect_cells
lazy from robustkm.errors import InputError
lazy from robustkm.estimator import RobustKMeans
lazy from robustkm.io.corrections_file import read_corrections
lazy from robustkm.persistence import apply_model, load_model, save_model
lazy from robustkm.preprocessing.load import read_table
lazy from robustkm.settings import Preparation, ReadOptions, Settings
lazy from robustkm.views.export import centres_table, labelled_table
lazy from robustkm.views.export.files import save_table

__all__ = [
    "InputError",
    "Preparation",
    "ReadOptions",
    "RobustKMeans",
    "Settings",
    "apply_model",
    "centres_table",
    "find_suspect_cells",
    "labelled_table",
    "load_model",
    "read_corrections",
    "read_table",
    "run_on",
    "save_model",
    "save_table",
]
