"""Tests of the HTML file that `robustkm lessons` writes, opened from disk without a server."""

import json
import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

from robustkm.cli import main
from robustkm.teaching.lessons import LESSONS, masking

LAPTOP = {"viewport": {"width": 1280, "height": 720}}
PHONE = {"viewport": {"width": 390, "height": 844}, "has_touch": True, "is_mobile": True}
parametrize_lessons = pytest.mark.parametrize("lesson", LESSONS, ids=lambda lesson: lesson.key)


@pytest.fixture(scope="module")
def lessons_path(tmp_path_factory):
    path = tmp_path_factory.mktemp("course") / "lessons.html"
    main(["lessons", "-o", str(path)])
    assert path.stat().st_size < 10_000_000
    return path


@pytest.fixture
def open_lesson(browser, lessons_path):
    """A function that opens a lesson by key. The test fails on any error or external request."""
    contexts, errors = [], []

    def record_external_request(request):
        if not request.url.startswith((lessons_path.as_uri(), "blob:", "data:")):
            errors.append(request.url)

    def open_page(key, **device):
        contexts.append(browser.new_context(offline=True, reduced_motion="reduce", **device))
        page = contexts[-1].new_page()
        page.add_init_script(path=Path(__file__).with_name("lesson_text.js"))
        page.on("request", record_external_request)
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.on("console", lambda message: message.type == "error" and errors.append(message.text))
        page.goto(f"{lessons_path.as_uri()}#{key}")
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not errors


def get_expected_explanation(lesson, **changes):
    return f"{lesson.claim} {lesson.build_state(**lesson.question_arguments | changes).explanation}".replace("*", "")


def focus_with_tab_key(page, target):
    for _ in range(25):
        if target.evaluate("element => element === document.activeElement"):
            return
        page.keyboard.press("Tab")
    pytest.fail(f"{target} was not focused after 25 Tab presses")


def test_every_lesson_and_figure_is_operable_by_keyboard(open_lesson):
    page = open_lesson("", **LAPTOP)
    for lesson in LESSONS:
        expect(page.get_by_text(lesson.question)).to_be_visible()
        expect(page.locator(".explanation")).to_be_empty()
        correct_answer = next(answer for answer in lesson.answers if answer.right)
        focus_with_tab_key(page, page.get_by_label("Your prediction").get_by_text(correct_answer.text, exact=True))
        page.keyboard.press("Enter")
        expect(page.locator(".feedback")).to_have_text(f"Yes. {correct_answer.feedback}")
        expect(page.locator(".explanation")).to_have_text(get_expected_explanation(lesson))
        for control, field in zip(lesson.controls, page.locator(".choices fieldset").all(), strict=True):
            focus_with_tab_key(page, field.locator("input, button").last)
            page.keyboard.press("End" if control.slider else "Space")
        expect(page.locator(".explanation")).to_have_text(get_expected_explanation(lesson, **lesson.argument_grid[-1]))
        page.get_by_role("button", name="Next", exact=True).press("Enter")
    page.get_by_role("button", name="Back", exact=True).press("Enter")
    expect(page.locator(".rkm-figure")).to_contain_text("6.607")
    page.go_back()
    expect(page.locator(".explanation")).to_contain_text(LESSONS[-1].claim)


@parametrize_lessons
def test_mobile_text_does_not_overlap_and_controls_are_tappable(open_lesson, lesson):
    page = open_lesson(lesson.key, color_scheme="dark", **PHONE)
    root = page.locator(".rkm-lesson")
    expect(page.get_by_text(lesson.question)).to_be_visible()
    assert root.evaluate("root => findTextDefects(root)") == []
    page.get_by_role("button", name="Just show me").tap()
    assert root.evaluate("root => findTextDefects(root, 13)") == []
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    for control in page.locator(".choices :is(button, input)").all():
        expect(control).to_be_in_viewport(ratio=1, timeout=2000)  # visible with the chart's top
        assert control.bounding_box()["height"] >= 36


def test_text_check_detects_clipping_in_narrow_viewport(open_lesson):
    page = open_lesson("kinds", viewport={"width": 200, "height": 600})
    page.get_by_role("button", name="Just show me").click()
    defects = page.locator(".rkm-lesson").evaluate("root => findTextDefects(root)")
    assert "clipped: C: stuck sensor (collective)" in defects


