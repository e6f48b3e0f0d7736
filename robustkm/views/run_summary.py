"""Summaries of a run's input and outliers, shared by the report and the slides."""

from robustkm.analysis.cluster_summary import ClusterSummary
from robustkm.analysis.column_advice import find_suspected_sentinel
from robustkm.analysis.outlier_scores import rank_outliers
from robustkm.analysis.run import Run
from robustkm.utils.text import format_count, format_list
from robustkm.views.formatting import truncate_text
from robustkm.views.outlier_ranking import describe_outlier_totals


def describe_clustered_data(run: Run, summary: ClusterSummary) -> str:
    """Describe the rows and columns that were clustered, and how they were transformed."""
    feature_names = (column.name for column in summary.columns if column.is_feature)
    names = [truncate_text(run.get_column_label(name), 32) for name in feature_names]
    names_text = format_list(names, max_items=6 if sum(map(len, names)) < 100 else 4)
    parts = [f"{format_count(len(run.features.rows), 'row')}, compared by {names_text}."]
    if log_column_count := sum(bool(column.log_transform) for column in run.features.columns):
        columns_text = f"{log_column_count} of these columns" if log_column_count < len(names) else "each"
        parts.append(f"A log scale tones down large values in {columns_text}.")
    if run.table.aggregation:
        parts.insert(0, run.table.aggregation.description)
    if omitted_count := len(run.table.frame) - len(run.features.rows):
        parts.append(f"{format_count(omitted_count, 'row')} with gaps got no group.")
    return " ".join(parts)


def describe_detected_outliers(run: Run) -> str:
    """Describe the outliers, likely errors and any suspected sentinel value, or else the top-scoring rows."""
    error_text = _describe_error_counts(run)
    if not (text := describe_outlier_totals(run)):
        top_row_names = format_list(run.get_row_names(rank_outliers(run.features, run.fit).get_top_rows(2)))
        prefix = "The method flagged none."
        if run.is_robust and not error_text:
            prefix = "No row is far enough from the rest to be an outlier."
        return f"{prefix}{error_text} The most unusual rows are {truncate_text(top_row_names, 80)}."
    text += error_text
    if sentinel := find_suspected_sentinel(run.table, run.features):
        text += f" Check first: {sentinel.text}"
        text += " Until that is settled, read medians and not means." if run.settings.summarise_outliers else ""
    return text


def _describe_error_counts(run: Run) -> str:
    """Return sentences, each after a space, that count the flagged and the unflagged rows with a likely error."""
    outlier_mask, error_rows = run.fit.outlier_mask, run.features.error_rows
    flagged_count = int(outlier_mask[error_rows].sum())
    text = ""
    if flagged_count == outlier_mask.sum() > 0:
        text = f" {'It' if flagged_count == 1 else 'Each'} has a likely error."
    elif flagged_count:
        text = f" {flagged_count:,} of them {'has' if flagged_count == 1 else 'have'} a likely error."
    if unflagged_count := len(error_rows) - flagged_count:
        text += f" {format_count(unflagged_count, 'row')} with a likely error stayed in."
    return text
