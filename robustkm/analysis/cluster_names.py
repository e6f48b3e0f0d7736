"""Suggested cluster names, such as "High income, few visits".

Every word of a name is true of the exported data.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from robustkm.analysis.column_names import format_name_as_words
from robustkm.analysis.rank_contrasts import RankContrast, StratifiedSample
from robustkm.data.keywords import MONEY, ParsedColumnName
from robustkm.data.statistics import to_float_array
from robustkm.data.table import Table
from robustkm.features import Column, Features
from robustkm.fit import Fit
from robustkm.utils.arrays import BoolArray, FloatArray, IntArray, split_indices_by_cluster
from robustkm.utils.text import format_label

_MAX_NAME_LENGTH = 48  # characters; exceeded only where necessary to distinguish two names
_MIN_EFFECT_SIZE = 0.3  # a cluster is called high or low beyond this effect size
# Mean percentile ranks that differ by this much separate two clusters completely.
_FULL_SEPARATION_RANK_DIFFERENCE = 0.35
_COUNT_NOUN_PATTERN = re.compile(r"num(?:ber)? (?:of )?(.+)|(\w+ )?\w+[^su]s( (per|since|from|in|to|at) .*)?")
_QUALIFIER_POSITION_PATTERN = re.compile(r"^(?=(high|low|many|few|recent)\b)")
_LEVEL_TEMPLATES = {  # for the levels lowest, low, medium, high and highest
    "amount": ("lowest {}", "low {}", "medium {}", "high {}", "highest {}"),
    "count": ("fewest {}", "few {}", "medium {}", "many {}", "most {}"),
    "age": ("youngest", "younger", "medium age", "older", "oldest"),
    "recency": ("most recent", "recent", "less recent", "not recent", "least recent"),
}


class NameSuggestion(NamedTuple):
    """A suggested cluster name, with the columns and the statistic that it is based on."""

    name: str
    columns: tuple[str, ...]  # the columns that the name mentions
    average: str = "mean"  # or "median": the statistic that the name describes, the same for all clusters


@dataclass(frozen=True, eq=False)
class _Descriptor:
    """Candidate phrases from a numeric column, or from one category of a column.

    Each list has one entry for each cluster.
    """

    column: str
    contrast: RankContrast
    phrases: list[str]  # such as "high income"; empty if no phrase is true
    phrase_weights: list[float]  # usefulness of each phrase in a name, at most about 1
    numeric_phrases: list[str]  # such as "income around 300", for clusters that `phrases` cannot distinguish
    levels: FloatArray = field(default_factory=lambda: np.zeros(0))  # from −2 (lowest) to 2 (highest)


def suggest_cluster_names(
    table: Table, features: Features, fit: Fit, display_names: list[str], nominal_mask: BoolArray
) -> list[NameSuggestion]:
    """Return a suggested name for each cluster of `fit`.

    `display_names` and `nominal_mask` have one entry for each feature. `nominal_mask` marks the features with no
    meaningful mean.
    """
    if fit.k == 1:
        return [NameSuggestion("All together", ())]
    sample, members = StratifiedSample.from_fit(features, fit), split_indices_by_cluster(fit.labels, fit.k)
    descriptors: list[_Descriptor] = []
    numeric_columns = []
    for index in features.column_order:  # breaks ties independently of the file's column order
        column, words = features.columns[index], format_name_as_words(display_names[index])
        if nominal_mask[index] or (np.isin(features.values[:, index], (0, 1)).all() and not column.log_transform):
            descriptors += _iter_category_descriptors(sample, column, features.observed[:, index], members, words)
            continue
        cells = to_float_array(table.frame[column.name])
        cells = column.circular_transform.transform(cells) if column.circular_transform else cells
        cluster_values = [*(cells[features.rows[rows]] for rows in members), cells]
        contrast = sample.compute_contrast(cells[features.rows[sample.rows]])
        summary = np.array([_compute_statistics(values) for values in cluster_values]).T
        numeric_columns.append((column, words, contrast, summary))
    average = "median" if any(_is_mean_distorted(*entry[2:]) for entry in numeric_columns) else "mean"
    descriptors += [_build_numeric_descriptor(*entry, average) for entry in numeric_columns]
    leading_descriptors = _find_ordering_descriptors(descriptors, fit.k)[:1]  # every name starts with it
    names = [_select_phrases(descriptors, leading_descriptors, cluster, fit.k) for cluster in range(fit.k)]
    for _ in range(2):
        _disambiguate_names(names, descriptors)
    for descriptor in descriptors:
        _qualify_moderate_levels(names, descriptor)
    texts = [(", ".join(name.values()) or "mixed", tuple(name)) for name in names]
    return [NameSuggestion(text[0].upper() + text[1:], columns, average) for text, columns in texts]


def _find_ordering_descriptors(descriptors: list[_Descriptor], k: int) -> list[_Descriptor]:
    """Return the descriptors that give each of the `k` clusters a different phrase, strongest first."""
    min_strength = 0.85 * (1 - 1 / k**2)  # K equally sized, fully separated clusters have a strength of 1 − 1/K²
    ordering_descriptors = (
        descriptor
        for descriptor in descriptors
        if descriptor.contrast.strength > min_strength and len(set(descriptor.phrases) - {""}) == k
    )
    return sorted(ordering_descriptors, key=lambda item: -item.contrast.strength * max(item.phrase_weights))


def _disambiguate_names(names: list[dict[str, str]], descriptors: list[_Descriptor]) -> None:
    """Extend each duplicate in `names`, in place, by the phrase or else the number that best separates it."""
    phrase_sets = [set(name.values()) for name in names]
    for cluster, name in enumerate(names):
        duplicates = [i for i, phrases in enumerate(phrase_sets) if i != cluster and phrases == phrase_sets[cluster]]
        if duplicates and (usable := [item for item in descriptors if item.numeric_phrases[cluster]]):
            best = max(usable, key=lambda item: _compute_rank_separations(item, cluster)[duplicates].min())
            is_unique = best.phrases[cluster] not in ("", *(best.phrases[other] for other in duplicates))
            name[best.column] = (best.phrases if is_unique else best.numeric_phrases)[cluster]


def _qualify_moderate_levels(names: list[dict[str, str]], descriptor: _Descriptor) -> None:
    """Change "high" to "fairly high" in `names` if the name of the highest cluster omits the descriptor's column."""
    column, levels, phrases = descriptor.column, descriptor.levels, descriptor.phrases
    for extreme_cluster in np.flatnonzero(abs(levels) == 2):
        if column in names[extreme_cluster]:
            continue
        for cluster in np.flatnonzero(2 * levels == levels[extreme_cluster]).tolist():
            if names[cluster].get(column) == phrases[cluster]:
                names[cluster][column] = _QUALIFIER_POSITION_PATTERN.sub("fairly ", phrases[cluster])


