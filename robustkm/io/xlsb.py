"""Scanning of the sheets of an XLSB workbook before they are loaded; see xlsx.py for why."""

from collections.abc import Iterator

from robustkm.io.opc_package import OpcPackage
from robustkm.io.sheet_metadata import SheetMetadata, check_uncompressed_size

# Record types.
_ROW_RECORD, _SHARED_CELL_RECORD, _SHARED_STRING_RECORD, _COLUMN_INFO_RECORD, _SHEET_RECORD = 0, 7, 19, 60, 156
_NON_EMPTY_CELL_RECORDS = range(2, 12)


def find_sheet_parts(package: OpcPackage) -> dict[str, str]:
    """Return the archive member of each sheet, by sheet name."""
    parts = {}
    for record_type, payload in _iter_records(package, package.workbook_part):
        if record_type == _SHEET_RECORD:
            relationship_id = _read_wide_string(payload, 8)
            parts[_read_wide_string(payload, 12 + 2 * len(relationship_id))] = package.part_by_relationship_id.get(
                relationship_id, ""
            )
    return parts


def scan_sheet(package: OpcPackage, part: str, name: str) -> SheetMetadata:
    """Return the size and hidden ranges of the sheet in `part`."""
    string_records = _iter_records(package, package.shared_strings_part) if package.shared_strings_part else ()
    string_lengths = [len(payload) for record_type, payload in string_records if record_type == _SHARED_STRING_RECORD]
    sheet, row, text_bytes = SheetMetadata(name), 0, 0
    for record_type, payload in _iter_records(package, part):
        if record_type in _NON_EMPTY_CELL_RECORDS:
            sheet.cell_count += 1
            sheet.row_count = max(sheet.row_count, row + 1)
            sheet.column_count = max(sheet.column_count, _read_uint32(payload, 0) + 1)
            text_bytes += string_lengths[_read_uint32(payload, 8)] if record_type == _SHARED_CELL_RECORD else 0
        elif record_type == _ROW_RECORD:
            row = _read_uint32(payload, 0)
            sheet.hidden_rows += [range(row, row + 1)] if payload[11] & 0x10 else []
        elif record_type == _COLUMN_INFO_RECORD and payload[16] & 1:
            sheet.hidden_columns.append(range(_read_uint32(payload, 0), _read_uint32(payload, 4) + 1))
    check_uncompressed_size(text_bytes)
    return sheet


def _iter_records(package: OpcPackage, part: str) -> Iterator[tuple[int, bytes]]:
    """Yield the type and payload of each record in `part`.

    A record starts with its type and its length, each a varint of seven bits per byte.
    """
    data, offset = package.archive.read(part), 0
    while offset < len(data):
        header = []
        for max_bits in (14, 28):
            number = 0
            for shift in range(0, max_bits, 7):
                number |= (data[offset] & 0x7F) << shift
                offset += 1
                if data[offset - 1] < 0x80:
                    break
            header.append(number)
        yield header[0], data[offset : offset + header[1]]
        offset += header[1]


def _read_uint32(payload: bytes, offset: int) -> int:
    return int.from_bytes(payload[offset : offset + 4], "little")


def _read_wide_string(payload: bytes, offset: int) -> str:
    return payload[offset + 4 : offset + 4 + 2 * _read_uint32(payload, offset)].decode("utf-16-le", "replace")
