"""Notes and questions collected while reading a file."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from robustkm.data.table import Question
from robustkm.utils.text import MAX_LISTED_ITEMS, format_list, quote_text


@dataclass
class ReadDiagnostics:
    """A mutable collector of the notes, skipped parts and questions of one read."""

    notes: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)  # short phrases for `Table.summary`
    questions: list[Question] = field(default_factory=list)
    line_noun: str = "line"  # "row" for a sheet, "column" after transposition

    def format_line_numbers(self, line_numbers: ArrayLike) -> str:
        """Format `line_numbers` as ranges, such as "line 4" or "lines 1-2 and 9"."""
        unique_lines = np.unique(np.asarray(line_numbers))
        break_indices = np.flatnonzero(np.diff(unique_lines) > 1)
        starts, ends = unique_lines[np.r_[0, break_indices + 1]], unique_lines[np.r_[break_indices, -1]]
        line_ranges = zip(starts[:MAX_LISTED_ITEMS], ends[:MAX_LISTED_ITEMS], strict=True)
        parts = [f"{start}" if start == end else f"{start}-{end}" for start, end in line_ranges]
        if len(starts) > MAX_LISTED_ITEMS:
            parts.append(f"{(unique_lines >= starts[MAX_LISTED_ITEMS]).sum():,} more")
        return f"{self.line_noun}{'s' if len(unique_lines) > 1 else ''} {format_list(parts, max_items=None)}"

    def record_skipped_lines(self, description: str, line_numbers: ArrayLike, example: str = "") -> None:
        """Record that `line_numbers`, if any, were skipped, quoting `example` in the note."""
        if np.size(line_numbers):
            phrase = f"{description} ({self.format_line_numbers(line_numbers)})"
            self.skipped.append(phrase)
            self.notes.append(f"Skipped {phrase}{': ' + quote_text(example) if example else ''}.")
