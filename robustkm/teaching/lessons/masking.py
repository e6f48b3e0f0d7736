"""Lesson: where boxplot, z-score and LOF disagree, and how outliers mask one another."""

from dataclasses import dataclass

import numpy as np

from robustkm.detectors import DETECTORS
from robustkm.fit import Fit
from robustkm.teaching.lessons.common import OUTLIER_LEGEND, build_flagged_points, detect_outliers, get_row_markers
from robustkm.teaching.lessons.lesson import Answer, Control, Lesson, LessonState
from robustkm.teaching.lessons.picture import (
    DOT,
    TEXT_COLOUR,
    Panel,
    PanelAxis,
    Picture,
    build_label,
    build_line,
    build_rectangle,
)
from robustkm.utils.arrays import FloatArray
from robustkm.views.palette import NEUTRAL_COLOUR

INLIER_COUNT = 100
OFF_DIAGONAL_ROW = INLIER_COUNT  # typical in each column, but not in their combination
OUTLIER_COUNTS = range(1, 41)
DISTANCES = {9: "Far", 13: "Farther"}
DETECTOR_TITLES = {"boxplot": "Boxplot", "zscore": "Z-score", "lof": "LOF"}
_X_AXIS, _Y_AXIS = PanelAxis(-5, 15), PanelAxis(-4.2, 4.2)
_NEIGHBOURS = DETECTORS["lof"].resolve_options({})["neighbours"]


@dataclass(frozen=True, eq=False)
class MaskingDetection:
    fit: Fit
    detected_count: int  # of the distant outliers
    detects_off_diagonal_row: bool


def generate_data(count: int, distance: float, seed: int = 0) -> FloatArray:
    """Return inliers along the diagonal, one off-diagonal row, then `count` distant outliers."""
    rng = np.random.default_rng([seed, 5])
    diagonal_positions = rng.uniform(-2, 2, (INLIER_COUNT, 1))
    inliers = diagonal_positions + rng.normal(0, 0.25, (INLIER_COUNT, 2))
    return np.vstack([inliers, [1.9, -1.9], rng.normal([distance, 0], [0.5, 0.55], (count, 2))])


def run_detectors(values: FloatArray) -> dict[str, MaskingDetection]:
    detections = {}
    for key in DETECTOR_TITLES:
        flagged = get_row_markers(fit := detect_outliers(values, key)) != DOT
        detections[key] = MaskingDetection(
            fit, int(flagged[OFF_DIAGONAL_ROW + 1 :].sum()), bool(flagged[OFF_DIAGONAL_ROW])
        )
    return detections


def _build_picture(values: FloatArray, detections: dict[str, MaskingDetection]) -> Picture:
    panels = []
    for key, detection in detections.items():
        marks = []
        if fences := detection.fit.fences:
            (left, bottom), (right, top) = fences.low[0], fences.high[0]
            outline = (left, right, right, left, left), (bottom, bottom, top, top, bottom)
            marks += [
                build_rectangle("inside", (left, right), (bottom, top), NEUTRAL_COLOUR, 0.13),
                build_line("fences", *outline, TEXT_COLOUR, 1.5, dashed=True),
            ]
        marks += [
            build_flagged_points(values, get_row_markers(detection.fit), 3.1),
            build_label(
                "odd",
                values[OFF_DIAGONAL_ROW, 0],
                values[OFF_DIAGONAL_ROW, 1],
                "odd row",
                shift=(-0.7, -1.4),
                size=0.95,
            ),
        ]
        note = f"catches {detection.detected_count} of {len(values) - OFF_DIAGONAL_ROW - 1}"
        panels.append(Panel(DETECTOR_TITLES[key], _X_AXIS, _Y_AXIS, marks, note, height=10))
    return Picture.from_panels(
        *panels, legend=[("fence", "fences, open where they run off the chart"), *OUTLIER_LEGEND]
    )


def build_initial_picture() -> Picture:
    values = generate_data(1, 9)
    return _build_picture(values, run_detectors(values))


def build_state(count: int, distance: int) -> LessonState:
    values = generate_data(count, distance)
    detections = run_detectors(values)
    box, z, lof = detections.values()
    std_ratio = values[:, 0].std() / values[: OFF_DIAGONAL_ROW + 1, 0].std()
    box_reason, lof_reason = "Quartiles resist", ""
    if box.detected_count < count:
        box_reason = "So many stretch the box too"
    if lof.detected_count < count:
        lof_reason = f", as they are most of one another's {_NEIGHBOURS} neighbours"
    successful_detectors = [
        DETECTOR_TITLES[key] for key, detection in detections.items() if detection.detects_off_diagonal_row
    ]
    explanation = (
        f"The far {'row makes' if count == 1 else 'rows make'} the standard deviation "
        f"{std_ratio:.1f} times as large, and the z-score's "
        f"fences widen with it: it catches **{z.detected_count} of {count}**. {box_reason}: the boxplot "
        f"catches **{box.detected_count}**. LOF catches **{lof.detected_count}**{lof_reason}. The odd row has two "
        f"usual values that do not go together, and is seen by {' and '.join(successful_detectors) or 'none'}"
        f"{' alone' if len(successful_detectors) == 1 else ''}."
    )
    return LessonState(_build_picture(values, detections), explanation)


LESSON = Lesson(
    key="masking",
    title="Boxplot, z-score or LOF",
    question="All three catch the lone far row. Now 14 more join it. Which method misses them?",
    answers=(
        Answer("Boxplot", "Its quartiles hold until a quarter of the rows are outliers."),
        Answer("Z-score", "They inflate the very yardstick that measures them.", right=True),
        Answer("LOF", "Not yet, but try 18."),
        Answer("None", "More outliers are harder to see, not easier."),
    ),
    claim="Outliers can hide one another, first from the z-score.",
    controls=(
        Control("count", "Far rows", {n: str(n) for n in OUTLIER_COUNTS}, 1, 15, True),
        Control("distance", "How far out", DISTANCES, 9, 9),
    ),
    build_initial_picture=build_initial_picture,
    build_state=build_state,
    method_note="This lesson runs each outlier method alone, on one group.",
)
