"""The argument parser: the subcommands and their flags."""

import re
from argparse import (
    Action,
    ArgumentError,
    ArgumentParser,
    BooleanOptionalAction,
    Namespace,
    RawDescriptionHelpFormatter,
)
from pathlib import Path
from typing import Any, NoReturn
lazy from importlib.metadata import distributions

from robustkm.settings import ReadOptions, Settings, flags
from robustkm.settings.declarations import SettingDeclaration, collect_declarations
from robustkm.utils.terminal import print_lines, print_warnings

COMMANDS = {  # Maps each name to its summary and usage.
    "cluster": ("group the rows of a table", "FILE -o OUT [options]"),
    "apply": ("label a table with a saved model", "MODEL FILE -o OUT [options]"),
    "methods": ("list the algorithms, outlier methods, starts and distances", ""),
    "lessons": ("write all the lessons and Fig. 2 as one HTML file", "-o lessons.html"),
    "assignment": ("make homework: a table and a worksheet each, and a key", "--students N -o FOLDER [--seed N]"),
}
_HELP_SECTIONS = {  # Section titles, keyed by the first component of a setting's path.
    "preparation": "columns",
    "": "method (robustkm methods lists each KEY and NAME)",
    "reading": "reading (by default, worked out from the file)",
}
_DESCRIPTION = """Outlier-robust K-Means.

With no command, robustkm starts the dashboard, for this machine only. --share opens it to your
network and prints the address; --public-url URL is for hosting behind a proxy. Streamlit's flags
pass through, such as --server.port 8600."""
_EXAMPLES = """examples:
  robustkm cluster sales.csv -o grouped.csv --report report.html --save-model model.json
  robustkm cluster purchases.csv --per Customer -k 4 --summary segments.xlsx
  robustkm cluster sales.csv --suspects suspects.csv
  robustkm cluster sales.csv --corrections suspects.csv --cleaned cleaned.csv
  robustkm apply model.json new-sales.csv -o labelled.xlsx
  robustkm apply model.json purchases.csv --since 2024-Q1 --report moved.html"""


class _ConciseErrorParser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        """Print `message` and exit, without the usage text, which is long enough to obscure it."""
        print_warnings(f"{self.prog}: {message}", f"See {self.prog} --help.")
        self.exit(2)


class _StoreSettingAction(Action):
    """An action that records a flag's value and name, keyed by the setting's path.

    Values are stored in `arguments.setting_values`, and names in `arguments.flags`.
    """

    def __call__(self, parser: Any, arguments: Namespace, text: Any, option_string: Any = None) -> None:
        declaration, flag = self.const
        try:
            value = flags.parse_flag_value(declaration, flag, text, arguments.setting_values.get(declaration.path))
        except ValueError as error:
            raise ArgumentError(self, f"{text!r} will not do. Give {error}") from error
        arguments.setting_values[declaration.path], arguments.flags[declaration.path] = value, flag.name


class _ShowVersionAction(Action):
    def __call__(self, parser: ArgumentParser, *args: Any, **kwargs: Any) -> None:
        versions = (distribution.version for distribution in distributions(name="robustkm"))
        print_lines(f"robustkm {next(versions, '(from a checkout that is not installed)')}")
        parser.exit()


def parse_arguments(argv: list[str]) -> Namespace:
    """Parse `argv`, or print an error and exit. The result's `command` is a key of `COMMANDS`."""
    parser = _ConciseErrorParser(
        prog="robustkm", description=_DESCRIPTION, epilog=_EXAMPLES, formatter_class=RawDescriptionHelpFormatter
    )
    parser.add_argument("--version", action=_ShowVersionAction, nargs=0, help="show the version")
    subparsers = parser.add_subparsers(dest="command", title="commands", metavar="[COMMAND]")
    commands = {}
    for name, (summary, usage) in COMMANDS.items():
        commands[name] = subparsers.add_parser(
            name,
            help=summary,
            description=f"{summary[0].upper()}{summary[1:]}.",
            prog=f"robustkm {name}",
            usage=f"%(prog)s {usage}",
            allow_abbrev=False,
        )
    _add_cluster_arguments(commands["cluster"])
    _add_apply_arguments(commands["apply"])
    _add_output_argument(commands["lessons"], "OUT.html", "it opens from disk or a course site", required=True)
    _add_assignment_arguments(commands["assignment"])
    arguments = parser.parse_args(_join_negative_values(argv))
    if not arguments.command:
        parser.error(f"choose a command: {', '.join(COMMANDS)}")
    return arguments


