"""The month names, and their translation in dates so that pandas can parse them."""

import re
from typing import NamedTuple


class Month(NamedTuple):
    """A month's English name, and regular expressions for the start of its name in other languages."""

    name: str
    prefix_pattern: str  # in European languages
    spreadsheet_pattern: str  # in a three-letter abbreviation that an English or German spreadsheet writes

    @property
    def abbreviation(self) -> str:
        return self.name[:3]


MONTHS = (
    Month("January", "j[aä]n|ene|gen|sty", "ja"),
    Month("February", "f[eé][bv]|lut", "fe"),
    Month("March", "m[aä]r|maa|mrz|mrt", "m[aä]r|mrz"),
    Month("April", "a[pvb]r|kwi", "ap"),
    Month("May", "ma[iyjg]|mei", "ma[iy]"),
    Month("June", "jun|juin|giu|cze", "jun"),
    Month("July", "jul|juil|lug|lip", "jul"),
    Month("August", "aug|ao[uû]|ago|sie", "au"),
    Month("September", "se[pt]|wrz", "se"),
    Month("October", "o[cktu]t|paź", "o"),
    Month("November", "nov|lis", "no"),
    Month("December", "d[eé][cz]|dic|gru", "de"),
)
_NAMED_MONTH_DATE_PATTERN = re.compile(r"(\d\d?)(?:\.|er|º)?[ -](?:de )?([^\W\d_]{3,12})\.?[ -](?:de )?(\d{4}|\d\d)\b")
_EAST_ASIAN_DATE_PATTERN = re.compile(r"(\d{4}) ?[年년] ?(\d\d?) ?[月월] ?(\d\d?) ?[日일]")


def translate_month_name(text: str) -> str:
    """Rewrite 9 avr. 2025 as 9 Apr 2025 and 2025年4月9日 as 2025-4-9. Other text is unchanged."""
    if match := _NAMED_MONTH_DATE_PATTERN.match(text):
        for month in MONTHS:
            if re.match(month.prefix_pattern, match[2], re.IGNORECASE):
                return f"{match[1]} {month.abbreviation} {match[3]}{text[match.end() :]}"
    return _EAST_ASIAN_DATE_PATTERN.sub(r"\1-\2-\3", text)
