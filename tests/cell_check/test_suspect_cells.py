import numpy as np
import pandas as pd
import pytest

from robustkm import Preparation, Settings, find_suspect_cells, labelled_table, read_table, run_on
from robustkm.cell_check.model import compute_conditional_residuals
from robustkm.data.table import Correction
from robustkm.distances.pairwise import find_nearest_centres
from tests.helpers import run_on_sample, to_csv_bytes


def make_people(row_count=300, seed=0):
    rng = np.random.default_rng(seed)
    is_male = rng.random(row_count) < 0.5
    noise = rng.normal(size=(4, row_count)).clip(-3, 3)  # a chance draw of four sigma would be suspected
    height = 165 + 13 * is_male + 6 * noise[0]
    weight = 0.9 * height - 84 + 5 * noise[1]
    columns = {"height": height.round(), "weight": weight.round(1), "waist": weight + 12 + 3 * noise[2]}
    income = np.exp(10.6 + 0.3 * noise[3]).round(-2)
    return pd.DataFrame({"sex": np.where(is_male, "M", "F"), **columns, "income": income}).round(1)


def run_frame(frame, corrections=(), **settings):
    return run_on(read_table(to_csv_bytes(frame), corrections=corrections), Settings(**{"k": 2} | settings))


def find_likely_errors(frame):
    return find_suspect_cells(run_frame(frame)).query("likely_error")


@pytest.mark.parametrize("seed", range(3))
def test_clean_table_has_no_likely_error(seed):
    assert find_likely_errors(make_people(seed=seed)).empty


@pytest.mark.parametrize(
    ("column", "true_value", "typed_value", "cause"),
    [
        ("weight", 72.5, 725.0, "slipped decimal point"),
        ("weight", 72.5, 7.25, "slipped decimal point"),
        ("weight", 72.5, 159.8, "another unit"),
        ("weight", 72.5, -72.5, "wrong sign"),
        ("height", 174.0, 714.0, "mistyped digits"),
        ("height", 174.0, 999.0, "placeholder"),
        ("height", 174.0, 260.0, "unexplained"),
    ],
)
def test_error_is_found_with_its_cause(column, true_value, typed_value, cause):
    frame = make_people()
    frame.loc[7, ["sex", "height", "weight", "waist"]] = "M", 174.0, 72.5, 84.3
    frame.loc[7, column] = typed_value
    [cell] = find_likely_errors(frame).itertuples()
    assert (cell.row, cell.column, cell.value, cell.cause) == (7, column, typed_value, cause)
    assert cell.expected == pytest.approx(true_value, rel=0.05)
    assert np.isnan(cell.suggestion) if cause in ("placeholder", "unexplained") else cell.suggestion == true_value


def test_swap_lists_both_cells():
    frame = make_people()
    height, weight = frame.loc[3, ["height", "weight"]]
    frame.loc[3, ["height", "weight"]] = weight, height
    errors = find_likely_errors(frame)
    assert set(errors["cause"]) == {"swapped columns"}
    assert dict(zip(errors["column"], errors["suggestion"], strict=True)) == {"height": height, "weight": weight}


@pytest.mark.parametrize("count", [3, 12, 30])
def test_batch_in_another_unit_is_flagged_and_placed_by_its_other_values(count):
    clean = make_people()
    frame = clean.copy()
    frame.loc[: count - 1, "height"] /= 100
    run = run_frame(frame)
    errors = find_suspect_cells(run).query("likely_error").sort_values("row")
    assert errors["suggestion"].tolist() == clean["height"][:count].tolist()
    assert set(errors["cause"]) == {"another unit"}
    assert run.fit.outlier_mask[:count].all()
    assert run.fit.centres[:, 0].min() > 150
    assert run.features.names[0] == "height"
    other_values = np.c_[np.full(count, np.nan), run.features.values[:count, 1:]]
    assert (run.fit.labels[:count] == find_nearest_centres(run.fit.metric, other_values, run.fit.centres)[0]).all()
    assert count < 12 or len(set(run.fit.labels[:count])) == 2
    reason = f"Likely error: height {frame['height'][0]:g} looks like metres. Did you mean {clean['height'][0]:g}?"
    assert labelled_table(run)["outlier_reason"][0] == reason


