"""Rewriting of a numeric cell's text with another value, in the same notation."""

import math
import re
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from robustkm.io.number_abbreviations import has_abbreviated_number
from robustkm.io.number_affixes import MINUS_SIGNS, parse_affixes

_CELL_PATTERN = re.compile(r"(\D*?)([.,]?\d(?:[\d.,'’\s]*\d)?(?:[eE][-+]?\d+)?)(\D*|.m[23])")
_SIGN_PATTERN = re.compile(rf"(?<![.,])[{MINUS_SIGNS}+()]")  # the dash in "12,-" is not a sign


class NumberStyle(NamedTuple):
    """How a column writes the digits of its numbers."""

    decimal_separator: str
    group_separator: str
    min_decimals: int


def infer_number_style(texts: Iterable[str], decimal_separator: str) -> NumberStyle:
    """Return the style of the cells `texts`: their usual thousands separator and their fixed decimals."""
    digit_parts = [match[2].partition(decimal_separator) for text in texts if (match := _CELL_PATTERN.fullmatch(text))]
    groupings = [match[1] or "" for whole, _, _ in digit_parts if (match := re.fullmatch(r".*\d(\D)?\d{3}", whole))]
    # A column has a fixed number of decimals if it pads with zeros, as in 12.50.
    padded_counts = [len(fraction) for _, _, fraction in digit_parts if fraction.isdigit() and fraction.endswith("0")]
    return NumberStyle(
        decimal_separator,
        max(sorted(set(groupings)), key=groupings.count, default=""),
        min(padded_counts, default=0),
    )


def rewrite_number(text: str, old_value: float, new_value: float, style: NumberStyle) -> str:
    """Return `new_value` with the currency, unit, percent sign or magnitude suffix of `text`.

    `text` was read as `old_value`. If it is not a number with such affixes, as "<0.01" is not, the result has none.
    """
    match = _CELL_PATTERN.fullmatch(text)
    if not match or not (parse_affixes(f"{match[1]}\0{match[3]}") or has_abbreviated_number([text])):
        return f"{'-' if new_value < 0 else ''}{_format_digits(abs(new_value), style)}"
    prefix, digits, suffix = match.groups()
    if (old_value < 0) != (new_value < 0):
        prefix, suffix = _SIGN_PATTERN.sub("", prefix), _SIGN_PATTERN.sub("", suffix)
        prefix = f"-{prefix}" if new_value < 0 else prefix
    magnitude = abs(new_value)
    if exponent := _find_exponent(digits, old_value, style) if old_value else 2 * ("%" in text):
        magnitude = float(f"{magnitude * 10.0**exponent:.15g}")
    return f"{prefix}{_format_digits(magnitude, style)}{suffix}"


def _find_exponent(digits: str, value: float, style: NumberStyle) -> int:
    """Return the power of ten from `value` to the number that `digits` shows, such as 2 for a percentage."""
    whole, _, fraction = digits.partition(style.decimal_separator)
    if re.search("[eE]", digits) or re.search(r"[.,](?!\d{2,3}[.,]|\d{3}$)|^0?[.,]", whole):
        return 0  # scientific notation, or a decimal separator that the rest of the column does not use
    shown_value = float(".".join(re.sub(r"\D", "", part) for part in (whole, fraction)))
    return round(math.log10(shown_value / abs(value))) if shown_value else 0


def _format_digits(magnitude: float, style: NumberStyle) -> str:
    whole, _, fraction = np.format_float_positional(magnitude).partition(".")
    fraction = fraction.ljust(style.min_decimals, "0")
    if len(fraction) == 3 != style.min_decimals and 1 <= magnitude < 1000:
        fraction += "0"  # 1.837 could be read as 1837
    whole = f"{int(whole):,}".replace(",", style.group_separator)
    return f"{whole}{style.decimal_separator}{fraction}" if fraction else whole
