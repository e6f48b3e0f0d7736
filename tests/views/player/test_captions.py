"""Each caption is checked against the difference between its view and the previous view."""

import base64
import re
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

from robustkm import Preparation, Settings, run_on
from robustkm.analysis.run import run_baseline
from robustkm.data.table import Table
from robustkm.preprocessing.contamination import CONTAMINATION_KINDS, generate_outlier_rows
from robustkm.utils.arrays import count_reassigned_rows
from robustkm.views.charts.projection import build_discriminant_plane
from robustkm.views.player import build_scene
from robustkm.views.player.side import NO_CLUSTER, OUTLIER_ROW_FLAG

SETTING_VARIANTS = [
    {},
    {"shapes": "learned"},
    {"screen": False},
    {"init": "random", "n_init": 1, "shapes": "learned"},
    {"shapes": "round", "outlier_options": {"threshold": 1.0}},
    {"algorithm": "kmeans-minus-minus"},
    {"outlier": "lof", "screen": False},
    {"max_iter": 2},
    {"algorithm": "adaptive-tukey"},
]


def build_random_run(seed):
    """Return a run on correlated clusters of unequal size, with outliers or missing values."""
    rng = np.random.default_rng(seed)
    k, n_features = rng.integers(2, 5), rng.integers(2, 5)
    mixing_matrix = np.eye(n_features) + rng.normal(size=(n_features, n_features)) * rng.choice([0.2, 2])
    clusters = [
        rng.normal(size=(rng.integers(30, 90), n_features)) @ mixing_matrix + rng.uniform(40, 54, n_features)
        for _ in range(k)
    ]
    values = np.vstack(clusters)
    values = np.vstack([values, generate_outlier_rows(values, list(CONTAMINATION_KINDS)[seed % 4], rng)])
    values[rng.integers(len(values), size=4 * (seed % 5 == 0)), 0] = np.nan
    frame = pd.DataFrame(values).add_prefix("size ")
    setting_overrides = SETTING_VARIANTS[seed % len(SETTING_VARIANTS)]
    settings = Settings(k=int(k), preparation=Preparation(columns=tuple(frame)), **setting_overrides)
    return run_on(Table.from_frame(frame), settings)


def parse_row_count(caption, suffix_pattern):
    match = re.search(rf"([\d,]+) (?:\w+ )?rows? {suffix_pattern}", caption)
    return int(match[1].replace(",", "")) if match else 0


def assert_captions_match_views(run, side):
    retained_mask = ~np.isin(np.arange(len(run.fit.labels)), run.fit.dropped_rows)
    states = [np.frombuffer(base64.b64decode(rows), np.uint8) for rows in side["rowStates"]]
    steps, changed_count = iter(run.fit.steps), None
    for previous_view, view in pairwise(side["views"]):
        caption = view["caption"]
        previous_states = states[previous_view["rowStatesIndex"]]
        current_states = states[view["rowStatesIndex"]]
        previous_outlier_mask, outlier_mask = previous_states >= OUTLIER_ROW_FLAG, current_states >= OUTLIER_ROW_FLAG
        previous_states, current_states = (
            row_states[retained_mask].astype(int) & NO_CLUSTER for row_states in (previous_states, current_states)
        )
        assert view["outlierCount"] == outlier_mask.sum()
        if re.search("assign|fit shapes", view["label"]):
            step, changed_count = next(steps), np.count_nonzero(previous_states != current_states)
            if previous_view["label"] != "Start":
                assert parse_row_count(caption, "changes? group") == changed_count
                assert ("No row changes" in caption) == (not changed_count)
            assert parse_row_count(caption, "newly flagged") == np.count_nonzero(outlier_mask > previous_outlier_mask)
            assert parse_row_count(caption, "no longer flagged") == np.count_nonzero(
                previous_outlier_mask > outlier_mask
            )
            assert parse_row_count(caption, "in all") == (
                outlier_mask.sum() if (previous_outlier_mask != outlier_mask).any() else 0
            )
            assert ("restart" in caption) == step.is_reinitialised
        if "fit shapes" in view["label"]:
            assert changed_count <= count_reassigned_rows(previous_states, current_states) + 0.1 * len(
                current_states
            ), "cluster labels were permuted"
            is_tied = len({tuple(ellipse[2:]) for ellipse in view["covariances"]}) == 1
            assert step.is_reinitialised or ("shared by all" in caption) == is_tied
        if view["label"].endswith("move"):
            is_stationary = view["centres"] == previous_view["centres"]
            assert is_stationary or "No centre moves" not in caption
            assert ("No centre moves" in caption) == np.allclose(step.centres_before, step.centres_after, 0, 1e-9)
        if view["label"] == "Result":
            assert f"after {len(run.fit.steps)} step" in caption
            assert (f"{outlier_mask.sum()} outlier row" in caption) == outlier_mask.any()
            if "Settled" in caption:
                assert not changed_count and (previous_states == current_states)[~outlier_mask[retained_mask]].all()


@pytest.mark.parametrize("seed", range(72))
def test_every_caption_matches_its_view(seed):
    run = build_random_run(seed)
    baseline_run = run_baseline(run)
    left, right = build_scene(run, baseline_run, build_discriminant_plane(run))["sides"]
    assert_captions_match_views(baseline_run, left)
    assert_captions_match_views(run, right)


def test_row_summary_counts_noise_rows_as_outliers():
    run = build_random_run(0)
    row_summary = run_on(run.table, Settings(algorithm="dbscan")).account
    assert "outliers in no group" in row_summary and "none is an outlier" not in row_summary
