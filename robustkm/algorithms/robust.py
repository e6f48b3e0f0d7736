"""The default algorithm, which `robustkm.engine` implements."""

from robustkm.algorithms.algorithm import Algorithm
from robustkm.algorithms.kmeans import fit_lloyd
from robustkm.engine.pipeline import fit_boxplot_kmeans
from robustkm.engine.problem import ClusteringProblem
from robustkm.fit import Fit


def fit_robust_kmeans(problem: ClusteringProblem) -> Fit:
    """Run the default pipeline, or plain Lloyd's algorithm if there is no outlier detector."""
    problem.require_distinct_rows()
    return fit_boxplot_kmeans(problem) if problem.detector else fit_lloyd(problem)


METHOD = Algorithm(
    key="robust",
    title="Robust K-Means",
    use_when="Use it for groups of numbers, clean or dirty, round or long.",
    source="The per-cluster boxplot loop of Uddin (2025), with our own screen and learned shapes",
    is_basic=True,
    controls=frozenset({"k", "outlier", "outlier timing", "screen", "init", "distance", "column weights", "shapes"}),
    default_init="auto",
    fit=fit_robust_kmeans,
)
