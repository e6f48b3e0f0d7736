"""Controls for a file's `ReadOptions`, used on the Data page and for prediction."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any
from zlib import crc32

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from robustkm.dashboard import state
from robustkm.dashboard.components.widgets import render_bound_widget, render_choice_widget
from robustkm.data.table import FileLayout, Question
from robustkm.io.delimited import SEPARATORS
from robustkm.io.encoding import ENCODINGS
from robustkm.io.workbook import is_workbook, list_sheet_names
from robustkm.limits import MAX_ROWS
from robustkm.settings import ReadOptions
from robustkm.transforms.likert import OrderQuestion
from robustkm.transforms.sentinel_questions import merge_sentinels
from robustkm.views.data_preview import (
    AGGREGATION_OPTION_FIELDS,
    DECIMAL_SEPARATOR_TITLES,
    HIDDEN_CELL_TITLES,
    decode_first_lines,
    describe_read_overrides,
    parse_missing_codes,
)
from robustkm.views.formatting import escape_markdown

_AUTOMATIC = "*"  # cannot be a sheet name
_MAX_ANSWER_BUTTONS = 4
_DEPENDENT_OPTIONS = {
    "per": AGGREGATION_OPTION_FIELDS,
    "turn": ("per", *AGGREGATION_OPTION_FIELDS),
    "spend": ("once_per_order",),
}


@dataclass
class ReadOptionsPanel:
    """The read options of one file, and the widgets that edit them."""

    key_prefix: str  # prefix of every widget key
    data: bytes
    options: ReadOptions
    layout: FileLayout | None  # detected layout; None if parsing failed before detection
    on_change: Callable[[ReadOptions], object]

    def update_options(self, **changes: Any) -> None:
        """Apply `changes` to `options` and pass the result to `on_change`."""
        # Two changes can arrive in one rerun, and the second must include the first.
        self.options = replace(self.options, **changes)
        self.on_change(self.options)

    def render_undo_buttons(self) -> None:
        """Render a button that resets each option that differs from its default."""
        if not (override_labels := describe_read_overrides(self.options)):
            return
        with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
            st.caption("Your choices (click to undo):", width="content")
            for name, label in override_labels.items():
                st.button(
                    f"{escape_markdown(label)} ✕",
                    key=f"{self.key_prefix}-undo-{name}",
                    size="small",
                    on_click=self.update_options,
                    kwargs={
                        field_name: getattr(ReadOptions(), field_name)
                        for field_name in (name, *_DEPENDENT_OPTIONS.get(name, ()))
                    },
                )

    def render_question(self, question: Question, key: str) -> None:
        """Render the choices of `question` as buttons, or as a select box if there are many."""

        def apply_answer(index: int) -> None:
            self.on_change(question.answer(self.options, question.choices[index]))

        labels = [option.label for option in question.choices]
        if isinstance(question, OrderQuestion):
            with self.render_answer_order(question.answers, question.columns, key, question.initial_order):
                for index, label in enumerate(labels[1:], start=1):
                    st.button(label, key=f"{key}-{index}", on_click=apply_answer, args=(index,))
            return
        with st.container(horizontal=True, vertical_alignment="bottom"):
            if len(labels) <= _MAX_ANSWER_BUTTONS:
                for index, label in enumerate(map(escape_markdown, labels)):
                    st.button(label, key=f"{key}-{index}", on_click=apply_answer, args=(index,))
                return
            title = question.option.replace("_", " ").capitalize()
            selected_index = st.selectbox(title, range(len(labels)), format_func=labels.__getitem__, key=key, width=380)
            st.button("Read it this way", key=f"{key}-go", on_click=apply_answer, args=(selected_index,))

    def render_answer_order(
        self, answers: Sequence[str], columns: Sequence[str], key: str, default_order: Sequence[str] = ()
    ) -> DeltaGenerator:
        """Render a control that orders the Likert labels `answers` for all of `columns`.

        Return the container of its submit button.
        """
        key = f"{key}-{crc32(repr(answers).encode())}"  # resets the widget for the next question

        def apply_order() -> None:
            order = tuple(state.get_widget_value(f"{key}-order"))
            omitted_answers = [text for text in answers if text not in order]
            missing_codes = dict.fromkeys(columns if omitted_answers else (), omitted_answers)
            self.update_options(
                answer_orders=(*self.options.answer_orders, order),
                missing_in=merge_sentinels(self.options.missing_in, missing_codes),
            )

        order = st.multiselect(
            "Pick the answers from lowest to highest",
            answers,
            default=default_order if len(default_order) == len(answers) else (),
            key=f"{key}-order",
            select_all=False,
            help="They are scored 1, 2, 3 and so on. Any that you leave out count as missing.",
        )
        with (button_row := st.container(horizontal=True)):
            has_too_few_answers = 2 * len(order) <= len(answers)
            st.button("Score them in this order", key=f"{key}-go", disabled=has_too_few_answers, on_click=apply_order)
        return button_row

    def render_controls(self) -> None:
        """Render the options that apply to the whole file, such as its delimiter and header row."""
        first_row, second_row = st.columns(3), st.columns(3)
        if is_workbook(self.data):
            with first_row[0]:
                sheets = self.layout.sheets if self.layout else list_sheet_names(self.data)
                self._render_select("Sheet", "sheet", {name: name for name in sheets})
            with second_row[2]:
                self._render_select("Hidden rows and columns", "hidden", HIDDEN_CELL_TITLES)
        else:
            with first_row[0]:
                self._render_select("Separator", "separator", SEPARATORS)
            with second_row[2]:
                self._render_select("Encoding", "encoding", ENCODINGS)
        with first_row[1]:
            self._render_select("Decimal mark", "decimal", DECIMAL_SEPARATOR_TITLES)
        with first_row[2]:
            layout = self.layout if self.options.header_row is None else None
            detected_text = f": {layout.header_row or 'no header'}" if layout else ""
            self._render_line_input("Header row (0 if there is none)", "header_row", f"Automatic{detected_text}", 0)
        with second_row[0]:
            render_bound_widget(
                st.text_input,
                "Missing-value codes",
                f"{self.key_prefix}-missing_codes",
                "; ".join(self.options.missing_codes),
                lambda text: self.update_options(missing_codes=parse_missing_codes(text)),
                placeholder="For example 9999; -1; unknown",
                help="Cells that hold one of these count as empty. NA, n/a and the like always do.",
            )
        with second_row[1]:
            self._render_line_input("Last line of the table", "last_row", "Automatic", 1)

    def render_first_lines(self) -> None:
        """Render the first lines of a text file, with line numbers."""
        if lines := decode_first_lines(self.data, (self.layout or self.options).encoding):
            st.caption("How the file begins")
            st.code(lines, language=None, line_numbers=True)

    def _render_select(self, label: str, name: str, titles: Mapping[str, str]) -> None:
        value = getattr(self.options, name)
        detected_value = getattr(self.layout, name, None) if value is None else None
        automatic_title = (
            f"Automatic: {titles.get(detected_value, detected_value)}" if detected_value is not None else "Automatic"
        )
        render_choice_widget(
            label,
            f"{self.key_prefix}-{name}",
            {_AUTOMATIC: automatic_title, **({} if value is None else {value: value}), **titles},
            _AUTOMATIC if value is None else value,
            lambda new_value: self.update_options(**{name: None if new_value == _AUTOMATIC else new_value}),
        )

    def _render_line_input(self, label: str, name: str, placeholder: str, min_value: int) -> None:
        render_bound_widget(
            st.number_input,
            label,
            f"{self.key_prefix}-{name}",
            getattr(self.options, name),
            lambda line: self.update_options(**{name: line}),
            min_value=min_value,
            max_value=2 * MAX_ROWS,
            placeholder=placeholder,
        )


def create_active_file_panel() -> ReadOptionsPanel:
    """Return the panel of the rejected upload if there is one, otherwise of the open file."""
    rejected_upload = state.get_rejected_upload()
    file, layout = (rejected_upload[0], None) if rejected_upload else (state.get_data_file(), state.get_table().layout)
    return ReadOptionsPanel("read", file.data, file.reading, layout, lambda options: state.reread_file(**vars(options)))
