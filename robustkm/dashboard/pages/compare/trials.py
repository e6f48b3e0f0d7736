"""Selection of the methods to compare, and their cached fits."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

import streamlit as st

from robustkm.analysis.comparison import (
    ComparisonSample,
    MethodCandidate,
    MethodTrial,
    align_trials,
    get_settings_with_control,
)
from robustkm.dashboard import state
from robustkm.dashboard.components.widgets import render_bound_widget
from robustkm.dashboard.pages.compare.layout import MAX_PANELS_PER_ROW
from robustkm.settings import Settings

_MAX_CACHED_TRIALS = 48
_EMPTY_SELECTION = "none"  # URL parameter value for an empty selection


def get_comparison_sample() -> ComparisonSample:
    """Return the cached sample of the displayed table on which methods are compared."""
    table, start_rows = state.get_displayed_table(), state.get_settings().start_rows
    return state.get_or_compute(
        ComparisonSample.from_features, table, state.get_features(table), start_rows, max_entries=2
    )


def get_comparison_settings() -> Settings:
    """Return the settings with an automatic K resolved, so that all methods use the same K."""
    settings = replace(state.get_settings(), group_names=())
    if settings.k == "auto":
        table = state.get_displayed_table()
        k_selection_settings = get_settings_with_control(state.get_features(table), settings, "k") or settings
        with suppress(Exception):  # the active method's panel reports the error
            return replace(settings, k=state.get_or_fit_run(table, k_selection_settings).fit.k)
    return settings


def select_methods(
    label: str, candidates: dict[str, MethodCandidate], default_keys: list[str]
) -> list[MethodCandidate]:
    """Return the selected `candidates`, rendering a multiselect if they exceed one row of panels.

    The selection is stored in the URL, so it persists across pages and data sets.
    """
    if len(candidates) <= MAX_PANELS_PER_ROW:
        return [candidates[key] for key in default_keys]
    param_name = label.lower()
    param_value = state.get_page_query_params().get(param_name, "")
    valid_keys = [key for key in dict.fromkeys(param_value.split(",")) if key in candidates]
    keys = valid_keys if valid_keys or param_value == _EMPTY_SELECTION else default_keys
    render_bound_widget(
        st.multiselect,
        f"{label} to compare",
        f"compare-{param_name}",
        keys,
        lambda selected_keys: state.get_page_query_params().update(
            {param_name: ",".join(selected_keys) or _EMPTY_SELECTION}
        ),
        options=list(candidates),
        format_func=lambda key: candidates[key].title,
        placeholder=f"Choose the {param_name} to compare",
        label_visibility="collapsed",
    )
    return [candidates[key] for key in keys]


def map_with_progress[T](candidates: Sequence[MethodCandidate], function: Callable[[MethodCandidate], T]) -> list[T]:
    """Return the cached result of `function` for each candidate, showing progress on a cache miss."""
    progress_bar, results = st.empty(), []
    for index, candidate in enumerate(candidates):
        text = f"Trying {candidate.title}: {index + 1} of {len(candidates)}"
        show_progress = partial(progress_bar.progress, index / len(candidates), text)
        results.append(state.get_or_compute(function, candidate, max_entries=_MAX_CACHED_TRIALS, on_miss=show_progress))
    progress_bar.empty()
    return results


def run_trials(sample: ComparisonSample, candidates: Sequence[MethodCandidate]) -> list[MethodTrial]:
    """Fit each of `candidates` on `sample`, matching cluster colours to the other pages.

    If `sample` is a subset, the last run is reused: a large table is not fitted only for colours.
    """
    trials, displayed_run = map_with_progress(candidates, sample.run_trial), None
    if sample.is_sampled:
        displayed_run = state.get_last_displayed_run()
    else:
        with suppress(Exception):  # the active method's panel reports the error
            displayed_run = state.get_displayed_run()
            state.record_displayed_run(displayed_run)
    return state.get_or_compute(align_trials, trials, displayed_run)
