"""The settings that determine how a file is read into a table."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Final, Literal, get_args

from robustkm.settings.declarations import STRICT_CONFIG, Flag, declare_setting

ColumnKind = Literal[
    "number",
    "text",
    "abbreviated",
    "duration",
    "labelled",
    "limit",
    "degrees",
    "day.month",
    "yes-no",
    "ticks",
    "choices",
    "position",
]
AnswerScores = dict[str, float | None]  # The score of each answer label in one column; None marks a missing answer.
SURVEY_RULES_VERSION: Final = 3
DateOrder = Literal["dmy", "mdy"]
AggregationKind = Literal["amount", "mean", "date", "category", "count", "same"]


@dataclass(frozen=True)
class ReadOptions:
    """Overrides for reading a file. None selects automatic detection. Lines count from 1."""

    __pydantic_config__ = STRICT_CONFIG

    separator: str | None = declare_setting(
        None, Flag("--separator", "comma, semicolon, tab, space, none or any character", "MARK")
    )
    decimal: Literal[".", ","] | None = declare_setting(None, Flag("--decimal", "the decimal mark: . or ,", "MARK"))
    encoding: str | None = declare_setting(None, Flag("--encoding", "such as cp1252 or cp1251", "NAME"))
    header_row: int | None = declare_setting(
        None, Flag("--header-row", "the line that names the columns; 0 for none", "N")
    )
    sheet: str | None = declare_setting(None, Flag("--sheet", "of a workbook (default: the largest)", "NAME"))
    missing_codes: tuple[str, ...] = declare_setting(
        (), Flag("--missing-codes", "cells that mean missing, such as -999,?", "A,B")
    )
    headings: dict[str, str] = declare_setting(
        {}, Flag("--match", "read a heading of this file as a saved model's column", "NAME=HEADING")
    )
    text_columns: tuple[str, ...] = declare_setting((), Flag("--text-columns", "columns to read as text", "A,B"))
    missing_in: dict[str, tuple[str, ...]] = declare_setting(
        {}, Flag("--missing-in", "cells that mean missing in one column", "COLUMN=A,B")
    )
    real_values: dict[str, tuple[str, ...]] = declare_setting(
        {}, Flag("--real-values", "numbers in one column that only look like codes", "COLUMN=A,B")
    )
    read_as: dict[str, ColumnKind] = declare_setting(
        {}, Flag("--read-as", f"a column's kind: {', '.join(get_args(ColumnKind))}", "COLUMN=KIND")
    )
    answer_orders: tuple[tuple[str, ...], ...] = declare_setting(
        (), Flag("--answer-order", "worded answers to score as 1, 2, 3..., lowest first", "A,B,C")
    )
    score_answers: bool = declare_setting(
        False, Flag("--score-answers", "score Strongly agree and the like as 1, 2, 3...", const=True)
    )
    scores: dict[str, AnswerScores] = declare_setting(
        {}, Flag("--scores", "a column's score for each answer, or none", "COLUMN=A=1,B=2")
    )
    # Lowered by a migration, so that a stored file keeps the survey scores and sentinels that it was saved with.
    survey_rules: Literal[1, 2, 3] = SURVEY_RULES_VERSION
    blanks_as_zero: tuple[str, ...] | None = declare_setting(
        None,
        Flag("--blanks-as-zero", "columns whose blanks are 0 (default: where a total shows it)", "A,B"),
        Flag("--keep-blanks", "read no blank as 0", const=()),
    )
    pattern: tuple[str, ...] = declare_setting(
        (), Flag("--pattern", "columns in one unit: group by their shares of the row's total", "A,B")
    )
    skip_lines: tuple[int, ...] = declare_setting(
        (), Flag("--skip-lines", "lines to leave out", "N,N"), this_file_only=True
    )
    keep_lines: tuple[int, ...] = declare_setting(
        (), Flag("--keep-lines", "lines of data that look like totals or notes", "N,N"), this_file_only=True
    )
    last_row: int | None = declare_setting(
        None, Flag("--last-row", "the line on which the table ends", "N"), this_file_only=True
    )
    unnamed_column: Literal["first", "last"] | None = declare_setting(
        None, Flag("--unnamed-column", "when the header is one name short")
    )
    hidden: Literal["keep", "skip"] | None = declare_setting(
        None, Flag("--hidden", "what to do with a sheet's hidden rows and columns")
    )

    turn: bool | None = declare_setting(
        None,
        Flag("--turn", "the items run across: make each column a row", const=True),
        Flag("--no-turn", "the items run down", const=False),
    )
    # "" disables aggregation, and so suppresses the reader's question about it.
    per: str | None = declare_setting(
        None,
        Flag("--per", "make one row for each customer, subject or other ID", "COLUMN"),
        Flag("--customer", "the same as --per", "COLUMN"),
    )
    # The other columns of a transaction table. An empty value means that it has no such column.
    date: str | None = declare_setting(
        None, Flag("--date", 'with --per: the date of a purchase, or "" for none', "COLUMN")
    )
    order: str | None = declare_setting(
        None, Flag("--order", 'with --per: the order number, or "" if each line is one', "COLUMN")
    )
    spend: tuple[str, ...] | None = declare_setting(
        None, Flag("--spend", 'with --per: a column, two to multiply, or "" for none', "A[,B]")
    )
    once_per_order: bool | None = declare_setting(
        None,
        Flag("--once-per-order", "the spend is an order's total: count it once", const=True),
        Flag("--every-line", "add the spend of every line", const=False),
    )
    period: str | None = declare_setting(
        None,
        Flag("--period", "with --per: only 2024-Q1, 2024-03, 2024 or FIRST..LAST day", "WHEN"),
        this_file_only=True,
    )
    former_figures: bool = False  # Set by a migration, so that a stored file keeps its aggregates.
    spread: str | None = declare_setting(
        None, Flag("--spread", "with --per: one column for each wave or measure", "COLUMN")
    )
    summaries: dict[str, AggregationKind] = declare_setting(
        {}, Flag("--summarise", f"with --per: {', '.join(get_args(AggregationKind))}", "COLUMN=HOW")
    )
    date_order: DateOrder | None = declare_setting(None, Flag("--date-order", "with --per: how to read 01/02/2024"))

    def get_missing_codes(self, column: str) -> tuple[str, ...]:
        """Return the cell values that mean missing in `column`."""
        return (*self.missing_codes, *self.missing_in.get(column, ()))

    def disable_automatic_scoring(self) -> ReadOptions:
        """Return a copy that scores answers only by the explicit `scores`.

        A saved model must not score a column that was text when it was fitted. Options with older `survey_rules` are
        returned unchanged.
        """
        if self.survey_rules < SURVEY_RULES_VERSION:
            return self
        return replace(self, score_answers=False, answer_orders=())

    def parse_real_values(self, column: str) -> tuple[float, ...]:
        """Return the numbers in `column` that the user has declared not to be sentinels."""
        numbers = []
        for text in self.real_values.get(column, ()):
            with suppress(ValueError):
                number = float(text.replace(",", ".").removesuffix("%"))
                numbers.append(round(number / 100, 12) if text.endswith("%") else number)
        return tuple(numbers)
