"""Inference of whether each column is numeric or text.

A column of numbers is never converted to text without a note or a question.
"""

import re
import unicodedata
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from robustkm.data.keywords import ParsedColumnName
from robustkm.data.table import Choice, FileLayout, Question, ReadQuestion
from robustkm.io.cell_converters import CELL_CONVERTERS, NonNumericCells, detect_column_kind
from robustkm.io.diagnostics import ReadDiagnostics
from robustkm.io.grid import Grid, GridColumn, match_cells, to_string_series
from robustkm.io.number_abbreviations import detect_abbreviations, parse_abbreviated_numbers
from robustkm.io.number_affixes import CURRENCY_SIGNS
from robustkm.io.number_formats import ELAPSED_TIME_FORMAT
from robustkm.io.number_parsing import (
    ParsedNumbers,
    build_decimal_question,
    collect_decimal_evidence,
    infer_file_decimal_separator,
    parse_numbers,
)
from robustkm.settings import ReadOptions
from robustkm.settings.reading import ColumnKind
from robustkm.utils.arrays import BoolArray, FloatArray
from robustkm.utils.text import quote_text

_SAMPLE_ROW_COUNT = 2000
_MAX_DISTINCT_NON_NUMBERS = 3
_IDENTIFIER_NAME_PATTERN = re.compile(
    r"(?i)(?<![a-z])(id|no|nr|num|number|code|ref|ticket|zip|postcode|house|flat|room|sku|invoice"
    r"|serial|phone|model)\.?$|(?-i:[a-z](ID|Id|No|Code|Number))$"
)


@dataclass
class ParsedNumberColumn:
    """A column of numbers, possibly with some cells that could not be parsed."""

    numbers: ParsedNumbers
    values: FloatArray
    unparsed_mask: BoolArray
    decimal_separator: str
    is_separator_ambiguous: bool  # the column's own cells do not determine the separator
    kind: ColumnKind | None = None  # the kind of the cells that are not plain numbers


def parse_number_columns(
    grid: Grid, names: list[str], options: ReadOptions, layout: FileLayout, diagnostics: ReadDiagnostics
) -> tuple[dict[str, ParsedNumberColumn], FileLayout]:
    """Return the mostly numeric columns of `grid`, and `layout` with the decimal separator."""
    columns = dict(zip(names, grid.columns, strict=True))
    candidate_names = [name for name in names if not _is_declared_text(name, options)]
    with ThreadPoolExecutor(min(4, pa.cpu_count())) as pool:  # Arrow releases the GIL
        results = pool.map(lambda name: _parse_if_mostly_numeric(name, columns[name], options), candidate_names)
        parsed_columns = {
            name: result for name, result in zip(candidate_names, results, strict=True) if result is not None
        }
    _add_abbreviation_questions(
        {name: columns[name] for name in candidate_names if name not in parsed_columns}, options, diagnostics
    )
    evidence = {name: collect_decimal_evidence(numbers) for name, (numbers, _) in parsed_columns.items()}
    file_separator = infer_file_decimal_separator(list(evidence.values()))
    number_columns = {}
    for name, (numbers, kind) in parsed_columns.items():
        column, column_evidence = columns[name], evidence[name]
        decimal_separator = column_evidence.decimal_separator or options.decimal or file_separator
        if decimal_separator is None and column_evidence.ambiguous_mask.any():
            # 1.234 in a comma-separated file is standard, so it raises no question.
            ambiguous_comma_mask = column_evidence.ambiguous_mask & match_cells(column.text, ",")
            if layout.separator != "," or ambiguous_comma_mask.any() or column_evidence.comma_count:
                row = int(
                    (ambiguous_comma_mask if ambiguous_comma_mask.any() else column_evidence.ambiguous_mask).argmax()
                )
                cell = column.text[row].as_py()
                raise build_decimal_question(
                    name, diagnostics.format_line_numbers([grid.line_numbers[row]]), cell, numbers, row
                )
        # Exports also use a decimal point, so these cells can be exported unchanged.
        is_default_point = decimal_separator is None or decimal_separator == file_separator == "."
        is_ambiguous = (
            column_evidence.decimal_separator is None and column_evidence.ambiguous_mask.any() and not is_default_point
        )
        mixes_native_and_comma = (
            column.native_number_mask is not None
            and column.native_number_mask.any()
            and column_evidence.decimal_separator == ","
        )
        decimal_separator = decimal_separator or "."
        values, unparsed_mask = numbers.resolve_values(decimal_separator), _compute_unparsed_mask(numbers)
        if column_evidence.point_count and column_evidence.comma_count:
            unparsed_mask |= _find_misplaced_separators(
                column, numbers, column_evidence.point_count >= column_evidence.comma_count
            )
        values[unparsed_mask] = np.nan
        _convert_percentages_to_fractions(values, numbers.percent_mask, name, diagnostics)
        number_columns[name] = ParsedNumberColumn(
            numbers, values, unparsed_mask, decimal_separator, bool(is_ambiguous or mixes_native_and_comma), kind
        )
        _convert_kind_and_sentinels(name, column, number_columns[name], options)
    comma_count = sum(result.comma_count for result in evidence.values())
    point_count = sum(result.point_count for result in evidence.values())
    return number_columns, replace(
        layout, decimal=options.decimal or ("," if comma_count > point_count else "."), detected_decimal=file_separator
    )


