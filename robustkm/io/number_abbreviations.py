"""Parsing of numbers with a magnitude suffix, such as 92.1K and $3.2M.

The same letters can also be units (metres, kelvins) or parts of flat numbers.
"""

import re
from collections.abc import Sequence
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from robustkm.io.grid import match_cells, to_numpy_mask
from robustkm.io.number_affixes import CURRENCY_SIGNS
from robustkm.io.number_parsing import ParsedNumbers, parse_numbers
from robustkm.utils.arrays import BoolArray, FloatArray, IntArray

_SUFFIXES_BY_MAGNITUDE = ("k thousand tsd", "m mm mn mln mio million", "b bn bln mrd billion", "t tn trillion")
# The power of 1,000 that each suffix multiplies by.
EXPONENT_BY_SUFFIX = {
    word: exponent for exponent, words in enumerate(_SUFFIXES_BY_MAGNITUDE, start=1) for word in words.split()
}
_ABBREVIATED_NUMBER_PATTERN = (
    rf"^(?P<before>\D*\d(?:[\d.,]*\d)?)(?P<mark>\pZ?(?i:{'|'.join(EXPONENT_BY_SUFFIX)}))\.?"
    rf"(?P<after>\)?(?:\pZ?[{CURRENCY_SIGNS}]|\pZ[A-Z]{{3}})?\)?)$"
)
_UNAMBIGUOUS_SUFFIX_PATTERN = r"k|(?i:[mbt]l?n|mio|mrd|tsd|\w{7,})"  # kelvin is an upper-case K
_MAX_NONCONFORMING_FRACTION = 0.05  # more suggests flat numbers (12A) or ranges (10K-20K)


def parse_abbreviated_numbers(
    cells: pa.Array, native_number_mask: BoolArray | None, missing_codes: Sequence[str]
) -> ParsedNumbers:
    """Parse `cells` as numbers, multiplying each by the magnitude of its suffix."""
    numbers, suffixes, exponents = _split_magnitude_suffixes(cells, native_number_mask, missing_codes)

    def apply_exponents(values: FloatArray) -> FloatArray:
        """Scale `values`, rounding off floating-point error so that 4.1M is 4,100,000."""
        values = values * 1000.0**exponents
        return np.where(np.isclose(values, values.round(), 1e-15, 0), values.round(), values)

    numbers.point_values, numbers.comma_values = (
        apply_exponents(numbers.point_values),
        apply_exponents(numbers.comma_values),
    )
    numbers.fractional_mask |= exponents > 0  # prevents detection as identifiers
    numbers.abbreviations = {1000 ** EXPONENT_BY_SUFFIX[suffix.strip().lower()]: suffix for suffix in suffixes[::-1]}
    return numbers


def has_abbreviated_number(texts: Sequence[str]) -> bool:
    """Return whether any of `texts` is a number with a magnitude suffix."""
    return bool(match_cells(pa.array(texts, pa.string()), _ABBREVIATED_NUMBER_PATTERN).any())


def detect_abbreviations(cells: pa.Array, missing_codes: Sequence[str]) -> Literal["yes", "perhaps", "no"]:
    """Return whether the letters in `cells` are magnitude suffixes.

    The result is "yes" only on conclusive evidence: a currency, an unambiguous suffix, or consecutive magnitudes such
    as K and M.
    """
    if not match_cells(cells, _ABBREVIATED_NUMBER_PATTERN).any():
        return "no"
    numbers, suffixes, exponents = _split_magnitude_suffixes(cells, None, missing_codes)
    unparsed_mask, suffixed_mask = ~(numbers.valid_mask | numbers.missing_mask), exponents > 0
    if (
        not suffixed_mask.any()
        or unparsed_mask.sum() > numbers.valid_mask.sum()
        or (unparsed_mask & match_cells(cells, r"\d") | numbers.unit_mask | numbers.identifier_mask).sum()
        > _MAX_NONCONFORMING_FRACTION * numbers.valid_mask.sum()
    ):
        return "no"
    if any(affixes.currency for affixes in numbers.affixes):
        return "yes"
    suffixes, magnitudes = [suffix.strip() for suffix in suffixes], abs(numbers.resolve_values("."))
    if "mm" in suffixes or ("m" in suffixes and not numbers.fractional_mask[exponents == 2].any()):
        return "perhaps" if 1 in exponents else "no"  # race distances: 800m and 5k
    used_exponents = set(exponents[suffixed_mask].tolist())
    unsuffixed_values = magnitudes[~suffixed_mask & (magnitudes > 0)]
    # 850 is on the same scale as 1.2K, but 295 beside 300 K merely lacks its unit.
    if (
        len(unsuffixed_values)
        and "m" not in suffixes
        and np.median(unsuffixed_values) > 3 * np.median(magnitudes[suffixed_mask])
    ):
        used_exponents.add(int(np.log10(unsuffixed_values.max()) // 3))
    # 60K and 45000.
    has_unabbreviated_thousands = used_exponents == {1} and len(unsuffixed_values) and unsuffixed_values.min() >= 10_000
    if has_unabbreviated_thousands or any(exponent + 1 in used_exponents for exponent in used_exponents):
        return "yes"
    if any(re.fullmatch(_UNAMBIGUOUS_SUFFIX_PATTERN, suffix) for suffix in suffixes):
        return "yes"
    return "perhaps" if {"K", "M"} & set(suffixes) or numbers.fractional_mask[suffixed_mask].any() else "no"


def _split_magnitude_suffixes(
    cells: pa.Array, native_number_mask: BoolArray | None, missing_codes: Sequence[str]
) -> tuple[ParsedNumbers, list[str], IntArray]:
    """Return the unscaled numbers, the distinct suffixes, and each cell's power of 1,000."""
    parts = pc.extract_regex(cells, _ABBREVIATED_NUMBER_PATTERN)
    # Remove sentinels before stripping suffixes, or the sentinel 99 would also match 99K.
    sentinel_mask = to_numpy_mask(pc.is_in(cells, pa.array(missing_codes, pa.string())))
    suffixed_mask = to_numpy_mask(parts.is_valid()) & ~sentinel_mask
    leading_text, suffixes, trailing_text = parts.flatten()
    stripped_cells = pc.if_else(suffixed_mask, pc.binary_join_element_wise(leading_text, trailing_text, ""), cells)
    numbers = parse_numbers(
        pc.if_else(sentinel_mask, "", stripped_cells),
        None if native_number_mask is None else native_number_mask & ~sentinel_mask,
    )
    suffixed_mask &= numbers.valid_mask
    encoded_suffixes = suffixes.filter(suffixed_mask).dictionary_encode()
    unique_suffixes = encoded_suffixes.dictionary.to_pylist()
    exponents = np.zeros(len(cells), np.intp)
    unique_exponents = np.array([EXPONENT_BY_SUFFIX[suffix.strip().lower()] for suffix in unique_suffixes], np.intp)
    exponents[suffixed_mask] = unique_exponents[encoded_suffixes.indices.to_numpy()]
    return numbers, unique_suffixes, exponents
