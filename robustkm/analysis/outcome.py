"""The rate or mean by cluster of an outcome column, such as churn, that is not a feature."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats

from robustkm.analysis.cluster_summary import YES_WORDS
from robustkm.analysis.external_validation import to_categorical
from robustkm.analysis.run import Run
from robustkm.data.statistics import to_float_array
from robustkm.profiling.profile import ColumnProfile
from robustkm.profiling.roles import resolve_roles
from robustkm.utils.arrays import FloatArray, IntArray, split_indices_by_cluster

_CONFIDENCE_LEVEL = 0.95
_MIN_EXPECTED_COUNT = 5  # in each cell, for the chi-squared approximation to hold


@dataclass(frozen=True, eq=False)
class OutcomeSummary:
    """The estimates and confidence intervals of one outcome column.

    Each array has one entry for each cluster, then one for all rows. An entry is NaN if none of its rows has a value.
    """

    column: str
    category: str | None  # the category whose rate is estimated; None for a mean
    estimates: FloatArray
    low: FloatArray  # bounds of the 95% confidence interval
    high: FloatArray
    p_value: float  # for the hypothesis that the clusters do not differ; NaN if it cannot be tested


def summarise_outcomes(run: Run) -> list[OutcomeSummary]:
    """Return a summary of each non-empty outcome column of `run`."""
    column_roles = resolve_roles(run.table, run.settings.preparation)
    return [
        _summarise_outcome(run, profile)
        for profile in run.profiles
        if column_roles[profile.name] == "outcome" and profile.distinct_count
    ]


def _summarise_outcome(run: Run, profile: ColumnProfile) -> OutcomeSummary:
    cells = run.table.frame[profile.name].iloc[run.features.rows]
    valid_mask = (run.fit.labels >= 0) & cells.notna().to_numpy()
    cells, labels = cells[valid_mask], run.fit.labels[valid_mask]
    is_nominal = profile.name in run.settings.preparation.categorical or not profile.is_measurement
    if profile.is_numeric and not cells.isin((0, 1)).all() and not (is_nominal and profile.can_be_category):
        values = to_float_array(cells)
        cluster_values = [values[rows] for rows in split_indices_by_cluster(labels, run.fit.k)]
        estimates, low, high = np.array([_compute_mean_interval(subset) for subset in (*cluster_values, values)]).T
        return OutcomeSummary(profile.name, None, estimates, low, high, _compute_means_p_value(cluster_values))
    return _summarise_rates(profile.name, to_categorical(cells), labels, run.fit.k)


def _compute_mean_interval(values: FloatArray) -> tuple[float, float, float]:
    """Return the mean of `values` and the bounds of its Student's t confidence interval."""
    if len(values) < 2:
        return float(values[0]) if len(values) else np.nan, np.nan, np.nan
    margin = stats.t.ppf((1 + _CONFIDENCE_LEVEL) / 2, len(values) - 1) * stats.sem(values)
    return values.mean(), values.mean() - margin, values.mean() + margin


def _compute_means_p_value(cluster_values: list[FloatArray]) -> float:
    """Return the p-value of Welch's ANOVA, which allows unequal variances.

    If a cluster has zero variance, which that test cannot handle, use the Kruskal-Wallis test.
    """
    cluster_values = [values for values in cluster_values if len(values) > 1]
    if len(cluster_values) < 2 or not np.ptp(np.concatenate(cluster_values)):
        return np.nan
    if all(map(np.ptp, cluster_values)):
        return float(stats.f_oneway(*cluster_values, equal_var=False).pvalue)
    return float(stats.kruskal(*cluster_values).pvalue)


def _summarise_rates(column: str, categories: pd.Categorical, labels: IntArray, k: int) -> OutcomeSummary:
    names = list(categories.categories) or ["yes"]
    counts = np.bincount(labels * len(names) + categories.codes, minlength=k * len(names)).reshape(k, -1)
    index = _select_reported_category(names, counts)
    successes, sizes = (
        np.append(cluster_counts, cluster_counts.sum()) for cluster_counts in (counts[:, index], counts.sum(axis=1))
    )
    rates = successes / np.where(sizes > 0, sizes, np.nan)
    intervals = list(map(_compute_wilson_interval, successes.tolist(), sizes.tolist(), strict=True))
    low, high = np.array(intervals).T
    category = "yes" if names == ["0", "1"] else names[index]
    return OutcomeSummary(column, category, rates, low, high, _compute_chi_squared_p_value(counts[counts.any(axis=1)]))


def _select_reported_category(names: list[str], counts: IntArray) -> int:
    """Return the index of the category whose rate is reported.

    Of two categories, it is "yes" or else the rarer. Of more, it is the one on which the clusters differ most.
    """
    yes_indices = [index for index, name in enumerate(names) if name.casefold() in {*YES_WORDS, "1"}]
    if len(names) <= 2:
        return yes_indices[0] if yes_indices and names != ["1", "2"] else int(counts.sum(axis=0).argmin())
    expected = stats.contingency.expected_freq(counts) + 1e-12
    return int(((counts - expected) ** 2 / expected).sum(axis=0).argmax())


def _compute_wilson_interval(success_count: int, trial_count: int) -> tuple[float, float]:
    if not trial_count:
        return np.nan, np.nan
    low, high = stats.binomtest(success_count, trial_count).proportion_ci(_CONFIDENCE_LEVEL, "wilson")
    return low, high


def _compute_chi_squared_p_value(counts: IntArray) -> float:
    """Return the chi-squared p-value of `counts`, by Monte Carlo if an expected count is small."""
    if min(counts.shape) < 2:
        return np.nan
    has_small_counts = stats.contingency.expected_freq(counts).min() < _MIN_EXPECTED_COUNT
    method = stats.MonteCarloMethod(1999, rng=np.random.default_rng(0)) if has_small_counts else None
    return float(stats.chi2_contingency(counts, correction=False, method=method).pvalue)
