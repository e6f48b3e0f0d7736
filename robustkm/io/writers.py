"""CSV and XLSX writers that preserve cell types and prevent formula injection."""

import codecs
import datetime
import io
import math
import re
import traceback
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from xlsxwriter import Workbook
from xlsxwriter.exceptions import FileCreateError

from robustkm.data.table import FileLayout
from robustkm.errors import InputError
from robustkm.formats import Format
from robustkm.io.number_affixes import CURRENCY_SIGNS
from robustkm.utils.temporary_directories import create_temporary_directory

type NumberFormat = str | int  # a format string, or the index of a built-in Excel format

MAX_EXCEL_ROWS = 1_048_576
MAX_EXCEL_CELL_LENGTH = 32_767
_BATCH_CELLS = 1_000_000

_FORMULA_PATTERN = r"^[\t\r]|^[\s\pZ]*[-=+@＝＋－＠]"
# A signed number in any locale, or a single dash. It has no letters or operators, so it cannot execute.
_SAFE_NUMBER_PATTERN = (
    rf"^ *[-+][ \pZ{CURRENCY_SIGNS}]*[.,]?\d[\d.,'’\pZ]*(?:[eE][-+]?\d+)?"
    rf"[\pZ%{CURRENCY_SIGNS}]*$|^ *-[\pZ{CURRENCY_SIGNS}]*$"
)
_DATE_FORMATS = {
    datetime.datetime: "yyyy-mm-dd hh:mm:ss",
    datetime.date: "yyyy-mm-dd",
    datetime.time: "hh:mm:ss",
    datetime.timedelta: "[h]:mm:ss",
}


def to_csv(frame: pd.DataFrame, layout: FileLayout | None = None, *, regional: bool = False) -> bytes:
    """Return `frame` as comma-separated UTF-8 with the byte-order mark that Excel needs.

    Given the `layout` of the source table, ambiguous numbers such as 1,837 are rewritten so that they read back with
    the same value. `regional` keeps that table's semicolons and decimal commas; otherwise decimal commas become points.
    """
    layout = layout or FileLayout()
    separator = ";" if regional and (layout.separator == ";" or layout.decimal == ",") else ","
    decimal = layout.decimal if regional else "."
    source_decimals = dict.fromkeys(layout.decimal_comma_columns, ",") if decimal == "." else {}
    source_decimals |= dict(layout.resolved_decimals)
    buffer = io.BytesIO()
    names = _escape_csv_fields(pa.array([str(name) for name in frame.columns], pa.string()))
    buffer.write(codecs.BOM_UTF8 + f"{separator.join(names.to_pylist())}\r\n".encode())
    for batch in _split_into_batches(frame):
        columns = [
            _format_csv_fields(column, source_decimals.get(str(name)), decimal) for name, column in batch.items()
        ]
        if len(columns) == 1:  # an empty line would not count as a row
            columns = [pc.if_else(pc.equal(columns[0], ""), '""', columns[0])]
        lines = pc.binary_join_element_wise(*columns, separator)
        joined = pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "\r\n")
        buffer.writelines([joined[0].as_buffer(), b"\r\n"])
    return buffer.getvalue()


def _split_into_batches(frame: pd.DataFrame) -> list[pd.DataFrame]:
    batch_size = _BATCH_CELLS // max(1, frame.shape[1])
    return [frame.iloc[start : start + batch_size] for start in range(0, 0 if frame.empty else len(frame), batch_size)]


def _format_csv_fields(column: pd.Series, source_decimal: str | None, decimal: str) -> pa.Array:
    """Return the CSV fields of `column`.

    If `source_decimal` is given, numbers stored as text are converted from it to `decimal`.
    """
    if pd.api.types.is_bool_dtype(column):
        return pc.if_else(_to_arrow_array(column), "True", "False").fill_null("")
    if pd.api.types.is_numeric_dtype(column):
        cells = _to_arrow_array(column).cast(pa.string()).fill_null("")
        return cells if decimal == "." else pc.replace_substring(cells, ".", decimal)
    if isinstance(column.dtype, pd.StringDtype):
        cells = _to_arrow_array(column).cast(pa.string()).fill_null("")
        return _escape_csv_fields(_normalise_separators(cells, source_decimal, decimal) if source_decimal else cells)
    values = column.astype(object).where(column.notna(), "").tolist()
    cells = pa.array(
        [str(value) if isinstance(value, float) else format_cell_text(value) for value in values], pa.string()
    )
    float_mask = pa.array([isinstance(value, float) for value in values])
    text = _normalise_separators(cells, source_decimal, decimal) if source_decimal else cells
    return _escape_csv_fields(pc.if_else(float_mask, pc.replace_substring(cells, ".", decimal), text))


