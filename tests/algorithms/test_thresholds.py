"""A row exactly on a method's threshold is an inlier, in any unit."""

from dataclasses import replace

import numpy as np
import pytest

from robustkm.algorithms import fit_clusters
from robustkm.features import Features
from robustkm.settings import MethodSettings

UNITS = 1, 0.1, 0.01, 0.07, 0.3, 2.54, 1 / 3, 1e3


def fit_in_each_unit(values, algorithm, options, **settings):
    """Return one fit for each of `UNITS`, initialised at the mean."""
    method_settings = MethodSettings(k=1, algorithm=algorithm, algorithm_options=options, **settings)
    return [
        fit_clusters(Features.from_array(column), replace(method_settings, init="centres", start_centres=((mean,),)))
        for column in (np.array(values)[:, None] * unit for unit in UNITS)
        for mean in [column.mean()]
    ]


def list_outlier_rows(fit):
    return np.flatnonzero(fit.outlier_mask).tolist()


# Each threshold is derived below, and the last row lies exactly on it.
@pytest.mark.parametrize(
    ("values", "algorithm", "options", "settings"),
    [
        # The squared deviations from the mean are 1, 1, 1, 1 and 16; 16 is four times their mean of 4.
        ([4, 4, 4, 4, 9], "kmor", {"gamma": 4.0, "share": 0.2}, {}),
        # The distances from the mean have a median of 3 and a MAD of 2: 3 + 5 x 1.4826 x 2.
        ([19, 21, 19, 21, 17, 23, 15, 25, 2.174, 37.826], "kmeans-sharp", {"threshold": 5.0}, {}),
        # Neighbours lie a tenth of the range apart.
        (range(3, 14), "dbscan", {"radius": 0.1, "min_rows": 3}, {"scale": "range"}),
        # With full shrinkage, the distances have quartiles of 1 and 2, and a fence at 5.
        ([*[6, 8] * 3, *[5, 9] * 3, 2, 12], "cure", {"shrink": 1.0, "eliminate": False}, {}),
    ],
    ids=["kmor", "kmeans-sharp", "dbscan", "cure"],
)
def test_row_on_threshold_is_not_flagged(values, algorithm, options, settings):
    fits = fit_in_each_unit(values, algorithm, options, screen=False, **settings)
    assert [list_outlier_rows(fit) for fit in fits] == [[]] * len(UNITS)


def test_first_of_equidistant_rows_is_trimmed():
    values = [1, 13, *[6, 7, 8] * 6]
    fits = fit_in_each_unit(values, "kmeans-minus-minus", {"share": 0.05})
    assert [list_outlier_rows(fit) for fit in fits] == [[0]] * len(UNITS)


def test_value_on_cell_edge_belongs_to_upper_cell():
    values = np.repeat([0, 1, 3, 4, 6, 7, 9, 10], 5)
    for fit in fit_in_each_unit(values, "clique", {"intervals": 10, "density": 5.0}):
        assert np.bincount(fit.labels).tolist() == [10] * 4
