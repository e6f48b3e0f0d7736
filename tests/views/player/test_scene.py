import base64
import json
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from robustkm import Settings, run_on
from robustkm.algorithms import ALGORITHMS
from robustkm.analysis.run import run_baseline
from robustkm.engine.replay import find_first_flagged_steps
from robustkm.features import Column, LogTransform
from robustkm.formats import Format
from robustkm.persistence import parse_settings
from robustkm.preprocessing.build_features import build_features
from robustkm.settings import Preparation
from robustkm.utils.text import format_list
from robustkm.views.axes import compute_ticks, select_separating_columns
from robustkm.views.charts.boxplots import compute_boxplots
from robustkm.views.charts.projection import select_plane
from robustkm.views.formatting import quote_survey_question, truncate_text
from robustkm.views.player import build_scene
from robustkm.views.player.side import NO_CLUSTER, OUTLIER_ROW_FLAG
from robustkm.views.plot_sample import MAX_PLOTTED_ROWS, select_plotted_rows
from tests.helpers import load_cached_sample, make_table, run_on_data, run_on_sample


@cache
def run_with_three_clusters(key, **settings):
    return run_on(load_cached_sample(key), Settings(k=3, **settings))


def build_run(columns, **setting_overrides):
    return run_on_data(columns, preparation=Preparation(columns=tuple(columns)), **setting_overrides)


@cache
def build_scene_data(run, axes="best"):
    plane = select_plane(run, select_separating_columns(run) if axes == "best" else axes)
    return json.loads(json.dumps(build_scene(run, run_baseline(run), plane), allow_nan=False))


def decode_row_states(side, view):
    return np.frombuffer(base64.b64decode(side["rowStates"][view["rowStatesIndex"]]), np.uint8)


def find_view(side, label):
    return next(view for view in side["views"] if view["label"] == label)


def compute_ellipse_radii(ellipse, scene_data):
    """Return each plotted row's distance from the centre of `ellipse`, with 1 on its outline."""
    x, y, a, b, c = ellipse
    offsets = np.array([scene_data["x"]["positions"], scene_data["y"]["positions"]]) - [[x], [y]]
    return np.linalg.norm(np.linalg.solve([[a, b], [b, c]], offsets), axis=0)


def test_prefilter_drops_exactly_the_rows_outside_every_ellipse():
    checked_run = run_with_three_clusters("customers")
    # Without the cell check, the six typing errors are left for the ellipses.
    run = run_on(checked_run.table, checked_run.settings, features=replace(checked_run.features, suspects=None))
    scene_data = build_scene_data(run)
    side = scene_data["sides"][1]
    coarse_view, dropped_rows_view = (find_view(side, f"Screen: {part}") for part in ("rough groups", "rows beyond"))
    assert (decode_row_states(side, coarse_view) == run.fit.prefilter.predict_components(run.features.values)).all()
    outside_mask = (
        np.min([compute_ellipse_radii(limit, scene_data) for limit in dropped_rows_view["limits"]], axis=0) > 1
    )
    assert outside_mask.sum() == 6
    assert (outside_mask == (decode_row_states(side, dropped_rows_view) >= OUTLIER_ROW_FLAG)).all()


def build_unit_error_run(**setting_overrides):
    """Return a run on two clusters of 60 rows, in which row 70 has its height in metres."""
    rng = np.random.default_rng(0)
    heights, weights = (rng.normal(np.repeat(means, 60), 3).round() for means in ([150, 190], [50, 90]))
    heights[70] = 1.91
    return build_run({"height": heights, "weight": weights}, k=2, **setting_overrides)


def test_prefilter_drops_likely_error_first_and_assigns_it_by_its_other_values():
    run = build_unit_error_run()
    side = build_scene_data(run)["sides"][1]
    views = [view for view in side["views"] if view["phase"] == "Screen"]
    assert views[0]["caption"].startswith("The screen drops 1 row with a likely error, Row 71: height 1.91 ")
    assert views[0]["caption"].endswith("Did you mean 191?")
    assert [views[1]["caption"], views[3]["caption"]] == [
        "Next the screen looks for far rows. It sketches 2 rough groups of the rows that are left.",
        "The screen finds no other row far from every group.",
    ]
    for view in views:
        assert np.flatnonzero(decode_row_states(side, view) >= OUTLIER_ROW_FLAG).tolist() == [70]
    step_states = decode_row_states(side, find_view(side, "Step 1: move"))
    assert step_states[70] == OUTLIER_ROW_FLAG + (step_states[71] & NO_CLUSTER)


