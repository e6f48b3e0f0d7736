"""The points and initial centres that the user edits, and their presets."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field, TypeAdapter, ValidationError

from robustkm.errors import InputError

WIDTH, HEIGHT = 100, 60
MAX_POINTS, MAX_CLUSTERS = 200, 5

Point = tuple[Annotated[float, Field(ge=0, le=WIDTH)], Annotated[float, Field(ge=0, le=HEIGHT)]]


@dataclass(frozen=True)
class Board:
    """The points and initial centres. The first points are the preset's inliers, even if dragged."""

    preset: str
    points: Annotated[tuple[Point, ...], Field(max_length=MAX_POINTS)]
    starts: Annotated[tuple[Point, ...], Field(min_length=1, max_length=MAX_CLUSTERS)]


@dataclass(frozen=True)
class Preset:
    key: str
    title: str
    hint: str
    inliers: tuple[Point, ...]  # displacement is measured against a fit of these points only
    outliers: tuple[Point, ...]
    starts: tuple[Point, ...]
    highlighted_start: int | None = None  # the initial centre to suggest dragging; None suggests a point

    @property
    def board(self) -> Board:
        return Board(self.key, (*self.inliers, *self.outliers), self.starts)


def _generate_blob(x: float, y: float, count: int, radius: float) -> tuple[Point, ...]:
    """Return `count` points on a sunflower spiral, so that none overlaps another or is an outlier."""
    indices = np.arange(count)
    offsets = radius * np.sqrt((indices + 0.5) / count) * np.exp(1j * (2.4 * indices + x + y))
    return tuple((round(x + offset.real, 1), round(y + offset.imag, 1)) for offset in offsets.tolist())


_PRESET_LIST = (
    Preset(
        "one",
        "One outlier",
        "Drag the marked point, and watch which centre follows it.",
        _generate_blob(16, 14, 8, 8.5) + _generate_blob(20, 45, 7, 8.5),
        ((78, 48),),
        ((36, 6), (38, 55)),
    ),
    Preset(
        "fig3",
        "The paper's Fig. 3",
        "Two groups and two outliers: our own reconstruction, not the paper's points.",
        _generate_blob(13, 22, 20, 10) + _generate_blob(34, 22, 22, 10),
        ((90, 52), (95, 42)),
        ((8, 42), (36, 42)),
    ),
    Preset(
        "stolen",
        "A stolen centre",
        "Three outliers are enough to take a centre for themselves. Drag them back.",
        _generate_blob(11, 42, 14, 7) + _generate_blob(11, 13, 14, 7) + _generate_blob(29, 15, 13, 6.5),
        ((82, 56), (96, 26), (96, 48)),
        ((6, 56), (6, 5), (36, 28)),
    ),
    Preset(
        "start",
        "A bad start",
        "Start 2 lies beside an outlier. Drag its square towards the groups.",
        _generate_blob(16, 18, 12, 8) + _generate_blob(42, 36, 12, 8),
        ((92, 10),),
        ((22, 36), (84, 16)),
        highlighted_start=1,
    ),
    Preset(
        "clean",
        "No outliers",
        "Both methods agree. Click an empty spot to add an outlier.",
        _generate_blob(16, 16, 10, 7.5) + _generate_blob(22, 45, 10, 7.5) + _generate_blob(46, 26, 10, 7.5),
        (),
        ((5, 28), (36, 54), (50, 10)),
    ),
)
PRESETS = {preset.key: preset for preset in _PRESET_LIST}
DEFAULT_PRESET = _PRESET_LIST[0]
_ADAPTER = TypeAdapter(Board)


def parse_board(payload: object) -> Board:
    """Validate the `payload` that the browser sent, and return it as a `Board`."""
    error_message = "That board cannot be used. Reset it, or choose a preset."
    try:
        board = _ADAPTER.validate_python(payload)
    except ValidationError as error:
        raise InputError(error_message) from error
    if board.preset not in PRESETS or len(board.points) < len(PRESETS[board.preset].inliers):
        raise InputError(error_message)
    return board
