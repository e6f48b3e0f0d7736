"""A Student-t mixture model, fitted by expectation-maximisation (EM).

Each component has its own volume and covariance, shrunk towards the tied covariance. Log-likelihoods are means per row,
in nats.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from robustkm.constants import MIN_ROWS_FOR_SPREAD, VARIANCE_FLOOR
from robustkm.distances.student_t import compute_mixture_scores
from robustkm.fit import MixtureParameters
from robustkm.initialisers.multistart import MultiStartKMeans
from robustkm.utils.arrays import Float32Array, FloatArray, IntArray, count_reassigned_rows

_COVARIANCE_PRIOR_ROWS = 12.0  # per feature; at this size, a component's own covariance and the prior weigh equally
_CORRELATION_PRIOR_ROWS = 3.0  # per feature; at this size, weak correlations are halved
_UNIFORM_WEIGHT_PRIOR = 0.5  # the strength of uniform mixture weights relative to the empirical ones
_EM_TOLERANCE = 0.001  # EM stops when an iteration gains less log-likelihood
_MAX_EM_ITER = 100
# The pruning horizon, in iterations, is longer for a table with fewer cells.
_MIN_PRUNING_HORIZON, _PRUNING_CELL_BUDGET = 8, 200_000
_MAX_MIXTURE_FEATURES = 64

_MIN_RESTART_GAIN = 0.1  # in log-likelihood per row
_MIN_RESTART_ENTROPY = 0.025  # with a lower assignment entropy no cluster was split, so no restart is needed


@dataclass(frozen=True, eq=False)
class MixtureState:
    """Mixture parameters with the result of their E-step."""

    parameters: MixtureParameters
    responsibilities: FloatArray  # (n_clusters, n_samples); they sum to 1 for each sample
    sample_weights: FloatArray  # (n_clusters, n_samples); Student-t weights, lower for distant rows
    log_likelihood: float
    assignment_entropy: float  # mean min-entropy: the log-likelihood lost by hard assignment

    @cached_property
    def labels(self) -> IntArray:
        return self.responsibilities.argmax(axis=0)

    @property
    def sizes(self) -> IntArray:
        return np.bincount(self.labels, minlength=len(self.responsibilities))


def get_max_mixture_features(n_samples: int) -> int:
    """Return the most features for which covariances are estimable and affordable."""
    return min(_MAX_MIXTURE_FEATURES, max(n_samples // 2, 1))


def compute_projection_axes(points: FloatArray) -> FloatArray:
    """Return the identity matrix or, for a wide table, its leading principal axes.

    The shape is (n_features, n_axes).
    """
    if (n_features := points.shape[1]) <= (max_features := get_max_mixture_features(len(points))):
        return np.eye(n_features)
    axes = np.linalg.svd(points - points.mean(axis=0), full_matrices=False)[2]
    return np.asarray(axes[: max(max_features // 2, 1)].T)


def run_e_step(points: FloatArray | Float32Array, parameters: MixtureParameters) -> MixtureState:
    """Return the responsibilities and the log-likelihood of `points` under `parameters`."""
    mixture_scores = compute_mixture_scores(parameters, points)
    log_densities = mixture_scores.log_densities
    max_log_densities = log_densities.max(axis=0)
    responsibilities = np.exp(np.maximum(log_densities - max_log_densities, -40))
    normalisers = responsibilities.sum(axis=0)
    responsibilities /= normalisers
    dof = mixture_scores.degrees_of_freedom
    sample_weights = (
        responsibilities * (dof + mixture_scores.observed_counts) / (dof + mixture_scores.squared_mahalanobis)
    )
    assignment_entropy = float(np.log(normalisers).mean())
    log_likelihood = float(max_log_densities.mean()) + assignment_entropy
    return MixtureState(parameters, responsibilities, sample_weights, log_likelihood, assignment_entropy)


class MixtureFitter:
    """EM on standardised `points` of shape (n_samples, n_features), without missing values."""

    def __init__(self, points: FloatArray) -> None:
        self.points = points
        self.n_samples, self.n_features = points.shape
        self._points_float32 = points.astype(np.float32, order="F")  # halves the time of an iteration
        affordable_iterations = _PRUNING_CELL_BUDGET / points.size
        self._pruning_horizon = np.clip(affordable_iterations, _MIN_PRUNING_HORIZON, _MAX_EM_ITER)
        self._covariance_floor = VARIANCE_FLOOR * np.eye(self.n_features)
        # A small sample estimates weak correlations poorly but strong ones well.
        covariance = self.compute_moments(np.ones((1, self.n_samples)))[1][0] / self.n_samples
        variances = np.diag(covariance) + 1e-12
        unexplained_fraction = (1 - covariance**2 / np.outer(variances, variances)).sum()
        unexplained_fraction /= max(self.n_features * (self.n_features - 1), 1)
        prior_strength = _CORRELATION_PRIOR_ROWS * self.n_features
        shrinkage = min(unexplained_fraction, 1) ** 2 / (1 + self.n_samples / prior_strength)
        self._shrinkage_factors = 1 - shrinkage * (1 - np.eye(self.n_features))
        self.covariance = self.regularise_covariance(covariance)

    def compute_moments(self, sample_weights: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the means and scatter matrices for `sample_weights` of (n_clusters, n_samples)."""
        means = sample_weights @ self.points / (sample_weights.sum(axis=1, keepdims=True) + 1e-9)
        scatters = np.empty((len(means), self.n_features, self.n_features))
        sqrt_weights = np.sqrt(sample_weights, dtype=np.float32)
        for component, mean in enumerate(means.astype(np.float32)):
            residuals = self._points_float32.T - mean[:, None]
            residuals *= sqrt_weights[component]
            scatters[component] = residuals @ residuals.T
        return means, scatters

    def regularise_covariance(self, covariance: FloatArray) -> FloatArray:
        """Return `covariance` with its off-diagonal entries shrunk and the variance floor added."""
        return covariance * self._shrinkage_factors + self._covariance_floor

    def run_m_step(
        self, responsibilities: FloatArray, sample_weights: FloatArray, full_covariance: bool
    ) -> MixtureParameters:
        """Return the parameters that best fit `responsibilities`.

        Each component has its own covariance if `full_covariance` is true; otherwise the covariance is tied.
        """
        means, scatters = self.compute_moments(sample_weights)
        sizes = responsibilities.sum(axis=1) + 1e-9
        mixture_weights = (sizes / self.n_samples + _UNIFORM_WEIGHT_PRIOR / len(sizes)) / (1 + _UNIFORM_WEIGHT_PRIOR)
        tied_covariance = self.regularise_covariance(scatters.sum(axis=0) / self.n_samples)
        if not full_covariance:
            return MixtureParameters(means, np.broadcast_to(tied_covariance, scatters.shape), mixture_weights)
        scatter_traces = np.einsum("ij,kij->k", np.linalg.inv(tied_covariance), scatters) + 1e-12
        relative_volumes = scatter_traces * self.n_samples / scatter_traces.sum() / sizes
        volumes = relative_volumes ** (sizes / (sizes + MIN_ROWS_FOR_SPREAD))  # shrunk towards 1
        prior_strength = _COVARIANCE_PRIOR_ROWS * (self.n_features + 2)
        prior_scatters = prior_strength * volumes[:, None, None] * (tied_covariance - self._covariance_floor)
        covariances = (scatters + prior_scatters) / (sizes + prior_strength)[:, None, None] + self._covariance_floor
        return MixtureParameters(means, covariances, mixture_weights)

    def initialise_from_labels(self, labels: IntArray, full_covariance: bool = True) -> MixtureState:
        """Return the state after one EM iteration from `labels`, consecutive integers from 0."""
        responsibilities = _compute_hard_responsibilities(labels)
        return run_e_step(self._points_float32, self.run_m_step(responsibilities, responsibilities, full_covariance))

    @cached_property
    def null_model(self) -> MixtureState:
        """The fitted single-component mixture."""
        initial_state = self.initialise_from_labels(np.zeros(self.n_samples, dtype=np.intp))
        return self.run_em(initial_state, full_covariance=True)[-1]

    def run_em(
        self,
        initial_state: MixtureState,
        full_covariance: bool,
        compute_deficit: Callable[[MixtureState], float] = lambda _: 0.0,
    ) -> list[MixtureState]:
        """Return `initial_state` and the state after each EM iteration, until convergence.

        `compute_deficit` returns the log-likelihood that a state lacks to beat a competing run. The run is pruned if it
        improves too slowly to close that deficit.
        """
        history = [initial_state]
        for _ in range(_MAX_EM_ITER):
            previous_state = history[-1]
            parameters = self.run_m_step(
                previous_state.responsibilities, previous_state.sample_weights, full_covariance
            )
            state = run_e_step(self._points_float32, parameters)
            improvement = state.log_likelihood - previous_state.log_likelihood
            deficit = compute_deficit(previous_state)
            improvement_rate = max(improvement, deficit - compute_deficit(state))
            if improvement < _EM_TOLERANCE or improvement_rate * self._pruning_horizon < deficit:
                break
            history.append(state)
        return history


