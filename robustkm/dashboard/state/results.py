"""Cached access to the open table, its features and its clustering results."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

from robustkm.analysis.cluster_matching import require_unique_name
from robustkm.analysis.run import Run, apply_overrides_to_run, build_baseline_settings, run_on
from robustkm.dashboard.state.cache import get_or_compute
from robustkm.dashboard.state.cluster_naming import ClusterNaming, append_naming, match_cluster_names
from robustkm.dashboard.state.session import get_workspace, stop_if_superseded
from robustkm.dashboard.state.workspace import ContaminationOptions, SettingsChange, Workspace
from robustkm.data.table import Correction, Table
from robustkm.errors import InputError
from robustkm.features import Features
from robustkm.preprocessing.build_features import build_features
from robustkm.preprocessing.contamination import contaminate_table
from robustkm.preprocessing.load import read_table
from robustkm.profiling.column_selection import check_clusterable
from robustkm.settings import Preparation, ReadOptions, Settings

_LARGE_TABLE_CELLS = 1_000_000


def read_table_cached(
    name: str, data: bytes, read_options: ReadOptions, corrections: tuple[Correction, ...] = ()
) -> Table:
    """Return the table in `data`, raising `InputError` if it cannot be read or clustered."""
    max_entries = 2 if corrections else 1  # `get_previous_run` needs the table before the last correction
    return get_or_compute(
        _read_clusterable_table,
        name,
        data,
        read_options,
        corrections,
        max_entries=max_entries,
        spinner_text="Reading your file…",
    )


def _read_clusterable_table(
    name: str, data: bytes, read_options: ReadOptions, corrections: tuple[Correction, ...]
) -> Table:
    table = read_table(data, read_options, name=name, corrections=corrections)
    if not corrections:  # otherwise the fit reports it, on a page that can still undo them
        check_clusterable(table)
    return table


def load_workspace_table(workspace: Workspace) -> Table:
    """Return the table of `workspace`, reading it if it is not loaded."""
    table = workspace.table or read_workspace_table(workspace, workspace.corrections)
    workspace.loaded_table = workspace.settings.reading, workspace.corrections, table
    return table


def read_workspace_table(workspace: Workspace, corrections: tuple[Correction, ...]) -> Table:
    """Return the table of `workspace` with `corrections` instead of its own."""
    if corrections == workspace.corrections and workspace.table:
        return workspace.table
    return read_table_cached(workspace.name, workspace.data, workspace.settings.reading, corrections)


def get_table() -> Table:
    """Return the open table, without contamination."""
    return load_workspace_table(get_workspace())


def get_displayed_table() -> Table:
    """Return the table of the displayed result, which is contaminated if contamination is on."""
    workspace = get_workspace()
    if not workspace.contamination:
        return get_table()
    settings = workspace.settings
    return get_or_compute(
        _apply_contamination, get_table(), workspace.contamination, settings.seed, settings.preparation, max_entries=1
    )


def _apply_contamination(
    table: Table, contamination: ContaminationOptions, seed: int, preparation: Preparation
) -> Table:
    columns = get_features(table, preparation).names
    return contaminate_table(table, columns, contamination.kind, contamination.fraction, seed, preparation)


def get_features(table: Table | None = None, preparation: Preparation | None = None) -> Features:
    """Return the features of `table` under `preparation`. Both default to the open workspace's."""
    preparation = preparation or get_workspace().settings.preparation
    return get_or_compute(
        build_features, table or get_table(), preparation, max_entries=2, spinner_text="Preparing the columns…"
    )


def get_or_fit_run(table: Table, settings: Settings) -> Run:
    """Return the cached run of `table` with `settings`, fitting it on a cache miss.

    The run has no user-given names, and its colours are not aligned with any other run.
    """
    return get_or_compute(
        _fit_run,
        table,
        settings.reset_display_fields(),
        max_entries=4 if table.frame.size > _LARGE_TABLE_CELLS else 12,
        spinner_text=f"Grouping {len(table.frame):,} rows…",
    )


def _fit_run(table: Table, settings: Settings) -> Run:
    if (base_settings := replace(settings, keep_rows=(), exclude_rows=())) != settings:
        return apply_overrides_to_run(get_or_fit_run(table, base_settings), settings, stop_if_superseded)
    return run_on(table, settings, stop_if_superseded, get_features(table, settings.preparation))


def get_unnamed_run(run: Run) -> Run:
    """Return `run` as fitted. Use it as a cache key so that renaming repeats no computation."""
    return get_or_fit_run(run.table, run.settings)


def get_displayed_run() -> Run:
    """Return the result to display, on the contaminated table if contamination is on.

    Its colours match those of the last run passed to `record_displayed_run`.
    """
    fitted_run = get_or_fit_run(get_displayed_table(), get_workspace().settings)
    workspace = get_workspace()
    run = workspace.displayed_run or fitted_run
    if run.fit is not fitted_run.fit:
        run = get_or_compute(Run.inherit_colours_and_names, fitted_run, run, max_entries=1)
    return _apply_display_settings(run, workspace)


