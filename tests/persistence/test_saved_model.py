import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from robustkm import InputError, Settings, read_table, run_on
from robustkm.data.table import ReadQuestion
from robustkm.persistence import (
    apply_model,
    build_model,
    copy_model_cluster_names,
    describe_model_differences,
    load_model,
    load_model_or_settings,
    read_table_for_model,
    restore_model_settings,
    serialise_model,
)
from robustkm.settings import Preparation, ReadOptions
from robustkm.views.export import labelled_table
from tests.helpers import load_cached_sample, make_table, read_frame, run_on_data, run_on_sample, to_csv_bytes

# Saved by the first release. It represents users' files, so it must never be regenerated.
VERSION_1_MODEL = (Path(__file__).with_name("fixtures") / "version-1" / "homes.model.json").read_bytes()
NEW_HOMES_CSV = """Heating,Building,Monthly rent,Floor area (m²),Distance to centre (km)
electric,flat,1350,52,2.4
gas,semi-detached,1750,113,8.6
oil,detached,890,,18.7
electric,flat,13500,52,2.4
solar,flat,1350,52,2.4
gas,flat,0,52,2.4
""".encode()


@pytest.fixture(scope="module")
def iris_run():
    return run_on_sample("iris")


def round_trip_model(run):
    return load_model(serialise_model(build_model(run)))


@pytest.mark.parametrize(
    ("key", "changes"),
    [
        *((key, {}) for key in ("customers", "patients", "penguins", "survey", "mixed")),
        ("spending", {"preparation": Preparation(logged=("Fresh food", "Drinks"))}),
        ("patients", {"algorithm": "adaptive-tukey"}),
        ("customers", {"algorithm": "kmeans-minus-minus"}),
        ("customers", {"algorithm": "kmeans"}),
        ("customers", {"k": 1}),
        ("iris", {"distance_weights": (1.0, 1.0, 1.0), "scale": "range"}),
        ("iris", {"distance": "derivative", "outlier": "zscore"}),
    ],
)
def test_training_file_with_reordered_columns_gets_the_same_result(key, changes):
    run = run_on_sample(key, **changes)
    applied = apply_model(round_trip_model(run), make_table(run.table.frame.iloc[:, ::-1]))
    column_count = run.table.frame.shape[1]
    before, after = (labelled_table(result).iloc[:, column_count:] for result in (run, applied))
    pd.testing.assert_frame_equal(*(table.drop(columns="outlier_reason") for table in (before, after)))


def test_notes_count_the_flags_that_the_model_cannot_reproduce():
    run = run_on_sample("shapes", outlier="lof")
    model = round_trip_model(run)
    outlier_mask = apply_model(model, run.table).prediction.outlier_mask
    assert not (outlier_mask & ~run.fit.outlier_mask).any()
    assert f"to {(outlier_mask != run.fit.outlier_mask).sum()} rows" in describe_model_differences(run, model)[0]


def test_version_1_model_labels_new_rows():
    model = load_model(VERSION_1_MODEL)
    applied = apply_model(model, read_table(NEW_HOMES_CSV))
    table = labelled_table(applied)
    assert table["cluster"].tolist()[:3] == [1, 2, 3]
    assert table["outlier"].tolist() == [False, False, False, True, False, False]
    assert table["outlier_reason"][3].startswith("Monthly rent = 13,500 is above its outer")
    assert "log scale" in table["outlier_reason"][5]
    assert "Heating holds a category that the model has not seen" in applied.features.notes[0]
    assert restore_model_settings(model, [], ReadOptions()).preparation.logged == ("Monthly rent",)


def test_distant_rows_are_flagged_by_a_model_without_outlier_detection():
    model = round_trip_model(run_on_sample("iris", algorithm="kmeans"))
    frame = load_cached_sample("iris").frame.head(2).assign(petal_length_cm=[1.4, 1e200])
    table = labelled_table(apply_model(model, make_table(frame)))
    assert table["outlier"].tolist() == [False, True]
    assert table["outlier_reason"][1].startswith("Unlike any group")


def test_row_with_only_unknown_categories_is_flagged():
    run = run_on_sample("survey")
    frame = pd.DataFrame({name: ["never seen"] for name in run.features.names})
    assert apply_model(round_trip_model(run), make_table(frame)).prediction.outlier_mask.all()


def test_error_names_the_missing_column():
    frame = read_table(NEW_HOMES_CSV).frame.drop(columns="Heating")
    with pytest.raises(InputError, match="no column named “Heating”"):
        apply_model(load_model(VERSION_1_MODEL), make_table(frame))


