"""The cluster map, and the cards on which clusters are described and renamed."""

from functools import partial

import numpy as np
import streamlit as st
from markupsafe import Markup
from streamlit.delta_generator import DeltaGenerator

from robustkm.analysis.cluster_summary import sort_rows_by_typicality
from robustkm.analysis.outcome import OutcomeSummary, summarise_outcomes
from robustkm.analysis.rules import fit_rule_set
from robustkm.analysis.run import Run
from robustkm.dashboard import state
from robustkm.dashboard.components.panels import EncodedFigure, render_chart
from robustkm.dashboard.components.widgets import render_bound_widget
from robustkm.dashboard.pages.groups.members import get_highlighted_row
from robustkm.dashboard.pages.groups.summary_table import get_cached_summary, should_include_outliers
from robustkm.errors import InputError
from robustkm.utils.text import format_count
from robustkm.views.charts.cluster_map import build_cluster_map
from robustkm.views.cluster_cards import build_cluster_cards
from robustkm.views.cluster_members import format_row_list
from robustkm.views.formatting import escape_markdown
from robustkm.views.markup import render_tag
from robustkm.views.outcome_text import describe_outcome, format_outcome_estimates, format_outcome_title
from robustkm.views.palette import get_cluster_colours
from robustkm.views.rule_text import NO_ACCURATE_RULE_NOTE, describe_cluster_rule

_MAP_HEIGHTS = {2: 460, 3: 620}  # keyed by the number of cards beside the map
_TYPICAL_ROW_COUNT = 3


def render_map_and_cards(run: Run) -> list[DeltaGenerator]:
    """Render the map and one card per cluster.

    Return the card containers, so that the slower rules can be added after the rest of the page.
    """
    card_bodies = state.get_or_compute(_build_card_bodies, run, should_include_outliers())
    colours = get_cluster_colours(run)
    css_rules = (
        f".st-key-card-{cluster} {{ --group: {colours[cluster]}; --number: '{cluster + 1}'; }}"
        for cluster in range(run.fit.k)
    )
    st.html(f"<style>{' '.join(css_rules)}</style>")
    for outcome in state.get_or_compute(summarise_outcomes, state.get_unnamed_run(run)):
        st.markdown(f"**Outcome.** {escape_markdown(describe_outcome(run, outcome))}")
    side_card_count = 3 if len(card_bodies) % 2 else 2  # leaves an even number of cards below
    left, right = st.columns(2, gap="medium")
    with left:
        height = _MAP_HEIGHTS.get(min(side_card_count, len(card_bodies)), 400)
        figure, note = state.get_or_compute(_build_encoded_map, run, height, get_highlighted_row(run))
        render_chart(figure, "map")
        st.caption(escape_markdown(note))
    with right:
        containers = [_render_card(run, cluster, body) for cluster, body in enumerate(card_bodies[:side_card_count])]
    for start in range(side_card_count, len(card_bodies), 2):
        pair = zip(st.columns(2, gap="medium"), range(start, len(card_bodies)), strict=False)
        for column, cluster in pair:
            with column:
                containers.append(_render_card(run, cluster, card_bodies[cluster]))
    return containers


def render_card_rules(run: Run, containers: list[DeltaGenerator]) -> None:
    """Append each cluster's rule to its card in `containers`."""
    for container, text in zip(containers, state.get_or_compute(_describe_cluster_rules, run), strict=False):
        container.html(render_tag("p", render_tag("b", "Rule: "), text, class_="rule"))


def _describe_cluster_rules(run: Run) -> list[str]:
    if not (rules := fit_rule_set(run)):
        return []
    return [
        describe_cluster_rule(run, rules, cluster, is_full_length=False) if rules.is_accurate else NO_ACCURATE_RULE_NOTE
        for cluster in range(run.fit.k)
    ]


def _build_encoded_map(run: Run, height: int, highlighted_row: int | None) -> tuple[EncodedFigure, str]:
    figure, note = build_cluster_map(run, height, highlighted_row)
    return EncodedFigure(figure), note


def _render_card(run: Run, cluster: int, body: Markup) -> DeltaGenerator:
    with (card := st.container(border=True, height="stretch", key=f"card-{cluster}")):
        render_bound_widget(
            st.text_input,
            f"Name of group {cluster + 1}",
            f"name-{cluster}",
            run.names[cluster],
            partial(_rename_cluster, cluster),
            label_visibility="collapsed",
            placeholder="Leave empty for the suggested name",
        )
        if error_message := state.get_view_state().rename_errors.pop(cluster, ""):
            st.warning(escape_markdown(error_message))
        st.html(body)
    return card


def _build_card_bodies(run: Run, include_outliers: bool) -> list[Markup]:
    """Return the HTML below the name on each cluster's card."""
    order, fit, bodies = state.get_or_compute(sort_rows_by_typicality, state.get_unnamed_run(run)), run.fit, []
    labels, outcomes = fit.inlier_labels[order], state.get_or_compute(summarise_outcomes, state.get_unnamed_run(run))
    for card in build_cluster_cards(run, get_cached_summary(run, include_outliers)):
        size = [render_tag("b", card.size)]
        if outlier_count := np.count_nonzero(fit.labels[fit.outlier_mask] == card.cluster):
            preposition = "with" if include_outliers else "without"
            size.append(render_tag("span", f" {preposition} {format_count(int(outlier_count), 'outlier')}"))
        notes = ["No column sets this group apart."] if not card.statistics and fit.k > 1 else []
        if len(typical_rows := order[labels == card.cluster][:_TYPICAL_ROW_COUNT]):
            notes.append(f"Typical: {format_row_list(run, typical_rows)}")
        lines = [_build_outcome_html(run, outcome, card.cluster) for outcome in outcomes]
        bodies.append(render_tag("div", *lines, card.render_table(*size), *(render_tag("p", note) for note in notes)))
    return bodies


def _build_outcome_html(run: Run, outcome: OutcomeSummary, cluster: int) -> Markup:
    texts = format_outcome_estimates(run, outcome)
    estimate, interval = texts[cluster]
    details = (f"95% interval {interval}; " if interval else "") + f"all rows {texts[-1][0]}"
    title = f"{format_outcome_title(run, outcome)}: "
    return render_tag(
        "div", title, render_tag("b", estimate), " ", render_tag("span", f"({details})"), class_="outcome"
    )


def _rename_cluster(cluster: int, name: str) -> None:
    try:
        state.rename_cluster(cluster, name)
    except InputError as error:
        state.get_view_state().rename_errors[cluster] = str(error)
