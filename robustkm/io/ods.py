"""Scanning of the sheets of an ODS workbook before calamine expands their repeated cells."""

import datetime
import math
import re
from collections import Counter, defaultdict
from dataclasses import replace
from typing import Any
from xml.etree import ElementTree
from zipfile import ZipFile

from robustkm.io.number_abbreviations import EXPONENT_BY_SUFFIX
from robustkm.io.number_formats import ELAPSED_TIME_FORMAT
from robustkm.io.sheet_metadata import SheetMetadata, check_uncompressed_size

_FORMAT_SAMPLE_SIZE = 500  # numbers per column whose format is inferred
_ISO_DURATION_PATTERN = re.compile(r"(-)?P(?:(\d{1,6})D)?T?(?:(\d{1,8})H)?(?:(\d{1,8})M)?(?:(\d{1,9}(?:\.\d+)?)S)?")
_DISPLAYED_NUMBER_PATTERN = re.compile(r"(\D*)(\d(?:[\d.,\s'’]{0,40}?\d)??)(?:[.,](\d\d?|\d{4,15}))?(\D*)")

FormatCounts = defaultdict[int, Counter[str]]  # occurrences of each number format, by column


def parse_iso_duration(cell: Any) -> Any:
    """Convert an ISO 8601 duration to a `timedelta`; return any other `cell` unchanged.

    Calamine leaves times outside 0 to 24 hours as stored, such as -PT01H30M00S.
    """
    match = isinstance(cell, str) and _ISO_DURATION_PATTERN.fullmatch(cell)
    if not match or not any(match.groups()[1:]):
        return cell
    days, hours, minutes, seconds = (float(part or 0) for part in match.groups()[1:])
    return datetime.timedelta(days, seconds, hours=hours, minutes=minutes) * (-1 if match[1] else 1)


def scan_sheets(archive: ZipFile) -> dict[str, SheetMetadata]:
    """Return the metadata of every sheet by name, checking the size limits."""
    sheets: dict[str, SheetMetadata] = {}
    sheet, row, column, text_length = SheetMetadata(""), 0, 0, 0
    format_counts: FormatCounts = defaultdict(Counter)
    with archive.open("content.xml") as file:
        for _, element in ElementTree.iterparse(file):
            tag, attributes = element.tag.rpartition("}")[2], _get_local_attributes(element)
            is_hidden = attributes.get("visibility", "visible") != "visible"
            if tag == "table-column":
                width = int(attributes.get("number-columns-repeated", 1))
                sheet.hidden_columns += [range(column, column + width)] if is_hidden else []
                column += width
            elif tag == "table-row":
                height = int(attributes.get("number-rows-repeated", 1))
                sheet.hidden_rows += [range(row, row + height)] if is_hidden else []
                text_length += _scan_row(element, row, height, sheet, format_counts)
                row += height
                element.clear()
            elif tag == "table" and "name" in attributes:
                modal_formats = {
                    column_index: counts.most_common(1)[0][0]
                    for column_index, counts in format_counts.items()
                    if counts
                }
                formats = {
                    column_index: number_format
                    for column_index, number_format in modal_formats.items()
                    if number_format
                } | sheet.number_formats
                sheets[attributes["name"]] = replace(sheet, name=attributes["name"], number_formats=formats)
                format_counts.clear()
                sheets[attributes["name"]].check_size()  # calamine loads all sheets at once
                sheet, row, column = SheetMetadata(""), 0, 0
    check_uncompressed_size(
        text_length
        + 32 * sum(scanned_sheet.row_count * scanned_sheet.column_count for scanned_sheet in sheets.values())
    )
    return sheets


def _scan_row(
    row_element: ElementTree.Element, row: int, repeat_count: int, sheet: SheetMetadata, format_counts: FormatCounts
) -> int:
    """Add a row to `sheet`, and return its text length with repeated cells expanded."""
    column = text_length = 0
    for cell in row_element:
        attributes, paragraphs = _get_local_attributes(cell), cell.findall("{*}p")  # excludes comment paragraphs
        text = "".join(cell.itertext())
        width = int(attributes.get("number-columns-repeated", 1))
        if text or "value-type" in attributes:
            sheet.cell_count += width * repeat_count
            sheet.row_count, sheet.column_count = row + repeat_count, max(sheet.column_count, column + width)
            space_count = sum(int(_get_local_attributes(element).get("c", 0)) for element in cell.iterfind(".//{*}s"))
            text_length += (len(text) + space_count) * width * repeat_count
        elif "formula" in attributes and not paragraphs and "string-value" not in attributes:
            sheet.uncalculated_cells.append((row, column))
        if (row_span := int(attributes.get("number-rows-spanned", 1))) > 1:
            sheet.merged_ranges.append(((row, column), (row + row_span - 1, column)))
        value_type = attributes.get("value-type")
        if value_type in ("percentage", "currency", "float") and format_counts[column].total() < _FORMAT_SAMPLE_SIZE:
            displayed_text = "".join(part for element in paragraphs for part in element.itertext())
            if (number_format := _infer_number_format(displayed_text, float(attributes.get("value", 0)))) is not None:
                format_counts[column][number_format] += 1
        elif value_type == "time":
            duration = parse_iso_duration(attributes.get("time-value"))
            if isinstance(duration, datetime.timedelta) and duration.days:
                sheet.number_formats[column] = ELAPSED_TIME_FORMAT
        column += width
    return text_length


def _infer_number_format(displayed_text: str, value: float) -> str | None:
    """Return the number format that displays `value` as `displayed_text`.

    Examples are "41.3%", "1.200,50 €" and "$2.1M". Returns "" for a number without affixes, and None if the cell does
    not determine a format.
    """
    match = _DISPLAYED_NUMBER_PATTERN.fullmatch(re.sub(r'["()+−-]', "", displayed_text).strip())
    if not match or not 0 < abs(value) < math.inf:
        return None
    prefix, integer_part, decimals, suffix = match.groups("")
    if not prefix + suffix:
        return ""
    digits = f"#,##0.{'0' * len(decimals)}".removesuffix(".")
    if "%" in suffix:
        return f"{digits}%"
    if not (displayed_value := float(re.sub(r"\D", "", integer_part) + "." + decimals)):
        return None
    scaling_comma_count = max(0, round((math.log10(abs(value)) - math.log10(displayed_value)) / 3))
    if re.fullmatch(r"\d+[.,]\d{3}", integer_part) and (
        scaling_comma_count or suffix.strip().lower() in EXPONENT_BY_SUFFIX
    ):
        return None  # 2.080M may have three decimals or none
    return f'"{prefix}"{digits}{"," * scaling_comma_count}"{suffix}"'.replace('""', "")


def _get_local_attributes(element: ElementTree.Element) -> dict[str, str]:
    """Return the attributes of `element`, keyed by name without the namespace."""
    return {name.rpartition("}")[2]: value for name, value in element.items()}
