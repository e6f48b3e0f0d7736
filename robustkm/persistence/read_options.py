"""Reading of a file for a saved model, whose training file may have had another format."""

import hashlib
import io
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from robustkm.data.column_matching import match_column_names, rename_matched_columns, require_matchable_columns
from robustkm.data.table import ReadQuestion, Table
from robustkm.errors import InputError
from robustkm.io.number_abbreviations import has_abbreviated_number
from robustkm.io.reader import FileSource
from robustkm.persistence.schema import SavedModel, TrainingFile
from robustkm.preprocessing.load import read_table
from robustkm.settings import ReadOptions
from robustkm.settings.declarations import find_non_default_values, reset_file_specific_settings
from robustkm.settings.reading import ColumnKind
from robustkm.transforms.aggregation import apply_aggregation, get_aggregation_columns
from robustkm.transforms.aggregation.rfm import ORDERS_COLUMN, RECENCY_COLUMN, SPEND_COLUMN

_FILE_FORMAT_OPTIONS = ("separator", "decimal", "encoding", "header_row", "sheet", "unnamed_column")
_AGGREGATION_OPTIONS = ("per", "spread", "turn", "spend")
_AGGREGATE_PREFIX_PATTERN = r"^(Total|Mean|Commonest|Number of different|Days (since|from first to) last) "


def has_model_columns(model: SavedModel, table: Table) -> bool:
    """Return whether `table` has every column that `model` needs."""
    return all(column.name in table.frame.columns for column in model.columns)


def get_required_file_columns(model: SavedModel) -> list[str]:
    """Return the columns that a file must have, as they are named in the training file."""
    reading, names = model.settings.reading, [column.name for column in model.columns]
    if reading.per:
        aggregate_names = set(names) - ({RECENCY_COLUMN, ORDERS_COLUMN, SPEND_COLUMN} if reading.spend else set())
        names = [
            name
            for name, summary_kind in reading.summaries.items()
            if any(_is_aggregate_of(aggregate_name, name) for aggregate_name in aggregate_names)
            or (reading.spread and summary_kind in ("amount", "mean", "category"))
        ]
    split_columns = [name for name, kind in reading.read_as.items() if kind in ("choices", "position")]
    derived_prefixes = {name: (f"{name}: ", f"{name} latitude", f"{name} longitude") for name in split_columns}
    source_columns = (
        next((source_name for source_name in split_columns if name.startswith(derived_prefixes[source_name])), name)
        for name in names
    )
    return list(dict.fromkeys((*get_aggregation_columns(reading), *source_columns)))


def _is_aggregate_of(aggregate_name: str, name: str) -> bool:
    columns = re.sub(_AGGREGATE_PREFIX_PATTERN, "", aggregate_name).split(" × ")
    return name == aggregate_name or name in columns or (aggregate_name, name.lower()) == ("Sum of total", "total")


def adapt_table_to_model(model: SavedModel, table: Table) -> Table:
    """Rename and aggregate a `table` that was read without `model`, to match its training file."""
    if model.cell_check and not table.aggregation:
        table = _rename_to_model_names(table, (*model.cell_check.names, *get_required_file_columns(model)))
    if has_model_columns(model, table):
        return table
    reading, required_columns = model.settings.reading, get_required_file_columns(model)
    source_table = _rename_to_model_names(table.unaggregated, required_columns)
    require_matchable_columns(source_table, required_columns, "The model needs every column that it was made with.")
    if not reading.per:
        return table if table.aggregation else source_table
    options = replace(reading, headings=source_table.options.headings, period=source_table.options.period)
    return apply_aggregation(source_table.with_given_options(options))


def _rename_to_model_names(table: Table, names: Iterable[str]) -> Table:
    if not (matches := match_column_names(list(table.frame), {name: name for name in names})):
        return table
    return rename_matched_columns(table, matches).with_inferred_options(headings=table.options.headings | matches)


def read_table_for_model(
    model: SavedModel, source: FileSource, user_options: ReadOptions, name: str | None = None
) -> tuple[Table, ReadOptions]:
    """Read `source` for `model`, and return the table and the options that were used.

    `user_options` always take precedence. Options for interpreting cells and reshaping the table come from the model.
    Its delimiter, decimal separator and other format options are used only if the file is ambiguous, and its line
    numbers only for the training file itself.
    """
    user_options = replace(user_options, read_as=_find_number_like_categories(model) | user_options.read_as)
    if model.own_file and _is_training_file(model.own_file, source):
        options = _merge_read_options(model.own_file.reading, user_options)
        return _drop_aggregation_questions(read_table(source, options, name=name)), options
    saved_options = _merge_read_options(model.settings.reading, user_options)
    names = (
        *get_required_file_columns(model),
        *(model.cell_check.names if model.cell_check else ()),
        *saved_options.summaries,
        *saved_options.read_as,
        *saved_options.text_columns,
    )
    saved_options = replace(saved_options, headings={name: name for name in names} | saved_options.headings)
    table, options = _read_with_format_fallback(model, source, saved_options, user_options, name)
    return table, replace(options, headings=table.options.headings)


