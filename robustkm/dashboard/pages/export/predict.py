"""Prediction on a file with a saved model, without changing the open table or settings."""

from dataclasses import dataclass, replace
from functools import partial

import pandas as pd
import streamlit as st

from robustkm.dashboard import state
from robustkm.dashboard.components.data_source import render_file_input
from robustkm.dashboard.components.read_options import ReadOptionsPanel
from robustkm.dashboard.components.rfm_options import render_period_selector, render_rfm_example
from robustkm.dashboard.components.widgets import render_choice_widget
from robustkm.dashboard.pages.export import common
from robustkm.dashboard.pages.export.transitions import render_period_statistics, render_transitions
from robustkm.data.column_matching import MissingColumnsError
from robustkm.data.table import Question, ReadQuestion, Table
from robustkm.errors import InputError
from robustkm.persistence import AppliedModel, SavedModel, apply_model, load_model, read_table_for_model
from robustkm.persistence.periods import list_comparable_periods
from robustkm.persistence.read_options import get_required_file_columns
from robustkm.persistence.transitions import (
    Transitions,
    compare_with_earlier_period,
    compute_transitions,
    find_shared_id_columns,
    label_earlier_file,
)
from robustkm.settings import ReadOptions
from robustkm.transforms.aggregation.dates import Period, get_full_period, get_table_period
from robustkm.transforms.aggregation.rfm import build_rfm_example
from robustkm.utils.text import format_list, normalise_text
from robustkm.views.export.reproduce import ExportFileNames
from robustkm.views.export.row_results import RowResults, build_row_results
from robustkm.views.export.tables import describe_result_columns
from robustkm.views.formatting import escape_markdown, truncate_text

_COMPARE_WITH_FILE = "file"  # baseline option; the other options are periods
_MAX_COLUMN_SELECTORS = 12  # missing columns shown at once


@dataclass(frozen=True, eq=False)
class PredictionJob:
    """A model and the context in which it labels an uploaded file."""

    model: SavedModel
    model_file: bytes
    key_prefix: str = ""  # prefix of its widget keys; empty for an uploaded model
    baseline_file: state.Upload | None = None  # the earlier file to compare with
    colours: tuple[int, ...] = ()

    @property
    def ui_state(self) -> state.PredictionState:
        client_state = state.get_client_state()
        return client_state.next_period_prediction if self.key_prefix else client_state.saved_model_prediction

    def set_input_file(self, upload: state.Upload) -> None:
        self.ui_state.input_file = upload


def render_prediction_uploaders(model: SavedModel, model_file: bytes) -> None:
    """Render the uploaders for the input and baseline files, then the prediction of `model`."""
    client_state = state.get_client_state()
    job = PredictionJob(model, model_file, baseline_file=client_state.baseline_file)

    def set_baseline_file(file: state.Upload) -> None:
        client_state.baseline_file, job.ui_state.baseline = file, _COMPARE_WITH_FILE

    input_column, baseline_column = st.columns(2)
    with input_column:
        render_file_input("A CSV file or workbook to label with it", "new-file", job.set_input_file)
    with baseline_column:
        render_file_input("An earlier file, to see who has moved since", "old-file", set_baseline_file)
    upload, open_file, table = job.ui_state.input_file, common.get_source_file(), state.get_table()
    available_columns = set(map(normalise_text, table.unaggregated.frame))
    has_required_columns = available_columns.issuperset(map(normalise_text, get_required_file_columns(model)))
    if has_required_columns and (not upload or upload.data != open_file.data):
        label = f"Or label {escape_markdown(table.name)}"
        st.button(label, key="label-current", on_click=job.set_input_file, args=(open_file,))
    if not upload:
        return
    # After a refit request the file is now open, unless it was rejected.
    is_refit_requested, client_state.is_refit_requested = client_state.is_refit_requested, False
    if is_refit_requested and upload.data == open_file.data:
        job.ui_state.input_file, client_state.is_restore_requested = None, True
        st.rerun()
    render_prediction(job, upload)


