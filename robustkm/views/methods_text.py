"""The methods paragraph: the procedure, its settings, and which methods are reconstructions."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from robustkm.algorithms import resolve_algorithm_options
from robustkm.analysis.run import Run
from robustkm.detectors import DETECTORS
from robustkm.detectors.detector import FenceDetector
from robustkm.distances import DISTANCES
from robustkm.distances.pairwise import find_nearest_centres
from robustkm.engine.postprocessing import get_dropped_error_rows
from robustkm.engine.prefilter import PREFILTER_RULES
from robustkm.initialisers import INITIALISERS
from robustkm.registry import Method
from robustkm.utils.text import format_count, format_list
from robustkm.views.formatting import format_number

_SCALING_SENTENCES = {
    "standard": "Number columns were scaled by their standard deviation.",
    "robust": "Number columns were scaled by their interquartile range.",
    "range": "Number columns were scaled by their range.",
    None: "The columns were not scaled.",
}
_STOP_PHRASES = {
    "converged": "converged after",
    "cycle": "began to repeat itself, and was stopped, after",
    "step limit": "reached its step limit after",
    "finished": "finished after",
}
_MAX_LISTED_ITEMS = 12


def describe_methods(run: Run) -> str:
    """Return the methods paragraph for the report and the slides."""
    parts = (
        *_describe_data(run),
        *_describe_outlier_handling(run),
        *_describe_distance(run),
        *_describe_mixture(run),
        *_describe_initialisation(run),
    )
    return " ".join([*parts, f"The random seed was {run.settings.seed}."])


def count_prefiltered_rows(run: Run) -> int:
    """Return the number of rows that the pre-filter dropped."""
    return sum(len(evidence.rows) for evidence in run.fit.dropped if evidence.rule in PREFILTER_RULES)


def _describe_data(run: Run) -> Iterator[str]:
    features, settings, algorithm = run.features, run.settings, run.algorithm
    options = resolve_algorithm_options(algorithm, settings.algorithm, settings.algorithm_options)
    k_text = f", with K = {run.fit.k}" if "k" in algorithm.controls else ""
    k_text += ", chosen automatically" if run.fit.k_selection is not None else ""
    yield (
        f"The {format_count(len(features.rows), 'row')} were grouped by "
        f"{format_list(map(run.get_column_label, features.names), max_items=_MAX_LISTED_ITEMS)} in robustkm{k_text}."
    )
    if corrected_count := sum(correction.is_change for correction in run.table.unaggregated.corrections):
        yield f"The user had corrected {format_count(corrected_count, 'cell')}."
    if run.table.aggregation:
        yield run.table.aggregation.description
    yield from _describe_method("The algorithm", algorithm, options)
    if log_column_names := [run.get_column_label(column.name) for column in features.columns if column.log_transform]:
        yield f"A log scale was used for {format_list(log_column_names, max_items=_MAX_LISTED_ITEMS)}."
    if incomplete_count := len(features.incomplete_rows):
        yield f"{format_count(incomplete_count, 'row')} had gaps. Each was placed by the values that it has."
    if not features.categorical.all():
        yield _SCALING_SENTENCES[settings.scale]


def _describe_outlier_handling(run: Run) -> Iterator[str]:
    settings, controls = run.settings, run.algorithm.controls
    if "outlier" in controls and settings.outlier is None:
        yield "No outlier method was used."
    elif "outlier" in controls and settings.outlier:
        if "screen" in controls and settings.screen:
            yield from _describe_prefilter(run)
        elif "screen" in controls:
            yield "The screen for likely errors and far rows was off."
        detector = DETECTORS[settings.outlier]
        yield from _describe_method("The outlier method", detector, settings.outlier_options)
        if run.fit.steps and (run.fit.flagged or run.fit.cellwise_outliers):
            yield "It was applied inside each group at each step."
        if run.fit.fences and isinstance(detector, FenceDetector) and detector.corrects_outer_fences:
            yield "Its outer fences were widened to allow for small groups, many columns and ties."
    if settings.keep_rows or settings.exclude_rows:
        kept_count, excluded_count = len(settings.keep_rows), len(settings.exclude_rows)
        yield f"By the user's choice, {format_count(kept_count, 'row')} stayed in and {excluded_count} stayed out."


def _describe_prefilter(run: Run) -> Iterator[str]:
    error_count = len(get_dropped_error_rows(run.fit))
    far_count = count_prefiltered_rows(run) - error_count
    far_text = format_count(far_count, "row") if far_count else "none"
    if not error_count:
        yield f"A screen for rows far from every group first took out {far_text}."
        return
    yield f"A screen first took out {format_count(error_count, 'row')} in which a cell was a likely error."
    yield f"Of the rest, it took out {far_text} for lying far from every group."
    if run.fit.by_nearest_centre and len(run.features.columns) > 1:
        yield "A row with a likely error was grouped by its other values."


def _describe_distance(run: Run) -> Iterator[str]:
    settings, controls = run.settings, run.algorithm.controls
    if "distance" in controls and settings.distance != "weights":
        yield from _describe_method("The distance", DISTANCES[settings.distance], {})
    elif "distance" in controls and any(run.fit.metric.term_weights[1:]):
        term_weights_text = format_list(map(format_number, settings.distance_weights))
        yield (
            f"The distance mixed Euclidean, cosine and correlation terms with weights {term_weights_text}, "
            f"taking angles on {settings.angle_basis} values."
        )
    elif "distance" in controls:
        yield f"The distance was {'at first ' if run.fit.metric.mixture else ''}Euclidean."
    column_weights = run.fit.metric.weights
    if "column weights" in controls and (column_weights != 1).any():
        weighting_text = "set by hand" if settings.column_weighting == "manual" else "adapted to the groups"
        pairs = zip(map(run.get_column_label, run.features.names), column_weights, strict=True)
        weights_text = format_list(
            (f"{name} {format_number(weight, 2)}" for name, weight in pairs), max_items=_MAX_LISTED_ITEMS
        )
        yield f"Column weights were {weighting_text}: {weights_text}."


def _describe_initialisation(run: Run) -> Iterator[str]:
    settings, algorithm, fit = run.settings, run.algorithm, run.fit.before_overrides or run.fit
    if run.previous_result:
        yield "It continued an earlier answer, from that one's centres."
    elif "init" in algorithm.controls:
        if initialiser := INITIALISERS.get(init := algorithm.resolve_init(settings)):
            yield from _describe_method("The start", initialiser, {})
            if (n_init := initialiser.resolve_n_init(settings.n_init)) > 1:
                yield f"The best of {n_init} such starts was kept."
        else:
            yield f"It started from {init} that the user chose."
    if any(step.is_reinitialised for step in fit.steps):
        yield "The shapes grew from another start, as that one fitted the rows clearly better."
    if fit.steps:
        yield f"The run {_STOP_PHRASES[fit.stop_reason]} {format_count(len(fit.steps), 'step')}."
    if run.fit.before_overrides:
        yield "It was then continued with the user's rows kept and excluded."


def _describe_mixture(run: Run) -> Iterator[str]:
    metric = run.fit.metric
    if metric.mixture:
        yield (
            "Once the round groups had settled, their shapes were learned as a mixture of "
            f"Student-t distributions ({metric.mixture.degrees_of_freedom:g} degrees of freedom), "
            "and each row went to its likeliest group. The centres are trimmed means."
        )
    elif "shapes" in run.algorithm.controls:
        yield "The groups were kept round."
    if _has_label_changed_by_trimming(run):
        yield "A row that one value put far from every group was grouped by its other values."


def _has_label_changed_by_trimming(run: Run) -> bool:
    """Return whether ignoring the most extreme value changed the label of an outlier row with no likely error."""
    fit, outlier_rows = run.fit, np.setdiff1d(np.flatnonzero(run.fit.outlier_mask), get_dropped_error_rows(run.fit))
    if fit.metric.cell_trim_threshold is None:
        return False
    untrimmed_metric = replace(fit.metric, cell_trim_threshold=None)
    untrimmed_labels = find_nearest_centres(untrimmed_metric, run.features.observed[outlier_rows], fit.centres)[0]
    return not np.array_equal(untrimmed_labels, fit.labels[outlier_rows])


def _describe_method(role: str, method: Method, given_options: Mapping[str, object]) -> Iterator[str]:
    options = [f"{name} = {str(value).lower()}" for name, value in method.resolve_options(given_options).items()]
    options_text = f", with {format_list(options, max_items=_MAX_LISTED_ITEMS)}" if options else ""
    yield f"{role} was {method.title}{options_text} [{method.source}]."
    if method.reconstruction:
        yield f"In robustkm it is a reconstruction, not the authors' code. {method.reconstruction}"
