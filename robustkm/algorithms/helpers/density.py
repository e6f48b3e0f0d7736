"""Shared by DBSCAN and CLIQUE, which determine K themselves and leave noise unlabelled."""

import numpy as np
import pandas as pd

from robustkm.algorithms.helpers.landmarks import find_nearest_landmarks
from robustkm.engine.postprocessing import build_fit_from_labels
from robustkm.engine.problem import ClusteringProblem
from robustkm.errors import InputError
from robustkm.fit import Fit, Metric, OutlierEvidence
from robustkm.limits import MAX_CLUSTERS
from robustkm.notes import Caution
from robustkm.utils.arrays import FloatArray, IntArray

CLUSTER_LIMIT_RULE = f"the limit of {MAX_CLUSTERS} clusters"


def require_two_rows(problem: ClusteringProblem) -> None:
    """Raise `InputError` if `problem` has fewer than two active rows."""
    if len(problem.rows) < 2:
        raise InputError("Dense regions cannot be found in fewer than two rows. Add rows, or exclude fewer.")


def build_fit_with_noise(
    problem: ClusteringProblem,
    labels: IntArray,
    metric: Metric,
    scaled: FloatArray,
    noise: OutlierEvidence,
    tables: dict[str, pd.DataFrame],
) -> Fit:
    """Build a `Fit` from `labels`, which cover every row and are -1 for the rows in `noise`.

    Clusters beyond the `MAX_CLUSTERS` largest become noise too. A row that the user keeps or excludes is never noise:
    it takes the label of the nearest labelled row in `scaled`.
    """
    flagged = [noise]
    sizes = np.bincount(labels[problem.rows] + 1)[1:]
    if len(sizes) > MAX_CLUSTERS:
        label_map = np.full(len(sizes) + 1, -1)  # The last entry maps the label -1.
        label_map[np.argsort(-sizes, kind="stable")[:MAX_CLUSTERS]] = np.arange(MAX_CLUSTERS)
        demoted_rows = problem.rows[((labels >= 0) & (label_map[labels] < 0))[problem.rows]]
        flagged.append(OutlierEvidence.from_rows(CLUSTER_LIMIT_RULE, demoted_rows))
        labels = label_map[labels]
        tables = {
            name: table.assign(cluster=label_map[table["cluster"]]) if "cluster" in table else table
            for name, table in tables.items()
        }
        problem = problem.add_notes(
            Caution(
                f"{len(sizes):,} clusters were found. The {MAX_CLUSTERS} largest are kept, and the "
                f"{len(demoted_rows):,} rows of the others count as noise."
            )
        )
    overridden_rows = np.concatenate([problem.protected_rows, *(evidence.rows for evidence in problem.dropped)])
    if len(unlabelled := overridden_rows[labels[overridden_rows] < 0]):
        labelled = problem.rows[labels[problem.rows] >= 0]
        labels = labels.copy()
        labels[unlabelled] = labels[labelled[find_nearest_landmarks(scaled[unlabelled], scaled[labelled])[0]]]
    return build_fit_from_labels(problem, labels, metric, flagged=tuple(flagged), tables=tables)
