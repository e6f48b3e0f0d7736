"""Bisecting K-Means, by scikit-learn: split the cluster with the largest sum of squares."""

import numpy as np
from sklearn.cluster import BisectingKMeans

from robustkm.algorithms.algorithm import Algorithm
from robustkm.algorithms.helpers.outlier_removal import remove_outliers_once
from robustkm.algorithms.helpers.sampling import sample_with_k_distinct_rows
from robustkm.constants import MAX_LLOYD_ROWS
from robustkm.distances.metrics import fit_euclidean_metric
from robustkm.distances.pairwise import scale_values
from robustkm.engine.lloyd import flag_no_outliers
from robustkm.engine.postprocessing import build_fit_from_labels
from robustkm.engine.problem import ClusteringProblem
from robustkm.engine.solver import fit_kmeans
from robustkm.fit import Fit
from robustkm.registry import MethodParameter


def fit_bisecting_kmeans(problem: ClusteringProblem, trials: int, refine: bool) -> Fit:
    """Fit bisecting K-Means with `trials` attempts per split, then Lloyd's algorithm if `refine`."""
    problem, settings = remove_outliers_once(problem), problem.settings
    metric = fit_euclidean_metric(problem.features, problem.rows, settings.scale)
    rows = sample_with_k_distinct_rows(problem, MAX_LLOYD_ROWS)
    if len(rows) < len(problem.rows):
        problem = problem.add_notes(f"The splits were made on a sample of {len(rows):,} rows.")

    problem.report_progress("Splitting clusters")
    model = BisectingKMeans(problem.k, init="k-means++", n_init=trials, random_state=int(settings.seed))
    model.fit(scale_values(metric, problem.values[rows]))
    if refine:
        initial_centres = model.cluster_centers_ * metric.scale + metric.offset
        return fit_kmeans(problem, flag_no_outliers, metric=metric, initial_centres=initial_centres)
    labels = model.predict(scale_values(metric, problem.values))
    return build_fit_from_labels(problem, np.unique(labels, return_inverse=True)[1], metric)


METHOD = Algorithm(
    key="bisecting",
    title="Bisecting K-Means",
    use_when="Use it for many groups, where one K-Means start often settles badly.",
    source="Steinbach, Karypis & Kumar (2000)",
    params=(
        MethodParameter("trials", "Tries for each split", 5, "The best split is kept.", low=1, high=20),
        MethodParameter(
            "refine",
            "Finish with K-Means",
            True,
            "Lets rows cross the early splits, which lowers the sum of squares further.",
        ),
    ),
    controls=frozenset({"k", "outlier", "screen"}),
    fit=fit_bisecting_kmeans,
)
