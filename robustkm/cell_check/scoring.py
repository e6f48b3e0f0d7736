"""Scoring of every cell under a fitted `CellModel`. A row's scores depend only on it and its neighbours in time."""

from dataclasses import replace
from typing import Any

import numpy as np

from robustkm.cell_check.hypotheses import HYPOTHESIS_CAUSES, evaluate_cells, select_candidates
from robustkm.cell_check.marginals import remove_rounding_error
from robustkm.cell_check.model import CellModel, CheckInput, RowContext
from robustkm.cell_check.placeholders import is_placeholder_code
from robustkm.suspects import CAUSES, MIN_SUSPECT_SCORE, SuspectCells
from robustkm.utils.arrays import EMPTY_INDICES, BoolArray, FloatArray, IntArray, iter_chunk_slices
from robustkm.utils.threads import limit_to_one_thread

_MIN_LISTED_CELLS, _MIN_LISTED_SCORE = 10, -10.0  # a short list is extended below `MIN_SUSPECT_SCORE`, down to this
_MAX_ERRORS_PER_ROW = 3
_MIN_SUGGESTION_PROBABILITY = 0.8
_SUGGESTION_TOLERANCE = 0.02  # relative; hypotheses whose corrections agree this closely support each other
_DECIMAL_POINT, _UNIT, _SWAP = map(CAUSES.index, ("slipped decimal point", "another unit", "swapped columns"))

# The fields of `SuspectCells` from `rows` to `partner_columns`.
type _Entries = tuple[IntArray, IntArray, FloatArray, FloatArray, FloatArray, IntArray, FloatArray, IntArray]


@limit_to_one_thread()
@np.errstate(all="ignore")  # a missing value, or one near the largest float, gives NaN and so is not suspected
def score_cells(model: CellModel, check_input: CheckInput, column_names: tuple[str, ...]) -> SuspectCells:
    """Return the cells of `check_input` that may be errors."""
    n_samples, n_columns = check_input.values.shape
    row_blocks = [EMPTY_INDICES]
    for chunk in iter_chunk_slices(n_samples, n_columns):
        context = model.build_context(check_input, chunk)
        residuals, scales = model.compute_residuals(context)
        row_blocks.append(chunk.start + np.unique(select_candidates(model, context, residuals / scales)[0]))
    candidate_rows, blocks = np.concatenate(row_blocks), list[_Entries]()
    for chunk in iter_chunk_slices(max(len(candidate_rows), 1), max(n_columns, 32)):
        blocks += _score_rows(model, model.build_context(check_input, candidate_rows[chunk]), candidate_rows[chunk])
    arrays: list[Any] = [np.concatenate(parts) for parts in zip(*blocks, strict=True)]
    suspects = SuspectCells(column_names, *arrays)
    order = np.lexsort((suspects.columns, suspects.rows, -suspects.scores))
    first_indices = np.unique((suspects.rows * n_columns + suspects.columns)[order], return_index=True)[1]
    order = order[np.sort(first_indices)]
    listed_count = max(int(np.count_nonzero(suspects.scores[order] >= MIN_SUSPECT_SCORE)), _MIN_LISTED_CELLS)
    suspects = suspects.select_entries(order[:listed_count])
    return replace(suspects, expected=_clip_to_column_ranges(suspects, check_input.values))


def _clip_to_column_ranges(suspects: SuspectCells, values: FloatArray) -> FloatArray:
    """Return `suspects.expected` within the range of each column's correct cells, as a regression may extrapolate."""
    expected = suspects.expected.copy()
    for column in np.unique(suspects.columns).tolist():
        entry_mask, cells = suspects.columns == column, values[:, column].copy()
        cells[suspects.rows[entry_mask & suspects.likely_error_mask]] = np.nan
        low, high = float(np.fmin.reduce(cells)), float(np.fmax.reduce(cells))
        if low <= high:
            expected[entry_mask] = expected[entry_mask].clip(low, high)
    return expected


def _score_rows(model: CellModel, context: RowContext, rows: IntArray) -> list[_Entries]:
    """Return the most suspect cell of each of `rows`, then the next wherever that one is a likely error.

    A wrong cell also distorts the predictions of the others, so it is hidden before they are judged.
    """
    blocks: list[_Entries] = []
    # A row with many extreme values is rare or far, which is for the prefilter to judge. No one cell explains it.
    indices = np.flatnonzero(_find_extreme_cells(model, context).sum(axis=1) <= _MAX_ERRORS_PER_ROW)
    context, rows = _separate_placeholders(model, context.select_rows(indices), rows[indices])
    for _ in range(_MAX_ERRORS_PER_ROW):
        entries = _score_worst_cells(model, context)
        indices, columns, scores = entries[0], entries[1], entries[6]
        blocks.append((rows[indices], *entries[1:]))
        if not (error_mask := scores > 0).any():
            break
        for array in (context.standardised, context.centred):
            array[indices, columns] = np.nan
        indices = np.unique(indices[error_mask])
        context, rows = context.select_rows(indices), rows[indices]
    return blocks


