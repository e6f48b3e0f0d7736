"""Exports for a labelled period: the rows that changed cluster, and both periods' statistics."""

import numpy as np
import pandas as pd

from robustkm.data.table import make_unique_names
from robustkm.io.writers import to_xlsx
from robustkm.persistence import AppliedModel
from robustkm.persistence.predict import summarise_predicted_clusters
from robustkm.persistence.transitions import TRANSITION_KINDS, Transitions
from robustkm.profiling.roles import get_column_format
from robustkm.utils.arrays import IntArray
from robustkm.views.export.files import serialise_statistics_csv
from robustkm.views.export.statistic_cells import build_statistic_cells
from robustkm.views.transitions import format_cluster_titles, format_period_labels


def build_changed_rows_table(transitions: Transitions) -> pd.DataFrame:
    """Return the rows that moved, joined or left, in that order, with both periods' values."""
    order = np.lexsort((transitions.later_labels, transitions.earlier_labels, transitions.kinds))
    order = order[transitions.kinds[order] > 0]
    rows = transitions.earlier_rows[order], transitions.later_rows[order]
    names = pd.array([*(cluster.name for cluster in transitions.later.model.groups), None], dtype="str")

    def take_rows(cells: pd.Series, indices: IntArray) -> pd.Series:
        return cells.reset_index(drop=True).reindex(indices).reset_index(drop=True)

    ids = take_rows(transitions.ids[1], rows[1]).fillna(take_rows(transitions.ids[0], rows[0]))
    columns = [("movement", pd.Series(np.array(TRANSITION_KINDS)[transitions.kinds[order]], dtype="str"))]
    for suffix, labels in (("_before", transitions.earlier_labels[order]), ("", transitions.later_labels[order])):
        cluster_numbers = pd.Series(labels + 1, dtype="Int64").mask(labels == transitions.k)
        columns += [(f"cluster{suffix}", cluster_numbers), (f"group_name{suffix}", pd.Series(names[labels]))]
    for name in transitions.later.features.names:
        columns.append((f"{name} before", take_rows(transitions.earlier.table.frame[name], rows[0])))
        columns.append((name, take_rows(transitions.later.table.frame[name], rows[1])))
    *column_names, id_column_name = make_unique_names([*(name for name, _ in columns), transitions.id_column])
    return pd.DataFrame({id_column_name: ids} | dict(zip(column_names, (series for _, series in columns), strict=True)))


def serialise_changed_rows(transitions: Transitions, is_workbook: bool, regional: bool) -> bytes:
    """Return `build_changed_rows_table` as an XLSX or CSV file."""
    table, cells = transitions.later.table, build_changed_rows_table(transitions)
    if not is_workbook:
        return serialise_statistics_csv(cells, table, regional)
    number_formats = {name: get_column_format(table, name) for name in transitions.later.features.numeric_names}
    number_formats |= {f"{name} before": number_format for name, number_format in number_formats.items()}
    cells = cells.assign(
        **{name: number_format.to_excel(cells[name].to_numpy(float)) for name, number_format in number_formats.items()}
    )
    return to_xlsx(
        {"Movers": cells}, {name: number_format.excel_format for name, number_format in number_formats.items()}
    )


def serialise_period_summary(
    current: AppliedModel, transitions: Transitions | None, is_workbook: bool, regional: bool
) -> bytes:
    """Return the cluster summary table as an XLSX or CSV file.

    With `transitions`, it covers both periods and ends with the transition counts.
    """
    column_names = ["Column", "Statistic", "Period", *format_cluster_titles(current), "All rows"]
    periods = (
        zip((transitions.earlier, current), format_period_labels(transitions), strict=True)
        if transitions
        else [(current, "")]
    )
    blocks = [
        [
            [line.column, line.label, period_label, *build_statistic_cells(current.table, line, is_workbook)]
            for line in summarise_predicted_clusters(result)
        ]
        for result, period_label in periods
    ]
    rows = [*period_rows for period_rows in zip(*blocks, strict=True)]
    if transitions:
        period_range, flows = " to ".join(format_period_labels(transitions)), transitions.transition_matrix
        labels = [*(f"came from {title}" for title in format_cluster_titles(current)), "joined", "left"]
        for label, counts in zip(labels, (*flows[:, :-1], flows[:-1, -1]), strict=True):
            rows.append(["", label, period_range, *counts.tolist(), int(counts.sum())])
    cells = pd.DataFrame(rows, columns=column_names, dtype=object)
    cells = cells if transitions else cells.drop(columns="Period")
    return to_xlsx({"Groups": cells}) if is_workbook else serialise_statistics_csv(cells, current.table, regional)
