"""Reader of one sheet of an XLSX, XLSB, XLS or ODS workbook into a `Grid`."""

import datetime
import io
import zlib
from typing import Any
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile, ZipFile

import numpy as np
import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum
from xlsxwriter.utility import xl_col_to_name

from robustkm.data.table import Choice, FileLayout, Question, ReadQuestion
from robustkm.errors import InputError
from robustkm.formats import Format
from robustkm.io import ods, xlsb, xlsx
from robustkm.io.diagnostics import ReadDiagnostics
from robustkm.io.grid import Grid, GridColumn, check_table_shape, trim_cells
from robustkm.io.number_formats import ELAPSED_TIME_FORMAT, get_zero_padding_width
from robustkm.io.opc_package import OpcPackage
from robustkm.io.sheet_metadata import MAX_DURATION_DAYS, SheetMetadata, check_uncompressed_size
from robustkm.settings import ReadOptions
from robustkm.utils.text import format_count, format_list, format_quoted_list, quote_text

_CORRUPT_FILE_ERRORS = (
    BadZipFile,
    CalamineError,
    EOFError,
    LookupError,
    OSError,
    OverflowError,
    ParseError,
    RuntimeError,
    ValueError,
    zlib.error,
)


_EXPORTED_SHEET_NAMES = ["Rows", "Centres", "Groups"]
_NOT_A_WORKBOOK_MESSAGE = (
    "This file is a zip archive or another kind of document, not a workbook. "
    "Unpack it, or save the table as XLSX or CSV."
)
_OLE2_SIGNATURE = b"\xd0\xcf\x11\xe0"  # XLS, and any password-protected workbook


def is_workbook(data: bytes) -> bool:
    """Return whether `data` starts with a ZIP or OLE2 signature."""
    return data.startswith((b"PK\3\4", b"PK\5\6", _OLE2_SIGNATURE))


def list_sheet_names(data: bytes) -> tuple[str, ...]:
    """Return the worksheet names, even if a sheet is too large to load.

    The result is empty if `data` cannot be opened.
    """
    try:
        return tuple(sheet.name for sheet in _Workbook(data).sheets)
    except _CORRUPT_FILE_ERRORS:  # includes `InputError`, a subclass of `ValueError`
        return ()


