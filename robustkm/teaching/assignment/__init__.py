"""Homework: a different table and worksheet for each student, and a key for the teacher."""

import io
import secrets
import zipfile
from collections.abc import Callable

from jinja2 import Environment, PackageLoader, StrictUndefined

from robustkm.errors import InputError
from robustkm.teaching.assignment import dataset
from robustkm.teaching.assignment.exercises import generate_exercise

MAX_STUDENTS = 300
MAX_SEED = 999_999

_TEMPLATES = Environment(loader=PackageLoader(__name__), autoescape=True, undefined=StrictUndefined, trim_blocks=True)
_TEMPLATES.globals["small_dog_height_limit_cm"] = dataset.SMALL_DOG_HEIGHT_LIMIT_CM


def generate_seed() -> int:
    """Return a random seed. Students can run the command, so a fixed default would reveal the key."""
    return secrets.randbelow(MAX_SEED + 1)


def validate_assignment_options(student_count: int, seed: int) -> None:
    """Raise `InputError` if `student_count` or `seed` is out of range."""
    if not 1 <= student_count <= MAX_STUDENTS:
        raise InputError(f"The number of students must be from 1 to {MAX_STUDENTS}.")
    if not 0 <= seed <= MAX_SEED:
        raise InputError(f"The seed must be from 0 to {MAX_SEED}.")


def build_assignment_files(
    student_count: int, seed: int, report_progress: Callable[[float], object] = lambda fraction: None
) -> dict[str, bytes]:
    """Return the content of each file by its relative path.

    A student's table depends on `seed` and the student's number, not on `student_count`.
    """
    validate_assignment_options(student_count, seed)
    worksheet_template, key_template = map(_TEMPLATES.get_template, ("worksheets.html", "key.html"))
    exercises, files = [], {}
    for student in range(1, student_count + 1):
        exercises.append(exercise := generate_exercise(student, seed))
        files[f"students/{exercise.file_name}"] = exercise.dogs.csv
        files[f"students/worksheet-{student:02}.html"] = worksheet_template.render(exercises=[exercise])
        report_progress(student / student_count)
    files["teacher/all-worksheets.html"] = worksheet_template.render(exercises=exercises)
    files["teacher/key.html"] = key_template.render(exercises=exercises, seed=seed)
    return {path: text.encode() for path, text in files.items()}


def build_zip_archive(files: dict[str, bytes]) -> bytes:
    """Return a ZIP archive of `files`, which maps relative paths to contents."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for path, content in files.items():
            archive.writestr(path, content)
    return buffer.getvalue()
