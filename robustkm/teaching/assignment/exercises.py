"""A student's table and its answers, computed by clustering the CSV that the student receives."""

from dataclasses import dataclass, replace

import numpy as np

from robustkm.analysis.run import Run, run_baseline, run_on
from robustkm.preprocessing.load import read_table
from robustkm.settings import Settings
from robustkm.teaching.assignment.dataset import WEIGHT, DogDataset, generate_dog_dataset
from robustkm.utils.quantiles import BoxplotStatistics, compute_boxplot_statistics

_MAX_ATTEMPTS = 40


@dataclass(frozen=True, eq=False)
class Exercise:
    """A dataset with its answers. `box` and the centres (cm, kg) describe the small dogs."""

    student: int
    dogs: DogDataset
    box: BoxplotStatistics  # of their weights
    centre: list[float]
    kept_centre: list[float]  # the centre after the heavy dog is kept by a manual override
    sizes: list[int]  # cluster sizes, largest first
    plain_sizes: list[int]  # the same under plain K-Means

    @property
    def file_name(self) -> str:
        return f"dogs-{self.student:02}.csv"


def generate_exercise(student: int, seed: int) -> Exercise:
    """Return the first random exercise on which the default method matches a hand calculation."""
    rng = np.random.default_rng([seed, student])
    for _ in range(_MAX_ATTEMPTS):
        if exercise := _solve_exercise(student, generate_dog_dataset(rng)):
            return exercise
    raise RuntimeError(f"The default method misread all {_MAX_ATTEMPTS} tables for student {student}.")


def _solve_exercise(student: int, dogs: DogDataset) -> Exercise | None:
    """Return the exercise for `dogs`, or None if a fit does not recover its ground truth."""
    table = read_table(dogs.csv.encode())
    run = run_on(table, Settings())
    box = compute_boxplot_statistics(dogs.values[dogs.true_labels == 0, WEIGHT])
    if not _matches_ground_truth(run, dogs) or not _flags_only_heavy_dog_weight(run, dogs, box):
        return None
    if not _suggests_true_values(run, dogs):
        return None
    override_run = run_on(table, replace(Settings(), keep_rows=(dogs.heavy_dog_row,)), features=run.features)
    baseline_run = run_baseline(run)
    if not baseline_run or not _matches_ground_truth(override_run, dogs):
        return None
    centre, kept_centre = (
        result.fit.centres[result.fit.labels[dogs.heavy_dog_row]].tolist() for result in (run, override_run)
    )
    sizes, plain_sizes = (sorted(np.bincount(result.fit.labels).tolist())[::-1] for result in (run, baseline_run))
    return Exercise(student, dogs, box, centre, kept_centre, sizes, plain_sizes)


def _matches_ground_truth(run: Run, dogs: DogDataset) -> bool:
    """Return whether `run` finds the true clusters and flags exactly the typing errors."""
    fit = run.fit
    pairs = set(zip(fit.labels[~fit.outlier_mask], dogs.true_labels[~fit.outlier_mask], strict=True))
    return (
        np.array_equal(run.features.values, dogs.values)  # no column is on a log scale
        and set(np.flatnonzero(fit.outlier_mask)) == set(dogs.error_rows)
        and len(pairs) == fit.k == dogs.true_labels.max() + 1
        and np.array_equal(fit.labels == fit.labels[dogs.heavy_dog_row], dogs.true_labels == 0)
    )


def _suggests_true_values(run: Run, dogs: DogDataset) -> bool:
    """Return whether the typing errors are the only likely errors, and each has its true value as the suggestion."""
    if not run.features.suspects:
        return False
    errors = run.features.suspects.likely_errors
    return sorted(errors.rows) == sorted(dogs.error_rows) and np.allclose(errors.suggestions, errors.values / 10)


def _flags_only_heavy_dog_weight(run: Run, dogs: DogDataset, box: BoxplotStatistics) -> bool:
    """Return whether the heavy dog's weight is the only cellwise outlier, at `box`'s fence."""
    cell_outliers = run.fit.cellwise_outliers
    return (
        cell_outliers is not None
        and (cell_outliers.rows.tolist(), cell_outliers.columns.tolist()) == ([dogs.heavy_dog_row], [WEIGHT])
        and bool(np.isclose(cell_outliers.thresholds[0], box.high_fence))
    )
