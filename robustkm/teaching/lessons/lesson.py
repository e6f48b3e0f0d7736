"""The data model of a lesson: a question, its controls, and the state for each control value."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any

from robustkm.teaching.lessons.picture import Picture


@dataclass(frozen=True)
class Answer:
    text: str
    feedback: str
    right: bool = False


@dataclass(frozen=True)
class Control:
    name: str  # the keyword argument of `Lesson.build_state` that it sets
    label: str
    options: Mapping[Any, str]  # value -> title
    initial_value: Any  # the value before the question is answered
    question_value: Any  # the value that the question refers to
    slider: bool = False


@dataclass(frozen=True)
class LessonState:
    """What a lesson displays for one combination of control values."""

    picture: Picture
    explanation: str  # Markdown, limited to **bold** and *italics*


@dataclass(frozen=True, kw_only=True, eq=False)
class Lesson:
    key: str
    title: str  # must not reveal the answer
    question: str
    answers: tuple[Answer, ...]
    claim: str
    controls: tuple[Control, ...]
    build_initial_picture: Callable[[], Picture]  # must not reveal the answer
    build_state: Callable[..., LessonState]
    method_note: str  # a sentence that names the method used

    @property
    def question_arguments(self) -> dict[str, Any]:
        """The arguments of `build_state` that the question refers to."""
        return {control.name: control.question_value for control in self.controls}

    @property
    def argument_grid(self) -> list[dict[str, Any]]:
        """Every combination of arguments for `build_state`. The last control varies fastest."""
        values = product(*(control.options for control in self.controls))
        return [dict(zip(self.question_arguments, combination, strict=True)) for combination in values]
