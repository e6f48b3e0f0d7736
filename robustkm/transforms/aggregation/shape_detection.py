"""Detection of tables whose rows are not the entities to cluster.

These are transposed tables, transactions and long-format data.
"""

import re

import numpy as np
import pandas as pd

from robustkm.data import keywords
from robustkm.data.keywords import ParsedColumnName
from robustkm.data.statistics import NumericColumnStats, is_numeric
from robustkm.data.table import Choice, Question, Table
from robustkm.profiling.semantic_types import is_repeating_id_column
from robustkm.settings import ReadOptions
from robustkm.transforms.aggregation.dates import is_date_column
from robustkm.transforms.aggregation.grouping import factorise_ids

MAX_INSPECTED_ROWS = 20_000
_MIN_ENTITIES = 6
MAX_WAVES = 100


def build_shape_question(table: Table, options: ReadOptions) -> Question | None:
    """Return a question that offers to transpose or aggregate `table`, or None."""
    if options.turn is None and _is_transposed(table.frame):
        items, measures = table.frame.columns[1:], table.frame.iloc[:, 0]
        text = (
            f"The items seem to run across ({items[0]}, {items[1]}, …) and their measures down "
            f"({measures[0]}, {measures[1]}, …). Which should be grouped?"
        )
        choices = (
            Choice(True, f"The {len(items)} columns: turn the table"),
            Choice(False, f"The {len(measures)} rows, as they are"),
        )
        return Question(text, "turn", choices)
    return _build_aggregation_question(table.frame) if options.per is None else None


def _is_transposed(frame: pd.DataFrame) -> bool:
    """Return whether `frame` appears to have items in columns and measures in rows."""
    row_count, column_count = frame.shape
    if not 2 <= row_count < column_count - 1 or column_count < 6:
        return False
    labels, numbers = frame.iloc[:, 0], frame.iloc[:, 1:]
    if is_numeric(labels) or labels.nunique() < row_count:
        return False
    corner_name = ParsedColumnName.from_text(frame.columns[0])
    measures = [ParsedColumnName.from_text(label) for label in labels]
    if (
        corner_name.has_any(keywords.MEASURES)
        or 2 * sum(measure.has_any(keywords.QUANTITIES) for measure in measures) >= row_count
    ):
        return True
    if not all(is_numeric(cells) for _, cells in numbers.items()):
        return False
    if all(re.search(r"(19|20)\d\d", name) for name in numbers) or corner_name.has_any(
        keywords.NUMBERED_ITEMS | keywords.NAMES
    ):
        return False
    if 2 * row_count <= min(column_count, 20) or ParsedColumnName.from_text(frame.columns[1]).has_any(
        keywords.ENTITIES
    ):
        return True
    # Measures have different units, so their magnitudes vary far more than those of items.
    log_magnitudes = np.log10(numbers.abs().where(numbers != 0))
    return bool(log_magnitudes.mean(axis=1).std() > max(0.3, 3 * log_magnitudes.mean(axis=0).std()))


def _build_aggregation_question(frame: pd.DataFrame) -> Question | None:
    """Return a question that offers one row per value of a repeating ID column, or None."""
    sample, candidates = frame.iloc[:MAX_INSPECTED_ROWS], {}
    text_frame = sample.iloc[:, :60].select_dtypes("str")
    date_columns = [name for name, cells in text_frame.items() if is_date_column(cells)]
    has_unique_entity_column = False
    for name, cells in sample.items():
        score = (
            0.0
            if name in date_columns
            else _score_entity_column(name, cells, name == frame.columns[0], bool(date_columns))
        )
        if not score:
            continue
        distinct_count, value_count = factorise_ids(frame[name]).max() + 1, frame[name].count()
        if _MIN_ENTITIES <= distinct_count <= 0.9 * value_count:
            # A customer appears on several days, whereas an order appears on one.
            mean_day_counts = (sample[date].groupby(cells).nunique().mean() for date in date_columns)
            is_order_column = date_columns and all(mean < 1.02 for mean in mean_day_counts)
            candidates[name] = min(score, 1.2) if is_order_column else score, distinct_count
        elif score == 3 and distinct_count > 0.9 * value_count:
            has_unique_entity_column = True
    if has_unique_entity_column and not (date_columns and any(score == 3 for score, _ in candidates.values())):
        return None
    names = sorted(candidates, key=lambda name: -candidates[name][0])
    wave_column = _find_wave_column(sample, names[0]) if names else None
    names = [name for name in names if candidates[name][0] > 1 or (wave_column and name == names[0])][:2]
    if not names:
        return None
    choices = [Choice(name, f"One row per {name}") for name in names]
    if wave_column:
        label = f"One row per {names[0]}, with a column for each {wave_column}"
        choices.insert(0, Choice(names[0], label, extra_options=(("spread", wave_column),)))
    text = (
        f"{names[0]} repeats: {frame[names[0]].count():,} rows belong to {candidates[names[0]][1]:,} "
        "different ones, so one of them can land in several groups. What do you want to group?"
    )
    return Question(text, "per", (*choices, Choice("", "The rows as they are")))


