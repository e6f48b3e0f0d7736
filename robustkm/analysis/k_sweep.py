"""Previews of the clustering for K from 2 to 8, and the settings that reproduce each."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from robustkm.analysis.cluster_matching import compute_contingency_matrix
from robustkm.analysis.run import Run, run_on
from robustkm.analysis.validation import Stability, compute_stability
from robustkm.data.table import Table
from robustkm.engine.problem import ProgressCallback, ignore_progress
from robustkm.engine.solver import EXPLICIT_INIT_KEYS
from robustkm.errors import InputError
from robustkm.features import Features
from robustkm.settings import Settings
from robustkm.utils.arrays import IntArray
from robustkm.utils.threads import limit_to_one_thread

PREVIEW_K_VALUES = range(2, 9)
# The limits are high because only the full table gives an exact preview, and the time of a fit grows slowly with the
# row count.
MAX_PREVIEW_ROWS, _MIN_PREVIEW_ROWS, _MAX_PREVIEW_CELLS = 250_000, 5000, 2_500_000


@dataclass(frozen=True, eq=False)
class KPreview:
    """The result for one value of K."""

    k: int
    run: Run | None
    stability: Stability | None = None
    is_sampled: bool = False  # whether `run` holds only a sample of the rows
    error: str = ""  # the reason if `run` is None


def change_k(settings: Settings, k: int | str) -> Settings:
    """Return `settings` with K set to `k`.

    User-given initial centres, the warm start and the cluster names are specific to one K, so they are reset.
    """
    if settings.init in EXPLICIT_INIT_KEYS:
        settings = replace(settings, init=Settings.init, start_rows=(), start_centres=())
    return replace(settings, previous=None, number_by_size=False, group_names=()).apply_changes(k=k)


def get_preview_sample_size(features: Features) -> int | None:
    """Return the number of rows to sample for a preview, or None to use all rows."""
    size = int(np.clip(_MAX_PREVIEW_CELLS // len(features.columns), _MIN_PREVIEW_ROWS, MAX_PREVIEW_ROWS))
    return size if size < len(features.rows) else None


def compute_k_preview(
    table: Table,
    features: Features,
    settings: Settings,
    k: int,
    is_auto: bool = False,
    progress: ProgressCallback = ignore_progress,
) -> KPreview:
    """Fit `k` clusters and measure their stability.

    With `is_auto`, K is selected automatically, which can give different clusters than setting the same K explicitly.
    """
    if size := get_preview_sample_size(features):
        features = features.select_subset(features.sample_rows(size))
    # Automatic selection might find a different K on a sample.
    settings = change_k(settings, "auto" if is_auto and not size else k)
    try:
        run = run_on(table, settings, progress, features)
    except InputError as error:
        return KPreview(k, None, error=str(error))
    if run.fit.k != k:
        return KPreview(k, None, error=f"{run.algorithm.title} does not find {k} groups here.")
    with limit_to_one_thread():
        return KPreview(k, run, compute_stability(run), is_sampled=bool(size))


def adopt_preview_settings(settings: Settings, run: Run, is_sampled: bool) -> Settings:
    """Return `settings` changed to reproduce the previewed `run`.

    If `is_sampled`, `run` becomes a warm start, because a new fit on all rows could converge to a different result.
    """
    settings = change_k(settings, run.settings.k)
    return replace(settings, previous=run.to_previous_result()) if is_sampled else settings


def match_preview_colours(previews: Sequence[KPreview], current_run: Run) -> list[KPreview]:
    """Give each preview the colours of the adjacent K, working outwards from `current_run`."""
    runs_by_k: dict[int, Run] = {}
    for k_preview in sorted(previews, key=lambda k_preview: abs(k_preview.k - current_run.fit.k)):
        if run := k_preview.run:
            neighbour = runs_by_k.get(k_preview.k - 1) or runs_by_k.get(k_preview.k + 1) or current_run
            runs_by_k[k_preview.k] = (
                current_run if run.fit is current_run.fit else run.inherit_colours_and_names(neighbour)
            )
    return [replace(k_preview, run=runs_by_k.get(k_preview.k)) for k_preview in previews]


def count_shared_rows(run: Run, other_run: Run) -> IntArray:
    """Return the contingency matrix of the clusters of two runs, over the rows in both."""
    labels = np.full(len(run.table.frame), -1)
    labels[run.features.rows] = run.fit.labels
    return compute_contingency_matrix(labels[other_run.features.rows], other_run.fit.labels, run.fit.k, other_run.fit.k)
