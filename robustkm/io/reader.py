"""Reading of a file into a typed `Table`, before any transform."""

import hashlib
import os
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

from robustkm import limits
from robustkm.data.table import FileLayout, Table
from robustkm.errors import InputError
from robustkm.io.delimited import read_delimited
from robustkm.io.diagnostics import ReadDiagnostics
from robustkm.io.grid import Grid, check_file_size
from robustkm.io.table_builder import CellLocator, build_table
from robustkm.io.workbook import is_workbook, read_workbook
from robustkm.settings import ReadOptions
from robustkm.settings.reading import ColumnKind

type FileSource = str | os.PathLike[str] | bytes

_ERROR_MESSAGE_BY_SIGNATURE = {
    b"%PDF-": "This file is a PDF, not a table. Copy the cells and paste them, or use CSV or XLSX.",
    b"\x1f\x8b": "This file is compressed. Unpack it first.",
}


def read_file(source: FileSource, options: ReadOptions, name: str | None = None) -> Table:
    """Return the table in `source`, which is a path or the bytes of a file, with the cells parsed but not decoded."""
    if not isinstance(source, bytes | bytearray | memoryview):
        name = name or Path(source).name
    table, _ = read_located_file(source, options)
    return replace(table, name=name or "table")


def read_located_file(source: FileSource, options: ReadOptions) -> tuple[Table, CellLocator]:
    """Return the unnamed table in `source`, and a function that gives the position of a cell in the file."""
    options = _validate_read_options(options)
    data, diagnostics = read_source_bytes(source), ReadDiagnostics()
    table, locate_cell = build_table(*read_grid(data, options, diagnostics), options, diagnostics)
    file_hash = hashlib.sha256(data).hexdigest()
    digest = hashlib.sha256(ascii((file_hash, options)).encode()).hexdigest()
    return replace(table, digest=digest, file_hash=file_hash), locate_cell


def read_grid(data: bytes, options: ReadOptions, diagnostics: ReadDiagnostics) -> tuple[Grid, FileLayout]:
    """Return the untyped cells of the text file or workbook `data`, and its layout."""
    check_file_size(len(data))
    if not data or data.isspace():
        raise InputError("This file is empty. Choose one that holds a table.")
    for signature, message in _ERROR_MESSAGE_BY_SIGNATURE.items():
        if data.startswith(signature):
            raise InputError(message)
    reader = read_workbook if is_workbook(data) else read_delimited
    return reader(data, options, diagnostics)


def read_source_bytes(source: FileSource) -> bytes:
    """Return the content of `source`, which is a path or the bytes of a file."""
    if isinstance(source, bytes | bytearray | memoryview):
        return bytes(source)
    path = Path(source)
    try:
        with path.open("rb") as file:
            check_file_size(os.fstat(file.fileno()).st_size)
            return file.read(limits.MAX_FILE_BYTES + 1)  # `st_size` is 0 for a pipe
    except OSError as error:
        raise InputError(f'"{path}" cannot be opened: {error.strerror}. Check the name and the folder.') from error


def _validate_read_options(options: ReadOptions) -> ReadOptions:
    """Validate `options` and return a copy whose sequence fields are tuples."""
    if options.decimal not in (None, ".", ","):
        raise InputError(f'The decimal mark must be "." or ",", not "{options.decimal}".')
    if options.unnamed_column not in (None, "first", "last"):
        raise InputError('The unnamed column must be "first" or "last".')
    if unknown_kinds := set(options.read_as.values()) - set(get_args(ColumnKind)):
        raise InputError(f'A column can be read as {", ".join(get_args(ColumnKind))}, but not "{unknown_kinds.pop()}".')
    return replace(
        options,
        missing_codes=_to_string_tuple(options.missing_codes),
        text_columns=_to_string_tuple(options.text_columns),
        missing_in={name: _to_string_tuple(values) for name, values in options.missing_in.items()},
        real_values={name: _to_string_tuple(values) for name, values in options.real_values.items()},
        answer_orders=tuple(map(_to_string_tuple, options.answer_orders)),
        skip_lines=tuple(options.skip_lines),
        keep_lines=tuple(options.keep_lines),
    )


def _to_string_tuple(value: Any) -> tuple[str, ...]:
    """Convert `value`, a string, a number or an iterable of either, to stripped strings."""
    items = [value] if isinstance(value, str | int | float) else value
    return tuple(str(item).strip() for item in items)
