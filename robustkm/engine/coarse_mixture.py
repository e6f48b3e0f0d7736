"""The coarse spherical Gaussian mixture that the prefilter fits to each candidate inlier set."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from robustkm.constants import MAX_ERROR_FRACTION, MIN_CLUSTER_SIZE, MIN_ROWS_FOR_SPREAD, OUTLIER_Z_SCORE
from robustkm.distances.pairwise import compute_squared_euclidean
from robustkm.initialisers.multistart import MultiStartKMeans
from robustkm.utils.arrays import BoolArray, FloatArray, IntArray

_MAX_VARIANCE_RATIO = 4.0  # of a component to the pooled variance; a wider component would absorb noise


class ComponentMoments(NamedTuple):
    """The size of each component, and the moments of its observed values."""

    sizes: IntArray
    means: FloatArray  # (n_components, n_features)
    variances: FloatArray  # (n_components, n_features)


@dataclass(frozen=True, eq=False)
class CoarseMixture:
    """A spherical Gaussian mixture. With unconstrained covariances, it would also fit noise."""

    inlier_mask: BoolArray
    centres: FloatArray
    pooled_std: FloatArray  # each column's within-component standard deviation
    variance_ratios: FloatArray  # each component's variance relative to `pooled_std` squared
    weights: FloatArray

    @property
    def centre_costs(self) -> FloatArray:
        """The cost of a row that lies exactly at each component's centre.

        The weight term protects small real clusters: without it, dropping one and splitting a large cluster instead
        would cost less.
        """
        log_volumes = len(self.pooled_std) * np.log(self.variance_ratios.clip(max=_MAX_VARIANCE_RATIO)) / 2
        return np.log(self.pooled_std).sum() + log_volumes - np.log(self.weights)

    def compute_costs(self, values: FloatArray) -> FloatArray:
        """Return the negative log-likelihoods, of shape (n_samples, n_components).

        They are comparable between the models of different candidates.
        """
        origin = self.centres[self.weights.argmax()]
        rows, centres = (values - origin) / self.pooled_std, (self.centres - origin) / self.pooled_std
        return compute_squared_euclidean(rows, centres) / self.variance_ratios / 2 + self.centre_costs


def fit_coarse_mixture(
    values: FloatArray,
    inlier_mask: BoolArray,
    variance: FloatArray,
    variance_floor: FloatArray,
    k: int,
    rng: np.random.Generator,
) -> CoarseMixture:
    """Fit at most `k` components to `values[inlier_mask]`, scaled by each column's `variance`."""
    values = values[inlier_mask]
    labels = _compute_coarse_labels(values / np.sqrt(variance), k, rng)
    labels, is_broad = _find_broad_components(values, labels, variance_floor)
    if (narrow_row_mask := ~is_broad[labels]).any() and not narrow_row_mask.all():
        # Broad components dominated the scale and took the spare centres, so recluster the other rows.
        variance = compute_component_moments(values, (~narrow_row_mask).astype(np.intp)).variances[0] + variance_floor
        broad_count = int(is_broad.sum())
        labels = is_broad.cumsum()[labels] - 1
        labels[narrow_row_mask] = broad_count + _compute_coarse_labels(
            values[narrow_row_mask] / np.sqrt(variance), k - broad_count, rng
        )
    is_broad = np.bincount(labels, ~narrow_row_mask & narrow_row_mask.any()) > 0
    sizes, centres, variances = compute_component_moments(values, labels)

    def compute_pooled_variance(component_mask: BoolArray) -> FloatArray:
        return np.average(variances[component_mask], axis=0, weights=sizes[component_mask]) + variance_floor

    # Spare components can land on scattered outliers. A real small cluster is as compact as the others.
    is_retained = sizes >= min(MIN_CLUSTER_SIZE, int(sizes.max()))
    is_large = ~is_broad & is_retained & (sizes >= MAX_ERROR_FRACTION * len(values))
    if is_large.any():
        relative_variances = (variances / compute_pooled_variance(is_large)).mean(axis=1)
        is_diffuse = relative_variances * sizes > _MAX_VARIANCE_RATIO * (sizes - 1)
        is_retained &= is_large | is_broad | ~is_diffuse
    pooled_variance = compute_pooled_variance(~is_broad)
    relative_variances = (variances / pooled_variance).mean(axis=1)
    variance_ratios = (relative_variances * sizes + MIN_ROWS_FOR_SPREAD) / (sizes + MIN_ROWS_FOR_SPREAD)
    variance_ratios = variance_ratios.clip(1, np.where(is_broad, np.inf, _MAX_VARIANCE_RATIO))
    retained_row_mask = inlier_mask.copy()
    retained_row_mask[inlier_mask] = is_retained[labels]
    return CoarseMixture(
        retained_row_mask,
        centres[is_retained],
        np.sqrt(pooled_variance),
        variance_ratios[is_retained],
        sizes[is_retained] / len(labels),
    )


