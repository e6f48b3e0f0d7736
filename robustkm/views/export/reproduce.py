"""Generation of the Python script and the shell command that reproduce a run.

User-supplied text appears in both only as quoted values.
"""

import re
import shlex
from dataclasses import MISSING, dataclass, fields, is_dataclass, replace
from typing import Any

from robustkm.io.delimited import SEPARATOR_NAMES
from robustkm.settings import Preparation, ReadOptions, Settings, flags
from robustkm.settings.declarations import SettingDeclaration, collect_declarations, find_non_default_values
from robustkm.utils.text import format_count
from robustkm.views.export.cleaning import get_text_extension

_MAX_LINE_LENGTH = 88
_ALWAYS_EMITTED_SETTINGS = ("k", "seed")


@dataclass(frozen=True)
class ExportFileNames:
    """The name of the data file and the names of the files derived from it."""

    data: str

    def build_name(self, label: str, extension: str) -> str:
        """Return "<stem>-<label>.<extension>", with the sanitised stem of the data file."""
        stem = re.sub(r"\W+", "-", re.sub(r"\.\w{1,5}$", "", self.data)).strip("-")[:50]
        return f"{stem or 'table'}-{label}.{extension}"

    @property
    def settings(self) -> str:
        return self.build_name("settings", "json")

    @property
    def corrections(self) -> str:
        return self.build_name("corrections", "csv")

    @property
    def cleaned(self) -> str:
        is_workbook = self.data.lower().endswith((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"))
        return self.build_name("cleaned", "xlsx" if is_workbook else get_text_extension(self.data))


def build_python_script(
    settings: Settings, file_names: ExportFileNames, regional: bool = True, *, has_corrections: bool = False
) -> str:
    """Return a Python script that reproduces the run and saves its labelled table."""
    classes: set[type] = set()
    literal = _format_python_literal(_normalise_settings(settings), classes)
    imports = {"robustkm": ["centres_table", "labelled_table", "read_table", "run_on", "save_table"]}
    corrections_argument = ""
    if has_corrections:
        imports["robustkm"].append("read_corrections")
        corrections_argument = f", corrections=read_corrections({file_names.corrections!r})"
    regional_argument = "" if regional else ", regional=False"
    save_statements = [f"save_table(run, {file_names.build_name('clustered', 'csv')!r}{regional_argument})"]
    if _has_aggregation(settings):
        path = file_names.build_name("original-rows", "csv")
        save_statements.append(f"save_table(run, {path!r}, original_rows=True{regional_argument})")
    for cls in classes:
        module_name = "robustkm" if cls in (Settings, ReadOptions, Preparation) else cls.__module__
        imports.setdefault(module_name, []).append(cls.__name__)
    lines = [
        *(
            f"from {module_name} import {', '.join(sorted(imported_names))}"
            for module_name, imported_names in imports.items()
        ),
        "",
        f"settings = {literal}",
        f"table = read_table({file_names.data!r}, settings.reading{corrections_argument})",
        "run = run_on(table, settings)",
        *save_statements,
        "",
        "result = labelled_table(run)  # a pandas DataFrame",
        *(["rows = labelled_table(run, original_rows=True)"] if _has_aggregation(settings) else []),
        "print(run.account)",
        "print(centres_table(run))",
    ]
    return "\n".join(lines)


def build_cli_command(
    settings: Settings,
    file_names: ExportFileNames,
    regional: bool = True,
    program: str = "robustkm",
    *,
    has_corrections: bool = False,
) -> str:
    """Return the shell command, with a flag per setting or else with the settings file."""
    data_path = f"./{file_names.data}" if file_names.data.startswith("-") else file_names.data
    setting_arguments = _build_setting_arguments(settings) or ["--settings", file_names.settings]
    output_arguments = ["-o", file_names.build_name("clustered", "csv"), *([] if regional else ["--no-regional"])]
    if _has_aggregation(settings):
        output_arguments += ["--original-rows", file_names.build_name("original-rows", "csv")]
    if has_corrections:
        output_arguments += ["--corrections", file_names.corrections, "--cleaned", file_names.cleaned]
    return join_shell_arguments([program, "cluster", data_path, *setting_arguments, *output_arguments])


def _has_aggregation(settings: Settings) -> bool:
    return bool(settings.reading.per or settings.reading.spread)


def needs_settings_file(settings: Settings) -> bool:
    """Return whether `settings` has a value that no command-line flag can express."""
    return _build_setting_arguments(settings) is None


def describe_row_overrides(settings: Settings) -> list[str]:
    """Return a warning if `settings` keeps or excludes rows, which ties it to one file."""
    if not (override_count := len(settings.keep_rows) + len(settings.exclude_rows)):
        return []
    return [
        f"The settings keep or exclude {format_count(override_count, 'row')} by position, so they suit only the "
        "file that they were made for."
    ]


def join_shell_arguments(arguments: list[str]) -> str:
    """Quote `arguments` and join them into a command line."""
    return " ".join(map(_quote_shell_argument, arguments))


def _quote_shell_argument(argument: str) -> str:
    """Quote `argument`, with double quotes where they suffice, because those work on Windows."""
    if re.fullmatch(r"[\w./=+:-]+", argument):
        return argument
    return f'"{argument}"' if re.fullmatch(r"[\w./=+:,;()|&'#?*<> -]*", argument) else shlex.quote(argument)


def format_setting_arguments(setting: SettingDeclaration, value: Any) -> list[str] | None:
    """Return the arguments that set `setting` to `value`, or None if its flags cannot."""
    aliases = SEPARATOR_NAMES if setting.path == "reading.separator" else {}
    return flags.format_flag_arguments(setting, aliases.get(value, value) if aliases else value)


def _build_setting_arguments(settings: Settings) -> list[str] | None:
    """Return the flags for `settings`, or None if a setting, such as a cluster name, has none."""
    settings = _normalise_settings(settings)
    emitted_paths = {*_ALWAYS_EMITTED_SETTINGS, *(setting.path for setting in find_non_default_values(settings))}
    if settings.algorithm_options:
        emitted_paths.add("algorithm")
    arguments: list[str] = []
    for path, setting in collect_declarations(type(settings)).items():
        if path in emitted_paths:
            if (setting_arguments := format_setting_arguments(setting, setting.get_value(settings))) is None:
                return None
            arguments += setting_arguments
    return arguments


def _normalise_settings(settings: Settings) -> Settings:
    """Return `settings` with built-in Python values only, dropping all-empty `group_names`."""
    normalised = settings.from_json(settings.to_json())
    return normalised if any(normalised.group_names) else replace(normalised, group_names=())


def _format_python_literal(value: Any, classes: set[type], indent: str = "") -> str:
    """Return Python source for `value`, omitting dataclass fields that have their defaults.

    Each dataclass type that the source refers to is added to `classes`.
    """
    if not is_dataclass(type(value)):
        return repr(value)
    classes.add(type(value))
    inner_indent, class_name = f"{indent}    ", type(value).__name__
    defaults = {
        field.name: field.default if field.default_factory is MISSING else field.default_factory()
        for field in fields(value)
    }
    parts = [
        f"{name}={_format_python_literal(field_value, classes, inner_indent)}"
        for name, field_value in vars(value).items()
        if name in _ALWAYS_EMITTED_SETTINGS or field_value != defaults[name]
    ]
    if len(line := f"{class_name}({', '.join(parts)})") < _MAX_LINE_LENGTH - len("preparation=") - len(inner_indent):
        return line
    return f"{class_name}(\n{''.join(f'{inner_indent}{part},\n' for part in parts)}{indent})"
