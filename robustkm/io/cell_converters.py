"""Detection and conversion of measurements that are not written as plain numbers."""

import datetime
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from math import nan

import numpy as np
import pyarrow as pa

from robustkm.data import keywords
from robustkm.data.keywords import ParsedColumnName
from robustkm.data.likert_labels import is_non_response
from robustkm.data.months import MONTHS
from robustkm.formats import Format
from robustkm.io.number_parsing import parse_numbers
from robustkm.settings.reading import ColumnKind
from robustkm.utils.arrays import FloatArray

ValueByText = dict[str, float]  # NaN for a missing value; unparsed texts are omitted


@dataclass(frozen=True)
class NonNumericCells:
    """The cells of one column that are not plain numbers, and their context."""

    column_name: ParsedColumnName
    text_counts: dict[str, int]  # occurrences of each text that is not a number
    numbers: FloatArray  # the values of the numeric cells
    decimal_separator: str = "."

    def count_converted_cells(self, converted: ValueByText) -> int:
        return sum(self.text_counts[text] for text in converted)


@dataclass(frozen=True)
class CellConverter:
    """The conversion and the detection test for one `FeatureKind`."""

    convert: Callable[[NonNumericCells], ValueByText]
    is_applicable: Callable[[NonNumericCells, ValueByText], bool]  # called only if most cells were converted
    note_template: str  # {} is replaced by the column names
    display_format: Format | None = None


def detect_column_kind(cells: NonNumericCells) -> ColumnKind | None:
    """Return the first kind whose converter handles most of `cells` and is applicable."""
    for kind, converter in CELL_CONVERTERS.items():
        converted = converter.convert(cells)
        converts_most = 2 * cells.count_converted_cells(converted) > sum(cells.text_counts.values())
        if converts_most and converter.is_applicable(cells, converted):
            return kind
    return None


_NUMBER_PATTERN = r"(\d+(?:[.,]\d+)?)"
_CLOCK_TIME_PATTERN = re.compile(r"([-−])?(?:(\d+) ?(?:days?|d),? )?(?:(\d+):)?(\d+):([0-5]\d(?:[.,]\d+)?)")
_HOURS_AND_MINUTES_PATTERN = re.compile(r"(\d+) ?h ?([0-5]\d)")
_DURATION_WITH_UNITS_PATTERN = re.compile(
    rf"(?:PT?)?(?:{_NUMBER_PATTERN} ?(?:d|D|days?)[, T]*)?(?:{_NUMBER_PATTERN} ?(?:h|H|hrs?|hours?)[, ]*)?"
    rf"(?:{_NUMBER_PATTERN} ?(?:m|M|mins?|minutes?|')[, ]*)?(?:{_NUMBER_PATTERN} ?(?:s|S|secs?|seconds?))?"
)


def _convert_durations(cells: NonNumericCells) -> ValueByText:
    """Convert durations to seconds.

    7:30 is minutes and seconds, unless the column name refers to hours.
    """

    def to_seconds(*parts: str | None) -> float:
        parts_with_units = zip(parts, (86_400, 3600, 60, 1), strict=True)
        return round(
            sum(float(part.replace(",", ".")) * unit_seconds for part, unit_seconds in parts_with_units if part), 6
        )

    in_hours = cells.column_name.has_any(keywords.HOURS)
    converted = {}
    for text in cells.text_counts:
        if match := _CLOCK_TIME_PATTERN.fullmatch(text):
            minus, days, hours, *remaining_parts = match.groups()
            parts = (*remaining_parts, None) if in_hours and not hours else (hours, *remaining_parts)
            converted[text] = to_seconds(days, *parts) * (-1 if minus else 1)
        elif match := _HOURS_AND_MINUTES_PATTERN.fullmatch(text):
            converted[text] = to_seconds(None, *match.groups(), None)
        elif (match := _DURATION_WITH_UNITS_PATTERN.fullmatch(text)) and any(match.groups()):
            converted[text] = to_seconds(*match.groups())
    return converted