def fit_mixture(
    fitter: MixtureFitter, labels: IntArray, rng: np.random.Generator | None
) -> tuple[list[MixtureState], bool]:
    """Fit a mixture from `labels`, first with a tied covariance and then with full ones.

    Return the state after every EM iteration, and whether an alternative initialisation won.

    K-Means cuts across elongated parallel clusters, and splits a wide cluster before separating two compact ones. EM is
    therefore also run from initialisations without those biases, and one is kept if it ends clearly better. These are
    skipped if `rng` is None.
    """
    k = int(labels.max()) + 1

    def select_better_run(
        history: list[MixtureState], initial_labels: IntArray, full_covariance: bool
    ) -> list[MixtureState]:
        best_state = history[-1]
        if initial_labels.max() + 1 != k or not count_reassigned_rows(initial_labels, best_state.labels):
            return history
        # The entropy penalty spends a spare component on a small separate cluster rather than on half of a large one.
        # With a tied covariance, a small table can gain likelihood by chance.
        entropy_weight, noise_margin = (2, 0) if full_covariance else (0, 0.5 / np.sqrt(fitter.n_samples))
        best_likelihood = best_state.log_likelihood - entropy_weight * best_state.assignment_entropy
        target_likelihood = best_likelihood + _MIN_RESTART_GAIN + noise_margin

        def compute_deficit(state: MixtureState) -> float:
            return float(target_likelihood - state.log_likelihood + entropy_weight * state.assignment_entropy)

        initial_state = fitter.initialise_from_labels(initial_labels, full_covariance)
        candidate_history = fitter.run_em(initial_state, full_covariance, compute_deficit)
        return candidate_history if compute_deficit(candidate_history[-1]) < 0 else history

    tied_state = fitter.initialise_from_labels(labels, full_covariance=False)
    history = initial_history = fitter.run_em(tied_state, full_covariance=False)
    if rng and fitter.n_features > 1 and history[-1].assignment_entropy > _MIN_RESTART_ENTROPY:
        for projection in _compute_alternative_projections(fitter):
            n_init = min(3 * projection.shape[1], 10)
            projected_labels = _compute_kmeans_labels(projection, k, n_init, rng)
            history = select_better_run(history, projected_labels, full_covariance=False)

    # This extends the list in place, so `history is initial_history` still means that no restart won.
    history += fitter.run_em(history[-1], full_covariance=True)[1:]
    has_enough_rows = fitter.n_samples >= 2 * k * MIN_ROWS_FOR_SPREAD
    if rng and has_enough_rows and history[-1].assignment_entropy > _MIN_RESTART_ENTROPY:
        history = select_better_run(history, _compute_agglomerative_labels(fitter, k, rng), full_covariance=True)
    # Next to a very wide cluster, a tied covariance can merge compact ones that `labels` separated.
    best_history = select_better_run(history, labels, full_covariance=True)
    return best_history, best_history is history and history is not initial_history


