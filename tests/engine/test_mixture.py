"""The mixture's arithmetic, against worked examples, SciPy and scikit-learn."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import multivariate_t
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture

from robustkm import RobustKMeans
from robustkm.distances.student_t import compute_mixture_scores
from robustkm.engine.jitter import jitter_and_impute
from robustkm.engine.mixture import MixtureFitter, run_e_step
from robustkm.engine.resampling import compute_adjusted_rand_index
from robustkm.engine.separation import measure_separation
from robustkm.fit import MixtureParameters
from robustkm.utils.arrays import count_reassigned_rows

PARAMETERS = MixtureParameters(
    np.array([[0.0, 0, 0], [3, 1, -2]]),
    np.array([[[2, 1, 0], [1, 2, 0.5], [0, 0.5, 1]], [[1, -0.6, 0], [-0.6, 1, 0], [0, 0, 4]]]),
    np.array([0.4, 0.6]),
)


def sample_mixture(n_samples):
    rng = np.random.default_rng(0)
    labels = (rng.random(n_samples) < PARAMETERS.weights[1]).astype(np.intp)
    noise = np.linalg.cholesky(PARAMETERS.covariances)[labels] @ rng.normal(size=(n_samples, 3, 1))
    return 2 * PARAMETERS.means[labels] + noise[:, :, 0], labels


def test_e_step_matches_worked_example():
    # With one degree of freedom and variance 1, a density is 1 / (π (1 + x²)).
    parameters = MixtureParameters(np.array([[0.0], [2]]), np.ones((2, 1, 1)), np.array([0.5, 0.5]), 1)
    mixture = run_e_step(np.array([[0.0], [1]]), parameters)
    assert mixture.responsibilities == pytest.approx(np.array([[5 / 6, 1 / 2], [1 / 6, 1 / 2]]))
    assert mixture.sample_weights == pytest.approx(np.array([[5 / 3, 1 / 2], [1 / 15, 1 / 2]]))
    assert mixture.log_likelihood == pytest.approx(np.log([0.6 / np.pi, 0.5 / np.pi]).mean())
    assert mixture.assignment_entropy == pytest.approx(-np.log([5 / 6, 1 / 2]).mean())


def test_m_step_matches_worked_example():
    fitter = MixtureFitter(np.array([[0.0], [2], [4], [10]]))
    responsibilities = np.array([[1.0, 1, 1, 0], [0, 0, 0, 1]])
    parameters = fitter.run_m_step(responsibilities, responsibilities * [1, 1, 2, 1], full_covariance=False)
    assert parameters.means.ravel() == pytest.approx([2.5, 10])
    assert parameters.covariances.ravel() == pytest.approx([(6.25 + 0.25 + 2 * 2.25) / 4] * 2, abs=1e-3)
    assert parameters.weights == pytest.approx([(0.75 + 0.25) / 1.5, (0.25 + 0.25) / 1.5])


def test_densities_match_scipy_and_marginalise_missing_values():
    values = sample_mixture(60)[0]
    values[np.arange(40), np.arange(40) % 3] = values[np.arange(10), (np.arange(10) + 1) % 3] = np.nan
    mixture_scores = compute_mixture_scores(PARAMETERS, values)
    for row, actual in zip(values, mixture_scores.log_densities.T, strict=True):
        marginal = PARAMETERS.select_columns(np.flatnonzero(~np.isnan(row)))
        pairs = zip(marginal.means, marginal.covariances, strict=True)
        expected = [multivariate_t(*pair, df=10).logpdf(row[~np.isnan(row)]) for pair in pairs]
        assert actual == pytest.approx(expected + np.log(PARAMETERS.weights))
    assert np.array_equal(mixture_scores.costs.argmin(axis=0), mixture_scores.log_densities.argmax(axis=0))


def test_large_degrees_of_freedom_matches_gaussian_mixture_scores():
    values = sample_mixture(300)[0]
    reference = GaussianMixture(2, random_state=0).fit(values)
    actual = run_e_step(values, MixtureParameters(reference.means_, reference.covariances_, reference.weights_, 1e8))
    assert pytest.approx(reference.predict_proba(values), abs=1e-5) == actual.responsibilities.T
    assert actual.log_likelihood == pytest.approx(reference.score(values), abs=1e-5)


def test_em_converges_to_gaussian_mixture_solution_on_large_sample():
    values, true_labels = sample_mixture(6000)
    fitter, reference = MixtureFitter(values), GaussianMixture(2, random_state=0).fit(values)
    history = fitter.run_em(fitter.initialise_from_labels((values[:, 0] > 1).astype(np.intp)), full_covariance=True)
    assert (np.diff([state.log_likelihood for state in history]) > 0).all()
    order, parameters = reference.means_[:, 0].argsort(), history[-1].parameters
    assert parameters.means == pytest.approx(reference.means_[order], abs=0.03)
    # A Student-t scale is slightly below the variance of the Gaussian that it is fitted to.
    assert np.abs(parameters.covariances - 0.88 * reference.covariances_[order]).max() < 0.12
    assert adjusted_rand_score(history[-1].labels, reference.predict(values)) > 0.99
    assert adjusted_rand_score(history[-1].labels, true_labels) > 0.97


@pytest.mark.parametrize(("distance", "expected"), [(0, False), (2, False), (5, True)])
def test_two_gaussians_are_separated_only_with_density_dip(distance, expected):
    values = np.random.default_rng(0).normal(np.arange(1000) % 2 * distance)[:, None]
    fitter = MixtureFitter(values)
    initial_state = fitter.initialise_from_labels((values[:, 0] > distance / 2).astype(np.intp))
    result = measure_separation(fitter, fitter.run_em(initial_state, full_covariance=True)[-1])
    assert (result.is_separated, result.is_strongly_separated, result.median_dip > 0) == (expected, expected, expected)
    assert not replace(result, boundary_fraction=0.3).is_separated


def test_jitter_breaks_ties_imputes_from_neighbours_and_preserves_other_values():
    rng, side = np.random.default_rng(0), np.arange(400) % 2 * 2 - 1.0
    values = np.c_[rng.normal(side, 0.1), rng.normal(side, 0.1), rng.integers(5, size=400)]
    values[:100, 1] = np.nan
    result = jitter_and_impute(values, rng)
    assert np.array_equal(result[100:, :2], values[100:, :2])
    assert np.array_equal(np.sign(result[:100, 1]), side[:100])
    assert len(np.unique(result[:, 2])) == 400
    assert np.abs(result[:, 2] - values[:, 2]).max() < 0.65


def test_adjusted_rand_index_matches_sklearn():
    rng = np.random.default_rng(0)
    labels = rng.integers(4, size=200)
    other_labels = np.where(rng.random(200) < 0.3, rng.integers(6, size=200), labels)
    assert compute_adjusted_rand_index(labels, other_labels) == pytest.approx(adjusted_rand_score(labels, other_labels))


@pytest.mark.parametrize("n_features", [3, 64, 400])
def test_float32_handles_compact_clusters_in_collinear_columns(n_features):
    rng, true_labels = np.random.default_rng(0), np.arange(600) % 3
    latent = np.array([[0, 0], [1, 0], [0, 1]])[true_labels] + 1e-5 * rng.normal(size=(600, 2))
    values = latent @ rng.normal(size=(2, n_features))
    model = RobustKMeans("auto", log_scale=False).fit(values)
    assert count_reassigned_rows(model.labels_, true_labels) == 0