def test_prefilter_views_stay_synchronised_when_one_side_has_no_likely_error():
    run, left_run = build_unit_error_run(keep_rows=(70,)), build_unit_error_run()
    scene_data = build_scene(run, left_run, select_plane(run, None), titles=("Before", "After"))
    frames = [frame for frame in scene_data["frames"] if frame["phase"] == "Screen"]
    assert len(frames) == 4
    for frame in frames:
        views = [side["views"][index] for side, index in zip(scene_data["sides"], frame["views"], strict=True)]
        assert [view["label"] for view in views] == [frame["label"]] * 2


def test_step_ellipses_match_step_covariances():
    run = run_with_three_clusters("penguins")
    scene_data = build_scene_data(run, axes=tuple(run.features.names[:2]))
    side = scene_data["sides"][1]
    views = [view for view in side["views"] if view["label"].endswith("fit shapes")]
    steps = [step for step in run.fit.steps if step.phase == "shapes"]
    assert len(views) == len(steps) > 1
    for view, step in zip(views, steps, strict=True):
        mixture = step.metric.mixture
        assert np.bincount(decode_row_states(side, view) & NO_CLUSTER).tolist() == step.sizes.tolist()
        for cluster, ellipse in enumerate(view["covariances"]):
            precision = np.linalg.inv(mixture.covariances[cluster, :2, :2])
            distances = cdist(run.features.values[:, :2], mixture.means[[cluster], :2], "mahalanobis", VI=precision)
            assert 2 * compute_ellipse_radii(ellipse, scene_data) == pytest.approx(distances.ravel(), abs=0.02)


@pytest.mark.parametrize("axes", ["best", None])
def test_ellipse_contains_most_of_its_cluster_on_any_plane(axes):
    run = run_with_three_clusters("penguins")
    scene_data = build_scene_data(run, axes)
    for cluster, ellipse in enumerate(scene_data["sides"][1]["views"][-1]["covariances"]):
        assert 0.7 < np.mean(compute_ellipse_radii(ellipse, scene_data)[run.fit.labels == cluster] < 1) < 0.95


def test_captions_report_automatic_k_and_sizes_including_outliers():
    run = run_on(load_cached_sample("customers"), Settings(k="auto"))
    baseline_side, side = build_scene_data(run)["sides"]
    assert len(baseline_side["clusterTitles"]) == len(side["clusterTitles"]) == run.fit.k
    assert f"K = {run.fit.k} was chosen automatically" in find_view(side, "Start")["caption"]
    assert run.fit.outlier_mask.any()
    assert f"groups of {format_list(map(str, np.bincount(run.fit.labels)))} rows" in (side["views"][-1]["caption"])


def test_box_mean_of_log_column_is_arithmetic_mean():
    table = make_table({"price": 3.0 ** np.arange(5)})
    preparation = Preparation(columns=("price",), logged=("price",))
    scene_data = build_scene_data(run_on(table, Settings(k=1, preparation=preparation)))
    assert "Plain mean: 24.2" in scene_data["sides"][1]["boxes"][-1][0]["lines"]


@pytest.mark.parametrize(
    ("column", "high", "expected"),
    [
        (Column("", LogTransform(), format=Format(prefix="$")), 3.3, ["$1", "$10", "$100", "$1,000"]),
        (Column("", format=Format("percent")), 0.55, ["0%", "10%", "20%", "30%", "40%", "50%"]),
        (Column("", format=Format("duration")), 280, [f"0:0{minute}:00" for minute in range(5)]),
        (Column("", format=Format("yes-no")), 1.05, ["no", "yes"]),
    ],
)
def test_ticks_are_round_values_in_source_format(column, high, expected):
    assert [text for _, text in compute_ticks(column, 0, high)] == expected


def test_timeline_has_named_phases_and_shows_every_view_in_order():
    scene_data = build_scene_data(run_with_three_clusters("customers"))
    phases = list(dict.fromkeys(frame["phase"] for frame in scene_data["frames"]))
    assert phases[:5] == ["Data", "Screen", "Start", "Iterations", "Shapes"]
    for side_index, side in enumerate(scene_data["sides"]):
        views = [frame["views"][side_index] for frame in scene_data["frames"]]
        assert views == sorted(views) and set(views) == set(range(len(side["views"])))


