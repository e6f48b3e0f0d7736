"""Suggested changes to how columns are treated, including suspected sentinel values."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from robustkm.analysis.run import Run
from robustkm.constants import MAX_SAMPLE_ROWS
from robustkm.data.keywords import MONEY, ParsedColumnName
from robustkm.data.statistics import MAX_LIKERT_LEVELS
from robustkm.data.table import Question, Table
from robustkm.engine.sentinels import find_sentinel_cells
from robustkm.engine.valid_ranges import infer_valid_ranges
from robustkm.features import Features
from robustkm.formats import Format
from robustkm.profiling.profile import profile_columns
from robustkm.profiling.redundancy import NumericRowSample, find_products, find_totals
from robustkm.profiling.roles import get_column_format, resolve_roles
from robustkm.settings import ReadOptions
from robustkm.transforms.sentinel_questions import build_sentinel_question
from robustkm.utils.text import format_label, format_list

_OUTCOME_NAME_PATTERN = re.compile(
    r"(churn|attrit|respon[ds]|conver[ts]|cancel|renew|default|fraud|surviv|subscri|relaps|readmi)\w*"
    r"|outcome|target|exited|left|retained|accepted|purchased|bought|clicked|died|passed"
)
_MIN_MISSING_FRACTION = 0.05  # missing fraction from which reading blanks as 0 is suggested


@dataclass(frozen=True)
class ColumnAdvice:
    """A suggested change that one button or one command-line flag applies."""

    title: str  # one or two words
    text: str
    button_label: str
    setting_values: dict[str, Any]  # new values by setting path


def get_column_advice(run: Run) -> list[ColumnAdvice]:
    """Return the suggestions that apply to `run`. A contaminated table gets none."""
    if run.table.injected_row_count:
        return []
    rules = (
        _suggest_outcome_column,
        _suggest_dropping_derived_columns,
        _suggest_missing_as_zero,
        _suggest_row_normalisation,
    )
    return [advice for rule in rules if (advice := rule(run))]


def _suggest_outcome_column(run: Run) -> ColumnAdvice | None:
    """Suggest as the outcome a binary column named after an event, such as churn."""
    if run.settings.preparation.outcome or run.fit.k < 2:
        return None
    for profile in (profile for profile in run.profiles if profile.distinct_count == 2):
        parsed_name = ParsedColumnName.from_text(profile.name)
        has_outcome_name = any(map(_OUTCOME_NAME_PATTERN.fullmatch, parsed_name.words)) or parsed_name.joined == "y"
        if has_outcome_name and run.features.names != [profile.name]:
            text = f"If {profile.name} is what you want to explain, see in which group it is highest."
            return ColumnAdvice("Outcome", text, "Use it as the outcome", {"preparation.outcome": profile.name})
    return None


def _suggest_dropping_derived_columns(run: Run) -> ColumnAdvice | None:
    """Suggest not clustering on columns that are products or ratios of other features."""
    feature_names = run.features.numeric_names
    amount_columns = [profile.name for profile in run.profiles if profile.is_numeric and profile.is_measurement]
    if len(amount_columns) < 3 or len(feature_names) < 2:
        return None
    derived_columns = {
        relation.column: relation
        for relation in find_products(NumericRowSample(run.table.frame, amount_columns))
        if relation.column in feature_names and set(relation.sources) & set(feature_names)
    }
    if not derived_columns or len(derived_columns) == len(feature_names):
        return None
    description = "; ".join(f"{name} is {relation.description}" for name, relation in [*derived_columns.items()][:3])
    preparation = run.settings.preparation
    values: dict[str, Any] = {"preparation.roles": preparation.roles | dict.fromkeys(derived_columns, "describe")}
    if preparation.columns:
        values = {"preparation.columns": tuple(name for name in preparation.columns if name not in derived_columns)}
    label = "Group without it" if len(derived_columns) == 1 else f"Group without these {len(derived_columns)}"
    text = f"{description}. So the groups give those facts extra weight."
    return ColumnAdvice("Counted twice", text, label, values)


def _suggest_missing_as_zero(run: Run) -> ColumnAdvice | None:
    """Suggest reading missing amounts as 0, or undoing that if it is in effect."""
    table, path = run.table, "reading.blanks_as_zero"
    if table.zero_fill_note:
        return ColumnAdvice("Blanks", table.zero_fill_note, "Leave them empty", {path: ()})
    frame, column_roles = table.frame, resolve_roles(table, run.settings.preparation)
    amount_columns = [profile for profile in profile_columns(table) if profile.is_numeric and profile.is_measurement]
    amount_columns = [
        profile for profile in amount_columns if column_roles[profile.name] == "group" or profile.is_mostly_empty
    ]
    # If a column comes close to zero but never contains 0, a missing value may mean 0.
    names = tuple(
        profile.name
        for profile in amount_columns
        if profile.missing_count >= _MIN_MISSING_FRACTION * len(frame) and profile.distinct_count > MAX_LIKERT_LEVELS
        if 0 < frame[profile.name].min() < frame[profile.name].median() / 2
    )
    if 2 * len(names) <= len(amount_columns):  # not like a pivot table, so only monetary columns are likely candidates
        names = tuple(
            name
            for name in names
            if ParsedColumnName.from_text(name).has_any(MONEY) or get_column_format(table, name).prefix
        )
    if not names:
        return None
    text = f"Blanks in {format_list(names, max_items=6)} count as unknown. If they mean “none”, they can be 0."
    return ColumnAdvice("Blanks", text, "Read blanks as 0", {path: names})


def _suggest_row_normalisation(run: Run) -> ColumnAdvice | None:
    """Suggest clustering on fractions of each row's total, or undoing that if it is in effect."""
    path = "reading.pattern"
    column_reset = {"preparation.columns": None} if run.settings.preparation.columns else {}
    if names := run.table.options.pattern:
        text = f"Rows are grouped by their shares of {format_list(names, max_items=4)}, whatever their size."
        return ColumnAdvice("Pattern", text, "Group by size again", {path: (), **column_reset})
    if not (names := _find_same_unit_columns(run)):
        return None
    text = (
        f"If {format_list(names, max_items=4)} are in one unit, you can group by each column's share of "
        "the row's total. A small and a large row with the same mix then go together."
    )
    return ColumnAdvice("Pattern", text, "Group by pattern", {path: names, **column_reset})


