"""Serialisation of the exported tables, shared by the Export page, the CLI and `save_table`."""

import os
from dataclasses import replace
from pathlib import Path

import pandas as pd

from robustkm.analysis.rules import RuleSet, fit_rule_set
from robustkm.analysis.run import Run
from robustkm.data.table import Table
from robustkm.errors import InputError
from robustkm.io.writers import to_csv, to_xlsx
from robustkm.persistence import AppliedModel
from robustkm.profiling.roles import get_column_format, keeps_raw_text
from robustkm.views.export.corrected_cells import build_text_cells
from robustkm.views.export.row_results import RowResults, build_row_results
from robustkm.views.export.rule_code import FORMULA_INSTRUCTIONS, build_excel_formula, build_sql_expression
from robustkm.views.export.statistic_cells import build_centre_cells, build_summary_cells
from robustkm.views.export.tables import build_table_and_results
from robustkm.views.rule_text import EMPTY_CELLS_NOTE, describe_cluster_rule, describe_rule_accuracy, format_rules_text


def has_regional_format(table: Table) -> bool:
    """Return whether the source file of `table` has semicolon delimiters or decimal commas."""
    return table.layout.separator == ";" or table.layout.decimal == ","


def serialise_labelled_table(
    row_results: RowResults, is_workbook: bool, regional: bool, original_rows: bool = False
) -> bytes:
    """Return the labelled table as an XLSX file if `is_workbook`, and otherwise as CSV."""
    if is_workbook:
        return serialise_labelled_xlsx(row_results, original_rows)
    return serialise_labelled_csv(row_results, regional, original_rows)


def serialise_labelled_csv(row_results: RowResults, regional: bool = True, original_rows: bool = False) -> bytes:
    """Return the labelled table as CSV; with `regional`, in the source file's CSV dialect."""
    table, result_columns = build_table_and_results(row_results, original_rows)
    layout = table.layout
    if regional and layout.decimal == ",":  # some columns may have used decimal points anyway
        decimal_point_columns = table.frame.select_dtypes("float").columns.difference(
            list(layout.decimal_comma_columns)
        )
        layout = replace(
            layout, resolved_decimals=(*((name, ".") for name in decimal_point_columns), *layout.resolved_decimals)
        )
    return to_csv(pd.concat([build_text_cells(table), result_columns], axis=1), layout, regional=regional)


def serialise_labelled_xlsx(row_results: RowResults, original_rows: bool = False) -> bytes:
    """Return a workbook with the labelled rows, the centres and, for a run, summary and rules."""
    table, result_columns = build_table_and_results(row_results, original_rows)
    sheets = {
        "Rows": pd.concat([build_row_cells(table), result_columns], axis=1),
        "Centres": build_centre_cells(row_results, is_workbook=True),
    }
    if row_results.run:
        sheets["Groups"] = build_summary_cells(row_results.run, is_workbook=True)
        if rules := fit_rule_set(row_results.run):
            sheets["Rules"] = _build_rule_cells(
                row_results.run, rules, include_formula=not (original_rows and row_results.table.aggregation)
            )
    numeric_columns = table.frame.select_dtypes("number")
    return to_xlsx(sheets, {name: get_column_format(table, name).excel_format for name in numeric_columns})


def serialise_centres(row_results: RowResults, is_workbook: bool, regional: bool) -> bytes:
    """Return the centres table as an XLSX or CSV file."""
    cells = build_centre_cells(row_results, is_workbook)
    return to_xlsx({"Centres": cells}) if is_workbook else serialise_statistics_csv(cells, row_results.table, regional)


def serialise_summary(run: Run, is_workbook: bool, regional: bool) -> bytes:
    """Return the cluster summary table as an XLSX or CSV file."""
    cells = build_summary_cells(run, is_workbook)
    return to_xlsx({"Groups": cells}) if is_workbook else serialise_statistics_csv(cells, run.table, regional)


def serialise_rules(run: Run, is_sql: bool) -> bytes:
    """Return the rules as SQL, or as text with an Excel formula.

    Raise `InputError` if `run` has no rules.
    """
    if not (rules := fit_rule_set(run)):
        raise InputError(describe_rule_accuracy(None))
    if is_sql:
        return build_sql_expression(run, rules).encode()
    return f"{format_rules_text(run, rules)}\n{FORMULA_INSTRUCTIONS}\n{build_excel_formula(run, rules)}\n".encode()


def _build_rule_cells(run: Run, rules: RuleSet, include_formula: bool) -> pd.DataFrame:
    """Return the Rules sheet. The formula is valid only for a sheet of the clustered rows."""
    rows = [
        (run.format_cluster_title(cluster), describe_cluster_rule(run, rules, cluster)) for cluster in range(run.fit.k)
    ]
    rows += [("How good they are", describe_rule_accuracy(rules)), ("Empty cells", EMPTY_CELLS_NOTE)]
    if include_formula:
        rows += [("Excel formula", build_excel_formula(run, rules)), ("To use it", FORMULA_INSTRUCTIONS)]
    rows.append(("SQL", build_sql_expression(run, rules)))
    return pd.DataFrame(rows, columns=["Group", "Rule"])


def serialise_statistics_csv(statistics: pd.DataFrame, table: Table, regional: bool) -> bytes:
    """Return `statistics` as CSV; with `regional`, in the CSV dialect of `table`."""
    return to_csv(statistics, replace(table.layout, resolved_decimals=(), decimal_comma_columns=()), regional=regional)


def build_workbook_cells(table: Table) -> pd.DataFrame:
    """Return the cells for `to_xlsx`: numbers and durations as values, and text unchanged."""
    cells = table.cells()
    for name, values in table.frame.select_dtypes("number").items():
        if get_column_format(table, name).kind == "duration":
            cells[name] = pd.to_timedelta(values, unit="s")
        elif not keeps_raw_text(table, name):
            cells[name] = values
    return cells


def build_row_cells(table: Table) -> pd.DataFrame:
    """Return the workbook cells of `table`: numbers, but tokens such as "n/a" as source text."""
    cells, source_cells = build_workbook_cells(table), table.cells()
    for name in table.frame.select_dtypes("number"):
        missing_token_mask = cells[name].isna() & source_cells[name].notna()
        if missing_token_mask.any():
            cells[name] = cells[name].astype(object).mask(missing_token_mask, source_cells[name].astype(object))
    return cells


def save_table(
    result: Run | AppliedModel, path: str | os.PathLike[str], original_rows: bool = False, regional: bool = True
) -> None:
    """Write the labelled table to `path`, as the CLI does: XLSX if it ends in .xlsx, else CSV.

    With `regional`, a CSV file has semicolons and decimal commas if the source file had them.
    """
    path = Path(path)
    if (suffix := path.suffix.lower()) in (".xls", ".xlsm", ".xlsb", ".ods", ".parquet"):
        raise InputError(f"robustkm does not write {suffix} files. Use .csv or .xlsx.")
    path.write_bytes(serialise_labelled_table(build_row_results(result), suffix == ".xlsx", regional, original_rows))
