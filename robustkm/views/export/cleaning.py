"""Serialisation of the cleaned file, the change log, the corrections file and the list of suspect cells."""

import datetime
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import PurePath

import numpy as np
import pandas as pd

from robustkm.data.statistics import is_numeric
from robustkm.data.table import Correction, Table
from robustkm.errors import InputError
from robustkm.formats import SECONDS_PER_DAY
from robustkm.io.corrections_file import BLANK_KEYWORD
from robustkm.io.patching import CellEdit, patch_delimited, patch_xlsx
from robustkm.io.reader import read_located_file
from robustkm.io.writers import to_csv, to_xlsx
from robustkm.preprocessing.load import read_table
from robustkm.profiling.roles import get_column_format
from robustkm.settings import ReadOptions
from robustkm.views.export.corrected_cells import format_changed_cells, has_format
from robustkm.views.export.files import build_row_cells, serialise_statistics_csv


def serialise_cleaned_file(table: Table, data: bytes) -> tuple[bytes, str]:
    """Return `data`, the file that `table` was read from, with the corrections applied, and its extension.

    Only the corrected cells are replaced. If that is not possible, or the result would not be read as `table`, the
    result is that of `serialise_cleaned_cells`.
    """
    table = table.full_source
    is_workbook = table.layout.sheet is not None
    _, locate_cell = read_located_file(data, _get_read_options(table))
    edits = []
    for change, text in format_changed_cells(table).items():
        unit = SECONDS_PER_DAY if has_format(table, change.column, "duration") else 1
        edits.append(CellEdit(*locate_cell(change.row, change.column), text, float(change.new_value or 0) / unit))
    patched = (patch_xlsx if is_workbook else patch_delimited)(data, table.layout, edits)
    if patched and _matches_table_on_reread(patched, table):
        return patched, "xlsx" if is_workbook else get_text_extension(table.name)
    return serialise_cleaned_cells(table, data, is_workbook), "xlsx" if is_workbook else "csv"


def get_text_extension(file_name: str) -> str:
    """Return the extension for a copy of the text file `file_name`."""
    extension = PurePath(file_name).suffix.lower()[1:]
    return extension if extension in ("tsv", "tab", "txt", "dat") else "csv"


def serialise_cleaned_cells(table: Table, data: bytes, is_workbook: bool) -> bytes:
    """Return a new XLSX or CSV file with the corrected rows of `data`, without its titles, totals or other sheets."""
    table = table.full_source
    source, _ = read_located_file(data, _get_read_options(table))
    cells = build_row_cells(source) if is_workbook else source.cells()
    changes = format_changed_cells(table)
    cells = cells.astype({change.column: object for change in changes})
    for (row, name, _, value, _), text in changes.items():
        if value is None or isinstance(cells.at[row, name], str):
            cells.at[row, name] = text or None
        else:
            cells.at[row, name] = datetime.timedelta(seconds=value) if has_format(table, name, "duration") else value
    if not is_workbook:
        return to_csv(cells, source.layout, regional=True)
    formats = {name: get_column_format(source, name).excel_format for name in source.frame.select_dtypes("number")}
    return to_xlsx({source.layout.sheet or "Rows": cells}, formats)


def _get_read_options(table: Table) -> ReadOptions:
    return replace(table.given_options, headings=table.options.headings)


def _matches_table_on_reread(data: bytes, table: Table) -> bool:
    """Return whether the file `data` has the rows of `table`, and its values in the corrected columns."""
    with suppress(InputError):
        frame = read_table(data, table.options).full_source.frame
        return len(frame) == len(table.frame) and all(
            name in frame
            and is_numeric(frame[name])
            and np.allclose(frame[name], table.frame[name], rtol=1e-12, atol=0, equal_nan=True)
            for name in {correction.column for correction in table.corrections}
        )
    return False


def serialise_change_log(table: Table, regional: bool = True) -> bytes:
    """Return a CSV file with a line for each changed cell. Rows count from 1."""
    changes = _build_correction_frame(entry for entry in table.unaggregated.corrections if entry.is_change)
    return serialise_statistics_csv(changes, table, regional)


def serialise_corrections(table: Table) -> bytes:
    """Return a CSV file from which `read_corrections` restores the corrections of `table`."""
    frame = _build_correction_frame(table.unaggregated.corrections)
    frame["new_value"] = frame["new_value"].astype(object).fillna(BLANK_KEYWORD)
    return to_csv(frame.rename(columns={"old_value": "value", "new_value": "correction"}))


def _build_correction_frame(corrections: Iterable[Correction]) -> pd.DataFrame:
    frame = pd.DataFrame([entry._replace(row=entry.row + 1) for entry in corrections], columns=Correction._fields)
    return frame.astype({"old_value": float, "new_value": float})


def serialise_suspects(suspects: pd.DataFrame, table: Table, is_workbook: bool, regional: bool) -> bytes:
    """Return the result of `find_suspect_cells` as a corrections file that holds the suggestions."""
    cells = suspects.assign(row=suspects["row"] + 1, correction=suspects["suggestion"])
    return to_xlsx({"Suspects": cells}) if is_workbook else serialise_statistics_csv(cells, table, regional)
