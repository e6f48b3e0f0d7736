import doctest
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.cluster import KMeans
from sklearn.datasets import load_iris, load_wine, make_blobs
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from robustkm import InputError, RobustKMeans, Settings, estimator, run_on
from robustkm.engine.prefilter import LIKELY_ERROR_RULE
from robustkm.preprocessing.samples import load_sample


@parametrize_with_checks([RobustKMeans()])
def test_sklearn_estimator_checks(estimator, check):
    check(estimator)


def test_docstring_example():
    result = doctest.testmod(estimator)
    assert result.attempted and not result.failed


@pytest.mark.parametrize("n_samples", [60, 900, 25_000])
@pytest.mark.parametrize("seed", range(3))
def test_matches_sklearn_kmeans_without_outlier_handling(n_samples, seed):
    values, _ = make_blobs(n_samples, 4, centers=5, cluster_std=2.5, random_state=seed)
    initial_centres = values[:5]
    model = RobustKMeans(5, outlier=None, scale=None, init=initial_centres, n_init=1).fit(values)
    reference = KMeans(5, init=initial_centres, n_init=1, tol=0).fit(values)
    assert adjusted_rand_score(model.labels_, reference.labels_) == 1
    assert np.allclose(model.cluster_centers_[model.labels_], reference.cluster_centers_[reference.labels_])
    assert not model.outlier_mask_.any()
    assert (model.column_weights_ == 1).all()


def test_dataframe_and_array_give_same_labels():
    frame = load_wine(as_frame=True).data
    frame_model, array_model = RobustKMeans(3).fit(frame), RobustKMeans(3).fit(frame.to_numpy())
    assert (frame_model.labels_ == array_model.labels_).all()
    assert list(frame_model.feature_names_in_) == list(frame)
    assert (frame_model.predict(frame) == frame_model.labels_).all()
    assert frame["proline"].min() < frame_model.cluster_centers_[:, -1].min()


def test_estimator_matches_run_on():
    run = run_on(load_sample("patients"), Settings(k=3))
    model = RobustKMeans(3).fit(run.features.values)
    assert (model.labels_ == run.fit.labels).all()
    assert (model.outlier_mask_ == run.fit.outlier_mask).all()


def test_explicit_init_is_used_even_on_outlier():
    values = np.vstack([load_iris().data, [[500, 500, 500, 500]]])
    for init in ([3, 150, 70], values[[3, 150, 70]]):
        initial_centres = RobustKMeans(3, init=init).fit(values).result_.steps[0].centres_before
        assert sorted(initial_centres.tolist()) == sorted(values[[3, 150, 70]].tolist())


def test_zero_weight_column_is_ignored():
    rng = np.random.default_rng(0)
    true_labels = rng.integers(2, size=(200, 2))
    values = pd.DataFrame(true_labels * 10 + rng.normal(size=(200, 2)), columns=["a", "b"])
    for column, weights in enumerate(([1, 0], [0, 1])):
        labels = RobustKMeans(2, column_weights=weights).fit_predict(values)
        assert adjusted_rand_score(labels, true_labels[:, column]) == 1


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        ({"n_clusters": 51}, "1 to 50"),
        ({"n_clusters": 2.5}, "whole number"),
        ({"outlier": "tukey"}, "boxplot"),
        ({"outlier_params": {"threshold": -1}}, "threshold"),
        ({"outlier_params": {"limit": 2}}, "limit"),
        ({"init": "best"}, "k-means"),
        ({"init": [[1, 2]]}, "starting centres"),
        ({"init": [0, 1, 999]}, "Row 1000"),
        ({"scale": "log"}, "standard"),
        ({"distance_weights": (0, 0, 0)}, "at least one above 0"),
        ({"column_weights": [1, 2]}, "4 numbers"),
        ({"angle_basis": "raw"}, "original"),
    ],
)
def test_invalid_parameter_raises_descriptive_error(options, expected_message):
    with pytest.raises(InputError, match=expected_message):
        RobustKMeans(3).set_params(**options).fit(load_iris().data)


def test_column_weights_are_matched_by_name():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 3)), columns=list("abc"))
    model = RobustKMeans(2, column_weights=pd.Series({"c": 0, "b": 0, "a": 1})).fit(frame)
    assert model.column_weights_.nonzero()[0].tolist() == [0]
    with pytest.raises(ValueError, match="name each column"):
        RobustKMeans(2, column_weights={"a": 1, "d": 1}).fit(frame)


def test_works_in_pipeline_and_grid_search():
    values, species = load_iris(return_X_y=True)
    model = make_pipeline(RobustKMeans(3, n_init="auto"), LogisticRegression()).fit(values, species)
    assert model.score(values, species) > 0.9
    search = GridSearchCV(RobustKMeans(), {"n_clusters": [1, 3]}, cv=KFold(3, shuffle=True, random_state=0))
    assert search.fit(values).best_params_ == {"n_clusters": 3}


