from functools import cache

import numpy as np
import pytest

from robustkm import Settings, read_table, run_on
from robustkm.analysis.validation import compare_with_baseline
from robustkm.utils.arrays import count_reassigned_rows
from robustkm.views.settings_diff import build_comparison_titles, summarise_settings_change
from robustkm.views.verdict import describe_baseline_difference
from tests.helpers import CLUSTERING_CASES, load_cached_sample

BASELINE_SENTENCE = "This is now the plain method, with no screen, log scales or shapes."


@cache
def build_customers_run(**setting_overrides):
    return run_on(load_cached_sample("customers"), Settings(**{"k": 3} | setting_overrides))


def test_change_summary_counts_differences():
    before, after = build_customers_run(), build_customers_run(outlier=None)
    moved_count = count_reassigned_rows(before.fit.labels, after.fit.labels)
    text = summarise_settings_change(before, after).text
    assert moved_count > 50
    assert f"{moved_count} rows changed group; 6 outliers lost;" in text
    assert text.endswith(f"{len(after.fit.steps)} steps (was {len(before.fit.steps)}). " + BASELINE_SENTENCE)
    assert "6 outliers gained" in summarise_settings_change(after, before).text
    assert "4 groups (was 3)" in summarise_settings_change(before, build_customers_run(k=4)).text


@pytest.mark.parametrize(
    ("change", "expected_explanation", "expected_title"),
    [
        ({"outlier": "zscore"}, "The screen had already removed all 6 outlier rows.", "Now: Z"),
        ({"init": "random"}, "Only the best of several starts is kept", "Now: start from Random"),
    ],
)
def test_unchanged_result_is_explained_with_masking_setting(change, expected_explanation, expected_title):
    before, after = build_customers_run(), build_customers_run(**change)
    summary = summarise_settings_change(before, after)
    assert np.array_equal(before.fit.labels, after.fit.labels)
    assert "no row changed group; no outlier gained or lost" in summary.text and expected_explanation in summary.text
    assert build_comparison_titles(before, after)[1].startswith(expected_title)
    assert summary.masking_setting.changes == ({"screen": False} if "outlier" in change else {"n_init": 1})


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        (load_cached_sample("customers"), "outliers pull its centres"),
        (load_cached_sample("spending"), "it has no log scales to tone down large values"),
        (read_table(CLUSTERING_CASES / "correlated.csv"), "it cannot learn the groups' shapes"),
    ],
)
def test_baseline_difference_names_main_cause(table, cause):
    run = run_on(table, Settings())
    assert describe_baseline_difference(run, compare_with_baseline(run)).endswith(f"mainly because {cause}.")