def _to_arrow_array(column: pd.Series) -> pa.Array:
    cells = pa.array(column, from_pandas=True)
    return cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells


def _normalise_separators(cells: pa.Array, source_decimal: str, decimal: str) -> pa.Array:
    """Remove thousands separators from `cells` and replace `source_decimal` with `decimal`."""
    thousands_separator = "," if source_decimal == "." else "."
    grouped_pattern = rf"^\D*[1-9]\d{{0,2}}([{thousands_separator}]\d{{3}})+([{source_decimal}]\d+)?(\D*)$"
    ungrouped = pc.replace_substring(cells, thousands_separator, "")
    cells = pc.if_else(pc.match_substring_regex(cells, grouped_pattern), ungrouped, cells)
    cells = pc.replace_substring_regex(cells, rf"(\d)[{source_decimal}](\d)", rf"\1{decimal}\2")
    # A fourth decimal place shows that the separator does not group thousands.
    return pc.replace_substring_regex(cells, rf"(\d[{decimal}]\d{{3}})(\D*)$", r"\10\2")


def _escape_csv_fields(cells: pa.Array) -> pa.Array:
    """Prefix each formula in `cells` with an apostrophe, and quote the cells that need it."""
    formula_mask = pc.match_substring_regex(cells, _FORMULA_PATTERN)
    if pc.any(formula_mask).as_py():
        formula_mask = pc.and_not(formula_mask, pc.match_substring_regex(cells, _SAFE_NUMBER_PATTERN))
        cells = pc.if_else(formula_mask, pc.binary_join_element_wise("'", cells, ""), cells)
    needs_quotes = pc.match_substring_regex(cells, r'[",;\t|\r\n]')
    if not pc.any(needs_quotes).as_py():
        return cells
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(cells, '"', '""'), '"', "")
    return pc.if_else(needs_quotes, quoted, cells)


class FormattedNumber(NamedTuple):
    """A numeric workbook cell with its own number format."""

    value: float
    number_format: NumberFormat | None


def to_xlsx(sheets: dict[str, pd.DataFrame], number_formats: Mapping[str, NumberFormat | None] | None = None) -> bytes:
    """Return a workbook with a sheet for each frame. Text is never stored as a formula.

    `number_formats` maps column names of the first sheet to their number formats.
    """
    for frame in sheets.values():
        if len(frame) >= MAX_EXCEL_ROWS:
            raise InputError(
                f"This table has {len(frame):,} rows, and an Excel sheet holds "
                f"{MAX_EXCEL_ROWS - 1:,} under its header. Export it as CSV instead."
            )
    try:
        with create_temporary_directory() as temporary_directory:
            return _build_workbook(sheets, number_formats or {}, temporary_directory)
    except OSError as error:
        raise InputError(
            f"The workbook cannot be written: {error.strerror}. It is put together in the "
            "temporary folder, so free some space there, or export CSV instead."
        ) from error


def _build_workbook(
    sheets: dict[str, pd.DataFrame], number_formats: Mapping[str, NumberFormat | None], temporary_directory: str
) -> bytes:
    """Return the bytes of the workbook, or raise `OSError`.

    XlsxWriter leaves its files open after an error. They are closed here, because a file that fails to close during
    garbage collection prints a traceback.
    """
    options = {"constant_memory": True, "remove_timezone": True, "tmpdir": temporary_directory}
    # Excel shows a negative duration as #### unless the 1904 date system is used.
    options["date_1904"] = any(map(_has_negative_duration, sheets.values()))
    workbook = Workbook(buffer := io.BytesIO(), options)
    workbook.set_properties({"created": datetime.datetime(2000, 1, 1)})  # A fixed date makes the output reproducible.
    try:
        for sheet_index, (name, frame) in enumerate(sheets.items()):
            _add_sheet(workbook, name, frame, {} if sheet_index else number_formats)
        workbook.close()
    except FileCreateError as error:
        os_error = error.args[0]
        traceback.clear_frames(os_error.__traceback__)  # Finalises the ZipFile in those frames while `buffer` is open.
        raise os_error from None
    finally:
        for file in [*(sheet.fh, sheet.row_data_fh) for sheet in workbook.worksheets()]:
            with suppress(OSError):
                file.close()
    return buffer.getvalue()


