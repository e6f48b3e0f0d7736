import pytest

from robustkm.preprocessing import build_features


def get_page_text(app):
    return " ".join(element.value for element in app.markdown)


def get_button_keys(app):
    return {button.key for button in app.button}


def get_ranked_rows(app):
    return app.dataframe[0].value.set_index("Name")


def test_rows_can_be_kept_excluded_and_reset(open_app, get_workspace, monkeypatch, empty_cache):
    # Without the cell check, the sample's typing errors are listed as far rows.
    monkeypatch.setattr(build_features, "check_table", lambda *_: (None, None))
    app = open_app("outliers", sample="customers")
    name = app.subheader[-1].value
    assert get_ranked_rows(app)["Flag"].iloc[0] == "✕ Outlier"
    app.button(key="keep-row").click().run()
    [row] = get_workspace(app).settings.keep_rows
    assert not get_workspace(app).displayed_run.fit.outlier_mask[row]
    assert get_ranked_rows(app)["Flag"][name] == "Kept"
    app.button(key="undo-row").click().run()
    assert get_workspace(app).displayed_run.fit.outlier_mask[row]
    app.text_input(key="find-row").set_value("c002").run()
    app.button(key="exclude-row").click().run()
    assert get_ranked_rows(app)["Flag"]["C002"] == "✕ Excluded"
    app.button(key="undo-all").click().run()
    assert get_workspace(app).displayed_run.settings.exclude_rows == ()


def test_overrides_use_table_indices_when_rows_are_dropped(open_app, get_workspace):
    app = open_app("outliers", sample="penguins")
    app.text_input(key="find-row").set_value("10").run()
    app.button(key="exclude-row").click().run()
    assert get_workspace(app).displayed_run.settings.exclude_rows == (9,)
    assert get_ranked_rows(app)["Flag"]["Row 10"] == "✕ Excluded"


def test_injected_rows_cannot_be_overridden(open_app):
    app = open_app("outliers", spoil="far")
    app.text_input(key="find-row").set_value("row 301").run()
    assert app.subheader[-1].value == "Added row 1"
    assert not {"keep-row", "exclude-row"} & get_button_keys(app)


def test_highest_scoring_row_is_selected_when_none_is_flagged(open_app):
    app = open_app("outliers", sample="iris", algorithm="kmeans")
    assert "No row is an outlier" in get_page_text(app)
    assert app.subheader[0].value == get_ranked_rows(app)["Unusualness"].idxmax()


def test_ambiguous_search_shows_a_button_per_match(open_app):
    app = open_app("outliers", sample="countries")
    app.text_input(key="find-row").set_value("congo").run()
    match_buttons = [button for button in app.button if str(button.key).startswith("match-")]
    assert len(match_buttons) == 2
    assert not app.subheader
    match_buttons[1].click().run()
    assert "Congo" in app.subheader[0].value


@pytest.mark.parametrize(
    "query",
    [
        {"k": "1"},
        {"k": "12", "outlier": "lof"},
        {"algorithm": "dbscan"},
        {"sample": "survey"},
        {"sample": "mixed"},
        {"sample": "iris", "preparation": '{"columns": ["petal_width_cm"]}'},
    ],
    ids=str,
)
def test_ranked_rows_have_reasons_for_every_result_type(open_app, query):
    app = open_app("outliers", **query)
    assert not app.error
    assert len(get_ranked_rows(app)) >= 12
    assert get_ranked_rows(app)["Why"].str.len().min() > 10
