"""Lesson: how the distance metric and the units decide which centre is nearest."""

import numpy as np

from robustkm.distances.metrics import fit_configured_metric
from robustkm.distances.pairwise import compute_squared_distances, find_nearest_centres
from robustkm.features import Features
from robustkm.fit import Metric
from robustkm.settings import Settings
from robustkm.teaching.lessons.common import get_label_colours, make_blobs
from robustkm.teaching.lessons.lesson import Answer, Control, Lesson, LessonState
from robustkm.teaching.lessons.picture import (
    TEXT_COLOUR,
    Mark,
    Panel,
    PanelAxis,
    Picture,
    build_centre,
    build_centres,
    build_grid_points,
    build_label,
    build_line,
    build_points,
    build_rectangle,
    build_voronoi_regions,
)
from robustkm.utils.arrays import FloatArray
from robustkm.views.palette import NEUTRAL_COLOUR, get_palette_colour

# Correlation needs three columns. The third is constant, so the 2D map is exact.
RICE_KG = 2.0
CENTRES = np.array([[2.0, 4.0], [10.0, 5.0], [13.0, 2.0]])
SHOPPER = np.array([[4.0, 2.0]])
WEIGHTS = {
    "Euclidean": (1.0, 0.0, 0.0),
    "Cosine": (0.0, 1.0, 0.0),
    "Correlation": (0.0, 0.0, 1.0),
    "Equal mix": (1.0, 1.0, 1.0),
}
UNITS = {"kg": "Kilograms", "g": "Grams", "scaled": "Grams, then scaled"}
_DISTANCE_EXPLANATIONS = {
    "Euclidean": "Euclidean distance compares amounts, along a straight line.",
    "Cosine": "Cosine compares directions from zero, so proportions count and size does not.",
    "Correlation": "Correlation compares the ups and downs across columns, whatever their size.",
    "Equal mix": "The mix gives amounts, proportions and ups and downs an equal say.",
}
_UNIT_EXPLANATIONS = {
    "kg": "Now weigh the pears in grams.",
    "g": "In grams the pears' numbers are 1,000 times as large as before, and that alone moves the borders.",
    "scaled": "Scaling moves zero to the average basket and counts in standard deviations, so "
    "the unit no longer matters.",
}


def to_baskets(points: FloatArray, unit: str) -> FloatArray:
    """Convert 2D `points` to rows of apples, pears (in `unit`) and rice."""
    return np.column_stack([points * [1, 1 if unit == "kg" else 1000], np.full(len(points), RICE_KG)])


def generate_shoppers(seed: int = 0) -> FloatArray:
    return make_blobs(CENTRES, 30, 0.8, np.random.default_rng([seed, 7])).clip(0.1, [15.9, 7.4])


def fit_lesson_metric(values: FloatArray, distance: str, scaled: bool) -> Metric:
    settings = Settings(
        distance_weights=WEIGHTS[distance],
        scale="standard" if scaled else None,
        angle_basis="scaled" if scaled else "original",
    )
    return fit_configured_metric(Features.from_array(values), np.arange(len(values)), settings)[0]


def compute_shopper_distances(distance: str, unit: str, seed: int = 0) -> FloatArray:
    """Return the distance from `SHOPPER` to each centre."""
    metric = fit_lesson_metric(to_baskets(generate_shoppers(seed), unit), distance, unit == "scaled")
    return np.sqrt(compute_squared_distances(metric, to_baskets(SHOPPER, unit), to_baskets(CENTRES, unit))[0])


