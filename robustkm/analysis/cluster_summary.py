"""Summary statistics and representative rows of each cluster.

The statistics equal those of a pivot table of the exported rows.
"""

import re
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd

from robustkm.analysis.external_validation import to_categorical
from robustkm.analysis.rank_contrasts import StratifiedSample
from robustkm.analysis.run import Run
from robustkm.data import keywords
from robustkm.data.keywords import ParsedColumnName
from robustkm.data.statistics import to_float_array
from robustkm.distances.pairwise import compute_squared_distances
from robustkm.io.number_affixes import CURRENCY_SIGNS
from robustkm.preprocessing.build_features import MISSING_CATEGORY
from robustkm.profiling.roles import get_column_format, resolve_roles
from robustkm.profiling.semantic_types import SemanticType
from robustkm.utils.arrays import FloatArray, IntArray, iter_chunk_slices, split_indices_by_cluster

_MAX_CATEGORICAL_YEARS = 8
_MAX_NEGATIVE_FRACTION = 0.01  # negative values of an additive column, such as refunds, relative to its total
_ADDITIVE_WORD_PATTERN = re.compile(
    "number|count|visits|orders|purchases|spending|income|salary|profit|population|balance|payments"
)
_NON_ADDITIVE_WORD_PATTERN = re.compile(
    "age|rate|ratio|score|rating|rank|index|level|frequency|percent(age)?|pct|prc|share|per|mean|"
    "average|avg|median|min|max|expectancy|recency|tenure|since|between|year|temperature|"
    "pressure|pulse|length|width|depth|height|distance|bmi|weight|mass|price|"
    "mort(ality)?|fertility|incidence|prevalence|density|capita|gdppc?|\\w*perc|cha?nge?|growth|last"
)

type Statistic = Literal["rows", "share of rows", "mean", "median", "share of total", "robust centre", "centre"]
YES_WORDS = {"yes", "y", "true", "ja", "oui", "sí", "si"}
_MAX_CONTRAST_CATEGORIES = 30  # only this many of the most frequent categories count towards a column's strength


def get_summary_columns(run: Run) -> dict[str, bool]:
    """Map the name of each column to summarise to whether its mean is meaningful.

    Feature columns come first, followed by the descriptive and outcome columns.
    """
    column_roles = resolve_roles(run.table, run.settings.preparation)
    feature_columns = dict(zip(run.features.names, (~run.nominal_mask).tolist(), strict=True))
    return feature_columns | {
        profile.name: profile.name not in run.settings.preparation.categorical
        and (
            profile.is_measurement
            or (profile.semantic_type is SemanticType.YEAR and profile.distinct_count > _MAX_CATEGORICAL_YEARS)
        )
        for profile in run.profiles
        if column_roles[profile.name] in ("describe", "outcome") and profile.name not in feature_columns
    }


def is_additive_column(run: Run, name: str, values: FloatArray) -> bool:
    """Return whether the sum of column `name` is meaningful, as for sales but not for ages.

    `values` holds the column's non-missing values.
    """
    profile = next(profile for profile in run.profiles if profile.name == name)
    if not profile.is_measurement or not len(values) or values.max() <= 1:
        return False
    if -values[values < 0].sum() > _MAX_NEGATIVE_FRACTION * values.sum():  # as in a profit column
        return False
    is_rating_scale = profile.distinct_count <= 10 and values.min() >= 1 and values.max() <= 10  # such as 1 to 5
    column_format, parsed_name = get_column_format(run.table, name), ParsedColumnName.from_text(name)
    is_rate = bool({"%", "/"} & set(name)) or any(map(_NON_ADDITIVE_WORD_PATTERN.fullmatch, parsed_name.words))
    # Rates and scores often have neutral names, so positive evidence of an amount is required.
    has_additive_keyword = parsed_name.has_any(keywords.MONEY | keywords.ITEM_QUANTITY | keywords.TOTAL)
    has_additive_name = has_additive_keyword or any(map(_ADDITIVE_WORD_PATTERN.fullmatch, parsed_name.words))
    # Counts are integers and money has two decimals, whereas a rate has one decimal or many.
    is_exact_at = [np.allclose(values, values.round(decimals), rtol=1e-12) for decimals in range(3)]
    is_skewed = profile.has_long_tail or values.mean() > 1.25 * np.median(values)
    is_money = bool(set(column_format.prefix + column_format.suffix) & set(CURRENCY_SIGNS))
    is_large = values.mean() > 500
    is_count_or_price = is_exact_at[0] or (is_exact_at[2] and not is_exact_at[1])
    is_amount = bool(has_additive_name or is_money or (is_skewed and (is_large or is_count_or_price)))
    return column_format.is_additive and is_amount and not is_rating_scale and not is_rate


