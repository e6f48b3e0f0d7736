"""The labelled tables that both `cluster` and `apply` write."""

from argparse import Namespace
from pathlib import Path

from robustkm.cli.files import is_workbook_path
from robustkm.data.table import Table
from robustkm.errors import InputError
from robustkm.utils.terminal import print_progress
from robustkm.views.export.files import serialise_labelled_table
from robustkm.views.export.row_results import RowResults

TABLE_ARGUMENTS = "output", "original_rows", "suspects", "cleaned"  # the outputs that both commands have


def check_original_rows_flag(arguments: Namespace, table: Table) -> None:
    """Raise `InputError` if `--original-rows` is given but `table` was not aggregated."""
    if arguments.original_rows and not table.aggregation:
        raise InputError(
            "--original-rows is for rows that were gathered by --per or --spread. "
            "Here the file's own rows are grouped, and -o writes them."
        )


def build_labelled_table_files(arguments: Namespace, row_results: RowResults) -> dict[Path, bytes]:
    """Return the contents of the files requested by `-o` and `--original-rows`, keyed by path."""
    contents = {}
    for path, original_rows in ((arguments.output, False), (arguments.original_rows, True)):
        if path:
            as_workbook = is_workbook_path(path)
            print_progress("Making the workbook (CSV is much quicker)" if as_workbook else "Making the CSV")
            contents[path] = serialise_labelled_table(row_results, as_workbook, arguments.regional, original_rows)
    return contents
