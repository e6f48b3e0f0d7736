import numpy as np
import pytest
from sklearn.datasets import load_iris

from robustkm.algorithms import fit_clusters
from robustkm.detectors.trimming import trim
from robustkm.distances.pairwise import find_nearest_centres
from robustkm.features import Features
from robustkm.settings import Settings

IRIS = load_iris().data


def fit_figure_2(**options):
    init_settings = {"init": "rows", "start_rows": (5, 24, 39), "scale": None}
    settings = Settings(algorithm="adaptive-tukey", algorithm_options=options, **init_settings)
    return fit_clusters(Features.from_array(IRIS), settings)


def test_trimming_passes_match_figure_2():
    first_step = fit_figure_2(assignment="euclidean", sides="both").steps[0]
    labels = find_nearest_centres(first_step.metric, IRIS, first_step.centres_before)[0]
    removed = {
        int(size): [len(p.removed) for p in trim(IRIS[labels == c, 0], sides="both").passes]
        for c, size in enumerate(first_step.sizes)
    }
    assert removed == {55: [5, 4, 1, 0], 65: [3, 0], 30: [1, 2, 0]}


def test_default_distance_is_hybrid():
    assert sorted(fit_figure_2().steps[0].sizes) == [14, 30, 106]


@pytest.mark.parametrize("sides", ["adaptive", "both"])
def test_centres_are_trimmed_means_at_every_step(sides):
    steps = fit_figure_2(assignment="euclidean", sides=sides).steps
    assert any(len(step.outlier_rows) for step in steps)
    for step in steps:
        labels = find_nearest_centres(step.metric, IRIS, step.centres_before)[0]
        means = [[trim(v, sides=sides).mean for v in IRIS[labels == c].T] for c in range(3)]
        assert step.centres_after == pytest.approx(np.array(means))


def test_cellwise_and_row_outliers_are_reported_separately():
    values = np.column_stack([np.arange(20.0), np.arange(20.0)])
    values[18, 0], values[19, 0] = 34, 500
    fit = fit_clusters(Features.from_array(values), Settings(k=1, algorithm="adaptive-tukey"))
    assert np.flatnonzero(fit.outlier_mask).tolist() == fit.steps[-1].outlier_rows.tolist() == [19]
    assert (fit.cellwise_outliers.rows.tolist(), fit.cellwise_outliers.columns.tolist()) == ([18], [0])
    assert fit.centres[0].tolist() == [8.5, 9.5]  # Both rows still contribute to the second column.
