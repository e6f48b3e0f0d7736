"""`robustkm lessons`: all the lessons and Fig. 2 as one HTML file."""

from argparse import Namespace

from robustkm.cli.files import check_output_paths, write_files_atomically
from robustkm.utils.terminal import print_lines
from robustkm.errors import InputError
from robustkm.teaching.lessons.standalone import render_lessons_html


def run_command(arguments: Namespace) -> None:
    """Write the lessons to `arguments.output`."""
    path = arguments.output
    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f'The lessons are a web page, so end the name "{path}" in .html.')
    check_output_paths([path], [])
    page = render_lessons_html().encode()
    write_files_atomically({path: page})
    print_lines(f"Wrote {path} ({len(page) / 1e6:.1f} MB). Open it in a browser, or put it on a site.")
