"""Display formats of numeric columns, as found in the input file."""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

from robustkm.utils.arrays import FloatArray

SECONDS_PER_DAY = 86_400
_MAX_EXCEL_SECOND_DECIMALS = 3


class MagnitudeFormat(NamedTuple):
    """An abbreviated format for large numbers, such as $2.1M."""

    divisor: int
    prefix: str
    suffix: str
    decimals: int


@dataclass(frozen=True)
class Format:
    """The display format of a numeric column.

    Values are as a table stores them: percentages as fractions, durations in seconds and "no" as 0.
    """

    kind: Literal["number", "percent", "duration", "year", "yes-no", "score", "degrees"] = "number"
    prefix: str = ""  # "$"
    suffix: str = ""  # " kg"
    decimals: int | None = None  # as displayed, so 1 for 41.3%; None if the file does not specify it
    pattern: str | int | None = None  # a workbook's custom format code, or the ID of a built-in one
    scales: tuple[MagnitudeFormat, ...] = ()  # in ascending order; the fields above apply to unabbreviated numbers

    @property
    def is_additive(self) -> bool:
        """Whether a sum of the values is meaningful."""
        return self.kind in ("number", "duration")

    def format_value(self, value: float, decimals: int | None = None) -> str:
        """Return `value` as text such as "41.3%", "$1,200", "1997" or "0:18:48".

        The mean of a yes/no column is formatted as a percentage.
        """
        if not math.isfinite(value):
            return "–"
        if decimals is None and (abbreviation := self.format_abbreviated(value)):
            return abbreviation
        decimals = self.decimals if decimals is None else decimals
        magnitude, suffix = abs(value), self.suffix
        if self.kind in ("percent", "yes-no"):
            magnitude, suffix = 100 * magnitude, "%"
        if self.kind == "duration":
            digits = _format_duration(magnitude, decimals or 0)
        else:
            precision_spec = ".12g" if decimals is None else f".{decimals}f"
            digits = format(magnitude, precision_spec if self.kind == "year" else f",{precision_spec}")
        suffix = " day" if (digits, suffix) == ("1", " days") else suffix
        return f"{'−' if value < 0 and digits.strip('0.:') else ''}{self.prefix}{digits}{suffix}"

    def format_abbreviated(self, value: float) -> str | None:
        """Return `value` as text such as "$2.1M", with at least two significant digits.

        Return None if no entry of `scales` applies to `value`.
        """
        magnitude = abs(value)
        if not self.scales or not max(1000, self.scales[0].divisor / 100) <= magnitude < 1e15:
            return None
        scale = max((candidate for candidate in self.scales if candidate.divisor <= magnitude), default=self.scales[0])
        decimals = max(scale.decimals, 1 - math.floor(math.log10(magnitude / scale.divisor)))
        return Format("number", scale.prefix, scale.suffix).format_value(value / scale.divisor, decimals)

    @property
    def excel_format(self) -> str | int | None:
        """The Excel number format that displays the values of `to_excel` in the same way."""
        decimal_pattern = "." + "0" * self.decimals if self.decimals else ""
        if self.kind == "duration":
            return f"[h]:mm:ss{decimal_pattern[: 1 + _MAX_EXCEL_SECOND_DECIMALS]}"
        if self.pattern:
            return self.pattern
        if self.kind == "percent":
            return f"0{decimal_pattern}%"
        quoted_prefix, quoted_suffix = (f'"{text}"' if text else "" for text in (self.prefix, self.suffix))
        return f"{quoted_prefix}#,##0{decimal_pattern}{quoted_suffix}" if quoted_prefix or quoted_suffix else None

    def to_excel(self, values: FloatArray) -> FloatArray:
        """Return `values` in Excel's units, in which a duration is a number of days."""
        return values / SECONDS_PER_DAY if self.kind == "duration" else values


def _format_duration(seconds: float, decimals: int) -> str:
    minutes, remaining_seconds = divmod(round(seconds, decimals), 60)
    width = 3 + decimals if decimals else 2
    return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{remaining_seconds:0{width}.{decimals}f}"
