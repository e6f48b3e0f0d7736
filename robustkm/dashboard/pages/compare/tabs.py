"""The three tabs of the Compare page: algorithms, outlier detectors and initialisers."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from robustkm.algorithms import ALGORITHMS, resolve_algorithm
from robustkm.analysis import comparison
from robustkm.analysis.comparison import (
    SEED_COUNT,
    ComparisonSample,
    MethodTrial,
    compute_outlier_jaccard,
    compute_pairwise_ari,
    get_successful_runs,
    run_initialiser_trials,
    run_reference_trial,
)
from robustkm.analysis.run import Run
from robustkm.dashboard import state
from robustkm.dashboard.components.panels import render_chart
from robustkm.dashboard.components.widgets import format_method_help, render_bound_widget
from robustkm.dashboard.pages.compare import layout
from robustkm.dashboard.pages.compare.layout import render_pairwise_table, render_score_table
from robustkm.dashboard.pages.compare.trials import (
    get_comparison_settings,
    map_with_progress,
    run_trials,
    select_methods,
)
from robustkm.detectors import DETECTORS
from robustkm.errors import InputError
from robustkm.initialisers import INITIALISERS
from robustkm.registry import Method
from robustkm.settings import Settings
from robustkm.views import comparison as comparison_views
from robustkm.views.charts.seeds import build_seed_chart
from robustkm.views.charts.small_multiples import build_clusters_panel, build_initial_centres_panel


def render_algorithms_tab(sample: ComparisonSample, toolbar: DeltaGenerator) -> None:
    """Render the comparison of algorithms on `sample`. The axis controls go in `toolbar`."""
    settings = get_comparison_settings()
    candidates = comparison.list_algorithm_candidates(sample.features, settings)
    active_key = resolve_algorithm(sample.features, settings.algorithm).key
    default_keys = comparison.get_initial_selection(candidates, active_key, comparison.DEFAULT_COMPARED_ALGORITHMS)
    trials = run_trials(sample, select_methods("Algorithms", candidates, default_keys))
    if runs := get_successful_runs(trials):
        pairwise_ari = state.get_or_compute(compute_pairwise_ari, list(runs.values()))
        table = state.get_or_compute(comparison_views.build_algorithm_scores, runs, pairwise_ari)
        single_algorithm_note = " No other algorithm takes categories alone, but you can compare its starts."
        message = comparison_views.describe_algorithm_comparison(table, pairwise_ari)
        layout.render_comparison_headline(sample, message + single_algorithm_note if len(candidates) == 1 else message)
    note = _render_trial_panels(trials, ALGORITHMS, comparison_views.describe_algorithm_run, toolbar)
    if not runs:
        return
    render_score_table(table)
    st.caption(
        f"{note} Every method is scored on the same rows, its outliers included, so discarding rows earns nothing."
    )
    render_pairwise_table("Agreement between each pair", list(runs), pairwise_ari)


def render_detectors_tab(sample: ComparisonSample, toolbar: DeltaGenerator) -> None:
    """Render the comparison of outlier detectors on `sample`. The axis controls go in `toolbar`."""
    active_settings = get_comparison_settings()
    settings = comparison.get_settings_with_control(sample.features, active_settings, "outlier")
    if settings is None:
        st.info("Outlier detectors measure numbers, and every column grouped by holds categories.")
        return
    candidates = comparison.list_detector_candidates(settings)
    default_keys = comparison.get_initial_selection(candidates, settings.outlier, comparison.DEFAULT_COMPARED_DETECTORS)
    trials = run_trials(sample, select_methods("Detectors", candidates, default_keys))
    algorithm_title = resolve_algorithm(sample.features, settings.algorithm).title
    label_suffix = "" if settings is active_settings else f" in {algorithm_title}"
    if runs := get_successful_runs(trials):
        layout.render_comparison_headline(sample, comparison_views.describe_detector_comparison(runs))
    note = _render_trial_panels(trials, DETECTORS, comparison_views.describe_detector_run, toolbar, label_suffix)
    if not runs:
        return
    pairwise_overlap = compute_outlier_jaccard(list(runs.values()))
    render_score_table(state.get_or_compute(comparison_views.build_detector_scores, runs, pairwise_overlap))
    substitution_note = ", as the algorithm in use takes no detector" if label_suffix else ""
    st.caption(f"{note} Each detector runs inside {algorithm_title}{substitution_note}.")
    if len(votes := state.get_or_compute(comparison_views.build_detector_votes, runs)):
        st.subheader("Which rows they agree on", anchor=False)
        st.dataframe(votes, hide_index=True)
    render_pairwise_table("Overlap between each pair", list(runs), pairwise_overlap)


def _render_trial_panels(
    trials: list[MethodTrial],
    registry: Mapping[str, Method],
    describe_run: Callable[[Run], str],
    toolbar: DeltaGenerator,
    label_suffix: str = "",
) -> str:
    """Render one panel per trial, and return the Markdown caption that the panels share."""
    if not trials:
        st.info("Choose two or more methods above to compare them.")
    runs = [trial.run for trial in trials]
    figures, note = layout.build_panel_figures(build_clusters_panel, runs, list(filter(None, runs)), toolbar)
    for container, trial, figure in zip(layout.create_panel_containers(len(trials)), trials, figures, strict=True):
        candidate, caption = trial.candidate, describe_run(trial.run) if trial.run else trial.error
        with container:
            layout.render_method_panel(
                candidate,
                format_method_help(registry[candidate.key]),
                figure,
                caption,
                candidate.settings,
                label_suffix,
            )
    return f"Crosses are outlier rows. {note}"


def render_initialisers_tab(sample: ComparisonSample, toolbar: DeltaGenerator) -> None:
    """Render the comparison of initialisers on `sample`. The axis controls go in `toolbar`."""
    features, active_settings = sample.features, get_comparison_settings()
    base_settings = comparison.get_settings_with_control(features, active_settings, "init") or active_settings
    candidates = comparison.list_initialiser_candidates(features, _select_trial_settings(sample, base_settings))
    trial = state.get_or_compute(run_reference_trial, sample, replace(active_settings, init="auto"))
    if not (reference := trial.run):
        raise InputError(trial.error)
    results = map_with_progress(list(candidates.values()), partial(run_initialiser_trials, sample, reference))
    successful_results = [result for result in results if not result.error]
    if successful_results:
        table = comparison_views.build_initialiser_scores(successful_results)
        layout.render_comparison_headline(sample, comparison_views.describe_initialiser_comparison(table))
    plotted_results = [None if result.error else result for result in results]
    build_panel_figure = partial(build_initial_centres_panel, reference=reference)
    figures, note = layout.build_panel_figures(build_panel_figure, plotted_results, [reference], toolbar)
    algorithm = resolve_algorithm(features, base_settings.algorithm)
    for container, result, figure in zip(layout.create_panel_containers(len(results)), results, figures, strict=True):
        candidate = result.candidate
        is_active = candidate.key == algorithm.resolve_init(base_settings)
        with container:
            layout.render_method_panel(
                candidate,
                format_method_help(INITIALISERS[candidate.key]),
                figure,
                result.error or comparison_views.describe_initialiser_result(result, reference),
                base_settings if is_active else replace(base_settings, init=candidate.key),
                "" if base_settings is active_settings else f" in {algorithm.title}",
            )
    if not successful_results:
        return
    render_score_table(table)
    st.caption(
        f"Rings are the starting centres of {SEED_COUNT} seeds, each run once with no restarts. "
        f"Crosses are the outlier rows that {reference.algorithm.title} finds; error is the sum of "
        f"squared distances from all other rows to their nearest centre. {note}"
    )
    render_chart(state.get_or_compute(build_seed_chart, successful_results), "spread-chart")


def _select_trial_settings(sample: ComparisonSample, base_settings: Settings) -> Settings:
    """Return the settings for the initialiser trials, rendering the outlier removal toggle.

    Removal is off by default, because it hides most differences between initialisers. The toggle is omitted for an
    algorithm to which it does not apply.
    """
    algorithm = resolve_algorithm(sample.features, base_settings.algorithm)
    settings_without_removal = comparison.disable_outlier_removal(sample.features, base_settings)
    is_same_algorithm = algorithm is resolve_algorithm(sample.features, settings_without_removal.algorithm)
    if is_same_algorithm and "outlier" not in algorithm.controls:  # it removes no outliers
        return base_settings
    if algorithm.init_refinement:  # its iterations do not begin at the initial centres
        return settings_without_removal
    is_removal_enabled = state.get_page_query_params().get("removal") == "on"
    render_bound_widget(
        st.toggle,
        f"Try them with outlier removal, in {algorithm.title}",
        "compare-removal",
        is_removal_enabled,
        lambda enabled: state.get_page_query_params().update(removal="on" if enabled else "off"),
        help="While this is off nothing is screened or flagged, so each start is on its own.",
    )
    return base_settings if is_removal_enabled else settings_without_removal
