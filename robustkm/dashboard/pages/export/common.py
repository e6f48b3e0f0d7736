"""Download buttons and table previews shared by the tabs of the Export page."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd
import streamlit as st

from robustkm.dashboard import state
from robustkm.dashboard.components.widgets import render_bound_widget
from robustkm.dashboard.pages.export.download_button import render_download_button
from robustkm.io.writers import format_cell_text
from robustkm.profiling.roles import get_column_format
from robustkm.views.export import files
from robustkm.views.export.reproduce import ExportFileNames
from robustkm.views.export.row_results import RowResults
from robustkm.views.export.tables import build_table_and_results
from robustkm.views.formatting import escape_markdown, format_value, has_long_decimals, round_for_preview

MAX_PREVIEW_ROWS = 100


def get_source_file() -> state.Upload:
    """Return the file of the open table. Pasted data gets a ".csv" suffix."""
    file = state.get_data_file()
    return file if "." in file.name else replace(file, name=f"{file.name}.csv")


def is_uploaded_file() -> bool:
    """Return whether the user has the data on disk: False for a sample or pasted data."""
    return "." in upload.name if (upload := state.get_open_upload()) else False


def is_regional_csv_enabled() -> bool:
    """Return whether CSV exports use the delimiter and decimal separator of the source file."""
    return state.get_view_state().use_regional_csv


def render_table_downloads(row_results: RowResults, file_names: ExportFileNames, key: str) -> None:
    """Render the download buttons of the labelled table. Call it in a horizontal container."""
    render_format_downloads(
        partial(files.serialise_labelled_table, row_results), file_names, "clustered", key, is_primary=True
    )


def render_format_downloads(
    build: Callable[[bool, bool], bytes],
    file_names: ExportFileNames,
    name_suffix: str,
    key: str,
    is_primary: bool = False,
    **kwargs: Any,
) -> None:
    """Render a CSV and an Excel download button for `build(workbook, regional)`."""
    build_csv, button_type = partial(build, False, is_regional_csv_enabled()), "primary" if is_primary else "secondary"
    render_download_button(
        "CSV", f"{key}-csv", file_names.build_name(name_suffix, "csv"), build_csv, type=button_type, **kwargs
    )
    render_download_button(
        "Excel", f"{key}-xlsx", file_names.build_name(name_suffix, "xlsx"), partial(build, True, False), **kwargs
    )


def render_original_rows_downloads(row_results: RowResults, file_names: ExportFileNames, key: str) -> None:
    """Render download buttons for the rows before aggregation, if the table is aggregated."""
    if aggregation := row_results.table.aggregation:
        with st.container(horizontal=True, vertical_alignment="center", border=True):
            st.markdown(
                f"**Original rows**  \nThe {len(aggregation.source_table.frame):,} rows of "
                f"{'the period' if aggregation.full_table else 'your file'}, each "
                "with the group of its owner.",
                width="stretch",
            )
            build = partial(files.serialise_labelled_table, row_results, original_rows=True)
            render_format_downloads(build, file_names, "original-rows", f"{key}-rows", width="content")


def render_regional_csv_toggle(row_results: RowResults, key: str) -> None:
    """Render the toggle for regional CSV output, if the source file has a regional format."""
    if files.has_regional_format(row_results.table):
        render_bound_widget(
            st.toggle,
            "Write CSV with semicolons, as in my file",
            f"{key}-regional",
            is_regional_csv_enabled(),
            partial(setattr, state.get_view_state(), "use_regional_csv"),
            help="With decimal commas too, if your file has them, as Excel expects in countries "
            "that write 1,5. Turn it off for commas and decimal points throughout.",
        )


def build_labelled_preview(row_results: RowResults) -> pd.DataFrame:
    """Return the first rows of the labelled table as text, with long decimals rounded."""
    table = row_results.table
    source_cells = table.cells().head(MAX_PREVIEW_ROWS).astype(object)
    for name, cells in table.frame.head(MAX_PREVIEW_ROWS).items():
        if has_long_decimals(cells) and (column_format := get_column_format(table, str(name))).kind != "duration":
            formatter = (
                format_cell_text
                if column_format.excel_format is None
                else partial(format_value, column_format, digits=12)
            )
            source_cells[name] = cells.map(round_for_preview, na_action="ignore").map(formatter, na_action="ignore")
    result = build_table_and_results(row_results)[1].head(MAX_PREVIEW_ROWS)
    rows = pd.concat([source_cells, result], axis=1).astype(object)
    return rows.where(rows.notna(), "").map(format_cell_text)


def render_labelled_preview(rows: pd.DataFrame, row_results: RowResults, notes: Iterable[str]) -> None:
    """Render `rows` with the result columns first, where a wide table cannot hide them."""
    source_column_count = row_results.table.frame.shape[1]
    cluster, outlier, reason, name, *other_columns = rows.columns[source_column_count:]
    transition_columns = [other_columns.pop(-2), other_columns.pop()] if row_results.transitions else []
    column_order = [
        cluster,
        name,
        *transition_columns,
        outlier,
        *rows.columns[:source_column_count],
        *other_columns,
        reason,
    ]
    st.dataframe(
        rows[column_order],
        hide_index=True,
        height=38 + 30 * min(len(rows), 7),
        row_height=30,
        column_config={reason: st.column_config.TextColumn(width=700)},
    )
    is_truncated = len(row_results.table.frame) > len(rows)
    truncation_note = f"The preview stops at row {len(rows)}. " if is_truncated else ""
    preview_note = f"{truncation_note}In the file, your own columns come first, with every digit."
    st.caption("  \n".join(map(escape_markdown, (*notes, preview_note))))