def get_raw_column_values(run: Run, name: str) -> FloatArray:
    """Return the table's values of the numeric column `name` for each row of the feature matrix.

    Missing values are NaN.
    """
    return to_float_array(run.table.frame[name])[run.features.rows]


@dataclass(frozen=True, eq=False)
class SummaryLine:
    """One statistic of one column, for each cluster and for all rows."""

    column: str  # empty for the cluster sizes
    statistic: Statistic
    values: FloatArray  # one for each of `ClusterSummary.clusters`, then one for all rows; NaN if undefined
    category: str | None = None  # the category that a "share of rows" line counts
    # (n_clusters,): how far each cluster is below or above the rest, from −1 to 1.
    effect_sizes: FloatArray | None = None

    @property
    def is_fraction(self) -> bool:
        """Whether `values` are fractions of 1 instead of being in the column's units."""
        return self.statistic.startswith("share")

    @property
    def is_centre(self) -> bool:
        """Whether `values` are the fitted centres, which a pivot table cannot reproduce."""
        return self.statistic.endswith("centre")

    @property
    def label(self) -> str:
        """The name of the statistic in exported files."""
        return self.statistic if self.category is None else f"share with {self.category}"

    def get_effect_size(self, index: int) -> float:
        """Return the effect size of the cluster at `index`, from −1 to 1.

        Return 0 if `index` is past the last cluster or the statistic has no effect sizes.
        """
        if self.effect_sizes is None or index >= len(self.effect_sizes):
            return 0
        return float(self.effect_sizes[index])


@dataclass(frozen=True, eq=False)
class ColumnSummary:
    """The summary lines of one column."""

    name: str
    is_feature: bool
    strength: float  # how strongly the column separates the clusters, from 0 to 1
    lines: tuple[SummaryLine, ...]


@dataclass(frozen=True, eq=False)
class ClusterSummary:
    """The summary statistics of all columns, for each cluster and for all rows."""

    clusters: tuple[int, ...]  # 0 to K − 1, then -1 if some rows are unassigned
    titles: tuple[str, ...]  # one for each of `clusters`, then "All rows"
    sizes: SummaryLine
    size_fractions: SummaryLine
    columns: tuple[ColumnSummary, ...]  # in descending order of strength
    outlier_count: int
    includes_outliers: bool

    @property
    def lines(self) -> list[SummaryLine]:
        return [self.sizes, self.size_fractions, *(line for column in self.columns for line in column.lines)]

    def to_frame(self) -> pd.DataFrame:
        """Return a DataFrame with one row of unrounded values for each of `lines`."""
        labels = [(line.column, line.label) for line in self.lines]
        if self.outlier_count and not self.includes_outliers:
            labels[0] = ("", "rows, without outliers")
        values = pd.DataFrame([line.values for line in self.lines], columns=self.titles)
        return pd.DataFrame(labels, columns=["Column", "Statistic"]).join(values)


