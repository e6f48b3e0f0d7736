"""The figure and the controls of the Fig. 2 page."""

from dataclasses import replace
from typing import Any

import streamlit as st

from robustkm.dashboard import state
from robustkm.dashboard.components import figure2_options
from robustkm.dashboard.components.player import render_script_component
from robustkm.dashboard.components.widgets import render_choice_widget
from robustkm.settings import Settings
from robustkm.teaching import figure2
from robustkm.teaching.figure2.options import PAPER_SETTINGS, load_iris_table, run_paper_method
from robustkm.teaching.figure2.passes import MAX_CLUSTERS_DRAWN, FigurePasses, compute_figure_passes, find_next_start


def compute_selected_passes() -> FigurePasses:
    """Return the passes for the current options.

    Changing the step, column or displayed clusters reuses the cached run.
    """
    options = figure2_options.get_figure_options()
    table, base_settings = (
        (state.get_table(), _get_figure_settings()) if options.own_data else (load_iris_table(), PAPER_SETTINGS)
    )
    fit_options = replace(options, step=None, column=None, first_group=0)
    spinner_text = f"Grouping {len(table.frame):,} rows…"
    run = state.get_or_compute(
        run_paper_method, table, base_settings, fit_options, max_entries=2, spinner_text=spinner_text
    )
    return state.get_or_compute(compute_figure_passes, run, options, max_entries=2, spinner_text="Drawing the passes…")


def _get_figure_settings() -> Settings:
    """Return the settings for the client's data, with an automatic K as on the other pages."""
    active_settings = state.get_settings()
    if (k := active_settings.k) == "auto":
        run = state.get_uncontaminated_run()
        state.record_displayed_run(run)
        k = run.fit.k
    return Settings(k=k, scale=active_settings.scale, preparation=active_settings.preparation)


def render_figure(passes: FigurePasses) -> None:
    """Render the interactive figure for `passes`."""
    render_script_component(
        figure2.APP, "figure2", state.get_or_compute(figure2.build_figure_scene, passes, max_entries=2)
    )


def render_figure_controls(passes: FigurePasses) -> None:
    """Render the controls above the figure. Call it in a horizontal container."""
    step_count = len(passes.run.fit.steps)
    cluster_numbers = [str(cluster_passes.cluster + 1) for cluster_passes in passes.clusters]
    if len(cluster_numbers) > MAX_CLUSTERS_DRAWN:
        page_starts = range(0, len(cluster_numbers), MAX_CLUSTERS_DRAWN)
        page_titles = {
            start: f"Groups {', '.join(cluster_numbers[start : start + MAX_CLUSTERS_DRAWN])}" for start in page_starts
        }
        _render_option_picker("Groups", "first_group", page_titles, passes.first_drawn_index, width=145)
    _render_option_picker("Column", "column", {name: name for name in passes.columns}, passes.column.name, width=165)
    step_titles = {step: f"Step {step} of {step_count}" for step in range(1, step_count + 1)}
    _render_option_picker("Step", "step", step_titles, passes.step, width=135)
    _render_option_picker(
        "Distance",
        "distance",
        {"euclidean": "Euclidean", "hybrid": "Hybrid"},
        passes.options.distance,
        widget=st.segmented_control,
        required=True,
    )
    st.button(
        "Another start",
        key="figure2-start",
        on_click=lambda: figure2_options.update_figure_options(
            start=state.get_or_compute(find_next_start, figure2_options.get_figure_options())
        ),
    )
    if passes.options.start:
        st.button(
            "First start",
            key="figure2-first-start",
            type="tertiary",
            on_click=lambda: figure2_options.update_figure_options(start=0),
        )


def _render_option_picker(label: str, name: str, titles: dict[Any, str], value: object, **kwargs: Any) -> None:
    def save_option(new_value: object) -> None:
        figure2_options.update_figure_options(**{name: new_value})

    render_choice_widget(label, f"figure2-{name}", titles, value, save_option, label_visibility="collapsed", **kwargs)
