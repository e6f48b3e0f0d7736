"""Robust estimation of the `CellModel`, on a sample that does not depend on the order of rows or columns."""

from dataclasses import replace

import numpy as np

from robustkm.cell_check.error_rates import MAX_BATCH_FRACTION, fit_error_rates
from robustkm.cell_check.hypotheses import (
    DEFAULT_PRIORS,
    compute_row_scales,
)
from robustkm.cell_check.marginals import fit_marginals
from robustkm.cell_check.model import CellModel, CheckInput, RowContext, compute_t_log_density, match_point_masses
from robustkm.cell_check.placeholders import is_placeholder_code, is_separate_cluster
from robustkm.cell_check.regression import estimate_scales, fit_regression
from robustkm.constants import MAX_ERROR_FRACTION, MIN_ROWS_FOR_SPREAD
from robustkm.utils.arrays import BoolArray, FloatArray, IntArray
from robustkm.utils.ordering import compute_hashed_row_order
from robustkm.utils.threads import limit_to_one_thread

_MIN_ROWS = 4
_MAX_SAMPLE_ROWS, _MAX_SAMPLE_CELLS = 3000, 200_000
_MAX_RATING_LEVELS = 11  # a column with no more distinct values than a scale from 0 to 10 is not checked
_MAX_TIME_SCALE_RATIO = 0.8  # neighbours in time are used only if they shrink the residuals to this fraction
_DEGREES_OF_FREEDOM_GRID, _DEGREES_OF_FREEDOM_PENALTIES = np.array([2.5, 4, 7, 15, 40]), np.array([0, 1, 2, 2, 2])
_SCALE_FACTOR_GRID = np.array([0.6, 0.7, 0.8, 0.9, 1.0, 1.15])
_Z_SCORE_GRID = np.sinh(np.linspace(0, 8, 161))
_MIN_Z_SCORE, _LARGE_TABLE_MIN_Z_SCORE, _LARGE_TABLE_CELLS = 2.0, 3.5, 500_000