def test_extra_zeros_do_not_hide_in_a_long_tail():
    frame = make_people(500)
    frame.loc[::50, "income"] *= 10
    assert sorted(find_likely_errors(frame)["row"]) == list(range(0, 500, 50))


def test_several_placeholders_in_a_row_do_not_confirm_each_other():
    frame = make_people()
    frame.loc[5, ["weight", "waist"]] = 0
    errors = find_likely_errors(frame)
    assert sorted(errors["column"]) == ["waist", "weight"]
    assert set(errors["cause"]) == {"placeholder"}


def test_cell_is_judged_against_an_ignored_category():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"site": np.tile(["brook", "pond", "weir"], 60), "reading": np.tile([90, 300, 510], 60)})
    frame["reading"] = (frame["reading"] + rng.normal(0, 8, 180)).round(1)
    frame.loc[30, "reading"] = 402.7
    suspects = find_suspect_cells(run_frame(frame, preparation=Preparation(roles={"site": "ignore"})))
    assert suspects.query("likely_error")["row"].tolist() == [30]
    assert suspects["expected"][0] == pytest.approx(90, abs=8)


def test_cell_is_judged_against_its_own_entity_in_time():
    rng, days = np.random.default_rng(0), np.arange(120)
    dates = pd.date_range("2024-01-01", periods=120).strftime("%Y-%m-%d")
    frames = [
        pd.DataFrame({"station": name, "date": dates, "level": 50 + 20 * np.sin(days / 15 + phase)})
        for name, phase in (("north", 0), ("south", 3))
    ]
    frame = pd.concat(frames, ignore_index=True)
    frame["level"] = (frame["level"] + rng.normal(0, 0.5, 240)).round(1)
    frame.loc[24, "level"] = 41.3  # ordinary for either station, but not in that week
    shuffled = frame.sample(frac=1, random_state=0)
    [cell] = find_likely_errors(shuffled).itertuples()
    assert shuffled.index[cell.row] == 24
    assert cell.expected == pytest.approx(70, abs=2)


def test_large_customer_and_kind_of_row_are_not_errors():
    rng = np.random.default_rng(0)
    size = np.exp(rng.normal(7, 0.6, 400))
    size[0] = 30 * np.median(size)
    frame = pd.DataFrame({name: size * np.exp(rng.normal(0, 0.2, 400)) for name in ("milk", "bread", "tea", "balance")})
    frame.loc[10:29, "balance"] = 0
    assert find_likely_errors(frame.round()).empty


def test_wild_value_among_four_rows_is_an_outlier():
    run = run_frame(pd.DataFrame({"Titre": [18.62, 18.59, 81.64, 18.66]}), k="auto")
    assert run.fit.outlier_mask.tolist() == [False, False, True, False]


def test_order_of_rows_and_columns_changes_nothing():
    frame = make_people(4000)  # more rows than the model is fitted on
    frame.loc[::200, "waist"] *= 10
    shuffled = frame.sample(frac=1, random_state=1).iloc[:, ::-1]
    expected, actual = (find_suspect_cells(run_frame(variant)) for variant in (frame, shuffled))
    actual["row"] = shuffled.index[actual["row"]]
    assert expected["likely_error"].sum() == 20
    pd.testing.assert_frame_equal(
        *(cells.sort_values(["row", "column"], ignore_index=True) for cells in (expected, actual))
    )


def test_keep_and_no_screen_overrule_the_check():
    frame = make_people()
    frame.loc[7, ["height", "weight", "waist"]] = 160.0, 60.0, 104.0  # each value is inside its fences
    assert run_frame(frame, k=1).fit.outlier_mask[7]
    assert not run_frame(frame, k=1, keep_rows=(7,)).fit.outlier_mask[7]
    assert not run_frame(frame, k=1, screen=False).fit.outlier_mask[7]


