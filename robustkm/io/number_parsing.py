"""Parsing of numbers under both decimal separators, and inference of the separator.

A column's own cells determine its decimal separator. If they are ambiguous, the other columns do.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from robustkm.data.table import Choice, Question, ReadQuestion
from robustkm.io.grid import match_cells, to_numpy_mask
from robustkm.io.number_affixes import (
    ACCOUNTING_ZERO_PATTERN,
    MISSING_VALUE_PATTERN,
    NumberAffixes,
    normalise_digits,
    parse_affixes,
)
from robustkm.utils.arrays import BoolArray, FloatArray, IntArray
from robustkm.utils.text import quote_text

_NEUTRAL_GROUP_SEPARATORS = r" '’\x{a0}\x{2009}\x{202f}"  # thousands separators under either convention
_PLAIN_NUMBER_PATTERN = r"^-?(?:0|[1-9]\d{0,14})(?:[.,]\d+)?(?:[eE][-+]?\d\d?)?$"
_AMBIGUOUS_NUMBER_PATTERN = r"^-?[1-9]\d{0,2}[.,]\d{3}$"
_AFFIXED_NUMBER_PATTERN = (
    rf"^(?P<before>(?:[^\d.,]|[A-Za-zа-я]\.)*)"
    rf"(?P<digits>[.,]?\d(?:[\d.,{_NEUTRAL_GROUP_SEPARATORS}]*\d)?(?:[eE][-+]?\d{{1,3}})?)(?P<after>\D*(?:\[\d\d?\])?|.m[23])$"
)
_IDENTIFIER_PATTERN = r"""^(?:'|=")?(?:0\d+"?|\+\d{9,})$"""
_MIN_FAST_PATH_ROWS = 5000
_EXACT_INTEGER_LIMIT = 2.0**53


@dataclass
class ParsedNumbers:
    """The value of each cell under a decimal point and under a decimal comma."""

    point_values: FloatArray  # NaN where the cell is not a number under that separator
    comma_values: FloatArray
    missing_mask: BoolArray
    fractional_mask: BoolArray  # written with a point, a comma or an exponent
    identifier_mask: BoolArray  # digits that a float would corrupt: 007, or too many of them
    percent_mask: BoolArray
    unit_mask: BoolArray
    affixes: set[NumberAffixes] = field(default_factory=set)
    abbreviations: dict[int, str] = field(default_factory=dict)  # expanded suffixes: {1000: "K"}

    @cached_property
    def valid_mask(self) -> BoolArray:
        """Mask of the cells that are numbers under at least one separator."""
        return ~(np.isnan(self.point_values) & np.isnan(self.comma_values))

    def resolve_values(self, decimal_separator: str) -> FloatArray:
        """Return the values, using `decimal_separator` for the ambiguous cells."""
        preferred, fallback = (
            (self.point_values, self.comma_values)
            if decimal_separator == "."
            else (self.comma_values, self.point_values)
        )
        values = preferred.copy()
        np.copyto(values, fallback, where=np.isnan(preferred))
        return values


def parse_numbers(
    cells: pa.Array, native_number_mask: BoolArray | None = None, missing_codes: Sequence[str] = ()
) -> ParsedNumbers:
    """Parse `cells` as numbers under both decimal separators.

    `native_number_mask` marks the cells that a sheet stores as numbers. Cells in `missing_codes` are missing values.
    """
    cell_count = len(cells)
    if native_number_mask is None and not missing_codes and (fast_result := _parse_uniform_numbers(cells)):
        return fast_result
    numbers = ParsedNumbers(np.full(cell_count, np.nan), np.full(cell_count, np.nan), *np.zeros((5, cell_count), bool))
    unparsed_mask = np.ones(cell_count, dtype=bool)
    if missing_codes:
        numbers.missing_mask = to_numpy_mask(pc.is_in(cells, pa.array(missing_codes, pa.string())))
        unparsed_mask &= ~numbers.missing_mask
    if native_number_mask is not None:
        stored_mask = native_number_mask & unparsed_mask
        values = _cast_to_finite_floats(cells.filter(stored_mask))
        numbers.point_values[stored_mask] = numbers.comma_values[stored_mask] = values
        numbers.fractional_mask[stored_mask] = (values != np.round(values)) | (abs(values) >= _EXACT_INTEGER_LIMIT)
        unparsed_mask &= ~native_number_mask
    plain_mask = unparsed_mask & match_cells(cells, _PLAIN_NUMBER_PATTERN)
    _parse_plain_numbers(cells.filter(plain_mask), plain_mask, numbers)
    row_indices = np.flatnonzero(unparsed_mask & ~plain_mask)
    missing_mask = match_cells(cells.take(row_indices), MISSING_VALUE_PATTERN)
    numbers.missing_mask[row_indices[missing_mask]] = True
    _parse_affixed_numbers(cells.take(row_indices[~missing_mask]), row_indices[~missing_mask], numbers)
    return numbers


def _parse_uniform_numbers(cells: pa.Array) -> ParsedNumbers | None:
    """Parse a large column of plain numbers that use at most one decimal separator.

    This is the fast path of `parse_numbers`. Returns None if it does not apply.
    """
    head_cells = cells[:1000]
    if len(cells) < _MIN_FAST_PATH_ROWS or not match_cells(head_cells, f"{_PLAIN_NUMBER_PATTERN}|^$").all():
        return None
    has_separator = match_cells(head_cells, "[.,]")
    decimal_separator = "," if match_cells(head_cells, ",").any() else "." if has_separator.any() else None
    offsets = np.frombuffer(cells.buffers()[1], np.int32, len(cells) + 1, 4 * cells.offset)
    content = np.frombuffer(cells.buffers()[2] or b"\0", np.uint8)
    values = _cast_buffers_to_floats(offsets, content, decimal_separator)
    if values is None:
        return None
    point_values = comma_values = values
    if decimal_separator:
        alternative_values = np.broadcast_to(np.nan, len(cells))
        if not (has_separator & ~match_cells(head_cells, _AMBIGUOUS_NUMBER_PATTERN)).any():
            # All of `head_cells` are like 1.837.
            magnitudes = abs(values)
            ambiguous_mask = content.take(offsets[1:] - 4, mode="clip") == ord(decimal_separator)
            if not (ambiguous_mask & (magnitudes >= 1) & (magnitudes < 1000) | np.isnan(values)).all():
                return None
            alternative_values = np.round(values * 1000)
        point_values, comma_values = (
            (values, alternative_values) if decimal_separator == "." else (alternative_values, values)
        )
    return ParsedNumbers(point_values, comma_values, np.isnan(values), *np.zeros((4, len(cells)), bool))


def _cast_buffers_to_floats(
    offsets: NDArray[np.int32], content: NDArray[np.uint8], decimal_separator: str | None
) -> FloatArray | None:
    """Cast the buffers of a string array to floats.

    Returns None if any cell needs the general parser.
    """
    if decimal_separator != "." and (content[offsets[0] : offsets[-1]] == ord(".")).any():
        return None
    lengths = np.diff(offsets)
    normalised_content = content.tobytes().replace(b",", b".") if decimal_separator == "," else content
    buffers = [pa.array(lengths > 0).buffers()[1], pa.py_buffer(offsets), pa.py_buffer(normalised_content)]
    try:
        float_array = pa.Array.from_buffers(pa.string(), len(lengths), buffers).cast(pa.float64())
    except pa.ArrowInvalid:
        return None
    values = float_array.to_numpy(zero_copy_only=False)
    if np.count_nonzero((values > -1e15) & (values < 1e15)) < len(float_array) - float_array.null_count:
        return None
    first_bytes = content.take(offsets[:-1], mode="clip")
    suspect_indices = np.flatnonzero(((first_bytes == ord("0")) | (first_bytes == ord("+"))) & (lengths > 1))
    second_bytes = content[offsets[suspect_indices] + 1]
    return None if ((second_bytes >= ord("0")) & (second_bytes <= ord("9"))).any() else values


def _parse_plain_numbers(cells: pa.Array, row_mask: BoolArray, numbers: ParsedNumbers) -> None:
    """Parse `cells` such as -12.5 and 12,5 into the `row_mask` rows of `numbers`."""
    point_positions, comma_positions = (
        pc.find_substring(cells, decimal_separator).to_numpy() for decimal_separator in ".,"
    )
    has_point, has_comma = point_positions >= 0, comma_positions >= 0
    values = _cast_to_finite_floats(pc.replace_substring(cells, ",", ".") if has_comma.any() else cells)
    point_values, comma_values = np.where(has_comma, np.nan, values), np.where(has_point, np.nan, values)
    has_separator = has_point | has_comma
    decimal_counts = pc.binary_length(cells).to_numpy() - np.maximum(point_positions, comma_positions) - 1
    ambiguous_indices = np.flatnonzero(has_separator & (decimal_counts == 3))
    ambiguous_indices = ambiguous_indices[match_cells(cells.take(ambiguous_indices), _AMBIGUOUS_NUMBER_PATTERN)]
    grouped_values = np.round(values[ambiguous_indices] * 1000)
    point_values[ambiguous_indices] = np.where(has_comma[ambiguous_indices], grouped_values, values[ambiguous_indices])
    comma_values[ambiguous_indices] = np.where(has_point[ambiguous_indices], grouped_values, values[ambiguous_indices])
    numbers.point_values[row_mask], numbers.comma_values[row_mask] = point_values, comma_values
    numbers.fractional_mask[row_mask] = has_separator | (values != np.round(values)) | (abs(values) >= 1e15)


def _parse_affixed_numbers(cells: pa.Array, row_indices: IntArray, numbers: ParsedNumbers) -> None:
    """Parse `cells` with affixes or digit grouping into the `row_indices` of `numbers`."""
    if not len(cells):
        return
    if match_cells(cells, r"[^\P{Nd}0-9]").any():
        cells = pa.array([normalise_digits(cell) for cell in cells.to_pylist()], pa.string())
    zero_indices = row_indices[match_cells(cells, ACCOUNTING_ZERO_PATTERN)]
    numbers.point_values[zero_indices] = numbers.comma_values[zero_indices] = 0
    identifier_mask = match_cells(cells, _IDENTIFIER_PATTERN)
    # Some exporters write ="12" to stop a spreadsheet from reformatting the cell.
    if pc.any(pc.starts_with(cells, '="')).as_py():
        cells = pc.replace_substring_regex(cells, '^="(.*)"$', r"\1")
    parts = pc.extract_regex(cells, _AFFIXED_NUMBER_PATTERN)
    match_mask = to_numpy_mask(parts.is_valid())
    prefixes, digits, suffixes = parts.filter(match_mask).flatten()
    row_indices, identifier_mask = row_indices[match_mask], identifier_mask[match_mask]

    # A column has few distinct affixes, so each is parsed once.
    encoded_affixes = pc.binary_join_element_wise(prefixes, suffixes, "\0").dictionary_encode()
    unique_affixes = [parse_affixes(text) for text in encoded_affixes.dictionary.to_pylist()]
    affix_flags = [
        (1, affixes.is_negative, affixes.is_percent, bool(affixes.unit)) if affixes else (0, 0, 0, 0)
        for affixes in unique_affixes
    ]
    affix_indices = encoded_affixes.indices.to_numpy()
    recognised_mask, negative_mask, percent_mask, unit_mask = (
        np.array(affix_flags, dtype=bool).reshape(-1, 4)[affix_indices].T
    )

    for values, decimal_separator, group_separator in (
        (numbers.point_values, ".", ","),
        (numbers.comma_values, ",", "."),
    ):
        valid_mask = recognised_mask & match_cells(digits, _build_number_pattern(decimal_separator, group_separator))
        ungrouped_digits = pc.replace_substring(digits.filter(valid_mask), group_separator, "")
        if match_cells(ungrouped_digits, f"[{_NEUTRAL_GROUP_SEPARATORS}]").any():
            ungrouped_digits = pc.replace_substring_regex(ungrouped_digits, f"[{_NEUTRAL_GROUP_SEPARATORS}]", "")
        magnitudes = _cast_to_finite_floats(pc.replace_substring(ungrouped_digits, ",", "."))
        values[row_indices[valid_mask]] = np.where(negative_mask[valid_mask], -magnitudes, magnitudes)
    valid_mask = ~(np.isnan(numbers.point_values[row_indices]) & np.isnan(numbers.comma_values[row_indices]))
    integer_mask = match_cells(digits, r"^\d+$")
    too_long_mask = integer_mask & (abs(numbers.point_values[row_indices]) >= _EXACT_INTEGER_LIMIT)
    numbers.identifier_mask[row_indices] = valid_mask & (identifier_mask | too_long_mask)
    numbers.fractional_mask[row_indices] = valid_mask & ~integer_mask
    numbers.percent_mask[row_indices] = valid_mask & percent_mask
    numbers.unit_mask[row_indices] = valid_mask & unit_mask
    numbers.affixes = {affixes for index in np.unique(affix_indices[valid_mask]) if (affixes := unique_affixes[index])}


def _build_number_pattern(decimal_separator: str, group_separator: str) -> str:
    """Return the regular expression for an unsigned number with these separators.

    Digits are grouped in threes (lakhs in twos), and a grouped number never starts with 0, so 0,151 is not 151.
    """
    grouped = rf"[1-9]\d{{0,2}}(?:[{group_separator}]\d{{3}})+|[1-9]\d{{0,2}}(?:[{_NEUTRAL_GROUP_SEPARATORS}]\d{{3}})+"
    lakhs = r"|[1-9]\d?(?:,\d\d)+,\d{3}" if group_separator == "," else ""
    ungrouped = rf"(?:\d+(?:[{decimal_separator}]\d+)?|[{decimal_separator}]\d+)(?:[eE][-+]?\d+)?"
    return rf"^(?:{ungrouped}|(?:{grouped}{lakhs})(?:[{decimal_separator}]\d+)?)$"


def _cast_to_finite_floats(cells: pa.Array) -> FloatArray:
    """Cast `cells` to floats, replacing infinities with NaN."""
    values = cells.cast(pa.float64()).to_numpy()
    return values if np.isfinite(values).all() else np.where(np.isinf(values), np.nan, values)


class DecimalEvidence(NamedTuple):
    """The evidence that the cells of one column give for each decimal separator."""

    point_count: int  # cells that are numbers only under a decimal point
    comma_count: int
    ambiguous_mask: BoolArray  # cells such as 1,837, whose value depends on the separator

    @property
    def decimal_separator(self) -> str | None:
        """The separator that the unambiguous cells use, or None for neither or both."""
        return _get_unanimous_separator(self.point_count, self.comma_count)


def _get_unanimous_separator(point_count: int, comma_count: int) -> str | None:
    return None if bool(point_count) == bool(comma_count) else "." if point_count else ","


def collect_decimal_evidence(numbers: ParsedNumbers) -> DecimalEvidence:
    point_mask, comma_mask = ~np.isnan(numbers.point_values), ~np.isnan(numbers.comma_values)
    ambiguous_mask = point_mask & comma_mask & (numbers.point_values != numbers.comma_values)
    return DecimalEvidence(int((point_mask & ~comma_mask).sum()), int((comma_mask & ~point_mask).sum()), ambiguous_mask)


def infer_file_decimal_separator(column_evidence: list[DecimalEvidence]) -> str | None:
    """Return the only decimal separator that any column has evidence for, or None."""
    return _get_unanimous_separator(
        sum(evidence.point_count for evidence in column_evidence),
        sum(evidence.comma_count for evidence in column_evidence),
    )


def build_decimal_question(
    column_name: str, location: str, cell: str, numbers: ParsedNumbers, row: int
) -> ReadQuestion:
    """Return the `ReadQuestion` for `cell`, whose value depends on the decimal separator."""
    point_text, comma_text = f"{numbers.point_values[row]:.15g}", f"{numbers.comma_values[row]:.15g}"
    return ReadQuestion(
        Question(
            f"In column {quote_text(column_name)}, {quote_text(cell)} on {location} could be {point_text} or "
            f"{comma_text}, and "
            "the other cells do not settle which. Choose the decimal mark.",
            "decimal",
            (
                Choice(".", f"{cell} is {point_text} (decimal point)"),
                Choice(",", f"{cell} is {comma_text} (decimal comma)"),
            ),
        )
    )
