"""Conversion of a `Grid` to a `Table`: the header, the data rows and the type of each column."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from robustkm.data.column_matching import apply_name_matches, match_column_names
from robustkm.data.table import (
    FileLayout,
    Question,
    ReadQuestion,
    Table,
    TableOrigin,
    make_unique_names,
)
from robustkm.errors import InputError
from robustkm.formats import Format
from robustkm.io import column_alignment, footer_detection
from robustkm.io.cell_converters import CELL_CONVERTERS
from robustkm.io.cell_diagnostics import add_conversion_notes, add_not_detected_question, build_unparsed_cells_question
from robustkm.io.delimited import SEPARATOR_CHOICES, SEPARATORS
from robustkm.io.diagnostics import ReadDiagnostics
from robustkm.io.grid import Grid, GridColumn, check_table_shape, match_cells
from robustkm.io.header_detection import detect_header
from robustkm.io.multiselect_detection import detect_numeric_multiselect
from robustkm.io.number_formats import count_required_decimals, infer_format
from robustkm.io.summary_rows import find_summary_rows
from robustkm.io.transpose import adapt_question_for_transposition, transpose_grid
from robustkm.io.type_inference import (
    ParsedNumberColumn,
    is_identifier_column,
    parse_number_columns,
    to_number_array,
    to_text_series,
)
from robustkm.settings import ReadOptions
from robustkm.utils.text import format_count, format_list, format_quoted_list, quote_text

type CellLocator = Callable[[int, str], tuple[int, int]]  # from (row, column name) to (line number, field index)


def build_table(
    grid: Grid, layout: FileLayout, options: ReadOptions, diagnostics: ReadDiagnostics
) -> tuple[Table, CellLocator]:
    """Return the `Table` in `grid`, and its cell locator. The caller sets its `name`, `digest` and `file_hash`."""
    body, names, header_row = _extract_body(grid, layout, options, diagnostics)
    layout = replace(layout, header_row=header_row)
    body = _fill_merged_cells(body, names, diagnostics)
    field_indices = [column.source_index for column in body.columns]
    if options.turn:
        body, names = transpose_grid(body, names, diagnostics)
    try:
        body, table = _infer_column_types(body, names, layout, options, diagnostics)
    except ReadQuestion as error:
        raise ReadQuestion(adapt_question_for_transposition(error.question, body, options)) from None
    columns = dict(zip(table.frame.columns, body.columns, strict=True))
    _add_separator_question(body, table.frame, table.layout, options, diagnostics)
    labelled_texts = {
        name: to_text_series(column) for name, column in columns.items() if table.get_column_kind(name) == "labelled"
    }
    # Exclude "day.month" columns: their source cells are dates that a spreadsheet made from numbers, so they are no
    # more accurate than the recovered numbers.
    source_columns = {name: column for name, column in columns.items() if table.get_column_kind(name) != "day.month"}
    load_cells = partial(_build_raw_frame, source_columns, table.frame)
    table = replace(
        table,
        notes=tuple(diagnostics.notes),
        questions=tuple(diagnostics.questions),
        layout=replace(table.layout, description=_describe_layout(table.layout, diagnostics)),
        origin=TableOrigin(table.frame, body.line_numbers, load_cells, labelled_texts),
    )

    def locate_cell(row: int, name: str) -> tuple[int, int]:
        if name not in columns:
            raise InputError(f"{quote_text(name)} is not a column of the file, so a cleaned file cannot correct it.")
        line, source_index = int(body.line_numbers[row]), columns[name].source_index
        return (source_index, field_indices[line - 1]) if options.turn else (line, source_index)

    return table, locate_cell


def _fill_merged_cells(body: Grid, names: list[str], diagnostics: ReadDiagnostics) -> Grid:
    """Copy the value of each merged cell of `body` to all the rows that it spans."""
    columns = [
        column.fill_merged_cells(body.line_numbers) if column.merged_line_ranges else column for column in body.columns
    ]
    column_versions = zip(make_unique_names(names), body.columns, columns, strict=True)
    if merged_names := [name for name, old_column, new_column in column_versions if new_column is not old_column]:
        diagnostics.notes.append(f"A merged cell in {format_quoted_list(merged_names)} holds for each of its rows.")
    return replace(body, columns=columns)


def _extract_body(
    grid: Grid, layout: FileLayout, options: ReadOptions, diagnostics: ReadDiagnostics
) -> tuple[Grid, list[str], int]:
    """Return the data rows of `grid`, the column names and the header's line number.

    The line number is 0 if there is no header.
    """
    grid = grid.drop_rows(grid.count_non_empty_cells() == 0)
    if not len(grid):
        source_description = "This file" if layout.sheet is None else f"Sheet {quote_text(layout.sheet)}"
        raise InputError(f"{source_description} is empty. Choose one that holds a table.")
    skip_mask = np.isin(grid.line_numbers, options.skip_lines)
    if options.last_row is not None:
        skip_mask |= grid.line_numbers > options.last_row
    if skip_mask.all():
        raise InputError("The reading options leave out every row. Skip fewer of them.")
    diagnostics.record_skipped_lines("what you chose to leave out", grid.line_numbers[skip_mask])
    grid = grid.drop_rows(skip_mask)

    header_info = detect_header(grid, options, diagnostics)
    header = None if header_info.header_index is None else grid.get_row(header_info.header_index)
    body = grid.take_rows(np.arange(header_info.data_start_index, len(grid)))
    if len(body):
        body = footer_detection.drop_comments_and_repeated_headers(body, header, header_info, options, diagnostics)
    if not len(body):
        raise InputError(
            f"This table has a header ({format_quoted_list(filter(None, header_info.column_names))}) but no rows under "
            "it. Choose a file with data, or set the header row to 0 if that is the data."
        )
    body = footer_detection.drop_footer_rows(body, header_info, options, diagnostics)
    footer_detection.check_single_table(body, header_info, options, diagnostics)
    header_width = (
        None
        if header_info.header_index is None or grid.field_counts is None
        else int(grid.field_counts[header_info.header_index])
    )
    body, names = column_alignment.align_columns(body, header_info.column_names, header_width, options, diagnostics)
    return body, names, 0 if header_info.header_index is None else int(grid.line_numbers[header_info.header_index])


def _infer_column_types(
    body: Grid, names: list[str], layout: FileLayout, given_options: ReadOptions, diagnostics: ReadDiagnostics
) -> tuple[Grid, Table]:
    """Return `body` without its summary rows and row numbers, and the typed `Table`."""
    text_columns = given_options.text_columns
    if column_alignment.has_index_column(body, names):
        if column_alignment.is_row_counter(body.columns[0]):
            body, names = body.select_columns(range(1, len(names))), names[1:]
            diagnostics.skipped.append("the row numbers")
            diagnostics.notes.append("Skipped the first column, which holds only row numbers.")
        else:
            names = ["Row" if "Row" not in names else "", *names[1:]]
            index_name = make_unique_names(names)[0]
            text_columns += (index_name,)
            diagnostics.notes.append(f"The unnamed first column labels the rows, as {quote_text(index_name)}.")
    names = column_alignment.assign_unique_names(names, layout.header_row > 0, diagnostics)
    headings = match_column_names(names, given_options.headings)
    names = apply_name_matches(names, headings)
    if renames := [f"{quote_text(file_name)} as {quote_text(name)}" for name, file_name in headings.items()]:
        diagnostics.notes.append(f"Read {format_list(renames, max_items=None)}.")
    check_table_shape(0, len(names))
    columns = dict(zip(names, body.columns, strict=True))
    options = replace(given_options, text_columns=text_columns, headings=headings)
    options = replace(options, read_as=detect_numeric_multiselect(columns, options))
    number_columns, layout = parse_number_columns(body, names, options, layout, diagnostics)
    data_row_mask = ~find_summary_rows(body, names, number_columns, options, diagnostics)

    identifier_names = [
        name
        for name, number_column in number_columns.items()
        if is_identifier_column(name, columns[name], number_column, data_row_mask)
    ]
    if identifier_names:
        diagnostics.notes.append(
            f"Read {format_quoted_list(identifier_names)} as text: leading zeros, letters or sheer length show that "
            "the digits are codes."
        )
    number_columns = {
        name: number_column for name, number_column in number_columns.items() if name not in identifier_names
    }
    for name, number_column in number_columns.items():
        if (unparsed_mask := number_column.unparsed_mask & data_row_mask).any():
            raise build_unparsed_cells_question(
                name, columns[name], unparsed_mask, body.line_numbers, options, diagnostics
            )
    add_conversion_notes(number_columns, columns, data_row_mask, body.line_numbers, diagnostics)
    add_not_detected_question(number_columns, columns, options, diagnostics)

    body = body.drop_rows(~data_row_mask)
    typed_columns = {
        name: to_number_array(number_columns[name], data_row_mask) if name in number_columns else to_text_series(column)
        for name, column in zip(names, body.columns, strict=True)
    }
    kinds = {name: number_column.kind for name, number_column in number_columns.items() if number_column.kind}
    table = Table(
        pd.DataFrame(typed_columns, copy=False),
        name="",
        digest="",
        layout=replace(
            layout,
            resolved_decimals=tuple(
                (name, number_column.decimal_separator)
                for name, number_column in number_columns.items()
                if number_column.is_separator_ambiguous
            ),
            decimal_comma_columns=tuple(
                name for name, number_column in number_columns.items() if number_column.decimal_separator == ","
            ),
        ),
        formats={
            name: _infer_display_format(number_column, columns[name]) for name, number_column in number_columns.items()
        },
        converted_columns=tuple(
            name for name, kind in kinds.items() if kind in CELL_CONVERTERS and kind != "day.month"
        ),
        given_options=given_options,
    ).with_inferred_options(text_columns=text_columns, headings=headings, read_as=options.read_as | kinds)
    for name, column in columns.items():
        if column.uncalculated_formula_count:
            diagnostics.notes.append(
                f"{format_count(column.uncalculated_formula_count, 'formula')} in {quote_text(name)} had no saved "
                "result. Open the workbook in a spreadsheet and save it, which stores the results."
            )
            if table.frame[name].isna().all():
                table.preset_roles[name] = ("ignore", "formulas without results: save the workbook again")
    return body, table


def _infer_display_format(number_column: ParsedNumberColumn, column: GridColumn) -> Format:
    if number_column.kind in CELL_CONVERTERS and (display_format := CELL_CONVERTERS[number_column.kind].display_format):
        return replace(display_format, decimals=count_required_decimals(number_column.values[:5000]))
    return infer_format(number_column.numbers, column.number_format, number_column.values)


def _add_separator_question(
    body: Grid, frame: pd.DataFrame, layout: FileLayout, options: ReadOptions, diagnostics: ReadDiagnostics
) -> None:
    """Add a question about the separator in two cases that the file cannot resolve.

    One text column may be several unsplit columns, and two headerless integer columns may be one column with a decimal
    comma.
    """
    if options.separator is not None or layout.separator is None:
        return
    first_column_cells = body.columns[0].text[:200]
    example_row = quote_text(",".join(body.get_row(0)))
    if frame.shape[1] == 1 and frame.dtypes.iloc[0] == "str":
        ambiguity = f"{example_row} was read as one column"
        if match_cells(first_column_cells, r"\d[ ,;|\t]+-?\d|\d.*[,;|\t]|[,;|\t].*\d").mean() < 0.8:
            return
    elif (layout.separator, layout.header_row, list(frame.dtypes)) == (",", 0, ["int64"] * 2):
        ambiguity = f"{example_row} was read as two columns, but could be one number with a decimal comma"
    else:
        return
    text = f"{ambiguity}. If that is wrong, choose the separator."
    diagnostics.questions.append(Question(text, "separator", SEPARATOR_CHOICES))


def _build_raw_frame(columns: dict[str, GridColumn], frame: pd.DataFrame) -> pd.DataFrame:
    """Return the raw cells of `columns`, and the values of `frame` for its other columns."""
    return pd.DataFrame({name: columns[name].to_raw_series() if name in columns else frame[name] for name in frame})


def _describe_layout(layout: FileLayout, diagnostics: ReadDiagnostics) -> str:
    """Return the text of `FileLayout.description`."""
    format_details = []
    if layout.separator:
        format_details.append(f"{SEPARATORS.get(layout.separator, layout.separator).lower()}-separated")
    if layout.decimal == ",":
        format_details.append("decimal commas")
    if not layout.header_row:
        format_details.append("no header")
    source = f" from sheet {quote_text(layout.sheet)}" if layout.sheet is not None else ""
    format_text = f" ({', '.join(format_details).replace('spaces-', 'space-')})" if format_details else ""
    skipped = f"; skipped {format_list(diagnostics.skipped, max_items=None)}" if diagnostics.skipped else ""
    return f"{source}{format_text}{skipped}"
