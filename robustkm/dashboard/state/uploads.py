"""The client's datasets: switching between them, and reading uploads into workspaces.

An upload may be a new file, an open file with other read options, a corrected version of an open file, or an evicted
file that the dashboard requested.
"""

import hashlib
import io
import secrets
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from typing import Any

import numpy as np

from robustkm.dashboard.state.clients import MemoryQuotaError, check_memory_quota
from robustkm.dashboard.state.results import (
    apply_indexed_names,
    get_or_fit_run,
    load_workspace_table,
    read_table_cached,
    read_workspace_table,
)
from robustkm.dashboard.state.session import get_client, get_connection, get_evicted_file, get_workspace
from robustkm.dashboard.state.settings_transfer import (
    compute_table_signature,
    has_similar_columns,
    match_row_indices,
    remap_corrections,
    remap_settings,
    transfer_column_settings,
    transfer_method_settings,
    transfer_read_options,
)
from robustkm.dashboard.state.ui_state import get_widget_value
from robustkm.dashboard.state.view_state import ViewState
from robustkm.dashboard.state.workspace import EvictedFile, Upload, Workspace, create_sample_workspace
from robustkm.data.table import Table, make_unique_names
from robustkm.errors import InputError
from robustkm.preprocessing.samples import DEFAULT_SAMPLE, SAMPLES, SampleDataset
from robustkm.server.streamlit_internals import free_upload
from robustkm.settings import ReadOptions, Settings
from robustkm.settings.declarations import find_non_default_values, reset_file_specific_settings
from robustkm.utils.arrays import IntArray
from robustkm.utils.text import format_count

MAX_UPLOADS_PER_CLIENT = 5  # older files are evicted, and requested again if selected


def get_open_sample() -> SampleDataset | None:
    """Return the open sample, or None if an upload is open."""
    return SAMPLES.get(get_workspace().key)


def get_open_upload() -> Upload | None:
    """Return the open upload, or None if a sample is open."""
    return None if get_workspace().is_sample else get_data_file()


def get_data_file() -> Upload:
    """Return the file of the open table, whether it is an upload or a sample."""
    workspace = get_workspace()
    name = f"{workspace.key}.csv" if workspace.is_sample else workspace.name
    return Upload(name, workspace.data, workspace.settings.reading, workspace.key)


def get_open_key() -> str:
    """Return the key of the open sample or file."""
    return get_connection().open_key


def get_dataset_titles() -> dict[str, str]:
    """Return a unique title for each key that `open_dataset` accepts: files, then samples."""
    client, titles = get_client(), {}
    if (evicted_file := get_evicted_file()) and not evicted_file.name:
        titles[evicted_file.key] = "Your file (not here)"
    titles |= {key: f"{file.name} (not here)" for key, file in client.evicted_files.items() if file.name}
    titles |= {workspace.key: workspace.name for workspace in reversed(client.upload_workspaces)}
    titles |= {key: sample.title for key, sample in SAMPLES.items()}
    return dict(zip(titles, make_unique_names(titles.values()), strict=True))


def open_dataset(key: str) -> None:
    """Open the sample or file `key` in its last state.

    A sample opened for the first time inherits the current method settings.
    """
    connection = get_connection()
    client, previous_workspace = connection.client, connection.workspace
    if key in SAMPLES and key not in client.workspaces:
        workspace = client.workspaces[key] = create_sample_workspace(key)
        workspace.settings = transfer_method_settings(workspace.settings, previous_workspace.settings)
    if key != previous_workspace.key and not previous_workspace.is_sample:
        client.unload_results()
    connection.open_key = client.last_open_key = key
    client.rejected_upload, client.upload_notice = None, ""


def has_client_files() -> bool:
    """Return whether the client has any file, stored or evicted."""
    client = get_client()
    return bool(client.stored_files) or any(file.name for file in client.evicted_files.values())


def get_clear_count() -> int:
    """Return the number of times that the client's data was cleared. In a widget's key, it resets the widget."""
    return get_client().clear_count


def clear_client_data() -> None:
    """Delete all files and settings of the client and of its duplicated tabs."""
    connection = get_connection()
    for duplicate in connection.client.list_duplicates():
        duplicate.clear_data()
    connection.overwritten_values.clear()
    connection.open_key = DEFAULT_SAMPLE


