"""The caption of each view of the player, in original units."""

from collections.abc import Sequence

import numpy as np

from robustkm.analysis.run import Run
from robustkm.engine.postprocessing import get_dropped_error_rows
from robustkm.engine.prefilter import LIKELY_ERROR_RULE, PREFILTER_RULE
from robustkm.engine.problem import MANUAL_EXCLUSION_RULE
from robustkm.engine.replay import StepState
from robustkm.engine.solver import EXPLICIT_INIT_KEYS
from robustkm.fit import Fit, PrefilterModel, Step
from robustkm.initialisers import INITIALISERS
from robustkm.utils.arrays import EMPTY_INDICES, BoolArray, IntArray
from robustkm.utils.text import format_count, format_list
from robustkm.views.formatting import format_distinct_pair, format_feature_value, format_number, truncate_text
from robustkm.views.suspect_text import describe_suspect_cell

_STOP_TEMPLATES = {
    "converged": "Settled after {}",
    "cycle": "Stopped after {}, as the centres had begun to go round in a cycle",
    "step limit": "Stopped at the step limit, after {}, with the centres still moving",
}
SPHERICAL_PHASE_CAPTION = "So far all groups have had the same upright shape. Next, shapes are fitted."


def describe_data(run: Run) -> str:
    return f"{format_count(len(run.fit.labels), 'row')}, not yet grouped."


def describe_dropped_errors(run: Run) -> str:
    """Count the rows that were dropped for a likely error, and describe the highest-scoring cell among them."""
    rows, suspects = get_dropped_error_rows(run.fit), run.features.suspects
    if not (suspects and len(rows)):
        return "The screen drops no row for a likely error."
    entries = suspects.find_top_entries(run.features.rows[rows])
    example = describe_suspect_cell(
        suspects, int(entries.min()), lambda name: truncate_text(run.get_column_label(name))
    )
    return (
        f"The screen drops {format_count(len(rows), 'row')} with a likely error{', such as' if len(rows) > 1 else ','} "
        f"{_format_row_name(run, rows[entries.argmin()])}: {example}"
    )


def describe_coarse_clusters(run: Run, prefilter: PrefilterModel) -> str:
    clusters_text = format_count(len(prefilter.centres), "rough group")
    if len(get_dropped_error_rows(run.fit)):
        return f"Next the screen looks for far rows. It sketches {clusters_text} of the rows that are left."
    return f"The screen looks for far rows. It sketches {clusters_text}, with every row still in."


def describe_prefilter_limits(prefilter: PrefilterModel, is_drawn: bool) -> str:
    text = "Each rough group gets a limit: how far out one of its rows may lie."
    if not is_drawn:
        return f"{text} The limits do not cover these axes, so they are not drawn."
    if (column_count := len(prefilter.columns)) > 2:
        return f"{text} It spans {column_count} columns, so a row inside an outline may still be beyond it."
    return text


def describe_dropped_rows(run: Run) -> str:
    """Describe `run.fit.dropped`. With a pre-filter model, an earlier view has described the likely errors."""
    sentences, has_errors = [], len(get_dropped_error_rows(run.fit)) > 0
    for evidence in (candidate for candidate in run.fit.dropped if len(candidate.rows)):
        rows_text = format_count(len(evidence.rows), "row")
        if evidence.rule == MANUAL_EXCLUSION_RULE:
            sentences.append(f"You excluded {rows_text}.")
        elif evidence.rule == LIKELY_ERROR_RULE:
            if not run.fit.prefilter:
                sentences.append(describe_dropped_errors(run))
        elif evidence.rule == PREFILTER_RULE:
            rows_text = format_count(len(evidence.rows), "more row" if has_errors else "row")
            most_extreme = evidence.measurements.argmax()
            row, column_index = evidence.rows[most_extreme], evidence.columns[most_extreme]
            sentences.append(
                f"The screen drops {rows_text} beyond every limit, such as {_describe_cell(run, row, column_index)}."
            )
        else:
            sentences.append(f"Run once on the whole table, {evidence.rule} drops {rows_text}.")
    if sentences:
        return " ".join(sentences)
    if run.is_prefiltered:
        return f"The screen finds no {'other ' if has_errors else ''}row far from every group."
    return "Every row takes part, however far out it lies."


