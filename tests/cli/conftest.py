import shutil

import pytest

from robustkm import cli
from robustkm.utils.paths import SAMPLE_DATA_DIRECTORY


@pytest.fixture
def cli_runner(tmp_path, monkeypatch, capsys):
    """A function that runs a command in a directory containing in.csv.

    It returns the exit code, standard output and standard error.
    """
    monkeypatch.chdir(tmp_path)
    shutil.copy(SAMPLE_DATA_DIRECTORY / "customers.csv", "in.csv")

    def run_cli(command_line, *extra_arguments):
        exit_code = 0
        try:
            cli.main([*command_line.split(), *map(str, extra_arguments)])
        except SystemExit as system_exit:
            exit_code = system_exit.code
        return exit_code, *capsys.readouterr()

    return run_cli
