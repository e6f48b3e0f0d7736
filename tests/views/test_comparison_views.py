from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from robustkm.analysis.run import run_on
from robustkm.settings import Settings
from robustkm.views import comparison
from robustkm.views.axes import build_column_plane
from robustkm.views.charts.small_multiples import SmallMultiplesData, build_clusters_panel
from tests.helpers import load_cached_sample


@pytest.fixture(scope="module")
def run():
    return run_on(load_cached_sample("customers"), Settings(k=3))


@pytest.mark.parametrize(
    ("scores", "expected"),
    [
        ([0.5, 0.9, 0.7], "B comes closest to the known labels (0.90 out of 1); A is farthest"),
        ([0.9, 0.9, 0.9], "about equally well"),
        ([0.05, 0.1, 0.0], "None of these comes close"),
    ],
)
def test_algorithm_summary_reflects_label_ari(scores, expected):
    table = pd.DataFrame({comparison.LABEL_ARI_COLUMN: scores}, index=list("ABC"))
    assert expected in comparison.describe_algorithm_comparison(table, np.eye(3))


def test_summary_without_labels_names_most_similar_pair_and_least_similar_method():
    pairwise_ari = np.array([[1, 0.2, 0.8], [0.2, 1, 0.3], [0.8, 0.3, 1]])
    table = pd.DataFrame({comparison.MEAN_ARI_COLUMN: [0.5, 0.25, 0.55]}, index=list("ABC"))
    assert "A and C are the most alike (0.80 out of 1), and B" in comparison.describe_algorithm_comparison(
        table, pairwise_ari
    )


def test_votes_list_unanimously_flagged_rows_first(run):
    runs = {"Boxplot": run, "LOF": run_on(run.table, replace(run.settings, outlier="lof"))}
    votes = comparison.build_detector_votes(runs)
    (boxplot_mask, lof_mask) = (detector_run.fit.outlier_mask for detector_run in runs.values())
    assert len(votes) == (boxplot_mask | lof_mask).sum()
    assert set(votes["Row"][: (boxplot_mask & lof_mask).sum()]) == set(
        run.get_row_names(np.flatnonzero(boxplot_mask & lof_mask))
    )


def test_panel_plots_every_row_once_within_axis_limits(run):
    plane = build_column_plane(run, tuple(run.features.names))
    *row_traces, centre_trace = build_clusters_panel(SmallMultiplesData.from_runs(run, plane, [run]), run).data
    y_values = np.concatenate([trace.y for trace in row_traces])
    assert (len(y_values), len(centre_trace.y)) == (300, 3)
    assert y_values.max() == plane.y.high < run.features.values[:, 1].max()
