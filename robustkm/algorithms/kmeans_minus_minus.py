"""k-means--, or trimmed K-Means: a fixed fraction of the rows is excluded at each iteration."""

from robustkm.algorithms.algorithm import Algorithm
from robustkm.algorithms.helpers.distance_trimming import (
    OUTLIER_FRACTION_PARAM,
    build_fixed_metric,
    build_trimmed_objective,
    build_trimming_rule,
)
from robustkm.engine.problem import ClusteringProblem
from robustkm.engine.solver import fit_kmeans
from robustkm.fit import Fit


def fit_kmeans_minus_minus(problem: ClusteringProblem, share: float) -> Fit:
    """Fit K-Means, excluding the farthest fraction `share` of the rows from each update."""
    rule = build_trimming_rule(problem, "k-means--", share)
    return fit_kmeans(problem, rule, metric=build_fixed_metric(problem), objective=build_trimmed_objective(share))


METHOD = Algorithm(
    key="kmeans-minus-minus",
    title="Trimmed K-Means (k-means--)",
    use_when="Use it when you know roughly what share of the rows are outliers.",
    source="Chawla & Gionis (2013)",
    params=(OUTLIER_FRACTION_PARAM,),
    controls=frozenset({"k", "init"}),
    default_init="ikm-od",
    fit=fit_kmeans_minus_minus,
)
