"""Detection of redundant numeric columns, which should not be used as features.

A column is redundant if it is derived from others (a copy in another unit, a total, a product or a ratio), or if it is
not a measurement in the context of the other columns.

Arithmetic relations are detected from values only, never from column names. A relation must hold within the rounding
error of its columns in nearly every row, which tolerates typing errors.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import nnls

from robustkm.data.keywords import ParsedColumnName
from robustkm.data.statistics import (
    MAX_LIKERT_LEVELS,
    find_binary_columns,
    find_likert_range,
    is_mostly_binary,
    to_float_array,
)
from robustkm.data.table import Table
from robustkm.settings.preparation import Role
from robustkm.utils.arrays import FloatArray, IntArray
from robustkm.utils.text import format_list

RelationKind = Literal["copy", "total", "average", "difference", "product", "ratio"]

_SAMPLE_ROWS = 400
_MIN_ROWS = 8
_MIN_MATCH_FRACTION = 0.9
_MAX_RELATIVE_TOLERANCE = 0.25  # Relative to a column's spread. A larger tolerance would hide real differences.
_MAX_TOTAL_CANDIDATES = 60  # Columns tested as the total of others, in decreasing order of magnitude.
_MAX_FACTOR_CANDIDATES = 40

_MIN_SURVEY_QUESTIONS = 5
_MIN_SCALE_ENDPOINT_ROWS = 30  # This many rows at an endpoint, with none beyond it, show that the scale ends there.
_WEIGHT_KEYWORDS = frozenset({"weight", "weights", "wt", "wgt", "gewicht", "poids", "peso"})
_SAMPLING_KEYWORDS = frozenset({"survey", "sampling", "design", "respondent", "panel"})


@dataclass(frozen=True)
class ColumnRelation:
    """An arithmetic relation that derives `column` from the columns in `sources`."""

    column: str
    kind: RelationKind
    sources: tuple[str, ...]

    @property
    def description(self) -> str:
        """The relation as a phrase that completes "The column is ..."."""
        first_source, *other_sources = self.sources
        match self.kind:
            case "copy":
                return f"the same fact as {first_source}"
            case "difference":
                return f"{first_source} minus {format_list(other_sources, max_items=6)}"
            case "ratio":
                return f"the ratio of {first_source} to {other_sources[0]}"
        return f"the {self.kind} of {format_list(self.sources, max_items=6)}"


class NumericRowSample:
    """A sample of rows of a table's numeric columns that does not depend on row order."""

    def __init__(self, frame: pd.DataFrame, names: list[str]) -> None:
        self.names, self._input_order = sorted(names), names
        row_hashes = np.zeros(len(frame), dtype=np.uint64)
        for name in self.names[:: 1 + len(names) // 6]:
            row_hashes = row_hashes * np.uint64(31) + pd.util.hash_array(frame[name].to_numpy(np.float64))
        rows = np.argpartition(row_hashes, min(_SAMPLE_ROWS, len(row_hashes)) - 1)[:_SAMPLE_ROWS]
        self.rows: IntArray = rows[row_hashes[rows].argsort()]
        values = frame[self.names].iloc[self.rows].to_numpy(np.float64)
        self.values = np.where(np.abs(values) < 1e100, values, np.nan)
        self.rounding_steps = np.array([_find_rounding_step(column) for column in self.values.T])
        self.distinct_counts = pd.DataFrame(self.values).nunique().to_numpy()

    def build_relation(self, column: int, kind: RelationKind, sources: IntArray | list[int]) -> ColumnRelation:
        """Return the relation between the columns with the indices `column` and `sources`."""
        source_names = [self.names[index] for index in sources]
        if kind in ("total", "average"):
            source_names.sort(key=self._input_order.index)
        return ColumnRelation(self.names[column], kind, tuple(source_names))


def find_copies(sample: NumericRowSample) -> list[ColumnRelation]:
    """Return the columns that are linear functions of another column.

    Of two such columns, the one with more distinct values is the source.
    """
    candidates = np.flatnonzero(sample.distinct_counts > MAX_LIKERT_LEVELS).tolist()
    order = sorted(candidates, key=lambda j: (-sample.distinct_counts[j], len(sample.names[j])))
    ranks = pd.DataFrame(sample.values[:, order]).rank(pct=True) - 0.5
    ranks = np.nan_to_num(ranks / np.sqrt((ranks**2).sum()))
    correlations, source_by_column = np.abs(ranks.T @ ranks), dict[int, int]()
    for position, column in enumerate(order):
        for other in np.argsort(-correlations[position, :position], kind="stable")[:2]:
            if correlations[position, other] > 0.6 and _is_linear_function(sample, column, order[other]):
                source_by_column[column] = source_by_column.get(order[other], order[other])
                break
    return [sample.build_relation(column, "copy", [source]) for column, source in source_by_column.items()]


def find_totals(sample: NumericRowSample, blanks_are_zero: bool = False) -> list[ColumnRelation]:
    """Return the columns that are the sum or the mean of other columns.

    If exactly one term of a sum takes negative values, as profit does, that term is reported as a difference.
    """
    zero_filled = np.nan_to_num(sample.values)
    values, magnitudes = zero_filled if blanks_are_zero else sample.values, np.abs(zero_filled).mean(axis=0)
    # A mostly empty column would leave no complete rows to fit.
    usable = (magnitudes > 0) & (np.isnan(values).mean(axis=0) < 0.3)
    relations = []
    for total in np.argsort(-magnitudes, kind="stable")[:_MAX_TOTAL_CANDIDATES]:
        if not usable[total] or sample.distinct_counts[total] < 6:
            continue
        candidates = np.flatnonzero(usable & (np.arange(len(magnitudes)) != total))
        terms = candidates[
            _find_candidate_terms(
                values[:, candidates] / magnitudes[candidates], values[:, total], magnitudes[candidates]
            )
        ]
        if len(terms) < 2:
            continue
        term_sum, term_steps = values[:, terms].sum(axis=1), sample.rounding_steps[terms].sum()
        if _matches_within_rounding(values[:, total], term_sum, sample.rounding_steps[total] + term_steps):
            negative = (zero_filled[:, terms] < 0).mean(axis=0) > 0.02
            if negative.sum() == 1 and (zero_filled[:, total] >= 0).all():
                sources = [total, *terms[~negative]]
                relations.append(sample.build_relation(terms[negative][0], "difference", sources))
            else:
                relations.append(sample.build_relation(total, "total", terms))
        elif _matches_within_rounding(
            values[:, total], term_sum / len(terms), sample.rounding_steps[total] + term_steps / len(terms)
        ):
            relations.append(sample.build_relation(total, "average", terms))
    return relations


def find_products(sample: NumericRowSample) -> list[ColumnRelation]:
    """Return the columns that are a product or a ratio of two others, in any unit.

    One factor may be squared, as height is in a BMI.
    """
    relations: dict[frozenset[int], ColumnRelation] = {}
    for product_index, first, second, power in _find_candidate_products(sample):
        values = sample.values[:, [product_index, first, second]]
        steps = sample.rounding_steps[[product_index, first, second]]
        p, a, b = values.T
        with np.errstate(all="ignore"):
            candidates: list[tuple[int, RelationKind, list[int], FloatArray, float]] = [
                (product_index, "product", [first, second], a * b**power, steps[0]),
                (first, "ratio", [product_index, second], p / b**power, steps[1]),
                (second, "ratio", [product_index, first], p / a, steps[2]),
            ]
        # A derived column is exact to its last digit and has the smallest rounding step.
        for column, kind, sources, computed, step in sorted(candidates, key=lambda candidate: candidate[4]):
            actual = sample.values[:, column]
            if _matches_within_rounding(actual, computed * _estimate_unit_factor(actual, computed), 1.5 * step):
                relations.setdefault(frozenset([column, *sources]), sample.build_relation(column, kind, sources))
                break
    return list(relations.values())


def _find_rounding_step(values: FloatArray) -> float:
    """Return the power of ten that `values` are rounded to, or 0 if they are not rounded."""
    values = values[~np.isnan(values)]
    for step in 10.0 ** np.arange(3, -7, -1):
        if np.allclose(values / step, (values / step).round(), rtol=1e-12, atol=1e-7):
            return float(step)
    return 0.0


def _matches_within_rounding(actual: FloatArray, computed: FloatArray, steps: float) -> bool:
    """Return whether `computed` equals `actual` within rounding error in nearly every row.

    `steps` is twice the maximum rounding error.
    """
    valid_mask = np.isfinite(actual) & np.isfinite(computed)
    actual, computed = actual[valid_mask], computed[valid_mask]
    if len(actual) < _MIN_ROWS:
        return False
    # Rows that hold a dominant value, such as 0, would match any relation.
    deviations = np.abs(actual - np.median(actual))
    informative_mask = (deviations > 0) | (computed != np.median(computed))
    if informative_mask.sum() < _MIN_ROWS or not deviations.any():
        return False
    tolerance = min(0.55 * steps, 1.5 * _MAX_RELATIVE_TOLERANCE * np.median(deviations[deviations > 0]))
    match_mask = np.abs(actual - computed) <= tolerance + 1e-6 * np.median(np.abs(actual[informative_mask]))
    return bool(match_mask[informative_mask].mean() >= _MIN_MATCH_FRACTION)


def _is_linear_function(sample: NumericRowSample, column: int, source: int) -> bool:
    """Return whether `column` is a linear function of `source`, using a robust line fit."""
    pairs = sample.values[:, [source, column]]
    x, y = np.unique(pairs[~np.isnan(pairs).any(axis=1)], axis=0).T
    half = len(x) // 2
    if len(x) < _MIN_ROWS or not (distinct_x_mask := x[-half:] > x[:half]).any():
        return False
    slope = np.median((y[-half:] - y[:half])[distinct_x_mask] / (x[-half:] - x[:half])[distinct_x_mask])
    residuals = np.abs(y - slope * x - np.median(y - slope * x))
    inlier_mask = residuals <= 6 * np.median(residuals)
    x, y = x[inlier_mask], y[inlier_mask]
    slope = (x - x.mean()) @ (y - y.mean()) / (x.var() * len(x)) if np.ptp(x) else slope
    computed = y.mean() + slope * (pairs[:, 0] - x.mean())
    return _matches_within_rounding(
        pairs[:, 1], computed, sample.rounding_steps[column] + abs(slope) * sample.rounding_steps[source]
    )


def _find_candidate_terms(scaled_columns: FloatArray, total: FloatArray, magnitudes: FloatArray) -> IntArray:
    """Return the indices of the columns with similar, large weights in an NNLS fit of `total`.

    `scaled_columns` has already been divided by `magnitudes`.
    """
    rows = np.column_stack([scaled_columns, total / np.nanmean(np.abs(total))])
    rows = rows[~np.isnan(rows).any(axis=1) & rows.any(axis=1)]
    if len(rows) < _MIN_ROWS or not len(magnitudes):
        return np.flatnonzero([])
    # Normalise the rows so that one typing error cannot dominate the fit.
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    inlier_rows = rows
    for _ in range(4):
        try:
            weights = nnls(inlier_rows[:, :-1], inlier_rows[:, -1])[0]
        except RuntimeError:  # NNLS did not converge.
            return np.flatnonzero([])
        residuals = np.abs(rows[:, :-1] @ weights - rows[:, -1])
        if np.median(residuals) > 0.2 * np.median(np.abs(rows[:, -1])):
            return np.flatnonzero([])
        inlier_rows = rows[residuals <= max(5 * np.median(residuals), np.quantile(residuals, _MIN_MATCH_FRACTION))]
    # Rounding makes the weight of a small column unreliable, so the main term is the reference.
    coefficients = weights / magnitudes
    reference = coefficients[weights.argmax()]
    return np.flatnonzero(np.abs(coefficients - reference) < reference / 2)


def _find_candidate_products(sample: NumericRowSample) -> Iterator[tuple[int, int, int, int]]:
    """Yield `(product, a, b, power)` where row differences suggest `product ~ a * b**power`.

    The first three items are column indices. The test is on differences of logarithms, which cancels any constant
    factor.
    """
    columns = np.flatnonzero(sample.distinct_counts > 2)[:_MAX_FACTOR_CANDIDATES]
    values = sample.values[:120, columns]
    log_differences = np.diff(np.log(np.where(values > 0, values, np.nan)), axis=0)
    for pair in combinations(range(len(columns)), 2):
        for (a, b), power in ((pair, 1), (pair, 2), (pair[::-1], 2)):
            residuals = np.abs(log_differences - log_differences[:, [a]] - power * log_differences[:, [b]])
            candidate_mask = (residuals < 0.05).sum(axis=0) > 0.6 * np.isfinite(residuals).sum(axis=0)
            for product_index in np.flatnonzero(candidate_mask & (sample.distinct_counts[columns] > MAX_LIKERT_LEVELS)):
                if product_index not in pair:
                    yield int(columns[product_index]), int(columns[a]), int(columns[b]), power


def _estimate_unit_factor(actual: FloatArray, computed: FloatArray) -> float:
    """Return the ratio of `actual` to `computed`, such as 100 for a percentage."""
    valid_mask = np.isfinite(actual) & np.isfinite(computed) & (actual > 0) & (computed > 0)
    factor = float(np.median(actual[valid_mask] / computed[valid_mask])) if valid_mask.any() else 1.0
    power_of_ten = 10.0 ** round(np.log10(factor))
    return power_of_ten if abs(factor / power_of_ten - 1) < 0.01 else factor


class FeatureExclusion(NamedTuple):
    """The role and reason given to a numeric column that is not suggested as a feature.

    The field names are those of `ColumnProfile`, whose values they replace.
    """

    role: Role
    summary: str
    reason: str
    derived: bool = False


def find_feature_exclusions(table: Table, frame: pd.DataFrame, names: list[str]) -> dict[str, FeatureExclusion]:
    """Return the exclusions among the measurement columns `names`, by column name.

    Each rule sees only the columns that earlier rules kept, and may not exclude all of them.
    """
    exclusions: dict[str, FeatureExclusion] = {}
    for rule in (
        _exclude_survey_weights,
        _exclude_one_hot_sets,
        _exclude_binary_columns,
        _exclude_copies,
        _exclude_totals,
        _exclude_respondent_attributes,
    ):
        remaining = [name for name in names if name not in exclusions]
        if len(remaining) > 1 and len(excluded := rule(table, frame, remaining)) < len(remaining):
            exclusions |= excluded
    return exclusions


def is_distance_matrix(frame: pd.DataFrame, names: list[str]) -> bool:
    """Return whether the columns `names` form a full or triangular pairwise distance matrix."""
    if not 4 <= len(names) == len(frame):
        return False
    labels = (frame[name].tolist() for name in frame.select_dtypes("str"))
    order = next((row_labels for row_labels in labels if set(row_labels) == set(names)), names)
    matrix = frame[order].to_numpy(np.float64)
    diagonal, symmetric_mask = np.diag(matrix), np.isclose(matrix, matrix.T, rtol=0.01)
    has_extreme_diagonal = len(np.unique(diagonal)) == 1 and not np.nanmin(matrix) < diagonal[0] < np.nanmax(matrix)
    return bool(has_extreme_diagonal and (symmetric_mask | np.isnan(matrix) | np.isnan(matrix.T)).mean() > 0.95)


def _exclude_survey_weights(table: Table, frame: pd.DataFrame, names: list[str]) -> dict[str, FeatureExclusion]:
    def is_weight(name: str) -> bool:
        parsed_name, column = ParsedColumnName.from_text(name), frame[name]
        is_normalised = not parsed_name.is_numbered and abs(column.mean() - 1) < 0.005
        return parsed_name.has_any(_WEIGHT_KEYWORDS) and (parsed_name.has_any(_SAMPLING_KEYWORDS) or is_normalised)

    reason = "A survey weight says how many people a row stands for. It measures nothing."
    return dict.fromkeys(filter(is_weight, names), FeatureExclusion("ignore", "a survey weight", reason))


def _exclude_one_hot_sets(table: Table, frame: pd.DataFrame, names: list[str]) -> dict[str, FeatureExclusion]:
    """Exclude sets of binary columns with exactly one 1 in each row.

    If the names share a prefix, one column of the set may have been dropped.
    """
    binary_columns = sorted(name for name in find_binary_columns(frame[names]) if not table.get_column_kind(name))
    columns_by_prefix = defaultdict(list)
    for name in binary_columns:
        columns_by_prefix[re.sub(r"(?<=.)[_=:.][^_=:.]+$", "", name)].append(name)
    one_hot_sets = [
        members for members in columns_by_prefix.values() if members[1:] and frame[members].sum(axis=1).max() == 1
    ]

    def list_unassigned_columns() -> list[str]:
        return [name for name in binary_columns if not any(name in members for members in one_hot_sets)]

    while 1 < len(remaining := list_unassigned_columns()) < 200:
        patterns = np.unique(frame[remaining].fillna(0).to_numpy(np.int8), axis=0).astype(np.float64)
        weights = nnls(patterns, np.ones(len(patterns)), maxiter=50 * len(remaining))[0]
        if not (patterns[:, weights > 0.9].sum(axis=1) == 1).all():
            break
        one_hot_sets.append([name for name, weight in zip(remaining, weights, strict=True) if weight > 0.9])
    return {
        name: FeatureExclusion("describe", "one category", f"{format_list(members, max_items=4)} are one category.")
        for members in one_hot_sets
        for name in members
    }


def _exclude_binary_columns(table: Table, frame: pd.DataFrame, names: list[str]) -> dict[str, FeatureExclusion]:
    """Exclude binary columns, unless the table is mostly binary."""
    binary_columns = [name for name in find_binary_columns(frame[names]) if not table.get_column_kind(name)]
    if not binary_columns or is_mostly_binary(frame):
        return {}
    reason = "Yes or no, beside measurements. Grouping by it would cut every group in two."
    return dict.fromkeys(binary_columns, FeatureExclusion("describe", "yes or no", reason))


def _exclude_copies(table: Table, frame: pd.DataFrame, names: list[str]) -> dict[str, FeatureExclusion]:
    return {
        relation.column: _build_derived_exclusion(relation.description)
        for relation in find_copies(NumericRowSample(frame, names))
    }


def _exclude_totals(table: Table, frame: pd.DataFrame, names: list[str]) -> dict[str, FeatureExclusion]:
    return {
        relation.column: _build_derived_exclusion(relation.description)
        for relation in find_totals(NumericRowSample(frame, names))
    }


def _build_derived_exclusion(description: str) -> FeatureExclusion:
    return FeatureExclusion(
        "describe", description, f"It is {description}. Grouping by it would count that twice.", True
    )


def _exclude_respondent_attributes(table: Table, frame: pd.DataFrame, names: list[str]) -> dict[str, FeatureExclusion]:
    """Exclude the other numeric columns of a table that is mostly answers on a shared scale."""
    sorted_values = {
        name: np.sort(to_float_array(frame[name].dropna()))
        for name in names
        if frame[name].head(200).nunique() <= 2 * MAX_LIKERT_LEVELS
    }
    scales = {name: scale for name, values in sorted_values.items() if (scale := find_likert_range(values))}
    shared_scales = [endpoints for endpoints, count in Counter(scales.values()).items() if count >= 3]

    def is_answer(name: str) -> bool:
        column_scale = scales.get(name)
        return column_scale is not None and any(
            low <= column_scale[0] <= column_scale[1] <= high
            and all(
                (sorted_values[name] == endpoint).sum() < _MIN_SCALE_ENDPOINT_ROWS
                for endpoint, shared_endpoint in zip(column_scale, (low, high), strict=True)
                if endpoint != shared_endpoint
            )
            for low, high in shared_scales
        )

    attribute_columns = [name for name in names if not is_answer(name) and not table.get_column_kind(name)]
    if (
        len(names) - len(attribute_columns) < max(_MIN_SURVEY_QUESTIONS, 2 * len(attribute_columns))
        or not shared_scales
    ):
        return {}
    reason = "The table is mostly answers on one scale. This tells about those who gave them."
    return dict.fromkeys(attribute_columns, FeatureExclusion("describe", "not one of the answers", reason))
