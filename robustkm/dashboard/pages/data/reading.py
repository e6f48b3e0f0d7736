"""The Rows and Reading options tabs: aggregation, transposition and parsing options."""

from functools import partial

import streamlit as st

from robustkm.dashboard import state
from robustkm.dashboard.components.read_options import ReadOptionsPanel
from robustkm.dashboard.components.rfm_options import get_default_aggregation_options, render_rfm_options
from robustkm.dashboard.components.widgets import render_bound_widget, render_choice_widget
from robustkm.data.table import Table
from robustkm.profiling.roles import get_column_profile
from robustkm.transforms.likert import MAX_DISTINCT_ANSWERS
from robustkm.views.data_preview import AGGREGATION_TITLES, COLUMN_TYPE_TITLES, parse_missing_codes
from robustkm.views.formatting import escape_markdown, truncate_text

_NO_COLUMN = "\n"  # sentinel that cannot be a column name


def render_rows_tab(panel: ReadOptionsPanel) -> None:
    """Render the controls that aggregate, pivot or transpose the rows."""
    options, names = panel.options, list(state.get_table().unaggregated.frame)

    def set_group_key(name: str) -> None:
        panel.update_options(per="" if name == _NO_COLUMN else name, **get_default_aggregation_options())

    group_key_column, pivot_column, transpose_column = st.columns(3, vertical_alignment="bottom")
    with group_key_column:
        titles = {_NO_COLUMN: "Row of the file"} | {name: name for name in names}
        help_text = "For a log of purchases or visits, choose the customer's or patient's ID."
        render_choice_widget("One row for each", "read-per", titles, options.per, set_group_key, help=help_text)
    with pivot_column:
        render_choice_widget(
            "With a column for each",
            "read-spread",
            {_NO_COLUMN: "Total, mean and so on"} | {name: name for name in names if name != options.per},
            options.spread,
            lambda name: panel.update_options(spread=None if name == _NO_COLUMN else name),
            help="For long data, choose the wave, the visit or the name of the measure.",
            disabled=not options.per,
        )
    with transpose_column:
        render_bound_widget(
            st.toggle,
            "Turn the table",
            "read-turn",
            bool(options.turn),
            lambda enabled: panel.update_options(turn=enabled, per=None, **get_default_aggregation_options()),
            help="When the things to group run across, one in each column.",
        )
    if not options.per or not (aggregation := state.get_table().aggregation):
        return
    # For transactions with a spend column, these controls are rendered above the tabs.
    if aggregation.row_spend is None and not options.spread and not state.get_table().options.former_figures:
        render_rfm_options(panel, state.get_table(), with_customer=False)
    st.caption(f"{escape_markdown(aggregation.description)} The Columns tab says which figures are grouped by.")

    def set_column_statistic(name: str, statistic: str) -> None:
        panel.update_options(summaries=panel.options.summaries | {name: statistic})

    with st.container(horizontal=True):
        for name, statistic in list(state.get_table().options.summaries.items())[:30]:
            label, on_change = escape_markdown(truncate_text(name)), partial(set_column_statistic, name)
            render_choice_widget(label, f"summary-{name}", AGGREGATION_TITLES, statistic, on_change, width=240)


def _get_unaggregated_table() -> Table:
    table = state.get_table()
    return table.aggregation.source_table if table.aggregation else table


def render_read_options_tab(panel: ReadOptionsPanel) -> None:
    """Render the read options of the file and of one column, and the file's first lines."""
    panel.render_controls()
    _render_column_read_options(panel)
    panel.render_first_lines()


def _render_column_read_options(panel: ReadOptionsPanel) -> None:
    table, view_state = _get_unaggregated_table(), state.get_view_state()
    names = {name: name for name in table.frame}
    name = view_state.read_options_column if view_state.read_options_column in names else next(iter(names))

    def set_column_option(option: str, value: object) -> None:
        other_columns = {
            column_name: column_value
            for column_name, column_value in getattr(panel.options, option).items()
            if column_name != name
        }
        panel.update_options(**{option: other_columns | ({name: value} if value else {})})

    name_column, type_column, codes_column = st.columns(3)
    with name_column:
        save_column = partial(setattr, view_state, "read_options_column")
        render_choice_widget("One column", "read-column", names, name, save_column)
    with type_column:
        detected_type = table.get_column_kind(name) or ("text" if table.frame[name].dtype == "str" else "number")
        selected_type = panel.options.read_as.get(name, "")
        titles = {
            "": "Automatic" if selected_type else f"Automatic: {COLUMN_TYPE_TITLES[detected_type]}",
            **COLUMN_TYPE_TITLES,
        }
        render_choice_widget("Read it as", "read-kind", titles, selected_type, partial(set_column_option, "read_as"))
    with codes_column:
        missing_codes = panel.options.missing_in.get(name, ())
        render_bound_widget(
            st.text_input,
            "Its own missing-value codes",
            "read-missing_in",
            "; ".join(missing_codes),
            lambda text: set_column_option("missing_in", parse_missing_codes(text)),
            placeholder="; ".join(table.options.missing_in.get(name, ())) or "For example 8; 9",
        )
    profile = get_column_profile(table, name)
    if (
        not profile.is_numeric
        and not table.get_column_kind(name)
        and 1 < profile.distinct_count <= MAX_DISTINCT_ANSWERS
    ):
        panel.render_answer_order(table.frame[name].dropna().unique().tolist(), [name], f"order-{name}")
