"""Inference of a column's semantic type from its name and its values.

A name alone never excludes a numeric column: its values must also fit the type.
"""

import re
from enum import Enum

import numpy as np
import pandas as pd

from robustkm.data import keywords
from robustkm.data.keywords import ParsedColumnName
from robustkm.data.months import MONTHS, translate_month_name
from robustkm.data.statistics import NumericColumnStats, TextColumnStats, has_too_many_categories
from robustkm.limits import MAX_CLUSTERS
from robustkm.utils.arrays import FloatArray

MAX_LOW_CARDINALITY = 60


class SemanticType(Enum):
    """The kind of data in a column. Each value completes "The column holds ..."."""

    MEASUREMENT = "measurements"
    MIXED_UNITS = "numbers in mixed units"
    CATEGORY = "categories"
    CODE = "codes"
    POSTCODE = "postcodes"
    LABEL = "known labels"
    ID = "IDs"
    SEQUENCE_NUMBER = "running numbers"
    NAME = "names"
    FREE_TEXT = "free text"
    DATE = "dates"
    YEAR = "years"
    DATE_PART = "parts of dates"
    SURVEY_METADATA = "the survey tool's own records"
    DISTANCES = "distances"
    CONSTANT = "one value"
    EMPTY = "no values"


# Types whose numbers identify a category and are not quantities.
CODE_TYPES = SemanticType.CODE, SemanticType.POSTCODE, SemanticType.LABEL

_MONTH_PATTERN = rf"({'|'.join(month.abbreviation for month in MONTHS)})[a-z]*\.?"
_DATE_PATTERN = re.compile(
    rf"(\d{{4}}[-/.]\d\d?([-/.]\d\d?)?|\d\d?[-/.]\d\d?[-/.](\d\d){{1,2}}|\d\d?:\d\d(:[\d.]+)?"
    rf"|(\d\d?[- ])?{_MONTH_PATTERN}[- ](\d\d?,? )?(\d\d){{1,2}}|\d{{4}}[- ]?q[1-4])([ t,].*)?",
    re.IGNORECASE,
)
_NUMBER_WITH_UNIT_PATTERN = re.compile(r"[-+]?\d[\d.,]* ?([^\W\d_]{0,5})")


def infer_semantic_type(
    parsed_name: ParsedColumnName,
    stats: NumericColumnStats | TextColumnStats,
    all_names: set[str],
    is_first_column: bool,
) -> SemanticType:
    """Return the semantic type of a column.

    `all_names` holds all of the table's column names in lower case.
    """
    if stats.distinct_count < 2:
        return SemanticType.CONSTANT if stats.distinct_count else SemanticType.EMPTY
    if isinstance(stats, TextColumnStats):
        return _infer_text_type(parsed_name, stats)
    if _is_numeric_date_column(parsed_name, stats):
        return SemanticType.DATE
    if not stats.is_integer:
        return SemanticType.MEASUREMENT
    if parsed_name.joined in ("x", "y", "z") and {"x", "y"} <= all_names:
        return SemanticType.MEASUREMENT
    if type_from_name := _infer_type_from_name(parsed_name, stats):
        return type_from_name
    if parsed_name.has_any(keywords.QUANTITIES):
        return SemanticType.MEASUREMENT
    if _is_sequence_column(parsed_name, stats, is_first_column):
        return SemanticType.SEQUENCE_NUMBER
    min_id_digits = 7 if is_first_column and not parsed_name.is_numbered else 10
    is_long_id = stats.is_unique and stats.value_count >= 20 and stats.digit_count >= min_id_digits
    return SemanticType.ID if is_long_id or is_repeating_id_column(parsed_name, stats) else SemanticType.MEASUREMENT


def _infer_text_type(parsed_name: ParsedColumnName, stats: TextColumnStats) -> SemanticType:
    if parsed_name.label_rank is not None and _has_label_cardinality(stats):
        return SemanticType.LABEL
    if np.mean([bool(_DATE_PATTERN.fullmatch(translate_month_name(text))) for text in stats.examples]) >= 0.9:
        return SemanticType.DATE
    if parsed_name.has_any(keywords.POSTCODE):
        return SemanticType.POSTCODE
    if stats.distinct_count <= min(MAX_LOW_CARDINALITY, max(2, 0.7 * stats.value_count)):
        return SemanticType.CATEGORY
    if parsed_name.head_noun in keywords.FREE_TEXT or np.median([len(text) for text in stats.examples]) > 60:
        return SemanticType.FREE_TEXT
    if parsed_name.is_id or parsed_name.head_noun in keywords.CODE:
        return SemanticType.ID
    return SemanticType.MIXED_UNITS if _has_mixed_units(stats) else SemanticType.NAME


def _has_mixed_units(stats: TextColumnStats) -> bool:
    """Return whether the values are numbers in several units, as in 70 kg and 500 g, or 12K and 4.1M."""
    units = [match[1] for text in stats.examples if (match := _NUMBER_WITH_UNIT_PATTERN.fullmatch(text))]
    return len(units) >= 0.9 * len(stats.examples) and 1 < len(set(units)) <= 4


