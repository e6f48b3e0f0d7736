"""The Columns tab. Every widget is bound to the settings, so none can hold a stale value."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import streamlit as st

from robustkm.dashboard import state
from robustkm.dashboard.components.widgets import render_bound_widget, render_choice_widget
from robustkm.profiling.profile import ColumnProfile, profile_columns
from robustkm.profiling.roles import (
    assign_role,
    can_be_feature,
    get_log_columns,
    resolve_roles,
    set_categorical,
    set_log_transform,
)
from robustkm.settings import Preparation
from robustkm.settings.preparation import Role
from robustkm.views import data_preview
from robustkm.views.formatting import escape_markdown, truncate_text

_COLUMNS_PER_PAGE = 15
_ANY_ROLE = "any"
_CELL_WIDTHS = 25, 19, 44, 12
_ROLES_HELP = (
    "**Group by**: used to find the groups. **Describe only**: used afterwards, to describe them. "
    "**Outcome**: a result such as churn, compared between the groups. "
    "**Row name**: what rows are called in charts. **Ignore**: only carried through to the export."
)
_SCALE_HELP = (
    "**Log scale** evens out a long tail of large values; it is chosen for you where there is one. "
    "**Category** treats a few whole numbers as codes, which either match or do not."
)


def set_column_roles(names: Sequence[str], role: Role) -> None:
    """Assign `role` to each of the columns `names`."""
    _update_preparation(lambda current: assign_role(state.get_table(), current, names, role))


def _update_preparation(transform: Callable[[Preparation], Preparation]) -> None:
    state.update_settings(preparation=transform(state.get_settings().preparation))


def render_columns_tab() -> None:
    """Render one row per column, paginated for a wide table, and the reset button."""
    table, preparation = state.get_table(), state.get_settings().preparation
    profiles, role_by_name = profile_columns(table), resolve_roles(table, preparation)
    if len(profiles) > _COLUMNS_PER_PAGE:
        profiles = _select_column_page(profiles, role_by_name)
    with st.container(key="data-columns", gap=None):
        header_cells = st.container(key="data-headings").columns(_CELL_WIDTHS)
        header_cells[0].caption("Column")
        header_cells[1].caption("Values")
        header_cells[2].caption("Role", help=_ROLES_HELP)
        header_cells[3].caption("Treat as", help=_SCALE_HELP)
        for profile in profiles:
            _render_column_row(profile, role_by_name[profile.name], preparation)
    default_preparation = sample.preparation if (sample := state.get_open_sample()) else Preparation()
    default_preparation = replace(default_preparation, missing=preparation.missing)
    st.button(
        "Back to the suggested roles",
        key="reset-columns",
        disabled=preparation == default_preparation,
        on_click=lambda: state.update_settings(preparation=default_preparation),
    )


def _render_column_row(profile: ColumnProfile, role: Role, preparation: Preparation) -> None:
    table, name = state.get_table(), profile.name
    name_cell, values_cell, role_cell, options_cell = st.columns(_CELL_WIDTHS, vertical_alignment="center")
    with name_cell.container(gap=None):
        st.markdown(f"**{escape_markdown(truncate_text(name, 120))}**")
        st.caption(data_preview.describe_column_role(profile, role))
    with values_cell.container(gap=None):
        is_log_scaled = name in get_log_columns(state.get_table(), preparation)
        counts = state.get_or_compute(
            data_preview.compute_histogram_counts,
            table,
            profile.name,
            is_log_scaled,
            max_entries=10 * _COLUMNS_PER_PAGE,
        )
        values_text = state.get_or_compute(
            data_preview.describe_column_values, table, profile.name, max_entries=10 * _COLUMNS_PER_PAGE
        )
        with st.container(horizontal=True, wrap=False, vertical_alignment="bottom", gap="xsmall"):
            st.image(
                data_preview.build_histogram_svg(counts, role == "group"),
                width=data_preview.THUMBNAIL_WIDTH,
                alt="Histogram",
            )
            missing_text = f"{profile.missing_count:,} missing"
            st.caption(f"**{missing_text}**" if profile.missing_count else missing_text)
        st.caption(escape_markdown(values_text), wrap=False)
    with role_cell:
        render_choice_widget(
            f"Role of {escape_markdown(name)}",
            f"role-{name}",
            data_preview.ROLE_TITLES,
            role,
            partial(set_column_roles, [name]),
            widget=st.segmented_control,
            required=True,
            label_visibility="collapsed",
            width="stretch",
            size="small",
            wrap=False,
        )
    if role == "group":
        with options_cell.container(gap=None):
            _render_column_options(profile, preparation)


def _render_column_options(profile: ColumnProfile, preparation: Preparation) -> None:
    name = profile.name
    if not profile.is_numeric:
        st.caption("Categories")
        return
    is_log_scaled = name in get_log_columns(state.get_table(), preparation)
    is_categorical = name in preparation.categorical
    if profile.can_log_transform or is_log_scaled:
        render_bound_widget(
            st.checkbox,
            "Log scale",
            f"log-{name}",
            is_log_scaled,
            lambda enabled: _update_preparation(
                lambda current: set_log_transform(state.get_table(), current, name, enabled)
            ),
        )
    if profile.can_be_category or is_categorical:
        render_bound_widget(
            st.checkbox,
            "Category",
            f"category-{name}",
            is_categorical,
            lambda enabled: _update_preparation(
                lambda current: set_categorical(state.get_table(), current, name, enabled)
            ),
        )


def _select_column_page(
    profiles: tuple[ColumnProfile, ...], role_by_name: dict[str, Role]
) -> tuple[ColumnProfile, ...]:
    """Render the search, filter, bulk role and page controls, and return the page's profiles."""
    view_state = state.get_view_state()
    query, role_filter = view_state.column_query, view_state.column_role_filter

    def set_query(new_query: str) -> None:
        view_state.column_query, view_state.column_page = new_query, 1

    def set_role_filter(role: str) -> None:
        view_state.column_role_filter, view_state.column_page = role, 1

    matching_profiles = tuple(
        profile
        for profile in profiles
        if query.casefold() in profile.name.casefold() and role_filter in (_ANY_ROLE, role_by_name[profile.name])
    )
    page_count = max(1, -(-len(matching_profiles) // _COLUMNS_PER_PAGE))
    with st.container(horizontal=True, vertical_alignment="center"):
        render_bound_widget(
            st.text_input,
            "Find a column",
            "column-search",
            query,
            set_query,
            placeholder="Find a column",
            label_visibility="collapsed",
            width=190,
        )
        render_choice_widget(
            "Show",
            "column-role",
            {_ANY_ROLE: "Any role", **data_preview.ROLE_TITLES},
            role_filter,
            set_role_filter,
            label_visibility="collapsed",
            width=150,
        )
        _render_bulk_role_menu(matching_profiles)
        st.space("stretch")
        page = min(view_state.column_page, page_count)
        save_page = partial(setattr, view_state, "column_page")
        render_bound_widget(
            lambda _, **kwargs: st.pagination(page_count, max_visible_pages=5, **kwargs),
            "",
            "column-page",
            page,
            save_page,
        )
    st.caption(
        data_preview.describe_role_counts(role_by_name) + ("" if matching_profiles else " None matches the search.")
    )
    return matching_profiles[(page - 1) * _COLUMNS_PER_PAGE : page * _COLUMNS_PER_PAGE]


def _render_bulk_role_menu(matching_profiles: tuple[ColumnProfile, ...]) -> None:
    def apply_role() -> None:
        role = state.get_widget_value("role-for-all")
        set_column_roles(
            [profile.name for profile in matching_profiles if role != "group" or can_be_feature(profile)], role
        )

    st.menu_button(
        f"Set all {len(matching_profiles)} to",
        [role for role in data_preview.ROLE_TITLES if role not in ("name", "outcome")],
        format_func=data_preview.ROLE_TITLES.__getitem__,
        key="role-for-all",
        on_click=apply_role,
        disabled=not matching_profiles,
    )
