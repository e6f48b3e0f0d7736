import base64
import gzip
import json
from functools import cache

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from robustkm.teaching.lessons import LESSONS, find_lesson, kmeans_steps
from robustkm.teaching.lessons.picture import PanelAxis, build_grid_points, build_voronoi_regions
from robustkm.teaching.lessons.serialisation import serialise_lesson

parametrize_lessons = pytest.mark.parametrize("lesson", LESSONS, ids=lambda lesson: lesson.key)


@cache
def deserialise_lesson(lesson):
    return json.loads(gzip.decompress(base64.b64decode(serialise_lesson(lesson))))


@parametrize_lessons
def test_every_control_combination_has_distinct_state(lesson):
    states = deserialise_lesson(lesson)[0]["states"]
    assert len({json.dumps(picture) for picture, _ in states}) == len(lesson.argument_grid)
    assert all(explanation.count("**") % 2 == 0 < explanation.count("**") for _, explanation in states)


@parametrize_lessons
def test_serialised_state_matches_computed_state(lesson):
    payload, parts = deserialise_lesson(lesson)
    picture, explanation = payload["states"][-1]
    state = lesson.build_state(**lesson.argument_grid[-1])
    assert explanation == state.explanation
    panels = zip(picture["frames"][-1]["panels"], state.picture.frames[-1].panels, strict=True)
    for encoded_panel, panel in panels:
        for (positions, style), mark in zip(encoded_panel["marks"], panel.marks, strict=True):
            assert parts[positions] == {"x": panel.x.to_fractions(mark.x), "y": panel.y.to_fractions(mark.y)}
            assert parts[style].items() >= json.loads(json.dumps(mark.style)).items()


@parametrize_lessons
def test_initial_picture_differs_from_answer(lesson):
    payload = deserialise_lesson(lesson)[0]
    assert payload["initialPicture"] != payload["states"][lesson.argument_grid.index(lesson.question_arguments)][0]
    assert sum(answer.right for answer in lesson.answers) == 1


def test_find_lesson_by_key_or_number():
    assert len(LESSONS) == len({lesson.key for lesson in LESSONS}) == 9
    assert find_lesson("3") is find_lesson(" Steps ") is kmeans_steps.LESSON
    assert [find_lesson(name) for name in ("0", "10", "-1", "²", "")] == [None] * 5


def test_decoded_regions_match_nearest_centre():
    fit = kmeans_steps.fit_from_start("good", kmeans_steps.generate_data())
    cells = build_grid_points(PanelAxis(0, 22), PanelAxis(0, 10))
    style = build_voronoi_regions(fit.metric, cells, fit.centres).style
    decoded_labels = np.repeat(style["colourIndices"], np.diff([0, *style["runEnds"]]))
    assert np.array_equal(decoded_labels, cdist(cells, fit.centres).argmin(axis=1))


def test_steps_alternate_and_sse_stays_within_axes():
    for start in kmeans_steps.INITIAL_CENTRES:
        frames = kmeans_steps.build_state(start).picture.frames
        step_names = [frame.caption.split("**")[1] for frame in frames]
        assert step_names == ["Start.", *["Assign.", "Move."] * (len(step_names) // 2 - 1), "Done."]
        panel = frames[-1].panels[1]
        curve = next(mark for mark in panel.marks if mark.name == "sse")
        assert all(0 <= fraction <= 1 for fraction in panel.x.to_fractions(curve.x) + panel.y.to_fractions(curve.y))
        assert any("restarts" in frame.caption for frame in frames) == (start == "empty")
