"""Windows, macOS and container behaviour, tested with mocks and not on those systems."""

import ast
import platform
import runpy
import signal
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

import psutil
import pytest

from robustkm import InputError
from robustkm.cli.files import check_output_paths
from robustkm.server import memory
from robustkm.utils.paths import APP_ROOT


def test_allocator_setup_opens_no_library_or_executable_outside_linux(monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    monkeypatch.setenv("ARROW_DEFAULT_MEMORY_POOL", "system")
    monkeypatch.setattr(
        platform, "libc_ver", lambda: pytest.fail("platform.libc_ver must not be called: it opens sys.executable")
    )
    monkeypatch.setattr(memory.ctypes, "CDLL", lambda name: pytest.fail("ctypes.CDLL must not be called outside Linux"))
    memory.configure_single_heap()


@pytest.mark.parametrize(
    ("files", "limit"),
    [
        ({}, None),
        ({"sys/fs/cgroup/memory.max": "max"}, None),
        ({"sys/fs/cgroup/memory.max": "2700000"}, 2_700_000),
        ({"sys/fs/cgroup/memory/memory.limit_in_bytes": "900000"}, 900_000),
        ({"proc/self/cgroup": "0::/a/b", "sys/fs/cgroup/a/memory.max": "500000"}, 500_000),
    ],
)
def test_usable_memory_respects_cgroup_limit(tmp_path, files, limit):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert memory.get_memory_limit_bytes(tmp_path) == (limit or psutil.virtual_memory().total)


@pytest.mark.parametrize(("system", "expected_symlinks"), [("posix", True), ("nt", False)])
def test_virtual_environment_uses_symlinks_except_on_windows(tmp_path, monkeypatch, system, expected_symlinks):
    install, symlink_arguments = runpy.run_path(str(APP_ROOT / "run.py"))["install_environment"], []
    os = type("os", (), {"name": system})
    install.__globals__.update(ENVIRONMENT=tmp_path, run_module=lambda *_, cwd: None, os=os)
    monkeypatch.setattr(venv, "create", lambda directory, **options: symlink_arguments.append(options["symlinks"]))
    install("")
    assert symlink_arguments == [expected_symlinks]


def test_unwritable_directory_is_probed_once(tmp_path, monkeypatch):
    attempts = []

    def raise_permission_error(path, *_):
        attempts.append(path)
        raise PermissionError(13, "Access is denied")

    monkeypatch.setattr(Path, "open", raise_permission_error)
    monkeypatch.setattr(
        tempfile,
        "TemporaryFile",
        lambda **_: pytest.fail("tempfile.TemporaryFile must not be called: it retries on Windows"),
    )
    with pytest.raises(InputError, match="Access is denied"):
        check_output_paths([tmp_path / "out.csv"], [])
    assert len(attempts) == 1


def test_sigint_while_writing_workbook_leaves_no_files(tmp_path, monkeypatch):
    script = f"""
import os, sys
from robustkm.cli import main
from robustkm.io import writers

def add_sheet_then_interrupt(*arguments, add_sheet=writers._add_sheet):
    add_sheet(*arguments)
    os.kill(os.getpid(), {int(signal.SIGINT)})

writers._add_sheet = add_sheet_then_interrupt
main(sys.argv[1:])
"""
    (temporary_directory := tmp_path / "scratch").mkdir()
    monkeypatch.setenv("TMPDIR", str(temporary_directory))
    argv = ["cluster", "sample_data/iris.csv", "-k", "2", "-o", tmp_path / "out.xlsx"]
    assert subprocess.call([sys.executable, "-c", script, *argv], cwd=APP_ROOT) == 130
    assert list(tmp_path.rglob("*")) == [temporary_directory]


def test_older_python_gets_one_sentence(monkeypatch):
    source = (APP_ROOT / "run.py").read_text(encoding="utf-8")
    ast.parse(source, feature_version=(3, 7))
    main = runpy.run_path(str(APP_ROOT / "run.py"))["main"]
    monkeypatch.setattr(sys, "version_info", (3, 14, 2))
    with pytest.raises(SystemExit, match=r"^robustkm needs Python 3\.15 or newer, and this is Python 3\.14\.$"):
        main()
