"""Fits, markers and synthetic clusters that several lessons use."""

from dataclasses import replace
from typing import Any

import numpy as np

from robustkm.algorithms import fit_clusters
from robustkm.features import Features
from robustkm.fit import Fit
from robustkm.settings import MethodSettings
from robustkm.teaching.lessons.picture import CROSS, DIAMOND, DOT, LegendEntry, Mark, build_points
from robustkm.utils.arrays import FloatArray, IntArray
from robustkm.views.palette import OUTLIER_COLOUR, get_palette_colour

OUTLIER_LEGEND: tuple[LegendEntry, ...] = (("diamond", "value past a fence"), ("cross", "outlier row"))
OFF_AXIS_LEGEND_ENTRY: LegendEntry = ("off-axis", "far away, pinned to the edge")


def fit_lesson_clusters(values: FloatArray, **settings: Any) -> Fit:
    """Cluster a vector or matrix. The defaults are K = 3, spherical clusters and no scaling."""
    features = Features.from_array(values.reshape(len(values), -1))
    return fit_clusters(features, replace(MethodSettings(k=3, shapes="round", scale=None), **settings))


def detect_outliers(values: FloatArray, detector: str) -> Fit:
    """Run `detector` on `values` as a single cluster, without the prefilter."""
    return fit_lesson_clusters(values, k=1, outlier=detector, screen=False, n_init=1)


def get_row_markers(fit: Fit) -> IntArray:
    """Return each row's marker: `DOT`, `DIAMOND` (cellwise outlier) or `CROSS` (outlier row)."""
    markers = np.full(len(fit.labels), DOT)
    if fit.cellwise_outliers:
        markers[fit.cellwise_outliers.rows] = DIAMOND
    markers[fit.outlier_mask] = CROSS
    return markers


def build_flagged_points(points: FloatArray, markers: IntArray, size: float = 3.5) -> Mark:
    return build_points("rows", points, np.where(markers == DOT, get_palette_colour(0), OUTLIER_COLOUR), markers, size)


def get_label_colours(labels: IntArray) -> np.ndarray:
    return np.array([get_palette_colour(cluster_index) for cluster_index in range(labels.max() + 1)])[labels]


def make_blobs(centres: FloatArray, size: int, spread: float, rng: np.random.Generator) -> FloatArray:
    """Return `size` Gaussian rows around each of `centres`, ordered by cluster."""
    return rng.normal(centres.repeat(size, axis=0), spread)
