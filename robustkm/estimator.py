"""The scikit-learn estimator."""

from dataclasses import replace
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.utils import check_array, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from robustkm.algorithms import fit_clusters
from robustkm.analysis.outlier_scores import compute_outlier_scores
from robustkm.cell_check.fitting import fit_cell_model
from robustkm.cell_check.model import CheckInput
from robustkm.cell_check.scoring import score_cells
from robustkm.constants import MAX_LLOYD_ROWS
from robustkm.distances.metrics import fit_euclidean_metric
from robustkm.distances.pairwise import (
    compute_outlier_squared_distance,
    compute_squared_distances,
    find_nearest_centres,
)
from robustkm.engine.postprocessing import get_dropped_error_rows
from robustkm.errors import InputError
from robustkm.features import Features
from robustkm.fit import Fit, OutlierEvidence
from robustkm.limits import MAX_SEED
from robustkm.profiling.log_transform import refit_log_scales
from robustkm.settings import MethodSettings
from robustkm.settings.method import ScalingMethod
from robustkm.utils.arrays import EMPTY_INDICES, FloatArray, IntArray
from robustkm.utils.threads import limit_to_one_thread
lazy from robustkm.persistence.migrations.estimator import migrate_estimator_state


class RobustKMeans(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, BaseEstimator):
    """K-Means that prefilters extreme rows and flags outliers in each cluster.

    Give it unscaled data: it scales the columns itself, because outliers distort a scaler that is
    fitted beforehand.

    Parameters
    ----------
    n_clusters : int or "auto", default=8
    outlier : str or None, default="boxplot"
        "boxplot", "zscore", "lof" or another key of `robustkm methods`. None turns off flagging,
        the screen, log scales, shapes and the adaptive weights.
    outlier_params : dict, optional
        The detector's options, such as ``{"threshold": 2.0}``.
    screen : bool, default=True
        Sets aside the rows that have a likely error, or are far from every cluster, before the fit.
    shapes : {"auto", "learned", "round"}, default="auto"
        "auto" learns covariances only for well-separated clusters that are stable. Clusters
        are always spherical with a custom distance or column weights, or with ``scale=None``.
    log_scale : "auto" or bool, default="auto"
        True puts long-tailed columns on a log scale. "auto" does so unless `outlier` or `scale` is
        None, or angles are taken on the original values.
    init : str or array, default="auto"
        "auto" (the best of many starts), "k-means++", "random", "ikm-od", row numbers shaped
        (n_clusters,), or centres in original units shaped (n_clusters, n_features).
    n_init : int or "auto", default="auto"
        "auto" is 30 for ``init="auto"``, 1 for "ikm-od", and 10 for any other named start.
    max_iter : int, default=300
    scale : {"standard", "robust", "range"} or None, default="standard"
    distance_weights : (float, float, float), default=(1, 0, 0)
        Of the Euclidean, cosine and correlation terms.
    angle_basis : {"scaled", "original"}, default="scaled"
        The values on which cosine and correlation are taken.
    column_weights : "adaptive", "equal" or array shaped (n_features,), default="adaptive"
        A dict or Series is matched to the columns by name.
    random_state : int, RandomState or None, default=0
        With the default, two fits of the same data agree with each other and with the dashboard.

    Attributes
    ----------
    n_clusters_ : int
    labels_ : array shaped (n_samples,)
        Each row's nearest cluster, outliers too. Cluster 0 has the most unflagged rows.
    outlier_mask_ : bool array shaped (n_samples,)
    cluster_centers_ : array shaped (n_clusters, n_features), in original units
    inertia_ : float
        The sum of `transform`'s squared distances from the unflagged rows to their own clusters.
    unusualness_ : array shaped (n_samples,)
        1 for the median row; higher is more outlying. It is computed on first access, and until then
        the estimator holds a copy of X.
    log_scaled_ : bool array shaped (n_features,)
    column_weights_ : array shaped (n_features,)
    n_iter_ : int
    stop_reason_ : {"converged", "cycle", "step limit"}
    notes_ : tuple of str
        What a user should know, such as any sample that was used.
    result_ : robustkm.fit.Fit
        Every step, and the evidence for each flag. A pickle leaves both out.

    Examples
    --------
    >>> model = RobustKMeans(2).fit([[1], [2], [3], [4], [101], [102], [103], [104], [10000]])
    >>> model.cluster_centers_.ravel().tolist(), model.outlier_mask_.nonzero()[0].tolist()
    ([2.5, 102.5], [8])
    """

    def __init__(
        self,
        n_clusters: int | Literal["auto"] = 8,
        *,
        outlier: str | None = "boxplot",
        outlier_params: dict[str, Any] | None = None,
        screen: bool = True,
        shapes: Literal["auto", "learned", "round"] = "auto",
        log_scale: bool | Literal["auto"] = "auto",
        init: str | ArrayLike = "auto",
        n_init: int | Literal["auto"] = "auto",
        max_iter: int = 300,
        scale: ScalingMethod | None = "standard",
        distance_weights: tuple[float, float, float] = (1.0, 0.0, 0.0),
        angle_basis: str = "scaled",
        column_weights: str | ArrayLike = "adaptive",
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.outlier = outlier
        self.outlier_params = outlier_params
        self.screen = screen
        self.shapes = shapes
        self.log_scale = log_scale
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.scale = scale
        self.distance_weights = distance_weights
        self.angle_basis = angle_basis
        self.column_weights = column_weights
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Cluster `X`, of shape (n_samples, n_features), and flag its outliers. `y` is ignored."""
        values = validate_data(self, X, dtype=np.float64, order="C")
        names = getattr(self, "feature_names_in_", None)
        features = Features.from_array(values, None if names is None else list(names))
        settings = self._build_settings(features)
        with limit_to_one_thread(), np.errstate(all="ignore"):  # `fit_clusters` rejects values that overflow
            if cell_model := fit_cell_model(check_input := CheckInput.from_array(values)):
                features = replace(features, suspects=score_cells(cell_model, check_input, tuple(features.names)))
        features = self._apply_log_transforms(features)
        self.result_ = fit = fit_clusters(features, settings)
        # The prefilter keeps the error rows if too few distinct rows would remain. `predict` must then do the same.
        drops_errors = self.screen and self.outlier and len(get_dropped_error_rows(fit)) == len(features.error_rows)
        self._cell_model = cell_model if drops_errors else None
        self._columns = features.columns
        inlier_sample = features.sample_rows(MAX_LLOYD_ROWS, ~fit.outlier_mask | fit.outlier_mask.all())
        self._spread = fit_euclidean_metric(features, inlier_sample, self.scale and "standard").scale
        self.n_clusters_ = self._n_features_out = fit.k
        self.labels_ = fit.labels
        self.outlier_mask_ = fit.outlier_mask
        self.cluster_centers_: FloatArray = features.inverse_transform(fit.centres)
        self.inertia_ = fit.steps[-1].inertia  # Under a mixture, the last centre update changed no distance.
        if not fit.metric.mixture:
            squared_distances = find_nearest_centres(fit.metric, features.values, fit.centres)[1]
            self.inertia_ = float(squared_distances[~fit.outlier_mask].sum())
        self.log_scaled_ = np.array([column.log_transform is not None for column in self._columns])
        self.column_weights_ = fit.metric.weights
        self.n_iter_ = len(fit.steps)
        self.stop_reason_ = fit.stop_reason
        self.notes_ = fit.notes
        # Outlier scores take as long as the fit, so keep a copy of the rows and compute them lazily.
        self._unusualness: FloatArray | Features = replace(features, values=features.values.copy())
        return self

    @property
    def unusualness_(self) -> FloatArray:
        """The outlier score of each training row, computed on first access."""
        if isinstance(self._unusualness, Features):
            self._unusualness = compute_outlier_scores(self._unusualness, self.result_)
        return self._unusualness

    def __getstate__(self) -> dict[str, Any]:
        """Return the state without the steps and the evidence, which contain training rows."""
        state = dict(super().__getstate__())
        if fit := state.get("result_"):
            flagged = (OutlierEvidence.from_rows("outlier", np.flatnonzero(fit.outlier_mask)),)
            stripped_fit = Fit(
                fit.labels, fit.centres, fit.metric, flagged=flagged, stop_reason=fit.stop_reason, notes=fit.notes
            )
            state |= {"result_": stripped_fit, "_unusualness": self.unusualness_}
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "result_" in state:
            migrate_estimator_state(state)
        super().__setstate__(state)

    def predict(self, X: ArrayLike) -> IntArray:
        """Return the cluster of each row of `X`, under the fitted scaling, distance and mixture."""
        return self._preprocess_input(X)[1]

    def transform(self, X: ArrayLike) -> FloatArray:
        """Return each row's distance to each cluster, of shape (n_samples, n_clusters_).

        The minimum is always at the cluster that `predict` returns. An extreme row that was assigned without its worst
        cell therefore has its minimum distance there, and a slightly larger one to any cluster that was at least as
        near.
        """
        (values, labels), fit = self._preprocess_input(X), self.result_
        distances = np.sqrt(compute_squared_distances(fit.metric, values, fit.centres))
        min_distances = distances.min(axis=1)
        distances = np.maximum(distances, np.nextafter(min_distances, np.inf)[:, None])
        distances[np.arange(len(values)), labels] = min_distances
        return distances

    def score(self, X: ArrayLike, y: object = None) -> float:
        """Return minus the sum of squared distances from `X` to its clusters. Higher is better.

        Distances are in standard deviations (with ``scale=None``, in the data's units) and ignore column weights and
        covariances, so that fits are comparable. With an outlier method, each row's contribution is capped.
        """
        (values, labels), fit = self._preprocess_input(X), self.result_
        residuals = (values - fit.centres[labels]) / self._spread
        squared_distances = np.einsum("ij,ij->i", residuals, residuals)
        max_squared_distance = (
            compute_outlier_squared_distance(values.shape[1]) if self.outlier and self.scale else np.inf
        )
        return -float(np.minimum(squared_distances, max_squared_distance).sum())

    def _preprocess_input(self, X: ArrayLike) -> tuple[FloatArray, IntArray]:
        """Return `X` in the units of the fit, and the cluster of each row. A likely error has no say in that."""
        check_is_fitted(self)
        original_values, fit = validate_data(self, X, dtype=np.float64, reset=False), self.result_
        values = Features(original_values, self._columns, EMPTY_INDICES).transform(original_values)
        labels = find_nearest_centres(fit.metric, values, fit.centres)[0]
        if self._cell_model:
            names = tuple(column.name for column in self._columns)
            with limit_to_one_thread(), np.errstate(all="ignore"):
                suspects = score_cells(self._cell_model, CheckInput.from_array(original_values), names)
            features = Features(values, self._columns, np.arange(len(values)), suspects=suspects)
            if len(rows := features.error_rows):
                labels[rows] = find_nearest_centres(fit.metric, features.hide_errors(rows), fit.centres)[0]
        return values, labels

    def _apply_log_transforms(self, features: Features) -> Features:
        if self.log_scale not in ("auto", True, False):
            raise InputError(f"log_scale is {self.log_scale!r}. Make it auto, True or False.")
        enabled_by_default = self.outlier and self.scale and self.angle_basis == "scaled"
        if not (enabled_by_default if self.log_scale == "auto" else self.log_scale):
            return features
        columns = tuple(replace(column, auto_log_transform=True) for column in features.columns)
        return refit_log_scales(replace(features, columns=columns))

    def _build_settings(self, features: Features) -> MethodSettings:
        if self.angle_basis not in ("scaled", "original"):
            raise InputError(f"angle_basis is {self.angle_basis!r}. Make it scaled or original.")
        if np.shape(self.distance_weights) != (3,):
            raise InputError("distance_weights takes three numbers: Euclidean, cosine, correlation.")
        seed = self.random_state
        if not isinstance(seed, int | np.integer):
            seed = check_random_state(seed).randint(MAX_SEED, dtype=np.int64)
        return MethodSettings(
            k=self.n_clusters,
            outlier=self.outlier,
            outlier_options=self.outlier_params or {},
            screen=self.screen,
            n_init=self.n_init,
            shapes=self.shapes,
            max_iter=self.max_iter,
            seed=int(seed),
            scale=self.scale,
            distance_weights=self.distance_weights,
            angle_basis="scaled" if self.angle_basis == "scaled" else "original",
            **self._build_init_settings(),
            **self._build_weight_settings(features.names),
        )

    def _build_init_settings(self) -> dict[str, Any]:
        if isinstance(self.init, str):
            return {"init": self.init}
        init_array = np.asarray(self.init)
        if init_array.ndim == 1 and np.issubdtype(init_array.dtype, np.integer):
            return {"init": "rows", "start_rows": tuple(init_array.tolist())}
        return {"init": "centres", "start_centres": tuple(map(tuple, check_array(init_array).tolist()))}

    def _build_weight_settings(self, names: list[str]) -> dict[str, Any]:
        column_weights = self.column_weights
        if isinstance(column_weights, str) and column_weights in ("adaptive", "equal"):
            return {"column_weighting": column_weights}
        if isinstance(column_weights, dict | pd.Series) and all(isinstance(key, str) for key in dict(column_weights)):
            if set(dict(column_weights)) != set(names):
                raise InputError(f"column_weights must name each column once: {', '.join(names)}.")
            column_weights = [column_weights[name] for name in names]
        if np.shape(column_weights) != (len(names),):
            raise InputError(f"column_weights is {column_weights!r}. Make it adaptive, equal, or {len(names)} numbers.")
        weights = dict(zip(names, np.asarray(column_weights, dtype=np.float64).tolist(), strict=True))
        return {"column_weighting": "manual", "column_weights": weights}
