"""The outlier prefilter, which drops extreme rows before scaling and initialisation.

No single cutoff suits every table: a strict one deletes small real clusters, and a lenient one admits noise. Several
candidate inlier sets are therefore clustered coarsely, and the model that best explains all rows sets the maximum
distance from a row to its nearest component.
"""

from dataclasses import replace

import numpy as np

from robustkm.constants import (
    MAX_ERROR_FRACTION,
    MAX_SAMPLE_ROWS,
    MIN_ROWS_FOR_SPREAD,
    OUTLIER_Z_SCORE,
    VARIANCE_FLOOR,
)
from robustkm.distances.pairwise import compute_squared_euclidean
from robustkm.engine.coarse_mixture import compute_component_moments, fit_coarse_mixture
from robustkm.engine.problem import ClusteringProblem
from robustkm.engine.sentinels import describe_sentinels, find_sentinel_cells
from robustkm.engine.valid_ranges import ValidRanges
from robustkm.fit import OutlierEvidence, PrefilterModel
from robustkm.initialisers.multistart import MultiStartKMeans
from robustkm.utils.arrays import (
    EMPTY_INDICES,
    BoolArray,
    FloatArray,
    IntArray,
    count_distinct_rows,
    iter_chunk_slices,
    subsample_rows,
)
from robustkm.utils.quantiles import compute_quartiles

PREFILTER_RULE, LIKELY_ERROR_RULE = "screen", "likely error"
PREFILTER_RULES = PREFILTER_RULE, LIKELY_ERROR_RULE

# The thresholds of each candidate inlier set: in widths of a column's trimmed range, and in multiples of the typical
# nearest-neighbour distance. The first rejects distant clumps, and the second scattered noise.
_CANDIDATE_THRESHOLDS = ((30.0, 60.0), (10.0, 20.0), (4.0, 8.0), (2.0, 3.0))
_MAX_REFERENCE_ROWS = 2000
_MAX_CORRELATION_COLUMNS = 64
_MAX_EXCESS_COST = 10.0  # a row's cost is capped at the median cost, plus this, plus 1 per column
_EXTREME_ROW_COUNT = 50


def apply_prefilter(problem: ClusteringProblem) -> ClusteringProblem:
    """Return `problem` without the rows that have a likely error, or are far from every cluster."""
    features, rng = problem.features, problem.create_rng(3)
    without_errors = problem.drop_rows(OutlierEvidence.from_rows(LIKELY_ERROR_RULE, features.error_rows))
    if count_distinct_rows(problem.values, without_errors.rows, problem.k) == problem.k:
        problem = without_errors
    if not len(numeric_columns := np.flatnonzero(~features.categorical)):
        return problem
    problem.report_progress("Screening out far rows")
    problem = replace(problem, is_prefiltered=True, extreme_rows=_find_extreme_rows(problem, numeric_columns, rng))
    rows = problem.sample_rows(problem.rows, MAX_SAMPLE_ROWS, rng)
    valid_ranges = problem.valid_ranges.select_columns(numeric_columns)
    imputed, observed = (matrix[rows][:, numeric_columns] for matrix in (problem.values, problem.observed))
    # A log transform would hide a sentinel's distance.
    original_values = features.inverse_transform(problem.values[rows])[:, numeric_columns]
    sentinel_mask = find_sentinel_cells(
        original_values, valid_ranges.contains_values(imputed), [features.columns[j] for j in numeric_columns]
    )
    if not (prefilter := problem.warm_start and problem.warm_start.prefilter):
        sample_weights = np.where(np.isin(rows, problem.extreme_rows), 1, len(problem.rows) / len(rows))
        k = count_distinct_rows(observed, np.arange(len(rows)), problem.k)  # categorical columns may add distinct rows
        candidate_masks = propose_inlier_masks(imputed, sentinel_mask, valid_ranges, rng)
        prefilter = fit_prefilter(observed, sample_weights, candidate_masks, k, valid_ranges, numeric_columns, rng)
    if not prefilter:
        return problem
    result = replace(problem, prefilter=prefilter).drop_rows(find_prefilter_outliers(problem.observed, prefilter))
    if count_distinct_rows(problem.values, result.rows, problem.k) < problem.k:
        return problem
    result = result.add_notes(
        *describe_sentinels(original_values, sentinel_mask, [features.names[j] for j in numeric_columns])
    )
    if len(rows) < len(problem.rows):
        return result.add_notes(f"The screen set its limits on a sample of {len(rows):,} rows, then judged every row.")
    return result


