"""Tests that the preprocessing summary has no duplicate notes and that previews are rounded."""

import numpy as np
import pandas as pd

from robustkm import Preparation, Settings, run_on
from robustkm.dashboard.pages.data.source import build_table_preview
from robustkm.dashboard.pages.export.common import build_labelled_preview
from robustkm.views.export.row_results import build_row_results
from tests.helpers import READING_CASES, read_frame


def test_total_column_and_log_scale_are_each_explained_once(open_app, upload_file):
    app = upload_file(open_app("data"), (READING_CASES / "pivot-blanks.csv").read_bytes())
    app.switch_page("pages/groups.py").run()
    page_text = " ".join(element.value for element in (*app.markdown, *app.caption)).replace("\\", "")
    assert page_text.count("the total of") == 1
    assert page_text.lower().count("on a log scale") == 1
    assert "--" not in page_text.replace("\u2060", "")


def test_survey_awaiting_scores_shows_info_instead_of_error(open_app, upload_file):
    app = upload_file(open_app("data"), (READING_CASES / "survey-tied-words.csv").read_bytes())
    app.switch_page("pages/groups.py").run()
    assert not app.error and "Answer above" in app.info[-1].value


def test_previews_round_long_decimals_and_preserve_short_ones():
    offsets = np.arange(20) ** 2
    frame = pd.DataFrame({"a": 1000 / 3 + offsets, "b": (1 + offsets) / 7e5, "c": 12345.678 + offsets})
    table = read_frame(frame.round({"c": 3}))
    assert build_table_preview(table)[0].iloc[0].tolist() == [333.33, 1.429e-06, 12345.678]
    preview_frame = build_labelled_preview(build_row_results(run_on(table, Settings(k=2))))
    assert preview_frame.iloc[0, :3].tolist() == ["333.33", "1.429e-06", "12345.678"]


def test_dropped_rows_are_counted_only_in_row_summary(make_blob_frame):
    frame = make_blob_frame().assign(name=[f"shop {n}" for n in range(120)])
    frame.iloc[:5, 0], frame.iloc[5, :3] = np.nan, np.nan
    run = run_on(read_frame(frame), Settings(k=2, preparation=Preparation(missing="drop")))
    assert "6 left out" in run.account
    assert not any("Left out 5" in note for note in run.notes)


def test_row_summary_of_aggregated_transactions_omits_dropped_count():
    rng = np.random.default_rng(0)
    transactions = pd.DataFrame({"Customer": [f"C{n % 40}" for n in range(200)]})
    transactions["Amount"] = rng.lognormal(3, 1, 200).round(2)
    transactions.loc[:4, "Customer"] = None
    run = run_on(read_frame(transactions, per="Customer"), Settings(k=2))
    assert "Left out 5" in run.table.aggregation.description
    assert run.account.startswith("40 rows made") and "left out" not in run.account
