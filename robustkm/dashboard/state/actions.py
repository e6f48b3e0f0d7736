"""Updates to the settings, with undo and redo. All changes from one click form one undo step."""

from dataclasses import replace
from typing import Any

from robustkm.analysis.run import Run
from robustkm.dashboard.state.results import get_table
from robustkm.dashboard.state.session import get_workspace
from robustkm.dashboard.state.workspace import ContaminationOptions, UndoSnapshot
from robustkm.settings import Settings


def get_settings() -> Settings:
    return get_workspace().settings


def set_settings(settings: Settings, colour_reference: Run | None = None) -> None:
    """Replace the settings. The next result matches its colours to `colour_reference`, if given."""
    workspace = get_workspace()
    workspace.settings = settings
    workspace.displayed_run = colour_reference or workspace.displayed_run


def update_settings(**changes: Any) -> None:
    """Apply `changes` to the settings. Cluster names change only through `rename_cluster`."""
    workspace = get_workspace()
    workspace.settings = replace(workspace.settings.apply_changes(**changes), group_names=())


def update_preparation(**changes: Any) -> None:
    update_settings(preparation=replace(get_settings().preparation, **changes))


def get_contamination() -> ContaminationOptions | None:
    return get_workspace().contamination


def set_contamination(contamination: ContaminationOptions | None) -> None:
    """Set `contamination`, and drop the overrides of previously injected rows."""
    original_row_count, workspace = len(get_table().frame), get_workspace()
    workspace.contamination = contamination
    workspace.settings = replace(
        workspace.settings,
        keep_rows=tuple(row for row in workspace.settings.keep_rows if row < original_row_count),
        exclude_rows=tuple(row for row in workspace.settings.exclude_rows if row < original_row_count),
    )


def commit_undo_step() -> None:
    """End the current undo step, if anything has changed."""
    get_workspace().commit_snapshot()


def get_undo_snapshots() -> tuple[UndoSnapshot, UndoSnapshot | None, UndoSnapshot | None]:
    """Return the last committed snapshot, the one that undo restores and the one that redo restores."""
    workspace = get_workspace()
    *earlier_snapshots, current_snapshot = workspace.undo_stack
    return current_snapshot, next(reversed(earlier_snapshots), None), next(reversed(workspace.redo_stack), None)


def undo_change() -> None:
    get_workspace().undo_change()


def redo_change() -> None:
    get_workspace().redo_change()
