"""Controls for aggregating transactions (RFM), with a worked example for one customer."""

from collections.abc import Callable
from typing import Any

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from robustkm.dashboard import state
from robustkm.dashboard.components.read_options import ReadOptionsPanel
from robustkm.dashboard.components.widgets import render_bound_widget, render_choice_widget
from robustkm.data.table import Table
from robustkm.errors import InputError
from robustkm.settings import ReadOptions
from robustkm.transforms.aggregation.dates import Period, get_full_period, get_table_period
from robustkm.transforms.aggregation.rfm import RfmExample, build_rfm_example, describe_rfm_options
from robustkm.views.data_preview import AGGREGATION_OPTION_FIELDS
from robustkm.views.formatting import escape_markdown, truncate_text

_PER_LINE, _PER_ORDER = "\nline", "\norder"  # sentinels that cannot be column names
_ALL_DATES_LABEL = "The whole log"
_EXPANDED_PAGES = "data", "groups"  # collapsed on other pages to save space


def get_default_aggregation_options() -> dict[str, Any]:
    """Return the defaults of the read options that are reset when the group key changes."""
    return {name: getattr(ReadOptions(), name) for name in AGGREGATION_OPTION_FIELDS}


def render_rfm_expander(panel: ReadOptionsPanel) -> None:
    """Render the RFM options in an expander whose title lists their current values."""
    table, expander_states, key = state.get_table(), state.get_client_state().expander_states, "log-unfolded"
    if not table.aggregation or table.aggregation.row_spend is None:
        return
    option_texts = describe_rfm_options(table).items()
    title = " · ".join(f"**{name}:** {escape_markdown(truncate_text(text))}" for name, text in option_texts)
    expander = st.expander(
        title,
        expanded=expander_states.get(key, state.get_page_path() in _EXPANDED_PAGES),
        key=key,
        on_change=lambda: expander_states.update({key: state.get_widget_value(key)}),
    )
    with expander:
        render_rfm_options(panel, table)


def render_rfm_options(panel: ReadOptionsPanel, table: Table, with_customer: bool = True) -> None:
    """Render the customer, date, order, spend and period controls, and the worked example."""
    options, frame = table.options, table.unaggregated.frame
    column_titles = {name: name for name in frame if name != options.per}
    numeric_titles = {name: name for name in frame.select_dtypes("number") if name in column_titles}
    *quantity_columns, amount_column = options.spend or ("",)

    def render_option(label: str, titles: dict[str, str], value: str | None, on_change: Any, **kwargs: Any) -> None:
        render_choice_widget(label, f"{panel.key_prefix}-log-{label}", titles, value, on_change, **kwargs)

    def set_count_mode(mode: str) -> None:
        multipliers = () if mode in (_PER_LINE, _PER_ORDER) else (mode,)
        panel.update_options(spend=(*multipliers, amount_column), once_per_order=mode == _PER_ORDER)

    controls_container, example_container = st.columns(2, gap="medium")
    with controls_container:
        first_row, second_row = st.columns(2 + with_customer), st.columns(2 + bool(get_full_period(table)))
        if with_customer:
            with first_row[0]:
                customer_titles = {name: name for name in frame}
                render_option(
                    "Customer",
                    customer_titles,
                    options.per,
                    lambda name: panel.update_options(per=name, **get_default_aggregation_options()),
                )
        with first_row[-2]:
            date_titles = {"": "None"} | column_titles
            render_option("Date", date_titles, options.date, lambda name: panel.update_options(date=name, period=None))
        with first_row[-1]:
            order_titles = {"": "Each line is one"} | column_titles
            render_option("Order", order_titles, options.order, lambda name: panel.update_options(order=name))
        with second_row[0]:
            render_option(
                "Spend",
                {"": "None: not purchases"} | numeric_titles,
                amount_column,
                lambda name: panel.update_options(spend=(name,) if name else (), once_per_order=None),
            )
        with second_row[1]:
            count_mode_titles = {_PER_LINE: "On every line", _PER_ORDER: "Once an order"}
            count_mode_titles |= {name: f"Times {name}" for name in numeric_titles if name != amount_column}
            count_mode = (
                quantity_columns[0] if quantity_columns else _PER_ORDER if options.once_per_order else _PER_LINE
            )
            render_option("Counted", count_mode_titles, count_mode, set_count_mode, disabled=not amount_column)
        if get_full_period(table):
            with second_row[2]:
                key = f"{panel.key_prefix}-log-Period"
                render_period_selector("Period", key, table, lambda text: panel.update_options(period=text))
    if example := state.get_or_compute(build_rfm_example, table, max_entries=2):
        render_rfm_example(example, example_container, controls_container)


def render_period_selector(
    label: str, key: str, table: Table, on_change: Callable[[str | None], object], **kwargs: Any
) -> None:
    """Render a selector for all dates, a year, a quarter, a month or a typed date range."""
    date_range, selected_period = get_full_period(table), get_table_period(table) if table.options.period else None
    periods = [*(date_range.list_calendar_periods() if date_range else ()), *filter(None, [selected_period])]

    def apply_period(text: str | None) -> None:
        try:
            period = Period.from_text(text) if text and text != _ALL_DATES_LABEL else None
            if period and date_range and not period.intersect_with(date_range).day_count:
                raise InputError(f"No row falls in {period.label}. The log covers {date_range.label}.")
        except InputError as error:
            st.toast(escape_markdown(str(error)))
        else:
            on_change(str(period) if period else None)

    render_bound_widget(
        st.selectbox,
        label,
        key,
        selected_period.label if selected_period else _ALL_DATES_LABEL,
        apply_period,
        options=[_ALL_DATES_LABEL, *dict.fromkeys(period.label for period in periods)],
        accept_new_options=True,
        help="Only the rows of these days count. For other days, type the first and the last: "
        "2024-01-15 to 2024-04-14.",
        **kwargs,
    )


def render_rfm_example(example: RfmExample, rows_container: DeltaGenerator, text_container: DeltaGenerator) -> None:
    """Render one customer's transactions and the aggregates computed from them."""
    customer = escape_markdown(truncate_text(example.customer))
    with rows_container.container(gap="xsmall"):
        st.caption(f"For example, the lines of {customer}")
        st.dataframe(example.lines, hide_index=True, row_height=24, height="content")
    sentences = (
        f"**{name}: {escape_markdown(value)}**, {escape_markdown(derivation)}."
        for name, (value, derivation) in example.aggregates.items()
    )
    text_container.markdown(f"For {customer}, {' '.join(sentences)}")
