"""A board and the results of both methods on it, as JSON data for the browser."""

from dataclasses import asdict

import numpy as np

from robustkm.algorithms import ALGORITHMS
from robustkm.errors import InputError
from robustkm.fit import Fit
from robustkm.teaching.playground.board import HEIGHT, MAX_CLUSTERS, MAX_POINTS, PRESETS, WIDTH, Board
from robustkm.teaching.playground.displacement import CentreDisplacement, compute_displacement
from robustkm.utils.quantiles import compute_boxplot_statistics
from robustkm.utils.text import format_count, format_list
from robustkm.views.palette import NEUTRAL_COLOUR, OUTLIER_COLOUR, PALETTE


def build_playground_scene(board: Board, algorithm: str) -> dict[str, object]:
    """Return the results of plain K-Means and of the robust `algorithm` on `board`."""
    try:
        sides, error_message = [_build_side(board, key) for key in ("kmeans", algorithm)], ""
    except InputError:
        sides, error_message = [], "There are more groups than separate points. Undo, or use fewer."
    return {
        "board": asdict(board),
        "sides": sides,
        "error": error_message,
        "titles": [ALGORITHMS[key].title for key in ("kmeans", algorithm)],
        "presets": [
            {
                "title": preset.title,
                "hint": preset.hint,
                "highlightedStart": preset.highlighted_start,
                "board": asdict(preset.board),
            }
            for preset in PRESETS.values()
        ],
        "limits": {"size": (WIDTH, HEIGHT), "points": MAX_POINTS, "clusters": MAX_CLUSTERS},
        "colours": PALETTE[:MAX_CLUSTERS],
        "outlierColour": OUTLIER_COLOUR,
        "neutralColour": NEUTRAL_COLOUR,
    }


def _build_side(board: Board, algorithm: str) -> dict[str, object]:
    displacement = compute_displacement(board, algorithm)
    fit = displacement.fit
    return {
        "labels": fit.labels.tolist(),
        "outliers": np.flatnonzero(fit.outlier_mask).tolist(),
        "cellwiseOutliers": np.unique(fit.cellwise_outliers.rows).tolist() if fit.cellwise_outliers else [],
        "reassignedPoints": displacement.reassigned_points.tolist(),
        "centres": fit.centres.tolist(),
        "baselineCentres": displacement.baseline_centres.tolist(),
        "displacements": displacement.distances.tolist(),
        "boxes": [_build_boxplots(board, fit, cluster) for cluster in range(fit.k)],
        "caption": describe_displacement(displacement),
    }


def _build_boxplots(board: Board, fit: Fit, cluster: int) -> list[dict[str, object]]:
    """Return the x and y boxplots of `cluster`, with the fences that the method used, if any."""
    members = np.setdiff1d(np.flatnonzero(fit.labels == cluster), fit.dropped_rows)
    boxes: list[dict[str, object]] = []
    for axis, values in enumerate(np.array(board.points)[members].T if len(members) else ()):
        index = cluster, axis
        fences = (fit.fences.low[index], fit.fences.high[index]) if fit.fences else None
        box = compute_boxplot_statistics(values, fences=fences)
        boxes.append(
            {
                "positions": (box.low_whisker, box.q1, box.median, box.q3, box.high_whisker),
                # JSON has no infinity, and fences outside the board are not drawn.
                "fences": fences and np.clip(fences, -WIDTH, 2 * WIDTH).tolist(),
            }
        )
    return boxes


def describe_displacement(displacement: CentreDisplacement) -> str:
    fit = displacement.fit
    outlier_count = int(fit.outlier_mask.sum())
    cellwise_outlier_count = fit.cellwise_outlier_count
    findings = [f"{format_count(outlier_count, 'outlier')} found"] if outlier_count else []
    findings += [f"{format_count(cellwise_outlier_count, 'value')} set aside"] if cellwise_outlier_count else []
    summary = f"{format_list(findings)}." if findings else "Every point counts."
    if not len(displacement.reassigned_points):
        return f"{summary} No point pushed into another group."
    return f"{summary} {format_count(len(displacement.reassigned_points), 'point')} pushed into another group."
