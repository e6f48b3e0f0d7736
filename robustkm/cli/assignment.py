"""`robustkm assignment`: a table and a worksheet for each student, and the teacher's key."""

from argparse import Namespace
from pathlib import Path

from robustkm.cli.files import write_files_atomically
from robustkm.utils.terminal import print_lines
from robustkm.errors import InputError
from robustkm.teaching.assignment import build_assignment_files, generate_seed, validate_assignment_options


def run_command(arguments: Namespace) -> None:
    """Write the assignment to the directory `arguments.output`."""
    output_directory, student_count = arguments.output, arguments.students
    seed = generate_seed() if arguments.seed is None else arguments.seed
    validate_assignment_options(student_count, seed)
    for subdirectory in ("students", "teacher"):
        _create_empty_directory(output_directory / subdirectory)
    write_files_atomically(
        {output_directory / path: data for path, data in build_assignment_files(student_count, seed).items()}
    )
    print_lines(
        f"Made homework for {student_count}, with seed {seed}.",
        f"Hand out:  {output_directory / 'students'}",
        f"Print:     {output_directory / 'teacher' / 'all-worksheets.html'}",
        f"Your key:  {output_directory / 'teacher' / 'key.html'}",
    )


def _create_empty_directory(path: Path) -> None:
    """Create the directory `path`, or raise `InputError` if it already contains files.

    Overwriting an assignment would lose the answer key to worksheets that may have been distributed.
    """
    try:
        path.mkdir(parents=True, exist_ok=True)
        has_files = any(path.iterdir())
    except OSError as error:
        raise InputError(f'The folder "{path}" cannot be made: {error.strerror}.') from error
    if has_files:
        raise InputError(f'"{path}" already holds files. Choose another folder.')
