"""The text of corrected cells, in the notation of the file that they came from."""

import datetime

import numpy as np
import pandas as pd

from robustkm.data.statistics import to_float_array
from robustkm.data.table import Correction, Table
from robustkm.io.number_rewriting import infer_number_style, rewrite_number
from robustkm.io.writers import format_cell_text

_STYLE_SAMPLE_ROWS = 2000


def has_format(table: Table, name: str, *kinds: str) -> bool:
    return name in table.formats and table.formats[name].kind in kinds


def format_changed_cells(table: Table) -> dict[Correction, str]:
    """Return the new text of each changed cell, in the notation of the old cell and its column."""
    assert table.origin, "table.origin is None: the table was not read from a file"
    changes = [correction for correction in table.corrections if correction.is_change]
    raw_cells, texts = table.origin.cells(), {}
    for name in dict.fromkeys(change.column for change in changes):
        cells, old_values = raw_cells[name], to_float_array(table.origin.frame[name])
        decimal = "," if name in table.layout.decimal_comma_columns else "."
        style = infer_number_style((str(cell).strip() for cell in cells.dropna()[:_STYLE_SAMPLE_ROWS]), decimal)
        for change in (change for change in changes if change.column == name):
            value = change.new_value
            if value is None:
                texts[change] = ""
            elif has_format(table, name, "duration"):
                texts[change] = format_cell_text(datetime.timedelta(seconds=value)).replace("−", "-")
            elif has_format(table, name, "score", "yes-no") and (old_values == value).any():
                texts[change] = str(cells.iat[int(np.argmax(old_values == value))]).strip()
            else:
                texts[change] = rewrite_number(str(cells.iat[change.row]).strip(), change.old_value, value, style)
    return texts


def build_text_cells(table: Table) -> pd.DataFrame:
    """Return `table.cells()`, with each corrected number as text like that of its column."""
    cells = table.cells()
    if table.corrections and not table.options.per:  # aggregation and periods renumber the rows
        for change, text in format_changed_cells(table).items():
            if text and cells[change.column].dtype == object:
                cells.at[change.row, change.column] = text
    return cells
