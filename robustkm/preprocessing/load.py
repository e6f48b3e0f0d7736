"""Loading of a file: reading followed by the transforms. docs/files.md describes the behaviour for users."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from robustkm.data.table import Correction, Table
from robustkm.io.reader import FileSource, read_file
from robustkm.settings import ReadOptions
from robustkm.transforms.pipeline import apply_transforms


def read_table(
    source: FileSource,
    options: ReadOptions | None = None,
    *,
    name: str | None = None,
    corrections: Iterable[Correction] = (),
    **overrides: Any,
) -> Table:
    """Read CSV, TSV, XLSX, XLSB, XLS, ODS or pasted cells from a path or from bytes.

    `overrides` are fields of `ReadOptions`, as in `read_table(path, decimal=",")`. Raises `ReadQuestion` if an option
    must resolve an ambiguity, and `InputError` if no option can make `source` readable.
    """
    return apply_transforms(read_file(source, replace(options or ReadOptions(), **overrides), name), corrections)
