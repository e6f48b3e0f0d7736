"""K-prototypes: robust K-Means with means for numeric columns and modes for categorical ones."""

from dataclasses import replace

import numpy as np

from robustkm.algorithms.algorithm import Algorithm
from robustkm.algorithms.helpers.robust_scaling import build_robust_metric, select_inlier_values
from robustkm.algorithms.robust import fit_robust_kmeans
from robustkm.engine.problem import ClusteringProblem
from robustkm.fit import Fit
from robustkm.registry import MethodParameter


def _compute_mean_variance(problem: ClusteringProblem) -> float:
    """Return the mean inlier variance of the scaled numeric columns: 1 under standard scaling."""
    scales = build_robust_metric(problem).scale
    numeric_indices = np.flatnonzero(~problem.features.categorical).tolist()
    inliers = [select_inlier_values(problem, column) / scales[column] for column in numeric_indices]
    variances = [column.var() for column in inliers if np.ptp(column) > 0]
    return float(np.mean(variances)) if variances else 1.0


def fit_kprototypes(problem: ClusteringProblem, category_weight: float) -> Fit:
    """Fit K-prototypes. A mismatch costs `category_weight` times the mean numeric variance."""
    problem.require_distinct_rows()
    mismatch_cost = category_weight * _compute_mean_variance(problem)
    columns = problem.features.columns
    weights = {column.name: mismatch_cost for column in columns if column.categories is not None}
    settings = replace(problem.settings, column_weighting="manual", column_weights=weights)
    return fit_robust_kmeans(replace(problem, settings=settings))


METHOD = Algorithm(
    key="kprototypes",
    title="K-prototypes",
    use_when="Use it when some columns are numbers and others are categories.",
    source="Huang (1997, 1998), with outliers removed from the numeric columns",
    params=(
        MethodParameter(
            "category_weight",
            "Weight of categories",
            0.5,
            "What a different category adds to the squared distance. At 1 it counts as much as "
            "one standard deviation in a numeric column.",
            low=0.1,
            high=5.0,
            step=0.1,
        ),
    ),
    controls=frozenset({"k", "outlier", "outlier timing", "screen", "init"}),
    feature_kind="mixed",
    default_init="ikp-od",
    fit=fit_kprototypes,
)
