"""The invariances that let one default threshold apply to every table."""

import numpy as np
import pytest

from robustkm.detectors import DETECTORS
from robustkm.detectors.detector import ScoreDetector
from robustkm.detectors.score_scaling import compute_held_out_scores

SCORE_DETECTOR_KEYS = [key for key, detector in DETECTORS.items() if isinstance(detector, ScoreDetector)]


def compute_default_scores(key, reference, queries):
    options = DETECTORS[key].resolve_options({})
    del options["threshold"]
    return DETECTORS[key].score(reference, queries, np.random.default_rng(0), **options)


@pytest.mark.parametrize("key", SCORE_DETECTOR_KEYS)
def test_reference_and_query_scores_have_similar_distributions(key):
    rows = np.random.default_rng(0).normal(size=(1200, 10))
    reference_scores, query_scores = np.split(compute_default_scores(key, rows[:600], rows[600:]), 2)
    assert 0.17 < np.mean(query_scores > np.quantile(reference_scores, 0.75)) < 0.33


@pytest.mark.parametrize("key", SCORE_DETECTOR_KEYS)
def test_scores_are_invariant_to_units(key):
    rows = np.random.default_rng(0).normal(size=(100, 4))
    scores = [compute_default_scores(key, rows * unit, rows[:0]) for unit in (1, 2**20)]
    assert scores[0] == pytest.approx(scores[1], abs=1e-4)


def test_no_row_is_scored_by_a_model_fitted_on_it():
    rows = np.arange(11.0)[:, None]
    scores = compute_held_out_scores(
        lambda train_rows: lambda points: points[:, 0] + 100 * np.isin(points[:, 0], train_rows), rows[:7], rows[7:]
    )
    assert scores.tolist() == list(range(11))
