"""`robustkm cluster`: fit a table and write the requested outputs."""

from argparse import Namespace
from dataclasses import replace
from functools import partial

from robustkm import persistence
from robustkm.analysis.run import Run, run_baseline, run_on
from robustkm.analysis.validation import validate_run
from robustkm.cli.cleaning import build_cleaning_files, format_suspect_lines
from robustkm.cli.files import check_output_paths, is_workbook_path, write_files_atomically
from robustkm.cli.flag_resolution import (
    check_method_keys,
    collect_settings_notes,
    expand_categorical_all,
    merge_method_options,
)
from robustkm.cli.reading import read_input_table
from robustkm.cli.summary import (
    describe_written_files,
    format_advice_lines,
    format_cluster_lines,
    format_outcome_lines,
    format_sentinel_lines,
    format_transaction_lines,
    format_verdict_lines,
)
from robustkm.cli.tables import TABLE_ARGUMENTS, build_labelled_table_files, check_original_rows_flag
from robustkm.notes import append_flag_hint
from robustkm.persistence import SavedModel
from robustkm.preprocessing.build_features import build_features
from robustkm.settings import Settings
from robustkm.settings.declarations import replace_by_path
from robustkm.utils.terminal import print_lines, print_progress
from robustkm.views.export import files
from robustkm.views.export.row_results import build_row_results
from robustkm.views.export.tables import describe_result_columns
from robustkm.views.report import render_report
from robustkm.views.slides import serialise_slides

_OUTPUT_ARGUMENTS = *TABLE_ARGUMENTS, "summary", "centres", "rules", "save_model", "report", "slides"


def run_cluster_command(arguments: Namespace) -> None:
    """Cluster `arguments.file`, write the outputs and print a summary."""
    check_method_keys(arguments)
    inputs = [arguments.file, arguments.settings, arguments.corrections]
    check_output_paths([getattr(arguments, name) for name in _OUTPUT_ARGUMENTS], inputs)
    result = _read_and_fit(arguments)
    print_progress("Labelling the rows")
    row_results, contents = build_row_results(result), {}
    notes = [
        *map(append_flag_hint, result.notes),
        *collect_settings_notes(arguments, result),
        *describe_result_columns(row_results),
    ]
    if arguments.save_model:
        print_progress("Making the model")
        model = persistence.build_model(result)
        contents[arguments.save_model] = persistence.serialise_model(model)
        notes += persistence.describe_model_differences(result, model)
    contents |= build_labelled_table_files(arguments, row_results) | build_cleaning_files(arguments, result)
    print_progress("Describing the groups")
    if path := arguments.summary:
        contents[path] = files.serialise_summary(result, is_workbook_path(path), arguments.regional)
    if path := arguments.centres:
        contents[path] = files.serialise_centres(row_results, is_workbook_path(path), arguments.regional)
    if path := arguments.rules:
        contents[path] = files.serialise_rules(result, is_sql=path.suffix.lower() == ".sql")
    if arguments.report:
        print_progress("Making the report")
        contents[arguments.report] = render_report(result, run_baseline(result)).encode()
    if arguments.slides:
        print_progress("Making the slides")
        contents[arguments.slides] = serialise_slides(result)
    print_progress("Checking the groups")
    cluster_lines = (
        *format_cluster_lines(row_results, result.algorithm.title),
        *format_verdict_lines(result, validate_run(result)),
    )
    write_files_atomically(contents)
    print_lines(result.table.summary, *result.table.notes, *format_transaction_lines(result.table))
    print_lines(
        *cluster_lines, *format_outcome_lines(result), result.account, *format_suspect_lines(arguments, result), *notes
    )
    print_lines(*format_advice_lines(result), *format_sentinel_lines(result), describe_written_files(contents))


def _read_and_fit(arguments: Namespace) -> Run:
    stored = persistence.load_model_or_settings(arguments.settings) if arguments.settings else Settings()
    table, reading = read_input_table(arguments, stored)
    check_original_rows_flag(arguments, table)
    if isinstance(stored, SavedModel):
        model, base_settings = stored, persistence.restore_model_settings(stored, list(table.frame.columns), reading)
    else:
        model, base_settings = None, replace(stored, reading=reading)
    settings = replace(replace_by_path(base_settings, arguments.setting_values), reading=reading)
    settings = expand_categorical_all(settings, table)
    print_progress("Preparing the columns")
    features = build_features(table, settings.preparation)
    settings = merge_method_options(arguments, base_settings, settings, features)
    fit = partial(run_on, table, progress=print_progress, features=features)
    if settings.compute_fit_key() == base_settings.compute_fit_key():
        return persistence.refit_from_model(model, settings, fit) if model else fit(settings)
    # Names are indexed by cluster number, and a different fit numbers its clusters differently.
    result = fit(replace(settings, group_names=(), previous=None))
    return persistence.copy_model_cluster_names(model, result) if model else result