def consume_upload(key: str) -> Upload | None:
    """Return the file in the uploader `key`, or None if it is empty or over the memory quota.

    Streamlit's own copy of the file is freed.
    """
    file, client = get_widget_value(key), get_client()
    if not isinstance(file, io.BytesIO):
        return None
    client.upload_count += 1
    free_upload(file)
    try:
        check_memory_quota(client, data := file.getvalue())
    except MemoryQuotaError as error:
        client.upload_notice = f"{file.name} was not opened. {error}"
        return None
    return Upload(file.name, data)


def submit_upload(file: Upload) -> None:
    """Queue `file` to be read on the next run. If that fails, the data and settings stay."""
    client = get_client()
    client.pending_upload = file
    client.upload_count += 1


def has_pending_upload() -> bool:
    return get_client().pending_upload is not None


def get_upload_notice() -> str:
    """Return the message about the last upload, which lasts until the page or the dataset changes."""
    return get_client().upload_notice


def get_upload_count() -> int:
    """Return a counter that increases with each upload. In a widget's key, it resets the widget."""
    return get_client().upload_count


def get_rejected_upload() -> tuple[Upload, InputError] | None:
    """Return the last upload and its error if it could not be read, otherwise None."""
    return get_client().rejected_upload


def dismiss_rejected_upload() -> None:
    get_client().rejected_upload = None


def reread_file(**changes: Any) -> None:
    """Resubmit the pending, rejected or open file with `changes` to its read options."""
    client = get_client()
    file = client.pending_upload or (client.rejected_upload[0] if client.rejected_upload else get_data_file())
    submit_upload(replace(file, reading=replace(file.reading, **changes)))


def process_pending_upload() -> None:
    """Read and open the pending upload, if any. A rejected upload changes no workspace."""
    client = get_client()
    if not (file := client.pending_upload):
        return
    client.rejected_upload = None  # it must not count towards the memory quota
    try:
        if file.workspace_key in client.workspaces:
            _reread_workspace(client.workspaces[file.workspace_key], file.reading)
        else:
            _open_upload(file)
    except MemoryQuotaError as error:
        client.upload_notice = f"{file.name} was not opened. {error}"
    except InputError as error:
        client.rejected_upload, client.upload_notice = (file, error.with_traceback(None)), ""
    client.pending_upload = None


def restore_settings(settings: Settings) -> None:
    """Replace the settings with saved `settings`, including cluster names, as one undo step."""
    if settings.reading != get_data_file().reading:
        _reread_workspace(get_workspace(), settings.reading)
    workspace = get_workspace()
    workspace.settings, workspace.namings = replace(settings, group_names=()), ()
    apply_indexed_names(workspace, settings)


def _read_within_quota(
    name: str, data: bytes, read_options: ReadOptions, replaced_workspace: Workspace | None
) -> Table:
    check_memory_quota(get_client(), data, 0, replaced_workspace)
    table = read_table_cached(name, data, read_options)
    try:
        check_memory_quota(get_client(), data, table.frame.size, replaced_workspace)
    except MemoryQuotaError:
        get_client().unload_results()  # otherwise the table would stay in the result cache
        raise
    return table


def copy_sample_workspace(workspace: Workspace) -> Workspace:
    """Register and return a private copy of the sample `workspace`, before its table is changed.

    Links and other clients refer to the sample's own table.
    """
    workspace = replace(
        workspace,
        key=_generate_workspace_key(),
        digest=_compute_digest(workspace.data),
        table_signature=compute_table_signature(load_workspace_table(workspace)),
        view_state=deepcopy(workspace.view_state),
        undo_stack=[],
        redo_stack=[],
    )
    workspace.commit_snapshot()
    get_client().workspaces[workspace.key] = workspace
    return workspace


