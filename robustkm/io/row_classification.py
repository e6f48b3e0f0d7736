"""Heuristics that distinguish header, title and description rows from data rows."""

import re

import numpy as np

from robustkm.io.cell_sample import DATE_CELL, MISSING_CELL, NUMBER_CELL, TEXT_CELL, CellSample
from robustkm.io.number_affixes import CURRENCY_SIGNS, UNIT_PATTERN
from robustkm.utils.arrays import FloatArray

_UNIT_LABEL_PATTERN = re.compile(
    rf"(?i)(in )?({UNIT_PATTERN}|[%#{CURRENCY_SIGNS}]|eur(os?)?|usd|gbp|dollars|per ?cent|count|number"
    r"|units?|persons|people|thousands?|millions?|ratio|index|score|points|text|string|int(eger)?"
    r"|float|numeric|date|(open-ended )?response)(/\w+)?|[(\[].*[)\]]"
)
_COMMENT_PATTERN = re.compile(r"#+ |#+[^\d\W]+.*[ :=]|//|[^:]{2,40}:( |$)")
_PAGE_HEADER_PATTERN = re.compile(
    r"(?i)^[^\d:]{2,30}: .*\d|^(page|seite|p[aá]gina|blatt|sheet) \d|\d\d?[./]\d\d?[./]\d{4}"
    r"|\d{4}-\d\d-\d\d|^(\w+ )*(report|bericht|rapport|informe|confidential)\b"
)
_QUALTRICS_PREFIX = '{"ImportId"'


def is_header_like(sample: CellSample, row: int) -> bool:
    """Return whether `row` could contain the column names."""
    mismatch_count = sum(
        not sample.has_recurring_value(row, column_index)
        for column_index in np.flatnonzero(sample.type_mismatch_mask[row])[:20]
    )
    type_match_mask = sample.type_match_mask[row]
    if not type_match_mask.any():
        return mismatch_count > 0 or _is_header_with_unnamed_index(sample, row)
    if (sample.cell_types[row, type_match_mask] == DATE_CELL).any():
        return False
    numbers = _get_row_numbers(sample, row)
    if mismatch_count:
        is_increasing = len(numbers) >= 3 and bool((np.diff(numbers) > 0).all())
        return mismatch_count >= min(len(numbers), 20) or is_increasing or _is_year_sequence(numbers)
    return is_numeric_header(sample, row)


def is_numeric_header(sample: CellSample, row: int) -> bool:
    """Return whether `row` is a sequence of numeric names, unlike the rows below it.

    Examples are 2019, 2020, 2021 and 0, 1, 2.
    """
    numbers = _get_row_numbers(sample, row)
    rows_below = [_get_row_numbers(sample, row_index) for row_index in range(row + 1, min(row + 21, len(sample)))]
    rows_below = [row_numbers for row_numbers in rows_below if len(row_numbers)]
    if len(numbers) < 2 or not rows_below:
        return False
    if _is_year_sequence(numbers) and np.mean([_is_year_sequence(row_numbers) for row_numbers in rows_below]) < 0.3:
        return True
    if not _is_arithmetic_sequence(numbers):
        return False
    values_below = np.concatenate(rows_below)
    is_counter = numbers[0] in (0, 1) and numbers[1] == numbers[0] + 1
    if np.mean(values_below != np.round(values_below)) > 0.8 and (numbers == np.round(numbers)).all():
        return len(numbers) > 3 or (is_counter and (numbers[0] == 0 or len(numbers) > 2))
    if (
        len(numbers) > 2
        and np.mean([len(row_numbers) > 2 and _is_arithmetic_sequence(row_numbers) for row_numbers in rows_below]) < 0.3
    ):
        return _is_year_sequence(numbers) or len(numbers) >= (4 if is_counter else 6)
    return False


def is_ambiguous_header(sample: CellSample, row: int) -> bool:
    """Return whether `row` has text and numbers that could be either names or data.

    Examples are "Country, 2019" and "Dose, 5, 20".
    """
    numbers, type_match_mask = _get_row_numbers(sample, row), sample.type_match_mask[row]
    text_indices = np.flatnonzero(sample.cell_types[row] == TEXT_CELL)
    values_below = sample.values[row + 1 :, type_match_mask]
    if len(values_below) < 3 or not len(text_indices) or (sample.cell_types[row] == DATE_CELL).any():
        return False
    if (
        any(sample.has_recurring_value(row, column_index) for column_index in text_indices)
        or np.isnan(values_below).all(axis=0).any()
    ):
        return False
    if _is_year_sequence(numbers):
        return bool(np.mean(abs(values_below - sample.values[row, type_match_mask]) < 100) < 0.5)
    row_values = sample.values[row, type_match_mask]
    out_of_range_mask = (row_values < np.nanmin(values_below, axis=0)) | (row_values > np.nanmax(values_below, axis=0))
    differs_from_data = out_of_range_mask.mean() > 0.6 and np.mean((np.diff(values_below) > 0).all(axis=1)) < 0.5
    return len(numbers) >= 3 and bool((np.diff(numbers) > 0).all() and differs_from_data)


def is_title_row(sample: CellSample, row: int) -> bool:
    """Return whether `row` is a comment, a "Source: ..." line or a sentence."""
    if sample.is_prose(row):
        return True
    is_narrow = sample.non_empty_counts[row] <= 2 or sample.non_empty_counts[row] < sample.table_column_count
    return bool(is_narrow and _COMMENT_PATTERN.match(sample.get_first_non_empty_cell(row)))


