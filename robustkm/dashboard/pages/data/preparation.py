"""Missing-value and scaling controls, and the status bar with the row counts."""

from contextlib import suppress

import streamlit as st

from robustkm.algorithms import ALGORITHMS
from robustkm.dashboard import state
from robustkm.dashboard.components.navigation import get_page_file
from robustkm.dashboard.components.sidebar.expert import render_scaling_control
from robustkm.dashboard.components.suggestions import render_log_scale_note
from robustkm.dashboard.components.widgets import render_bound_widget, render_choice_widget
from robustkm.dashboard.pages.data.columns import set_column_roles
from robustkm.errors import InputError
from robustkm.profiling.profile import profile_columns
from robustkm.profiling.roles import suggest_fallback_columns
from robustkm.transforms.amounts import format_share_column_name
from robustkm.utils.text import format_count
from robustkm.views.formatting import escape_markdown

_MISSING_POLICY_TITLES = {"auto": "Keep them", "drop": "Leave them out"}
_NO_MISSING_VALUES_NOTE = "No row lacks a number in the columns that you group by."


def render_data_suggestions() -> None:
    """Render the note about log scales, unless the features cannot be built."""
    with suppress(InputError):  # the status bar reports the error
        render_log_scale_note()


def render_preparation_tab() -> None:
    """Render the controls for missing values and scaling, and the notes on the features."""
    with st.container(horizontal=True, vertical_alignment="bottom", gap="medium"):
        render_choice_widget(
            "Incomplete rows",
            "missing",
            _MISSING_POLICY_TITLES,
            state.get_settings().preparation.missing,
            lambda missing: state.update_preparation(missing=missing),
            widget=st.segmented_control,
            required=True,
            help="Only the columns grouped by count. A row that is kept is placed by the values "
            "that it has, unless it has next to none.",
        )
        with st.container(width=230):
            render_scaling_control("data-scale")
    _render_amount_controls()
    with suppress(InputError):
        features = state.get_features()
        completeness_notes = [] if features.omitted_rows or len(features.incomplete_rows) else [_NO_MISSING_VALUES_NOTE]
        st.caption("  \n".join(map(escape_markdown, (*completeness_notes, *features.notes))))


def _render_amount_controls() -> None:
    table = state.get_table()
    derived_names = {format_share_column_name(name) for name in table.options.pattern}
    numeric_profiles = [
        profile for profile in profile_columns(table) if profile.is_numeric and profile.name not in derived_names
    ]
    zero_filled_names = table.options.blanks_as_zero or ()
    if incomplete_names := [
        profile.name for profile in numeric_profiles if profile.missing_count or profile.name in zero_filled_names
    ]:
        render_bound_widget(
            st.multiselect,
            "Read blanks as 0 in",
            "blanks-as-zero",
            [name for name in zero_filled_names if name in incomplete_names],
            lambda names: state.reread_file(blanks_as_zero=tuple(names)),
            options=incomplete_names,
            placeholder="No column: a blank is an unknown value",
        )
    with st.form("pattern", border=False), st.container(horizontal=True, vertical_alignment="bottom"):
        st.multiselect(
            "Group by pattern rather than size, in these columns of one unit",
            [profile.name for profile in numeric_profiles],
            table.options.pattern,
            key=(key := f"pattern-{table.digest}"),
            placeholder="None: rows are grouped by size too",
        )
        st.form_submit_button("Apply", on_click=lambda: state.reread_file(pattern=tuple(state.get_widget_value(key))))


def render_status_bar() -> None:
    """Render the row counts, or the fit's error, in a bar fixed to the bottom of the page.

    Call it last, so that no control waits for the fit.
    """
    with st.bottom, st.container(key="data-outcome", horizontal=True, vertical_alignment="center"):
        message_container = st.container(gap=None)
        try:
            with message_container:
                run = state.get_uncontaminated_run()
                state.record_displayed_run(run)
        except InputError as error:
            message_container.warning(escape_markdown(str(error)))
            _render_fallback_columns_button()
            return
        message_container.markdown(escape_markdown(run.account))
        if run.algorithm.key != run.settings.algorithm and run.features.categorical.any():
            category_count_text = format_count(int(run.features.categorical.sum()), "column")
            message_container.markdown(
                f"**{run.algorithm.title}** takes over from "
                f"{ALGORITHMS[run.settings.algorithm].title}, "
                f"as you are grouping by {category_count_text} of categories."
            )
        if st.button("Watch it work →", key="to-watch", type="primary"):
            st.switch_page(get_page_file("watch"))
        if st.button("See the groups →", key="to-groups"):
            st.switch_page(get_page_file("groups"))


def _render_fallback_columns_button() -> None:
    table = state.get_table()
    if not (names := suggest_fallback_columns(table, state.get_settings().preparation)):
        return
    has_suggested_features = any(profile.role == "group" for profile in profile_columns(table))
    column_count_text = format_count(len(names), "column")
    st.button(
        "Group by the suggested columns" if has_suggested_features else f"Group by {column_count_text} as categories",
        key="rescue",
        type="primary",
        on_click=set_column_roles,
        args=(names, "group"),
    )
