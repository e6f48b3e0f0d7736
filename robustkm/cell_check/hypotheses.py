"""The ways in which a cell goes wrong, and the likelihood of a cell's value under each of them.

A hypothesis maps the typed value to the value that was meant. Its likelihood is the density of that value under the
model of correct cells, times the Jacobian of the map.
"""

from typing import NamedTuple

import numpy as np

from robustkm.cell_check.marginals import MIN_EXPONENT
from robustkm.cell_check.model import CellModel, RowContext, compute_t_log_density
from robustkm.cell_check.placeholders import is_placeholder_code
from robustkm.cell_check.regression import MAX_Z_SCORE
from robustkm.constants import OUTLIER_Z_SCORE
from robustkm.suspects import CAUSES, Cause
from robustkm.utils.arrays import BoolArray, FloatArray, IntArray

# The prior probability per cell of each power of ten by which a value may have been multiplied or divided.
_POWER_PRIORS = {1: 3e-4, 2: 1e-4, 3: 6e-5}
# The same for pounds, inches, miles, feet, months and minutes.
_UNIT_PRIORS = {2.2046: 1e-4, 2.54: 3e-5, 1.609: 1e-5, 3.281: 1e-5, 12.0: 5e-6, 60.0: 5e-6}
_DIGIT_POSITIONS = 5  # the leading positions at which two digits may be transposed, or one doubled
_POWERS = np.array([*(power, -power) for power in _POWER_PRIORS])
_FACTORS = np.array([*10.0**_POWERS, *[*(factor, 1 / factor) for factor in _UNIT_PRIORS], -1.0])
# In the order of the columns of `Evaluation.log_likelihoods`. The first `len(_FACTORS)` are multiplications.
_HYPOTHESES: list[tuple[Cause, float]] = [
    *[("slipped decimal point", _POWER_PRIORS[abs(power)]) for power in _POWERS.tolist()],
    *[("another unit", prior) for prior in _UNIT_PRIORS.values() for _ in range(2)],
    ("wrong sign", 3e-4),
    ("placeholder", 1e-5),
    ("unexplained", 4e-4),
    *[("mistyped digits", 4e-5) for _ in range(2 * _DIGIT_POSITIONS)],
    ("swapped columns", 2e-4),
]
DEFAULT_PRIORS = np.array([prior for _, prior in _HYPOTHESES])
HYPOTHESIS_CAUSES = np.array([CAUSES.index(cause) for cause, _ in _HYPOTHESES])
BATCH_HYPOTHESIS_COUNT = len(_FACTORS) + 1  # the leading hypotheses, which can apply to a whole batch of rows

_MAX_CANDIDATES_PER_ROW = 3
_MIN_ROW_VARIANCE, _MAX_SQUARED_Z_SCORE = 0.8, 25
_MIN_MISFIT_Z_SCORE = 2.5
_UNEXPLAINED_SCALE = 3.0  # of the very heavy-tailed distribution of arbitrary wrong values, in standard deviations


class Evaluation(NamedTuple):
    """The likelihoods of some candidate cells. Arrays have one entry, or one row, for each cell."""

    rows: IntArray  # indices into the `RowContext`
    columns: IntArray
    values: FloatArray
    standardised: FloatArray
    means: FloatArray  # the standardised predictions
    log_base_measures: FloatArray  # convert a log density of `standardised` to one of `values`
    null_log_likelihoods: FloatArray  # the cell is right
    log_likelihoods: FloatArray  # (n_cells, n_hypotheses)
    corrections: FloatArray  # (n_cells, n_hypotheses): the value that was meant, or NaN
    partner_columns: IntArray  # the most probable other column of a swap


