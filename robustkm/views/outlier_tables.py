"""The two tables of the Outliers page, indexed by row of the feature matrix."""

import numpy as np
import pandas as pd

from robustkm.analysis.outlier_explanations import get_row_override
from robustkm.analysis.outlier_scores import OutlierRanking
from robustkm.analysis.run import Run
from robustkm.analysis.search import get_row_identifiers
from robustkm.data.table import make_unique_names
from robustkm.engine.postprocessing import get_dropped_error_rows
from robustkm.fit import OutlierEvidence
from robustkm.utils.arrays import EMPTY_INDICES, IntArray
from robustkm.views.formatting import format_distinct_pair, format_feature_value
from robustkm.views.outlier_ranking import build_outlier_score_table, select_listed_rows

MAX_LISTED_OUTLIERS = 500
_MIN_RANKED_ROWS, _MAX_RANKED_ROWS = 12, 100
_OVERRIDE_LABELS = {"keep": "Kept", "exclude": "✕ Excluded"}


def get_correctable_outliers(run: Run) -> IntArray:
    """Return the rows that were dropped for a likely error and were not injected. The page lists them apart."""
    rows = get_dropped_error_rows(run.fit)
    return rows[run.features.rows[rows] < len(run.table.frame) - run.table.injected_row_count]


def build_ranked_rows_table(run: Run, ranking: OutlierRanking) -> pd.DataFrame:
    """Return the outlier rows other than the correctable ones, and then the highest-scoring inliers."""
    skipped_rows = get_correctable_outliers(run)
    target_count = min(max(len(ranking.scores) // 4, _MIN_RANKED_ROWS), _MAX_RANKED_ROWS)
    inlier_count = max(target_count - int(run.fit.outlier_mask.sum()) + len(skipped_rows), _MIN_RANKED_ROWS)
    rows = select_listed_rows(run, ranking, MAX_LISTED_OUTLIERS, inlier_count, skipped_rows)
    table = build_outlier_score_table(run, ranking, rows)
    table_indices = run.features.rows[table.index].tolist()
    cell_outlier_mask = np.isin(
        table.index, run.fit.cellwise_outliers.rows if run.fit.cellwise_outliers else EMPTY_INDICES
    )
    flags = np.where(table["Outlier"], "✕ Outlier", np.where(cell_outlier_mask, "◇ A value", "")).tolist()
    table["Flag"] = [
        _OVERRIDE_LABELS.get(get_row_override(run.settings, table_index) or "", flag)
        for table_index, flag in zip(table_indices, flags, strict=True)
    ]
    duplicate_mask = table["Name"].duplicated(keep=False)
    table["Name"] += np.where(duplicate_mask, [f" (row {table_index + 1:,})" for table_index in table_indices], "")
    display_columns = ["Name", "Unusualness", *(["Flag"] if any(table["Flag"]) else []), "Why", "Group"]
    return _insert_id_columns(run, table[display_columns])


def build_cell_outliers_table(run: Run) -> pd.DataFrame:
    """Return the cellwise outliers in descending order of scaled distance beyond their fence.

    Values are formatted as in the source file.
    """
    evidence = run.fit.cellwise_outliers or OutlierEvidence.from_rows("", EMPTY_INDICES)
    excess = np.abs(evidence.measurements - evidence.thresholds) / run.fit.metric.scale[evidence.columns]
    order = np.argsort(-excess, kind="stable")[:MAX_LISTED_OUTLIERS]
    rows, columns = evidence.rows[order], [run.features.columns[j] for j in evidence.columns[order]]
    cells = list(zip(columns, evidence.measurements[order], evidence.thresholds[order], strict=True))
    table = {
        "Name": run.get_row_names(rows),
        "Column": [run.get_column_label(column.name) for column in columns],
        "Value": [format_feature_value(column, value, 7) for column, value, _ in cells],
        "Fence": [format_distinct_pair(column, fence, value)[0] for column, value, fence in cells],
        "Group": [run.format_cluster_title(cluster) for cluster in run.fit.labels[rows].tolist()],
        "box": [column.name for column in columns],
    }
    return _insert_id_columns(run, pd.DataFrame(table, index=rows))


def _insert_id_columns(run: Run, table: pd.DataFrame) -> pd.DataFrame:
    """Return `table` with the rows' other ID and name columns after its first column."""
    _, other_ids = get_row_identifiers(run, run.features.rows[table.index])
    titles = make_unique_names([*table, "Flag", "box", *map(run.get_column_label, other_ids)])[table.shape[1] + 2 :]
    id_frame = pd.DataFrame(dict(zip(titles, other_ids.values(), strict=True)), index=table.index)
    return pd.concat([table.iloc[:, :1], id_frame, table.iloc[:, 1:]], axis=1)
