from dataclasses import replace

import pytest

from robustkm.algorithms import ALGORITHMS
from robustkm.analysis import comparison
from robustkm.analysis.external_validation import compute_labelled_ari

TABS = "algorithms", "detectors", "starts"


def select_tab(app, tab):
    app.segmented_control(key="compare").set_value(tab).run()
    assert not app.exception


@pytest.mark.usefixtures("empty_cache")
def test_applying_a_method_updates_settings_without_refitting(open_app, get_workspace, monkeypatch):
    app = open_app("compare")
    with monkeypatch.context() as patch:
        patch.setattr(comparison, "run_on", lambda *_, **__: pytest.fail("refitted"))
        app.button(key="adopt-hierarchical").click().run()
    assert get_workspace(app).settings.algorithm == "hierarchical"
    assert app.button(key="adopt-hierarchical").disabled
    select_tab(app, "detectors")
    app.button(key="adopt-zscore").click().run()
    select_tab(app, "starts")
    app.button(key="adopt-ikm-od").click().run()
    applied_settings = get_workspace(app).settings
    assert (applied_settings.algorithm, applied_settings.outlier, applied_settings.init) == (
        "robust",
        "zscore",
        "ikm-od",
    )


@pytest.mark.parametrize(("active_algorithm", "seed"), [("robust", 71), ("dbscan", 72)])
@pytest.mark.usefixtures("empty_cache")
def test_exception_in_one_method_does_not_affect_other_panels(
    open_app, get_workspace, monkeypatch, active_algorithm, seed
):
    app = open_app("compare")
    monkeypatch.setitem(ALGORITHMS, "dbscan", replace(ALGORITHMS["dbscan"], fit=lambda *args, **kwargs: 1 / 0))
    get_workspace(app).settings = replace(get_workspace(app).settings, algorithm=active_algorithm, seed=seed)
    app.run()
    assert not app.exception
    assert ["ZeroDivisionError" in warning.value for warning in app.warning] == [True]
    assert len(app.dataframe[0].value) == 3


def test_invalid_option_is_reported_in_the_method_panel(open_app):
    app = open_app("compare", algorithm="cure", algorithm_options='{"nonsense": 1}')
    assert ["no option" in warning.value for warning in app.warning] == [True]
    assert len(app.dataframe[0].value) == 3


def test_empty_selection_persists_across_pages(open_app):
    app = open_app("compare")
    app.multiselect(key="compare-algorithms").set_value([]).run()
    app.switch_page("pages/data.py").run().switch_page("pages/compare.py").run()
    assert "Choose two or more" in app.info[0].value


@pytest.mark.parametrize(
    "query",
    [
        {"sample": "survey"},
        {"sample": "mixed"},
        {"k": "1", "preparation": '{"columns": ["Spend per visit"]}'},
        {"sample": "countries", "algorithm": "dbscan"},
    ],
    ids=["categories", "mixed", "one column", "no K"],
)
def test_every_tab_shows_a_table_or_an_explanation(open_app, query):
    app = open_app("compare", **query)
    for tab in TABS:
        select_tab(app, tab)
        assert not app.error
        assert not app.warning
        assert app.dataframe or "categories" in app.info[0].value


def test_watch_page_shows_diagnostics_only_if_the_algorithm_has_them(open_app):
    assert not open_app("watch").get("plotly_chart")
    assert open_app("watch", algorithm="hierarchical").get("plotly_chart")


def test_applying_an_algorithm_changes_only_that_field_and_can_be_undone(open_app, get_workspace):
    app = open_app("compare", init="ikm-od", seed="5", outlier="zscore")
    previous_settings = get_workspace(app).settings
    app.button(key="adopt-dbscan").click().run()
    assert get_workspace(app).settings == replace(previous_settings, algorithm="dbscan")
    app.button(key="undo-adoption").click().run()
    assert get_workspace(app).settings == previous_settings
    assert "undo-adoption" not in [button.key for button in app.button]


