"""Normalisation of raw outlier scores, independent of units, dimension and sample."""

from collections.abc import Callable

import numpy as np

from robustkm.registry import MethodParameter
from robustkm.utils.arrays import FloatArray, iter_chunk_slices
from robustkm.utils.quantiles import compute_quartiles

type Scorer = Callable[[FloatArray], FloatArray]

MIN_POSITIVE = 1e-300  # A floor that keeps the logarithm of zero finite.


def build_threshold_param(score_description: str, default: float, high: float = 10.0) -> MethodParameter:
    """Return the `threshold` option of a detector whose scores come from `normalise_scores`."""
    return MethodParameter(
        "threshold",
        "Score limit (IQRs)",
        default,
        f"A row is an outlier when its {score_description} lies this many box lengths above the box of "
        "all the rows. Lower flags more.",
        low=0.5,
        high=high,
        step=0.1,
    )


def normalise_scores(scores: FloatArray, reference_scores: FloatArray, min_iqr: float = 0.0) -> FloatArray:
    """Return how many IQRs each score lies above the upper quartile of `reference_scores`.

    Evenly spaced rows have nearly equal scores; `min_iqr` prevents their negligible differences from being magnified.
    """
    q1, _, q3 = compute_quartiles(reference_scores)
    iqr = max(float(q3 - q1), min_iqr)
    return (scores - q3) / iqr if iqr > 0 else np.zeros(len(scores))


def normalise_log_distances(
    distances: FloatArray, reference_distances: FloatArray, reference: FloatArray
) -> FloatArray:
    """Apply `normalise_scores` to the logarithms of `distances`.

    Distances between rows have a long tail when there are few columns.
    """
    log_distances = np.log(np.maximum(distances, MIN_POSITIVE))
    reference_logs = np.log(np.maximum(reference_distances, MIN_POSITIVE))
    n_features = count_varying_columns(reference)
    return normalise_scores(log_distances, reference_logs, max(1 / n_features, 0.5 / np.sqrt(n_features)))


def count_varying_columns(rows: FloatArray) -> int:
    """Return the number of non-constant columns of `rows`, or 1 if there is none."""
    return max(1, int(np.count_nonzero(np.ptp(rows, axis=0))))


def compute_held_out_scores(
    fit_scorer: Callable[[FloatArray], Scorer], reference: FloatArray, queries: FloatArray
) -> FloatArray:
    """Fit a scorer on each half of `reference`, and score every row with one not fitted on it.

    A model gives lower scores to its training rows, so they would not be comparable with `queries`.
    """
    rows = np.concatenate([reference, queries])
    scores = np.empty(len(rows))
    for fold in (0, 1):
        scorer = fit_scorer(reference[1 - fold :: 2])
        for chunk in iter_chunk_slices(len(rows[fold::2]), rows.shape[1]):
            scores[fold::2][chunk] = scorer(rows[fold::2][chunk])
    return scores
