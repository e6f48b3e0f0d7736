"""Transfer of settings to a table that was reread, corrected or read from another file."""

from dataclasses import replace

import numpy as np
import pandas as pd

from robustkm.dashboard.state.workspace import GENERAL_SETTINGS
from robustkm.data.statistics import is_numeric
from robustkm.data.table import Correction, Table
from robustkm.engine.solver import EXPLICIT_INIT_KEYS
from robustkm.io.delimited import read_delimited
from robustkm.io.diagnostics import ReadDiagnostics
from robustkm.io.workbook import is_workbook, read_workbook
from robustkm.profiling.roles import transfer_preparation
from robustkm.settings import ReadOptions, Settings
from robustkm.settings.declarations import reset_file_specific_settings
from robustkm.transforms.corrections import apply_corrections
from robustkm.utils.arrays import IntArray


def compute_table_signature(table: Table) -> str:
    """Return a string of the sheet, row count and column types of `table`.

    It is equal for two reads of one file that find the same rows and columns.
    """
    return repr((table.layout.sheet, len(table.frame), _list_column_types(table)))


def has_similar_columns(old_table: Table, new_table: Table) -> bool:
    """Return whether more than half of the columns of each table are in the other."""
    return 2 * len(_find_common_columns(old_table, new_table)) > max(old_table.frame.shape[1], new_table.frame.shape[1])


def match_row_indices(old_table: Table, new_table: Table, same_file: bool) -> IntArray:
    """Return the index in `new_table` of each row of `old_table`, or -1 if it has none.

    Rows are matched by line number within one file and sheet, otherwise by their values.
    """
    old_indices = np.arange(len(old_table.frame))
    same_sheet = same_file and old_table.layout.sheet == new_table.layout.sheet
    if same_sheet and np.array_equal(old_table.lines(), new_table.lines()):
        return old_indices
    if not (columns := _find_common_columns(old_table, new_table)):
        return np.full(len(old_indices), -1)
    old_hashes, new_hashes = _hash_rows(old_table, columns), _hash_rows(new_table, columns)
    new_indices = _make_hashes_unique(new_hashes).get_indexer(_make_hashes_unique(old_hashes))
    if len(old_hashes) == len(new_hashes) and np.mean(old_hashes == new_hashes) >= 0.5:
        # An unmatched row whose index no other row has taken is treated as corrected in place.
        new_indices = np.where((new_indices < 0) & ~np.isin(old_indices, new_indices), old_indices, new_indices)
    return new_indices


def transfer_read_options(new_data: bytes, old_data: bytes, read_options: ReadOptions) -> ReadOptions:
    """Return `read_options` adapted to `new_data`, a later version of the file `old_data`.

    An option that refers to a line follows that line, and is dropped if the line was edited.
    """
    portable_options = reset_file_specific_settings(read_options)
    if portable_options == read_options:
        return read_options
    old_lines, old_hashes = _hash_lines(old_data, portable_options)
    new_lines, new_hashes = _hash_lines(new_data, portable_options)
    new_indices = _make_hashes_unique(new_hashes).get_indexer(_make_hashes_unique(old_hashes))
    line_mapping = pd.Series(new_lines[new_indices], old_lines)[new_indices >= 0]

    def remap_lines(lines: tuple[int, ...]) -> tuple[int, ...]:
        return tuple(int(line_mapping[line]) for line in lines if line in line_mapping.index)

    last_row = read_options.last_row
    if last_row is not None and len(old_hashes) != len(new_hashes):
        trailing_hashes = old_hashes[old_lines > last_row]
        has_same_trailing_lines = len(trailing_hashes) < len(new_hashes) and np.array_equal(
            trailing_hashes, new_hashes[len(new_hashes) - len(trailing_hashes) :]
        )
        last_row = (
            int(new_lines[-len(trailing_hashes) - 1]) if len(trailing_hashes) and has_same_trailing_lines else None
        )
    skip_lines, keep_lines = remap_lines(read_options.skip_lines), remap_lines(read_options.keep_lines)
    return replace(portable_options, skip_lines=skip_lines, keep_lines=keep_lines, last_row=last_row)


