"""Scheduling of script runs, and of the event loop that sends their output."""

import asyncio
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import wait
from contextlib import contextmanager

_POLL_SECONDS = 0.5

_IDLE_WINDOW_SECONDS = 0.001
_MAX_BLOCK_SECONDS = 0.05  # for the loop or a run to wait for the other
_event_loops: list[asyncio.AbstractEventLoop] = []  # empty unless `robustkm` started the server


class RunQueue:
    """A FIFO queue that serialises script runs.

    Concurrent runs would each finish only when nearly all the others had. A run that exceeds `time_slice_seconds`
    continues concurrently with the next.
    """

    def __init__(self, time_slice_seconds: float) -> None:
        self._time_slice_seconds, self._lock = time_slice_seconds, threading.Lock()
        self._tickets: list[threading.Event] = []  # the first ticket is the running one
        self._slice_start_time = 0.0

    @contextmanager
    def acquire(self, on_wait: Callable[[int], object]) -> Iterator[None]:
        """Block until the caller is first in the queue, and hold that position in the context.

        `on_wait` is called periodically with the number of runs ahead. It may raise to leave the queue.
        """
        with self._lock:
            self._tickets.append(ticket := threading.Event())
            self._admit_next_run()
        try:
            while not ticket.wait(_POLL_SECONDS):
                with self._lock:
                    self._admit_next_run()
                    queue_position = 0 if ticket.is_set() else self._tickets.index(ticket)
                if queue_position:
                    on_wait(queue_position)
            yield
        finally:
            with self._lock:
                if ticket in self._tickets:
                    self._tickets.remove(ticket)
                self._admit_next_run()

    def _admit_next_run(self) -> None:
        """Drop the running ticket if its time slice has expired, then signal the first ticket."""
        tickets, now = self._tickets, time.monotonic()
        if tickets and tickets[0].is_set() and now - self._slice_start_time > self._time_slice_seconds:
            del tickets[0]
        if tickets and not tickets[0].is_set():
            self._slice_start_time = now
            tickets[0].set()


def register_event_loop() -> None:
    """Store the running event loop for `defer_message_sending`."""
    _event_loops[:] = [asyncio.get_running_loop()]


@contextmanager
def defer_message_sending() -> Iterator[None]:
    """Pause the event loop while a page renders, then wait until it has sent the page.

    The event loop and a running script contend for the GIL at every message. That slows both, and starves the loop so
    that with many clients no page would arrive before the last one.
    """
    render_finished, loops = threading.Event(), [loop for loop in _event_loops if loop.is_running()]
    for loop in loops:
        loop.call_soon_threadsafe(render_finished.wait, _MAX_BLOCK_SECONDS)
    try:
        yield
    finally:
        render_finished.set()
    for loop in filter(lambda event_loop: event_loop.is_running(), loops):
        idle_future = asyncio.run_coroutine_threadsafe(
            wait_until_cpu_idle(time.thread_time, _IDLE_WINDOW_SECONDS, 0.5), loop
        )
        wait([idle_future], _MAX_BLOCK_SECONDS)
        idle_future.cancel()


async def wait_until_cpu_idle(cpu_clock: Callable[[], float], window_seconds: float, max_cpu_fraction: float) -> None:
    """Wait until `cpu_clock` advances by less than `max_cpu_fraction` of `window_seconds`."""
    while True:
        start_cpu_time = cpu_clock()
        await asyncio.sleep(window_seconds)
        if cpu_clock() - start_cpu_time < window_seconds * max_cpu_fraction:
            return