def _is_duration_column(cells: NonNumericCells, converted: ValueByText) -> bool:
    """Return whether `converted` are durations, not times of day or a few typing errors."""
    clock_texts = [text for text in converted if ":" in text or _HOURS_AND_MINUTES_PATTERN.fullmatch(text)]
    if not clock_texts:  # "5M" and "100m" are not times, and "45 min" in every cell is a number with a unit.
        units = {re.sub(r"[\d., ]", "", text).removesuffix("s") for text in converted}
        return len(units) > 1 and not len(cells.numbers) and len(converted) > 0.9 * len(cells.text_counts)
    if cells.column_name.has_any(keywords.DURATION | keywords.HOURS):
        return True
    is_mostly_plain_numbers = 4 * cells.count_converted_cells(converted) < len(cells.numbers)
    if cells.column_name.has_any(keywords.TIME_OF_DAY) or is_mostly_plain_numbers:
        return False
    leading_fields = [int(re.findall(r"\d+", text)[0]) for text in clock_texts]
    return max(leading_fields) > 24 or bool(np.quantile(leading_fields, 0.75) < 7) or len(clock_texts) < len(converted)


_LETTER_PATTERN = r"[^\W\d_]"
_LABELLED_NUMBER_PATTERN = re.compile(
    rf"[(\[]?([-+]?\d{{1,3}})(?: ?[-–—:=.)\]] ?| \(| )({_LETTER_PATTERN}.*)"
    rf"|({_LETTER_PATTERN}.*?) ?[(\[=:]([-+]?\d{{1,3}})[)\]]?|({_LETTER_PATTERN}.*) [-–] (\d{{1,3}})"
)


def _convert_labelled_numbers(cells: NonNumericCells) -> ValueByText:
    converted = {}
    for text in cells.text_counts:
        if is_non_response(text):
            converted[text] = nan
        elif len(text) < 200 and (match := _LABELLED_NUMBER_PATTERN.fullmatch(text)):
            number, label = match[1] or match[4] or match[6], match[2] or match[3] or match[5]
            converted[text] = nan if is_non_response(label.rstrip(")")) else float(number)
    return converted


def _is_labelled_scale(cells: NonNumericCells, converted: ValueByText) -> bool:
    """Return whether `converted` are the labelled levels of a rating scale.

    Counter-examples are the category "1 - Male", "3 Mill Lane" and "2 to 5 years".
    """
    scores = {text: value for text, value in converted.items() if not np.isnan(value)}
    if (
        not scores
        or len(scores) > 30
        or cells.column_name.has_any(keywords.CATEGORY_NOUNS | keywords.STANDALONE_CATEGORY_NOUNS)
    ):
        return False
    levels = np.union1d(cells.numbers, list(scores.values()))
    scale_levels = levels[(levels > -6) & (levels <= 10)]
    has_distinct_scores = len(set(scores.values())) >= len(scores) / 2
    is_dense = len(scale_levels) >= max(3, len(levels) - 3) and len(scale_levels) > float(np.ptp(scale_levels)) / 3
    has_ranges = any(re.search(r"\d (to|-|bis|à) \d", text) for text in scores)
    return has_distinct_scores and is_dense and not has_ranges and bool((levels % 1 == 0).all())


_CENSORED_VALUE_PATTERN = re.compile(r"(?:([<≤])=?|[>≥]=?) ?(.+)|(.+)\+")
_BELOW_LIMIT_PATTERN = re.compile(r"(?i)< ?[a-z.]{2,6}|lo[dqr]|m?dl|lloq|bdl|bl[dq]|bql|not detected|below \w+.*")
NOT_DETECTED_PATTERN = re.compile(r"(?i)n\.? ?[dn]\.?")  # also means "no data", so it is not evidence


def _convert_censored_values(cells: NonNumericCells) -> ValueByText:
    """Convert "<x" to x / 2, as is standard in laboratories, and ">x" to x."""
    bound_matches = [match for text in cells.text_counts if (match := _CENSORED_VALUE_PATTERN.fullmatch(text))]
    limits = parse_numbers(pa.array([match[2] or match[3] for match in bound_matches], pa.string()))
    values = limits.resolve_values(cells.decimal_separator) / np.where(limits.percent_mask, 100, 1)
    valid_bounds = [pair for pair in zip(bound_matches, values.tolist(), strict=True) if not np.isnan(pair[1])]
    converted = {match[0]: value / 2 if match[1] else value for match, value in valid_bounds}
    limit_candidates = np.r_[cells.numbers[cells.numbers > 0], [value for match, value in valid_bounds if match[1]]]
    for text in cells.text_counts:
        if len(limit_candidates) and (_BELOW_LIMIT_PATTERN.fullmatch(text) or NOT_DETECTED_PATTERN.fullmatch(text)):
            converted[text] = float(limit_candidates.min()) / 2
    return converted