def test_lessons_work_in_sandboxed_iframe(browser, lessons_path):
    with browser.new_context(offline=True) as context:
        page = context.new_page()
        iframe_html = '<iframe sandbox="allow-scripts" src="lessons.html#near" width=900 height=700>'
        lessons_path.with_name("course.html").write_text(iframe_html)
        page.goto(lessons_path.with_name("course.html").as_uri())
        iframe = page.frame_locator("iframe")
        iframe.get_by_role("button", name="Centre 2").click()
        expect(iframe.locator(".feedback")).to_contain_text("Yes.")
        iframe.get_by_role("button", name="Next", exact=True).click()
        expect(iframe.locator("h1")).to_contain_text("8 ·")


def test_figure_downloads_as_png(open_lesson):
    page = open_lesson("figure2", **LAPTOP)
    with page.expect_download() as download:
        page.get_by_role("button", name="PNG").click()
    assert download.value.path().read_bytes().startswith(b"\x89PNG")


def test_selected_option_has_contrast_in_dark_mode(open_lesson):
    page = open_lesson("kinds", color_scheme="dark", **PHONE)
    page.get_by_role("button", name="Just show me").tap()
    page.get_by_role("button", name="LOF").tap()

    def get_background_brightness(selector):
        colour = page.locator(selector).evaluate("element => getComputedStyle(element).backgroundColor")
        return sum(map(int, re.findall(r"\d+", colour)[:3])) / 3

    expect(page.locator(".choices [aria-pressed=true]")).to_have_text("LOF")
    assert (
        get_background_brightness(".rkm-lesson") < 40 < 100 < get_background_brightness(".choices [aria-pressed=true]")
    )


def test_slider_updates_explanation_during_drag(open_lesson):
    page = open_lesson("5", **LAPTOP)
    slider = page.get_by_role("slider", name="Far rows")
    expect(slider).to_be_disabled()
    page.get_by_role("button", name="None").click()
    expect(page.locator(".feedback")).to_contain_text("No.")
    bounds = slider.bounding_box()
    slider.hover()
    page.mouse.down()
    for x, count in ((bounds["x"], 1), (bounds["x"] + bounds["width"], 40)):
        page.mouse.move(x, bounds["y"] + 10, steps=4)
        expect(page.locator(".explanation")).to_have_text(get_expected_explanation(masking.LESSON, count=count))
        expect(page.locator(".finding").first).to_contain_text(f"of {count}")
    page.mouse.up()
    page.get_by_role("button", name="Ask again").click()
    expect(page.locator(".explanation")).to_be_empty()


def test_page_down_steps_through_assignment_then_centre_update(open_lesson):
    page = open_lesson("steps", **LAPTOP)

    def get_rendered_centres():
        return json.loads(page.locator(".side").first.get_attribute("data-centres"))

    def advance_step(expected_label):
        page.keyboard.press("PageDown")
        expect(page.locator(".said b")).to_have_text(expected_label)
        return get_rendered_centres()

    expect(page.locator(".said b")).to_have_text("Start.")
    initial_centres = get_rendered_centres()
    assert advance_step("Assign.") == initial_centres
    assert all(
        centre != initial_centre for centre, initial_centre in zip(advance_step("Move."), initial_centres, strict=True)
    )
    page.clock.install()
    page.get_by_role("button", name="Play", exact=True).click()
    page.clock.run_for(60_000)
    expect(page.locator(".said b")).to_have_text("Done.")


@pytest.mark.parametrize("key", ["masking", "steps", "figure2"])
def test_page_keys_do_not_change_lesson_while_selector_has_focus(open_lesson, key):
    page = open_lesson(key, **LAPTOP)
    expect(page.locator(".panels")).to_be_visible()
    lesson_selector = page.get_by_role("combobox", name="Lesson")
    for key_name in ["PageDown"] * 12 + ["PageUp"] * 12:
        lesson_selector.press(key_name)
        assert lesson_selector.input_value() == key
    if key == "steps":
        lesson_selector.press("PageDown")
        expect(page.locator(".said b")).to_have_text("Assign.")


def test_fence_outside_axis_range_is_not_drawn_at_edge(open_lesson):
    page = open_lesson("masking", **LAPTOP)
    page.get_by_role("button", name="Just show me").click()
    has_edge_pixels_script = """canvas => canvas.getContext("2d")
        .getImageData(0, 0, 9, canvas.height).data.some(Boolean)"""
    expect(page.locator(".finding").nth(1)).to_have_text("catches 0 of 15")
    assert not page.locator("canvas").nth(1).evaluate(has_edge_pixels_script)
