import json
import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from robustkm.algorithms import ALGORITHMS
from robustkm.detectors import DETECTORS
from robustkm.distances import DISTANCES
from robustkm.initialisers import INITIALISERS
from robustkm.utils.paths import APP_ROOT, SAMPLE_DATA_DIRECTORY


def read_directory_files():
    return {path.name: path.read_bytes() for path in Path().iterdir() if path.is_file()}


def read_saved_settings():
    return json.loads(Path("m.json").read_bytes())["settings"]


def test_apply_reproduces_labels_of_cluster(cli_runner):
    outputs = "-o out.csv --centres c.xlsx --report r.html --save-model m.json"
    exit_code, stdout, stderr = cli_runner(f"cluster in.csv -k 3 {outputs}")
    assert (exit_code, stderr) == (0, "")
    assert "Read 300 rows" in stdout
    assert "300 grouped, of which 6 are outliers" in stdout
    assert read_directory_files().keys() == {"in.csv", "out.csv", "c.xlsx", "r.html", "m.json"}
    assert cli_runner("apply m.json in.csv -o again.xlsx")[0] == 0
    clustered, applied = pd.read_csv("out.csv"), pd.read_excel("again.xlsx", engine="openpyxl")
    assert (clustered["outlier"] == (clustered["label"] == "outlier")).all()
    assert clustered[["cluster", "outlier"]].equals(applied[["cluster", "outlier"]])


def test_runs_as_module_with_ascii_terminal(tmp_path):
    command = [sys.executable, "-m", "robustkm", "cluster", SAMPLE_DATA_DIRECTORY / "iris.csv", "-k", "3"]
    ascii_environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    subprocess.run([*command, "-o", tmp_path / "o.csv"], cwd=APP_ROOT, env=ascii_environment, check=True)
    assert set(pd.read_csv(tmp_path / "o.csv")["cluster"]) == {1, 2, 3}


@pytest.mark.parametrize(
    ("command_line", "message"),
    [
        ("cluster nothing.csv -o old.csv", "cannot be opened"),
        ("cluster in.csv -k 0 -o old.csv", "K, the number"),
        ("cluster in.csv -k three -o old.csv", "whole number"),
        ("cluster in.csv --columns nope -o old.csv", "no column named “nope”"),
        ("cluster in.csv --outlier nope -o old.csv", "boxplot"),
        ("cluster in.csv --option nope=1 -o old.csv", "no option 'nope'"),
        ("cluster in.csv --threshold nan -o old.csv", "invalid number"),
        ("cluster in.csv --settings old.csv -o new.csv", "not JSON"),
        ("cluster in.csv -o ./in.csv", "never overwrites"),
        ("cluster in.csv --settings s.json --save-model s.json", "never overwrites"),
        ("cluster in.csv -o new.csv --report new.csv", "two outputs"),
        ("cluster in.csv -o old.csv --report no/r.html", "no folder"),
        ("cluster in.csv -o .", "is a folder"),
        ("cluster in.csv -o new.xls", "does not write .xls"),
        ("cluster in.csv -o old.csv --algorithm dbscan --save-model m.json", "cannot be saved"),
        ("apply s.json in.csv -o old.csv", "holds settings"),
        ("in.csv", "invalid choice"),
        ("cluster in.csv --missing fill", "Give auto or drop"),
        ("cluster in.csv --survey-rules 2", "unrecognized arguments"),
        ("cluster in.csv --former-figures", "unrecognized arguments"),
    ],
)
def test_invalid_input_prints_error_and_changes_no_file(cli_runner, command_line, message):
    Path("old.csv").write_text("original")
    Path("s.json").write_text('{"k": 2}')
    files_before = read_directory_files()
    exit_code, stdout, stderr = cli_runner(command_line)
    assert (exit_code, stdout) == (2, "")
    assert message in stderr
    assert read_directory_files() == files_before


def test_output_hard_linked_to_input_is_rejected(cli_runner):
    os.link("in.csv", "link.csv")
    assert "never overwrites" in cli_runner("cluster in.csv -o link.csv")[2]


