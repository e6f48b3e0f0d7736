"""The buttons that accept, type, blank or confirm suspect cells."""

import math
from collections.abc import Sequence

import streamlit as st

from robustkm.analysis.run import Run
from robustkm.dashboard import state
from robustkm.formats import Format
from robustkm.views.formatting import escape_markdown
from robustkm.views.suspect_batches import (
    Decision,
    Finding,
    build_correction,
    build_corrections,
    get_suspects,
    has_suggestion,
)
from robustkm.views.suspect_text import format_cell_value

# By `Format.kind`: the unit in which a value is typed, and the number of those in one stored unit.
_INPUT_UNITS = {"percent": (", in %", 100), "duration": (", in seconds", 1)}


def render_finding_controls(run: Run, finding: Finding, key_prefix: str) -> None:
    """Render the buttons for one `finding`. Call it in a horizontal container."""
    suspects, entry = get_suspects(run), finding[0]
    row, column = int(suspects.rows[entry]), int(suspects.columns[entry])
    key = f"{key_prefix}-{row}-{column}"
    if has_suggestion(suspects, finding):
        suggestion = escape_markdown(format_cell_value(suspects, column, suspects.suggestions[entry]))
        label = f"Use {suggestion}" if len(finding) == 1 else "Swap them"
        render_decision_button(run, label, [finding], "accept", key)
    with st.popover("Type a value", key=f"type-{key}"):
        _render_value_form(run, finding, key)
    render_decision_button(run, "Blank", [finding], "blank", key)
    # A `Correction` either changes a cell or confirms it, so a changed cell cannot be confirmed too.
    if not any((c.row, c.column) == (row, suspects.column_names[column]) for c in run.table.corrections):
        render_decision_button(run, "It is right" if len(finding) == 1 else "Both are right", [finding], "confirm", key)


def render_decision_button(
    run: Run, label: str, findings: Sequence[Finding], decision: Decision, key: str, is_primary: bool = False
) -> None:
    """Render a button that applies `decision` to all `findings` as one undo step."""
    suspects = get_suspects(run)
    st.button(
        label,
        key=f"{decision}-{key}",
        type="primary" if is_primary else "secondary",
        icon=":material/check:" if decision == "accept" else None,
        size="small",
        on_click=lambda: state.add_corrections(build_corrections(suspects, findings, decision)),
    )


def _render_value_form(run: Run, finding: Finding, key: str) -> None:
    suspects = get_suspects(run)
    names = [suspects.column_names[suspects.columns[entry]] for entry in finding]
    units = [_INPUT_UNITS.get(run.table.formats.get(name, Format()).kind, ("", 1)) for name in names]
    input_keys = [f"value-{key}-{index}" for index in range(len(finding))]

    def save_values() -> None:
        values = map(state.get_widget_value, input_keys)
        state.add_corrections(
            build_correction(suspects, entry, float(f"{value / divisor:.15g}"))
            for entry, value, (_, divisor) in zip(finding, values, units, strict=True)
            if value is not None and math.isfinite(value)
        )

    with st.form(f"form-{key}", border=False, clear_on_submit=True):
        for name, (unit, _), input_key in zip(names, units, input_keys, strict=True):
            label = f"The right {escape_markdown(run.get_column_label(name))}{unit}"
            st.number_input(label, value=None, step=1.0, format="%.15g", key=input_key)
        st.form_submit_button("Correct", key=f"save-{key}", type="primary", on_click=save_values)
