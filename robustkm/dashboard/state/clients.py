"""The registry of clients, with the memory quota and the expiry of their data."""

import gc
import logging
import os
import secrets
import threading
import time
from copy import deepcopy
from dataclasses import dataclass, field
from functools import cache

import pyarrow as pa

from robustkm.dashboard.state.client_state import ClientState
from robustkm.dashboard.state.workspace import EvictedFile, Upload, Workspace
from robustkm.errors import InputError
from robustkm.preprocessing.samples import DEFAULT_SAMPLE
from robustkm.server.memory import get_memory_limit_bytes
from robustkm.server.streamlit_internals import close_sessions, free_downloads, is_session_connected
from robustkm.utils.cache import ResultStore

RETENTION_MINUTES = float(os.environ.get("ROBUSTKM_KEEP_MINUTES", "60"))
# The other half of the memory is for the libraries and the working memory of fits.
MEMORY_QUOTA_MB = float(os.environ.get("ROBUSTKM_MEMORY_MB") or get_memory_limit_bytes() // 2 // 1024**2)

_BYTES_PER_CELL = 32  # covers the table, its feature matrix and the cached results
# Streamlit drops its record of a session two minutes after a disconnect, without freeing it.
_IDLE_TIMEOUT_SECONDS = 60
_CLEANUP_INTERVAL_SECONDS = min(15, RETENTION_MINUTES * 60 / 4)


@dataclass(eq=False)
class Client:
    """The server-side state of one browser tab, which survives reloads and lost connections."""

    token: str = field(default_factory=secrets.token_urlsafe, repr=False)  # known only to the browser tab
    workspaces: dict[str, Workspace] = field(default_factory=dict)  # most recently opened last
    evicted_files: dict[str, EvictedFile] = field(default_factory=dict)
    last_open_key: str = DEFAULT_SAMPLE
    pending_upload: Upload | None = None  # read on the next script run
    rejected_upload: tuple[Upload, InputError] | None = None  # the last upload, if it could not be read
    upload_notice: str = ""  # message about the last upload
    upload_count: int = 0  # counts the files sent to any uploader
    has_entered_text: bool = False  # any text, such as a search query
    ui_state: ClientState = field(default_factory=ClientState)
    page_query_params: dict[str, dict[str, str]] = field(default_factory=dict)  # by page path
    result_store: ResultStore = field(default_factory=ResultStore)
    session_ids: set[str] = field(default_factory=set)  # Streamlit sessions
    origin_id: str = field(default_factory=secrets.token_urlsafe)  # shared with duplicated tabs
    clear_count: int = 0  # number of calls to `clear_data`
    last_seen_time: float = field(default_factory=time.monotonic)

    @property
    def upload_workspaces(self) -> list[Workspace]:
        return [workspace for workspace in list(self.workspaces.values()) if not workspace.is_sample]

    @property
    def stored_files(self) -> list[Workspace | Upload]:
        """The uploads, the rejected upload, and any file that a page holds in `ui_state`."""
        rejected_files = [self.rejected_upload[0]] if self.rejected_upload else []
        return [*self.upload_workspaces, *self.ui_state.files, *rejected_files]

    def estimate_memory_bytes(self, replaced_workspace: Workspace | None = None, cell_count: int = 0) -> int:
        """Return the estimated bytes of the client's files with the largest table loaded.

        `replaced_workspace` is excluded, and `cell_count` is the size of a table about to be loaded.
        """
        cell_counts = [
            workspace.cell_count for workspace in self.upload_workspaces if workspace is not replaced_workspace
        ]
        file_bytes = sum(len(file.data) for file in self.stored_files if file is not replaced_workspace)
        return file_bytes + _BYTES_PER_CELL * max([cell_count, *cell_counts])

    def unload_results(self) -> None:
        """Free the tables and results, which can be recomputed."""
        self.result_store = ResultStore()
        for workspace in list(self.workspaces.values()):
            workspace.unload_results()

    def clear_data(self) -> None:
        """Delete the client's files, settings, results and downloads."""
        self.workspaces, self.evicted_files, self.ui_state, self.page_query_params = {}, {}, ClientState(), {}
        self.pending_upload, self.rejected_upload, self.upload_notice = None, None, ""
        self.result_store, self.last_open_key = ResultStore(), DEFAULT_SAMPLE
        self.clear_count += 1
        free_downloads(list(self.session_ids))

    def create_duplicate(self) -> Client:
        """Register and return an independent client with the same files and settings."""
        duplicate = Client(
            workspaces={key: workspace.create_copy() for key, workspace in self.workspaces.items()},
            evicted_files=dict(self.evicted_files),
            last_open_key=self.last_open_key,
            upload_count=self.upload_count,
            has_entered_text=self.has_entered_text,
            ui_state=deepcopy(self.ui_state),
            page_query_params=deepcopy(self.page_query_params),
            result_store=self.result_store,
            origin_id=self.origin_id,
        )
        CLIENTS[duplicate.token] = duplicate
        return duplicate

    def list_duplicates(self) -> list[Client]:
        """Return the clients with the same `origin_id`, including this one."""
        return [client for client in list(CLIENTS.values()) if client.origin_id == self.origin_id]


CLIENTS: dict[str, Client] = {}  # by token


def register_client() -> Client:
    """Create and register a client, and start the cleanup thread if necessary."""
    _start_cleanup_thread()
    client = Client()
    CLIENTS[client.token] = client
    return client


def check_memory_quota(
    client: Client, data: bytes, cell_count: int = 0, replaced_workspace: Workspace | None = None
) -> None:
    """Raise `MemoryQuotaError` if `data` would take all clients together over the quota."""
    other_client_bytes = sum(
        other_client.estimate_memory_bytes() for other_client in list(CLIENTS.values()) if other_client is not client
    )
    required_bytes, quota_bytes = len(data) + _BYTES_PER_CELL * cell_count, MEMORY_QUOTA_MB * 1024**2
    if required_bytes > quota_bytes:
        raise MemoryQuotaError(
            f"It needs about {required_bytes / 1024**2:,.0f} MB of memory, and this server allows "
            f"{MEMORY_QUOTA_MB:,.0f} MB. Use fewer rows, or have ROBUSTKM_MEMORY_MB raised."
        )
    if other_client_bytes + client.estimate_memory_bytes(replaced_workspace, cell_count) + len(data) > quota_bytes:
        raise MemoryQuotaError(
            f"This server is full: its visitors' files may take {MEMORY_QUOTA_MB:,.0f} MB in all. "
            "Try again later, use a smaller file, or free your other files with “Forget my data”."
        )


class MemoryQuotaError(InputError):
    """The server lacks memory for a file. The file is not invalid, and must not be retained."""


def clean_up_clients(now: float) -> None:
    """Unload idle clients and delete expired ones. `now` is a `time.monotonic` value."""
    has_uploads = any(client.upload_count for client in list(CLIENTS.values()))
    for client in list(CLIENTS.values()):
        disconnected_ids = {
            session_id for session_id in list(client.session_ids) if not is_session_connected(session_id)
        }
        if is_connected_client := bool(client.session_ids - disconnected_ids):
            client.last_seen_time = now
        # The client may have disconnected just before a check.
        inactive_seconds = now - client.last_seen_time - _CLEANUP_INTERVAL_SECONDS
        is_expired = inactive_seconds > RETENTION_MINUTES * 60
        is_idle = is_expired or (inactive_seconds > _IDLE_TIMEOUT_SECONDS and bool(disconnected_ids))
        if is_idle:
            client.unload_results()
        if is_expired:
            CLIENTS.pop(client.token, None)
            client.clear_data()
        if is_idle or is_connected_client:  # a reload leaves a connected client with old sessions
            client.session_ids -= disconnected_ids
            close_sessions(disconnected_ids)
    if has_uploads:  # also collects data cleared or replaced since the last check
        gc.collect()
        pa.system_memory_pool().release_unused()  # returns freed pages to the OS


@cache
def _start_cleanup_thread() -> None:
    def run_cleanup_loop() -> None:
        while True:
            time.sleep(_CLEANUP_INTERVAL_SECONDS)
            try:
                clean_up_clients(time.monotonic())
            except Exception:  # the thread must survive, or data would never expire
                logging.getLogger(__name__).exception("Failed to clean up client data")

    threading.Thread(target=run_cleanup_loop, name="robustkm-expiry", daemon=True).start()
