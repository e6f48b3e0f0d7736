"""Normalisation of low-cardinality columns: category spellings, yes/no values and sentinels."""

import re
from collections import Counter, defaultdict
from dataclasses import replace

import numpy as np
import pandas as pd

from robustkm.data.likert_labels import is_non_response
from robustkm.data.statistics import MAX_CATEGORIES, is_mostly_binary
from robustkm.data.table import Table
from robustkm.errors import InputError
from robustkm.formats import Format
from robustkm.settings.reading import SURVEY_RULES_VERSION
from robustkm.transforms.likert import get_item_prefix
from robustkm.transforms.sentinel_questions import build_sentinel_question
from robustkm.utils.text import format_list, format_quoted_list, normalise_text, quote_text

_SAMPLE_ROW_COUNT = 1000  # rows that are used to pre-screen the cardinality of a column
_YES_PATTERN = re.compile(
    r"y|yes|t|true|1(\.0)?|x|[✓✔☑✅]\ufe0f?|checked|selected|ticked|j|ja|wahr|oui|vrai|s[iíì]|sim"
    r"|verdadero|tak|да"
)
_NO_PATTERN = re.compile(
    r"n|no|f|false|0(\.0)?|unchecked|notselected|nein|falsch|non|faux|n[ãa]o|falso|nee|nej|nie|нет"
)

_SURVEY_SENTINELS = {-999, -99, -98, -88, -77, *range(-9, 0), 8, 9, 66, 77, 88, 97, 98, 99, 888, 998, 999}
_COUNT_NAME_PATTERN = re.compile(r"(?i)\b(how many|number of|hours|days|years)\b")

SentinelsByColumn = dict[str, list[int]]


def find_low_cardinality_columns(table: Table, max_distinct: int, allowed_kind: str | None = None) -> dict[str, list]:
    """Return the distinct values of each column that has at most `max_distinct`.

    Columns that already have a kind are excluded, unless it is `allowed_kind`.
    """
    head = table.frame.iloc[:_SAMPLE_ROW_COUNT]
    names = [
        name
        for name in head
        if table.get_column_kind(name) in (None, allowed_kind) and head[name].nunique() <= max_distinct
    ]
    values_by_column = {name: table.frame[name].dropna().unique().tolist() for name in names}
    return {name: values for name, values in values_by_column.items() if 0 < len(values) <= max_distinct}


def merge_category_spellings(table: Table) -> Table:
    """Replace categories that differ only in case or spaces with the most frequent one."""
    merged_columns, example = {}, ""
    for name, cells in table.frame.select_dtypes("str").items():
        head = cells.iloc[: 20 * MAX_CATEGORIES]
        if table.get_column_kind(name) or head.nunique() > MAX_CATEGORIES:
            continue
        counts, canonical_by_key = cells.value_counts(), dict[str, str]()
        canonical_by_text = {text: canonical_by_key.setdefault(normalise_text(text), text) for text in counts.index}
        changed_texts = [text for text in canonical_by_text if canonical_by_text[text] != text]
        is_genotype = all(re.fullmatch(r"(?i)(([a-z])\2)+", text) for text in changed_texts)  # AA, Aa, aa
        if not is_genotype and len(canonical_by_key) <= 0.7 * counts.sum():
            merged_columns[name] = cells.map(canonical_by_text).astype("str")
            example = f"{quote_text(changed_texts[0])} is {quote_text(canonical_by_text[changed_texts[0]])}"
    note = f"Spellings in {format_quoted_list(merged_columns)} that differ only in case or spaces are one: {example}."
    return table.with_converted_columns(merged_columns, note)


def encode_binary_columns(table: Table) -> Table:
    """Encode checkbox columns (one value and empty cells) as 1 and 0.

    Yes/no columns are encoded too, if they make up most of the table.
    """
    if table.options.survey_rules == 1 and not {"ticks", "yes-no"} & {*table.options.read_as.values()}:
        return table
    frame, values_by_column = table.frame, find_low_cardinality_columns(table, 6)
    values_by_column = {name: values for name, values in values_by_column.items() if name not in table.options.scores}
    labels_by_column = {
        name: {normalise_text(str(value)) for value in values if not is_non_response(str(value))}
        for name, values in values_by_column.items()
    }
    single_value_names = [
        name
        for name in values_by_column
        if len(values_by_column[name]) <= 2 and len(labels_by_column[name]) == 1 and frame[name].hasnans
    ]
    checkbox_names = _find_checkbox_columns(frame, {name: min(labels_by_column[name]) for name in single_value_names})
    yes_no_names = [
        name
        for name in values_by_column
        if frame[name].dtype == "str" and name not in checkbox_names and labels_by_column[name]
        if all(_YES_PATTERN.fullmatch(label) or _NO_PATTERN.fullmatch(label) for label in labels_by_column[name])
    ]
    if not is_mostly_binary(frame, [*yes_no_names, *checkbox_names]):
        yes_no_names = []
    table = table.with_column_kind(checkbox_names, "ticks").with_column_kind(yes_no_names, "yes-no")
    for kind, note_template in (
        ("ticks", "Read the ticks in {} as 1, and the blanks as 0."),
        ("yes-no", "Read yes and no in {} as 1 and 0."),
    ):
        names = [name for name in frame if table.get_column_kind(name) == kind]
        columns = {name: _encode_binary_column(frame[name], kind == "ticks") for name in names}
        table = table.with_converted_columns(columns, note_template.format(format_quoted_list(names)), Format("yes-no"))
    return table


