"""Column summaries, thumbnail histograms, and display text for the read options."""

import io
from collections import Counter
from collections.abc import Sequence
from dataclasses import fields

import numpy as np

from robustkm.data.statistics import HISTOGRAM_BINS, to_float_array
from robustkm.data.table import Table
from robustkm.io.delimited import SEPARATORS
from robustkm.io.encoding import ENCODINGS
from robustkm.io.workbook import is_workbook
from robustkm.profiling.log_transform import fit_log_scale
from robustkm.profiling.profile import ColumnProfile
from robustkm.profiling.roles import get_column_format, get_column_profile
from robustkm.settings import ReadOptions
from robustkm.settings.preparation import Role
from robustkm.utils.arrays import FloatArray
from robustkm.utils.text import format_list
from robustkm.views.formatting import format_number, truncate_text
from robustkm.views.palette import ACCENT_COLOUR, NEUTRAL_COLOUR

ROLE_TITLES: dict[Role, str] = {
    "group": "Group by",
    "describe": "Describe only",
    "outcome": "Outcome",
    "name": "Row name",
    "ignore": "Ignore",
}
THUMBNAIL_WIDTH, THUMBNAIL_HEIGHT = 110, 24
_MAX_HISTOGRAM_VALUES = 50_000

DECIMAL_SEPARATOR_TITLES = {".": "Point (1.5)", ",": "Comma (1,5)"}
HIDDEN_CELL_TITLES = {"keep": "Read them", "skip": "Leave them out"}
COLUMN_TYPE_TITLES = {
    "number": "Numbers",
    "text": "Text",
    "abbreviated": "Thousands and millions (92.1K)",
    "duration": "Durations (1:02:30)",
    "labelled": "Labelled numbers (5 - Always)",
    "limit": "Values with a limit (<0.01)",
    "degrees": "Degrees (51°30′N)",
    "day.month": "Numbers that became dates",
    "yes-no": "Yes or no",
    "ticks": "Ticks and blanks",
    "choices": "Several options (Bus, Car)",
    "position": "Latitude, longitude",
}
AGGREGATION_TITLES = {
    "amount": "Total and mean",
    "mean": "Mean",
    "date": "Days since, and between",
    "category": "Commonest value",
    "count": "Number of different ones",
    "same": "One value each",
}
AGGREGATION_OPTION_FIELDS = (
    "spread",
    "summaries",
    "date",
    "order",
    "spend",
    "once_per_order",
    "former_figures",
    "period",
)
_MAX_PREVIEW_BYTES, _MAX_PREVIEW_LINES = 200_000, 12


