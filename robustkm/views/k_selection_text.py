"""Text that explains the number of clusters."""

from robustkm.analysis.run import Run
from robustkm.analysis.validation import ValidationResult
from robustkm.engine.k_selection import MIN_SEGMENT_ARI, SIGNIFICANT_ARI_MARGIN
from robustkm.fit import KSelection
from robustkm.utils.text import format_list


def describe_k_selection(run: Run, validation: ValidationResult) -> str:
    """Return the explanation of K that the dashboard, the report and the CLI share."""
    selection, k = validation.k_choice, run.fit.k
    if selection is None:
        return f"{run.algorithm.title} finds the number of groups by itself."
    if not selection.candidate_ks:
        return "There are too few different rows to compare numbers of groups."
    verb = "kept at" if run.previous_result else "set to"
    if run.fit.k_selection:
        parts = [f"The number of groups, {k}, was chosen automatically."]
    elif k == selection.best_k:
        parts = [f"The number of groups is {verb} {k}, which is also the automatic choice."]
    else:
        parts = [f"The number of groups is {verb} {k}, but the automatic choice is {selection.best_k}."]
    if selection.is_separated:
        parts.append(
            f"The rows fall into {selection.best_k} groups that stand apart, and these are found again "
            "in parts of the table."
        )
    else:
        # Automatic selection requires a clearer separation than the verdict on a fixed K does.
        prefix = "No number gives clearly distinct groups"
        if validation.distinctness.is_distinct:
            prefix = "No number passes its stricter test for distinct groups"
        parts.append(f"{prefix}, {describe_fallback_rule(selection)}.")
        if selection.stability_scores[selection.candidate_ks.index(selection.best_k)] < MIN_SEGMENT_ARI:
            parts.append(f"The {selection.best_k} segments shift at their borders when repeated.")
    if selection.alternative_ks:
        parts.append(f"{format_list(map(str, selection.alternative_ks), 'or')} groups would serve about as well.")
    return " ".join(parts)


def describe_fallback_rule(selection: KSelection) -> str:
    """Return a final clause that names the rule that selected K without separated clusters."""
    stability_by_k = dict(zip(selection.candidate_ks, selection.stability_scores, strict=True))
    best_k = selection.best_k
    if best_k == 4:
        return "and 4 is then the usual choice, as it is few enough to act on"
    if best_k < 4 and best_k + 1 not in stability_by_k:
        return f"and the table is too small for more than {best_k} segments"
    if best_k == 2:
        return "and 2 segments held up when the grouping was repeated, while 3 did not"
    max_stability = max(value for k, value in stability_by_k.items() if k > 2)
    if stability_by_k[4] < min(max_stability - SIGNIFICANT_ARI_MARGIN, stability_by_k[best_k]):
        return f"and {best_k} segments held up better than 4 when the grouping was repeated"
    return "and 3 segments are enough, as a fourth adds next to nothing"
