"""Navigation and downloads of the Lessons page. A lesson itself runs in the browser."""

import streamlit as st

from robustkm.dashboard import state
from robustkm.dashboard.components.player import render_script_component
from robustkm.dashboard.components.widgets import render_choice_widget
from robustkm.teaching.assignment import (
    MAX_SEED,
    MAX_STUDENTS,
    build_assignment_files,
    build_zip_archive,
    generate_seed,
)
from robustkm.teaching.lessons import APP, LESSONS, find_lesson, format_numbered_title
from robustkm.teaching.lessons.lesson import Lesson
from robustkm.teaching.lessons.serialisation import serialise_lesson
from robustkm.teaching.lessons.standalone import render_lessons_html


def resolve_current_lesson() -> Lesson:
    """Return the lesson in the URL, or else the last one viewed, and write it to the URL."""
    requested_key = state.get_page_query_params().get("lesson", state.get_client_state().last_lesson_key)
    if not (lesson := find_lesson(requested_key)):
        st.toast(f"That link names no lesson. Here is the first of the {len(LESSONS)}.")
        lesson = LESSONS[0]
    _open_lesson(lesson.key)
    return lesson


def _open_lesson(key: str) -> None:
    state.get_page_query_params()["lesson"] = state.get_client_state().last_lesson_key = key


def render_lesson_list(lesson: Lesson) -> None:
    """Render the list of lessons, with `lesson` selected."""
    titles = {item.key: format_numbered_title(item) for item in LESSONS}
    render_choice_widget("Lessons", "lesson-list", titles, lesson.key, _open_lesson, widget=st.radio)
    st.caption("Lessons bring their own made-up data. Your file and settings are kept.")


def render_lessons_download() -> None:
    """Render the button that downloads all lessons as one HTML file."""
    st.download_button(
        "Lessons in one file",
        render_lessons_html,
        "lessons.html",
        "text/html",
        key="lessons-file",
        help="All the lessons and Fig. 2. It opens from disk or a course site, with no server.",
        on_click="ignore",
        icon=":material/download:",
        width="stretch",
    )


def render_lesson_navigation(lesson: Lesson) -> None:
    """Render the Previous and Next buttons."""
    button_row = st.container(horizontal=True, width="content")
    for label, key, offset in (("← Previous", "previous", -1), ("Next →", "next", 1)):
        index = LESSONS.index(lesson) + offset
        target_key = LESSONS[index % len(LESSONS)].key
        button_row.button(
            label, key=key, on_click=_open_lesson, args=(target_key,), disabled=not 0 <= index < len(LESSONS)
        )


def render_lesson(lesson: Lesson) -> None:
    """Render `lesson` as a browser component."""
    preferred = {"algorithm": state.get_settings().algorithm}
    render_script_component(APP, "lesson", {"packed": serialise_lesson(lesson), "preferred": preferred})


def render_homework_button() -> None:
    """Render the button that opens the homework dialog."""
    if st.button("Make homework", "homework", icon=":material/assignment:", width="stretch"):
        _show_homework_dialog()


@st.dialog("Homework")
def _show_homework_dialog() -> None:
    st.write(
        "Each student gets a different small table and a two-sided worksheet: a boxplot and a "
        "centre by hand, checks in this dashboard, and a judgement. You get the key."
    )
    with st.form("homework-form", border=False):
        left, right = st.columns(2)
        student_count = left.number_input("Students", 1, MAX_STUDENTS, 30, key="students")
        seed = right.number_input(
            "Seed, to repeat one", 0, MAX_SEED, None, key="homework-seed", placeholder="A new one"
        )
        if not st.form_submit_button("Make it", key="make-homework"):
            return
    seed = generate_seed() if seed is None else seed
    progress_bar = st.progress(0.0)
    archive = build_zip_archive(build_assignment_files(student_count, seed, progress_bar.progress))
    progress_bar.empty()
    st.download_button(
        f"Download homework for {student_count}",
        archive,
        "homework.zip",
        "application/zip",
        key="homework-file",
        on_click="ignore",
        type="primary",
        icon=":material/download:",
    )
    st.caption("Hand out the folder **students**. The key, with the seed, is in **teacher**.")
