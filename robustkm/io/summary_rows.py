"""Detection of totals and other summary rows, which clustering would flag as outliers.

A label alone is never sufficient, because a company may be called Total and a person Max. The arithmetic or the shape
of the row must confirm it.
"""

import re
import warnings
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from robustkm.data.table import Choice, Question
from robustkm.io.diagnostics import ReadDiagnostics
from robustkm.io.grid import Grid, GridColumn, match_cells
from robustkm.io.type_inference import ParsedNumberColumn
from robustkm.settings import ReadOptions
from robustkm.utils.arrays import BoolArray, FloatArray, IntArray
from robustkm.utils.text import quote_text

TOTAL_PATTERN = (
    "(?:sub|grand|overall)?[- ]?totals?|sums?|summe|gesamt(?:summe|ergebnis)?|zwischensumme"
    "|insgesamt|ergebnis|total g[eé]n[eé]ral|total geral|sous-total|somme|totale|totali|totales"
    "|suma|soma|(?:eind)?totaal|totalt|summa|i alt|yhteensä|razem|ogółem|celkem|összesen|toplam"
    "|jumlah|итого|всего|σύνολο|合計|合计|总计|總計|小計|小计|합계|المجموع"
)
OVERALL_PATTERN = "all|overall|ensemble|world"
AVERAGE_PATTERN = "average|avg|mean|median|mittelwert|durchschnitt|moyenne|media|média|promedio|gemiddelde|среднее|平均"
STATISTIC_PATTERN = (
    r"min(?:imum)?|max(?:imum)?|count|n|s\.?d|s\.?e|std|std?\.? ?dev|standard deviation|variance"
    "|range|mode"
)

_MAX_TRAILING_SUMMARY_ROWS = 12
_MAX_KEYWORD_ROWS = 2000


def _add_word_boundaries(pattern: str) -> str:
    return rf"(?i)(?:^|[ :(),.*_-])(?:{pattern})(?:$|[ :(),.*_-])"


_SUMMARY_KEYWORD_PATTERN = _add_word_boundaries(f"{TOTAL_PATTERN}|{OVERALL_PATTERN}|{AVERAGE_PATTERN}")


