"""Markdown text that reports how injected outliers changed the clustering."""

import numpy as np

from robustkm.analysis.external_validation import compute_run_difference
from robustkm.analysis.run import Run
from robustkm.utils.text import format_list


def describe_contamination_effect(method_runs: tuple[Run, Run], baseline_runs: tuple[Run, Run] | None) -> str:
    """Return the fraction of original rows that changed cluster, and related effects.

    `method_runs` and `baseline_runs` are each a pair of runs: on the clean table, then on the contaminated one.
    """
    clean_run, contaminated_run = method_runs
    fit, is_added = contaminated_run.fit, contaminated_run.features.rows >= len(clean_run.table.frame)
    added_count, flagged_count = contaminated_run.table.injected_row_count, int(fit.outlier_mask[is_added].sum())
    fractions_text = f"{contaminated_run.algorithm.title} **{_format_reassigned_fraction(*method_runs)}**"
    if baseline_runs:
        title = "K-prototypes" if contaminated_run.features.categorical.any() else "K-Means"
        fractions_text = f"plain {title} **{_format_reassigned_fraction(*baseline_runs)}**, {fractions_text}"
    text = (
        f"**Spoiled with {added_count:,} added rows.** Your rows that changed group: {fractions_text} "
        f"({flagged_count:,} of the {added_count:,} flagged)."
    )
    labels = fit.inlier_labels + 1
    sizes, added_sizes = (np.bincount(subset, minlength=fit.k + 1)[1:] for subset in (labels, labels[is_added]))
    if len(captured_clusters := np.flatnonzero(2 * added_sizes > sizes)):
        numbers_text = format_list([str(cluster + 1) for cluster in captured_clusters])
        clusters_text = f"group{'s' if len(captured_clusters) > 1 else ''} {numbers_text}"
        text += f" There, {added_sizes[captured_clusters].sum():,} others took {clusters_text}."
    if clean_run.fit.k != fit.k:
        text += f" K went from {clean_run.fit.k} to {fit.k}."
    return text


def _format_reassigned_fraction(clean_run: Run, contaminated_run: Run) -> str:
    """Format the fraction of reassigned rows, never as 0% if any row was reassigned."""
    changes = compute_run_difference(clean_run, contaminated_run)
    fraction = changes.reassigned_count / changes.row_count
    if 0 < fraction < 0.001:
        return "under 0.1%"
    return f"{fraction:.1%}" if 0 < fraction < 0.1 else f"{fraction:.0%}"
