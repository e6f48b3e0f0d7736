"""Lesson: how often random, k-means++ and outlier-aware initialisation select an outlier."""

from functools import cache

import numpy as np

from robustkm.initialisers import INITIALISERS
from robustkm.teaching.lessons.common import OFF_AXIS_LEGEND_ENTRY, make_blobs
from robustkm.teaching.lessons.lesson import Answer, Control, Lesson, LessonState
from robustkm.teaching.lessons.picture import (
    CROSS,
    TEXT_COLOUR,
    Mark,
    Panel,
    PanelAxis,
    Picture,
    build_centres,
    build_label,
    build_points,
    build_rectangle,
)
from robustkm.utils.arrays import BoolArray, FloatArray, IntArray
from robustkm.views.palette import NEUTRAL_COLOUR, OUTLIER_COLOUR

INLIER_COUNT, TRIAL_COUNT, K = 120, 100, 3
OUTLIER_COUNTS = (2, 4, 6, 8, 10)
INITIALISER_TITLES = {"random": "Random rows", "k-means++": "k-means++", "ikm-od": "Outlier-aware"}
_CLUSTER_CENTRES = np.array([[-2.3, -1.3], [2.3, -1.3], [0.0, 2.5]])
_X_AXIS, _Y_AXIS = PanelAxis(-7, 7), PanelAxis(-10.4, 4.6)
_TRIAL_GRID_POINTS = np.array([(0.55 * (n % 25 - 12), -7.9 - 0.62 * (n // 25)) for n in range(TRIAL_COUNT)])


def generate_data(outlier_count: int, trial_index: int, seed: int = 0) -> FloatArray:
    """Return three clusters, then distant outliers on both sides. Adding an outlier moves no other row."""
    rng = np.random.default_rng([seed, 4, trial_index])
    inliers = make_blobs(_CLUSTER_CENTRES, INLIER_COUNT // K, 0.65, rng)
    angles, radii = rng.uniform([-0.2, 15], [0.2, 20], (outlier_count, 2)).T
    signs = np.where(np.arange(outlier_count) % 2, -1, 1)
    return np.vstack([inliers, (signs * radii * [np.cos(angles), np.sin(angles)]).T])


@cache
def select_initial_rows(outlier_count: int, seed: int) -> dict[str, IntArray]:
    """Return the rows that each initialiser selects, with shape (n_trials, K).

    Each trial has its own data, because the outlier-aware initialiser is deterministic.
    """
    tables = [generate_data(outlier_count, trial_index, seed) for trial_index in range(TRIAL_COUNT)]
    rng, categorical_mask = np.random.default_rng([seed, 40]), np.zeros(2, dtype=bool)

    def select_rows(key: str, values: FloatArray) -> IntArray:
        return INITIALISERS[key].initialise(values, categorical_mask, K, 1, rng)[0]

    return {key: np.array([select_rows(key, values) for values in tables]) for key in INITIALISER_TITLES}


def find_outlier_hits(outlier_count: int, seed: int = 0) -> dict[str, BoolArray]:
    """Return, for each initialiser, a mask of the trials in which it selects an outlier."""
    return {
        initialiser: selected_rows.max(axis=1) >= INLIER_COUNT
        for initialiser, selected_rows in select_initial_rows(outlier_count, seed).items()
    }


def _build_data_marks(values: FloatArray) -> list[Mark]:
    return [
        build_points("inliers", values[:INLIER_COUNT], size=3),
        build_points("outliers", values[INLIER_COUNT:], OUTLIER_COLOUR, CROSS, 3),
    ]


@cache
def _build_trial_marks(outlier_count: int, initialiser: str) -> list[Mark]:
    """Return a dot for each trial, highlighted where `initialiser` selected an outlier."""
    hits = find_outlier_hits(outlier_count)[initialiser]
    return [
        build_points("trials", _TRIAL_GRID_POINTS, np.where(hits, OUTLIER_COLOUR, NEUTRAL_COLOUR), size=3.4, opacity=1),
        build_label("trials", 0, -6.3, f"on an outlier in {hits.sum()} of {TRIAL_COUNT} tables"),
    ]


def _build_panel(initialiser: str, marks: list[Mark], note: str = "") -> Panel:
    return Panel(
        INITIALISER_TITLES[initialiser], _X_AXIS, _Y_AXIS, marks, note, height=19, equal_aspect=True, has_gutter=True
    )


def build_initial_picture() -> Picture:
    descriptions = "any three rows", "three rows, well spread", "three rows in crowded places"
    marks = _build_data_marks(generate_data(6, 0))
    panels = [
        _build_panel(initialiser, [*marks, build_label("description", 0, -7.5, description)])
        for initialiser, description in zip(INITIALISER_TITLES, descriptions, strict=True)
    ]
    return Picture.from_panels(*panels, legend=[("cross", "outlier"), OFF_AXIS_LEGEND_ENTRY])


def build_state(outliers: int, number: int) -> LessonState:
    values, hits = generate_data(outliers, number - 1), find_outlier_hits(outliers)
    highlight_bounds = _TRIAL_GRID_POINTS[number - 1, :, None] + [-0.34, 0.34]
    shared_marks = [
        *_build_data_marks(values),
        build_rectangle("selected", highlight_bounds[0], highlight_bounds[1], TEXT_COLOUR),
    ]
    panels = []
    for initialiser, selected_rows in select_initial_rows(outliers, 0).items():
        marks = [
            *shared_marks,
            *build_centres(values[selected_rows[number - 1]], 9),
            *_build_trial_marks(outliers, initialiser),
        ]
        panels.append(_build_panel(initialiser, marks, f"{hits[initialiser].mean():.0%}"))
    random_rate, kmeans_plusplus_rate, outlier_aware_rate = (f"**{hit.mean():.0%}**" for hit in hits.values())
    explanation = (
        f"Outliers are {outliers / len(values):.1%} of the rows, and a random start hits one in "
        f"{random_rate} of the tables. Greedy k-means++ favours rows far from those it has already "
        f"picked: {kmeans_plusplus_rate}. The outlier-aware start (our reconstruction of IKM-OD) also wants "
        f"close neighbours: {outlier_aware_rate}. A centre on an outlier tends to stay there."
    )
    picture = Picture.from_panels(
        *panels, legend=[("centre", "starting centre"), ("cross", "outlier"), OFF_AXIS_LEGEND_ENTRY]
    )
    return LessonState(picture, explanation)


LESSON = Lesson(
    key="starts",
    title="Where to start",
    question="6 rows in 126 are outliers. Which way of picking three starts most often hits one?",
    answers=(
        Answer("Random rows", "Outliers are rare, so blind luck seldom finds one."),
        Answer("k-means++", "It looks for far rows, and outliers are the farthest.", right=True),
        Answer("All about the same", "They differ a great deal: count the red dots."),
    ),
    claim="k-means++ seeks outliers out.",
    controls=(
        Control("outliers", "Outliers", {n: str(n) for n in OUTLIER_COUNTS}, 6, 6, True),
        Control("number", "Table on show", {n: str(n) for n in range(1, TRIAL_COUNT + 1)}, 1, 1, True),
    ),
    build_initial_picture=build_initial_picture,
    build_state=build_state,
    method_note="This lesson runs the three starts alone. The paper's method uses the third.",
)
