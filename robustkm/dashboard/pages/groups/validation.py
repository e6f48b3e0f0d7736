"""The validation verdict and the advice on K, rendered last into reserved containers."""

from functools import partial

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from robustkm.algorithms import select_k_cached
from robustkm.analysis.run import Run
from robustkm.analysis.validation import ValidationResult, validate_run
from robustkm.dashboard import state
from robustkm.dashboard.components.sidebar.clusters import set_k
from robustkm.dashboard.pages.groups.k_sweep import render_k_sweep_section
from robustkm.engine.resampling import MAX_EVALUATION_ROWS
from robustkm.views.formatting import escape_markdown
from robustkm.views.k_selection_text import describe_k_selection
from robustkm.views.verdict import build_verdict

_TONE_ICONS = {"good": ":green[●]", "fair": ":orange[◆]", "poor": ":red[▲]", "neutral": ":gray[○]"}
_NON_CONVEX_CAVEAT = "{} finds groups of any shape, so judge by eye on Watch. If they were oval: "
_VERDICT_HELP = (
    "Any table can be cut into tidy pieces. So groups count as distinct only if few rows lie "
    "between them, and they are found again when the grouping is repeated on parts of the table. "
    "Otherwise they are segments. Ties, zeros and empty cells do not count as gaps. This is "
    f"measured on up to about {MAX_EVALUATION_ROWS:,} rows, without the outliers."
)


def render_verdict(run: Run, validation: ValidationResult) -> None:
    """Render the verdict's headline, recommendation and supporting points."""
    summary = build_verdict(run, validation)
    st.header(summary.headline, anchor=False, help=_VERDICT_HELP)
    st.markdown(escape_markdown(summary.next_step))
    for column, point in zip(st.columns((3, 4, 5), gap="medium"), summary.checks, strict=True):
        column.markdown(f"{_TONE_ICONS[point.tone]} **{point.title}**  \n{escape_markdown(point.text)}")


def render_k_advice(run: Run, validation: ValidationResult, header: DeltaGenerator) -> None:
    """Render the reason for K and the K sweep. A better K is also offered in `header`."""
    k_selection, assumes_convex_clusters = validation.k_choice, run.algorithm.assumes_convex_clusters
    suggested_k = (
        k_selection.best_k if k_selection and assumes_convex_clusters and k_selection.best_k != run.fit.k else None
    )
    with st.container(horizontal=True, vertical_alignment="center"):
        caveat = "" if assumes_convex_clusters or not k_selection else _NON_CONVEX_CAVEAT.format(run.algorithm.title)
        st.markdown(caveat + describe_k_selection(run, validation), width="stretch")
        if suggested_k:
            st.button(f"Use Auto: {suggested_k}", key="use-k", on_click=_use_auto_k)
    if suggested_k and k_selection and k_selection.is_separated:
        header.caption(f"{suggested_k} groups [fit best](#how-many-groups).", width="content")
        header.button(f"Use Auto: {suggested_k}", key="use-k-top", on_click=_use_auto_k)
    if k_selection and k_selection.candidate_ks:
        render_k_sweep_section(run, validation, k_selection.best_k)


def validate_with_progress(run: Run) -> ValidationResult:
    """Return the validation of `run`, showing progress only on a cache miss to avoid flicker."""
    placeholder, k_selector = st.empty(), partial(state.get_or_compute, select_k_cached)
    validation = state.get_or_compute(
        validate_run,
        state.get_unnamed_run(run),
        k_selector,
        max_entries=8,
        on_miss=lambda: placeholder.caption("Checking the groups…"),
    )
    placeholder.empty()
    return validation


def _use_auto_k() -> None:
    set_k("auto")
    state.update_settings(previous=None)
