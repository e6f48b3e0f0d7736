"""Detection of non-responses among numbered Likert answers, such as "6 - Can't say"."""

import re
from collections import defaultdict

import pandas as pd

from robustkm.data.likert_labels import find_non_responses, normalise_label, rank_labels
from robustkm.data.table import Table
from robustkm.settings.reading import SURVEY_RULES_VERSION, AnswerScores
from robustkm.transforms.likert import MAX_DISTINCT_ANSWERS
from robustkm.transforms.sentinel_questions import build_sentinel_question
from robustkm.utils.text import format_label, format_quoted_list

_LABEL_AFFIX_PATTERN = re.compile(r"^[\W\d]+|[\W\d]+$")
_NEGATION_PATTERN = re.compile(r"\b(no|non|not|cannot|never|un(known|able)|nicht|kein\w*|pas)\b|n't")
_EXTRA_LEVEL_BY_RANGE = {(1, 6): 6, (1, 8): 8, (1, 11): 11, (0, 11): 11, (0, 5): 0}


def score_labelled_columns(table: Table) -> Table:
    """Apply given scores to labelled number columns, and set non-responses to missing."""
    options, scores, changed_columns, missing_texts = table.options, {}, {}, list[str]()
    suspects: dict[tuple[str, bool], dict[str, str]] = defaultdict(dict)
    for name, cells in table.origin.labelled_texts.items() if table.origin else ():
        values = table.frame[name].groupby(cells).first()
        labels = {text: normalise_label(_LABEL_AFFIX_PATTERN.sub("", text)) for text in map(str, values.index)}
        labels = {text: label for text, label in labels.items() if label}
        if len(labels) > MAX_DISTINCT_ANSWERS:
            continue
        parsed_scores: AnswerScores = {text: None if pd.isna(values[text]) else float(values[text]) for text in labels}
        given_scores = options.scores.get(name, {})
        column_scores = parsed_scores | given_scores
        if options.survey_rules == SURVEY_RULES_VERSION:
            confirmed_values = options.parse_real_values(name)
            non_responses = find_non_responses(set(labels.values()))
            unresolved_texts = {
                text for text in labels if text not in given_scores and values[text] not in confirmed_values
            }
            column_scores |= {text: None for text in unresolved_texts if labels[text] in non_responses}
            level_by_text = values.dropna().drop(
                [text for text in labels if column_scores[text] is None], errors="ignore"
            )
            for text, is_confident in _find_off_scale_answers(dict(level_by_text.items()), labels).items():
                if text in unresolved_texts:
                    suspects[format_label(parsed_scores[text]), is_confident][name] = text
                    column_scores |= {text: None} if is_confident else {}
            missing_codes = options.get_missing_codes(name)
            column_scores |= {
                text: None
                for text in labels
                if text in missing_codes or format_label(column_scores[text]) in missing_codes
            }
        scores[name] = column_scores
        if changed_scores := {
            text: column_scores[text] for text in parsed_scores if column_scores[text] != parsed_scores[text]
        }:
            numbers = cells.map(changed_scores).astype("float64")
            changed_columns[name] = numbers.where(cells.isin(changed_scores), table.frame[name])
            missing_texts += [text for text in changed_scores if changed_scores[text] is None]
    note = f"Read {format_quoted_list(missing_texts)} as missing." if missing_texts else ""
    table = table.with_converted_columns(
        changed_columns, note or f"Scored {format_quoted_list(changed_columns)} as you chose."
    )
    for (number, is_confident), text_by_column in suspects.items():
        default_value = "missing" if is_confident else number
        text = (
            f"Is {number} a step of the scale in {format_quoted_list(text_by_column)}, where it reads "
            f"{format_quoted_list(text_by_column.values())}? Until you say, it counts as {default_value}."
        )
        table = table.with_question(build_sentinel_question(text, options, dict.fromkeys(text_by_column, (number,))))
    return table.with_inferred_options(scores=options.scores | scores)


def _find_off_scale_answers(numbers: dict[str, float], labels: dict[str, str]) -> dict[str, bool]:
    """Return the texts at either end of the scale that may be non-responses.

    Each maps to True if it is almost certainly a non-response.
    """
    labels = {text: label for text, label in labels.items() if text in numbers}
    inferred_ranking, levels = rank_labels(set(labels.values())), sorted(set(numbers.values()))
    if len(levels) < 4:
        return {}
    ranked_levels = [numbers[text] for text, label in labels.items() if label in inferred_ranking.ranks]
    has_related_label = {text: _has_related_label(label, set(labels.values())) for text, label in labels.items()}
    unlabelled_levels = set(levels) - {numbers[text] for text in labels}
    max_level = 10 if {7, 10} & set(levels) else 7
    plausible_levels = [level for level in levels if 0 <= level <= max_level] or levels
    confidence_by_text = {}
    for text, label in labels.items():
        number = numbers[text]
        if (
            label in inferred_ranking.ranks
            or has_related_label[text]
            or (ranked_levels and min(ranked_levels) <= number <= max(ranked_levels))
        ):
            continue
        is_below_scale = number < -5 or (number < 0 and 0 not in levels and levels[0] != -max(plausible_levels))
        if is_below_scale or number > max(plausible_levels) + 1:
            confidence_by_text[text] = True
        elif len(ranked_levels) >= 2:
            confidence_by_text[text] = inferred_ranking.is_complete_bipolar
        elif number in (levels[0], levels[-1]):
            adjacent_level = levels[1] if number == levels[0] else levels[-2]
            is_past_labelled_end = unlabelled_levels and adjacent_level not in unlabelled_levels
            is_extra_level = _EXTRA_LEVEL_BY_RANGE.get((int(levels[0]), int(levels[-1]))) == number
            is_unrelated = sum(has_related_label.values()) >= max(3, len(has_related_label) - 2)
            is_negation = number == levels[-1] and _NEGATION_PATTERN.search(label)
            is_separated = is_extra_level or abs(number - adjacent_level) > 1
            if is_past_labelled_end or (is_separated and not unlabelled_levels) or is_unrelated or is_negation:
                confidence_by_text[text] = False
    return confidence_by_text


def _has_related_label(label: str, labels: set[str]) -> bool:
    """Return whether the longest word of `label` also occurs in another of `labels`.

    Suffixes count, as in "zufrieden" and "unzufrieden".
    """
    longest_word = max(label.split(), key=len)
    other_longest_words = [max(other.split(), key=len) for other in labels - {label}]
    return any(longest_word in other.split() for other in labels - {label}) or any(
        min(len(longest_word), len(other_word)) > 3
        and (longest_word.endswith(other_word) or other_word.endswith(longest_word))
        for other_word in other_longest_words
    )
