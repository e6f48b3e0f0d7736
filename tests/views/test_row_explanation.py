from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from robustkm.analysis.outlier_explanations import REFERENCE_DETECTORS, get_row_status, run_reference_detectors
from robustkm.analysis.outlier_scores import rank_outliers
from robustkm.analysis.run import run_on
from robustkm.data.table import Table
from robustkm.settings import Settings
from robustkm.views.axes import build_column_plane
from robustkm.views.charts.outlier_scatter import build_outlier_scatter
from robustkm.views.outlier_explanation import build_row_explanation
from robustkm.views.outlier_tables import build_cell_outliers_table, build_ranked_rows_table
from tests.helpers import load_cached_sample, run_on_data


def rank_and_explain_row(run, row):
    return build_row_explanation(run, rank_outliers(run.features, run.fit), row)


def fit_single_cluster(values, **settings):
    return run_on_data({"size": values}, k=1, **settings)


def test_outlier_row_explanation_matches_known_values():
    run = fit_single_cluster([*range(1, 10), 100], screen=False)
    explanation, fence = rank_and_explain_row(run, 9), run.fit.fences.outer_high.item()
    assert (explanation.name, explanation.status) == ("Row 10", "outlier row")
    assert explanation.reason == f"size = 100 is above its outer boxplot fence of {fence:.4g}."
    assert explanation.step_text.startswith("First flagged at step 1 of")
    assert explanation.influence_text == "Its size of 100 would have pulled its group's centre from 5 to 14.5."
    # With ten values, no z-score can exceed 3.
    assert [(result.method, result.status) for result in explanation.detector_results] == [
        ("Boxplot", "outlier row"),
        ("Z-score", "ordinary"),
        ("LOF", "outlier row"),
    ]


def test_cellwise_outlier_is_not_an_outlier_row():
    run = fit_single_cluster([*range(1, 10), 16], screen=False)
    explanation = rank_and_explain_row(run, 9)
    assert explanation.status == "value set aside"
    assert explanation.influence_text.endswith("from 5 to 6.1.")
    assert build_cell_outliers_table(run)[["Value", "Fence"]].to_numpy().tolist() == [["16", "14.5"]]


def test_influence_equals_the_centre_shift_from_keeping_the_row():
    run = fit_single_cluster([*range(1, 10), 100])
    overridden_run = run_on(run.table, replace(run.settings, keep_rows=(9,)))
    assert overridden_run.fit.centres[0, 0] == pytest.approx(14.5)
    explanation = rank_and_explain_row(overridden_run, 9)
    assert (explanation.override, explanation.detector_results[0].status) == ("keep", "outlier row")
    assert explanation.influence_text == "Its size of 100 moves its group's centre from 5 to 14.5."


def test_tables_list_all_outliers_and_highest_scoring_inliers():
    checked_run = run_on(load_cached_sample("customers"), Settings(k=3))
    features = replace(checked_run.features, suspects=None)  # likely errors would be listed apart
    run = run_on(checked_run.table, checked_run.settings, features=features)
    rows, values = build_ranked_rows_table(run, rank_outliers(run.features, run.fit)), build_cell_outliers_table(run)
    flagged = np.flatnonzero(run.fit.outlier_mask).tolist()
    assert sorted(rows.index[rows["Flag"] == "✕ Outlier"]) == flagged
    assert 0 < len(flagged) < len(rows)
    assert rows["Unusualness"].is_monotonic_decreasing
    assert sorted(values.index) == sorted(run.fit.cellwise_outliers.rows)


@pytest.mark.parametrize("detector", ["boxplot", "zscore"])
def test_detector_status_matches_a_fit_with_that_detector(detector):
    rng = np.random.default_rng(0)
    spreads = np.repeat([0.2, 3.0], 60)[:, None]
    values = rng.standard_t(3, (120, 2)) * spreads + np.repeat([0, 200], 60)[:, None]
    table = Table.from_frame(pd.DataFrame(values, columns=["width", "height"]))
    plain_fit_run, detector_run = (
        run_on(table, Settings(k=2, screen=False, outlier=outlier_method)) for outlier_method in (None, detector)
    )
    statuses = [get_row_status(detector_run.fit, row)[0] for row in range(120)]
    assert len(set(statuses)) > 1
    assert [
        run_reference_detectors(plain_fit_run, row)[REFERENCE_DETECTORS.index(detector)].status for row in range(120)
    ] == statuses


def test_highlighted_row_is_plotted_even_if_not_sampled():
    run = run_on(load_cached_sample("countries"), Settings(k=3))
    figure = build_outlier_scatter(
        run, build_column_plane(run, ("GDP per person", "Population")), np.arange(10), highlighted_row=24
    )
    assert [annotation.text for annotation in figure.layout.annotations] == ["China"]
