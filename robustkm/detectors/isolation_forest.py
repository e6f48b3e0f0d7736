"""Isolation forest, by scikit-learn."""

import numpy as np
from sklearn.ensemble import IsolationForest

from robustkm.detectors.detector import ScoreDetector
from robustkm.detectors.score_scaling import build_threshold_param, count_varying_columns, normalise_scores
from robustkm.limits import MAX_ROWS
from robustkm.registry import MethodParameter
from robustkm.utils.arrays import FloatArray

_MAX_MAGNITUDE = 1e30  # The trees use single precision.


def compute_isolation_scores(
    reference: FloatArray, queries: FloatArray, rng: np.random.Generator, trees: int
) -> FloatArray:
    """Score each row with an isolation forest of `trees` trees fitted on `reference`."""
    rows = np.concatenate([reference, queries]) - np.median(reference, axis=0)
    # The trees treat a column with a range below 1e-7 as constant, so each column is rescaled.
    mad = np.median(np.abs(rows), axis=0)
    rows = np.clip(rows / np.where(mad > 0, mad, 1), -_MAX_MAGNITUDE, _MAX_MAGNITUDE)
    forest = IsolationForest(n_estimators=trees, random_state=int(rng.integers(2**32)))
    scores = -forest.fit(rows[: len(reference)]).score_samples(rows)
    return normalise_scores(scores, scores[: len(reference)], max(0.02, 0.08 / count_varying_columns(reference)))


METHOD = ScoreDetector(
    key="isolation-forest",
    title="Isolation forest",
    rule="isolation forest",
    use_when="Use it on large tables whose outliers are odd in several columns at once.",
    source="Liu, Ting & Zhou (2008)",
    reconstruction="The fence on the scores is ours.",
    params=(
        build_threshold_param("ease of isolation", 2.5),
        MethodParameter("trees", "Trees", 100, "More trees give steadier scores.", low=10, high=500),
    ),
    max_reference_rows=MAX_ROWS,  # Each tree draws its own 256 rows from all of them.
    score=compute_isolation_scores,
)