def select_candidates(model: CellModel, context: RowContext, z_scores: FloatArray) -> tuple[IntArray, IntArray]:
    """Return the rows and columns of the cells that are worth evaluating: at most a few in each row."""
    outside_mask = model.marginals.compute_range_excess(context.standardised) > model.min_z_score / 2 - 0.8
    magnitudes = np.abs(z_scores)
    candidate_mask = context.judged_mask & ((magnitudes > model.min_z_score) | outside_mask)
    rows, columns = np.divmod(np.flatnonzero(candidate_mask), z_scores.shape[1])
    order = np.lexsort((-magnitudes[rows, columns] - outside_mask[rows, columns], rows))
    order = order[np.arange(len(rows)) - rows.searchsorted(rows) < _MAX_CANDIDATES_PER_ROW]
    return rows[order], columns[order]


def compute_row_scales(z_scores: FloatArray, judged_mask: BoolArray, prior_counts: FloatArray | float) -> FloatArray:
    """Return for each cell how much more the rest of its row scatters than most rows do.

    This widens the cell's distribution, because a row that is odd throughout is rare, not mistyped. The estimate
    is shrunk towards 1 as if the row had `prior_counts` further cells of ordinary scatter.
    """
    counted_mask = judged_mask & ~np.isnan(z_scores)
    squares = np.where(counted_mask, np.minimum(z_scores**2, _MAX_SQUARED_Z_SCORE), 0)
    sums = prior_counts + squares.sum(axis=1, keepdims=True) - squares
    counts = prior_counts + counted_mask.sum(axis=1, keepdims=True) - counted_mask
    return np.sqrt(np.maximum(sums / counts, _MIN_ROW_VARIANCE))


def evaluate_cells(model: CellModel, context: RowContext, with_swaps: bool = True) -> Evaluation:
    """Return the likelihoods of the candidate cells of `context`."""
    marginals = model.marginals
    residuals, all_scales = model.compute_residuals(context)
    rows, columns = select_candidates(model, context, residuals / all_scales)
    values, standardised = context.values[rows, columns], context.standardised[rows, columns]
    means = standardised - residuals[rows, columns]

    other_cells = context.select_rows(rows)  # each candidate's row, without the candidate
    other_cells.centred[np.arange(len(rows)), columns] = np.nan
    other_residuals, other_scales = model.compute_residuals(other_cells)
    row_scales = _compute_scale_multipliers(model, other_cells, other_residuals / other_scales, columns)

    log_jacobians = marginals.compute_log_jacobian(values, columns)
    rounding_errors = 0.4 * 10.0 ** marginals.step_exponents[columns] * np.exp(log_jacobians)
    rounding_errors *= marginals.step_exponents[columns] > MIN_EXPONENT
    cell_scales = all_scales[rows, columns] * model.scale_factors[columns]
    scales = np.hypot(cell_scales * row_scales, rounding_errors)
    exponents = marginals.find_exponents(values, columns)
    rounding = marginals.get_rounding_log_probability(exponents, columns)

    weights, minority_means, minority_scales = model.minorities[columns, (standardised > means).astype(np.intp)].T
    minority = np.log(weights + 1e-300) + compute_minority_log_density(standardised, minority_means, minority_scales)
    majority = model.compute_typed_log_density(values, columns, means, scales)
    null = np.logaddexp(majority, minority + log_jacobians) + rounding

    rescaled, rescaled_likelihoods = _evaluate_factors(model, values, columns, exponents, means, scales)
    # A placeholder is an exact value, so its probability is spread over one unit of its last digit.
    is_lowest = standardised <= marginals.low[columns] + 1e-9
    z_scores = np.abs(standardised - means) / scales
    is_zero_or_one = is_lowest & ((values == 0) | (values == 1)) & (z_scores > _MIN_MISFIT_Z_SCORE)
    is_code = is_placeholder_code(values) & (z_scores > OUTLIER_Z_SCORE)
    is_code &= (values != 99) | (standardised > means)  # among larger values, 99 is just a number
    placeholder = np.where(is_zero_or_one | is_code, -exponents * np.log(10), -np.inf)
    # An arbitrary wrong value is anything at all, or else an ordinary value of another row.
    arbitrary = np.log(0.75) + compute_t_log_density(standardised, 0.0, _UNEXPLAINED_SCALE, 0.5)
    unexplained = (
        np.logaddexp(arbitrary, np.log(0.25) + compute_t_log_density(standardised, 0.0, 1.0, 30.0)) + log_jacobians
    )
    unexplained += np.logaddexp(rounding, np.log(0.01)) - 4 * ((values < 0) & marginals.non_negative[columns])
    retyped = _list_digit_corrections(values, np.minimum(exponents, marginals.step_exponents[columns]))
    retyped_likelihoods = model.compute_log_density(retyped, columns[:, None], means[:, None], scales[:, None])

    swap_likelihoods = np.full(other_residuals.shape, -np.inf)
    if with_swaps:
        swap_row_scales = np.minimum(row_scales, 1.3)
        other_means = other_cells.standardised - other_residuals
        other_scales = other_scales * model.scale_factors * swap_row_scales[:, None]
        swap_likelihoods = _evaluate_swaps(
            model, other_cells, (values, columns, means, cell_scales * swap_row_scales), other_means, other_scales
        )
    partners = swap_likelihoods.argmax(axis=1)

    likelihood_blocks = rescaled_likelihoods, placeholder, unexplained, retyped_likelihoods + rounding[:, None]
    log_likelihoods = np.column_stack([*likelihood_blocks, swap_likelihoods.max(axis=1)])
    log_likelihoods[np.isnan(log_likelihoods)] = -np.inf
    corrections = np.column_stack([rescaled, np.full((len(rows), 2), np.nan), retyped, context.values[rows, partners]])
    return Evaluation(
        rows,
        columns,
        values,
        standardised,
        means,
        log_jacobians + rounding,
        null,
        log_likelihoods,
        corrections,
        partners,
    )


