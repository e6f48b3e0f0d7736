"""The trimming passes of one column in each cluster, at one step of a fit."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from robustkm.analysis.run import Run
from robustkm.detectors.trimming import TrimResult, trim
from robustkm.distances.pairwise import find_nearest_centres
from robustkm.engine.replay import get_step_rows
from robustkm.engine.valid_ranges import infer_valid_ranges
from robustkm.errors import InputError
from robustkm.features import Column
from robustkm.teaching.figure2.options import (
    PAPER_COLUMN,
    PAPER_SETTINGS,
    FigureOptions,
    load_iris_table,
    run_paper_method,
)
from robustkm.utils.arrays import FloatArray, split_indices_by_cluster
from robustkm.views.formatting import format_feature_value

MAX_CLUSTERS_DRAWN = 3
_MAX_STARTS_TRIED = 60
_MIN_REMOVED_VALUES = 3


@dataclass(frozen=True, eq=False)
class ClusterPasses:
    """The values of one cluster in one column, and the result of trimming them."""

    cluster: int
    values: FloatArray
    trimming: TrimResult

    @property
    def title(self) -> str:
        """The cluster's number. Its name describes the final step and could mislead here."""
        return f"Group {self.cluster + 1}"

    @property
    def standard_mean(self) -> float:
        return self.trimming.passes[0].box.mean

    @property
    def median(self) -> float:
        """The median of the values that remain after the last pass."""
        return self.trimming.passes[-1].box.median

    @property
    def removed_count(self) -> int:
        return len(self.values) - len(self.trimming.retained_indices)


@dataclass(frozen=True, eq=False)
class FigurePasses:
    """Everything that the figure shows."""

    run: Run
    options: FigureOptions
    step: int  # counted from 1
    column: Column
    columns: tuple[str, ...]  # those that the method trims
    clusters: tuple[ClusterPasses, ...]  # clusters that are empty at this step are omitted
    matches_euclidean: bool  # Euclidean distance gives the same labels

    @property
    def first_drawn_index(self) -> int:
        return self.options.first_group if self.options.first_group < len(self.clusters) else 0

    @property
    def drawn_clusters(self) -> tuple[ClusterPasses, ...]:
        return self.clusters[self.first_drawn_index :][:MAX_CLUSTERS_DRAWN]

    @property
    def max_pass_count(self) -> int:
        return max(len(cluster_passes.trimming.passes) for cluster_passes in self.drawn_clusters)

    @cached_property
    def significant_digits(self) -> int:
        """At least four, and enough to resolve each box's width and each change of a mean."""
        digit_counts = [4.0]
        for cluster_passes in self.drawn_clusters:
            box = cluster_passes.trimming.passes[-1].box
            q1, q3, standard, robust = self.column.inverse_transform(
                np.array([box.q1, box.q3, cluster_passes.standard_mean, box.mean])
            )
            magnitude = max(abs(q1), abs(q3))
            for difference, difference_digits in ((q3 - q1, 2), (abs(standard - robust), 1)):
                if difference > 1e-11 * magnitude > 0:
                    digit_counts.append(
                        np.floor(np.log10(magnitude)) - np.floor(np.log10(difference)) + difference_digits
                    )
        return int(max(digit_counts))

    def format_value(self, value: float, extra_digits: int = 0) -> str:
        """Format `value` in original units, with `extra_digits` more significant digits."""
        return format_feature_value(self.column, value, self.significant_digits + extra_digits)

    @property
    def mean_name(self) -> str:
        return "Mean on log scale" if self.column.log_transform else "Standard mean"


def compute_figure_passes(run: Run, options: FigureOptions) -> FigurePasses:
    """Return the trimming passes of `run` at the step and column in `options`.

    Iris defaults to the first step and sepal length. Other data defaults to the last step and the column in which
    trimming moves the centres most.
    """
    features, steps = run.features, run.fit.steps
    trimmable_columns = np.flatnonzero(~infer_valid_ranges(features).has_range)
    if not len(trimmable_columns):
        raise InputError(
            "The method removes nothing from short scales and mostly constant columns, and these "
            "are all of that kind, so there are no passes to draw. Choose other columns or data."
        )
    step_number = min(options.step or (len(steps) if options.own_data else 1), len(steps))
    step = steps[step_number - 1]
    values = features.values[get_step_rows(run.fit, step)]
    labels = find_nearest_centres(step.metric, values, step.centres_before)[0]
    members = {cluster: rows for cluster, rows in enumerate(split_indices_by_cluster(labels, run.fit.k)) if len(rows)}

    def compute_centre_shift(index: int) -> float:
        """Return the total distance that trimming moves the centres in column `index`, in IQRs."""
        shifts = [
            abs(values[rows, index].mean() - step.centres_after[cluster, index]) for cluster, rows in members.items()
        ]
        q1, q3 = np.quantile(values[:, index], (0.25, 0.75))
        return float(sum(shifts) / (q3 - q1 or 1.0))

    column_indices = {features.names[index]: index for index in trimmable_columns.tolist()}
    requested_column = options.column if options.column in column_indices or options.own_data else PAPER_COLUMN
    index = (
        column_indices[requested_column]
        if requested_column in column_indices
        else max(column_indices.values(), key=compute_centre_shift)
    )
    clusters = tuple(
        ClusterPasses(cluster, values[rows, index], trim(values[rows, index], sides=options.sides))
        for cluster, rows in members.items()
    )
    euclidean_labels = find_nearest_centres(replace(step.metric, kind="blend"), values, step.centres_before)[0]
    matches_euclidean = np.array_equal(labels, euclidean_labels)
    return FigurePasses(
        run, options, step_number, features.columns[index], tuple(column_indices), clusters, matches_euclidean
    )


def find_next_start(options: FigureOptions) -> int:
    """Return the next seed after `options.start`. For Iris, skip seeds that leave little to trim."""
    if options.own_data:
        return options.start + 1

    def count_removed_values(start: int) -> int:
        trial = replace(options, start=start)
        passes = compute_figure_passes(run_paper_method(load_iris_table(), PAPER_SETTINGS, trial), trial)
        return sum(cluster_passes.removed_count for cluster_passes in passes.clusters)

    starts = range(options.start + 1, options.start + 1 + _MAX_STARTS_TRIED)
    return next((start for start in starts if count_removed_values(start) >= _MIN_REMOVED_VALUES), starts[0])
