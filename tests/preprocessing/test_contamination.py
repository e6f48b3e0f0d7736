import numpy as np
import pytest

from robustkm.errors import InputError
from robustkm.preprocessing.build_features import build_features
from robustkm.preprocessing.contamination import CONTAMINATION_KINDS, contaminate_table, generate_outlier_rows
from robustkm.preprocessing.samples import SAMPLES, load_sample
from robustkm.settings import Preparation

VALUES = np.random.default_rng(0).uniform([1, 100, -40], [5, 700, -20], (1000, 3))


def generate_rows(kind, values=VALUES, fraction=None):
    return generate_outlier_rows(values, kind, np.random.default_rng(1), fraction)


def scale_by_range(rows):
    return (rows - (VALUES.min(axis=0) + VALUES.max(axis=0)) / 2) / np.ptp(VALUES, axis=0)


def find_source_rows(rows):
    return VALUES[(rows[:, None] == VALUES).sum(axis=2).argmax(axis=1)]


def test_injected_row_count_follows_fraction_and_minimum():
    counts = {kind: len(generate_rows(kind)) for kind in CONTAMINATION_KINDS}
    assert counts == {"far": 20, "background": 100, "slip": 50, "code": 30}
    assert len(generate_rows("far", fraction=0.2)) == 200
    assert len(generate_rows("slip", VALUES[:1])) == 2


def test_far_and_background_rows_stay_within_their_ranges():
    distances = np.abs(scale_by_range(generate_rows("far", fraction=1))).max(axis=1)
    assert (distances.min(), distances.max()) == pytest.approx((3, 10), abs=0.05)
    noise = scale_by_range(generate_rows("background", fraction=1))
    assert (noise.min(), noise.max()) == pytest.approx((-1.5, 1.5), abs=0.01)


def test_magnitude_error_multiplies_one_value():
    rows = generate_rows("slip")
    factors = np.sort((rows / find_source_rows(rows)).round(9), axis=1)
    assert (factors[:, :2] == 1).all()
    assert set(factors[:, 2]) == {10, 100}


def test_sentinel_fills_one_column():
    rows = generate_rows("code")
    (column,) = np.flatnonzero((rows != find_source_rows(rows)).any(axis=0))
    assert (rows[:, column] == [99, 9999, 999][column]).all()
    assert (generate_rows("code", np.array([[9.9], [1.0]])) == 99).all()
    assert (generate_rows("code", np.array([[10.0], [1.0]])) == 999).all()


@pytest.mark.parametrize("kind", CONTAMINATION_KINDS)
def test_injected_rows_are_finite_despite_missing_values(kind):
    values = VALUES.copy()
    values[::2, 0], values[1, 1] = np.nan, np.inf
    assert np.isfinite(generate_rows(kind, values)).all()


@pytest.mark.parametrize("kind", CONTAMINATION_KINDS)
def test_contaminated_table_keeps_original_rows(kind):
    table = load_sample("penguins")
    columns = ["bill_length_mm", "body_mass_g"]
    contaminated = contaminate_table(table, columns, kind, 0.05, seed=3)
    frame, cells = contaminated.frame, contaminated.cells()
    assert frame.iloc[:344].astype(table.frame.dtypes).equals(table.frame)
    assert cells.shape == frame.shape == (361, 8)
    assert np.allclose(cells.loc[344:, columns].astype(float), frame.loc[344:, columns])
    assert frame.drop(columns=columns).iloc[344:].isna().all(axis=None)
    digests = [contaminate_table(table, columns, kind, 0.05, seed).digest for seed in (3, 4)]
    assert table.digest != contaminated.digest == digests[0] != digests[1]


def test_log_transformed_and_categorical_columns_stay_usable():
    table, suggested = load_sample("mixed"), SAMPLES["mixed"].preparation
    preparation = Preparation(roles=suggested.roles, logged=("Monthly rent",))
    before = build_features(table, preparation)
    after = build_features(contaminate_table(table, before.names, "far", 0.1, 0, preparation), preparation)
    assert after.columns == before.columns
    assert len(after.rows) == 363


def test_invalid_contamination_raises_input_error():
    with pytest.raises(InputError, match="far, background, slip, code"):
        generate_rows("odd")
    with pytest.raises(InputError, match="above 0"):
        generate_rows("far", fraction=-1)
    with pytest.raises(InputError, match="no numbers to spoil"):
        contaminate_table(load_sample("survey"), ["home"], "far", 0.1, 0)
