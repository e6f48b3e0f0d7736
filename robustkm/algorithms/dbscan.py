"""DBSCAN, by scikit-learn, with a radius suggested by the k-distance curve."""

from math import ceil, floor, log, log10

import numpy as np
import pandas as pd
from sklearn.cluster import DBSCAN
from sklearn.neighbors import NearestNeighbors

from robustkm.algorithms.algorithm import Algorithm
from robustkm.algorithms.helpers.density import build_fit_with_noise, require_two_rows
from robustkm.algorithms.helpers.distance_trimming import TIE_TOLERANCE
from robustkm.algorithms.helpers.landmarks import find_nearest_landmarks, select_search_algorithm
from robustkm.algorithms.helpers.robust_scaling import build_robust_metric
from robustkm.algorithms.helpers.sampling import SAMPLE_STREAM
from robustkm.distances.pairwise import scale_values
from robustkm.engine.problem import ClusteringProblem
from robustkm.errors import InputError
from robustkm.fit import Fit, OutlierEvidence
from robustkm.registry import MethodParameter
from robustkm.utils.arrays import FloatArray, subsample_rows
from robustkm.utils.quantiles import compute_quartiles

K_DISTANCES_TABLE = "k-distances"
MAX_SAMPLE_ROWS = 5000  # With a large radius, scikit-learn stores every pair of rows.
_KNEE_CUTOFF_IQRS = 20
_RADIUS_MULTIPLIERS = (1.0, 1.1, 1.2, 1.3)


def compute_k_distances(scaled: FloatArray, min_rows: int) -> FloatArray:
    """Return, sorted, each row's smallest radius that contains `min_rows` rows, itself included."""
    search = NearestNeighbors(algorithm=select_search_algorithm(scaled)).fit(scaled)
    return np.sort(search.kneighbors(scaled, min_rows)[0][:, -1])


def find_knee(curve: FloatArray) -> float:
    """Return the value at which the ascending `curve` lies farthest below its chord.

    The result is at least the median. Extreme values are excluded, because they would pull the knee towards themselves.
    """
    q1, median, q3 = compute_quartiles(curve)
    curve = curve[curve <= (q3 + _KNEE_CUTOFF_IQRS * (q3 - q1)) * (1 + TIE_TOLERANCE)]
    depth_below_chord = np.linspace(curve[0], curve[-1], len(curve)) - curve
    return float(max(curve[depth_below_chord.argmax()], median))


def suggest_radius(scaled: FloatArray, curve: FloatArray, min_rows: int) -> float:
    """Return the knee of `curve`, or a slightly larger radius with a more stable cluster count.

    At the knee itself, a random dip in density often splits a cluster in two.
    """
    distinct_points = np.unique(scaled, axis=0)
    if len(distinct_points) == 1:
        return 1.0
    neighbour_distances = compute_k_distances(distinct_points, 2)
    # For discrete values the radius must reach the adjacent value, unless there are so few values that they are
    # categories.
    min_radius = np.median(neighbour_distances) if len(distinct_points) > min_rows else neighbour_distances[0] / 2
    base_radius = max(find_knee(curve), float(min_radius)) or 1.0
    radii = [_round_up_radius(base_radius * multiplier) for multiplier in _RADIUS_MULTIPLIERS]
    cluster_counts = [_fit_sklearn_dbscan(scaled, radius, min_rows).labels_.max() + 1 for radius in radii]
    return radii[cluster_counts.index(max(cluster_counts, key=lambda count: (count > 1, cluster_counts.count(count))))]


def _fit_sklearn_dbscan(scaled: FloatArray, radius: float, min_rows: int) -> DBSCAN:
    model = DBSCAN(radius * (1 + TIE_TOLERANCE), min_samples=min_rows, algorithm=select_search_algorithm(scaled))
    return model.fit(scaled)


def _round_up_radius(radius: float) -> float:
    """Round `radius` up to two significant digits, so that the user can enter it again.

    The result is strictly greater than `radius`, so it does not tie with that distance.
    """
    digits = 1 - floor(log10(radius))
    return round(ceil(radius * 10.0**digits * (1 + 1e-6)) / 10.0**digits, digits)


def fit_dbscan(problem: ClusteringProblem, radius: float, min_rows: int) -> Fit:
    """Fit DBSCAN. A `radius` or `min_rows` of 0 is selected automatically."""
    require_two_rows(problem)
    metric = build_robust_metric(problem)
    scaled = scale_values(metric, problem.values)
    rows = subsample_rows(problem.rows, MAX_SAMPLE_ROWS, problem.create_rng(SAMPLE_STREAM))
    if len(rows) < len(problem.rows):
        problem = problem.add_notes(
            f"Dense regions were found in a random sample of {len(rows):,} rows. Every other row "
            "joined one if it lay within the radius of a core row."
        )
    min_rows = min_rows or min(2 + round(log(len(rows))), len(rows))
    if min_rows > len(rows):
        raise InputError(
            f"DBSCAN is asked for {min_rows} rows within the radius, but there are only "
            f"{len(rows)} in all. Ask for fewer, or for 0 to have the number chosen."
        )

    problem.report_progress("Finding dense regions")
    sample = scaled[rows]
    curve = compute_k_distances(sample, min_rows)
    suggested_radius = suggest_radius(sample, curve, min_rows)
    if not radius:
        problem = problem.add_notes(
            f"DBSCAN used the suggested radius, {suggested_radius:g}, and called a row dense when "
            f"{min_rows} rows lay within it."
        )
    radius = radius or suggested_radius
    model = _fit_sklearn_dbscan(sample, radius, min_rows)
    core_indices = model.core_sample_indices_
    if not len(core_indices):
        raise InputError(
            f"DBSCAN found no cluster: no row has {min_rows} rows within a radius of {radius:g}. "
            f"Raise the radius, or set it to 0 for the suggested one, {suggested_radius:g}."
        )

    # Labelling by the nearest core row makes a border row's cluster independent of the row order.
    nearest_indices, distances = find_nearest_landmarks(scaled, sample[core_indices])
    labels = np.where(distances <= radius * (1 + TIE_TOLERANCE), model.labels_[core_indices][nearest_indices], -1)
    noise_rows = problem.rows[labels[problem.rows] < 0]
    evidence = OutlierEvidence.from_scores("DBSCAN", noise_rows, distances[noise_rows], radius)
    table = pd.DataFrame({"distance": curve, "min_rows": min_rows, "radius": radius, "suggested": suggested_radius})
    return build_fit_with_noise(problem, labels, metric, scaled, evidence, {K_DISTANCES_TABLE: table})


METHOD = Algorithm(
    key="dbscan",
    title="DBSCAN",
    use_when="Use it for dense groups of any shape with gaps between them, when K is unknown.",
    source="Ester, Kriegel, Sander & Xu (1996), by scikit-learn",
    reconstruction="The rules that suggest the radius and the number of rows are ours.",
    params=(
        MethodParameter(
            "radius",
            "Radius (0 = suggested)",
            0.0,
            "How near rows must be to count as neighbours, in scaled units. Larger joins groups and leaves less noise.",
            low=0.0,
            high=10.0,
            step=0.01,
        ),
        MethodParameter(
            "min_rows",
            "Rows within the radius (0 = suggested)",
            0,
            "A row is in a dense region when this many rows, itself included, lie within the "
            "radius. More ignores small clumps.",
            low=0,
            high=100,
        ),
    ),
    controls=frozenset(),
    assumes_convex_clusters=False,
    fit=fit_dbscan,
)