def describe_initialisation(run: Run) -> str:
    settings = run.settings
    if run.fit.before_overrides:
        return "The centres start where they ended before you kept or excluded any row."
    if run.previous_result:
        return "The centres start where the earlier answer had them."
    if settings.init in EXPLICIT_INIT_KEYS and "init" in run.algorithm.controls:
        return "The centres start where you chose."
    key = run.algorithm.resolve_init(settings)
    if "init" not in run.algorithm.controls or key not in INITIALISERS:
        return "The centres take their first places."
    method_text = ", ".join(filter(None, [INITIALISERS[key].title, run.algorithm.init_refinement]))
    k_text = f"K = {run.fit.k} was chosen automatically. " if run.fit.k_selection else ""
    return f"{k_text}The centres start on {format_count(run.fit.k, 'row')}. Start: {method_text}."


def describe_assignment(run: Run, step_index: int, plotted_rows: IntArray, snapshot: StepState) -> str:
    """Describe how the assignment in step `step_index` differs from the previous step."""
    step = run.fit.steps[step_index]
    previous_step = run.fit.steps[step_index - 1] if step_index else None
    if previous_step is None:
        subject = "Each row" if run.fit.sample_indices is None else f"Each of {step.sizes.sum():,} sampled rows"
        target = "the group whose shape fits it best" if step.metric.mixture else "its nearest centre"
        sentences = [f"{subject} joins {target}."]
    elif step.phase == "all rows":
        sentences = [f"Now all {step.sizes.sum():,} rows join {_describe_assignment_target(step)}."]
    else:
        verb = "change" if step.reassigned_count > 1 else "changes"
        rows_text = format_count(step.reassigned_count, "row") if step.reassigned_count else "No row"
        sentences = [_describe_metric_change(run, previous_step, step), f"{rows_text} {verb} group."]
    sentences.append(
        _describe_flag_changes(run, previous_step.outlier_rows if previous_step else EMPTY_INDICES, step.outlier_rows)
    )
    if step.cellwise_outlier_count:
        example = ""
        if snapshot.cellwise_outlier_mask.any() and not step.metric.mixture:
            row, column_index = np.argwhere(snapshot.cellwise_outlier_mask)[0].tolist()
            example = f", such as {_describe_cell(run, plotted_rows[row], column_index)}"
        verb = "is" if step.cellwise_outlier_count == 1 else "are"
        sentences.append(f"{format_count(step.cellwise_outlier_count, 'value')} {verb} set aside{example}.")
    return " ".join(filter(None, sentences))


def _describe_metric_change(run: Run, previous_step: Step, step: Step) -> str:
    if step.is_reinitialised:
        return "Shapes fit clearly better from another start, so the groups restart there."
    if not step.metric.mixture:
        has_same_weights = np.array_equal(step.metric.weights, previous_step.metric.weights)
        return "" if has_same_weights else _describe_reweighting(run, step)
    previous_mixture = previous_step.metric.mixture
    if previous_mixture and np.array_equal(previous_mixture.means, step.metric.mixture.means):
        return ""
    if _has_tied_covariance(step):
        return "One ellipse, shared by all groups, turns and stretches to fit the rows."
    if _has_tied_covariance(previous_step):
        return "Now each group gets an ellipse of its own."
    return "Each group's own ellipse turns and stretches to fit the rows."


def _has_tied_covariance(step: Step) -> bool:
    mixture = step.metric.mixture
    return not mixture or bool((mixture.covariances == mixture.covariances[0]).all())


def _describe_flag_changes(run: Run, previous_rows: IntArray, current_rows: IntArray) -> str:
    """Describe only the changes in the flagged rows, which are recomputed at every step."""
    added_count = len(np.setdiff1d(current_rows, previous_rows))
    cleared_count = len(np.setdiff1d(previous_rows, current_rows))
    changes = [f"{format_count(added_count, 'row')} newly flagged"] if added_count else []
    changes += [f"{format_count(cleared_count, 'row')} no longer flagged"] if cleared_count else []
    total_text = format_count(len(run.fit.dropped_rows) + len(current_rows), "outlier row")
    return f"{format_list(changes)}: {total_text} in all." if changes else ""


