"""The "Spoil my data" controls, which inject outliers, and the banner that reports them."""

import streamlit as st

from robustkm.analysis.run import Run, build_baseline_settings
from robustkm.dashboard import state
from robustkm.dashboard.components.widgets import render_bound_widget, render_choice_widget
from robustkm.data.table import Table
from robustkm.errors import InputError
from robustkm.preprocessing.contamination import CONTAMINATION_KINDS
from robustkm.views.contamination_text import describe_contamination_effect

_OFF = "off"
_FRACTIONS = (0.01, 0.02, 0.03, 0.05, 0.1, 0.15, 0.2, 0.3)
_BUILT_IN_DATA_PAGES = ("lessons", "playground")
_CLEAN_DATA_NOTES = {
    "data": "This page shows your unspoiled data.",
    "figure2": "This figure uses unspoiled data.",
    "export": "Every export uses your unspoiled data.",
}
_BANNER_STYLE = """<style>
.st-key-spoil-banner { padding: 0 0.8rem; margin-bottom: -0.7rem; border-radius: 0.55rem;
  border-left: 5px solid #e5304f; background: #e5304f1c; }
.st-key-spoil-banner button { min-height: 2.1rem; text-decoration: underline; }
</style>"""


def render_contamination_controls() -> None:
    """Render the controls for the kind and fraction of injected outliers."""
    active = state.get_contamination()
    render_choice_widget(
        "Spoil my data",
        "spoil-kind",
        {_OFF: "Off"} | {key: kind.title for key, kind in CONTAMINATION_KINDS.items()},
        active.kind if active else _OFF,
        lambda key: state.set_contamination(
            None if key == _OFF else state.ContaminationOptions(key, CONTAMINATION_KINDS[key].default_fraction)
        ),
        help="Adds outlying rows on purpose, to show the damage and the recovery. They never reach an export.",
    )
    if active:
        render_bound_widget(
            st.select_slider,
            "Rows added",
            "spoil-share",
            active.fraction,
            lambda fraction: state.set_contamination(state.ContaminationOptions(active.kind, fraction)),
            options=sorted({*_FRACTIONS, active.fraction}),
            format_func=lambda fraction: f"{100 * fraction:g}%",
            help=CONTAMINATION_KINDS[active.kind].description,
        )


def render_contamination_banner(page: str) -> None:
    """Render the banner if contamination is on. `page` is the URL path of the current page."""
    if not state.get_contamination() or page in _BUILT_IN_DATA_PAGES:
        return
    st.html(_BANNER_STYLE)
    with st.container(key="spoil-banner", horizontal=True, vertical_alignment="center"):
        # The button is rendered before the message, so that it is usable while the fits run.
        message_container = st.container(width="stretch")
        st.button("Unspoil", key="unspoil", type="tertiary", on_click=state.set_contamination, args=(None,))
    with message_container:
        clean_data_note = _CLEAN_DATA_NOTES.get(page)
        st.markdown(f"**Spoiling is on.** {clean_data_note}" if clean_data_note else _build_banner_message())


def _build_banner_message() -> str:
    try:
        contaminated_run = state.get_displayed_run()
    except InputError:  # the page reports the error
        return "**Spoiling is on,** but there is no spoiled result to show."
    try:
        return state.get_or_compute(_compare_with_clean_run, state.get_table(), state.get_unnamed_run(contaminated_run))
    except InputError:
        return "**Spoiled with added rows.** These settings give no unspoiled result to compare."


def _compare_with_clean_run(clean_table: Table, contaminated_run: Run) -> str:
    """Return the banner text that compares `contaminated_run` with a run on `clean_table`.

    Each plain baseline uses the K of the run beside which it is displayed.
    """
    clean_run = state.get_or_fit_run(clean_table, contaminated_run.settings)
    clean_baseline = build_baseline_settings(clean_run)
    contaminated_baseline = build_baseline_settings(contaminated_run)
    baseline_runs = None
    if clean_baseline and contaminated_baseline:
        baseline_runs = (
            state.get_or_fit_run(clean_table, clean_baseline),
            state.get_or_fit_run(contaminated_run.table, contaminated_baseline),
        )
    return describe_contamination_effect((clean_run, contaminated_run), baseline_runs)