def test_model_stores_no_initial_centres_or_row_overrides():
    values = np.random.default_rng(0).normal(size=(60, 2)) + np.repeat([[0], [9]], 30, axis=0)
    initial_centres = tuple(map(tuple, values[[0, 59]].tolist()))
    settings = Settings(k=2, init="centres", start_centres=initial_centres, exclude_rows=(7,), keep_rows=(8,))
    run = run_on(make_table(pd.DataFrame(values, columns=["a", "b"])), settings)
    text = serialise_model(model := build_model(run)).decode()
    assert not any(repr(value) in text for value in values.ravel().tolist())
    assert not apply_model(model, run.table).prediction.outlier_mask[7]
    restored = restore_model_settings(model, ["a", "b"], ReadOptions())
    assert (restored.init, restored.exclude_rows, restored.keep_rows) == ("auto", (), ())
    assert len(describe_model_differences(run, model)) == 3


def test_singleton_cluster_is_rejected_and_small_cluster_has_no_fences():
    def run_with_extreme_values(*extreme_values):
        frame = pd.DataFrame({"x": [*np.linspace(0, 1, 20), *extreme_values]})
        return run_on(make_table(frame), Settings(k=2, screen=False))

    for extreme_values in ([50.5], [50.5, 50.5]):
        with pytest.raises(InputError, match=r"group 2 .* is one row"):
            build_model(run_with_extreme_values(*extreme_values))
    large, small = build_model(run_with_extreme_values(50.5, 51.25)).groups
    assert large.fences
    assert not small.fences
    assert not small.outer_fences


def test_saving_a_method_without_centres_raises_with_the_reason():
    with pytest.raises(InputError, match=r"DBSCAN.* nearest centre"):
        build_model(run_on_sample("iris", algorithm="dbscan"))


def test_restored_settings_reproduce_labels_and_names_follow_clusters():
    run = run_on_sample("customers", seed=4, outlier="zscore", group_names=("a", "b", "c"))
    model = round_trip_model(run)
    settings = restore_model_settings(model, list(run.table.frame.columns), ReadOptions())
    assert (run_on(run.table, settings).fit.labels == run.fit.labels).all()
    # With most of the largest cluster removed, a new fit numbers that cluster last.
    reduced_frame = run.table.frame.drop(np.flatnonzero(run.fit.labels == 0)[30:])
    assert copy_model_cluster_names(model, run_on(make_table(reduced_frame), settings)).names == ("b", "c", "a")


