"""Column profiles: each column's suggested role, the reason for it and its statistics."""

import re
from dataclasses import dataclass, replace

import pandas as pd

from robustkm.data import keywords
from robustkm.data.keywords import ParsedColumnName, find_survey_metadata_columns
from robustkm.data.statistics import (
    ColumnHistogram,
    NumericColumnStats,
    TextColumnStats,
    has_too_many_categories,
    is_numeric,
    to_float_array,
)
from robustkm.data.table import Table
from robustkm.formats import Format
from robustkm.profiling.geospatial import is_circular_column
from robustkm.profiling.log_transform import fit_log_scale_if_skewed
from robustkm.profiling.redundancy import FeatureExclusion, find_feature_exclusions, is_distance_matrix
from robustkm.profiling.semantic_types import (
    MAX_LOW_CARDINALITY,
    SemanticType,
    infer_semantic_type,
    is_unique_id_column,
)
from robustkm.settings.preparation import Role
from robustkm.utils.cache import get_owned_store
from robustkm.utils.text import format_count


@dataclass(frozen=True)
class ColumnProfile:
    """The semantic type, statistics and suggested role of one column."""

    name: str
    is_numeric: bool
    role: Role  # the suggested role, before the user's overrides
    reason: str
    summary: str  # a short form of `reason`
    semantic_type: SemanticType
    missing_count: int
    distinct_count: int
    histogram: ColumnHistogram
    is_mostly_empty: bool
    can_log_transform: bool
    can_be_category: bool
    has_long_tail: bool = False
    derived: bool = False  # computed from other columns, as described in `summary`
    is_circular: bool = False  # a compass direction or a longitude that spans the full circle

    @property
    def is_label(self) -> bool:
        return self.semantic_type is SemanticType.LABEL

    @property
    def is_measurement(self) -> bool:
        """Whether the column's mean is meaningful, unlike that of a region coded 1 to 3."""
        return self.semantic_type is SemanticType.MEASUREMENT

    @property
    def is_log_candidate(self) -> bool:
        """Whether the column is eligible for an automatic log transform."""
        return (
            self.is_numeric
            and self.is_measurement
            and not (self.is_circular or ParsedColumnName.from_text(self.name).coordinate_axis)
        )


ROW_NAME_REASON = "names the rows"
SECONDARY_AGGREGATE_REASON = "more detail than the groups need"

_DEFAULT_ROLES: dict[SemanticType, tuple[Role, str]] = {
    SemanticType.MEASUREMENT: ("group", "Numbers that look like measurements."),
    SemanticType.MIXED_UNITS: ("ignore", "Numbers in mixed units. Put them in one unit to use them."),
    SemanticType.CATEGORY: ("describe", "Text that sorts the rows into categories."),
    SemanticType.CODE: ("describe", "These numbers look like codes for categories, not amounts."),
    SemanticType.POSTCODE: ("ignore", "Postcodes stand for places; they are not amounts."),
    SemanticType.LABEL: ("describe", "Looks like a known label, so the groups are checked against it."),
    SemanticType.ID: ("ignore", "Looks like an ID: it tells rows apart but measures nothing."),
    SemanticType.SEQUENCE_NUMBER: ("ignore", "A running number: it counts rows but measures nothing."),
    SemanticType.NAME: ("ignore", "Text with too many different values to describe a group."),
    SemanticType.FREE_TEXT: ("ignore", "Free text."),
    SemanticType.DATE: ("ignore", "Dates and clock times are not grouped by."),
    SemanticType.YEAR: ("describe", "A year says when, not how much."),
    SemanticType.DATE_PART: ("describe", "Part of a date: it says when, not how much."),
    SemanticType.SURVEY_METADATA: ("ignore", "Recorded by the survey tool; it is not an answer."),
    SemanticType.CONSTANT: ("ignore", "Only one value, so it cannot tell rows apart."),
    SemanticType.EMPTY: ("ignore", "Empty."),
}

_EXPORTED_COLUMN_PATTERN = re.compile(
    r"(outlier|outlier_reason|runner_up|margin|unusualness|membership_\d+)( \(\d+\))?"
)


