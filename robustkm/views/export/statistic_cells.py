"""Cluster centres and summary statistics as export cells, in each column's number format."""

import datetime
import math
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from robustkm.analysis.cluster_summary import SummaryLine, build_cluster_summary
from robustkm.analysis.run import Run
from robustkm.data.table import Table
from robustkm.formats import Format
from robustkm.io.writers import FormattedNumber
from robustkm.profiling.roles import get_column_format
from robustkm.utils.arrays import FloatArray
from robustkm.views.export.row_results import RowResults
from robustkm.views.export.tables import build_centres_table

_SIGNIFICANT_DIGITS = 4


def build_centre_cells(row_results: RowResults, is_workbook: bool) -> pd.DataFrame:
    """Return the centres table with its numeric cells prepared for a workbook or a CSV file."""
    centres = build_centres_table(row_results)
    for name in row_results.features.numeric_names:
        cells = _to_export_cells(centres[name].to_numpy(), get_column_format(row_results.table, name), is_workbook)
        centres[name] = pd.Series(cells, dtype=object)
    return centres


def build_summary_cells(run: Run, is_workbook: bool) -> pd.DataFrame:
    """Return the cluster summary table with its cells prepared for a workbook or a CSV file."""
    summary = build_cluster_summary(run, run.settings.summarise_outliers)
    frame, rows = summary.to_frame(), [build_statistic_cells(run.table, line, is_workbook) for line in summary.lines]
    values = pd.DataFrame(rows, columns=frame.columns[2:], dtype=object)
    return pd.concat([frame.iloc[:, :2], values], axis=1)


def build_statistic_cells(table: Table, line: SummaryLine, is_workbook: bool) -> list[Any]:
    """Return the export cells of one `line` of the cluster summary table."""
    if line.statistic == "rows":
        return list(line.values.astype(int).tolist())
    number_format = Format("percent") if line.is_fraction else get_column_format(table, line.column)
    return _to_export_cells(line.values, number_format, is_workbook)


def _to_export_cells(values: FloatArray, number_format: Format, is_workbook: bool) -> list[Any]:
    """Convert `values` to CSV values or to formatted workbook cells.

    A workbook displays four significant digits, because a mean of integers is not an integer.
    """
    values = np.array([float(f"{value:.12g}") for value in values])  # removes floating-point error
    if not is_workbook:
        is_duration = number_format.kind == "duration"
        return [
            datetime.timedelta(seconds=value) if is_duration and not math.isnan(value) else value
            for value in values.tolist()
        ]
    kind = "percent" if number_format.kind == "yes-no" else number_format.kind
    magnitudes = abs(values[np.isfinite(values) & (values != 0)]) * (100 if kind == "percent" else 1)
    median_magnitude = np.median(magnitudes) if len(magnitudes) else 1
    decimals = min(
        max(_SIGNIFICANT_DIGITS - 1 - math.floor(math.log10(median_magnitude)), number_format.decimals or 0), 15
    )
    default_pattern = f"{'' if kind == 'year' else '#,##'}0.{'0' * decimals}".removesuffix(".")
    pattern = replace(number_format, kind=kind, decimals=decimals, pattern=None).excel_format or default_pattern
    return [FormattedNumber(value, pattern) for value in number_format.to_excel(values).tolist()]
