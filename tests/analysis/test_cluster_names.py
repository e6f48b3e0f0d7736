import re

import numpy as np
import pandas as pd
import pytest

from robustkm import Preparation, labelled_table
from robustkm.analysis.cluster_matching import require_unique_name
from robustkm.analysis.column_names import format_name_as_words, shorten_column_names
from robustkm.errors import InputError
from tests.helpers import run_on_data, run_on_sample


def run_on_blobs(centres, columns, **settings):
    """Cluster blobs around `centres`, of decreasing size so that they are numbered in order."""
    rng = np.random.default_rng(0)
    blobs = [rng.normal(centre, 1, (60 - 5 * i, len(centre))) for i, centre in enumerate(centres)]
    frame = pd.DataFrame(np.vstack(blobs).round(), columns=columns)
    return run_on_data(frame, k=len(centres), **settings)


def test_names_describe_the_distinguishing_features():
    run = run_on_blobs([(90, 10), (20, 40), (90, 40), (20, 10)], ["ANNUAL_INCOME", "Visits"])
    assert [set(name.lower().split(", ")) for name in run.names] == [
        {"high annual income", "few visits"},
        {"low annual income", "many visits"},
        {"high annual income", "many visits"},
        {"low annual income", "few visits"},
    ]
    assert "pay" in run.with_column_names({"ANNUAL_INCOME": "Pay"}).names[0]


def test_clusters_along_one_column_get_distinct_level_words():
    run = run_on_blobs([(10,), (30,), (50,), (70,), (90,)], ["Weight (kg)"])
    assert run.names == tuple(f"{level} weight" for level in ("Lowest", "Low", "Medium", "High", "Highest"))


@pytest.mark.parametrize("seed", range(24))
def test_every_phrase_is_true_of_the_export(seed):
    rng, k = np.random.default_rng(seed), 2 + seed % 6
    values = rng.normal(rng.normal(0, 1.5, (k, 4))[rng.integers(0, k, 300)], 1)
    values[:, :2] = np.exp(values[:, :2])
    values[:, 2] = values[:, 2].clip(0)
    values[0, 3] *= 1000 ** (seed % 2)
    frame = pd.DataFrame(values, columns=["spend", "size", "debt", "heat"])
    frame = frame.mask(rng.random(frame.shape) < 0.02)
    preparation = Preparation(tuple(frame), missing="drop" if seed % 3 else "auto")
    run = run_on_data(frame, k=k, n_init=1, preparation=preparation)
    export, average = labelled_table(run), run.name_suggestions[0].average
    for name in run.names:
        for phrase in name.lower().split(", "):
            word, column, number_text = re.fullmatch(
                r"(?:fairly )?(.*?) ?(spend|size|debt|heat)(?: around (.*))?", phrase
            ).groups()
            cluster_averages = export.groupby("group_name")[column].agg(average)[list(run.names)]
            cluster_average, overall_average = cluster_averages[name], export[column].agg(average)
            zero_fraction = (export[column][export["group_name"] == name].dropna() == 0).mean()
            stated_value = float((number_text or "nan").replace("−", "-").replace(",", ""))
            assert {
                "highest": cluster_average == cluster_averages.max() > overall_average,
                "high": cluster_average > overall_average,
                "medium": cluster_averages.min() < cluster_average < cluster_averages.max(),
                "low": cluster_average < overall_average,
                "lowest": cluster_average == cluster_averages.min() < overall_average,
                "almost no": zero_fraction > 0.95,
                "no": zero_fraction == 1,
                "": stated_value == pytest.approx(cluster_average, rel=0.05),
            }[word], name


def test_high_levels_are_preferred_to_low_levels():
    run = run_on_blobs([(60, 10, 10), (10, 60, 10), (10, 10, 60)], ["Cash", "Credit", "Leasing"])
    assert run.names == ("High cash", "High credit", "High leasing")


def test_column_that_orders_all_clusters_starts_every_name():
    run = run_on_blobs([(10, 90, 10), (30, 10, 10), (50, 10, 90)], ["Pay", "Debt", "Rent"])
    assert [name.split(",")[0] for name in run.names] == ["Low pay", "Medium pay", "High pay"]