def _build_region_panel(distance: str, unit: str, nearest_index: int) -> Panel:
    pear_unit = "kg" if unit == "kg" else "g"
    ticks = range(0, 7, 2)
    x = PanelAxis(0, 16, "Apples (kg)", range(0, 17, 4))
    y = PanelAxis(
        0, 7.5, f"Pears ({pear_unit})", ticks, [f"{tick if unit == 'kg' else 1000 * tick:,}" for tick in ticks]
    )
    values, centre_baskets = to_baskets(generate_shoppers(), unit), to_baskets(CENTRES, unit)
    metric = fit_lesson_metric(values, distance, unit == "scaled")
    segment = np.vstack([SHOPPER, CENTRES[nearest_index]])
    marks = [
        build_voronoi_regions(metric, to_baskets(build_grid_points(x, y), unit), centre_baskets),
        build_points(
            "rows",
            generate_shoppers(),
            get_label_colours(find_nearest_centres(metric, values, centre_baskets)[0]),
            size=3,
        ),
        build_line("nearest", segment[:, 0], segment[:, 1], TEXT_COLOUR, 2.5),
        *build_centres(CENTRES),
        build_centre("shopper", SHOPPER[0, 0], SHOPPER[0, 1], NEUTRAL_COLOUR, "?", 10),
        build_label("shopper", SHOPPER[0, 0], SHOPPER[0, 1], "new shopper", shift=(0, -1.5)),
    ]
    note = f"{distance}: {nearest_index + 1} is nearest"
    return Panel("Baskets", x, y, marks, note, width=1.75, height=12, equal_aspect=True)


def _build_basket_bars(nearest_index: int) -> Panel:
    marks: list[Mark] = [
        build_rectangle("nearest", (nearest_index + 1, nearest_index + 2), (0, 16), NEUTRAL_COLOUR, 0.15)
    ]
    for basket_index, basket in enumerate(to_baskets(np.vstack([SHOPPER, CENTRES]), "kg")):
        fill_colour = get_palette_colour(basket_index - 1) if basket_index else NEUTRAL_COLOUR
        for column, amount in enumerate(basket):
            left, name = basket_index + 0.13 + 0.25 * column, f"{basket_index} {column}"
            marks += [
                build_rectangle(name, (left, left + 0.22), (0, amount), fill_colour),
                build_label(name, left + 0.11, amount, f"{amount:g}", shift=(0, 0.7), bold=False),
                build_label(f"{name} food", left + 0.11, 0, "APR"[column], shift=(0, 0.7)),
            ]
    x = PanelAxis(0, 4, "", (0.5, 1.5, 2.5, 3.5), ("Shopper", "Centre 1", "Centre 2", "Centre 3"))
    return Panel("Apples (A), pears (P), rice (R), in kg", x, PanelAxis(0, 16), marks)


def build_state(distance: str, unit: str) -> LessonState:
    nearest_index = int(compute_shopper_distances(distance, unit).argmin())
    explanation = (
        f"{_DISTANCE_EXPLANATIONS[distance]} With pears in {UNITS[unit].lower()}, the shopper joins "
        f"**centre {nearest_index + 1}**. {_UNIT_EXPLANATIONS[unit]}"
    )
    return LessonState(
        Picture.from_panels(_build_region_panel(distance, unit, nearest_index), _build_basket_bars(nearest_index)),
        explanation,
    )


LESSON = Lesson(
    key="near",
    title="What “near” means",
    question="In a straight line, centre 1 is nearest to the shopper. Which is nearest by cosine, the angle?",
    answers=(
        Answer("Still centre 1", "Its amounts are close, but it has more pears than apples."),
        Answer("Centre 2", "Like the shopper, it has twice as many apples as pears.", right=True),
        Answer("Centre 3", "That one is nearest by correlation. Try it."),
    ),
    claim="The distance and the units decide the groups.",
    controls=(
        Control("distance", "Distance", {name: name for name in WEIGHTS}, "Euclidean", "Cosine"),
        Control("unit", "Pears weighed in", UNITS, "kg", "kg"),
    ),
    build_initial_picture=lambda: build_state("Euclidean", "kg").picture,
    build_state=build_state,
    method_note="This lesson holds the centres still and runs the distances alone.",
)
