"""Controls for the initialiser, and for initial rows or centres entered by the user."""

import numpy as np
import pandas as pd
import streamlit as st

from robustkm.algorithms.algorithm import Algorithm
from robustkm.dashboard import state
from robustkm.dashboard.components.widgets import format_method_help, render_bound_widget, render_choice_widget
from robustkm.engine.solver import EXPLICIT_INIT_KEYS
from robustkm.features import Features
from robustkm.initialisers import INITIALISERS
from robustkm.limits import MAX_CLUSTERS
from robustkm.utils.arrays import subsample_rows


def render_init_controls(algorithm: Algorithm, features: Features | None) -> None:
    init, feature_kind = algorithm.resolve_init(state.get_settings()), algorithm.feature_kind
    titles = {
        key: initialiser.title
        for key, initialiser in INITIALISERS.items()
        if initialiser.supports_columns(numbers=feature_kind != "categorical", categories=feature_kind != "numeric")
        and (key != "auto" or algorithm.default_init == "auto")
        and (initialiser.is_basic or feature_kind != "numeric" or key == init)
    }
    if features:
        titles["rows"] = "Rows that I choose"
    if features and feature_kind == "numeric":
        titles["centres"] = "Centres that I type"
    if features and init not in titles:  # selected for another column type
        state.update_settings(init="auto")
        init = algorithm.default_init
    render_choice_widget(
        "Start (initialisation)",
        "init",
        titles,
        init,
        _set_initialiser,
        help=format_method_help(INITIALISERS[init]) if init in INITIALISERS else "Both sides start here.",
    )
    if features and init == "rows":
        _render_initial_row_inputs(features)
    if features and init == "centres":
        _render_centre_editor(features)


def _set_initialiser(key: str) -> None:
    """Set the initialiser, and fix K in the same step if the initialisation is manual.

    With two steps, Back would return to an intermediate URL that is immediately rewritten.
    """
    if key in EXPLICIT_INIT_KEYS:
        _ensure_fixed_k()
    state.update_settings(init=key)


def _ensure_fixed_k() -> int:
    """Return K as an integer, replacing "auto" in the settings with the last fitted K.

    A manual initialisation has one centre for each cluster, so it needs a fixed K.
    """
    settings, last_run = state.get_settings(), state.get_last_displayed_run()
    if (k := settings.k) == "auto":
        k = last_run.fit.k if last_run else len(settings.start_rows or settings.start_centres) or 3
        state.update_settings(k=k)
    return min(max(k, 1), MAX_CLUSTERS)


def _sample_initial_indices(features: Features) -> list[int]:
    """Return K row indices into the feature matrix, as the default manual initialisation."""
    rng, k = np.random.default_rng(0), _ensure_fixed_k()
    return np.resize(subsample_rows(np.arange(len(features.rows)), k, rng), k).tolist()


def _render_initial_row_inputs(features: Features) -> None:
    k, settings = _ensure_fixed_k(), state.get_settings()
    if len(settings.start_rows) != k:
        default_rows = [
            row for row in features.rows[_sample_initial_indices(features)].tolist() if row not in settings.start_rows
        ]
        state.update_settings(start_rows=(*settings.start_rows, *default_rows)[:k])
    rows, row_count = state.get_settings().start_rows, len(state.get_table().frame)
    st.caption("One row number for each group, counting from 1.")
    with st.container(horizontal=True):
        for cluster_index, row in enumerate(rows):

            def save_initial_row(row_number: int, cluster_index: int = cluster_index) -> None:
                start_rows = state.get_settings().start_rows
                state.update_settings(
                    start_rows=(*start_rows[:cluster_index], row_number - 1, *start_rows[cluster_index + 1 :])
                )

            render_bound_widget(
                st.number_input,
                f"Starting row {cluster_index + 1}",
                f"start-row-{cluster_index}",
                min(max(row + 1, 1), row_count),
                save_initial_row,
                min_value=1,
                max_value=row_count,
                label_visibility="collapsed",
                width=72,
            )


def _render_centre_editor(features: Features) -> None:
    k, settings = _ensure_fixed_k(), state.get_settings()
    centres = [centre for centre in settings.start_centres if len(centre) == len(features.columns)]
    if len(centres) != k or len(settings.start_centres) != k:
        default_centres = features.inverse_transform(features.values[_sample_initial_indices(features)]).tolist()
        centres = [*centres, *map(tuple, default_centres[len(centres) :])][:k]
        state.update_settings(start_centres=tuple(centres))
    key = f"start-centres-{hash(tuple(centres))}"

    def save_edited_centres() -> None:
        edited = np.array(centres)
        for row, cells in state.get_widget_value(key)["edited_rows"].items():
            for name, value in cells.items():
                if value is not None:
                    edited[int(row), features.names.index(name)] = value
        state.update_settings(start_centres=tuple(map(tuple, edited.tolist())))

    st.caption("A row for each group, in your own units. Scroll sideways for more columns.")
    frame = pd.DataFrame(centres, range(1, len(centres) + 1), features.names)
    st.data_editor(frame, key=key, on_change=save_edited_centres, disabled=["_index"])
