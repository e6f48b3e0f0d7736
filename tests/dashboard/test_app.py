import pytest

from robustkm.algorithms import ALGORITHMS
from robustkm.dashboard.components.navigation import MAIN_PAGES, TEACHING_PAGES
from robustkm.detectors import DETECTORS
from robustkm.distances import DISTANCES
from robustkm.preprocessing.samples import SAMPLES


@pytest.mark.parametrize("page", MAIN_PAGES | TEACHING_PAGES)
def test_every_page_opens(open_app, page):
    app = open_app(page)
    assert len(app.title) == 1 and not app.error


@pytest.mark.parametrize(("n_features", "k"), [(1, 2), (2, 1), (5, 6), (3, 12)])
def test_every_page_renders_for_any_column_count_and_k(
    open_app, upload_file, make_blob_frame, get_workspace, n_features, k
):
    app = upload_file(open_app(), make_blob_frame(150, n_features))
    app.number_input(key="k").set_value(k).run()
    for page in (*MAIN_PAGES, "figure2"):
        app.switch_page(f"pages/{page}.py").run()
        assert not app.exception and not app.error, page
    assert get_workspace(app).displayed_run.fit.centres.shape == (k, n_features)


@pytest.mark.parametrize("sample", SAMPLES)
def test_watch_page_fits_every_sample(open_app, get_workspace, sample):
    app = open_app("watch", sample=sample)
    assert not app.error and get_workspace(app).displayed_run.fit.k == SAMPLES[sample].k


def test_every_registered_detector_and_numeric_algorithm_can_be_selected(open_app, get_workspace):
    app = open_app("watch", sample="iris")
    for key in DETECTORS:
        app.selectbox(key="any-outlier").set_value(key).run()
        assert not app.exception and not app.error and get_workspace(app).displayed_run.settings.outlier == key
    for key in (key for key, algorithm in ALGORITHMS.items() if algorithm.feature_kind == "numeric"):
        app.selectbox(key="algorithm").set_value(key).run()
        assert not app.exception and not app.error and get_workspace(app).displayed_run.algorithm.key == key


def test_sidebar_settings_are_applied_to_fit(open_app, get_workspace):
    app = open_app("watch", sample="iris")
    app.number_input(key="k").set_value(4).run()
    app.selectbox(key="outlier").set_value("zscore").run()
    app.slider(key="outlier_options.zscore.threshold").set_value(2.0).run()
    app.slider(key="weight-cosine").set_value(0.5).run()
    app.selectbox(key="init").set_value("rows").run()
    app.number_input(key="start-row-0").set_value(7).run()
    run = get_workspace(app).displayed_run
    assert (run.fit.k, run.fit.cellwise_outliers.rule) == (4, "z-score")
    assert run.settings.outlier_options == {"threshold": 2.0} and run.fit.metric.term_weights[1] > 0
    assert run.features.values[6].tolist() in run.fit.steps[0].centres_before.tolist()


def test_correlation_is_disabled_on_two_columns_with_the_reason(open_app):
    app = open_app("watch")
    assert app.slider(key="weight-correlation").disabled
    assert any("at least three columns" in caption.value for caption in app.sidebar.caption)


def test_changing_page_or_axes_preserves_state_without_refit(
    open_app, upload_file, make_blob_frame, get_workspace, recorded_fits
):
    app = upload_file(open_app("watch"), make_blob_frame(200, 4))
    app.number_input(key="k").set_value(5).run()
    fit_count = len(recorded_fits)
    app.selectbox(key="view-x").set_value("size d").run()
    for page in ("data", "playground", "outliers", "export", "watch"):
        app.switch_page(f"pages/{page}.py").run()
    assert len(recorded_fits) == fit_count
    assert (app.number_input(key="k").value, app.selectbox(key="view-x").value) == (5, "size d")
    assert get_workspace(app).table.name == "mine.csv"


def test_url_query_restores_settings_and_axes(open_app, get_workspace):
    first_app = open_app("watch", sample="wine")
    first_app.number_input(key="k").set_value(4).run()
    first_app.selectbox(key="outlier").set_value("none").run()
    first_app.selectbox(key="view-x").set_value("hue").run()
    second_app = open_app("watch", **first_app.query_params)
    original_run, restored_run = get_workspace(first_app).displayed_run, get_workspace(second_app).displayed_run
    assert restored_run.settings == original_run.settings
    assert (
        restored_run.table.name == "Italian wines" and get_workspace(second_app).view_state.plot_columns["x"] == "hue"
    )


def test_invalid_query_params_are_ignored_or_reported(open_app, get_workspace):
    app = open_app(sample="nope", k="many", scale="[", x="gone", spoil="far", spoil_share="nan")
    assert not app.error and get_workspace(app).displayed_run.fit.k == 3
    assert "boxplot" in open_app(outlier="nope").error[0].value


def test_k_above_distinct_row_count_shows_error(open_app, upload_file):
    app = upload_file(open_app(), b"a,b\n" + b"1.5,2.5\n3.5,9.5\n7.5,4.5\n" * 9)
    app.number_input(key="k").set_value(4).run()
    assert "only 3 distinct rows" in app.error[0].value


