"""Inference of the display format of number columns. Calamine returns only their values."""

import re
from collections import Counter, defaultdict
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
from xlsxwriter.utility import xl_cell_to_rowcol

from robustkm.formats import Format, MagnitudeFormat
from robustkm.io.number_affixes import CURRENCY_SIGNS, NumberAffixes
from robustkm.io.number_parsing import ParsedNumbers
from robustkm.io.opc_package import OpcPackage
from robustkm.utils.arrays import FloatArray

NumberFormat = str | int  # a format code, or the ID of a built-in format

ELAPSED_TIME_FORMAT = "[h]:mm:ss"
_BUILT_IN_FORMATS = {1: "0", 2: "0.00", 3: "#,##0", 4: "#,##0.00", 9: "0%", 10: "0.00%"}
_LITERAL_PATTERN = rf'"([^"]*)"|\[\$([^]-]+)[^]]*\]|\\(.)|([ {CURRENCY_SIGNS}])|\[[^]]*\]|[_*].'
_BUILT_IN_TIME_FORMAT_IDS = (18, 19, 20, 21, 45, 47)
_FORMAT_SECTION_PATTERN = re.compile(
    r'(?P<before>(?:"[^"]*"|\[[^]]*\]|[^0#"])*)[0#](?:,*[0#])*(?P<commas>,*)'
    r"(?:\.(?P<decimals>0*)(?P<optional>#*))?(?P<more_commas>,*)(?P<after>.*)"
)
_SAMPLE_ROW_COUNT = 5000
_SHEET_SAMPLE_BYTES = 500_000
_MAX_STYLES_BYTES = 20_000_000
_NUMBER_CELL_PATTERN = re.compile(r'<c r="([A-Z]{1,3})\d+"(?: s="(\d{1,6})")?(?: t="n")?><[vf]')


def read_style_formats(package: OpcPackage) -> list[NumberFormat]:
    """Return the number format of each cell style, by style index. 0 is General."""
    if not package.styles_part or package.archive.getinfo(package.styles_part).file_size > _MAX_STYLES_BYTES:
        return []
    styles = ElementTree.fromstring(package.archive.read(package.styles_part))
    custom_formats = {
        element.get("numFmtId"): element.get("formatCode") for element in styles.findall("{*}numFmts/{*}numFmt")
    }
    format_ids = (element.get("numFmtId", "0") for element in styles.findall("{*}cellXfs/{*}xf"))
    return [custom_formats.get(format_id) or (int(format_id) if int(format_id) < 50 else 0) for format_id in format_ids]


def read_column_formats(package: OpcPackage, part: str, styles: list[NumberFormat]) -> dict[int, NumberFormat]:
    """Return the most frequent format near the top of the sheet, by column index.

    Columns whose most frequent format is General are omitted.
    """
    with package.archive.open(part) as sheet:
        sample_xml = sheet.read(_SHEET_SAMPLE_BYTES).decode(errors="ignore")
    format_by_style = dict(enumerate(styles))
    counts: dict[str, Counter[NumberFormat]] = defaultdict(Counter)
    for letters, style in _NUMBER_CELL_PATTERN.findall(sample_xml):
        counts[letters][format_by_style.get(int(style or 0), 0)] += 1
    modal_formats = {letters: format_counts.most_common(1)[0][0] for letters, format_counts in counts.items()}
    return {
        xl_cell_to_rowcol(f"{letters}1")[1]: number_format
        for letters, number_format in modal_formats.items()
        if number_format
    }


def is_time_format(number_format: NumberFormat) -> bool:
    """Return whether `number_format` displays a time without its days, as h:mm:ss does."""
    if isinstance(number_format, int):
        return number_format in _BUILT_IN_TIME_FORMAT_IDS
    format_code = re.sub(_LITERAL_PATTERN, "", number_format).lower()
    return bool(re.search("[hs]", format_code)) and not re.search("[dy]", format_code)


def get_zero_padding_width(number_format: NumberFormat | None) -> int:
    """Return the width that `number_format` pads to with zeros, or 0 if it does not pad.

    The width of 00000 is 5: it displays the postcode 527 as 00527.
    """
    return len(number_format) if isinstance(number_format, str) and re.fullmatch("0{2,30}", number_format) else 0


