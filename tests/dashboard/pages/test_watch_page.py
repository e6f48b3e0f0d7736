import pytest

from robustkm.dashboard.components import player


@pytest.fixture
def scenes(monkeypatch):
    payloads = []
    monkeypatch.setattr(player, "render_script_component", lambda app, key, data: payloads.append(data))
    return payloads


def get_effect_caption(app):
    return next((caption.value for caption in app.caption if "changed group" in caption.value), None)


def test_settings_change_is_reported_and_replayed_beside_previous_settings(open_app, scenes):
    app = open_app("watch")
    assert get_effect_caption(app) is None
    app.selectbox(key="outlier").set_value("zscore").run()
    assert "screen had already removed" in get_effect_caption(app)
    app.button(key="reveal").click().run()
    left, right = scenes[-1]["sides"]
    assert left["title"].startswith("Before: Boxplot") and right["title"].startswith("Now: Z")
    assert (left["rough"], right["rough"]) == (None, None)
    assert "Without the screen" in get_effect_caption(app)
    app.selectbox(key="view-beside").set_value("plain").run()
    assert "K-Means" in scenes[-1]["sides"][0]["title"]


def test_selecting_an_axis_replaces_the_projection_with_two_distinct_columns(open_app, scenes):
    app = open_app("watch", sample="iris")
    assert scenes[-1]["x"]["title"].endswith("→")
    app.selectbox(key="view-y").set_value("petal_length_cm").run()
    assert [scenes[-1][axis]["title"] for axis in "xy"] == ["petal_width_cm", "petal_length_cm"]
    app.selectbox(key="view-x").set_value("petal_length_cm").run()
    assert [scenes[-1][axis]["title"] for axis in "xy"] == ["petal_length_cm", "petal_width_cm"]
    app.selectbox(key="view-y").set_value("").run()
    assert scenes[-1]["x"]["title"].endswith("→")