def test_excluding_a_row_does_not_raise_its_unusualness():
    frame = make_people()
    before, after = (labelled_table(run_frame(frame, exclude_rows=rows))["unusualness"][0] for rows in ((), (0,)))
    assert after == pytest.approx(before, rel=0.2)


def test_corrections_change_blank_or_confirm_a_cell():
    frame = make_people()
    frame.loc[[1, 2, 3], "weight"] = 700.0
    corrections = [
        Correction(1, "weight", 700, 70),
        Correction(2, "weight", 700, None),
        Correction(3, "weight", 700, 700),
        Correction(4, "weight", 700, 70),
    ]
    run = run_frame(frame, corrections)
    np.testing.assert_array_equal(run.table.frame["weight"][1:5], [70, np.nan, 700, frame["weight"][4]])
    assert 3 not in find_suspect_cells(run).query("column == 'weight'")["row"].tolist()
    assert run.table.notes[-2:] == (
        "You corrected 2 cells.",
        "Not corrected, as the old value is no longer there: weight in row 5.",
    )


def test_conditional_residuals_equal_those_of_the_observed_columns_alone():
    rng = np.random.default_rng(0)
    covariance = np.cov(rng.normal(size=(5, 9)))
    values = rng.normal(size=(40, 5))
    values[rng.random(values.shape) < 0.3] = np.nan
    residuals, variance_ratios = compute_conditional_residuals(precision := np.linalg.inv(covariance), values)
    for row, row_residuals, ratios in zip(values, residuals, variance_ratios, strict=True):
        observed = np.flatnonzero(~np.isnan(row))
        marginal_precision = np.linalg.inv(covariance[np.ix_(observed, observed)])
        diagonal = np.diag(marginal_precision)
        np.testing.assert_allclose(row_residuals[observed], marginal_precision @ row[observed] / diagonal, atol=1e-9)
        np.testing.assert_allclose(ratios[observed], np.diag(precision)[observed] / diagonal)


def test_small_clusters_at_a_unit_factor_from_the_rest_are_not_a_batch():
    rng = np.random.default_rng(0)
    main, distant = rng.normal((100, 50), (8, 1), (930, 2)), rng.normal((220.46, 50), (17.6, 12), (70, 2))
    run = run_frame(pd.DataFrame(np.vstack([main, distant]).round(1), columns=["width", "depth"]))
    assert run.fit.outlier_mask[930:].mean() < 0.1
    assert (run.fit.labels[930:] == 1).all()


def test_several_zero_amounts_in_a_row_are_not_placeholders():
    frame = make_people().rename(columns={"weight": "paid", "waist": "amount"})
    frame.loc[5, ["paid", "amount"]] = 0
    assert find_likely_errors(frame).empty


def test_typing_errors_of_the_default_sample_get_their_true_values():
    errors = find_suspect_cells(run_on_sample("customers")).query("likely_error")
    assert sorted(errors["suggestion"]) == [49, 52, 55, 58, 61, 64]


def test_tiny_table_has_only_its_wild_value_as_an_error():
    frame = pd.DataFrame({"x": [900, 11, 19, 15, 13, 17.5, 14.2, 16, 12]})
    assert find_likely_errors(frame)["value"].tolist() == [900]


def test_yearly_salaries_of_one_are_placeholders_beside_hourly_wages():
    rng, is_yearly = np.random.default_rng(0), np.arange(400) < 250
    salary = np.where(is_yearly, rng.uniform(40_000, 140_000, 400).round(-2), rng.uniform(15, 60, 400).round(2))
    salary[:3] = 1
    errors = find_likely_errors(pd.DataFrame({"period": np.where(is_yearly, "year", "hour"), "salary": salary}))
    assert (sorted(errors["row"]), set(errors["cause"])) == ([0, 1, 2], {"placeholder"})
