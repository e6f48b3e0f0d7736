import pandas as pd
import pytest

from robustkm.dashboard.state import Upload, cache
from robustkm.settings import ReadOptions
from robustkm.utils.paths import SAMPLE_DATA_DIRECTORY

PENGUINS = pd.read_csv(SAMPLE_DATA_DIRECTORY / "penguins.csv")
ERROR_ROWS = [0, 12, 50, 159, 200, 283]
BATCH_KEY = "all-another-unit-3"


@pytest.fixture
def penguins_in_kg():
    frame = PENGUINS.copy()
    frame.loc[ERROR_ROWS, "body_mass_g"] /= 1000
    return frame


@pytest.fixture
def app(open_app, upload_file, penguins_in_kg):
    return upload_file(open_app("outliers"), penguins_in_kg)


def click_button(app, key):
    app.button(key=key).click().run()
    assert not app.exception


def get_page_text(app):
    return " ".join(element.value for element in (*app.markdown, *app.caption)).replace("\\", "")


def test_batch_is_corrected_in_one_undo_step(app, get_workspace, penguins_in_kg):
    workspace = get_workspace(app)
    assert app.button(key=f"accept-{BATCH_KEY}").label == "Use all 6 suggestions"
    assert app.subheader[1].value == "Rare rows"
    assert "body_mass_g **3.75** looks like kilograms. Did you mean 3,750?" in get_page_text(app)
    assert "Row 13" not in set(app.dataframe[0].value["Name"])
    labels = workspace.displayed_run.fit.labels

    click_button(app, f"accept-{BATCH_KEY}")
    assert workspace.table.frame["body_mass_g"].equals(PENGUINS["body_mass_g"])
    assert workspace.displayed_run.previous_result
    assert (workspace.displayed_run.fit.labels == labels).mean() > 0.98
    gentoo_mask = PENGUINS["species"] == "Gentoo"
    old_mean, new_mean = (frame["body_mass_g"][gentoo_mask].mean() for frame in (penguins_in_kg, PENGUINS))
    assert f"the plain mean of body_mass_g went from {old_mean:,.0f} to {new_mean:,.0f}" in get_page_text(app)
    assert app.button(key="undo").help.replace("\\", "") == "Undo the change to 6 cells of body_mass_g"

    click_button(app, "undo")
    assert workspace.table.frame["body_mass_g"][0] == 3.75
    click_button(app, "redo")
    click_button(app, "undo-correction-12-body_mass_g")
    assert [correction.row for correction in workspace.table.corrections] == [0, 50, 159, 200, 283]
    assert app.button(key="accept-cell-12-3").label == r"Use 3\,200"


def test_cells_are_typed_blanked_and_confirmed(app, get_workspace):
    app.number_input(key="value-cell-0-3-0").set_value(37.5)
    click_button(app, "save-cell-0-3")
    app.number_input(key="value-cell-0-3-0").set_value(3700)  # 37.5 is a likely error too
    click_button(app, "save-cell-0-3")
    click_button(app, "blank-cell-12-3")
    click_button(app, "confirm-cell-50-3")
    workspace = get_workspace(app)
    assert [correction[:4] for correction in workspace.table.corrections] == [
        (0, "body_mass_g", 3.75, 3700),
        (12, "body_mass_g", 3.2, None),
        (50, "body_mass_g", 3.5, 3.5),
    ]
    assert "1 row with a cell that you marked as right is still an outlier" in get_page_text(app)
    click_button(app, "keep-confirmed")
    assert workspace.settings.keep_rows == (50,)
    assert "still an outlier" not in get_page_text(app)


def test_both_cells_of_a_swap_are_corrected_together(open_app, upload_file, get_workspace):
    frame = PENGUINS.copy()
    frame.loc[0, ["bill_length_mm", "flipper_length_mm"]] = 181, 39.1
    app = upload_file(open_app("outliers"), frame)
    app.text_input(key="find-row").set_value("row 1").run()
    assert "?." not in get_page_text(app)
    chart_columns = {app.selectbox(key=f"outlier-{channel}").value for channel in "xy"}
    assert chart_columns == {"bill_length_mm", "flipper_length_mm"}
    click_button(app, "accept-row-0-0")
    assert get_workspace(app).table.frame.loc[0, ["bill_length_mm", "flipper_length_mm"]].tolist() == [39.1, 181]
    click_button(app, "undo-cell-0")
    assert not get_workspace(app).corrections


def test_corrections_follow_rows_through_uploads_and_rereads(app, upload_file, get_workspace, penguins_in_kg):
    click_button(app, f"accept-{BATCH_KEY}")
    penguins_in_kg.loc[12, "body_mass_g"] = 3200
    upload_file(app, penguins_in_kg[::-1])
    workspace, client = get_workspace(app), app.session_state["connection"].client
    assert workspace.table.frame["body_mass_g"].equals(PENGUINS["body_mass_g"][::-1].reset_index(drop=True))
    assert "1 correction was not applied" in client.upload_notice

    client.pending_upload = Upload("mine.csv", workspace.data, ReadOptions(skip_lines=(2,)), workspace.key)
    app.run()
    assert workspace.table.frame["body_mass_g"].equals(PENGUINS["body_mass_g"][-2::-1].reset_index(drop=True))


def test_corrected_sample_becomes_a_private_copy(open_app, get_workspace, empty_cache, monkeypatch):
    app = open_app("outliers", sample="patients", k="3")
    sample_workspace = get_workspace(app)
    monkeypatch.setattr(cache.SHARED_STORE, "compute_once", lambda *_: pytest.fail("a result was shared"))
    click_button(app, next(button.key for button in app.button if str(button.key).startswith("blank-cell")))
    workspace = get_workspace(app)
    assert workspace.corrections
    assert workspace.settings.previous
    assert not sample_workspace.corrections
    assert set(app.query_params) == {"file", "k"}
    assert workspace.to_evicted_file().settings == sample_workspace.settings


def test_injected_rows_cannot_be_corrected(open_app, get_workspace):
    app = open_app("outliers", sample="iris", spoil="slip")
    assert (get_workspace(app).displayed_run.features.suspects.likely_errors.rows >= 150).any()
    assert not [button for button in app.button if str(button.key).startswith("blank-")]


def test_export_offers_the_files_that_reproduce_the_corrections(app):
    click_button(app, f"accept-{BATCH_KEY}")
    app.switch_page("pages/export.py").run()
    assert {"download-cleaned", "download-changes", "download-corrections"} <= {button.key for button in app.button}
    assert "--corrections mine-corrections.csv --cleaned mine-cleaned.csv" in app.code[0].value
    assert "read_corrections('mine-corrections.csv')" in app.code[1].value
