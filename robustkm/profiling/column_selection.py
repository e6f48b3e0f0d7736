"""Selection of the feature columns, with notes and errors about the excluded ones."""

from typing import NamedTuple

from robustkm.data.column_matching import require_columns
from robustkm.data.table import Table
from robustkm.errors import InputError
from robustkm.notes import Caution, Note
from robustkm.profiling.profile import ROW_NAME_REASON, SECONDARY_AGGREGATE_REASON, ColumnProfile, profile_columns
from robustkm.profiling.roles import find_categorical_columns, resolve_roles
from robustkm.profiling.semantic_types import SemanticType
from robustkm.settings import Preparation
from robustkm.utils.text import format_count, format_list


def select_feature_columns(table: Table, preparation: Preparation) -> list[str]:
    """Return the names of the columns to cluster on.

    Raise `InputError` if `preparation` names an unknown column, if there is nothing to cluster, or if a selected column
    has mixed units.
    """
    requested = preparation.columns
    referenced = *preparation.roles, *preparation.categorical, *(preparation.logged or ())
    referenced += (preparation.outcome,) if preparation.outcome else ()
    require_columns(table, (*(requested or ()), *referenced))
    if requested is None:
        selected = [name for name, role in resolve_roles(table, preparation).items() if role == "group"]
    else:
        selected = [name for name in dict.fromkeys(requested) if name != preparation.outcome]
    if not selected or not len(table.frame):
        raise InputError(_explain_no_features(table))
    for profile in profile_columns(table):
        if (
            profile.semantic_type is SemanticType.MIXED_UNITS
            and profile.name in selected
            and not profile.can_be_category
        ):
            raise InputError(
                f"The column {profile.name} holds numbers in mixed units. Put them in one unit in your "
                "spreadsheet, or leave the column out."
            )
    return selected


class ExcludedColumn(NamedTuple):
    """A column that is not used as a feature, with the reason and the remedy."""

    name: str
    reason: str  # A short phrase, such as "dates" or "mostly empty".
    remedy: str  # A sentence, or empty if selecting the column is sufficient.


_DERIVED_COLUMN_REMEDY = "A column that follows from others would count the same facts twice."
_USER_CHOICE_REASON = "your choice"
_ROUTINE_REASONS = {
    _USER_CHOICE_REASON,
    ROW_NAME_REASON,
    SECONDARY_AGGREGATE_REASON,
    SemanticType.LABEL.value,
    SemanticType.SEQUENCE_NUMBER.value,
}
_REMEDIES = {
    SemanticType.MIXED_UNITS: "Put mixed units into one unit in your spreadsheet.",
    SemanticType.DATE: "The Data page can turn dates into days, with one row per ID, and read times as durations.",
    SemanticType.NAME: "Text that seldom repeats must first be sorted into categories.",
    SemanticType.CONSTANT: "A column needs at least two different values.",
}
_REMEDIES |= {
    SemanticType.FREE_TEXT: _REMEDIES[SemanticType.NAME],
    SemanticType.EMPTY: _REMEDIES[SemanticType.CONSTANT],
}


def list_excluded_columns(table: Table, preparation: Preparation) -> list[ExcludedColumn]:
    """Return the columns not used as features, or none if `preparation.columns` is set."""
    if preparation.columns is not None:
        return []
    role_by_name = resolve_roles(table, preparation)
    return [
        ExcludedColumn(profile.name, _USER_CHOICE_REASON, "")
        if profile.name in preparation.roles
        else ExcludedColumn(profile.name, profile.summary, _get_remedy(profile))
        for profile in profile_columns(table)
        if role_by_name[profile.name] not in ("group", "outcome")
    ]


def _get_remedy(profile: ColumnProfile) -> str:
    if profile.derived:
        return _DERIVED_COLUMN_REMEDY
    if (profile.distinct_count > 1) if profile.is_numeric else profile.role == "name":
        return ""
    return _REMEDIES.get(profile.semantic_type, "")