def test_circular_column_is_described_by_its_value():
    degrees = np.random.default_rng(0).normal(np.repeat([0, 120, 240], 50), 8).round() % 360
    run = run_on_data({"Wind direction": degrees}, k=3)
    stated_angles = [int(re.fullmatch(r"Wind direction around (\d+)°", name)[1]) for name in run.names]
    assert sorted((angle + 10) % 360 for angle in stated_angles) == pytest.approx([10, 130, 250], abs=4)


def test_categorical_column_is_described_by_its_category():
    run = run_on_sample("survey")
    assert sum("shops online" in name.lower() for name in run.names) == 1


def test_binary_numeric_column_is_described_as_yes_or_no():
    preparation = Preparation(columns=("Member",))
    run = run_on_data({"Member": [1] * 30 + [0] * 20}, k=2, preparation=preparation)
    assert run.features.numeric_names == ["Member"]
    assert run.names == ("Member", "Member: no")


@pytest.mark.parametrize("k", [1, 12, 50])
def test_names_are_short_and_unique(k):
    names = run_on_sample("customers", k=k, n_init=1).names
    assert len({name.casefold() for name in names}) == k
    assert max(map(len, names)) <= 60


def test_user_name_changes_no_colour_and_no_other_name():
    run = run_on_blobs([(10,), (50,), (90,)], ["Weight"])
    renamed_run = run.with_cluster_names(["Green"])
    assert (renamed_run.colours, renamed_run.names) == (run.colours, ("Green", *run.names[1:]))
    assert renamed_run.settings.group_names == ("Green", "", "")
    assert renamed_run.with_cluster_names(["", " "]).settings.group_names == ()


def test_duplicate_names_get_a_suffix_or_are_rejected():
    run = run_on_blobs([(10,), (50,), (90,)], ["Weight"], group_names=("", "low weight", "Low Weight"))
    assert run.names == ("Low weight (3)", "low weight", "Low Weight (2)")
    require_unique_name(run.names, 1, "LOW WEIGHT")
    with pytest.raises(InputError, match="Group 2"):
        require_unique_name(run.names, 0, " LOW WEIGHT")


def test_survey_items_lose_their_common_words():
    rank_question, seen_question = "Please rank the films in order: ", "Which of these films have you seen? "
    films = ["Episode I The Menace", "Episode II The Clones", "Episode IV A New Hope"]
    other_names = [
        *(f"How satisfied are you with the {item} of our shop?" for item in ("staff", "price level")),
        *(f"Rate each of the following aspects [{item}]" for item in ("Speed", "Value for money")),
        *(f"Blood pressure at rest in the morning, week {week}" for week in (1, 2)),
        "Sales in the north",
        "Sales in the south",
    ]
    shortened = shorten_column_names(
        [*(rank_question + film for film in films), seen_question + films[0], seen_question + "None", *other_names]
    )
    assert list(shortened.values()) == [
        "Episode I The Menace (Please rank the…)",
        *films[1:],
        "Episode I The Menace (Which of these…)",
        *("None", "Staff", "Price level", "Speed", "Value for money", "Week 1", "Week 2"),
        *other_names[-2:],
    ]


def test_column_label_is_the_short_name_unless_the_user_set_one():
    columns = [f"How much do you agree that we are {item}?" for item in ("quick", "kind")]
    run = run_on_blobs([(1, 9), (9, 1)], columns, preparation=Preparation(tuple(columns)))
    run = run.with_column_names({columns[0]: "Speed"})
    assert [run.get_column_label(column) for column in columns] == ["Speed", "Kind"]


def test_column_names_are_formatted_as_words():
    column_names = ("CASH_ADVANCE", "UrbanPop", "body_mass_g", "GDP per person", "Income (k$)", "BMI", "_")
    expected = "cash advance", "urban pop", "body mass", "GDP per person", "income", "BMI", "_"
    assert tuple(map(format_name_as_words, column_names)) == expected
    column_names = "YearsAtCompany", "Share of Jan", "SALES_Q3", "Room.Board", "PhD"
    expected = "years at company", "share of Jan", "sales Q3", "room board", "PhD"
    assert tuple(map(format_name_as_words, column_names)) == expected
