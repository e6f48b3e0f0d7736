"""Inference of the order of Likert labels, and recognition of non-responses."""

import re
import unicodedata
from collections.abc import Collection
from itertools import pairwise
from typing import NamedTuple

_NON_RESPONSE_PATTERN = re.compile(
    r"(i )?(don.?t|do not) know|not sure|unsure|no (opinion|answer)|not applicable|n/?a|.*\(n/a\)"
    r"|prefer not .*|refused|no (se|sabe.*)|ns/nc|weiss nicht|keine angabe|(je )?ne sai[st] pas"
)
_CANNOT_ANSWER_PATTERN = re.compile(r"dk|(i )?(can.?t|cannot) (say|tell)|(does not|doesn.?t) apply")
_MIDPOINT_PATTERN = re.compile(r"neutral|undecided|neither( .+ n?or .+)?")

# Modifiers whose ranks differ by less than 1 are in their most common order, which some surveys reverse.
_RANK_BY_MODIFIER = {
    **{"not at all": -8, "not": -4, "not very": -2, "slightly": 1, "somewhat": 2, "fairly": 2.3},
    **{"moderately": 2.6, "quite": 3.3, "": 4, "very": 5, "strongly": 5.3, "extremely": 6.5},
    "completely": 6.8,
}
_MODIFIER_PATTERN = "|".join(sorted(filter(None, _RANK_BY_MODIFIER), key=len, reverse=True))
_MODIFIED_WORD_PATTERN = re.compile(rf"(?:({_MODIFIER_PATTERN}) )?(\w+)|(\w+) ({_MODIFIER_PATTERN})")
_NEGATED_WORD_PATTERN = re.compile(r"(?:un|dis|in|im|ir)(\w+)")
_SCALE_STEMS = {"agree", "satisfied", "likely", "important"}  # form a scale even without modifiers
_ORDINAL_SCALES: tuple[dict[str, float], ...] = (
    {"never": 0, "rarely": 2, "seldom": 2.5, "occasionally": 3.5, "sometimes": 4, "often": 6}
    | {"very often": 7, "always": 9},
    {"very poor": 0, "poor": 1, "fair": 3, "average": 3.5, "good": 5, "very good": 6} | {"excellent": 7},
)


class LikertRanking(NamedTuple):
    """The ranks of normalised labels, and the labels that are not on the same scale."""

    ranks: dict[str, float]
    unranked: tuple[str, ...]
    is_unreliable: bool = False  # the ranks may be substantially wrong

    @property
    def order(self) -> list[str]:
        """The ranked labels, lowest first."""
        return sorted(self.ranks, key=self.ranks.__getitem__)

    @property
    def is_likely(self) -> bool:
        """Whether the ranked labels have one conventional order."""
        return self._compute_min_rank_difference() > 0

    @property
    def is_certain(self) -> bool:
        """Whether all labels are ranked and their order is unambiguous."""
        return not self.unranked and self._compute_min_rank_difference() > 0.99

    @property
    def is_complete_bipolar(self) -> bool:
        """Whether the scale spans both extremes, so that it can have no further level.

        An example is "very unlikely" to "very likely".
        """
        ranks = self.ranks.values()
        return self.is_likely and -min(ranks) == max(ranks) > _RANK_BY_MODIFIER[""]

    def _compute_min_rank_difference(self) -> float:
        if self.is_unreliable or not self.ranks:
            return 0
        return min((upper - lower for lower, upper in pairwise(sorted(self.ranks.values()))), default=1)


def normalise_label(text: str) -> str:
    """Return `text` case-folded, without accents and with whitespace collapsed."""
    decomposed = unicodedata.normalize("NFKD", text.casefold().replace("’", "'"))
    return " ".join("".join(character for character in decomposed if not unicodedata.combining(character)).split())


def is_non_response(text: str) -> bool:
    """Return whether `text` is a non-response, such as "Don't know"."""
    return bool(_NON_RESPONSE_PATTERN.fullmatch(normalise_label(text)))


def find_non_responses(labels: Collection[str]) -> set[str]:
    """Return those of a column's normalised `labels` that are or contain a non-response."""
    non_responses = {
        label
        for label in labels
        for part in (label, *re.split(r" ?[/,;] ?| or ", label))
        if _NON_RESPONSE_PATTERN.fullmatch(part) or _CANNOT_ANSWER_PATTERN.fullmatch(part)
        if not _MIDPOINT_PATTERN.match(label)
    }
    # Beside "very sure", "not sure" is a level of the scale.
    ranks = rank_labels(labels).ranks
    return non_responses - ranks.keys() if ranks.keys() - non_responses else non_responses


def has_intensity_modifier(label: str) -> bool:
    """Return whether `label` starts with a modifier such as "very", other than "not"."""
    return bool(re.match(rf"(?!not )({_MODIFIER_PATTERN}) ", label))


def rank_labels(labels: Collection[str]) -> LikertRanking:
    """Rank the normalised `labels` on the scale that contains most of them.

    No label is ranked unless that scale contains more than half of them.
    """
    ordinal_ranks = [{label: scale[label] for label in labels if label in scale} for scale in _ORDINAL_SCALES]
    modifier_and_word = {
        label: (match[1] or match[4] or "", match[2] or match[3])
        for label in labels
        if (match := _MODIFIED_WORD_PATTERN.fullmatch(label)) and not _MIDPOINT_PATTERN.fullmatch(label)
    }
    midpoint_ranks = dict.fromkeys(filter(_MIDPOINT_PATTERN.fullmatch, labels), 0.0)
    candidates = [(ranks, False) for ranks in ordinal_ranks]
    for stem in sorted({word for _, word in modifier_and_word.values()} | _SCALE_STEMS):
        positive_ranks = {
            label: _RANK_BY_MODIFIER[modifier] for label, (modifier, word) in modifier_and_word.items() if word == stem
        }
        negative_ranks = {
            label: -_RANK_BY_MODIFIER[modifier]
            for label, (modifier, word) in modifier_and_word.items()
            if (match := _NEGATED_WORD_PATTERN.fullmatch(word)) and match[1] == stem and _RANK_BY_MODIFIER[modifier] > 0
        }
        ranks = positive_ranks | negative_ranks
        has_modifier = any(modifier_and_word[label][0] not in ("", "not") for label in ranks)
        if (ranks and stem in _SCALE_STEMS) or (has_modifier and len(ranks) > 1):
            # Without a negated label, "slightly important" may be on either side of "neutral".
            is_unreliable = (
                bool(midpoint_ranks) and not negative_ranks and _RANK_BY_MODIFIER["slightly"] in ranks.values()
            )
            is_negated_stem = (match := _NEGATED_WORD_PATTERN.fullmatch(stem)) and match[1] in _SCALE_STEMS
            candidates += [] if is_negated_stem else [(ranks | midpoint_ranks, is_unreliable)]
    ranks, is_unreliable = max(candidates, key=lambda candidate: len(candidate[0]))
    if 2 * len(ranks) <= len(labels):
        ranks = {}
    return LikertRanking(ranks, tuple(label for label in labels if label not in ranks), is_unreliable)
