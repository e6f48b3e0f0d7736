"""Estimation of how often each kind of error occurs, and of which odd cells are a kind of row instead."""

from dataclasses import replace

import numpy as np

from robustkm.cell_check.hypotheses import (
    BATCH_HYPOTHESIS_COUNT,
    DEFAULT_PRIORS,
    HYPOTHESIS_CAUSES,
    Evaluation,
    compute_minority_log_density,
    evaluate_cells,
)
from robustkm.cell_check.model import CellModel, RowContext
from robustkm.cell_check.regression import MAX_Z_SCORE
from robustkm.constants import MIN_ROWS_FOR_SPREAD
from robustkm.suspects import CAUSES
from robustkm.utils.arrays import BoolArray, FloatArray, IntArray

MAX_BATCH_FRACTION = 0.12  # of a column's cells; more are a second population, not errors
_EM_ITERATION_COUNT = 8
_MIN_DOUBTFUL_SCORE = -3.0  # below 0, because a few like errors widen the tails until none of them is likely


def fit_error_rates(model: CellModel, context: RowContext) -> tuple[CellModel, BoolArray]:
    """Return `model` with each column's priors and minorities, and the mask of the doubtful cells in `context`."""
    cells, row_count = evaluate_cells(model, context, with_swaps=False), len(context.values)
    ratios = np.exp((cells.log_likelihoods - cells.null_log_likelihoods[:, None]).clip(-100, 100))
    allowed_mask = np.zeros(model.priors.shape, dtype=bool)
    allowed_mask[:, :BATCH_HYPOTHESIS_COUNT] = True
    base_priors, batch_rates = _estimate_priors(model, cells.columns, ratios, row_count, allowed_mask)
    if batch_rates.any():
        odds = ratios * (base_priors + batch_rates)[cells.columns]
        for column, hypothesis in np.argwhere(batch_rates):
            entries = np.flatnonzero(cells.columns == column)
            posteriors = odds[entries, hypothesis] / (1 + odds[entries].sum(axis=1))
            allowed_mask[column, hypothesis] = _is_batch_isolated(
                cells.standardised[entries], posteriors, context.standardised[:, column]
            )
        base_priors, batch_rates = _estimate_priors(model, cells.columns, ratios, row_count, allowed_mask)
    odds = ratios * (base_priors + batch_rates)[cells.columns]
    base_odds = ratios @ base_priors
    scores, minorities = np.log(odds.sum(axis=1)), model.minorities.copy()

    # Only a row's worst cell counts as an error. If that is part of a minority, the next worst is examined.
    sides = 2 * cells.columns + (cells.standardised > cells.means)
    is_placeholder = HYPOTHESIS_CAUSES[odds.argmax(axis=1)] == CAUSES.index("placeholder")
    while True:
        top_scores = np.full(row_count, _MIN_DOUBTFUL_SCORE)
        np.maximum.at(top_scores, cells.rows, scores)
        is_error, has_new_minority = scores >= top_scores[cells.rows], False
        for side in np.flatnonzero(np.bincount(sides[is_error & ~is_placeholder]) >= MIN_ROWS_FOR_SPREAD).tolist():
            members = np.flatnonzero(is_error & ~is_placeholder & (sides == side))
            deviations = np.abs(cells.standardised[members] - np.median(cells.standardised[members]))
            members = members[deviations <= 5 * np.median(deviations)]  # true errors may lie beyond a minority
            is_unused = not minorities[divmod(side, 2)][0]
            if is_unused and (
                minority := _fit_minority(context, cells, members, np.flatnonzero(sides == side), odds, base_odds)
            ):
                minorities[divmod(side, 2)], batch_rates[side // 2], has_new_minority = minority, 0, True
                scores[(sides == side) & (np.abs(cells.standardised - minority[1]) < 4 * minority[2])] = -np.inf
        if not has_new_minority:
            break
    error_mask = np.zeros(context.values.shape, dtype=bool)
    error_mask[cells.rows[is_error], cells.columns[is_error]] = True
    return replace(model, priors=base_priors + batch_rates, minorities=minorities), error_mask


def _estimate_priors(
    model: CellModel, columns: IntArray, likelihood_ratios: FloatArray, row_count: int, allowed_mask: BoolArray
) -> tuple[FloatArray, FloatArray]:
    """Return the prior of each hypothesis in any column, and the rate that each column adds to it, by EM.

    The first is the default scaled by the table's own rate of errors, so that a clean table is trusted more. The second
    is positive for an error that recurs in a column, so that a batch in another unit does not hide itself.
    """
    column_count = int(model.checked_mask.sum())
    column_indicators = (columns == np.arange(len(model.priors))[:, None]).astype(np.float64)
    chance_count = 1.5 + 0.002 * row_count  # this many cells of a long tail can resemble a batch
    default_count = row_count * column_count * DEFAULT_PRIORS.sum()
    # A small table may have three errors, but a row is not much likelier to have one for being long.
    factor_limits = np.array([0.15, np.clip(3 / default_count, 0.8, 8)]) * min(1, 10 / column_count)
    priors, batch_rates = DEFAULT_PRIORS, np.zeros_like(model.priors)
    for _ in range(_EM_ITERATION_COUNT):
        odds = likelihood_ratios * (priors + batch_rates)[columns]
        counts = column_indicators @ (odds / (1 + odds.sum(axis=1, keepdims=True)))
        batch_counts = np.maximum(counts - chance_count, 0) * allowed_mask
        batch_rates = np.minimum(batch_counts / row_count, MAX_BATCH_FRACTION)
        factor = (counts.sum() - batch_counts.sum() + 0.3) / (default_count + 0.3)
        priors = DEFAULT_PRIORS * np.clip(factor, *factor_limits)
    return priors, batch_rates


def _is_batch_isolated(standardised: FloatArray, posteriors: FloatArray, column_values: FloatArray) -> bool:
    """Return whether the cells of a supposed batch are most of those with such values, not the fringe of a cluster."""
    mean = np.average(standardised, weights=posteriors)
    radius = np.sqrt(np.average((standardised - mean) ** 2, weights=posteriors)) + 0.05
    batch_count = posteriors[np.abs(standardised - mean) <= radius].sum()
    return bool(batch_count > 0.4 * np.count_nonzero(np.abs(column_values - mean) <= radius))


def _fit_minority(
    context: RowContext,
    cells: Evaluation,
    members: IntArray,
    entries: IntArray,
    odds: FloatArray,
    base_odds: FloatArray,
) -> tuple[float, float, float] | None:
    """Return the weight, mean and standard deviation of a minority, or None if a batch of errors fits as well.

    It is fitted by EM to `entries`, the cells on one side of one column, starting from the doubtful `members`. `odds`
    holds each cell's odds of each hypothesis, and `base_odds` their sum if there were no batch.
    """
    if len(members) < MIN_ROWS_FOR_SPREAD:
        return None
    standardised, responsibilities = cells.standardised[entries], np.isin(entries, members).astype(np.float64)
    log_offsets = cells.log_base_measures[entries] - cells.null_log_likelihoods[entries]
    for _ in range(_EM_ITERATION_COUNT):
        weight = float(responsibilities.sum() / len(context.values))
        mean = float(np.average(standardised, weights=responsibilities))
        scale = max(float(np.average((standardised - mean) ** 2, weights=responsibilities)) ** 0.5, 0.05)
        minority_odds = weight * np.exp(
            (compute_minority_log_density(standardised, mean, scale) + log_offsets).clip(-100, 100)
        )
        responsibilities = minority_odds / (total_odds := 1 + base_odds[entries] + minority_odds)
    error_odds = odds[entries].sum(axis=1)
    batch_count = np.sum((error_odds - base_odds[entries]) / (1 + error_odds))
    gain = np.log(total_odds / (1 + error_odds)).sum() - responsibilities.sum() + batch_count
    min_gain = float(np.log(len(members))) + 3  # the cost of the three parameters
    # Two kinds of row may well differ by a factor of 2.2, but seldom by exactly 10.
    cause = CAUSES[HYPOTHESIS_CAUSES[np.argmax(odds[members].T @ (1 / odds[members].sum(axis=1)))]]
    if cause == "another unit":
        other_columns = np.delete(context.standardised, cells.columns[members[0]], axis=1)
        min_gain = -np.inf if _differ_from_other_rows(other_columns, cells.rows[members]) else min_gain
    elif cause == "slipped decimal point":
        min_gain += len(members) * (3 if weight < 0.03 else 0.5)
    return (weight, mean, scale) if gain > min_gain or len(members) > MAX_BATCH_FRACTION * len(context.values) else None


def _differ_from_other_rows(standardised: FloatArray, rows: IntArray) -> bool:
    """Return whether `rows` differ from all rows in some column's mean or spread, by more than chance explains."""
    clipped = np.nan_to_num(standardised).clip(-MAX_Z_SCORE, MAX_Z_SCORE)
    statistics = np.hstack([clipped, np.abs(clipped)])
    differences = np.abs(statistics[rows].mean(axis=0) - statistics.mean(axis=0))
    return bool((differences > 0.5 + 3 / np.sqrt(len(rows))).any())
