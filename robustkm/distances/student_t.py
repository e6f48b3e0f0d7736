"""Row scores under the components of a Student-t mixture, used by EM and by assignment."""

from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from robustkm.fit import MixtureParameters
from robustkm.utils.arrays import Float32Array, FloatArray, IntArray

_MAX_RESIDUAL = 1e4  # in standard deviations; a larger one would only cost the other columns precision


class MixtureScores(NamedTuple):
    """Scores of shape (n_clusters, n_samples). An incomplete row uses its observed columns."""

    squared_mahalanobis: FloatArray
    log_peak_densities: FloatArray  # log of the component's weight times its density at its mean, up to a constant
    observed_counts: IntArray  # the number of observed columns in each row
    degrees_of_freedom: float

    @property
    def log_densities(self) -> FloatArray:
        """The log of each component's weight times its Student-t density."""
        half_dof, half_counts = self.degrees_of_freedom / 2, self.observed_counts / 2
        constant = (
            gammaln(half_dof + half_counts) - gammaln(half_dof) - half_counts * np.log(self.degrees_of_freedom * np.pi)
        )
        return (
            self.log_peak_densities
            + constant
            - (half_dof + half_counts) * np.log1p(self.squared_mahalanobis / self.degrees_of_freedom)
        )

    @property
    def costs(self) -> FloatArray:
        """`squared_mahalanobis`, inflated so that the minimum is at the most probable component.

        Wide and low-weight components are inflated most.
        """
        peak_deficits = self.log_peak_densities.max(axis=0) - self.log_peak_densities
        inflation = np.exp(2 * peak_deficits / (self.degrees_of_freedom + self.observed_counts))
        return self.squared_mahalanobis * inflation + self.degrees_of_freedom * (inflation - 1)


def compute_mixture_scores(mixture: MixtureParameters, values: FloatArray | Float32Array) -> MixtureScores:
    """Return the scores of `values` under `mixture`. NaN means missing."""
    origin, n_features = mixture.means[0].astype(values.dtype), values.shape[1]
    centred, squared_mahalanobis = (values - origin).T, np.empty((len(mixture.means), len(values)))
    whitening_matrices = mixture.whitening_matrices.astype(values.dtype, copy=False)
    offsets = whitening_matrices @ (mixture.means - origin).astype(values.dtype)[..., None]
    for cluster, (whitening_matrix, offset) in enumerate(zip(whitening_matrices, offsets, strict=True)):
        residuals = whitening_matrix @ centred
        residuals -= offset
        squared_mahalanobis[cluster] = np.einsum("ij,ij->j", residuals, residuals)
    log_peak_densities, observed_counts = mixture.log_peak_densities[:, None], np.array([n_features])
    if len(incomplete_rows := np.flatnonzero(np.isnan(squared_mahalanobis[0]))):
        log_peak_densities = log_peak_densities.repeat(len(values), axis=1)
        observed_counts = observed_counts.repeat(len(values))
        patterns, pattern_ids = np.unique(~np.isnan(values[incomplete_rows]), axis=0, return_inverse=True)
        for pattern_id, observed_mask in enumerate(patterns):
            rows = incomplete_rows[pattern_ids == pattern_id]
            observed_counts[rows], observed_columns = observed_mask.sum(), np.flatnonzero(observed_mask)
            if len(observed_columns) < n_features:  # otherwise the NaN came from overflow, not from a missing value
                marginal_scores = compute_mixture_scores(
                    mixture.select_columns(observed_columns), values[rows][:, observed_columns]
                )
                squared_mahalanobis[:, rows] = marginal_scores.squared_mahalanobis
                log_peak_densities[:, rows] = marginal_scores.log_peak_densities
    return MixtureScores(squared_mahalanobis, log_peak_densities, observed_counts, mixture.degrees_of_freedom)


def compute_costs_without_worst_cell(mixture: MixtureParameters, values: FloatArray) -> FloatArray:
    """Return the negative log-densities with each row's worst-fitting cell marginalised out.

    The shape is (n_clusters, n_samples).
    """
    spread = np.sqrt(np.einsum("kii->ki", mixture.covariances).mean(axis=0))
    degrees_of_freedom, costs = mixture.degrees_of_freedom, np.empty((len(mixture.means), len(values)))
    for cluster, (whitening_matrix, mean) in enumerate(zip(mixture.whitening_matrices, mixture.means, strict=True)):
        precision = (whitening_matrix * spread).T @ (whitening_matrix * spread)
        residuals = np.clip((values - mean) / spread, -_MAX_RESIDUAL, _MAX_RESIDUAL)
        residuals = np.nan_to_num(residuals)
        gradients, diagonal = residuals @ precision, np.diag(precision)
        reduced_distances = np.einsum("ij,ij->i", gradients, residuals)[:, None] - gradients**2 / diagonal
        log_terms = np.log1p(np.maximum(reduced_distances, 0) / degrees_of_freedom)
        column_costs = (degrees_of_freedom + len(mean) - 1) * log_terms
        costs[cluster] = (column_costs + np.log(diagonal)).min(axis=1) / 2 - mixture.log_peak_densities[cluster]
    return costs
