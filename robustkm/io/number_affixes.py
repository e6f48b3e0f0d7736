"""Patterns for number affixes (signs, currencies, units, footnotes), dates and missing values."""

import re
from typing import NamedTuple

# Arrow evaluates these patterns, so they use RE2 syntax.
MISSING_VALUE_PATTERN = (
    r"(?i)^'?(?:n\.?[/ ]?a\.?|n[/.]d\.?|k\. ?a\.?|s/o|nan|nat|null|(?-i:None)|missing|<na>|\\n"
    r"|\(blank\)|\(null\)|[-+]?inf(?:inity)?|\.{1,4}|…|[-–—−]{1,3}|\?|: ?[a-z]{0,3}|\[[cuwxz]\]"
    r"|#(?:n/[ad]|nv|n/b|н/д|name\?|[^1-9!?#]{3,14}[!?]))?$"
)
DATE_PATTERN = (
    r"(?i)^(?:\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d\d(?:\d\d)?"
    r"|\d\d?[- ][^\d .,/-]{3,9}\.?[- ]\d\d(?:\d\d)?|\d\d?:\d\d(?::\d\d)?)(?:[ T,].{0,30})?$"
)
CURRENCY_SIGNS = "$¢£¤¥֏؋৳฿៛₡₦₨₩₪₫€₭₮₱₲₴₵₸₹₺₼₽₾₿＄￡￥￦"
MINUS_SIGNS = "-−–‐‑‒－"

_CURRENCY_PATTERN = (
    rf"[A-Z]{{0,3}}[{CURRENCY_SIGNS}]|USD|EUR|GBP|CHF|JPY|CNY|RMB|INR|AUD|CAD|NZD|SEK|NOK|DKK|PLN"
    r"|CZK|HUF|RON|BRL|MXN|ZAR|RUB|TRY|KRW|SGD|HKD|AED|BDT|PKR|NGN|KES|IDR|MYR|THB"
    r"|[Kk]r\.?|S?Fr\.|Rs\.?|Rp\.?|Tk\.?|RM|R(?= )|zł|Kč|Ft|lei|TL|руб\.?|р\.|грн\.?|лв\.?|円|元|원"
)
# The accounting format displays zero as a currency sign and a dash.
ACCOUNTING_ZERO_PATTERN = rf"^(?:[{CURRENCY_SIGNS}][\pZ ]*[-–]|[-–][\pZ ]*[{CURRENCY_SIGNS}])$"

UNIT_PATTERN = (
    r"[kmµ]?g|lbs?|oz|t|[kcmµn]?m[²³23]?|mi|miles|ft|in|sq ?ft|ha|[mdc]?[lL]|°[CF]?|km/h|mph|m/s"
    r"|m?s|secs?|mins?|h|hrs?|hours?|days?|weeks?|months?|yrs?|years?|[kM]?Wh?|k?cal|[KMGT]B|bpm"
    r"|[nµμum]?(?:g|mol)/(?:[dm]?[lL]|k?g|m[³3])|pp[mb]|mmHg"
)
_MINUS_PATTERN = f"[{MINUS_SIGNS}]"
_AFFIXES_PATTERN = re.compile(
    rf"'?(?P<sign>{_MINUS_PATTERN}|\+)? *(?P<open>\()? *(?P<before>{_CURRENCY_PATTERN})? *(?P<open2>\()?"
    rf"(?P<sign2>{_MINUS_PATTERN}|\+)? *(?P<percent>%)? *\0(?:[.,]{_MINUS_PATTERN}{{1,2}}|\.)? *(?P<close>\))? *"
    rf"(?P<sign3>{_MINUS_PATTERN})? *(?:(?P<percent2>[%％])|(?P<after>{_CURRENCY_PATTERN})|(?P<unit>{UNIT_PATTERN}))? *"
    rf"(?P<close2>\))?(?P<sign4>{_MINUS_PATTERN})?"
    r"(?P<flag> *(?:[*†‡]{1,3}|[¹²³⁴]\)|\[\w{1,2}\]|\([a-z]\))|(?<= )[bdepru]{1,3})?"
)


def normalise_digits(text: str) -> str:
    """Convert full-width, Arabic, Bengali and other digits and separators to ASCII."""
    text = text.translate(str.maketrans("．，٫٬", ".,.,"))
    return re.sub(r"\d", lambda digit: str(int(digit[0])), text)


class NumberAffixes(NamedTuple):
    """The meaning of the text before and after the digits of a number."""

    is_negative: bool = False
    is_percent: bool = False
    currency: str = ""
    is_currency_prefix: bool = False  # the currency precedes the digits
    unit: str = ""
    has_footnote: bool = False  # a footnote marker, or a statistical flag such as "p"


def parse_affixes(text: str) -> NumberAffixes | None:
    """Parse `text`, a cell whose digits have been replaced by one NUL.

    Returns None if the affixes are not valid for a number.
    """
    match = _AFFIXES_PATTERN.fullmatch(re.sub(r"\s+", " ", text))
    if match is None:
        return None

    def get_matched_groups(*groups: str) -> list[str]:
        return [match[group] for group in groups if match[group]]

    signs, brackets = get_matched_groups("sign", "sign2", "sign3", "sign4"), get_matched_groups("open", "open2")
    currencies, percents = get_matched_groups("before", "after"), get_matched_groups("percent", "percent2")
    if len(brackets) != len(get_matched_groups("close", "close2")):
        return None
    if len(signs + brackets) > 1 or len(currencies + percents) > 1:
        return None
    return NumberAffixes(
        is_negative=signs + brackets not in ([], ["+"]),
        is_percent=bool(percents),
        currency="".join(currencies),
        is_currency_prefix=bool(match["before"]),
        unit=match["unit"] or "",
        has_footnote=bool(match["flag"]),
    )
