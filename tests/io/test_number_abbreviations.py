"""Tests that 92.1K is parsed as a number only if its column disambiguates the suffix."""

from math import nan

import numpy as np
import pytest

from robustkm import Preparation, Settings, read_table
from robustkm.analysis.run import run_on
from robustkm.data.table import ReadQuestion
from robustkm.persistence import apply_model, build_model
from robustkm.persistence.read_options import read_table_for_model
from robustkm.settings import ReadOptions
from robustkm.views.formatting import format_value
from tests.helpers import READING_CASES

SUFFIXES_PATH = READING_CASES / "suffixes.csv"


def read_cells(cells, **options):
    lines = (f"{cell}\t{7 * n % 5}" for n, cell in enumerate(cells))
    return read_table("\n".join(["x\tn", *lines]).encode(), **options)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["92.1K", "4.1M", "850", "n/a"], [92_100, 4_100_000, 850, nan]),
        (["$3.2M", "($1.5M)", "-$4M"], [3.2e6, -1.5e6, -4e6]),
        (["£5m", "£2bn"], [5e6, 2e9]),
        (["1.2m", "340k", "5m"], [1.2e6, 340e3, 5e6]),
        (["45k", "60k"], [45e3, 60e3]),
        (["850", "1.2K", "990", "14K"], [850, 1200, 990, 14e3]),
        (["45000", "60K", "52000"], [45e3, 60e3, 52e3]),
        (["1,5 Mio. €", "800 Tsd. €"], [1.5e6, 800e3]),
        (["3,2 M€", "900 K€"], [3.2e6, 900e3]),
        (["2.5 million", "3 million"], [2.5e6, 3e6]),
    ],
)
def test_magnitude_suffixes_are_expanded(cells, expected):
    table = read_cells(cells)
    np.testing.assert_array_equal(table.frame.x, expected)
    assert 'abbreviations in "x"' in " ".join(table.notes)


@pytest.mark.parametrize(
    "cells",
    [
        ["5 m", "7.5 m", "12 m"],
        ["300 K", "295.5 K", "310 K"],
        ["300 K", "295", "310 K", "288"],
        ["12B", "3B", "7B"],
        ["12", "12B", "14", "3", "9"],
        ["12A", "12B", "3K", "4M"],
        ["800m", "5k", "400m", "10k"],
        ["0.5M", "1M", "2M"],
        ["4 mm", "2.5 m", "3 mm"],
        ["$50K", "$50K-$75K", "$75K"],
    ],
)
def test_units_and_identifiers_are_not_expanded(cells):
    try:
        table = read_cells(cells)
    except ReadQuestion:
        return
    assert table.frame.x.dtype == "str" or table.frame.x.max() < 1000


def test_uniform_upper_case_suffix_adds_question():
    table = read_cells(cells := ["92.1K", "45K", "3K"])
    (question,) = table.questions
    assert question.choices[0].label == "92.1K is 92,100"
    expanded_table, text_table = (read_cells(cells, read_as=choice.value) for choice in question.choices)
    assert (expanded_table.frame.x[0], text_table.frame.x[0], text_table.questions) == (92_100, "92.1K", ())


def test_sentinel_matches_only_whole_cell():
    table = read_cells(["99K", "99", "2M", "$$", "1K"], missing_codes=["99", "$$"])
    np.testing.assert_array_equal(table.frame.x, [99e3, nan, 2e6, nan, 1e3])


def test_long_abbreviated_column_is_expanded():
    assert read_cells(["1.5K", "2M", "3K"] * 4000).frame.x[1] == 2e6


def test_abbreviated_file_gives_three_clusters_and_model_parses_next_file():
    run = run_on(table := read_table(SUFFIXES_PATH), Settings())
    assert sorted(len(set(third)) for third in np.split(run.fit.labels, 3)) == [1, 1, 1]
    assert len(set(run.fit.labels)) == 3
    formatted_values = [format_value(table.formats["Revenue"], value) for value in (92_140, 3.24e6)]
    assert formatted_values == ["$92.1K", "$3.2M"]
    next_file = b"Channel,Followers,Revenue,Posts,Age months\na,3M,$2M,4,5\nb,4M,$1M,6,7\n"
    next_table, _ = read_table_for_model(build_model(run), next_file, ReadOptions())
    assert next_table.frame.Followers.tolist() == [3e6, 4e6]


def test_categorical_column_of_model_is_not_expanded(tmp_path):
    def build_csv(plans):
        return "plan,n\n" + "".join(f"{plans[n % 3]},{n * 37 % 101}\n" for n in range(60))

    preparation = Preparation(columns=("plan", "n"))
    training_table = read_table(build_csv(["5K", "10K", "50K"]).encode())
    run = run_on(training_table, Settings(k=2, algorithm="kprototypes", preparation=preparation))
    (path := tmp_path / "next.csv").write_text(build_csv(["5K", "10K", "1M"]))
    assert "In 20 rows, plan holds" in " ".join(apply_model(build_model(run), path).features.notes)
