"""Scanning of the sheets of an XLSX workbook before they are loaded.

Calamine allocates the whole rectangle that a sheet's values span, and copies a shared string into every cell that uses
it, so a small file can exhaust the memory.
"""

import re
import string
from collections.abc import Iterator
from xml.etree import ElementTree
from zipfile import ZipFile

import numpy as np
from xlsxwriter.utility import xl_cell_to_rowcol

from robustkm import limits
from robustkm.io.number_formats import is_time_format, read_column_formats, read_style_formats
from robustkm.io.opc_package import OpcPackage
from robustkm.io.sheet_metadata import MAX_DURATION_DAYS, SheetMetadata, check_uncompressed_size

_READ_BLOCK_BYTES = 4 * 1024**2
_TAG_START_PATTERN = rb"<(?:\w+:)?"
# Matches each non-empty cell, and captures its address if it has one.
_NON_EMPTY_CELL_PATTERN = re.compile(
    rb"<(?:\w++:)?+c(?=[\s>])"
    rb"""(?:[^>]*?\sr\s*+=\s*+["']([A-Za-z]++\d++)["'])?+[^>]*+(?<!/)>(?!</)"""
)
_ROW_PATTERN = re.compile(_TAG_START_PATTERN + rb"""row\b(?:[^>]*\sr\s*=\s*["'](\d+))?""")
_CELL_PATTERN = re.compile(_TAG_START_PATTERN + rb"c[\s/>]")
_SHARED_STRING_CELL_PATTERN = re.compile(rb"""\st=["']s["'][^>]*>\s*""" + _TAG_START_PATTERN + rb"v>(\d{1,9})")
_FORMULA_PATTERN = re.compile(rb'<c r="([A-Z]+\d+)"([^>]*)><f[^>]*(?:/>|>[^<]*</f>)(<v>[^<]*</v>|<v ?/>)?')
_TEXT_RESULT_PATTERN = re.compile(rb't="(?:s|str|inlineStr)"')
# Formatted with style indices, matches the cells of those styles whose value is outside [0, 1).
_OUT_OF_RANGE_TIME_TEMPLATE = (
    rb'<c r="([A-Z]+\d+)" s="(?:%b)"(?: t="n")?>(?:<f[^>]*(?:/>|>[^<]*</f>))?'
    rb"<v>(-[\d.]+(?:[eE]-\d+)?|[1-9][\d.]*)</v>"
)
_HIDDEN_TAG_PATTERN = re.compile(_TAG_START_PATTERN + rb"""(row|col)\s[^>]*?hidden=["'](?:1|true)["'][^>]*>""")


def find_sheet_parts(package: OpcPackage) -> dict[str, str]:
    """Return the archive member of each sheet, by sheet name."""
    parts = {}
    workbook_element = ElementTree.fromstring(package.archive.read(package.workbook_part))
    for sheet in workbook_element.findall(".//{*}sheet"):
        relationship_id = next((value for key, value in sheet.items() if key.endswith("}id")), "")
        parts[sheet.get("name", "")] = package.part_by_relationship_id.get(relationship_id, "")
    return parts


def scan_sheet(package: OpcPackage, part: str, name: str) -> SheetMetadata:
    """Return the size, hidden ranges and uncalculated formulas of the sheet in `part`."""
    sheet, row = SheetMetadata(name), 0
    formulas: list[tuple[bytes, bytes, bytes]] = []
    for block in _iter_blocks(package.archive, part, b"row>"):
        cell_matches = _NON_EMPTY_CELL_PATTERN.findall(block)
        sheet.cell_count += len(cell_matches)
        if addresses := b" ".join(cell_matches).strip():
            column_letters = set(addresses.translate(None, string.digits.encode()).split())
            row_numbers = set(addresses.translate(None, string.ascii_letters.encode()).split())
            sheet.column_count = max(sheet.column_count, *map(_parse_column_letters, column_letters))
            sheet.row_count = max(sheet.row_count, *map(int, row_numbers))
        if b"" in cell_matches:  # a cell without an address follows the previous cell
            for row_number in _ROW_PATTERN.findall(block):
                row = int(row_number) if row_number else row + 1
                sheet.row_count = max(sheet.row_count, row)
            row_widths = (len(_CELL_PATTERN.findall(row_xml)) for row_xml in block.split(b"row>"))
            sheet.column_count = max(sheet.column_count, *row_widths)
        if b"<f" in block:
            formulas += _FORMULA_PATTERN.findall(block)
        if b"hidden" in block:
            _add_hidden_ranges(block, sheet)
    recalculates_on_load = b"fullCalcOnLoad" in package.archive.read(package.workbook_part)
    sheet.uncalculated_cells = [
        xl_cell_to_rowcol(address.decode()) for address in _find_uncalculated_formulas(formulas, recalculates_on_load)
    ]
    return sheet


