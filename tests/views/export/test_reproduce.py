import csv
import shutil
import subprocess
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from robustkm import InputError, Settings, read_table, run_on, save_table
from robustkm.cli import main
from robustkm.settings import Preparation, ReadOptions
from robustkm.settings.declarations import collect_declarations
from robustkm.views.export import files, labelled_table, reproduce
from robustkm.views.export.reproduce import ExportFileNames, build_cli_command, build_python_script, needs_settings_file
from robustkm.views.export.row_results import build_row_results
from tests.helpers import load_cached_sample

FILE_NAME = '-it\'s "$(touch oops)" `x`; a\\n.csv'
COLUMNS = "-a, b", 'it\'s "$HOME" \\', "all", "%{x} é!"
LEGACY_READ_OPTIONS = {"survey_rules": 2, "former_figures": True}
CASES = {
    "defaults": (Settings(), False),
    "flags": (
        Settings(
            k=2,
            seed=7,
            n_init=2,
            init="random",
            outlier="zscore",
            outlier_options={"threshold": 1.5},
            screen=False,
            scale=None,
            distance_weights=(1.0, 0.5, 0.0),
            reading=ReadOptions(separator=",", missing_codes=("-999", "-9,9"), skip_lines=(3, 4)),
            preparation=Preparation(columns=COLUMNS[:3], logged=COLUMNS[:1]),
        ),
        False,
    ),
    "a column called all": (
        Settings(k=3, preparation=Preparation(columns=COLUMNS, categorical=("all",)), outlier=None),
        False,
    ),
    "options": (Settings(k=3, algorithm="adaptive-tukey", algorithm_options={"sides": "both", "threshold": 1}), False),
    "no flag for it": (
        Settings(
            k=3,
            exclude_rows=(0,),
            group_names=('"""\nraise SystemExit', "b", "c"),
            column_weighting="manual",
            column_weights={COLUMNS[1]: 5.0},
        ),
        True,
    ),
}


@cache
def run_case(name):
    settings = CASES[name][0]
    return run_on(read_table(FILE_NAME, settings.reading), settings)


@pytest.fixture(params=CASES)
def case(request, tmp_path, monkeypatch):
    if not shutil.which("sh"):
        pytest.skip("These names are for a POSIX shell.")
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    values = rng.uniform(1, 9, (80, 4)).round(2)
    values[:, 2] = rng.integers(3, size=80)
    with (tmp_path / FILE_NAME).open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([COLUMNS, *values.tolist()])
    return run_case(request.param), CASES[request.param][1]


def test_python_script_reproduces_table_and_file(case, tmp_path):
    run, namespace = case[0], {}
    exec(build_python_script(run.settings, ExportFileNames(FILE_NAME)), namespace)
    assert namespace["result"].equals(labelled_table(run))
    actual = (tmp_path / ExportFileNames(FILE_NAME).build_name("clustered", "csv")).read_bytes()
    assert actual == files.serialise_labelled_csv(build_row_results(run))


@pytest.mark.parametrize("regional", [True, False])
def test_python_script_and_command_write_identical_files(regional, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lines = [f"C{row % 30};{row * row % 97},5" for row in range(120)]
    (tmp_path / "log.csv").write_text("\n".join(["Customer;Amount", *lines]))
    settings, file_names = Settings(k=2, reading=ReadOptions(per="Customer")), ExportFileNames("log.csv")
    main(build_cli_command(settings, file_names, regional).split()[1:])
    expected = {path: path.read_bytes() for path in tmp_path.glob("log-*")}
    for path in expected:
        path.unlink()
    exec(build_python_script(settings, file_names, regional), {})
    assert len(expected) == 2
    assert {path: path.read_bytes() for path in tmp_path.glob("log-*")} == expected


def test_save_table_infers_format_from_extension(tmp_path):
    run = run_on(load_cached_sample("iris"), Settings(k=2))
    save_table(run, tmp_path / "rows.XLSX")
    assert (tmp_path / "rows.XLSX").read_bytes() == files.serialise_labelled_xlsx(build_row_results(run))
    with pytest.raises(InputError, match=r"does not write \.ods"):
        save_table(run, tmp_path / "rows.ods")


def test_command_reproduces_file(case, tmp_path):
    (run, expects_settings_file), file_names = case, ExportFileNames(FILE_NAME)
    assert needs_settings_file(run.settings) == expects_settings_file
    if expects_settings_file:
        (tmp_path / file_names.settings).write_text(run.settings.to_json(), encoding="utf-8")
    # A real shell splits the arguments. The CLI then runs in-process, which is faster.
    script = f"robustkm() {{ printf '%s\\0' \"$@\"; }}; {build_cli_command(run.settings, file_names)}"
    arguments = subprocess.run(["sh", "-c", script], capture_output=True, check=True).stdout
    main(arguments.decode().split("\0")[:-1])
    actual = (tmp_path / file_names.build_name("clustered", "csv")).read_bytes()
    assert actual == files.serialise_labelled_csv(build_row_results(run))
    assert not (tmp_path / "oops").exists()


def test_command_omits_default_settings():
    expected = 'robustkm cluster "my shop.csv" -k 4 --seed 0 -o my-shop-clustered.csv'
    assert build_cli_command(Settings(k=4), ExportFileNames("my shop.csv")) == expected


def test_every_current_read_option_has_a_flag():
    without_flags = {name for name, setting in collect_declarations(ReadOptions).items() if not setting.flags}
    assert without_flags <= LEGACY_READ_OPTIONS.keys()


@pytest.mark.parametrize(("name", "value"), LEGACY_READ_OPTIONS.items())
def test_read_option_without_flag_is_reproduced_by_settings_file(name, value, monkeypatch):
    declarations = collect_declarations(Settings)
    declaration = replace(declarations[f"reading.{name}"], flags=())
    monkeypatch.setattr(reproduce, "collect_declarations", lambda _: declarations | {declaration.path: declaration})
    settings = Settings(k=2, reading=ReadOptions(per="Customer", **{name: value}))
    assert needs_settings_file(settings)
    assert "--settings log-settings.json" in build_cli_command(settings, ExportFileNames("log.csv"))
    assert Settings.from_json(settings.to_json()) == settings
