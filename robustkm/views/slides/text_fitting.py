"""Fitting of text into rectangles. There is no layout engine, so Arial widths are estimated."""

import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

_INVALID_XML_PATTERN = re.compile(r"[\x00-\x1f\ud800-\udfff\ufffe\uffff]")
_LINE_HEIGHT = 1.2  # in ems
PARAGRAPH_SPACING = 0.4  # in ems
MIN_FONT_SIZE = 10  # in points


class SlideRect(NamedTuple):
    """A rectangle in points, on a slide of 960 by 540 points."""

    left: float
    top: float
    width: float
    height: float

    def inset(self, dx: float, dy: float) -> SlideRect:
        """Return the rectangle shrunk by `dx` on the left and right and `dy` on the top and bottom."""
        left, top, width, height = self
        return SlideRect(left + dx, top + dy, width - 2 * dx, height - 2 * dy)


def to_single_line(text: str) -> str:
    """Replace characters that are invalid in XML with spaces, and collapse whitespace."""
    return " ".join(_INVALID_XML_PATTERN.sub(" ", text).split())


def estimate_text_height(texts: Sequence[str], font_size: float, width: float) -> float:
    """Estimate the height in points of the paragraphs `texts` when wrapped to `width`."""
    line_count = sum(_count_wrapped_lines(text, width / font_size) for text in texts)
    return font_size * (_LINE_HEIGHT * line_count + PARAGRAPH_SPACING * (len(texts) - 1))


def find_fitting_font_size(texts: Sequence[str], rect: SlideRect, max_font_size: int) -> int:
    """Return the largest font size at which `texts` fit in `rect`, or else `MIN_FONT_SIZE`."""
    sizes = range(max_font_size, MIN_FONT_SIZE, -1)
    return next(
        (font_size for font_size in sizes if estimate_text_height(texts, font_size, rect.width) <= rect.height),
        MIN_FONT_SIZE,
    )


def truncate_to_fit(texts: Sequence[str], font_size: float, rect: SlideRect, suffix: str = "…") -> list[str]:
    """Return `texts` with the longest truncated until they all fit in `rect`."""
    truncated, max_length = list(texts), max(map(len, texts))
    while max_length > 1 and estimate_text_height(truncated, font_size, rect.width) > rect.height:
        max_length = int(max_length * 0.95)
        truncated = [
            text if len(text) <= max_length else _truncate_outside_number(text, max_length) + suffix for text in texts
        ]
    return truncated


def _truncate_outside_number(text: str, length: int) -> str:
    """Truncate `text` to `length` and strip trailing digits, as a partial number would mislead."""
    return re.sub(r"[\s\d.,]+$", "", text[:length])


def _count_wrapped_lines(text: str, line_width: float) -> int:
    line_count, used_width = 1, 0.0
    for word in text.split():
        word_width = sum(map(_estimate_character_width, word))
        if used_width and used_width + word_width > line_width:
            line_count, used_width = line_count + 1, 0
        extra_lines, used_width = divmod(used_width + word_width, line_width)
        line_count, used_width = line_count + int(extra_lines), used_width + _estimate_character_width(" ")
    return line_count


def _estimate_character_width(character: str) -> float:
    """Return the width of `character` in ems, overestimated so that it also covers bold text."""
    if character in " .,:;'ijlI|":
        return 0.28
    if character in "ftr()-/":
        return 0.36
    if character in "mwMW%@…—" or unicodedata.east_asian_width(character) in "WF":
        return 0.9 if character.isascii() else 1
    return 0.72 if character.isupper() else 0.58