def is_page_header(sample: CellSample, row: int) -> bool:
    """Return whether `row` is a page header, such as "Report; As of: 1.3.2026; Page 1".

    Such a row can be as wide as the table below it.
    """
    match_flags = [bool(_PAGE_HEADER_PATTERN.search(cell)) for cell in sample.cells[row, sample.non_empty_mask[row]]]
    return any(match_flags) and len(match_flags) <= 3 * sum(match_flags) + 2 and DATE_CELL not in sample.cell_types[row]


def is_units_row(sample: CellSample, row: int) -> bool:
    """Return whether most of the type mismatches in `row` are units or type names."""
    cells = sample.cells[row, sample.type_mismatch_mask[row]]
    return 2 * sum(bool(_UNIT_LABEL_PATTERN.fullmatch(cell)) for cell in cells) > len(cells)


def is_description_row(sample: CellSample, row: int, header_index: int) -> bool:
    """Return whether `row` holds units or questions for the header at `header_index`.

    A first data row that spells out its missing values is not a description.
    """
    next_two_rows = sample.cells[row : row + 2]
    if any(cell.startswith(_QUALTRICS_PREFIX) for cell in next_two_rows.ravel()):
        return True
    if all(re.fullmatch(r"[-=:]{3,}|", cell) for cell in sample.cells[row]):  # a horizontal rule
        return True
    if set(sample.cells[row]) in ({"", "-"}, {"", "–"}):  # only dashes, meaning "no unit"
        return True
    if all(re.fullmatch(r"\(\d+\)|", cell) for cell in sample.cells[row]):
        return _is_column_numbering_row(sample, row)
    if sample.type_match_mask[row].any() or not is_header_like(sample, row) or not sample.type_mismatch_mask[row].any():
        return False
    text_indices = np.flatnonzero((sample.cell_types[row] == TEXT_CELL) & (sample.column_types == TEXT_CELL))
    if is_units_row(sample, row):
        return True
    if any(sample.has_recurring_value(row, column_index) for column_index in text_indices):
        return False
    mismatch_indices = np.flatnonzero(sample.type_mismatch_mask[row])
    texts = set(sample.cells[row, mismatch_indices])
    if any(re.match(r"[<>≤≥~]? ?\d\S*$|-?\d\d? ?[-–:=][^?]*$", text) for text in texts):
        return False
    repeats_name = any(
        _contains_word_of_name(sample.cells[row, column_index], sample.cells[header_index, column_index])
        for column_index in mismatch_indices
    )
    has_long_text = any(len(text.split()) > 3 or text.endswith("?") for text in texts)
    has_unnamed_column = (sample.cells[header_index, mismatch_indices] == "").any()
    has_varied_text = len(texts) > 2 or (len(texts) == 2 and not _matches_data_text_pattern(sample, row, text_indices))
    return bool(
        repeats_name
        or has_long_text
        or has_unnamed_column
        or (has_varied_text and _has_mostly_type_mismatches(sample, row))
    )


def _is_column_numbering_row(sample: CellSample, row: int) -> bool:
    """Return whether `row` is (1), (2), (3), as printed tables number their columns."""
    numbers = -_get_row_numbers(sample, row)
    return len(numbers) > 2 and _is_arithmetic_sequence(numbers) and numbers[1] == numbers[0] + 1


def _has_mostly_type_mismatches(sample: CellSample, row: int) -> bool:
    return (
        2 * sample.type_mismatch_mask[row].sum()
        >= ((sample.column_types != TEXT_CELL) & sample.table_column_mask).sum()
    )


def _matches_data_text_pattern(sample: CellSample, row: int, text_indices: np.ndarray) -> bool:
    """Return whether the cells at `text_indices` have the pattern of those below them.

    For example, "S101" has the pattern of "S102".
    """

    def to_character_classes(text: str) -> str:
        return re.sub(r"[a-zß-ÿ]+", "a", re.sub(r"[A-Z]", "A", re.sub(r"\d+", "9", text)))

    rows_below = sample.cells[row + 1 : row + 6]
    return len(text_indices) > 0 and all(
        to_character_classes(sample.cells[row, column_index]) in map(to_character_classes, rows_below[:, column_index])
        for column_index in text_indices
    )


def _contains_word_of_name(description: str, name: str) -> bool:
    return any(word in description.lower() for word in re.findall(r"[^\W\d_]{3,}", name.lower()))


def _is_header_with_unnamed_index(sample: CellSample, row: int) -> bool:
    cell_types = sample.cell_types[row]
    other_columns = np.flatnonzero(sample.table_column_mask)[1:]
    if (
        not len(other_columns)
        or sample.non_empty_mask[row, sample.table_column_mask.argmax()]
        or MISSING_CELL in cell_types
    ):
        return False
    return all(
        cell_types[column_index] == TEXT_CELL and not sample.has_recurring_value(row, column_index)
        for column_index in other_columns
    )


def _get_row_numbers(sample: CellSample, row: int) -> FloatArray:
    return sample.values[row, sample.cell_types[row] == NUMBER_CELL]


def _is_arithmetic_sequence(numbers: FloatArray) -> bool:
    steps = np.diff(numbers)
    return bool(steps[0] != 0 and np.allclose(steps, steps[0]))


def _is_year_sequence(numbers: FloatArray) -> bool:
    year_mask = (numbers == np.round(numbers)) & (numbers >= 1750) & (numbers <= 2100)
    return bool(len(numbers) and year_mask.all() and np.ptp(numbers) <= 30 * len(numbers))
