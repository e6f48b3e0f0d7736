"""Plain K-Means, the baseline without outlier handling."""

from robustkm.algorithms.algorithm import Algorithm
from robustkm.constants import MAX_LLOYD_ROWS
from robustkm.distances.metrics import fit_euclidean_metric
from robustkm.engine.lloyd import flag_no_outliers
from robustkm.engine.problem import ClusteringProblem
from robustkm.engine.solver import EXPLICIT_INIT_KEYS, KMeansSolver
from robustkm.fit import Fit, Metric


def fit_lloyd(problem: ClusteringProblem, metric: Metric | None = None) -> Fit:
    """Run Lloyd's algorithm without flagging outliers.

    With explicit initial centres the rows are not sampled, so the result is exactly Lloyd's.
    """
    max_rows = len(problem.rows) if problem.settings.init in EXPLICIT_INIT_KEYS else MAX_LLOYD_ROWS
    solver = KMeansSolver.from_problem(problem, flag_no_outliers, metric, max_rows=max_rows)
    return solver.build_fit([solver.initialise_and_run(sample_size=MAX_LLOYD_ROWS)])


def fit_plain_kmeans(problem: ClusteringProblem) -> Fit:
    """Fit K-Means with the configured scaling and Euclidean distance."""
    problem.require_distinct_rows()
    return fit_lloyd(problem, fit_euclidean_metric(problem.features, problem.rows, problem.settings.scale))


METHOD = Algorithm(
    key="kmeans",
    title="Plain K-Means",
    use_when="Use it as the baseline, or when every row is known to be genuine.",
    source="Lloyd (1982)",
    controls=frozenset({"k", "init"}),
    default_init="auto",
    fit=fit_plain_kmeans,
)