def build_cluster_summary(run: Run, include_outliers: bool = True) -> ClusterSummary:
    """Summarise the clusters of `run` from the table's original values.

    Missing values are ignored, even if the fit imputed them.
    """
    k, rows = run.fit.k, run.features.rows
    row_labels = np.full(len(run.table.frame), k)  # K marks an unassigned row, and -1 a row that is not counted
    row_labels[rows] = run.fit.labels % (k + 1)
    if not include_outliers:
        row_labels[rows[run.fit.outlier_mask]] = -1
    clusters = (*range(k), *([-1] if (row_labels == k).any() else []))
    cluster_rows = [*split_indices_by_cluster(row_labels, len(clusters)), np.flatnonzero(row_labels >= 0)]
    sizes = np.array([len(members) for members in cluster_rows], float)
    sample = StratifiedSample.from_fit(run.features, run.fit)
    columns = [
        (_summarise_numeric_column if is_number else _summarise_categorical_column)(run, name, cluster_rows, sample)
        for name, is_number in get_summary_columns(run).items()
    ]
    return ClusterSummary(
        clusters,
        (*map(run.format_cluster_title, clusters), "All rows"),
        SummaryLine("", "rows", sizes),
        SummaryLine("", "share of rows", _divide_or_nan(sizes, sizes[-1])),
        tuple(sorted(columns, key=lambda column: -column.strength)),
        int(run.fit.outlier_mask.sum()),
        include_outliers,
    )


def _summarise_numeric_column(
    run: Run, name: str, cluster_rows: list[IntArray], sample: StratifiedSample
) -> ColumnSummary:
    values, names = to_float_array(run.table.frame[name]), run.features.names
    circular = run.features.columns[names.index(name)].circular_transform if name in names else None
    values = circular.transform(values) if circular else values  # the mean of 359° and 3° is 1°
    contrast = sample.compute_contrast(values[run.features.rows[sample.rows]])
    cluster_values = [subset[~np.isnan(subset)] for subset in map(values.take, cluster_rows)]
    totals = np.array([subset.sum() for subset in cluster_values])
    means = _divide_or_nan(totals, np.array([len(subset) for subset in cluster_values]))
    all_values = cluster_values[-1]
    if np.isin(all_values, (0, 1)).all():
        line = SummaryLine(name, "share of rows", means, "yes", _compute_fraction_effect_sizes(means, run.fit.k))
        return ColumnSummary(name, name in names, contrast.strength, (line,))
    medians = np.array([np.median(subset) if len(subset) else np.nan for subset in cluster_values])
    lines = [
        SummaryLine(name, "mean", means, effect_sizes=_zero_inconsistent_effects(contrast.effect_sizes, means)),
        SummaryLine(name, "median", medians, effect_sizes=_zero_inconsistent_effects(contrast.effect_sizes, medians)),
    ]
    if circular:
        lines = [SummaryLine(name, line.statistic, circular.inverse_transform(line.values)) for line in lines]
    elif is_additive_column(run, name, all_values):
        lines.append(SummaryLine(name, "share of total", totals / totals[-1]))
    if name in names:
        index, centres = names.index(name), np.full(len(cluster_rows), np.nan)
        centres[: run.fit.k] = run.features.columns[index].inverse_transform(run.fit.centres[:, index])
        lines.append(SummaryLine(name, "robust centre" if run.is_robust else "centre", centres))
    return ColumnSummary(name, name in names, contrast.strength, tuple(lines))


