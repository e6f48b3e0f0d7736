"""Splitting of multi-valued cells: multi-select answers and latitude/longitude pairs."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from robustkm.data.table import Choice, Question, Table, make_unique_names
from robustkm.errors import InputError
from robustkm.formats import Format
from robustkm.io.multiselect_detection import OPTION_NUMBERS_PATTERN, SAMPLE_ROW_COUNT
from robustkm.utils.text import format_quoted_list, normalise_text, quote_text

_MAX_OPTIONS = 40
_COORDINATES_PATTERN = r"^[(\[]?(-?\d\d?\.\d{3,}) ?[,; ] ?(-?\d{1,3}\.\d{3,})[)\]]?$"


def split_multivalued_columns(table: Table) -> Table:
    """Insert a column for each option or coordinate after the column that contains them."""
    candidate_names = []
    for name, cells in table.frame.select_dtypes("str").items():
        head = cells.iloc[:SAMPLE_ROW_COUNT].dropna()
        kind = table.get_column_kind(name)
        if kind == "position" or (not kind and len(head) and head.str.match(_COORDINATES_PATTERN).all()):
            coordinates = cells.str.extract(_COORDINATES_PATTERN).astype("float64")
            new_columns = {f"{name} latitude": coordinates[0], f"{name} longitude": coordinates[1]}
            table = _insert_split_columns(table, name, new_columns, Format("degrees"))
            table = table.with_column_kind([name], "position")
        elif kind == "choices":
            table = _insert_split_columns(table, name, _build_indicator_columns(name, cells), Format("yes-no"))
        elif not kind and _is_multiselect_column(head):
            candidate_names.append(name)
    if not candidate_names:
        return table
    cells = table.frame[candidate_names[0]].iloc[:SAMPLE_ROW_COUNT].dropna()
    example = cells[cells.str.contains("[,;|]")].iloc[0]
    choices = tuple(
        Choice(table.options.read_as | dict.fromkeys(candidate_names, kind), label)
        for kind, label in (("choices", "Make a yes/no column for each"), ("text", "Keep as text"))
    )
    text = f"Cells of {format_quoted_list(candidate_names)} list several options, as in {quote_text(example)}."
    return table.with_question(Question(text, "read_as", choices))


def _split_options(texts: list[str]) -> list[list[str]]:
    """Split each of `texts` into its options.

    The comma is the delimiter only if no other one occurs. Text in parentheses is not split.
    """
    if all(re.match(OPTION_NUMBERS_PATTERN, text) for text in texts):
        return [re.findall(r"\d+", text) for text in texts]
    delimiter = next((delimiter for delimiter in ";|\n" if any(delimiter in text for text in texts)), ",")
    parts = (re.split(rf"[{delimiter}](?![^()]*\))", text[:5000]) for text in texts)
    return [[part.strip() for part in selection if part.strip()] for selection in parts]


def _is_multiselect_column(cells: pd.Series) -> bool:
    """Return whether `cells` are lists of options.

    Options occur both first and later in a list, unlike the parts of "Leeds, UK" or "Smith, Ann".
    """
    if len(cells) < 5 or cells.str.contains("[,;|]").mean() < 0.1:
        return False
    selections = _split_options(cells.unique().tolist())
    first_options = {selection[0] for selection in selections if selection}
    later_options = {option for selection in selections for option in selection[1:]}
    option_count = len(first_options | later_options)
    shared_count = len(first_options & later_options)
    return option_count <= min(_MAX_OPTIONS, len(selections)) and shared_count >= max(1, option_count / 3)


def _build_indicator_columns(name: str, cells: pd.Series) -> dict[str, np.ndarray]:
    """Return a 0/1 column for each option in `cells`. An empty cell selects no option."""
    text_indices, texts = pd.factorize(cells)
    selections = _split_options(texts.tolist())
    option_by_key = {normalise_text(option): option for selection in reversed(selections) for option in selection}
    if len(option_by_key) > _MAX_OPTIONS:
        raise InputError(
            f"Column {quote_text(name)} lists {len(option_by_key):,} different options, and at most "
            f"{_MAX_OPTIONS} can have columns of their own. Read it as text."
        )
    selected_keys = [set(map(normalise_text, selection)) for selection in (*selections, [])]
    return {
        f"{name}: {option_by_key[key]}": np.array([key in keys for keys in selected_keys], np.int64)[text_indices]
        for key in sorted(option_by_key, key=lambda key: (key.isdigit() and len(key), key))
    }


def _insert_split_columns(table: Table, name: str, new_columns: dict, display_format: Format) -> Table:
    existing_names = list(table.frame)
    new_names = make_unique_names([*existing_names, *new_columns])[len(existing_names) :]
    insert_index = existing_names.index(name) + 1
    new_frame = pd.DataFrame(dict(zip(new_names, new_columns.values(), strict=True)), index=table.frame.index)
    return replace(
        table,
        frame=pd.concat([table.frame.iloc[:, :insert_index], new_frame, table.frame.iloc[:, insert_index:]], axis=1),
        formats=table.formats | dict.fromkeys(new_names, display_format),
        preset_roles=table.preset_roles | {name: ("ignore", "split into the columns after it")},
        notes=(*table.notes, f"Split {quote_text(name)} into {len(new_names)} columns."),
    )