def _find_broad_components(
    values: FloatArray, labels: IntArray, variance_floor: FloatArray
) -> tuple[IntArray, BoolArray]:
    """Return the labels, and a mask of the real components that are much wider than the others.

    Fragments of one such component are merged in the returned labels.
    """
    sizes, centres, variances = compute_component_moments(values, labels)
    typical_variance = np.median(variances[labels], axis=0) + variance_floor
    # Use each component's median distance, so that a few data-entry errors do not make it wide.
    squared_distances = np.nan_to_num((values - centres[labels]) ** 2) @ (1 / typical_variance)
    median_distances = np.array([np.median(squared_distances[labels == component]) for component in range(len(sizes))])
    is_wide = median_distances > _MAX_VARIANCE_RATIO * max(np.median(squared_distances), len(typical_variance) / 2)
    if not is_wide.any():
        return labels, is_wide
    is_broad = is_wide & _find_isolated_components(values, labels, typical_variance, variance_floor)
    is_fragment = is_wide | (sizes < MIN_CLUSTER_SIZE)
    if sizes[is_broad].sum() < sizes[is_fragment].sum() / 2:
        merged_component = is_fragment.argmax()
        merged_labels = np.where(is_fragment[labels], merged_component, labels)
        if _find_isolated_components(values, merged_labels, typical_variance, variance_floor)[merged_component]:
            return merged_labels, np.arange(len(sizes)) == merged_component
    return labels, is_broad


def _find_isolated_components(
    values: FloatArray, labels: IntArray, typical_variance: FloatArray, variance_floor: FloatArray
) -> BoolArray:
    """Return which components are far from all others in their own standard deviations.

    Noise is not. Columns in which a component is elongated are ignored, because a batch of data-entry errors would
    otherwise qualify.
    """
    sizes, centres, variances = compute_component_moments(values, labels)
    ratios = (variances + variance_floor) / typical_variance
    typical_ratios = np.quantile(ratios, 0.25, axis=1, method="lower", keepdims=True).clip(1)
    compact_mask = ratios < _MAX_VARIANCE_RATIO**2 * typical_ratios
    precisions = compact_mask / (variances + variance_floor)
    squared_separations = ((centres[:, None] - centres) ** 2 * precisions[:, None]).sum(axis=2)
    squared_separations -= values.shape[1] / sizes.clip(1)[:, None]  # the expected value under sampling noise
    squared_separations[:, sizes < MIN_CLUSTER_SIZE] = squared_separations[np.diag_indices(len(sizes))] = np.inf
    return np.asarray((squared_separations.min(axis=1) > OUTLIER_Z_SCORE**2) & (sizes >= 2 * MIN_ROWS_FOR_SPREAD))


def compute_component_moments(values: FloatArray, labels: IntArray) -> ComponentMoments:
    """Return each component's size, and the means and variances of its observed values."""
    membership_matrix, observed_mask = labels == np.arange(labels.max() + 1)[:, None], ~np.isnan(values)
    origin = np.nan_to_num(np.fmax.reduce(values[:: 1 + len(values) // 64]))
    values = np.where(observed_mask, values - origin, 0)  # a constant column then has a variance of exactly 0
    membership_matrix = membership_matrix.astype(np.float64)
    counts = np.maximum(membership_matrix @ observed_mask, 1)
    means = membership_matrix @ values / counts
    variances = membership_matrix @ ((values - means[labels]) * observed_mask) ** 2 / counts
    return ComponentMoments(np.bincount(labels), means + origin, variances)


def _compute_coarse_labels(scaled: FloatArray, k: int, rng: np.random.Generator) -> IntArray:
    kmeans = MultiStartKMeans(scaled)
    # A larger sample can contain smaller clusters, which one initialisation is more likely to miss.
    return kmeans.assign_labels(kmeans.fit_best_centres(k, max(4, len(scaled) // 300), rng, tolerance=0.01))