def _find_checkbox_columns(frame: pd.DataFrame, value_by_column: dict[str, str]) -> list[str]:
    """Return the names of the single-value columns that are checkboxes.

    Survey tools also record a selected option by writing its name or number in a column for that option.
    """
    affirmative_names = [name for name in value_by_column if _YES_PATTERN.fullmatch(value_by_column[name])]
    sparse_names = [name for name in value_by_column if frame[name].count() <= 0.9 * len(frame)]
    option_names = [
        name for name in sparse_names if frame[name].count() > 1 and not _NO_PATTERN.fullmatch(value_by_column[name])
    ]
    if len(option_names) > 2 or (
        len(option_names) > 1 and all(value_by_column[name] in normalise_text(name) for name in option_names)
    ):
        return [name for name in value_by_column if name in affirmative_names or name in option_names]
    return (
        affirmative_names
        if len(affirmative_names) > 1
        else [name for name in affirmative_names if name in sparse_names]
    )


def _encode_binary_column(cells: pd.Series, is_checkbox: bool) -> pd.Series:
    def encode_value(text: str) -> float:
        if _NO_PATTERN.fullmatch(normalise_text(text)):
            return 0
        if is_non_response(text):
            return np.nan
        if is_checkbox or _YES_PATTERN.fullmatch(normalise_text(text)):
            return 1
        raise InputError(
            f"Column {quote_text(str(cells.name))} holds {quote_text(text)}, which is neither yes nor no. "
            "Read it as text."
        )

    values = cells.map({cell: encode_value(str(cell)) for cell in cells.dropna().unique()}).astype("float64")
    return values.mask(cells.isna(), 0) if is_checkbox else values


def mask_scale_sentinels(table: Table) -> Table:
    """Set sentinels outside a rating scale, such as 8 or 99 beside 1 to 5, to missing.

    Adds a question instead if the value may be a real count.
    """
    frame, options = table.frame, table.options
    if options.survey_rules == 1:
        return table
    values_by_column = find_low_cardinality_columns(table, 15, allowed_kind="labelled")
    values_by_column = {name: values for name, values in values_by_column.items() if frame[name].dtype != "str"}
    real_values = {
        name: (*options.parse_real_values(name), *options.scores.get(name, {}).values()) for name in values_by_column
    }
    for (low, high), names in _group_columns_by_scale_range(values_by_column).items():
        # If many values are outside the scale, they are real values of the column.
        names = [name for name in names if 0.6 * frame[name].count() < frame[name].between(low, high).sum()]
        out_of_range = {
            name: sorted(
                int(value)
                for value in values_by_column[name]
                if not low <= value <= high and value not in real_values[name]
            )
            for name in names
            if name not in options.missing_in
        }
        if not (suspected := {name: sentinels for name, sentinels in out_of_range.items() if sentinels}):
            continue
        # A scale has a clear maximum: its top level is frequent and the next integer never occurs.
        top_level_count = int((frame[names] == high).sum().sum())
        has_longer_scale = any(high + 1 in values for values in values_by_column.values())
        has_clear_maximum = top_level_count >= max(3, 0.03 * len(names) * len(frame)) and (
            not has_longer_scale or top_level_count >= 15
        )
        confirmed: SentinelsByColumn = {}
        if len(names) >= 3 and options.survey_rules == SURVEY_RULES_VERSION:
            confirmed = _find_confirmed_sentinels(out_of_range, names, has_clear_maximum)
        elif len(names) >= 3 and (_has_only_extreme_sentinels(suspected) or (len(suspected) > 1 and has_clear_maximum)):
            confirmed = dict.fromkeys(out_of_range, _list_distinct_sentinels(suspected))
        uncertain = {
            name: [sentinel for sentinel in column_sentinels if sentinel not in confirmed.get(name, ())]
            for name, column_sentinels in suspected.items()
        }
        uncertain = {name: sentinels for name, sentinels in uncertain.items() if sentinels}
        if to_mask := {
            name: confirmed[name] for name in suspected if set(suspected[name]) & {*confirmed.get(name, ())}
        }:
            masked_columns = {name: frame[name].mask(frame[name].isin(to_mask[name])) for name in to_mask}
            note = f"Read {_describe_sentinels(to_mask, low, high)}, as missing answers."
            missing_in = _convert_sentinels_to_text(confirmed) | table.options.missing_in
            table = table.with_converted_columns(masked_columns, note).with_inferred_options(missing_in=missing_in)
        starts_at_one = low == 1 and any(1 in values_by_column[name] for name in uncertain)
        if starts_at_one and high >= 4 and (_has_only_extreme_sentinels(uncertain) or not has_longer_scale):
            text = f"What is meant by {_describe_sentinels(uncertain, low, high)}?"
            # Either choice resolves its columns, so it must include their confirmed sentinels.
            confirmed_texts = _convert_sentinels_to_text(
                {name: confirmed[name] for name in uncertain if name in confirmed}
            )
            updated_options = replace(options, missing_in=options.missing_in | confirmed_texts)
            table = table.with_question(
                build_sentinel_question(text, updated_options, _convert_sentinels_to_text(uncertain))
            )
    return table


