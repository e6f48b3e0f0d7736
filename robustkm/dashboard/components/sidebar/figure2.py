"""The sidebar of the Fig. 2 page, whose data set can differ from that of the other pages."""

from contextlib import suppress

import streamlit as st

from robustkm.dashboard import state
from robustkm.dashboard.components import figure2_options
from robustkm.dashboard.components.data_source import render_data_uploader
from robustkm.dashboard.components.sidebar.clusters import render_k_control
from robustkm.dashboard.components.widgets import render_bound_widget, render_choice_widget
from robustkm.errors import InputError

_PAPER_DATA_KEY = "paper"


def render_figure2_sidebar() -> None:
    """Render the data, K, log scale and fence controls of the figure."""
    options = figure2_options.get_figure_options()
    titles = {_PAPER_DATA_KEY: "Iris, as in the paper"} | state.get_dataset_titles()

    def select_data(key: str) -> None:
        if key != _PAPER_DATA_KEY:
            state.open_dataset(key)
        figure2_options.set_figure_data(use_own_data=key != _PAPER_DATA_KEY)

    render_choice_widget(
        "Data", "figure2-data", titles, state.get_open_key() if options.own_data else _PAPER_DATA_KEY, select_data
    )
    if figure2_options.get_unavailable_file():  # the page prompts for the file
        return
    render_data_uploader(on_submit=figure2_options.mark_upload_pending)
    auto_k, has_log_columns = None, False
    if options.own_data:
        with suppress(InputError):  # the page reports the error
            has_log_columns = any(column.log_transform for column in state.get_features().columns)
            auto_k = state.get_uncontaminated_run().fit.k if state.get_settings().k == "auto" else None
        render_k_control(auto_k)
    if has_log_columns:
        render_bound_widget(
            st.toggle,
            "Use log scales",
            "figure2-logs",
            options.logs,
            lambda enabled: figure2_options.update_figure_options(logs=enabled),
            help="The other pages put long-tailed columns on a log scale. This figure takes the "
            "values as they are, so that its fences can be checked against panel (a).",
        )
    render_choice_widget(
        "Fences used",
        "figure2-sides",
        {"both": "Both sides", "adaptive": "Adaptive"},
        options.sides,
        lambda sides: figure2_options.update_figure_options(sides=sides),
        help="Adaptive trims only the side to which the mean has been dragged out of the box, "
        "and both sides while the mean is inside it.",
    )
    st.caption("This figure always uses the paper's method. For the other pages:")
