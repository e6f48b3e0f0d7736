"""The tabs that apply a model: Next period, and Use a saved model or settings."""

from dataclasses import replace
from functools import partial

import streamlit as st

from robustkm import persistence
from robustkm.analysis.run import Run
from robustkm.dashboard import state
from robustkm.dashboard.components.data_source import render_file_input
from robustkm.dashboard.components.read_options import ReadOptionsPanel
from robustkm.dashboard.components.rfm_options import render_period_selector
from robustkm.dashboard.pages.export import common
from robustkm.dashboard.pages.export.predict import PredictionJob, render_prediction, render_prediction_uploaders
from robustkm.errors import InputError
from robustkm.persistence import SavedModel, build_model, serialise_model
from robustkm.persistence.periods import list_comparable_periods
from robustkm.preprocessing.load import read_table
from robustkm.settings import Settings
from robustkm.transforms.aggregation.dates import get_full_period, get_table_period
from robustkm.utils.text import format_count, format_list
from robustkm.views.export.reproduce import describe_row_overrides
from robustkm.views.formatting import escape_markdown


def render_load_tab() -> None:
    """Render the uploader for a saved model or settings file, and the actions on its content.

    Call it before rendering the result. Settings that are invalid for the table are not applied.
    """
    client_state = state.get_client_state()
    render_file_input(
        "A saved model or a settings file (JSON)", "saved-file", partial(setattr, client_state, "saved_file")
    )
    if not (file := client_state.saved_file):
        st.caption(
            "A model labels new rows with the groups that it was saved with. "
            "Either kind of file can restore its settings."
        )
        return
    try:
        content = state.get_or_compute(persistence.load_model_or_settings, file.data, max_entries=1)
    except InputError as error:
        st.error(escape_markdown(str(error)))
        return
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown(f"**{escape_markdown(file.name)}** {_describe_loaded_file(content)}", width="stretch")
        st.button(
            "Restore its settings",
            key="restore",
            on_click=partial(setattr, client_state, "is_restore_requested", True),
            help="Groups the open table with these settings. A model's groups keep their numbers.",
        )
    if client_state.is_restore_requested:
        client_state.is_restore_requested = False
        try:
            client_state.restore_message = _restore_settings(content)
            st.rerun()  # the sidebar was rendered with the previous settings
        except InputError as error:
            st.error(
                f"These settings do not suit {escape_markdown(state.get_table().name)}, so nothing has "
                f"changed. {escape_markdown(str(error))} If they were made for another file, upload "
                "that first."
            )
    if message := client_state.restore_message:
        client_state.restore_message = ""
        st.success(escape_markdown(message))
    if isinstance(content, SavedModel):
        render_prediction_uploaders(content, file.data)


def _describe_loaded_file(content: SavedModel | Settings) -> str:
    if isinstance(content, Settings):
        return "holds settings."
    columns = format_list((column.name for column in content.columns), max_items=4)
    return f"is a model of {format_count(len(content.groups), 'group')} by {escape_markdown(columns)}."


def _restore_settings(content: SavedModel | Settings) -> str:
    """Fit the open file with the settings of `content`, apply them, and return a confirmation."""
    data, name, read_options = state.get_data_file().data, state.get_table().name, state.get_settings().reading
    if isinstance(content, SavedModel):
        client_state = state.get_client_state()
        read_options = replace(read_options, period=(client_state.refit_read_options or read_options).period)
        client_state.refit_read_options = None
        table, read_options = persistence.read_table_for_model(content, data, read_options, name)
        restored_settings = persistence.restore_model_settings(content, list(table.frame.columns), read_options)
        restored_settings = persistence.refit_from_model(
            content, restored_settings, partial(state.get_or_fit_run, table)
        ).settings
    else:
        restored_settings, has_same_read_options = content, content.reading == read_options
        state.get_or_fit_run(
            state.get_table() if has_same_read_options else read_table(data, restored_settings.reading, name=name),
            restored_settings,
        )
    state.restore_settings(restored_settings)
    return " ".join([f"{name} is now grouped with these settings.", *describe_row_overrides(restored_settings)])


def render_next_period_tab(run: Run) -> None:
    """Assign a later file, or another period of the open file, to the clusters of `run`."""
    client_state, open_file, table = state.get_client_state(), common.get_source_file(), run.table
    date_range, period = get_full_period(table), get_table_period(table)
    prediction_state = client_state.next_period_prediction
    if client_state.next_period_table_digest != table.digest:
        client_state.next_period_table_digest = table.digest
        prediction_state.input_file = prediction_state.baseline = None
    st.markdown("See who stayed in these groups, who moved, who joined and who left.")
    for question in (candidate for candidate in table.questions if candidate.option == "per"):
        st.info(escape_markdown(question.text))
        panel = ReadOptionsPanel(
            "next", open_file.data, open_file.reading, None, lambda options: state.reread_file(**vars(options))
        )
        panel.render_question(question, "next-per")
    with st.container(horizontal=True, vertical_alignment="bottom"):
        if date_range:
            render_period_selector(
                "Make the groups on", "next-period", table, lambda text: state.reread_file(period=text), width=260
            )
        label = "Or take a later file" if date_range else "A later file with the same columns"
        with st.container():
            render_file_input(label, "next-file", partial(setattr, prediction_state, "input_file"))
    if not prediction_state.input_file and date_range and period:
        if len(periods := list_comparable_periods(date_range, period)) < 2:
            st.info("To compare two periods of this log, make the groups on one of them, such as a quarter.")
            return
        later_period = next((candidate for candidate in periods if candidate.first_day > period.first_day), period)
        read_options = replace(open_file.reading, period=str(later_period))
        prediction_state.input_file = replace(open_file, reading=read_options)
    if not (input_file := prediction_state.input_file):
        return
    try:
        model, model_file = state.get_or_compute(_build_model_and_json, run, max_entries=1)
    except InputError as error:
        st.error(escape_markdown(str(error)))
        return
    render_prediction(PredictionJob(model, model_file, "next-", open_file, run.colours), input_file)


def _build_model_and_json(run: Run) -> tuple[SavedModel, bytes]:
    model = build_model(run)
    return model, serialise_model(model)