class _Workbook:
    """A workbook opened by calamine, whose size is checked before it is loaded."""

    def __init__(self, data: bytes) -> None:
        self.package: OpcPackage | None = None
        self.ods_sheets: dict[str, SheetMetadata] = {}
        archive = None if data.startswith(_OLE2_SIGNATURE) else ZipFile(io.BytesIO(data))
        if archive:
            check_uncompressed_size(sum(member.file_size for member in archive.infolist()))
            if archive.testzip():  # verifies the declared sizes summed above
                raise BadZipFile
            if "content.xml" in archive.namelist():
                self.ods_sheets = ods.scan_sheets(archive)
            self.package = package if (package := OpcPackage(archive)).workbook_part else None
        try:
            self.loader = CalamineWorkbook.from_filelike(io.BytesIO(data))
        except CalamineError:
            if not archive or self.ods_sheets or "workbook" in package.workbook_part.lower():
                raise
            raise InputError(_NOT_A_WORKBOOK_MESSAGE) from None
        self.sheets = [sheet for sheet in self.loader.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
        if not self.sheets:  # a text document or a presentation may also open
            raise InputError(_NOT_A_WORKBOOK_MESSAGE)
        self.format_module = xlsb if self.package and self.package.is_binary else xlsx
        self.part_by_sheet_name = self.format_module.find_sheet_parts(self.package) if self.package else {}

    def scan_sheet(self, name: str) -> SheetMetadata:
        if self.package:
            return self.format_module.scan_sheet(self.package, self.part_by_sheet_name[name], name)
        if self.ods_sheets:
            return self.ods_sheets[name]
        loaded_sheet = self.loader.get_sheet_by_name(name, load_merged_cells=False)
        return SheetMetadata(name, cell_count=loaded_sheet.height * loaded_sheet.width)  # XLS cannot exceed the limit

    def load_rows(self, sheet: SheetMetadata) -> list[list[Any]]:
        """Return the rows of `sheet`, and add its number formats and merged ranges to it."""
        sheet.check_size()
        if self.package and not self.package.is_binary:
            xlsx.add_formats_and_durations(self.package, self.part_by_sheet_name[sheet.name], sheet)
        loaded_sheet = self.loader.get_sheet_by_name(sheet.name, load_merged_cells=not self.ods_sheets)
        if not self.ods_sheets:
            sheet.merged_ranges = loaded_sheet.merged_cell_ranges or []
        rows: list[list[Any]] = loaded_sheet.to_python(skip_empty_area=False, preserve_errors=True, empty_as_none=True)
        for (row, column_index), days in sheet.duration_days.items():
            rows[row][column_index] = datetime.timedelta(days)
        return rows


def read_workbook(data: bytes, options: ReadOptions, diagnostics: ReadDiagnostics) -> tuple[Grid, FileLayout]:
    """Read the sheet that `options` selects into a `Grid`, and return it with its layout."""
    diagnostics.line_noun = "row"
    try:
        workbook = _Workbook(data)
        sheet = _select_sheet(workbook, options.sheet, diagnostics)
        rows = workbook.load_rows(sheet)
    except InputError:
        raise
    except _CORRUPT_FILE_ERRORS as error:
        raise InputError(
            "This workbook is damaged, or has a password. Open it in a spreadsheet and save it "
            "again as XLSX or CSV, with no password."
        ) from error
    for row, column_index in sheet.uncalculated_cells:
        if row < len(rows) and column_index < len(rows[row]):
            rows[row][column_index] = None
    non_empty_columns = {
        column_index: cells
        for column_index, cells in enumerate(zip(*rows, strict=True))
        if cells.count(None) < len(cells)
    }
    check_table_shape(len(rows), len(non_empty_columns), allow_margin=True)
    columns = [_build_grid_column(cells, column_index, sheet) for column_index, cells in non_empty_columns.items()]
    grid = _apply_hidden_option(
        Grid(columns, np.arange(1, len(rows) + 1)), list(non_empty_columns), sheet, options, diagnostics
    )
    return grid, FileLayout(sheet=sheet.name, sheets=tuple(worksheet.name for worksheet in workbook.sheets))


def _select_sheet(workbook: _Workbook, requested_name: str | None, diagnostics: ReadDiagnostics) -> SheetMetadata:
    """Return the sheet `requested_name`, or by default the largest visible sheet."""
    names = [sheet.name for sheet in workbook.sheets]
    if requested_name is not None and requested_name not in names:
        text = (
            f"This workbook has no sheet called {quote_text(requested_name)}. Choose from {format_quoted_list(names)}."
        )
        raise ReadQuestion(Question(text, "sheet", tuple(Choice(name, name) for name in names)))
    visible_names = [sheet.name for sheet in workbook.sheets if sheet.visible == SheetVisibleEnum.Visible]
    candidates = [requested_name] if requested_name is not None else visible_names or names
    if requested_name is None and names[:3] == _EXPORTED_SHEET_NAMES:
        # In an export, "Groups" can exceed a short "Rows".
        return workbook.scan_sheet(names[0])
    sheet = max(map(workbook.scan_sheet, candidates), key=lambda candidate: candidate.cell_count)
    if requested_name is None and len(names) > 1:
        other_names = format_quoted_list(other for other in names if other != sheet.name)
        diagnostics.notes.append(
            f"Read the largest sheet, {quote_text(sheet.name)}. The workbook also has {other_names}."
        )
    return sheet


def _apply_hidden_option(
    grid: Grid, column_indices: list[int], sheet: SheetMetadata, options: ReadOptions, diagnostics: ReadDiagnostics
) -> Grid:
    """Drop the hidden rows and columns of `grid` if `options.hidden` is "skip".

    They are kept by default, because a filter may have been left on by accident.
    """
    hidden_row_mask = np.zeros(len(grid), dtype=bool)
    for span in sheet.hidden_rows:
        hidden_row_mask[span.start : span.stop] = True
    hidden_row_mask &= grid.count_non_empty_cells() > 0
    hidden_indices = [
        column_index for column_index in column_indices if any(column_index in span for span in sheet.hidden_columns)
    ]
    parts = [format_count(int(hidden_row_mask.sum()), "hidden row")] if hidden_row_mask.any() else []
    if hidden_indices:
        letters = format_list(map(xl_col_to_name, hidden_indices), max_items=None)
        parts.append(f"hidden column{'s' if len(hidden_indices) > 1 else ''} {letters}")
    if not parts:
        return grid
    description = " and ".join(parts)
    if options.hidden == "skip":
        diagnostics.skipped.append(description)
        diagnostics.notes.append(f"Skipped {description}.")
        return grid.drop_rows(hidden_row_mask).select_columns(
            [position for position, column_index in enumerate(column_indices) if column_index not in hidden_indices]
        )
    diagnostics.notes.append(f"Read {description} like the rest.")
    if options.hidden is None:
        choices = Choice("skip", "Use only what is visible"), Choice("keep", "Use everything")
        text = f"This sheet has {description}. Everything was read, hidden or not."
        diagnostics.questions.append(Question(text, "hidden", choices))
    return grid


def _build_grid_column(cells: tuple[Any, ...], column_index: int, sheet: SheetMetadata) -> GridColumn:
    values, number_format = np.empty(len(cells), dtype=object), sheet.number_formats.get(column_index)
    if number_format == ELAPSED_TIME_FORMAT:
        cells = tuple(map(ods.parse_iso_duration, cells))
    elif number_format is None and datetime.time in map(type, cells):
        cells = _convert_epoch_dates_to_durations(cells)
    values[:] = [_normalise_cell_value(cell) for cell in cells]
    if width := get_zero_padding_width(number_format):
        values[:] = [_pad_with_zeros(value, width) for value in values]
    if datetime.timedelta in map(type, cells):
        number_format = ELAPSED_TIME_FORMAT
    native_number_mask = np.array([type(value) in (int, float) for value in values], dtype=bool)
    text = pa.array(["" if value is None else str(value) for value in values], pa.string())
    merged_line_ranges = tuple(
        (top + 1, bottom + 1)
        for (top, cell_column), (bottom, _) in sheet.merged_ranges
        if cell_column == column_index and bottom > top
    )
    uncalculated_count = sum(cell_column == column_index for _, cell_column in sheet.uncalculated_cells)
    return GridColumn(
        trim_cells(text),
        values,
        native_number_mask,
        number_format,
        merged_line_ranges,
        uncalculated_count,
        column_index,
    )


def _convert_epoch_dates_to_durations(cells: tuple[Any, ...]) -> tuple[Any, ...]:
    """Convert the dates in a column of times that has no number format to durations.

    Dates just after the workbook's epoch are times of 24:00 or more. Returns `cells` unchanged if any date is outside
    `MAX_DURATION_DAYS` of the epoch.
    """
    dates = {
        cell: datetime.datetime.fromisoformat(cell.isoformat()) for cell in cells if isinstance(cell, datetime.date)
    }
    durations = {}
    for cell, timestamp in dates.items():
        if timestamp.year >= 1904:  # the 1904 date system
            epoch = datetime.datetime(1904, 1, 1)
        else:  # the 1900 date system includes a non-existent 29 February 1900
            epoch = datetime.datetime(1899, 12, 31 if timestamp < datetime.datetime(1900, 3, 1) else 30)
        durations[cell] = timestamp - epoch
    if any(not 0 <= duration.days < MAX_DURATION_DAYS for duration in durations.values()):
        return cells
    return tuple(durations[cell] if isinstance(cell, datetime.date) else cell for cell in cells)


def _pad_with_zeros(value: Any, width: int) -> Any:
    needs_padding = type(value) is int and 0 <= value < 10 ** (width - 1)
    return f"{value:0{width}}" if needs_padding else value


def _normalise_cell_value(cell: Any) -> Any:
    """Convert `cell` to the value that a spreadsheet displays.

    For example, a sheet stores every number as a float but displays 4.0 as 4.
    """
    if type(cell) is float:
        return int(cell) if cell.is_integer() and abs(cell) < 2**53 else cell
    if isinstance(cell, datetime.timedelta):
        seconds = round(cell.total_seconds(), 3)
        return Format("duration").format_value(seconds, 3 if seconds % 1 else 0).replace("−", "-")
    if isinstance(cell, CellError):
        return cell.value
    if isinstance(cell, datetime.datetime) and cell.time() == datetime.time():
        return cell.date()
    return None if cell == "" else cell
