"""Tests of the Lessons page. test_standalone_lessons.py tests the controls of each lesson."""

import re
import zipfile
from pathlib import Path

from playwright.sync_api import expect

from robustkm.teaching.assignment import build_assignment_files
from robustkm.teaching.lessons import LESSONS
from robustkm.teaching.lessons.standalone import render_lessons_html
from tests.browser.actions import (
    wait_until_idle,
)

TEXT_CHECK_SCRIPT = Path(__file__).with_name("lesson_text.js")


def test_every_lesson_is_legible_and_fits_viewport(page):
    with page.add_init_script(path=TEXT_CHECK_SCRIPT):
        page.goto("/lessons?lesson=1")
    for lesson in LESSONS:
        expect(page).to_have_url(re.compile(f"lesson={lesson.key}"))
        expect(page.get_by_text(lesson.question)).to_be_visible()
        page.get_by_role("button", name="Just show me").click()
        expect(page.locator(".explanation")).to_contain_text(lesson.claim)
        expect(page.locator(".explanation")).to_be_in_viewport(ratio=0.95, timeout=5000)
        assert page.locator(".rkm-lesson").evaluate("root => findTextDefects(root, 6)") == []
        if lesson is not LESSONS[-1]:
            page.get_by_role("button", name="Next →").click()


def test_lesson_sends_no_messages_and_state_survives_navigation(page):
    messages = []
    with page.expect_websocket() as socket_info:
        page.goto("/lessons?lesson=two-percent&algorithm=adaptive-tukey")
    socket_info.value.on("framesent", lambda frame: messages.append(frame))
    expect(page.locator(".feedback")).to_have_text("Predict first.")
    wait_until_idle(page)
    messages.clear()
    page.get_by_role("button", name="Two groups merge").click()
    page.get_by_role("slider", name="Outliers' distance").press("ArrowLeft")
    expected_pattern = re.compile("At distance 30.*Adaptive Tukey")
    expect(page.locator(".explanation")).to_have_text(expected_pattern)
    wait_until_idle(page)
    assert not messages

    page.get_by_role("link", name="Playground").click()
    expect(page.locator(".rkm-lesson")).to_have_count(0)
    assert messages  # the listener does record messages
    page.get_by_role("link", name="Lessons").click()
    expect(page.locator(".explanation")).to_have_text(expected_pattern, timeout=20_000)


def test_lesson_downloads_match_generated_files(page):
    def download_file(name):
        with page.expect_download() as download:
            page.get_by_role("button", name=name).click()
        return download.value.path()

    page.goto("/lessons")
    assert download_file("Lessons in one file").read_text(encoding="utf-8") == render_lessons_html()
    page.get_by_role("button", name="Make homework").click()
    page.get_by_role("spinbutton", name="Students").fill("2")
    page.get_by_role("spinbutton", name="Seed").fill("7")
    page.get_by_role("button", name="Make it").click()
    with zipfile.ZipFile(download_file("Download homework")) as archive:
        assert {name: archive.read(name) for name in archive.namelist()} == build_assignment_files(2, 7)
