"""How far a board's outliers and edits displace the centres of one method."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from robustkm.algorithms import fit_clusters
from robustkm.features import Features
from robustkm.fit import Fit
from robustkm.settings import Settings
from robustkm.teaching.numbering import renumber_by_initial_centres
from robustkm.teaching.playground.board import PRESETS, Board, Point
from robustkm.utils.arrays import FloatArray, IntArray


@dataclass(frozen=True, eq=False)
class CentreDisplacement:
    """A fit compared with a baseline: the same method and initial centres on the preset's inliers."""

    fit: Fit  # numbered by initial centre
    baseline_centres: FloatArray
    reassigned_points: IntArray  # inliers that were not dragged but changed cluster

    @property
    def distances(self) -> FloatArray:
        return np.linalg.norm(self.fit.centres - self.baseline_centres, axis=1)


def compute_displacement(board: Board, algorithm: str) -> CentreDisplacement:
    """Fit `algorithm` to `board` and to its preset's inliers, and compare the two."""
    preset = PRESETS[board.preset]
    inliers, fit = preset.inliers, _fit_board(board.points, board.starts, algorithm)
    baseline = (_fit_preset if board.starts == preset.starts else _fit_board)(inliers, board.starts, algorithm)
    unmoved_mask = (np.array(board.points[: len(inliers)]) == inliers).all(axis=1)
    reassigned_mask = unmoved_mask & (fit.labels[: len(inliers)] != baseline.labels)
    return CentreDisplacement(fit, baseline.centres, np.flatnonzero(reassigned_mask))


def _fit_board(points: tuple[Point, ...], starts: tuple[Point, ...], algorithm: str) -> Fit:
    # No scaling, weights or covariances, so that distances are those seen on the board.
    settings = Settings(
        k=len(starts),
        algorithm=algorithm,
        init="centres",
        start_centres=starts,
        scale=None,
        column_weighting="equal",
        shapes="round",
    )
    fit = fit_clusters(Features.from_array(np.array(points), ["Across", "Up"]), settings)
    return renumber_by_initial_centres(fit, np.array(starts))


_fit_preset = cache(_fit_board)  # called only with a preset's points, never with a user's
