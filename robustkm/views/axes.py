"""Axes, ticks and 2-D projection planes for scatter plots."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from robustkm.analysis.run import Run
from robustkm.features import Column, LogTransform
from robustkm.utils.arrays import FloatArray, IntArray
from robustkm.views.formatting import format_feature_value
from robustkm.views.plot_sample import compute_axis_range_mask

_AXIS_MARGIN_FRACTION = 0.08
_MAX_SAMPLE_ROWS = 10_000


@dataclass(frozen=True)
class PlotAxis:
    """A fixed range in feature matrix units, with ticks labelled in original units."""

    title: str
    low: float
    high: float
    ticks: tuple[tuple[float, str], ...] = ()
    jitter: float = 0.0  # maximum random offset, for points that would otherwise coincide

    def clip_positions(self, positions: FloatArray) -> FloatArray:
        """Clip `positions` to the range of the axis."""
        return np.clip(positions, self.low, self.high)


@dataclass(frozen=True)
class PlotPlane:
    """Two axes and the projection of the feature matrix onto them."""

    x: PlotAxis
    y: PlotAxis
    project: Callable[[FloatArray], FloatArray]  # (n_samples, n_features) to (n_samples, 2)
    columns: tuple[int, ...] = ()  # the columns on the axes; empty if the axes are linear combinations
    note: str = ""
    title_columns: tuple[int, ...] = ()  # the columns named in the titles of linear-combination axes

    def compute_positions(self, values: FloatArray, rows: IntArray) -> FloatArray:
        """Return the jittered, unclipped positions of `values[rows]`, of shape (len(rows), 2)."""
        noise = np.random.default_rng(0).uniform(-1, 1, (min(len(values), 9973), 2))
        return self.project(values[rows]) + noise[rows % 9973] * (self.x.jitter, self.y.jitter)

    def clip_positions(self, positions: FloatArray) -> FloatArray:
        """Clip `positions`, of shape (n_samples, 2), to the ranges of both axes."""
        return np.column_stack([self.x.clip_positions(positions[:, 0]), self.y.clip_positions(positions[:, 1])])


def build_strip_plane(run: Run, column_index: int, note: str = "") -> PlotPlane:
    """Return a strip plot plane: `column_index` on the x axis and jitter on the y axis."""
    x_axis, y_axis = build_column_axis(run, column_index), PlotAxis("", -1.3, 1.3, jitter=1.0)
    return PlotPlane(x_axis, y_axis, lambda matrix: matrix[:, [column_index]] * (1.0, 0.0), (column_index,), note)


def build_column_plane(run: Run, columns: tuple[str, str]) -> PlotPlane:
    """Return the plane of two named `columns`, or a strip plot plane if there is one feature."""
    names = run.features.names
    if len(names) == 1:
        note = "With one column, rows are spread up and down only to keep them apart."
        return build_strip_plane(run, 0, note)
    x, y = (names.index(name) for name in columns)
    return PlotPlane(build_column_axis(run, x), build_column_axis(run, y), lambda matrix: matrix[:, [x, y]], (x, y))


def select_separating_columns(run: Run) -> tuple[str, str]:
    """Return the column that best separates the clusters and the one that adds most to it."""
    names, rows = run.features.names, run.features.sample_rows(_MAX_SAMPLE_ROWS, compute_axis_range_mask(run))
    if len(names) <= 2:
        return names[0], names[-1]
    values = run.features.values[rows]
    std = values.std(axis=0)
    scaled = (values - values.mean(axis=0)) / np.where(std > 0, std, 1)
    membership_mask = run.fit.labels[rows] == np.arange(run.fit.k)[:, None]
    sizes = np.maximum(membership_mask.sum(axis=1), 1)[:, None]
    between_cluster = (membership_mask @ scaled) / np.sqrt(sizes * len(rows))
    between_cluster[:, run.features.categorical] *= 0.1
    first = int((between_cluster**2).sum(axis=0).argmax())
    direction = between_cluster[:, first] / (np.linalg.norm(between_cluster[:, first]) or 1)
    gain = (between_cluster**2).sum(axis=0) - 0.9 * (direction @ between_cluster) ** 2
    gain[first] = -1
    return names[first], names[int(gain.argmax())]


def build_column_axis(run: Run, column_index: int) -> PlotAxis:
    """Return the axis of a feature column. Distant rows do not affect its range."""
    column, values = run.features.columns[column_index], run.features.values[:, column_index]
    title = run.get_column_label(column.name)
    if column.categories is not None:
        category_count = len(column.categories)
        ticks = tuple(enumerate(column.categories))[:: 1 + category_count // 13]
        return PlotAxis(title, -0.5, category_count - 0.5, ticks, jitter=0.3)
    low, high = compute_axis_range(values[compute_axis_range_mask(run)])
    return PlotAxis(
        f"{title} (log scale)" if column.log_transform else title, low, high, compute_ticks(column, low, high)
    )


def compute_ticks(column: Column, low: float, high: float) -> tuple[tuple[float, str], ...]:
    """Return (position, label) of the round values between `low` and `high`.

    The limits and positions are in feature matrix units, and the labels in original units.
    """
    if column.format.kind == "yes-no":
        positions = np.arange(2.0)
    elif column.log_transform:
        positions = column.log_transform.transform(_compute_log_ticks(column.log_transform, low, high))
    else:
        is_duration = column.format.kind == "duration"
        unit = next((unit for unit in (3600, 60) if is_duration and high - low > 4 * unit), 1)
        positions = unit * _compute_linear_ticks(low / unit, high / unit)
    return tuple((position, format_feature_value(column, position, 10)) for position in positions.tolist())


def _compute_linear_ticks(low: float, high: float) -> FloatArray:
    raw_step = (high - low) / 8
    power = 10 ** np.floor(np.log10(raw_step))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= 0.99 * raw_step)
    return np.arange(np.ceil(low / step), np.floor(high / step) + 1) * step


def _compute_log_ticks(log: LogTransform, low: float, high: float) -> FloatArray:
    """Return ticks in original units (1, 3, 10, 30 or 1, 10, 100) on both sides of zero."""
    original_low, original_high = log.inverse_transform(np.array([low, high]))
    if high - low < 1:
        return _compute_linear_ticks(original_low, original_high)
    max_exponent = np.log10(max(-original_low, original_high))
    min_exponent = np.floor(np.log10(log.shift) if log.shift else max(low, np.log10(log.floor or 1e-300)))
    powers = 10.0 ** np.arange(min_exponent, np.ceil(max_exponent) + 1)
    ticks = np.outer(powers, (1, 3) if high - low < 3 else (1,)).ravel()
    ticks = ticks[(ticks >= max(log.shift, log.floor, original_low)) & (ticks <= max(-original_low, original_high))]
    ticks = ticks[:: 1 + len(ticks) // 8]
    ticks = np.concatenate([-ticks[::-1], [0], ticks])
    return ticks[(ticks >= original_low) & (ticks <= original_high)]


def compute_axis_range(positions: FloatArray) -> tuple[float, float]:
    """Return axis limits that contain `positions`, with a margin."""
    low, high = float(positions.min()), float(positions.max())
    margin = _AXIS_MARGIN_FRACTION * (high - low or abs(high) or 1.0)
    return low - margin, high + margin
