"""Side-by-side results for K = 2 to 8, fitted on request, with a button to apply each K."""

from dataclasses import replace
from functools import partial
from importlib.resources import files

import streamlit as st

from robustkm.analysis.k_sweep import (
    PREVIEW_K_VALUES,
    KPreview,
    adopt_preview_settings,
    change_k,
    compute_k_preview,
    match_preview_colours,
)
from robustkm.analysis.run import Run
from robustkm.analysis.validation import ValidationResult
from robustkm.dashboard import state
from robustkm.data.table import Table
from robustkm.settings import Settings
from robustkm.views.charts.k_sweep import KSweepHtml, describe_k_sweep, render_k_sweep
from robustkm.views.markup import render_tag

_CSS = files(__package__).joinpath("k_sweep.css").read_text(encoding="utf-8")


def render_k_sweep_section(run: Run, validation: ValidationResult, auto_k: int) -> None:
    """Render the K sweep, or the button that requests it.

    The sweep stays open while only K or names change, because its fits remain valid.
    """
    settings, view_state = change_k(run.settings, "auto").reset_display_fields(), state.get_view_state()
    request = run.table.digest, settings.compute_fit_key()
    if view_state.k_sweep_request != request:
        st.button(
            f"Compare {PREVIEW_K_VALUES[0]} to {PREVIEW_K_VALUES[-1]} groups side by side",
            key="compare-k",
            icon=":material/account_tree:",
            on_click=partial(setattr, view_state, "k_sweep_request", request),
        )
        return
    placeholder, fitted_previews = st.empty(), []
    for index, k in enumerate(PREVIEW_K_VALUES):
        if k == run.fit.k:
            fitted_previews.append(KPreview(k, run, validation.stability))
            continue
        show_progress = partial(placeholder.progress, index / len(PREVIEW_K_VALUES), f"Making and checking {k} groups…")
        arguments = run.table, settings, k, k == auto_k
        fitted_previews.append(
            state.get_or_compute(_fit_k_preview, *arguments, max_entries=len(PREVIEW_K_VALUES), on_miss=show_progress)
        )
    previews, sweep_html = state.get_or_compute(
        _build_display_previews, fitted_previews, run, state.get_cluster_namings(), max_entries=1
    )
    placeholder.empty()
    _render_k_previews(previews, sweep_html, run.fit.k, auto_k)
    st.caption(describe_k_sweep(previews))


def _fit_k_preview(table: Table, settings: Settings, k: int, is_auto: bool) -> KPreview:
    features = state.get_features(table, settings.preparation)
    return compute_k_preview(table, features, settings, k, is_auto, state.stop_if_superseded)


def _build_display_previews(
    fitted_previews: list[KPreview], displayed_run: Run, namings: tuple[state.ClusterNaming, ...]
) -> tuple[list[KPreview], KSweepHtml]:
    """Return the previews with the colours and names that the pages would use, and their HTML."""

    def apply_names(run: Run) -> Run:
        return run.with_cluster_names(state.match_cluster_names(run, namings)).with_column_names(
            displayed_run.settings.column_names
        )

    previews = [
        replace(k_preview, run=apply_names(k_preview.run)) if k_preview.run else k_preview
        for k_preview in match_preview_colours(fitted_previews, displayed_run)
    ]
    return previews, render_k_sweep(previews)


def _render_k_previews(previews: list[KPreview], sweep_html: KSweepHtml, active_k: int, auto_k: int) -> None:
    st.html(f"<style>{_CSS}</style>")
    with st.container(key="each-k"):
        header_row = st.container(key="k-heads", horizontal=True, wrap=False)
        st.html(sweep_html.chart)
        cluster_row = st.container(key="k-lists", horizontal=True, wrap=False)
    for k_preview, stability_html, clusters_html in zip(
        previews, sweep_html.stability_badges, sweep_html.cluster_lists, strict=True
    ):
        k, is_active = k_preview.k, k_preview.k == active_k
        key = f"{k}-in-use" if is_active else k
        with header_row.container(key=f"k-head-{key}"):
            badge = [render_tag("small", "Auto")] if k == auto_k else []
            st.html(render_tag("div", f"{k} groups", *badge, class_="k-title") + stability_html)
            st.button(
                "✓ In use" if is_active else f"Use {k}",
                key=f"adopt-k-{k}",
                size="small",
                width="stretch",
                disabled=is_active or not k_preview.run,
                on_click=_apply_k_preview,
                args=(k_preview,),
            )
        cluster_row.container(key=f"k-list-{key}", height="stretch").html(clusters_html)


def _apply_k_preview(k_preview: KPreview) -> None:
    if run := k_preview.run:
        settings = adopt_preview_settings(state.get_settings(), run, k_preview.is_sampled)
        state.set_settings(settings, colour_reference=run)
