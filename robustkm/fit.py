"""The result of a fit: plain data from which every page and export is derived.

Row indices refer to the `Features` matrix. Centres, values and fences are in its units, unscaled.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd

from robustkm.constants import DEGREES_OF_FREEDOM
from robustkm.utils.arrays import EMPTY_INDICES, BoolArray, FloatArray, IntArray

type Phase = Literal["iterations", "reweighting", "shapes", "all rows"]
type StopReason = Literal["converged", "cycle", "step limit", "finished"]


@dataclass(frozen=True, eq=False)
class MixtureParameters:
    """The parameters of a Student-t mixture. A row belongs to its most probable component."""

    means: FloatArray  # (n_clusters, n_features); close to the centres, which are trimmed means
    covariances: FloatArray  # (n_clusters, n_features, n_features)
    weights: FloatArray  # (n_clusters,)
    degrees_of_freedom: float = DEGREES_OF_FREEDOM

    @cached_property
    def whitening_matrices(self) -> FloatArray:
        """The matrices that map each component's residuals to uncorrelated ones of variance 1.

        The shape is (n_clusters, n_features, n_features).
        """
        stds = np.sqrt(np.einsum("kii->ki", self.covariances))[:, None]
        correlations = self.covariances / stds / stds.transpose(0, 2, 1)
        return np.linalg.inv(np.linalg.cholesky(correlations)) / stds

    @cached_property
    def log_peak_densities(self) -> FloatArray:
        """The log of each component's weight times its density at its mean, up to a constant."""
        return np.log(np.abs(np.einsum("kii->ki", self.whitening_matrices))).sum(axis=1) + np.log(self.weights)

    def select_columns(self, columns: IntArray) -> MixtureParameters:
        """Return the marginal mixture over `columns`, in that order."""
        covariances = self.covariances[:, columns[:, None], columns]
        return replace(self, means=self.means[:, columns], covariances=covariances)

    def select_clusters(self, clusters: IntArray) -> MixtureParameters:
        """Return the components `clusters`, in that order."""
        arrays = self.means[clusters], self.covariances[clusters], self.weights[clusters]
        return MixtureParameters(*arrays, self.degrees_of_freedom)


@dataclass(frozen=True, eq=False)
class Metric:
    """The parameters of the row-to-centre distance, which `robustkm.distances` computes."""

    offset: FloatArray
    scale: FloatArray
    weights: FloatArray  # of each column in the squared distance
    kind: Literal["blend", "hybrid", "derivative"] = "blend"
    term_weights: tuple[float, float, float] = (1.0, 0.0, 0.0)  # on E², 1 − cosine and 1 − correlation
    angle_basis: Literal["scaled", "original"] = "scaled"
    categorical: tuple[int, ...] = ()  # each of these columns adds its weight on a mismatch
    mixture: MixtureParameters | None = None  # if set, it defines the distances instead of the centres and `weights`
    # A row whose squared distance to every cluster exceeds this is assigned without its worst cell.
    cell_trim_threshold: float | None = None
    tie_break_columns: tuple[int, ...] = ()  # the order in which columns break ties; empty means first to last


@dataclass(frozen=True, eq=False)
class Fences:
    """Outlier limits per column, or per cluster and column; infinite where nothing is flagged.

    A value outside [`low`, `high`] is a cellwise outlier. A value outside [`outer_low`, `outer_high`] makes its whole
    row an outlier.
    """

    low: FloatArray
    high: FloatArray
    outer_low: FloatArray
    outer_high: FloatArray

    def select_clusters(self, clusters: IntArray) -> Fences:
        """Return the fences of `clusters`, in that order."""
        arrays = self.low, self.high, self.outer_low, self.outer_high
        return Fences(*(limits[clusters] for limits in arrays))


