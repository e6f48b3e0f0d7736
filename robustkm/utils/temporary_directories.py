"""Temporary directories that hold user data and must be removed before the process exits."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import TemporaryDirectory

_ACTIVE_DIRECTORIES: set[str] = set()


@contextmanager
def create_temporary_directory() -> Iterator[str]:
    """Yield the path of a temporary directory, which is tracked until the context exits."""
    with TemporaryDirectory(ignore_cleanup_errors=True) as directory:
        _ACTIVE_DIRECTORIES.add(directory)
        try:
            yield directory
        finally:
            _ACTIVE_DIRECTORIES.discard(directory)


def remove_temporary_directories() -> None:
    """Remove all active temporary directories, before an exit that skips Python's cleanup."""
    for directory in list(_ACTIVE_DIRECTORIES):
        shutil.rmtree(directory, ignore_errors=True)
