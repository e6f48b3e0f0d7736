"""Injection of synthetic outliers, to demonstrate their effect and the recovery from it."""

import hashlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from robustkm.data.column_matching import require_columns
from robustkm.data.statistics import is_numeric, to_float_array
from robustkm.data.table import Table
from robustkm.errors import InputError
from robustkm.registry import get_registered_method
from robustkm.settings import Preparation
from robustkm.utils.arrays import FloatArray, IntArray

MIN_INJECTED_ROWS = 2


@dataclass(frozen=True)
class ContaminationKind:
    """A kind of error found in real tables, with the function that generates such rows."""

    key: str
    title: str
    description: str
    default_fraction: float  # number of injected rows relative to the original rows
    generate_rows: Callable[[FloatArray, int, np.random.Generator], FloatArray]


def rename_injected_rows(table: Table, rows: IntArray, names: list[str]) -> list[str]:
    """Return `names`, the names of `rows`, with each injected row called "Added row N"."""
    original_row_count = len(table.frame) - table.injected_row_count
    pairs = zip(rows.tolist(), names, strict=True)
    return [name if row < original_row_count else f"Added row {row - original_row_count + 1}" for row, name in pairs]


def _compute_midpoint_and_span(values: FloatArray) -> tuple[FloatArray, FloatArray]:
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    return (low + high) / 2, high - low


def _sample_rows(values: FloatArray, row_count: int, rng: np.random.Generator) -> FloatArray:
    """Return copies of random rows, complete ones if possible, as others may be excluded."""
    missing_mask = np.isnan(values)
    rows = np.flatnonzero(~missing_mask.any(axis=1))
    if not len(rows):
        rows = np.flatnonzero(~missing_mask.all(axis=1))
    return values[rng.choice(rows, row_count, replace=row_count > len(rows))]


def _generate_far_rows(values: FloatArray, row_count: int, rng: np.random.Generator) -> FloatArray:
    midpoint, span = _compute_midpoint_and_span(values)
    direction = rng.normal(size=(row_count, values.shape[1]))
    direction /= np.abs(direction).max(axis=1, keepdims=True)
    return midpoint + direction * span * rng.uniform(3, 10, (row_count, 1))


def _generate_background_rows(values: FloatArray, row_count: int, rng: np.random.Generator) -> FloatArray:
    midpoint, span = _compute_midpoint_and_span(values)
    return midpoint + span * rng.uniform(-1.5, 1.5, (row_count, values.shape[1]))


def _generate_magnitude_error_rows(values: FloatArray, row_count: int, rng: np.random.Generator) -> FloatArray:
    rows = _sample_rows(values, row_count, rng)
    columns = np.where(np.isnan(rows), -1, rng.random(rows.shape)).argmax(axis=1)
    rows[np.arange(row_count), columns] *= rng.choice([10.0, 100.0], row_count)
    return rows


def _generate_sentinel_rows(values: FloatArray, row_count: int, rng: np.random.Generator) -> FloatArray:
    rows = _sample_rows(values, row_count, rng)
    max_magnitudes = np.fmax.reduce(np.abs(values))
    column = rng.choice(np.flatnonzero(~np.isnan(max_magnitudes)))
    sentinel = 9.0
    while sentinel < 10 * float(max_magnitudes[column]):
        sentinel = sentinel * 10 + 9
    rows[:, column] = sentinel
    return rows


CONTAMINATION_KINDS: dict[str, ContaminationKind] = {
    kind.key: kind
    for kind in (
        ContaminationKind("far", "Far points", "Rows that lie far from all the others.", 0.02, _generate_far_rows),
        ContaminationKind(
            "background",
            "Background noise",
            "Rows scattered evenly over the data and the space around it.",
            0.10,
            _generate_background_rows,
        ),
        ContaminationKind(
            "slip",
            "An extra zero",
            "Copies of rows with one value typed 10 or 100 times too large.",
            0.05,
            _generate_magnitude_error_rows,
        ),
        ContaminationKind(
            "code",
            "A 9999 code",
            "Copies of rows in which one column holds a code such as 9999 for “unknown”.",
            0.03,
            _generate_sentinel_rows,
        ),
    )
}


def generate_outlier_rows(
    values: FloatArray, kind: str, rng: np.random.Generator, fraction: float | None = None
) -> FloatArray:
    """Return outlier rows of the given `kind` to append to `values`.

    Their number is `fraction` (by default, that of the kind) times `len(values)`, and at least `MIN_INJECTED_ROWS`.
    """
    contamination = get_registered_method(CONTAMINATION_KINDS, kind, "kind of outlier")
    fraction = contamination.default_fraction if fraction is None else fraction
    if not 0 < fraction <= 1:
        raise InputError(f"The share of outliers is {fraction:g}. Make it above 0 and at most 1.")
    values = np.where(np.isfinite(values), values, np.nan)
    if np.isnan(values).all():
        raise InputError("There are no numbers to spoil. Group by at least one number column.")
    return contamination.generate_rows(values, max(MIN_INJECTED_ROWS, round(fraction * len(values))), rng)


def contaminate_table(
    table: Table,
    columns: Iterable[str],
    kind: str,
    fraction: float | None,
    seed: int,
    preparation: Preparation | None = None,
) -> Table:
    """Return `table` with outlier rows appended, which are missing outside `columns`.

    Categorical columns take their values from random original rows. `preparation` specifies which numeric columns are
    categorical.
    """
    preparation = preparation or Preparation()
    frame, names = table.frame, list(dict.fromkeys(columns))
    require_columns(table, names)
    numeric_columns = [name for name in names if is_numeric(frame[name]) and name not in preparation.categorical]
    values = np.array([to_float_array(frame[name]) for name in numeric_columns]).T
    rng = np.random.default_rng(seed)
    injected = pd.DataFrame(generate_outlier_rows(values, kind, rng, fraction), columns=numeric_columns)
    donor_indices = rng.integers(len(frame), size=len(injected))
    for name in names:
        if name not in numeric_columns:
            injected[name] = frame[name].iloc[donor_indices].reset_index(drop=True)

    digest = hashlib.sha256(f"{table.digest} {list(injected.columns)}".encode())
    digest.update(pd.util.hash_pandas_object(injected).to_numpy().tobytes())
    note = f"Spoiled on purpose with {len(injected):,} extra rows: {CONTAMINATION_KINDS[kind].title.lower()}."
    return replace(
        table,
        frame=pd.concat([frame, injected], ignore_index=True),
        digest=digest.hexdigest(),
        notes=(*table.notes, note),
        injected_row_count=table.injected_row_count + len(injected),
    )