def _find_confirmed_sentinels(
    out_of_range: SentinelsByColumn, names: list[str], has_clear_maximum: bool
) -> SentinelsByColumn:
    """Return the `out_of_range` values that are certainly sentinels, by column.

    An 8 or 9 in one column may be a real count of hours or children, so it qualifies only if several survey items share
    it.
    """
    prefix, prefix_count = Counter(map(get_item_prefix, names)).most_common(1)[0]
    block_names = [name for name in out_of_range if prefix and prefix_count > 1 and get_item_prefix(name) == prefix]
    item_names = [name for name in block_names or out_of_range if not _COUNT_NAME_PATTERN.search(name)]
    column_counts = Counter(sentinel for name in item_names for sentinel in out_of_range[name])
    shared_sentinels = {
        sentinel
        for sentinel, count in column_counts.items()
        if count > 1 and (has_clear_maximum or _is_extreme_sentinel(sentinel))
    }
    confirmed = {}
    for name, sentinels in out_of_range.items():
        extreme_sentinels = set(filter(_is_extreme_sentinel, sentinels))
        # A later file may have the block's sentinel in an item that lacks it in this one.
        if column_sentinels := extreme_sentinels | (shared_sentinels if name in item_names else set()):
            confirmed[name] = sorted(column_sentinels)
    return confirmed


def _is_extreme_sentinel(sentinel: int) -> bool:
    return not 0 <= sentinel <= 10


def _has_only_extreme_sentinels(sentinels: SentinelsByColumn) -> bool:
    return all(map(_is_extreme_sentinel, _list_distinct_sentinels(sentinels)))


def _list_distinct_sentinels(sentinels: SentinelsByColumn) -> list[int]:
    return sorted({sentinel for column_sentinels in sentinels.values() for sentinel in column_sentinels})


def _convert_sentinels_to_text(sentinels: SentinelsByColumn) -> dict[str, tuple[str, ...]]:
    return {name: tuple(map(str, column_sentinels)) for name, column_sentinels in sentinels.items()}


def _describe_sentinels(sentinels: SentinelsByColumn, low: int, high: int) -> str:
    numbers = format_list(map(str, _list_distinct_sentinels(sentinels)), max_items=None)
    return f"{numbers} in {format_quoted_list(sentinels)}, beyond the scale from {low} to {high}"


def _group_columns_by_scale_range(values_by_column: dict[str, list]) -> dict[tuple[int, int], list[str]]:
    """Return the column names for each scale range (low, high).

    A column in which the top level was never chosen is assigned to the more frequent, wider range.
    """
    range_by_column = {
        name: scale for name, values in values_by_column.items() if (scale := _infer_scale_range(values))
    }
    range_counts, names_by_range = Counter(range_by_column.values()), defaultdict(list)
    for name, (low, high) in range_by_column.items():
        candidate_ranges = [(low, high), (low, high + 1), (low, high + 2), (low - 1, high)]
        names_by_range[max(candidate_ranges, key=range_counts.__getitem__)].append(name)
    return names_by_range


def _infer_scale_range(values: list[float]) -> tuple[int, int] | None:
    """Return the range (low, high) of the rating scale of `values`, or None.

    Values outside the range must be in `_SURVEY_SENTINELS` and not adjacent to it.
    """
    for max_level in (5, 6, 7, 10):
        levels = [value for value in values if value in range(max_level + 1)]
        other_values = [value for value in values if value not in levels]
        if len(levels) < 2 or not all(sentinel in _SURVEY_SENTINELS for sentinel in other_values):
            continue
        low, high = int(min(levels)), int(max(levels))
        is_symmetric = all(-level in values for level in levels if level)  # such as -2 to 2
        if not is_symmetric and all(sentinel > high + 1 or sentinel < low - 1 for sentinel in other_values):
            return min(low, 1), high
    return None
