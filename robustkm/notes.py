"""User-facing notes about a result. Pages collapse all of them except cautions."""

from typing import Literal, Self

type Topic = Literal["", "columns", "logs"]


class Note(str):
    """A user-facing message in a result or an `InputError`, whose text names no CLI flag.

    `flags` is an additional sentence that only the command line prints. A page that has a button or link for `topic`
    shows that instead.
    """

    flags: str
    topic: Topic

    def __new__(cls, text: str, flags: str = "", topic: Topic = "") -> Self:
        note = super().__new__(cls, text)
        note.flags, note.topic = flags, topic
        return note


class Caution(Note):
    """A note that affects how the result should be interpreted, and so is always visible."""


def get_note_topic(text: str) -> Topic:
    """Return the topic of `text` if it is a `Note`, or else an empty string."""
    return text.topic if isinstance(text, Note) else ""


def append_flag_hint(text: str) -> str:
    """Return `text` followed by its command-line hint, if it is a `Note` that has one."""
    return f"{text} {text.flags}" if isinstance(text, Note) and text.flags else text
