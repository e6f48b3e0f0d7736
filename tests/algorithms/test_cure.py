from itertools import combinations

import numpy as np
import pytest
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import cdist
from sklearn.datasets import make_blobs, make_moons
from sklearn.metrics import adjusted_rand_score

from robustkm.algorithms import fit_clusters
from robustkm.algorithms.cure import (
    REPRESENTATIVES_TABLE,
    CureParameters,
    agglomerate_partitions,
    select_scattered_points,
)
from robustkm.features import Features
from robustkm.settings import Settings

BLOBS, TRUE_LABELS = make_blobs(450, centers=[[0, 0], [12, 0], [6, 10]], random_state=0)
_ANGLES = np.arange(9) * 0.7
CONTAMINATED = np.vstack([BLOBS, 150 * np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])])


def run_cure(values, k=3, settings=None, **options):
    full_settings = Settings(k, "cure", options, screen=False, **(settings or {}))
    return fit_clusters(Features.from_array(values), full_settings)


def merge_points(points, k, parameters):
    agglomeration = agglomerate_partitions(points, [np.arange(len(points))], k, parameters, 3, eliminate=False)
    return {frozenset(members.tolist()) for members in agglomeration.members.values()}


def merge_points_naively(points, k, parameters):
    def compute_representatives(member_indices):
        members = points[member_indices]
        mean = members.mean(axis=0)
        selected = [members[cdist(members, [mean]).argmax()]]
        while len(selected) < min(parameters.n_representatives, len(member_indices)):
            selected.append(members[cdist(members, selected).min(axis=1).argmax()])
        return selected + parameters.shrink * (mean - selected)

    clusters = {(row,): points[[row]] for row in range(len(points))}
    while len(clusters) > k:
        a, b = min(combinations(clusters, 2), key=lambda pair: cdist(clusters[pair[0]], clusters[pair[1]]).min())
        del clusters[a], clusters[b]
        clusters[a + b] = compute_representatives(list(a + b))
    return {frozenset(member_indices) for member_indices in clusters}


@pytest.mark.parametrize("seed", range(3))
def test_merging_matches_naive_implementation(seed):
    points = np.random.default_rng(seed).normal(size=(45, 3))
    assert merge_points(points, 6, CureParameters(4, 0.3)) == merge_points_naively(points, 6, CureParameters(4, 0.3))


@pytest.mark.parametrize(
    ("parameters", "method"), [(CureParameters(10, 1.0), "centroid"), (CureParameters(200, 0.0), "single")]
)
@pytest.mark.parametrize("k", [2, 7, 30])
def test_extreme_parameters_give_centroid_and_single_linkage(parameters, method, k):
    points = np.random.default_rng(1).normal(size=(120, 2))
    tree = linkage(points, method)
    tree[:, 2] = np.arange(len(tree))  # Centroid linkage heights are not monotonic, so cut by merge order.
    labels = fcluster(tree, k, "maxclust")
    expected = {frozenset(np.flatnonzero(labels == label).tolist()) for label in set(labels)}
    assert merge_points(points, k, parameters) == expected


def test_scattered_points_start_farthest_from_the_mean():
    assert select_scattered_points(np.array([[0.0], [1], [4], [5], [11]]), 3).tolist() == [4, 0, 3]


def test_elimination_prevents_outlier_clusters():
    fit = run_cure(CONTAMINATED)
    assert adjusted_rand_score(TRUE_LABELS, fit.labels[:450]) == 1
    assert fit.outlier_mask[450:].all()
    assert fit.outlier_mask[:450].mean() < 0.05
    assert adjusted_rand_score(TRUE_LABELS, run_cure(CONTAMINATED, eliminate=False).labels[:450]) < 0.1


def test_low_shrink_recovers_curved_clusters():
    values, true_labels = make_moons(500, noise=0.05, random_state=0)
    assert adjusted_rand_score(true_labels, run_cure(values, 2, shrink=0.1, representatives=20).labels) > 0.98


def test_partitioned_sample_labels_every_row_and_is_reproducible_by_seed():
    fits = [run_cure(BLOBS, settings={"seed": seed}, sample=100, partitions=2, reduction=5) for seed in (0, 0, 1)]
    assert all(adjusted_rand_score(TRUE_LABELS, fit.labels) == 1 for fit in fits)
    first, same_seed, other_seed = (fit.tables[REPRESENTATIVES_TABLE] for fit in fits)
    assert first.equals(same_seed)
    assert not first.equals(other_seed)
    assert any("sample of 100 rows" in note for note in fits[0].notes)


def test_unshrunk_representatives_are_rows_of_their_cluster():
    values = BLOBS * [1000, 1] + 50
    fit = run_cure(values, shrink=0.0, representatives=6)
    table = fit.tables[REPRESENTATIVES_TABLE]
    assert table["cluster"].value_counts().tolist() == [6, 6, 6]
    np.testing.assert_allclose(table[["column 0", "column 1"]], values[table["row"]])
    assert fit.labels[table["row"]].tolist() == table["cluster"].tolist()


def test_keep_rows_and_exclude_rows_are_applied():
    fit = run_cure(CONTAMINATED, settings={"keep_rows": (450,), "exclude_rows": tuple(range(200))})
    assert fit.outlier_mask[[0, 450, 451]].tolist() == [True, False, True]
    assert fit.tables[REPRESENTATIVES_TABLE]["row"].min() >= 200
    assert adjusted_rand_score(TRUE_LABELS, fit.labels[:450]) == 1


@pytest.mark.parametrize("n_samples", [1, 2, 3, 7])
def test_k_can_equal_row_count(n_samples):
    assert run_cure(BLOBS[:n_samples], n_samples, partitions=4).k == n_samples
