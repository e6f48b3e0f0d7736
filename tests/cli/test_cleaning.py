"""`--suspects`, `--corrections` and `--cleaned`."""

import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from robustkm import Settings, read_corrections, read_table
from robustkm.views.export.cleaning import serialise_cleaned_file, serialise_corrections
from robustkm.views.export.reproduce import ExportFileNames, build_cli_command, build_python_script


@pytest.fixture
def expected_text(cli_runner):
    """The text of people.csv without its error, which is a height in metres in row 8."""
    rng = np.random.default_rng(0)
    heights = rng.normal(172, 8, 120).round().astype(int)
    heights[7] = 169
    lines = [f"P{index};{height};{height * 0.9 - 85 + rng.normal(0, 4):.1f}" for index, height in enumerate(heights)]
    text = "\n".join(["Name;Height;Weight", *lines, ""]).replace(".", ",")
    Path("people.csv").write_bytes(text.replace("P7;169", "P7;1,69").encode())
    return text


@pytest.mark.parametrize("list_name", ["suspects.csv", "suspects.xlsx"])
def test_unedited_suspects_clean_the_file(cli_runner, expected_text, list_name):
    assert "1 cell is a likely error." in cli_runner(f"cluster people.csv -k 2 --suspects {list_name}")[1]
    assert read_corrections(list_name)[0][:4] == (7, "Height", 1.69, 169)
    _, output, _ = cli_runner(f"cluster people.csv -k 2 --corrections {list_name} --cleaned cleaned.csv")
    assert "You corrected 1 cell." in output and "likely error" not in output
    assert Path("cleaned.csv").read_bytes() == expected_text.encode()
    _, output, _ = cli_runner(f"cluster cleaned.csv -k 2 --corrections {list_name}")
    assert "the old value is no longer there: Height in row 8." in output


def test_apply_corrects_the_file_and_converts_it(cli_runner, expected_text):
    assert "Add --suspects FILE" in cli_runner("cluster people.csv -k 2 --save-model model.json")[1]
    Path("list.csv").write_text("row,column,correction\n8,Height,169\n")
    assert cli_runner("apply model.json people.csv --corrections list.csv --cleaned cleaned.xlsx")[0] == 0
    pd.testing.assert_frame_equal(read_table("cleaned.xlsx").frame, read_table(expected_text.encode()).frame)


def test_copied_code_reproduces_the_downloads(cli_runner, expected_text):
    names, settings = ExportFileNames("people.csv"), Settings(k=2)
    table = read_table("people.csv", corrections=read_corrections(b"row,column,correction\n8,Height,blank\n"))
    Path(names.corrections).write_bytes(serialise_corrections(table))
    assert cli_runner("", *shlex.split(build_cli_command(settings, names, has_corrections=True))[1:])[0] == 0
    assert Path(names.cleaned).read_bytes() == serialise_cleaned_file(table, Path("people.csv").read_bytes())[0]
    labelled_bytes = Path("people-clustered.csv").read_bytes()
    exec(build_python_script(settings, names, has_corrections=True), {})
    assert Path("people-clustered.csv").read_bytes() == labelled_bytes


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--corrections list.csv --cleaned in.csv", "is an input"),
        ("--corrections list.csv --suspects list.csv", "is an input"),
        ("--cleaned cleaned.csv", "Add --corrections"),
    ],
)
def test_invalid_flags_are_rejected(cli_runner, flags, message):
    exit_code, _, error_output = cli_runner(f"cluster in.csv {flags}")
    assert exit_code == 2 and message in error_output
