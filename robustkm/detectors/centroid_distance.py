"""Outlier scores from the distance to the column-wise median of the cluster or table."""

import numpy as np

from robustkm.detectors.detector import ScoreDetector
from robustkm.detectors.score_scaling import build_threshold_param, count_varying_columns, normalise_scores
from robustkm.limits import MAX_ROWS
from robustkm.utils.arrays import FloatArray


def compute_centroid_scores(reference: FloatArray, queries: FloatArray, rng: np.random.Generator) -> FloatArray:
    """Score each row by its Euclidean distance to the median of `reference`."""
    median = np.median(reference, axis=0)
    distances = np.concatenate([np.linalg.norm(rows - median, axis=1) for rows in (reference, queries)])
    reference_distances = distances[: len(reference)]
    min_iqr = 0.5 * np.median(reference_distances) / np.sqrt(count_varying_columns(reference))
    return normalise_scores(distances, reference_distances, min_iqr)


METHOD = ScoreDetector(
    key="centroid-distance",
    title="Distance to the centre",
    rule="centre distance",
    use_when="Use it on round groups, to flag the rows that lie farthest from their middle.",
    source="Tukey's outer fence, applied to distances",
    reconstruction="The middle is each column's median, so that outliers cannot drag it.",
    params=(build_threshold_param("distance to the centre", 3.0),),
    runs_every_step=True,
    max_reference_rows=MAX_ROWS,
    score=compute_centroid_scores,
)
