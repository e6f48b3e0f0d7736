import numpy as np
import pytest

from robustkm.settings import ReadOptions
from robustkm.views.data_preview import (
    build_histogram_svg,
    compute_histogram_counts,
    decode_first_lines,
    describe_column_values,
    describe_read_overrides,
    parse_missing_codes,
)
from tests.helpers import make_table


def create_single_column_table(values):
    table = make_table({"size": values})
    return table, "size"


def test_extreme_value_goes_in_an_overflow_bin():
    counts = compute_histogram_counts(*create_single_column_table([*np.linspace(0, 10, 200), 9999]))
    assert counts == [10] * 20 + [0, 0, 1]
    assert build_histogram_svg(counts, is_feature=True).count("<rect") == 21


def test_log_scaled_column_is_binned_on_the_log_scale():
    table, name = create_single_column_table(np.geomspace(1, 1e6, 200))
    assert compute_histogram_counts(table, name, log_scale=True) == [10] * 20


def test_all_missing_column_has_an_empty_histogram():
    table, name = create_single_column_table([np.nan] * 5)
    assert "<rect" not in build_histogram_svg(compute_histogram_counts(table, name), is_feature=False)
    assert describe_column_values(table, name) == "no values"


@pytest.mark.parametrize(
    ("text", "expected"),
    [("9999; -1;", ("9999", "-1")), ("9999, not asked,", ("9999", "not asked")), ("-9,9", ("-9,9",))],
)
def test_parse_missing_codes_splits_on_delimiters(text, expected):
    assert parse_missing_codes(text) == expected


def test_read_overrides_include_falsy_values():
    assert describe_read_overrides(ReadOptions()) == {}
    labels = describe_read_overrides(ReadOptions(separator="", header_row=0, skip_lines=(4, 9)))
    assert list(labels.values()) == ["Separator: none (one column)", "No header", "Lines left out: 4 and 9"]


def test_first_lines_are_decoded_for_text_and_empty_for_binary():
    assert decode_first_lines("Title\r\n\r\né;b".encode("cp1252"), "cp1252") == "Title\n\né;b"
    assert decode_first_lines(b"\x89PNG\0\0", None) == ""
