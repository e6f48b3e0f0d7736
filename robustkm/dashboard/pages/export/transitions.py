"""Cluster transitions between two periods, and the cluster statistics of each period."""

from collections.abc import Sequence
from functools import partial

import streamlit as st

from robustkm.dashboard import state
from robustkm.dashboard.components.widgets import render_choice_widget
from robustkm.dashboard.pages.export import common
from robustkm.dashboard.pages.export.download_button import render_download_button
from robustkm.persistence import AppliedModel
from robustkm.persistence.transitions import TRANSITION_KINDS, Transitions
from robustkm.views import transitions as view
from robustkm.views.cluster_table import CLUSTER_TABLE_CSS
from robustkm.views.export.reproduce import ExportFileNames
from robustkm.views.export.transitions import build_changed_rows_table, serialise_changed_rows, serialise_period_summary
from robustkm.views.formatting import escape_markdown
from robustkm.views.report.period import render_period_report

_MAX_LISTED_ROWS = 5000


def render_transitions(
    transitions: Transitions, file_names: ExportFileNames, key: str, colour_indices: Sequence[int]
) -> None:
    """Render the flow chart, the transition table, and the rows that moved, joined or left."""
    st.subheader(escape_markdown(view.describe_transition_counts(transitions)), anchor=False)
    st.markdown(escape_markdown(" ".join(view.describe_transition_details(transitions))))
    figure = view.build_sankey_figure(transitions, colour_indices)
    st.plotly_chart(figure, key=f"{key}-flow", config={"displayModeBar": False})
    st.html(f"<style>{CLUSTER_TABLE_CSS}</style>{view.render_transition_table(transitions, colour_indices)}")
    st.caption(view.TRANSITION_TABLE_NOTE)

    client_state, counts = state.get_client_state(), transitions.counts
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown("**Who they are**", width="content")
        kind_titles = {kind: f"{kind.capitalize()} ({counts[kind]:,})" for kind in TRANSITION_KINDS[1:]}
        kind = client_state.transition_kind
        kwargs = {"label_visibility": "collapsed", "horizontal": True, "width": "stretch"}
        render_choice_widget(
            "Who",
            f"{key}-who",
            kind_titles,
            kind,
            partial(setattr, client_state, "transition_kind"),
            st.radio,
            **kwargs,
        )
        build = partial(serialise_changed_rows, transitions)
        common.render_format_downloads(build, file_names, "movers", f"{key}-movers", width="content")
    rows = state.get_or_compute(build_changed_rows_table, transitions, max_entries=1)
    rows = rows[rows["movement"] == kind].drop(columns=["movement", "cluster_before", "cluster"])
    rows = rows.rename(columns={"group_name_before": "group before", "group_name": "group now"})
    if len(rows):
        display_rows = rows.head(_MAX_LISTED_ROWS).dropna(axis=1, how="all")
        if (aggregation := transitions.later.table.aggregation) and aggregation.row_spend is not None:
            display_rows = display_rows.round(2)  # to the cent, although unit prices may have more decimals
        st.dataframe(display_rows, hide_index=True, row_height=30, height=38 + 30 * min(len(rows), 7))
    truncation_note = f"The list stops at {_MAX_LISTED_ROWS:,}. " if len(rows) > _MAX_LISTED_ROWS else ""
    st.caption(f"{truncation_note}The file has all who moved, joined or left.")


def render_period_statistics(
    prediction: AppliedModel,
    transitions: Transitions | None,
    file_names: ExportFileNames,
    key: str,
    colour_indices: Sequence[int],
) -> None:
    """Render the cluster statistics of `prediction`, beside the earlier period's if given."""
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown(f"**The groups{', then → now' if transitions else ''}**", width="stretch")
        build = partial(serialise_period_summary, prediction, transitions)
        common.render_format_downloads(build, file_names, "summary", f"{key}-summary", width="content")
        build_report = partial(render_period_report, prediction, transitions, colour_indices)
        render_download_button(
            "Report", f"{key}-report", file_names.build_name("report", "html"), build_report, width="content"
        )
    table = state.get_or_compute(
        view.render_statistics_table,
        prediction,
        transitions.earlier if transitions else None,
        colour_indices,
        max_entries=2,
    )
    st.html(f"<style>{CLUSTER_TABLE_CSS}</style>{table}")
    st.caption(view.STATISTICS_TABLE_NOTE)
