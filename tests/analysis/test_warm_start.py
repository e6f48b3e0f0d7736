"""Warm starts and row overrides continue an earlier result instead of replacing it."""

from dataclasses import replace
from functools import cache, partial

import numpy as np
import pandas as pd
import pytest

from robustkm import InputError, Preparation, Settings, labelled_table, read_table, run_on
from robustkm.analysis.run import apply_overrides_to_run
from robustkm.persistence import apply_model, build_model, refit_from_model
from robustkm.preprocessing.samples import SAMPLES
from tests.helpers import CLUSTERING_CASES, load_cached_sample, make_table, run_on_case, run_on_data, run_on_sample


def make_gaussian_frame(seed=0, row_count=600):
    """Return spherical Gaussian data, in which a new fit could put the boundaries anywhere."""
    values = np.random.default_rng(seed).normal(50, 5, (row_count, 4)).round(2)
    values[0, 0] = 95
    return pd.DataFrame(values, columns=["height", "weight", "speed", "depth"])


@cache
def get_gaussian_run(**options):
    return run_on_data(make_gaussian_frame(), **options)


@pytest.fixture(scope="module")
def first_week_run():
    return run_on_case("week-1").with_cluster_names(["A", "B", "C"])


@pytest.fixture(scope="module")
def iris_previous():
    return run_on_sample("iris").to_previous_result()


@pytest.mark.parametrize("options", [{}, {"k": 6}, {"k": 3, "shapes": "learned"}], ids=str)
@pytest.mark.parametrize("overrides", [{"keep_rows": (0,)}, {"exclude_rows": (5, 9)}], ids=str)
def test_override_keeps_k_numbers_and_names_and_reports_moved_rows(overrides, options):
    before, settings = get_gaussian_run(**options), Settings(**options, **overrides)
    after = run_on(before.table, settings, features=before.features)
    moved_count = np.count_nonzero(before.fit.labels != after.fit.labels)
    assert after.names == before.names
    assert moved_count <= 0.05 * len(before.table.frame)
    assert f"moved {moved_count or 'no'} row" in after.notes[0]
    assert before.fit.outlier_mask[0] and after.fit.outlier_mask[0] != ("keep_rows" in overrides)
    assert labelled_table(apply_overrides_to_run(before, settings)).equals(labelled_table(after))


def test_excluding_a_singleton_outlier_frees_its_centre():
    values = np.random.default_rng(0).normal(np.arange(90) % 3 * 10 + 20, 1, (2, 90)).T
    values[0] = 5000
    table = make_table(pd.DataFrame(values, columns=["height", "weight"]))
    assert run_on(table, Settings(k=3, outlier=None)).cluster_sizes.min() == 1
    fit = run_on(table, Settings(k=3, outlier=None, exclude_rows=(0,))).fit
    assert sorted(np.bincount(fit.labels[1:])) == [29, 30, 30]


@pytest.mark.parametrize("options", [{}, {"k": 3, "shapes": "learned"}], ids=str)
def test_corrected_file_is_warm_started_from_settings_alone(options):
    first, frame = get_gaussian_run(**options), make_gaussian_frame()
    frame.loc[0, "height"] = 55
    corrected = make_table(frame.iloc[:-6, ::-1])
    settings = Settings.from_json(Settings(**options, previous=first.to_previous_result()).to_json())
    second = run_on(corrected, settings)
    assert second.names == first.names
    assert np.mean(second.fit.labels != first.fit.labels[:-6]) <= 0.08
    assert f"{second.fit.reassigned_count} row" in second.notes[0]


def test_method_change_discards_warm_start_but_override_or_rename_keeps_it(iris_previous):
    settings = Settings(previous=iris_previous)
    assert settings.apply_changes(keep_rows=(1,), column_names={"a": "b"}).previous
    assert not settings.apply_changes(outlier="lof").previous
    assert not settings.apply_changes(preparation=Preparation(logged=())).previous
    assert run_on(load_cached_sample("iris"), replace(settings, k=4)).fit.k == 4


def test_refit_from_model_keeps_cluster_numbers_and_names(first_week_run):
    model, table = build_model(first_week_run), read_table(CLUSTERING_CASES / "week-2.csv")
    predicted_labels = apply_model(model, table).prediction.labels
    assert not np.array_equal(run_on(table, model.settings).fit.labels, predicted_labels)
    second = refit_from_model(model, model.settings, partial(run_on, table))
    assert second.names == ("A", "B", "C")
    assert np.array_equal(second.fit.labels, predicted_labels)
    assert labelled_table(run_on(table, second.settings)).equals(labelled_table(second))


def test_name_is_dropped_when_its_cluster_disappears(first_week_run):
    reduced_table = make_table(first_week_run.table.frame[first_week_run.fit.labels != 2].reset_index(drop=True))
    model = build_model(first_week_run)
    assert "C" not in refit_from_model(model, model.settings, partial(run_on, reduced_table)).names


@pytest.mark.parametrize("key", ["spending", "mixed", "survey"])
def test_warm_start_keeps_log_transforms_and_categories(key):
    settings = Settings(k=3, preparation=SAMPLES[key].preparation)
    first = run_on(table := load_cached_sample(key), settings)
    reduced_table = make_table(table.frame.iloc[10:].reset_index(drop=True))
    second = run_on(reduced_table, replace(settings, previous=first.to_previous_result()))
    assert [c.log_transform for c in second.features.columns] == [c.log_transform for c in first.features.columns]
    assert np.mean(second.fit.labels == first.fit.labels[10:]) > 0.97


@pytest.mark.parametrize("invalid_fields", [{"scale": (1.0,)}, {"shares": (1.0,)}, {"covariances": ()}])
def test_corrupt_previous_result_raises_input_error(iris_previous, invalid_fields):
    with pytest.raises(InputError, match="damaged"):
        run_on_sample("iris", previous=replace(iris_previous, **invalid_fields))
