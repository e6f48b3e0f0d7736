"""Controls for the clustering algorithm and the outlier detector."""

import streamlit as st

from robustkm.algorithms import ALGORITHMS
from robustkm.algorithms.algorithm import Algorithm
from robustkm.dashboard import state
from robustkm.dashboard.components.widgets import (
    format_method_help,
    render_bound_widget,
    render_choice_widget,
    render_method_options,
    render_setting_widget,
)
from robustkm.detectors import DETECTORS
from robustkm.engine.solver import EXPLICIT_INIT_KEYS

_PAPER_ALGORITHM = ALGORITHMS["adaptive-tukey"]
_NO_DETECTOR_KEY = "none"


def set_algorithm(key: str) -> None:
    """Select the algorithm `key` and clear the algorithm options.

    The initialiser is reset if the new algorithm takes another column type, unless the initialisation is manual.
    """
    init, previous_algorithm = state.get_settings().init, ALGORITHMS.get(state.get_settings().algorithm)
    has_same_column_type = (
        previous_algorithm is not None and previous_algorithm.feature_kind == ALGORITHMS[key].feature_kind
    )
    new_init = init if has_same_column_type or init in EXPLICIT_INIT_KEYS else "auto"
    state.update_settings(algorithm=key, algorithm_options={}, init=new_init)


def set_detector(key: str) -> None:
    state.update_settings(outlier=None if key == _NO_DETECTOR_KEY else key, outlier_options={})


def render_paper_method_toggle() -> None:
    render_bound_widget(
        st.toggle,
        "Use the paper's method",
        "paper",
        state.get_settings().algorithm == _PAPER_ALGORITHM.key,
        lambda enabled: set_algorithm(_PAPER_ALGORITHM.key if enabled else "robust"),
        help=f"**{_PAPER_ALGORITHM.title}.** {format_method_help(_PAPER_ALGORITHM)}",
    )


def render_algorithm_controls(algorithm: Algorithm) -> None:
    if algorithm.feature_kind == "numeric":
        render_paper_method_toggle()
    if algorithm.key != "robust":
        st.markdown(f"Method: **{algorithm.title}**", help=format_method_help(algorithm))
        render_method_options(algorithm, "algorithm_options", algorithm.params)


def render_outlier_controls(algorithm: Algorithm) -> None:
    detector_key = state.get_settings().outlier
    detector = DETECTORS.get(detector_key or "")
    titles = {key: method.title for key, method in DETECTORS.items() if method.is_basic or key == detector_key}
    render_choice_widget(
        "Outlier method",
        "outlier",
        titles | {_NO_DETECTOR_KEY: "None"},
        detector_key or _NO_DETECTOR_KEY,
        set_detector,
        help=format_method_help(detector) if detector else "Nothing is flagged, and the screen is off too.",
    )
    if not detector:
        return
    render_method_options(
        detector, "outlier_options", tuple(param for param in detector.params if param.name == "threshold")
    )
    if "screen" in algorithm.controls:
        render_setting_widget(
            st.toggle,
            "Screen out errors and far rows",
            "screen",
            help="Likely errors and far rows spoil the scaling, and attract starting centres before any boxplot can "
            "see them. Switch this off to watch that happen.",
        )


def render_all_method_selectors(algorithm: Algorithm) -> None:
    """Render selectors for every compatible algorithm and every outlier detector."""
    compatible_titles = {
        key: method.title for key, method in ALGORITHMS.items() if method.feature_kind == algorithm.feature_kind
    }
    render_choice_widget(
        "Algorithm", "algorithm", compatible_titles, algorithm.key, set_algorithm, help=format_method_help(algorithm)
    )
    st.caption(algorithm.use_when)
    if "outlier" in algorithm.controls:
        detector_key = state.get_settings().outlier
        titles = {key: method.title for key, method in DETECTORS.items()} | {_NO_DETECTOR_KEY: "None"}
        render_choice_widget(
            "Any outlier detector", "any-outlier", titles, detector_key or _NO_DETECTOR_KEY, set_detector
        )
        if detector_key in DETECTORS:
            st.caption(DETECTORS[detector_key].use_when)
    st.caption("Fuzzy K-modes and K-prototypes take over when you group by categories.")
