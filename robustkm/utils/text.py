"""Formatting of counts, lists and cell values for use in sentences."""

from collections.abc import Iterable

MAX_LISTED_ITEMS = 5  # items named in a message before "and 12 more"


def format_count(count: int, noun: str) -> str:
    """Return `count` followed by `noun`, pluralised with "s" unless `count` is 1."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_list(names: Iterable[str], conjunction: str = "and", max_items: int | None = MAX_LISTED_ITEMS) -> str:
    """Join `names` as "a, b and c", or as "a, b and 7 more" if there are over `max_items`. None is no limit."""
    parts = list(names)
    if max_items and len(parts) > max_items:
        parts[max_items - 1 :] = [f"{len(parts) - max_items + 1} more"]
    *head, last = parts or [""]
    return f"{', '.join(head)} {conjunction} {last}" if head else last


def normalise_text(text: str) -> str:
    """Return `text` case-folded and without whitespace, for comparison."""
    return "".join(text.casefold().split())


def format_label(value: object) -> str:
    """Return a cell value as text. A whole float is written as an integer, so 2.0 equals 2."""
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e18:
        return str(int(value))
    return str(value)


def quote_text(text: str, max_length: int = 60) -> str:
    """Return `text` in double quotes, with whitespace collapsed and cut to `max_length`."""
    text = " ".join(text[: 4 * max_length].split())
    return f'"{text if len(text) <= max_length else text[: max_length - 1] + "…"}"'


def format_quoted_list(texts: Iterable[str]) -> str:
    """Return the first `MAX_LISTED_ITEMS` distinct `texts`, quoted, and a count of the rest."""
    unique_texts = list(dict.fromkeys(texts))
    quoted_texts = [quote_text(text) for text in unique_texts[:MAX_LISTED_ITEMS]]
    if omitted_count := len(unique_texts) - len(quoted_texts):
        quoted_texts.append(f"{omitted_count:,} more")
    return format_list(quoted_texts, max_items=None)
