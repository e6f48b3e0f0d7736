"""Controls for the weights of the three distance terms and of the columns."""

import streamlit as st

from robustkm.dashboard import state
from robustkm.dashboard.components.widgets import format_method_help, render_bound_widget, render_choice_widget
from robustkm.distances import DISTANCES
from robustkm.distances.metrics import TERM_NAMES, find_undefined_terms
from robustkm.features import Features
from robustkm.views.formatting import escape_markdown

_TERM_DESCRIPTIONS = (
    ("Straight line (Euclidean)", "How far apart two rows' values are."),
    ("Direction (cosine)", "Whether their columns are in the same proportions, whatever the size."),
    ("Shape (correlation)", "Whether their values rise and fall together across the columns."),
)


def render_distance_controls(features: Features) -> None:
    settings, n_features = state.get_settings(), len(features.columns)
    distance = DISTANCES.get(settings.distance, DISTANCES["weights"])
    titles = {
        key: candidate.title
        for key, candidate in DISTANCES.items()
        if candidate.min_columns <= n_features or candidate is distance
    }
    render_choice_widget(
        "Preset",
        "distance",
        titles,
        distance.key,
        lambda key: state.update_settings(distance=key),
        help=format_method_help(distance),
    )
    weights, undefined_reasons = distance.weights or settings.distance_weights, find_undefined_terms(n_features)
    for term_index, (term, (label, description)) in enumerate(zip(TERM_NAMES, _TERM_DESCRIPTIONS, strict=True)):
        if distance.kind != "blend":
            break

        def save_term_weight(weight: float, term_index: int = term_index) -> None:
            new_weights = (*weights[:term_index], weight, *weights[term_index + 1 :])
            state.update_settings(distance="weights", distance_weights=new_weights)

        render_bound_widget(
            st.slider,
            label,
            f"weight-{term}",
            0.0 if term in undefined_reasons else min(max(float(weights[term_index]), 0.0), 1.0),
            save_term_weight,
            min_value=0.0,
            max_value=1.0,
            step=0.05,
            disabled=term in undefined_reasons,
            help=f"{description} Terms are sized so that equal weights count equally.",
        )
        if term in undefined_reasons:
            st.caption(undefined_reasons[term])
    render_choice_widget(
        "Take direction and shape on",
        "angle_basis",
        {"scaled": "Scaled values", "original": "Original values"},
        settings.angle_basis,
        lambda basis: state.update_settings(angle_basis=basis),
        widget=st.radio,
        help="Original values suit columns in one unit whose proportions matter.",
    )


def drop_unused_column_weights(features: Features) -> None:
    """Remove the weights of columns that are no longer in `features`."""
    weights = state.get_settings().column_weights
    if weights.keys() - features.names:
        state.update_settings(
            column_weights={name: weight for name, weight in weights.items() if name in features.names}
        )


def render_column_weight_controls(features: Features) -> None:
    settings = state.get_settings()
    render_choice_widget(
        "How much each column counts",
        "column_weighting",
        {"adaptive": "Adaptive", "equal": "Equal", "manual": "Set by hand"},
        settings.column_weighting,
        lambda weighting: state.update_settings(column_weighting=weighting),
        widget=st.radio,
        help="Adaptive gives more weight to the columns in which the groups are tight. "
        "It needs an outlier method; without one the weights stay equal.",
    )
    if settings.column_weighting != "manual":
        return
    for name in features.names:

        def save_column_weight(weight: float, name: str = name) -> None:
            state.update_settings(column_weights=state.get_settings().column_weights | {name: weight})

        weight = min(max(settings.column_weights.get(name, 1.0), 0.0), 5.0)
        limits = {"min_value": 0.0, "max_value": 5.0, "step": 0.1}
        render_bound_widget(
            st.slider, escape_markdown(name), f"column-weight-{name}", weight, save_column_weight, **limits
        )
