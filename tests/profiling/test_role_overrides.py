import random
from typing import get_args

import pandas as pd
import pytest

from robustkm.data.table import Table
from robustkm.preprocessing.build_features import build_features
from robustkm.preprocessing.samples import SAMPLES, load_sample
from robustkm.profiling.roles import (
    assign_role,
    resolve_roles,
    set_categorical,
    set_log_transform,
    suggest_fallback_columns,
    transfer_preparation,
)
from robustkm.settings import Preparation
from robustkm.settings.preparation import Role


@pytest.fixture
def shops():
    columns = {
        "name": [f"Shop {chr(65 + row)}" for row in range(24)],
        "sales": [(row * 37) % 101 + 0.5 for row in range(24)],
        "staff": [(row * 3) % 7 + 1 for row in range(24)],
        "Region": [1, 3, 2, 2] * 6,
    }
    return Table.from_frame(pd.DataFrame(columns))


@pytest.mark.parametrize("key", ["penguins", "survey", "mixed"])
def test_assigning_a_role_changes_only_that_column(key):
    table, preparation, rng = load_sample(key), SAMPLES[key].preparation, random.Random(0)
    for _ in range(150):
        before = resolve_roles(table, preparation)
        name, role = rng.choice(list(before)), rng.choice(get_args(Role))
        preparation = assign_role(table, preparation, [name], role)
        after = resolve_roles(table, preparation)
        assert after[name] == role
        changed = {other for other in before if other != name and before[other] != after[other]}
        assert all({"name", "outcome"} & {before[other], after[other]} for other in changed)
        assert all(list(after.values()).count(unique_role) <= 1 for unique_role in ("name", "outcome"))


def test_restoring_suggested_role_removes_override(shops):
    changed = assign_role(shops, Preparation(), ["sales"], "ignore")
    assert assign_role(shops, changed, ["sales"], "group") == Preparation()


def test_code_column_is_categorical_feature_until_marked_numeric(shops):
    categorical = assign_role(shops, Preparation(), ["Region"], "group")
    assert build_features(shops, categorical).categorical.tolist() == [False, False, True]
    numeric = set_categorical(shops, categorical, "Region", False)
    assert build_features(shops, numeric).categorical.tolist() == [False, False, False]
    assert resolve_roles(shops, assign_role(shops, categorical, ["Region"], "describe"))["Region"] == "describe"


def test_log_transform_and_categorical_are_mutually_exclusive(shops):
    categorical = set_categorical(shops, set_log_transform(shops, Preparation(), "staff", True), "staff", True)
    assert (categorical.logged, categorical.categorical) == ((), ("staff",))
    logged = set_log_transform(shops, categorical, "staff", True)
    assert (logged.logged, logged.categorical) == (("staff",), ())


def test_fallback_columns_are_measurements_or_else_categories(shops):
    assert suggest_fallback_columns(shops, Preparation()) == ()
    all_ignored = assign_role(shops, Preparation(), ["sales", "staff"], "ignore")
    assert suggest_fallback_columns(shops, all_ignored) == ("sales", "staff")
    survey_columns = SAMPLES["survey"].preparation.columns
    assert suggest_fallback_columns(load_sample("survey"), Preparation()) == survey_columns


def test_only_applicable_settings_are_transferred(shops):
    frame = shops.frame.drop(columns="Region").astype({"staff": float, "sales": str})
    original = Preparation(roles={"Region": "ignore"}, logged=("sales", "staff"), missing="drop")
    transferred = transfer_preparation(original, shops, Table.from_frame(frame))
    assert transferred == Preparation(logged=("staff",), missing="drop")
