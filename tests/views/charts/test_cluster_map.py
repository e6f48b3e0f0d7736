import numpy as np
import pandas as pd
import pytest
from sklearn.neighbors import KNeighborsClassifier

from robustkm import Preparation, Settings, run_on
from robustkm.data.table import Table
from robustkm.views.charts.cluster_map import build_cluster_map
from robustkm.views.charts.projection import build_discriminant_plane
from tests.helpers import run_on_sample


def compute_neighbour_accuracy(run):
    """Return the accuracy of a 9-nearest-neighbour classifier on the projected rows."""
    positions = build_discriminant_plane(run).project(run.features.values)
    return KNeighborsClassifier(9).fit(positions, run.fit.labels).score(positions, run.fit.labels)


@pytest.mark.parametrize("key", ["wine", "survey", "mixed", "customers"])
def test_projection_separates_clusters(key):
    run = run_on_sample(key, k=3)
    assert compute_neighbour_accuracy(run) > 0.93


def test_axis_title_names_most_correlated_columns():
    rng, labels = np.random.default_rng(0), np.arange(200) % 2
    frame = pd.DataFrame(rng.normal(0, 1, (200, 4)), columns=["Income", "Debt", "Age", "Height"])
    frame["Income"] += 12 * labels
    frame["Debt"] -= 5 * labels
    run = run_on(Table.from_frame(frame), Settings(k=2))
    plane = build_discriminant_plane(run)
    assert plane.x.title == "Higher income, lower debt →"
    assert np.corrcoef(plane.project(run.features.values)[:, 0], frame["Income"])[0, 1] > 0.9


@pytest.mark.parametrize(("row_count", "is_labelled"), [(40, True), (200, False)])
def test_rows_are_labelled_only_in_small_tables(row_count, is_labelled):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(row_count, 3))).add_prefix("x")
    frame["Name"] = [f"<i>Town {row}" for row in range(row_count)]
    figure, _ = build_cluster_map(run_on(Table.from_frame(frame), Settings(k=2)))
    texts = {text for trace in figure.data for text in trace.text or ()}
    assert ("&lt;i&gt;Town 7" in texts) == is_labelled


@pytest.mark.parametrize(("shape", "k"), [((8, 60), 2), ((30, 1), 3), ((30, 4), 1), ((3, 3), 3)])
def test_map_plots_every_row_for_degenerate_table_shapes(shape, k):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=shape)).add_prefix("x")
    settings = Settings(k=k, preparation=Preparation(tuple(frame.columns)))
    figure, _ = build_cluster_map(run_on(Table.from_frame(frame), settings))
    points = [x for trace in figure.data if trace.customdata for x in trace.x]
    assert len(points) == shape[0] and np.isfinite(points).all()


def test_distant_clusters_do_not_merge_nearby_clusters_in_projection():
    centres = np.array([(0, 0, 0), (0, 0, 9), (40, 0, 4), (0, 40, 4)])
    rows = np.random.default_rng(0).normal(np.repeat(centres, 60, axis=0))
    run = run_on(Table.from_frame(pd.DataFrame(rows).add_prefix("x")), Settings(k=4))
    assert compute_neighbour_accuracy(run) > 0.97


@pytest.mark.parametrize("outlier_count", [0, 40])
def test_caption_reports_oversampled_outliers(outlier_count):
    values = np.random.default_rng(0).uniform(size=(4000, 2))
    frame, settings = pd.DataFrame(values).add_prefix("size "), Settings(k=2)
    run = run_on(Table.from_frame(frame), settings.apply_changes(exclude_rows=tuple(range(outlier_count))))
    assert run.fit.outlier_mask.sum() == outlier_count
    assert ("more than its share of outliers" in build_cluster_map(run)[1]) == bool(outlier_count)
