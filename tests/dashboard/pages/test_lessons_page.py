import json

import pytest

from robustkm.teaching.lessons import LESSONS, common
from robustkm.teaching.lessons.serialisation import serialise_lesson


def get_lesson_payload(app):
    components = app.main.get("bidi_component")
    (component,) = (candidate for candidate in components if candidate.proto.component_name.endswith("lesson"))
    return json.loads(component.proto.json)


def test_next_button_visits_every_lesson(open_app):
    app = open_app("lessons", lesson="1")
    assert app.button(key="previous").disabled
    for lesson in LESSONS:
        assert lesson.title in app.title[0].value
        assert get_lesson_payload(app)["packed"] == serialise_lesson(lesson)
        if lesson is not LESSONS[-1]:
            app.button(key="next").click().run()
    assert app.button(key="next").disabled


@pytest.mark.parametrize(("name", "number"), [("masking", 5), ("7", 7), ("nonsense", 1)])
def test_url_parameter_selects_the_lesson(open_app, name, number):
    app = open_app("lessons", lesson=name)
    assert app.title[0].value == f"{number} · {LESSONS[number - 1].title}"
    assert app.radio(key="lesson-list").value == LESSONS[number - 1].key
    assert len(app.toast) == (name == "nonsense")


def test_second_client_reuses_the_cached_lesson(open_app, monkeypatch):
    first_payload = get_lesson_payload(open_app("lessons", lesson="mean"))
    monkeypatch.delattr(common, "fit_clusters")
    assert get_lesson_payload(open_app("lessons", lesson="mean")) == first_payload
