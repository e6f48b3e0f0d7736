"""The sidebar: common settings first, and expert settings in collapsed sections."""

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from robustkm.algorithms import ALGORITHMS, resolve_algorithm
from robustkm.dashboard import state
from robustkm.dashboard.components.contamination import render_contamination_controls
from robustkm.dashboard.components.data_source import (
    render_data_uploader,
    render_dataset_selector,
    render_forget_button,
)
from robustkm.dashboard.components.sidebar import clusters, distance, expert, figure2, history, initialisation, methods
from robustkm.dashboard.components.widgets import render_lazy_expander
from robustkm.errors import InputError


def render_sidebar(page_path: str) -> DeltaGenerator | None:
    """Render the sidebar of `page_path`, and return the container for the K control, if any.

    The caller fills the container, because the control may have to wait for the fit. The Data page has its own data
    selectors, and lessons have their own controls.
    """
    if page_path == "lessons":  # the page adds the lesson list
        return None
    if page_path == "playground":
        st.caption("This page brings its own data. Your file and settings are kept for the others.")
        methods.render_paper_method_toggle()
        return None
    if page_path == "figure2":
        figure2.render_figure2_sidebar()
        methods.render_paper_method_toggle()
        return None

    try:
        features = state.get_features()
        algorithm = resolve_algorithm(features, state.get_settings().algorithm)
    except InputError:  # the page displays the error
        features, algorithm = None, ALGORITHMS["robust"]

    history_container = st.container()
    if page_path != "data":
        render_dataset_selector()
        render_data_uploader()
    render_forget_button()
    k_container = st.container(key="k-control") if "k" in algorithm.controls else None
    if "shapes" in algorithm.controls and algorithm.feature_kind == "numeric":
        clusters.render_covariance_control()
    methods.render_algorithm_controls(algorithm)
    if "outlier" in algorithm.controls:
        methods.render_outlier_controls(algorithm)
    if "init" in algorithm.controls:
        initialisation.render_init_controls(algorithm, features)
    if features and "distance" in algorithm.controls and (expander := render_lazy_expander("Distance weights")):
        with expander:
            distance.render_distance_controls(features)
    if features and "column weights" in algorithm.controls:
        distance.drop_unused_column_weights(features)
        if expander := render_lazy_expander("Column weights"):
            with expander:
                distance.render_column_weight_controls(features)
    if expander := render_lazy_expander("More methods"):
        with expander:
            methods.render_all_method_selectors(algorithm)
    if expander := render_lazy_expander("Expert settings"):
        with expander:
            expert.render_expert_controls(algorithm)
    if page_path != "export":
        render_contamination_controls()
    with history_container:  # last, as a control may have corrected an invalid setting
        history.render_history_buttons()
    return k_container