def replace_json_value(path, value, data=VERSION_1_MODEL):
    document = node = json.loads(data)
    for key in path[:-1]:
        node = node[key]
    node[path[-1]] = value
    return json.dumps(document).encode()


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (VERSION_1_MODEL[:900], "damaged, or is not JSON"),
        (b"\x80\x04\x95pickle", "not JSON"),
        (b"[" * 100_000, "not JSON"),
        (b"[1, 2]", "is not a saved robustkm model"),
        (Settings().to_json().encode(), "holds settings"),
        (replace_json_value(["version"], 5), "newer robustkm"),
        (replace_json_value(["version"], "1"), "damaged"),
        (replace_json_value(["reading"], 3), "wrong kind"),
        (replace_json_value(["settings"], {}), "has no 'missing'"),
        (replace_json_value(["groups"], []), "damaged"),
        (replace_json_value(["columns", 0, "scale"], 0), "scale"),
        (replace_json_value(["groups", 0, "reach"], float("nan")), "reach"),
        (replace_json_value(["groups", 0, "centre"], {}), "group 1 does not have"),
        (replace_json_value(["groups", 1, "centre", "Heating"], "wood"), "group 2 has no valid centre"),
        (replace_json_value(["groups", 0, "centre", "Monthly rent"], "3"), "no valid centre"),
        (replace_json_value(["groups", 0, "fences", "Monthly rent"], [4, 3]), "lower fence above"),
        (replace_json_value(["metric", "terms"], [0, 0, 0]), "every weight is 0"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_model_file_raises_input_error(data, message):
    with pytest.raises(InputError, match=message):
        load_model(data)


def test_files_rewritten_by_an_editor_still_load():
    assert load_model(VERSION_1_MODEL.decode().encode("utf-16")) == load_model(VERSION_1_MODEL)
    assert load_model(replace_json_value(["groups", 0, "centre", "Monthly rent"], 3)).groups[0].centre
    assert load_model_or_settings('{"k": 5}'.encode("utf-8-sig")).k == 5
    with pytest.raises(InputError, match="neither"):
        load_model_or_settings(b'{"name": "something else"}')


def build_model_with_read_options(data, **options):
    reading = ReadOptions(**options)
    return round_trip_model(run_on(read_table(data, reading), Settings(k=1, reading=reading)))


def read_frame_for_model(model, data):
    return read_table_for_model(model, data, ReadOptions())[0].frame


def test_line_numbers_apply_only_to_the_training_file_but_sentinels_to_all():
    training_data = b"a,b\n1.5,2\n2.5,3\n99,99\n3.5,-9\n4.5,7\n"
    model = build_model_with_read_options(training_data, skip_lines=(4,), missing_codes=("-9",))
    assert read_frame_for_model(model, training_data)["a"].tolist() == [1.5, 2.5, 3.5, 4.5]
    other_frame = read_frame_for_model(model, training_data.replace(b"99,99", b"98,98"))
    assert other_frame["a"].tolist() == [1.5, 2.5, 98, 3.5, 4.5]
    assert other_frame["b"].isna().sum() == 1


def test_saved_decimal_separator_applies_only_to_ambiguous_files():
    ambiguous_data = b"a\tb\n1,837\t2\n2,150\t5\n3,204\t4\n"
    with pytest.raises(ReadQuestion):
        read_table(ambiguous_data)
    model = build_model_with_read_options(ambiguous_data, decimal=",", separator="\t")
    assert read_frame_for_model(model, ambiguous_data)["a"][0] == 1.837
    assert read_frame_for_model(model, b"a,b\n1.837,2\n2.15,5\n")["a"][0] == 1.837


def test_decimal_separator_detected_in_training_resolves_silent_ambiguity():
    model = build_model_with_read_options(b"a;b\n1.204,5;2\n980,25;5\n3.100;4\n")
    assert read_frame_for_model(model, b"a;b\n1.234;2\n950;5\n")["a"][0] == 1234
    assert read_frame_for_model(model, b"a,b\n1.234,2\n950,5\n")["a"][0] == 1234
    assert read_frame_for_model(model, b"a,b\n1.234,2.5\n950,5\n")["a"][0] == 1.234
    assert read_table_for_model(model, b"a,b\n12,2\n95,5\n", ReadOptions())[0].layout.decimal == "."


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        (["groups", 1, "shape"], None, "group 2 has no valid shape"),
        (["groups", 0, "shape", "covariance", 0, 0], -1.0, "group 1 has no valid shape"),
        (["groups", 0, "shape", "mean"], [1.0], "group 1 has no valid shape"),
        (["usual_rows", "offset"], [], "usual_rows"),
        (["settings", "k"], "many", "settings.k"),
    ],
)
def test_corrupt_version_2_field_raises_input_error(iris_run, path, value, message):
    with pytest.raises(InputError, match=message):
        load_model(replace_json_value(path, value, serialise_model(build_model(iris_run))))


def test_model_stores_every_file_independent_setting():
    run = run_on_sample("iris", seed=3, shapes="round", column_names={"petal_length_cm": "Petal"})
    saved = round_trip_model(run).settings
    assert (saved.method, saved.column_names) == (run.settings.method, run.settings.column_names)


def test_yes_no_columns_stay_categorical_in_a_file_without_other_columns():
    rows = [(n * 1.5, n % 7 + 0.5, *(["Yes", "No"] if n % 2 else ["No", "Yes"])) for n in range(40)]
    frame = pd.DataFrame(rows, columns=["a", "b", "car", "bus"])
    table = read_frame(frame)
    run = run_on(table, Settings(k=2, preparation=Preparation(columns=("car", "bus"))))
    answers = to_csv_bytes(frame[["car", "bus"]])
    applied = apply_model(model := round_trip_model(run), read_table_for_model(model, answers, ReadOptions())[0])
    assert (applied.prediction.labels == run.fit.labels).all()


def test_file_in_different_units_gets_a_drift_warning(iris_run):
    run, model = iris_run, round_trip_model(iris_run)
    in_millimetres = make_table(run.table.frame[run.features.names] * 10)
    assert "same units" in apply_model(model, in_millimetres).drift_warning
    assert not apply_model(model, run.table).features.notes


def test_model_reproduces_prefilter_flags():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(900, 3)) + 8 * np.eye(3)[np.arange(900) % 3]
    frame = pd.DataFrame(np.r_[values, rng.uniform(-8, 16, (90, 3))]).add_prefix("size ")
    run = run_on_data(frame.assign(answer=rng.integers(1, 6, 990)), k=3)
    applied = apply_model(load_model(serialise_model(build_model(run))), run.table)
    assert len(run.fit.dropped_rows) > 40
    assert (applied.prediction.outlier_mask == run.fit.outlier_mask).all()
