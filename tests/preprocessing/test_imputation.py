import numpy as np
import pandas as pd
import pytest

from robustkm import Settings, run_on
from robustkm.data.table import Table
from robustkm.persistence import apply_model, build_model, load_model, serialise_model
from robustkm.preprocessing.imputation import fit_imputation_prototypes, impute_from_prototypes

TRUE_LABELS = np.arange(300) % 3
CENTRES = np.array([[10, 100, 5], [20, 200, 15], [40, 400, 35.0]])


def make_clusters_with_missing_values(missing_fraction):
    rng = np.random.default_rng(0)
    values = CENTRES[TRUE_LABELS] + rng.normal(size=(300, 3)) * [1, 10, 1]
    rows = np.flatnonzero(rng.random(300) < missing_fraction)
    values[rows, rows // 3 % 3] = np.nan
    return values


def run_with_imputation(values, **settings):
    table = Table.from_frame(pd.DataFrame(values, columns=list("abc")))
    return run_on(table, Settings(**settings))


@pytest.mark.parametrize("sentinel_count", [0, 15, 45])
def test_imputed_value_comes_from_same_cluster_and_never_from_sentinel(sentinel_count):
    values = make_clusters_with_missing_values(0.3)
    values[:sentinel_count, 0] = 9999
    imputed = impute_from_prototypes(values, fit_imputation_prototypes(values))
    missing_mask = np.isnan(values)
    assert np.array_equal(imputed[~missing_mask], values[~missing_mask])
    assert (np.abs(imputed - CENTRES[TRUE_LABELS]) / [1, 10, 1])[sentinel_count:][
        missing_mask[sentinel_count:]
    ].max() < 3


def test_imputation_adds_no_outliers_and_model_reproduces_it_without_raw_values():
    values = make_clusters_with_missing_values(0.2)
    run = run_with_imputation(values)
    assert not run.fit.outlier_mask[run.features.incomplete_rows].any()
    saved = serialise_model(build_model(run))
    assert not any(repr(cell).encode() in saved for cell in values[~np.isnan(values)].tolist())
    applied = apply_model(load_model(saved), run.table)
    assert np.array_equal(applied.features.values, run.features.values)


def test_imputed_likert_values_stay_on_scale():
    rng = np.random.default_rng(0)
    values = np.where(rng.random((200, 4)) < 0.1, np.nan, rng.integers(1, 6, (200, 4)))
    assert set(impute_from_prototypes(values, fit_imputation_prototypes(values)).ravel()) == {1, 2, 3, 4, 5}
