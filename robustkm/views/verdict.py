"""The verdict on a clustering: a headline, a recommended next step and three checks."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from robustkm.analysis.run import Run
from robustkm.analysis.validation import (
    FAIRLY_STABLE_RETENTION,
    MIN_CHANGED_FRACTION,
    STABLE_RETENTION,
    BaselineComparison,
    Distinctness,
    Stability,
    ValidationResult,
)
from robustkm.distances.pairwise import is_euclidean
from robustkm.utils.text import format_count, format_list
from robustkm.views.formatting import format_in_original_units, format_percent

type Tone = Literal["good", "fair", "poor", "neutral"]


@dataclass(frozen=True)
class VerdictCheck:
    """The result of one check, as plain text: a short title and the supporting evidence."""

    title: str
    text: str
    tone: Tone = "neutral"


@dataclass(frozen=True)
class Verdict:
    """The overall assessment of a clustering, as plain text."""

    kind: Literal["distinct", "segments", "unstable"]
    headline: str
    next_step: str
    checks: tuple[VerdictCheck, ...]  # separation, stability, outlier influence


def build_verdict(run: Run, validation: ValidationResult) -> Verdict:
    """Return the verdict on `run` from its `validation` results."""
    separation, stability, k = validation.distinctness, validation.stability, run.fit.k
    checks = (
        _build_separation_check(run, separation),
        _build_stability_check(run, stability, separation),
        _build_outlier_check(run, validation),
    )
    best_k = validation.k_choice.best_k if validation.k_choice and run.algorithm.assumes_convex_clusters else k
    k_suggestion = f"Try {format_count(best_k, 'group')}, the automatic choice." if best_k != k else ""
    if k == 1 and validation.k_choice and not validation.k_choice.candidate_ks:
        next_step = "Groups need ten rows or more, not all alike. Outliers are still flagged."
        return Verdict("unstable", "Too few rows for groups", next_step, checks)
    if k == 1:
        return Verdict("unstable", "Only one group", k_suggestion or "Group by other columns.", checks)
    if outlier_clusters := _find_outlier_clusters(run, separation):
        sizes = np.bincount(run.fit.labels + 1, minlength=k + 1)[1:]
        cause = "single rows" if sizes[outlier_clusters].max() <= 1 else "a few far rows"
        headline = f"These groups do not hold up: {cause} took {len(outlier_clusters)} of the {k}"
        return Verdict("unstable", headline, _suggest_outlier_cluster_fix(run, k_suggestion), checks)
    if separation.is_distinct and separation.is_closest_pair_merged:
        pair = _format_cluster_numbers(separation.closest_pair)
        next_step = k_suggestion or f"Use them, but read {pair} as two ends of one kind."
        return Verdict("distinct", f"Distinct groups, but {pair} run into each other", next_step, checks)
    if separation.is_distinct:
        next_step = "Read what sets them apart, name them, and export each row's group."
        return Verdict("distinct", f"{k} distinct groups", next_step, checks)
    if k_suggestion and validation.k_choice and validation.k_choice.is_separated:
        headline = f"There are {best_k} distinct groups, and a split into {k} does not fit them"
        return Verdict("distinct", headline, k_suggestion, checks)
    if stability is None or stability.mean_retention >= FAIRLY_STABLE_RETENTION:
        qualifier = "" if not stability else f"{grade_stability(stability)[0].lower()} "
        headline = f"{k} {qualifier}segments, with no sharp borders"
        next_step = (
            "The rows form one continuous range. These segments divide it up, much as sizes do "
            "for clothes. Use as many as you can act on."
        )
        return Verdict("segments", headline, next_step, checks)
    next_step = k_suggestion or "Group by fewer columns, or by others that bear on your question."
    explanation = "They came out differently when the grouping was repeated, so do not rely on them."
    return Verdict("unstable", f"These {k} groups do not hold up", f"{explanation} {next_step}", checks)


def _find_outlier_clusters(run: Run, separation: Distinctness) -> list[int]:
    """Return the clusters that contain only outliers or a single row."""
    return [cluster for cluster in range(run.fit.k) if cluster not in separation.clusters]


def _format_cluster_numbers(clusters: Sequence[int]) -> str:
    numbers_text = format_list([str(cluster + 1) for cluster in sorted(clusters)], max_items=4)
    return f"group{'s' if len(clusters) > 1 else ''} {numbers_text}"


def _suggest_outlier_cluster_fix(run: Run, k_suggestion: str) -> str:
    if run.settings.keep_rows:
        return "Stop keeping the far rows, or correct them."
    if not run.is_prefiltered:
        return "Use Robust K-Means with its screen on, which sets likely errors and far rows aside first."
    return k_suggestion or "Ask for fewer groups, or exclude those rows."


def _build_separation_check(run: Run, separation: Distinctness) -> VerdictCheck:
    if len(separation.clusters) < 2:
        rows_text = "Every row is" if run.fit.k == 1 else "But for far-out rows, everything is"
        return VerdictCheck("Nothing to tell apart", f"{rows_text} in the same group.")
    if not separation.is_distinct:
        text = "No clear gap parts the groups, so rows on either side of a border are much alike."
        return VerdictCheck("Not clearly apart", text, "fair")
    rows_text = format_percent(separation.ambiguous_fraction) + " are" if separation.ambiguous_fraction else "none is"
    text = f"Few rows lie between the groups: {rows_text} on a border."
    if len(separation.clusters) > 2:
        text += f" The closest are {_format_cluster_numbers(separation.closest_pair)}."
    return (
        VerdictCheck("Partly distinct", text, "fair")
        if separation.is_closest_pair_merged
        else VerdictCheck("Distinct", text, "good")
    )


def _build_stability_check(run: Run, stability: Stability | None, separation: Distinctness) -> VerdictCheck:
    if stability is None:
        explanation = "With these settings, the method cannot be repeated on part of the rows."
        return VerdictCheck("Stability not checked", explanation if run.fit.k > 1 else "There is one group.")
    text = (
        f"The grouping was repeated {stability.resample_count} times, "
        f"each on {format_count(stability.resample_size, 'row')} picked at random. "
        f"On average {format_percent(stability.mean_retention)} of rows stayed in their group"
    )
    worst_text = format_percent(stability.min_retention)
    text += "." if worst_text == format_percent(stability.mean_retention) else f" (at worst {worst_text})."
    if stability.different_k_count:
        text += f" {stability.different_k_count} of the repeats chose another number of groups."
    label, tone = grade_stability(stability)
    if tone == "good":
        return VerdictCheck(label, text, tone if len(separation.clusters) == run.fit.k else "neutral")
    if run.fit.k > 2:
        text += f" Group {np.nanargmin(stability.cluster_jaccards) + 1} changed most."
    return VerdictCheck(label, text, tone)


def grade_stability(stability: Stability) -> tuple[str, Tone]:
    """Return the label and tone of `stability`. "Stable" also depends on the worst resample, worst cluster and K."""
    min_retention = min(stability.min_retention, float(np.nanmin(stability.cluster_jaccards)))
    if (
        stability.mean_retention >= STABLE_RETENTION
        and min_retention >= FAIRLY_STABLE_RETENTION
        and stability.different_k_count < 2
    ):
        return "Stable", "good"
    return ("Fairly stable", "fair") if stability.mean_retention >= FAIRLY_STABLE_RETENTION else ("Not stable", "poor")


def _format_moved_fraction(moved_count: int, comparison: BaselineComparison) -> str:
    return format_percent(moved_count / comparison.inlier_count) if moved_count else "none"


def describe_baseline_difference(run: Run, comparison: BaselineComparison, baseline_name: str = "Plain K-Means") -> str:
    """Describe how much the result of plain K-Means differs from `run`, and why."""
    baseline_name = "The plain method" if run.features.categorical.any() else baseline_name
    qualifier = "ordinary " if run.fit.outlier_mask.any() else ""
    moved_text = _format_moved_fraction(comparison.moved_from_baseline, comparison)
    text = f"{baseline_name} puts {moved_text} of the {qualifier}rows in another group"
    if not comparison.moved_from_baseline:
        text = f"{baseline_name} groups the {qualifier}rows in the same way"
    cause_texts = {
        "outliers": "outliers pull its centres",
        "logs": "it has no log scales to tone down large values",
        "method": _describe_method_difference(run, comparison),
    }
    causes = ", and partly because ".join(cause_texts[cause] for cause in comparison.causes)
    return f"{text}, mainly because {causes}." if causes else f"{text}."


def _describe_method_difference(run: Run, comparison: BaselineComparison) -> str:
    """Describe why `run` differs from plain K-Means even on the same rows and scales."""
    metric = run.fit.metric
    if metric.mixture:
        return "it cannot learn the groups' shapes"
    if not comparison.exceeds_restart_variation(comparison.moved_without_outliers):
        return "the groups depend on where the centres start"
    if run.algorithm.key != "robust":
        return f"{run.algorithm.title} forms groups in another way"
    differences = {
        "weighs every column alike": np.ptp(metric.weights) > 0,
        "measures distance in another way": not is_euclidean(metric) or run.settings.scale != "standard",
        "counts every extreme value": run.fit.cellwise_outlier_count > 0,
    }
    return f"it {format_list([text for text, applies in differences.items() if applies] or ['ends elsewhere'])}"


def _build_outlier_check(run: Run, validation: ValidationResult) -> VerdictCheck:
    comparison, outlier_count = validation.baseline_comparison, int(run.fit.outlier_mask.sum())
    outlier_text = f"{format_count(outlier_count, 'outlier')} had no say in the groups' centres."
    if run.fit.k > 1 and (outlier_clusters := _find_outlier_clusters(run, validation.distinctness)):
        rows_text = format_count(int(np.isin(run.fit.labels, outlier_clusters).sum()), "row")
        clusters_text = _format_cluster_numbers(outlier_clusters)
        text = f"With only {rows_text} in {clusters_text}, too few groups are left for the rest."
        return VerdictCheck("Outliers mattered", text, "poor")
    if comparison is None:
        if run.features.categorical.all():
            prefix = f"{outlier_text} " if outlier_count else ""
            explanation = f"{prefix}Categories have no plainer method to compare with."
        else:
            explanation = "There is no plainer method to compare with. Robust K-Means looks for outliers."
        return VerdictCheck("Outliers not checked", explanation)
    text = describe_baseline_difference(run, comparison, "The usual method, plain K-Means,")
    if not outlier_count:
        is_detector_off = "outlier" in run.algorithm.controls and run.settings.outlier is None
        return VerdictCheck("No outlier method is on" if is_detector_off else "No outlier rows", text)
    if "outliers" in comparison.causes:
        title = "Outliers mattered" if comparison.causes[0] == "outliers" else "Outliers played a part"
        return VerdictCheck(title, f"{outlier_text} {text}", "fair")
    if shift := comparison.shift:
        column, centre = run.features.columns[shift.column], run.fit.centres[shift.cluster]
        current_text, shifted_text = format_in_original_units(
            column, np.array([centre[shift.column], shift.shifted_value])
        )
        location = f"{run.get_column_label(column.name)} in group {shift.cluster + 1}"
        shift_text = f"They would pull the centre of {location} from {current_text} to {shifted_text}."
        return VerdictCheck("Outliers mattered to a centre", f"{shift_text} {text}", "fair")
    if comparison.causes:
        return VerdictCheck("The method mattered more than outliers", f"{outlier_text} {text}")
    moved_text = _format_moved_fraction(comparison.moved_by_outliers, comparison)
    pronoun = "it" if outlier_count == 1 else "they"
    text = f"{outlier_text} If {pronoun} counted, {moved_text} of the other rows would change group."
    if comparison.exceeds_restart_variation(comparison.moved_by_outliers):
        return VerdictCheck("Outliers mattered", text, "fair")
    if comparison.moved_by_outliers > MIN_CHANGED_FRACTION * comparison.inlier_count:
        return VerdictCheck("Outliers mattered little more than chance", text)
    return VerdictCheck("Outliers made little difference here", text, "good")
