import re

import numpy as np
import pandas as pd
import pytest

from robustkm import Preparation
from robustkm.analysis.cluster_summary import sort_rows_by_typicality
from robustkm.dashboard.pages.groups import members
from robustkm.views.cluster_members import build_member_table, sort_rows_by_column
from tests.helpers import run_on_data


def get_page_html(app):
    return " ".join(element.proto.body for element in app.get("html"))


def test_cluster_name_needs_no_refit_is_unique_and_persists_when_k_changes(open_app, get_workspace):
    app = open_app("groups")
    original_run = get_workspace(app).displayed_run
    high_spend_cluster = int(original_run.fit.centres[:, 1].argmax())
    app.text_input(key=f"name-{high_spend_cluster}").set_value("Big spenders").run()
    assert (get_workspace(app).displayed_run.fit, get_workspace(app).displayed_run.colours) == (
        original_run.fit,
        original_run.colours,
    )
    assert " · Big spenders<" in get_page_html(app)
    other_cluster = (high_spend_cluster + 1) % 3
    app.text_input(key=f"name-{other_cluster}").set_value("big spenders").run()
    assert "already called" in app.warning[0].value
    assert app.text_input(key=f"name-{other_cluster}").value == original_run.names[other_cluster]
    app.number_input(key="k").set_value(4).run()
    run = get_workspace(app).displayed_run
    assert run.names[run.fit.centres[:, 1].argmax()] == "Big spenders"


def test_toggle_excludes_outliers_from_table_and_cards(open_app, get_workspace):
    app = open_app("groups")
    fit, spend = get_workspace(app).displayed_run.fit, get_workspace(app).table.frame["Spend per visit"]
    overall_mean, inlier_mean = (f">{rows.mean():.1f}<" for rows in (spend, spend[~fit.outlier_mask]))
    assert overall_mean in get_page_html(app) and overall_mean != inlier_mean
    assert "</b><span> with " in get_page_html(app)
    app.toggle(key="without-outliers").set_value(True).run()
    assert inlier_mean in get_page_html(app) and overall_mean not in get_page_html(app)
    size = np.count_nonzero(fit.inlier_labels == fit.labels[fit.outlier_mask][0])
    assert re.search(rf"<b>{size} rows \(\d+%\)</b><span> without ", get_page_html(app))


def test_search_finds_a_row_in_any_cluster_and_lists_its_neighbours(open_app):
    app = open_app("groups", sample="countries")
    app.text_input(key="member-search").set_value("norway").run()
    matches, nearest = (frame.value for frame in app.dataframe)
    assert matches["Country"].tolist() == ["Norway"]
    assert nearest["Country"][0] == "Norway" and len(nearest) == 6
    app.text_input(key="member-search").set_value("Narnia").run()
    assert not app.dataframe


def test_member_list_is_sorted_before_pagination(open_app, get_workspace, monkeypatch):
    monkeypatch.setattr(members, "_ROWS_PER_PAGE", 20)
    app = open_app("groups", sample="wine")
    app.selectbox(key="member-order").set_value("highest proline").run()
    cluster_values = get_workspace(app).table.frame["proline"][get_workspace(app).displayed_run.fit.labels == 0]
    assert app.dataframe[0].value["proline"].tolist() == cluster_values.nlargest(20).tolist()
    app.selectbox(key="member-start").set_value(20).run()
    assert app.dataframe[0].value["proline"].tolist() == cluster_values.nlargest(40).tolist()[20:]


def test_warning_and_log_scale_note_are_visible_and_not_duplicated(open_app):
    app = open_app("groups", sample="spending", algorithm="kprototypes")
    visible_text = " ".join(text.value for text in app.markdown)
    collapsed_texts = [expander.caption[0].value for expander in app.expander if "on this result" in expander.label]
    assert "in place of" in visible_text and "on a log scale" in visible_text
    assert not any("in place of" in text or "log scale" in text for text in collapsed_texts)


def test_missing_values_sort_last():
    frame = pd.DataFrame({"x": np.arange(12.0) ** 2, "Town": ["Ayr", "a.r", None] * 4})
    preparation = Preparation(("x",), roles={"Town": "describe"})
    run = run_on_data(frame, k=2, preparation=preparation)
    order = sort_rows_by_typicality(run)
    assert set(sort_rows_by_column(run, order, "Town", False)[-4:]) == {2, 5, 8, 11}
    assert build_member_table(run, order[:1], False, None)[1] == {"x": "%,.0f"}


@pytest.mark.parametrize(
    "query",
    [
        {"k": "1"},
        {"k": "14", "outlier": "lof"},
        {"algorithm": "kmeans"},
        {"algorithm": "dbscan"},
        {"sample": "survey"},
        {"sample": "iris", "preparation": '{"columns": ["petal_width_cm"]}'},
    ],
    ids=str,
)
def test_page_renders_for_other_algorithms_and_tables(open_app, get_workspace, query):
    app = open_app("groups", **query)
    assert not app.error
    html, run = get_page_html(app), get_workspace(app).displayed_run
    for name, size in zip(run.names, run.cluster_sizes, strict=True):
        assert f" · {name}<" in html and f"<b>{size} row" in html
