import numpy as np
import pytest

from robustkm.detectors.oversampling_pca import METHOD, compute_oversampling_pca_scores, fit_rotation_scorer

ROWS = np.array([[0.0, 0], [1, 0], [0, 2], [2, 1], [6, 5]])


def compute_first_component(rows):
    variances, components = np.linalg.eigh(np.cov(rows.T, ddof=0))
    return variances[-1], components[:, -1]


def test_exact_scores_match_known_values():
    scores = 1 - np.cos(fit_rotation_scorer(ROWS, 0.1, "exact")(ROWS))
    assert scores == pytest.approx([5.25e-6, 1.10e-4, 2.23e-4, 1.38e-6, 7.58e-8], rel=5e-3)


@pytest.mark.parametrize("shape", [(50, 4), (10, 30)])
def test_exact_update_matches_explicit_duplication(shape):
    rng = np.random.default_rng(0)
    rows, queries = rng.normal(size=shape), 3 * rng.normal(size=(8, shape[1]))
    component = compute_first_component(rows)[1]
    rotated = [compute_first_component(np.vstack([rows, *[row] * (shape[0] // 10)]))[1] for row in queries]
    assert np.cos(fit_rotation_scorer(rows, 0.1, "exact")(queries)) == pytest.approx(np.abs(rotated @ component))


def test_online_update_matches_formula():
    variance, component = compute_first_component(ROWS)
    centred = ROWS - ROWS.mean(axis=0)
    rotated = variance * component + 0.1 * (centred @ component)[:, None] * centred
    expected = np.abs(rotated @ component) / np.linalg.norm(rotated, axis=1)
    assert np.cos(fit_rotation_scorer(ROWS, 0.1, "online")(ROWS)) == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("update", ["online", "exact"])
def test_flags_row_off_first_component_but_not_along_it(update):
    rows = np.random.default_rng(0).normal(size=(400, 2)) * [5, 1]
    scores = compute_oversampling_pca_scores(rows, np.array([[20.0, 20], [200, 0]]), None, 0.1, update)
    assert scores[-1] < METHOD.resolve_options({})["threshold"] < scores[-2]
