"""SVG primitives. They use `currentColor`, so one drawing suits light and dark themes."""

import re
from xml.etree.ElementTree import Element, SubElement

from robustkm.views.palette import OUTLIER_COLOUR

FOREGROUND = "currentColor"
FONT_SIZE = 16
_INVALID_XML_CHARACTERS = re.compile(r"[\x00-\x1f\ud800-\udfff\ufffe\uffff]")


def add_element(parent: Element, tag: str, content: str = "", /, **attributes: object) -> Element:
    """Append an element with the text `content`. Underscores in attribute names become hyphens."""
    formatted_attributes = {
        name.replace("_", "-"): f"{value:.5g}" if isinstance(value, float) else str(value)
        for name, value in attributes.items()
    }
    child = SubElement(parent, tag, formatted_attributes)
    child.text = _INVALID_XML_CHARACTERS.sub(" ", content)
    return child


def draw_text(parent: Element, x: float, y: float, content: str, anchor: str = "start", **style: object) -> Element:
    """Draw `content` centred vertically on `y`. Presentation programs ignore `dominant-baseline`."""
    baseline = y + 0.35 * FONT_SIZE
    return add_element(parent, "text", content, x=x, y=baseline, text_anchor=anchor, **{"fill": FOREGROUND} | style)


def draw_line(parent: Element, x1: float, y1: float, x2: float, y2: float, **style: object) -> None:
    add_element(parent, "line", x1=x1, y1=y1, x2=x2, y2=y2, **{"stroke": FOREGROUND} | style)


def draw_polygon(parent: Element, corners: list[tuple[float, float]], **style: object) -> Element:
    return add_element(parent, "polygon", points=" ".join(f"{x:.1f},{y:.1f}" for x, y in corners), **style)


def draw_box(parent: Element, positions: list[float], y: float, half_height: float, colour: str) -> None:
    """Draw a boxplot. `positions` holds the x of the low whisker, Q1, median, Q3 and high whisker."""
    low, q1, median, q3, high = positions
    for edge, end in ((q1, low), (q3, high)):
        draw_line(parent, edge, y, end, y, stroke=colour, stroke_width=2)
        draw_line(parent, end, y - 0.6 * half_height, end, y + 0.6 * half_height, stroke=colour, stroke_width=2)
    corners = [(q1, y - half_height), (q3, y - half_height), (q3, y + half_height), (q1, y + half_height)]
    draw_polygon(parent, corners, fill=colour, fill_opacity=0.25, stroke=colour, stroke_width=2)
    draw_median_marker(parent, median, y, half_height, colour)


def draw_median_marker(parent: Element, x: float, y: float, half_height: float, colour: str) -> None:
    draw_line(parent, x, y - half_height, x, y + half_height, stroke=colour, stroke_width=4)


def draw_fence(parent: Element, x: float, y: float, half_height: float) -> None:
    draw_line(parent, x, y - half_height, x, y + half_height, stroke_width=1.5, stroke_dasharray="2 3")


def draw_outlier_marker(parent: Element, x: float, y: float, size: float = 5.5) -> Element:
    corners = [(x, y - size), (x + size, y), (x, y + size), (x - size, y)]
    return draw_polygon(parent, corners, fill="none", stroke=OUTLIER_COLOUR, stroke_width=2)


def draw_mean_marker(parent: Element, x: float, y: float) -> None:
    draw_polygon(parent, [(x - 6, y - 5), (x + 6, y - 5), (x, y + 6)], fill=FOREGROUND)


def draw_centre_marker(parent: Element, x: float, y: float, colour: str, radius: float = 5.5) -> None:
    add_element(parent, "circle", cx=x, cy=y, r=radius, fill=colour, stroke=FOREGROUND, stroke_width=2)
