"""Charts, notes and captions that several pages display beside a result."""

import json
from collections.abc import Sequence
from typing import Any

import plotly.graph_objects as go
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from robustkm.analysis.run import Run
from robustkm.analysis.validation import compare_with_baseline
from robustkm.dashboard import state
from robustkm.dashboard.components.navigation import get_page_file
from robustkm.notes import Caution, get_note_topic
from robustkm.utils.text import format_count
from robustkm.views.charts.style import CHART_CONFIG
from robustkm.views.formatting import escape_markdown
from robustkm.views.settings_diff import MaskingSetting, summarise_settings_change
from robustkm.views.verdict import describe_baseline_difference

_MAX_VISIBLE_NOTES = 2
_TITLE_WIDTH_PX = 110


class EncodedFigure(go.Figure):
    """A figure serialised once for caching, as serialisation dominates its rendering time."""

    def __init__(self, figure: go.Figure) -> None:
        super().__init__()
        self._encoded: dict[str, Any] = json.loads(figure.to_json())

    def to_dict(self) -> dict[str, Any]:
        return self._encoded


def render_chart(figure: go.Figure, key: str, **chart_kwargs: Any) -> Any:
    return st.plotly_chart(figure, key=key, config=CHART_CONFIG, **chart_kwargs)


def render_note_row(text: str, title: str = "") -> DeltaGenerator:
    """Render `text` in a horizontal container, and return it for adding a button or link."""
    with (row := st.container(horizontal=True, vertical_alignment="center", gap="small")):
        if title:
            st.markdown(f"**{title}**", width=_TITLE_WIDTH_PX)
            st.markdown(escape_markdown(text), width="stretch")
        else:
            st.caption(escape_markdown(text), width="content")
    return row


def render_row_summary_and_notes(run: Run) -> None:
    """Render the row-count summary and the main cautions, with the other notes collapsed."""
    visible_notes, collapsed_notes = partition_notes(run)
    st.caption("  \n".join(map(escape_markdown, (describe_row_counts(run), *visible_notes))))
    render_collapsed_notes([*(note for note in run.notes if get_note_topic(note) == "columns"), *collapsed_notes])


def describe_row_counts(run: Run) -> str:
    """Return the row-count summary of `run`, preceded by any aggregation step."""
    return f"{run.table.aggregation.description} {run.account}" if run.table.aggregation else run.account


def partition_notes(run: Run) -> tuple[list[str], list[str]]:
    """Return the visible and the collapsed notes of `run`.

    Notes with a topic are omitted, because they are displayed elsewhere.
    """
    notes = [note for note in run.notes if not get_note_topic(note)]
    cautions: list[str] = [note for note in notes if isinstance(note, Caution)]
    visible_notes = cautions[:_MAX_VISIBLE_NOTES]
    return visible_notes, [note for note in notes if note not in visible_notes]


def render_columns_link() -> None:
    st.page_link(get_page_file("data"), label="Choose columns →")


def render_collapsed_notes(notes: Sequence[str]) -> None:
    if notes:
        with st.expander(f"{format_count(len(notes), 'more note')} on this result", type="compact"):
            st.caption("  \n".join(map(escape_markdown, notes)))
            if any(get_note_topic(note) == "columns" for note in notes):
                render_columns_link()


def render_change_effect(run: Run) -> None:
    """Render a caption that describes the effect of the last settings change on `run`."""
    # The container is always rendered, so that later elements keep their position and state.
    with st.container(key="effect", horizontal=True, vertical_alignment="center", gap="small", wrap=False):
        if not (previous_run := state.get_previous_run()):
            return
        change_effect = state.get_or_compute(
            summarise_settings_change,
            previous_run,
            state.get_unnamed_run(run),
            state.get_comparison_condition(),
            max_entries=2,
        )
        st.caption(f":material/compare_arrows: {escape_markdown(change_effect.text)}")
        if masking_setting := change_effect.masking_setting:
            label = f"Compare them {masking_setting.condition}"
            st.button(label, key="reveal", size="small", on_click=_apply_comparison_condition, args=(masking_setting,))


def render_baseline_difference(run: Run) -> None:
    """Render a caption that explains why plain K-Means gives a different result from `run`."""
    if not run.is_robust:
        return
    influence_result = state.get_or_compute(
        compare_with_baseline, state.get_unnamed_run(run), spinner_text="Comparing with plain K-Means…"
    )
    if influence_result and influence_result.causes:
        st.caption(escape_markdown(describe_baseline_difference(run, influence_result)))


def _apply_comparison_condition(masking_setting: MaskingSetting) -> None:
    state.update_compared_settings(masking_setting.condition, **masking_setting.changes)
    state.get_view_state().left_panel = "previous"
