"""Tests that each file keeps its settings and that each change can be undone."""

import io
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from streamlit.testing.v1 import AppTest

from robustkm.dashboard.state import Upload
from robustkm.dashboard.state.uploads import MAX_UPLOADS_PER_CLIENT
from robustkm.settings import Preparation

PREPARATION_WITH_ROLE = Preparation(roles={"size c": "describe"})


def rename_first_cluster(app, name):
    next(text_input for text_input in app.main.text_input if "ame" in text_input.label).set_value(name).run()
    assert not app.exception


def get_rows_of_named_cluster(run, name):
    return run.features.rows[run.fit.labels == run.names.index(name)].tolist()


def build_workbook(**sheets):
    with pd.ExcelWriter(buffer := io.BytesIO()) as writer:
        for name, frame in sheets.items():
            frame.to_excel(writer, sheet_name=name, index=False)
    return buffer.getvalue()


@pytest.fixture
def reread_with_options(get_workspace):
    def submit_reread(app, **changes):
        workspace = get_workspace(app)
        read_options = replace(workspace.settings.reading, **changes)
        app.session_state["connection"].client.pending_upload = Upload("", workspace.data, read_options, workspace.key)
        assert not app.run().exception

    return submit_reread


@pytest.fixture
def open_edited_app(open_app, upload_file, get_workspace, make_blob_frame):
    """A factory of apps with an upload that has a column role, an override and a cluster name."""

    def build_app(content=None, name="mine.csv"):
        app = upload_file(open_app("groups"), make_blob_frame() if content is None else content, name)
        get_workspace(app).settings = replace(
            get_workspace(app).settings, k=3, preparation=PREPARATION_WITH_ROLE, exclude_rows=(50,)
        )
        rename_first_cluster(app.run(), "Regulars")
        return app

    return build_app


@pytest.fixture
def assert_edits_preserved(get_workspace):
    def check_edits(app, overridden_row=50):
        run = get_workspace(app).displayed_run
        assert not app.exception
        assert (run.settings.preparation, run.settings.exclude_rows) == (PREPARATION_WITH_ROLE, (overridden_row,))
        assert (run.settings.k, len(get_rows_of_named_cluster(run, "Regulars"))) in [(3, 20), (3, 40), (3, 60)]

    return check_edits


def test_upload_stays_selectable_while_sample_is_open(open_edited_app, get_workspace, assert_edits_preserved):
    app = open_edited_app()
    key = get_workspace(app).key
    app.selectbox(key="sample").set_value("iris").run()
    assert get_workspace(app).displayed_run.table.name == "Iris flowers"
    assert "Regulars" not in get_workspace(app).displayed_run.names
    assert app.selectbox(key="sample").options[0] == "mine.csv"
    assert_edits_preserved(app.selectbox(key="sample").set_value(key).run())


@pytest.mark.parametrize(
    "content",
    [
        b"%PDF-1.7",
        b"size a,size b\n1.5,2.5\n",
        b"<!DOCTYPE html>\n<html>\n<head><title>404</title></head>\n<body>Gone</body>\n</html>\n",
        b'{"error": "Not found", "status": 404}',
    ],
)
def test_invalid_file_with_same_name_is_rejected(open_edited_app, upload_file, assert_edits_preserved, content):
    app = upload_file(open_edited_app(), content)
    assert app.button(key="dismiss-refusal")
    assert_edits_preserved(app)


@pytest.mark.parametrize(
    ("widget", "key", "changed_value", "original_value"),
    [
        ("number_input", "k", 1, 3),
        ("number_input", "k", 2, 3),
        ("number_input", "k", 7, 3),
        ("toggle", "screen", False, True),
        ("selectbox", "algorithm", "dbscan", "robust"),
    ],
)
def test_cluster_names_are_restored_when_setting_is_reverted(
    open_edited_app, get_workspace, widget, key, changed_value, original_value
):
    app = open_edited_app()
    original_rows = get_rows_of_named_cluster(get_workspace(app).displayed_run, "Regulars")
    for value in (changed_value, original_value):
        getattr(app, widget)(key=key).set_value(value).run()
    assert get_rows_of_named_cluster(get_workspace(app).displayed_run, "Regulars") == original_rows


def test_merged_cluster_is_named_independently(open_edited_app, get_workspace):
    app = open_edited_app()
    rename_first_cluster(app.number_input(key="k").set_value(1).run(), "Everyone")
    names = get_workspace(app.number_input(key="k").set_value(3).run()).displayed_run.names
    assert "Regulars" in names and "Everyone" not in names
    assert get_workspace(app.number_input(key="k").set_value(1).run()).displayed_run.names == ("Everyone",)


def test_cluster_name_can_be_cleared_and_suggestions_are_not_stored(open_edited_app, get_workspace):
    app = open_edited_app()
    assert sorted(get_workspace(app).displayed_run.settings.group_names) == ["", "", "Regulars"]
    rename_first_cluster(app, "")
    assert get_workspace(app).displayed_run.settings.group_names == ()


