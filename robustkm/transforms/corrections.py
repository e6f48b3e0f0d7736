"""The user's corrections to single cells. They are data, not settings, so no link or saved file can hold them."""

import hashlib
import math
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from robustkm.data.statistics import is_numeric, to_float_array
from robustkm.data.table import Correction, Table
from robustkm.notes import Caution
from robustkm.utils.text import format_count, format_list


def apply_corrections(table: Table, corrections: Iterable[Correction]) -> Table:
    """Return `table` with `corrections` applied, and with a note on any whose old value is no longer there.

    Of several corrections to one cell, the last one counts.
    """
    latest = {(correction.row, correction.column): correction for correction in corrections}
    if not latest:
        return table
    names = {name for _, name in latest if name in table.frame and is_numeric(table.frame[name])}
    columns = {name: to_float_array(table.frame[name]).copy() for name in names}
    applied, stale = [], []
    for (row, name), correction in sorted(latest.items()):
        is_cell = name in columns and 0 <= row < len(table.frame)
        if is_cell and _matches_old_value(value := float(columns[name][row]), correction.old_value):
            new_value = correction.new_value if correction.is_change else value
            applied.append(correction._replace(old_value=value, new_value=new_value))
            columns[name][row] = np.nan if new_value is None else new_value
        else:
            stale.append(f"{name} in row {row + 1:,}")

    frame = table.frame.copy(deep=False)
    changes = [correction for correction in applied if correction.is_change]
    for name in {correction.column for correction in changes}:
        stays_integer = frame[name].dtype.kind == "i" and np.all(
            (columns[name] % 1 == 0) & (abs(columns[name]) < 2**53)
        )
        frame[name] = columns[name].astype(np.int64) if stays_integer else columns[name]
    digest = hashlib.sha256(f"{table.digest} {latest}".encode()).hexdigest()
    table = replace(table, frame=frame, digest=digest, corrections=tuple(applied))
    if changes:
        table = table.with_note(f"You corrected {format_count(len(changes), 'cell')}.")
    if stale:
        text = f"Not corrected, as the old value is no longer there: {format_list(stale, max_items=5)}."
        table = table.with_note(Caution(text))
    return table


def _matches_old_value(value: float, old_value: float) -> bool:
    """Return whether `value` is `old_value`, which Excel may have rounded to ten digits. NaN matches any number."""
    if math.isnan(old_value):
        return not math.isnan(value)
    return math.isclose(value, old_value, rel_tol=5e-10) or round(value, 9) == old_value != 0