class RowInspector:
    """The labels and numbers of the rows of a grid, with tests for sums of other rows."""

    def __init__(self, grid: Grid, names: list[str], number_columns: dict[str, ParsedNumberColumn]) -> None:
        self.grid = grid
        self._values = [number_column.values for number_column in number_columns.values()]
        columns = dict(zip(names, grid.columns, strict=True))
        self._text_columns = [column for name, column in columns.items() if name not in number_columns]
        # In a table with only number columns, the label is an unparsed cell in one of them.
        label_columns: list[tuple[GridColumn, BoolArray | None]] = [
            (column, number_columns[name].unparsed_mask if name in number_columns else None)
            for name, column in columns.items()
            if name not in number_columns or number_columns[name].unparsed_mask.any()
        ]
        # Ignore a column with a keyword in most rows, such as a series named "Population, total".
        self._label_columns = [
            candidate
            for candidate in label_columns
            if match_cells(candidate[0].text[:200], _SUMMARY_KEYWORD_PATTERN).mean() < 0.8
        ]

    def compute_keyword_mask(self) -> BoolArray:
        """Return a mask of the rows whose label contains a keyword for a total or an average."""
        keyword_mask = np.zeros(len(self.grid), dtype=bool)
        for column, _ in self._label_columns[:3]:
            # Dates and categories have few distinct values, which are faster to search.
            has_duplicates = len(column.text[:5000].unique()) < 2500
            if not has_duplicates or match_cells(column.text.unique(), _SUMMARY_KEYWORD_PATTERN).any():
                keyword_mask |= match_cells(column.text, _SUMMARY_KEYWORD_PATTERN)
        return keyword_mask

    def get_label_cells(self, row: int) -> list[str]:
        cells = (
            column.text[row].as_py()
            for column, unparsed_mask in self._label_columns
            if unparsed_mask is None or unparsed_mask[row]
        )
        return [cell for cell in cells if cell.strip("-–—")]

    def get_label(self, row: int) -> str:
        cells = self.get_label_cells(row)
        return next((cell for cell in cells[:3] if re.search(_SUMMARY_KEYWORD_PATTERN, cell)), "".join(cells[:1]))

    def has_exact_label(self, row: int, pattern: str) -> bool:
        return bool(re.fullmatch(rf"(?i)\W*(?:{pattern})\W*", self.get_label(row)))

    def has_label_word(self, row: int, pattern: str) -> bool:
        return bool(re.search(_add_word_boundaries(pattern), self.get_label(row)))

    def has_missing_text(self, row: int) -> bool:
        """Return whether `row` is empty in a text column that most rows fill."""
        return any(not non_empty_mask[row] for non_empty_mask in self._dense_text_masks)

    @cached_property
    def _dense_text_masks(self) -> list[BoolArray]:
        masks = (column.compute_non_empty_mask() for column in self._text_columns[:5])
        return [non_empty_mask for non_empty_mask in masks if non_empty_mask.mean() > 0.7]

    def get_numbers(self, row: int) -> FloatArray:
        return np.array([values[row] for values in self._values])

    def aggregate_rows(self, row_indices: IntArray, statistic: Callable[[FloatArray], Any]) -> FloatArray:
        """Return `statistic` of each number column over the ascending `row_indices`."""
        is_contiguous = row_indices[-1] - row_indices[0] + 1 == len(row_indices)
        selection = slice(row_indices[0], row_indices[-1] + 1) if is_contiguous else row_indices
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # all-NaN columns
            return np.array([statistic(values[selection]) for values in self._values])

    def compare_numbers(self, row: int, expected: FloatArray, term_count: int = 1) -> BoolArray:
        """Return a mask of the numbers of `row` that equal `expected`.

        The tolerance is the rounding error of a sum of `term_count` values.
        """
        row_values = self.get_numbers(row)
        decimal_counts = [len(f"{value:.10f}".rstrip("0").partition(".")[2]) for value in row_values]
        rounding_error = 0.5005 * 10.0 ** -np.array(decimal_counts) * np.sqrt(term_count)
        return abs(row_values - expected) <= np.minimum(rounding_error, 0.01 * abs(row_values)) + 1e-9 * abs(row_values)

    def compute_match_fraction(self, row: int, match_mask: BoolArray) -> float:
        """Return the fraction of the non-zero numbers of `row` that are in `match_mask`."""
        nonzero_mask = np.nan_to_num(self.get_numbers(row)) != 0
        return float(match_mask[nonzero_mask].mean()) if nonzero_mask.any() else 0.0

    def is_sum_of_rows(self, row: int, row_indices: IntArray, sums: FloatArray | None = None) -> bool:
        """Return whether `row` is the sum of the rows at `row_indices`.

        Not every column has to match, because a totals row holds averages in columns of rates and fractions.
        """
        if not len(row_indices):
            return False
        match_mask = self.compare_numbers(
            row, self.aggregate_rows(row_indices, np.nansum) if sums is None else sums, len(row_indices)
        )
        match_fraction = self.compute_match_fraction(row, match_mask)
        if len(row_indices) == 1:
            return match_fraction == 1 and self.has_label_word(row, TOTAL_PATTERN) and self.has_missing_text(row)
        return match_fraction > 0.5 or (match_fraction == 0.5 and self.has_label_word(row, TOTAL_PATTERN))


