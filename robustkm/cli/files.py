"""Output files. No input is ever overwritten, and no output is left partially written."""

import errno
import os
import secrets
import shutil
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from robustkm.utils.terminal import handle_interrupt
from robustkm.errors import InputError

_UNSUPPORTED_SUFFIXES = (".xls", ".xlsm", ".xlsb", ".ods", ".parquet")
_PROBE_BYTES = 4096


def is_workbook_path(path: Path) -> bool:
    return path.suffix.lower() == ".xlsx"


def check_output_paths(outputs: list[Path | None], inputs: list[Path | None]) -> None:
    """Raise `InputError` if any of `outputs` cannot or must not be written.

    Commands call this before they do any work.
    """
    targets = [path for path in outputs if path]
    for index, path in enumerate(targets):
        with _translate_write_errors(path):
            if any(_is_same_file(path, source) for source in inputs if source):
                raise InputError(f'"{path}" is an input, and robustkm never overwrites one. Choose another name.')
            if any(_is_same_file(path, other) for other in targets[:index]):
                raise InputError(f'"{path}" is given for two outputs. Give each its own name.')
            if path.suffix.lower() in _UNSUPPORTED_SUFFIXES:
                raise InputError(f"robustkm does not write {path.suffix} files. Use .csv or .xlsx.")
            if path.is_dir():
                raise InputError(f'"{path}" is a folder. Give the name of a file.')
            if not path.parent.is_dir():
                raise InputError(f'There is no folder "{path.parent}". Make it, or choose another.')
            if path.is_file():
                path.open("r+b").close()  # Fails if the file is read-only or open in Excel.
            if path.is_file() or not path.exists():
                _probe_directory(path)


@handle_interrupt(signal.default_int_handler)
def _probe_directory(path: Path) -> None:
    """Write a small file beside `path`, which fails if the directory is read-only or full.

    `tempfile` is not used, because on Windows it would retry indefinitely.
    """
    temporary_path = _make_temporary_path(path)
    file = temporary_path.open("xb")
    try:
        with file:
            file.write(bytes(_PROBE_BYTES))
    finally:
        temporary_path.unlink()


def _make_temporary_path(path: Path) -> Path:
    return _resolve_path(path).with_name(f".robustkm-{secrets.token_hex(8)}")


@handle_interrupt(signal.default_int_handler)  # Lets Ctrl-C remove the temporary files.
def write_files_atomically(contents: dict[Path, bytes]) -> None:
    """Write all `contents` to temporary files beside their paths, then rename each of them."""
    temporary_paths: dict[Path, Path] = {}
    try:
        for path, data in contents.items():
            with _translate_write_errors(path):
                if path.exists() and not path.is_file():  # A pipe or a device such as /dev/null.
                    path.write_bytes(data)
                    continue
                temporary_paths[path] = temporary_path = _make_temporary_path(path)
                temporary_path.touch(exist_ok=False)
                if path.exists():
                    shutil.copymode(path, temporary_path)
                temporary_path.write_bytes(data)
        for path, temporary_path in temporary_paths.items():
            with _translate_write_errors(path):
                temporary_path.replace(_resolve_path(path))
    finally:
        for temporary_path in temporary_paths.values():
            if temporary_path.exists():
                temporary_path.unlink()


def _resolve_path(path: Path) -> Path:
    return Path(os.path.realpath(path))  # Unlike `Path.resolve`, this tolerates a symlink loop.


def _is_same_file(path: Path, other: Path) -> bool:
    both_exist = path.exists() and other.exists()
    return path.is_file() and path.samefile(other) if both_exist else _resolve_path(path) == _resolve_path(other)


@contextmanager
def _translate_write_errors(path: Path) -> Iterator[None]:
    """Convert an `OSError` to an `InputError` that names `path` and a remedy."""
    try:
        yield
    except OSError as error:
        remedy = "Check the name and the folder, and that no other program has it open"
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            remedy = "Free some space, or choose another disk"
        raise InputError(f'"{path}" cannot be written: {error.strerror}. {remedy}.') from error
