"""One-class support vector machine, by scikit-learn."""

import numpy as np
from scipy.spatial.distance import cdist, pdist
from scipy.special import logsumexp
from sklearn.svm import OneClassSVM

from robustkm.detectors.detector import ScoreDetector
from robustkm.detectors.score_scaling import (
    MIN_POSITIVE,
    Scorer,
    build_threshold_param,
    compute_held_out_scores,
    normalise_scores,
)
from robustkm.registry import MethodParameter
from robustkm.utils.arrays import FloatArray

_NU = 0.5  # Gives far more support vectors than outliers, so that no outlier has much weight.


def fit_svm_scorer(rows: FloatArray) -> Scorer:
    """Fit a one-class SVM, and return a function that gives a soft distance to its support.

    `rows` must be in units of the kernel width.
    """
    model = OneClassSVM(gamma=1.0, nu=_NU).fit(rows)
    log_weights = np.log(model.dual_coef_[0] / model.dual_coef_.sum())

    def score_points(points: FloatArray) -> FloatArray:
        # Compute the logarithm of `score_samples`, which itself underflows to 0 for distant rows.
        squared_distances = cdist(points, model.support_vectors_, "sqeuclidean")
        return np.sqrt(np.maximum(-logsumexp(log_weights - squared_distances, axis=1), 0))

    return score_points


def compute_svm_scores(
    reference: FloatArray, queries: FloatArray, rng: np.random.Generator, width: float
) -> FloatArray:
    """Score each row by its held-out distance to the support of a one-class SVM.

    `width` is the kernel width as a fraction of the median pairwise distance.
    """
    median, kernel_width = np.median(reference, axis=0), max(width * np.median(pdist(reference)), MIN_POSITIVE)
    distances = compute_held_out_scores(
        fit_svm_scorer, (reference - median) / kernel_width, (queries - median) / kernel_width
    )
    reference_distances = distances[: len(reference)]
    return normalise_scores(distances, reference_distances, 0.1 * np.median(reference_distances))


METHOD = ScoreDetector(
    key="one-class-svm",
    title="One-class SVM",
    rule="one-class SVM",
    use_when="Use it to draw one smooth boundary around the usual rows, whatever their shape.",
    source="Schölkopf, Platt, Shawe-Taylor, Smola & Williamson (2001)",
    reconstruction="The machine's own boundary leaves out a fixed share of the rows; the fence on "
    "its scores, and scoring each row by a machine that has not seen it, are ours.",
    params=(
        build_threshold_param("distance from the usual rows", 3.0),
        MethodParameter(
            "width",
            "Smoothness",
            0.5,
            "The kernel's width, as a share of the typical distance between two rows. Lower "
            "hugs the data more closely.",
            low=0.1,
            high=2.0,
            step=0.1,
        ),
    ),
    score=compute_svm_scores,
)
