"""Plain-text titles, estimates and summaries of an outcome column."""

import numpy as np

from robustkm.analysis.outcome import OutcomeSummary
from robustkm.analysis.run import Run
from robustkm.profiling.roles import get_column_format
from robustkm.views.formatting import format_comparable_values, format_percent, truncate_text


def format_outcome_title(run: Run, outcome: OutcomeSummary) -> str:
    """Return a title such as "Churn rate", "Rate of “Left” in Status" or "Mean Spend"."""
    name, value = truncate_text(run.get_column_label(outcome.column)), outcome.category
    if value is None:
        return f"Mean {name}"
    return (
        f"{name.capitalize() if name.islower() else name} rate"
        if value.casefold() in ("yes", "true")
        else f"Rate of “{truncate_text(value, 30)}” in {name}"
    )


def format_outcome_estimates(run: Run, outcome: OutcomeSummary) -> list[tuple[str, str]]:
    """Return (estimate, interval) texts for each cluster, then for all rows.

    The interval is empty where it is undefined.
    """
    values = np.concatenate([outcome.estimates, outcome.low, outcome.high])
    if outcome.category is None:
        texts = format_comparable_values(get_column_format(run.table, outcome.column), values)
    else:
        texts = ["–" if np.isnan(fraction) else format_percent(round(fraction, 12)) for fraction in values.tolist()]
    estimates, lows, highs = np.reshape(texts, (3, -1)).tolist()
    return [
        (estimate, f"{low} to {high}" if low != "–" else "")
        for estimate, low, high in zip(estimates, lows, highs, strict=True)
    ]


def describe_outcome(run: Run, outcome: OutcomeSummary) -> str:
    """Return a sentence on the cluster with the highest outcome and on its significance."""
    title, texts = format_outcome_title(run, outcome), format_outcome_estimates(run, outcome)
    estimates = outcome.estimates[:-1]
    if np.isnan(outcome.p_value) or np.nanmin(estimates) == np.nanmax(estimates):
        return f"{title} is {texts[-1][0]} overall, with no difference between groups to report."
    highest, second_highest = np.argsort(-estimates, kind="stable")[:2]
    tie_prefix = "joint " if estimates[highest] == estimates[second_highest] else ""
    text = (
        f"{title} is {tie_prefix}highest in group {run.format_cluster_title(highest)}, at {texts[highest][0]} against "
        f"{texts[-1][0]} overall"
    )
    if outcome.p_value >= 0.05:
        return f"{text}, but differences of this size could be chance."
    intensifier = "far " if outcome.p_value < 0.001 else ""
    text += f", and the groups differ by {intensifier}more than chance would explain."
    if outcome.high[second_highest] >= outcome.low[highest] and not tie_prefix:
        text += f" Group {second_highest + 1} may be as high."
    return text