def _is_censored_column(cells: NonNumericCells, converted: ValueByText) -> bool:
    """Return whether `converted` are censored values among measured values.

    "<30" and ">30" without any measured value are categories.
    """
    has_evidence = any(not NOT_DETECTED_PATTERN.fullmatch(text) for text in converted)
    is_left_censored = all(text[0] in "<≤" for text in converted)
    return has_evidence and len(np.unique(cells.numbers)) >= 2 - is_left_censored


_DEGREES_PATTERN = re.compile(
    rf"([-NSEW])? ?{_NUMBER_PATTERN} ?[°º]?(?: ?{_NUMBER_PATTERN} ?['′’])?"
    rf"(?: ?{_NUMBER_PATTERN} ?(?:[\"″”]|''))? ?([NSEW])?"
)


def _convert_degrees(cells: NonNumericCells) -> ValueByText:
    converted = {}
    for text in cells.text_counts:
        if match := _DEGREES_PATTERN.fullmatch(text):
            parts = [float((part or "0").replace(",", ".")) for part in match.groups()[1:4]]
            sign = -1 if {match[1], match[5]} & {"-", "S", "W"} else 1
            converted[text] = sign * (parts[0] + parts[1] / 60 + parts[2] / 3600)
    return converted


def _is_degrees_column(cells: NonNumericCells, converted: ValueByText) -> bool:
    return all(re.search("[°º]", text) for text in converted) or cells.column_name.coordinate_axis is not None


_FULL_DATE_PATTERN = re.compile(r"(\d{4})-(\d\d)-(\d\d)|(\d\d)\.(\d\d)\.(\d{4})")
_SHORT_DATE_PATTERN = re.compile(rf"(\d\d?)[-. ]+({_LETTER_PATTERN}{{3}})\.?|({_LETTER_PATTERN}{{3}})[-. ]+(\d\d)")


def _convert_mangled_dates(cells: NonNumericCells) -> ValueByText:
    """Recover the numbers that a spreadsheet converted to dates.

    With a decimal comma locale, it reads 4.1 as 4 January and 4.25 as April 2025.
    """
    dates, converted = {}, {}
    for text in cells.text_counts:
        if match := _FULL_DATE_PATTERN.fullmatch(text):
            dates[text] = [*map(int, match.group(1, 2, 3) if match[1] else match.group(6, 5, 4))]
        elif match := _SHORT_DATE_PATTERN.fullmatch(text):
            month_name = (match[2] or match[3]).lower()
            matches = (
                number for number, month in enumerate(MONTHS, 1) if re.match(month.spreadsheet_pattern, month_name)
            )
            if month := next(matches, 0):
                converted[text] = float(f"{match[1]}.{month}" if match[1] else f"{month}.{match[4]}")
    year_counts = Counter(year for year, _, day in dates.values() if day > 1)
    entry_year = max(year_counts, key=year_counts.__getitem__, default=datetime.date.today().year)
    for text, (year, month, day) in dates.items():
        converted[text] = float(f"{day}.{month}" if year == entry_year else f"{month}.{year % 100:02}")
    return converted


def _is_mangled_number_column(cells: NonNumericCells, converted: ValueByText) -> bool:
    """Return whether the dates in `cells` were originally numbers.

    If the numeric cells are years or serial day numbers, the column really holds dates.
    """
    small_numbers = cells.numbers[(cells.numbers > 0) & (cells.numbers < 1500)]
    return len(small_numbers) > len(cells.numbers) / 2 and not cells.column_name.has_any(keywords.DATE)


CELL_CONVERTERS: dict[ColumnKind, CellConverter] = {
    "duration": CellConverter(
        _convert_durations,
        _is_duration_column,
        "Read {} as durations; 7:30 is minutes and seconds unless the name says hours.",
        Format("duration"),
    ),
    "limit": CellConverter(
        _convert_censored_values,
        _is_censored_column,
        "In {}, a value below a limit was read as half of that limit, and one above a limit as the limit.",
    ),
    "degrees": CellConverter(
        _convert_degrees, _is_degrees_column, "Read {} as degrees.", Format("degrees", suffix="°")
    ),
    "day.month": CellConverter(
        _convert_mangled_dates, _is_mangled_number_column, "Turned the dates in {} back into numbers."
    ),
    "labelled": CellConverter(
        _convert_labelled_numbers,
        _is_labelled_scale,
        "Took the labels off the numbered answers in {}.",
        Format("score"),
    ),
}