def render_prediction(job: PredictionJob, upload: state.Upload) -> None:
    """Parse `upload` and label it with the model of `job`, and render the result or the error."""

    def set_read_options(new_options: ReadOptions) -> None:
        job.set_input_file(replace(upload, reading=new_options))

    panel = ReadOptionsPanel(f"{job.key_prefix}new-file", upload.data, upload.reading, None, set_read_options)
    # For the model of the current run, the result precedes the read options.
    first_container, second_container = st.container(), st.container()
    options_container, result_container = (
        (second_container, first_container) if job.key_prefix else (first_container, second_container)
    )
    failed = False
    with result_container:
        try:
            table, read_options = state.get_or_compute(
                _read_input_file, job.model_file, upload, max_entries=2, spinner_text="Reading the file…"
            )
            panel.layout = table.layout
            prediction = state.get_or_compute(
                _predict_table, job.model_file, table, max_entries=2, spinner_text="Labelling…"
            )
            _render_questions(panel, *table.questions)
            transitions = _select_transitions(job, panel, upload, prediction)
            for warning in (transitions or prediction).warnings:
                st.warning(escape_markdown(warning))
            if prediction.needs_refit:
                read_options = replace(read_options, period=prediction.table.options.period)
                _render_refit_button(job, replace(upload, reading=read_options))
            _render_prediction_result(job, upload.name, prediction, transitions)
        except ReadQuestion as error:
            _render_questions(panel, error.question)
        except MissingColumnsError as error:
            _render_column_mapping(panel, upload.name, error, get_required_file_columns(job.model))
        except InputError as error:
            name, failed = escape_markdown(upload.name), True
            st.error(f"**{name}** cannot be labelled. {escape_markdown(str(error))}")
    with options_container:
        _render_read_options_expander(panel, failed)


def _read_input_file(model_file: bytes, upload: state.Upload) -> tuple[Table, ReadOptions]:
    return read_table_for_model(load_model(model_file), upload.data, upload.reading, upload.name)


def _predict_table(model_file: bytes, table: Table) -> AppliedModel:
    return apply_model(load_model(model_file), table)


def _build_prediction_preview(
    prediction: AppliedModel, transitions: Transitions | None
) -> tuple[RowResults, list[str], pd.DataFrame]:
    row_results, table = build_row_results(prediction, transitions), prediction.table
    notes = table.summary, *table.notes, *prediction.features.notes, *describe_result_columns(row_results)
    return row_results, [prediction.account, *notes], common.build_labelled_preview(row_results)


def _select_transitions(
    job: PredictionJob, panel: ReadOptionsPanel, upload: state.Upload, prediction: AppliedModel
) -> Transitions | None:
    """Render the baseline and period selectors, and return the transitions or None."""
    ui_state, key_prefix, baseline_file = job.ui_state, job.key_prefix, job.baseline_file
    date_range, period = get_full_period(prediction.table), get_table_period(prediction.table)
    titles = {}
    if baseline_file and not (date_range and baseline_file.data == upload.data):
        titles[_COMPARE_WITH_FILE] = baseline_file.name
    if date_range and period:
        earlier_periods = [
            candidate
            for candidate in list_comparable_periods(date_range, period)
            if candidate.last_day < period.first_day
        ]
        titles |= {str(candidate): candidate.label for candidate in reversed(earlier_periods)}
    titles[""] = "Nothing"
    baseline = ui_state.baseline if ui_state.baseline in titles else next(iter(titles))

    def set_period(text: str | None) -> None:
        ui_state.baseline = None
        panel.update_options(period=text)

    controls = st.container(horizontal=True)
    with controls:
        if len(titles) > 1:
            save_baseline = partial(setattr, ui_state, "baseline")
            render_choice_widget("Moves from", f"{key_prefix}since", titles, baseline, save_baseline, width=260)
        if date_range:
            title = "To" if baseline else "Period to label"
            render_period_selector(title, f"{key_prefix}now", prediction.table, set_period, width=260)
    try:
        if not baseline:
            return None
        if not (baseline == _COMPARE_WITH_FILE and baseline_file):
            return state.get_or_compute(_compute_period_transitions, prediction, baseline, max_entries=2)
        # The open file uses its own read options; any other uses those of the later file.
        baseline_options = baseline_file.reading if job.key_prefix else upload.reading
        baseline_prediction = state.get_or_compute(
            _predict_baseline, prediction, baseline_file, baseline_options, bool(job.key_prefix), max_entries=2
        )
        common_columns = [name for name in prediction.table.frame if name in baseline_prediction.table.frame]
        id_columns = state.get_or_compute(find_shared_id_columns, baseline_prediction, prediction, max_entries=2)
        id_titles = {name: name for name in (*id_columns, *common_columns)}
        id_column = ui_state.id_column if ui_state.id_column in id_titles else None
        if not prediction.table.aggregation:
            with controls:
                options = {"": "The likeliest ID"} | id_titles
                save_id_column = partial(setattr, ui_state, "id_column")
                render_choice_widget("Match rows by", f"{key_prefix}id", options, id_column, save_id_column, width=260)
        return state.get_or_compute(compute_transitions, baseline_prediction, prediction, id_column, max_entries=2)
    except InputError as error:
        st.error(escape_markdown(str(error)))
        return None


