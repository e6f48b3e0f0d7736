"""Jittering and imputation, so that ties, zeros and missing values cannot form clusters.

Rows that share a value lie on a hyperplane, where a mixture component has unbounded likelihood. Mixtures are therefore
fitted and tested on a copy in which no two rows share a value.
"""

import numpy as np

from robustkm.data.statistics import MAX_LIKERT_LEVELS
from robustkm.utils.arrays import BoolArray, FloatArray

_MAX_ENCODED_LEVELS = 20  # per categorical column; rarer levels are encoded as all zeros
_DONOR_COUNT = 10
_INWARD_SHIFT = 0.25  # as a fraction of the width over which a point mass is jittered


def one_hot_encode(scaled: FloatArray, categorical: BoolArray) -> FloatArray:
    """Return the numeric columns, followed by an indicator for each frequent category level."""
    blocks = [scaled[:, ~categorical]]
    for column in scaled.T[categorical]:
        levels, counts = np.unique(column, return_counts=True)
        blocks.append(column[:, None] == levels[np.argsort(-counts, kind="stable")[:_MAX_ENCODED_LEVELS]])
    return np.hstack(blocks, dtype=np.float64)


def jitter_and_impute(scaled: FloatArray, rng: np.random.Generator) -> FloatArray:
    """Return a copy of `scaled` with ties jittered and each NaN imputed from a similar row.

    A tie is jittered over its column's median step. A frequent value is jittered until it is no denser than a uniform
    distribution with the column's standard deviation. A point mass at either end of a continuous column, such as zeros,
    is jittered mostly inwards.
    """
    result = np.array(scaled, order="F")
    for column in result.T:
        observed_mask = ~np.isnan(column)
        levels, level_indices, counts = np.unique(column[observed_mask], return_inverse=True, return_counts=True)
        if 1 < len(levels) < len(level_indices):
            uniform_widths = (counts - 1) / len(level_indices) * np.sqrt(12) * column[observed_mask].std()
            widths = np.maximum(np.median(np.diff(levels)), uniform_widths) * (counts > 1)
            shifts = np.zeros(len(levels))
            if len(levels) > MAX_LIKERT_LEVELS:
                shifts[[0, -1]] = _INWARD_SHIFT, -_INWARD_SHIFT
            draws = shifts[level_indices] + rng.uniform(-0.5, 0.5, len(level_indices))
            column[observed_mask] += widths[level_indices] * draws
    # Impute one column at a time, so that the values imputed in a row are mutually consistent.
    for index in np.flatnonzero(np.isnan(result).any(axis=0)).tolist():
        _impute_from_neighbours(result, index, rng)
    return result


def _impute_from_neighbours(scaled: FloatArray, column_index: int, rng: np.random.Generator) -> None:
    """Impute one column of `scaled` in place, from a random one of each row's nearest donors."""
    observed_indicators, values = (~np.isnan(scaled)).astype(np.float64), np.nan_to_num(scaled)
    recipients = np.flatnonzero(observed_indicators[:, column_index] == 0)
    donors = np.flatnonzero(observed_indicators[:, column_index])
    if not len(donors):
        scaled[:, column_index] = 0
        return
    # A value that the donor lacks adds 2, the expected squared difference of two random rows.
    recipient_terms = np.hstack(
        [
            values[recipients] ** 2 - 2 * observed_indicators[recipients],
            observed_indicators[recipients],
            values[recipients],
        ]
    )
    donor_terms = np.hstack([observed_indicators[donors], values[donors] ** 2, -2 * values[donors]])
    donor_count = min(_DONOR_COUNT, len(donors))
    nearest_donors = np.argpartition(recipient_terms @ donor_terms.T, donor_count - 1, axis=1)
    selected_donors = nearest_donors[np.arange(len(recipients)), rng.integers(donor_count, size=len(recipients))]
    scaled[recipients, column_index] = scaled[donors[selected_donors], column_index]