def _find_same_unit_columns(run: Run) -> tuple[str, ...]:
    """Return the numeric features that appear to have one unit, or an empty tuple.

    They are the parts of one total, a series such as Week 1 to 9, or amounts of similar magnitude and distribution.
    """
    table, feature_names = run.table, run.features.numeric_names
    profiles = [profile for profile in profile_columns(table) if profile.name in feature_names]
    names = tuple(
        profile.name
        for profile in profiles
        if profile.distinct_count > MAX_LIKERT_LEVELS and table.frame[profile.name].min() >= 0
    )
    if len(names) < 3 or table.aggregation or len(run.features.coordinate_columns):
        return ()
    if any(profile.derived for profile in profile_columns(table)):
        amount_columns = [
            profile.name for profile in profile_columns(table) if profile.is_numeric and profile.is_measurement
        ]
        for item in find_totals(NumericRowSample(table.frame, amount_columns)):
            if item.kind == "total" and len(item.sources) > 2 and set(item.sources) <= set(names):
                return tuple(name for name in names if name in item.sources)
    column_formats = [table.formats[name] for name in names if name in table.formats]
    units = {(item.kind, item.prefix, item.suffix) for item in column_formats}
    if len(names) < len(feature_names) or len(units) > 1 or any(item.kind == "percent" for item in column_formats):
        return ()
    if any(any(unit[1:]) for unit in units) or len({re.sub(r"\d+", "", name) for name in names}) == 1:
        return names
    values = NumericRowSample(table.frame, list(names)).values
    means = np.nanmean(values, axis=0)
    rank_correlations = pd.DataFrame(values).corr("spearman").to_numpy()
    are_similar_skewed_amounts = (
        sum(profile.has_long_tail for profile in profiles) > 0.6 * len(names) and means.max() < 12 * means.min()
    )
    are_correlated = (
        np.median(rank_correlations[np.triu_indices(len(names), 1)]) > 0.5 and means.max() < 3 * means.min()
    )
    return names if len(names) > 3 and (are_similar_skewed_amounts or are_correlated) else ()


@dataclass(frozen=True)
class SuspectedSentinel:
    """A value such as 9999 that may be a sentinel for a missing value."""

    value: float
    cell_count: int
    columns: tuple[str, ...]  # columns in which the value looks like a sentinel
    raw_text: str  # the value as written in the file

    @property
    def text(self) -> str:
        times = "once" if self.cell_count == 1 else f"{self.cell_count:,} times"
        return (
            f"{self.raw_text} appears {times} in {format_list(self.columns)}, far from the "
            "other values. Does it stand for “no value”?"
        )

    def build_question(self, options: ReadOptions) -> Question:
        """Return the question that offers to treat the value as missing."""
        sentinels = dict.fromkeys(self.columns, (self.raw_text,))
        return build_sentinel_question(self.text, options, sentinels, f"Treat {self.raw_text} as missing")


def find_suspected_sentinel(table: Table, features: Features) -> SuspectedSentinel | None:
    """Return the most frequent suspected sentinel in the feature columns, or None."""
    if table.aggregation:  # the columns are aggregates, not values from the file
        return None
    rows = features.sample_rows(MAX_SAMPLE_ROWS)
    numeric_indices = np.flatnonzero(~features.categorical)
    valid_mask = infer_valid_ranges(features).contains_values(features.values[rows])
    original_values = features.inverse_transform(features.values[rows])[:, numeric_indices]
    numeric_columns = [features.columns[index] for index in numeric_indices]
    sentinel_mask = find_sentinel_cells(
        original_values, valid_mask[:, numeric_indices], numeric_columns, include_single_nines=True
    )
    if not sentinel_mask.any():
        return None
    sample_frame = table.frame[[features.names[index] for index in numeric_indices]].iloc[features.rows[rows]]
    value = float(sample_frame.where(sentinel_mask).stack().mode().iloc[0])
    columns = sample_frame.columns[((sample_frame == value) & sentinel_mask).any()]
    cell_count = int((table.frame[columns] == value).sum().sum())
    column_format = table.formats.get(columns[0], Format())
    text = format_label(round(100 * value, 9)) + "%" if column_format.kind == "percent" else format_label(value)
    return SuspectedSentinel(value, cell_count, tuple(columns), text.replace(".", table.layout.decimal))
