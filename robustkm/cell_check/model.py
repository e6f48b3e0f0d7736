"""The model of correct cells: each column is regressed on the rest of its row, and on its neighbours in time."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from robustkm.cell_check.marginals import Marginals
from robustkm.cell_check.regression import MAX_Z_SCORE
from robustkm.utils.arrays import BoolArray, FloatArray, IntArray, iter_chunk_slices

NEIGHBOUR_OFFSETS = -2, -1, 1, 2
_SERIES_END_FACTOR = 3.0  # of the scale, where a trend can be followed from one side only
_FAR_TAIL_LOG_WEIGHT = -12.0


class CheckInput(NamedTuple):
    """The cells to check, with what is known about their rows."""

    values: FloatArray  # (n_samples, n_columns); NaN means missing
    codes: IntArray  # (n_samples, n_categories): the level of each category, or -1 if it is rare or unknown
    neighbours: IntArray | None = None  # (n_samples, 4): the rows at `NEIGHBOUR_OFFSETS` in time, or -1

    @staticmethod
    def from_array(values: FloatArray) -> CheckInput:
        """Return the input for a matrix without categories or dates."""
        return CheckInput(values, np.empty((len(values), 0), dtype=np.intp))


class RowContext(NamedTuple):
    """Everything about some rows that is independent of which cells are hidden. Arrays are (n_rows, n_columns)."""

    values: FloatArray
    standardised: FloatArray
    centred: FloatArray  # less the effects of categories and point masses
    judged_mask: BoolArray  # the cells of checked columns that are not on a point mass
    time_offsets: FloatArray  # the median residual of the neighbours in time
    scales: FloatArray  # of the residuals of a complete row

    def select_rows(self, rows: IntArray) -> RowContext:
        return RowContext._make(array[rows] for array in self)


@dataclass(frozen=True, eq=False)
class CellModel:
    """The fitted parameters. Except where stated, an array has shape (n_columns,) and is in standardised units."""

    marginals: Marginals
    checked_mask: BoolArray  # a column with few distinct values is only a predictor
    # A point mass is a value that far more rows have than its neighbours, such as a balance of 0. It is never an error.
    point_mass_columns: IntArray  # (n_point_masses,)
    point_mass_values: FloatArray  # (n_point_masses,), in original units
    intercepts: FloatArray
    point_mass_effects: FloatArray  # (n_point_masses, n_columns)
    category_effects: tuple[FloatArray, ...]  # for each category: (n_levels, n_columns)
    precision: FloatArray  # (n_columns, n_columns), of the centred values
    scales: FloatArray  # of the residuals
    time_scales: FloatArray  # of the residuals less their time offsets; 0 where time does not help
    scale_factors: FloatArray  # convert either scale to that of the Student-t distribution
    degrees_of_freedom: FloatArray
    priors: FloatArray  # (n_columns, n_hypotheses): the probability that a cell has each kind of error
    # (n_columns, 2, 3): weight, mean and standard deviation of a minority of correct cells below and above the rest.
    minorities: FloatArray
    min_z_score: float  # a cell with a smaller residual is not evaluated, unless it is outside the usual range

    def build_context(self, check_input: CheckInput, rows: IntArray | slice) -> RowContext:
        """Return the context of `rows`."""
        values, codes = check_input.values[rows], check_input.codes[rows]
        standardised, centred, point_mass_mask = self._centre_values(values, codes)
        time_offsets = np.broadcast_to(0.0, values.shape)
        scales = np.broadcast_to(self.scales, values.shape)
        if check_input.neighbours is not None and self.time_scales.any():
            neighbours = check_input.neighbours[rows]
            medians = self.compute_time_offsets(check_input, neighbours)
            uses_time = (self.time_scales > 0) & ~np.isnan(medians)
            end_factors = np.where((neighbours[:, 1:3] < 0).any(axis=1, keepdims=True), _SERIES_END_FACTOR, 1.0)
            time_offsets = np.where(uses_time, medians, 0.0)
            scales = np.where(uses_time, self.time_scales * end_factors, scales)
        if (unknown_mask := codes < 0).any():
            scales = np.sqrt(scales**2 + unknown_mask @ self._category_variances)
        return RowContext(values, standardised, centred, self.checked_mask & ~point_mass_mask, time_offsets, scales)

    def compute_time_offsets(self, check_input: CheckInput, neighbours: IntArray) -> FloatArray:
        """Return the median residual of each row's `neighbours`, or NaN where none has a value."""
        rows = neighbours.ravel()
        _, centred, point_mass_mask = self._centre_values(check_input.values[rows], check_input.codes[rows])
        residuals = compute_conditional_residuals(self.precision, centred)[0]
        residuals[point_mass_mask | (rows < 0)[:, None]] = np.nan
        residuals = np.sort(residuals.reshape(*neighbours.shape, -1), axis=1)
        counts = np.count_nonzero(~np.isnan(residuals), axis=1, keepdims=True)
        lower, upper = (np.take_along_axis(residuals, ranks, 1) for ranks in ((counts - 1) // 2, counts // 2))
        return (lower[:, 0] + upper[:, 0]) / 2

    def compute_residuals(self, context: RowContext) -> tuple[FloatArray, FloatArray]:
        """Return each cell's residual given the other observed cells of its row, and the scale of that residual."""
        residuals, variance_ratios = compute_conditional_residuals(self.precision, context.centred)
        return residuals - context.time_offsets, context.scales * np.sqrt(variance_ratios)

    def compute_log_density(
        self, values: FloatArray, columns: IntArray, means: FloatArray, scales: FloatArray
    ) -> FloatArray:
        """Return the log density of correct `values`, whose standardised forms have `means` and `scales`."""
        standardised = self.marginals.standardise(values, columns)
        log_density = compute_t_log_density(standardised, means, scales, self.degrees_of_freedom[columns])
        penalty = self.marginals.compute_range_penalty(values, standardised, columns, self._range_decays)
        return log_density + self.marginals.compute_log_jacobian(values, columns) - penalty

    def compute_typed_log_density(
        self, values: FloatArray, columns: IntArray, means: FloatArray, scales: FloatArray
    ) -> FloatArray:
        """Return `compute_log_density` with a faint Cauchy tail, for values that may be very far out.

        All columns then have the same far tail, so the blame does not fall on the one whose own tail is thinnest.
        """
        standardised = self.marginals.standardise(values, columns)
        tail = compute_t_log_density(standardised, means, scales, 1.0) + _FAR_TAIL_LOG_WEIGHT
        tail += self.marginals.compute_log_jacobian(values, columns)
        tail -= self.marginals.compute_range_penalty(values, standardised, columns, self._range_decays)
        return np.logaddexp(self.compute_log_density(values, columns, means, scales), tail)

    def _centre_values(self, values: FloatArray, codes: IntArray) -> tuple[FloatArray, FloatArray, BoolArray]:
        """Return the standardised values, the centred ones, and the mask of those on a point mass."""
        standardised = self.marginals.standardise(values)
        indicators, point_mass_mask = match_point_masses(values, self.point_mass_columns, self.point_mass_values)
        centred = standardised - self.intercepts
        if (predictor_mask := point_mass_mask | ~self.checked_mask).any():  # these are winsorised, as in the fit
            centred = np.where(predictor_mask, standardised.clip(-MAX_Z_SCORE, MAX_Z_SCORE) - self.intercepts, centred)
        for effects, level_codes in zip(self._padded_category_effects, codes.T, strict=True):
            centred -= effects[level_codes]
        if indicators.any():
            centred -= indicators @ self.point_mass_effects
        return standardised, centred, point_mass_mask

    @cached_property
    def _range_decays(self) -> FloatArray:
        """Larger for heavier tails, which would otherwise excuse values far beyond any that the column has."""
        return 1.5 * np.minimum(4 / self.degrees_of_freedom, 1)

    @cached_property
    def _padded_category_effects(self) -> list[FloatArray]:
        """`category_effects` with a last row of zeros, which the code -1 selects."""
        return [np.vstack([effects, np.zeros_like(self.intercepts)]) for effects in self.category_effects]

    @cached_property
    def _category_variances(self) -> FloatArray:
        """The variance that an unknown level adds to each residual, of shape (n_categories, n_columns)."""
        coefficients = self.precision / np.diag(self.precision)
        return np.array([np.mean((effects @ coefficients) ** 2, axis=0) for effects in self.category_effects])


def match_point_masses(
    values: FloatArray, columns: IntArray, point_mass_values: FloatArray
) -> tuple[BoolArray, BoolArray]:
    """Return which rows are on each point mass, and which cells are on any."""
    indicators = values[:, columns] == point_mass_values
    cell_mask = np.zeros(values.shape, dtype=bool)
    for column, row_mask in zip(columns, indicators.T, strict=True):
        cell_mask[:, column] |= row_mask
    return indicators, cell_mask


def compute_t_log_density(
    values: FloatArray, means: FloatArray | float, scales: FloatArray | float, degrees_of_freedom: FloatArray | float
) -> FloatArray:
    """Return the log density of a Student-t distribution, in a tenth of the time of `scipy.stats.t.logpdf`."""
    exponent = (degrees_of_freedom + 1) / 2
    constant = gammaln(exponent) - gammaln(degrees_of_freedom / 2) - np.log(degrees_of_freedom * np.pi) / 2
    z_scores = (values - means) / scales
    return np.asarray(constant - np.log(scales) - exponent * np.log1p(z_scores**2 / degrees_of_freedom))


def compute_conditional_residuals(precision: FloatArray, centred: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the residual of each cell given the other observed cells of its row, under a Gaussian with `precision`.

    Also return its variance relative to that in a complete row. A missing cell has the residual NaN.
    """
    missing_mask, diagonal = np.isnan(centred), np.diag(precision)
    if np.count_nonzero(precision) == len(precision):  # independent columns
        return centred.copy(), np.ones(len(precision))
    if not missing_mask.any():
        return centred @ (precision / diagonal), np.ones(len(precision))
    gradients = np.where(missing_mask, 0, centred) @ precision
    diagonals = np.tile(diagonal, (len(centred), 1))
    missing_counts = missing_mask.sum(axis=1)
    # Marginalise the missing cells by a Schur complement, in batches of rows that lack equally many.
    for count in np.unique(missing_counts[missing_counts > 0]).tolist():
        all_rows = np.flatnonzero(missing_counts == count)
        for chunk in iter_chunk_slices(len(all_rows), count * len(precision)):
            rows = all_rows[chunk]
            columns = np.nonzero(missing_mask[rows])[1].reshape(-1, count)
            cross_blocks, missing_blocks = precision[columns], precision[columns[:, :, None], columns[:, None]]
            solved = cross_blocks / missing_blocks if count == 1 else np.linalg.inv(missing_blocks) @ cross_blocks
            gradients[rows] -= np.einsum("rm,rmc->rc", gradients[rows[:, None], columns], solved)
            diagonals[rows] -= np.einsum("rmc,rmc->rc", cross_blocks, solved)
    diagonals[missing_mask] = np.nan
    return gradients / diagonals, diagonal / diagonals
