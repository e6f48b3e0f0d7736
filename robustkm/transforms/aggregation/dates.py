"""Parsing of date columns to day numbers, and periods for filtering transactions."""

import re
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from robustkm.data.months import translate_month_name
from robustkm.data.statistics import is_numeric, to_float_array
from robustkm.data.table import Choice, Question, ReadQuestion, Table, TableOrigin
from robustkm.errors import InputError
from robustkm.settings.reading import DateOrder
from robustkm.utils.arrays import FloatArray

_TIME_SUFFIX_PATTERN = r"[T ,]+\d\d?:\d\d.*$"
_NUMERIC_DATE_PATTERN = r"^(\d\d?)([-/.])(\d\d?)[-/.](\d{4}|\d\d)$"
_WEEKDAY_PREFIX_PATTERN = r"^[^\W\d_]+(?:-feira)?\.?,? (?:den )?(?=\d\d?(?:\.|er|º)?[ -]\D|\d+[-/.]\d+[-/.])"
_DATE_LIKE_PATTERN = r"\d[-/.]\d\d?[-/.]\d|^\d{4}[-/]\d\d?$|[^\W\d_]{3}\.?[-/ ,]+\d.*\d|\d ?[年년]|^\d{4}[- ]?Q\d"
_UNIX_EPOCH_SERIAL = 25_569

_MAX_LENGTH_RATIO = 1.2  # Lengths within this ratio are comparable, as February and March are.
_ISO_DATE_PATTERN = r"\d{4}-\d\d-\d\d"
_MONTHS_PER_FREQUENCY = {"Y": 12, "Q": 3, "M": 1}


