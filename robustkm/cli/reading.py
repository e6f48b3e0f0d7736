"""Reading of a command's input table, with the reader's questions expressed as flags."""

from argparse import Namespace
from dataclasses import replace

from robustkm.data.table import Question, ReadQuestion, Table
from robustkm.errors import InputError
from robustkm.io.corrections_file import read_corrections
from robustkm.io.reader import read_source_bytes
from robustkm.persistence import SavedModel, read_table_for_model
from robustkm.preprocessing.load import read_table
from robustkm.settings import ReadOptions, Settings
from robustkm.settings.declarations import collect_declarations, replace_by_path
from robustkm.utils.terminal import print_progress, print_warnings
from robustkm.views.export.reproduce import format_setting_arguments, join_shell_arguments


def read_input_table(arguments: Namespace, model_or_settings: SavedModel | Settings) -> tuple[Table, ReadOptions]:
    """Return the table and the options used to read it. Flags override `model_or_settings`.

    With `--corrections`, the file's bytes are stored in `arguments.file_data`, because a pipe can be read only once.
    """
    if arguments.cleaned and not arguments.corrections:
        raise InputError(
            "--cleaned writes the file with its corrections. Add --corrections LIST, as --suspects writes."
        )
    base_settings = model_or_settings if isinstance(model_or_settings, Settings) else Settings()
    options = replace_by_path(base_settings, arguments.setting_values).reading
    print_progress("Reading the file")
    source, name, corrections = arguments.file, arguments.file.name, None
    if arguments.corrections:
        corrections = read_corrections(arguments.corrections)
        source = arguments.file_data = read_source_bytes(source)
    try:
        if isinstance(model_or_settings, SavedModel):
            table, options = read_table_for_model(model_or_settings, source, options, name)
            if corrections:
                corrected_table = read_table(source, table.given_options, name=name, corrections=corrections)
                table = replace(corrected_table, questions=table.questions)
        else:
            table = read_table(source, options, name=name, corrections=corrections or ())
    except ReadQuestion as error:
        raise InputError(format_question(error.question, options)) from error
    print_warnings(*(format_question(question, options) for question in table.questions))
    return table, options


def format_changed_flags(before: ReadOptions, after: ReadOptions) -> str:
    """Return the flags that change the read options `before` into `after`."""
    argv: list[str] = []
    for path, declaration in collect_declarations(Settings).items():
        name = path.removeprefix("reading.")
        if name != path and (value := getattr(after, name)) != getattr(before, name):
            argv += format_setting_arguments(declaration, value) or []
    return join_shell_arguments(argv) or "(as now)"


def format_question(question: Question, options: ReadOptions) -> str:
    """Return the text of `question`, followed by each choice beside the flags that select it."""
    flags = [format_changed_flags(options, question.answer(options, choice)) for choice in question.choices]
    width = min(max(map(len, flags), default=0), 40)
    pairs = zip(flags, question.choices, strict=True)
    return "\n".join([question.text, *(f"  {choice_flags:<{width}}  {choice.label}" for choice_flags, choice in pairs)])
