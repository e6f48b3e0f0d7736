import json
from functools import cache
from xml.etree.ElementTree import fromstring

import numpy as np
import pytest

from robustkm.settings import Preparation, Settings
from robustkm.teaching.figure2 import build_default_scene, build_figure_scene, captions, render_slide_svg
from robustkm.teaching.figure2.axis import BrokenAxis
from robustkm.teaching.figure2.options import PAPER_SETTINGS, FigureOptions, load_iris_table, run_paper_method
from robustkm.teaching.figure2.panel import MAX_LANES
from robustkm.teaching.figure2.passes import compute_figure_passes
from tests.helpers import load_cached_sample, make_table

SKEWED = np.random.default_rng(0).lognormal(5, 1.5, 600)


@cache
def compute_iris_passes(**overrides):
    options = FigureOptions(**overrides)
    return compute_figure_passes(run_paper_method(load_iris_table(), PAPER_SETTINGS, options), options)


def compute_custom_passes(values, k=1, name="price", logs=False):
    table = make_table({name: values})
    options = FigureOptions(own_data=True, start=1, logs=logs)
    base = Settings(k=k, preparation=Preparation(columns=(name,), logged=(name,)))
    return compute_figure_passes(run_paper_method(table, base, options), options)


def parse_panels(figure_scene):
    return fromstring(f"<all>{''.join(figure_scene['panels'])}</all>")


def get_slide_text(passes):
    return " ".join(fromstring(render_slide_svg(passes)).itertext())


def test_scene_has_lane_per_pass_and_marker_per_removed_value():
    figure_scene = json.loads(json.dumps(build_default_scene()))
    lanes = parse_panels(figure_scene).findall(".//*[@data-pass]")
    marks = [len(lane.findall("*[@data-late]/{*}polygon")) for lane in lanes]
    assert marks == [5, 1, 0, 1, 1, 0, 1, 3, 0]
    assert [frame["label"] for frame in figure_scene["frames"]][::4] == ["Values", "Result"]
    assert "removes 7 values" in figure_scene["frames"][1]["caption"]


def test_slide_is_standalone_and_shows_last_frame():
    svg_text = render_slide_svg(compute_iris_passes())
    svg = fromstring(svg_text)
    slide_text = " ".join(svg.itertext())
    assert int(svg.get("width")) / int(svg.get("height")) == 16 / 9
    assert svg[0].get("fill") == "#FFFFFF"
    assert "currentColor" not in svg_text
    assert slide_text.count("Robust centre") == 3
    for part in ("Standard mean 6.607", "Robust centre 6.498", "reconstruction", "start was chosen"):
        assert part in slide_text


def test_captions_match_computed_passes():
    assert "12 of 150" in captions.describe_result(compute_iris_passes())
    assert "group 1 most, from 6.607 to 6.498" in captions.describe_result(compute_iris_passes())
    assert "No value" in captions.describe_result(compute_custom_passes(np.linspace(0, 1, 50)))
    assert "rows 75, 95 and 99" in captions.describe_start(compute_iris_passes())
    assert "chosen" not in captions.describe_start(compute_iris_passes(start=2))


def test_slide_reports_hidden_passes():
    passes = compute_custom_passes(np.random.default_rng(0).lognormal(3, 2.6, 900))
    skipped = passes.clusters[0].trimming.passes[MAX_LANES - 1 : -1]
    assert len(skipped) > 1
    slide_text = get_slide_text(passes)
    assert f"removed {sum(len(trim_pass.removed) for trim_pass in skipped)} values" in slide_text
    assert f"Pass {MAX_LANES} " not in slide_text