def compute_minority_log_density(
    standardised: FloatArray, means: FloatArray | float, scales: FloatArray | float
) -> FloatArray:
    """Return the log density of `standardised` values in a minority of correct cells."""
    return compute_t_log_density(standardised, means, scales, 10.0)


def _compute_scale_multipliers(
    model: CellModel, other_cells: RowContext, z_scores: FloatArray, columns: IntArray
) -> FloatArray:
    """Return how much to widen each candidate's distribution, given the `z_scores` of the other cells of its row."""
    z_scores = np.where(other_cells.judged_mask, z_scores, np.nan)
    observed_mask = ~np.isnan(z_scores)
    prior_counts = 2 * model.degrees_of_freedom  # in a column with thin tails, rows differ less in their scatter
    multipliers = compute_row_scales(z_scores, observed_mask, prior_counts)[np.arange(len(columns)), columns]
    # Many misfits show a row of a wider kind, so their scatter is taken in full.
    counts, misfit_counts = observed_mask.sum(axis=1), np.sum(np.abs(z_scores) > _MIN_MISFIT_Z_SCORE, axis=1)
    is_wide = (misfit_counts >= 3) & (3 * misfit_counts >= counts)
    multipliers[is_wide] = np.sqrt(np.nanmean(z_scores[is_wide] ** 2, axis=1))
    # The regression is less reliable beyond the values on which it was fitted.
    extrapolations = np.abs(np.where(observed_mask, other_cells.standardised, 0)).max(axis=1) / MAX_Z_SCORE
    return np.maximum(multipliers, extrapolations)


