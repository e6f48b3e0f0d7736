import json
import math
import re
import struct
import time

import pytest
from playwright.sync_api import expect

from tests.browser.actions import (
    load_page,
    upload_csv,
)


def get_rendered_data(page, side, attribute):
    return json.loads(page.locator(f".side.{side}").get_attribute(f"data-{attribute}"))


def wait_for_playground(page):
    page.wait_for_selector(".rkm-playground[data-settled=true]")


def test_dragging_point_moves_plain_centre_but_not_robust_centre(page):
    page.emulate_media(reduced_motion="no-preference")
    page.goto("playground")
    wait_for_playground(page)
    plain_centres, robust_centres = (get_rendered_data(page, side, "centres") for side in ("plain", "robust"))
    canvas_bounds = page.locator(".side.plain canvas").bounding_box()
    x, y = get_rendered_data(page, "plain", "points")[-1]
    page.mouse.move(canvas_bounds["x"] + x, canvas_bounds["y"] + y)
    page.mouse.down()
    page.mouse.move(canvas_bounds["x"] + x + 80, canvas_bounds["y"] + y + 40, steps=4)
    wait_for_playground(page)  # the mouse button is still down
    moved_centre = get_rendered_data(page, "plain", "centres")[1]
    # The cluster has 8 points.
    assert math.dist(moved_centre, (plain_centres[1][0] + 80 / 8, plain_centres[1][1] + 40 / 8)) < 1
    assert get_rendered_data(page, "robust", "centres") == robust_centres
    page.mouse.up()
    page.locator(".rkm-playground").get_by_role("button", name="Undo").click()
    wait_for_playground(page)
    assert get_rendered_data(page, "plain", "centres") == plain_centres


def test_added_point_moves_by_keyboard_and_survives_method_change(page):
    page.goto("playground?board=clean")
    wait_for_playground(page)
    page.locator(".side.robust canvas").click(position={"x": 400, "y": 130})
    page.get_by_role("slider", name="Across").press("End")
    wait_for_playground(page)
    points = get_rendered_data(page, "robust", "points")
    assert len(points) == 31
    assert points[-1][0] > 430
    expect(page.locator(".side.robust .caption")).to_contain_text("1 outlier found")
    page.get_by_text("Use the paper's method").click()
    expect(page.locator(".side.robust h3")).to_contain_text("Adaptive Tukey")
    assert get_rendered_data(page, "robust", "points") == points


def test_playground_undo_survives_navigation(page):
    page.goto("playground?board=clean")
    wait_for_playground(page)
    page.get_by_role("button", name="Add a point").click()
    wait_for_playground(page)
    page.get_by_role("link", name="Fig. 2").first.click()
    expect(page.locator(".rkm-figure")).to_be_visible()
    page.get_by_role("link", name="Playground").first.click()
    wait_for_playground(page)
    assert len(get_rendered_data(page, "plain", "points")) == 31
    page.locator(".rkm-playground").get_by_role("button", name="Undo").click()
    wait_for_playground(page)
    assert len(get_rendered_data(page, "plain", "points")) == 30


def test_back_restores_previous_preset(page):
    page.goto("playground?board=one")
    wait_for_playground(page)
    page.get_by_role("button", name="No outliers").press("Enter")
    page.wait_for_url("**board=clean*")
    wait_for_playground(page)
    page.go_back()
    expect(page.get_by_role("button", name="One outlier")).to_have_attribute("aria-pressed", "true")


@pytest.fixture
def send_touch(page):
    """A function that sends one touch through the given positions, on an emulated phone."""
    page.set_viewport_size({"width": 390, "height": 844})
    cdp_session = page.context.new_cdp_session(page)
    cdp_session.send("Emulation.setTouchEmulationEnabled", {"enabled": True})

    def dispatch_touch(*positions):
        timestamp = time.time() - 0.2  # the touch rests for 0.2 s before it ends, so it causes no fling
        for index, (x, y) in enumerate(positions):
            event = {"type": "touchMove" if index else "touchStart", "touchPoints": [{"x": x, "y": y}]}
            cdp_session.send("Input.dispatchTouchEvent", event | {"timestamp": timestamp})
        event = {"type": "touchEnd", "touchPoints": []}
        cdp_session.send("Input.dispatchTouchEvent", event | {"timestamp": timestamp + 0.2})

    yield dispatch_touch
    cdp_session.send("Emulation.setTouchEmulationEnabled", {"enabled": False})
    cdp_session.detach()


