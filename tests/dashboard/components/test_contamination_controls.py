import io
import re
from dataclasses import replace

import pandas as pd

from robustkm.dashboard.pages.export import download_button


def get_banner_text(app):
    return next((text.value for text in app.markdown if text.value.startswith("**Spoil")), None)


def count_displayed_rows(app):
    return len(app.session_state["connection"].workspace.displayed_run.table.frame)


def test_contamination_can_be_enabled_and_disabled(open_app):
    app = open_app("watch", sample="iris")
    assert get_banner_text(app) is None
    app.selectbox(key="spoil-kind").set_value("far").run()
    app.select_slider(key="spoil-share").set_value(0.1).run()
    assert count_displayed_rows(app) == 165
    baseline_percent, robust_percent = map(float, re.findall(r"([\d.]+)%", get_banner_text(app)))
    assert "15 added rows" in get_banner_text(app)
    assert robust_percent < 5 < 25 < baseline_percent
    app.button(key="unspoil").click().run()
    assert (get_banner_text(app), count_displayed_rows(app)) == (None, 150)


def test_overrides_of_injected_rows_are_removed_with_them(open_app):
    app = open_app("watch", sample="iris", spoil="far")
    active_workspace = app.session_state["connection"].workspace
    active_workspace.settings = replace(active_workspace.settings, keep_rows=(3, 151))
    app.button(key="unspoil").click().run()
    assert active_workspace.settings.keep_rows == (3,)


def test_contamination_can_be_disabled_after_it_fails_on_categorical_data(open_app):
    app = open_app("watch", sample="survey", spoil="far")
    assert "no numbers to spoil" in app.error[0].value
    assert not app.button(key="unspoil").click().run().error


def test_banner_states_when_a_page_uses_clean_data(open_app):
    app = open_app(spoil="code")
    for page in ("data", "export"):
        assert "unspoiled data" in get_banner_text(app.switch_page(f"pages/{page}.py").run())
    assert get_banner_text(app.switch_page("pages/playground.py").run()) is None
    assert not app.exception


def test_injected_rows_are_never_exported(open_app, monkeypatch):
    def download_exports(**query):
        exported_files = []
        monkeypatch.setattr(
            download_button.st, "download_button", lambda _, data, *args, **kwargs: exported_files.append(data)
        )
        app = open_app("watch", sample="iris", **query).switch_page("pages/export.py").run()
        for key in ("table-csv", "summary-csv", "model", "table-xlsx", "report"):
            app.button(key=f"download-{key}").click().run()
        return count_displayed_rows(app), exported_files

    (_, clean_files), (row_count, contaminated_files) = download_exports(), download_exports(spoil="background")
    assert row_count == 165
    assert contaminated_files[:3] == clean_files[:3]
    actual, expected = (
        pd.read_excel(io.BytesIO(exported_files[3]), engine="openpyxl")
        for exported_files in (contaminated_files, clean_files)
    )
    assert actual.equals(expected)
    assert "150 rows" in contaminated_files[4] and "Added row" not in contaminated_files[4]


def test_cluster_name_set_during_contamination_persists_in_url_and_afterwards(open_app, get_workspace):
    app = open_app("groups", sample="iris", spoil="far")
    app.text_input(key="name-0").set_value("Mine").run()
    assert "Mine" in get_workspace(open_app("watch", **app.query_params)).displayed_run.names
    assert "Mine" in get_workspace(app.button(key="unspoil").click().run()).displayed_run.names