def _compute_hard_responsibilities(labels: IntArray) -> FloatArray:
    """Return the one-hot encoding of `labels`, of shape (n_clusters, n_samples)."""
    return (labels == np.arange(labels.max() + 1)[:, None]).astype(np.float64)


def _compute_kmeans_labels(points: FloatArray, k: int, n_init: int, rng: np.random.Generator) -> IntArray:
    kmeans = MultiStartKMeans(points)
    return kmeans.assign_labels(kmeans.fit_best_centres(k, n_init, rng))


def _compute_alternative_projections(fitter: MixtureFitter) -> list[FloatArray]:
    """Return the points projected on the direction of minimum kurtosis, and the whitened points.

    That direction runs across parallel clusters.
    """
    centred = fitter.points - fitter.points.mean(axis=0)
    whitened = centred @ np.linalg.inv(np.linalg.cholesky(fitter.covariance)).T
    eigenvalues, eigenvectors = np.linalg.eigh(whitened.T @ whitened / fitter.n_samples)
    # Directions without variance would appear to have the lowest kurtosis.
    varying_mask = eigenvalues > max(eigenvalues[-1] / 10, 1e-12)
    if not varying_mask.any():
        return []
    sphered = whitened @ (eigenvectors[:, varying_mask] / np.sqrt(eigenvalues[varying_mask]))
    fourth_moments = (sphered.T * (sphered**2).sum(axis=1)) @ sphered
    # A direction that separates clusters has low kurtosis.
    return [sphered @ np.linalg.eigh(fourth_moments)[1][:, :1], whitened]