def _is_declared_text(name: str, options: ReadOptions) -> bool:
    """Return whether `options` exclude column `name` from number parsing.

    Kinds such as "ticks" are converted by a later transform, once the rows are known.
    """
    kind = options.read_as.get(name)
    return kind not in ("number", "abbreviated", *CELL_CONVERTERS) if kind else name in options.text_columns


def _collect_non_numeric_cells(
    name: str, column: GridColumn, text_mask: BoolArray, values: FloatArray, decimal_separator: str = "."
) -> NonNumericCells:
    texts, counts = column.text.filter(text_mask).value_counts().flatten()
    text_counts = dict(zip(texts.to_pylist(), counts.to_pylist(), strict=True))
    return NonNumericCells(
        ParsedColumnName.from_text(name), text_counts, values[~text_mask & ~np.isnan(values)], decimal_separator
    )


def _parse_if_mostly_numeric(
    name: str, column: GridColumn, options: ReadOptions
) -> tuple[ParsedNumbers, ColumnKind | None] | None:
    """Return the parsed numbers and the kind of `column`, or None if it is text."""
    missing_codes, kind = options.get_missing_codes(name), options.read_as.get(name)
    kind = kind or ("duration" if column.number_format == ELAPSED_TIME_FORMAT else None)
    if kind == "abbreviated":
        return parse_abbreviated_numbers(column.text, column.native_number_mask, missing_codes), kind
    if not kind and len(column.text) > 5 * _SAMPLE_ROW_COUNT:
        row_indices = np.unique(np.random.default_rng(0).integers(len(column.text), size=_SAMPLE_ROW_COUNT))
        sample = column.take_rows(row_indices)
        numbers = parse_numbers(sample.text, None, missing_codes)
        text_mask = _compute_unparsed_mask(numbers)
        is_text = text_mask.sum() > _SAMPLE_ROW_COUNT / 10 and not numbers.valid_mask.any()
        is_text = is_text and detect_abbreviations(sample.text, missing_codes) != "yes"
        if is_text and not detect_column_kind(
            _collect_non_numeric_cells(name, sample, text_mask, numbers.resolve_values("."))
        ):
            return None
    numbers = parse_numbers(column.text, column.native_number_mask, missing_codes)
    unparsed_mask = _compute_unparsed_mask(numbers)
    currencies = {affixes.currency for affixes in numbers.affixes}
    has_scaled_currency = any(re.fullmatch(f"[KMB][{CURRENCY_SIGNS}]", currency) for currency in currencies)
    if not kind and (unparsed_mask.any() or (has_scaled_currency and len(currencies) > 1)):
        if detect_abbreviations(column.text, missing_codes) == "yes":
            return parse_abbreviated_numbers(column.text, column.native_number_mask, missing_codes), "abbreviated"
    elif not kind and has_scaled_currency:  # M€ in every cell is the unit, also in later files
        kind = "number"
    if kind or not unparsed_mask.any():
        return numbers, kind
    parsed_mask = numbers.valid_mask & ~unparsed_mask
    cells = _collect_non_numeric_cells(name, column, unparsed_mask, numbers.resolve_values("."))
    if (kind := detect_column_kind(cells)) or parsed_mask.sum() >= unparsed_mask.sum():
        return numbers, kind
    # A column of measurements is numeric even if most of its cells are "not asked".
    has_few_distinct_texts = (
        len(cells.text_counts) <= _MAX_DISTINCT_NON_NUMBERS < len(column.text.filter(parsed_mask).unique())
    )
    return (numbers, None) if has_few_distinct_texts else None