def test_undo_and_redo_move_one_step_per_click(open_edited_app, get_workspace, assert_edits_preserved):
    app = open_edited_app()
    app.selectbox(key="init").set_value("rows").run()  # this also sets `start_rows`
    app.number_input(key="k").set_value(4).run()
    assert "number of groups" in app.button(key="undo").help and app.button(key="redo").disabled
    start_rows = get_workspace(app).settings.start_rows
    for _ in range(2):
        app.button(key="undo").click().run()
    assert_edits_preserved(app)
    assert (get_workspace(app).settings.init, get_workspace(app).settings.start_rows) == ("auto", ())
    assert "Regulars" not in get_workspace(app.button(key="undo").click().run()).displayed_run.names
    for _ in range(3):
        app.button(key="redo").click().run()
    assert (get_workspace(app).displayed_run.fit.k, get_workspace(app).settings.start_rows) == (4, start_rows)
    app.button(key="undo").click().run()
    assert app.number_input(key="seed").set_value(1).run().button(key="redo").disabled


@pytest.mark.parametrize("revert_action", ["undo", None, 1])
def test_reverting_header_row_restores_edits(
    open_edited_app, get_workspace, reread_with_options, assert_edits_preserved, revert_action
):
    app = open_edited_app()
    reread_with_options(app, header_row=3)
    assert len(get_workspace(app).table.frame) == 118 and not get_workspace(app).settings.exclude_rows
    if revert_action == "undo":
        app.button(key="undo").click().run()
    else:
        reread_with_options(app, header_row=revert_action)
    assert_edits_preserved(app)


def test_overrides_are_reindexed_after_skipped_line(open_edited_app, get_workspace, reread_with_options):
    reread_with_options(app := open_edited_app(), skip_lines=(5,))
    assert get_workspace(app).settings.exclude_rows == (49,) and "Regulars" in get_workspace(app).displayed_run.names


def test_reuploaded_or_corrected_workbook_keeps_selected_sheet(
    open_app, upload_file, get_workspace, make_blob_frame, reread_with_options, assert_edits_preserved
):
    large, small = make_blob_frame(300, 2, seed=1), make_blob_frame()
    app = upload_file(open_app("groups"), data := build_workbook(Large=large, Small=small), "book.xlsx")
    reread_with_options(app, sheet="Small")
    get_workspace(app).settings = replace(
        get_workspace(app).settings, k=3, preparation=PREPARATION_WITH_ROLE, exclude_rows=(50,)
    )
    rename_first_cluster(app.run(), "Regulars")
    assert_edits_preserved(upload_file(app, data, "book.xlsx"))
    small.iloc[50, 0] += 0.5
    assert_edits_preserved(upload_file(app, build_workbook(Large=large, Small=small), "book.xlsx"))
    assert get_workspace(app).table.frame.iloc[50, 0] == small.iloc[50, 0]
    assert [file.name for file in app.session_state["connection"].client.upload_workspaces] == ["book.xlsx"]


def test_corrected_file_warm_starts_until_user_resets(open_app, upload_file, get_workspace):
    frame = pd.DataFrame(np.random.default_rng(0).normal(50, 5, (300, 3)).round(2))
    frame.columns = ["height", "weight", "speed"]
    first_run = get_workspace(app := upload_file(open_app("groups"), frame)).displayed_run
    frame.iloc[:8] += 3
    second_run = get_workspace(upload_file(app, frame)).displayed_run
    assert second_run.names == first_run.names
    assert np.mean(second_run.fit.labels == first_run.fit.labels) > 0.9
    assert any("continues the earlier answer" in text.value for text in app.markdown)
    assert get_workspace(app.button(key="afresh").click().run()).displayed_run.fit.reassigned_count is None


def test_reordered_file_preserves_overrides_and_cluster_names(
    open_edited_app, upload_file, get_workspace, make_blob_frame, assert_edits_preserved
):
    app = open_edited_app()
    original_rows = get_rows_of_named_cluster(get_workspace(app).displayed_run, "Regulars")
    assert_edits_preserved(upload_file(app, make_blob_frame().iloc[::-1]), overridden_row=119 - 50)
    assert get_rows_of_named_cluster(get_workspace(app).displayed_run, "Regulars") == sorted(
        119 - np.array(original_rows)
    )


def test_longer_version_is_not_truncated_at_old_last_row(
    open_edited_app, upload_file, get_workspace, make_blob_frame, reread_with_options
):
    reread_with_options(app := open_edited_app(), last_row=111)
    assert len(get_workspace(upload_file(app, make_blob_frame(150))).table.frame) == 150


def test_different_rows_with_same_file_name_open_new_workspace(
    open_edited_app, upload_file, get_workspace, make_blob_frame, assert_edits_preserved
):
    app = open_edited_app()
    first_key = get_workspace(app).key
    settings = get_workspace(upload_file(app, make_blob_frame(seed=1))).displayed_run.settings
    assert (settings.preparation, settings.exclude_rows, settings.group_names) == (PREPARATION_WITH_ROLE, (), ())
    assert_edits_preserved(app.selectbox(key="sample").set_value(first_key).run())