def _has_negative_duration(frame: pd.DataFrame) -> bool:
    """Return whether any cell of `frame` is a negative duration."""

    def is_negative_duration(cell: Any) -> bool:
        if isinstance(cell, FormattedNumber):
            return cell.value < 0 and str(cell.number_format).startswith("[h]")
        return isinstance(cell, datetime.timedelta) and cell.days < 0

    return any(any(map(is_negative_duration, cells)) for _, cells in frame.items() if cells.dtype.kind in "mO")


def _add_sheet(workbook: Workbook, name: str, frame: pd.DataFrame, formats: Mapping[str, NumberFormat | None]) -> None:
    sheet = workbook.add_worksheet(_sanitise_sheet_name(name, list(workbook.sheetnames)))
    sheet.freeze_panes(1, 0)
    bold = workbook.add_format({"bold": True})
    get_style = cache(lambda spec: workbook.add_format({"num_format": spec}) if spec else None)
    number_formats = [formats.get(str(column_name)) for column_name in frame.columns]
    for column_index, (column_name, column) in enumerate(frame.items()):
        padding = 6 if number_formats[column_index] else 2
        width = max(len(str(column_name)), *map(_estimate_cell_width, column.iloc[:100]), 7) + padding
        sheet.set_column(column_index, column_index, min(width, 50), get_style(number_formats[column_index]))
        _write_text(sheet, 0, column_index, str(column_name), bold)
    for row, values in enumerate(frame.itertuples(index=False, name=None), start=1):
        for column_index, value in enumerate(values):
            _write_cell(sheet, row, column_index, value, get_style, number_formats[column_index])


def _estimate_cell_width(cell: Any) -> int:
    return len(f"{cell.value:,.2f}") + 4 if isinstance(cell, FormattedNumber) else len(format_cell_text(cell))


def format_cell_text(cell: Any) -> str:
    """Return `cell` as a spreadsheet displays it, with 15 digits, which hides rounding error."""
    if isinstance(cell, datetime.timedelta):
        return Format("duration").format_value(cell.total_seconds(), 3 if cell.microseconds else 0)
    return f"{cell:.15g}" if isinstance(cell, float) else str(cell)


def _sanitise_sheet_name(name: str, used_names: list[str]) -> str:
    name = re.sub(r"[\[\]:*?/\\\x00-\x1f]", " ", name)[:31].strip("' ") or "Sheet"
    return f"{name[:25]} ({len(used_names) + 1})" if name.lower() in map(str.lower, used_names) else name


class _FullPrecisionFloat(float):
    """A float that formats with all of its digits. XlsxWriter keeps 16, and some need 17."""

    def __format__(self, spec: str) -> str:
        return repr(float(self))


def _write_cell(
    sheet: Any, row: int, column_index: int, value: Any, get_style: Any, number_format: NumberFormat | None
) -> None:
    if isinstance(value, FormattedNumber):
        value, number_format = value
    if isinstance(value, float | np.floating):
        if math.isfinite(value):
            sheet.write_number(row, column_index, _FullPrecisionFloat(value), get_style(number_format))
        elif not math.isnan(value):
            _write_text(sheet, row, column_index, str(value))
    elif isinstance(value, bool | np.bool_):
        sheet.write_boolean(row, column_index, bool(value))
    elif isinstance(value, int | np.integer) and abs(int(value)) < 10**15:  # Excel keeps 15 digits.
        sheet.write_number(row, column_index, value)
    elif value is None or value is pd.NA or value is pd.NaT:
        return
    elif isinstance(value, tuple(_DATE_FORMATS)) and not _is_before_epoch(value, sheet):
        date_type = next(date_type for date_type in _DATE_FORMATS if isinstance(value, date_type))
        duration_format = number_format if date_type is datetime.timedelta else None
        sheet.write_datetime(row, column_index, value, get_style(duration_format or _DATE_FORMATS[date_type]))
    else:
        _write_text(sheet, row, column_index, str(value))


def _is_before_epoch(value: Any, sheet: Any) -> bool:
    return isinstance(value, datetime.date) and value.year < (1904 if sheet.date_1904 else 1900)


def _write_text(sheet: Any, row: int, column_index: int, text: str, *style: Any) -> None:
    if len(text) > MAX_EXCEL_CELL_LENGTH:
        raise InputError(
            f"A cell in row {row + 1} has {len(text):,} characters, and an Excel cell holds "
            f"{MAX_EXCEL_CELL_LENGTH:,}. Export the table as CSV instead."
        )
    if text.startswith("<r>") and text.endswith("</r>"):
        # XlsxWriter would write this string to the file as raw XML.
        sheet.write_rich_string(row, column_index, text[0], text[1], text[2:], *style)
    elif text:
        sheet.write_string(row, column_index, text, *style)