def find_summary_rows(
    grid: Grid,
    names: list[str],
    number_columns: dict[str, ParsedNumberColumn],
    options: ReadOptions,
    diagnostics: ReadDiagnostics,
) -> BoolArray:
    """Return a mask of the summary rows of `grid`, and record them in `diagnostics`."""
    summary_mask = np.zeros(len(grid), dtype=bool)
    if not number_columns or len(grid) < 3:
        return summary_mask
    inspector = RowInspector(grid, names, number_columns)
    droppable_mask = ~np.isin(grid.line_numbers, options.keep_lines)
    keyword_rows = np.flatnonzero(inspector.compute_keyword_mask() & droppable_mask).tolist()
    trailing_start = _find_trailing_summary_start(inspector)
    interior_rows = [row for row in keyword_rows if row < trailing_start]
    if len(interior_rows) > _MAX_KEYWORD_ROWS:  # so many that the keyword must be a category value
        categories = {inspector.get_label(row) for row in interior_rows[-_MAX_KEYWORD_ROWS:]}
    else:
        subtotal_rows = _find_subtotal_rows(inspector, interior_rows, trailing_start)
        # "Total" beside "Men" and "Women" is a category value unless every such row is a sum.
        categories = {inspector.get_label(row) for row in set(interior_rows) - set(subtotal_rows)}
        summary_mask[[row for row in subtotal_rows if inspector.get_label(row) not in categories]] = True
    for row in range(trailing_start, len(grid)):
        if droppable_mask[row] and inspector.get_label(row) not in categories:
            summary_mask[row] = _is_trailing_summary(inspector, row, trailing_start, summary_mask)
    if droppable_mask[trailing_start - 1] and not summary_mask[trailing_start - 1]:
        summary_mask[trailing_start - 1] = _is_unlabelled_total(inspector, trailing_start - 1, summary_mask)
    if 0 in interior_rows and not summary_mask[0] and len(data_rows := np.flatnonzero(~summary_mask)[1:]) > 4:
        summary_mask[0] = _is_leading_total(inspector, names[0], data_rows)

    if summary_mask.any():
        description = "the totals rows" if summary_mask.sum() > 1 else "the totals row"
        diagnostics.record_skipped_lines(
            description, grid.line_numbers[summary_mask], inspector.get_label(int(summary_mask.argmax()))
        )
    if len(interior_rows) <= _MAX_KEYWORD_ROWS:
        retained_rows = [
            row for row in keyword_rows if not summary_mask[row] and inspector.has_exact_label(row, TOTAL_PATTERN)
        ]
        _add_retained_totals_question(inspector, retained_rows, options, diagnostics)
    return summary_mask


def _add_retained_totals_question(
    inspector: RowInspector, retained_rows: list[int], options: ReadOptions, diagnostics: ReadDiagnostics
) -> None:
    if retained_rows:
        line_numbers = inspector.grid.line_numbers[retained_rows].tolist()
        location = diagnostics.format_line_numbers(line_numbers)
        text = (
            f"{quote_text(inspector.get_label(retained_rows[0]))} on {location} was kept as data, as it is not "
            "the sum of the other rows. If it is a total, leave it out."
        )
        choice = Choice((*options.skip_lines, *line_numbers), f"Leave out {location}")
        diagnostics.questions.append(Question(text, "skip_lines", (choice,)))


def _find_trailing_summary_start(inspector: RowInspector) -> int:
    row = len(inspector.grid)
    while row > max(2, len(inspector.grid) - _MAX_TRAILING_SUMMARY_ROWS) and (
        inspector.has_label_word(row - 1, f"{TOTAL_PATTERN}|{OVERALL_PATTERN}|{AVERAGE_PATTERN}")
        or inspector.has_exact_label(row - 1, STATISTIC_PATTERN)
    ):
        row -= 1
    return row


def _find_subtotal_rows(inspector: RowInspector, keyword_rows: list[int], trailing_start: int) -> list[int]:
    """Return the `keyword_rows` that sum the rows above, the rows below, or all others."""
    if not keyword_rows:
        return []
    data_rows = np.setdiff1d(np.arange(trailing_start), keyword_rows, assume_unique=True)
    if not len(data_rows):
        return []
    sums = inspector.aggregate_rows(data_rows, np.nansum)
    bounds = [-1, *keyword_rows, trailing_start]
    return [
        row
        for previous_row, row, next_row in zip(bounds, keyword_rows, bounds[2:], strict=False)
        if inspector.is_sum_of_rows(row, np.arange(previous_row + 1, row))
        or inspector.is_sum_of_rows(row, np.arange(row + 1, next_row))
        or inspector.is_sum_of_rows(row, data_rows, sums)
    ]


def _is_leading_total(inspector: RowInspector, column_name: str, data_rows: IntArray) -> bool:
    """Return whether the first row is a total of `data_rows`.

    Statistical offices put "All regions" first, with rates in most columns and possibly only one sum.
    """
    repeats_column_name = len(column_name) > 3 and column_name[:4].lower() in inspector.get_label(0).lower()
    if not (
        inspector.has_exact_label(0, f"{TOTAL_PATTERN}|{OVERALL_PATTERN}")
        or (repeats_column_name and inspector.has_label_word(0, OVERALL_PATTERN))
    ):
        return False
    sums = inspector.aggregate_rows(data_rows, np.nansum)
    return inspector.compute_match_fraction(0, inspector.compare_numbers(0, sums, len(data_rows))) > 0


