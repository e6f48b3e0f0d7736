"""Lesson: global, contextual and collective outliers, and which detector finds each."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from robustkm.teaching.lessons.common import (
    OUTLIER_LEGEND,
    build_flagged_points,
    detect_outliers,
    fit_lesson_clusters,
    get_row_markers,
)
from robustkm.teaching.lessons.lesson import Answer, Control, Lesson, LessonState
from robustkm.teaching.lessons.picture import (
    DOT,
    TEXT_COLOUR,
    Align,
    Mark,
    Panel,
    PanelAxis,
    Picture,
    build_label,
    build_line,
    build_rectangle,
)
from robustkm.utils.arrays import FloatArray, IntArray
from robustkm.utils.text import format_count, format_list
from robustkm.views.palette import NEUTRAL_COLOUR, get_palette_colour

DAYS, _WEEK, _MONTH = 364, 7, 28
ANOMALY_DAYS = {"A": np.array([110]), "B": np.array([20]), "C": np.arange(189, 203)}
METHODS = {"year": "Boxplot, whole year", "month": "Boxplot by month", "lof": "LOF", "week": "Weekly change"}
_ANOMALY_DESCRIPTIONS = {
    "A": ("global", "typing slip"),
    "B": ("contextual", "warm winter day"),
    "C": ("collective", "stuck sensor"),
}
_METHOD_EXPLANATIONS = {
    "year": "One boxplot of all the readings asks if a value is odd for the whole year.",
    "month": "A boxplot for every four weeks judges each value in its own group, like robust K-Means.",
    "lof": "LOF asks if a row, date and temperature together, is far from its neighbours.",
    "week": "Here each week is one row, and a log-scale boxplot judges its day-to-day change.",
}
_RESOLUTION = 0.1  # of the thermometer, in degrees
_X_AXIS = PanelAxis(0, DAYS, "", (0, 90, 181, 273), ("January", "April", "July", "October"))
_Y_AXIS = PanelAxis(-12, 58, "", (0, 20, 40), ("0 °C", "20 °C", "40 °C"))


@dataclass(frozen=True, eq=False)
class AnomalyDetection:
    markers: IntArray  # one for each day
    fences: FloatArray | None = None  # (n_days, 2): low and high

    @property
    def detected_anomalies(self) -> list[str]:
        return [name for name, days in ANOMALY_DAYS.items() if (self.markers[days] != DOT).mean() > 0.5]

    @property
    def false_positive_count(self) -> int:
        return int(np.count_nonzero(np.delete(self.markers, np.concatenate([*ANOMALY_DAYS.values()]))))


def generate_temperatures(seed: int = 0) -> FloatArray:
    season = 12 - 9 * np.cos(2 * np.pi * (np.arange(DAYS) - 15) / DAYS)
    values = (season + np.random.default_rng([seed, 6]).uniform(-3.5, 3.5, DAYS)).round(1)
    values[ANOMALY_DAYS["A"]] = 51.0  # 15, with its digits swapped
    values[ANOMALY_DAYS["B"]] = 21.0
    values[ANOMALY_DAYS["C"]] = 21.0
    return values


def _detect_by_boxplot(values: FloatArray, window_days: int) -> AnomalyDetection:
    fits = [detect_outliers(window, "boxplot") for window in values.reshape(-1, window_days)]
    fences = [(fit.fences.low[0, 0], fit.fences.high[0, 0]) for fit in fits if fit.fences]
    return AnomalyDetection(
        np.concatenate([get_row_markers(fit) for fit in fits]), np.repeat(fences, window_days, axis=0)
    )


@cache
def detect_anomalies(method: str, seed: int = 0) -> AnomalyDetection:
    """Return what `method`, a key of `METHODS`, flags in the temperatures."""
    values = generate_temperatures(seed)
    if method == "lof":
        points = np.column_stack([np.arange(DAYS), values])
        return AnomalyDetection(
            get_row_markers(fit_lesson_clusters(points, k=1, outlier="lof", screen=False, scale="standard"))
        )
    if method == "week":
        change = np.median(np.abs(np.diff(values.reshape(-1, _WEEK))), axis=1)
        return AnomalyDetection(get_row_markers(detect_outliers(np.log(change + _RESOLUTION), "boxplot")).repeat(_WEEK))
    return _detect_by_boxplot(values, DAYS if method == "year" else _MONTH)


def _build_temperature_panel(detection: AnomalyDetection, show_types: bool) -> Panel:
    values, days = generate_temperatures(), np.arange(DAYS)
    marks: list[Mark] = []
    if detection.fences is not None:
        marks += [
            build_line(f"fence {side}", days, fence, TEXT_COLOUR, 1.5, dashed=True)
            for side, fence in enumerate(detection.fences.T)
        ]
    marks.append(build_flagged_points(np.column_stack([days, values]), detection.markers, 2.6))
    for name, (kind, cause) in _ANOMALY_DESCRIPTIONS.items():
        x, y = ANOMALY_DAYS[name].mean(), values[ANOMALY_DAYS[name][0]]
        text = f"{name}: {cause}" + (f" ({kind})" if show_types else "")
        if name == "A":
            marks.append(build_label(name, x, y, text, align="left", shift=(0.8, 0)))
        else:
            # B's label goes above the readings and C's below, so that they do not overlap on a phone.
            ends, height = ((y + 2, 26.5), 29) if name == "B" else ((y - 2, -2), -5)
            align: Align = "left" if name == "B" else "center"
            marks += [
                build_line(name, (x, x), ends, NEUTRAL_COLOUR, 1.5),
                build_label(name, x, height, text, align=align, shift=(-0.4, 0)),
            ]
    return Panel("Noon temperatures (made up)", _X_AXIS, _Y_AXIS, marks, width=2.2)


def _build_comparison_panel(selected_method: str) -> Panel:
    column_positions = dict(zip(ANOMALY_DAYS, (7.1, 8.3, 9.5), strict=True))
    marks = [build_label(name, x, 4.5, name, size=1.15) for name, x in column_positions.items()]
    for row, (method, title) in enumerate(METHODS.items()):
        y = 3.5 - row
        if method == selected_method:
            marks.insert(0, build_rectangle("chosen", (0, 10), (y - 0.45, y + 0.45), NEUTRAL_COLOUR, 0.18))
        marks.append(build_label(method, 0.2, y, title, align="left", bold=method == selected_method))
        for name, x in column_positions.items():
            sign, text_colour = (
                ("✓", get_palette_colour(2))
                if name in detect_anomalies(method).detected_anomalies
                else ("–", NEUTRAL_COLOUR)
            )
            marks.append(build_label(f"{method} {name}", x, y, sign, text_colour, size=1.4))
    return Panel("Which method sees which", PanelAxis(0, 10), PanelAxis(0, 5), marks, height=11)


def build_initial_picture() -> Picture:
    return Picture.from_panels(_build_temperature_panel(AnomalyDetection(np.full(DAYS, DOT)), show_types=False))


def build_state(method: str) -> LessonState:
    detection = detect_anomalies(method)
    false_positive_text = (
        format_count(detection.false_positive_count, "ordinary day")
        if detection.false_positive_count
        else "nothing else"
    )
    explanation = (
        "A *global* outlier is odd anywhere, a *contextual* one only where it stands, and a "
        f"*collective* one only as a set. {_METHOD_EXPLANATIONS[method]} It sees "
        f"**{format_list(detection.detected_anomalies) if detection.detected_anomalies else 'none'}**, and flags "
        f"{false_positive_text}. A is a slip to correct and C is a fault, but B really happened."
    )
    picture = Picture.from_panels(
        _build_temperature_panel(detection, True),
        _build_comparison_panel(method),
        legend=[("fence", "fence"), *OUTLIER_LEGEND],
    )
    return LessonState(picture, explanation)


LESSON = Lesson(
    key="kinds",
    title="Where outliers come from",
    question="Three odd things happened this year. Which does a boxplot of all the readings flag?",
    answers=(
        Answer("Only A", "B and C would be ordinary readings in summer.", right=True),
        Answer("A and B", "The boxplot never sees the date, and 21 °C is usual in July."),
        Answer("All three", "It judges each value alone, with no date and no order."),
    ),
    claim="No one method sees every kind.",
    controls=(Control("method", "Method", METHODS, "year", "year"),),
    build_initial_picture=build_initial_picture,
    build_state=build_state,
    method_note="This lesson runs each outlier method alone.",
)
