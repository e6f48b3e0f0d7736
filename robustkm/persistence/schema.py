"""The JSON schema of a saved model. The field names are the keys in users' files.

Those files must load in every later release, so a change of format needs a new version and a migration from this one.
"""

from contextlib import suppress
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator

from robustkm.analysis.outlier_scores import get_term_column_indices
from robustkm.cell_check.model import CellModel
from robustkm.features import CircularTransform, Column, LogTransform
from robustkm.limits import MAX_COLUMNS
from robustkm.persistence.cell_parameters import decode_cell_model
from robustkm.settings import ReadOptions, Settings

MODEL_FORMAT = "robustkm model"

NonNegative = Annotated[float, Field(ge=0)]
Positive = Annotated[float, Field(gt=0)]
Matrix = tuple[tuple[float, ...], ...]
Limits = tuple[float | None, float | None]  # lower and upper limit; null if unbounded


class StrictSchema(BaseModel):
    """The base of the schema classes: immutable, with no extra keys and no non-finite numbers."""

    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, allow_inf_nan=False)


class TrainingFile(StrictSchema):
    """Read options, such as line numbers, that apply only to the training file."""

    sha256: str  # of the file's bytes followed by `salt`
    salt: str
    reading: ReadOptions


class SavedLogScale(StrictSchema):
    """The parameters of a log transform."""

    shift: NonNegative
    floor: float


class SavedNumericColumn(StrictSchema):
    """A numeric feature. If `log` is set, all its values in the model are log-transformed."""

    name: str
    kind: Literal["number"]
    log: SavedLogScale | None
    wrap: tuple[float, float] | None = None  # minimum and cut point of a circular column
    fill: Annotated[tuple[float, ...], Field(min_length=1, max_length=100)] | None
    offset: float
    scale: Positive
    weight: NonNegative


class SavedCategoricalColumn(StrictSchema):
    """A categorical feature."""

    name: str
    kind: Literal["category"]
    categories: Annotated[tuple[str, ...], Field(min_length=1)]
    weight: NonNegative


SavedColumn = Annotated[SavedNumericColumn | SavedCategoricalColumn, Field(discriminator="kind")]


class SavedMetric(StrictSchema):
    """The parameters of the distance."""

    kind: Literal["blend", "hybrid", "derivative"]
    terms: tuple[NonNegative, NonNegative, NonNegative]
    angle_basis: Literal["scaled", "original"]
    bad_value_cost: NonNegative | None  # a row with a higher cost is assigned without its worst feature
    degrees_of_freedom: Positive | None  # of the mixture components
    tie_order: tuple[int, ...] = ()  # column order for breaking ties; empty for first to last


class SavedComponent(StrictSchema):
    """The mixture component of one cluster, with the columns in the model's order."""

    mean: tuple[float, ...]
    covariance: Matrix
    share: Positive

    def is_valid(self, n_features: int) -> bool:
        """Return whether there are `n_features` dimensions and the covariance is positive definite."""
        return len(self.mean) == n_features and _is_positive_definite(self.covariance, n_features)


def _is_positive_definite(matrix: Matrix, n_features: int) -> bool:
    with suppress(np.linalg.LinAlgError):
        is_square = {len(matrix), *map(len, matrix)} == {n_features}
        return is_square and bool(np.isfinite(np.linalg.cholesky(matrix)).all())
    return False


class SavedResidualModel(StrictSchema):
    """The regressions by which a model of version 3 detects outliers. `columns` indexes the model's columns."""

    columns: Annotated[tuple[Annotated[int, Field(ge=0)], ...], Field(min_length=2)]
    means: Matrix
    weights: tuple[Matrix, ...]

    def has_shape(self, k: int, n_features: int) -> bool:
        vectors = *self.means, *self.weights, *(*matrix for matrix in self.weights)
        has_valid_lengths = set(map(len, vectors)) == {len(self.columns)}
        return has_valid_lengths and len(self.means) == len(self.weights) == k and max(self.columns) < n_features


class SavedOutlierScorer(StrictSchema):
    """The fields of `OutlierScorer`, from which outlier scores are computed."""

    offset: tuple[float, ...]
    scale: tuple[Positive, ...]
    axes: Annotated[Matrix, Field(min_length=1)]
    shrinks: tuple[float, ...]
    centres: Annotated[Matrix, Field(min_length=1)]
    spreads: tuple[Positive, ...]
    shares: tuple[Positive, ...]
    typical: Positive

    def has_term_count(self, n_terms: int) -> bool:
        return (
            set(map(len, (self.offset, self.scale, *self.axes, *self.centres))) == {n_terms}
            and len(self.shrinks) == len(self.axes)
            and len(self.spreads) == len(self.shares) == len(self.centres)
        )


class SavedPrefilter(StrictSchema):
    """The coarse Gaussian model of the pre-filter, over the numeric columns in model order."""

    centres: Annotated[Matrix, Field(min_length=1)]
    spread: Annotated[tuple[Positive, ...], Field(min_length=1)]
    widths: tuple[Positive, ...]
    cutoffs: tuple[Positive, ...]
    safe: tuple[Limits | None, ...]  # valid ranges, whose values never count towards flagging a row
    correlations: Matrix | None = None

    def has_feature_count(self, n_features: int) -> bool:
        component_counts = {len(self.centres), len(self.widths), len(self.cutoffs)}
        if self.correlations is not None and not _is_positive_definite(self.correlations, n_features):
            return False
        return set(map(len, (self.spread, self.safe, *self.centres))) == {n_features} and len(component_counts) == 1