@dataclass(frozen=True, eq=False)
class OutlierEvidence:
    """The outliers that one rule flagged, with one entry per row or per cellwise outlier."""

    rule: str  # the display name, such as "boxplot", "LOF" or "screen"
    rows: IntArray
    measurements: FloatArray  # a cell value or a score; NaN if the rule has neither
    thresholds: FloatArray  # the fence or score threshold that was exceeded
    columns: IntArray  # the cell's column, the column that contributed most to a score, or -1
    is_score_based: bool = False  # `measurements` holds scores rather than cell values

    @staticmethod
    def from_scores(rule: str, rows: IntArray, scores: FloatArray, threshold: FloatArray | float) -> OutlierEvidence:
        """Return the evidence for `rows` whose `scores` exceeded `threshold`."""
        thresholds = np.broadcast_to(np.asarray(threshold, dtype=np.float64), rows.shape)
        return OutlierEvidence(rule, rows, scores, thresholds, np.full(len(rows), -1), is_score_based=True)

    @staticmethod
    def from_rows(rule: str, rows: IntArray) -> OutlierEvidence:
        """Return evidence without measurements, for a rule such as a manual exclusion."""
        return OutlierEvidence.from_scores(rule, rows, np.full(len(rows), np.nan), np.nan)

    def select_entries(self, selection: BoolArray | IntArray) -> OutlierEvidence:
        """Return the entries that `selection`, a mask or an index array, picks."""
        arrays = self.rows[selection], self.measurements[selection], self.thresholds[selection], self.columns[selection]
        return OutlierEvidence(self.rule, *arrays, self.is_score_based)

    def concatenate_entries(self, *others: OutlierEvidence) -> OutlierEvidence:
        """Return these entries followed by those of `others`, which come from the same rule."""
        field_arrays = [(e.rows, e.measurements, e.thresholds, e.columns) for e in (self, *others)]
        rows, measurements, thresholds, columns = map(np.concatenate, zip(*field_arrays, strict=True))
        return OutlierEvidence(self.rule, rows, measurements, thresholds, columns, self.is_score_based)


@dataclass(frozen=True, eq=False)
class Step:
    """One iteration: assign rows, flag outliers and update the centres.

    Labels are not stored, because they can be recomputed from `centres_before`.
    """

    phase: Phase
    metric: Metric
    centres_before: FloatArray  # (n_clusters, n_features)
    centres_after: FloatArray
    sizes: IntArray  # the number of rows assigned to each cluster
    outlier_rows: IntArray  # flagged in this step; excludes the rows dropped before initialisation
    fences: Fences | None
    cellwise_outlier_count: int
    reassigned_count: int  # rows that changed cluster; all rows in the first step
    inertia: float  # sum of squared distances to `centres_before`, over the unflagged rows
    relocated_clusters: tuple[int, ...] = ()  # empty clusters whose centres were relocated
    is_reinitialised: bool = False  # the mixture came from a different initialisation than the previous step


@dataclass(frozen=True, eq=False)
class PrefilterModel:
    """The outlier prefilter: a coarse Gaussian model of the numeric `columns`.

    A row beyond the cutoff of every component is dropped. `centres`, `spread`, `widths` and `cutoffs` are named as in
    the saved-model schema.
    """

    columns: IntArray
    centres: FloatArray  # (n_components, n_features)
    spread: FloatArray  # (n_features,); pooled within-component standard deviations
    widths: FloatArray  # (n_components,); each component's standard deviation relative to `spread`
    cutoffs: FloatArray  # (n_components,); in each component's own standard deviations
    valid_low: FloatArray  # (n_features,); values from this to `valid_high` add nothing to a row's distance
    valid_high: FloatArray
    # (n_features, n_features). A row beyond every cutoff is retained if its Mahalanobis distance under these
    # correlations is within a cutoff.
    correlations: FloatArray | None = None

    @property
    def radii(self) -> FloatArray:
        """The semi-axes of each component's cutoff ellipsoid, of shape (n_components, n_features)."""
        return (self.cutoffs * self.widths)[:, None] * self.spread

    @property
    def ellipsoid_matrices(self) -> FloatArray:
        """The cutoff ellipsoids, of shape (n_components, n_features, n_features).

        With M these matrices, x is inside component g when (x - c)' inv(M[g]) (x - c) <= 1.
        """
        return self.radii[:, None] ** 2 * np.eye(len(self.columns))

    def remap_columns(self, new_indices: IntArray) -> PrefilterModel:
        """Return this model for a matrix in which column j has moved to `new_indices[j]`."""
        order = new_indices[self.columns].argsort()
        return replace(
            self,
            columns=new_indices[self.columns][order],
            centres=self.centres[:, order],
            spread=self.spread[order],
            valid_low=self.valid_low[order],
            valid_high=self.valid_high[order],
            correlations=None if self.correlations is None else self.correlations[order][:, order],
        )

    def predict_components(self, values: FloatArray) -> IntArray:
        """Return each row's nearest component, with distances relative to the cutoff ellipsoids."""
        pairs = zip(self.centres, self.radii, strict=True)
        relative_distances = [np.nansum(((values[:, self.columns] - c) / r) ** 2, axis=1) for c, r in pairs]
        return np.argmin(relative_distances, axis=0)


