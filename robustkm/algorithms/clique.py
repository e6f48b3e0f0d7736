"""CLIQUE: clusters as connected dense grid cells, in the subspace with the highest score."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from robustkm.algorithms.algorithm import Algorithm
from robustkm.algorithms.helpers.density import build_fit_with_noise, require_two_rows
from robustkm.algorithms.helpers.distance_trimming import TIE_TOLERANCE
from robustkm.algorithms.helpers.robust_scaling import build_robust_metric, select_inlier_values
from robustkm.algorithms.helpers.sampling import SAMPLE_STREAM
from robustkm.distances.pairwise import scale_values
from robustkm.engine.problem import ClusteringProblem
from robustkm.errors import InputError
from robustkm.fit import Fit, OutlierEvidence
from robustkm.notes import Caution
from robustkm.registry import MethodParameter
from robustkm.utils.arrays import FloatArray, IntArray, subsample_rows
from robustkm.utils.text import format_list

BEAM_WIDTH = 12  # Number of subspaces extended at each level, and of single columns used to extend them.
# Score of a pair of rows in the same cluster, relative to a pair in different clusters.
_SAME_CLUSTER_PAIR_WEIGHT = 0.25
# Rows beyond this index share a cell that is never dense. The key of five columns then fits in 64 bits.
_MAX_CELL_INDEX = 2000

DENSE_CELLS_TABLE = "dense cells"
MAX_SEARCH_ROWS = 20_000


@dataclass(frozen=True, eq=False)
class CliqueGrid:
    """Equal intervals from `low` to `high` in each column, extended outside that range."""

    low: FloatArray
    high: FloatArray
    n_intervals: int

    @property
    def cell_width(self) -> FloatArray:
        return np.where(self.high > self.low, self.high - self.low, 1.0) / self.n_intervals

    def compute_cell_indices(self, values: FloatArray) -> IntArray:
        """Return the interval index of each value, with the shape of `values`.

        A value on an edge belongs to the interval above it, except that `high` belongs to the last interval.
        """
        cells = np.floor((values - self.low) / self.cell_width + TIE_TOLERANCE)
        np.minimum(cells, self.n_intervals - 1, out=cells, where=values <= self.high)
        return cells.clip(-_MAX_CELL_INDEX, _MAX_CELL_INDEX).astype(np.intp)


@dataclass(frozen=True, eq=False)
class Subspace:
    """The dense cells of a subset of the columns, and the clusters that they form."""

    columns: tuple[int, ...]
    cells: IntArray  # Shape (n_dense_cells, n_columns).
    row_counts: IntArray
    cell_labels: IntArray
    n_samples: int  # Includes the rows outside the dense cells.

    @property
    def score(self) -> float:
        """The probability that two rows both lie in dense cells.

        Pairs in the same cluster are weighted by `_SAME_CLUSTER_PAIR_WEIGHT`.
        """
        cluster_fractions = np.bincount(self.cell_labels, self.row_counts) / self.n_samples
        return float(cluster_fractions.sum() ** 2 - (1 - _SAME_CLUSTER_PAIR_WEIGHT) * np.sum(cluster_fractions**2))

    def drop_small_clusters(self) -> Subspace:
        """Return a copy without the clusters that are fringes of others or due to chance.

        A cluster is dropped if its size is below half of both `sqrt(n_samples)` and the largest cluster's size.
        """
        sizes = np.bincount(self.cell_labels, self.row_counts)
        retained_mask = (sizes >= min(np.sqrt(self.n_samples), sizes.max()) / 2)[self.cell_labels]
        cell_labels = np.unique(self.cell_labels[retained_mask], return_inverse=True)[1]
        return Subspace(
            self.columns, self.cells[retained_mask], self.row_counts[retained_mask], cell_labels, self.n_samples
        )

    def assign_labels(self, cells: IntArray) -> IntArray:
        """Return the cluster label of each row, or -1 outside the dense cells.

        `cells` has shape (n_samples, n_features) and covers all columns, not only this subspace.
        """
        dense_cell_indices = pd.Index(_encode_cells(self.cells)).get_indexer(_encode_cells(cells[:, self.columns]))
        return np.append(self.cell_labels, -1)[dense_cell_indices]


def _encode_cells(cells: IntArray) -> IntArray:
    """Return one integer key for each row of `cells`."""
    return cells @ (2 * _MAX_CELL_INDEX + 2) ** np.arange(cells.shape[1])


def find_dense_cells(cells: IntArray, columns: tuple[int, ...], density_threshold: float) -> Subspace | None:
    """Return the cells of `columns` whose fraction of the rows exceeds `density_threshold`.

    Cells that share a face form a cluster. Return None if no cell is dense.
    """
    keys, first_indices, counts = np.unique(_encode_cells(cells[:, columns]), return_index=True, return_counts=True)
    overflow_mask = (np.abs(cells[first_indices[:, None], columns]) == _MAX_CELL_INDEX).any(axis=1)
    dense_mask = (counts > max(density_threshold * len(cells) * (1 + TIE_TOLERANCE), 1)) & ~overflow_mask
    if not dense_mask.any():
        return None
    keys = keys[dense_mask]
    key_strides = _encode_cells(np.eye(len(columns), dtype=np.intp))
    neighbour_indices = pd.Index(keys).get_indexer((keys[:, None] + key_strides).ravel())
    pairs = np.flatnonzero(neighbour_indices >= 0)
    adjacency = coo_array(
        (np.ones(len(pairs)), (pairs // len(key_strides), neighbour_indices[pairs])), (len(keys),) * 2
    )
    cell_labels = connected_components(adjacency, directed=False)[1].astype(np.intp)
    dense_cells = cells[first_indices[dense_mask, None], columns]
    return Subspace(columns, dense_cells, counts[dense_mask], cell_labels, len(cells))


def search_subspaces(
    cells: IntArray, candidate_columns: list[int], density_threshold: float, max_columns: int
) -> list[Subspace]:
    """Return the subspaces that have dense cells, by descending score and then dimension.

    A cell is dense only if its projections are, so the beam search extends only subspaces that have dense cells.
    """

    def rank_candidates(candidates: set[tuple[int, ...]]) -> list[Subspace]:
        subspaces = [find_dense_cells(cells, columns, density_threshold) for columns in sorted(candidates)]
        return sorted(filter(None, subspaces), key=lambda subspace: -subspace.score)

    level = all_subspaces = rank_candidates({(column,) for column in candidate_columns})
    best_columns = [subspace.columns[0] for subspace in level[:BEAM_WIDTH]]
    for size in range(2, max_columns + 1):
        extended_columns = {
            tuple(sorted({*subspace.columns, column})) for subspace in level[:BEAM_WIDTH] for column in best_columns
        }
        level = rank_candidates({columns for columns in extended_columns if len(columns) == size})
        all_subspaces = level + all_subspaces
    return sorted(all_subspaces, key=lambda subspace: -subspace.score)


def _build_grid(problem: ClusteringProblem, intervals: int) -> CliqueGrid:
    """Build the grid over each column's inliers, so that extreme values do not widen cells."""
    inliers = (select_inlier_values(problem, column) for column in range(problem.values.shape[1]))
    low, high = np.array([(values.min(), values.max()) for values in inliers]).T
    return CliqueGrid(low, high, intervals or int(np.clip(round(2 * len(problem.rows) ** (1 / 3)), 4, 30)))


