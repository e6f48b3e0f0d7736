"""Search for rows by ID, name, row number or any text. Rows are indices into the table."""

import re
from dataclasses import dataclass
from functools import reduce
from operator import or_

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from robustkm.analysis.run import Run
from robustkm.data.keywords import NAMES, ParsedColumnName
from robustkm.data.statistics import is_numeric
from robustkm.data.table import Table
from robustkm.preprocessing.contamination import rename_injected_rows
from robustkm.profiling.profile import profile_columns
from robustkm.profiling.roles import find_name_column, get_row_names
from robustkm.profiling.semantic_types import SemanticType
from robustkm.utils.arrays import EMPTY_INDICES, BoolArray, IntArray
from robustkm.utils.text import format_label

# Letters that Unicode normalisation does not decompose into a base letter and an accent.
_LETTER_REPLACEMENTS = dict(zip("øłđðħıς’ßæœþ", [*"olddhiσ'", "ss", "ae", "oe", "th"], strict=True))
_NAME_PART_PATTERN = re.compile("(first|last|full|sur|fore|vor|nach|achter|voor)na(me|am)|prenom|apellidos?")
_ROW_NUMBER_PATTERN = re.compile(r"(row ?|#)?([0-9]{1,3}(?:,[0-9]{3}){1,6}|[0-9]{1,20})")
_MAX_EXTRA_ID_COLUMNS = 3  # number of columns that a list shows next to a row's name


@dataclass(frozen=True, eq=False)
class SearchColumn:
    """A dictionary-encoded column, so that each distinct value is normalised and searched once."""

    texts: pa.Array
    codes: IntArray  # index into `texts` for each row
    is_identifier: bool

    def match_word(self, word: str, pattern: str = "") -> BoolArray:
        """Return the mask of rows whose cell contains `word` and matches `pattern`, if given."""
        text_mask = np.array(pc.match_substring(self.texts, word))
        if pattern and text_mask.any():
            text_mask[text_mask] = np.array(pc.match_substring_regex(self.texts.filter(text_mask), pattern))
        return text_mask[self.codes] if text_mask.any() else np.zeros(len(self.codes), bool)


@dataclass(frozen=True, eq=False)
class SearchResult:
    """The rows that match a query."""

    rows: IntArray  # best matches first
    unique_match: int | None  # the best match, or None if there is none or another is equally good
    note: str = ""  # why nothing matches, or why a number is ambiguous


def build_search_index(table: Table, name_column_key: str | None) -> list[SearchColumn]:
    """Encode every text column and every numeric ID column. Callers should cache the result."""
    identifier_names = find_identifier_columns(table, name_column_key)
    return [
        SearchColumn(*_encode_column(cells), name in identifier_names)
        for name, cells in table.frame.items()
        if name in identifier_names or not is_numeric(cells)
    ]


def find_rows(columns: list[SearchColumn], row_count: int, query: str) -> SearchResult:
    """Return the rows that contain every word of `query`, in any order and in any columns.

    A complete ID or name ranks above whole-word matches, which rank above substring matches.
    """
    normalised_query = " ".join(
        _normalise_texts(pa.array([query.encode(errors="replace").decode()]))[0].as_py().split()
    )
    identifier_columns = [column for column in columns if column.is_identifier]

    def find_matching_rows(
        searched_columns: list[SearchColumn], words: list[str], pattern_template: str = ""
    ) -> IntArray:
        match_mask = np.full(row_count, bool(words))
        for word in dict.fromkeys(words):
            pattern = pattern_template and pattern_template.format(re.escape(word))
            column_masks = (column.match_word(word, pattern) for column in searched_columns)
            if not (match_mask := match_mask & reduce(or_, column_masks, np.zeros(row_count, bool))).any():
                break
        return np.flatnonzero(match_mask)

    words, note = normalised_query.replace(",", " ").split(), ""
    exact_matches = find_matching_rows(identifier_columns, [normalised_query] if normalised_query else [], "^{}$")
    if number_match := _ROW_NUMBER_PATTERN.fullmatch(normalised_query):
        number, words = int(digits := number_match[2].replace(",", "")), [digits]
        row = np.array([number - 1]) if 0 < number <= row_count else EMPTY_INDICES
        if number_match[1] and number_match[1] != "#":
            words = []
        else:  # 151 may mean 00151 or C151
            exact_matches = _concatenate_unique(
                exact_matches, find_matching_rows(identifier_columns, [str(number)], r"(^|\D)0*{}($|\D)")
            )
        if len(row) and len(np.setdiff1d(exact_matches, row, assume_unique=True)):
            note = f"“{query.strip()}” could be an ID or a row number."
        if len(exact_matches := _concatenate_unique(exact_matches[:1], row, exact_matches)):
            return SearchResult(exact_matches, int(exact_matches[0]) if len(exact_matches) == 1 else None, note)
        note = f" Rows are numbered from 1 to {row_count:,}, below the headings."
    match_tiers = (
        exact_matches,
        find_matching_rows(columns, words, r"(^|[^\pL\pN]){}($|[^\pL\pN])"),
        find_matching_rows(columns, words),
    )
    if not len(rows := _concatenate_unique(*match_tiers)):
        return SearchResult(rows, None, f"No row holds “{query.strip()}”.{note}")
    return SearchResult(rows, int(rows[0]) if next(filter(None, map(len, match_tiers))) == 1 else None)


