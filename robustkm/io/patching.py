"""Replacement of single cells in a text file or an XLSX workbook, which leaves the rest of the file as it is."""

import codecs
import io
import re
from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple
from xml.sax.saxutils import escape
from zipfile import ZipFile

from xlsxwriter.utility import xl_rowcol_to_cell

from robustkm.data.table import FileLayout
from robustkm.io.opc_package import OpcPackage
from robustkm.io.xlsx import find_sheet_parts

_BIG_ENDIAN_MARKS = {"utf-16": codecs.BOM_UTF16_BE, "utf-32": codecs.BOM_UTF32_BE}
_CELL_ELEMENT_PATTERN = re.compile(rb"""<((?:\w+:)?)c\b(?=[^>]*?\sr=["'](\w+))([^>]*)(?<!/)>(.*?)</\1c>""", re.DOTALL)
_CALCULATION_CHAIN_PATTERN = re.compile(rb"<(?:Override|Relationship)\s[^>]*calcChain[^>]*/>")


class CellEdit(NamedTuple):
    """The new content of one cell of a file."""

    line: int  # the line on which the record starts, or the row of the sheet, from 1
    field_index: int
    text: str  # for a cell that is stored as text; empty to blank any cell
    number: float  # for a cell that a sheet stores as a number


def patch_delimited(data: bytes, layout: FileLayout, edits: Iterable[CellEdit]) -> bytes | None:
    """Return the text file `data` with `edits` applied, or None if a field cannot be located."""
    encoding, separator = layout.encoding or "utf-8", layout.separator or "\0"
    if encoding in _BIG_ENDIAN_MARKS:  # with an explicit byte order, the codec keeps the byte-order mark
        encoding += "-be" if data.startswith(_BIG_ENDIAN_MARKS[encoding]) else "-le"
    text = data.decode(encoding)
    line_starts = [int(text.startswith("\ufeff")), *(match.end() for match in re.finditer(r"\r{0,2}\n|\r", text))]
    unquoted = rf"[^{re.escape(separator)}\r\n]*"
    field_pattern = re.compile(rf' *(?:"((?:[^"]|"")*)"{unquoted}|({unquoted})){re.escape(separator)}?')
    pieces, position = [], 0
    for edit in sorted(edits):
        field = next(islice(field_pattern.finditer(text, line_starts[edit.line - 1]), edit.field_index, None), None)
        if not field or not field.lastindex:
            return None
        start, old_text = field.start(field.lastindex), field[field.lastindex]
        # An empty field would vanish between spaces, and an empty line is not a row.
        new_text = edit.text or ("NA" if separator in " \0" else "")
        if field[1] is None and separator in new_text:
            new_text = f'"{new_text}"'
        pieces += [text[position:start], new_text]
        position = start + len(old_text.rstrip())
    return "".join([*pieces, text[position:]]).encode(encoding, errors="replace")


def patch_xlsx(data: bytes, layout: FileLayout, edits: Iterable[CellEdit]) -> bytes | None:
    """Return the workbook `data` with `edits` applied, or None if it is not XLSX.

    An edited formula becomes a value. Other formulas keep their saved results, and are marked for recalculation.
    """
    archive = ZipFile(io.BytesIO(data)) if data.startswith(b"PK") else None
    if not archive or "[Content_Types].xml" not in archive.namelist():
        return None
    if b"spreadsheetml.sheet.main+xml" not in archive.read("[Content_Types].xml"):  # XLSB, or XLSM with its macros
        return None
    package = OpcPackage(archive)
    sheet_part = find_sheet_parts(package)[layout.sheet or ""]
    edit_by_address = {xl_rowcol_to_cell(edit.line - 1, edit.field_index).encode(): edit for edit in edits}

    def patch_cell(cell: re.Match[bytes]) -> bytes:
        edit = edit_by_address.get(cell[2])
        if not edit or re.search(rb"f\s[^>]*\bref=", cell[4]):  # other cells depend on a shared formula's text
            return cell[0]
        del edit_by_address[cell[2]]
        return _build_cell_element(cell[1].decode(), cell[3].decode(), edit).encode()

    sheet_xml = _CELL_ELEMENT_PATTERN.sub(patch_cell, archive.read(sheet_part))
    if edit_by_address:
        return None
    with ZipFile(buffer := io.BytesIO(), "w") as patched_archive:
        for member in archive.infolist():
            content = sheet_xml if member.filename == sheet_part else archive.read(member)
            if member.filename == package.workbook_part and b"fullCalcOnLoad" not in content:
                content = re.sub(rb"(<(?:\w+:)?calcPr)\b", rb'\1 fullCalcOnLoad="1"', content)
            elif member.filename.endswith(("[Content_Types].xml", ".rels")):
                content = _CALCULATION_CHAIN_PATTERN.sub(b"", content)
            if not member.filename.endswith("calcChain.xml"):  # Excel rejects a chain that lists a removed formula
                patched_archive.writestr(member, content)
    return buffer.getvalue()


def _build_cell_element(prefix: str, attributes: str, edit: CellEdit) -> str:
    """Return the XML of a cell with the namespace `prefix`, the address and style in `attributes`, and `edit`."""
    is_text = re.search(r"""\st=["'](s|str|inlineStr)["']""", attributes)
    attributes = "".join(re.findall(r"""\s[rs]=["']\w+["']""", attributes))
    if not edit.text:
        return f"<{prefix}c{attributes}/>"
    if is_text:
        content = f"<{prefix}is><{prefix}t>{escape(edit.text)}</{prefix}t></{prefix}is>"
        return f'<{prefix}c{attributes} t="inlineStr">{content}</{prefix}c>'
    return f"<{prefix}c{attributes}><{prefix}v>{edit.number!r}</{prefix}v></{prefix}c>"
