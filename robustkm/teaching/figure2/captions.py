"""The captions, notes and table of the figure, all derived from the computed passes."""

import numpy as np

from robustkm.teaching.figure2.axis import BrokenAxis
from robustkm.teaching.figure2.panel import PANEL_LETTERS, get_hidden_pass_numbers
from robustkm.teaching.figure2.passes import ClusterPasses, FigurePasses
from robustkm.utils.arrays import FloatArray
from robustkm.utils.text import format_count, format_list
from robustkm.views.formatting import truncate_text

RECONSTRUCTION_NOTE = (
    "This is a reconstruction of Fig. 2 in Uddin (2025), which follows Shrifan, Akbar & Mat Isa "
    "(2022). The paper prints no formulas, so the fences, the stopping rules and the hybrid "
    "distance are our reading of it, and every number here is computed by us."
)
_STOP_REASON_TEXTS = {
    "nothing outside": "nothing is outside",
    "too few values": "too few values are left",
    "no spread": "the box has no width",
    "half would go": "over half would be gone",
    "pass limit": "the limit of passes is reached",
}
_MAX_LISTED_VALUES = 10


def _format_column_name(passes: FigurePasses) -> str:
    name = passes.column.name
    if passes.options.own_data:
        return truncate_text(name, 30)
    return name.replace("_cm", " (cm)").replace("_", " ")


def format_subtitle(passes: FigurePasses) -> str:
    """Return the data, column, step and distance that the figure shows."""
    column, options = passes.column, passes.options
    name = _format_column_name(passes) + (" (log scale)" if column.log_transform else "")
    distance = "hybrid" if options.distance == "hybrid" else "Euclidean"
    drawn_count, cluster_count = len(passes.drawn_clusters), len(passes.clusters)
    subset_note = f" ({drawn_count} of {cluster_count} groups)" if drawn_count < cluster_count else ""
    return (
        f"{truncate_text(passes.run.table.name, 30)}: {name}, at step {passes.step} of "
        f"{len(passes.run.fit.steps)}, with {distance} distance{subset_note}"
    )


def describe_panels(passes: FigurePasses) -> list[str]:
    """Return a text alternative for each panel."""
    descriptions = [
        f"{cluster_passes.title}: {cluster_passes.removed_count:,} of {len(cluster_passes.values):,} values "
        f"are removed, which takes the mean from {passes.format_value(cluster_passes.standard_mean)} to "
        f"{passes.format_value(cluster_passes.trimming.mean)}."
        for cluster_passes in passes.drawn_clusters
    ]
    return ["The parts of a boxplot. Its fences lie 1.5 × IQR beyond the quartiles.", *descriptions]


def build_frame_captions(passes: FigurePasses) -> list[tuple[str, str]]:
    """Return the (label, caption) of each frame: the values, each pass and the result."""
    first_caption = f"{format_subtitle(passes)}. Every value counts towards the {passes.mean_name.lower()}."
    pass_captions = [(f"Pass {n}", _describe_pass(passes, n)) for n in range(1, passes.max_pass_count + 1)]
    return [("Values", first_caption), *pass_captions, ("Result", describe_result(passes))]


def _describe_pass(passes: FigurePasses, pass_number: int) -> str:
    removed_counts = {
        letter: len(cluster_passes.trimming.passes[pass_number - 1].removed)
        for letter, cluster_passes in zip(PANEL_LETTERS, passes.drawn_clusters, strict=False)
        if pass_number < len(cluster_passes.trimming.passes)
    }
    if not removed_counts:
        return f"Pass {pass_number} removes nothing, so the mean of what is left is the robust centre."
    fence_text = "the fences" if pass_number == 1 else "the new fences"
    counts_text = format_list(f"{count:,} in ({letter})" for letter, count in removed_counts.items())
    total_text = format_count(sum(removed_counts.values()), "value")
    return f"Pass {pass_number} removes {total_text} outside {fence_text}: {counts_text}."


def describe_result(passes: FigurePasses) -> str:
    """Return the caption of the last frame."""
    clusters = passes.drawn_clusters
    name, total = _format_column_name(passes), sum(len(cluster_passes.values) for cluster_passes in clusters)
    if not (trimmed_clusters := [cluster_passes for cluster_passes in clusters if cluster_passes.removed_count]):
        return f"No value of {name} is removed here, so each robust centre is the mean of them all."
    most_shifted = max(
        trimmed_clusters, key=lambda cluster_passes: abs(cluster_passes.trimming.mean - cluster_passes.standard_mean)
    )
    before, after = map(passes.format_value, (most_shifted.standard_mean, most_shifted.trimming.mean))
    removed_count = sum(cluster_passes.removed_count for cluster_passes in clusters)
    return (
        f"Removing {removed_count:,} of {total:,} values of {name} moves the centre of group "
        f"{most_shifted.cluster + 1} most, from {before} to {after}."
    )