def _summarise_categorical_column(
    run: Run, name: str, cluster_rows: list[IntArray], sample: StratifiedSample
) -> ColumnSummary:
    """Summarise column `name` by the fraction of each cluster's rows in each category.

    Missing values form their own category, as in a pivot table. A yes/no column gets a line for "yes" only.
    """
    categories = to_categorical(run.table.frame[name])
    category_names = [*categories.categories, MISSING_CATEGORY]
    codes = categories.codes.astype(np.intp) % len(category_names)
    counts = np.array([np.bincount(codes[members], minlength=len(category_names)) for members in cluster_rows])
    fractions = _divide_or_nan(counts, counts.sum(axis=1, keepdims=True))
    shown_codes = np.flatnonzero(counts[-1]).tolist()
    if len(shown_codes) == 2:
        yes_words = {"1"} if category_names[0] == "0" else YES_WORDS
        shown_codes = [code for code in shown_codes if category_names[code].casefold() in yes_words] or shown_codes
    lines = tuple(
        SummaryLine(
            name,
            "share of rows",
            fractions[:, c],
            category_names[c],
            _compute_fraction_effect_sizes(fractions[:, c], run.fit.k),
        )
        for c in shown_codes
    )
    sampled_codes = codes[run.features.rows[sample.rows]]
    most_frequent_codes = np.argsort(-counts[-1])[:_MAX_CONTRAST_CATEGORIES]
    strength = max(sample.compute_contrast(sampled_codes == code).strength for code in most_frequent_codes)
    return ColumnSummary(name, name in run.features.names, strength, lines)


def _zero_inconsistent_effects(effect_sizes: FloatArray, values: FloatArray) -> FloatArray:
    """Return `effect_sizes`, with 0 where the sign contradicts `values`.

    Each cluster's value is compared with the last entry of `values`, which is for all rows.
    """
    return np.where(np.sign(values[: len(effect_sizes)] - values[-1]) == np.sign(effect_sizes), effect_sizes, 0.0)


def _compute_fraction_effect_sizes(fractions: FloatArray, k: int) -> FloatArray:
    """Return each cluster's fraction minus the overall one, in standard deviations.

    The result is clipped to [−1, 1]. Standardising makes 28% against 10% a large effect.
    """
    standard_deviation = np.sqrt(fractions[-1] * (1 - fractions[-1]))
    effect_sizes = _divide_or_nan(fractions[:k] - fractions[-1], standard_deviation)
    return np.nan_to_num(effect_sizes).clip(-1, 1)


def _divide_or_nan(numerators: np.ndarray, denominators: np.ndarray) -> FloatArray:
    divisors = np.where(denominators > 0, denominators, np.nan)
    return numerators / divisors


def sort_rows_by_typicality(run: Run) -> IntArray:
    """Return all row indices of the feature matrix, nearest to their own centre first.

    Rows with imputed values only appear typical, so they follow the complete rows. Outliers come last.
    """
    fit, features = run.fit, run.features
    centre_costs = np.empty(len(fit.labels))
    for chunk in iter_chunk_slices(len(centre_costs), features.values.shape[1] + fit.k):
        chunk_costs = compute_squared_distances(fit.metric, features.observed[chunk], fit.centres)
        centre_costs[chunk] = chunk_costs[np.arange(len(chunk_costs)), fit.labels[chunk]]
    tiers = np.isin(np.arange(len(features.rows)), features.incomplete_rows) + np.int8(2) * fit.outlier_mask
    order = centre_costs.argsort(kind="stable")
    return order[tiers[order].argsort(kind="stable")]


def find_nearest_rows(run: Run, row: int, n_neighbours: int = 5) -> tuple[IntArray, FloatArray]:
    """Return the indices of the nearest neighbours of `row`, nearest first, and their distances.

    The scaling, weights and distance are those of the fit. Cluster covariances are ignored.
    """
    values, metric = run.features.values, replace(run.fit.metric, mixture=None)
    row_chunks = iter_chunk_slices(len(values), values.shape[1])
    squared_distances = np.concatenate(
        [compute_squared_distances(metric, values[chunk], values[[row]])[:, 0] for chunk in row_chunks]
    )
    squared_distances[row] = np.inf
    n_neighbours = min(n_neighbours, len(squared_distances) - 1)
    neighbours = np.sort(squared_distances.argpartition(n_neighbours)[:n_neighbours])
    neighbours = neighbours[squared_distances[neighbours].argsort(kind="stable")]
    return neighbours, np.sqrt(squared_distances[neighbours])
