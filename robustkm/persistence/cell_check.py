"""The cell check in a saved model: how it is built from a run, and applied to another table."""

import hashlib
from dataclasses import replace

import numpy as np
import pandas as pd

from robustkm.analysis.run import Run
from robustkm.cell_check.model import CellModel, compute_conditional_residuals
from robustkm.data.statistics import is_numeric
from robustkm.data.table import Table
from robustkm.engine.postprocessing import get_dropped_error_rows
from robustkm.features import Features
from robustkm.persistence.cell_parameters import encode_cell_model
from robustkm.persistence.schema import SavedCellCheck, SavedCheckCategory
from robustkm.preprocessing.cell_check import TableCheck, check_table
from robustkm.utils.arrays import BoolArray
from robustkm.utils.text import format_label, format_list

_MIN_TABLE_ROWS = 10  # with fewer rows, the stored quantiles and moments of a column would determine all its values
_MAX_VARIANCE_RATIO = 2.0  # of a column's residuals, without and with the absent columns, up to which its tails hold
_FALLBACK_DEGREES_OF_FREEDOM = 4.0


def build_saved_check(run: Run) -> SavedCellCheck | None:
    """Return the cell check of `run`, or None if it has none or if that would disclose its rows."""
    check = check_table(run.table, run.settings.preparation)[0]
    if not check or len(run.table.frame) < _MIN_TABLE_ROWS:
        return None
    # The prefilter keeps the error rows if too few distinct rows would remain.
    has_dropped_rows = len(get_dropped_error_rows(run.fit.before_overrides or run.fit)) > 0
    return SavedCellCheck(
        flags_rows=has_dropped_rows if len(run.features.error_rows) else run.is_prefiltered,
        columns=check.column_names,
        categories=tuple(
            SavedCheckCategory(name=name, level_digests=tuple(_compute_digest(name, label) for label in labels))
            for name, labels in check.levels.items()
        ),
        parameters=encode_cell_model(check.model),
    )


def apply_saved_check(saved: SavedCellCheck, table: Table, features: Features) -> Features:
    """Return `features` with the suspect cells of `table`, and a note if `table` lacks columns that `saved` uses."""
    frame = table.frame
    levels = {category.name: _restore_levels(category, frame) for category in saved.categories}
    if text_names := [name for name in saved.columns if name in frame and not is_numeric(frame[name])]:
        numbers = {name: pd.to_numeric(frame[name].astype("str"), errors="coerce") for name in text_names}
        table = replace(table, frame=frame.assign(**numbers))
    with np.errstate(all="ignore"):  # an edited file may hold parameters of any magnitude
        model = _widen_dependent_columns(saved.to_cell_model(), np.array([name not in frame for name in saved.columns]))
        suspects = TableCheck(model, saved.columns, levels).find_suspects(table)
    notes = features.notes
    if saved.flags_rows and (absent_names := [name for name in saved.names if name not in frame]):
        notes += (f"The model looked for wrong cells without {format_list(absent_names)}, which this table lacks.",)
    return replace(features, suspects=suspects, notes=notes)


def _widen_dependent_columns(model: CellModel, absent_mask: BoolArray) -> CellModel:
    """Return `model` with a wide distribution for each column that is mainly predicted by those in `absent_mask`.

    Its fitted scale and tails describe the residuals of a close relation, which no longer applies.
    """
    variance_ratios = compute_conditional_residuals(model.precision, np.where(absent_mask, np.nan, 0.0)[None])[1]
    dependent_mask = variance_ratios.ravel() > _MAX_VARIANCE_RATIO
    return replace(
        model,
        scales=np.where(dependent_mask, np.diag(model.precision) ** -0.5, model.scales),
        scale_factors=np.where(dependent_mask, 1.0, model.scale_factors),
        degrees_of_freedom=np.where(dependent_mask, _FALLBACK_DEGREES_OF_FREEDOM, model.degrees_of_freedom),
    )


def _restore_levels(category: SavedCheckCategory, frame: pd.DataFrame) -> tuple[str, ...]:
    """Return the label in `frame` for each level of `category`. A level that no row has keeps its digest."""
    distinct_values = frame[category.name].dropna().unique().tolist() if category.name in frame else []
    labels = {_compute_digest(category.name, label): label for label in ("", *map(format_label, distinct_values))}
    return tuple(labels.get(digest, digest) for digest in category.level_digests)


def _compute_digest(name: str, label: str) -> str:
    return hashlib.sha256(f"{name}\n{label}".encode(errors="replace")).hexdigest()[:16]