def transfer_method_settings(settings: Settings, source: Settings) -> Settings:
    """Return `settings` with the file-independent settings of `source`, except K."""
    general_settings = {name: getattr(source, name) for name in GENERAL_SETTINGS if name != "k"}
    if source.init in EXPLICIT_INIT_KEYS:
        del general_settings["init"]
    return replace(settings, **general_settings)


def transfer_column_settings(settings: Settings, source: Settings, old_table: Table, new_table: Table) -> Settings:
    """Return `settings` with the column settings of `source` that apply to `new_table`."""
    new_columns = new_table.frame.columns
    return replace(
        settings,
        preparation=transfer_preparation(source.preparation, old_table, new_table),
        column_weights={name: weight for name, weight in source.column_weights.items() if name in new_columns},
        column_names={name: text for name, text in source.column_names.items() if name in new_columns},
    )


def remap_settings(settings: Settings, old_table: Table, new_table: Table, new_indices: IntArray) -> Settings:
    """Return `settings` for `new_table`, with row references mapped through `new_indices`."""

    def remap_rows(rows: tuple[int, ...]) -> tuple[int, ...]:
        return tuple(int(new_indices[row]) for row in rows if 0 <= row < len(new_indices) and new_indices[row] >= 0)

    start_rows = remap_rows(settings.start_rows)
    start_centres = settings.start_centres if _list_column_types(old_table) == _list_column_types(new_table) else ()
    is_init_invalid = {"rows": len(start_rows) < len(settings.start_rows), "centres": not start_centres}
    return replace(
        transfer_column_settings(settings, settings, old_table, new_table),
        keep_rows=remap_rows(settings.keep_rows),
        exclude_rows=remap_rows(settings.exclude_rows),
        start_rows=start_rows,
        start_centres=start_centres,
        previous=None,
        init=Settings.init if is_init_invalid.get(settings.init) else settings.init,
    )


def remap_corrections(
    corrections: tuple[Correction, ...], old_table: Table, new_table: Table, same_file: bool
) -> tuple[Correction, ...]:
    """Return those `corrections` whose row and old value are in `new_table`. Both tables must be uncorrected."""
    if not corrections:
        return ()
    old_table, new_table = old_table.full_source, new_table.full_source
    new_indices = match_row_indices(old_table, new_table, same_file)
    remapped = [correction._replace(row=int(new_indices[correction.row])) for correction in corrections]
    applied_cells = {(applied.row, applied.column) for applied in apply_corrections(new_table, remapped).corrections}
    return tuple(correction for correction in remapped if (correction.row, correction.column) in applied_cells)


def _list_column_types(table: Table) -> list[tuple[str, bool]]:
    return [(str(name), is_numeric(column)) for name, column in table.frame.items()]


def _find_common_columns(old_table: Table, new_table: Table) -> list[str]:
    new_column_types = set(_list_column_types(new_table))
    return [name for name, numeric in _list_column_types(old_table) if (name, numeric) in new_column_types]


def _hash_rows(table: Table, columns: list[str]) -> np.ndarray:
    # One missing value makes an integer column float, which changes its hashes.
    frame = table.frame[columns]
    frame = frame.astype(dict.fromkeys(frame.select_dtypes("integer").columns, float))
    return pd.util.hash_pandas_object(frame, index=False).to_numpy()


def _hash_lines(data: bytes, read_options: ReadOptions) -> tuple[IntArray, np.ndarray]:
    """Return the number and hash of every line in `data`, even lines that fail to form a table."""
    grid, _ = (read_workbook if is_workbook(data) else read_delimited)(data, read_options, ReadDiagnostics())
    hashes = np.zeros(len(grid), np.uint64)
    for column_index, column in enumerate(grid.columns):  # empty cells contribute zero
        cell_hashes = pd.util.hash_array(column.text.to_numpy(zero_copy_only=False))
        hashes += cell_hashes * column.compute_non_empty_mask() * np.uint64(2 * column_index + 1)
    return grid.line_numbers, hashes


def _make_hashes_unique(hashes: np.ndarray) -> pd.Index:
    """Return `hashes` as a unique index, by adding the occurrence number to each duplicate."""
    occurrence_numbers = pd.Series(hashes).groupby(hashes, sort=False).cumcount().to_numpy(np.uint64)
    return pd.Index(hashes + occurrence_numbers)
