"""`robustkm apply`: label a table with a saved model."""

import re
from argparse import Namespace
from pathlib import Path

from robustkm.cli.cleaning import build_cleaning_files, format_suspect_lines
from robustkm.cli.files import check_output_paths, is_workbook_path, write_files_atomically
from robustkm.cli.reading import format_changed_flags, format_question, read_input_table
from robustkm.cli.summary import (
    describe_written_files,
    format_cluster_lines,
    format_transaction_lines,
    format_transition_lines,
)
from robustkm.cli.tables import TABLE_ARGUMENTS, build_labelled_table_files, check_original_rows_flag
from robustkm.data.column_matching import MissingColumnsError
from robustkm.data.table import ReadQuestion
from robustkm.errors import InputError
from robustkm.persistence import AppliedModel, SavedModel, apply_model, load_model
from robustkm.persistence.transitions import Transitions, compare_with_earlier_file, compare_with_earlier_period
from robustkm.settings import ReadOptions, Settings
from robustkm.settings.declarations import replace_by_path
from robustkm.transforms.aggregation.dates import Period
from robustkm.utils.terminal import print_lines, print_progress, print_warnings
from robustkm.views.export.reproduce import join_shell_arguments
from robustkm.views.export.row_results import build_row_results
from robustkm.views.export.tables import describe_result_columns
from robustkm.views.export.transitions import serialise_changed_rows, serialise_period_summary
from robustkm.views.report.period import render_period_report

_OUTPUT_ARGUMENTS = *TABLE_ARGUMENTS, "summary", "report", "movers"
_PREVIOUS_PERIOD = "previous"


def run_apply_command(arguments: Namespace) -> None:
    """Label `arguments.file`, compare it with `--since` if given, and write the outputs."""
    since = arguments.since
    if not since and (arguments.movers or arguments.id):
        raise InputError("--movers and --id are for a comparison. Add --since OLD.")
    old_file = Path(since) if since and not _is_period(since) else None
    inputs = [arguments.file, arguments.model, old_file, arguments.corrections]
    check_output_paths([getattr(arguments, name) for name in _OUTPUT_ARGUMENTS], inputs)
    previous_period = Period.from_text(since) if since and not old_file and since != _PREVIOUS_PERIOD else None
    if previous_period:
        arguments.setting_values = {"reading.period": str(previous_period.shift_by(1))} | arguments.setting_values
    read_options = replace_by_path(Settings(), arguments.setting_values).reading
    applied, transitions = _read_and_predict(arguments, load_model(arguments.model), read_options), None
    if since:
        print_progress("Labelling the earlier rows")
    if old_file:
        transitions = compare_with_earlier_file(applied, old_file, read_options, old_file.name, arguments.id)
        print_warnings(*(f"{old_file.name}: {question.text}" for question in transitions.earlier.table.questions))
    elif since:
        transitions = compare_with_earlier_period(applied, previous_period)
    row_results, table = build_row_results(applied, transitions), applied.table
    contents = build_labelled_table_files(arguments, row_results) | _build_output_files(arguments, applied, transitions)
    contents |= build_cleaning_files(arguments, applied)
    write_files_atomically(contents)
    if warnings := (transitions or applied).warnings:
        refit_lines = [_format_refit_hint(arguments, applied, read_options)] if applied.needs_refit else []
        print_lines(*warnings, *refit_lines, "")
    print_lines(table.summary, *table.notes, *format_transaction_lines(table))
    print_lines(*format_cluster_lines(row_results, "Saved model"), applied.account)
    print_lines(
        *format_suspect_lines(arguments, applied), *applied.features.notes, *describe_result_columns(row_results)
    )
    print_lines(*(format_transition_lines(transitions) if transitions else ()), describe_written_files(contents))


def _is_period(since: str) -> bool:
    """Return whether `since` names a period and not a file."""
    matches_pattern = since == _PREVIOUS_PERIOD or re.fullmatch(r"\d{4}[-.\dQqto ]*", since)
    return bool(matches_pattern) and not Path(since).is_file()


def _read_and_predict(arguments: Namespace, model: SavedModel, read_options: ReadOptions) -> AppliedModel:
    try:
        table, _ = read_input_table(arguments, model)
        check_original_rows_flag(arguments, table)
        print_progress("Labelling the rows")
        return apply_model(model, table)
    except ReadQuestion as error:
        raise InputError(format_question(error.question, read_options)) from error
    except MissingColumnsError as error:
        flag = f'--match "{error.missing[0]}=HEADING"'
        raise InputError(f"{error} If the file has it under another name, add {flag}.") from error


def _build_output_files(
    arguments: Namespace, applied: AppliedModel, transitions: Transitions | None
) -> dict[Path, bytes]:
    contents = {}
    if path := arguments.summary:
        contents[path] = serialise_period_summary(applied, transitions, is_workbook_path(path), arguments.regional)
    if transitions and (path := arguments.movers):
        contents[path] = serialise_changed_rows(transitions, is_workbook_path(path), arguments.regional)
    if arguments.report:
        print_progress("Making the report")
        contents[arguments.report] = render_period_report(applied, transitions).encode()
    return contents


def _format_refit_hint(arguments: Namespace, applied: AppliedModel, read_options: ReadOptions) -> str:
    """Return a message with the command that refits the model on the rows that were labelled."""
    argv = ["robustkm", "cluster", str(arguments.file), "--settings", str(arguments.model)]
    reading = replace_by_path(read_options, {"period": applied.table.options.period})
    flags = f" {format_changed_flags(ReadOptions(), reading)}" if reading != ReadOptions() else ""
    return f"To refit the groups and keep their names, run: {join_shell_arguments(argv)}{flags}"