def _is_trailing_summary(inspector: RowInspector, row: int, trailing_start: int, summary_mask: BoolArray) -> bool:
    data_rows, previous_summary_rows = np.flatnonzero(~summary_mask[:row]), np.flatnonzero(summary_mask[:row])
    if not len(data_rows):
        return False
    sums = inspector.aggregate_rows(data_rows, np.nansum)
    if inspector.is_sum_of_rows(row, data_rows, sums):
        return True
    if len(previous_summary_rows) and inspector.is_sum_of_rows(row, np.arange(previous_summary_rows[-1] + 1, row)):
        return True
    row_values, line_numbers = inspector.get_numbers(row), inspector.grid.line_numbers
    maxima = inspector.aggregate_rows(data_rows, np.nanmax)
    follows_summary = bool(summary_mask[trailing_start:row].any())
    follows_empty_line = line_numbers[trailing_start] - line_numbers[trailing_start - 1] > np.median(
        np.diff(line_numbers[:trailing_start])
    )
    is_separated = bool(follows_empty_line or inspector.has_missing_text(row))

    if inspector.has_exact_label(row, STATISTIC_PATTERN):
        minima = inspector.aggregate_rows(data_rows, np.nanmin)
        is_extremum = inspector.compute_match_fraction(row, (row_values == maxima) | (row_values == minima)) == 1
        later_rows = range(row + 1, len(line_numbers))
        precedes_statistic = any(
            inspector.has_exact_label(later_row, f"{AVERAGE_PATTERN}|{STATISTIC_PATTERN}") for later_row in later_rows
        )
        return follows_summary or is_extremum + is_separated + precedes_statistic >= 2
    central_values = (inspector.aggregate_rows(data_rows, statistic) for statistic in (np.nanmean, np.nanmedian))
    central_mask = np.any([inspector.compare_numbers(row, values) for values in central_values], axis=0)
    is_average = inspector.compute_match_fraction(row, central_mask) > 0.5
    if inspector.has_exact_label(row, TOTAL_PATTERN):
        has_sum = inspector.compute_match_fraction(row, inspector.compare_numbers(row, sums, len(data_rows))) > 0
        exceeds_maximum = len(inspector.get_label_cells(row)) == 1 and bool((row_values > maxima).any())
        return follows_summary or is_separated or is_average or has_sum or exceeds_maximum
    if inspector.has_exact_label(row, f"{OVERALL_PATTERN}|{AVERAGE_PATTERN}"):
        return follows_summary or is_separated or is_average
    is_approximate_sum = inspector.compute_match_fraction(row, abs(row_values - sums) < 0.05 * abs(sums)) > 0.5
    is_labelled_sum = inspector.has_label_word(row, TOTAL_PATTERN) and is_approximate_sum and len(data_rows) > 2
    return is_labelled_sum or (is_average and (is_separated or inspector.has_label_word(row, AVERAGE_PATTERN)))


def _is_unlabelled_total(inspector: RowInspector, row: int, summary_mask: BoolArray) -> bool:
    """Return whether the last `row` matches the column sums too closely for chance."""
    row_values, data_rows = inspector.get_numbers(row), np.flatnonzero(~summary_mask[:row])
    if len(data_rows) < 3:
        return False
    sums = inspector.aggregate_rows(data_rows, np.nansum)
    tolerance = np.where(row_values == np.round(row_values), 1e-9, 1e-3) * abs(row_values)
    match_mask = inspector.compare_numbers(row, sums, row) & (abs(row_values - sums) <= tolerance)
    if not match_mask.any():
        return False
    match_mask &= inspector.aggregate_rows(data_rows, lambda values: np.count_nonzero(np.nan_to_num(values))) >= 3
    if inspector.has_missing_text(row) and not inspector.get_label_cells(row):
        return inspector.compute_match_fraction(row, match_mask) >= 0.5
    min_row_count = {1: 10, 2: 4}.get(int(match_mask.sum()), 3)  # fewer matching columns need more rows
    return inspector.compute_match_fraction(row, match_mask) > 0.5 and row >= min_row_count
