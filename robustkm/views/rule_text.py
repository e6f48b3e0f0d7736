"""Plain-text descriptions of the decision rules that approximate the clusters."""

from dataclasses import replace

import numpy as np

from robustkm.analysis.rules import ClusterRule, RuleSet
from robustkm.analysis.run import Run
from robustkm.profiling.roles import get_column_format
from robustkm.utils.text import format_count, format_list
from robustkm.views.formatting import format_percent, format_value, truncate_text

EMPTY_CELLS_NOTE = "An empty cell counts as lower than any number, and as no category."
NO_ACCURATE_RULE_NOTE = "No short rule is right often enough for these groups."
_MAX_CARD_RULE_LENGTH = 130  # in characters


def describe_rule_case(run: Run, case: ClusterRule, is_full_length: bool = True) -> str:
    """Return the conditions of `case`, such as "Spend over 6,150 and Recency up to 30".

    Long column names are truncated unless `is_full_length` is true.
    """
    parts = []
    for column in dict.fromkeys(condition.column for condition, _ in case.path):
        name = run.get_column_label(column) if is_full_length else truncate_text(run.get_column_label(column), 36)
        true_values, false_values = (
            [condition.value for condition, expected in case.path if condition.column == column and expected == branch]
            for branch in (True, False)
        )
        parts.append(f"{name} {_describe_column_conditions(run, column, true_values, false_values)}")
    return " and ".join(parts) or "Every row"


def _describe_column_conditions(
    run: Run, column: str, true_values: list[float | str], false_values: list[float | str]
) -> str:
    if isinstance((true_values or false_values)[0], str):
        quoted = [f"“{value}”" for value in true_values or false_values]
        return f"is {'' if true_values else 'not '}{format_list(quoted, 'or', max_items=len(quoted))}"
    number_format = get_column_format(run.table, column)
    if number_format.kind == "yes-no":
        return "is yes" if true_values else "is not yes"
    bounds = [("over", max(map(float, true_values)))] if true_values else []
    bounds += [("up to", min(map(float, false_values)))] if false_values else []
    exact_format = replace(number_format, scales=())  # "$2.1M" would not show on which side 2,080,000 falls
    return " but ".join(f"{operator} {format_value(exact_format, value, 12)}" for operator, value in bounds)


def describe_cluster_rule(run: Run, rules: RuleSet, cluster: int, is_full_length: bool = True) -> str:
    """Return the rule for `cluster` and its precision on the test rows.

    Unless `is_full_length` is true, a rule that is too long for a card is reduced to its largest case.
    """
    cases = [describe_rule_case(run, case, is_full_length) for case in rules.rules if case.cluster == cluster]
    if not cases:
        return "The rules leave this group out, to stay short."
    rule = "; or ".join(cases)
    if not is_full_length and len(rule) > _MAX_CARD_RULE_LENGTH and len(cases) > 1:
        sizes = [case.row_count for case in rules.rules if case.cluster == cluster]
        other_cases = format_count(len(cases) - 1, "other case")
        rule = f"{cases[int(np.argmax(sizes))]}; or {other_cases} (see Export)"
    if np.isnan(precision := rules.compute_precision(cluster)):
        return f"{rule}. It picks too few rows to be tested."
    return f"{rule}. In a test, right for {format_percent(precision)} of the rows that it picked."


def describe_rule_accuracy(rules: RuleSet | None) -> str:
    """Return a sentence on the accuracy of `rules` on the test rows, or on why there are none."""
    if rules is None:
        return "There are no rules, as those need two groups and at least 30 rows."
    accuracy_text = f"{format_percent(rules.accuracy)} of {rules.confusion_matrix.sum():,} rows that were kept aside"
    if not rules.is_accurate:
        return f"No short rule is good here: the best gives the right group to only {accuracy_text}."
    return f"Together the rules give the right group to {accuracy_text} to test them."


def format_rules_text(run: Run, rules: RuleSet) -> str:
    """Return the accuracy of `rules` and the rule of each cluster as a text document."""
    sections = (
        f"{run.format_cluster_title(cluster)}\n    {describe_cluster_rule(run, rules, cluster)}"
        for cluster in range(run.fit.k)
    )
    return "\n\n".join([f"{describe_rule_accuracy(rules)}\n{EMPTY_CELLS_NOTE}", *sections]) + "\n"