def _select_phrases(
    descriptors: list[_Descriptor], leading_descriptors: list[_Descriptor], cluster: int, k: int
) -> dict[str, str]:
    """Return up to two phrases for `cluster`, by column name.

    The first is the most informative. The second best separates the cluster from those that are still similar.
    """
    name, similarities = dict[str, str](), np.ones(k)

    def score_descriptor(descriptor: _Descriptor) -> float:
        """Score a phrase, preferring short ones and penalising overlapping column names.

        For example, "cash advance" adds little to "cash advance count".
        """
        is_redundant = any(used_column in descriptor.column or descriptor.column in used_column for used_column in name)
        separation = (
            similarities @ _compute_rank_separations(descriptor, cluster).clip(0, 1) / (k - 1)
            + descriptor.contrast.effect_sizes[cluster] ** 2 / 3
        )
        return (
            separation
            * descriptor.phrase_weights[cluster]
            * (1 - len(descriptor.phrases[cluster]) / 200)
            / (1 + is_redundant)
        )

    for candidates, min_score in ((leading_descriptors or descriptors, 0), (descriptors, 0.075)):
        best = max(
            (descriptor for descriptor in candidates if descriptor.column not in name),
            key=score_descriptor,
            default=None,
        )
        remaining_length = _MAX_NAME_LENGTH - len("".join(name.values())) if name else np.inf
        if best and 0 < len(best.phrases[cluster]) < remaining_length and score_descriptor(best) > min_score:
            name[best.column] = best.phrases[cluster]
            similarities = similarities * (1 - _compute_rank_separations(best, cluster).clip(0, 1))
    return name


def _compute_rank_separations(descriptor: _Descriptor, cluster: int) -> FloatArray:
    mean_ranks = descriptor.contrast.mean_ranks
    return np.abs(mean_ranks[cluster] - mean_ranks) / _FULL_SEPARATION_RANK_DIFFERENCE


def _compute_statistics(values: FloatArray) -> list[float]:
    """Return the mean, percentiles 10, 50 and 90, and the fractions of zeros and of integers."""
    values = np.sort(values[~np.isnan(values)])  # a floating-point sum depends on the order
    if not len(values):
        return [np.nan] * 6
    fractions = (values == 0).mean(), (values % 1 == 0).mean()
    return [values.mean(), *np.percentile(values, [10, 50, 90]), *fractions]


def _is_mean_distorted(contrast: RankContrast, summary: FloatArray) -> bool:
    """Return whether extreme values pull a cluster's mean well outside most of its rows.

    A column that hardly separates the clusters is ignored.
    """
    means, low, _, high = summary[:4]
    max_excess = np.fmax.reduce(np.maximum(means - high, low - means))
    return contrast.strength > 0.1 and max_excess > (high - low)[-1] / 10 > 0


