"""Matching of the period that transactions cover to the period of a saved model.

Counts and totals grow with time, so a model applies only to a period of about the same length as its own.
"""

import re

from robustkm.data.table import Choice, Question, ReadQuestion, Table
from robustkm.notes import Caution
from robustkm.persistence.schema import SavedModel
from robustkm.transforms.aggregation import reaggregate_for_period
from robustkm.transforms.aggregation.dates import Period, are_lengths_comparable, get_full_period
from robustkm.utils.text import format_count

_PERIOD_DEPENDENT_COLUMN_PATTERN = r"(Recency|Orders|Spend|Sum of total)$|(Total|Number of|Days) "


def get_required_days(model: SavedModel) -> int | None:
    """Return the length in days of the model's period, or None if no column depends on it."""
    return model.log_days if any(re.match(_PERIOD_DEPENDENT_COLUMN_PATTERN, c.name) for c in model.columns) else None


def describe_period_mismatch(model: SavedModel, table: Table) -> str:
    """Return a warning if `table` and `model` cover periods of different lengths, or an empty string."""
    model_days, table_days = get_required_days(model), table.aggregation.day_count if table.aggregation else None
    if not model_days or not table_days or are_lengths_comparable(table_days, model_days):
        return ""
    return (
        f"The model was made from {format_count(model_days, 'day')} of a log, and these rows cover "
        f"{table_days:,}, so counts, totals and recency do not compare and the groups will mislead."
    )


def truncate_to_model_period(model: SavedModel, table: Table) -> tuple[Table, tuple[str, ...]]:
    """Return `table` truncated to the length of the model's period, and notes that say so.

    A shorter period raises ReadQuestion. A period that the user selected is left unchanged.
    """
    span, model_days = get_full_period(table), model.log_days
    if not (span and model_days and (mismatch := describe_period_mismatch(model, table))) or table.options.period:
        return table, ()
    if span.day_count < model_days:
        remedy = "Add the earlier rows to this log, or make the groups on a period as short as it."
        proceed_choice = Choice(str(span), "Label it all the same")
        raise ReadQuestion(Question(f"{mismatch} {remedy}", "period", (proceed_choice,)))
    period = span.take_last_days(model_days)
    note = Caution(
        f"This log covers {span.day_count:,} days and the model was made from {model_days:,}, so only its "
        f"last {format_count(model_days, 'day')} are labelled: {period.label}."
    )
    return reaggregate_for_period(table, period), (note,)


def list_comparable_periods(span: Period, period: Period) -> list[Period]:
    """Return `period` and the periods of equal length around it that `span` covers, in order."""
    max_steps = span.day_count // period.day_count + 1
    candidates = (period.shift_by(steps) for steps in range(-min(max_steps, 200), min(max_steps, 200) + 1))
    return [
        candidate
        for candidate in candidates
        if candidate == period or are_lengths_comparable(candidate.intersect_with(span).day_count, candidate.day_count)
    ]