def profile_columns(table: Table) -> tuple[ColumnProfile, ...]:
    """Return the profile of each column in table order. It is computed once for each table."""
    return get_owned_store(table).compute_once("profiles", (), lambda: _compute_profiles(table))


def _compute_profiles(table: Table) -> tuple[ColumnProfile, ...]:
    # Injected outliers must not change the inferred types.
    frame = table.frame.iloc[: len(table.frame) - table.injected_row_count]
    names = {name.lower() for name in frame.columns}
    survey_metadata = find_survey_metadata_columns(frame.columns)
    profiles = [_build_profile(table, frame, name, names, name in survey_metadata) for name in frame.columns]
    profiles = _promote_fallback_features(_mark_long_tails(profiles, frame), len(frame))
    profiles = _exclude_redundant_columns(profiles, table, frame)
    return tuple(_assign_name_column(profiles, len(frame)))


def _resolve_semantic_type(
    table: Table, frame: pd.DataFrame, name: str, stats: NumericColumnStats | TextColumnStats, all_names: set[str]
) -> SemanticType:
    """Return the inferred semantic type, corrected by the column's format and preset role."""
    parsed_name, is_first_column = ParsedColumnName.from_text(name), name == frame.columns[0]
    column_format = table.formats.get(name, Format())
    semantic_type = infer_semantic_type(parsed_name, stats, all_names, is_first_column)
    if not isinstance(stats, NumericColumnStats) or stats.distinct_count < 2:
        return semantic_type
    # A unit, a currency sign or a conversion takes precedence over the name.
    has_unit = column_format.kind != "number" or column_format.prefix or column_format.suffix
    if name in table.preset_roles:
        return SemanticType.ID if table.preset_roles[name][0] == "name" else SemanticType.MEASUREMENT
    if has_unit and semantic_type is not SemanticType.LABEL:
        return SemanticType.MEASUREMENT
    is_unnamed_id = (
        is_first_column and semantic_type is SemanticType.MEASUREMENT and is_unique_id_column(parsed_name, stats, frame)
    )
    return SemanticType.ID if is_unnamed_id else semantic_type


def _build_profile(
    table: Table, frame: pd.DataFrame, name: str, all_names: set[str], is_survey_metadata: bool
) -> ColumnProfile:
    column = frame[name]
    stats = NumericColumnStats(column) if is_numeric(column) else TextColumnStats(column)
    semantic_type = _resolve_semantic_type(table, frame, name, stats, all_names)
    if is_survey_metadata and semantic_type not in (SemanticType.ID, SemanticType.NAME):
        semantic_type = SemanticType.SURVEY_METADATA
    (role, reason), summary = _DEFAULT_ROLES[semantic_type], semantic_type.value
    is_mostly_empty = stats.value_count < len(column) / 2
    if name in table.preset_roles and semantic_type is not SemanticType.CONSTANT:
        role, summary = table.preset_roles[name]
        reason = f"{summary[0].upper()}{summary[1:]}."
    elif "outlier_reason" in all_names and _EXPORTED_COLUMN_PATTERN.fullmatch(name):
        role, reason = "ignore", "Part of an earlier result, added when it was exported."
        summary = "an earlier result"
    elif semantic_type is SemanticType.ID and stats.distinct_count < 0.9 * stats.value_count:
        reason = "An ID that repeats. The Rows tab can make one row for each."
        summary = "an ID that repeats"
    if is_mostly_empty and stats.value_count:
        role, summary = "ignore", "mostly empty"
        reason = f"Mostly empty: a value in {stats.value_count:,} of {format_count(len(column), 'row')}."
    elif role == "describe" and stats.distinct_count > MAX_LOW_CARDINALITY and semantic_type is SemanticType.CODE:
        role = "ignore"

    can_be_category = stats.value_count > 0 and not has_too_many_categories(stats.distinct_count, stats.value_count)
    can_log_transform = is_circular = False
    if isinstance(stats, NumericColumnStats):
        if semantic_type is SemanticType.MEASUREMENT:
            can_be_category &= stats.is_integer and stats.distinct_count <= MAX_LOW_CARDINALITY
        is_circular = is_circular_column(name, stats.values)
        can_log_transform = stats.distinct_count > 1 and stats.minimum >= 0 and not is_circular
    return ColumnProfile(
        name=name,
        is_numeric=isinstance(stats, NumericColumnStats),
        role=role,
        reason=reason,
        summary=summary,
        semantic_type=semantic_type,
        missing_count=len(column) - stats.value_count,
        distinct_count=stats.distinct_count,
        histogram=stats.compute_histogram(),
        is_mostly_empty=is_mostly_empty,
        can_log_transform=can_log_transform,
        can_be_category=can_be_category,
        is_circular=is_circular,
    )


