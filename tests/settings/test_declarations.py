"""A new setting needs only a field declaration. These settings exist only in this module."""

from argparse import ArgumentParser
from dataclasses import dataclass, replace
from typing import Literal

import pytest

from robustkm.cli.arguments import add_setting_flags
from robustkm.settings import Settings, flags
from robustkm.settings.declarations import (
    Flag,
    collect_declarations,
    declare_setting,
    replace_by_path,
    reset_file_specific_settings,
)
from robustkm.views.export.reproduce import (
    ExportFileNames,
    build_cli_command,
    build_python_script,
    format_setting_arguments,
)


@dataclass(frozen=True)
class NestedSettings:
    title: str | None = declare_setting(None, Flag("--title", "100% new"))
    lines: tuple[int, ...] = declare_setting((), Flag("--lines", ""), this_file_only=True)


@dataclass(frozen=True)
class ExtendedSettings(Settings):
    count: int | Literal["auto"] = declare_setting("auto", Flag("--count", ""))
    quick: bool = declare_setting(False, Flag("--quick", "", const=True))
    mode: Literal["a", "b"] | None = declare_setting("a", Flag("--mode", ""))
    names: tuple[str, ...] | None = declare_setting(None, Flag("--names", ""), Flag("--no-names", "", const=()))
    corner: tuple[float, float] = declare_setting((0.0, 0.0), Flag("--corner", ""))
    scales: tuple[tuple[str, ...], ...] = declare_setting((), Flag("--scales", ""))
    codes: tuple[tuple[str, tuple[int, ...]], ...] = declare_setting((), Flag("--codes", ""))
    labels: dict[str, str] = declare_setting({}, Flag("--label", ""))
    part: NestedSettings = NestedSettings()


def parse_setting_flags(argv):
    parser = ArgumentParser(exit_on_error=False, allow_abbrev=False)
    add_setting_flags(parser, list(collect_declarations(ExtendedSettings).values()))
    assert "100% new" in parser.format_help()
    return replace_by_path(ExtendedSettings(), parser.parse_args(argv).setting_values)


@pytest.mark.parametrize(
    ("path", "value", "argv"),
    [
        ("count", 4, ["--count", "4"]),
        ("count", "auto", ["--count", "auto"]),
        ("quick", True, ["--quick"]),
        ("mode", None, ["--mode", "none"]),
        ("names", ("a", "b, kg"), ["--names", 'a,"b, kg"']),
        ("names", (), ["--no-names"]),
        ("corner", (-1.5, -1.5), ["--corner=-1.5,-1.5"]),
        ("scales", (("lo", "hi"), ("no",)), ["--scales", "lo,hi", "--scales", "no"]),
        ("codes", (("q 1", (8, -9)),), ["--codes", "q 1=8,-9"]),
        ("labels", {"a": "x=1", "b": "2"}, ["--label", "a=x=1", "--label", "b=2"]),
        ("part.title", "none", ["--title", "none"]),
    ],
)
def test_field_round_trips_through_flag_json_and_snippet(path, value, argv):
    settings = replace_by_path(ExtendedSettings(), {path: value})
    assert format_setting_arguments(collect_declarations(ExtendedSettings)[path], value) == argv
    assert parse_setting_flags(argv) == settings
    assert ExtendedSettings.from_json(settings.to_json()) == settings
    literal = build_python_script(settings, ExportFileNames("a.csv")).split("settings = ")[1]
    assert (
        eval(literal.split("\ntable =")[0], {"ExtendedSettings": ExtendedSettings, "NestedSettings": NestedSettings})
        == settings
    )
    assert (argv[0] in build_cli_command(settings, ExportFileNames("a.csv"))) == (settings != ExtendedSettings())


@pytest.mark.parametrize("changes", [{"labels": {"a=b": "c"}}, {"names": ("two\nlines",)}])
def test_value_that_no_flag_can_express_requires_settings_file(changes):
    assert "--settings" in build_cli_command(replace(ExtendedSettings(), **changes), ExportFileNames("a.csv"))


@pytest.mark.parametrize(
    ("path", "text", "expected"),
    [
        ("count", "many", "a whole number or auto"),
        ("mode", "c", "a or b or none"),
        ("corner", "1", "2 values"),
        ("corner", "1,inf", "a number"),
        ("codes", "8,9", "NAME=VALUE"),
    ],
)
def test_parse_error_describes_expected_input(path, text, expected):
    declaration = collect_declarations(ExtendedSettings)[path]
    with pytest.raises(ValueError, match=expected):
        flags.parse_flag_value(declaration, declaration.flags[0], text)


def test_repeated_flag_extends_lists_and_replaces_other_values():
    argv = ["--names", "a,b", "--names", "b,c", "--corner", "1,2", "--corner", "3,4"]
    assert parse_setting_flags(argv) == ExtendedSettings(names=("a", "b", "c"), corner=(3, 4))


def test_file_specific_settings_are_reset():
    settings = ExtendedSettings(count=2, keep_rows=(1,), part=NestedSettings("t", (3,)))
    assert reset_file_specific_settings(settings) == ExtendedSettings(count=2, part=NestedSettings("t"))
