"""`apply --since`, periods of a transaction table, and tables that span a different duration."""

import shlex
import shutil
from contextlib import chdir

import numpy as np
import pandas as pd
import pytest

from robustkm.cli import main
from robustkm.errors import InputError
from robustkm.preprocessing.load import read_table
from robustkm.transforms.aggregation.dates import Period


@pytest.fixture
def checked_cli_runner(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run_cli(command_line, expect_failure=False):
        exit_code = 0
        try:
            main(shlex.split(command_line))
        except SystemExit as system_exit:
            exit_code = system_exit.code
        captured = capsys.readouterr()
        assert bool(exit_code) == expect_failure, captured.err
        return captured.err if expect_failure else captured.out

    return run_cli


@pytest.fixture(scope="module")
def transactions_directory(tmp_path_factory):
    """A directory with log.csv, and the model m.json and labelled table q1.csv of its first quarter."""
    rng = np.random.default_rng(0)
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.sort(rng.integers(0, 274, 900)), "D")
    rows = pd.DataFrame({"Customer": [f"C{n}" for n in rng.integers(0, 150, 900)], "Date": days})
    rows["Amount"] = rng.lognormal(3, 1, 900).round(2)
    with chdir(directory := tmp_path_factory.mktemp("transactions")):
        rows.to_csv("log.csv", index=False)
        main(shlex.split("cluster log.csv --per Customer --period 2024-Q1 -k 3 --save-model m.json -o q1.csv"))
    return directory