def _mark_long_tails(profiles: list[ColumnProfile], frame: pd.DataFrame) -> list[ColumnProfile]:
    return [
        replace(profile, has_long_tail=True, can_log_transform=True)
        if profile.is_log_candidate and fit_log_scale_if_skewed(to_float_array(frame[profile.name]))
        else profile
        for profile in profiles
    ]


def _exclude_redundant_columns(profiles: list[ColumnProfile], table: Table, frame: pd.DataFrame) -> list[ColumnProfile]:
    """Return `profiles` with redundant columns demoted. Roles preset by a transform are kept."""
    if is_distance_matrix(frame, [profile.name for profile in profiles if profile.is_numeric]):
        semantic_type, reason = SemanticType.DISTANCES, "Distances between the rows, not measurements of them."
        exclusion_fields = FeatureExclusion("ignore", semantic_type.value, reason)._asdict()
        return [
            replace(profile, semantic_type=semantic_type, **exclusion_fields) if profile.is_numeric else profile
            for profile in profiles
        ]
    names = [profile.name for profile in profiles if profile.role == "group" and profile.name not in table.preset_roles]
    exclusions = find_feature_exclusions(table, frame, names)
    if table.options.pattern:
        reason = "The groups go by shares alone."
        exclusions = dict.fromkeys(names, FeatureExclusion("describe", "no share", reason)) | exclusions
    return [
        replace(profile, **exclusions[profile.name]._asdict()) if profile.name in exclusions else profile
        for profile in profiles
    ]


def _promote_fallback_features(profiles: list[ColumnProfile], row_count: int) -> list[ColumnProfile]:
    """Return `profiles` with doubtful numeric columns promoted if there is no other feature."""
    if any(profile.role == "group" for profile in profiles):
        return profiles
    if len(profiles) == 1 and profiles[0].is_numeric and profiles[0].distinct_count > 1:
        reason = "The only column."
        return [replace(profiles[0], role="group", reason=reason, semantic_type=SemanticType.MEASUREMENT)]
    max_value_count = max(
        (row_count - profile.missing_count for profile in profiles if profile.is_measurement), default=0
    )
    reason = "Mostly empty, but the table has no fuller measurements."
    return [
        replace(profile, role="group", reason=reason)
        if profile.is_measurement and row_count - profile.missing_count >= max_value_count / 2
        else profile
        for profile in profiles
    ]


def _assign_name_column(profiles: list[ColumnProfile], row_count: int) -> list[ColumnProfile]:
    """Return `profiles` with the "name" role given to the column that best identifies rows."""

    def score_candidate(profile: ColumnProfile) -> tuple[bool, ...]:
        return (
            profile.distinct_count >= row_count / 2,
            ParsedColumnName.from_text(profile.name).has_any(keywords.NAMES),
            profile.distinct_count >= 0.9 * row_count,
            profile.semantic_type is SemanticType.NAME,
            not profile.is_numeric,
        )

    if any(profile.role == "name" for profile in profiles):
        return profiles
    candidates = [
        profile
        for profile in profiles
        if profile.semantic_type in (SemanticType.NAME, SemanticType.ID)
        and not profile.is_mostly_empty
        and (profile.distinct_count >= row_count / 2 or profile.semantic_type is SemanticType.NAME)
    ]
    if not candidates:
        return profiles
    best = max(candidates, key=score_candidate)
    reason = "Looks like an ID" if best.semantic_type is SemanticType.ID else "Text that tells rows apart"
    if best.distinct_count < 0.9 * (row_count - best.missing_count):
        reason = "It repeats, but is the nearest thing to a name"
    name_profile = replace(best, role="name", reason=f"{reason}, so it names the rows.", summary=ROW_NAME_REASON)
    return [name_profile if profile is best else profile for profile in profiles]
