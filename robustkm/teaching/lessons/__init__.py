"""The lessons in teaching order, and the script that displays one.

Every state is precomputed (see `serialisation`), so a lesson runs entirely in the browser.
"""

from pathlib import Path

from robustkm.teaching.lessons import (
    breakdown,
    distance_metrics,
    elongated_clusters,
    initialisation,
    kmeans_steps,
    masking,
    outlier_types,
    single_outlier,
    skewed_data,
)
from robustkm.teaching.lessons.lesson import Lesson
from robustkm.views.web.bundle import build_bundle

LESSONS = tuple(
    module.LESSON
    for module in (
        single_outlier,
        breakdown,
        kmeans_steps,
        initialisation,
        masking,
        outlier_types,
        distance_metrics,
        skewed_data,
        elongated_clusters,
    )
)

APP = build_bundle(Path(__file__).with_name("lesson.js"))


def find_lesson(name: str) -> Lesson | None:
    """Return the lesson whose key or 1-based number is `name`, or None."""
    name = name.strip().lower()
    return next((lesson for number, lesson in enumerate(LESSONS, 1) if name in (lesson.key, str(number))), None)


def format_numbered_title(lesson: Lesson) -> str:
    return f"{LESSONS.index(lesson) + 1} · {lesson.title}"
