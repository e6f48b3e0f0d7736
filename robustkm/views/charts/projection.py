"""Projection onto the two directions that best separate the clusters, with axis titles."""

import numpy as np
from scipy.linalg import eigh
from scipy.special import erfc

from robustkm.analysis.column_names import format_name_as_words
from robustkm.analysis.rank_contrasts import StratifiedSample
from robustkm.analysis.run import Run
from robustkm.utils.arrays import FloatArray, IntArray
from robustkm.utils.text import format_list
from robustkm.views.axes import PlotAxis, PlotPlane, build_column_plane, compute_axis_range
from robustkm.views.formatting import truncate_text
from robustkm.views.plot_sample import compute_axis_range_mask, select_plotted_rows

_MAX_ONE_HOT_CATEGORIES = 12  # per categorical column
_SHRINKAGE = 0.2  # without shrinkage, any clusters would look separated in high dimensions
_MIN_TITLE_CORRELATION = 0.3  # between a column and an axis
_MAX_TITLE_LENGTH = 48
_REWEIGHTING_ITERATIONS = 15


def select_plane(run: Run, columns: tuple[str, str] | None) -> PlotPlane:
    """Return the plane of two named `columns`, or the discriminant plane if `columns` is None."""
    return build_column_plane(run, columns) if columns else build_discriminant_plane(run)


def build_discriminant_plane(run: Run) -> PlotPlane:
    """Return the plane of the first two linear discriminants, computed with shrinkage.

    With one or two features, return the plane of the features themselves.
    """
    names, range_mask = run.features.names, compute_axis_range_mask(run)
    rows = StratifiedSample.from_fit(run.features, run.fit).rows
    sample = run.features.values[rows := rows[range_mask[rows]]]
    if len(names) <= 2 or len(sample) < 2 or np.count_nonzero(np.ptp(sample, axis=0)) < 2:
        return build_column_plane(run, (names[0], names[-1]))
    terms = _select_terms(run, sample)

    def encode_terms(values: FloatArray) -> FloatArray:
        parts = [values[:, j] if code is None else values[:, j] == code for j, code in terms]
        return np.column_stack(parts).astype(float)

    encoded = encode_terms(sample)
    mean, std = encoded.mean(axis=0), encoded.std(axis=0)
    scaled = (encoded - mean) / std
    directions = _compute_discriminants(scaled, run.fit.labels[rows])
    scores = scaled @ directions
    correlations = scaled.T @ scores / (len(scores) * np.maximum(scores.std(axis=0), 1e-12))
    signs = np.where(correlations.max(axis=0) >= -correlations.min(axis=0), 1, -1)

    def project_values(values: FloatArray) -> FloatArray:
        return (encode_terms(values) - mean) / std @ (directions * signs)

    plotted_rows = select_plotted_rows(run)
    visible_positions = project_values(run.features.values[np.union1d(rows, plotted_rows[range_mask[plotted_rows]])])
    axes, title_columns = [], []
    for coordinates, correlation in zip(visible_positions.T, (correlations * signs).T, strict=True):
        jitter = 0.02 * (np.ptp(coordinates) or 1.0) if run.features.categorical.all() else 0.0
        title, columns = _build_axis_title(run, terms, correlation)
        axes.append(PlotAxis(title, *compute_axis_range(coordinates), jitter=jitter))
        title_columns += columns
    note = f"The axes blend {len(names)} columns to show the groups furthest apart."
    return PlotPlane(axes[0], axes[1], project_values, note=note, title_columns=tuple(title_columns))


def _select_terms(run: Run, values: FloatArray) -> list[tuple[int, float | None]]:
    """Return (column index, category code) for each one-hot term of the non-constant columns.

    A numeric column has one term, whose code is None.
    """
    terms: list[tuple[int, float | None]] = []
    for column_index in np.flatnonzero(np.ptp(values, axis=0)).tolist():
        if run.features.categorical[column_index]:
            codes, counts = np.unique(values[:, column_index], return_counts=True)
            terms += [(column_index, code) for code in codes[np.argsort(-counts)[:_MAX_ONE_HOT_CATEGORIES]]]
        else:
            terms.append((column_index, None))
    return terms


def _compute_discriminants(scaled: FloatArray, labels: IntArray) -> FloatArray:
    """Return the two discriminant directions, of shape (n_terms, 2).

    A direction that the cluster means leave undetermined is that of maximum variance. The means of more than three
    clusters do not lie in one plane, so each iteration up-weights the pairs that still overlap, and the plane with the
    least overlap is returned.
    """
    n_samples, n_terms = scaled.shape
    compact_labels = np.unique(labels, return_inverse=True)[1]
    means = np.array([scaled[compact_labels == cluster].mean(axis=0) for cluster in range(compact_labels.max() + 1)])
    residuals = scaled - means[compact_labels]
    within = residuals.T @ residuals / n_samples
    regularised_within = within + (_SHRINKAGE + n_terms / n_samples) * np.eye(n_terms)
    first, second = np.triu_indices(len(means), 1)
    mean_differences = means[first] - means[second]
    squared_distances = (mean_differences * np.linalg.solve(regularised_within, mean_differences.T).T).sum(axis=1)
    weights, candidates = 1 / (1 + squared_distances), []
    for _ in range(_REWEIGHTING_ITERATIONS if len(means) > 3 else 1):
        between = (mean_differences.T * (weights / weights.sum())) @ mean_differences + 1e-3 * within
        plane = eigh(between, regularised_within, subset_by_index=(n_terms - 2, n_terms - 1))[1][:, ::-1]
        overlaps = erfc(np.linalg.norm(mean_differences @ plane, axis=1) / np.sqrt(8))
        candidates.append((overlaps.sum(), plane))
        weights = weights * (1 + overlaps)
    return min(candidates, key=lambda candidate: candidate[0])[1]


def _build_axis_title(
    run: Run, terms: list[tuple[int, float | None]], correlations: FloatArray
) -> tuple[str, list[int]]:
    """Return an axis title and the indices of the most correlated columns, which it names.

    An example title is "Higher milk and grocery, lower fresh →".
    """
    labels_by_direction: dict[str, list[str]] = {}
    title, title_columns = "", list[int]()
    for term_index in np.argsort(-np.abs(correlations)):
        (column_index, code), correlation = terms[term_index], correlations[term_index]
        if column_index in title_columns:
            continue
        column = run.features.columns[column_index]
        label = truncate_text(format_name_as_words(run.get_column_label(column.name)), 32)
        direction = "higher" if correlation > 0 else "lower"
        if code is not None and column.categories:
            label += f" “{truncate_text(column.categories[int(code)], 14)}”"
            direction = "more often" if correlation > 0 else "less often"
        labels_by_direction.setdefault(direction, []).append(label)
        extended_title = ", ".join(
            f"{direction} {format_list(names)}" for direction, names in labels_by_direction.items()
        )
        if title and (
            len(extended_title) > _MAX_TITLE_LENGTH
            or abs(correlation) < _MIN_TITLE_CORRELATION
            or len(title_columns) == 3
        ):
            break
        title = extended_title
        title_columns.append(column_index)
    return f"{title[0].upper()}{title[1:]} →", title_columns
