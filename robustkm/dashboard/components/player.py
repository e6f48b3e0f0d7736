"""The step player component and its axis selectors."""

from functools import partial
from typing import Any

import streamlit as st

from robustkm.analysis.run import Run, build_baseline_settings
from robustkm.dashboard import state
from robustkm.dashboard.components.widgets import render_choice_widget
from robustkm.views import player
from robustkm.views.axes import select_separating_columns
from robustkm.views.charts.projection import select_plane
from robustkm.views.settings_diff import build_comparison_titles
from robustkm.views.web.bundle import Bundle

_PROJECTION_OPTION = ""  # cannot collide, as column names are never empty
_LEFT_PANEL_TITLES = {"plain": "Plain K-Means", "previous": "Previous settings"}


def render_script_component(bundle: Bundle, key: str, data: object, **callbacks: Any) -> None:
    """Mount `bundle` with `data`. Its `send("x", value)` calls the callback `on_x_change`."""
    js = f"{bundle.js}export default (c) => mount(c.parentElement, c.data, c.setTriggerValue);"
    component = st.components.v2.component(f"robustkm_{key}", css=bundle.css, js=js)
    component(key=key, data=data, **callbacks)


def render_player(run: Run) -> None:
    """Render `run` beside plain K-Means or the previous run, on the selected axes."""
    previous_run = _get_comparable_previous_run(run) if state.get_view_state().left_panel == "previous" else None
    left_run = state.get_aligned_run(previous_run, run) if previous_run else state.get_baseline_run(run)
    titles = build_comparison_titles(previous_run, run) if previous_run else None
    scene_arguments = left_run, get_selected_axes(run), get_selected_boxplot_column(run), titles
    scene = state.get_or_compute(
        _build_player_scene, run, *scene_arguments, max_entries=2, spinner_text="Drawing the steps…"
    )
    render_script_component(player.PLAYER_BUNDLE, "player", scene)


def _get_comparable_previous_run(run: Run) -> Run | None:
    """Return the run before the last settings change, if it has the same feature values."""
    previous_run = state.get_previous_run()
    return previous_run if previous_run and previous_run.features.has_same_cells(run.features) else None


def _build_player_scene(
    run: Run,
    left_run: Run | None,
    axes: tuple[str, str] | None,
    boxplot_column: str | None,
    titles: tuple[str, str] | None,
) -> object:
    return player.build_scene(run, left_run, select_plane(run, axes), boxplot_column, titles)


def get_default_axes(run: Run) -> tuple[str, str]:
    """Return the sample's axes, or else two informative columns.

    The columns are selected once for each set of features, so that the axes stay fixed while settings change.
    """
    view_state, sample, names = state.get_view_state(), state.get_open_sample(), run.features.names
    if sample and sample.axes and set(sample.axes) <= set(names):
        return sample.axes
    if view_state.default_axes is None or view_state.default_axes_features != tuple(names):
        view_state.default_axes, view_state.default_axes_features = select_separating_columns(run), tuple(names)
    return view_state.default_axes


def get_selected_axes(run: Run) -> tuple[str, str] | None:
    """Return the two selected columns, or None for a projection of all columns.

    If only one is selected, the other comes from the default axes.
    """
    names, default_axes = run.features.names, get_default_axes(run)
    x, y = (state.get_view_state().plot_columns.get(axis) for axis in "xy")
    if x not in names and y not in names and len(names) > 2:
        return None
    x = next((name for name in (x, *default_axes) if name in names and name != y), default_axes[0])
    return x, next((name for name in (y, *default_axes[::-1]) if name in names and name != x), x)


def get_selected_boxplot_column(run: Run) -> str | None:
    """Return the numeric column to display as boxplots, or None if there is none."""
    numeric_names = run.features.numeric_names
    axes, selected_column = get_selected_axes(run), state.get_view_state().plot_columns.get("box")
    candidates = selected_column, *(axes[::-1] if axes else get_default_axes(run)), *numeric_names
    return next((name for name in candidates if name in numeric_names), None)


def render_axis_controls(run: Run, include_boxplots: bool = True, width: int = 150) -> None:
    """Render selectors for the axes and the boxplot column. Call it in a horizontal container."""
    view_state, axes = state.get_view_state(), get_selected_axes(run) or (_PROJECTION_OPTION, _PROJECTION_OPTION)
    column_titles = {name: run.get_column_label(name) for name in run.features.names}

    def set_axis(axis_index: int, column: str) -> None:
        """Set an axis to `column`. Selecting the other axis's column swaps the axes."""
        other_column = axes[axis_index] if column == axes[1 - axis_index] else axes[1 - axis_index]
        view_state.plot_columns["xy"[axis_index]] = column
        view_state.plot_columns["xy"[1 - axis_index]] = other_column if column else _PROJECTION_OPTION

    titles = {_PROJECTION_OPTION: "All columns"} | column_titles if len(column_titles) > 2 else column_titles
    for axis_index, label in enumerate(("Across", "Up") if len(column_titles) > 1 else ()):
        save_value = partial(set_axis, axis_index)
        render_choice_widget(label, f"view-{'xy'[axis_index]}", titles, axes[axis_index], save_value, width=width)
    numeric_titles = {name: column_titles[name] for name in run.features.numeric_names}
    if include_boxplots and len(numeric_titles) > 1:
        render_choice_widget(
            "Boxplots of",
            "view-box",
            numeric_titles,
            get_selected_boxplot_column(run),
            lambda column: view_state.plot_columns.update(box=column),
            width=width,
        )


def render_left_panel_control(run: Run) -> None:
    """Render the selector for the left panel, if there is a comparable previous run."""
    if _get_comparable_previous_run(run):
        titles = _LEFT_PANEL_TITLES | ({} if build_baseline_settings(run) else {"plain": "Nothing"})
        view_state = state.get_view_state()
        save_value = partial(setattr, view_state, "left_panel")
        render_choice_widget("On the left", "view-beside", titles, view_state.left_panel, save_value, width=170)
