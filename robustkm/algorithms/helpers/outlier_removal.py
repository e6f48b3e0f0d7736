"""One-off outlier removal, for algorithms that have no iterations in which to flag rows."""

from robustkm.engine.prefilter import apply_prefilter
from robustkm.engine.problem import ClusteringProblem


def remove_outliers_once(problem: ClusteringProblem) -> ClusteringProblem:
    """Return `problem` without the rows that the prefilter and the detector flag.

    If there is no detector, no row is removed.
    """
    problem.require_distinct_rows()
    if problem.detector:
        problem = problem.add_notes(*problem.valid_ranges.notes)
        problem = (apply_prefilter(problem) if problem.settings.screen else problem).drop_global_outliers()
        problem.require_distinct_rows()
    return problem