def describe_centre_update(run: Run, step: Step) -> str:
    if step.relocated_clusters:
        empty_centres = _format_centre_numbers(step.relocated_clusters)
        restart = "each restarts" if len(step.relocated_clusters) > 1 else "it restarts"
        return f"No row counts towards {empty_centres}, so {restart} inside the loosest group."
    shifts = np.abs(step.centres_after - step.centres_before) / step.metric.scale
    if shifts.max() < 1e-9:
        return "No centre moves."
    shifts[:, run.features.categorical] = shifts[:, run.features.categorical] > 0
    cluster = int((shifts**2 @ step.metric.weights).argmax())
    column_index = int(shifts[cluster].argmax())
    column = run.features.columns[column_index]
    before, after = format_distinct_pair(
        column, step.centres_before[cluster, column_index], step.centres_after[cluster, column_index]
    )
    has_exclusions = len(step.outlier_rows) or step.cellwise_outlier_count or len(run.fit.dropped_rows)
    target = "the middle of its rows" if column.categories else "the mean of its rows"
    target += ", on the log scale" if column.log_transform else ""
    return (
        f"Each centre moves to {target}{', leaving out what was flagged' if has_exclusions else ''}. "
        f"Centre {cluster + 1} goes farthest: {_format_column_name(run, column_index)} {before} → {after}."
    )


def describe_result(run: Run, distant_mask: BoolArray) -> str:
    """Describe the result, including any cluster that consists mostly of `distant_mask` rows."""
    fit, sizes = run.fit, run.cluster_sizes
    clusters_text = f"groups of {format_list([f'{size:,}' for size in sizes], max_items=6)} rows"
    if fit.k == 1 or fit.k > 6:
        clusters_text = format_count(fit.k, "group")
    if fit.steps and fit.stop_reason in _STOP_TEMPLATES:
        text = f"{_select_stop_template(fit).format(format_count(len(fit.steps), 'step'))}: {clusters_text}."
    else:
        text = f"Found {clusters_text}." + ("" if fit.steps else " It has no moving centres to replay.")
    distant_counts = np.bincount(fit.labels[distant_mask & ~fit.outlier_mask & (fit.labels >= 0)], minlength=fit.k)
    if captured := np.flatnonzero(distant_counts > sizes / 2).tolist():
        text += f" Outliers have captured {_format_centre_numbers(captured)}."
    if not run.is_robust or (captured and not fit.outlier_mask.any()):
        return text
    outlier_count, cellwise_outlier_count = int(fit.outlier_mask.sum()), fit.cellwise_outlier_count
    prefix = "In all" if captured or (fit.labels < 0).any() else "Among them"
    outlier_text = f"{prefix}, {format_count(outlier_count, 'outlier row')}" if outlier_count else "No outlier rows"
    if cellwise_outlier_count:
        outlier_text += f"; {format_count(cellwise_outlier_count, 'value')} set aside"
    return f"{text} {outlier_text}."


def _select_stop_template(fit: Fit) -> str:
    """Return the stop reason's template; it says "Settled" only if the last step changed nothing."""
    last_step = fit.steps[-1]
    if fit.stop_reason != "converged":
        return _STOP_TEMPLATES[fit.stop_reason]
    if not last_step.reassigned_count and np.array_equal(last_step.centres_before, last_step.centres_after):
        return _STOP_TEMPLATES["converged"]
    if last_step.metric.mixture and last_step.phase != "all rows":
        return "Finished after {}, as the shapes have stopped improving"
    return "Finished after {}"


def _describe_assignment_target(step: Step) -> str:
    return "the group whose shape fits them best" if step.metric.mixture else "their nearest centre"


def _format_centre_numbers(clusters: Sequence[int]) -> str:
    numbers_text = format_list([str(cluster + 1) for cluster in clusters], max_items=5)
    return f"centre{'s' if len(clusters) > 1 else ''} {numbers_text}"


def _format_column_name(run: Run, column_index: int) -> str:
    return truncate_text(run.get_column_label(run.features.names[column_index]))


def _describe_reweighting(run: Run, step: Step) -> str:
    weights = step.metric.weights
    return (
        f"The groups are tightest in {_format_column_name(run, int(weights.argmax()))}, "
        f"so it now counts {format_number(weights.max(), 3)} times."
    )


def _describe_cell(run: Run, row: int, column_index: int) -> str:
    column = run.features.columns[column_index]
    value = format_feature_value(column, run.features.values[row, column_index], 7)
    return f"{_format_column_name(run, column_index)} = {value} in {_format_row_name(run, row)}"


def _format_row_name(run: Run, row: int) -> str:
    (name,) = run.get_row_names(np.array([row]))
    return f"{'row ' if name.isdigit() else ''}{truncate_text(name)}"
