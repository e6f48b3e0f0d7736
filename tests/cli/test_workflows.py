import sqlite3
from pathlib import Path

import numpy as np
import pandas as pd

from robustkm import Settings, read_table, run_on
from robustkm.analysis.validation import validate_run
from robustkm.utils.paths import SAMPLE_DATA_DIRECTORY
from robustkm.views.k_selection_text import describe_k_selection
from robustkm.views.verdict import build_verdict


def write_transactions(name, seed):
    """Write transactions: frequent small ones for customers 0-19, rare large ones for 20-39."""
    rng = np.random.default_rng(seed)
    customer_ids = rng.permutation(np.repeat(range(40), [*rng.integers(9, 13, 20), *rng.integers(2, 4, 20)]))
    days = pd.Timestamp(f"2025-0{seed}-01") + pd.to_timedelta(rng.integers(0, 28, len(customer_ids)), "D")
    transactions = pd.DataFrame({"Customer": [f"C{customer_id:02}" for customer_id in customer_ids], "Date": days})
    transactions["Amount"] = (np.where(customer_ids < 20, 10, 300) * rng.uniform(0.8, 1.2, len(customer_ids))).round(2)
    transactions.loc[3, "Customer"] = None
    transactions.to_csv(name, index=False)
    return transactions


def test_output_includes_dashboard_verdict_and_explanation_of_k(cli_runner):
    run = run_on(read_table("in.csv"), Settings())
    validation = validate_run(run)
    run_verdict, stdout = build_verdict(run, validation), cli_runner("cluster in.csv")[1]
    expected_texts = run_verdict.headline, run_verdict.next_step, describe_k_selection(run, validation)
    assert all(text in stdout for text in (*expected_texts, *(check.text for check in run_verdict.checks)))
    assert cli_runner("cluster in.csv -k auto")[1] == stdout


def test_log_transforms_are_automatic_unless_overridden_by_flag(cli_runner):
    pd.read_csv(SAMPLE_DATA_DIRECTORY / "spending.csv", nrows=120).to_csv("spending.csv", index=False)

    def find_logged_columns(flags):
        Path("m.json").unlink(missing_ok=True)  # Otherwise a failed save would leave the previous model to be read.
        stdout = cli_runner(f"cluster spending.csv -k 3 --save-model m.json {flags}")[1]
        names = [column["name"] for column in pd.read_json("m.json", typ="series")["columns"] if column["log"]]
        assert ("log scale" in stdout) or not names
        return names

    assert len(find_logged_columns("")) > 1
    assert (find_logged_columns("--no-log"), find_logged_columns("--log Drinks")) == ([], ["Drinks"])


def test_output_reports_suspected_sentinel_with_working_flag_and_omitted_columns(cli_runner):
    frame = pd.read_csv("in.csv").query("label != 'outlier'").assign(Branch=7)
    frame.loc[frame.index[::25], "Visits per year"] = 9999
    frame.to_csv("coded.csv", index=False)
    stdout = cli_runner("cluster coded.csv -k 3")[1]
    assert '--missing-in "Visits per year=9999"' in stdout
    assert "Branch" in stdout
    assert "--missing-in" not in cli_runner("cluster coded.csv -k 3 --missing-in", "Visits per year=9999")[1]


def test_transactions_are_aggregated_by_customer_in_cluster_and_apply(cli_runner):
    transactions, next_transactions = write_transactions("log.csv", 1), write_transactions("next.csv", 2)
    assert "--per Customer" in cli_runner("cluster log.csv -k 2")[2]
    assert "--per or --spread" in cli_runner("cluster log.csv --original-rows rows.csv")[2]
    outputs = "-o each.csv --original-rows rows.csv"
    for command_line, source in (
        ("cluster log.csv --per Customer -k 2 --save-model m.json", transactions),
        ("apply m.json next.csv", next_transactions),
    ):
        assert cli_runner(f"{command_line} {outputs}")[::2] == (0, "")
        per_customer, rows = pd.read_csv("each.csv", index_col="Customer"), pd.read_csv("rows.csv")
        assert per_customer["cluster"].sort_index().diff().abs().sum() == 1
        assert (len(per_customer), per_customer["cluster"].value_counts().tolist()) == (40, [20, 20])
        assert rows["Amount"].equals(source["Amount"])
        assert rows["cluster"].equals(rows["Customer"].map(per_customer["cluster"]))
        assert rows["outlier_reason"][3] == "Left out: it has no ID"
        Path("each.csv").unlink()


def test_outcome_summary_and_exported_rules_match_labels(cli_runner):
    frame = pd.read_csv("in.csv").query("label != 'outlier'")
    frame["Churn"] = np.where(frame["label"] == frame["label"].iloc[0], "Yes", "No")
    frame.drop(columns="label").to_csv("churn.csv", index=False)
    exit_code, stdout, _ = cli_runner("cluster churn.csv -k 3 --outcome Churn -o out.csv --rules rules.sql")
    labelled = pd.read_csv("out.csv")
    highest_churn_cluster = labelled["Churn"].eq("Yes").groupby(labelled["cluster"]).mean().idxmax()
    assert exit_code == 0 and f"Churn rate is highest in group {highest_churn_cluster} " in stdout
    with sqlite3.connect(":memory:") as database:
        frame.to_sql("t", database)
        query = f"SELECT {Path('rules.sql').read_text()}\nFROM t"
        rule_labels = [label for (label,) in database.execute(query)]
    assert np.mean(rule_labels == labelled["cluster"]) > 0.95
    cli_runner("cluster churn.csv -k 3 --rules rules.txt")
    assert all(part in Path("rules.txt").read_text() for part in (" over ", "=IF("))