@pytest.mark.parametrize(("tab", "key"), [("detectors", "zscore"), ("starts", "random")])
def test_button_label_names_a_change_of_algorithm(open_app, tab, key):
    app = open_app("compare", algorithm="dbscan")
    select_tab(app, tab)
    assert app.button(key=f"adopt-{key}").label == "Use this in Robust K-Means"


def test_methods_share_auto_k_and_applying_one_preserves_auto(open_app, get_workspace):
    app = open_app("compare", sample="shapes", k="auto")
    table, k = app.dataframe[0].value.set_index("Algorithm"), get_workspace(app).displayed_run.fit.k
    assert set(table["Groups"].drop("DBSCAN")) == {k}
    assert app.button(key="adopt-robust").disabled
    app.button(key="adopt-kmeans").click().run()
    assert (get_workspace(app).settings.k, get_workspace(app).displayed_run.fit.k) == ("auto", k)


@pytest.mark.parametrize("key", ["fuzzy-kmodes", "robust"], ids=["categories", "numbers"])
@pytest.mark.usefixtures("empty_cache")
def test_method_applied_with_auto_k_reproduces_its_panel_labels(open_app, get_workspace, monkeypatch, key):
    panel_fits, original_run_trial = {}, comparison.ComparisonSample.run_trial

    def record_trial(self, candidate):
        trial = original_run_trial(self, candidate)
        panel_fits.setdefault(candidate.key, trial.run.fit)
        return trial

    monkeypatch.setattr(comparison.ComparisonSample, "run_trial", record_trial)
    app = open_app("compare", sample="mixed", k="auto")
    previous_settings = get_workspace(app).settings
    app.button(key=f"adopt-{key}").click().run()
    assert compute_labelled_ari(get_workspace(app).displayed_run.fit.labels, panel_fits[key].labels) == pytest.approx(1)
    has_fixed_k_notice = any("no longer on Auto" in element.value for element in app.markdown)
    assert has_fixed_k_notice == (get_workspace(app).settings.k != "auto")
    assert get_workspace(app.button(key="undo").click().run()).settings == previous_settings


def test_undoing_an_applied_method_preserves_later_edits(open_app, get_workspace):
    app = open_app("compare")
    previous_settings = get_workspace(app).settings
    app.button(key="adopt-kmeans").click().run()
    app.switch_page("pages/groups.py").run()
    next(text_input for text_input in app.text_input if "name" in text_input.key).set_value("Regulars").run()
    get_workspace(app).settings = replace(get_workspace(app).settings, summarise_outliers=False)
    app.switch_page("pages/compare.py").run().button(key="undo-adoption").click().run()
    assert get_workspace(app).settings == replace(previous_settings, summarise_outliers=False)
    assert "Regulars" in get_workspace(app).displayed_run.names


def open_query(app, query):
    app.query_params.clear()
    app.query_params.update(query)
    return app.run()


def test_url_restores_selected_methods_and_toggle(open_app):
    app = open_app("compare")
    app.multiselect(key="compare-algorithms").set_value(["cure", "kmeans"]).run()
    select_tab(app, "detectors")
    app.multiselect(key="compare-detectors").set_value([]).run()
    select_tab(app, "starts")
    app.toggle(key="compare-removal").set_value(True).run()
    second_app = open_query(open_app("compare"), app.query_params)
    assert second_app.toggle(key="compare-removal").value
    select_tab(second_app, "detectors")
    assert second_app.multiselect(key="compare-detectors").value == []
    select_tab(second_app, "algorithms")
    assert second_app.multiselect(key="compare-algorithms").value == ["cure", "kmeans"]


def test_unknown_and_duplicate_methods_in_url_are_ignored(open_app):
    app = open_query(open_app("compare"), {"algorithms": "kmeans,nonsense,,kmeans"})
    assert app.multiselect(key="compare-algorithms").value == ["kmeans"]
    open_query(app, {"algorithms": "nonsense"})
    assert len(app.multiselect(key="compare-algorithms").value) == 4
