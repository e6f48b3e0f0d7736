"""The report, the methods paragraph and the detector comparison count likely errors and far rows correctly."""

import numpy as np
import pytest

from robustkm.views.comparison import describe_detector_comparison
from robustkm.views.methods_text import describe_methods
from robustkm.views.run_summary import describe_detected_outliers
from tests.helpers import run_on_data


def build_run(**setting_overrides):
    """Return a run on two clusters, with two heights in metres and one row that is far in both columns."""
    rng = np.random.default_rng(0)
    heights, weights = (rng.normal(np.repeat(means, 60), 3).round() for means in ([150, 190], [50, 90]))
    heights[[10, 70]] /= 100
    heights[119], weights[119] = 260, 160
    return run_on_data({"height": heights, "weight": weights}, k=2, **setting_overrides)


def test_methods_paragraph_counts_likely_errors_and_far_rows_separately():
    text = describe_methods(build_run())
    assert "took out 2 rows in which a cell was a likely error. Of the rest, it took out 1 row for lying far" in text


@pytest.mark.parametrize(
    ("setting_overrides", "expected"),
    [
        ({}, "centres. 2 of them have a likely error."),
        ({"keep_rows": (10,)}, "1 of them has a likely error. 1 row with a likely error stayed in."),
        ({"algorithm": "kmeans"}, "The method flagged none. 2 rows with a likely error stayed in."),
    ],
)
def test_outlier_summary_counts_flagged_and_unflagged_likely_errors(setting_overrides, expected):
    assert expected in describe_detected_outliers(build_run(**setting_overrides))


def test_detector_comparison_counts_both_prefilter_rules():
    runs = {detector: build_run(outlier=detector) for detector in ("boxplot", "zscore")}
    assert "The screen took out 3 before any detector looked" in describe_detector_comparison(runs)
