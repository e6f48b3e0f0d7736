"""The Likert scores of models and settings files of versions 1 and 2.

These values are frozen: changing them would change the results of stored files.
"""

from collections.abc import Collection

from robustkm.data.likert_labels import is_non_response, normalise_label
from robustkm.settings.reading import AnswerScores, ReadOptions

_MIDPOINT_SCORES = dict.fromkeys(("neutral", "neither", "undecided"), 3.0)


def _build_bipolar_scale(negative_label: str, positive_label: str) -> dict[str, float]:
    offset_by_modifier = {"": 1.0, "somewhat ": 0.5, "slightly ": 0.5, "fairly ": 0.5}
    offset_by_modifier |= dict.fromkeys(("strongly ", "very ", "extremely ", "completely "), 2.0)
    return {
        **_MIDPOINT_SCORES,
        **{
            f"neither {first_label} {word} {second_label}": 3.0
            for first_label, second_label in ((negative_label, positive_label), (positive_label, negative_label))
            for word in ("nor", "or")
        },
        **{modifier + negative_label: 3 - offset for modifier, offset in offset_by_modifier.items()},
        **{modifier + positive_label: 3 + offset for modifier, offset in offset_by_modifier.items()},
    }


_V2_SCALES: tuple[dict[str, float], ...] = (
    _build_bipolar_scale("disagree", "agree"),
    _build_bipolar_scale("dissatisfied", "satisfied"),
    _build_bipolar_scale("unsatisfied", "satisfied"),
    _build_bipolar_scale("unlikely", "likely"),
    _build_bipolar_scale("unimportant", "important"),
    *(_build_bipolar_scale(f"un{word}", word) for word in ("favorably", "favourably", "favorable", "favourable")),
    {"never": 1, "rarely": 2, "seldom": 2, "sometimes": 3, "often": 4, "very often": 4.5, "always": 5},
    {"very poor": 1, "poor": 2, "fair": 3, "average": 3, "good": 4, "very good": 4.5, "excellent": 5},
)


def compute_v2_scores(texts: Collection[str], options: ReadOptions) -> AnswerScores | None:
    """Return the scores of one column's `texts`, or None if `options` did not score it."""
    label_by_text = {text: normalise_label(text) for text in texts if not is_non_response(text)}
    for order in options.answer_orders:
        rank_by_label = {normalise_label(text): rank for rank, text in enumerate(order, start=1)}
        if 2 * sum(label in rank_by_label for label in label_by_text.values()) > len(label_by_text):
            return {text: rank_by_label.get(label_by_text.get(text, "")) for text in texts}
    for scale in _V2_SCALES if options.score_answers else ():
        if label_by_text and all(label in scale for label in label_by_text.values()):
            return {text: scale.get(label_by_text.get(text, "")) for text in texts}
    return None
