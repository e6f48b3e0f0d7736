"""Reader of a corrections file: a list of suspect cells with a `correction` column, as a spreadsheet may re-save it."""

import math
import re

import numpy as np

from robustkm.data.table import Correction
from robustkm.errors import InputError
from robustkm.io.diagnostics import ReadDiagnostics
from robustkm.io.grid import GridColumn
from robustkm.io.number_parsing import collect_decimal_evidence, infer_file_decimal_separator, parse_numbers
from robustkm.io.reader import FileSource, read_grid, read_source_bytes
from robustkm.settings import ReadOptions
from robustkm.utils.text import format_quoted_list, quote_text

BLANK_KEYWORD = "blank"
_REQUIRED_COLUMNS = "row", "column", "correction"
_NUMERIC_COLUMNS = "row", "value", "expected", "suggestion", "score", "correction"
_ESCAPE_PATTERN = re.compile(r"^'(?=\s*[-=+@＝＋－＠])")  # the apostrophe that `to_csv` puts before a formula


def read_corrections(source: FileSource) -> tuple[Correction, ...]:
    """Return the corrections in a CSV file or workbook, for `read_table(..., corrections=...)`.

    It needs the columns `row` (from 1), `column` and `correction`. A correction is a number, "blank", or empty for no
    change. If there is a `value` column, only a cell that still has that value is corrected.
    """
    data, diagnostics = read_source_bytes(source), ReadDiagnostics()
    try:
        grid, layout = read_grid(data, ReadOptions(), diagnostics)
    except InputError as error:
        raise InputError(f"The corrections cannot be read. {error}") from error
    grid = grid.drop_rows(grid.count_non_empty_cells() == 0)
    names = [name.lower() for name in grid.get_row(0)] if len(grid) else []
    if missing_names := [name for name in _REQUIRED_COLUMNS if name not in names]:
        raise InputError(
            f"The corrections have no column called {format_quoted_list(missing_names)}. "
            f"Their first {diagnostics.line_noun} must name {format_quoted_list(_REQUIRED_COLUMNS)}."
        )
    grid = grid.take_rows(np.arange(1, len(grid)))
    columns = dict(zip(names, grid.columns, strict=True))
    texts = {name: column.text.to_pylist() for name, column in columns.items()}
    numbers = _parse_numeric_columns(columns, default_decimal="." if layout.separator == "," else None)

    def build_error(index: int, problem: str) -> InputError:
        return InputError(f"In the corrections, {diagnostics.line_noun} {grid.line_numbers[index]:,} has {problem}")

    def get_number(index: int, name: str, remedy: str) -> float:
        number = numbers[name][index]
        if math.isnan(number) or (name == "row" and (number < 1 or number % 1)):
            raise build_error(index, f"{quote_text(texts[name][index])} as its {name}. {remedy}")
        return number

    corrections = []
    for index, text in enumerate(texts["correction"]):
        if not text:
            continue
        if layout.separator == "," and "" in texts and texts[""][index].isdigit():  # an unquoted 1,5 became two fields
            raise build_error(index, "more values than there are columns. Write numbers without a comma.")
        row = int(get_number(index, "row", "Give a row number, counted from 1.")) - 1
        has_old_value = "value" in texts and texts["value"][index]
        old_value = get_number(index, "value", "Give the number that the cell has now.") if has_old_value else math.nan
        remedy = f'Give a plain number, "{BLANK_KEYWORD}" to empty the cell, or nothing to leave it as it is.'
        new_value = None if text.lower() == BLANK_KEYWORD else get_number(index, "correction", remedy)
        cause = texts["cause"][index] if "cause" in texts else ""
        corrections.append(
            Correction(row, _ESCAPE_PATTERN.sub("", texts["column"][index]), old_value, new_value, cause)
        )
    return tuple(corrections)


def _parse_numeric_columns(columns: dict[str, GridColumn], default_decimal: str | None) -> dict[str, list[float]]:
    """Return the values of each numeric column: NaN for text, and for a cell such as 1,837 that nothing resolves."""
    parsed = {
        name: parse_numbers(columns[name].text, columns[name].native_number_mask)
        for name in _NUMERIC_COLUMNS
        if name in columns
    }
    evidence = {name: collect_decimal_evidence(numbers) for name, numbers in parsed.items()}
    decimal = infer_file_decimal_separator(list(evidence.values())) or default_decimal
    values = {}
    for name, numbers in parsed.items():
        resolved = numbers.resolve_values(decimal or ".") / np.where(numbers.percent_mask, 100, 1)
        values[name] = (resolved if decimal else np.where(evidence[name].ambiguous_mask, np.nan, resolved)).tolist()
    return values
