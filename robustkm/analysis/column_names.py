"""Shortened column names, for display and for use in cluster names."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import takewhile

from robustkm.data.months import MONTHS

_MAX_UNSHORTENED_LENGTH = 32  # characters
_QUESTION_PREFIX_WORDS = 3  # long names with this many leading words in common are items of one survey question
_UNIT_SUFFIX_PATTERN = re.compile(r"\s*\([^()]{1,12}\)$|[_ ](mm|cm|m|km|mg|g|kg|ml|pct|usd|eur|gbp)$")
_WORD_BREAK_PATTERN = re.compile(
    r"_+|(?<=[A-Za-z])\.(?=[A-Za-z])|(?<=[A-Za-z][a-z])(?=[A-Z][A-Za-z])|"
    r"(?<=[A-Z]{2})(?=[A-Z][a-z]{2})"
)
_TITLE_CASE_WORD_PATTERN = re.compile(  # a month, or a code such as Q3
    rf"(?i){'|'.join(f'{month.name}|{month.abbreviation}' for month in MONTHS)}|febr|sept|[a-z]\d+"
)


def shorten_column_names(names: Iterable[str]) -> dict[str, str]:
    """Map each of `names` to a unique display name.

    The items of one survey question lose the words that they all have in common.
    """
    short_names, questions = {name: name for name in names}, defaultdict(list)
    for name in short_names:
        if len(words := name.split()) > _QUESTION_PREFIX_WORDS:
            questions[" ".join(words[:_QUESTION_PREFIX_WORDS])].append(name)
    for items in questions.values():
        if len(items) > 1 and max(map(len, items)) > _MAX_UNSHORTENED_LENGTH:
            short_names.update(zip(items, _strip_common_words(items), strict=True))
    # Two questions may have the same items, so duplicates get the start of their question appended.
    name_counts = Counter(short_names.values())
    for name, short_name in short_names.items():
        if name_counts[short_name] > 1 and short_name != name:
            short_names[name] = f"{short_name} ({' '.join(name.split()[:_QUESTION_PREFIX_WORDS])}…)"
    name_counts = Counter(short_names.values())
    return {name: short_name if name_counts[short_name] == 1 else name for name, short_name in short_names.items()}


def format_name_as_words(name: str) -> str:
    """Format the column `name` for use mid-sentence, without its unit.

    For example, "CASH_ADVANCE" becomes "cash advance".
    """
    words = _WORD_BREAK_PATTERN.sub(" ", _UNIT_SUFFIX_PATTERN.sub("", name)).split() or [name]
    is_all_caps = name.isupper() and len(name) > 4  # acronyms such as BMI and GDP stay upper case

    def format_word(word: str) -> str:
        if _TITLE_CASE_WORD_PATTERN.fullmatch(word) and not word.islower():
            return word.title()
        return word.lower() if is_all_caps or (word.istitle() and len(word) > 1) else word

    return " ".join(map(format_word, words))


def _count_common_prefix_words(word_lists: list[list[str]]) -> int:
    """Return the number of leading words that all of `word_lists` have in common."""
    return len(list(takewhile(lambda words: len(set(words)) == 1, zip(*word_lists, strict=False))))


def _strip_common_words(items: list[str]) -> list[str]:
    """Return `items` without the leading and trailing words that they all have in common."""
    word_lists = [item.split() for item in items]
    start = _count_common_prefix_words(word_lists)
    end = _count_common_prefix_words([words[start:][::-1] for words in word_lists])
    # In "Rank the films: Episode IV", the item starts after the colon, although every item starts with "Episode".
    for index in range(max(start - 2, 1), start + 1):
        if word_lists[0][index - 1][-1] in ":?-–" or word_lists[0][min(index, start - 1)][0] == "[":
            start = index
            break
    if all(len("".join(words[start : len(words) - end])) < 3 for words in word_lists):
        start -= 1  # keep "Week 3", because "3" alone is not informative
    parts = [" ".join(words[start : len(words) - end]).strip("[]?:-– ") for words in word_lists]
    return [part[:1].upper() + part[1:] or item for item, part in zip(items, parts, strict=True)]
