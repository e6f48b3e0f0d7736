"""Matching of a file's column names to the names in saved settings and models."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from difflib import get_close_matches

from robustkm.data.table import Table, TableOrigin, make_unique_names
from robustkm.errors import InputError
from robustkm.utils.text import format_list, normalise_text


class MissingColumnsError(InputError):
    """Required columns are absent: `missing` lists them, and `available` the file's columns."""

    missing: tuple[str, ...] = ()
    available: tuple[str, ...] = ()


def require_matchable_columns(table: Table, names: Iterable[str], remedy: str = "") -> None:
    """Raise `MissingColumnsError` if `table` lacks any of `names`."""
    names = list(dict.fromkeys(names))
    try:
        require_columns(table, names, remedy)
    except InputError as error:
        missing_error = MissingColumnsError(str(error))
        missing_error.missing = tuple(name for name in names if name not in table.frame)
        missing_error.available = tuple(table.frame)
        raise missing_error from None


def match_column_names(file_names: Sequence[str], expected: dict[str, str]) -> dict[str, str]:
    """Return the file's name for each key of `expected`, where the two differ.

    The match is the name that `expected` maps the key to, or else the only name that differs just in case or
    whitespace.
    """
    matches: dict[str, str] = {}
    for name, mapped_name in expected.items():
        for target in (mapped_name, name):
            candidates = [
                candidate
                for candidate in file_names
                if normalise_text(candidate) == normalise_text(target) and candidate not in expected
            ]
            candidates = [target] if target in file_names else candidates
            if len(candidates) == 1 and candidates[0] not in matches.values():
                matches[name] = candidates[0]
                break
    return {name: file_name for name, file_name in matches.items() if file_name != name}


def apply_name_matches(file_names: Sequence[str], matches: dict[str, str]) -> list[str]:
    """Return `file_names` with `matches` applied.

    An unmatched column whose name is taken by a matched one gets a suffix, as in "Amount (2)".
    """
    new_names = {file_name: name for name, file_name in matches.items()}
    unmatched = [file_name for file_name in file_names if file_name not in new_names]
    new_names |= zip(unmatched, make_unique_names([*matches, *unmatched])[len(matches) :], strict=True)
    return [new_names[file_name] for file_name in file_names]


def rename_matched_columns(table: Table, matches: dict[str, str]) -> Table:
    """Return `table` with each matched column renamed to its expected name."""
    if not matches:
        return table
    old_names, origin = list(table.frame), table.origin
    new_names = dict(zip(old_names, apply_name_matches(old_names, matches), strict=True))
    frame = table.frame.rename(columns=new_names)
    if old_origin := origin:
        origin_frame = frame if old_origin.frame is table.frame else old_origin.frame.rename(columns=new_names)
        origin = TableOrigin(origin_frame, old_origin.lines, lambda: old_origin.cells().rename(columns=new_names))
    comma_columns = tuple(new_names.get(name, name) for name in table.layout.decimal_comma_columns)
    return replace(
        table,
        frame=frame,
        origin=origin,
        layout=replace(table.layout, decimal_comma_columns=comma_columns),
        formats={new_names.get(name, name): column_format for name, column_format in table.formats.items()},
        converted_columns=tuple(new_names.get(name, name) for name in table.converted_columns),
    )


def restore_file_column_names(table: Table) -> Table:
    """Return `table` with the column names of the user's file."""
    matches = table.options.headings.items()
    return rename_matched_columns(table, {file_name: name for name, file_name in matches if name in table.frame})


def require_columns(table: Table, names: Iterable[str], remedy: str = "") -> None:
    """Raise `InputError` if `table` lacks any of `names`, suggesting the closest match."""
    available = list(table.frame.columns)
    required = dict.fromkeys(names)
    unknown = [name for name in required if name not in table.frame.columns]
    if not unknown:
        return
    unused_names = {name.casefold(): name for name in available if name not in required}
    close_matches = get_close_matches(unknown[0].casefold(), unused_names, n=1, cutoff=0.75)
    parts = (
        f"The table has no column named {format_list((f'“{name}”' for name in unknown), 'or')}.",
        f"The nearest name is “{unused_names[close_matches[0]]}”." if close_matches else "",
        f"Its columns are {format_list(available, max_items=12)}." if available else "",
        remedy,
    )
    raise InputError(" ".join(part for part in parts if part))