def test_oldest_upload_is_evicted_and_requested_again(
    open_edited_app, upload_file, get_workspace, make_blob_frame, assert_edits_preserved
):
    app = open_edited_app()
    first_key = get_workspace(app).key
    for index in range(MAX_UPLOADS_PER_CLIENT):
        upload_file(app, make_blob_frame(30, 2, index), f"{index}.csv")
    app.selectbox(key="sample").set_value(first_key).run()
    assert app.title[0].value == "Open your file again"
    assert_edits_preserved(upload_file(app, make_blob_frame()))


def test_rereading_sample_leaves_original_sample_unchanged(open_app, get_workspace, reread_with_options):
    reread_with_options(app := open_app("watch", sample="iris"), last_row=101)
    assert len(get_workspace(app).table.frame) == 100 and "sample" not in app.query_params
    assert len(get_workspace(app.selectbox(key="sample").set_value("iris").run()).table.frame) == 150


def insert_invalid_cells(frame, *rows):
    frame = frame.astype(object)
    frame.iloc[list(rows), 1] = "oops"
    return frame


def click_skip_line_button(app):
    next(button for button in app.button if button.label.startswith("Leave out line")).click().run()
    return app


@pytest.mark.parametrize(
    ("correct_frame", "expected_row_count", "expected_skip_lines", "overridden_row"),
    [
        (lambda frame: frame, 120, (), 51),
        (lambda frame: frame.drop(10), 119, (), 50),
        (lambda frame: insert_invalid_cells(frame, 10).drop(3), 118, (11,), 49),
    ],
    ids=["corrected", "deleted", "moved up"],
)
def test_corrected_file_remaps_skipped_lines_and_overrides(
    open_app,
    upload_file,
    get_workspace,
    make_blob_frame,
    correct_frame,
    expected_row_count,
    expected_skip_lines,
    overridden_row,
):
    app = click_skip_line_button(upload_file(open_app("groups"), insert_invalid_cells(make_blob_frame(), 10)))
    get_workspace(app).settings = replace(get_workspace(app).settings, k=3, exclude_rows=(50,))
    rename_first_cluster(app.run(), "Regulars")
    run = get_workspace(upload_file(app, correct_frame(make_blob_frame()))).displayed_run
    assert (len(run.table.frame), run.settings.reading.skip_lines) == (expected_row_count, expected_skip_lines)
    assert (run.settings.k, run.settings.exclude_rows) == (3, (overridden_row,))
    assert "Regulars" in run.names


def test_new_version_with_invalid_line_inherits_settings(open_edited_app, upload_file, get_workspace, make_blob_frame):
    app = click_skip_line_button(upload_file(open_edited_app(), insert_invalid_cells(make_blob_frame(), 119)))
    settings = get_workspace(app).displayed_run.settings
    assert (settings.k, settings.reading.skip_lines) == (3, (121,))
    assert "Regulars" in settings.group_names


def test_last_row_is_remapped_by_trailing_lines(
    open_edited_app, upload_file, get_workspace, make_blob_frame, reread_with_options
):
    reread_with_options(app := open_edited_app(), last_row=111)
    assert len(get_workspace(upload_file(app, make_blob_frame().drop(3))).table.frame) == 109


def test_evicted_pasted_text_is_requested_with_paste_form(
    open_edited_app, upload_file, get_workspace, make_blob_frame, assert_edits_preserved
):
    text = make_blob_frame().to_csv(index=False, sep="\t")
    app = open_edited_app(text.encode(), "Pasted cells")
    first_key = get_workspace(app).key
    for index in range(MAX_UPLOADS_PER_CLIENT):
        upload_file(app, make_blob_frame(30, 2, index), f"{index}.csv")
    app.selectbox(key="sample").set_value(first_key).run()
    assert app.title[0].value == "Paste your cells again"
    app.text_area(key="pasted").set_value(text)
    assert_edits_preserved(app.button(key="use-pasted").click().run())


def test_selector_label_mentions_user_data_after_upload(open_app, upload_file, make_blob_frame):
    app = open_app("data")
    assert app.selectbox(key="sample").label == "Or pick a sample"
    assert upload_file(app, make_blob_frame()).selectbox(key="sample").label == "Or pick your data or a sample"


def test_only_record_displayed_run_writes_the_workspace():
    def get_then_record_run():
        from robustkm.dashboard import state

        assert state.get_displayed_run() is state.get_uncontaminated_run()
        assert state.get_last_displayed_run() is None
        state.record_displayed_run(first_run := state.get_displayed_run())
        state.update_settings(k=2)
        second_run = state.get_displayed_run()
        assert state.get_last_displayed_run() is first_run and state.get_previous_run() is None
        state.record_displayed_run(second_run)
        assert state.get_last_displayed_run() is second_run and state.get_previous_run().fit is first_run.fit
        state.set_contamination(state.ContaminationOptions("far", 0.1))
        state.record_displayed_run(state.get_uncontaminated_run())
        assert state.get_last_displayed_run() is second_run

    assert not AppTest.from_function(get_then_record_run, default_timeout=120).run().exception
