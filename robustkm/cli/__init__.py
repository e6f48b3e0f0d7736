"""The `robustkm` command, documented in docs/command-line.md."""

import os
import sys

from robustkm.utils.terminal import handle_interrupt, print_warnings
from robustkm.errors import InputError
from robustkm.notes import Note, append_flag_hint
from robustkm.utils.temporary_directories import remove_temporary_directories

_EXIT_BAD_INPUT, _EXIT_INTERRUPTED = 2, 130


def main(argv: list[str] | None = None) -> None:
    """Run the command in `argv`, which defaults to the process's arguments."""
    try:
        # A library that is being imported can print a KeyboardInterrupt, or convert it to another error.
        with handle_interrupt(_exit_immediately):
            _dispatch_command(sys.argv[1:] if argv is None else argv)
    except InputError as error:
        message = error.args[0]
        print_warnings(append_flag_hint(message) if isinstance(message, Note) else str(error))
        sys.exit(_EXIT_BAD_INPUT)
    except KeyboardInterrupt:
        sys.exit(_EXIT_INTERRUPTED)


def _exit_immediately(*_: object) -> None:
    remove_temporary_directories()
    os._exit(_EXIT_INTERRUPTED)


def _dispatch_command(argv: list[str]) -> None:
    """Run a subcommand, or start the dashboard if `argv` names none.

    Imports are deferred to this function, where Ctrl-C prints no traceback. A subcommand is imported only after its
    flags are parsed.
    """
    from pkgutil import resolve_name

    from robustkm.cli.arguments import COMMANDS, parse_arguments

    cli_arguments = {"-h", "--help", "--version", *COMMANDS}
    if not argv or (argv[0].startswith("-") and not cli_arguments.intersection(argv)):
        resolve_name("robustkm.server.launcher:serve_dashboard")(argv)
    else:
        arguments = parse_arguments(argv)
        resolve_name(arguments.entry_point)(arguments)
