import runpy
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.cluster import DBSCAN, KMeans
from sklearn.datasets import load_iris, load_wine
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import StandardScaler

from robustkm.errors import InputError
from robustkm.preprocessing.build_features import build_features
from robustkm.preprocessing.samples import DEFAULT_SAMPLE, SAMPLES, load_sample
from robustkm.profiling.roles import find_label_column, find_name_column, find_skewed_columns
from robustkm.utils.paths import SAMPLE_DATA_DIRECTORY


def load_values_and_labels(key, **choices):
    table = load_sample(key)
    features = build_features(table, replace(SAMPLES[key].preparation, **{"logged": ()} | choices))
    return features.values, table.frame["label"].to_numpy()


def run_kmeans(values, k, seed=0):
    return KMeans(k, n_init=10, random_state=seed).fit_predict(standardise_values(values))


def standardise_values(values):
    return StandardScaler().fit_transform(values)


def compute_inlier_ari(labels, predicted):
    inlier_mask = labels != "outlier"
    return adjusted_rand_score(labels[inlier_mask], predicted[inlier_mask])


@pytest.mark.parametrize("key", SAMPLES)
def test_every_sample_builds_features_without_questions(key):
    sample, table = SAMPLES[key], load_sample(key)
    features = build_features(table, sample.preparation)
    assert not table.questions
    assert len(features.rows) >= len(table.frame) - 2
    assert set(sample.axes or ()) <= set(features.names)
    assert f"`{key}.csv`" in (SAMPLE_DATA_DIRECTORY / "README.md").read_text(encoding="utf-8")
    if sample.synthetic:
        assert find_label_column(table, sample.preparation) == "label"
        assert find_name_column(table, sample.preparation) == table.frame.columns[0]
        assert features.names == list(table.frame.columns[1:-1])
        assert len(set(table.frame["label"]) - {"outlier"}) == sample.k


@pytest.mark.parametrize(("key", "load"), [("iris", load_iris), ("wine", load_wine)])
def test_public_samples_equal_their_sources(key, load):
    features = build_features(load_sample(key), SAMPLES[key].preparation)
    assert np.allclose(features.inverse_transform(features.values), load().data)


def test_generator_reproduces_synthetic_samples():
    script = runpy.run_path(str(SAMPLE_DATA_DIRECTORY / "generate.py"))
    for build in script["SYNTHETIC_BUILDERS"]:
        generated = build(np.random.default_rng(script["SEED"]))
        saved = pd.read_csv(SAMPLE_DATA_DIRECTORY / f"{build.__name__.removeprefix('build_')}.csv")
        pd.testing.assert_frame_equal(generated, saved, check_dtype=False)


@pytest.mark.parametrize("key", ["customers", "patients"])
def test_plain_kmeans_fails_only_because_of_outliers(key):
    values, labels = load_values_and_labels(key)
    inlier_mask = labels != "outlier"
    for seed in range(3):
        predicted = run_kmeans(values, 3, seed)
        assert len(set(predicted[inlier_mask])) == 2
        assert compute_inlier_ari(labels, predicted) < 0.65
    assert compute_inlier_ari(labels[inlier_mask], run_kmeans(values[inlier_mask], 3)) > 0.95
    assert not find_skewed_columns(load_sample(key))


def test_default_sample_has_mild_outliers_in_every_cluster():
    values, labels = load_values_and_labels(DEFAULT_SAMPLE)
    assert values.shape == (300, 2)
    for label in set(labels) - {"outlier"}:
        rows = values[labels == label]
        low, high = np.percentile(rows, [25, 75], axis=0)
        iqr_distances = (np.maximum(low - rows, rows - high) / (high - low)).max(axis=1)
        assert 1 <= (iqr_distances > 1.5).sum() <= 4
        assert iqr_distances.max() < 2.5


def test_log_transform_recovers_spending_clusters():
    values, labels = load_values_and_labels("spending")
    assert pd.DataFrame(values).skew().between(3, 11).all()
    assert compute_inlier_ari(labels, run_kmeans(values, 3)) < 0.5
    logged = find_skewed_columns(load_sample("spending"))
    assert len(logged) == values.shape[1]
    assert compute_inlier_ari(labels, run_kmeans(load_values_and_labels("spending", logged=logged)[0], 3)) > 0.85


def test_shapes_sample_suits_dbscan_but_not_kmeans():
    values, labels = load_values_and_labels("shapes")
    assert compute_inlier_ari(labels, run_kmeans(values, 4)) < 0.7
    assert compute_inlier_ari(labels, DBSCAN(0.12, min_samples=6).fit_predict(standardise_values(values))) > 0.95


def test_unknown_sample_raises_input_error():
    with pytest.raises(InputError, match="Choose one of: customers"):
        load_sample("planets")