def _evaluate_factors(
    model: CellModel, values: FloatArray, columns: IntArray, exponents: IntArray, means: FloatArray, scales: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return the corrections and log likelihoods for each of `_FACTORS`, both of shape (n_cells, n_factors)."""
    marginals = model.marginals
    values, columns, exponents, means = values[:, None], columns[:, None], exponents[:, None], means[:, None]
    corrections = values / _FACTORS
    likelihoods = model.compute_log_density(corrections, columns, means, scales[:, None]) - np.log(np.abs(_FACTORS))
    # A slipped point usually keeps the digits, whereas a converted value is rounded again.
    rounding = marginals.get_rounding_log_probability(exponents, columns)
    shifted_rounding = marginals.get_rounding_log_probability(exponents - _POWERS, columns)
    likelihoods[:, : len(_POWERS)] += np.log(0.8 * np.exp(shifted_rounding) + 0.2 * np.exp(rounding))
    likelihoods[:, len(_POWERS) :] += rounding
    likelihoods[:, -1] -= 2 * (values[:, 0] > 0)  # a lost minus sign is rarer than a stray one
    # A correction must move the value towards its prediction, without overshooting it by more.
    residuals = marginals.standardise(values, columns) - means
    corrected_residuals = marginals.standardise(corrections, columns) - means
    likelihoods[np.abs(corrected_residuals) >= np.abs(residuals)] = -np.inf
    return corrections, likelihoods


def _list_digit_corrections(values: FloatArray, exponents: IntArray) -> FloatArray:
    """Return `values` with two adjacent digits exchanged, or a doubled one removed; NaN where that does not apply.

    The last digit of each value has the power of ten in `exponents`. The shape is (n_cells, 2 * `_DIGIT_POSITIONS`).
    """
    units = 10.0**exponents
    integers = np.rint(np.abs(values) / units)[:, None]
    powers = np.floor(np.log10(np.maximum(integers, 1))) - 1 - np.arange(_DIGIT_POSITIONS)
    weights = 10.0**powers  # of the right digit of each pair
    through_right = np.floor(integers / weights)
    through_left = np.floor(through_right / 10)
    left, right = through_left - 10 * np.floor(through_left / 10), through_right - 10 * through_left
    is_pair = (powers >= 0) & (integers < 1e7)
    keeps_length = (right > 0) | (np.arange(_DIGIT_POSITIONS) > 0)
    exchanged = np.where(is_pair & (left != right) & keeps_length, integers + 9 * (right - left) * weights, np.nan)
    shortened = np.where(
        is_pair & (left == right) & (left > 0), integers + (through_left - through_right) * weights, np.nan
    )
    return np.hstack([exchanged, shortened]) * (np.sign(values) * units)[:, None]


def _evaluate_swaps(
    model: CellModel,
    other_cells: RowContext,
    candidates: tuple[FloatArray, IntArray, FloatArray, FloatArray],
    other_means: FloatArray,
    other_scales: FloatArray,
) -> FloatArray:
    """Return the log likelihood that each candidate was swapped with each other cell of its row.

    `candidates` holds their values, columns, standardised predictions and scales. The joint density of a pair is that
    of the other cell without the candidate, times that of the candidate given the other cell. The result is divided by
    the former as typed, so that it is comparable with the hypotheses about one cell.
    """
    marginals, other_values = model.marginals, other_cells.values
    values, columns = candidates[0][:, None], candidates[1][:, None]
    means, scales = candidates[2][:, None], candidates[3][:, None]
    other_columns = np.arange(other_values.shape[1])
    coefficients = -model.precision / np.diag(model.precision)[:, None]
    swapped_means = means + coefficients[candidates[1]] * (marginals.standardise(values) - other_cells.standardised)
    exponents = marginals.find_exponents(values, columns)
    other_exponents = marginals.find_exponents(other_values, other_columns)
    likelihoods = (
        model.compute_log_density(other_values, columns, swapped_means, scales)
        + model.compute_log_density(values, other_columns, other_means, other_scales)
        - model.compute_typed_log_density(other_values, other_columns, other_means, other_scales)
        + marginals.get_rounding_log_probability(other_exponents, columns)
        + marginals.get_rounding_log_probability(exponents, other_columns)
        - marginals.get_rounding_log_probability(other_exponents, other_columns)
    )
    is_possible = other_cells.judged_mask & (other_values != values) & ~np.isnan(likelihoods)
    return np.where(is_possible, likelihoods - np.log(max(int(model.checked_mask.sum()) - 1, 1)), -np.inf)