def _find_extreme_rows(problem: ClusteringProblem, columns: IntArray, rng: np.random.Generator) -> IntArray:
    """Return the rows farthest from the medians in IQRs; none if the table is not subsampled."""
    if len(rows := problem.rows) <= MAX_SAMPLE_ROWS:
        return EMPTY_INDICES
    q1, median, q3 = compute_quartiles(problem.values[subsample_rows(rows, MAX_SAMPLE_ROWS, rng)].T)
    factors = np.zeros(len(median))
    factors[columns] = 1 / np.where(q3 > q1, q3 - q1, np.inf)[columns]
    squared_distances = np.empty(len(problem.values))
    for chunk in iter_chunk_slices(len(squared_distances), len(median)):
        squared_distances[chunk] = (problem.values[chunk] - median) ** 2 @ factors**2
    return np.sort(rows[np.argpartition(-squared_distances[rows], _EXTREME_ROW_COUNT)[:_EXTREME_ROW_COUNT]])


def propose_inlier_masks(
    values: FloatArray, sentinel_mask: BoolArray, valid_ranges: ValidRanges, rng: np.random.Generator
) -> list[BoolArray]:
    """Return nested candidate inlier masks, from the most lenient to the strictest."""
    masks = [np.asarray(~(sentinel_mask | valid_ranges.find_extreme_cells(values)).any(axis=1))]
    if len(values) < MIN_ROWS_FOR_SPREAD:
        return masks
    sorted_values, trim_count = np.sort(values.T, axis=1).T, max(1, int(MAX_ERROR_FRACTION * len(values)))
    has_valid_range, invalid_mask = np.isfinite(valid_ranges.low), ~valid_ranges.contains_values(values)
    low, high = sorted_values[trim_count], sorted_values[-1 - trim_count]
    widened_low, widened_high = np.minimum(low, valid_ranges.low), np.maximum(high, valid_ranges.high)
    low, high = np.where(has_valid_range, widened_low, low), np.where(has_valid_range, widened_high, high)
    trimmed_range = np.where(high > low, high - low, np.inf)

    excess = np.maximum(low - values, values - high)
    range_excess = (invalid_mask * excess / trimmed_range).max(axis=1)
    isolation_scores = _compute_isolation_scores(values / trimmed_range, rng) * invalid_mask.any(axis=1)
    for max_excess, max_isolation in _CANDIDATE_THRESHOLDS:
        inlier_mask = masks[-1] & (range_excess <= max_excess) & (isolation_scores <= max_isolation)
        if len(values) / 2 < np.count_nonzero(inlier_mask) < np.count_nonzero(masks[-1]):
            masks.append(inlier_mask)
    return masks