def record_displayed_run(run: Run) -> None:
    """Store `run` as the displayed result, with the last settings change and the cluster names for the URL.

    Every page that displays a result calls this. While contamination is on, an uncontaminated `run` is not stored.
    """
    workspace = get_workspace()  # a superseded script run stops here, before it can overwrite a newer result
    digest, fit_settings = run.table.digest, workspace.settings.reset_display_fields()
    if workspace.contamination and digest == load_workspace_table(workspace).digest:
        return
    last_change, change = workspace.last_change, SettingsChange(digest, None, fit_settings, "", workspace.corrections)
    if last_change and _differs_only_in_corrections(workspace, last_change):
        workspace.last_change = change._replace(
            previous_settings=last_change.current_settings, previous_corrections=last_change.current_corrections
        )
    elif not last_change or last_change.table_digest != digest:
        workspace.last_change = change
    elif last_change.current_settings != fit_settings:
        workspace.last_change = change._replace(previous_settings=last_change.current_settings)
    workspace.displayed_run, workspace.named_settings = run, None
    if workspace.namings:
        with suppress(InputError):  # some settings are valid only with contamination
            named_run = _build_uncontaminated_run(workspace) if workspace.contamination else run
            workspace.named_settings = named_run.settings


def _differs_only_in_corrections(workspace: Workspace, last_change: SettingsChange) -> bool:
    """Return whether the displayed table is that of `last_change` with other corrections."""
    return (
        last_change.current_corrections != workspace.corrections
        and last_change.current_settings.reading == workspace.settings.reading
        and not workspace.contamination
        and read_workspace_table(workspace, last_change.current_corrections).digest == last_change.table_digest
    )


def get_uncontaminated_run() -> Run:
    """Return the result on the original rows, which is the source of every export."""
    workspace = get_workspace()
    return _build_uncontaminated_run(workspace) if workspace.contamination else get_displayed_run()


def _build_uncontaminated_run(workspace: Workspace) -> Run:
    run = get_or_fit_run(load_workspace_table(workspace), workspace.settings)
    if workspace.displayed_run:
        run = run.inherit_colours_and_names(workspace.displayed_run)
    return _apply_display_settings(run, workspace)


def _apply_display_settings(run: Run, workspace: Workspace) -> Run:
    names = get_or_compute(match_cluster_names, get_unnamed_run(run), workspace.namings) if workspace.namings else ()
    display_settings = replace(
        run.settings,
        group_names=names,
        column_names=workspace.settings.column_names,
        summarise_outliers=workspace.settings.summarise_outliers,
    )
    return run if display_settings == run.settings else replace(run, settings=display_settings)


def get_last_displayed_run() -> Run | None:
    """Return the last displayed result without fitting, even if settings have since changed."""
    return get_workspace().displayed_run


def get_previous_run() -> Run | None:
    """Return the result before the last change to the settings or corrections. Call `record_displayed_run` first."""
    change = get_workspace().last_change
    if not (change and change.previous_settings):
        return None
    try:
        corrections = change.previous_corrections
        table = get_displayed_table() if corrections is None else read_workspace_table(get_workspace(), corrections)
        return get_or_fit_run(table, change.previous_settings)
    except InputError:  # `update_compared_settings` produced invalid settings
        return None


def get_comparison_condition() -> str:
    """Return the `condition` last passed to `update_compared_settings`, if it still applies."""
    change = get_workspace().last_change
    return change.condition if change else ""


def update_compared_settings(condition: str, **changes: Any) -> None:
    """Apply `changes` to the current and the previous settings, preserving their difference."""
    workspace = get_workspace()
    workspace.settings = workspace.settings.apply_changes(**changes)
    if (last_change := workspace.last_change) and last_change.previous_settings:
        fit_settings = workspace.settings.reset_display_fields()
        workspace.last_change = last_change._replace(
            previous_settings=last_change.previous_settings.apply_changes(**changes),
            current_settings=fit_settings,
            condition=condition,
        )


def get_baseline_run(run: Run) -> Run | None:
    """Return plain K-Means on the table of `run` with aligned colours, or None if inapplicable."""
    baseline_settings = build_baseline_settings(run)
    return get_aligned_run(get_or_fit_run(run.table, baseline_settings), run) if baseline_settings else None


def get_aligned_run(run: Run, reference_run: Run) -> Run:
    """Return `run` with its clusters aligned to those of `reference_run`."""
    return get_or_compute(Run.align_clusters_with, run, reference_run, max_entries=2)


def get_cluster_namings() -> tuple[ClusterNaming, ...]:
    return get_workspace().namings


def rename_cluster(cluster: int, name: str) -> None:
    """Set the name of `cluster` in the displayed result. An empty `name` restores the suggestion."""
    displayed_run, name = get_displayed_run(), name.strip()
    require_unique_name(displayed_run.names, cluster, name)
    names = list(displayed_run.settings.group_names or [""] * displayed_run.fit.k)
    names[cluster] = name
    original_row_count, workspace = len(get_table().frame), get_workspace()
    workspace.namings = append_naming(workspace.namings, displayed_run, tuple(names), original_row_count)


def apply_indexed_names(workspace: Workspace, named_settings: Settings) -> None:
    """Record the names in `named_settings` for its clusters on the uncontaminated table."""
    if any(named_settings.group_names):
        table = load_workspace_table(workspace)
        run = get_or_fit_run(table, named_settings)
        workspace.namings = append_naming(workspace.namings, run, named_settings.group_names, len(table.frame))
        workspace.named_settings = named_settings
