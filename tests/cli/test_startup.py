import signal
import subprocess
import sys

import pytest

import robustkm
from robustkm.utils.paths import APP_ROOT

IMPORT_TIME_COMMAND = [sys.executable, "-X", "importtime", "-m", "robustkm"]


@pytest.mark.parametrize("command_line", ["--help", "cluster --help", "cluster in.csv -k three"])
def test_help_and_argument_errors_import_no_large_library(command_line):
    import_log = subprocess.run([*IMPORT_TIME_COMMAND, *command_line.split()], cwd=APP_ROOT, capture_output=True).stderr
    assert b"robustkm.utils.terminal" in import_log
    assert not [name for name in (b"numpy", b"pydantic", b"streamlit") if name in import_log]


@pytest.mark.skipif(sys.platform == "win32", reason="It sends a POSIX signal.")
def test_sigint_during_imports_prints_no_traceback():
    command = [*IMPORT_TIME_COMMAND, "methods"]
    with subprocess.Popen(command, cwd=APP_ROOT, stderr=subprocess.PIPE) as process:
        next(line for line in process.stderr if b"numpy" in line)
        process.send_signal(signal.SIGINT)
        assert b"Traceback" not in process.stderr.read()
    assert process.returncode == 130


def test_public_api_supports_complete_workflow(tmp_path):
    assert all(getattr(robustkm, name).__name__ == name for name in robustkm.__all__)
    (data_path := tmp_path / "in.csv").write_text("x\n1.5\n2.5\n3\n-9\n40\n41.5\n43\n")
    settings = robustkm.Settings(k=2, reading=robustkm.ReadOptions(missing_codes=("-9",)))
    run = robustkm.run_on(robustkm.read_table(data_path, settings.reading), settings)
    robustkm.save_model(run, tmp_path / "m.json")
    applied = robustkm.apply_model(robustkm.load_model(tmp_path / "m.json"), data_path)
    assert robustkm.centres_table(applied).equals(robustkm.centres_table(run))
    assert robustkm.labelled_table(applied)["cluster"].isna().sum() == 1
