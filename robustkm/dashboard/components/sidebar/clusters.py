"""Controls for the number of clusters and the covariance type."""

import streamlit as st

from robustkm.dashboard import state
from robustkm.dashboard.components.widgets import render_bound_widget, render_choice_widget
from robustkm.engine.mixture_refinement import describe_spherical_constraint
from robustkm.engine.solver import EXPLICIT_INIT_KEYS
from robustkm.limits import MAX_CLUSTERS
from robustkm.settings import Settings

_QUICK_K_VALUES = range(2, 9)


def render_k_control(selected_k: int | None) -> None:
    """Render the controls for K. `selected_k` is the fitted K if K is "auto", otherwise None."""
    k = state.get_settings().k
    render_bound_widget(
        st.segmented_control,
        "Number of groups (K)",
        "k-quick",
        k if k in _QUICK_K_VALUES else None,
        lambda new_k: set_k(new_k or k),
        options=_QUICK_K_VALUES,
        width="stretch",
        help="Auto finds the number from the data. The Groups page says why.",
    )
    with st.container(horizontal=True, wrap=False, gap="xsmall"):
        st.button(
            f"Auto: {selected_k}" if selected_k else "Auto",
            key="k-auto",
            type="primary" if k == "auto" else "secondary",
            width="stretch",
            on_click=set_k,
            args=("auto",),
        )
        render_bound_widget(
            st.number_input,
            "Any number of groups",
            "k",
            selected_k if k == "auto" else min(max(k, 1), MAX_CLUSTERS),
            lambda new_k: set_k(new_k or "auto"),
            min_value=1,
            max_value=MAX_CLUSTERS,
            label_visibility="collapsed",
            width=130,
        )
    if state.get_settings().previous:
        st.button(
            "Start afresh",
            key="afresh",
            icon=":material/restart_alt:",
            width="stretch",
            on_click=lambda: state.update_settings(previous=None),
            help="These groups continue an earlier answer. This finds them from this file alone.",
        )


def set_k(k: int | str) -> None:
    """Set K. "auto" resets a manual initialisation, which has one centre for each cluster."""
    if k == "auto" and state.get_settings().init in EXPLICIT_INIT_KEYS:
        state.update_settings(init=Settings.init, start_rows=(), start_centres=())
    state.update_settings(k=k)


def render_covariance_control() -> None:
    spherical_reason = describe_spherical_constraint(state.get_settings())
    render_choice_widget(
        "Shape of the groups",
        "shapes",
        {"auto": "Auto", "learned": "Learned", "round": "Round"},
        "round" if spherical_reason else state.get_settings().shapes,
        lambda shapes: state.update_settings(shapes=shapes),
        widget=st.segmented_control,
        required=True,
        disabled=bool(spherical_reason),
        width="stretch",
        help="Learned groups can be tilted, long and of unequal size. Round ones are those of "
        "textbook K-Means. Auto learns shapes only where the groups are distinct.",
    )
    if spherical_reason:
        st.caption(f"Groups are always round {spherical_reason}.")