def test_transform_inertia_and_score_match_sklearn_in_plain_mode():
    values = load_iris().data
    reference = KMeans(3, init=values[[0, 50, 100]], n_init=1, tol=0).fit(values)
    model = RobustKMeans(3, init=values[[0, 50, 100]], outlier=None, scale=None).fit(values)
    assert np.sort(model.transform(values)) == pytest.approx(np.sort(reference.transform(values)))
    assert model.inertia_ == pytest.approx(reference.inertia_)
    assert model.score(values) == pytest.approx(reference.score(values))


def test_skewed_columns_are_log_transformed_and_centres_use_original_units():
    rng = np.random.default_rng(0)
    values = np.c_[rng.lognormal(6, 1, 600), rng.normal(np.repeat([30, 60], 300), 3)]
    model = RobustKMeans("auto").fit(values)
    assert (model.n_clusters_, model.log_scaled_.tolist()) == (2, [True, False])
    assert model.cluster_centers_[:, 0] == pytest.approx([np.exp(6)] * 2, rel=0.2)
    assert not model.outlier_mask_.any()
    assert model.predict([[-5, 30], [0, 60]]).tolist() == model.labels_[[0, -1]].tolist()
    assert not RobustKMeans(2, log_scale=False).fit(values).log_scaled_.any()


def test_most_outlying_row_has_highest_outlier_score():
    values = np.r_[load_iris().data, [[7.5, 4.2, 1.2, 2.2]]]
    assert RobustKMeans(3).fit(values).unusualness_.argmax() == 150


@pytest.mark.parametrize("shapes", ["auto", "round"])
def test_transform_minimum_is_at_predicted_cluster(shapes):
    values = load_wine().data
    model = RobustKMeans(3, shapes=shapes).fit(values)
    corrupted = values * np.where(np.eye(13)[np.arange(len(values)) % 13], 1000, 1)
    for rows in (values, corrupted):
        assert np.array_equal(model.transform(rows).argmin(axis=1), model.predict(rows))
    inlier_distances = model.transform(values).min(axis=1)[~model.outlier_mask_]
    assert model.inertia_ == pytest.approx((inlier_distances**2).sum())


@pytest.mark.parametrize("error_count", [3, 17, 34])
def test_batch_in_another_unit_is_flagged_and_forms_no_cluster(error_count):
    frame = load_sample("penguins").frame.filter(regex="species|_mm|_g").dropna()
    species, values = frame.pop("species"), frame.to_numpy(dtype=float, copy=True)
    error_rows = np.random.default_rng(0).choice(len(values), error_count, replace=False)
    values[error_rows, -1] /= 1000
    model = RobustKMeans("auto").fit(values)
    assert model.n_clusters_ == 3
    assert model.outlier_mask_[error_rows].all()
    assert adjusted_rand_score(species, model.labels_) > 0.9
    assert np.array_equal(pickle.loads(pickle.dumps(model)).predict(values), model.labels_)
    assert np.array_equal(model.transform(values).argmin(axis=1), model.labels_)


@pytest.mark.parametrize("options", [{}, {"screen": False}, {"outlier": None}, {"shapes": "round"}])
def test_predict_reproduces_the_labels_of_error_rows(options):
    values = load_iris().data
    values[[3, 120], [2, 2]] *= 10, -1
    model = RobustKMeans(3, **options).fit(values)
    assert np.array_equal(model.predict(values), model.labels_)


def test_predict_reproduces_the_labels_if_the_error_row_must_be_a_cluster():
    values = np.array([[10.1, 5.2], [10.3, 5.1], [9.8, 4.9], [10.0, 5.3], [102.0, 5.1]])
    assert RobustKMeans(1).fit(values).result_.dropped[0].rule == LIKELY_ERROR_RULE
    model = RobustKMeans(5).fit(values)
    assert np.array_equal(model.predict(values), model.labels_)


@pytest.mark.filterwarnings("error")
def test_overflowing_value_is_rejected_by_fit_and_assigned_by_predict_without_warnings():
    values = load_iris().data
    model = RobustKMeans(3).fit(values)
    values[5, 1] = 1e200
    assert model.predict(values)[5] == model.labels_[5]
    with pytest.raises(InputError, match="too large"):
        RobustKMeans(3).fit(values)


def test_mutating_input_after_fit_has_no_effect():
    values = load_iris().data
    model, reference = RobustKMeans(3).fit(values), RobustKMeans(3).fit(values.copy())
    values[:] = 0
    assert model.inertia_ == reference.inertia_
    assert np.array_equal(model.unusualness_, reference.unusualness_)


def test_pickle_contains_no_training_rows():
    values = make_blobs(300, 3, centers=3, random_state=0)[0] + 50
    values[0, 1] *= 30
    model = RobustKMeans(3).fit(values)
    pickled = pickle.dumps(model)
    assert not any(cell.tobytes() in pickled for cell in values.ravel())
    restored = pickle.loads(pickled)
    assert np.array_equal(restored.predict(values), model.labels_)
    assert np.array_equal(restored.unusualness_, model.unusualness_)
    assert (restored.inertia_, restored.outlier_mask_[0]) == (model.inertia_, True)
    assert model.result_.steps
