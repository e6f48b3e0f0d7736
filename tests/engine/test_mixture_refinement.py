import numpy as np
import pytest
from scipy.stats import multivariate_t
from sklearn.datasets import load_iris
from sklearn.metrics import adjusted_rand_score

from robustkm import RobustKMeans
from robustkm.distances.pairwise import find_nearest_centres

IRIS, SPECIES = load_iris(return_X_y=True)


def make_parallel_clusters(seed):
    rng, true_labels = np.random.default_rng(seed), np.arange(300) % 3
    along, across = rng.uniform(-9, 9, 300), rng.normal(3.2 * (true_labels - 1), 0.42)
    return np.c_[along + across, along - across], true_labels


@pytest.mark.parametrize("seed", range(4))
def test_elongated_parallel_clusters_are_recovered(seed):
    values, true_labels = make_parallel_clusters(seed)
    for k in (3, "auto"):
        assert adjusted_rand_score(true_labels, RobustKMeans(k).fit_predict(values)) > 0.98, k
    assert adjusted_rand_score(true_labels, RobustKMeans(3, shapes="round").fit_predict(values)) < 0.5


def test_learned_covariances_recover_iris_species():
    assert adjusted_rand_score(SPECIES, RobustKMeans(3).fit_predict(IRIS)) > 0.88


def test_each_row_is_assigned_to_most_probable_component():
    fit = RobustKMeans(3).fit(IRIS).result_
    mixture, rng = fit.metric.mixture, np.random.default_rng(0)
    rows = IRIS + rng.normal(0, 0.1, IRIS.shape)
    densities = [
        weight * multivariate_t(mean, covariance, mixture.degrees_of_freedom).pdf(rows)
        for mean, covariance, weight in zip(mixture.means, mixture.covariances, mixture.weights, strict=True)
    ]
    assert (find_nearest_centres(fit.metric, rows, fit.centres)[0] == np.argmax(densities, axis=0)).all()


def test_centres_are_means_of_values_inside_tukey_fences():
    values, _ = make_parallel_clusters(0)
    values[:3] += 14 * np.sign(values[:3])
    model = RobustKMeans(3).fit(values)
    assert model.result_.steps[-1].phase == "shapes"
    prefiltered_mask = np.isin(np.arange(300), model.result_.dropped_rows)
    for cluster, centre in enumerate(model.cluster_centers_):
        members = values[(model.labels_ == cluster) & ~prefiltered_mask]
        q1, q3 = np.quantile(members, [0.25, 0.75], axis=0)
        inside_mask = (members >= q1 - 1.5 * (q3 - q1)) & (members <= q3 + 1.5 * (q3 - q1))
        assert centre == pytest.approx(members.mean(axis=0, where=inside_mask))


@pytest.mark.parametrize(
    "options",
    [
        {"shapes": "round"},
        {"outlier": None},
        {"scale": None},
        {"column_weights": "equal"},
        {"column_weights": [1, 1, 2, 2]},
        {"distance_weights": (1, 1, 0)},
    ],
)
def test_custom_distance_keeps_clusters_spherical(options):
    assert RobustKMeans(3, **options).fit(IRIS).result_.metric.mixture is None


def test_unimodal_data_gets_spherical_segments():
    model = RobustKMeans(3).fit(np.random.default_rng(0).normal(size=(600, 3)))
    assert model.result_.metric.mixture is None
    assert np.bincount(model.labels_).min() > 150


def test_prefilter_radii_reproduce_dropped_rows():
    values = np.r_[IRIS, IRIS[:5] * [10, 1, 1, 1]]
    fit = RobustKMeans(3).fit(values).result_
    relative_distances = [
        (((values - c) / r) ** 2).sum(axis=1) for c, r in zip(fit.prefilter.centres, fit.prefilter.radii, strict=True)
    ]
    assert np.flatnonzero(np.min(relative_distances, axis=0) > 1).tolist() == fit.dropped_rows.tolist()
    assert len(fit.dropped_rows) == 5


@pytest.mark.parametrize("options", [{"column_weights": "equal"}, {"distance_weights": (1, 1, 0)}])
def test_notes_name_setting_that_disables_mixture(options):
    assert any("No shapes are learned with your own" in n for n in RobustKMeans(3, **options).fit(IRIS).notes_)


def test_learned_setting_fits_mixture_on_unimodal_data():
    values = np.random.default_rng(0).normal(size=(600, 3))
    assert RobustKMeans(3, shapes="learned").fit(values).result_.metric.mixture


@pytest.mark.parametrize("init", ["random", "k-means++"])
def test_named_init_disables_mixture_restarts(init):
    values, true_labels = make_parallel_clusters(0)
    fits = [RobustKMeans(3, init=init, n_init=1, random_state=s).fit(values) for s in range(6)]
    assert not any(step.is_reinitialised for fit in fits for step in fit.result_.steps)
    assert min(adjusted_rand_score(true_labels, fit.labels_) for fit in fits) < 0.5
