"""Editors for the numeric scores of Likert labels and for inferred missing-value codes."""

from collections import defaultdict
from zlib import crc32

import streamlit as st

from robustkm.dashboard import state
from robustkm.dashboard.components.read_options import ReadOptionsPanel
from robustkm.dashboard.components.widgets import render_lazy_expander
from robustkm.data.table import Table
from robustkm.errors import InputError
from robustkm.settings.reading import AnswerScores
from robustkm.transforms.likert import check_unique_scores, group_columns_by_scores
from robustkm.transforms.sentinel_questions import REAL_VALUE_LABEL, merge_sentinels
from robustkm.utils.text import format_count, format_label, format_list
from robustkm.views.formatting import escape_markdown, truncate_text


def render_score_editors(panel: ReadOptionsPanel, table: Table) -> None:
    """Render an expander with an editor for each scale and inferred missing-value code."""
    table = table.aggregation.source_table if table.aggregation else table
    converted = [name for name in table.frame if name in table.converted_columns]
    scores = {name: table.options.scores[name] for name in converted if name in table.options.scores}
    columns_by_code: dict[str, list[str]] = defaultdict(list)  # inferred codes only
    for name, column_codes in table.options.missing_in.items():
        if name in table.converted_columns and name not in panel.options.missing_in:
            for code in column_codes:
                columns_by_code[code].append(name)
    scales = group_columns_by_scores(scores)
    if not (scales or columns_by_code):
        return
    if not (expander := render_lazy_expander(_format_expander_title(scales, list(columns_by_code)))):
        return
    with expander:
        if scales:
            st.caption("Change any score. An answer with an empty box counts as missing.")
        for names, scale_scores in scales:
            _render_scale_editor(panel, table, names, scale_scores)
        for code, names in columns_by_code.items():
            _render_missing_code_editor(panel, code, names)


def _format_expander_title(scales: list[tuple[list[str], AnswerScores]], codes: list[str]) -> str:
    column_count_text = format_count(sum(len(names) for names, _ in scales), "column")
    parts = [f"The score of each answer, in {column_count_text}"] if scales else []
    return ". ".join(parts + ([f"Read as no answer: {', '.join(codes)}"] if codes else []))


def _render_scale_editor(panel: ReadOptionsPanel, table: Table, names: list[str], scores: AnswerScores) -> None:
    key = f"scores-{crc32(repr((names, scores)).encode())}"

    def find_score_error(new_scores: AnswerScores) -> str:
        try:
            if new_scores != scores and table.get_column_kind(names[0]) != "labelled":  # may repeat a score
                check_unique_scores(names[0], new_scores)
        except InputError as error:
            return str(error)
        return ""

    def save_scores() -> None:
        new_scores = {text: state.get_widget_value(f"{key}-{index}") for index, text in enumerate(scores)}
        if new_scores == scores or find_score_error(new_scores):
            return
        scores_by_column = {name: {text: new_scores[text] for text in table.options.scores[name]} for name in names}
        # A label that is given a score is no longer a missing-value code.
        scored_texts = {
            variant
            for text in new_scores
            if new_scores[text] != scores[text]
            for variant in (text, format_label(new_scores[text]))
        }
        missing_codes = {
            name: tuple(code for code in codes if name not in names or code not in scored_texts)
            for name, codes in panel.options.missing_in.items()
        }
        panel.update_options(scores=panel.options.scores | scores_by_column, missing_in=missing_codes)

    with st.form(key, border=False):
        st.markdown(f"**{escape_markdown(format_list(map(truncate_text, names)))}**")
        with st.container(horizontal=True, vertical_alignment="bottom"):
            entered_scores: AnswerScores = {}
            for index, (text, score) in enumerate(scores.items()):
                # Set through the session state, because an input with a `value` cannot be cleared.
                initial_value = None if score is None else float(score)
                state.set_widget_value(f"{key}-{index}", state.get_widget_value(f"{key}-{index}", initial_value))
                entered_scores[text] = st.number_input(
                    escape_markdown(truncate_text(text, 40)),
                    value=None,
                    step=1.0,
                    format="%g",
                    key=f"{key}-{index}",
                    placeholder="Missing",
                    width=112,
                )
            st.form_submit_button("Use these", key=f"{key}-go", on_click=save_scores)
        if error_message := find_score_error(entered_scores):
            st.error(escape_markdown(error_message))


def _render_missing_code_editor(panel: ReadOptionsPanel, code: str, names: list[str]) -> None:
    key = f"real-{code}-{crc32(repr(names).encode())}"

    def save_valid_values() -> None:
        valid_values = {name: [code] for name in state.get_widget_value(key)}
        panel.update_options(real_values=merge_sentinels(panel.options.real_values, valid_values))

    st.markdown(escape_markdown(f"{code} counts as no answer in {format_list(map(truncate_text, names))}."))
    with st.container(horizontal=True, vertical_alignment="bottom"):
        selected_columns = st.multiselect(f"Columns in which {code} is an answer", names, key=key)
        st.button(REAL_VALUE_LABEL, key=f"{key}-go", disabled=not selected_columns, on_click=save_valid_values)