@limit_to_one_thread()
@np.errstate(all="ignore")  # a missing value, or one near the largest float, gives NaN and so is not suspected
def fit_cell_model(check_input: CheckInput, level_counts: tuple[int, ...] = ()) -> CellModel | None:
    """Return the model of `check_input`, whose categories have `level_counts` levels, or None if none applies."""
    n_samples, n_columns = check_input.values.shape
    if n_samples < _MIN_ROWS or not n_columns:
        return None
    sample_size = min(n_samples, _MAX_SAMPLE_ROWS, _MAX_SAMPLE_CELLS // n_columns)
    rows = compute_hashed_row_order(check_input.values, check_input.codes)
    rows = rows[np.linspace(0, n_samples - 1, sample_size).round().astype(np.intp)]
    values, codes = check_input.values[rows], check_input.codes[rows]

    point_mass_columns, point_mass_values, checked_mask = _find_point_masses(values)
    if not checked_mask.any():
        return None
    indicators, point_mass_mask = match_point_masses(values, point_mass_columns, point_mass_values)
    frequencies, blocks = [], [indicators.astype(np.float64)]
    for level_codes, level_count in zip(codes.T, level_counts, strict=True):
        # The indicators are centred, so that a row with an unknown level can have zeros and get the mean effect.
        level_mask = level_codes[:, None] == np.arange(level_count)
        frequencies.append(level_mask.sum(axis=0) / max(int(level_mask.sum()), 1))
        blocks.append((level_mask - frequencies[-1]) * (level_codes[:, None] >= 0))
    design = np.hstack(blocks)

    # The first pass trusts only the middle of each column, and the second every cell that the first did not reject.
    error_mask = np.zeros(values.shape, dtype=bool)
    for is_first_pass in (True, False):
        trusted = np.where(error_mask, np.nan, values)
        marginals = fit_marginals(
            np.where(point_mass_mask & checked_mask, np.nan, trusted), MAX_ERROR_FRACTION if is_first_pass else 0.01
        )
        standardised = marginals.standardise(trusted)
        if is_first_pass:
            marginals = replace(marginals, low=marginals.low - 1.5, high=marginals.high + 1.5)
            standardised[(np.abs(standardised) > 5) & ~point_mass_mask] = np.nan
        regression = fit_regression(standardised, design, point_mass_mask)
        point_mass_effects, *category_effects, _ = np.split(
            regression.effects, np.cumsum([len(point_mass_values), *level_counts])
        )
        ones = np.ones(n_columns)
        model = CellModel(
            marginals,
            checked_mask,
            point_mass_columns,
            point_mass_values,
            regression.intercepts,
            point_mass_effects,
            tuple(effects - weights @ effects for effects, weights in zip(category_effects, frequencies, strict=True)),
            regression.precision,
            regression.scales,
            time_scales=0 * ones,
            scale_factors=ones,
            degrees_of_freedom=ones,
            priors=np.tile(DEFAULT_PRIORS, (n_columns, 1)),
            minorities=np.tile([0.0, 0.0, 1.0], (n_columns, 2, 1)),
            min_z_score=_MIN_Z_SCORE,
        )
        model = _fit_time_scales(model, check_input, rows)
        context = model.build_context(check_input, rows)
        contamination = np.clip(8 / sample_size, 0.03 if is_first_pass else 0.01, 0.15)  # at least a handful of cells
        model = _fit_tails(model, context, error_mask, contamination)
        model, error_mask = fit_error_rates(model, context)
    # On a large table, evaluating the many moderate residuals would take longer than the clustering.
    is_large = check_input.values.size > _LARGE_TABLE_CELLS
    return replace(model, min_z_score=_LARGE_TABLE_MIN_Z_SCORE) if is_large else model


def _find_point_masses(values: FloatArray) -> tuple[IntArray, FloatArray, BoolArray]:
    """Return the columns and values of the point masses, and the mask of columns with enough other values to check."""
    columns, point_masses, checked_flags = [], [], []
    for index, column in enumerate(values.T):
        levels, counts = np.unique(column[~np.isnan(column)], return_counts=True)
        total = counts.sum()
        for rank in np.argsort(-counts, kind="stable")[:3].tolist():
            adjacent_counts = np.r_[counts[max(rank - 4, 0) : rank], counts[rank + 1 : rank + 5]]
            is_frequent = len(adjacent_counts) and counts[rank] >= max(MIN_ROWS_FOR_SPREAD, 0.005 * total)
            if not is_frequent or counts[rank] < 5 * np.median(adjacent_counts):
                continue
            is_placeholder = is_placeholder_code(levels[rank]) and counts[rank] < MAX_BATCH_FRACTION * total
            if is_placeholder:
                row_mask, other_columns = column == levels[rank], np.delete(values, index, axis=1)
                is_placeholder = not is_separate_cluster(other_columns[row_mask], other_columns[~row_mask])
            if not is_placeholder:
                columns.append(index)
                point_masses.append(levels[rank])
        checked_flags.append(
            total >= _MIN_ROWS
            and len(levels) - columns.count(index)
            > min(_MAX_RATING_LEVELS if np.all(levels % 0.5 == 0) else 4, 0.4 * total)
        )
    return np.array(columns, dtype=np.intp), np.array(point_masses), np.array(checked_flags)


def _fit_time_scales(model: CellModel, check_input: CheckInput, rows: IntArray) -> CellModel:
    """Return `model` with a time scale for each column whose residuals resemble those of their neighbours in time."""
    if check_input.neighbours is None:
        return model
    context = model.build_context(check_input, rows)
    residuals = model.compute_residuals(context)[0] - model.compute_time_offsets(
        check_input, check_input.neighbours[rows]
    )
    scales = estimate_scales(np.where(context.judged_mask, residuals, np.nan), default=np.inf)
    return replace(model, time_scales=np.where(scales < _MAX_TIME_SCALE_RATIO * model.scales, scales, 0.0))


def _fit_tails(model: CellModel, context: RowContext, error_mask: BoolArray, contamination: float) -> CellModel:
    """Return `model` with the Student-t parameters that best fit each column's residuals, by a grid search."""
    residuals, scales = model.compute_residuals(context)
    z_scores = np.where(error_mask, np.nan, residuals / scales)
    z_scores = np.abs(z_scores) / compute_row_scales(z_scores, context.judged_mask, prior_counts=4)
    rows, columns = np.nonzero(context.judged_mask & ~np.isnan(z_scores))
    bins = np.rint(np.arcsinh(z_scores[rows, columns]) * 20).clip(max=len(_Z_SCORE_GRID) - 1).astype(np.intp)
    counts = np.zeros((z_scores.shape[1], len(_Z_SCORE_GRID)))
    np.add.at(counts, (columns, bins), 1)
    log_likelihoods = np.einsum("cz,dsz->cds", counts, _tabulate_log_densities(contamination))
    # Thin tails need evidence, because a sample seldom shows the extremes that a correct cell can reach.
    penalties = 0.1 * np.outer(np.sqrt(counts.sum(axis=1)), _DEGREES_OF_FREEDOM_PENALTIES)
    best = (log_likelihoods - penalties[:, :, None]).reshape(len(counts), -1).argmax(axis=1)
    degree_indices, factor_indices = np.divmod(best, len(_SCALE_FACTOR_GRID))
    # Few rows cannot establish thin tails, and with hundreds of columns most rows are in some tail.
    max_degrees = max(min(len(z_scores) / 4, 1500 / len(counts)), 1.5)
    degrees_of_freedom = np.minimum(_DEGREES_OF_FREEDOM_GRID[degree_indices], max_degrees)
    # An amount that is often exactly 0 depends on the other columns in ways that a regression misses.
    degrees_of_freedom[model.point_mass_columns] = degrees_of_freedom[model.point_mass_columns].clip(max=4)
    return replace(model, degrees_of_freedom=degrees_of_freedom, scale_factors=_SCALE_FACTOR_GRID[factor_indices])


def _tabulate_log_densities(contamination: float) -> FloatArray:
    """Return the log density at each grid point, by degrees of freedom, scale factor and z-score."""
    correct = compute_t_log_density(
        _Z_SCORE_GRID, 0.0, _SCALE_FACTOR_GRID[:, None], _DEGREES_OF_FREEDOM_GRID[:, None, None]
    )
    return np.logaddexp(correct, np.log(contamination) + compute_t_log_density(_Z_SCORE_GRID, 0.0, 8.0, 1.0))