def assert_drawing_matches_passes(passes):
    """Assert that the drawn coordinates equal the statistics, on the scale of the first box."""
    for cluster_passes, panel in zip(passes.drawn_clusters, parse_panels(build_figure_scene(passes))[1:], strict=True):
        lanes, axis = panel.findall(".//*[@data-pass]"), BrokenAxis.from_cluster(cluster_passes)
        for lane, trim_pass in zip(lanes, cluster_passes.trimming.passes, strict=True):
            box, lines = trim_pass.box, lane.findall(".//{*}line")
            q1, low, q3, high, median = (float(lines[index].get("x1")) for index in range(5))
            fences = [float(item.get("x1")) for item in lines[5:]]
            limits = [item for item in (box.low_fence, box.high_fence) if np.isfinite(item)]
            assert len(fences) == len(limits)
            if lane is lanes[0]:
                origin, unit = (q1 - (q3 - q1) / (box.q3 - box.q1) * box.q1, (q3 - q1) / (box.q3 - box.q1))
            actual, expected = [q1, median, q3, *fences], [box.q1, box.median, box.q3, *limits]
            if len(limits) == 2:
                actual, expected = [*actual, low, high], [*expected, box.low_whisker, box.high_whisker]
            assert actual == pytest.approx(origin + unit * np.array(expected), abs=0.2)
            marks = lane.findall("*[@data-late]/{*}polygon")
            removed = {float(mark.get("points").split(",")[0]) for mark in marks}
            assert removed == set(axis.to_positions(cluster_passes.values[trim_pass.removed]).round())
        assert (np.diff(axis.to_positions(np.unique(cluster_passes.values))) > 0).all()  # no value is clamped


@pytest.mark.parametrize("sides", ["both", "adaptive"])
@pytest.mark.parametrize("column", ["Population", "GDP per person"])
def test_countries_drawing_matches_passes(column, sides):
    options = FigureOptions(own_data=True, column=column, sides=sides)
    run = run_paper_method(load_cached_sample("countries"), Settings(k=3), options)
    assert_drawing_matches_passes(compute_figure_passes(run, options))


@pytest.mark.parametrize("seed", range(8))
def test_drawing_matches_passes_for_heavy_tails(seed):
    rng = np.random.default_rng(seed)
    values = np.append(rng.lognormal(3, 0.4 * (seed + 1), 300), [-1e6, 3e7][: seed % 3])
    assert_drawing_matches_passes(compute_custom_passes(values * (-1) ** seed, logs=seed == 4))


def test_broken_axis_is_noted_and_labelled_with_extreme_value():
    slide_text = get_slide_text(compute_custom_passes(np.append(np.linspace(1, 2, 50), 9000)))
    assert "axis is squeezed" in slide_text and "9,000" in slide_text
    assert "squeezed" not in get_slide_text(compute_iris_passes())


def test_slide_notes_log_transform():
    assert "log" not in get_slide_text(compute_custom_passes(SKEWED))
    slide_text = get_slide_text(compute_custom_passes(SKEWED, logs=True))
    assert "worked out on logarithms" in slide_text and "Standard mean" not in slide_text


def test_precision_distinguishes_mean_from_robust_centre():
    latitudes = np.append(np.random.default_rng(0).normal(51.51, 0.001, 80), 51.52)
    passes = compute_custom_passes(latitudes)
    (cluster_passes,) = passes.clusters
    standard, robust = (passes.format_value(v) for v in (cluster_passes.standard_mean, cluster_passes.trimming.mean))
    assert standard != robust
    assert f"Standard mean {standard} Robust centre {robust}" in get_slide_text(passes)


def test_pass_table_lists_quartiles_fences_and_removed_values():
    first = captions.build_pass_table(compute_custom_passes([1.5, 2.5, 3.5, 4.5, 5.5, 6.5, 7.5, 8.5, 40.5]))[0]
    names = "Lower fence", "Q1", "Q3", "Upper fence", "Removed"
    assert [first[name] for name in names] == ["−2.5", "3.5", "7.5", "13.5", "40.5"]


def test_column_name_is_escaped():
    svg = fromstring(render_slide_svg(compute_custom_passes(SKEWED, name="<script>&\x01</script>")))
    assert not svg.findall(".//{*}script")
    assert "<script>& </script>" in "".join(svg.itertext())


@pytest.mark.parametrize(
    ("values", "k", "logs"), [(SKEWED, 1, False), (SKEWED, 2, True), (SKEWED, 50, False), ([1.5, 2.25, 900], 3, False)]
)
def test_marks_stay_inside_panel(values, k, logs):
    passes = compute_custom_passes(values, k, logs=logs)
    svg = parse_panels(build_figure_scene(passes))
    x_coordinates = [float(e.get(name)) for e in svg.iter() for name in ("x1", "x2", "cx") if e.get(name)]
    assert 0 < min(x_coordinates) < max(x_coordinates) < 474
    assert len(svg.findall(".//{*}rect")) == 1 + min(k, 3)
    assert len({row["Group"] for row in captions.build_pass_table(passes)}) == k
