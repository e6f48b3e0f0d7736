"""Descriptions of how the settings of two runs differ and how that changed the result."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any

from robustkm.analysis.external_validation import compute_run_difference
from robustkm.analysis.run import Run, is_plain_kmeans
from robustkm.detectors import DETECTORS
from robustkm.distances import DISTANCES
from robustkm.distances.metrics import TERM_NAMES
from robustkm.engine.solver import EXPLICIT_INIT_KEYS
from robustkm.initialisers import INITIALISERS
from robustkm.registry import OptionValue
from robustkm.settings import MethodSettings
from robustkm.utils.text import format_count, format_list
from robustkm.views.methods_text import count_prefiltered_rows
from robustkm.views.suspect_corrections import describe_mean_shift

_OUTLIER_SETTINGS = {"outlier", "outlier_options", "outlier_once"}
_INITIALISATION_SETTINGS = {"init", "seed", "start_rows", "start_centres"}


def _describe_outlier_method(run: Run) -> str:
    detector = DETECTORS.get(run.settings.outlier or "")
    return detector.title if detector else "no outlier method"


def _describe_initialiser(run: Run) -> str:
    initialiser = INITIALISERS.get(run.settings.init)
    return f"start from {initialiser.title}" if initialiser else f"your starting {run.settings.init}"


def _describe_distance(run: Run) -> str:
    if run.settings.distance != "weights":
        return DISTANCES[run.settings.distance].title
    weights = zip(TERM_NAMES, run.settings.distance_weights, strict=True)
    return ", ".join(f"{term} {weight:g}" for term, weight in weights if weight)


def _describe_options(options: dict[str, OptionValue]) -> str:
    parts = [f"{name.replace('_', ' ')} {value}" for name, value in options.items()]
    return ", ".join(parts) or "usual options"


def _describe_log_transforms(run: Run) -> str:
    log_column_count = sum(bool(column.log_transform) for column in run.features.columns)
    return format_count(log_column_count, "log scale") if log_column_count else "no log scales"


_SETTING_DESCRIBERS: dict[str, Callable[[Run], str]] = {
    "algorithm": lambda run: run.algorithm.title,
    "outlier": _describe_outlier_method,
    "init": _describe_initialiser,
    "k": lambda run: f"K = {run.fit.k}" + (" by Auto" if run.settings.k == "auto" else ""),
    "screen": lambda run: "with the screen" if run.settings.screen else "no screen",
    "shapes": lambda run: f"{run.settings.shapes} shapes".replace("auto", "automatic"),
    "distance": _describe_distance,
    "column_weighting": lambda run: f"{run.settings.column_weighting} column weights",
    "algorithm_options": lambda run: _describe_options(run.settings.algorithm_options),
    "outlier_options": lambda run: _describe_options(run.settings.outlier_options),
    "distance_weights": _describe_distance,
    "n_init": lambda run: f"restarts: {run.settings.n_init}",
    "seed": lambda run: f"seed {run.settings.seed}",
    "scale": lambda run: f"{run.settings.scale or 'no'} scaling",
    "preparation": _describe_log_transforms,
}


def find_changed_settings(before: Run, after: Run) -> list[str]:
    """Return the names of the settings that differ between two runs, most informative first."""
    names = dict.fromkeys([*_SETTING_DESCRIBERS, *(field.name for field in fields(MethodSettings))])
    return [name for name in names if getattr(before.settings, name) != getattr(after.settings, name)]


def build_comparison_titles(before: Run, after: Run) -> tuple[str, str]:
    """Return titles for `before` and `after` that name the first setting that differs."""
    if before.table.corrections != after.table.corrections:
        if set(before.table.corrections) < set(after.table.corrections):
            return "Before your correction", "After it"
        return "Before your last change", "Now"
    for describe_setting in (
        _SETTING_DESCRIBERS[name] for name in find_changed_settings(before, after) if name in _SETTING_DESCRIBERS
    ):
        if describe_setting(before) != describe_setting(after):
            return f"Before: {describe_setting(before)}", f"Now: {describe_setting(after)}"
    return "Before your last change", "Now"


@dataclass(frozen=True)
class MaskingSetting:
    """A setting that masks the difference between two runs, and the change to apply to both."""

    condition: str  # completes the sentence "Compare them ..."
    changes: dict[str, Any]


@dataclass(frozen=True)
class ChangeSummary:
    """A description of the effect of a settings change, and any setting that masks it."""

    text: str
    masking_setting: MaskingSetting | None = None


def summarise_settings_change(before: Run, after: Run, condition: str = "") -> ChangeSummary:
    """Describe how `after` differs from `before`, or explain why the result is unchanged.

    `condition` is that of a `MaskingSetting` that has been applied to both runs since the change.
    """
    run_difference, old_fit, new_fit = compute_run_difference(before, after), before.fit, after.fit
    flag_changes = {"gained": run_difference.newly_flagged_count, "lost": run_difference.unflagged_count}
    outlier_parts = [
        f"{format_count(count, 'outlier')} {direction}" for direction, count in flag_changes.items() if count
    ]
    reassigned_count = run_difference.reassigned_count
    parts = [
        _describe_count_change("group", old_fit.k, new_fit.k),
        f"{format_count(reassigned_count, 'row') if reassigned_count else 'no row'} changed group",
        format_list(outlier_parts) if outlier_parts else "no outlier gained or lost",
        _describe_count_change("row", len(old_fit.labels), len(new_fit.labels), " grouped"),
        _describe_count_change("value", old_fit.cellwise_outlier_count, new_fit.cellwise_outlier_count, " set aside"),
        _describe_count_change("step", len(old_fit.steps), len(new_fit.steps))
        or f"{format_count(len(new_fit.steps), 'step')}, as before",
    ]
    prefix = f"{condition.capitalize()}, your previous change" if condition else "Your last change"
    text = f"{prefix}: {'; '.join(filter(None, parts[: None if new_fit.steps else -1]))}."
    if is_plain_kmeans(after.features, after.settings) and not is_plain_kmeans(before.features, before.settings):
        text += " This is now the plain method, with no screen, log scales or shapes."
    elif old_fit.metric.mixture and not new_fit.metric.mixture and "shapes" in after.algorithm.controls:
        text += " The groups are now round."
    if before.table.corrections != after.table.corrections:
        return ChangeSummary(f"{text} {describe_mean_shift(before, after)}".strip())
    if reassigned_count or outlier_parts or old_fit.k != new_fit.k:
        return ChangeSummary(text)
    explanation = _explain_unchanged_result(before, after)
    return ChangeSummary(f"{text} {explanation.text}".strip(), explanation.masking_setting)


def _describe_count_change(noun: str, old_count: int, new_count: int, suffix: str = "") -> str:
    return f"{format_count(new_count, noun)}{suffix} (was {old_count:,})" if old_count != new_count else ""


def _explain_unchanged_result(before: Run, after: Run) -> ChangeSummary:
    changed_settings, runs = set(find_changed_settings(before, after)), (before, after)
    if changed_settings <= _OUTLIER_SETTINGS:
        outlier_count = int(after.fit.outlier_mask.sum())
        if not outlier_count:
            return ChangeSummary("Neither finds an outlier row.")
        if all(count_prefiltered_rows(run) == outlier_count for run in runs):
            rows_text = "the one outlier row" if outlier_count == 1 else f"all {outlier_count:,} outlier rows"
            text = f"The screen had already removed {rows_text}."
            return ChangeSummary(text, MaskingSetting("without the screen", {"screen": False}))
    if changed_settings <= _INITIALISATION_SETTINGS and "init" in after.algorithm.controls:
        if any(run.settings.n_init != 1 and run.settings.init not in EXPLICIT_INIT_KEYS for run in runs):
            text = "Only the best of several starts is kept, which hides a bad one."
            return ChangeSummary(text, MaskingSetting("from one start each", {"n_init": 1}))
        return ChangeSummary("Both starts lead to the same groups.")
    if changed_settings == {"scale"} and all(run.fit.metric.mixture for run in runs):
        text = "Learned shapes fit the groups whatever the scaling."
        return ChangeSummary(text, MaskingSetting("with round groups", {"shapes": "round"}))
    return ChangeSummary("")
