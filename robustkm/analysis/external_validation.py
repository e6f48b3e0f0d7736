"""Comparison of a clustering with known class labels, or with another clustering."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score

from robustkm.analysis.cluster_matching import compute_contingency_matrix, count_matched_rows
from robustkm.analysis.run import Run
from robustkm.data.keywords import NOISE_LABELS
from robustkm.preprocessing.build_features import MISSING_CATEGORY
from robustkm.profiling.roles import find_label_column
from robustkm.utils.arrays import IntArray
from robustkm.utils.text import format_label


@dataclass(frozen=True)
class ExternalScores:
    """The agreement between a clustering and the class labels in `column`.

    Every row with a known class is scored, including outliers, so that flagging rows cannot raise the scores.
    """

    column: str
    row_count: int  # number of rows scored
    class_count: int
    ari: float
    accuracy: float


def to_categorical(cells: pd.Series) -> pd.Categorical:
    """Convert `cells` to text categories, sorted by their original values."""
    codes, unique_values = pd.factorize(cells, sort=True)
    return pd.Categorical.from_codes(codes, [format_label(value) for value in unique_values.tolist()])


def get_true_labels(run: Run) -> pd.Categorical | None:
    """Return the known class of each row, or None if there are fewer than two classes.

    A row whose label is missing, or denotes an outlier or noise, has no class and gets code -1.
    """
    column = find_label_column(run.table, run.settings.preparation)
    if column is None:
        return None
    true_labels = to_categorical(run.table.frame[column].iloc[run.features.rows])
    names = list(true_labels.categories)
    noise_names = [name for name in names if name.strip().lower() in NOISE_LABELS]
    # -1 denotes noise when classes are numbered from 0 or 1, but is a class in -1/1 and -1/0/1.
    if "-1" in names and "2" in names and "-2" not in names:
        noise_names.append("-1")
    true_labels = true_labels.remove_categories(noise_names)
    return true_labels if len(true_labels.categories) > 1 else None


def compute_labelled_ari(true_labels: IntArray, labels: IntArray) -> float:
    """Return the adjusted Rand index over the rows where `true_labels` is not -1.

    Each row with -1 in `labels` counts as a singleton cluster.
    """
    labels = np.where(labels < 0, -1 - np.arange(len(labels)), labels)
    return float(adjusted_rand_score(true_labels[true_labels >= 0], labels[true_labels >= 0]))


def compute_matched_accuracy(true_labels: IntArray, labels: IntArray) -> float:
    """Return the accuracy under the best one-to-one matching of clusters to classes.

    Rows where `true_labels` is -1 are ignored.
    """
    true_labels = true_labels.astype(np.intp)
    class_count, k = int(true_labels.max()) + 1, max(int(labels.max()), 0) + 1
    contingency = compute_contingency_matrix(true_labels, labels, class_count, k)
    return float(count_matched_rows(contingency) / (true_labels >= 0).sum())


def compute_external_scores(run: Run) -> ExternalScores | None:
    """Score `run` against the label column of its table, or return None if it has none."""
    column, true_labels = find_label_column(run.table, run.settings.preparation), get_true_labels(run)
    if column is None or true_labels is None:
        return None
    codes, labels = true_labels.codes.astype(np.intp), run.fit.labels
    scores = compute_labelled_ari(codes, labels), compute_matched_accuracy(codes, labels)
    return ExternalScores(column, int((codes >= 0).sum()), len(true_labels.categories), *scores)


def build_crosstab(run: Run, column: str) -> pd.DataFrame:
    """Return the row counts by cluster title (index) and value of `column` (columns)."""
    values, k = to_categorical(run.table.frame[column].iloc[run.features.rows]), run.fit.k
    names = [*values.categories, MISSING_CATEGORY]
    codes = values.codes.astype(np.intp) % len(names)
    counts = compute_contingency_matrix(run.fit.labels % (k + 1), codes, k + 1, len(names))
    table = pd.DataFrame(counts, [run.format_cluster_title(cluster) for cluster in (*range(k), -1)], names)
    return table.loc[(np.arange(k + 1) < k) | counts.any(axis=1), counts.any(axis=0)]


@dataclass(frozen=True)
class RunDifference:
    """Counts of changes among the rows that two runs both clustered."""

    row_count: int
    reassigned_count: int
    newly_flagged_count: int
    unflagged_count: int


def compute_run_difference(before: Run, after: Run) -> RunDifference:
    """Count the rows whose cluster or outlier flag differs between `before` and `after`.

    The runs may differ in their settings, or in contamination of the table. Clusters are matched one to one, so
    renumbering them does not count as a change.
    """
    _, before_indices, after_indices = np.intersect1d(
        before.features.rows, after.features.rows, assume_unique=True, return_indices=True
    )
    before_labels, after_labels = before.fit.labels[before_indices], after.fit.labels[after_indices]
    unchanged_count = count_matched_rows(
        compute_contingency_matrix(before_labels, after_labels, before.fit.k, after.fit.k)
    )
    unchanged_count += int(np.count_nonzero((before_labels < 0) & (after_labels < 0)))
    before_outliers, after_outliers = before.fit.outlier_mask[before_indices], after.fit.outlier_mask[after_indices]
    return RunDifference(
        len(before_indices),
        len(before_indices) - unchanged_count,
        int((after_outliers > before_outliers).sum()),
        int((before_outliers > after_outliers).sum()),
    )
