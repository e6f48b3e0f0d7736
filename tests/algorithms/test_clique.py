import numpy as np
import pytest
from scipy import ndimage
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

from robustkm.algorithms import clique, fit_clusters
from robustkm.algorithms.clique import CliqueGrid, find_dense_cells
from robustkm.errors import InputError
from robustkm.features import Features
from robustkm.limits import MAX_CLUSTERS
from robustkm.settings import Settings

BLOBS, TRUE_LABELS = make_blobs(900, centers=[[0, 0], [12, 0], [0, 12]], random_state=0)


def run_clique(values, settings=None, **options):
    full_settings = Settings(algorithm="clique", algorithm_options=options, **(settings or {}))
    return fit_clusters(Features.from_array(values), full_settings)


@pytest.mark.parametrize(("n_features", "density_threshold"), [(1, 0.1), (2, 0.011), (3, 0.002)])
def test_clusters_are_connected_cells_of_thresholded_histogram(n_features, density_threshold):
    values = np.random.default_rng(n_features).uniform(size=(1000, n_features))
    counts, _ = np.histogramdd(values, bins=10)
    regions, region_count = ndimage.label(counts > density_threshold * 1000)
    cells = CliqueGrid(values.min(axis=0), values.max(axis=0), 10).compute_cell_indices(values)
    labels = find_dense_cells(cells, tuple(range(n_features)), density_threshold).assign_labels(cells)
    expected = regions[tuple(cells.T)] - 1
    assert region_count > 1
    assert adjusted_rand_score(expected, labels) == 1
    assert np.array_equal(expected == -1, labels == -1)


def test_selects_the_informative_columns():
    values = np.random.default_rng(0).normal(size=(900, 30))
    values[:, [7, 21]] = BLOBS
    fit = run_clique(values)
    assert set(fit.tables[clique.DENSE_CELLS_TABLE]["column"]) == {7, 21}
    assert adjusted_rand_score(TRUE_LABELS, fit.labels) > 0.9
    assert "“x7” and “x21”" in fit.notes[0]


def test_extreme_values_do_not_stretch_the_grid():
    extreme_rows = np.column_stack([10.0 ** np.arange(4, 14), np.zeros(10)])
    fit = run_clique(np.vstack([BLOBS, extreme_rows]))
    assert adjusted_rand_score(TRUE_LABELS, fit.labels[:900]) > 0.9
    assert (fit.labels[900:] == -1).all()
    assert np.array_equal(fit.labels == -1, fit.outlier_mask)


def test_finds_small_cluster_outside_the_grid_range():
    distant_cluster = np.random.default_rng(0).normal([90, 90], 0.3, (60, 2))
    labels = run_clique(np.vstack([BLOBS, distant_cluster])).labels
    assert np.mean(labels[900:] == 3) > 0.9


def test_repeated_sentinel_forms_a_cluster_only_with_explicit_density():
    values = np.vstack([BLOBS, [[999, 0]] * 5])
    assert run_clique(values).k == 3
    assert (run_clique(values, density=0.3).labels[900:] >= 0).all()


def test_cell_table_is_consistent_with_labels():
    fit = run_clique(BLOBS)
    for _, cell in fit.tables[clique.DENSE_CELLS_TABLE].groupby("cell"):
        subspace_values = BLOBS[:, cell["column"]]
        low, high = cell["low"].to_numpy() - 1e-9, cell["high"].to_numpy() + 1e-9
        inside_mask = ((subspace_values >= low) & (subspace_values <= high)).all(axis=1)
        assert fit.labels[inside_mask].tolist() == [cell["cluster"].iloc[0]] * cell["rows"].iloc[0]


def test_excluded_rows_do_not_count_towards_density_and_kept_rows_are_not_noise():
    values = np.vstack([BLOBS, [[30, 30]]])
    third_cluster_rows = tuple(np.flatnonzero(TRUE_LABELS == 2).tolist())
    fit = run_clique(values, {"exclude_rows": third_cluster_rows, "keep_rows": (900,)}, density=1.0)
    assert fit.k == 2
    assert fit.labels[[*third_cluster_rows, 900]].min() == 0
    assert not fit.outlier_mask[900]


def test_cells_of_clusters_beyond_max_clusters_become_noise():
    grid_points = np.stack(np.meshgrid(range(8), range(8)), axis=-1).reshape(-1, 2)
    fit = run_clique(grid_points.repeat(5, axis=0), intervals=30, density=1.0)
    assert fit.k == MAX_CLUSTERS
    assert (fit.labels == -1).sum() == 14 * 5
    assert (fit.tables[clique.DENSE_CELLS_TABLE]["cluster"] == -1).sum() == 14 * 2


def test_sampling_adds_a_note(monkeypatch):
    monkeypatch.setattr(clique, "MAX_SEARCH_ROWS", 500)
    fit = run_clique(BLOBS)
    assert any("sample of 500 rows" in note for note in fit.notes)
    assert adjusted_rand_score(TRUE_LABELS, fit.labels) > 0.9


def test_no_dense_cell_raises_input_error():
    with pytest.raises(InputError, match=r"no cell of the grid holds 11 rows\. Lower"):
        run_clique(np.arange(100.0)[:, None], intervals=50, density=10.0)