@pytest.mark.parametrize("screen", [True, False])
def test_distant_outliers_and_their_centre_are_outside_axis_range(screen):
    scene_data = build_scene_data(run_with_three_clusters("customers", screen=screen))
    y_positions = np.array(scene_data["y"]["positions"])
    assert np.count_nonzero(y_positions > 1) == 6
    assert np.ptp(y_positions[y_positions <= 1]) > 0.8
    assert max(centre["y"] for centre in scene_data["sides"][0]["views"][-1]["centres"]) > 1


def test_box_tooltip_and_fences_use_same_quartiles():
    (box,) = build_scene_data(build_run({"v": [1, 2, 3, 4]}, k=1))["sides"][1]["boxes"][-1]
    assert {"Q1: 1.75", "Q3: 3.25", "Lower fence: −0.5", "Upper fence: 5.5"} <= set(box["lines"])


def test_distant_value_is_flagged_point_with_row_name():
    scene_data = build_scene_data(build_run({"v": [*range(1, 10), 100]}, k=1, screen=False))
    side = scene_data["sides"][1]
    assert "Upper whisker: 9" in side["boxes"][-1][0]["lines"]
    assert decode_row_states(side, side["views"][-1]).tolist() == [0] * 9 + [OUTLIER_ROW_FLAG]
    assert scene_data["rowNames"][9] == "Row 10"