def _compute_period_transitions(prediction: AppliedModel, period: str) -> Transitions:
    return compare_with_earlier_period(prediction, Period.from_text(period))


def _predict_baseline(
    prediction: AppliedModel, file: state.Upload, read_options: ReadOptions, is_open_file: bool
) -> AppliedModel:
    if is_open_file:
        return apply_model(
            prediction.model, read_table_for_model(prediction.model, file.data, read_options, file.name)[0]
        )
    return label_earlier_file(prediction.model, file.data, read_options, file.name)


def _render_refit_button(job: PredictionJob, upload: state.Upload) -> None:
    def request_refit() -> None:
        state.submit_upload(upload)
        client_state = state.get_client_state()
        client_state.is_refit_requested, client_state.refit_read_options = True, upload.reading
        client_state.saved_model_prediction.input_file = upload
        if job.key_prefix:  # refit the current run in the same way as an uploaded model
            client_state.saved_file = state.Upload("The earlier result", job.model_file)

    st.button(
        "Refit on this file, keeping the names",
        key=f"{job.key_prefix}refit",
        type="primary",
        on_click=request_refit,
        help="Opens the file and moves the groups to suit it. A group keeps its name if it keeps "
        "most of its rows. A saved model stays as it is.",
    )


def _render_read_options_expander(panel: ReadOptionsPanel, failed: bool) -> None:
    """Render the read options, expanded if prediction `failed` or there are several sheets."""
    has_multiple_sheets = bool(panel.layout and len(panel.layout.sheets) > 1)
    with st.expander("Sheet and reading options", expanded=failed or has_multiple_sheets):
        try:
            panel.render_controls()
        except InputError:  # a corrupt workbook has no sheets; the result reports the error
            st.caption("This file cannot be read in another way.")
    panel.render_undo_buttons()


def _render_questions(panel: ReadOptionsPanel, *questions: Question) -> None:
    for index, question in enumerate(questions):
        st.warning(escape_markdown(question.text))
        panel.render_question(question, f"{panel.key_prefix}-answer-{index}")


def _render_column_mapping(
    panel: ReadOptionsPanel, file_name: str, error: MissingColumnsError, required_columns: list[str]
) -> None:
    """Render a selector that maps each missing column to an unused column of the file."""
    missing_text = format_list((f"“{name}”" for name in error.missing), "or")
    st.error(
        f"**{escape_markdown(file_name)}** cannot be labelled yet. It has no column named "
        f"{escape_markdown(missing_text)}. If it has another heading here, choose that."
    )
    unused_titles = {"": "Choose a column"} | {name: name for name in error.available if name not in required_columns}

    def map_column(name: str, file_column: str) -> None:
        panel.update_options(headings=panel.options.headings | {name: file_column})

    with st.container(horizontal=True):
        for name in error.missing[:_MAX_COLUMN_SELECTORS]:
            label = f"{escape_markdown(truncate_text(name))} is"
            render_choice_widget(
                label, f"{panel.key_prefix}-match-{name}", unused_titles, "", partial(map_column, name), width=240
            )


def _render_prediction_result(
    job: PredictionJob, file_name: str, prediction: AppliedModel, transitions: Transitions | None
) -> None:
    row_results, notes, rows = state.get_or_compute(
        _build_prediction_preview, prediction, transitions, max_entries=2, spinner_text="Labelling…"
    )
    key, file_names = f"{job.key_prefix}applied", ExportFileNames(file_name)
    if transitions:
        render_transitions(transitions, file_names, key, job.colours)
    render_period_statistics(prediction, transitions, file_names, key, job.colours)
    summary_column, button_column = st.columns([3, 1], vertical_alignment="center")
    sheet = row_results.table.layout.sheet
    source_label = f"{file_name}, sheet {sheet}," if len(row_results.table.layout.sheets) > 1 else file_name
    summary_column.markdown(f"**{escape_markdown(source_label)}** is labelled. {escape_markdown(notes[0])}")
    with button_column.container(horizontal=True):
        common.render_table_downloads(row_results, file_names, key)
    common.render_regional_csv_toggle(row_results, key)
    common.render_labelled_preview(rows, row_results, notes[1:])
    if example := build_rfm_example(row_results.table):
        with st.expander("How one customer's figures come about"):
            render_rfm_example(example, *st.columns(2, vertical_alignment="center"))
    common.render_original_rows_downloads(row_results, file_names, key)
