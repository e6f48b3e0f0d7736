"""Each row's neighbours in time, if the table is one time series or a panel of several."""

import numpy as np
import pandas as pd

from robustkm.cell_check.model import NEIGHBOUR_OFFSETS
from robustkm.data.keywords import DATE_PART_MAXIMA, ParsedColumnName
from robustkm.data.table import Table
from robustkm.errors import InputError
from robustkm.profiling.profile import ColumnProfile, profile_columns
from robustkm.profiling.semantic_types import SemanticType
from robustkm.transforms.aggregation.dates import parse_day_numbers
from robustkm.utils.arrays import FloatArray, IntArray

_ENTITY_TYPES = SemanticType.CATEGORY, SemanticType.CODE, SemanticType.LABEL, SemanticType.NAME, SemanticType.ID
_MIN_SERIES_LENGTH = 5
_MIN_UNIQUE_FRACTION = 0.9  # of the dated rows, which no other row of the same entity and time may accompany
_DATE_PART_ORDER = 4, 12, 53, 366, 31  # by their maxima: quarter, month, week, day of the year, day of the month


def find_time_neighbours(table: Table) -> IntArray | None:
    """Return the rows at `NEIGHBOUR_OFFSETS` from each row within its entity, or -1; None if there is no series.

    A row that shares its entity and time with another has no neighbours, as their order would be the file's.
    """
    profiles = sorted(profile_columns(table), key=lambda profile: (profile.distinct_count, profile.name))
    if (times := _read_times(table, profiles)) is None:
        return None
    rows = np.flatnonzero(~np.isnan(times))
    time_codes = pd.factorize(times[rows], sort=True)[0]
    time_count = int(time_codes.max(initial=0)) + 1
    entity_names = [
        profile.name
        for profile in profiles
        if profile.semantic_type in _ENTITY_TYPES
        if _MIN_UNIQUE_FRACTION * len(rows) / time_count <= profile.distinct_count <= len(rows) / _MIN_SERIES_LENGTH
    ]
    for name in (None, *entity_names) if time_count >= _MIN_SERIES_LENGTH else ():
        entities = pd.factorize(table.frame[name])[0][rows] if name else np.zeros(len(rows), dtype=np.intp)
        keys = entities * time_count + time_codes
        unique_indices = np.flatnonzero(~pd.Index(keys).duplicated(keep=False))
        if len(unique_indices) >= _MIN_UNIQUE_FRACTION * len(rows):
            order = unique_indices[keys[unique_indices].argsort()]
            return _link_neighbours(rows[order], entities[order], len(times))
    return None


def _read_times(table: Table, profiles: list[ColumnProfile]) -> FloatArray | None:
    """Return a number that increases with each row's date, from a date column or else from a year and its parts."""
    for profile in reversed(profiles):
        if profile.semantic_type is SemanticType.DATE:
            try:
                return parse_day_numbers(table.frame[profile.name], table.options.date_order)[0]
            except InputError:  # the order of day and month is ambiguous
                continue
    parts = {
        DATE_PART_MAXIMA.get(ParsedColumnName.from_text(profile.name).joined): profile.name
        for profile in profiles
        if profile.semantic_type is SemanticType.DATE_PART
    }
    years = [profile.name for profile in profiles if profile.semantic_type is SemanticType.YEAR]
    names = years[-1:] + [parts[maximum] for maximum in _DATE_PART_ORDER if maximum in parts]
    return table.frame[names].to_numpy(dtype=np.float64) @ 400.0 ** np.arange(len(names))[::-1] if names else None


def _link_neighbours(rows: IntArray, entities: IntArray, row_count: int) -> IntArray:
    """Return the neighbours of all `row_count` rows, given the dated `rows` sorted by entity and time."""
    neighbours = np.full((row_count, len(NEIGHBOUR_OFFSETS)), -1)
    for index, offset in enumerate(NEIGHBOUR_OFFSETS):
        positions = np.arange(max(-offset, 0), len(rows) - max(offset, 0))
        positions = positions[entities[positions] == entities[positions + offset]]
        neighbours[rows[positions], index] = rows[positions + offset]
    return neighbours