@dataclass(frozen=True)
class KSelection:
    """The automatically selected number of clusters, with the stability of each candidate."""

    best_k: int
    is_separated: bool = False  # the clusters are well separated, rather than segments of a unimodal distribution
    candidate_ks: tuple[int, ...] = ()  # those evaluated on resamples, ascending; empty if there are too few rows
    stability_scores: tuple[float, ...] = ()  # per candidate: the adjusted Rand index between resamples, at most 1
    alternative_ks: tuple[int, ...] = ()  # other candidates that score about as well
    resample_selections: tuple[tuple[int, bool], ...] = ()  # each resample's own `best_k` and `is_separated`
    # Each resample's row indices, in canonical order.
    resample_indices: tuple[IntArray, ...] = field(default=(), compare=False, repr=False)


@dataclass(frozen=True, eq=False)
class WarmStart:
    """A previous solution from which a fit continues. Its clusters keep their labels."""

    centres: FloatArray
    scale: FloatArray
    weights: FloatArray
    mixture: MixtureParameters | None = None
    prefilter: PrefilterModel | None = None  # set only for the same table, in which case `scale` is reused too

    def select_columns(self, columns: IntArray) -> WarmStart:
        """Return this warm start with its columns in the order `columns`."""
        return WarmStart(
            self.centres[:, columns],
            self.scale[columns],
            self.weights[columns],
            self.mixture and self.mixture.select_columns(columns),
            self.prefilter and self.prefilter.remap_columns(columns.argsort()),
        )

    def apply_to_metric(self, metric: Metric) -> Metric:
        """Return `metric` with the previous weights and, on the same table, the previous scale."""
        return replace(metric, weights=self.weights, scale=self.scale if self.prefilter else metric.scale)


@dataclass(frozen=True, eq=False)
class Fit:
    """A clustering result. Labels and outlier flags are independent: outliers keep a cluster."""

    labels: IntArray  # -1 only where a method assigns no cluster, as for DBSCAN's noise
    centres: FloatArray  # means and modes
    metric: Metric
    dropped: tuple[OutlierEvidence, ...] = ()  # outlier rows removed before initialisation
    flagged: tuple[OutlierEvidence, ...] = ()  # outlier rows detected during clustering
    cellwise_outliers: OutlierEvidence | None = None  # outlying cells in rows that are not outliers
    fences: Fences | None = None
    steps: tuple[Step, ...] = ()  # empty for a method that does not iterate on centres
    stop_reason: StopReason = "finished"
    sample_indices: IntArray | None = None  # the rows that the steps ran on; None if they ran on all
    by_nearest_centre: bool = True  # `centres` and `metric` alone determine the labels
    memberships: FloatArray | None = None  # (n_samples, n_clusters), for fuzzy methods
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)  # method-specific diagnostics
    notes: tuple[str, ...] = ()
    prefilter: PrefilterModel | None = None
    k_selection: KSelection | None = None  # set if K was selected automatically
    is_separated: bool | None = None  # the clusters are well separated and stable; None if not tested
    before_overrides: Fit | None = None  # the fit without manual overrides, if there are any
    reassigned_count: int | None = None  # rows whose cluster differs from that of the warm start

    @property
    def k(self) -> int:
        return len(self.centres)

    @cached_property
    def dropped_rows(self) -> IntArray:
        return np.concatenate([EMPTY_INDICES, *(evidence.rows for evidence in self.dropped)])

    @cached_property
    def outlier_mask(self) -> BoolArray:
        mask = np.zeros(len(self.labels), dtype=bool)
        for evidence in (*self.dropped, *self.flagged):
            mask[evidence.rows] = True
        return mask

    @property
    def inlier_labels(self) -> IntArray:
        """A new copy of `labels`, with -1 for every outlier row."""
        return np.where(self.outlier_mask, -1, self.labels)

    @property
    def cellwise_outlier_count(self) -> int:
        return len(self.cellwise_outliers.rows) if self.cellwise_outliers else 0


# The class names in older pickles of the estimator; see `persistence.migrations.estimator`.
Shapes = MixtureParameters
Evidence = OutlierEvidence