def compute_histogram_counts(table: Table, name: str, log_scale: bool = False) -> list[int]:
    """Return the bin counts of column `name`.

    Extreme values go in an overflow bin at either end, set off by two empty bins.
    """
    profile = get_column_profile(table, name)
    if not profile.is_numeric or (profile.distinct_count <= HISTOGRAM_BINS and not log_scale):
        return list(profile.histogram.counts)
    values = to_float_array(table.frame[name].iloc[:: 1 + len(table.frame) // _MAX_HISTOGRAM_VALUES])
    values = values[~np.isnan(values)]
    if not len(values):
        return list(profile.histogram.counts)
    if log_scale and profile.can_log_transform:
        values = fit_log_scale(values).transform(values)
    return _compute_counts_with_overflow(values / (np.abs(values).max() or 1))


def _compute_counts_with_overflow(values: FloatArray) -> list[int]:
    low, high = np.quantile(values, [0.1, 0.9])
    margin = 1.5 * (high - low) or np.inf
    below_mask, above_mask = values < low - margin, values > high + margin
    central_values = values[~below_mask & ~above_mask]
    fractions = (central_values - central_values.min()) / (np.ptp(central_values) or 1)
    bin_indices = (fractions * HISTOGRAM_BINS).astype(int).clip(max=HISTOGRAM_BINS - 1)
    counts = np.bincount(bin_indices, minlength=HISTOGRAM_BINS).tolist()
    underflow_bins = [int(below_mask.sum()), 0, 0] if below_mask.any() else []
    overflow_bins = [0, 0, int(above_mask.sum())] if above_mask.any() else []
    return underflow_bins + counts + overflow_bins


def build_histogram_svg(counts: Sequence[int], is_feature: bool) -> str:
    """Return an SVG histogram of `counts`, in which every non-empty bin is visible.

    The markup contains no user text.
    """
    bar_width = min(THUMBNAIL_WIDTH / max(len(counts), 1), 20)
    heights = [max(2, THUMBNAIL_HEIGHT * count / max(counts)) if count else 0 for count in counts]
    rectangles = "".join(
        f'<rect x="{index * bar_width:.1f}" y="{THUMBNAIL_HEIGHT - height:.1f}" '
        f'width="{bar_width - 1:.1f}" height="{height:.1f}" rx="1"/>'
        for index, height in enumerate(heights)
        if height
    )
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{THUMBNAIL_WIDTH}" height="{THUMBNAIL_HEIGHT}" '
        f'fill="{ACCENT_COLOUR if is_feature else NEUTRAL_COLOUR}">{rectangles}</svg>'
    )


def describe_column_values(table: Table, name: str) -> str:
    """Return the range of a numeric column, or the most frequent values of a text column."""
    profile = get_column_profile(table, name)
    if not profile.distinct_count:
        return "no values"
    if profile.is_numeric:
        column = table.frame[name]
        column_format, bounds = get_column_format(table, name), (float(column.min()), float(column.max()))
        if column_format.kind == "yes-no":
            return f"{column_format.format_value(column.mean(), 0)} yes"
        use_column_format = column_format.kind != "number" or column_format.prefix or column_format.suffix
        text = " to ".join(
            dict.fromkeys(
                column_format.format_value(value) if use_column_format else format_number(value, 3) for value in bounds
            )
        )
        return text if profile.is_measurement else text.replace(",", "")
    examples = truncate_text(", ".join(profile.histogram.labels[:3]), 60)
    return examples if profile.distinct_count <= 3 else f"{profile.distinct_count:,} values: {examples}"


def describe_column_role(profile: ColumnProfile, role: Role) -> str:
    """Return the reason for the suggested role, and name that role if `role` overrides it."""
    if role == profile.role:
        return profile.reason
    return f"Suggested: {ROLE_TITLES[profile.role].lower()}. {profile.reason}"


def describe_role_counts(roles: dict[str, Role]) -> str:
    """Return a sentence with the number of columns in each role."""
    counts = Counter(roles.values())
    parts = (f"{title.lower()} {counts[role]}" for role, title in ROLE_TITLES.items() if counts[role])
    return f"{len(roles)} columns: {', '.join(parts)}."


def describe_read_overrides(options: ReadOptions) -> dict[str, str]:
    """Return a label for each field of `options` that differs from its default, by field name."""
    return {
        field.name: _describe_read_option(field.name, getattr(options, field.name))
        for field in fields(options)
        if getattr(options, field.name) != getattr(ReadOptions(), field.name)
    }


def _describe_read_option(name: str, value: object) -> str:
    parts = [*map(str, value)] if isinstance(value, tuple | dict) else [str(value)]
    text = " × ".join(parts) if name == "spend" else format_list(parts, max_items=4)
    labels = {
        "separator": f"Separator: {SEPARATORS.get(text, text).lower()}",
        "decimal": f"Decimal {DECIMAL_SEPARATOR_TITLES.get(text, text).lower()}",
        "encoding": ENCODINGS.get(text, text),
        "header_row": f"Header on line {text}" if value else "No header",
        "missing_codes": f"Missing: {text}",
        "text_columns": f"Read as text: {text}",
        "score_answers": "Answers scored",
        "scores": f"Scores for {text}",
        "real_values": f"Real values in {text}",
        "survey_rules": "Answers read as by an earlier release",
        "skip_lines": f"Lines left out: {text}",
        "keep_lines": f"Lines kept as data: {text}",
        "last_row": f"Table ends on line {text}",
        "missing_in": f"Missing-value codes for {text}",
        "read_as": f"How to read {text}",
        "answer_orders": "Answers scored in your order",
        "hidden": f"Hidden cells {'left out' if value == 'skip' else 'read'}",
        "turn": "Turned" if value else "Not turned",
        "per": f"One row per {text}" if value else "The rows as they are",
        "spread": f"A column for each {text}",
        "date": f"Date: {text or 'none'}",
        "order": f"Order: {text or 'each line is one'}",
        "spend": f"Spend: {text or 'none'}",
        "once_per_order": "Counted once an order" if value else "Counted on every line",
        "former_figures": "Summed up as when it was saved",
        "headings": f"Columns matched to {text}",
        "summaries": f"How to sum up {text}",
        "date_order": f"{'Day' if value == 'dmy' else 'Month'} first in dates",
        "unnamed_column": f"The {text} column has no name",
    }
    return truncate_text(labels.get(name, f"{name.replace('_', ' ').capitalize()}: {text}"), 60)


def parse_missing_codes(text: str) -> tuple[str, ...]:
    """Split `text` into unique missing-value codes, at semicolons and commas.

    A comma is a delimiter only before a space or at the end, because "-9,9" is one number.
    """
    codes = (code.strip() for code in f"{text} ".replace(", ", ";").split(";"))
    return tuple(dict.fromkeys(filter(None, codes)))


def decode_first_lines(data: bytes, encoding: str | None) -> str:
    """Return the first lines of a text file, or "" for a binary file.

    Blank lines are preserved, so that the user can read off the header's line number.
    """
    supported_encoding = encoding if encoding in ENCODINGS else "utf-8"
    text = data[:_MAX_PREVIEW_BYTES].decode(supported_encoding or "utf-8", errors="replace").lstrip("\ufeff")
    if "\0" in text or is_workbook(data):
        return ""
    lines = io.StringIO(text, newline=None).readlines()[:_MAX_PREVIEW_LINES]
    return "\n".join(truncate_text(line.rstrip("\n"), 200) for line in lines).rstrip()
