"""Updates to the open workspace's cell corrections."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

from robustkm.dashboard.state.results import get_or_fit_run, get_table
from robustkm.dashboard.state.session import get_workspace
from robustkm.dashboard.state.uploads import copy_sample_workspace, open_dataset
from robustkm.data.table import Correction
from robustkm.errors import InputError


def get_corrections() -> tuple[Correction, ...]:
    """Return the corrections, oldest first. There is at most one for each cell."""
    return get_workspace().corrections


def add_corrections(corrections: Iterable[Correction]) -> None:
    """Apply `corrections`, whose `old_value` is the value now displayed. Those for injected rows are ignored."""
    row_count = len(get_table().frame)
    by_cell = {(correction.row, correction.column): correction for correction in get_corrections()}
    for correction in corrections:
        if earlier := by_cell.pop((correction.row, correction.column), None):
            correction = earlier._replace(new_value=correction.new_value)
        if correction.row < row_count:
            by_cell[correction.row, correction.column] = correction
    _set_corrections(tuple(by_cell.values()))


def remove_corrections(corrections: Iterable[Correction]) -> None:
    removed = set(corrections)
    _set_corrections(tuple(correction for correction in get_corrections() if correction not in removed))


def _set_corrections(corrections: tuple[Correction, ...]) -> None:
    """Store `corrections`, and warm-start the next fit from the current one unless none remains."""
    if corrections == (workspace := get_workspace()).corrections:
        return
    previous = None
    with suppress(InputError):  # the current table may be impossible to cluster
        previous = get_or_fit_run(get_table(), workspace.settings).to_previous_result() if corrections else None
    if workspace.is_sample:
        workspace = copy_sample_workspace(workspace)
        open_dataset(workspace.key)
    workspace.corrections, workspace.settings = corrections, replace(workspace.settings, previous=previous)
    if corrections:  # Watch then displays the plain mean that the correction moves
        workspace.view_state.plot_columns["box"] = corrections[-1].column