def is_date_column(cells: pd.Series) -> bool:
    """Return whether most of the text in `cells` can be parsed as dates."""
    sample = cells.dropna().astype("str").iloc[:: 1 + len(cells) // 100]
    if 2 * sum(bool(re.search(_DATE_LIKE_PATTERN, text[:80])) for text in sample) <= len(sample):
        return False
    return bool(np.isnan(parse_day_numbers(sample, "dmy")[0]).mean() < 0.5)


def parse_day_numbers(cells: pd.Series, date_order: DateOrder | None) -> tuple[FloatArray, DateOrder | None]:
    """Return the days since 1970-01-01 (NaN if unparsable) and the date order that was used.

    The order is "dmy" or "mdy", or None if it does not matter. `date_order` applies only if `cells` do not determine
    it.
    """
    if is_numeric(cells):
        return _parse_numeric_dates(to_float_array(cells)), None
    if cells.iloc[:1000].str.match(r"\d{4}-\d\d-\d\d.").all():  # Drop the times, which would make every value distinct.
        cells = cells.str.slice(0, 10)
    value_indices, distinct_values = pd.factorize(cells)
    dates = pd.Series(distinct_values).str.replace(_TIME_SUFFIX_PATTERN, "", regex=True)
    date_indices, dates = pd.factorize(dates)
    dates = dates.map(lambda text: translate_month_name(re.sub(_WEEKDAY_PREFIX_PATTERN, "", text)))
    date_order = _resolve_date_order(str(cells.name), pd.Series(dates), date_order)
    year_first = dates.str.match(r"\d{4}")
    days = np.where(year_first, _parse_date_strings(dates, False), _parse_date_strings(dates, date_order == "dmy"))
    return np.r_[days[date_indices], np.nan][value_indices], date_order


def _parse_date_strings(dates: pd.Index, day_first: bool, date_format: str = "mixed") -> FloatArray:
    timestamps = pd.to_datetime(dates, format=date_format, dayfirst=day_first, errors="coerce", utc=True)
    days = np.floor((timestamps - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(days=1)).to_numpy()
    return np.where(timestamps.year > 1800, days, np.nan)


def _resolve_date_order(name: str, dates: pd.Series, requested: DateOrder | None) -> DateOrder | None:
    """Return the order of day and month in `dates`. Raise `ReadQuestion` if it is ambiguous."""
    parts = dates.str.extract(_NUMERIC_DATE_PATTERN).dropna()
    first, second = parts[0].astype(int), parts[2].astype(int)
    if (first == second).all():
        return None
    if (first > 12).any() != (second > 12).any():
        return "dmy" if (first > 12).any() else "mdy"
    if requested or (parts[1] == ".").all():
        return requested or "dmy"
    example = dates[(first != second).idxmax()]
    text = f'In column "{name}", "{example}" could have the day or the month first. Say which.'
    choices = Choice("dmy", "Day first"), Choice("mdy", "Month first")
    raise ReadQuestion(Question(text, "date_order", choices))


def _parse_numeric_dates(values: FloatArray) -> FloatArray:
    """Return day numbers for 20240131, 202401, Unix time (s or ms) or spreadsheet serials."""
    median = pd.Series(values).median()
    if 19_000_101 <= median <= 21_001_231 or 190_001 <= median <= 210_012:
        value_indices, distinct_values = pd.factorize(values)
        texts = pd.Index([f"{value:.0f}" for value in distinct_values])
        return np.r_[_parse_date_strings(texts, False, "%Y%m%d" if median > 1e6 else "%Y%m"), np.nan][value_indices]
    if median > 1e8:
        days = np.floor(values / (86_400_000 if median > 1e11 else 86_400))
    else:
        days = np.floor(values) - _UNIX_EPOCH_SERIAL
    return np.where(abs(days) < 100_000, days, np.nan)


@dataclass(frozen=True)
class Period:
    """An inclusive range of days, counted from 1970-01-01."""

    first_day: int
    last_day: int

    @staticmethod
    def from_text(text: str) -> Period:
        """Parse a year, a quarter, a month or a range of dates. Raise `InputError` otherwise."""
        normalised = "".join(text.upper().split())
        try:
            if re.fullmatch(r"\d{4}(-?Q[1-4]|-\d\d)?", normalised):
                return _from_calendar_period(pd.Period(normalised))
            if match := re.fullmatch(rf"({_ISO_DATE_PATTERN})(?:\.\.|TO)({_ISO_DATE_PATTERN})", normalised):
                return Period(*sorted(int(np.datetime64(date).astype(int)) for date in match.groups()))
        except ValueError:  # such as month 13
            pass
        raise InputError(
            f"“{text}” is not a period. Write a quarter as 2024-Q1, a month as 2024-03, a year "
            "as 2024, or the first and last day as 2024-01-15..2024-04-14."
        )

    @staticmethod
    def from_day_numbers(days: FloatArray) -> Period:
        """Return the shortest period that contains all of `days`, ignoring NaN."""
        return Period(int(np.nanmin(days)), int(np.nanmax(days)))

    @property
    def day_count(self) -> int:
        return max(self.last_day - self.first_day + 1, 0)

    def __str__(self) -> str:
        """Return the period in a form that `from_text` parses."""
        if calendar := self._to_calendar_period():
            return str(calendar).replace("Q", "-Q")
        return f"{_format_iso_date(self.first_day)}..{_format_iso_date(self.last_day)}"

    @property
    def label(self) -> str:
        """The period as it is written in a sentence."""
        return str(self).replace("..", " to ")

    def shift_by(self, steps: int) -> Period:
        """Return the period `steps` periods later.

        A calendar year, quarter or month maps to another one, even if the lengths differ.
        """
        if calendar := self._to_calendar_period():
            return _from_calendar_period(calendar + steps)
        return Period(self.first_day + steps * self.day_count, self.last_day + steps * self.day_count)

    def intersect_with(self, other: Period) -> Period:
        """Return the days that are in both this period and `other`."""
        return Period(max(self.first_day, other.first_day), min(self.last_day, other.last_day))

    def take_last_days(self, day_count: int) -> Period:
        """Return the period of `day_count` days that ends on this period's last day."""
        return Period(self.last_day - day_count + 1, self.last_day)

    def list_calendar_periods(self) -> list[Period]:
        """Return the years, quarters and months that this period covers fully or nearly."""
        ranges = (
            pd.period_range(_format_iso_date(self.first_day), _format_iso_date(self.last_day), freq=frequency)
            for frequency in _MONTHS_PER_FREQUENCY
        )
        periods = (_from_calendar_period(period) for period_range in ranges for period in period_range)
        return [
            period
            for period in periods
            if are_lengths_comparable(period.intersect_with(self).day_count, period.day_count)
        ]

    def _to_calendar_period(self) -> pd.Period | None:
        candidates = (pd.Period(_format_iso_date(self.first_day), freq) for freq in _MONTHS_PER_FREQUENCY)
        return next((candidate for candidate in candidates if _from_calendar_period(candidate) == self), None)


def are_lengths_comparable(day_count: int, other_day_count: int) -> bool:
    """Return whether counts and totals over periods of these two lengths can be compared."""
    return max(day_count, other_day_count) <= _MAX_LENGTH_RATIO * min(day_count, other_day_count)


def get_table_period(table: Table) -> Period | None:
    """Return the period that an aggregated `table` represents, or None if it has no dates."""
    if not (span := get_full_period(table)):
        return None
    return Period.from_text(table.options.period) if table.options.period else span


def get_full_period(table: Table) -> Period | None:
    """Return the period from the first to the last transaction, ignoring any period filter."""
    return Period(*table.aggregation.date_range) if table.aggregation and table.aggregation.date_range else None


def filter_rows_by_period(table: Table, dates: FloatArray, period: Period) -> Table:
    """Return the rows of `table` with `dates` in `period`. Raise `InputError` if there are none."""
    rows = np.flatnonzero((dates >= period.first_day) & (dates <= period.last_day))
    if not len(rows):
        raise InputError(f"No row falls in {period.label}. The log covers {Period.from_day_numbers(dates).label}.")

    def select_rows(frame: pd.DataFrame) -> pd.DataFrame:
        return frame.iloc[rows].reset_index(drop=True)

    frame = select_rows(table.frame)
    origin = TableOrigin(frame, table.lines()[rows], lambda: select_rows(table.cells()))
    return replace(table, frame=frame, origin=origin)


def _format_iso_date(day: int) -> str:
    return str(np.datetime64(day, "D"))


def _from_calendar_period(calendar_period: pd.Period) -> Period:
    return Period(calendar_period.asfreq("D", "start").ordinal, calendar_period.asfreq("D", "end").ordinal)