def _add_abbreviation_questions(
    text_columns: dict[str, GridColumn], options: ReadOptions, diagnostics: ReadDiagnostics
) -> None:
    """Add a question for each text column whose letters may be magnitude suffixes.

    300K may be a salary or a temperature, so each column has its own question.
    """
    for name, column in text_columns.items():
        cells, missing_codes = column.text[:_SAMPLE_ROW_COUNT], options.get_missing_codes(name)
        if detect_abbreviations(cells, missing_codes) == "perhaps":
            values = parse_abbreviated_numbers(cells, None, missing_codes).resolve_values(options.decimal or ".")
            row = int(np.argmax(~np.isnan(values) & match_cells(cells, r"\pL")))
            cell = cells[row].as_py()
            choices = (
                Choice(options.read_as | {name: "abbreviated"}, f"{cell} is {values[row]:,.15g}"),
                Choice(options.read_as | {name: "text"}, "Keep as text"),
            )
            text = (
                f"Column {quote_text(name)} was read as text, because the letter in {quote_text(cell)} "
                "could multiply the number, or be a unit or part of a name."
            )
            diagnostics.questions.append(Question(text, "read_as", choices))


def _convert_kind_and_sentinels(
    name: str, column: GridColumn, number_column: ParsedNumberColumn, options: ReadOptions
) -> None:
    """Convert the cells of the column's kind, and set sentinel values to NaN, in place."""
    values, missing_codes = number_column.values, options.get_missing_codes(name)
    if number_column.kind in CELL_CONVERTERS:
        text_mask = np.isnan(values) & column.compute_non_empty_mask()
        cells = _collect_non_numeric_cells(name, column, text_mask, values, number_column.decimal_separator)
        value_by_text = {
            text: value
            for text, value in CELL_CONVERTERS[number_column.kind].convert(cells).items()
            if text not in missing_codes
        }
        if number_column.kind == "day.month" and name not in options.read_as:
            if value_by_text:
                raise build_mangled_dates_question(name, value_by_text, options)
            number_column.kind = None
        indices = pc.index_in(column.text, pa.array(value_by_text, pa.string())).fill_null(-1).to_numpy()
        values[indices >= 0] = np.array(list(value_by_text.values()))[indices[indices >= 0]]
        number_column.unparsed_mask &= indices < 0
    if missing_codes:  # compare by value, so that -99 also matches -99.0
        sentinels = parse_numbers(pa.array(missing_codes, pa.string()))
        plain_mask = ~(sentinels.unit_mask | sentinels.percent_mask | sentinels.identifier_mask)
        values[np.isin(values, sentinels.resolve_values(number_column.decimal_separator)[plain_mask])] = np.nan


def build_mangled_dates_question(name: str, number_by_date: dict[str, float], options: ReadOptions) -> ReadQuestion:
    """Return the `ReadQuestion` for numbers that a spreadsheet converted to dates."""
    date, number = next(iter(number_by_date.items()))
    text = (
        f"Column {quote_text(name)} mixes numbers with dates, such as {quote_text(date)}. A spreadsheet "
        "probably turned some of its numbers into dates. The original file is the safest source: "
        "turning them back cannot tell 4.1 from 4.01."
    )
    missing_in = options.missing_in | {name: (*options.missing_in.get(name, ()), *number_by_date)}
    choices = (
        Choice(options.read_as | {name: "day.month"}, f"Turn them back: {date} is {number:g}"),
        Choice(missing_in, "Treat the dates as missing", "missing_in"),
        Choice((*options.text_columns, name), f"Read {quote_text(name)} as text", "text_columns"),
    )
    return ReadQuestion(Question(text, "read_as", choices))


def _compute_unparsed_mask(numbers: ParsedNumbers) -> BoolArray:
    valid_mask = numbers.valid_mask
    units = {affixes.unit for affixes in numbers.affixes if affixes.unit}
    # "12 kg" is a number only if every number in the column is in kg.
    if len(units) > 1 or (units and (valid_mask & ~numbers.unit_mask).any()):
        valid_mask = valid_mask & ~numbers.unit_mask
    return ~valid_mask & ~numbers.missing_mask


