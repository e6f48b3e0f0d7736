"""Controls for the expert settings: scaling, detector options, restarts, step limit and seed."""

from dataclasses import fields

import streamlit as st

from robustkm.algorithms.algorithm import Algorithm
from robustkm.dashboard import state
from robustkm.dashboard.components.widgets import (
    render_bound_widget,
    render_choice_widget,
    render_method_options,
    render_setting_widget,
)
from robustkm.detectors import DETECTORS
from robustkm.initialisers.base import Initialiser
from robustkm.initialisers.best_of_many import DEFAULT_N_INIT
from robustkm.limits import MAX_RESTARTS, MAX_SEED, MAX_STEPS
from robustkm.settings import MethodSettings, Settings

_SCALING_TITLES = {
    "standard": "Standard deviation",
    "robust": "Interquartile range",
    "range": "Smallest to largest",
    "none": "None: keep the units",
}


def render_scaling_control(key: str = "scale") -> None:
    render_choice_widget(
        "Scale each column by",
        key,
        _SCALING_TITLES,
        state.get_settings().scale or "none",
        lambda scale: state.update_settings(scale=None if scale == "none" else scale),
        help="Scaling stops a column in grams from outweighing one in kilograms. "
        "Rows that the screen drops do not count towards it.",
    )


def render_expert_controls(algorithm: Algorithm) -> None:
    render_scaling_control()
    detector = DETECTORS.get(state.get_settings().outlier or "")
    if detector and "outlier" in algorithm.controls:
        other_params = tuple(param for param in detector.params if param.name != "threshold")
        render_method_options(detector, "outlier_options", other_params)
        if detector.runs_every_step and "outlier timing" in algorithm.controls:
            render_setting_widget(
                st.toggle,
                "Look for outliers only once",
                "outlier_once",
                help="Judge the table as a whole before clustering, not each group at each step.",
            )
    n_init = state.get_settings().n_init
    render_bound_widget(
        st.number_input,
        "Restarts",
        "n_init",
        None if n_init == "auto" else min(max(n_init, 1), MAX_RESTARTS),
        lambda new_value: state.update_settings(n_init=new_value or "auto"),
        min_value=1,
        max_value=MAX_RESTARTS,
        placeholder="Automatic",
        help=f"How many starts to try. The best is replayed. Automatic is {DEFAULT_N_INIT} for Best of many, "
        f"and {Initialiser.default_n_init} for the others. With 1, a bad start can end badly.",
    )
    number_inputs = (
        ("Step limit", "max_iter", 1, MAX_STEPS, "Stop here even if the centres still move."),
        ("Seed", "seed", 0, MAX_SEED, "The same seed always gives the same result."),
    )
    for label, name, min_value, max_value, help_text in number_inputs:
        render_setting_widget(st.number_input, label, name, min_value=min_value, max_value=max_value, help=help_text)
    st.button(
        "Reset all settings",
        key="reset",
        on_click=_reset_method_settings,
        help="Your data, columns, K, overrules and names stay.",
    )


def _reset_method_settings() -> None:
    defaults = Settings()
    names = {field.name for field in fields(MethodSettings)} - {"k", "keep_rows", "exclude_rows"}
    state.update_settings(**{name: getattr(defaults, name) for name in names})
