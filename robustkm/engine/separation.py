"""Tests of whether clusters are well separated or only partition a unimodal distribution.

Any distribution can be partitioned. Clusters are separated when the mixture fits better than a single component, few
rows have an ambiguous assignment, and the density dips between neighbouring clusters.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse.csgraph import minimum_spanning_tree

from robustkm.constants import MIN_CLUSTER_SIZE
from robustkm.engine.mixture import MixtureFitter, MixtureState
from robustkm.utils.arrays import FloatArray

_MIN_GAIN = 0.1
_MAX_BOUNDARY_FRACTION, _STRICT_MAX_BOUNDARY_FRACTION = 0.12, 0.04
_BOUNDARY_FRACTION_PER_DIP = 0.2  # a dip of 0.1 between every pair allows 2% more boundary rows
_MIN_MEDIAN_DIP = 0.2
# Kernel density is evaluated on this grid, from one cluster's median at 0 to the other's at 1.
_DENSITY_GRID, _BANDWIDTH = np.linspace(0, 1, 21, dtype=np.float32)[:, None], 1 / 6
_BOUNDARY_RESPONSIBILITY = 0.8  # a row is on a boundary if its largest responsibility is below this


@dataclass(frozen=True)
class Separation:
    """Statistics of how well the components of a mixture are separated."""

    gain: float  # penalised log-likelihood ratio per row, against a single component
    boundary_fraction: float
    median_dip: float  # relative drop in density between neighbouring clusters, at most 1
    min_dip: float  # the dip of `closest_pair`
    closest_pair: tuple[int, int]

    @property
    def is_crisp(self) -> bool:
        return self.gain > _MIN_GAIN and self.boundary_fraction < _MAX_BOUNDARY_FRACTION

    @property
    def all_pairs_separated(self) -> bool:
        return self.min_dip > 0

    @property
    def is_separated(self) -> bool:
        """Whether the clusters pass the test that applies to a user-specified K."""
        return self.is_crisp and (self.all_pairs_separated or self.median_dip > _MIN_MEDIAN_DIP)

    @property
    def is_strongly_separated(self) -> bool:
        """Whether they pass the test for automatic K, which is stricter because many Ks are tried."""
        max_boundary_fraction = _STRICT_MAX_BOUNDARY_FRACTION + _BOUNDARY_FRACTION_PER_DIP * max(self.min_dip, 0)
        return self.is_separated and self.boundary_fraction < max_boundary_fraction


def measure_separation(fitter: MixtureFitter, mixture: MixtureState) -> Separation:
    """Return the separation statistics of `mixture`, which has at least two components."""
    k = len(mixture.sizes)
    dips = np.zeros((k, k))
    members = [fitter.points[mixture.labels == cluster] for cluster in range(k)]
    means, covariances = mixture.parameters.means, mixture.parameters.covariances
    for a, b in zip(*np.triu_indices(k, 1), strict=True):
        discriminant = np.linalg.solve(covariances[a] + covariances[b], means[b] - means[a])
        # Offset by 2, because 0 would mean no edge.
        dips[a, b] = 2 + _compute_density_dip(members[a] @ discriminant, members[b] @ discriminant)
    spanning_tree = minimum_spanning_tree(dips).tocoo()
    closest_edge = spanning_tree.data.argmin()
    return Separation(
        compute_likelihood_gain(fitter, mixture),
        boundary_fraction=float((mixture.responsibilities.max(axis=0) < _BOUNDARY_RESPONSIBILITY).mean()),
        median_dip=float(np.quantile(spanning_tree.data, 0.5, method="higher")) - 2,
        min_dip=float(spanning_tree.data[closest_edge]) - 2,
        closest_pair=(int(spanning_tree.row[closest_edge]), int(spanning_tree.col[closest_edge])),
    )


def compute_likelihood_gain(fitter: MixtureFitter, mixture: MixtureState) -> float:
    """Return the penalised log-likelihood ratio per row of `mixture` to a single component.

    It uses the classification likelihood, which assigns each row wholly to its best component, and a BIC penalty for
    each extra component's mean, volume and weight.
    """
    cluster_fractions, n_samples = mixture.responsibilities.mean(axis=1) + 1e-12, fitter.n_samples
    # EM shrinks the weights towards equality. Undo that, so that small clusters are not penalised.
    weight_correction = cluster_fractions @ np.log(cluster_fractions / mixture.parameters.weights)
    bic_penalty = (len(cluster_fractions) - 1) * (fitter.n_features + 2) * np.log(n_samples) / (2 * n_samples)
    penalised_likelihood = mixture.log_likelihood - mixture.assignment_entropy + weight_correction - bic_penalty
    return float(penalised_likelihood - fitter.null_model.log_likelihood)


def _compute_density_dip(projection_a: FloatArray, projection_b: FloatArray) -> float:
    """Return the depth of the antimode between two projected clusters, relative to the lower mode.

    The density at the antimode is raised by its standard error, so that sampling noise gives no dip.
    """
    if min(len(projection_a), len(projection_b)) < MIN_CLUSTER_SIZE:
        return -1.0
    median_a, median_b = (np.sort(projection)[len(projection) // 2] for projection in (projection_a, projection_b))
    positions = (np.append(projection_a, projection_b) - median_a) / (median_b - median_a or 1)
    densities = np.exp(-0.5 * ((positions.astype(np.float32) - _DENSITY_GRID) / _BANDWIDTH) ** 2).sum(axis=1)
    lower_modes = np.minimum(np.maximum.accumulate(densities), np.maximum.accumulate(densities[::-1])[::-1])
    return float(max((1 - (densities + np.sqrt(densities)) / np.maximum(lower_modes, 1)).max(), -1))
