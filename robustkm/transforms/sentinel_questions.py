"""The question of whether a suspected sentinel is a missing value or a real value."""

from collections.abc import Mapping, Sequence

from robustkm.data.table import Choice, Question
from robustkm.settings import ReadOptions

NO_ANSWER_LABEL = "It means no answer"
REAL_VALUE_LABEL = "It is a real value"

SentinelTextsByColumn = dict[str, tuple[str, ...]]


def merge_sentinels(existing: SentinelTextsByColumn, additional: Mapping[str, Sequence[str]]) -> SentinelTextsByColumn:
    """Return `existing` extended with `additional` per column, without duplicates."""
    return existing | {
        name: tuple(dict.fromkeys((*existing.get(name, ()), *sentinels))) for name, sentinels in additional.items()
    }


def build_sentinel_question(
    text: str, options: ReadOptions, sentinels: Mapping[str, Sequence[str]], missing_label: str = NO_ANSWER_LABEL
) -> Question:
    """Return a question whose choices mark `sentinels` as missing or as real values.

    Either choice applies to each column's own sentinels, and to no other column.
    """
    choices = (
        Choice(merge_sentinels(options.missing_in, sentinels), missing_label),
        Choice(merge_sentinels(options.real_values, sentinels), REAL_VALUE_LABEL, "real_values"),
    )
    return Question(text, "missing_in", choices)
