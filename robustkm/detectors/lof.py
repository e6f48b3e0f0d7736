"""Local outlier factor, by scikit-learn."""

import numpy as np
from sklearn.neighbors import LocalOutlierFactor

from robustkm.detectors.detector import ScoreDetector
from robustkm.registry import MethodParameter
from robustkm.utils.arrays import FloatArray


def compute_lof_scores(
    reference: FloatArray, queries: FloatArray, rng: np.random.Generator, neighbours: int
) -> FloatArray:
    """Return the local outlier factor of each row, relative to `reference`."""
    # With nearly all rows as neighbours, every score would be about 1.
    neighbours = min(neighbours, len(reference) // 2)
    search_algorithm = "kd_tree" if reference.shape[1] <= 3 else "brute"
    model = LocalOutlierFactor(neighbours, algorithm=search_algorithm, novelty=True).fit(reference)
    query_scores = model.score_samples(queries) if len(queries) else []
    return -np.concatenate([model.negative_outlier_factor_, query_scores])


METHOD = ScoreDetector(
    key="lof",
    title="Local outlier factor (LOF)",
    rule="LOF",
    use_when="Use it when a row can be odd as a whole although each of its values looks normal.",
    source="Breunig, Kriegel, Ng & Sander (2000)",
    params=(
        MethodParameter(
            "threshold",
            "LOF limit",
            2.0,
            "A row is an outlier when its neighbours are packed this many times more tightly "
            "than it is. Lower flags more.",
            low=1.1,
            high=5.0,
            step=0.1,
        ),
        MethodParameter("neighbours", "Neighbours", 20, "How many rows count as nearby.", low=2, high=100),
    ),
    is_basic=True,
    runs_every_step=True,
    score=compute_lof_scores,
)