@pytest.fixture
def transactions(transactions_directory, tmp_path, monkeypatch):
    shutil.copytree(transactions_directory, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return pd.read_csv("log.csv", parse_dates=["Date"])


@pytest.fixture(scope="module")
def customers_directory(tmp_path_factory):
    """A directory with old.csv and its model m.json."""
    rng = np.random.default_rng(1)
    rows = pd.DataFrame(rng.normal(10, 1, (60, 2)).round(2), columns=["Height", "Weight"])
    rows.iloc[40:] += 20
    rows.insert(0, "Customer ID", [f"AB {n:03}" for n in range(60)])
    with chdir(directory := tmp_path_factory.mktemp("customers")):
        rows.to_csv("old.csv", index=False)
        main(shlex.split("cluster old.csv -k 2 --save-model m.json"))
    return directory


@pytest.fixture
def customers(customers_directory, tmp_path):
    shutil.copytree(customers_directory, tmp_path, dirs_exist_ok=True)
    return pd.read_csv(tmp_path / "old.csv")


def test_period_option_matches_file_with_only_that_period(transactions):
    transactions[transactions.Date.dt.quarter == 2].to_csv("q2.csv", index=False)
    period_table = read_table("log.csv", per="Customer", period="2024q2")
    pd.testing.assert_frame_equal(period_table.frame, read_table("q2.csv", per="Customer").frame)
    assert period_table.unaggregated.lines()[0] == (transactions.Date.dt.quarter < 2).sum() + 2


def test_period_round_trips_through_text():
    for text in ("2024", "2024-Q4", "2024-02", "2024-01-15..2024-04-14"):
        assert str(period := Period.from_text(text)) == text
        assert Period.from_text(period.label) == period
        assert period.shift_by(1).first_day == period.last_day + 1
    for text in ("2024-13", "spring", "2024-02-30..2024-03-01"):
        with pytest.raises(InputError, match="is not a period"):
            Period.from_text(text)


def test_transitions_between_quarters_match_a_join(checked_cli_runner, transactions):
    checked_cli_runner("apply m.json log.csv --since 2024-Q1 -o q2.csv --movers mv.csv --summary s.csv")
    old, new, movers = (pd.read_csv(f"{name}.csv", index_col="Customer") for name in ("q1", "q2", "mv"))
    spend = transactions[transactions.Date.dt.quarter == 2].groupby("Customer").Amount.sum()
    assert new.Spend.to_dict() == pytest.approx(spend.to_dict())
    previous_clusters = old.cluster.reindex(new.index)
    assert new.cluster_before.equals(previous_clusters)
    assert set(movers.index[movers.movement == "left"]) == set(old.index) - set(new.index)
    moved_customers = new.index[previous_clusters.notna() & (previous_clusters != new.cluster)]
    assert set(movers.index[movers.movement == "moved"]) == set(moved_customers) != set()
    means = pd.read_csv("s.csv").query("Column == 'Spend' and Statistic == 'mean'").iloc[:, 3:6]
    assert np.allclose(means, [frame.groupby("cluster").Spend.mean() for frame in (old, new)])


def test_longer_history_is_truncated_and_shorter_history_requires_period(checked_cli_runner, transactions):
    transactions.iloc[1:].to_csv("long.csv", index=False)
    output = checked_cli_runner("apply m.json long.csv -o out.csv")
    assert "only its last 91 days are labelled" in output.splitlines()[0]
    recent = transactions[transactions.Date > transactions.Date.max() - pd.Timedelta(days=91)]
    assert pd.read_csv("out.csv").Spend.sum() == pytest.approx(recent.Amount.sum())

    transactions[transactions.Date.dt.month == 5].to_csv("may.csv", index=False)
    assert "--period 2024-05" in checked_cli_runner("apply m.json may.csv", expect_failure=True)
    first_line, refit_hint = checked_cli_runner("apply m.json may.csv --period 2024-05").splitlines()[:2]
    assert "do not compare" in first_line
    assert refit_hint.endswith("--period 2024-05")


def test_periods_must_have_equal_length_and_be_in_order(checked_cli_runner, transactions):
    command_line = "apply m.json log.csv --period 2024-Q2 --since "
    assert "such as 2024-03 and 2024-04-01..2024-05-01" in checked_cli_runner(
        command_line + "2024-03", expect_failure=True
    )
    assert "must end before" in checked_cli_runner(command_line + "2024-Q3", expect_failure=True)
    for since in ("previous", "log.csv"):
        assert "From 2024-Q1 to 2024-Q2" in checked_cli_runner(command_line + since)


def test_ids_are_normalised_and_missing_or_duplicate_ids_are_not_compared(checked_cli_runner, customers):
    new = customers.drop(index=[0, 1]).copy()  # Two customers leave.
    new.loc[2:4, ["Height", "Weight"]] += 20  # Three customers change cluster.
    new.loc[5:7, "Customer ID"] = "ab005 ", None, "AB 008"
    new.loc[60] = "AB 999", 10, 10
    new.sample(frac=1, random_state=0).to_csv("new.csv", index=False)
    output = checked_cli_runner("apply m.json new.csv --since old.csv -o out.csv")
    assert "52 stayed in their group, 3 moved, 1 joined and 4 left" in output
    assert "1 row with no Customer ID" in output
    assert "1 ID on several rows of one file, such as “AB 008”" in output
    assert pd.read_csv("out.csv").movement.eq("not compared").sum() == 3
    new.drop(columns="Customer ID").to_csv("bare.csv", index=False)
    assert "--id" in checked_cli_runner("apply m.json bare.csv --since old.csv", expect_failure=True)


def test_drift_warning_is_printed_first_and_refit_command_repeats_flags(checked_cli_runner, customers, tmp_path):
    customers.assign(Height=customers.Height + 500).rename(columns={"Weight": "Mass"}).to_csv("new.csv", index=False)
    output = checked_cli_runner("apply m.json new.csv --match Weight=Mass --since old.csv --report r.html")
    first_line, refit_hint = output.splitlines()[:2]
    assert first_line.startswith("The model no longer fits")
    assert f"{customers.Height.mean() + 500:.1f}" in output
    checked_cli_runner(refit_hint.partition("run: robustkm ")[2])
    assert '<main><p class="warning">The model no longer' in (tmp_path / "r.html").read_text("utf-8")