def _score_entity_column(name: str, cells: pd.Series, is_first_column: bool, has_dates: bool) -> float:
    """Return how likely a column is to identify entities, from 0 to 3.

    The score is 3 for a person or a shop, 2 for another ID, 1.5 for names in a table with dates, and 1 for any other
    first column.
    """
    parsed_name, head = ParsedColumnName.from_text(name), cells.iloc[:200].dropna()
    if not len(head) or parsed_name.has_any(keywords.QUANTITIES | keywords.DATE | keywords.POSTCODE):
        return 0
    if is_numeric(cells) and not ((head % 1 == 0) & (head >= 0)).all():
        return 0
    if not is_numeric(cells) and head.str.fullmatch(r"[^@]+@[^@]+\.[^@]+").mean() > 0.9:
        return 3
    other_words = set(parsed_name.words) - keywords.ENTITIES - keywords.ID - keywords.NUMBER
    if parsed_name.has_any(keywords.ENTITIES) and other_words <= keywords.NAMES | keywords.CODE | {"n"}:
        return 0 if parsed_name.is_numbered else 3
    if parsed_name.joined in ("id", "email", "emailaddress", "name", "fullname", "username"):
        return 3
    if parsed_name.has_any(keywords.CATEGORY_NOUNS):
        return 0
    if is_numeric(cells):
        has_id_values = is_repeating_id_column(parsed_name, NumericColumnStats(cells))
    else:
        has_id_values = head.str.fullmatch(r"[A-Za-z_ #-]{0,10}\d{2,}").all()
    has_many_values = cells.nunique() >= 20 if is_first_column or has_id_values or parsed_name.is_id else False
    if parsed_name.is_id or has_id_values or parsed_name.joined in keywords.NUMBERED_ITEMS - keywords.COUNTABLE_ITEMS:
        return 2 if has_many_values or is_first_column else 0
    is_name_like = not is_numeric(cells) and not parsed_name.has_any(
        keywords.STANDALONE_CATEGORY_NOUNS | keywords.FREE_TEXT
    )
    if has_dates and is_name_like and cells.nunique() >= 30 and not head.str.match(r"\d\d?:").any():
        return 1.5
    return int(is_first_column and not parsed_name.has_any(keywords.WAVES))


def _find_wave_column(frame: pd.DataFrame, id_column: str) -> str | None:
    """Return the column in which each entity has every value about once, as in long format."""
    entity_count, candidates = frame[id_column].nunique(), []
    for name, cells in frame.iloc[:, :30].items():
        wave_count = cells.nunique()
        if name == id_column or not 2 <= wave_count <= MAX_WAVES:
            continue
        has_wave_name = ParsedColumnName.from_text(name).has_any(keywords.WAVES | keywords.MEASURES)
        if (
            len(frame) >= (0.5 if has_wave_name else 0.9) * entity_count * wave_count
            and frame.duplicated([id_column, name]).mean() <= 0.02
        ):
            candidates.append((not has_wave_name, wave_count, name))
    return min(candidates)[2] if candidates else None
