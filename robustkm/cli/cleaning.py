"""The flags for cleaning a file, which `cluster` and `apply` share."""

from argparse import Namespace
from pathlib import Path

from robustkm.analysis.run import Run
from robustkm.analysis.suspect_cells import find_suspect_cells
from robustkm.cli.files import is_workbook_path
from robustkm.persistence import AppliedModel
from robustkm.utils.terminal import print_progress
from robustkm.utils.text import format_count
from robustkm.views.export.cleaning import serialise_cleaned_cells, serialise_cleaned_file, serialise_suspects


def build_cleaning_files(arguments: Namespace, result: Run | AppliedModel) -> dict[Path, bytes]:
    """Return the contents of the files requested by `--suspects` and `--cleaned`, keyed by path."""
    contents, table = {}, result.table
    if path := arguments.suspects:
        suspects = find_suspect_cells(result)
        contents[path] = serialise_suspects(suspects, table, is_workbook_path(path), arguments.regional)
    if path := arguments.cleaned:
        print_progress("Making the cleaned file")
        if is_workbook_path(path) == (table.unaggregated.layout.sheet is not None):
            contents[path], _ = serialise_cleaned_file(table, arguments.file_data)
        else:
            contents[path] = serialise_cleaned_cells(table, arguments.file_data, is_workbook_path(path))
    return contents


def format_suspect_lines(arguments: Namespace, result: Run | AppliedModel) -> list[str]:
    """Return a line that counts the likely errors, if there are any or a list was requested."""
    if not (suspects := result.features.suspects):
        return (
            [f'The cells were not checked for errors, so "{arguments.suspects}" lists none.']
            if arguments.suspects
            else []
        )
    count = len(suspects.likely_errors.rows)
    if not count:
        return ["No cell is a likely error."] if arguments.suspects else []
    summary = f"{format_count(count, 'cell')} {'is a likely error' if count == 1 else 'are likely errors'}."
    if arguments.suspects:
        return [f'{summary} Check the correction column of "{arguments.suspects}", then pass it to --corrections.']
    return [f"{summary} Add --suspects FILE to list {'it' if count == 1 else 'them'}."]