def read_earlier_table(model: SavedModel, source: FileSource, user_options: ReadOptions, name: str) -> Table:
    """Read a file to compare with one that was read with `user_options`.

    Its format may differ, so the format options in `user_options` are used only as a fallback.
    """
    user_options, default_options = reset_file_specific_settings(user_options), ReadOptions()
    format_free_options = replace(
        user_options, **{option: getattr(default_options, option) for option in (*_FILE_FORMAT_OPTIONS, "headings")}
    )
    if format_free_options != user_options:
        with suppress(InputError):
            table, _ = read_table_for_model(model, source, format_free_options, name)
            if has_model_columns(model, table) and not table.questions:
                return table
    return read_table_for_model(model, source, user_options, name)[0]


def _read_with_format_fallback(
    model: SavedModel, source: FileSource, saved_options: ReadOptions, user_options: ReadOptions, name: str | None
) -> tuple[Table, ReadOptions]:
    """Read `source` with format detection, and retry with the model's format where necessary."""
    detecting_options = replace(
        saved_options, **{option: getattr(user_options, option) for option in _FILE_FORMAT_OPTIONS}
    )

    def retry_with_saved_options(option_names: tuple[str, ...]) -> tuple[Table, ReadOptions] | None:
        """Read the file with the model's values of `option_names`.

        Return None if that changes no option, fails, or does not give the model's columns.
        """
        retry_options = replace(
            detecting_options, **{option: getattr(saved_options, option) for option in option_names}
        )
        with suppress(InputError):
            if retry_options != detecting_options and has_model_columns(
                model, table := read_table(source, retry_options, name=name)
            ):
                note = "Read with the options that the model's own file needed."
                return _drop_aggregation_questions(replace(table, notes=(*table.notes, note))), retry_options
        return None

    try:
        table = _drop_aggregation_questions(read_table(source, detecting_options, name=name))
    except InputError as error:
        ambiguous_options = (error.question.option,) if isinstance(error, ReadQuestion) else ()
        retry_result = retry_with_saved_options(ambiguous_options) or retry_with_saved_options(_FILE_FORMAT_OPTIONS)
        if retry_result:
            return retry_result
        raise
    if not has_model_columns(model, table) or saved_options.sheet in set(table.layout.sheets) - {table.layout.sheet}:
        return (
            retry_with_saved_options(("sheet",))
            or retry_with_saved_options(_FILE_FORMAT_OPTIONS)
            or (table, detecting_options)
        )
    unresolved_options = tuple(question.option for question in table.questions)
    if not table.layout.detected_decimal and saved_options.decimal not in (None, table.layout.decimal):
        unresolved_options += ("decimal",)
    if retry_result := retry_with_saved_options(unresolved_options):
        retry_table = retry_result[0]
        if len(retry_table.questions) < len(table.questions) or not retry_table.frame.equals(table.frame):
            return retry_result
    return table, detecting_options


def _find_number_like_categories(model: SavedModel) -> dict[str, ColumnKind]:
    """Return the column types that keep categories such as 10K and 1M as text.

    In another file they could be parsed as abbreviated numbers.
    """
    return {
        column.name: "text"
        for column in model.to_feature_columns()
        if column.name not in model.settings.reading.read_as and has_abbreviated_number(column.categories or ())
    }


def _merge_read_options(saved_options: ReadOptions, user_options: ReadOptions) -> ReadOptions:
    """Return `saved_options` overridden by the non-default `user_options`.

    Missing-value sentinels and per-column options are added to the saved ones.
    """
    overrides = {setting.path: value for setting, value in find_non_default_values(user_options).items()}
    overrides |= {
        name: getattr(saved_options, name) | value for name, value in overrides.items() if isinstance(value, dict)
    }
    if user_options.spend is not None:  # a different spend column may need to be counted differently
        overrides["once_per_order"] = user_options.once_per_order
    overrides["missing_codes"] = tuple(dict.fromkeys((*saved_options.missing_codes, *user_options.missing_codes)))
    return replace(saved_options, **overrides)


def _drop_aggregation_questions(table: Table) -> Table:
    """Remove the questions about aggregation, which the model has already determined."""
    return replace(
        table, questions=tuple(question for question in table.questions if question.option not in _AGGREGATION_OPTIONS)
    )


def _is_training_file(training_file: TrainingFile, source: FileSource) -> bool:
    if not isinstance(source, bytes) and not Path(source).is_file():
        return False
    with suppress(OSError):  # `read_table` reports the error
        with io.BytesIO(source) if isinstance(source, bytes) else Path(source).open("rb") as file:
            digest = hashlib.file_digest(file, "sha256")
        digest.update(training_file.salt.encode(errors="replace"))
        return digest.hexdigest() == training_file.sha256
    return False
