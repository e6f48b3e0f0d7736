"""Number formatting for display, and truncation and escaping of user-supplied text."""

import html
import math
import re

import numpy as np
import pandas as pd

from robustkm.analysis.cluster_summary import SummaryLine
from robustkm.analysis.run import Run
from robustkm.data.table import Table
from robustkm.features import Column
from robustkm.formats import Format
from robustkm.profiling.roles import get_column_format
from robustkm.utils.arrays import FloatArray

_SURVEY_ITEM_PATTERN = re.compile(r".{20,}? (?:\[([^\[\]]{5,})\]|- (.{5,}))")

_STATISTIC_DIGITS = 3

PREVIEW_ROUNDING_NOTE = "Long decimals are rounded here only."
_MAX_ENTERED_DECIMALS = 4  # a column with more decimals is assumed to be computed
_PREVIEW_DIGITS, _MIN_PREVIEW_DECIMALS = 4, 2


def format_number(value: float, digits: int = 4) -> str:
    """Format `value` to about `digits` significant digits, with thousands separators.

    The integer part is never rounded.
    """
    return format_value(Format(), value, digits)


def format_value(number_format: Format, value: float, digits: int = 4, keep_trailing_zeros: bool = False) -> str:
    """Format `value` like `format_number`, but in `number_format`: "41.3%", "$1,200", "1997".

    Every page formats its numbers with this function. With `keep_trailing_zeros`, a value that was rounded keeps its
    trailing zeros: 20.03 gives "20.0", but 20 gives "20".
    """
    value = float(value)
    magnitude = abs(value) * (100 if number_format.kind in ("percent", "yes-no") else 1)
    if not magnitude or not math.isfinite(magnitude):
        return number_format.format_value(value, 0)
    if digits <= 4 and (abbreviation := number_format.format_abbreviated(value)):
        return abbreviation
    if not 1e-5 <= magnitude < 1e15:
        return f"{number_format.prefix}{value:.{digits}g}{number_format.suffix}"
    decimals = max(0, digits - 1 - math.floor(math.log10(magnitude)))
    if not keep_trailing_zeros or math.isclose(magnitude, round(magnitude, decimals)):
        decimals = len(f"{magnitude:.{decimals}f}".partition(".")[2].rstrip("0"))
    is_currency = (
        number_format.decimals == 2
        and number_format.kind == "number"
        and (number_format.prefix or number_format.suffix)
    )
    return number_format.format_value(value, 2 if is_currency and decimals == 1 else decimals)


def format_feature_value(column: Column, value: float, digits: int = 4) -> str:
    """Format a feature matrix `value` in the original units of `column`, or as its category."""
    if column.categories is not None:
        return column.categories[int(value)] if value >= 0 else "(unknown)"
    if column.format.kind == "yes-no" and value in (0, 1):
        return "yes" if value else "no"
    original_value = float(column.inverse_transform(np.asarray(value)))
    if column.log_transform and abs(original_value) < 1e-9 * column.log_transform.shift:
        # Inverting the log transform leaves 0 inexact.
        original_value = 0.0
    return format_value(column.format, original_value, digits)


def format_distinct_pair(column: Column, first: float, second: float) -> tuple[str, str]:
    """Format `first` and `second` with enough digits (up to 9) to show that they differ."""
    for digits in (4, 6, 9):
        texts = format_feature_value(column, first, digits), format_feature_value(column, second, digits)
        if texts[0] != texts[1]:
            break
    return texts


def format_reference_value(column: Column, reference: float, value: float) -> str:
    """Format `reference` to three digits, or to as many as show its difference from `value`."""
    reference, value = column.inverse_transform(np.array([reference, value])).tolist()
    difference = abs(value - reference) or abs(reference)
    if not 1e-9 * difference < abs(reference) < math.inf:  # inverting the log transform leaves 0 inexact
        return format_value(column.format, 0.0 if math.isfinite(reference) else reference)
    decimals = 2 - math.floor(math.log10(min(difference, abs(reference))))
    return format_value(column.format, round(reference, decimals), 10)


def truncate_text(text: str, max_length: int = 40) -> str:
    """Truncate `text` to `max_length` characters, including an ellipsis.

    Survey tools prefix many column names with the same question, so such a name keeps the item and loses the prefix.
    """
    if len(text) <= max_length:
        return text
    if match := _SURVEY_ITEM_PATTERN.fullmatch(text[:1000]):
        return f"…{truncate_text(match[1] or match[2], max_length - 1)}"
    return f"{text[: max_length - 1]}…"


