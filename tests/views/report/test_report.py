import json
import re
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from plotly.offline import get_plotlyjs

from robustkm import Settings, run_on
from robustkm.algorithms import ALGORITHMS
from robustkm.analysis.run import run_baseline
from robustkm.data.table import Table
from robustkm.preprocessing.samples import SAMPLES
from robustkm.profiling.column_selection import list_excluded_columns
from robustkm.settings import Preparation
from robustkm.views.export.files import serialise_summary
from robustkm.views.methods_text import describe_methods
from robustkm.views.outlier_ranking import describe_outlier_totals
from robustkm.views.report import render_report
from tests.helpers import load_cached_sample, make_table, read_frame, run_on_data

MARKUP = "</script><!--<script><img src=x>&amp;"


class ParsedPage(HTMLParser):
    """The tags, visible text and scripts of an HTML document."""

    def __init__(self, html):
        super().__init__()
        self.tags, self.text, self.scripts = [], "", []
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)

    def handle_data(self, data):
        if self.tags[-1:] == ["script"] and data.strip():
            self.scripts.append(data)
        elif self.tags[-1:] != ["style"]:
            self.text += data


def test_report_escapes_user_text_and_has_no_external_urls():
    x = [*np.linspace(0, 1, 20), *np.linspace(9, 10, 20), 900]
    frame = pd.DataFrame({MARKUP: x, "name": [f"{MARKUP}{row}" for row in range(41)]})
    settings = Settings(k=2, group_names=(MARKUP,), preparation=Preparation(roles={"name": "name"}))
    run = run_on(Table.from_frame(frame, MARKUP), settings)
    page = ParsedPage(html := render_report(run, run_baseline(run)))
    assert "img" not in page.tags
    assert page.tags.count("script") == 4
    assert json.loads(page.scripts[0])["rowNames"][40] == f"{MARKUP}40"
    assert f"{MARKUP}40" in page.text
    assert f"1 · {MARKUP}" in page.text
    assert not re.search(r"https?:|@import|url\(", html.replace(get_plotlyjs(), ""))


@pytest.mark.parametrize(
    ("key", "changes"), [("survey", {}), ("mixed", {}), ("iris", {"algorithm": "dbscan"}), ("iris", {"k": 1})]
)
def test_report_renders_for_every_kind_of_result(key, changes):
    table = make_table(load_cached_sample(key).frame.iloc[::3])
    run = run_on(table, Settings(preparation=SAMPLES[key].preparation, **changes))
    text = ParsedPage(render_report(run, run_baseline(run))).text
    assert run.account in text
    assert f"The algorithm was {run.algorithm.title}" in text


def test_methods_paragraph_lists_settings_and_discloses_reconstruction():
    table = load_cached_sample("customers")
    settings = Settings(k=3, seed=41, outlier="zscore", outlier_options={"threshold": 2.5})
    text = describe_methods(run_on(table, settings))
    assert all(part in text for part in ("seed was 41", "Z-score", "threshold = 2.5", "K = 3"))
    assert "reconstruction" not in text
    text = describe_methods(run_on(table, Settings(k=3, algorithm="adaptive-tukey")))
    assert ALGORITHMS["adaptive-tukey"].reconstruction in text
    assert "screen" not in text


def test_methods_paragraph_reflects_automatic_k_and_covariance_type():
    run = run_on(load_cached_sample("penguins"), Settings())
    text = describe_methods(run)
    assert f"K = {run.fit.k}, chosen automatically" in text and "Student-t" in text
    text = describe_methods(run_on(run.table, Settings(k=3, shapes="round")))
    assert "kept round" in text and "Student-t" not in text and "automatically" not in text


def test_report_describes_preprocessing():
    rng = np.random.default_rng(0)
    transactions = pd.DataFrame({"Customer ID": rng.integers(1000, 1200, 900), "Comment": "none"})
    transactions["Amount"] = (rng.lognormal(3, 1.5, 1200)[transactions["Customer ID"]]).round(2)
    table = read_frame(transactions, per="Customer ID")
    run = run_on(table, Settings(k=2))
    first_page, remaining_text = ParsedPage(render_report(run, None)).text.split("How far to trust them")
    assert table.aggregation.description in first_page and "A log scale" in first_page
    assert "The number of groups is set to 2" in first_page
    assert all(name in first_page for name in run.names)
    omitted_columns = list_excluded_columns(table, Preparation())
    assert omitted_columns and all(
        column.name in remaining_text and column.reason in remaining_text for column in omitted_columns
    )


def test_report_names_suspected_sentinel_and_outlier_totals():
    frame = pd.DataFrame(np.random.default_rng(0).normal(50, 5, (200, 2)).round(1)).add_prefix("x")
    frame.loc[:7, "x0"] = 9999
    run = run_on_data(frame, k=2)
    text = ParsedPage(render_report(run, None)).text
    assert "9999 appears 8 times in x0" in text
    assert describe_outlier_totals(run) in text.split("How far to trust them")[0]


def test_front_page_has_stability_and_outcome_and_precedes_rules():
    frame = pd.DataFrame({"Spend": [*np.linspace(10, 20, 60), *np.linspace(80, 90, 40)]})
    frame["Left"] = ["yes"] * 15 + ["no"] * 65 + ["yes"] * 20
    settings = Settings(k=2, preparation=Preparation(roles={"Left": "outcome"}))
    text = ParsedPage(render_report(run_on(Table.from_frame(frame), settings), None)).text
    first_page, remaining_text = text.split("Who belongs in each group")
    assert "100% of rows stayed in their group" in first_page
    assert "at 50% against 35% overall" in first_page
    assert "Left rate: 25% (16% to 37%)" in first_page
    assert re.search(r"Spend over \d+\. In a test, right for 100%", remaining_text)


def test_summarise_outliers_setting_applies_to_report_and_summary():
    run = run_on(load_cached_sample("customers"), Settings(k=3, summarise_outliers=False))
    assert "Outlier rows are left out of these figures" in render_report(run, None)
    assert serialise_summary(run, False, False).decode().splitlines()[1].endswith(",294")