def fit_prefilter(
    values: FloatArray,
    sample_weights: FloatArray,
    candidate_masks: list[BoolArray],
    k: int,
    valid_ranges: ValidRanges,
    columns: IntArray,
    rng: np.random.Generator,
) -> PrefilterModel | None:
    """Return the prefilter of the candidate mask with the lowest total capped cost.

    The cost is summed over all rows, including rejected ones. NaN in `values` means missing, and `sample_weights` holds
    the number of table rows that each row represents. Return None if no candidate has `k` distinct rows.
    """
    candidate_masks = [mask for mask in candidate_masks if count_distinct_rows(values, np.flatnonzero(mask), k) == k]
    if not candidate_masks:
        return None
    variances = np.array([_compute_column_variances(values[mask]) for mask in candidate_masks])
    # A column that is constant within one candidate must not give it an infinite likelihood.
    min_variances = np.where(variances > 0, variances, np.inf).min(axis=0)
    squared_magnitudes = np.nan_to_num(values[candidate_masks[0].argmax()]) ** 2
    fallback_variances = np.where(squared_magnitudes > 0, squared_magnitudes, 1.0)
    min_variances = np.where(np.isfinite(min_variances), min_variances, fallback_variances)
    variance_floor = min_variances * (VARIANCE_FLOOR + _compute_tie_probabilities(values) ** 2)
    models = [
        fit_coarse_mixture(values, inlier_mask, np.maximum(variance, min_variances), variance_floor, k, rng)
        for inlier_mask, variance in zip(candidate_masks, variances, strict=True)
    ]
    costs = [model.compute_costs(values) for model in models]
    row_costs = [model_costs.min(axis=1) for model_costs in costs]
    cost_caps = [float(np.median(row_cost)) + _MAX_EXCESS_COST + len(columns) for row_cost in row_costs]
    noise_mask = row_costs[np.argmin(cost_caps)] > min(cost_caps)
    noise_cost = _compute_noise_cost(values, noise_mask, sample_weights, variance_floor)
    cost_caps = [min(cost_cap, noise_cost) for cost_cap in cost_caps]
    total_costs = [np.minimum(row_cost, min(cost_caps)) @ sample_weights for row_cost in row_costs]
    best_index = np.argmin(total_costs)

    # A component extends to the cost cap, and at least to its farthest inlier. A row that a strict candidate rejected
    # is therefore readmitted if the model explains it well.
    model, max_costs = models[best_index], np.full(len(models[best_index].centres), cost_caps[best_index])
    inlier_costs = costs[best_index][candidate_masks[-1] if candidate_masks[-1].all() else model.inlier_mask]
    np.maximum.at(max_costs, inlier_costs.argmin(axis=1), inlier_costs.min(axis=1))
    cutoffs = np.sqrt(np.maximum(2 * (max_costs - model.centre_costs), 1.0) * (1 + 1e-6))
    widths = np.sqrt(model.variance_ratios)
    prefilter = PrefilterModel(
        columns, model.centres, model.pooled_std, widths, cutoffs, valid_ranges.low, valid_ranges.high
    )
    correlations = _estimate_correlations(values[model.inlier_mask], prefilter, costs[best_index][model.inlier_mask])
    return replace(prefilter, correlations=correlations)


def find_prefilter_outliers(values: FloatArray, prefilter: PrefilterModel) -> OutlierEvidence:
    """Return the rows beyond every component's cutoff, scored in standard deviations."""
    origin, squared_cutoffs = prefilter.centres[prefilter.widths.argmin()], (prefilter.widths * prefilter.cutoffs) ** 2
    centres, inside_mask = (prefilter.centres - origin) / prefilter.spread, np.empty(len(values), dtype=bool)
    for chunk in iter_chunk_slices(len(values), len(prefilter.columns) + len(squared_cutoffs)):
        scaled = (values[chunk][:, prefilter.columns] - origin) / prefilter.spread
        inside_mask[chunk] = (compute_squared_euclidean(scaled, centres) <= squared_cutoffs).T.any(axis=0)
    rows = np.flatnonzero(~inside_mask)
    candidates = values[rows][:, prefilter.columns]
    # Missing values and values in a valid range add nothing to the distance.
    cell_weights = ((candidates < prefilter.valid_low) | (candidates > prefilter.valid_high)) / prefilter.spread**2
    candidates = np.nan_to_num(candidates)
    component_distances = [((candidates - centre) ** 2 * cell_weights).sum(axis=1) for centre in prefilter.centres]
    nearest_components = (np.array(component_distances).T / squared_cutoffs).argmin(axis=1)
    contributions = (candidates - prefilter.centres[nearest_components]) ** 2 * cell_weights
    distances = np.sqrt(contributions.sum(axis=1)) / prefilter.widths[nearest_components]
    cutoffs, worst_columns = prefilter.cutoffs[nearest_components], prefilter.columns[contributions.argmax(axis=1)]
    outlier_mask = distances > cutoffs
    if prefilter.correlations is not None:
        precision = np.linalg.inv(prefilter.correlations)
        for centre, squared_cutoff in zip(prefilter.centres, squared_cutoffs, strict=True):
            residuals = (candidates - centre) * np.sqrt(cell_weights)
            outlier_mask &= ~(np.einsum("ij,ij->i", residuals @ precision, residuals) <= squared_cutoff)
    evidence = OutlierEvidence(PREFILTER_RULE, rows, distances, cutoffs, worst_columns, is_score_based=True)
    return evidence.select_entries(outlier_mask)