@pytest.mark.usefixtures("private_caches")
def test_reupload_with_one_changed_cell_gives_new_result(open_app, upload_file, make_blob_frame, get_workspace):
    frame = make_blob_frame(60_000, 2)
    app = upload_file(open_app(), frame)
    assert not get_workspace(app).displayed_run.fit.outlier_mask[31_234]
    frame.iloc[31_234, 0] = 5000
    assert get_workspace(upload_file(app, frame)).displayed_run.fit.outlier_mask[31_234]


def test_accepting_default_encoding_loads_file(open_app, upload_file, make_blob_frame):
    app = upload_file(open_app(), make_blob_frame(50, 2).add_prefix("Größe ").to_csv().encode("cp1252"))
    next(button for button in app.button if button.label == "Read it this way").click().run()
    assert not app.session_state["connection"].client.rejected_upload and not app.warning


def test_selected_initialiser_survives_paper_method_toggle(open_app, get_workspace):
    app = open_app("watch", init="random")
    app.toggle(key="paper").set_value(True).run().toggle(key="paper").set_value(False).run()
    assert get_workspace(app).settings.init == "random"


def test_upload_defaults_to_auto_k_and_one_click_toggles_it(open_app, upload_file, make_blob_frame, get_workspace):
    app = open_app("watch", sample="shapes")
    assert (get_workspace(app).settings.k, app.button(key="k-auto").label) == (4, "Auto")
    assert upload_file(app, make_blob_frame()).button(key="k-auto").label == "Auto: 3"
    assert get_workspace(app.segmented_control(key="k-quick").set_value(5).run()).displayed_run.fit.k == 5
    assert get_workspace(app.button(key="k-auto").click().run()).displayed_run.settings.k == "auto"
    assert get_workspace(app.selectbox(key="sample").set_value("iris").run()).settings.k == 3


@pytest.mark.parametrize("init", ["rows", "centres"])
def test_manual_initialisation_and_auto_k_are_mutually_exclusive(open_app, get_workspace, init):
    app = open_app("watch", sample="iris", k="auto")
    selected_k = get_workspace(app).displayed_run.fit.k
    assert not app.selectbox(key="init").set_value(init).run().error
    assert get_workspace(app).settings.k == selected_k
    assert not app.button(key="k-auto").click().run().error
    assert (get_workspace(app).settings.k, get_workspace(app).settings.init) == ("auto", "auto")


def test_url_query_preserves_auto_k_spherical_covariance_and_names(open_app, get_workspace):
    first_app = open_app("groups", sample="iris", group_names='["", "Mine"]')
    first_app.segmented_control(key="shapes").set_value("round").run()
    assert get_workspace(first_app).displayed_run.fit.metric.mixture is None
    original_run = get_workspace(first_app).displayed_run
    restored_run = get_workspace(open_app("groups", **first_app.query_params)).displayed_run
    assert restored_run.settings == original_run.settings and "Mine" in restored_run.names
    query = first_app.button(key="k-auto").click().run().query_params
    assert get_workspace(open_app(**query)).displayed_run.settings.k == "auto"


def test_url_query_of_upload_discloses_no_file_content(open_app, upload_file, make_blob_frame, get_workspace):
    app = upload_file(open_app("watch"), make_blob_frame())
    app.selectbox(key="view-x").set_value("size c").run()
    app.selectbox(key="init").set_value("centres").run()
    app.radio(key="column_weighting").set_value("manual").run()
    app.slider(key="column-weight-size a").set_value(2.0).run()
    assert set(app.query_params) == {"file", "k", "init", "column_weighting"}


@pytest.mark.parametrize(
    "query",
    [
        {},
        {"outlier": "null"},
        {"scale": "null"},
        {"column_weighting": "equal"},
        {"distance_weights": "[1,0.5,0]"},
        *({"distance": key} for key in DISTANCES),
    ],
    ids=str,
)
def test_covariance_control_matches_fitted_covariance_type(open_app, get_workspace, query):
    app = open_app("data", sample="iris", **query)
    has_covariances = get_workspace(app).displayed_run.fit.metric.mixture is not None
    control = app.segmented_control(key="shapes")
    assert (control.value == "auto", control.disabled) == (has_covariances, not has_covariances)


def test_stale_widget_event_does_not_revert_previous_click(open_app, get_workspace):
    app = open_app("watch", sample="iris")
    app.segmented_control(key="k-quick").set_value(5).run()
    app.number_input(key="k").set_value(3)  # the stale value in the browser
    assert get_workspace(app.toggle(key="screen").set_value(False).run()).settings.k == 5
    assert get_workspace(app.number_input(key="k").set_value(3).run()).settings.k == 3


def test_remounted_widget_defaults_to_stored_value(open_app):
    app = open_app("watch", k="4", outlier="zscore", screen="false")
    assert app.number_input(key="k").proto.default == 4
    assert app.segmented_control(key="shapes").proto.default == [0]
    assert not app.toggle(key="screen").proto.default
    outlier = app.selectbox(key="outlier")
    assert outlier.proto.default == outlier.index > 0
