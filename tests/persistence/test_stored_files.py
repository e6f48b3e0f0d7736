"""Models and settings files of every format version give the results that they gave when they were saved.

Each fixtures/version-N/ was written by a release with that format (version 2 by a8eaf29, version 3 by de51864). The
files represent users' files, so they must never be regenerated. labels.json holds that release's labels, keyed by
"FILE TABLE", with 0 for an unlabelled row. aggregates.json holds its aggregates of transactions.
"""

import json
from pathlib import Path

import numpy as np
import pytest

from robustkm import InputError, Preparation, Settings, apply_model, labelled_table, load_model, read_table, run_on
from robustkm.persistence import load_model_or_settings, parse_settings, serialise_model
from robustkm.preprocessing.build_features import build_features
from robustkm.views.export.reproduce import ExportFileNames, build_cli_command
from tests.helpers import TRANSACTION_CASES

FIXTURES = Path(__file__).with_name("fixtures")
TABLES = {path.stem: path for path in [*TRANSACTION_CASES.iterdir(), *(FIXTURES / "tables").iterdir()]}


def get_fixture_path(version, name):
    return FIXTURES / f"version-{version}" / f"{name}.json"


def read_fixture_json(version, name):
    return json.loads(get_fixture_path(version, name).read_bytes())


def load_fixture(version, name):
    return load_model_or_settings(get_fixture_path(version, name))


def extract_labels(rows):
    return {
        "clusters": "".join(map(str, rows["cluster"].fillna(0))),
        "outliers": np.flatnonzero(rows["outlier"].fillna(False)).tolist(),
    }


def list_label_cases(kind):
    return [
        pytest.param(version, *case.split(), expected, id=f"version-{version} {case}")
        for version in (1, 2, 3, 4)
        for case, expected in read_fixture_json(version, "labels").items()
        if f".{kind} " in case
    ]


@pytest.mark.parametrize(("version", "name", "table_name", "expected"), list_label_cases("model"))
def test_model_gives_the_recorded_labels_and_flags(version, name, table_name, expected):
    model = load_fixture(version, name)
    assert load_model(serialise_model(model)) == model
    rows = labelled_table(apply_model(model, TABLES[table_name]))
    assert extract_labels(rows) == expected
    assert ("unusualness" in rows) == (version > 1)


@pytest.mark.parametrize(("version", "name", "table_name", "expected"), list_label_cases("settings"))
def test_settings_file_gives_the_recorded_labels_and_flags(version, name, table_name, expected):
    settings = load_fixture(version, name)
    assert parse_settings(settings.to_json()) == settings
    run = run_on(read_table(TABLES[table_name], settings.reading), settings)
    assert extract_labels(labelled_table(run)) == expected


def test_version_3_model_flags_by_its_test_of_combinations():
    applied = apply_model(load_fixture(3, "combinations.model"), TABLES["shells-new"])
    assert applied.features.suspects is None
    assert set(labelled_table(applied)["outlier_reason"][[4, 9]]) == {"Flagged by the model's test of combinations"}


def test_exported_script_with_missing_fill_gives_the_recorded_labels_and_flags():
    run = run_on(read_table(TABLES["people"]), Settings(k=3, shapes="round", preparation=Preparation(missing="fill")))
    assert extract_labels(labelled_table(run)) == read_fixture_json(3, "labels")["fill.settings people"]


def test_version_1_model_settings_are_migrated_without_loss():
    settings = load_fixture(1, "angles.model").settings
    migrated = json.loads(settings.to_json())
    assert read_fixture_json(1, "angles.model")["settings"].items() <= (migrated | migrated["preparation"]).items()
    assert (settings.shapes, settings.preparation.logged) == ("round", ())
    assert load_fixture(1, "mixed.model").settings.preparation.logged == ("spend",)


def test_version_1_settings_file_keeps_k_spherical_clusters_and_no_log_transforms():
    table = read_table(TABLES["people"])
    run = run_on(table, load_fixture(1, "complete.settings"))
    assert (run.fit.k, run.fit.metric.mixture, run.names[0]) == (4, None, "Blue")
    assert not any(column.log_transform for column in run.features.columns)
    assert run_on(table, Settings(k=4)).features.columns[2].log_transform


def test_version_2_settings_file_is_migrated_without_loss():
    saved = read_fixture_json(2, "complete.settings")
    migrated = json.loads(load_fixture(2, "complete.settings").to_json())
    reading = migrated.pop("reading")
    assert (saved.pop("reading") | {"survey_rules": 2}).items() <= reading.items()
    assert migrated["preparation"].pop("outcome") is None
    assert (saved | {"version": 3, "previous": None}).items() <= migrated.items()


def test_defaults_depend_on_the_settings_file_version():
    version_1 = parse_settings('{"seed": 1}')
    assert (version_1.k, version_1.shapes, version_1.preparation.logged) == (3, "round", ())
    assert parse_settings('{"preparation": {"logged": ["a"]}}').preparation.logged == ("a",)
    assert parse_settings('{"version": 2, "seed": 1}') == Settings(seed=1, shapes="learned", n_init=10)
    assert parse_settings('{"version": 3, "seed": 1}') == Settings(seed=1)
    assert parse_settings(Settings().to_json()) == Settings()


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        ('{"k": "many"}', "k.int:"),
        ('{"kk": 3}', "kk"),
        ("{", "JSON"),
        ("[]", "object"),
        ('{"version": 4}', "up to version 3, and they are 4"),
        ('{"reading": 3, "preparation": []}', "reading"),
    ],
)
def test_invalid_settings_raise_input_error_naming_the_cause(text, expected_message):
    with pytest.raises(InputError, match=expected_message):
        parse_settings(text)


@pytest.mark.parametrize("name", ["survey-rules", "former-figures"])
def test_exported_command_uses_a_settings_file_for_options_without_a_flag(name):
    assert "--settings" in build_cli_command(load_fixture(3, f"{name}.settings"), ExportFileNames("a.csv"))


@pytest.mark.parametrize("version", [2, 3])
def test_settings_without_scores_use_the_legacy_scores(version):
    saved = read_fixture_json(2, "survey.model")["settings"]
    frame = read_table(TABLES["survey"], parse_settings(json.dumps(saved | {"version": version})).reading).frame
    assert (set(frame.Pay.dropna()), frame.Staff.max()) == ({1, 3.5, 5}, 6)


@pytest.mark.parametrize("name", read_fixture_json(2, "aggregates"))
def test_version_2_files_aggregate_transactions_as_before(name):
    expected = read_fixture_json(2, "aggregates")[name]
    result = apply_model(load_fixture(2, f"{name}.model"), TABLES[name])
    assert "".join(map(str, result.prediction.labels)) == expected["labels"]
    settings = load_fixture(2, f"{name}.settings")
    table = read_table(TABLES[name], parse_settings(settings.to_json()).reading)
    assert build_features(table, settings.preparation).names == expected["grouped_by"]
    for frame in (result.table.frame, table.frame):
        assert list(frame) == expected["columns"]
        assert frame.select_dtypes("number").sum().round(2).to_dict() == expected["sums"]


def test_version_2_model_accepts_a_table_aggregated_without_it():
    model, path = load_fixture(2, "log-line-price.model"), TABLES["log-line-price"]
    result = apply_model(model, read_table(path, per="Customer ID"))
    assert result.table.frame.equals(apply_model(model, path).table.frame)
