import gc
import weakref

import numpy as np
import pandas as pd
import pytest

from robustkm.data.table import Table
from robustkm.profiling.profile import profile_columns
from robustkm.profiling.roles import find_categorical_columns, find_label_column, get_row_names, resolve_roles
from robustkm.profiling.semantic_types import SemanticType
from robustkm.settings import Preparation
from tests.helpers import make_table

ROW_COUNT = 200
rng = np.random.default_rng(0)


def draw_integers(low, high):
    return rng.integers(low, high + 1, ROW_COUNT)


def profile_values(name, values, is_first_column=False):
    frame = pd.DataFrame({"reading": np.random.default_rng(1).normal(size=len(values))})
    frame.insert(0 if is_first_column else 1, name, values)
    return profile_columns(Table.from_frame(frame))[0 if is_first_column else 1]


DAYS = pd.Timestamp("2021-01-01") + pd.to_timedelta(draw_integers(0, 900), unit="D")

NOT_MEASUREMENTS = {
    "Customer ID": draw_integers(10_000, 99_999),
    "CUSTID": draw_integers(1, 5000),
    "PassengerId": np.arange(ROW_COUNT) + 892,
    "id_cliente": draw_integers(1, 5000),
    "Kundennummer": draw_integers(1, 5000),
    "Sample Number": np.tile(np.arange(1, 6), ROW_COUNT // 5),
    "Order #": draw_integers(1, 5000),
    "Invoice No.": draw_integers(536_000, 536_100),
    "Room number": draw_integers(101, 420),
    "Subject": np.repeat(np.arange(1, 21), 10),
    "KdNr": rng.choice(9000, ROW_COUNT, replace=False) + 1000,
    "N° client": rng.choice(90_000, ROW_COUNT, replace=False),
    "Customer": rng.choice(90_000, ROW_COUNT, replace=False) + 1,
    "顧客番号": rng.choice(90_000, ROW_COUNT, replace=False),
    "Employee": rng.permutation(ROW_COUNT) + 1,
    "Unnamed: 0": np.arange(ROW_COUNT),
    "Azonosító": rng.permutation(ROW_COUNT) + 500,
    "filtered": np.sort(rng.choice(400, ROW_COUNT, replace=False)),
    "restarted": np.r_[1:81, 1:121],
    "Mobile": draw_integers(7_100_000_000, 7_999_999_999),
    "Postcode": draw_integers(2000, 7999),
    "ZIP": draw_integers(10_000, 99_999),
    "zip5": draw_integers(10_000, 10_020),
    "Region": draw_integers(1, 3),
    "Channel": draw_integers(1, 2),
    "marital_status": draw_integers(1, 4),
    "Country code": rng.choice([4, 250, 826], ROW_COUNT),
    "Year": draw_integers(2007, 2009),
    "survey_year": draw_integers(1990, 2020),
    "Month": draw_integers(1, 12),
    "OrderDate": draw_integers(44_000, 45_500),
    "Date of visit": draw_integers(44_000, 45_500),
    "Joined": draw_integers(44_000, 45_500),
    "last_login": draw_integers(1_600_000_000, 1_700_000_000),
    "stamp": DAYS.strftime("%Y%m%d").astype(int),
    "period": DAYS.strftime("%Y%m").astype(int),
    "when": DAYS.strftime("%d/%m/%Y"),
    "version": np.full(ROW_COUNT, 2.5),
    "target": draw_integers(0, 1),
    "Class": rng.choice([2, 4], ROW_COUNT),
    "y": draw_integers(0, 2),
    "sparse": np.where(np.arange(ROW_COUNT) % 5, np.nan, rng.normal(size=ROW_COUNT)),
}

MEASUREMENTS = {
    "age": np.arange(ROW_COUNT),
    "children": draw_integers(0, 4),
    "Q1": draw_integers(1, 6),
    "Item 3": draw_integers(1, 6),
    "I feel at home in my group": draw_integers(1, 6),
    "sorted": np.sort(draw_integers(0, 1000)),
    "sorted and distinct": np.sort(rng.choice(100_000, ROW_COUNT, replace=False)),
    "2019": draw_integers(1900, 2050),
    "FY2019": draw_integers(1900, 2050),
    "Year 1": draw_integers(50, 99),
    "Month 1": draw_integers(35_000, 48_000),
    "Day 2": draw_integers(0, 30),
    "Class 1": draw_integers(0, 9),
    "Trial 1": draw_integers(10, 30),
    "width": draw_integers(1, 50),
    "grid_size": draw_integers(1, 9),
    "grid": draw_integers(1, 9),
    "number_of_rooms": draw_integers(1, 8),
    "room_num": draw_integers(1, 8),
    "No. of orders": draw_integers(0, 30),
    "num_customers": draw_integers(0, 300),
    "Staff": draw_integers(1, 20),
    "paid": draw_integers(0, 500),
    "uric acid": draw_integers(200, 400),
    "ID (mm)": rng.uniform(5, 9, ROW_COUNT),
    "NO2": draw_integers(5, 90),
    "NO": draw_integers(5, 90),
    "Reynolds number": draw_integers(500, 900_000),
    "body_mass_index": draw_integers(17, 40),
    "lines_of_code": draw_integers(10, 5000),
    "phone_calls": draw_integers(0, 40),
    "class_size": draw_integers(15, 35),
    "Target": draw_integers(1000, 9000),
    "Outcome": draw_integers(40, 90),
    "sales_per_region": draw_integers(1, 9),
    "spend/year": draw_integers(1900, 2050),
    "Years at company": draw_integers(0, 30),
    "year_built": draw_integers(1900, 2020),
    "days_since_order_date": draw_integers(0, 400),
    "sales_to_date": draw_integers(35_000, 48_000),
    "Salary": draw_integers(35_000, 48_000),
    "Time": draw_integers(10, 400),
    "Area": draw_integers(40, 90),
    "red_channel": draw_integers(0, 255),
    "Population": draw_integers(1_000_000, 9_000_000),
    "member": rng.normal(size=ROW_COUNT),
}


@pytest.mark.parametrize("is_first_column", [True, False])
@pytest.mark.parametrize("name", NOT_MEASUREMENTS)
def test_non_measurement_is_not_a_feature_unless_overridden(name, is_first_column):
    profile = profile_values(name, NOT_MEASUREMENTS[name], is_first_column)
    assert profile.role != "group"
    assert "look like measurements" not in profile.reason
    table = make_table(**{name: NOT_MEASUREMENTS[name]}, reading=np.arange(ROW_COUNT) / 7)
    assert resolve_roles(table, Preparation(roles={name: "group"}))[name] == "group"


@pytest.mark.parametrize("is_first_column", [True, False])
@pytest.mark.parametrize("name", MEASUREMENTS)
def test_measurements_are_features(name, is_first_column):
    assert profile_values(name, MEASUREMENTS[name], is_first_column).role == "group"


@pytest.mark.parametrize("name", ["v", "Column 1", "id"])
@pytest.mark.parametrize("values", [[1, 2, 3, 4], list(range(1, 101))])
def test_only_numeric_column_is_a_feature(name, values):
    assert resolve_roles(make_table(**{name: values}), Preparation()) == {name: "group"}


@pytest.mark.parametrize("is_correlated", [False, True])
def test_id_is_detected_from_values_under_any_name(is_correlated):
    numbers = rng.choice(90_000, 60, replace=False) + 10_000
    others = rng.normal(size=(2, 60)) + is_correlated * numbers / 10_000
    table = make_table(Ügyfél=numbers, a=others[0], b=others[1])
    assert resolve_roles(table, Preparation())["Ügyfél"] == ("group" if is_correlated else "name")


def test_small_tables_keep_their_numeric_columns():
    table = make_table(who=list("abcdefghi"), v=[1, 2, 3, 4, 101, 102, 103, 104, 10000])
    assert resolve_roles(table, Preparation()) == {"who": "name", "v": "group"}
    points = make_table(x=range(1, 31), y=[1, 2, 3] * 10)
    assert resolve_roles(points, Preparation()) == {"x": "group", "y": "group"}


def test_sparse_measurements_are_features_if_there_are_no_others():
    sparse = [1.5, 2.5, 7.0] + [np.nan] * 7
    table = make_table(who=list("abcdefghij"), a=sparse, b=[np.nan] * 10)
    assert resolve_roles(table, Preparation()) == {"who": "name", "a": "group", "b": "ignore"}


@pytest.fixture
def people():
    return make_table(
        ID=np.arange(ROW_COUNT) + 1001,
        Name=[None if row == 11 else f"Person {row}" for row in range(ROW_COUNT)],
        Region=draw_integers(1, 3),
        height=rng.normal(170, 9, ROW_COUNT),
        weight=rng.normal(70, 9, ROW_COUNT),
        group=rng.choice(["a", "b"], ROW_COUNT),
        label=rng.choice(["x", "y", "z"], ROW_COUNT),
    )


def test_overrides_change_feature_columns(people):
    def get_feature_columns(**choices):
        role_by_name = resolve_roles(people, Preparation(**choices))
        return [name for name in role_by_name if role_by_name[name] == "group"]

    assert get_feature_columns() == ["height", "weight"]
    assert get_feature_columns(roles={"weight": "ignore", "label": "group"}) == ["height", "label"]
    assert get_feature_columns(categorical=("Region",)) == ["Region", "height", "weight"]
    assert get_feature_columns(columns=("ID",), roles={"Name": "group"}, categorical=("Region",)) == ["ID"]
    assert resolve_roles(people, Preparation(columns=("height",)))["weight"] == "describe"


def test_label_column_is_best_ranked_non_feature(people):
    assert find_label_column(people, Preparation()) == "label"
    assert find_label_column(people, Preparation(columns=("height", "label"))) == "group"
    assert find_label_column(people, Preparation(roles={"label": "ignore", "group": "ignore"})) is None
    assert find_categorical_columns(people) == ("Region", "group")


def test_row_names_come_from_name_column_or_row_number(people):
    assert get_row_names(people, Preparation(), [0, 11]) == ["Person 0", "Row 12"]
    by_id = Preparation(roles={"ID": "name"})
    assert get_row_names(people, by_id, np.array([2, 0])) == ["1003", "1001"]
    assert resolve_roles(people, by_id)["Name"] == "ignore"
    assert get_row_names(people, Preparation(roles={"Name": "ignore"}), [11]) == ["Row 12"]


def test_profile_has_counts_and_histograms():
    table = make_table(a=[1, 1, 3, np.nan], b=["x", "y", "y", None], c=[-1e308, 0, 0.5, 1e308])
    a, b, c = profile_columns(table)
    assert (a.missing_count, a.distinct_count, b.missing_count, b.distinct_count) == (1, 2, 1, 2)
    assert (a.histogram.counts, a.histogram.edges) == ((2, 0, 1), (0.5, 1.5, 2.5, 3.5))
    assert (b.histogram.counts, b.histogram.labels) == ((2, 1), ("y", "x"))
    assert sum(c.histogram.counts) == 4
    assert np.isfinite(c.histogram.edges).all()
    assert (a.can_log_transform, b.can_log_transform, c.can_log_transform) == (True, False, False)


@pytest.mark.parametrize("sigma", [0.8, 1.0, 1.4])
@pytest.mark.parametrize("zero_fraction", [0, 0.3])
def test_log_transform_is_suggested_for_skewed_column(sigma, zero_fraction):
    generator = np.random.default_rng(2)
    spend = generator.lognormal(7, sigma, 1000) * (generator.random(1000) >= zero_fraction)
    assert profile_values("spend", spend).has_long_tail


def test_log_transform_is_not_suggested_for_a_few_outliers():
    values = np.random.default_rng(2).normal(50, 8, 500)
    values[:15] = 9999
    assert not profile_values("pulse", values).has_long_tail


def test_profiles_are_cached_and_released_with_their_table():
    table = make_table(a=[1.5, 2.5])
    assert profile_columns(table) is profile_columns(table)
    profile = weakref.ref(profile_columns(table)[0])
    del table
    gc.collect()
    assert profile() is None


@pytest.mark.parametrize(("name", "row_count", "is_first_column"), [("Lfd", 12, True), ("Lfd", 21, False)])
def test_sequence_numbers_are_detected_in_any_row_order(name, row_count, is_first_column):
    numbers = np.arange(1, row_count + 1)
    for values in (numbers, numbers[::-1], np.random.default_rng(0).permutation(numbers)):
        assert profile_values(name, values, is_first_column).semantic_type is SemanticType.SEQUENCE_NUMBER
