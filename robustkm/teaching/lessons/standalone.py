"""All the lessons and Fig. 2 as one HTML file that needs neither Python nor a network."""

from pathlib import Path

from robustkm.teaching import figure2
from robustkm.teaching.lessons import LESSONS, format_numbered_title
from robustkm.teaching.lessons.serialisation import serialise_lesson
from robustkm.views.web.bundle import build_bundle
from robustkm.views.web.page import render_offline_page

_BODY = '<main id="lessons"></main><noscript>These lessons need JavaScript.</noscript>'


def render_lessons_html() -> str:
    pages: list[dict[str, object]] = [
        {"key": lesson.key, "title": format_numbered_title(lesson), "packed": serialise_lesson(lesson)}
        for lesson in LESSONS
    ]
    title = "Fig. 2 · Outliers, pass by pass"
    pages.append({"key": "figure2", "title": title, "scene": figure2.build_default_scene()})
    app = build_bundle(Path(__file__).with_name("standalone.js"))
    return render_offline_page("Lessons on K-Means and outliers", _BODY, app, pages, host_id="lessons")
