"""The axes that both sides of the player share, and conversion to their coordinates."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from robustkm.features import Column
from robustkm.utils.arrays import FloatArray, IntArray
from robustkm.views.axes import PlotAxis, PlotPlane
from robustkm.views.formatting import format_feature_value

type JsonObject = dict[str, Any]


def normalise_positions(axis: PlotAxis, positions: FloatArray) -> list[float]:
    """Return `positions` as fractions of the range of `axis`, rounded to drawing precision."""
    return np.clip((positions - axis.low) / (axis.high - axis.low), -1e6, 1e6).round(4).tolist()


@dataclass(frozen=True)
class PlayerViewport:
    """The plotted rows, the scatter plot's plane and the box plots' axis."""

    columns: tuple[Column, ...]
    plotted_rows: IntArray  # indices into the feature matrix
    plane: PlotPlane
    box_column: int | None
    box_axis: PlotAxis | None

    @property
    def tooltip_columns(self) -> list[int]:
        """The indices of the columns whose values a tooltip shows."""
        box_columns = () if self.box_column is None else (self.box_column,)
        return list(dict.fromkeys((*self.plane.columns, *self.plane.title_columns, *box_columns)))

    def serialise_centres(self, centres: FloatArray) -> list[JsonObject]:
        """Return each centre's normalised position on the three axes and its tooltip values."""
        xs, ys = self._project_and_normalise(centres)
        box_positions: list[float] | list[None] = [None] * len(centres)
        if self.box_axis and self.box_column is not None:
            box_positions = normalise_positions(self.box_axis, centres[:, self.box_column])
        values = [
            [format_feature_value(self.columns[j], centre[j]) for j in self.tooltip_columns] for centre in centres
        ]
        return [
            {"x": x, "y": y, "box": box, "values": texts}
            for x, y, box, texts in zip(xs, ys, box_positions, values, strict=True)
        ]

    def project_ellipsoids(self, means: FloatArray, matrices: FloatArray, columns: IntArray) -> list[list[float]]:
        """Project the ellipsoids (v - mean)' inv(matrix) (v - mean) = 1 onto the plane.

        `means` has shape (n_ellipsoids, d) and `matrices` (n_ellipsoids, d, d), over the d `columns`. Each ellipse is
        [x, y, a, b, c] in normalised coordinates: the unit circle transformed by [[a, b], [b, c]] and centred on (x,
        y). The result is empty if the plane uses a column that is not in `columns`.
        """
        plane, n_features = self.plane, len(self.columns)
        if not set(plane.columns or range(n_features)) <= set(columns.tolist()):
            return []
        points = np.zeros((len(means), n_features))
        points[:, columns] = means
        # The projection is linear in numeric columns, so finite differences give its Jacobian.
        step_sizes = np.sqrt(matrices.diagonal(axis1=1, axis2=2).max(axis=0))
        offset_points = points[0] + np.eye(n_features)[columns] * step_sizes[:, None]
        spans = np.array([axis.high - axis.low for axis in (plane.x, plane.y)])
        jacobian = (plane.project(offset_points) - plane.project(points[:1])) / step_sizes[:, None] / spans
        projected = jacobian.T @ matrices @ jacobian
        projected[:, 1, 1] += (1.2 * plane.y.jitter / spans[1]) ** 2  # a strip plot has no y variance of its own
        eigenvalues, eigenvectors = np.linalg.eigh(projected)
        matrix_roots = eigenvectors * np.sqrt(eigenvalues.clip(0))[:, None] @ eigenvectors.transpose(0, 2, 1)
        coefficients = matrix_roots.reshape(-1, 4)[:, [0, 1, 3]].round(4)
        return np.column_stack([*self._project_and_normalise(points), coefficients]).tolist()

    def _project_and_normalise(self, values: FloatArray) -> tuple[list[float], list[float]]:
        positions = self.plane.project(values)
        return normalise_positions(self.plane.x, positions[:, 0]), normalise_positions(self.plane.y, positions[:, 1])
