"""Suggested changes to the read options and preprocessing, each applied with one click."""

from contextlib import suppress

import streamlit as st

from robustkm.analysis.column_advice import ColumnAdvice, find_suspected_sentinel, get_column_advice
from robustkm.analysis.run import Run, is_plain_kmeans, resolve_log_transforms
from robustkm.dashboard import state
from robustkm.dashboard.components import panels
from robustkm.dashboard.components.likert_scores import render_score_editors
from robustkm.dashboard.components.navigation import get_page_file
from robustkm.dashboard.components.read_options import create_active_file_panel
from robustkm.dashboard.components.rfm_options import render_rfm_expander
from robustkm.errors import InputError
from robustkm.notes import get_note_topic
from robustkm.profiling.profile import profile_columns
from robustkm.profiling.roles import find_skewed_columns
from robustkm.settings.declarations import replace_by_path
from robustkm.utils.text import format_count, format_list
from robustkm.views.formatting import escape_markdown, truncate_text
from robustkm.views.suspect_batches import build_error_batches

_SUGGESTION_STYLE = '<style>[class*="st-key-offer-"] { background: #5e70e81a; border-color: #5e70e8; }</style>'


def render_read_suggestions() -> None:
    """Render the open questions about how the uploaded file is read.

    They appear above the result, because an answer changes all of it. Samples get none, as their defects are there for
    teaching.
    """
    if not state.get_open_upload() or state.get_rejected_upload():
        return
    table, panel = state.get_table(), create_active_file_panel()
    render_rfm_expander(panel)
    questions = list(table.questions)
    with suppress(InputError):  # the page reports why no column can be clustered
        if not questions and (
            suspected_sentinel := state.get_or_compute(find_suspected_sentinel, table, state.get_features())
        ):
            questions.append(suspected_sentinel.build_question(panel.options))
    for index, question in enumerate(questions):
        with st.container(border=True, key=f"offer-{index}", gap="small"):
            st.html(_SUGGESTION_STYLE)
            st.markdown(escape_markdown(question.text))
            panel.render_question(question, f"question-{index}-{question.option}")
    render_score_editors(panel, table)


def has_blocking_question() -> bool:
    """Return whether a read question is open and the table has no usable feature as read."""
    if not state.get_open_upload() or state.get_rejected_upload() or not state.get_table().questions:
        return False
    has_feature_column = any(profile.role == "group" for profile in profile_columns(state.get_table()))
    preparation = state.get_settings().preparation
    return not (has_feature_column or preparation.columns or preparation.roles)


def render_log_scale_note(title: str = "") -> None:
    """Render a note on log-transformed or skewed columns, with a button to toggle the transform."""
    settings = state.get_settings()
    features = state.get_or_compute(
        resolve_log_transforms, state.get_features(), settings.reset_display_fields(), max_entries=1
    )
    numeric_columns = [column for column in features.columns if column.categories is None]
    log_names = [column.name for column in numeric_columns if column.log_transform]
    skewed_names = [column.name for column in numeric_columns if column.name in find_skewed_columns(state.get_table())]
    if not (names := log_names or skewed_names):
        return
    column_list, is_singular = format_list(map(truncate_text, names), max_items=6), len(names) == 1
    if log_names:
        text = f"{column_list} {'is' if is_singular else 'are'} on a log scale, which compares values by ratio."
        text += " So a few large values do not decide the groups." if skewed_names else ""
    else:
        text = f"{column_list} {'has' if is_singular else 'have'} a few very large values, and no log scale."
    if not log_names and is_plain_kmeans(features, settings):
        panels.render_note_row(f"{text} Plain K-Means takes the columns as they are.", title)
        return
    with panels.render_note_row(text, title):
        st.button(
            "No log scales" if log_names else "Use log scales",
            key="log-scales",
            size="small",
            on_click=lambda: state.update_preparation(logged=() if log_names else None),
        )


def render_preprocessing_summary(run: Run) -> None:
    """Render each preprocessing decision on rows and columns once, with a button to change it."""
    visible_notes, collapsed_notes = panels.partition_notes(run)
    with st.container(key="what-was-done", border=True, gap="xsmall"):
        panels.render_note_row(panels.describe_row_counts(run), "Rows")
        batches = state.get_or_compute(build_error_batches, run, max_entries=2)
        if error_count := sum(len(batch.findings) for batch in batches):
            with panels.render_note_row(f"Your table has {format_count(error_count, 'likely error')}.", "Cells"):
                st.page_link(get_page_file("outliers"), label="Check and correct →")
        for note in visible_notes:
            panels.render_note_row(note, "Take note")
        for note in (note for note in run.notes if get_note_topic(note) == "columns"):
            with panels.render_note_row(note, "Columns"):
                panels.render_columns_link()
        render_log_scale_note("Large values")
        column_advice = state.get_or_compute(get_column_advice, state.get_unnamed_run(run), max_entries=2)
        for index, advice in enumerate(column_advice):
            with panels.render_note_row(advice.text, advice.title):
                key = f"advice-{index}"
                st.button(advice.button_label, key=key, size="small", on_click=_apply_advice, args=(advice,))
        panels.render_collapsed_notes(collapsed_notes)


def _apply_advice(advice: ColumnAdvice) -> None:
    new_settings = replace_by_path(state.get_settings(), advice.setting_values)
    state.update_settings(preparation=new_settings.preparation)
    if new_settings.reading != state.get_settings().reading:
        state.reread_file(**vars(new_settings.reading))