@pytest.mark.parametrize("row_count", [200, 5000, 12_000])
def test_outlier_is_marked_from_first_step_that_flags_it(row_count):
    values = np.concatenate([np.linspace(0, 1, row_count // 2), np.linspace(5, 20, row_count // 2 - 1), [-14]])
    init_settings = {"init": "centres", "start_centres": ((19,), (20,))}
    run = build_run({"v": values}, k=2, screen=False, shapes="round", **init_settings)
    first_step = find_first_flagged_steps(run.fit, np.array([len(values) - 1]))[0]
    assert first_step > 1
    side = build_scene_data(run)["sides"][1]
    first_flagged_view = next(view for view in side["views"] if decode_row_states(side, view)[-1] >= OUTLIER_ROW_FLAG)
    assert first_flagged_view["label"].startswith(f"Step {first_step}:")


def test_caption_reports_excluded_row_when_prefilter_drops_none():
    run = build_run({"a": [1, 2, 9], "b": [1.5, 3, 7]}, k=2, exclude_rows=(0,))
    dropped_rows_view = find_view(build_scene_data(run)["sides"][1], "Screen: rows beyond")
    assert dropped_rows_view["caption"] == "You excluded 1 row."


def test_caption_reports_empty_cluster():
    run = build_run({"v": np.arange(40) ** 1.1}, k=2, init="centres", start_centres=((5,), (-900,)))
    update_view = find_view(build_scene_data(run)["sides"][1], "Step 1: move")
    assert "restarts inside the loosest group" in update_view["caption"]


def test_plot_sample_includes_outliers_and_every_cluster_and_has_note():
    rng = np.random.default_rng(0)
    values = np.concatenate([rng.normal(size=30_000), rng.normal(50, 1, 600), [1e7]])
    run = build_run({"v": values}, k=2)
    plotted_rows = select_plotted_rows(run)
    assert len(plotted_rows) == MAX_PLOTTED_ROWS and plotted_rows[-1] == len(values) - 1
    assert np.bincount(run.fit.labels[plotted_rows]).min() >= 500
    assert "sample of 5,000 of 30,601 rows" in build_scene_data(run)["note"]


def test_default_plane_for_many_columns_has_descriptive_axis_titles():
    scene_data = build_scene_data(run_with_three_clusters("iris"), axes=None)
    assert scene_data["x"]["title"].startswith("Higher petal")
    assert "petal_length_cm" in [column["name"] for column in scene_data["tooltipColumns"]]


@pytest.mark.parametrize("axes", [("a", "b"), None])
def test_outliers_do_not_affect_axis_ranges(axes):
    values = np.random.default_rng(0).normal(size=(300, 3)) + np.repeat([20, 30, 40], 100)[:, None]
    values[250, 1] = 49  # an outlier, but not a distant one
    run = build_run(dict(zip("abc", values.T, strict=True)), k=3)
    scene_data, outlier_mask = build_scene_data(run, axes), run.fit.outlier_mask
    assert outlier_mask[250]
    for axis in ("x", "y", "box"):
        inlier_positions = np.array(scene_data[axis]["positions"])[~outlier_mask]
        assert (inlier_positions.min(), inlier_positions.max()) == pytest.approx((0.069, 0.931), abs=0.001)


@pytest.mark.parametrize(
    ("column_names", "labels"),
    [("v", ("The data", "Screen: likely errors")), ("vw", ("Screen: limits", "Screen: rows beyond"))],
)
def test_prefilter_boxes_exclude_distant_values_after_drop(column_names, labels):
    # One extreme cell is a likely error. A row that is extreme in both columns is a far row.
    columns = {"v": [*range(1, 30), 900], "w": [*(1 + 7 * np.arange(29) % 29), 900]}
    side = build_scene_data(build_run({name: columns[name] for name in column_names}, k=1))["sides"][1]
    (box_before,), (box_after,) = (side["boxes"][find_view(side, label)["boxesIndex"]] for label in labels)
    assert {"Box of 30 values", "Highest: 900", "Plain mean: 44.5"} <= set(box_before["lines"])
    assert {"Box of 29 values", "Highest: 29", "Plain mean: 15"} <= set(box_after["lines"])
    assert all(any(side["boxes"][view["boxesIndex"]]) for view in side["views"])


def test_given_initial_centres_keep_their_order_on_both_sides():
    values = np.concatenate([np.linspace(0, 1, 10), np.linspace(5, 6, 30), np.linspace(10, 11, 20)])
    run = build_run({"v": values}, k=3, init="centres", start_centres=((1,), (9,), (4,)))
    assert run.cluster_sizes.tolist() == [10, 20, 30]
    for side in build_scene_data(run)["sides"]:
        assert [centre["values"] for centre in find_view(side, "Start")["centres"]] == [["1"], ["9"], ["4"]]


def test_version_2_cluster_names_are_ordered_by_size():
    old_settings = {"version": 2, "k": 2, "init": "rows", "start_rows": [0, 9], "group_names": ["Many", "Few"]}
    table = make_table({"size": [1.1, 1.3, 1.2, *np.linspace(8, 9, 7)]})
    run = run_on(table, parse_settings(json.dumps(old_settings)))
    assert run.names[run.fit.labels[0]] == "Few"
    assert Settings.from_json(run.settings.to_json()) == run.settings


def test_tooltip_shows_log_columns_in_original_units():
    table = load_cached_sample("spending")
    names = build_features(table, Preparation()).names
    run = run_on(table, Settings(k=3, preparation=Preparation(logged=tuple(names))))
    tooltip_column = build_scene_data(run)["tooltipColumns"][0]
    assert float(tooltip_column["values"][0].replace(",", "")) == table.frame[tooltip_column["name"]][0]


@pytest.mark.parametrize("key", ALGORITHMS)
def test_scene_marks_outliers_for_every_algorithm(key):
    sample = {"numeric": "patients", "mixed": "mixed", "categorical": "survey"}[ALGORITHMS[key].feature_kind]
    run = run_on_sample(sample, algorithm=key)
    side = build_scene_data(run, axes=None)["sides"][-1]
    assert ((decode_row_states(side, side["views"][-1]) >= OUTLIER_ROW_FLAG) == run.fit.outlier_mask).all()


@pytest.mark.parametrize("setting_overrides", [{"screen": False}, {"outlier": None}])
def test_both_sides_report_captured_centre_without_prefilter(setting_overrides):
    sides = build_scene_data(run_with_three_clusters("customers", **setting_overrides))["sides"]
    assert ["have captured" in side["views"][-1]["caption"] for side in sides] == [True, True]


def test_algorithm_without_steps_shows_result_while_baseline_plays():
    scene_data = build_scene_data(run_with_three_clusters("customers", algorithm="dbscan"))
    result_index = len(scene_data["sides"][1]["views"]) - 1
    assert {frame["views"][1] for frame in scene_data["frames"][1:]} == {result_index}


def test_truncated_survey_names_keep_the_item():
    question = "How much do you agree with the following statements?"
    assert truncate_text(f"{question} [I am paid fairly]") == "…I am paid fairly"
    assert truncate_text(f"{question} - I have the tools") == "…I have the tools"
    assert truncate_text(question, 12) == "How much do…"
    assert quote_survey_question(f"{question} [I am paid fairly]") == "“I am paid fairly”"


@pytest.mark.parametrize(("field", "q1"), [("algorithm_options", 6.5), ("outlier_options", 5.25)])
def test_boxes_use_quartile_method_of_adaptive_tukey(field, q1):
    setting_overrides = {"algorithm": "adaptive-tukey", field: {"quartiles": "midpoint"}}
    run = build_run({"x": [1.5, 4, 9, 11.2, 13, 14.7]}, k=1, **setting_overrides)
    assert compute_boxplots(run, "x").boxes[0].q1 == q1
    assert str(q1) in json.dumps(build_scene_data(run)["sides"][-1]["boxes"][-1])
