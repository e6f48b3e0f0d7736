from fractions import Fraction
from statistics import mean, quantiles

import numpy as np
import pandas as pd
import pytest

from robustkm.data.table import Table
from robustkm.errors import InputError
from robustkm.preprocessing.samples import SAMPLES
from robustkm.settings import Preparation, Settings
from robustkm.teaching.figure2 import options
from robustkm.teaching.figure2.options import PAPER_SETTINGS, FigureOptions, load_iris_table, run_paper_method
from robustkm.teaching.figure2.passes import compute_figure_passes
from tests.helpers import load_cached_sample, make_table


def compute_passes(table=None, base=PAPER_SETTINGS, **overrides):
    figure_options = FigureOptions(own_data=table is not None, **overrides)
    return compute_figure_passes(run_paper_method(table or load_iris_table(), base, figure_options), figure_options)


def count_removals(result):
    return {len(g.values): [len(p.removed) for p in g.trimming.passes] for g in result.clusters}


def test_default_options_show_first_step_of_sepal_length():
    result = compute_passes()
    assert (result.step, result.column.name) == (1, "sepal_length_cm")
    assert list(count_removals(result).items()) == [(67, [5, 1, 0]), (29, [1, 1, 0]), (54, [1, 3, 0])]
    means = {len(g.values): (g.standard_mean, g.trimming.mean) for g in result.clusters}
    assert [tuple(map(result.format_value, means[size])) for size in (67, 29, 54)] == [
        ("6.607", "6.498"),
        ("5.638", "5.681"),
        ("5.006", "4.976"),
    ]


def compute_exact_passes(cluster_passes):
    """Return each pass's removed values and count of ties with a fence, and the final mean."""
    remaining, results = sorted(Fraction(f"{value:.1f}") for value in cluster_passes.values), []
    while not results or results[-1][0]:
        q1, _, q3 = quantiles(remaining, method="inclusive")
        low, high = q1 - (q3 - q1) * 3 / 2, q3 + (q3 - q1) * 3 / 2
        outside = [float(value) for value in remaining if not low <= value <= high]
        results.append((outside, remaining.count(low) + remaining.count(high)))
        remaining = [value for value in remaining if low <= value <= high]
    return results, float(mean(remaining))


# The first step from rows 5, 24 and 39 has values exactly on fences; the default start has none.
@pytest.mark.parametrize(("rows", "ties"), [(options.DEFAULT_START_ROWS, False), ((5, 24, 39), True)])
def test_passes_match_rational_arithmetic(monkeypatch, rows, ties):
    monkeypatch.setattr(options, "DEFAULT_START_ROWS", rows)
    tie_count = 0
    for cluster_passes in compute_passes().clusters:
        exact, centre = compute_exact_passes(cluster_passes)
        removed = [sorted(cluster_passes.values[trim_pass.removed]) for trim_pass in cluster_passes.trimming.passes]
        assert removed == [outside for outside, _ in exact]
        assert cluster_passes.trimming.mean == pytest.approx(centre, rel=1e-14)
        tie_count += sum(count for _, count in exact)
    assert bool(tie_count) == ties


def test_log_transform_is_applied_only_on_request():
    prices = np.random.default_rng(0).lognormal(5, 1.5, 200)
    table = make_table({"price": prices})
    base = Settings(k=1, preparation=Preparation(logged=("price",)))
    (cluster_passes,) = compute_passes(table, base).clusters
    assert cluster_passes.standard_mean == pytest.approx(prices.mean())
    assert compute_passes(table, base, logs=True).column.log_transform


def test_hybrid_distance_and_start_change_assignment():
    assert compute_passes(distance="hybrid").matches_euclidean
    assert not all(compute_passes(distance="hybrid", start=start).matches_euclidean for start in (1, 2, 3))
    assert len({compute_passes(start=start).run.settings.start_rows for start in range(4)}) == 4


@pytest.mark.parametrize("key", [key for key in SAMPLES if key != "survey"])
@pytest.mark.parametrize(("step", "sides"), [(1, "both"), (None, "adaptive")])
def test_last_pass_mean_equals_updated_centre(key, step, sides):
    base = Settings(k=SAMPLES[key].k, preparation=SAMPLES[key].preparation, n_init=1)
    result = compute_passes(load_cached_sample(key), base, step=step, sides=sides, start=1)
    after = result.run.fit.steps[result.step - 1].centres_after
    column = result.run.features.names.index(result.column.name)
    for cluster_passes in result.clusters:
        assert cluster_passes.trimming.mean == pytest.approx(after[cluster_passes.cluster, column])


def test_custom_data_defaults_to_most_shifted_column_and_skips_short_scales():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"height": rng.normal(size=90), "weight": rng.normal(size=90)})
    frame["rating"] = rng.integers(1, 6, 90).astype(float)
    frame.loc[:2, "weight"] = 500
    result = compute_passes(Table.from_frame(frame), Settings(k=1))
    assert (result.column.name, result.columns) == ("weight", ("height", "weight"))
    with pytest.raises(InputError, match="short scales"):
        compute_passes(Table.from_frame(frame[["rating"]]), Settings(k=1))


def test_only_categorical_columns_raises():
    with pytest.raises(InputError, match="need numbers"):
        compute_passes(load_cached_sample("survey"), Settings(k=3, preparation=SAMPLES["survey"].preparation))