def add_setting_flags(parser: ArgumentParser, declarations: list[SettingDeclaration]) -> None:
    """Add the flags of `declarations` to `parser`, in their help sections."""
    parser.set_defaults(setting_values={}, flags={})
    groups = {section: parser.add_argument_group(title) for section, title in _HELP_SECTIONS.items()}
    for declaration in declarations:
        for flag in declaration.flags:
            groups.get(declaration.path.split(".")[0], groups[""]).add_argument(
                flag.name,
                action=_StoreSettingAction,
                const=(declaration, flag),
                nargs=None if flag.const is None else 0,
                metavar=flag.metavar or "|".join(flags.list_flag_choices(declaration)) or "VALUE",
                help=flags.format_flag_help(declaration, flag).replace("%", "%%"),
            )


def _add_cluster_arguments(parser: ArgumentParser) -> None:
    _add_file_arguments(parser)
    parser.add_argument("--summary", type=Path, metavar="FILE", help="the group table: CSV or XLSX")
    parser.add_argument("--centres", type=Path, metavar="FILE", help="the centres, as CSV or XLSX")
    parser.add_argument("--report", type=Path, metavar="R.html", help="a report that opens offline")
    parser.add_argument("--rules", type=Path, metavar="FILE", help="who belongs where: SQL if FILE.sql, else words")
    parser.add_argument("--slides", type=Path, metavar="FILE.pptx", help="a short PowerPoint deck")
    parser.add_argument("--save-model", type=Path, metavar="M.json", help="for robustkm apply")
    parser.add_argument("--settings", type=Path, metavar="S.json", help="or a saved model; flags override it")
    parser.add_argument("--threshold", type=flags.number, metavar="X", help="a lower one flags more outliers")
    add_setting_flags(parser, list(collect_declarations(Settings).values()))


def _add_apply_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", type=Path, metavar="MODEL", help="a saved model")
    _add_file_arguments(parser)
    parser.add_argument(
        "--since", metavar="OLD", help="compare with an earlier file, or a period of this log: 2024-Q1, or previous"
    )
    parser.add_argument("--id", metavar="COLUMN", help="with --since: what to match the rows by")
    parser.add_argument("--movers", type=Path, metavar="OUT", help="with --since: who moved, joined or left")
    parser.add_argument("--summary", type=Path, metavar="FILE", help="the group table: CSV or XLSX")
    parser.add_argument("--report", type=Path, metavar="R.html", help="a report that opens offline")
    declarations = collect_declarations(ReadOptions, prefix="reading.")
    add_setting_flags(parser, list(declarations.values()))


def _add_assignment_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--students", type=int, required=True, metavar="N", help="how many tables and worksheets")
    _add_output_argument(parser, "FOLDER", "made if need be", required=True)
    parser.add_argument("--seed", type=int, metavar="N", help="repeats an assignment (default: a new one each time)")


def _add_output_argument(parser: ArgumentParser, metavar: str, help_text: str, required: bool = False) -> None:
    parser.add_argument("-o", "--output", type=Path, required=required, metavar=metavar, help=help_text)


def _add_file_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE", help="CSV, TSV or a workbook")
    _add_output_argument(parser, "OUT", "the labelled table: CSV, or OUT.xlsx")
    parser.add_argument("--original-rows", type=Path, metavar="OUT", help="after --per: FILE's rows, with groups")
    parser.add_argument("--suspects", type=Path, metavar="OUT", help="the cells that may be errors: CSV or XLSX")
    parser.add_argument("--corrections", type=Path, metavar="LIST", help="apply a --suspects file, edited or not")
    parser.add_argument("--cleaned", type=Path, metavar="OUT", help="FILE with the corrections, and no other change")
    parser.add_argument(
        "--regional",
        action=BooleanOptionalAction,
        default=True,
        help="CSV keeps FILE's semicolons and decimal commas, unless this is turned off",
    )


def _join_negative_values(argv: list[str]) -> list[str]:
    """Join each flag to a following negative value with "=".

    argparse would otherwise parse the value in `--missing-codes -999,-1` as a flag.
    """
    flags_with_value = {
        flag.name
        for declaration in collect_declarations(Settings).values()
        for flag in declaration.flags
        if flag.const is None
    }
    joined: list[str] = []
    for argument in argv:
        if joined and joined[-1] in flags_with_value and re.match(r"-[^-a-zA-Z]", argument):
            joined[-1] += f"={argument}"
        else:
            joined.append(argument)
    return joined
