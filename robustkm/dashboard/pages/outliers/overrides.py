"""Controls for the manual overrides that keep or exclude a row."""

from collections.abc import Iterable

import streamlit as st

from robustkm.analysis.outlier_explanations import RowOverride, set_row_overrides
from robustkm.dashboard import state
from robustkm.dashboard.pages.outliers.selection import select_row
from robustkm.profiling.roles import get_row_names
from robustkm.utils.text import format_count
from robustkm.views.formatting import escape_markdown, truncate_text
from robustkm.views.outlier_explanation import RowExplanation

_MAX_LISTED_OVERRIDES = 6


def render_override_buttons(explanation: RowExplanation, row: int) -> None:
    """Render the Keep, Exclude or Undo buttons for the table index `row`."""
    if row >= len(state.get_table().frame):
        st.caption("“Spoil my data” added this row, so it cannot be kept or excluded.")
        return

    def render_button(label: str, key: str, override: RowOverride | None, help_text: str) -> None:
        def handle_click() -> None:
            select_row(row, state.get_view_state().outlier_columns)  # the row stays selected even if its rank changes
            _set_override([row], override)

        st.button(label, key=key, on_click=handle_click, help=help_text)

    with st.container(horizontal=True):
        if explanation.override:
            render_button("Undo", "undo-row", None, "Let the method decide about this row again.")
            return
        if explanation.status != "ordinary":
            render_button("Keep this row", "keep-row", "keep", "It is real: count all its values.")
        render_button("Exclude this row", "exclude-row", "exclude", "Leave it out, whatever the method.")


def render_override_list() -> None:
    """Render a popover that lists the overrides, with Undo buttons.

    Call it before fitting, so that an override that makes the fit fail can still be undone.
    """
    settings = state.get_settings()
    override_labels = dict.fromkeys(settings.keep_rows, "kept")
    override_labels |= dict.fromkeys(settings.exclude_rows, "excluded")
    if not override_labels:
        return
    with st.popover(f"You overruled {format_count(len(override_labels), 'row')}", key="rulings"):
        rows = [row for row in override_labels if 0 <= row < len(state.get_table().frame)][:_MAX_LISTED_OVERRIDES]
        for row, name in zip(rows, get_row_names(state.get_table(), settings.preparation, rows), strict=True):
            with st.container(horizontal=True, vertical_alignment="center", wrap=False):
                st.markdown(f"{escape_markdown(truncate_text(name))}: {override_labels[row]}", width="stretch")
                st.button("Undo", key=f"undo-{row}", on_click=_set_override, args=([row], None))
        if len(override_labels) > len(rows):
            st.caption(f"And {len(override_labels) - len(rows):,} more. Look one up to undo it alone.")
        st.button("Undo all", key="undo-all", on_click=_set_override, args=(override_labels, None))


def _set_override(rows: Iterable[int], override: RowOverride | None) -> None:
    updated_settings = set_row_overrides(state.get_settings(), rows, override)
    state.update_settings(keep_rows=updated_settings.keep_rows, exclude_rows=updated_settings.exclude_rows)
