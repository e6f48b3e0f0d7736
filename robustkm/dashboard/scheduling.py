"""The page queue and the upload queue of script runs, with their progress messages."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from robustkm.dashboard import state
from robustkm.server.scheduling import RunQueue, defer_message_sending
from robustkm.utils.text import format_count

# The time slice is enough to cluster a small table, which is much slower when runs are concurrent.
_PAGE_QUEUE = RunQueue(time_slice_seconds=1.5)
_UPLOAD_QUEUE = RunQueue(time_slice_seconds=10.0)
_TOAST_DELAY_SECONDS = 1.0


@contextmanager
def acquire_page_queue() -> Iterator[None]:
    """Wait in the page queue, unless this run has a pending upload."""
    next_toast_time = time.monotonic() + _TOAST_DELAY_SECONDS

    def report_wait(queue_position: int) -> None:
        nonlocal next_toast_time
        state.stop_if_superseded()
        if time.monotonic() > next_toast_time:
            next_toast_time += 5  # the previous toast has expired by then
            st.toast(f"The server is busy, with {format_count(queue_position, 'visitor')} ahead of you.")

    queue_context = nullcontext() if state.has_pending_upload() else _PAGE_QUEUE.acquire(report_wait)
    with queue_context, defer_message_sending():
        yield


@contextmanager
def acquire_upload_queue(placeholder: DeltaGenerator) -> Iterator[None]:
    """Wait in the upload queue if this run has a pending upload to read and cluster.

    The position in the queue is displayed in `placeholder`.
    """
    reported_position = 0

    def report_wait(queue_position: int) -> None:
        nonlocal reported_position
        state.stop_if_superseded()
        if queue_position != reported_position:
            reported_position = queue_position
            placeholder.info(f"Your file is in the queue, with {format_count(queue_position, 'other')} ahead of it.")

    with _UPLOAD_QUEUE.acquire(report_wait) if state.has_pending_upload() else nullcontext():
        placeholder.empty()
        yield
