"""Groups page: cluster profiles and their validation."""

import streamlit as st

from robustkm.dashboard import state
from robustkm.dashboard.components.navigation import ensure_shell
from robustkm.dashboard.components.panels import render_change_effect
from robustkm.dashboard.components.suggestions import render_preprocessing_summary
from robustkm.dashboard.pages.groups.cards import render_card_rules, render_map_and_cards
from robustkm.dashboard.pages.groups.details import render_boxplots, render_feature_importance, render_label_agreement
from robustkm.dashboard.pages.groups.members import render_members
from robustkm.dashboard.pages.groups.summary_table import load_page_style, render_summary_table
from robustkm.dashboard.pages.groups.validation import render_k_advice, render_verdict, validate_with_progress

ensure_shell()
load_page_style()
header = st.container(horizontal=True, vertical_alignment="center")
header.title("Your groups", anchor=False)
with header.container(width="content"):  # a spinner here does not shift the layout
    run = state.get_displayed_run()
    state.record_displayed_run(run)
# A single container, so that later elements and the scroll position are stable when K changes.
with st.container(key="above-k"):
    render_change_effect(run)
    verdict_container = st.container(key="verdict", border=True)
    card_containers = render_map_and_cards(run)
    render_preprocessing_summary(run)
    render_feature_importance(run)
    render_summary_table(run)
    with st.container(key="members"):
        render_members(run)
    render_boxplots(run)
    render_label_agreement(run)
st.subheader("How many groups?", anchor="how-many-groups")
k_advice_container = st.container(key="k-help")

render_card_rules(run, card_containers)
with verdict_container:
    render_verdict(run, validation := validate_with_progress(run))
with k_advice_container:
    render_k_advice(run, validation, header=header)
