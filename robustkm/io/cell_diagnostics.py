"""Notes and questions about the cells of number columns that are not plain numbers."""

import numpy as np

from robustkm.data.table import Choice, Question, ReadQuestion
from robustkm.io.cell_converters import CELL_CONVERTERS, NOT_DETECTED_PATTERN
from robustkm.io.diagnostics import ReadDiagnostics
from robustkm.io.grid import GridColumn
from robustkm.io.type_inference import ParsedNumberColumn
from robustkm.settings import ReadOptions
from robustkm.utils.arrays import BoolArray, IntArray
from robustkm.utils.text import format_count, format_quoted_list, quote_text

MAX_CHOICE_VALUES = 1000  # a choice that lists more values or lines than this is not offered
_MAX_HEADER_SEARCH_ROWS = 20


def build_unparsed_cells_question(
    name: str,
    column: GridColumn,
    unparsed_mask: BoolArray,
    line_numbers: IntArray,
    options: ReadOptions,
    diagnostics: ReadDiagnostics,
) -> ReadQuestion:
    """Return the `ReadQuestion` for the cells of a number column that are not numbers."""
    unparsed_texts = column.text.filter(unparsed_mask).unique()[: MAX_CHOICE_VALUES + 1].to_pylist()
    unparsed_lines = line_numbers[unparsed_mask].tolist()
    location = diagnostics.format_line_numbers(unparsed_lines)
    text_columns = (*options.text_columns, name)
    choices = [Choice(text_columns, f"Read {quote_text(name)} as text", "text_columns")]
    remedies = "read the whole column as text"
    if len(unparsed_texts) <= MAX_CHOICE_VALUES:
        missing_codes = (*options.missing_codes, *unparsed_texts)
        choices.insert(0, Choice(missing_codes, f"Treat {format_quoted_list(unparsed_texts)} as missing"))
        remedies = f"add {'it' if len(unparsed_texts) == 1 else 'them'} to the missing-value codes, or {remedies}"
    if any(NOT_DETECTED_PATTERN.fullmatch(cell) for cell in unparsed_texts):
        read_as = options.read_as | {name: "limit"}
        choices.append(Choice(read_as, "It means not detected: a very small number", "read_as"))
    if len(unparsed_lines) <= min(MAX_CHOICE_VALUES, len(line_numbers) - 1):
        choices.append(Choice((*options.skip_lines, *unparsed_lines), f"Leave out {location}", "skip_lines"))
    if options.header_row is None and len(unparsed_lines) == 1 and 0 < unparsed_mask.argmax() < _MAX_HEADER_SEARCH_ROWS:
        choices.append(Choice(unparsed_lines[0], f"The header is on {location}", "header_row"))
    text = (
        f"Column {quote_text(name)} holds numbers, but also {format_quoted_list(unparsed_texts)} on {location}. "
        f"{remedies[0].upper()}{remedies[1:]}."
    )
    if len(unparsed_texts) > MAX_CHOICE_VALUES:
        return ReadQuestion(Question(text, "text_columns", tuple(choices)))
    return ReadQuestion(Question(text, "missing_codes", tuple(choices)))


def add_conversion_notes(
    number_columns: dict[str, ParsedNumberColumn],
    columns: dict[str, GridColumn],
    data_row_mask: BoolArray,
    line_numbers: IntArray,
    diagnostics: ReadDiagnostics,
) -> None:
    """Add one note per type of conversion, naming all the columns that it affected."""
    missing_count, missing_markers, affected_row_mask = 0, [], np.zeros(len(data_row_mask), dtype=bool)
    names_by_template: dict[str, list[str]] = {}
    for name, number_column in number_columns.items():
        missing_mask = data_row_mask & np.isnan(number_column.values)
        missing_count += int(missing_mask.sum())
        if (marker_mask := missing_mask & columns[name].compute_non_empty_mask()).any():
            missing_markers += columns[name].text.filter(marker_mask).unique().to_pylist()
            affected_row_mask |= marker_mask
        for template in _get_conversion_note_templates(number_column):
            names_by_template.setdefault(template, []).append(name)
    if missing_markers:
        location = diagnostics.format_line_numbers(line_numbers[affected_row_mask])
        diagnostics.notes.append(
            f"Read {format_quoted_list(missing_markers)} as missing on {location}. The number "
            f"columns have {format_count(missing_count, 'missing cell')} in all, counting any empty ones."
        )
    diagnostics.notes += [template.format(format_quoted_list(names)) for template, names in names_by_template.items()]


def add_not_detected_question(
    number_columns: dict[str, ParsedNumberColumn],
    columns: dict[str, GridColumn],
    options: ReadOptions,
    diagnostics: ReadDiagnostics,
) -> None:
    """Add a question about the meaning of markers such as "n.d.".

    In laboratory data it means "not detected", a very small number. Elsewhere it means "no data".
    """
    marker_by_column = {}
    for name, number_column in number_columns.items():
        missing_mask = np.isnan(number_column.values)
        if missing_mask.any() and name not in options.read_as and not (number_column.values < 0).any():
            markers = columns[name].text.filter(missing_mask).unique().to_pylist()
            if marker := next(filter(NOT_DETECTED_PATTERN.fullmatch, filter(None, markers)), None):
                marker_by_column[name] = marker
    if marker_by_column:
        choices = (
            Choice(options.read_as | dict.fromkeys(marker_by_column, "limit"), "Not detected: a very small number"),
            Choice(options.read_as | dict.fromkeys(marker_by_column, "number"), "No data"),
        )
        first_marker = quote_text(next(iter(marker_by_column.values())))
        text = f"What does {first_marker} mean in {format_quoted_list(marker_by_column)}?"
        diagnostics.questions.append(Question(text, "read_as", choices))


def _get_conversion_note_templates(number_column: ParsedNumberColumn) -> list[str]:
    unique_affixes = number_column.numbers.affixes
    currencies = sorted({affixes.currency for affixes in unique_affixes} - {""})
    units = sorted({affixes.unit for affixes in unique_affixes} - {""})
    condition_by_template = {
        "Read the percentages in {} as fractions: 15% is 0.15.": any(affixes.is_percent for affixes in unique_affixes),
        "Multiplied out the abbreviations in {}: 1.5K is 1,500.": number_column.numbers.abbreviations,
        "Took the currency sign off the numbers in {}.": len(currencies) == 1,
        f"The amounts in {{}} mix {format_quoted_list(currencies)}, and were not converted.": currencies[1:],
        f"Took the unit {format_quoted_list(units)} off the numbers in {{}}.": units,
        "Took footnote marks or flags off the numbers in {}.": any(affixes.has_footnote for affixes in unique_affixes),
    }
    converter_notes = (
        [CELL_CONVERTERS[number_column.kind].note_template] if number_column.kind in CELL_CONVERTERS else []
    )
    return converter_notes or [template for template, applies in condition_by_template.items() if applies]
