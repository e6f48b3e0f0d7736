"""The workspace of one file or sample: its settings, UI state and undo history."""

from copy import deepcopy
from dataclasses import dataclass, field, fields, replace
from functools import cache
from typing import NamedTuple

from robustkm.analysis.run import Run
from robustkm.dashboard.state.cluster_naming import ClusterNaming
from robustkm.dashboard.state.view_state import ViewState
from robustkm.data.table import Correction, Table
from robustkm.preprocessing.samples import SAMPLES
from robustkm.settings import MethodSettings, ReadOptions, Settings
from robustkm.utils.paths import SAMPLE_DATA_DIRECTORY

_MAX_UNDO_STEPS = 100

# Settings that refer to no row or column, so they apply to any file and disclose nothing of it.
GENERAL_SETTINGS = tuple(
    setting_field.name
    for setting_field in fields(MethodSettings)
    if not setting_field.metadata["this_file_only"] and setting_field.name != "column_weights"
)


@dataclass(frozen=True)
class Upload:
    """An uploaded file or pasted text, with its read options."""

    name: str
    data: bytes = field(repr=False)
    reading: ReadOptions = field(default_factory=ReadOptions)
    workspace_key: str = ""  # empty for a new file, which has no workspace yet


@dataclass(frozen=True)
class ContaminationOptions:
    """The kind and fraction of synthetic outliers to inject."""

    kind: str
    fraction: float


class UndoSnapshot(NamedTuple):
    """The workspace state that undo and redo restore."""

    settings: Settings
    contamination: ContaminationOptions | None
    namings: tuple[ClusterNaming, ...]
    table_signature: str
    corrections: tuple[Correction, ...]


class SettingsChange(NamedTuple):
    """The settings of the last two results displayed for one table, or before and after a correction to it."""

    table_digest: str
    previous_settings: Settings | None
    current_settings: Settings
    condition: str = ""  # a later change to both, such as "without the screen"
    current_corrections: tuple[Correction, ...] = ()
    previous_corrections: tuple[Correction, ...] | None = None  # None unless the change was to the corrections


@dataclass(eq=False)
class Workspace:
    """One open file or sample, with its settings, results and undo history."""

    key: str  # the sample's key, or a random key for an upload
    name: str
    data: bytes = field(repr=False)
    settings: Settings  # never has `group_names`, which are stored in `namings`
    contamination: ContaminationOptions | None = None
    namings: tuple[ClusterNaming, ...] = ()
    corrections: tuple[Correction, ...] = field(default=(), repr=False)  # user data: never in a URL or sessionStorage
    table_signature: str = ""  # identifies the table after a change of read options
    digest: str = ""  # SHA-256 of `data`
    cell_count: int = 0
    view_state: ViewState = field(default_factory=ViewState)
    # The last result's settings with names by cluster index, as stored in URLs and sessionStorage.
    named_settings: Settings | None = None
    loaded_table: tuple[ReadOptions, tuple[Correction, ...], Table] | None = None
    displayed_run: Run | None = None  # the next result aligns its colours with this one
    last_change: SettingsChange | None = None
    undo_stack: list[UndoSnapshot] = field(default_factory=list)
    redo_stack: list[UndoSnapshot] = field(default_factory=list)

    @property
    def is_sample(self) -> bool:
        return self.key in SAMPLES

    @property
    def table(self) -> Table | None:
        """The table, if it is loaded and was read with the current read options and corrections."""
        loaded_table = self.loaded_table
        return (
            loaded_table[2] if loaded_table and loaded_table[:2] == (self.settings.reading, self.corrections) else None
        )

    def to_evicted_file(self) -> EvictedFile:
        settings, named_settings = self.settings, self.named_settings
        if self.corrections:  # a centre in `previous` can equal a corrected cell
            settings = replace(settings, previous=None)
        if named_settings and named_settings.previous != settings.previous:
            named_settings = replace(named_settings, previous=settings.previous)
        return EvictedFile(self.key, self.name, settings, self.digest, named_settings)

    def create_copy(self) -> Workspace:
        return replace(
            self,
            view_state=deepcopy(self.view_state),
            undo_stack=[*self.undo_stack],
            redo_stack=[*self.redo_stack],
        )

    def unload_results(self) -> None:
        """Free the table and the displayed run, which can be recomputed."""
        self.loaded_table = self.displayed_run = None

    def commit_snapshot(self) -> None:
        """Push the current state on the undo stack if it has changed, and clear the redo stack if so."""
        snapshot = UndoSnapshot(self.settings, self.contamination, self.namings, self.table_signature, self.corrections)
        if [snapshot] != self.undo_stack[-1:]:
            self.undo_stack, self.redo_stack = [*self.undo_stack[-_MAX_UNDO_STEPS:], snapshot], []

    def undo_change(self) -> None:
        self.commit_snapshot()
        if len(self.undo_stack) > 1:
            self.redo_stack.append(self.undo_stack.pop())
            self._restore_snapshot(self.undo_stack[-1])

    def redo_change(self) -> None:
        self.commit_snapshot()
        if self.redo_stack:
            self.undo_stack.append(self.redo_stack.pop())
            self._restore_snapshot(self.undo_stack[-1])

    def _restore_snapshot(self, snapshot: UndoSnapshot) -> None:
        self.settings, self.contamination, self.namings, self.table_signature, self.corrections = snapshot


@dataclass(frozen=True)
class EvictedFile:
    """The settings of a file that the server does not hold.

    The browser tab stores these records as JSON, with the field names as keys.
    """

    key: str
    name: str  # empty if the file is known only from a link
    settings: Settings
    digest: str = ""
    named_settings: Settings | None = None


def build_sample_settings(key: str) -> Settings:
    return Settings(k=SAMPLES[key].k, preparation=SAMPLES[key].preparation)


def create_sample_workspace(key: str) -> Workspace:
    return Workspace(key, SAMPLES[key].title, _read_sample_bytes(key), build_sample_settings(key))


@cache
def _read_sample_bytes(key: str) -> bytes:
    return (SAMPLE_DATA_DIRECTORY / f"{key}.csv").read_bytes()
