"""The two kinds of outlier detector. Each has a `threshold` option; a higher one flags less."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from robustkm.fit import Fences
from robustkm.registry import Method
from robustkm.utils.arrays import FloatArray
from robustkm.utils.quantiles import compute_upper_fence


@dataclass(frozen=True, kw_only=True)
class FenceDetector(Method):
    """A detector that compares each value with limits for its column.

    `fences(sorted_values, **options)` takes the sorted, unscaled values of each cluster, and returns limits of shape
    (n_clusters, n_features).
    """

    rule: str  # The name of the rule as it appears in a sentence.
    fences: Callable[..., Fences]
    runs_every_step: bool = True
    # Whether the outer fences are corrected for small clusters, many columns and ties.
    corrects_outer_fences: bool = True


@dataclass(frozen=True, kw_only=True)
class ScoreDetector(Method):
    """A detector that flags each row whose outlier score exceeds the threshold.

    `score(reference, queries, rng, **options)` is fitted on `reference`, at least five distinct scaled rows. It returns
    finite scores for those rows followed by `queries`, which may be empty. A higher score is more anomalous. The
    options exclude the threshold.
    """

    rule: str
    score: Callable[..., FloatArray]
    runs_every_step: bool = False  # Whether it is fast enough to run in each cluster at each iteration.
    # It is fitted on a sample of at most this size, and scores the remaining rows as queries.
    max_reference_rows: int = 1000


type Detector = FenceDetector | ScoreDetector


def build_fences(
    lower: FloatArray, upper: FloatArray, lower_distance: FloatArray, upper_distance: FloatArray
) -> Fences:
    """Return inner and outer fences at one and two distances outside `lower` and `upper`.

    A distance of zero gives an infinite fence, which flags nothing.
    """
    edges = np.array([-lower, upper, -lower, upper])
    distances = np.array([lower_distance, upper_distance, 2 * lower_distance, 2 * upper_distance])
    low, high, outer_low, outer_high = compute_upper_fence(edges, distances)
    return Fences(-low, high, -outer_low, outer_high)