def _find_uncalculated_formulas(formulas: list[tuple[bytes, bytes, bytes]], recalculates_on_load: bool) -> list[bytes]:
    """Return the addresses of the `formulas` that were saved without a result.

    If any result was saved, an empty value is the "" that its formula returned.
    """
    non_text_results = {
        address: value for address, attributes, value in formulas if not _TEXT_RESULT_PATTERN.search(attributes)
    }
    placeholders = {b"", b"<v></v>", b"<v/>", b"<v />"}
    # Some writers store 0 for every result and request recalculation on load.
    placeholders |= {b"<v>0</v>"} if recalculates_on_load else set()
    if any(value not in placeholders for _, _, value in formulas):
        has_only_placeholders = placeholders >= set(non_text_results.values())
        placeholders &= {b"", b"<v>0</v>"} if has_only_placeholders else {b""}
    return [address for address, value in non_text_results.items() if value in placeholders]


def add_formats_and_durations(package: OpcPackage, part: str, sheet: SheetMetadata) -> None:
    """Add number formats to `sheet`, and the times that calamine would misread.

    Calamine converts times outside 0 to 24 hours to dates, or wraps them.
    """
    _check_shared_string_size(package, part, sheet.cell_count)
    styles = read_style_formats(package)
    sheet.number_formats = read_column_formats(package, part, styles)
    if time_style_indices := b"|".join(
        b"%d" % index for index, number_format in enumerate(styles) if is_time_format(number_format)
    ):
        for block in _iter_blocks(package.archive, part, b"row>"):
            for address, days in re.findall(_OUT_OF_RANGE_TIME_TEMPLATE % time_style_indices, block):
                if abs(float(days)) < MAX_DURATION_DAYS:
                    sheet.duration_days[xl_cell_to_rowcol(address.decode())] = float(days)


def _add_hidden_ranges(block: bytes, sheet: SheetMetadata) -> None:
    for tag in _HIDDEN_TAG_PATTERN.finditer(block):
        attributes = {name: int(value) for name, value in re.findall(rb"""\s(r|min|max)=["'](\d+)""", tag[0])}
        if b"r" in attributes:
            sheet.hidden_rows.append(range(attributes[b"r"] - 1, attributes[b"r"]))
        elif b"min" in attributes:
            sheet.hidden_columns.append(range(attributes[b"min"] - 1, attributes[b"max"]))


def _check_shared_string_size(package: OpcPackage, part: str, cell_count: int) -> None:
    """Raise `InputError` if the shared strings of `part` would expand beyond the limit."""
    if not package.shared_strings_part:
        return
    archive = package.archive
    blocks = _iter_blocks(archive, package.shared_strings_part, b"si>")
    strings = (entry for block in blocks for entry in re.split(rb"</(?:\w+:)?si>", block)[:-1])
    lengths = np.fromiter(map(len, strings), dtype=np.int64)
    if len(lengths) and lengths.max() * cell_count > limits.MAX_UNPACKED_BYTES:
        total_bytes = 0
        for block in _iter_blocks(archive, part, b"row>"):
            string_indices = np.array(list(map(int, _SHARED_STRING_CELL_PATTERN.findall(block))), dtype=np.int64)
            total_bytes += int(lengths.take(string_indices, mode="clip").sum())
            check_uncompressed_size(total_bytes)


def _iter_blocks(archive: ZipFile, part: str, terminator: bytes) -> Iterator[bytes]:
    """Yield `part` in blocks that end with `terminator`, so that no cell is split."""
    remainder = b""
    with archive.open(part) as file:
        while block := file.read(_READ_BLOCK_BYTES):
            head, matched_terminator, tail = block.rpartition(terminator)
            if matched_terminator:
                yield remainder + head + matched_terminator
                remainder = b""
            remainder += tail
    yield remainder


def _parse_column_letters(letters: bytes) -> int:
    """Return the one-based column number of `letters`, such as 27 for AA."""
    number = 0
    for letter in letters.upper()[:8]:
        number = 26 * number + letter - ord("A") + 1
    return number