def _has_label_cardinality(stats: NumericColumnStats | TextColumnStats) -> bool:
    return stats.distinct_count <= 2 * MAX_CLUSTERS and stats.distinct_count < stats.value_count


def _infer_type_from_name(parsed_name: ParsedColumnName, stats: NumericColumnStats) -> SemanticType | None:
    """Return the type of an integer column whose name shows that it is no quantity, or None."""
    if _is_label_column(parsed_name, stats):
        return SemanticType.LABEL
    if parsed_name.has_any(keywords.POSTCODE) and not parsed_name.has_any(keywords.QUANTITIES | keywords.PREPOSITIONS):
        return SemanticType.POSTCODE
    if _is_year_column(parsed_name, stats):
        return SemanticType.YEAR
    if _is_date_part_column(parsed_name, stats):
        return SemanticType.DATE_PART
    if _is_code_column(parsed_name, stats):
        return SemanticType.CODE
    return SemanticType.ID if _is_id_column(parsed_name, stats) else None


def _has_code_distribution(stats: NumericColumnStats) -> bool:
    """Return whether the values repeat and are small or consecutive, unlike 85, 120 and 240."""
    is_low_cardinality = stats.distinct_count <= MAX_LOW_CARDINALITY and not stats.is_unique
    return is_low_cardinality and stats.minimum >= -1 and (stats.is_dense or stats.get_quantile(0.9) < 10)


def _is_label_column(parsed_name: ParsedColumnName, stats: NumericColumnStats) -> bool:
    if parsed_name.joined == "y" and not parsed_name.is_numbered:
        return stats.distinct_count <= min(3, stats.value_count / 5) and _has_code_distribution(stats)
    if parsed_name.joined in ("target", "outcome"):  # These names can also mean a quota or a score.
        return stats.distinct_count <= 20 and _has_code_distribution(stats) and parsed_name.label_rank is not None
    return parsed_name.label_rank is not None and _has_label_cardinality(stats)


def _is_date_part_column(parsed_name: ParsedColumnName, stats: NumericColumnStats) -> bool:
    max_value = keywords.DATE_PART_MAXIMA.get(parsed_name.joined)
    return max_value is not None and not parsed_name.is_numbered and stats.minimum >= 0 and stats.maximum <= max_value


def _is_count_column(parsed_name: ParsedColumnName, stats: NumericColumnStats) -> bool:
    """Return whether the column holds counts, as "Staff" or "room_num" may."""
    has_count_name = parsed_name.has_any(keywords.COUNTABLE_ITEMS) and not parsed_name.has_any(
        keywords.ID | keywords.CATEGORY_NOUNS
    )
    return has_count_name and stats.distinct_count < 0.8 * stats.value_count and stats.get_quantile(0.5) < 100


def _is_code_column(parsed_name: ParsedColumnName, stats: NumericColumnStats) -> bool:
    if parsed_name.head_noun in keywords.CODE:
        return not has_too_many_categories(stats.distinct_count, stats.value_count)
    if _is_count_column(parsed_name, stats):
        return False
    if parsed_name.is_id:
        return stats.distinct_count <= min(MAX_LOW_CARDINALITY, stats.value_count / 2)
    if parsed_name.is_numbered:
        return False
    if parsed_name.joined in keywords.CATEGORY_NOUNS:
        return stats.is_dense or not has_too_many_categories(stats.distinct_count, stats.value_count)
    has_category_name = (
        parsed_name.head_noun in keywords.CATEGORY_NOUNS
        or parsed_name.joined in keywords.STANDALONE_CATEGORY_NOUNS | keywords.NUMBERED_ITEMS
    )
    return has_category_name and _has_code_distribution(stats)


def _is_id_column(parsed_name: ParsedColumnName, stats: NumericColumnStats) -> bool:
    if parsed_name.head_noun in keywords.CODE:
        return True
    if _is_count_column(parsed_name, stats):
        return False
    if parsed_name.is_id:
        return True
    if parsed_name.has_any(keywords.PHONE) and not parsed_name.has_any(keywords.QUANTITIES):
        return stats.get_quantile(0.1) >= 1e6
    if parsed_name.joined in keywords.NUMBERED_ITEMS and not parsed_name.is_numbered:
        is_not_count = stats.value_count >= 8 and not parsed_name.has_any(keywords.COUNTABLE_ITEMS)
        return (
            stats.is_dense
            or (stats.digit_count >= 4 and stats.is_unique)
            or (is_not_count and stats.minimum > 0 and (stats.is_unique or parsed_name.has_any(keywords.ENTITIES)))
        )
    if not (parsed_name.head_noun in keywords.NUMBER or parsed_name.has_any(keywords.ID_NUMBER)) or not stats.is_unique:
        return False
    # A "Docket number" has a fixed number of digits, unlike a "Reynolds number".
    is_serial = stats.value_count >= 20 and stats.digit_count >= 4 and parsed_name.head_noun != "index"
    is_serial |= (
        stats.value_count >= 8
        and parsed_name.has_any(keywords.ID_NUMBER)
        and not parsed_name.has_any(keywords.PREPOSITIONS)
    )
    return is_serial or stats.consecutive_fraction == 1


