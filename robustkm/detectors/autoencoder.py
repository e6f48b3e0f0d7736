"""Outlier scores from the reconstruction error of a small autoencoder, scikit-learn's MLP."""

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPRegressor

from robustkm.detectors.detector import ScoreDetector
from robustkm.detectors.score_scaling import (
    Scorer,
    build_threshold_param,
    compute_held_out_scores,
    count_varying_columns,
    normalise_scores,
)
from robustkm.registry import MethodParameter
from robustkm.utils.arrays import FloatArray

_HIDDEN_UNITS = 16
_MAX_TRAINING_ITER = 100
# In robust standard deviations. Training values are clipped to this, so that the network does not learn to reconstruct
# extreme values.
_MAX_TRAINING_DEVIATION = 4.0
_MIN_ERROR_IQR = 0.25  # Prevents the negligible errors of an almost exact reconstruction from being magnified.


def compute_autoencoder_scores(
    reference: FloatArray, queries: FloatArray, rng: np.random.Generator, bottleneck: int
) -> FloatArray:
    """Score each row by its held-out reconstruction error."""
    median = np.median(reference, axis=0)
    deviations = np.abs(reference - median)
    scale = np.quantile(deviations, 0.68, axis=0, method="lower")
    scale = np.where(scale > 0, scale, reference.std(axis=0))
    scale[np.ptp(reference, axis=0) == 0] = 1.0
    bottleneck_units = min(bottleneck, max(1, count_varying_columns(reference) // 2))

    def fit_scorer(rows: FloatArray) -> Scorer:
        network = MLPRegressor(
            hidden_layer_sizes=(_HIDDEN_UNITS, bottleneck_units, _HIDDEN_UNITS),
            activation="tanh",
            solver="lbfgs",
            alpha=1.0,
            max_iter=_MAX_TRAINING_ITER,
            random_state=int(rng.integers(2**32)),
        )
        clipped = rows.clip(-_MAX_TRAINING_DEVIATION, _MAX_TRAINING_DEVIATION)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)  # Training stops early by design.
            network.fit(clipped, clipped if clipped.shape[1] > 1 else clipped[:, 0])
        return lambda points: np.linalg.norm(network.predict(points).reshape(points.shape) - points, axis=1)

    errors = compute_held_out_scores(fit_scorer, (reference - median) / scale, (queries - median) / scale)
    return normalise_scores(errors, errors[: len(reference)], _MIN_ERROR_IQR)


METHOD = ScoreDetector(
    key="autoencoder",
    title="Autoencoder",
    rule="autoencoder",
    use_when="Use it when the columns depend on each other, to find rows that break the pattern.",
    source="After Hawkins, He, Williams & Baxter (2002)",
    reconstruction="The network's shape and training, and the fence on its errors, are ours.",
    params=(
        build_threshold_param("rebuilding error", 4.0),
        MethodParameter(
            "bottleneck",
            "Bottleneck",
            3,
            "How many numbers a row is squeezed into, up to half the number of columns.",
            low=1,
            high=16,
        ),
    ),
    score=compute_autoencoder_scores,
)