def describe_start(passes: FigurePasses) -> str:
    """Return a sentence on how the initial centres were selected."""
    rows, options = passes.run.settings.start_rows, passes.options
    if not rows:
        return "The start is the method's own, which keeps away from outliers."
    rows_text = f"row{'s' if len(rows) > 1 else ''} {format_list(f'{row + 1:,}' for row in rows)}"
    if options.start:
        method_text = "drawn at random" if options.own_data else "picked from random draws"
        return f"The start was {method_text}: {rows_text}."
    return f"The start was chosen to show the effect: {rows_text}."


def format_credit(passes: FigurePasses) -> str:
    return f"A reconstruction of Fig. 2 in Uddin (2025), which prints no formulas. {describe_start(passes)}"


def build_figure_notes(passes: FigurePasses) -> list[str]:
    """Return the notes that a reader needs to reproduce the numbers in the figure."""
    run, notes = passes.run, []
    if passes.column.log_transform:
        notes.append(
            "Quartiles, fences and means are worked out on logarithms, then turned back into "
            "original units, so a mean here is near the geometric mean."
        )
    elif any(column.log_transform for column in run.features.columns):
        notes.append("This column is as it is, but others were on a log scale to form the groups.")
    if dropped_count := len(run.table.frame) - len(run.features.rows):
        notes.append(f"{format_count(dropped_count, 'row')} could not be used.")
    if (sample_size := sum(len(cluster_passes.values) for cluster_passes in passes.clusters)) < len(run.features.rows):
        notes.append(f"This step ran on a sample of {sample_size:,} of {len(run.features.rows):,} rows.")
    if empty_count := run.fit.k - len(passes.clusters):
        notes.append(f"{format_count(empty_count, 'group')} had no rows at this step.")
    if passes.options.distance == "hybrid" and passes.matches_euclidean:
        notes.append("At this step, Euclidean distance gives the same groups.")
    if passes.options.sides == "adaptive":
        notes.append("Where the mean lies outside the box, only the fence on that side is used.")
    lettered_clusters = list(zip(PANEL_LETTERS, passes.drawn_clusters, strict=False))
    if broken_panels := [
        f"({letter})" for letter, cluster_passes in lettered_clusters if BrokenAxis.from_cluster(cluster_passes).breaks
    ]:
        notes.append(f"In {format_list(broken_panels)}, the axis is squeezed where shaded, to reach far values.")
    for letter, cluster_passes in lettered_clusters:
        trim_passes = cluster_passes.trimming.passes
        if hidden_passes := get_hidden_pass_numbers(cluster_passes):
            removed_text = format_count(sum(len(trim_passes[n - 1].removed) for n in hidden_passes), "value")
            passes_text = (
                f"passes {hidden_passes[0]} to {hidden_passes[-1]}" if hidden_passes[1:] else f"pass {hidden_passes[0]}"
            )
            notes.append(f"The result in ({letter}) has no room for {passes_text}, which removed {removed_text}.")
        if cluster_passes.trimming.stop_reason != "nothing outside":
            notes.append(f"({letter}) stops because {_STOP_REASON_TEXTS[cluster_passes.trimming.stop_reason]}.")
    return notes


def build_column_notes(passes: FigurePasses) -> list[str]:
    """Return the preprocessing notes, and a note on the columns that cannot be selected."""
    features = passes.run.features
    if not (untrimmed_columns := [name for name in features.names if name not in passes.columns]):
        return list(features.notes)
    untrimmed_note = (
        f"Not offered, as short scales and near-constant columns are spared: {format_list(untrimmed_columns)}."
    )
    return [untrimmed_note, *features.notes]


def build_pass_table(passes: FigurePasses) -> list[dict[str, str]]:
    """Return a row for each pass of each cluster, in original units."""
    rows = []
    for cluster_passes in passes.clusters:
        for pass_number, trim_pass in enumerate(cluster_passes.trimming.passes, start=1):
            box = trim_pass.box
            statistics = {
                "Lower fence": box.low_fence,
                "Q1": box.q1,
                "Median": box.median,
                "Q3": box.q3,
                "Upper fence": box.high_fence,
                "Mean": box.mean,
            }
            rows.append(
                {"Group": str(cluster_passes.cluster + 1), "Pass": str(pass_number), "Values": f"{box.count:,}"}
                | {n: passes.format_value(v, 1) if np.isfinite(v) else "–" for n, v in statistics.items()}
                | {"Removed": _format_removed_values(passes, cluster_passes, cluster_passes.values[trim_pass.removed])}
            )
    return rows


def _format_removed_values(passes: FigurePasses, cluster_passes: ClusterPasses, values: FloatArray) -> str:
    if not len(values):
        return f"none: {_STOP_REASON_TEXTS[cluster_passes.trimming.stop_reason]}"
    listed_values = "; ".join(passes.format_value(value, 1) for value in np.sort(values)[:_MAX_LISTED_VALUES])
    omitted_count = len(values) - _MAX_LISTED_VALUES
    return f"{listed_values} and {omitted_count:,} more" if omitted_count > 0 else listed_values
