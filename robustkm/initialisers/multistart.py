"""Plain K-Means from many initialisations at once, in float32, to compare them cheaply."""

import numpy as np

from robustkm.utils.arrays import Float32Array, FloatArray, IntArray, iter_chunk_slices

_MAX_ABS_VALUE = 1e15  # its square, summed over all columns and rows, still fits in float32
_MAX_ITER = 100
_PRUNING_HORIZON = 4
_BLOCK_SIZE = 64  # rows


class MultiStartKMeans:
    """Rows augmented so that one matrix product gives the squared distances to many centres.

    NaN means missing, and contributes to neither distances nor means.
    """

    def __init__(self, points: FloatArray) -> None:
        self.n_features, missing_mask = points.shape[1], np.isnan(points)
        # Centre on an approximate median: with the mean, one outlier would cost the other rows precision.
        sorted_sample = np.sort(points[:: 1 + len(points) // 64], axis=0)
        median_indices = np.count_nonzero(~np.isnan(sorted_sample), axis=0) // 2
        self._origin = np.nan_to_num(sorted_sample[median_indices, np.arange(self.n_features)])
        self._scale = float(np.nan_to_num(np.abs(sorted_sample - self._origin)).max()) or 1.0
        values = np.where(missing_mask, 0, (points - self._origin) / self._scale).clip(-_MAX_ABS_VALUE, _MAX_ABS_VALUE)
        # Indicators of observed values: one for each incomplete column, and one shared by the others.
        has_missing = missing_mask.any(axis=0)
        indicators = np.column_stack([np.ones(len(points), dtype=bool), ~missing_mask[:, has_missing]])
        self._indicator_indices = np.where(has_missing, has_missing.cumsum(), 0)  # each column's index in `indicators`
        self._indicator_matrix = np.eye(indicators.shape[1], dtype=np.float32)[self._indicator_indices]
        squared_norms = np.einsum("ij,ij->i", values, values)[:, None]
        self._rows = np.hstack([values, indicators, squared_norms], dtype=np.float32)
        self._columns = np.ascontiguousarray(self._rows.T)

    def compute_distances(self, centres: Float32Array) -> Float32Array:
        """Return squared distances of shape (..., n_samples) for `centres` of (..., n_features)."""
        flat_centres = centres.reshape(-1, self.n_features)
        factors = np.ones((len(flat_centres), len(self._columns)), dtype=np.float32)
        factors[:, : self.n_features] = -2 * flat_centres
        factors[:, self.n_features : -1] = flat_centres**2 @ self._indicator_matrix
        return (factors @ self._columns).reshape(*centres.shape[:-1], -1)

    def get_points(self, rows: IntArray) -> Float32Array:
        """Return the points at the indices `rows`, in internal units."""
        return self._rows[rows, : self.n_features]

    def compute_neighbour_distances(self, reference_indices: IntArray, rank: int) -> FloatArray:
        """Return each row's squared distance to its `rank`-th nearest reference row.

        `rank` counts from 0. The data must have no missing values.
        """
        reference_points = self._columns.take(reference_indices, axis=1)
        squared_distances = np.empty(len(self._rows))
        for chunk in iter_chunk_slices(len(squared_distances), len(reference_indices) // 2):
            rows = self._rows[chunk]
            values, norm_and_indicator = rows[:, :-2], rows[:, :-3:-1]
            factors = np.hstack([-2 * values, norm_and_indicator])
            distances = factors @ reference_points
            # Faster as int32, which orders non-negative floats correctly.
            distances.view(np.int32).partition(rank, axis=1)
            squared_distances[chunk] = distances[:, rank]
        return squared_distances.clip(0)

    def kmeans_plusplus(self, k: int, n_init: int, rng: np.random.Generator) -> IntArray:
        """Return the row indices of greedy k-means++ initialisations, of shape (n_init, k)."""
        n_samples, run_indices = len(self._rows), np.arange(n_init)
        n_local_trials = 2 + int(np.log(k))
        init_indices = np.empty((n_init, k), dtype=np.intp)
        init_indices[:, 0] = rng.integers(n_samples, size=n_init)
        min_distances = self.compute_distances(self.get_points(init_indices[:, 0]))
        for centre_index in range(1, k):
            candidates = _sample_weighted_indices(min_distances, rng.random((n_init, n_local_trials)))
            candidate_distances = self.compute_distances(self.get_points(candidates))
            current_distances = min_distances[:, None]
            np.minimum(candidate_distances, current_distances, out=candidate_distances)
            best_candidates = np.einsum("ijk->ij", candidate_distances).argmin(axis=1)
            init_indices[:, centre_index] = candidates[run_indices, best_candidates]
            min_distances = candidate_distances[run_indices, best_candidates]
        return init_indices

    def run_lloyd(self, init_indices: IntArray, tolerance: float, prune: bool) -> tuple[Float32Array, FloatArray]:
        """Run Lloyd's algorithm from each of `init_indices`.

        Return each run's centres and mean squared distance. A run stops when an iteration lowers its inertia by less
        than the fraction `tolerance`. With `prune`, it also stops when its rate of improvement would not reach the best
        run within `_PRUNING_HORIZON` iterations.
        """
        centres, inertias = self.get_points(init_indices), np.full(len(init_indices), np.inf)
        active_runs = np.arange(len(init_indices))
        for _ in range(_MAX_ITER):
            previous_inertias = inertias[active_runs]
            for batch in iter_chunk_slices(len(active_runs), init_indices.shape[1] * len(self._rows) // 2, min_size=1):
                batch_runs = active_runs[batch]
                centres[batch_runs], inertias[batch_runs] = self._run_iteration(centres[batch_runs])
            current_inertias = inertias[active_runs]
            min_improvement = tolerance * current_inertias
            if prune:
                min_improvement = np.maximum(min_improvement, (current_inertias - inertias.min()) / _PRUNING_HORIZON)
            if not len(active_runs := active_runs[previous_inertias - current_inertias > min_improvement]):
                break
        return centres, inertias * self._scale**2 / len(self._rows)

    def fit_best_centres(self, k: int, n_init: int, rng: np.random.Generator, tolerance: float = 1e-3) -> Float32Array:
        """Return the centres of the best of `n_init` runs initialised by k-means++."""
        centres, mean_inertias = self.run_lloyd(self.kmeans_plusplus(k, n_init, rng), tolerance, prune=True)
        return centres[mean_inertias.argmin()]

    def assign_labels(self, centres: Float32Array) -> IntArray:
        """Return each row's nearest centre, renumbered to skip empty clusters."""
        labels = self.compute_distances(centres).argmin(axis=0)
        return (np.bincount(labels) > 0).cumsum()[labels] - 1

    def to_input_units(self, centres: Float32Array) -> FloatArray:
        """Convert `centres` from internal units to those of the input points."""
        return np.asarray(centres * self._scale + self._origin, dtype=np.float64)

    def compute_inertias(self, centres: FloatArray) -> FloatArray:
        """Return the inertia of each set of `centres`, which are in the input units."""
        scaled_centre_sets = ((centres - self._origin) / self._scale).astype(np.float32)
        inertias = [
            self.compute_distances(centre_set).min(axis=0).sum(dtype=np.float64) for centre_set in scaled_centre_sets
        ]
        return np.array(inertias) * self._scale**2

    def _run_iteration(self, centres: Float32Array) -> tuple[Float32Array, Float32Array]:
        distances = self.compute_distances(centres)
        min_distances = distances.min(axis=1, keepdims=True)
        membership_matrix = np.equal(distances, min_distances, out=distances, casting="unsafe")
        sums = (membership_matrix.reshape(-1, len(self._rows)) @ self._rows).reshape(*centres.shape[:2], -1)
        sizes = sums[..., self.n_features + self._indicator_indices]
        new_centres = np.divide(sums[..., : self.n_features], sizes, out=centres, where=sizes > 0)
        return new_centres, np.einsum("ijk->i", min_distances)


def _sample_weighted_indices(weights: Float32Array, uniform: FloatArray) -> IntArray:
    """Draw an index in proportion to each row of `weights`, for each variate in `uniform`.

    A full cumulative sum is slow, so it is computed over blocks and then within the drawn block.
    """
    run_indices, n_samples = np.arange(len(weights))[:, None], weights.shape[1]
    blocks = np.zeros((len(weights), -(-n_samples // _BLOCK_SIZE), _BLOCK_SIZE), dtype=np.float32)
    unpadded_view = blocks.reshape(len(weights), -1)[:, :n_samples]
    np.maximum(weights, 1e-30, out=unpadded_view)
    block_sums = np.einsum("ijk->ij", blocks)
    cumulative_sums = block_sums.cumsum(axis=1, dtype=np.float64)
    draws = uniform * cumulative_sums[:, -1:]
    block = (cumulative_sums[:, None] < draws[..., None]).sum(axis=2)
    block_fractions = 1 - (cumulative_sums[run_indices, block] - draws) / block_sums[run_indices, block]
    block_cumulative_sums = blocks[run_indices, block].cumsum(axis=2, dtype=np.float64)
    block_draws = block_fractions[..., None] * block_cumulative_sums[..., -1:]
    return np.asarray(block * _BLOCK_SIZE + (block_cumulative_sums < block_draws).sum(axis=2))
