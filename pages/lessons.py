"""Lessons page: each lesson asks for a prediction, shows the result and explains it."""

import streamlit as st

from robustkm.dashboard.components.navigation import ensure_shell
from robustkm.dashboard.pages import lessons
from robustkm.teaching.lessons import format_numbered_title

ensure_shell()
lesson = lessons.resolve_current_lesson()
with st.sidebar:
    lessons.render_lesson_list(lesson)
    lessons.render_lessons_download()
    lessons.render_homework_button()

with st.container(horizontal=True, vertical_alignment="center"):
    st.title(format_numbered_title(lesson), anchor=False)
    lessons.render_lesson_navigation(lesson)
lessons.render_lesson(lesson)
