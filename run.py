"""Run robustkm from a checkout, in a virtual environment that is created on first use.

python3 run.py [ARGUMENTS]   the `robustkm` command; with no arguments, the dashboard
python3 run.py test [...]    the tests, on every core; further arguments go to pytest
python3 run.py lint          ruff and mypy

This file must parse on older Pythons, so that they reach the version check.
"""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
CURRENT_DIRECTORY = Path()
ENVIRONMENT = ROOT / ".venv"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
MIN_PYTHON_VERSION = (3, 15)


def run_module(*arguments: str, cwd: Path = CURRENT_DIRECTORY) -> None:
    """Run `python -m ARGUMENTS` in the environment, and exit if it fails."""
    status = subprocess.call([PYTHON, "-m", *arguments], cwd=cwd)
    if status:
        sys.exit(status)


def install_environment(extra: str) -> None:
    """Install the package with `extra`, such as "[dev]", unless this Python has it with the same requirements."""
    requirements = b"".join((ROOT / name).read_bytes() for name in ("pyproject.toml", "requirements.txt"))
    digest = hashlib.sha256(requirements + sys.version.encode()).hexdigest()[:12]
    marker_file = ENVIRONMENT / f"installed{extra}-{digest}"
    if marker_file.exists():
        return
    print("Setting up .venv. This takes a minute or two, once.", file=sys.stderr)
    for interpreter in ENVIRONMENT.glob("bin/python*"):
        interpreter.unlink()
    # A copy of uv's or mise's Python cannot find its library on macOS. Windows seldom allows symlinks.
    venv.create(ENVIRONMENT, symlinks=os.name != "nt", with_pip=True)
    # Wheels only, as users may have no compiler.
    run_module("pip", "install", "--quiet", "--only-binary=:all:", "--editable", f".{extra}", cwd=ROOT)
    marker_file.touch()


def main() -> None:
    if sys.version_info < MIN_PYTHON_VERSION:
        required, actual = (".".join(map(str, version[:2])) for version in (MIN_PYTHON_VERSION, sys.version_info))
        sys.exit(f"robustkm needs Python {required} or newer, and this is Python {actual}.")
    arguments = sys.argv[1:]
    install_environment("[dev]" if arguments[:1] in (["test"], ["lint"]) else "")
    if arguments[:1] == ["test"]:
        os.environ.setdefault("OMP_NUM_THREADS", "1")  # each core has a worker already
        run_module("pytest", "--numprocesses=auto", *arguments[1:], cwd=ROOT)
    elif arguments == ["lint"]:
        run_module("ruff", "check", ".", cwd=ROOT)
        run_module("ruff", "format", "--check", ".", cwd=ROOT)
        run_module("mypy", cwd=ROOT)
    else:
        run_module("robustkm", *arguments)


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        sys.exit(130)
