"""Terminal output and SIGINT handling."""

import re
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TextIO

_PROGRESS_WIDTH = 70


def print_lines(*lines: str) -> None:
    """Print `lines` to standard output."""
    _print_sanitised(lines, sys.stdout)


def print_warnings(*lines: str) -> None:
    """Print `lines` to standard error."""
    _print_sanitised(lines, sys.stderr)


def print_progress(stage: str = "") -> None:
    """Show `stage` on standard error if that is a terminal. The next output overwrites it."""
    if sys.stderr.isatty():
        text = f"{stage}..." if stage else ""
        print(f"\r{text:{_PROGRESS_WIDTH}}\r{text}", end="", file=sys.stderr, flush=True)


@contextmanager
def handle_interrupt(handler: Callable[..., None]) -> Iterator[None]:
    """Install `handler` for SIGINT for the duration of the context."""
    previous_handler = signal.signal(signal.SIGINT, handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous_handler)


def _print_sanitised(lines: tuple[str, ...], stream: TextIO) -> None:
    """Print `lines`, replacing control codes and characters that `stream` cannot encode."""
    print_progress()
    text = re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", " ", "".join(f"{line}\n" for line in lines))
    encoding = stream.encoding or "utf-8"
    with suppress(BrokenPipeError):  # A closed pipe, as with `head`, must not stop the command.
        print(text.encode(encoding, "replace").decode(encoding), end="", file=stream, flush=True)
