"""Threshold rules that approximate the clustering, extracted from a small decision tree."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.tree import DecisionTreeClassifier

from robustkm.analysis.run import Run, cache_per_fit
from robustkm.constants import MIN_ROWS_FOR_SPREAD
from robustkm.data.statistics import to_float_array
from robustkm.profiling.roles import keeps_raw_text
from robustkm.utils.arrays import BoolArray, FloatArray, IntArray
from robustkm.utils.text import format_label

MIN_RULE_ACCURACY = 0.75  # minimum test accuracy of rules that are worth applying
_MAX_SAMPLE_ROWS = 6000
_FOLD_COUNT = 3  # one fold is held out to measure the accuracy
_MAX_RULES = 12  # or three for each cluster, if that is more
_ACCURACY_TOLERANCE = 0.02  # the smallest rule set within this of the best accuracy is selected
_MAX_ROUNDING_FRACTION = 0.01  # fraction of a node's rows that may change sides when its threshold is rounded
_MAX_DISTINCT_TEXTS = 30


class RuleCondition(NamedTuple):
    """A test that a cell is greater than a number, or equal to a category.

    Both tests are false for a missing value.
    """

    column: str
    value: float | str

    def match_rows(self, frame: pd.DataFrame) -> BoolArray:
        """Return the mask of the rows of `frame` that satisfy the condition."""
        cells = frame[self.column]
        if not isinstance(self.value, str):
            return to_float_array(cells) > self.value
        return cells.isin([cell for cell in cells.dropna().unique() if format_label(cell) == self.value]).to_numpy()


@dataclass(frozen=True)
class ClusterRule:
    """One leaf of the tree: a conjunction of conditions, and the cluster that it predicts."""

    cluster: int
    path: tuple[tuple[RuleCondition, bool], ...]  # each condition, with its required truth value
    row_count: int  # number of training rows in the leaf

    def match_rows(self, frame: pd.DataFrame) -> BoolArray:
        """Return the mask of the rows of `frame` that satisfy the rule."""
        masks = [condition.match_rows(frame) == expected for condition, expected in self.path]
        return np.asarray(np.all([np.ones(len(frame), dtype=bool), *masks], axis=0))


@dataclass(frozen=True, eq=False)
class RuleSet:
    """Mutually exclusive rules, of which exactly one matches any row.

    The matching rule is also the first one whose positive conditions all hold.
    """

    rules: tuple[ClusterRule, ...]
    confusion_matrix: IntArray  # (n_clusters, n_clusters): held-out rows by actual, then by predicted cluster

    @property
    def accuracy(self) -> float:
        return float(self.confusion_matrix.trace() / self.confusion_matrix.sum())

    @property
    def is_accurate(self) -> bool:
        return self.accuracy >= MIN_RULE_ACCURACY and len(self.rules) > 1

    def compute_precision(self, cluster: int) -> float:
        """Return the held-out precision for `cluster`, or NaN if it is never predicted."""
        predicted_count = self.confusion_matrix[:, cluster].sum()
        return float(self.confusion_matrix[cluster, cluster] / predicted_count) if predicted_count else np.nan

    def predict_labels(self, frame: pd.DataFrame) -> IntArray:
        return _predict_labels(self.rules, frame)


@cache_per_fit
def fit_rule_set(run: Run) -> RuleSet | None:
    """Fit rules that predict the clusters of `run`, choosing their number by cross-validation.

    Return None if there is only one cluster, no usable column, or too few rows for a train-test split.
    """
    features, fit = run.features, run.fit
    rows = features.sample_rows(_MAX_SAMPLE_ROWS, fit.labels >= 0)
    if fit.k < 2 or len(rows) < 2 * _FOLD_COUNT * MIN_ROWS_FOR_SPREAD:
        return None
    rows = np.random.default_rng(0).permutation(rows)
    rows = rows[fit.labels[rows].argsort(kind="stable")]  # stratifies the folds by cluster
    frame, labels = run.table.frame.iloc[features.rows[rows]], fit.labels[rows]
    if not (terms := dict(_iter_tree_features(run, frame))):
        return None
    tree = _RuleTree(terms, labels, max(_MAX_RULES, 3 * fit.k))
    train_indices, test_indices = _split_fold(np.arange(len(rows)), 0)
    scores = np.zeros(tree.max_leaves)
    for fold in range(_FOLD_COUNT):
        train_rows, validation_rows = _split_fold(train_indices, fold)
        scores += tree.compute_accuracies(train_rows, validation_rows) / _FOLD_COUNT
    leaf_count = 1 + int(np.argmax(scores >= scores.max() - _ACCURACY_TOLERANCE))
    rules = tree.extract_rules(train_indices, leaf_count)
    pair_codes = labels[test_indices] * fit.k + _predict_labels(rules, frame.iloc[test_indices])
    return RuleSet(rules, np.bincount(pair_codes, minlength=fit.k**2).reshape(fit.k, fit.k))


def _split_fold(rows: IntArray, fold: int) -> tuple[IntArray, IntArray]:
    return np.delete(rows, slice(fold, None, _FOLD_COUNT)), rows[fold::_FOLD_COUNT]


def _predict_labels(rules: tuple[ClusterRule, ...], frame: pd.DataFrame) -> IntArray:
    return np.select([rule.match_rows(frame) for rule in rules], [rule.cluster for rule in rules])


def _iter_tree_features(run: Run, frame: pd.DataFrame) -> Iterator[tuple[tuple[str, str | None], FloatArray]]:
    """Yield each numeric column, and an indicator for each frequent category.

    A missing number becomes -inf.
    """
    for column in (run.features.columns[index] for index in run.features.column_order):
        name, cells = column.name, frame[column.name]
        if column.categories is not None:
            counts = cells.dropna().map(format_label).value_counts().sort_index()
            for value in counts.nlargest(_MAX_DISTINCT_TEXTS).index:
                yield (name, value), RuleCondition(name, value).match_rows(frame).astype(np.float64)
        # A spreadsheet can match a few distinct texts, but cannot parse "<0.01" as a number.
        elif not keeps_raw_text(run.table, name) or cells.nunique() <= _MAX_DISTINCT_TEXTS:
            yield (name, None), np.nan_to_num(to_float_array(cells), nan=-np.inf)


class _RuleTree:
    """Decision trees of every size up to `max_leaves`.

    scikit-learn grows trees best-first, so a smaller tree is a prefix of a larger one.
    """

    def __init__(self, terms: dict[tuple[str, str | None], FloatArray], labels: IntArray, max_leaves: int) -> None:
        self.names, self.labels, self.max_leaves = list(terms), labels, max_leaves
        self.values = np.column_stack(list(terms.values()))
        # Use ranks, because the tree works in float32 and rejects infinity.
        self.ranks = pd.DataFrame(self.values).rank(method="dense").to_numpy(np.float32)

    def _fit_tree(self, rows: IntArray, leaf_count: int) -> DecisionTreeClassifier:
        min_samples_leaf = max(2, len(rows) // 200)
        tree = DecisionTreeClassifier(
            max_leaf_nodes=max(leaf_count, 2), min_samples_leaf=min_samples_leaf, random_state=0
        )
        return tree.fit(self.ranks[rows], self.labels[rows])

    def compute_accuracies(self, train_rows: IntArray, validation_rows: IntArray) -> FloatArray:
        """Return the accuracy on `validation_rows` of the trees with 1 to `max_leaves` leaves."""
        tree = self._fit_tree(train_rows, self.max_leaves)
        paths = tree.decision_path(self.ranks[validation_rows]).toarray()
        correct_mask = tree.classes_[tree.tree_.value[:, 0].argmax(axis=1)] == self.labels[validation_rows, None]
        # Nodes are numbered in order of creation, so a row's highest node so far is its leaf.
        nodes = np.maximum.accumulate(paths * np.arange(paths.shape[1]), axis=1)
        leaves = nodes[:, (2 * np.arange(self.max_leaves)).clip(max=paths.shape[1] - 1)]
        return np.asarray(np.take_along_axis(correct_mask, leaves, axis=1).mean(axis=0))

    def extract_rules(self, rows: IntArray, leaf_count: int) -> tuple[ClusterRule, ...]:
        """Fit a tree with `leaf_count` leaves on `rows`, and return its leaves as rules."""
        tree = self._fit_tree(rows, leaf_count).tree_

        def collect_rules(node: int, rows: IntArray, path: tuple[tuple[RuleCondition, bool], ...]) -> list[ClusterRule]:
            leaf_rules = [ClusterRule(int(np.bincount(self.labels[rows]).argmax()), path, len(rows))]
            if tree.children_left[node] < 0:
                return leaf_rules
            name, category = self.names[tree.feature[node]]
            values = self.values[rows, tree.feature[node]]
            above_mask = self.ranks[rows, tree.feature[node]] > tree.threshold[node]
            if above_mask.all() or not above_mask.any():
                return leaf_rules
            threshold = _round_threshold(values, above_mask)
            condition = RuleCondition(name, threshold if category is None else category)
            above_mask = values > threshold
            rules = collect_rules(tree.children_right[node], rows[above_mask], (*path, (condition, True)))
            rules += collect_rules(tree.children_left[node], rows[~above_mask], (*path, (condition, False)))
            return rules if len({rule.cluster for rule in rules}) > 1 else leaf_rules

        return tuple(collect_rules(0, rows, ()))


def _round_threshold(values: FloatArray, above_mask: BoolArray) -> float:
    """Return the roundest threshold that splits `values` almost exactly as `above_mask` does."""
    lower, upper = values[~above_mask].max(), values[above_mask].min()
    if np.isinf(lower):  # only missing values are below the threshold
        return float(np.ceil(upper) - 1)
    middle = lower / 2 + upper / 2
    max_exponent = int(np.ceil(np.log10(max(abs(lower), abs(upper)))))
    for step in (factor * 10.0**power for power in range(max_exponent, max_exponent - 15, -1) for factor in (1, 0.5)):
        candidates = (
            float(f"{candidate * step:.15g}") for candidate in (np.floor(middle / step), np.ceil(middle / step))
        )
        changed_fraction, _, best = min(
            (np.mean((values > candidate) != above_mask), abs(candidate - middle), candidate)
            for candidate in candidates
        )
        if changed_fraction <= _MAX_ROUNDING_FRACTION and values.min() <= best < values.max():
            return best + 0.0
    return float(lower)
