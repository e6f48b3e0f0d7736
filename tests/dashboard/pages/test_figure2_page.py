import json

import numpy as np

from robustkm.dashboard import app as shell
from robustkm.teaching.figure2.options import PAPER_SETTINGS, FigureOptions, load_iris_table, run_paper_method
from robustkm.teaching.figure2.passes import compute_figure_passes, find_next_start


def get_figure_payload(app):
    (figure,) = (component for component in app.get("bidi_component") if "figure2" in component.proto.component_name)
    return json.loads(figure.proto.json)


def get_cluster_sizes(app):
    return sorted(int(row["Values"]) for row in get_figure_payload(app)["table"] if row["Pass"] == "1")


def get_credit_text(app):
    return get_figure_payload(app)["credit"]


def test_page_defaults_to_iris_and_can_switch_to_hybrid_distance(open_app):
    app = open_app("figure2")
    assert get_cluster_sizes(app) == [29, 54, 67]
    assert app.selectbox(key="figure2-data").value == "paper"
    assert "reconstruction" in get_credit_text(app)
    assert "start was chosen" in get_credit_text(app)
    app.segmented_control(key="figure2-distance").set_value("hybrid").run()
    assert "Euclidean distance gives the same groups" in get_credit_text(app)


def test_url_stores_non_default_options(open_app):
    app = open_app("figure2")
    app.button(key="figure2-start").click().run()
    app.selectbox(key="figure2-step").set_value(2).run()
    app.selectbox(key="figure2-column").set_value("petal_width_cm").run()
    assert app.query_params.keys() >= {"fig_start", "fig_step", "fig_column"}
    assert app.query_params["fig_column"] == "petal_width_cm"
    assert "random draws" in get_credit_text(app)


def test_upload_is_displayed_and_its_column_name_is_not_in_the_url(open_app, get_workspace):
    rows = np.random.default_rng(0).normal(size=(80, 2)).round(3)
    data = "\n".join(["secret,other", *(f"{a},{b}" for a, b in rows)]).encode()
    app = open_app("figure2")
    app.file_uploader[0].upload("empty.csv", b"").run()
    assert sum(get_cluster_sizes(app)) == 150
    app.file_uploader[0].upload("mine.csv", data).run()
    assert sum(get_cluster_sizes(app)) == 80
    app.selectbox(key="figure2-column").set_value("secret").run()
    assert set(app.query_params) == {"file", "fig_own_data"}
    assert get_cluster_sizes(app.selectbox(key="figure2-data").set_value("paper").run()) == [29, 54, 67]
    assert get_workspace(app).table.name == "mine.csv"


def test_upload_uses_auto_k_and_log_scales_are_off_by_default(open_app):
    prices = np.random.default_rng(0).lognormal(5, 1.5, 200).round(2)
    app = open_app("figure2")
    app.file_uploader[0].upload("mine.csv", "\n".join(["price", *map(str, prices)]).encode()).run()
    assert app.button(key="k-auto").label == f"Auto: {len(get_cluster_sizes(app))}"
    assert "logarithms" not in get_credit_text(app)
    assert "logarithms" in get_credit_text(app.toggle(key="figure2-logs").set_value(True).run())


def test_categorical_data_shows_an_error(open_app):
    app = open_app("figure2").selectbox(key="figure2-data").set_value("survey").run()
    assert "need numbers" in app.error[0].value


def test_next_start_has_values_to_trim():
    start = find_next_start(FigureOptions())
    assert find_next_start(FigureOptions(start=start)) > start
    passes = compute_figure_passes(
        run_paper_method(load_iris_table(), PAPER_SETTINGS, FigureOptions(start=start)), FigureOptions()
    )
    assert sum(cluster_passes.removed_count for cluster_passes in passes.clusters) >= 3


def test_share_link_for_an_upload_requests_a_file(open_app, monkeypatch):
    share_paths = []
    monkeypatch.setattr(shell, "render_share_button", share_paths.append)
    rows = np.random.default_rng(0).normal(size=40).round(3)
    app = open_app("figure2")
    app.file_uploader[0].upload("mine.csv", "\n".join(["secret", *map(str, rows)]).encode()).run()
    assert share_paths[-1] == "figure2?fig_own_data=true&file=yours"
    app.selectbox(key="figure2-data").set_value("paper").run()
    assert share_paths[-1] == "figure2"