def _find_extreme_cells(model: CellModel, context: RowContext) -> BoolArray:
    """Return the mask of judged cells that are over one standard deviation beyond their column's usual range."""
    return context.judged_mask & (model.marginals.compute_range_excess(context.standardised) > 1)


def _separate_placeholders(model: CellModel, context: RowContext, rows: IntArray) -> tuple[RowContext, IntArray]:
    """Replace each row that has several placeholders by one copy for each, in which the others are hidden.

    Zeros for the length, width and depth would otherwise confirm each other, and the weight would be blamed.
    """
    placeholder_mask = _find_extreme_cells(model, context)
    extreme_values = context.values[placeholder_mask]
    placeholder_mask[placeholder_mask.copy()] = is_placeholder_code(extreme_values) | (extreme_values == 0)
    placeholder_mask[placeholder_mask.sum(axis=1) < 2] = False
    copied_indices, columns = np.nonzero(placeholder_mask)
    indices = np.r_[copied_indices, np.flatnonzero(~placeholder_mask.any(axis=1))]
    context, hidden_mask = context.select_rows(indices), placeholder_mask[indices]
    hidden_mask[np.arange(len(columns)), columns] = False
    context.standardised[hidden_mask] = context.centred[hidden_mask] = np.nan
    return context, rows[indices]


def _score_worst_cells(model: CellModel, context: RowContext) -> _Entries:
    """Return the entry of each row's highest-scoring cell, and of its partner if they are swapped."""
    cells, marginals = evaluate_cells(model, context), model.marginals
    log_odds = cells.log_likelihoods + np.log(model.priors)[cells.columns] - cells.null_log_likelihoods[:, None]
    max_log_odds = log_odds.max(axis=1, keepdims=True)
    relative_odds = np.exp(log_odds - max_log_odds)
    # Rounding keeps the order of the cells independent of the order of summation.
    scores = (max_log_odds[:, 0] + np.log(relative_odds.sum(axis=1))).round(6)
    # An extreme value ruins the predictions of the other cells, so it is blamed before any of them.
    extreme_mask = _find_extreme_cells(model, context)
    order = np.lexsort((-scores, ~(extreme_mask[cells.rows, cells.columns] & (scores > 0))))
    first_indices: IntArray = np.unique(cells.rows[order], return_index=True)[1]
    top = order[first_indices]
    # Nor is a row mistyped if most of its few cells are extreme, unless they are swapped or placeholders.
    extreme_counts = extreme_mask.sum(axis=1)
    is_far = extreme_counts > np.maximum((context.judged_mask & ~np.isnan(context.standardised)).sum(axis=1) / 2, 1)
    is_explained = np.isin(HYPOTHESIS_CAUSES[log_odds[top].argmax(axis=1)], (_SWAP, CAUSES.index("placeholder")))
    top_rows, top_scores = cells.rows[top], scores[top]
    keep_mask: BoolArray = is_explained | ~is_far[top_rows]
    keep_mask &= top_scores >= _MIN_LISTED_SCORE
    top = top[keep_mask]

    rows, columns, values, scores = cells.rows[top], cells.columns[top], cells.values[top], scores[top]
    posteriors = relative_odds[top] / relative_odds[top].sum(axis=1, keepdims=True)
    best = posteriors.argmax(axis=1)
    causes, corrections = HYPOTHESIS_CAUSES[best], cells.corrections[top, best]
    agrees = np.isclose(cells.corrections[top], corrections[:, None], rtol=_SUGGESTION_TOLERANCE, atol=0)
    agrees[np.arange(len(top)), best] = True
    probabilities = (posteriors * agrees).sum(axis=1)
    rescaled = np.where(
        causes == _UNIT, marginals.round_values(corrections, columns), remove_rounding_error(corrections)
    )
    corrections = np.where(causes == _SWAP, corrections, rescaled)
    is_batch = model.priors[columns, best] > 7 * model.priors[columns, -1]  # the prior of a swap is never raised
    # Among a dozen factors, one often fits by chance.
    min_probabilities = np.where((causes == _UNIT) & ~is_batch, 0.93, _MIN_SUGGESTION_PROBABILITY)
    is_clear = (probabilities > min_probabilities) & (scores > 0)
    suggestions = np.where(is_clear, corrections, np.nan)
    # A point that slips by two or three places in several cells of a column is a metric unit, such as kg for g.
    causes = np.where((causes == _DECIMAL_POINT) & (best >= 2) & is_batch, _UNIT, causes)
    causes = np.where(is_clear, causes, CAUSES.index("unexplained"))
    expected = marginals.round_values(marginals.restore(cells.means[top], columns), columns)

    swaps = np.flatnonzero(causes == _SWAP)
    partners = np.where(causes == _SWAP, cells.partner_columns[top], -1)
    expected[swaps] = corrections[swaps]  # the prediction was made from the other swapped cell
    return (
        np.r_[rows, rows[swaps]],
        np.r_[columns, partners[swaps]],
        np.r_[values, corrections[swaps]],
        np.r_[expected, values[swaps]],
        np.r_[suggestions, np.where(is_clear, values, np.nan)[swaps]],
        np.r_[causes, causes[swaps]],
        np.r_[scores, scores[swaps]],
        np.r_[partners, columns[swaps]],
    )