def quote_survey_question(name: str) -> str:
    """Quote `name` if it is a survey question, so that it can be embedded in a sentence."""
    if "?" not in name:
        return name
    match = _SURVEY_ITEM_PATTERN.fullmatch(name[:1000])
    return f"“{match[1] or match[2] if match else name}”"


def escape_markdown(text: str) -> str:
    """Escape `text` for Streamlit elements that parse Markdown: labels, alerts, captions, help.

    Backslashes disable the markup. Links, emoji, icons and arrows are detected after unescaping, so an invisible word
    joiner (U+2060) is inserted to break those patterns.
    """
    with_joiners = re.sub(r"(:(?=\S)|@|www(?=\.)|[-<>~](?=[->=]))", "\\1\u2060", text, flags=re.I)
    return re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", " ".join(with_joiners.split()))


def escape_plotly_text(text: str) -> str:
    """Escape `text` for Plotly titles, names, tick labels, hover text and templates."""
    return html.escape(text, quote=False).replace("%", "&#37;").replace("$", "&#36;")


def format_percent(fraction: float) -> str:
    """Format `fraction` as a rounded percentage that is "0%" or "100%" only when exact."""
    if 0 < fraction < 0.001:
        return "under 0.1%"
    if 0.999 < fraction < 1:
        return "over 99.9%"
    return f"{fraction:.1%}" if 0 < fraction < 0.01 or 0.99 < fraction < 1 else f"{fraction:.0%}"


def format_comparable_values(number_format: Format, values: FloatArray) -> list[str]:
    """Format `values` of one column to three significant digits, or more if they are close.

    Latitudes, for example, differ only in later digits.
    """
    finite_values, digits = values[np.isfinite(values)], _STATISTIC_DIGITS
    if value_range := np.ptp(finite_values) if len(finite_values) else 0:
        digits = int(
            np.clip(np.log10(np.abs(finite_values).max() / value_range) + _STATISTIC_DIGITS, _STATISTIC_DIGITS, 10)
        )
    # The mean of values that cancel out is zero up to rounding error.
    values = np.where(np.abs(values) < 1e-12 * value_range, 0, values)
    return [format_value(number_format, value, digits, keep_trailing_zeros=True) for value in values.tolist()]


def format_in_original_units(column: Column, values: FloatArray) -> list[str]:
    """Format feature matrix `values` of `column` in original units, with a common precision."""
    return format_comparable_values(column.format, column.inverse_transform(values))


def format_run_statistic(run: Run, line: SummaryLine) -> list[str]:
    """Apply `format_statistic` to `line` with the table of `run`."""
    return format_statistic(run.table, line)


def format_statistic(table: Table, line: SummaryLine) -> list[str]:
    """Format each value of a cluster summary `line` in its column's format; NaN gives a dash."""
    if line.statistic == "rows":
        return [f"{count:,.0f}" for count in line.values]
    if line.is_fraction:
        return ["–" if np.isnan(fraction) else format_percent(fraction) for fraction in line.values.tolist()]
    return format_comparable_values(get_column_format(table, line.column), line.values)


def get_statistic_label(line: SummaryLine) -> str:
    """Return the label that follows the column name of `line`: its category or its statistic."""
    return line.statistic if line.category is None else line.category


def has_long_decimals(cells: pd.Series) -> bool:
    """Return whether `cells` holds floats with more than `_MAX_ENTERED_DECIMALS` decimals.

    Previews round such columns. Exported files keep every digit.
    """
    if not pd.api.types.is_float_dtype(cells):
        return False
    values = cells.dropna().to_numpy(float)
    values = values[np.abs(values) < 1e15]
    return not np.allclose(values, values.round(_MAX_ENTERED_DECIMALS), rtol=1e-13, atol=0)


def round_for_preview(value: float) -> float:
    """Round `value` to four significant digits, but keep at least two decimals."""
    if not value or not math.isfinite(value):
        return value
    return round(value, max(_MIN_PREVIEW_DECIMALS, _PREVIEW_DIGITS - 1 - math.floor(math.log10(abs(value)))))