def find_identifier_columns(table: Table, name_column_key: str | None) -> list[str]:
    """Return the column that names the rows, then other ID columns, then name columns."""
    ids, names = [], []
    for profile in profile_columns(table):
        parsed_name = ParsedColumnName.from_text(profile.name)
        has_name_keyword = parsed_name.head_noun in NAMES or any(map(_NAME_PART_PATTERN.fullmatch, parsed_name.words))
        if profile.semantic_type in (SemanticType.ID, SemanticType.SEQUENCE_NUMBER):
            ids.append(profile)
        elif profile.semantic_type is SemanticType.NAME or (has_name_keyword and not profile.is_numeric):
            names.append((not has_name_keyword, profile.name))
    ids.sort(key=lambda profile: -profile.distinct_count)
    names.sort(key=lambda entry: entry[0])
    ordered_names = name_column_key, *(profile.name for profile in ids), *(name for _, name in names)
    return list(dict.fromkeys(filter(None, ordered_names)))


def get_row_identifiers(run: Run, rows: IntArray) -> tuple[list[str], dict[str, list[str]]]:
    """Return the names of `rows`, and their values in other identifier columns by column name."""
    table, name_column_key = run.table, find_name_column(run.table, run.settings.preparation)
    names = rename_injected_rows(table, rows, get_row_names(table, run.settings.preparation, rows))
    other_columns = [name for name in find_identifier_columns(table, name_column_key) if name != name_column_key]
    return names, {
        name: ["" if pd.isna(cell) else format_label(cell) for cell in table.frame[name].iloc[rows]]
        for name in other_columns[:_MAX_EXTRA_ID_COLUMNS]
    }


def describe_omitted_row(run: Run, row: int) -> str:
    """Return a sentence that says why `row` of the table is not in the feature matrix."""
    reason = next((f": {cause}" for cause, rows in run.features.omitted_rows.items() if row in rows), "")
    return f"Row {row + 1:,} took no part in the grouping{reason}."


def _encode_column(cells: pd.Series) -> tuple[pa.Array, IntArray]:
    codes, unique_values = pd.factorize(cells)
    if unique_values.dtype.kind == "f" and ((unique_values % 1 == 0) & (abs(unique_values) < 1e18)).all():
        unique_values = unique_values.astype("int64")
    texts = pa.table({"": unique_values})[0].cast(pa.large_string()).combine_chunks()
    # A missing value has code -1, so an empty string is appended for it.
    return _normalise_texts(pa.concat_arrays([texts, pa.array([""], texts.type)])), codes.astype(np.int32)


def _normalise_texts(texts: pa.Array) -> pa.Array:
    """Return `texts` in lower case and without accents."""
    if pc.all(pc.string_is_ascii(texts)).as_py():
        return pc.ascii_lower(texts)
    decomposed = pc.utf8_lower(pc.utf8_normalize(texts, "NFKD"))
    texts = pc.replace_substring_regex(decomposed, r"[\x{300}-\x{36f}]", "")
    for letter, replacement in _LETTER_REPLACEMENTS.items():
        texts = pc.replace_substring(texts, letter, replacement)
    return texts


def _concatenate_unique(*arrays: IntArray) -> IntArray:
    """Concatenate `arrays`, keeping only the first occurrence of each row."""
    return pd.unique(np.concatenate(arrays))
