"""A canonical order of rows and columns that is independent of file order and units.

All random sampling and tie-breaking uses this order, so permuting a file's rows or columns does not change the result.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from robustkm.utils.arrays import FloatArray, IntArray, iter_chunk_slices, transpose_in_chunks


def compute_canonical_column_order(values: FloatArray, names: Sequence[str]) -> IntArray:
    """Return the column indices by descending number of distinct values. NaN means missing.

    Columns with many distinct values come first because they resolve the row order soonest.
    """
    columns = transpose_in_chunks(values)
    columns.sort(axis=1)

    def compute_sort_key(index: int) -> tuple[int, float, str]:
        sorted_values = columns[index, : columns[index].searchsorted(np.nan)]
        if not (change_count := int(np.count_nonzero(sorted_values[1:] != sorted_values[:-1]))):
            return 0, 0.0, names[index]
        normalised_mean = (sorted_values.mean() - sorted_values[0]) / (sorted_values[-1] - sorted_values[0])
        return -change_count, float(f"{normalised_mean:.7g}"), names[index]

    return np.array(sorted(range(len(names)), key=compute_sort_key), dtype=np.intp)


def compute_canonical_row_order(values: FloatArray, columns: IntArray) -> IntArray:
    """Return the row indices sorted lexicographically by `columns`, with missing values last."""
    order = values[:, columns[0]].argsort()
    tied_indices, tie_ids = np.arange(len(values)), np.zeros(len(values), dtype=np.intp)
    for column_rank, column in enumerate(columns):
        keys = np.nan_to_num(values[order[tied_indices], column], nan=np.inf)
        if column_rank:
            tie_order = np.lexsort((keys, tie_ids))
            sorted_indices = tied_indices[tie_order]
            order[tied_indices], keys = order[sorted_indices], keys[tie_order]
        starts_tie = np.append(True, (tie_ids[1:] != tie_ids[:-1]) | (keys[1:] != keys[:-1]))
        is_tied = ~(starts_tie & np.append(starts_tie[1:], True))
        tied_indices, tie_ids = tied_indices[is_tied], starts_tie.cumsum()[is_tied]
        if not len(tied_indices):
            break
    return order


def compute_hashed_row_order(values: FloatArray, codes: IntArray) -> IntArray:
    """Return the row indices sorted by a hash of their `values` and `codes`, in which column order has no part.

    On a large table this is quicker than the canonical order, but it depends on the units.
    """
    hashes = np.zeros(len(values), dtype=np.uint64)
    for matrix in (values.view(np.uint64), codes.astype(np.uint64)):
        chunks = list(iter_chunk_slices(*matrix.shape))
        # Each column is weighted by a hash of its own contents, so that the rows (1, 2) and (2, 1) differ.
        weights = np.sum([np.einsum("ij->j", _mix_bits(matrix[chunk])) for chunk in chunks], axis=0)
        for chunk in chunks:
            hashes[chunk] += np.einsum("ij,j->i", _mix_bits(matrix[chunk]), weights | np.uint64(1))
    return hashes.argsort()


def _mix_bits(words: NDArray[np.uint64]) -> NDArray[np.uint64]:
    mixed = (words ^ (words >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
    return mixed ^ (mixed >> np.uint64(29))