class SavedCheckCategory(StrictSchema):
    """A category that the cell check draws on. It may be an ignored column, so its labels are stored as digests."""

    name: str
    level_digests: Annotated[tuple[str, ...], Field(min_length=1)]


class SavedCellCheck(StrictSchema):
    """A `TableCheck`. Its columns and categories need not be features."""

    flags_rows: bool  # a row with a likely error is an outlier; otherwise the check affects only the outlier scores
    columns: Annotated[tuple[str, ...], Field(min_length=1, max_length=MAX_COLUMNS)]
    categories: Annotated[tuple[SavedCheckCategory, ...], Field(max_length=MAX_COLUMNS)]
    parameters: dict[str, float | tuple[float, ...] | Matrix | tuple[Matrix, ...]]

    @property
    def names(self) -> tuple[str, ...]:
        return *self.columns, *(category.name for category in self.categories)

    def to_cell_model(self) -> CellModel:
        return decode_cell_model(self.parameters, len(self.columns), [len(c.level_digests) for c in self.categories])

    @model_validator(mode="after")
    def _validate_consistency(self) -> Self:
        lists = self.columns, self.names[len(self.columns) :], *(c.level_digests for c in self.categories)
        if any(len(set(entries)) < len(entries) for entries in lists):
            raise ValueError("a column, category or level is listed twice")
        self.to_cell_model()
        return self


class SavedCluster(StrictSchema):
    """One cluster, with its outlier thresholds."""

    name: str
    rows: Annotated[int, Field(ge=0)]
    centre: dict[str, float | str]
    fences: dict[str, Limits]
    outer_fences: dict[str, Limits]
    reach: NonNegative  # a row farther than this from the centre is an outlier
    shape: SavedComponent | None  # null for spherical clusters


class SavedModel(StrictSchema):
    """The top-level JSON object of a saved model."""

    format: Literal["robustkm model"]
    version: Literal[4]
    settings: Settings  # without the settings that refer to rows or lines of one file
    own_file: TrainingFile | None
    columns: Annotated[tuple[SavedColumn, ...], Field(min_length=1, max_length=500)]
    metric: SavedMetric
    gaps: Literal["skipped", "filled"]  # before version 3, rows were assigned using their imputed values
    fence_rule: str
    groups: Annotated[tuple[SavedCluster, ...], Field(min_length=1, max_length=1000)]
    usual_rows: SavedOutlierScorer | None
    screen: SavedPrefilter | None = None
    combinations: SavedResidualModel | None = None
    cell_check: SavedCellCheck | None = None
    log_days: Annotated[int, Field(gt=0)] | None = None  # days covered by the training transactions
    # Fraction of the training rows that the model flags.
    outlier_share: Annotated[float, Field(ge=0, le=1)] | None = None

    def to_feature_columns(self) -> tuple[Column, ...]:
        """Return the model's columns as `Column` objects."""
        return tuple(
            Column(c.name, categories=c.categories)
            if c.kind == "category"
            else Column(
                c.name,
                LogTransform(c.log.shift, c.log.floor) if c.log else None,
                imputation_values=c.fill,
                circular_transform=c.wrap and CircularTransform(*c.wrap),
            )
            for c in self.columns
        )

    @model_validator(mode="after")
    def _validate_consistency(self) -> Self:
        names = {column.name for column in self.columns}
        if len(names) < len(self.columns):
            raise ValueError("two columns have the same name")
        if len({len(c.fill or ()) for c in self.columns if c.kind == "number"}) > 1:
            raise ValueError("the columns have different numbers of fills")
        if not any(self.metric.terms) or not any(column.weight for column in self.columns):
            raise ValueError("every weight is 0")
        if sorted(self.metric.tie_order) not in ([], list(range(len(names)))):
            raise ValueError("tie_order does not list the model's columns")
        n_terms = len(get_term_column_indices(self.to_feature_columns()))
        if self.usual_rows and not self.usual_rows.has_term_count(n_terms):
            raise ValueError("usual_rows does not have the model's columns")
        if self.screen and not self.screen.has_feature_count(sum(c.kind == "number" for c in self.columns)):
            raise ValueError("the screen does not have the model's columns")
        if self.combinations and not self.combinations.has_shape(len(self.groups), len(names)):
            raise ValueError("combinations does not have the model's groups and columns")
        has_mixture = self.metric.degrees_of_freedom is not None
        for number, saved_cluster in enumerate(self.groups, start=1):
            if has_mixture and not (saved_cluster.shape and saved_cluster.shape.is_valid(len(names))):
                raise ValueError(f"group {number} has no valid shape")
            if set(saved_cluster.centre) != names or not {*saved_cluster.fences, *saved_cluster.outer_fences} <= names:
                raise ValueError(f"group {number} does not have the model's columns")
            for column in self.columns:
                value = saved_cluster.centre[column.name]
                is_category = isinstance(column, SavedCategoricalColumn) and value in column.categories
                if not (isinstance(value, float) if column.kind == "number" else is_category):
                    raise ValueError(f"group {number} has no valid centre for {column.name}")
            for low, high in (*saved_cluster.fences.values(), *saved_cluster.outer_fences.values()):
                if low is not None and high is not None and low > high:
                    raise ValueError(f"group {number} has a lower fence above its upper one")
        return self