def test_touch_drag_moves_point_tap_adds_point_and_swipe_scrolls(page, send_touch):
    page.goto("playground")
    wait_for_playground(page)
    canvas, initial_points = page.locator(".side.plain canvas"), get_rendered_data(page, "plain", "points")
    canvas_bounds = canvas.bounding_box()
    x, y = canvas_bounds["x"] + initial_points[-1][0], canvas_bounds["y"] + initial_points[-1][1]
    send_touch(*[(x, y + offset) for offset in range(0, 61, 20)])
    wait_for_playground(page)
    assert get_rendered_data(page, "plain", "points")[-1][1] == pytest.approx(initial_points[-1][1] + 60, abs=1)
    assert canvas.bounding_box() == canvas_bounds
    send_touch((x - 60, y + 110))
    page.wait_for_function(
        "side => JSON.parse(side.dataset.points).length == 17", arg=page.locator(".side.plain").element_handle()
    )
    send_touch(*[(x + 40, y + 120 - offset) for offset in range(0, 121, 20)])
    wait_for_playground(page)
    assert len(get_rendered_data(page, "plain", "points")) == 17
    assert canvas.bounding_box()["y"] < canvas_bounds["y"] - 50


@pytest.mark.parametrize("name", ["figure2", "playground", "watch"])
def test_mobile_controls_are_unclipped_and_meet_touch_target_size(page, send_touch, name):
    page.goto(name)
    page.wait_for_selector(".rkm .options button")
    for control in page.locator(".rkm .controls :is(button, select, input)").all():
        bounds = control.bounding_box()
        assert bounds["x"] >= 0 and bounds["x"] + bounds["width"] <= 390 and bounds["height"] >= 24
        assert control.evaluate("element => element.scrollWidth <= element.clientWidth + 1")
    for panel in page.locator(".rkm-figure .panels svg").all():
        assert panel.bounding_box()["width"] > 330


@pytest.mark.parametrize("name", ["figure2", "watch"])
def test_step_keys_work_without_focusing_player(page, name):
    page.goto(name)
    player = page.locator(".rkm[data-frame]")
    expect(player).to_be_visible()
    for key, frame in (("PageDown", 0), ("PageDown", 1), ("ArrowRight", 2), ("PageUp", 1)):
        page.keyboard.press(key)
        expect(player).to_have_attribute("data-frame", str(frame))


def test_figure2_opens_from_link_plays_and_downloads(page):
    page.emulate_media(reduced_motion="no-preference")
    page.goto("figure2?fig_distance=hybrid")
    figure, lanes = page.locator(".rkm-figure .panels"), page.locator("[data-pass]:visible")
    expect(figure).to_contain_text("67 rows")
    expect(figure).to_be_in_viewport(ratio=1)
    page.get_by_role("button", name="Values").click()
    expect(lanes).to_have_count(0)
    page.get_by_role("button", name="Play").click()
    expect(lanes).to_have_count(9)
    downloads = {}
    for file_format in ("SVG", "PNG"):
        with page.expect_download() as download:
            page.get_by_role("button", name=f"Download {file_format}").click()
        downloads[file_format] = download.value.path().read_bytes()
    assert b"with hybrid distance" in downloads["SVG"]
    assert struct.unpack(">4sII", downloads["PNG"][12:24]) == (b"IHDR", 3840, 2160)


def test_figure2_link_to_upload_requests_file_and_preserves_options(page, open_isolated_page):
    rows = "\n".join(f"{n * 37 % 101 / 7:.2f},{n * 53 % 89 / 3:.2f}" for n in range(80))
    csv_text = f"a,b\n{rows}"
    load_page(page, "figure2?fig_distance=hybrid")
    upload_csv(page, csv_text)
    expect(page.locator(".rkm-figure")).to_contain_text("value of b")
    page.wait_for_url("**fig_own_data=true**")
    other_page = open_isolated_page()
    load_page(other_page, page.url)
    expect(other_page.locator("h1")).to_have_text("This link needs a file")
    expect(other_page.locator(".rkm-figure")).to_have_count(0)
    upload_csv(other_page, csv_text)
    other_page.get_by_role("button", name="Values").click()
    expect(other_page.locator(".rkm-figure")).to_contain_text(re.compile("mine.*hybrid distance"))
    other_page.goto(page.url.partition("?")[0] + "?file=0123abcd")
    expect(other_page.get_by_text("This figure shows Iris")).to_be_visible()
