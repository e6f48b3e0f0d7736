from dataclasses import replace

import numpy as np
import pytest

from robustkm import Settings, read_table, run_on
from robustkm.analysis.run import run_baseline
from robustkm.views.export.files import serialise_labelled_csv
from robustkm.views.export.row_results import build_row_results
from tests.helpers import load_cached_sample, run_on_sample

CUSTOMERS = load_cached_sample("customers")


def get_cluster_name_by_row(run):
    return np.array(run.names)[run.fit.labels]


@pytest.mark.parametrize("change", [{"k": 4}, {"k": 2}, {"outlier": "lof"}])
def test_matched_clusters_keep_their_colours_and_names(change):
    first = run_on(CUSTOMERS, Settings(k=3, group_names=("Casual", "Loyal", "Rich")))
    second = run_on(CUSTOMERS, Settings(**{"k": 3} | change)).inherit_colours_and_names(first)
    assert (get_cluster_name_by_row(first) == get_cluster_name_by_row(second)).mean() > 0.6
    colours = dict(zip(first.names, first.colours, strict=True))
    assert all(colours.get(n, c) == c for n, c in zip(second.names, second.colours, strict=True))
    assert len(set(second.colours)) == len(set(second.names)) == second.fit.k


def test_suggested_names_are_not_inherited():
    first = run_on(CUSTOMERS, Settings(k=3, group_names=("", "Loyal")))
    assert set(run_on(CUSTOMERS, Settings(k=4)).inherit_colours_and_names(first).settings.group_names) == {"", "Loyal"}


def test_baseline_is_standard_kmeans_with_the_same_initialisation():
    run = run_on(CUSTOMERS, Settings(k=3, init="random", seed=7, n_init=4, scale="range"))
    baseline = run_baseline(run)
    expected = Settings(k=3, algorithm="kmeans", outlier=None, init="random", seed=7, n_init=4)
    assert replace(baseline.settings, group_names=()) == expected
    assert not baseline.fit.outlier_mask.any()
    assert baseline.fit.metric.scale == pytest.approx(run.features.values.std(axis=0))
    # The baseline's third cluster consists of a few errors, and matches no cluster of the run.
    assert (baseline.names[:2], baseline.colours) == (run.names[:2], run.colours)


def test_baseline_uses_the_same_start_rows():
    run = run_on(CUSTOMERS, Settings(k=3, init="rows", start_rows=(0, 1, 2)))
    for result in (run, run_baseline(run)):
        assert sorted(result.fit.steps[0].centres_before.tolist()) == sorted(run.features.values[:3].tolist())


def test_noise_rows_are_not_counted_as_clustered():
    run = run_on(CUSTOMERS, Settings(algorithm="dbscan"))
    noise_count = np.count_nonzero(run.fit.labels < 0)
    assert f"{300 - noise_count} grouped" in run.account and f"{noise_count} outliers in no group" in run.account


def test_substituted_algorithm_receives_its_options():
    crisp_run, fuzzy_run = (
        run_on_sample("survey", algorithm_options={"fuzziness": fuzziness}) for fuzziness in (1.1, 2.0)
    )
    assert crisp_run.algorithm.key == "fuzzy-kmodes" and "in place of" in crisp_run.notes[0]
    assert crisp_run.fit.memberships.max(axis=1).mean() > fuzzy_run.fit.memberships.max(axis=1).mean()


def test_clustering_an_export_reproduces_the_original_labels():
    run = run_on(CUSTOMERS, Settings(k=3))
    export_run = run_on(read_table(serialise_labelled_csv(build_row_results(run))), Settings(k=3))
    assert export_run.features.names == run.features.names
    assert (export_run.fit.labels == run.fit.labels).all()