def infer_format(numbers: ParsedNumbers, number_format: NumberFormat | None, values: FloatArray) -> Format:
    """Return the `Format` given by `number_format`, or else by the affixes of `numbers`."""
    if display_format := _parse_number_format(number_format):
        return display_format
    display_format = _infer_format_from_affixes(numbers.affixes, number_format, values)
    scales = (
        MagnitudeFormat(
            magnitude,
            display_format.prefix,
            abbreviation + display_format.suffix,
            _count_scaled_decimals(magnitude, values),
        )
        for magnitude, abbreviation in sorted(numbers.abbreviations.items())
    )
    return replace(display_format, scales=tuple(scales))


def _count_scaled_decimals(magnitude: int, values: FloatArray) -> int:
    values_in_range = values[(abs(values) >= magnitude) & (abs(values) < 1000 * magnitude)]
    return min(2, count_required_decimals(values_in_range[:_SAMPLE_ROW_COUNT] / magnitude) or 0)


def _parse_number_format(number_format: NumberFormat | None) -> Format | None:
    """Convert a spreadsheet's `number_format` to a `Format`, or None if unsupported.

    Each comma after the digits divides by 1,000, as in $0.0,,"M".
    """
    format_code = _BUILT_IN_FORMATS.get(number_format, "") if isinstance(number_format, int) else number_format or ""
    sections = [_FORMAT_SECTION_PATTERN.fullmatch(item) for item in format_code.split(";")]
    if not (first_section := sections[0]) or "E+" in first_section["after"]:
        return None
    prefix, suffix = _extract_format_literals(first_section)
    scales: dict[int, MagnitudeFormat] = {}
    for item in filter(None, sections):
        if scaling_comma_count := len(item["commas"] + item["more_commas"]):
            scale = MagnitudeFormat(
                1000**scaling_comma_count, *_extract_format_literals(item), len(item["decimals"] or "")
            )
            scales.setdefault(scale.divisor, scale)
    if not scales:
        is_percent = "%" in re.sub(_LITERAL_PATTERN, "", first_section["after"])
        decimals = None if first_section["optional"] else len(first_section["decimals"] or "")
        return Format("percent" if is_percent else "number", prefix, suffix, decimals, number_format)
    # Letters may label the scale, so an unscaled number keeps only the currency sign. A scale whose only label is a
    # currency code is dropped, because it would display thousands as units.
    currency_prefix, currency_suffix = (re.sub(f"[^{CURRENCY_SIGNS}]", "", text) for text in (prefix, suffix))
    labelled_scales = (
        item
        for item in sorted(scales.values())
        if re.search(r"[^\W_]", re.sub(r"\b[A-Z]{3}\b|\b[A-Z]{1,2}\$", "", f"{item.prefix} {item.suffix}"))
    )
    return Format(
        "number",
        currency_prefix,
        currency_suffix and f" {currency_suffix}",
        None,
        number_format,
        tuple(labelled_scales),
    )


def _extract_format_literals(section: re.Match[str]) -> tuple[str, str]:
    """Return the literal text before and after the digits of `section`.

    Spreadsheets accept K, M and B without quotes.
    """
    suffix = re.sub(r"^( ?)([KkMB])(?![A-Za-z])", r'\1"\2"', section["after"])
    prefix, suffix = ("".join(map("".join, re.findall(_LITERAL_PATTERN, text))) for text in (section["before"], suffix))
    return prefix.lstrip(), suffix.rstrip()


def _infer_format_from_affixes(
    unique_affixes: set[NumberAffixes], number_format: NumberFormat | None, values: FloatArray
) -> Format:
    if any(affixes.is_percent for affixes in unique_affixes):
        return Format("percent", decimals=count_required_decimals(100 * values[:_SAMPLE_ROW_COUNT]))
    symbols = {(affixes.currency or affixes.unit, affixes.is_currency_prefix) for affixes in unique_affixes} - {
        ("", False)
    }
    symbol, is_prefix = symbols.pop() if len(symbols) == 1 else ("", False)
    decimals = count_required_decimals(values[:_SAMPLE_ROW_COUNT])
    decimals = 2 if decimals == 1 and any(affixes.currency for affixes in unique_affixes) else decimals
    if is_prefix:
        return Format(prefix=symbol + ("" if symbol[-1] in CURRENCY_SIGNS else " "), decimals=decimals)
    return Format(suffix=symbol if symbol in ("", "°") else f" {symbol}", decimals=decimals, pattern=number_format)


def count_required_decimals(values: FloatArray) -> int | None:
    """Return the fewest decimals that display all `values` exactly, or None if over six."""
    values = values[abs(values) < 1e15]
    exact_counts = (
        decimals for decimals in range(7) if np.allclose(values.round(decimals), values, rtol=1e-13, atol=0)
    )
    return next(exact_counts, None)
