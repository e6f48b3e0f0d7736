"""Serialise a lesson, with every state precomputed, as the compressed JSON that serialisation.js reads."""

import base64
import gzip
import json
from collections import defaultdict
from dataclasses import asdict
from functools import cache
from threading import Lock
from typing import Any

from robustkm.teaching.lessons.lesson import Control, Lesson
from robustkm.teaching.lessons.picture import Mark, Panel, PanelAxis, Picture
from robustkm.views.formatting import format_number
from robustkm.views.palette import NEUTRAL_COLOUR, OUTLIER_COLOUR

_LEGEND_COLOURS = {"cross": OUTLIER_COLOUR, "diamond": OUTLIER_COLOUR, "centre": NEUTRAL_COLOUR}
_JSON = json.JSONEncoder(separators=(",", ":"), allow_nan=False)
_LOCKS: defaultdict[Lesson, Lock] = defaultdict(Lock)


def serialise_lesson(lesson: Lesson) -> str:
    """Return `lesson` as base64-encoded gzip. It is computed once, even under concurrent requests."""
    with _LOCKS[lesson]:
        return _serialise_cached(lesson)


@cache
def _serialise_cached(lesson: Lesson) -> str:
    encoder = _PictureEncoder()
    states = [lesson.build_state(**arguments) for arguments in lesson.argument_grid]
    payload = {
        "key": lesson.key,
        "question": lesson.question,
        "answers": [asdict(answer) for answer in lesson.answers],
        "claim": lesson.claim,
        "methodNote": lesson.method_note,
        "controls": [_encode_control(control) for control in lesson.controls],
        "initialPicture": encoder.encode_picture(lesson.build_initial_picture()),
        "states": [[encoder.encode_picture(state.picture), state.explanation] for state in states],
    }
    text = f"[{_JSON.encode(payload)},[{','.join(encoder.parts)}]]"
    return base64.b64encode(gzip.compress(text.encode(), 6, mtime=0)).decode()


def _encode_control(control: Control) -> dict[str, Any]:
    values = list(control.options)
    return {
        "name": control.name,
        "label": control.label,
        "slider": control.slider,
        "values": values,
        "options": list(control.options.values()),
        "initialIndex": values.index(control.initial_value),
        "questionIndex": values.index(control.question_value),
    }


class _PictureEncoder:
    """An encoder of pictures. States share most axes and marks, so each is stored once and referenced by index."""

    def __init__(self) -> None:
        self.parts: dict[str, int] = {}  # JSON text -> index
        self._marks: dict[tuple[Mark, float, float, float, float], list[int]] = {}

    def encode_picture(self, picture: Picture) -> dict[str, Any]:
        frames = [
            {"caption": frame.caption, "panels": [self._encode_panel(panel) for panel in frame.panels]}
            for frame in picture.frames
        ]
        legend = [(symbol, text, _LEGEND_COLOURS.get(symbol)) for symbol, text in picture.legend]
        return {"frames": frames, "legend": legend, "autoplay": picture.autoplay}

    def _encode_panel(self, panel: Panel) -> dict[str, Any]:
        marks = [self._encode_mark(mark, panel.x, panel.y) for mark in panel.marks]
        return vars(panel) | {"x": self._encode_axis(panel.x), "y": self._encode_axis(panel.y), "marks": marks}

    def _encode_axis(self, axis: PanelAxis) -> int:
        labels = axis.labels or [format_number(tick) for tick in axis.ticks]
        ticks = list(zip(axis.to_fractions(axis.ticks), labels, strict=True))
        return self._intern_part({"title": axis.title, "ticks": ticks, "span": axis.high - axis.low})

    def _encode_mark(self, mark: Mark, x: PanelAxis, y: PanelAxis) -> list[int]:
        """Intern positions and style separately, as rows often change colour without moving."""
        key = mark, x.low, x.high, y.low, y.high
        if key not in self._marks:
            positions = {"x": x.to_fractions(mark.x), "y": y.to_fractions(mark.y)}
            style = {"kind": mark.kind, "name": mark.name} | mark.style
            self._marks[key] = [self._intern_part(positions), self._intern_part(style)]
        return self._marks[key]

    def _intern_part(self, part: object) -> int:
        return self.parts.setdefault(_JSON.encode(part), len(self.parts))