def _suggest_density_threshold(n_intervals: int, n_columns: int) -> float:
    """Return half the fraction of rows per cell under a uniform distribution in two columns.

    With one column, return a quarter of the uniform fraction.
    """
    return 0.5 / n_intervals**2 if n_columns > 1 else 0.25 / n_intervals


def _build_cell_table(grid: CliqueGrid, subspace: Subspace) -> pd.DataFrame:
    """Return a table with one row for each pair of a dense cell and a subspace column."""
    n_cells, n_columns = subspace.cells.shape
    columns = np.tile(subspace.columns, n_cells)
    low = grid.low[columns] + subspace.cells.ravel() * grid.cell_width[columns]
    return pd.DataFrame(
        {
            "cell": np.arange(n_cells).repeat(n_columns),
            "column": columns,
            "low": low,
            "high": low + grid.cell_width[columns],
            "rows": subspace.row_counts.repeat(n_columns),
            "cluster": subspace.cell_labels.repeat(n_columns),
        }
    )


def fit_clique(problem: ClusteringProblem, intervals: int, density: float, max_columns: int) -> Fit:
    """Fit CLIQUE. `density` is a percentage; 0 selects `density` or `intervals` automatically."""
    require_two_rows(problem)
    grid = _build_grid(problem, intervals)
    cells = grid.compute_cell_indices(problem.values)
    varying_columns = np.flatnonzero(grid.high > grid.low).tolist() or [0]
    n_columns = min(len(varying_columns), max_columns)
    density_threshold = density / 100 or _suggest_density_threshold(grid.n_intervals, n_columns)
    sample = subsample_rows(problem.rows, MAX_SEARCH_ROWS, problem.create_rng(SAMPLE_STREAM))

    problem.report_progress("Counting rows in cells")
    sample_subspaces = search_subspaces(cells[sample], varying_columns, density_threshold, max_columns)
    full_subspaces = (
        find_dense_cells(cells[problem.rows], candidate.columns, density_threshold) for candidate in sample_subspaces
    )
    min_cell_rows = int(max(round(density_threshold * len(problem.rows), 6), 1)) + 1
    if (subspace := next(filter(None, full_subspaces), None)) is None:
        raise InputError(
            f"CLIQUE found no cluster: no cell of the grid holds {min_cell_rows:,} rows. "
            "Lower the density limit, or use fewer intervals."
        )
    if not density:
        subspace = subspace.drop_small_clusters()
    column_list = format_list(f"“{problem.features.names[column]}”" for column in subspace.columns)
    problem = problem.add_notes(
        Caution(
            f"CLIQUE grouped the rows by {column_list}, with {grid.n_intervals} intervals to a column "
            f"and at least {min_cell_rows:,} rows in a dense cell."
        )
    )
    if len(sample) < len(problem.rows):
        problem = problem.add_notes(
            f"The columns were chosen on a random sample of {len(sample):,} rows; the cells were counted on all."
        )

    labels = subspace.assign_labels(cells)
    noise = OutlierEvidence.from_rows("CLIQUE", problem.rows[labels[problem.rows] < 0])
    metric = build_robust_metric(problem)
    scaled = scale_values(metric, problem.values)[:, subspace.columns]
    tables = {DENSE_CELLS_TABLE: _build_cell_table(grid, subspace)}
    return build_fit_with_noise(problem, labels, metric, scaled, noise, tables)


METHOD = Algorithm(
    key="clique",
    title="CLIQUE",
    use_when="Use it when the groups may show in only a few of many columns, and K is unknown.",
    source="After Agrawal, Gehrke, Gunopulos & Raghavan (1998)",
    reconstruction="The source reports clusters in every set of columns. Choosing one set, "
    "and fitting the grid to each column's inliers, are ours.",
    params=(
        MethodParameter(
            "intervals",
            "Intervals per column (0 = suggested)",
            0,
            "How finely each column is cut. More sees narrower gaps, but needs more rows.",
            low=0,
            high=50,
        ),
        MethodParameter(
            "density",
            "Density limit (% of rows, 0 = suggested)",
            0.0,
            "A cell is dense when it holds more than this share of the rows. Higher splits "
            "groups and leaves more noise.",
            low=0.0,
            high=10.0,
            step=0.05,
        ),
        MethodParameter(
            "max_columns",
            "Most columns at once",
            3,
            "Groups are sought in every set of up to this many columns that looks promising.",
            low=1,
            high=5,
        ),
    ),
    controls=frozenset(),
    assumes_convex_clusters=False,
    fit=fit_clique,
)
