"""Selection of K: the number of well-separated clusters, or else of stable K-Means segments.

Neighbouring values of K score similarly, so the best score is sensitive to a few rows. A fixed order of preference with
a lenient test is far more stable.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from robustkm.constants import MIN_CLUSTER_SIZE, MIN_ROWS_FOR_SPREAD
from robustkm.engine.prefilter import apply_prefilter
from robustkm.engine.problem import ClusteringProblem, ProgressCallback, ignore_progress
from robustkm.engine.resampling import (
    MAX_RESAMPLE_COUNT,
    RESAMPLE_COUNT,
    Resample,
    compute_adjusted_rand_index,
    create_reference_sample,
    iter_resamples,
)
from robustkm.engine.separation import compute_likelihood_gain, measure_separation
from robustkm.features import Features
from robustkm.fit import KSelection
from robustkm.limits import MAX_CLUSTERS
from robustkm.settings.method import MethodSettings
from robustkm.utils.arrays import BoolArray, FloatArray, IntArray, count_distinct_rows

PREFERRED_SEGMENT_COUNTS = 4, 3, 5, 2  # in order of preference
MIN_SEGMENT_ARI = 0.75  # between resamples, for K-Means segments
_MIN_SEPARATED_ARI = 0.82  # between resamples, for well-separated clusters
_EARLY_STOP_ARI = 0.6  # stop evaluating a K if its median ARI is below this halfway through the resamples
SIGNIFICANT_ARI_MARGIN = 0.2
_MIN_ELBOW_RATIO = 0.25  # the inertia reduction from K=3 to 4, relative to that from K=2 to 3
_TIE_MARGIN = 0.05  # in ARI or in score
_ENTROPY_PENALTY = 0.02  # in log-likelihood per row, per feature and per nat of entropy in the cluster sizes
_SOFT_MAX_K = 10  # a larger K is tried only while the clusters remain separated
_N_ITER_NO_CHANGE = 4  # values of K that are tried beyond the best so far
_MAX_EXTRA_OUTLIER_FRACTION = 0.002  # the search is repeated if the second prefilter pass drops more of the rows
_MAX_CANDIDATES = 3
_MIN_RELATIVE_GAIN = 0.75  # a K with a smaller fraction of the best gain misses most of the structure


@dataclass(frozen=True, eq=False)
class _Candidate:
    """The results for one K, with an entry for the reference sample and then for each resample."""

    k: int
    ari_matrix: FloatArray  # pairwise adjusted Rand indices, with NaN on the diagonal
    costs: FloatArray  # lower is better

    def compute_stability(self, resample_slice: slice = slice(None)) -> float:
        return float(np.nanmean(self.ari_matrix[resample_slice]))


@dataclass(frozen=True, eq=False)
class _MixtureCandidate(_Candidate):
    """A candidate that was fitted by a mixture and tested for separation."""

    separated_mask: BoolArray

    def compute_stability(self, resample_slice: slice = slice(None)) -> float:
        """Return the median ARI, which tolerates an EM run that occasionally misses the optimum."""
        return float(np.nanmedian(self.ari_matrix[resample_slice]))


def select_k(features: Features, progress: ProgressCallback = ignore_progress) -> KSelection:
    """Select K from `features`, whose rows are in canonical order. No setting affects it."""
    # The prefilter retains a distant cluster only if it has a spare component for it.
    k = int(np.clip(len(features.rows) // (4 * MIN_ROWS_FOR_SPREAD), 2, _SOFT_MAX_K))
    inlier_indices = _find_prefilter_inliers(features, k, progress)
    max_k = int(np.clip(len(inlier_indices) // MIN_ROWS_FOR_SPREAD, 1, MAX_CLUSTERS))
    if (max_k := count_distinct_rows(features.values, inlier_indices, max_k)) < 2:
        return KSelection(1)
    reference_sample = create_reference_sample(features, inlier_indices)
    k, candidate_ks = _search_mixture_ks(reference_sample, max_k, progress)
    # Spare components can admit outliers, so run the prefilter again with only as many as needed.
    refined_inliers = _find_prefilter_inliers(features, k, progress)
    if len(refined_inliers) < (1 - _MAX_EXTRA_OUTLIER_FRACTION) * len(inlier_indices):
        inlier_indices = refined_inliers
        reference_sample = create_reference_sample(features, inlier_indices)
        _, candidate_ks = _search_mixture_ks(reference_sample, max_k, progress)

    resamples = [reference_sample, *iter_resamples(features, inlier_indices)]
    mixture_candidates = [
        evaluated for k in candidate_ks if (evaluated := _evaluate_mixture_candidate(resamples, k, progress))
    ]
    kmeans_candidates = [
        _evaluate_kmeans_candidate(resamples, k, progress) for k in PREFERRED_SEGMENT_COUNTS if k <= max_k
    ]

    def rank_candidates(resample_slice: slice) -> Sequence[_Candidate]:
        separated_candidates = _rank_separated_candidates(mixture_candidates, resample_slice)
        return separated_candidates or _rank_segment_candidates(kmeans_candidates, resample_slice)

    def select_per_resample() -> list[_Candidate]:
        return [rank_candidates(slice(index, index + 1))[0] for index in range(RESAMPLE_COUNT + 1)]

    if len(set(select_per_resample())) > 1 and not _rank_separated_candidates(mixture_candidates, slice(None)):
        resamples += iter_resamples(features, inlier_indices, range(RESAMPLE_COUNT, MAX_RESAMPLE_COUNT))
        kmeans_candidates = [
            _evaluate_kmeans_candidate(resamples, candidate.k, progress) for candidate in kmeans_candidates
        ]
    best, *alternatives = rank_candidates(slice(None))
    reported = sorted({candidate.k: candidate for candidate in (*kmeans_candidates, best, *alternatives)}.items())
    return KSelection(
        best.k,
        is_separated=best in mixture_candidates,
        candidate_ks=tuple(k for k, _ in reported),
        stability_scores=tuple(candidate.compute_stability() for _, candidate in reported),
        alternative_ks=tuple(sorted(candidate.k for candidate in alternatives)),
        resample_selections=tuple(
            (candidate.k, candidate in mixture_candidates) for candidate in select_per_resample()[1:]
        ),
        resample_indices=tuple(resample.indices for resample in resamples[1 : RESAMPLE_COUNT + 1]),
    )


def _rank_separated_candidates(
    mixture_candidates: list[_MixtureCandidate], resample_slice: slice
) -> list[_MixtureCandidate]:
    """Return the best well-separated candidate on `resample_slice`, then any near ties."""
    scores = {
        candidate: -float(np.median(candidate.costs[resample_slice]))
        for candidate in mixture_candidates
        if candidate.separated_mask[resample_slice].mean() > 0.5
        and candidate.compute_stability(resample_slice) >= _MIN_SEPARATED_ARI
    }
    ranked = sorted(scores, key=lambda candidate: -scores[candidate])
    return [candidate for candidate in ranked if scores[candidate] >= scores[ranked[0]] - _TIE_MARGIN]


def _rank_segment_candidates(kmeans_candidates: list[_Candidate], resample_slice: slice) -> list[_Candidate]:
    """Return the first candidate that no other clearly exceeds in stability, then any near ties."""
    *larger_candidates, two_cluster_candidate = kmeans_candidates
    costs = {candidate.k: float(np.median(candidate.costs[resample_slice])) for candidate in kmeans_candidates}
    if 4 in costs and costs[3] - costs[4] < _MIN_ELBOW_RATIO * (costs[2] - costs[3]):
        larger_candidates = [candidate for candidate in larger_candidates if candidate.k == 3]
    stabilities = {candidate: candidate.compute_stability(resample_slice) for candidate in kmeans_candidates}
    max_stability = max((stabilities[candidate] for candidate in larger_candidates), default=0)
    if not larger_candidates or max_stability < MIN_SEGMENT_ARI <= stabilities[two_cluster_candidate]:
        return [two_cluster_candidate]
    best = next(
        candidate for candidate in larger_candidates if stabilities[candidate] >= max_stability - SIGNIFICANT_ARI_MARGIN
    )
    min_stability = max(stabilities[best] - _TIE_MARGIN, MIN_SEGMENT_ARI)
    near_ties = [other for other in larger_candidates if other is not best and stabilities[other] >= min_stability]
    return [best, *near_ties]


def _find_prefilter_inliers(features: Features, k: int, progress: ProgressCallback) -> IntArray:
    # The prefilter never leaves fewer than k distinct rows, so k must be below their number.
    k = max(count_distinct_rows(features.values, np.arange(len(features.rows)), k + 1) - 1, 1)
    return apply_prefilter(ClusteringProblem.from_features(features, MethodSettings(k=k), progress)).rows


def _search_mixture_ks(reference_sample: Resample, max_k: int, progress: ProgressCallback) -> tuple[int, list[int]]:
    """Return the K with the best mixture score, and the best few Ks with separated clusters."""
    scores: dict[int, float] = {}
    gains: dict[int, float] = {}  # only for the Ks with separated clusters
    best_k = last_separated_k = 2
    for k in range(2, max_k + 1):
        if k > max(last_separated_k + _N_ITER_NO_CHANGE, min(best_k + _N_ITER_NO_CHANGE, _SOFT_MAX_K)):
            break
        progress("Choosing the number of groups")
        scores[k] = _score_mixture(reference_sample, k)
        best_k = k if scores[k] > scores[best_k] else best_k
        mixture = reference_sample.get_mixture(k)
        # A smaller distant cluster is more likely to consist of errors.
        if not (scores[k] > -np.inf and mixture.sizes.min() >= MIN_ROWS_FOR_SPREAD):
            continue
        separation = measure_separation(reference_sample.fitter, mixture)
        if separation.is_separated:
            gains[k] = separation.gain
            last_separated_k = k if separation.all_pairs_separated else last_separated_k
    best_mixture = reference_sample.get_mixture(best_k)
    min_gain = _MIN_RELATIVE_GAIN * compute_likelihood_gain(reference_sample.fitter, best_mixture)
    ranked = sorted((k for k in gains if gains[k] >= min_gain), key=lambda k: -scores[k])
    return best_k, ranked[:_MAX_CANDIDATES]


def _score_mixture(resample: Resample, k: int) -> float:
    """Return the likelihood gain of `k` components, less a penalty on the entropy of their sizes.

    With skewed data any split gains a little for each row that it affects, which the penalty offsets.
    """
    mixture = resample.get_mixture(k)
    if np.count_nonzero(mixture.sizes >= MIN_CLUSTER_SIZE) < k:
        return -np.inf
    cluster_fractions = mixture.responsibilities.mean(axis=1)
    penalty = _ENTROPY_PENALTY * (resample.fitter.n_features + 0.5) * -(cluster_fractions @ np.log(cluster_fractions))
    return compute_likelihood_gain(resample.fitter, mixture) - float(penalty)


def _evaluate_mixture_candidate(
    resamples: list[Resample], k: int, progress: ProgressCallback
) -> _MixtureCandidate | None:
    """Evaluate a mixture of `k` components on `resamples`.

    Return None as soon as it is clear that most will not find the same strongly separated clusters.
    """
    scores, separated_flags, labellings = [], list[bool](), []
    for resample in resamples:
        progress("Rerunning on parts of the table")
        scores.append(_score_mixture(resample, k))
        has_min_sizes = scores[-1] > -np.inf
        separated_flags.append(
            has_min_sizes and measure_separation(resample.fitter, resample.get_mixture(k)).is_strongly_separated
        )
        if separated_flags.count(False) - separated_flags.count(True) >= 3:
            return None
        labellings.append(resample.predict_mixture(k))
        is_halfway = len(labellings) == 1 + len(resamples) // 2
        if is_halfway and np.nanmedian(_compute_ari_matrix(labellings)) < _EARLY_STOP_ARI:
            return None
    return _MixtureCandidate(k, _compute_ari_matrix(labellings), -np.array(scores), np.array(separated_flags))


def _evaluate_kmeans_candidate(resamples: list[Resample], k: int, progress: ProgressCallback) -> _Candidate:
    progress("Rerunning on parts of the table")
    labels, inertias = zip(*(resample.predict_kmeans(k) for resample in resamples), strict=True)
    return _Candidate(k, _compute_ari_matrix(list(labels)), np.array(inertias))


def _compute_ari_matrix(labellings: list[IntArray]) -> FloatArray:
    ari_matrix = np.full((len(labellings), len(labellings)), np.nan)
    for a, b in zip(*np.triu_indices(len(labellings), 1), strict=True):
        ari_matrix[a, b] = ari_matrix[b, a] = compute_adjusted_rand_index(labellings[a], labellings[b])
    return ari_matrix