def test_full_disk_preserves_existing_files(cli_runner, monkeypatch):
    Path("old.csv").write_text("original")
    files_before, original_write, calls = read_directory_files(), Path.write_bytes, []

    def write_until_disk_full(path, data):
        calls.append(original_write(path, data[:10]))
        if len(calls) == 2:
            raise OSError(28, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", write_until_disk_full)
    exit_code, _, stderr = cli_runner("cluster in.csv -k 3 -o old.csv --centres c.csv")
    assert exit_code == 2
    assert "No space left" in stderr
    assert read_directory_files() == files_before


def test_blocking_question_lists_flags_that_answer_it(cli_runner):
    Path("doubt.tsv").write_text("a\tb\n1,837\t2\n2,150\t5\n3,204\t4\n")
    exit_code, _, stderr = cli_runner("cluster doubt.tsv -k 1 -o out.csv")
    assert exit_code == 2
    assert '--decimal ","' in stderr
    assert cli_runner("cluster doubt.tsv -k 1 --decimal , --centres c.csv")[0] == 0
    assert pd.read_csv("c.csv", sep=";", decimal=",")["a"][0] == pytest.approx(2.397)


def test_non_blocking_question_is_printed(cli_runner):
    Path("old.csv").write_bytes("city,x\nŁódź,1.5\nKraków,2.5\nToruń,4.5\n".encode("cp1250"))
    exit_code, _, stderr = cli_runner("cluster old.csv -k 1")
    assert exit_code == 0
    assert "--encoding cp1250" in stderr
    assert cli_runner("cluster old.csv -k 1 --encoding cp1250 -o out.csv")[2] == ""
    assert pd.read_csv("out.csv")["city"][0] == "Łódź"


def test_flags_override_settings_file(cli_runner):
    file_settings = {"k": 2, "seed": 5, "outlier_options": {"quartiles": "midpoint"}, "group_names": ["a"]}
    Path("s.json").write_text(json.dumps(file_settings))
    assert "1 · a " in cli_runner("cluster in.csv --settings s.json --seed 5")[1]
    flags = "-k 3 --outlier zscore --threshold 2"
    assert "1 · a " not in cli_runner(f"cluster in.csv --settings s.json {flags} --save-model m.json")[1]
    saved = read_saved_settings()
    assert (saved["k"], saved["seed"], saved["outlier_options"]) == (3, 5, {"threshold": 2})
    cli_runner("cluster in.csv --settings m.json --save-model again.json")
    assert json.loads(Path("again.json").read_bytes())["settings"] == saved


def test_options_are_passed_to_the_algorithm_in_use(cli_runner):
    cli_runner("cluster in.csv -k 3 --algorithm adaptive-tukey --threshold 2 --save-model m.json")
    assert read_saved_settings()["algorithm_options"] == {"threshold": 2}
    pd.read_csv(SAMPLE_DATA_DIRECTORY / "survey.csv", nrows=60).to_csv(survey := "survey.csv", index=False)
    cli_runner("cluster -k 3 --categorical all -o crisp.csv", survey)
    cli_runner("cluster -k 3 --categorical all --option fuzziness=2 -o fuzzy.csv", survey)
    crisp, fuzzy = (pd.read_csv(f"{name}.csv")["membership_1"] for name in ("crisp", "fuzzy"))
    assert fuzzy.std() < 0.8 * crisp.std()


def test_unused_flag_is_reported(cli_runner):
    stdout = cli_runner("cluster in.csv -k 3 --algorithm kmeans --outlier lof")[1]
    assert "Plain K-Means does not use --outlier" in stdout


def test_missing_codes_accepts_negative_values(cli_runner):
    assert "1 with gaps" in cli_runner("cluster in.csv -k 3 --missing-codes -999,490")[1]


def test_methods_lists_every_registry(cli_runner):
    text = " ".join(cli_runner("methods")[1].split()).replace("- ", "-")
    for registry in (ALGORITHMS, DETECTORS, INITIALISERS, DISTANCES):
        for method in registry.values():
            expected_texts = f"{method.key}:", method.use_when, method.source, method.reconstruction
            assert all(expected.replace("- ", "-") in text for expected in expected_texts)


def test_dashboard_starts_only_without_subcommand_help_or_version(cli_runner, monkeypatch):
    serve_calls = []
    monkeypatch.setattr("robustkm.server.launcher.serve_dashboard", serve_calls.append)
    cli_runner("")
    cli_runner("--share --server.port 8600")
    assert "cluster" in cli_runner("--help")[1]
    assert cli_runner("--version")[1].startswith("robustkm ")
    assert serve_calls == [[], ["--share", "--server.port", "8600"]]


@pytest.mark.skipif(sys.platform == "win32", reason="It limits the size of a process's files.")
def test_full_disk_while_writing_workbook_prints_one_error(cli_runner):
    limit_statement = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (8000, 8000))"
    script = f"import robustkm.cli.cluster; {limit_statement}; robustkm.cli.main()"
    command = [sys.executable, "-c", script, "cluster", "in.csv", "-k", "3", "-o", "out.xlsx"]
    process = subprocess.run(command, env=os.environ | {"PYTHONPATH": str(APP_ROOT)}, capture_output=True, text=True)
    assert process.returncode == 2
    assert "cannot be written: File too large" in process.stderr
    assert len(process.stderr.splitlines()) == 1
    assert read_directory_files().keys() == {"in.csv"}


def test_full_disk_is_reported_before_input_is_opened(cli_runner):
    resource = pytest.importorskip("resource")
    cli_runner("cluster nothing.csv")  # Imports the command, which may write bytecode files.
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, limits[1]))
    try:
        exit_code, _, stderr = cli_runner("cluster nothing.csv -k 3 -o out.xlsx")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert exit_code == 2
    assert "cannot be written: File too large" in stderr
    assert len(stderr.splitlines()) == 1
    assert read_directory_files().keys() == {"in.csv"}


def test_unwritable_directory_is_rejected_before_input_is_opened(cli_runner):
    Path("locked").mkdir(0o555)
    if os.access("locked", os.W_OK):
        pytest.skip("This user can write anywhere.")
    exit_code, _, stderr = cli_runner("cluster nothing.csv --report locked/r.html")
    assert (exit_code, "cannot be written: Permission denied" in stderr) == (2, True)


def test_progress_is_shown_on_terminal_but_not_in_pipe(cli_runner, monkeypatch):
    piped_result = cli_runner("cluster in.csv -o out.xlsx")
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    exit_code, stdout, stderr = cli_runner("cluster in.csv -o out.xlsx")
    assert piped_result == (exit_code, stdout, "")
    stages = ["Reading the file...", "Choosing the number of groups...", "Making the workbook"]
    assert sorted(stages, key=stderr.index) == stages
    assert "\n" not in stderr and not stderr.rpartition("\r")[2]