def describe_excluded_columns(table: Table, preparation: Preparation) -> list[str]:
    """Return at most one note that lists the excluded columns, each reason and remedy once."""
    if not (columns := list_excluded_columns(table, preparation)):
        return []
    names_by_reason: dict[str, list[str]] = {}
    for column in columns:
        names_by_reason.setdefault(column.reason, []).append(column.name)
    parts = (
        f"{format_list(column_names, max_items=None)} ({reason})" for reason, column_names in names_by_reason.items()
    )
    remedies = dict.fromkeys(column.remedy for column in columns if column.remedy)
    note = " ".join([f"Not grouped by: {'; '.join(parts)}.", *remedies])
    cli_hint = "To bring one in, name it in --columns." if names_by_reason.keys() != {ROW_NAME_REASON} else ""
    if _REMEDIES[SemanticType.DATE] in remedies:
        cli_hint += " For dates and times, see --per and --read-as."
    note_class = Note if names_by_reason.keys() <= _ROUTINE_REASONS else Caution
    return [note_class(note, cli_hint.strip(), "columns")]


def check_clusterable(table: Table) -> None:
    """Raise `InputError` if `table` has under two rows or is plain text, such as an error page."""
    if len(table.frame) < 2:
        raise InputError(_explain_no_features(table))
    profiles = profile_columns(table)
    is_text_only = len(profiles) <= 2 and not any(profile.is_numeric for profile in profiles)
    if is_text_only and not any(
        profile.distinct_count < len(table.frame) - profile.missing_count > 3 for profile in profiles
    ):
        raise InputError(
            f"This file holds lines of text, from “{profiles[0].name[:60]}” on, and no table to "
            "group. If it is a download, it may be an error page; if not, check the separator."
        )


def _has_numeric_content(profile: ColumnProfile) -> bool:
    return profile.is_numeric or profile.semantic_type is SemanticType.MIXED_UNITS


def _explain_no_features(table: Table) -> str:
    """Return the error message for a table that has no selected columns or too few rows."""
    profiles = profile_columns(table)
    if len(table.frame) < 2:
        return (
            f"The table has {'only one row' if len(table.frame) else 'no rows'} of data, and "
            "grouping needs several. Check that this is the right file and header row."
        )
    if usable := [profile.name for profile in profiles if profile.role == "group"]:
        return f"No column is chosen to group by. Choose at least one, such as {usable[0]}."

    if any(profile.semantic_type is SemanticType.DISTANCES for profile in profiles):
        return (
            "This table sets every row against every other, so it holds distances or similarities, "
            "not measurements. Bring a table with one row for each thing and one column for each "
            "measurement of it, such as its coordinates."
        )
    categories = find_categorical_columns(table)
    suggestion = "Text columns can be chosen as categories to group by"
    numeric_profiles = [
        profile
        for profile in profiles
        if _has_numeric_content(profile) and profile.semantic_type is not SemanticType.EMPTY
    ]
    if not numeric_profiles and any(profile.distinct_count for profile in profiles):
        remedy = f": choose from {format_list(categories)}" if categories else ", if their values repeat"
        return (
            f"Every column holds text, so there is nothing to measure. {suggestion}{remedy}. "
            "If some should be numbers, check the separator and the decimal mark."
        )
    if not numeric_profiles:
        return f"All {format_count(len(table.frame), 'row')} are empty. Check that this is the right file."
    column_summary = format_list(f"{profile.name} holds {profile.semantic_type.value}" for profile in numeric_profiles)
    text_columns = [profile.name for profile in profiles if profile.name in categories and not profile.is_numeric]
    remedy = f" {suggestion}: choose from {format_list(text_columns)}." if text_columns else ""
    return f"No column looks like a measurement: {column_summary}. Choose the columns to group by yourself.{remedy}"
