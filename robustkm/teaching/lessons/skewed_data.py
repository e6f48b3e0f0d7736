"""Lesson: in skewed data, outlier removal discards the best customers."""

from dataclasses import dataclass

import numpy as np

from robustkm.features import LogTransform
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
    Mark,
    Panel,
    PanelAxis,
    Picture,
    build_label,
    build_line,
    build_rectangle,
)
from robustkm.utils.arrays import FloatArray, IntArray
from robustkm.utils.text import format_count
from robustkm.views.palette import OUTLIER_COLOUR, get_palette_colour

CUSTOMER_COUNT = 500
SKEWS = {0.4: "Slight", 0.7: "Medium", 1.1: "Strong"}
RULES = {"boxplot": "Boxplot", "paper": "Paper's trimming", "adjusted": "Skew-adjusted", "log": "Log scale"}
_RULE_EXPLANATIONS = {
    "boxplot": "The boxplot expects a symmetric shape, so it takes the tail for errors.",
    "paper": "The paper's rule (our reconstruction) trims again and again, and each pass bares a new tail.",
    "adjusted": "The skew-adjusted boxplot moves its fence out on the side of the long tail.",
    "log": "On a log scale the tail is no longer long, so the same boxplot spares most of it.",
}
_X_AXIS = PanelAxis(0, 1700, "Spend in a year (£)", range(0, 1601, 400))


@dataclass(frozen=True, eq=False)
class Removal:
    """The effect of one outlier rule on the highest spenders."""

    markers: IntArray
    low_fence: float
    high_fence: float
    removed_count: int  # customers above the upper fence
    revenue_fraction: float


def generate_spending(skew: float, seed: int = 0) -> FloatArray:
    """Return log-normal spending with no errors. One `seed` gives the same ranks at every `skew`."""
    return 100 * np.exp(skew * np.random.default_rng([seed, 8]).normal(size=CUSTOMER_COUNT))


def apply_outlier_rule(values: FloatArray, rule: str) -> Removal:
    """Return what `rule`, a key of `RULES`, removes from `values`."""
    if rule == "paper":
        fit = fit_lesson_clusters(values, k=1, algorithm="adaptive-tukey", init="random", n_init=1)
    elif rule == "log":
        fit = detect_outliers(LogTransform().transform(values), "boxplot")
    else:
        fit = detect_outliers(values, "adjusted-boxplot" if rule == "adjusted" else rule)
    assert fit.fences
    fences = np.array([fit.fences.low[0, 0], fit.fences.high[0, 0]])
    low, fence = (LogTransform().inverse_transform(fences) if rule == "log" else fences).tolist()
    above = values > fence
    revenue_fraction = float(values[above].sum() / values.sum())
    return Removal(get_row_markers(fit), low, fence, int(above.sum()), revenue_fraction)


def _format_percent(fraction: float) -> str:
    return f"{fraction:.1%}" if 0 < fraction < 0.01 else f"{fraction:.0%}"


def _build_strip_plot(values: FloatArray, markers: IntArray, removal: Removal) -> Panel:
    fence = removal.high_fence
    jitter = np.random.default_rng(0).uniform(0.04, 0.84, CUSTOMER_COUNT)
    near_right_edge = fence > 0.7 * _X_AXIS.high
    text = f"fence: £{fence:,.0f}"
    marks = [
        build_flagged_points(np.column_stack([values, jitter]), markers, 2.8),
        build_line("fence", (fence, fence), (0, 1), TEXT_COLOUR, 2, dashed=True),
        build_label(
            "fence",
            fence,
            0.94,
            text,
            TEXT_COLOUR,
            "right" if near_right_edge else "left",
            1.1,
            (-0.5 if near_right_edge else 0.5, 0),
        ),
    ]
    if (values < removal.low_fence).any():
        marks.append(build_line("low fence", [removal.low_fence] * 2, (0, 0.87), TEXT_COLOUR, 1.5, dashed=True))
    return Panel(f"{CUSTOMER_COUNT} customers (made up), no errors", _X_AXIS, PanelAxis(0, 1), marks, width=2.1)


def _build_fraction_bars(customer_fraction: float, revenue_fraction: float | None) -> Panel:
    marks: list[Mark] = []
    for bar_index, fraction in enumerate((customer_fraction, revenue_fraction)):
        name, x_range = str(bar_index), (bar_index + 0.2, bar_index + 0.8)
        text = "?" if fraction is None else _format_percent(fraction)
        marks += [
            build_rectangle(f"all {name}", x_range, (0, 1), get_palette_colour(0), 0.18),
            build_rectangle(name, x_range, (0, fraction or 0), OUTLIER_COLOUR),
            build_label(name, bar_index + 0.5, fraction or 0, text, size=1.8, shift=(0, 1.1)),
        ]
    x = PanelAxis(0, 2, "", (0.5, 1.5), ("of customers", "of takings"))
    return Panel("Above the fence", x, PanelAxis(0, 1), marks, height=11)


def build_initial_picture() -> Picture:
    values = generate_spending(1.1)
    removal = apply_outlier_rule(values, "boxplot")
    strip = _build_strip_plot(values, np.full(CUSTOMER_COUNT, DOT), removal)
    return Picture.from_panels(strip, _build_fraction_bars(removal.removed_count / CUSTOMER_COUNT, None))


def build_state(rule: str, skew: float) -> LessonState:
    values = generate_spending(skew)
    removal = apply_outlier_rule(values, rule)
    loss = "**No customer** is above its upper fence."
    if removal.removed_count:
        loss = (
            f"Cutting at its fence loses **{format_count(removal.removed_count, 'customer')}** from the top "
            f"of the list, and **{_format_percent(removal.revenue_fraction)} of the takings**."
        )
    if below_count := np.count_nonzero(removal.markers) - removal.removed_count:
        loss += f" Its lower fence flags the {below_count} who spent least."
    explanation = f"{_RULE_EXPLANATIONS[rule]} {loss} A flag is a reason to look at a row, not to delete it."
    picture = Picture.from_panels(
        _build_strip_plot(values, removal.markers, removal),
        _build_fraction_bars(removal.removed_count / CUSTOMER_COUNT, removal.revenue_fraction),
        legend=OUTLIER_LEGEND,
    )
    return LessonState(picture, explanation)


LESSON = Lesson(
    key="long-tail",
    title="Cleaning the customer list",
    question="A shop deletes every customer above the boxplot's fence. What share of takings goes?",
    answers=(
        Answer("Under 10%", "That is their share of the customers, not of the money."),
        Answer("About 20%", "More: each of them spends many times what most do."),
        Answer("About 40%", "The “outliers” are its best customers.", right=True),
        Answer("About 80%", "Not that much, but far more than a shop can spare."),
    ),
    claim="In skewed data, the “outliers” can be the rows that matter most.",
    controls=(Control("rule", "Outlier rule", RULES, "boxplot", "boxplot"), Control("skew", "Skew", SKEWS, 1.1, 1.1)),
    build_initial_picture=build_initial_picture,
    build_state=build_state,
    method_note="Here the paper's trimming is one of the four rules to choose from.",
)
