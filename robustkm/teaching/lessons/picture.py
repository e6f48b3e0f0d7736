"""A lesson's picture as plain data: panels of marks on fixed axes, which picture.js draws."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from robustkm.distances.pairwise import find_nearest_centres
from robustkm.fit import Metric
from robustkm.utils.arrays import FloatArray
from robustkm.views.palette import NEUTRAL_COLOUR, get_palette_colour

DOT, DIAMOND, CROSS = 0, 1, 2
TEXT_COLOUR = "foreground"  # a keyword that the script replaces with the theme's text colour
_REGION_GRID_SHAPE = 600, 260

type Align = Literal["left", "center", "right"]
type LegendEntry = tuple[Literal["centre", "cross", "diamond", "fence", "off-axis"], str]


@dataclass(frozen=True)
class PanelAxis:
    """The range, title and ticks of one axis."""

    low: float
    high: float
    title: str = ""
    ticks: Sequence[float] = ()
    labels: Sequence[str] = ()  # tick labels; by default, the tick values

    def to_fractions(self, values: ArrayLike) -> list[float]:
        """Map `values` to [0, 1] along the axis. The script clamps points and clips lines outside it."""
        fractions = (np.atleast_1d(values) - self.low) / (self.high - self.low)
        return fractions.clip(-1, 2).round(4).tolist()


@dataclass(frozen=True, eq=False)
class Mark:
    """A drawable element. It is animated from the mark of the same `name` in the previous picture."""

    kind: str
    name: str
    x: ArrayLike
    y: ArrayLike
    style: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Panel:
    title: str
    x: PanelAxis
    y: PanelAxis
    marks: Sequence[Mark]
    note: str = ""  # the panel's result, shown beside the title
    width: float = 1.0  # relative to the other panels in its row
    height: float = 14  # in lines of text, when it fills a row on a phone
    equal_aspect: bool = False  # both axes have the same pixels per unit
    has_gutter: bool = False  # reserve a margin for points outside the axes


@dataclass(frozen=True, eq=False)
class Frame:
    panels: Sequence[Panel]
    caption: str = ""


@dataclass(frozen=True, eq=False)
class Picture:
    """One or more frames. With several frames it gets Play and Step buttons."""

    frames: Sequence[Frame]
    legend: Sequence[LegendEntry] = ()
    autoplay: bool = False

    @staticmethod
    def from_panels(*panels: Panel, legend: Sequence[LegendEntry] = ()) -> Picture:
        return Picture([Frame(panels)], legend)


def build_points(
    name: str,
    points: FloatArray,
    colours: ArrayLike = NEUTRAL_COLOUR,
    markers: ArrayLike = DOT,
    size: float = 3.5,
    opacity: float = 0.75,
) -> Mark:
    """Return a mark for data rows. `colours` and `markers` are scalars or have one entry a row."""
    palette, colour_indices = np.unique(np.broadcast_to(colours, len(points)), return_inverse=True)
    style = {
        "palette": palette.tolist(),
        "colourIndices": colour_indices.tolist(),
        "markers": np.broadcast_to(markers, len(points)).tolist(),
        "size": size,
        "opacity": opacity,
    }
    return Mark("points", name, points[:, 0], points[:, 1], style)


def build_centre(name: str, x: float, y: float, fill: str, numeral: str = "", size: float = 11) -> Mark:
    return Mark("centre", name, x, y, {"colour": fill, "numeral": numeral, "size": size})


def build_centres(points: FloatArray, size: float = 11) -> list[Mark]:
    return [
        build_centre(f"centre {cluster_index}", x, y, get_palette_colour(cluster_index), str(cluster_index + 1), size)
        for cluster_index, (x, y) in enumerate(points)
    ]


def build_line(
    name: str, x: ArrayLike, y: ArrayLike, stroke_colour: str = TEXT_COLOUR, width: float = 2, dashed: bool = False
) -> Mark:
    return Mark("line", name, x, y, {"colour": stroke_colour, "width": width, "dashed": dashed})


def build_rectangle(name: str, x: ArrayLike, y: ArrayLike, fill: str, opacity: float = 1.0) -> Mark:
    """Return a rectangle that spans the two values of `x` and the two of `y`."""
    return Mark("rectangle", name, x, y, {"colour": fill, "opacity": opacity})


def build_label(
    name: str,
    x: float,
    y: float,
    text: str,
    text_colour: str = TEXT_COLOUR,
    align: Align = "center",
    size: float = 1.0,
    shift: tuple[float, float] = (0, 0),
    bold: bool = True,
) -> Mark:
    """Return a text mark. `size` and `shift` (right, up) are multiples of the font size."""
    style = {"text": text, "colour": text_colour, "align": align, "size": size, "shift": shift, "bold": bold}
    return Mark("label", name, x, y, style)


def build_grid_points(x: PanelAxis, y: PanelAxis) -> FloatArray:
    """Return the midpoint of every grid cell of a panel, in row-major order from the top."""
    x_fractions, y_fractions = ((np.arange(count) + 0.5) / count for count in _REGION_GRID_SHAPE)
    mesh = np.meshgrid(x.low + x_fractions * (x.high - x.low), y.high - y_fractions * (y.high - y.low))
    return np.column_stack([coordinates.ravel() for coordinates in mesh])


def build_voronoi_regions(metric: Metric, cells: FloatArray, centres: FloatArray) -> Mark:
    """Return a mark that shades each of `cells` by its nearest centre, run-length encoded."""
    labels = find_nearest_centres(metric, cells, centres)[0]
    ends = np.append(np.flatnonzero(np.diff(labels)) + 1, len(labels))
    style = {
        "gridShape": _REGION_GRID_SHAPE,
        "runEnds": ends.tolist(),
        "colourIndices": labels[ends - 1].tolist(),
        "palette": [get_palette_colour(cluster_index) for cluster_index in range(len(centres))],
    }
    return Mark("regions", "regions", (), (), style)
