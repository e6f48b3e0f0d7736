"""The cluster summary table, its outlier toggle and the editor for column display names."""

from functools import partial
from importlib.resources import files

import pandas as pd
import streamlit as st

from robustkm.analysis.cluster_summary import ClusterSummary, build_cluster_summary, get_summary_columns
from robustkm.analysis.run import Run
from robustkm.dashboard import state
from robustkm.dashboard.components.widgets import render_bound_widget
from robustkm.utils.text import format_count
from robustkm.views.cluster_table import (
    CLUSTER_TABLE_CSS,
    describe_cluster_table,
    render_cluster_table,
    select_top_columns,
)
from robustkm.views.formatting import escape_markdown

_PAGE_CSS = files(__package__).joinpath("page.css").read_text(encoding="utf-8")
_COLLAPSED_COLUMN_COUNT = 8


def load_page_style() -> None:
    """Load the CSS of the Groups page and of the summary table."""
    st.html(f"<style>{CLUSTER_TABLE_CSS}{_PAGE_CSS}</style>")


def should_include_outliers() -> bool:
    """Return whether cluster summaries include the outlier rows."""
    return state.get_settings().summarise_outliers


def get_cached_summary(run: Run, include_outliers: bool = True) -> ClusterSummary:
    """Return the cached cluster summary table of `run`."""
    return state.get_or_compute(
        build_cluster_summary, state.get_unnamed_run(run), include_outliers, spinner_text="Summing up…"
    )


def render_summary_table(run: Run) -> None:
    """Render the cluster summary table and its controls."""
    table, view_state = get_cached_summary(run, should_include_outliers()), state.get_view_state()
    with st.container(horizontal=True, vertical_alignment="center"):
        st.subheader("The groups in figures", anchor=False)
        if outlier_count := int(run.fit.outlier_mask.sum()):
            render_bound_widget(
                st.toggle,
                f"Leave out {format_count(outlier_count, 'outlier row')}",
                "without-outliers",
                not should_include_outliers(),
                lambda exclude_outliers: state.update_settings(summarise_outliers=not exclude_outliers),
                help="Here, on the cards, in the report and in the workbook.",
            )
        names_popover = st.popover("Column names", key="column-names", on_change="rerun")
    if names_popover.open:
        with names_popover:
            _render_column_name_editor(run)
    is_collapsible = len(table.columns) > _COLLAPSED_COLUMN_COUNT + 2
    show_all_columns = not is_collapsible or view_state.show_all_columns
    html, note = state.get_or_compute(_build_table_and_note, run, should_include_outliers(), show_all_columns)
    st.html(html)
    with st.container(horizontal=True, vertical_alignment="center"):
        st.caption(escape_markdown(note))
        if is_collapsible:
            st.button(
                "Show fewer columns" if show_all_columns else f"Show all {len(table.columns)} columns",
                key="all-columns",
                on_click=partial(setattr, view_state, "show_all_columns", not show_all_columns),
            )


def _build_table_and_note(run: Run, include_outliers: bool, show_all_columns: bool) -> tuple[str, str]:
    table = get_cached_summary(run, include_outliers)
    columns = table.columns if show_all_columns else select_top_columns(table, _COLLAPSED_COLUMN_COUNT)
    return render_cluster_table(run, table, columns), describe_cluster_table(table, columns)


def _render_column_name_editor(run: Run) -> None:
    """Render the editor for display names. A cleared name reverts to the column name."""
    column_names = list(get_summary_columns(run))
    display_names = [run.get_column_label(column_name) for column_name in column_names]
    key = f"column-names-{hash(tuple(display_names))}"  # each change creates an editor with no edits

    def save_display_names() -> None:
        names = dict(state.get_settings().column_names)
        for row_index, edit in state.get_widget_value(key)["edited_rows"].items():
            names[column_names[int(row_index)]] = (edit["Shown as"] or "").strip()
        state.update_settings(column_names={column_name: name for column_name, name in names.items() if name})

    st.caption("Short names for tables, charts and the report. Exported rows keep your headings.")
    st.data_editor(
        pd.DataFrame({"Column": column_names, "Shown as": display_names}),
        key=key,
        on_change=save_display_names,
        disabled=["Column"],
        hide_index=True,
        width=520,
        column_config=dict.fromkeys(["Column", "Shown as"], st.column_config.Column(width=250)),
    )
