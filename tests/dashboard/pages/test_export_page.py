import pytest

from robustkm import Settings, run_on
from robustkm.persistence import build_model, serialise_model
from robustkm.settings import Preparation, ReadOptions
from tests.helpers import CLUSTERING_CASES, load_cached_sample, run_on_case


@pytest.fixture(scope="module")
def model_bytes():
    settings = Settings(k=2, seed=9, group_names=("Many", "Few"))
    return serialise_model(build_model(run_on(load_cached_sample("customers"), settings)))


def find_uploader(app, key_prefix):
    return next(element for element in app.file_uploader if element.key.startswith(key_prefix))


def upload_saved_file(app, data):
    find_uploader(app, "saved-file").upload("saved.json", data).run()
    assert not app.exception
    return app


def join_text(elements):
    return " ".join(element.value for element in elements).replace("\\", "")


def test_export_uses_clean_rows_while_contamination_is_on(open_app, get_workspace):
    app = open_app("groups", spoil="far", spoil_share="0.1")
    app.switch_page("pages/export.py").run()
    assert len(get_workspace(app).displayed_run.table.frame) > 300
    assert "300 rows read: 300 grouped, of which 6 are outliers" in join_text(app.caption)
    assert app.dataframe[0].value["Customer"][0] == "C001"
    assert app.code[0].value.startswith("robustkm cluster customers.csv -k 3")


def test_algorithm_without_a_model_shows_the_reason(open_app):
    assert "cannot be saved as a model" in join_text(open_app("export", algorithm="dbscan").caption)


def test_model_settings_can_be_restored_when_current_settings_fail(open_app, model_bytes):
    app = upload_saved_file(open_app("export", distance="derivative"), model_bytes)
    assert app.error
    app.button(key="restore").click().run()
    assert not join_text(app.error)
    assert app.number_input(key="seed").value == 9
    assert app.dataframe[1].value["group_name"].tolist() == ["Many", "Few"]


def test_restored_settings_include_read_options_and_overrides(open_app):
    settings = Settings(reading=ReadOptions(missing_codes=("490",)), exclude_rows=(0,))
    app = upload_saved_file(open_app("export"), settings.to_json().encode())
    app.button(key="restore").click().run()
    assert "by position" in join_text(app.success)
    reasons = app.dataframe[0].value["outlier_reason"]
    assert (reasons[0], reasons[3]) == ("Excluded by you", "Placed by its other values: no value for Spend per visit")


def test_settings_for_another_table_are_not_applied(open_app):
    settings = Settings(k=5, preparation=Preparation(columns=("Height",)))
    app = upload_saved_file(open_app("export"), settings.to_json().encode())
    app.button(key="restore").click().run()
    assert "“Height”" in join_text(app.error)
    assert app.number_input(key="k").value == 3


def test_truncated_model_file_shows_an_error(open_app, model_bytes):
    assert "damaged" in join_text(upload_saved_file(open_app("export"), model_bytes[:-40]).error)


def test_model_labels_a_new_file_after_decimal_question_is_answered(open_app, get_workspace, model_bytes):
    app = upload_saved_file(open_app("export"), model_bytes.replace(b'"decimal": "."', b'"decimal": null'))
    data = b"Spend per visit\tVisits per year\n1,837\t20\n2,150\t62\n"
    find_uploader(app, "new-file").upload("new.tsv", data).run()
    assert "decimal mark" in join_text(app.warning)
    app.button(key="new-file-answer-0-0").click().run()
    assert app.dataframe[2].value["outlier"].tolist() == ["True", "True"]
    assert len(get_workspace(app).table.frame) == 300


def test_restored_cluster_names_are_exported_while_contamination_is_on(open_app, model_bytes):
    app = upload_saved_file(open_app("export", spoil="far"), model_bytes)
    app.button(key="restore").click().run()
    assert app.dataframe[1].value["group_name"].tolist() == ["Many", "Few"]


def test_failed_download_shows_an_error(open_app, upload_file, make_blob_frame):
    app = upload_file(open_app("export"), make_blob_frame().assign(note=["x" * 40_000, *["short"] * 119]))
    app.button(key="download-table-xlsx").click().run()
    assert "as CSV instead" in join_text(app.error)


def test_drift_shows_a_warning_and_refit_preserves_cluster_names(open_app, get_workspace):
    names = ("Gold", "Silver", "Bronze")
    original_run = run_on_case("week-1").with_cluster_names(names)
    app = upload_saved_file(open_app("export"), serialise_model(build_model(original_run)))
    find_uploader(app, "new-file").upload("new.csv", (CLUSTERING_CASES / "drift-new.csv").read_bytes()).run()
    assert "no longer fits" in join_text(app.warning)
    assert not app.button(key="refit").click().run().exception
    assert (get_workspace(app).name, get_workspace(app).displayed_run.names) == ("new.csv", names)
    assert "no longer fits" not in join_text(app.warning)


def test_rules_tab_shows_excel_formula_and_sql(open_app):
    app = open_app("export")
    assert not any("CASE" in element.value for element in app.code)
    app.session_state["connection"].client.ui_state.selected_tabs["export-tabs"] = "Rules"
    formula, sql = (element.value for element in app.run().code[:2])
    assert formula.startswith("=IF(") and "\nCASE\n  WHEN " in sql
