from dataclasses import replace

import numpy as np
import pytest

from robustkm.analysis.run import run_on
from robustkm.preprocessing.load import read_table
from robustkm.preprocessing.samples import SAMPLES
from robustkm.settings import Preparation, Settings
from robustkm.views.charts.diagnostics import build_diagnostic_charts
from robustkm.views.palette import get_cluster_colours
from tests.helpers import run_on_sample

ALGORITHM_KEYS = ("hierarchical", "cure", "dbscan", "clique", "fuzzy-kmodes", "kprototypes")
MARKUP = "<b>x</b>%{y}"


def fit_sample(sample, algorithm, k=None, **options):
    return run_on_sample(sample, k=k or SAMPLES[sample].k, algorithm=algorithm, algorithm_options=options)


def get_diagnostic_figure(run, index=0):
    return build_diagnostic_charts(run)[index].figure


def fit_table_with_markup(directory, algorithm, k=2, n_features=2):
    """Fit a table whose column names, row names, categories and cluster name contain markup."""
    rng = np.random.default_rng(0)
    names = [f"{MARKUP}{letter}" for letter in "nabcd"]
    lines = [",".join(names)]
    for row in range(60):
        a, b = rng.normal(10 * (row % 2), 1, 2)
        lines.append(f"{MARKUP}r{row},{a:.3f},{b:.3f},{MARKUP}c{row % 2},{MARKUP}d{row % 3}")
    (directory / "table.csv").write_text("\n".join(lines))
    numeric_names, categorical_names = names[1:3][:n_features], names[3:][:n_features]
    columns = {"fuzzy-kmodes": categorical_names, "kprototypes": numeric_names + categorical_names}
    preparation = Preparation(tuple(columns.get(algorithm, numeric_names)), {names[0]: "name"})
    settings = Settings(k, algorithm, preparation=preparation, group_names=(MARKUP,))
    return run_on(read_table(directory / "table.csv"), settings)


def test_charts_depend_on_fit_contents_not_algorithm_key():
    run = fit_sample("shapes", "cure")
    relabelled = replace(run, settings=replace(run.settings, algorithm="robust"))
    assert len(build_diagnostic_charts(relabelled)) == 1
    assert build_diagnostic_charts(replace(run, fit=replace(run.fit, tables={}))) == []


@pytest.mark.parametrize("k", [3, 40])
def test_dendrogram_cut_crosses_one_line_per_cluster(k):
    run = fit_sample("iris", "hierarchical", k)
    figure = get_diagnostic_figure(run)
    cut_height = figure.layout.shapes[0].y0
    crossed_colours = [
        trace.line.color for trace in figure.data for low, high, _ in trace.y.reshape(-1, 3) if low < cut_height < high
    ]
    assert crossed_colours == get_cluster_colours(run)[:-1]
    sizes = [int(text) for text in figure.layout.xaxis.ticktext]
    assert len(sizes) == max(30, k)
    assert sum(sizes) == np.count_nonzero(~run.fit.outlier_mask)


def test_k_distance_chart_marks_both_radii_and_clips_extreme_rows():
    run = fit_sample("customers", "dbscan", radius=0.5)
    figure = get_diagnostic_figure(run)
    suggested = run.fit.tables["k-distances"]["suggested"][0]
    assert [shape.y0 for shape in figure.layout.shapes] == [0.5, suggested]
    assert 0.5 < figure.layout.yaxis.range[1] < figure.data[0].y.max() / 3


def test_unshrunk_representatives_coincide_with_rows_of_their_cluster():
    *row_traces, representative_trace = get_diagnostic_figure(fit_sample("shapes", "cure", shrink=0.0)).data
    colour_at = {(x, y): trace.marker.color for trace in row_traces for x, y in zip(trace.x, trace.y, strict=True)}
    points = zip(representative_trace.x.round(6), representative_trace.y.round(6), strict=True)
    assert len(representative_trace.x) == 40
    assert [colour_at[point] for point in points] == list(representative_trace.marker.color)


def test_dense_cells_cover_the_rows_of_their_cluster():
    run = fit_sample("shapes", "clique")
    figure = get_diagnostic_figure(run)
    cell_traces = [trace for trace in figure.data if trace.fill]
    assert len(cell_traces) == run.fit.k
    for rows, cells in zip(figure.data, cell_traces, strict=False):
        inside = True
        for coordinates, corners in ((rows.x, cells.x), (rows.y, cells.y)):
            low, high = corners.reshape(-1, 6)[:, [0, 2]].T
            inside &= (coordinates[:, None] >= low - 1e-9) & (coordinates[:, None] <= high + 1e-9)
        assert inside.any(axis=1).all()


def test_membership_bars_sum_to_one_and_are_sorted_by_cluster():
    run = fit_sample("survey", "fuzzy-kmodes", fuzziness=1.5)
    membership_matrix = np.array([bar.y for bar in get_diagnostic_figure(run, 1).data])
    np.testing.assert_allclose(membership_matrix.sum(axis=0), 1, atol=1e-3)
    assigned_memberships = membership_matrix[np.sort(run.fit.labels), np.arange(membership_matrix.shape[1])]
    assert np.array_equal(assigned_memberships, membership_matrix.max(axis=0))


def test_prototypes_use_original_units_and_category_names(tmp_path):
    run = fit_table_with_markup(tmp_path, "kprototypes", n_features=1)
    tables = sorted([line[0] for line in trace.text] for trace in get_diagnostic_figure(run).data)
    assert [float(table[0].replace("−", "-")) for table in tables] == pytest.approx(
        sorted(run.fit.centres[:, 0], key=str), rel=1e-3
    )
    assert sorted(table[1][-13:] for table in tables) == ["c0 (100&#37;)", "c1 (100&#37;)"]


def test_prototypes_caption_reports_truncation():
    (diagnostic,) = build_diagnostic_charts(fit_sample("mixed", "kprototypes", k=10))
    assert len(diagnostic.figure.data) == 8
    assert "the 8 largest groups" in diagnostic.caption


@pytest.mark.parametrize("algorithm", ALGORITHM_KEYS)
@pytest.mark.parametrize(("k", "n_features"), [(2, 2), (1, 1)])
def test_markup_in_user_text_is_escaped(tmp_path, algorithm, k, n_features):
    diagnostics = build_diagnostic_charts(fit_table_with_markup(tmp_path, algorithm, k, n_features))
    assert diagnostics
    for diagnostic in diagnostics:
        serialised = f"{diagnostic.title} {diagnostic.caption} {diagnostic.figure.to_plotly_json()}"
        assert "<b>" not in serialised
        assert "</b>%{y}" not in serialised
