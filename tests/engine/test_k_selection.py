from functools import cache

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from robustkm import RobustKMeans, Settings
from robustkm.algorithms import fit_clusters
from robustkm.engine.k_selection import PREFERRED_SEGMENT_COUNTS
from robustkm.engine.resampling import draw_resample_indices
from robustkm.features import Features
from robustkm.preprocessing.contamination import CONTAMINATION_KINDS, generate_outlier_rows
from tests.helpers import run_on_sample


def make_grid_blobs(k, cluster_size=40, seed=0):
    centres = 10 + np.array([divmod(cluster, 4) for cluster in range(k)]).repeat(cluster_size, axis=0)
    return centres + np.random.default_rng(seed).normal(0, 0.08, centres.shape)


@cache
def fit_auto_k_on_grid(k):
    return RobustKMeans("auto").fit(make_grid_blobs(k))


@pytest.mark.parametrize("k", [2, 5, 9, 14])
def test_auto_k_counts_separated_clusters(k):
    assert fit_auto_k_on_grid(k).n_clusters_ == k


@pytest.mark.parametrize("key", ["customers", "patients", "penguins", "spending", "survey", "mixed"])
def test_auto_k_finds_three_clusters_in_sample_datasets(key):
    fit = run_on_sample(key, k="auto").fit
    assert (fit.k, fit.k_selection.is_separated) == (3, True)


@pytest.mark.parametrize("kind", CONTAMINATION_KINDS)
def test_outliers_do_not_change_k(kind):
    values = make_grid_blobs(5, cluster_size=100)
    outliers = generate_outlier_rows(values, kind, np.random.default_rng(0))
    assert RobustKMeans("auto").fit(np.r_[values, outliers]).n_clusters_ == 5


def test_uniform_data_gets_a_preferred_segment_count():
    fit = RobustKMeans("auto").fit(np.random.default_rng(0).uniform(size=(400, 2))).result_
    assert fit.k in PREFERRED_SEGMENT_COUNTS
    assert not fit.k_selection.is_separated


def test_auto_k_matches_explicit_k():
    assert (fit_auto_k_on_grid(5).labels_ == RobustKMeans(5).fit_predict(make_grid_blobs(5))).all()


@pytest.mark.parametrize(
    ("values", "k"), [([7, 7, 7], 1), ([5], 1), ([1, 2, 8, 9], 1), ([1, 2, 3, 4, 5, 21, 22, 23, 24, 25], 2)]
)
def test_auto_k_on_tiny_tables(values, k):
    assert RobustKMeans("auto").fit(np.array(values)[:, None]).n_clusters_ == k


def test_extreme_row_among_duplicates_is_an_outlier_not_a_cluster():
    model = RobustKMeans("auto").fit([[1.5, 2.5]] * 40 + [[7.5, 9.5]])
    assert (model.n_clusters_, model.outlier_mask_.nonzero()[0].tolist()) == (1, [40])


def test_explicit_init_determines_k():
    assert RobustKMeans("auto", init=[0, 50, 90]).fit(make_grid_blobs(5)).n_clusters_ == 3


@pytest.mark.parametrize("fraction", [0.15, 0.5])
def test_independent_binary_column_adds_no_cluster(fraction):
    values = make_grid_blobs(3, cluster_size=150)
    binary_column = np.random.default_rng(1).random(len(values)) < fraction
    assert RobustKMeans("auto").fit(np.c_[values, binary_column]).n_clusters_ == 3


def test_outliers_do_not_change_resampled_inliers():
    inlier_indices = np.delete(np.arange(309), np.arange(0, 306, 34))
    for clean, contaminated in zip(draw_resample_indices(300), draw_resample_indices(309, inlier_indices), strict=True):
        assert np.intersect1d(contaminated, inlier_indices).tolist() == inlier_indices[clean].tolist()
        assert len(contaminated) == 247


@pytest.mark.parametrize("seed", range(4))
def test_prefilter_drops_background_noise_and_retains_inliers(seed):
    rng = np.random.default_rng(seed)
    centres = np.array([[0, 0], [7, 0], [0, 7], [7, 7]])
    values = centres.repeat([700, 80, 80, 80], axis=0) + rng.normal(size=(940, 2))
    values = np.vstack([values, generate_outlier_rows(values, "background", rng)])
    fit = fit_clusters(Features.from_array(values), Settings(k=4))
    dropped = np.isin(np.arange(len(values)), fit.dropped_rows)
    assert dropped[cdist(values, centres).min(axis=1) > 4.6].all()
    assert dropped[:940].mean() < 0.01


def test_three_adjacent_errors_do_not_form_a_cluster():
    rng = np.random.default_rng(0)
    values = np.repeat([[2.0, 55], [4.3, 80]], 130, axis=0) + rng.normal(0, (0.3, 5), (260, 2))
    model = RobustKMeans("auto").fit(np.vstack([values, values[:3] * (10, 1)]))
    assert model.n_clusters_ == 2 and model.outlier_mask_[-3:].all()
