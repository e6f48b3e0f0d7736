"""Sentences that say what seems wrong with a cell."""

import math
import re
from collections.abc import Callable
from dataclasses import replace

from robustkm.features import Features
from robustkm.formats import Format
from robustkm.suspects import CAUSES, SuspectCells
from robustkm.utils.arrays import IntArray

# For each quantity: the name and size of each unit, by its symbol.
_UNITS = (
    {"mm": ("millimetres", 0.001), "cm": ("centimetres", 0.01), "m": ("metres", 1.0), "km": ("kilometres", 1000.0)}
    | {"in": ("inches", 0.0254), "ft": ("feet", 0.3048), "mi": ("miles", 1609.0)},
    {"mg": ("milligrams", 0.001), "g": ("grams", 1.0), "kg": ("kilograms", 1000.0), "lb": ("pounds", 453.6)},
    {"ml": ("millilitres", 0.001), "l": ("litres", 1.0)},
    {"s": ("seconds", 1.0), "min": ("minutes", 60.0), "h": ("hours", 3600.0)},
)
_HUMAN_HEIGHTS_CM = 120, 220  # a column called "height" states no unit, but such values are surely centimetres


def describe_suspect_cell(suspects: SuspectCells, entry: int, get_label: Callable[[str], str] = str) -> str:
    """Return what seems wrong with the cell at index `entry`, ending in a question or a full stop.

    `get_label` converts a column's name to its display name.
    """
    column = int(suspects.columns[entry])
    name, value, suggestion = suspects.column_names[column], suspects.values[entry], suspects.suggestions[entry]
    is_doubtful = not suspects.likely_error_mask[entry]
    subject = f"{get_label(name)} {format_cell_value(suspects, column, value)}"
    expected_text = f"About {format_cell_value(suspects, column, suspects.expected[entry], 3)} was expected."
    match CAUSES[suspects.causes[entry]]:
        case "slipped decimal point":
            finding = "seems to have a slipped decimal point"
        case "another unit":
            unit = _name_unit(f"{name} {_get_format(suspects, column).suffix}", value, suggestion)
            finding = f"looks like {unit or 'another unit'}"
        case "wrong sign":
            finding = "seems to have the wrong sign"
        case "swapped columns":
            finding = f"seems swapped with {get_label(suspects.column_names[suspects.partner_columns[entry]])}"
        case "mistyped digits":
            finding = "seems to have mistyped digits"
        case "placeholder":
            return f"{subject} looks like a placeholder for a missing value."
        case _:
            side = "high" if value > suspects.expected[entry] else "low"
            finding = f"is {'unusually' if is_doubtful else 'far too'} {side}"
    if math.isnan(suggestion):
        return f"{subject} {finding}. {expected_text}"
    return f"{subject} {finding}. Did you mean {format_cell_value(suspects, column, suggestion)}?"


def describe_error_rows(features: Features, rows: IntArray) -> list[str]:
    """Return the reason, without a final full stop, for each of `rows`, which have likely errors."""
    assert features.suspects, "features.suspects is None: no row has a likely error"
    entries = features.suspects.find_top_entries(features.rows[rows]).tolist()
    return [f"Likely error: {describe_suspect_cell(features.suspects, entry).removesuffix('.')}" for entry in entries]


def format_cell_value(suspects: SuspectCells, column: int, value: float, digits: int = 12) -> str:
    """Return `value` in the format of `column`, with up to `digits` significant digits and its whole part in full."""
    if math.isfinite(value) and abs(value) < 10**digits:
        value = float(f"{value:.{digits}g}")
    elif math.isfinite(value):
        value = round(value)
    return replace(_get_format(suspects, column), decimals=None, scales=()).format_value(value)


def _get_format(suspects: SuspectCells, column: int) -> Format:
    return suspects.formats[column] if suspects.formats else Format()


def _name_unit(heading: str, value: float, suggestion: float) -> str:
    """Return the unit that `value` is in, if `suggestion` is in a unit that ends `heading`; or else an empty string."""
    last_word = ["", *re.findall(r"[a-z]+", heading.lower())][-1].replace("lbs", "lb")
    if last_word == "height" and _HUMAN_HEIGHTS_CM[0] <= suggestion <= _HUMAN_HEIGHTS_CM[1]:
        last_word = "cm"
    for units in _UNITS:
        if last_word in units:
            size = units[last_word][1] * suggestion / value
            return next((name for name, unit_size in units.values() if math.isclose(size, unit_size, rel_tol=0.03)), "")
    return ""