def _find_misplaced_separators(column: GridColumn, numbers: ParsedNumbers, mostly_points: bool) -> BoolArray:
    """Return a mask of the cells whose decimal separator elsewhere groups thousands.

    12,5 among 12.5 is unambiguous, but 1,23 among 1,234.50 is a typing error.
    """
    majority_values, minority_separator = (
        (numbers.point_values, ",") if mostly_points else (numbers.comma_values, r"\.")
    )
    is_thousands_separator = (
        ~np.isnan(majority_values) & match_cells(column.text, minority_separator + r"\d{3}")
    ).any()
    return np.isnan(majority_values) & numbers.valid_mask & is_thousands_separator


def _convert_percentages_to_fractions(
    values: FloatArray, percent_mask: BoolArray, name: str, diagnostics: ReadDiagnostics
) -> None:
    if not percent_mask.any():
        return
    magnitudes = np.nan_to_num(abs(values))
    percent_magnitudes = magnitudes[percent_mask & (magnitudes > 0)]
    plain_magnitudes = magnitudes[~percent_mask & (magnitudes > 0)]
    if len(percent_magnitudes) and len(plain_magnitudes):
        # Beside 15%, a plain 12 is also a percentage, and a plain 0.12 is already a fraction.
        implicit_percent_mask = ~percent_mask & (
            magnitudes > (0 if np.median(plain_magnitudes) > np.median(percent_magnitudes) / 10 else np.inf)
        )
        percent_mask = percent_mask | implicit_percent_mask
        diagnostics.notes.append(
            f"Column {quote_text(name)} has a percent sign on only some of its numbers. The others "
            f"were read as {'percentages too' if implicit_percent_mask.any() else 'fractions'}."
        )
    # Round off the floating-point error of the division, so that 15.1% equals 0.151.
    fractions = values[percent_mask] / 100
    with np.errstate(over="ignore"):
        rounded = np.round(fractions, 12)
    values[percent_mask] = np.where(np.isclose(rounded, fractions, 1e-15, 0), rounded, fractions)


def is_identifier_column(
    name: str, column: GridColumn, number_column: ParsedNumberColumn, data_row_mask: BoolArray
) -> bool:
    """Return whether the digits of `column` are identifiers, such as postcodes."""
    numbers, unparsed_mask = number_column.numbers, number_column.unparsed_mask & data_row_mask
    if number_column.kind:
        return False
    if (
        not (unparsed_mask.any() or numbers.identifier_mask.any())
        or (numbers.fractional_mask & data_row_mask & ~unparsed_mask).any()
    ):
        return False
    if (numbers.identifier_mask & data_row_mask).any():
        return True
    unparsed_texts = column.text.filter(unparsed_mask).unique()
    alphanumeric_mask = match_cells(unparsed_texts, r"\pL.*\d|\d.*\pL|\d[-/]\d")
    if _IDENTIFIER_NAME_PATTERN.search(name):
        return bool(alphanumeric_mask.any())
    has_units = (numbers.unit_mask & unparsed_mask).sum() > unparsed_mask.sum() / 2
    min_count = max(5, len(unparsed_texts) / 2, int(data_row_mask.sum()) / 20)
    return not has_units and int(alphanumeric_mask.sum()) >= min_count


def to_number_array(number_column: ParsedNumberColumn, data_row_mask: BoolArray) -> np.ndarray:
    """Return the values in `data_row_mask`, as int64 if all are exact integers."""
    values = number_column.values if data_row_mask.all() else number_column.values[data_row_mask]
    for subset in (values[:100], values):
        if not (subset == np.round(subset)).all() or (abs(subset) >= 2.0**53).any():
            return values
    return values.astype(np.int64)


def to_text_series(column: GridColumn) -> pd.Series:
    """Return `column` as NFC-normalised text, with digits written as ="007" unwrapped."""
    cells = column.text
    if pc.any(pc.starts_with(cells, '="')).as_py():
        cells = pc.replace_substring_regex(cells, r'^="(\d+)"$', r"\1")
    if not pc.all(pc.string_is_ascii(cells)).as_py():
        # Composed and decomposed accents must give the same category.
        encoded = cells.dictionary_encode()
        texts = encoded.dictionary.to_pylist()
        if not all(unicodedata.is_normalized("NFC", text) for text in texts):
            texts = [unicodedata.normalize("NFC", text) for text in texts]
            cells = pa.array(texts, pa.string()).take(encoded.indices)
    return to_string_series(cells)