def _compute_agglomerative_labels(fitter: MixtureFitter, k: int, rng: np.random.Generator) -> IntArray:
    """Return labels from 2 * `k` K-Means clusters, merged greedily by least likelihood loss."""
    labels, prior_strength = _compute_kmeans_labels(fitter.points, 2 * k, 2, rng), fitter.n_features + 2
    responsibilities = _compute_hard_responsibilities(labels)
    means, scatters = fitter.compute_moments(responsibilities)
    counts = responsibilities.sum(axis=1)
    prior = prior_strength * fitter.regularise_covariance(scatters.sum(axis=0) / fitter.n_samples)
    # Raw second moments of the features and a constant column, which are additive under merging.
    means = np.column_stack([means, np.ones(len(means))])
    moments = counts[:, None, None] * means[:, :, None] * means[:, None]
    moments[:, :-1, :-1] += scatters

    def compute_cluster_costs(moments: FloatArray) -> FloatArray:
        sums, sizes = moments[:, :-1, -1:], moments[:, -1, -1]
        scatters = moments[:, :-1, :-1] - sums * sums.transpose(0, 2, 1) / sizes[:, None, None]
        covariances = (scatters + prior) / (sizes + prior_strength)[:, None, None]
        return sizes * (np.linalg.slogdet(covariances)[1] / 2 - np.log(sizes))

    cluster_costs, active_mask = compute_cluster_costs(moments), np.ones(len(moments), dtype=bool)
    pair_costs = np.array([compute_cluster_costs(moments + cluster_moments) for cluster_moments in moments])
    merge_costs = pair_costs - cluster_costs - cluster_costs[:, None]
    np.fill_diagonal(merge_costs, np.inf)
    while active_mask.sum() > k:
        target, source = divmod(int(merge_costs.argmin()), len(merge_costs))
        moments[target] += moments[source]
        labels[labels == source] = target
        active_mask[source] = False
        cluster_costs[target] = compute_cluster_costs(moments[[target]])[0]
        new_merge_costs = compute_cluster_costs(moments + moments[target]) - cluster_costs - cluster_costs[target]
        merge_costs[target] = merge_costs[:, target] = np.where(active_mask, new_merge_costs, np.inf)
        merge_costs[source] = merge_costs[:, source] = merge_costs[target, target] = np.inf
    return np.unique(labels, return_inverse=True)[1]
