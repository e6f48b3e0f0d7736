"""The Download tab: the labelled table, the report, the model and the settings."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import pandas as pd
import streamlit as st

from robustkm.analysis.run import Run, run_baseline
from robustkm.dashboard import state
from robustkm.dashboard.components.player import get_selected_axes, get_selected_boxplot_column
from robustkm.dashboard.pages.export import common
from robustkm.dashboard.pages.export.download_button import cancel_pending_downloads, render_download_button
from robustkm.errors import InputError
from robustkm.persistence import build_model, describe_model_differences, serialise_model
from robustkm.views.charts.projection import select_plane
from robustkm.views.export import cleaning, files
from robustkm.views.export.reproduce import ExportFileNames
from robustkm.views.export.row_results import RowResults, build_row_results
from robustkm.views.export.tables import build_centres_table, describe_result_columns
from robustkm.views.formatting import escape_markdown, format_feature_value
from robustkm.views.report import render_report
from robustkm.views.slides import serialise_slides
from robustkm.views.suspect_corrections import describe_correction_counts


def get_export_run() -> Run:
    """Return the run on the uncontaminated table, cancelling pending downloads if it fails."""
    try:
        return state.get_uncontaminated_run()
    except InputError:
        cancel_pending_downloads()  # otherwise they would start with the next valid settings
        raise


def render_download_tab(run: Run, file_names: ExportFileNames) -> None:
    """Render the download buttons, the labelled table's preview and the cluster centres."""
    row_results, rows, centres = state.get_or_compute(
        _build_export_tables, run, max_entries=1, spinner_text="Labelling the rows…"
    )
    _render_cleaning_downloads(run, file_names)
    table_column, summary_column, report_column, model_column = st.columns(4, border=True)
    with table_column, _render_download_card("Labelled table", "Every row, with its group and how unusual it is."):
        common.render_table_downloads(row_results, file_names, "table")
    with summary_column, _render_download_card("Group table", "Each group's size, means and shares, as on Groups."):
        common.render_format_downloads(partial(files.serialise_summary, run), file_names, "summary", "summary")
    with report_column, _render_download_card("Report", "The verdict, groups and outliers, to read or to present."):
        _render_report_downloads(run, file_names)
    with model_column, _render_download_card("Model", "Labels other files the same way. It holds none of your rows."):
        notes = _render_model_downloads(run, file_names)
    common.render_regional_csv_toggle(row_results, "table")

    common.render_labelled_preview(rows, row_results, (run.account, *describe_result_columns(row_results), *notes))
    common.render_original_rows_downloads(row_results, file_names, "table")
    with st.container(horizontal=True, vertical_alignment="bottom"):
        st.subheader("Centres, in your units", anchor=False, width="stretch")
        build = partial(files.serialise_centres, row_results)
        common.render_format_downloads(build, file_names, "centres", "centres", width="content")
    st.dataframe(centres, hide_index=True)


def _render_cleaning_downloads(run: Run, file_names: ExportFileNames) -> None:
    """Render the buttons for the cleaned file and the change log, if any cell was changed."""
    if not (changes := [correction for correction in run.table.unaggregated.corrections if correction.is_change]):
        return
    data, is_regional = common.get_source_file().data, common.is_regional_csv_enabled()
    with st.container(horizontal=True, vertical_alignment="center", border=True):
        summary = f"You {describe_correction_counts(changes)}. The rest of your table is as it was."
        st.markdown(f"**Your file, cleaned**  \n{summary}", width="stretch")
        render_download_button(
            "Cleaned file",
            "cleaned",
            file_names.cleaned,
            lambda: cleaning.serialise_cleaned_file(run.table, data)[0],
            type="primary",
            width="content",
        )
        build_log = partial(cleaning.serialise_change_log, run.table, is_regional)
        render_download_button(
            "Change log", "changes", file_names.build_name("changes", "csv"), build_log, width="content"
        )


def _build_export_tables(run: Run) -> tuple[RowResults, pd.DataFrame, pd.DataFrame]:
    row_results = build_row_results(run)
    return row_results, common.build_labelled_preview(row_results), _format_centres(row_results)


def render_settings_download(run: Run, file_names: ExportFileNames, key: str, label: str, **kwargs: object) -> None:
    """Render a button that downloads the settings of `run` as JSON."""
    render_download_button(label, key, file_names.settings, run.settings.to_json, **kwargs)


@contextmanager
def _render_download_card(title: str, text: str) -> Iterator[None]:
    st.markdown(f"**{title}**  \n{text}")
    with st.container(horizontal=True, height="stretch", vertical_alignment="bottom"):
        yield


def _render_report_downloads(run: Run, file_names: ExportFileNames) -> None:
    axes, boxplot_column = get_selected_axes(run), get_selected_boxplot_column(run)

    def build_report_file() -> str:
        return render_report(run, run_baseline(run), select_plane(run, axes), boxplot_column)

    report_help = "It opens offline. Like the charts, it shows rows of your data."
    render_download_button(
        "HTML report", "report", file_names.build_name("report", "html"), build_report_file, help=report_help
    )
    slides_help = "For PowerPoint, with tables and charts that you can edit. It names unusual rows."
    render_download_button(
        "Slides", "slides", file_names.build_name("slides", "pptx"), partial(serialise_slides, run), help=slides_help
    )


def _render_model_downloads(run: Run, file_names: ExportFileNames) -> list[str]:
    """Render the model and settings buttons, and return the model's notes or error message."""
    data, notes = state.get_or_compute(_serialise_model, run, max_entries=1, spinner_text="Making the model…")
    disabled_reason = None if data else escape_markdown(notes[0])
    file_name = file_names.build_name("model", "json")
    render_download_button("Model", "model", file_name, lambda: data, disabled=not data, help=disabled_reason)
    render_settings_download(run, file_names, "settings", "Settings")
    return notes


def _serialise_model(run: Run) -> tuple[bytes, list[str]]:
    try:
        model = build_model(run)
    except InputError as error:
        return b"", [str(error)]
    return serialise_model(model), describe_model_differences(run, model)


def _format_centres(row_results: RowResults) -> pd.DataFrame:
    column_values = zip(row_results.features.columns, row_results.centres.T, strict=True)
    formatted_columns = {
        column.name: [format_feature_value(column, value) for value in values] for column, values in column_values
    }
    return build_centres_table(row_results).iloc[:, :4].join(pd.DataFrame(formatted_columns))