def _compute_levels(averages: FloatArray, overall_average: float, contrast: RankContrast) -> FloatArray:
    """Return each cluster's level from −2 (lowest) to 2 (highest), or NaN if none applies."""
    # Both on average and for most of its rows.
    high_mask = (averages > overall_average) & (contrast.effect_sizes > _MIN_EFFECT_SIZE)
    low_mask = (averages < overall_average) & (contrast.effect_sizes < -_MIN_EFFECT_SIZE)
    floor = np.max(averages[low_mask], initial=float(np.fmin.reduce(averages)))
    ceiling = np.min(averages[high_mask], initial=float(np.fmax.reduce(averages)))
    levels = np.select([high_mask, low_mask, (floor < averages) & (averages < ceiling)], [1, -1, 0], np.nan)
    for sign, side_mask in ((1, high_mask), (-1, low_mask)):
        first, second = top_two = np.argsort(-sign * averages, kind="stable")[:2]
        if side_mask[top_two].all() and sign * (contrast.mean_ranks[first] - contrast.mean_ranks[second]) > 0.05:
            levels[first] *= 1 + (averages[first] != averages[second])
    return levels


def _build_numeric_descriptor(
    column: Column, words: str, contrast: RankContrast, summary: FloatArray, average: str
) -> _Descriptor:
    means, _, medians, _, zero_fractions, integer_fractions = summary
    averages = means if average == "mean" else medians
    levels = _compute_levels(averages[:-1], averages[-1], contrast)
    numeric_phrases = [
        _format_approximate_value(column, words, average_value, averages[:-1]) for average_value in averages[:-1]
    ]
    if column.circular_transform or column.km_per_unit:  # a direction or a coordinate is neither high nor low
        return _Descriptor(
            column.name, contrast, numeric_phrases, [contrast.strength] * len(numeric_phrases), numeric_phrases
        )
    kind, is_small = "amount", integer_fractions[-1] > 0.9 and 0 <= medians[-1] < 100
    if words == "age" or (words == "recency" and column.format.suffix == " days"):
        kind = words
    elif (count_match := _COUNT_NOUN_PATTERN.fullmatch(words)) and (is_small or words.startswith(("days", "num"))):
        kind, words = "count", count_match[1] or words
    phrases, phrase_weights = [""] * len(levels), [0.0] * len(levels)
    for c in np.flatnonzero(~np.isnan(levels)):
        phrases[c] = _LEVEL_TEMPLATES[kind][int(levels[c]) + 2].format(words)
        if levels[c] < 0 and zero_fractions[c] > 0.95 and kind in ("amount", "count"):
            phrases[c] = f"almost no {words}" if zero_fractions[c] < 1 else f"no {words}"
        # A high level is more informative than a low one, especially if no cluster is more extreme.
        more_extreme_count = np.count_nonzero((contrast.mean_ranks - contrast.mean_ranks[c]) * np.sign(levels[c]) > 0.1)
        level_weight = 0.9 if kind == "recency" else 1 if levels[c] > 0 else 0.7
        weight = level_weight * 0.7**more_extreme_count if levels[c] else 0.35
        phrase_weights[c] = weight * (1.15 if ParsedColumnName.from_text(words).has_any(MONEY) else 1)
    return _Descriptor(column.name, contrast, phrases, phrase_weights, numeric_phrases, levels)


def _format_approximate_value(column: Column, words: str, average_value: float, averages: FloatArray) -> str:
    """Return a phrase such as "income around 300".

    `average_value` is rounded to two significant digits of itself or of the range of `averages`, whichever is finer.
    """
    if np.isnan(average_value):
        return ""
    spread, column_format = np.nanmax(averages) - np.nanmin(averages), column.format
    circular = column.circular_transform
    decimals = 1 - int(np.floor(np.log10(min(10 if circular else abs(average_value), spread) or spread or 1)))
    value = float(circular.inverse_transform(np.array(average_value)) if circular else average_value)
    displayed_decimals = decimals - 2 if column_format.kind == "percent" else decimals
    text = column_format.format_value(round(value, decimals), max(displayed_decimals, 0))
    return f"{words} around {text}{'°' if circular and not column_format.suffix else ''}"


def _iter_category_descriptors(
    sample: StratifiedSample, column: Column, values: FloatArray, members: list[IntArray], words: str
) -> Iterator[_Descriptor]:
    """Yield a descriptor for each value that could be the majority value of a cluster.

    A cluster is named only after its majority value, which must also be its median.
    """
    observed_values = (cluster_values[~np.isnan(cluster_values)] for cluster_values in map(values.take, members))
    medians = {np.quantile(subset, 0.5, method="lower") for subset in observed_values if len(subset)}
    for code in sorted(medians):
        if column.categories is not None:
            value = column.categories[int(code)]
        elif np.isin(values[~np.isnan(values)], (0, 1)).all():
            value = "yes" if code else "no"
        else:
            value = format_label(round(float(column.inverse_transform(np.array(code))), 9))
        value = value[:60] + "…" if len(value) > 60 else value
        text = {"yes": words, "no": f"{words}: no"}.get(value.casefold(), f"{words} {value}")
        contrast = sample.compute_contrast(values[sample.rows] == code)
        phrases = [text if 2 * (values[rows] == code).sum() > len(rows) else "" for rows in members]
        phrase_weights = (contrast.effect_sizes > _MIN_EFFECT_SIZE / 2) * (0.7 if value.casefold() == "no" else 1.0)
        yield _Descriptor(column.name, contrast, phrases, list(phrase_weights * [*map(bool, phrases)]), phrases)
