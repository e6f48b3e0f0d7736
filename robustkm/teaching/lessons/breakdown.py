"""Lesson: 2% of distant outliers capture a centre of plain K-Means, so two true clusters merge."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from robustkm.engine.postprocessing import permute_clusters
from robustkm.fit import Fit
from robustkm.teaching.lessons.common import OFF_AXIS_LEGEND_ENTRY, fit_lesson_clusters, get_label_colours, make_blobs
from robustkm.teaching.lessons.lesson import Answer, Control, Lesson, LessonState
from robustkm.teaching.lessons.picture import (
    CROSS,
    DOT,
    Mark,
    Panel,
    PanelAxis,
    Picture,
    build_centres,
    build_label,
    build_line,
    build_points,
)
from robustkm.utils.arrays import FloatArray
from robustkm.views.palette import ACCENT_COLOUR, NEUTRAL_COLOUR, OUTLIER_COLOUR, get_palette_colour

CLUSTER_SIZE, OUTLIER_COUNT, SEED = 1000, 60, 0
INLIER_COUNT = 3 * CLUSTER_SIZE
DISTANCES = (5, 10, 15, 20, 25, 30, 40, 50)
METHODS = {"robust": "Robust K-Means", "adaptive-tukey": "Adaptive Tukey"}
_CLUSTER_CENTRES = np.array([[-6.0, 0.0], [0.0, -6.5], [6.5, 0.0]])
_X_AXIS, _Y_AXIS = PanelAxis(-10.5, 11), PanelAxis(-10.5, 10.5)
_PLAIN_COLOUR = get_palette_colour(7)
_QUESTION_DISTANCE = 40


@dataclass(frozen=True, eq=False)
class BreakdownResult:
    fit: Fit  # numbered by the best-matching true cluster
    error: float  # mean distance from a true cluster's mean to the nearest centre
    occupied_cluster_count: int  # distinct majority labels of the three true clusters

    @property
    def has_captured_centre(self) -> bool:
        """Whether some cluster contains only outliers."""
        return bool(set(self.fit.labels[INLIER_COUNT:]) - set(self.fit.labels[:INLIER_COUNT]))


def generate_data(distance: float, seed: int = SEED) -> FloatArray:
    rng = np.random.default_rng([seed, 2])
    inliers = make_blobs(_CLUSTER_CENTRES, CLUSTER_SIZE, 1.0, rng)
    return np.vstack([inliers, rng.normal([3, distance], [2.5, 1.2], (OUTLIER_COUNT, 2))])


@cache
def evaluate_algorithm(distance: float, algorithm: str, seed: int) -> BreakdownResult:
    """Fit `algorithm` with the outliers at `distance`, and compare it with the true clusters."""
    values = generate_data(distance, seed)
    fit = fit_lesson_clusters(values, algorithm=algorithm, seed=seed)
    distances = cdist(values[:INLIER_COUNT].reshape(3, CLUSTER_SIZE, 2).mean(axis=1), fit.centres)
    fit = permute_clusters(fit, linear_sum_assignment(distances)[1])
    majority_labels = {
        np.bincount(cluster_labels).argmax() for cluster_labels in fit.labels[:INLIER_COUNT].reshape(3, -1)
    }
    return BreakdownResult(fit, float(distances.min(axis=1).mean()), len(majority_labels))


def _build_outlier_label(distance: float) -> Mark:
    return build_label("outliers", -3.5, distance, f"{OUTLIER_COUNT} outliers", align="right")


@cache
def _build_cluster_panel(title: str, distance: float, result: BreakdownResult) -> Panel:
    values, fit = generate_data(distance), result.fit
    colours = np.where(fit.outlier_mask, OUTLIER_COLOUR, get_label_colours(fit.labels))
    markers = np.where(fit.outlier_mask, CROSS, DOT)
    marks = [
        build_points("inliers", values[:INLIER_COUNT], colours[:INLIER_COUNT], markers[:INLIER_COUNT], 1.6, 0.45),
        build_points("outliers", values[INLIER_COUNT:], colours[INLIER_COUNT:], markers[INLIER_COUNT:], 2.4),
        *build_centres(fit.centres),
        _build_outlier_label(distance),
    ]
    if result.occupied_cluster_count < 3:
        x, y = 2.3 * fit.centres[np.bincount(fit.labels).argmax()]
        marks.append(build_label("merged", x, y, "merged", size=1.15))
    return Panel(title, _X_AXIS, _Y_AXIS, marks, height=17, equal_aspect=True, has_gutter=True)


def _build_error_panel(distance: int, errors: dict[tuple[str, str], list[float]]) -> Panel:
    marks: list[Mark] = [build_line("now", (distance, distance), (0, 4), NEUTRAL_COLOUR, 1.5, dashed=True)]
    for (name, line_colour), curve in errors.items():
        current_point = np.array([[distance, curve[DISTANCES.index(distance)]]])
        marks += [
            build_line(line_colour, DISTANCES, curve, line_colour, 3.5),
            build_points(line_colour, current_point, line_colour, size=7, opacity=1),
            build_label(line_colour, DISTANCES[-1], curve[-1], name, line_colour, "right", shift=(-0.4, 1.1)),
        ]
    x = PanelAxis(0, 52, "Distance of the outliers", range(0, 51, 10))
    return Panel("Error of the centres", x, PanelAxis(0, 4, "", range(5)), marks)


def build_initial_picture() -> Picture:
    near_distance, values = DISTANCES[0], generate_data(_QUESTION_DISTANCE)
    marks = [
        build_points("inliers", values[:INLIER_COUNT], size=1.6, opacity=0.45),
        build_points("outliers", values[INLIER_COUNT:], size=2.4),
        _build_outlier_label(_QUESTION_DISTANCE),
        build_label("unknown", 0, 2, "?", size=3),
    ]
    return Picture.from_panels(
        _build_cluster_panel(
            f"Plain K-Means, outliers at distance {near_distance}",
            near_distance,
            evaluate_algorithm(near_distance, "kmeans", SEED),
        ),
        Panel(
            f"Outliers at distance {_QUESTION_DISTANCE}",
            _X_AXIS,
            _Y_AXIS,
            marks,
            height=17,
            equal_aspect=True,
            has_gutter=True,
        ),
        legend=[("centre", "centre"), OFF_AXIS_LEGEND_ENTRY],
    )


def build_state(distance: int, algorithm: str) -> LessonState:
    name = METHODS[algorithm]
    plain, robust = evaluate_algorithm(distance, "kmeans", SEED), evaluate_algorithm(distance, algorithm, SEED)
    errors = {
        ("Plain", _PLAIN_COLOUR): [
            evaluate_algorithm(outlier_distance, "kmeans", SEED).error for outlier_distance in DISTANCES
        ],
        (name.removesuffix(" K-Means"), ACCENT_COLOUR): [
            evaluate_algorithm(outlier_distance, algorithm, SEED).error for outlier_distance in DISTANCES
        ],
    }
    if plain.has_captured_centre:
        plain_text = "plain K-Means gives the outliers a centre, so two real groups share one"
    else:
        plain_text = "plain K-Means still finds the groups, with a tug on its centres"
    flagged_count = int(robust.fit.outlier_mask[INLIER_COUNT:].sum())
    explanation = (
        "Distances are squared, so a row ten times as far counts a hundred times as much. At "
        f"distance {distance}, {plain_text}. Its error, the average gap from a real group's mean to "
        f"the nearest centre, is **{plain.error:.2f}**. {name} flags {flagged_count} of the "
        f"{OUTLIER_COUNT}, and its error is **{robust.error:.2f}**."
    )
    picture = Picture.from_panels(
        _build_cluster_panel("Plain K-Means", distance, plain),
        _build_cluster_panel(name, distance, robust),
        _build_error_panel(distance, errors),
        legend=[("centre", "centre"), ("cross", "outlier row"), OFF_AXIS_LEGEND_ENTRY],
    )
    return LessonState(picture, explanation)


LESSON = Lesson(
    key="two-percent",
    title="Sixty among three thousand",
    question="Three groups of 1,000 rows, K = 3, and 60 outliers. What happens when they move far away?",
    answers=(
        Answer("Next to nothing", "They are few, but their distances are squared."),
        Answer("A centre drifts", "That is only the beginning. Further out, something breaks."),
        Answer("Two groups merge", "The outliers take one of the three centres.", right=True),
    ),
    claim="Two percent is enough to break K-Means.",
    controls=(
        Control(
            "distance",
            "Outliers' distance",
            {d: str(d) for d in DISTANCES},
            _QUESTION_DISTANCE,
            _QUESTION_DISTANCE,
            True,
        ),
        Control("algorithm", "Robust method", METHODS, "robust", "robust"),
    ),
    build_initial_picture=build_initial_picture,
    build_state=build_state,
    method_note="Robust K-Means is our default, and Adaptive Tukey our reconstruction of the paper.",
)
