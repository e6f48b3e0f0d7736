"""Results are invariant to the order of a table's rows and columns."""

import numpy as np
import pandas as pd
import pytest

from robustkm import Preparation, Settings, labelled_table, run_on
from robustkm.algorithms import ALGORITHMS
from robustkm.analysis.validation import validate_run
from robustkm.data.table import Table
from robustkm.utils.ordering import compute_canonical_column_order, compute_canonical_row_order
from robustkm.views.k_selection_text import describe_k_selection
from robustkm.views.verdict import build_verdict


def make_unimodal_frame(row_count, seed):
    """Return unimodal data, whose boundaries are sensitive, with skew, ties, NaN and errors."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "spend": rng.lognormal(5, 1, row_count).round(2),
            "height": rng.normal(170, 9, row_count).round(),
            "rooms": rng.integers(1, 6, row_count).astype(float),
            "extras": (rng.exponential(20, row_count) * (rng.random(row_count) < 0.5)).round(),
            "speed": rng.uniform(0, 50, row_count).round(1),
        }
    )
    frame["time left"] = 60 - frame["speed"]
    frame.loc[:2, "height"] *= 10
    return frame.mask(rng.random(frame.shape) < 0.02)


def run_and_label(frame, settings):
    run = run_on(Table.from_frame(frame.reset_index(drop=True)), settings)
    columns = ["cluster", "group_name", "outlier", "runner_up"]
    return run, labelled_table(run)[columns].set_axis(frame.index).sort_index()


def shuffle_frame(frame, seed):
    return frame.sample(frac=1, random_state=seed).sample(frac=1, axis=1, random_state=seed)


@pytest.mark.parametrize(("row_count", "k"), [(40, "auto"), (300, "auto"), (4000, "auto"), (25_000, 5)])
def test_labels_names_flags_and_verdict_are_permutation_invariant(row_count, k):
    frame = make_unimodal_frame(row_count, row_count)
    (original_run, expected), (shuffled_run, actual) = (
        run_and_label(f, Settings(k=k)) for f in (frame, shuffle_frame(frame, 1))
    )
    assert expected.equals(actual)
    original_assessment, shuffled_assessment = validate_run(original_run), validate_run(shuffled_run)
    assert build_verdict(original_run, original_assessment) == build_verdict(shuffled_run, shuffled_assessment)
    assert describe_k_selection(original_run, original_assessment) == describe_k_selection(
        shuffled_run, shuffled_assessment
    )


@pytest.mark.parametrize(
    "overrides",
    [
        *({"algorithm": key} for key, each in ALGORITHMS.items() if each.feature_kind == "numeric"),
        {"outlier": "lof"},
        {"init": "random", "n_init": 1},
        {"shapes": "learned"},
        {"preparation": Preparation(categorical=("rooms",))},
    ],
    ids=str,
)
def test_every_method_is_permutation_invariant(overrides):
    frame = make_unimodal_frame(200, 0).drop(columns=["extras", "time left"])
    settings = Settings(k=4, **overrides)
    assert run_and_label(frame, settings)[1].equals(run_and_label(shuffle_frame(frame, 2), settings)[1])


def test_labels_and_flags_are_invariant_to_column_units():
    frame = make_unimodal_frame(500, 3)
    expected, actual = (run_and_label(f, Settings())[1] for f in (frame, frame * [1000, 2.54, 1, 7, 1, 1]))
    assert expected[["cluster", "outlier"]].equals(actual[["cluster", "outlier"]])


@pytest.mark.parametrize("seed", range(5))
def test_canonical_row_order_is_lexicographic(seed):
    rng = np.random.default_rng(seed)
    values = np.where(rng.random((200, 4)) < 0.1, np.nan, rng.integers(0, [2, 5, 3, 4], (200, 4)))
    columns = compute_canonical_column_order(values, list("abcd"))
    assert columns.tolist() == [1, 3, 2, 0]
    expected = values[np.lexsort(values.T[columns[::-1]])]
    assert np.array_equal(values[compute_canonical_row_order(values, columns)], expected, equal_nan=True)
