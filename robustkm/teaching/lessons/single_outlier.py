"""Lesson: one outlier moves the mean, but not the median or the trimmed mean."""

from dataclasses import dataclass

import numpy as np

from robustkm.teaching.lessons.common import fit_lesson_clusters, get_row_markers
from robustkm.teaching.lessons.lesson import Answer, Control, Lesson, LessonState
from robustkm.teaching.lessons.picture import (
    DOT,
    TEXT_COLOUR,
    Align,
    Mark,
    Panel,
    PanelAxis,
    Picture,
    build_centre,
    build_label,
    build_line,
    build_points,
)
from robustkm.utils.arrays import FloatArray
from robustkm.utils.quantiles import compute_boxplot_statistics
from robustkm.views.palette import ACCENT_COLOUR, NEUTRAL_COLOUR, OUTLIER_COLOUR, get_palette_colour

INLIER_COUNT = 100
EXTRA_VALUES = (1, 2, 5, 10, 20, 50, 100, 200, 300, 400, 500, 750, 1000)
_X_AXIS = PanelAxis(0, 11.5, "Value", range(12))
_LANES = {
    "Mean": (2.3, get_palette_colour(1)),
    "Median": (1.3, get_palette_colour(2)),
    "Trimmed mean": (0.3, ACCENT_COLOUR),
}
_Y_AXIS = PanelAxis(0, 4.6)
_STRIP_Y = 3.75  # where the values are drawn


@dataclass(frozen=True)
class LocationEstimates:
    mean: float
    median: float
    trimmed_mean: float
    last_marker: int  # how the robust method classified the last value

    @property
    def lane_values(self) -> tuple[float, float, float]:
        return self.mean, self.median, self.trimmed_mean


def generate_inliers(seed: int = 0) -> FloatArray:
    return np.random.default_rng([seed, 1]).random(INLIER_COUNT)


def estimate_location(values: FloatArray, algorithm: str = "robust") -> LocationEstimates:
    """Return the mean, median and trimmed mean of `values`. Both means come from fits with K = 1."""
    plain, robust = (fit_lesson_clusters(values, k=1, algorithm=key) for key in ("kmeans", algorithm))
    trimmed = float(robust.centres[0, 0])
    return LocationEstimates(
        float(plain.centres[0, 0]), compute_boxplot_statistics(values).median, trimmed, get_row_markers(robust)[-1]
    )


def _build_picture(
    x: PanelAxis, before: LocationEstimates, after: LocationEstimates, extra_marks: list[Mark]
) -> Picture:
    jitter = np.random.default_rng(0).uniform(-0.4, 0.4, INLIER_COUNT) + _STRIP_Y
    marks = [
        build_points("inliers", np.column_stack([generate_inliers(), jitter]), get_palette_colour(0)),
        build_label("inliers", 0, _STRIP_Y + 0.4, f"{INLIER_COUNT} values", TEXT_COLOUR, "left", 1.1, (0, 0.9)),
        *extra_marks,
    ]
    moves = zip(_LANES.items(), before.lane_values, after.lane_values, strict=True)
    for (name, (height, mark_colour)), start, end in moves:
        label_fits_beside = end < x.high / 4  # farther right, the label would not fit on a phone
        align: Align = "left" if label_fits_beside else "center"
        shift = (1.3, 0) if label_fits_beside else (0, 1.55)
        marks += [
            build_line(name, (start, end), (height, height), mark_colour, 7),
            build_points(f"{name} before", np.array([[start, height]]), NEUTRAL_COLOUR, size=6, opacity=1),
            build_centre(name, end, height, mark_colour),
            build_label(name, end, height, f"{name}: {end:.2f}", TEXT_COLOUR, align, 1.2, shift),
        ]
    return Picture.from_panels(Panel("Where is the middle?", x, _Y_AXIS, marks, height=21))


def build_initial_picture() -> Picture:
    before = estimate_location(generate_inliers())
    # The full axis would reveal how far the mean moves.
    return _build_picture(PanelAxis(0, 1.2, "Value", (0, 0.25, 0.5, 0.75, 1)), before, before, [])


def build_state(extra: int) -> LessonState:
    values = generate_inliers()
    before, after = estimate_location(values), estimate_location(np.append(values, extra))
    mark_colour = get_palette_colour(0) if after.last_marker == DOT else OUTLIER_COLOUR
    off_axis = extra > _X_AXIS.high
    text = f"one more: {extra:,}" + (", off the chart" if off_axis else "")
    label_shift = (-1.2, 0) if extra > 6 else (0.9, 0)
    marks = [
        build_points("extra", np.array([[extra, _STRIP_Y]]), mark_colour, after.last_marker, size=6, opacity=1),
        build_label("extra", extra, _STRIP_Y, text, mark_colour, "right" if extra > 6 else "left", shift=label_shift),
    ]
    treatment_text = "keeps it, as it is inside the fences" if after.last_marker == DOT else "leaves it out"
    explanation = (
        f"Each of the {INLIER_COUNT + 1} values has an equal say in the mean, so adding {extra:,} moves "
        f"it by **{after.mean - before.mean:.3f}**. The median only counts how many lie on each "
        f"side, and moves by **{abs(after.median - before.median):.3f}**. The trimmed mean of "
        f"Robust K-Means {treatment_text}, and moves by **{abs(after.trimmed_mean - before.trimmed_mean):.3f}**. "
        "Every centre in plain K-Means is a mean."
    )
    return LessonState(_build_picture(_X_AXIS, before, after, marks), explanation)


LESSON = Lesson(
    key="mean",
    title="One value out of line",
    question="100 values lie between 0 and 1. We add one value of 1,000. Where is the mean now?",
    answers=(
        Answer("About 0.5", "That is the median. The mean feels how far away the value is."),
        Answer("About 1", "Further: it leaves all 100 values far behind."),
        Answer("About 10", "1,000 shared among 101 values is about 10 each.", right=True),
        Answer("About 500", "That is halfway, but the new value has only one vote in 101."),
    ),
    claim="One point can drag a mean anywhere.",
    controls=(Control("extra", "The extra value", {v: f"{v:,}" for v in EXTRA_VALUES}, 1000, 1000, True),),
    build_initial_picture=build_initial_picture,
    build_state=build_state,
    method_note="This lesson runs Robust K-Means on one group. The paper's method agrees with it here.",
)