def _is_year_column(parsed_name: ParsedColumnName, stats: NumericColumnStats) -> bool:
    if parsed_name.is_numbered or parsed_name.has_any(keywords.AGE_PROXIES | keywords.QUANTITIES):
        return False
    if parsed_name.joined in keywords.YEAR:
        return stats.is_mostly_within(1500, 2100) or stats.is_mostly_within(50, 99)
    has_year_name = parsed_name.has_any(keywords.YEAR) or parsed_name.joined in ("time", "period", "season", "wave")
    return has_year_name and stats.is_mostly_within(1800, 2100)


def _is_numeric_date_column(parsed_name: ParsedColumnName, stats: NumericColumnStats) -> bool:
    """Return whether the numbers are dates: 20240131, 202401, spreadsheet serials or Unix time."""
    if parsed_name.head_noun in keywords.DATE or parsed_name.joined == "dateofbirth":
        return True
    if parsed_name.has_any(keywords.QUANTITIES):
        return False
    has_date_name = parsed_name.has_any(keywords.DATE) or parsed_name.may_be_timestamp
    if stats.is_mostly_within(19_000_101, 21_001_231) and (has_date_name or stats.distinct_count >= 8):
        return stats.is_integer and _are_valid_dates(stats.values // 100, stats.values % 100)
    if not has_date_name:
        return False
    if stats.is_mostly_within(190_001, 210_012):
        return stats.is_integer and _are_valid_dates(stats.values, np.ones(1))
    # About 1990 to 2035 in days, seconds and milliseconds. Days start in 1927 if the name has a date keyword.
    date_ranges = (10_000 if parsed_name.has_any(keywords.DATE) else 33_000, 49_500), (6e8, 2.1e9), (6e11, 2.1e12)
    return any(stats.is_mostly_within(low, high) for low, high in date_ranges)


def _are_valid_dates(year_months: FloatArray, days: FloatArray) -> bool:
    months = year_months % 100
    return bool(np.mean((months >= 1) & (months <= 12) & (days >= 1) & (days <= 31)) >= 0.95)


def _is_sequence_column(parsed_name: ParsedColumnName, stats: NumericColumnStats, is_first_column: bool) -> bool:
    """Return whether the values are sequence numbers, even if shuffled, filtered or restarted."""
    if stats.consecutive_fraction == 1 and is_first_column and stats.minimum in (0, 1):
        return stats.value_count >= (5 if parsed_name.is_placeholder else 8)
    if stats.consecutive_fraction >= 0.9 and stats.distinct_count >= (20 if stats.is_dense else 50):
        return True
    # Measurements this dense would have many duplicates by chance.
    value_range = 2 * (stats.get_quantile(0.75) - stats.get_quantile(0.25)) + 1
    return stats.is_unique and stats.value_count**2 / (2 * value_range) >= 12


def is_unique_id_column(parsed_name: ParsedColumnName, stats: NumericColumnStats, frame: pd.DataFrame) -> bool:
    """Return whether the first column of `frame` holds unique IDs, regardless of its name.

    Such IDs are uncorrelated with every other column. Measurements with the same properties would not help to find
    clusters either.
    """
    if not (stats.is_unique and _has_id_distribution(parsed_name, stats)):
        return False
    correlations = frame.head(2000).select_dtypes("number").iloc[:, :30].corr("spearman").iloc[0, 1:]
    return len(correlations) > 1 and not (correlations.abs() > 3 * max(stats.value_count**-0.5, 0.025)).any()


def is_repeating_id_column(parsed_name: ParsedColumnName, stats: NumericColumnStats) -> bool:
    """Return whether the values are IDs that repeat. Such sparse measurements would not."""
    is_sparse = stats.maximum - stats.minimum > 20 * stats.value_count
    return is_sparse and stats.distinct_count < 0.7 * stats.value_count and _has_id_distribution(parsed_name, stats)


def _has_id_distribution(parsed_name: ParsedColumnName, stats: NumericColumnStats) -> bool:
    """Return whether the values are uniformly distributed, fixed-width, unrounded integers."""
    if not (stats.is_integer and stats.distinct_count >= 20 and stats.digit_count >= 4):
        return False
    if (
        parsed_name.is_numbered
        or parsed_name.has_any(keywords.QUANTITIES | keywords.MONEY)
        or parsed_name.joined in ("x", "y", "z")
    ):
        return False
    values = np.unique(stats.sorted_values)
    uniform_values = np.linspace(stats.minimum, stats.maximum, len(values))
    is_uniform = abs(values - uniform_values).max() < 1.6 * (stats.maximum - stats.minimum) / np.sqrt(len(values))
    return bool(is_uniform and np.mean(np.isin(values % 10, (0, 5, 9))) < 0.7)