def _reread_workspace(workspace: Workspace, read_options: ReadOptions) -> None:
    old_table, old_correction_count = read_workspace_table(workspace, ()), len(workspace.corrections)
    new_table = _read_within_quota(workspace.name, workspace.data, read_options, workspace)
    new_indices, client = match_row_indices(old_table, new_table, same_file=True), get_client()
    if workspace.is_sample:
        workspace = copy_sample_workspace(workspace)
    current_settings, signature = workspace.settings, compute_table_signature(new_table)
    matching_snapshots = [snapshot for snapshot in workspace.undo_stack if snapshot.table_signature == signature]
    _transfer_workspace_state(workspace, old_table, new_table, new_indices, read_options)
    workspace.corrections = remap_corrections(workspace.corrections, old_table, new_table, same_file=True)
    notice = _describe_dropped_corrections(old_correction_count - len(workspace.corrections))
    if matching_snapshots and not _has_matching_majority(new_indices):
        # The user has returned to a sheet or header row that was used before.
        snapshot_settings = replace(matching_snapshots[-1].settings, reading=read_options)
        workspace.settings = transfer_method_settings(snapshot_settings, current_settings)
        workspace.namings, workspace.corrections = matching_snapshots[-1].namings, matching_snapshots[-1].corrections
    open_dataset(workspace.key)
    client.upload_notice = notice


def _describe_dropped_corrections(count: int) -> str:
    if not count:
        return ""
    verb, possessive = ("was", "its") if count == 1 else ("were", "their")
    return (
        f"{format_count(count, 'correction')} {verb} not applied, as {possessive} row or old value is no longer there."
    )


def _open_upload(file: Upload) -> None:
    client, digest = get_client(), _compute_digest(file.data)
    evicted_files = [candidate for candidate in client.evicted_files.values() if candidate.digest == digest]
    same_name_workspaces = [workspace for workspace in client.upload_workspaces if workspace.name == file.name]
    identical_workspaces = [workspace for workspace in same_name_workspaces if workspace.digest == digest]
    if evicted_files:
        _restore_evicted_file(evicted_files[0], file)
    elif identical_workspaces:
        open_dataset(identical_workspaces[0].key)
    elif not (same_name_workspaces and _try_open_as_new_version(same_name_workspaces[-1], file)):
        _open_new_workspace(file)


def _restore_evicted_file(evicted_file: EvictedFile, file: Upload) -> None:
    table = _read_within_quota(file.name, file.data, evicted_file.settings.reading, None)
    workspace = _create_workspace(file, table, replace(evicted_file.settings, group_names=()), evicted_file.key)
    with suppress(InputError):  # the page displays the error in the settings
        apply_indexed_names(workspace, evicted_file.named_settings or evicted_file.settings)
    _register_workspace(workspace)


def _read_with_inherited_options(workspace: Workspace, file: Upload) -> tuple[ReadOptions, Table] | None:
    """Return read options and a table for `file` with columns similar to `workspace`, or None.

    The options of `workspace` combined with those set on `file` are tried first, then those of `file` alone.
    """
    explicit_options = {setting.path: value for setting, value in find_non_default_values(file.reading).items()}
    candidate_options = [file.reading]
    with suppress(InputError):
        inherited_options = transfer_read_options(file.data, workspace.data, workspace.settings.reading)
        candidate_options.insert(0, replace(inherited_options, **explicit_options))
    for read_options in candidate_options:
        with suppress(InputError):
            table = _read_within_quota(file.name, file.data, read_options, workspace)
            if has_similar_columns(load_workspace_table(workspace), table):
                return read_options, table
    return None


def _try_open_as_new_version(workspace: Workspace, file: Upload) -> bool:
    """Open `file` as a new version of `workspace`, and return False if their columns differ.

    The file replaces the old version if it has at least half of its rows. Otherwise it is opened in a new workspace.
    """
    old_table, old_skip_lines = read_workspace_table(workspace, ()), workspace.settings.reading.skip_lines
    if not (read_result := _read_with_inherited_options(workspace, file)):
        return False
    read_options, new_table = read_result
    new_indices = match_row_indices(old_table, new_table, same_file=False)
    if not _has_matching_majority(new_indices):
        _open_new_workspace(replace(file, reading=read_options), template=workspace)
        get_client().upload_notice = get_client().upload_notice or (
            f"Most rows of the earlier {file.name} are not in this one, so it was opened beside "
            "it. Its number of groups and their names start afresh."
        )
        return True
    client, digest = get_client(), _compute_digest(file.data)
    previous = None
    with suppress(InputError):  # the uncorrected version may be impossible to cluster
        previous = get_or_fit_run(load_workspace_table(workspace), workspace.settings).to_previous_result()
    client.unload_results()
    _transfer_workspace_state(workspace, old_table, new_table, new_indices, read_options)
    corrections = remap_corrections(workspace.corrections, old_table, new_table, same_file=False)
    dropped_notice = _describe_dropped_corrections(len(workspace.corrections) - len(corrections))
    workspace.settings, workspace.corrections = replace(workspace.settings, previous=previous), corrections
    workspace.data, workspace.digest, workspace.undo_stack, workspace.redo_stack = file.data, digest, [], []
    open_dataset(workspace.key)
    client.upload_notice = (
        f"This {file.name} has replaced the earlier one, and keeps your choices. {dropped_notice}".strip()
    )
    if len(read_options.skip_lines) < len(old_skip_lines):
        client.upload_notice += " A line that you had left out is read again if you have changed it."
    return True


