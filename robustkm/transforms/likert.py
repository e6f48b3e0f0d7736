"""Scoring of Likert answers, by given scores, a given order, or an order inferred from labels."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby

import numpy as np
import pandas as pd

from robustkm.data.likert_labels import find_non_responses, has_intensity_modifier, normalise_label, rank_labels
from robustkm.data.statistics import MAX_LIKERT_LEVELS
from robustkm.data.table import Choice, Question, Table
from robustkm.errors import InputError
from robustkm.formats import Format
from robustkm.settings.reading import SURVEY_RULES_VERSION, AnswerScores, ReadOptions
from robustkm.transforms.likert_v2 import compute_v2_scores
from robustkm.transforms.sentinel_questions import NO_ANSWER_LABEL, REAL_VALUE_LABEL, merge_sentinels
from robustkm.utils.text import format_count, format_quoted_list, quote_text

MAX_DISTINCT_ANSWERS = 30
UNKNOWN_ORDER: tuple[str, ...] = ("LOWEST", "...", "HIGHEST")  # a placeholder: users would copy a guess
_REAL_LEVEL_LABEL = f"{REAL_VALUE_LABEL}: put all the answers in order"

AnswerTexts = dict[str, str]  # the original text of each normalised label


@dataclass(frozen=True)
class OrderQuestion(Question):
    """A question that asks for the order of Likert answers.

    Its first choice is an order, which is `UNKNOWN_ORDER` unless the labels suggest one.
    """

    columns: tuple[str, ...]
    answers: tuple[str, ...]
    initial_order: tuple[str, ...]  # the answers whose order is known or likely, lowest first


@dataclass
class _LikertScale:
    """A set of answers and the columns that share it."""

    answers: AnswerTexts
    columns: list[str]

    def get_original_texts(self, labels: Iterable[str]) -> tuple[str, ...]:
        return tuple(self.answers[label] for label in labels)


def score_likert_columns(table: Table) -> Table:
    """Score the columns that `table.options` select, and add questions for the others."""
    frame, options = table.frame, table.options
    texts_by_column = {
        name: column_texts
        for name in frame
        if not table.get_column_kind(name) and (column_texts := _get_distinct_texts(frame[name]))
    }
    if options.survey_rules < SURVEY_RULES_VERSION:
        legacy_scores = {
            name: (compute_v2_scores(entries, options) or {}) | options.scores.get(name, {})
            for name, entries in texts_by_column.items()
        }
        return _apply_scores(
            table, {name: entries for name, entries in legacy_scores.items() if entries}, texts_by_column
        )

    answers_by_column = {
        name: _collect_valid_answers(entries, options.get_missing_codes(name))
        for name, entries in texts_by_column.items()
    }
    orders = [{normalise_label(text): text for text in order} for order in dict.fromkeys(options.answer_orders)]
    scores = _score_by_given_orders(answers_by_column, orders)
    for order in orders:
        if not any(2 * len(order.keys() & entries) > len(entries) for entries in answers_by_column.values()):
            table = table.with_note(f"No column has mostly the answers {format_quoted_list(order.values())}.")
    for name in filter(options.scores.__contains__, answers_by_column):
        check_unique_scores(name, options.scores[name])
        scores[name] = _interpolate_new_scores(options.scores[name], answers_by_column[name], orders)
    table = _add_unscored_answer_questions(table, scores, answers_by_column)

    scales = _group_columns_by_scale(
        {name: entries for name, entries in answers_by_column.items() if entries and name not in scores}
    )
    certain_scales = [scale for scale in scales if rank_labels(scale.answers).is_certain]
    inferred_scores = {
        name: _assign_ordinal_scores(scale.get_original_texts(rank_labels(scale.answers).order))
        for scale in certain_scales
        for name in scale.columns
    }
    if options.score_answers:
        scores |= inferred_scores
        if not scores and not options.scores:
            table = table.with_note("No column's answers are on a known scale. Put them in order instead.")
    elif inferred_scores:
        table = table.with_question(_build_scoring_question(table, inferred_scores))
    table = _apply_scores(table, {name: scores[name] for name in texts_by_column if name in scores}, texts_by_column)
    uncertain_scales = [scale for scale in scales if scale not in certain_scales]
    for scale in _select_scales_to_ask_about(table, uncertain_scales, [*scores, *inferred_scores]):
        table = table.with_question(_build_order_question(table.options, scale))
    return table


def check_unique_scores(column: str, scores: AnswerScores) -> None:
    """Raise `InputError` if `scores` gives two different answers the same score."""
    text_by_score: dict[float, str] = {}
    for text, score in scores.items():
        if score is not None and normalise_label(text_by_score.setdefault(score, text)) != normalise_label(text):
            raise InputError(
                f"In {quote_text(column)}, {format_quoted_list((text_by_score[score], text))} both score {score:g}. "
                "Give each answer a score of its own."
            )


def group_columns_by_scores(scores: dict[str, AnswerScores]) -> list[tuple[list[str], AnswerScores]]:
    """Group the columns that have the same scores, and return each group's score table.

    A table lists its answers in ascending order of score, followed by the non-responses.
    """
    groups: list[tuple[list[str], AnswerScores]] = []
    for name, column_scores in scores.items():
        for names, group_scores in groups:
            is_consistent = all(group_scores.get(text, score) == score for text, score in column_scores.items())
            if is_consistent and _sort_non_missing_scores(column_scores) == _sort_non_missing_scores(group_scores):
                names.append(name)
                group_scores.update(column_scores)
                break
        else:
            groups.append(([name], dict(column_scores)))
    return [(names, _sort_non_missing_scores(merged_scores) | merged_scores) for names, merged_scores in groups]


def _sort_non_missing_scores(scores: AnswerScores) -> AnswerScores:
    non_missing = {text: score for text, score in scores.items() if score is not None}
    return dict(sorted(non_missing.items(), key=lambda item: item[1]))


def _get_distinct_texts(cells: pd.Series) -> list[str]:
    """Return the sorted values of a text column with at most `MAX_DISTINCT_ANSWERS`.

    The result is empty for any other column.
    """
    if cells.dtype != "str" or cells.iloc[:1000].nunique() > MAX_DISTINCT_ANSWERS:
        return []
    texts = cells.dropna().unique()
    return sorted(texts) if len(texts) <= MAX_DISTINCT_ANSWERS else []


def _collect_valid_answers(texts: list[str], missing_codes: Iterable[str]) -> AnswerTexts:
    all_answers = {normalise_label(text): text for text in texts}
    missing_labels = find_non_responses(all_answers) | set(map(normalise_label, missing_codes))
    return {label: text for label, text in all_answers.items() if label not in missing_labels}


def _assign_ordinal_scores(order: Iterable[str]) -> AnswerScores:
    return {text: float(rank) for rank, text in enumerate(order, start=1)}


def _score_by_given_orders(
    answers_by_column: dict[str, AnswerTexts], orders: list[AnswerTexts]
) -> dict[str, AnswerScores]:
    """Score each column by the order that contains most of its answers.

    On a tie, the later of `orders` is used.
    """
    scores = {}
    for name, answers in answers_by_column.items():
        order = max(reversed(orders), key=lambda candidate: len(candidate.keys() & answers), default={})
        # Levels outside `order` indicate another scale, if `order` fully covers some column.
        is_other_scale = (rank_labels(answers).ranks.keys() - order) and any(
            column_answers and column_answers.keys() <= order.keys() for column_answers in answers_by_column.values()
        )
        if 2 * len(order.keys() & answers) > len(answers) and not is_other_scale:
            scores[name] = _assign_ordinal_scores(order.values())
    return scores


def _interpolate_new_scores(scores: AnswerScores, answers: AnswerTexts, orders: list[AnswerTexts]) -> AnswerScores:
    """Return `scores` with interpolated scores for the `answers` that have none.

    An answer is added only if a given or certain order determines its position.
    """
    score_by_label = {normalise_label(text): score for text, score in scores.items()}
    known_scores = {label: score for label, score in score_by_label.items() if score is not None}
    new_labels = [label for label in answers if label not in score_by_label]
    inferred_ranking = rank_labels(rank_labels([*known_scores, *new_labels]).order)
    for order in (*map(list, reversed(orders)), *([inferred_ranking.order] if inferred_ranking.is_certain else [])):
        order = [label for label in order if label in known_scores or label in new_labels]
        known_indices = [index for index, label in enumerate(order) if label in known_scores]
        values = [known_scores[order[index]] for index in known_indices]
        differences = np.diff(values)
        if len(known_indices) == len(known_scores) > 1 and ((differences > 0).all() or (differences < 0).all()):
            margin = len(order)  # extrapolate linearly beyond both ends of the scale
            positions = [known_indices[0] - margin, *known_indices, known_indices[-1] + margin]
            knot_scores = [values[0] - margin * differences[0], *values, values[-1] + margin * differences[-1]]
            return scores | {
                answers[label]: round(float(np.interp(index, positions, knot_scores)), 3)
                for index, label in enumerate(order)
                if label in new_labels
            }
    return scores


def _apply_scores(table: Table, scores: dict[str, AnswerScores], texts_by_column: dict[str, list[str]]) -> Table:
    """Convert the columns in `scores` to numbers.

    The scores are also recorded as inferred options, to be displayed and saved.
    """
    uses_current_rules, applied_scores = table.options.survey_rules == SURVEY_RULES_VERSION, {}
    for name, column_scores in scores.items():
        missing_labels = set(map(normalise_label, table.options.get_missing_codes(name) if uses_current_rules else ()))
        column_scores = {
            text: None if normalise_label(text) in missing_labels else score for text, score in column_scores.items()
        }
        scored_labels = set(map(normalise_label, column_scores))
        applied_scores[name] = column_scores | {
            text: None for text in texts_by_column[name] if normalise_label(text) not in scored_labels
        }
    for names, group_scores in group_columns_by_scores(applied_scores):
        score_by_label = {normalise_label(text): score for text, score in group_scores.items()}
        columns = {
            name: table.frame[name].map({text: score_by_label[normalise_label(text)] for text in texts_by_column[name]})
            for name in names
        }
        score_list = ", ".join(f"{text} {score:g}" for text, score in _sort_non_missing_scores(group_scores).items())
        missing_texts = [text for text, score in group_scores.items() if score is None]
        note = f"Scored {format_quoted_list(names)}: {score_list}." + (
            f" Missing: {format_quoted_list(missing_texts)}." if missing_texts else ""
        )
        float_columns = {name: cells.astype("float64") for name, cells in columns.items()}
        table = table.with_converted_columns(float_columns, note, Format("score"))
    return table.with_inferred_options(scores=table.options.scores | applied_scores)


def _group_columns_by_scale(answers_by_column: dict[str, AnswerTexts]) -> list[_LikertScale]:
    """Group the columns that share most of their labels.

    A column whose order is certain is never grouped with one whose order is not.
    """
    scales: list[_LikertScale] = []
    for name in sorted(answers_by_column, key=lambda name: (-len(answers_by_column[name]), name)):
        column_answers = answers_by_column[name]
        for scale in scales:
            certainties = {
                rank_labels(answers).is_certain
                for answers in (column_answers, scale.answers, column_answers | scale.answers)
            }
            if 2 * len(column_answers.keys() & scale.answers) > len(column_answers) and len(certainties) == 1:
                scale.answers = column_answers | scale.answers
                scale.columns = [
                    other_name for other_name in answers_by_column if other_name == name or other_name in scale.columns
                ]
                break
        else:
            scales.append(_LikertScale(column_answers, [name]))
    return [scale for scale in scales if len(scale.answers) > 1]


def _build_scoring_question(table: Table, inferred_scores: dict[str, AnswerScores]) -> Question:
    example = list(next(iter(inferred_scores.values())))
    text = (
        f"Worded answers fill {format_count(len(inferred_scores), 'column')}. As scores, such as 1 for "
        f"{quote_text(example[0])} up to {len(example)} for {quote_text(example[-1])}, they can be "
        "measured and grouped by."
    )
    choices = Choice(True, "Score them"), _build_keep_as_text_choice(table.options, inferred_scores)
    return Question(text, "score_answers", choices)


def _select_scales_to_ask_about(
    table: Table, scales: list[_LikertScale], scored_names: list[str]
) -> list[_LikertScale]:
    """Return the `scales` whose order the user should be asked for.

    These have ordinal labels, are shared by several columns, or lie among other survey items.
    """
    is_requested, max_level_count = table.options.score_answers, min(MAX_LIKERT_LEVELS, len(table.frame) / 2)
    scales = [scale for scale in scales if not {"yes", "no"} <= scale.answers.keys()]
    candidates = [
        scale for scale in scales if rank_labels(scale.answers).ranks or 3 <= len(scale.answers) <= max_level_count
    ]
    likely_scales = [
        scale
        for scale in candidates
        if len(rank_labels(scale.answers).ranks) >= 3
        or sum(map(has_intensity_modifier, scale.answers)) >= 2
        or len(scale.columns) >= 3 - is_requested
        or (is_requested and len(candidates) == 1 and not scored_names)
    ]
    item_names = [*scored_names, *(name for scale in likely_scales for name in scale.columns)]
    names = list(table.frame)
    neighbours = zip(names, names[1:], names[2:], strict=False)
    enclosed_names = {
        name for previous_name, name, next_name in neighbours if {previous_name, next_name} <= {*item_names}
    }
    item_prefixes = set(map(get_item_prefix, item_names)) - {""}
    return [
        scale
        for scale in candidates
        if scale in likely_scales
        or any(name in enclosed_names or get_item_prefix(name) in item_prefixes for name in scale.columns)
    ]


def get_item_prefix(name: str) -> str:
    """Return the part of column `name` that a block of survey items shares, or "".

    For example, it is "q" for both Q1 and Q2b.
    """
    if match := re.match(r"(\D*?)[ _.]*\d|(.+?) ?(?:\[|: | - )", name):
        return (match[1] or match[2] or "1").casefold()
    return "?" if name.endswith("?") else ""


def _build_order_question(options: ReadOptions, scale: _LikertScale) -> Question:
    inferred_ranking, names = rank_labels(scale.answers), format_quoted_list(scale.columns)
    initial_order = scale.get_original_texts(inferred_ranking.order) if inferred_ranking.is_likely else ()
    answers = scale.get_original_texts([*inferred_ranking.order, *inferred_ranking.unranked])
    other_choices = [_build_keep_as_text_choice(options, scale.columns)]
    order, label = UNKNOWN_ORDER, "Score them, once you have put them in order"
    if initial_order and inferred_ranking.unranked:
        unranked = scale.get_original_texts(inferred_ranking.unranked)
        other_answers = _describe_other_answers(initial_order)
        text = f"Where on the scale of {names} does {format_quoted_list(unranked)} belong? {other_answers}"
        missing_in = merge_sentinels(options.missing_in, dict.fromkeys(scale.columns, unranked))
        other_choices.insert(0, Choice(missing_in, NO_ANSWER_LABEL, "missing_in", (("score_answers", True),)))
        label = _REAL_LEVEL_LABEL
    elif initial_order:
        text = f"The answers in {names} probably rise in this order: {', '.join(initial_order)}. Do they?"
        order, label = initial_order, "Score them in this order"
    else:
        text = (
            f"The answers in {names} are {', '.join(map(quote_text, answers))}. "
            "Put them in order, lowest first, to measure and group by them."
        )
    choices = Choice((*options.answer_orders, order), label), *other_choices
    return OrderQuestion(text, "answer_orders", choices, tuple(scale.columns), answers, initial_order)


def _add_unscored_answer_questions(
    table: Table, scores: dict[str, AnswerScores], answers_by_column: dict[str, AnswerTexts]
) -> Table:
    """Add a question for the answers that the given scores or order do not cover."""

    def split_unscored_answers(name: str) -> tuple[tuple[str, ...], tuple[str, ...]]:
        scored_labels = set(map(normalise_label, scores[name]))
        unranked = tuple(text for label, text in answers_by_column[name].items() if label not in scored_labels)
        return unranked, tuple(_sort_non_missing_scores(scores[name]))

    for (unranked, initial_order), group in groupby(sorted(scores, key=split_unscored_answers), split_unscored_answers):
        if unranked:
            names, options = tuple(group), table.options
            text = (
                f"Where on the scale of {format_quoted_list(names)} does {format_quoted_list(unranked)} belong? "
                f"{_describe_other_answers(initial_order)} Until you say, it counts as missing."
            )
            missing_in = merge_sentinels(options.missing_in, dict.fromkeys(names, unranked))
            order = (*options.answer_orders, UNKNOWN_ORDER)
            choices = (Choice(order, _REAL_LEVEL_LABEL), Choice(missing_in, NO_ANSWER_LABEL, "missing_in"))
            answers = (*initial_order, *unranked)
            table = table.with_question(OrderQuestion(text, "answer_orders", choices, names, answers, initial_order))
    return table


def _describe_other_answers(order: Iterable[str]) -> str:
    return f"The other answers are {', '.join(order)}."


def _build_keep_as_text_choice(options: ReadOptions, names: Iterable[str]) -> Choice:
    return Choice((*options.text_columns, *names), "Keep as text", "text_columns")