def attribute_outlier_features(
    evidence: OutlierEvidence, values: FloatArray, centres: FloatArray, prefilter: PrefilterModel
) -> OutlierEvidence:
    """Return `evidence` with the column in which each row deviates most from its centre.

    `centres` has one centre per outlier. The prefilter's own attribution is unreliable: an erroneous value can move a
    row nearest to a component in which its correct values look deviant.
    """
    outlier_values = values[evidence.rows][:, prefilter.columns]
    deviations = np.abs(outlier_values - centres[:, prefilter.columns]) / prefilter.spread
    invalid_mask = (outlier_values < prefilter.valid_low) | (outlier_values > prefilter.valid_high)
    deviations = np.where(invalid_mask, deviations, -1)
    return replace(evidence, columns=prefilter.columns[deviations.argmax(axis=1)])


def _compute_column_variances(values: FloatArray) -> FloatArray:
    """Return the variance of the observed values of each column; exactly 0 for a constant one."""
    return compute_component_moments(values, np.zeros(len(values), dtype=np.intp)).variances[0]


def _estimate_correlations(values: FloatArray, prefilter: PrefilterModel, costs: FloatArray) -> FloatArray | None:
    """Return the within-component correlations, shrunk more towards zero for fewer rows."""
    n_samples, n_features = values.shape
    if not 1 < n_features <= _MAX_CORRELATION_COLUMNS:
        return None
    labels = costs.argmin(axis=1)
    offsets = values - prefilter.centres[labels]
    component_widths = prefilter.widths[labels, None]
    residuals = np.nan_to_num(offsets) / component_widths
    residuals = np.clip(residuals / prefilter.spread, -OUTLIER_Z_SCORE, OUTLIER_Z_SCORE)
    residuals /= np.maximum(np.linalg.norm(residuals, axis=0), 1e-12)
    shrinkage_factor = n_samples / (n_samples + MIN_ROWS_FOR_SPREAD * n_features) * 0.99
    correlations = shrinkage_factor * residuals.T @ residuals
    np.fill_diagonal(correlations, 1)
    return np.asarray(correlations)


def _compute_noise_cost(
    values: FloatArray, outlier_mask: BoolArray, sample_weights: FloatArray, variance_floor: FloatArray
) -> float:
    """Return a row's cost under uniform noise; infinity unless outliers surround the inliers.

    No component should claim a row that such background noise explains better.
    """
    complete_mask = ~np.isnan(values).any(axis=1)
    outliers, inliers = values[outlier_mask & complete_mask], values[~outlier_mask & complete_mask]
    if min(len(outliers), len(inliers)) < 2 * MIN_ROWS_FOR_SPREAD:
        return np.inf
    # The range of a uniform distribution is twice its IQR.
    outlier_quartiles = np.quantile(outliers, [0.25, 0.75], axis=0)
    outlier_iqrs = np.ptp(outlier_quartiles, axis=0)
    noise_ranges = np.maximum(2 * outlier_iqrs, np.sqrt(12 * variance_floor))
    inlier_limits = np.quantile(inliers, [0.01, 0.99], axis=0)
    if (noise_ranges <= np.ptp(inlier_limits, axis=0)).any():
        return np.inf
    noise_fraction = sample_weights[outlier_mask].sum() / sample_weights.sum()
    return float(np.log(noise_ranges / np.sqrt(2 * np.pi)).sum() - np.log(noise_fraction))


def _compute_isolation_scores(scaled: FloatArray, rng: np.random.Generator) -> FloatArray:
    """Return each row's k-nearest-neighbour distance, relative to the 80th percentile."""
    reference = subsample_rows(np.arange(len(scaled)), _MAX_REFERENCE_ROWS, rng)
    neighbour_rank = min(max(len(reference) // 30, 3), 10)
    squared_distances = MultiStartKMeans(scaled).compute_neighbour_distances(reference, neighbour_rank)
    # If most rows have duplicates, that percentile is only rounding error.
    return np.sqrt(squared_distances / max(np.quantile(squared_distances, 0.8, method="lower"), 1e-6))


def _compute_tie_probabilities(values: FloatArray) -> FloatArray:
    """Return the probability, per column, that two rows have the same value.

    Its square approximates the relative variance that rounding removes.
    """
    counts = [np.unique(column, return_counts=True, equal_nan=False)[1] for column in values.T]
    return np.array([value_counts @ (value_counts - 1) for value_counts in counts]) / len(values) ** 2
