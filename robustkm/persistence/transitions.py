"""Cluster transitions between two tables that one model has labelled.

Each ID has stayed in its cluster, moved, joined or left.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from robustkm.data.table import Table
from robustkm.errors import InputError
from robustkm.io.reader import FileSource
from robustkm.notes import Note
from robustkm.persistence.periods import get_required_days
from robustkm.persistence.predict import AppliedModel, apply_model
from robustkm.persistence.read_options import read_earlier_table
from robustkm.persistence.schema import SavedModel
from robustkm.profiling.profile import profile_columns
from robustkm.profiling.roles import resolve_roles
from robustkm.profiling.semantic_types import SemanticType
from robustkm.settings import ReadOptions
from robustkm.transforms.aggregation import reaggregate_for_period
from robustkm.transforms.aggregation.dates import Period, are_lengths_comparable, get_full_period, get_table_period
from robustkm.utils.arrays import IntArray
from robustkm.utils.text import format_count, format_label, normalise_text

TRANSITION_KINDS = "stayed", "moved", "joined", "left"
NOT_COMPARED = "not compared"


@dataclass(frozen=True, eq=False)
class Transitions:
    """The transitions between two labelled tables.

    The arrays have one entry for each ID that is compared.
    """

    earlier: AppliedModel
    later: AppliedModel
    id_column: str  # the name in the later table
    ids: list[pd.Series]  # the IDs of each table's rows, as written in the file
    earlier_rows: IntArray  # row index in the earlier table, or -1
    later_rows: IntArray
    notes: tuple[str, ...]

    @property
    def k(self) -> int:
        return len(self.later.model.groups)

    @property
    def warnings(self) -> list[str]:
        earlier_warnings = (text for text in self.earlier.warnings if text not in self.later.warnings)
        return [*self.later.warnings, *(f"For the earlier rows: {text}" for text in earlier_warnings)]

    @cached_property
    def earlier_labels(self) -> IntArray:
        """The cluster of each ID in the earlier table, or K if it is absent."""
        return np.r_[self.earlier.row_labels, self.k][self.earlier_rows]

    @cached_property
    def later_labels(self) -> IntArray:
        """The cluster of each ID in the later table, or K if it is absent."""
        return np.r_[self.later.row_labels, self.k][self.later_rows]

    @cached_property
    def kinds(self) -> IntArray:
        """The index into `TRANSITION_KINDS` of each ID."""
        cases = [self.later_labels == self.k, self.earlier_labels == self.k, self.earlier_labels != self.later_labels]
        return np.select(cases, [3, 2, 1], 0)

    @property
    def counts(self) -> dict[str, int]:
        return dict(zip(TRANSITION_KINDS, np.bincount(self.kinds, minlength=4).tolist(), strict=True))

    @property
    def transition_matrix(self) -> IntArray:
        """The count of IDs by earlier and later cluster, shape (K + 1, K + 1).

        The last row counts the IDs that joined, and the last column those that left.
        """
        size = self.k + 1
        return np.bincount(self.earlier_labels * size + self.later_labels, minlength=size**2).reshape(size, size)


def compare_with_earlier_period(later: AppliedModel, period: Period | None = None) -> Transitions:
    """Return the transitions since `period` of the same transactions.

    The default is the period immediately before that of `later`.
    """
    if not (later_period := get_table_period(later.table)):
        raise InputError(
            f"{later.table.name} is not read as a dated log, so it has no earlier period. "
            "Compare it with an earlier file."
        )
    period = period or later_period.shift_by(-1)
    if period.last_day >= later_period.first_day:
        raise InputError(
            f"The earlier period, {period.label}, must end before the later one, {later_period.label}, begins."
        )
    try:
        table = reaggregate_for_period(later.table, period)
    except InputError as error:
        text = f"There is no earlier period to compare {later_period.label} with. {error}"
        raise InputError(Note(text, flags="Choose the later period with --period.")) from error
    return compute_transitions(apply_model(later.model, table), later)


def compare_with_earlier_file(
    later: AppliedModel, source: FileSource, user_options: ReadOptions, name: str, id_column: str | None = None
) -> Transitions:
    """Return the transitions since the earlier file `source`.

    `user_options` are the read options that the user chose for the later file.
    """
    earlier = label_earlier_file(later.model, source, user_options, name)
    if earlier.table.file_hash == later.table.file_hash and (period := get_table_period(earlier.table)):
        later_period = get_table_period(later.table)
        return compare_with_earlier_period(
            later, period if later_period and period.last_day < later_period.first_day else None
        )
    return compute_transitions(earlier, later, id_column)


def label_earlier_file(model: SavedModel, source: FileSource, user_options: ReadOptions, name: str) -> AppliedModel:
    """Read the earlier file `source` and apply `model` to it, naming the file in any error."""
    try:
        return apply_model(model, read_earlier_table(model, source, user_options, name))
    except InputError as error:
        raise InputError(f"The earlier file, {name}, cannot be compared. {error}") from error


def compute_transitions(earlier: AppliedModel, later: AppliedModel, id_column: str | None = None) -> Transitions:
    """Match the rows of `earlier` and `later` by ID, and return their transitions.

    IDs are compared ignoring case and spaces. Missing and duplicate IDs are excluded.
    """
    _require_similar_periods(earlier, later)
    name = id_column or next(iter(find_shared_id_columns(earlier, later)), None)
    if name is None:
        text = "The two files share no column of IDs or names, so their rows cannot be matched."
        raise InputError(Note(text, flags="If they do, name it with --id."))
    raw_ids = [_get_raw_ids(applied.table, name) for applied in (earlier, later)]
    earlier_keys, later_keys = _normalise_ids(raw_ids)
    duplicate_keys = pd.concat([keys[keys.duplicated()] for keys in (earlier_keys, later_keys)]).dropna()
    pairs = (earlier_keys, earlier), (later_keys, later)
    unlabelled_keys = pd.concat([keys[applied.row_labels < 0] for keys, applied in pairs]).dropna()
    row_keys = pd.concat([earlier_keys, later_keys])
    if 2 * row_keys.isin(duplicate_keys).sum() > len(row_keys):
        text = f"Most values of {name} repeat within a file, so it cannot tell the rows apart."
        raise InputError(Note(text, flags="Name a column of IDs with --id."))
    excluded_keys = pd.concat([duplicate_keys, unlabelled_keys])
    compared_keys = [keys[keys.notna() & ~keys.isin(excluded_keys)] for keys in (earlier_keys, later_keys)]
    all_keys = pd.Index(pd.concat(compared_keys[::-1]).unique())
    earlier_rows, later_rows = (np.r_[keys.index, -1][pd.Index(keys).get_indexer(all_keys)] for keys in compared_keys)
    in_both_mask = (earlier_rows >= 0) & (later_rows >= 0)
    notes = []
    if not in_both_mask.any():
        notes.append(f"No {name} is in both, so check that both write it in the same way.")
    if missing_count := int(row_keys.isna().sum()):
        notes.append(f"Not compared: {format_count(missing_count, 'row')} with no {name}.")
    if duplicate_keys.size:
        example = pd.concat(raw_ids)[row_keys.eq(duplicate_keys.iloc[0]).to_numpy()].iloc[0]
        notes.append(
            f"Not compared: {format_count(duplicate_keys.nunique(), 'ID')} on several rows of one file, "
            f"such as “{example}”."
        )
    if count := unlabelled_keys[~unlabelled_keys.isin(duplicate_keys)].nunique():
        notes.append(f"Not compared: {format_count(count, 'ID')} with no group in one of the two.")
    respelled_mask = (
        raw_ids[0].to_numpy()[earlier_rows[in_both_mask]] != raw_ids[1].to_numpy()[later_rows[in_both_mask]]
    )
    if count := int(respelled_mask.sum()):
        notes.append(f"Matched {format_count(count, 'ID')} despite a difference in letter case, spaces or zeros.")
    return Transitions(
        earlier, later, _resolve_column_name(later.table, name), raw_ids, earlier_rows, later_rows, tuple(notes)
    )


def find_shared_id_columns(earlier: AppliedModel, later: AppliedModel) -> list[str]:
    """Return the columns of both tables that may identify rows, the most likely first."""
    table, earlier_names = later.table, set(map(normalise_text, earlier.table.frame))
    if table.aggregation:
        return [str(table.frame.columns[0])]
    column_roles = resolve_roles(table, later.model.settings.preparation)
    candidates = [
        (
            2 * profile.distinct_count <= len(table.frame),
            profile.semantic_type is not SemanticType.ID,
            column_roles[profile.name] != "name",
            profile,
        )
        for profile in profile_columns(table)
        if normalise_text(profile.name) in earlier_names and profile.name not in later.features.names
        if profile.semantic_type is SemanticType.ID or column_roles[profile.name] == "name"
    ]
    return [candidate[-1].name for candidate in sorted(candidates, key=lambda candidate: candidate[:-1])]


def _require_similar_periods(earlier: AppliedModel, later: AppliedModel) -> None:
    earlier_days, later_days = (
        applied.table.aggregation and applied.table.aggregation.day_count for applied in (earlier, later)
    )
    if (
        earlier_days
        and later_days
        and get_required_days(later.model)
        and not are_lengths_comparable(earlier_days, later_days)
    ):
        text = (
            f"The earlier rows cover {format_count(earlier_days, 'day')} and the later ones {later_days:,}, so their "
            "counts and totals do not compare. Choose two periods of equal length"
        )
        example_periods = []
        for table in (earlier.table, later.table):
            if (period := get_table_period(table)) and (span := get_full_period(table)):
                first = period.intersect_with(span).first_day
                example_periods.append(str(Period(first, first + min(earlier_days, later_days) - 1)))
        raise InputError(f"{text}, such as {' and '.join(example_periods)}." if example_periods else f"{text}.")


def _resolve_column_name(table: Table, name: str) -> str:
    if name in table.frame:
        return name
    matches = [column for column in table.frame if normalise_text(column) == normalise_text(name)]
    if not matches:
        raise InputError(f"{table.name} has no column named “{name}” to match the rows by.")
    return matches[0]


def _get_raw_ids(table: Table, name: str) -> pd.Series:
    """Return the IDs in column `name` as text, because a long ID loses digits as a float."""
    cells = table.cells()[column := _resolve_column_name(table, name)].reset_index(drop=True)
    cells = cells.astype(object).where(table.frame[column].notna().to_numpy())
    texts = cells.map(lambda cell: cell if isinstance(cell, str) else format_label(cell), na_action="ignore")
    return texts.astype("str")


def _normalise_ids(raw_ids: list[pd.Series]) -> list[pd.Series]:
    """Return the keys by which to match the IDs of each table.

    A spreadsheet turns 007 into 7, and other programs into 7.0, so these get the same key unless that would merge two
    IDs within one file.
    """
    keys = [ids.map(normalise_text, na_action="ignore").astype("str") for ids in raw_ids]
    keys = [table_keys.mask(table_keys == "") for table_keys in keys]
    stripped_keys = [table_keys.str.replace(r"^0*(\d+?)(?:[.,]0+)?$", r"\1", regex=True) for table_keys in keys]
    is_lossless = all(a.nunique() == b.nunique() for a, b in zip(keys, stripped_keys, strict=True))
    return stripped_keys if is_lossless else keys