def _open_new_workspace(file: Upload, template: Workspace | None = None) -> None:
    """Open `file` in a new workspace.

    It gets the default settings, unless it was requested as an evicted file, or has columns similar to those of
    `template`, which defaults to the open workspace.
    """
    evicted_file = candidate if (candidate := get_evicted_file()) and candidate.name in ("", file.name) else None
    if evicted_file and file.reading == ReadOptions():
        file = replace(file, reading=reset_file_specific_settings(evicted_file.settings.reading))
    table = _read_within_quota(file.name, file.data, file.reading, None)
    template, settings, notice = template or get_workspace(), Settings(reading=file.reading), ""
    if evicted_file:
        settings = transfer_method_settings(replace(settings, k=evicted_file.settings.k), evicted_file.settings)
        settings = transfer_column_settings(settings, evicted_file.settings, table, table)
        if evicted_file.name:
            notice = (
                f"This is not quite the {file.name} that you had open. Your settings are back, but "
                "not your choices about its rows, nor the groups' names, which may no longer fit."
            )
    elif not template.is_sample and has_similar_columns(old_table := load_workspace_table(template), table):
        settings = transfer_method_settings(settings, template.settings)
        settings = transfer_column_settings(settings, template.settings, old_table, table)
    _register_workspace(_create_workspace(file, table, settings, _generate_workspace_key()))
    get_client().upload_notice = notice


def _create_workspace(file: Upload, table: Table, settings: Settings, key: str) -> Workspace:
    workspace = Workspace(key, file.name, file.data, settings, digest=_compute_digest(file.data))
    _set_loaded_table(workspace, table)
    return workspace


def _register_workspace(workspace: Workspace) -> None:
    client, loaded_table = get_client(), workspace.loaded_table
    client.workspaces[workspace.key] = workspace
    client.evicted_files.pop(workspace.key, None)
    client.pending_upload = None
    for old_workspace in client.upload_workspaces[:-MAX_UPLOADS_PER_CLIENT]:
        client.evicted_files[old_workspace.key] = client.workspaces.pop(old_workspace.key).to_evicted_file()
    open_dataset(workspace.key)
    workspace.loaded_table = loaded_table


def _transfer_workspace_state(
    workspace: Workspace, old_table: Table, new_table: Table, new_indices: IntArray, read_options: ReadOptions
) -> None:
    if not np.array_equal(new_indices, np.arange(len(new_table.frame))):
        workspace.view_state = ViewState()  # it may refer to row indices
        workspace.displayed_run = None
    workspace.settings = replace(
        remap_settings(workspace.settings, old_table, new_table, new_indices), reading=read_options
    )
    workspace.namings = tuple(naming.remap_rows(new_indices, len(new_table.frame)) for naming in workspace.namings)
    workspace.named_settings = None
    _set_loaded_table(workspace, new_table)


def _set_loaded_table(workspace: Workspace, table: Table) -> None:
    workspace.loaded_table = workspace.settings.reading, (), table
    workspace.table_signature, workspace.cell_count = compute_table_signature(table), table.frame.size


def _has_matching_majority(new_indices: IntArray) -> bool:
    return bool(np.mean(new_indices >= 0) >= 0.5)


def _compute_digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _generate_workspace_key() -> str:
    """Return a random key. It appears in the URL, but gives no access without the client's token."""
    return secrets.token_hex(4)
