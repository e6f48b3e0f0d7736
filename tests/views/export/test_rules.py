"""The formula, run in LibreOffice, and the SQL, run in SQLite, must match the Python rules."""

import io
import sqlite3
import subprocess
from functools import cache

import numpy as np
import openpyxl
import openpyxl.formula.translate
import pandas as pd
import pytest

from robustkm import Preparation, Settings, run_on
from robustkm.analysis.rules import fit_rule_set
from robustkm.views.export.files import serialise_labelled_xlsx
from robustkm.views.export.row_results import build_row_results
from robustkm.views.export.rule_code import build_excel_formula, build_sql_expression
from robustkm.views.rule_text import describe_cluster_rule, describe_rule_accuracy
from tests.helpers import read_frame, run_on_data

SPECIAL_COLUMN_NAME = 'Net "worth"; DROP TABLE t --\'s'
LIKERT_LABELS = ["Strongly disagree", "Disagree", "Neutral", "Agree", "Strongly agree"]
COLUMN_KINDS = ("numbers", "durations", "answers", "categories")


@cache
def build_rules_case(kind):
    """Return (run, rules, source frame) for three clusters of columns of `kind`.

    Every clustered column has missing values, and some column names need quoting.
    """
    rng = np.random.default_rng(0)
    labels = np.arange(240) % 3

    def sample_normal(*means):
        return np.array(means)[labels] + rng.normal(size=240)

    setting_overrides, options = {}, {}
    if kind == "numbers":
        columns = {
            SPECIAL_COLUMN_NAME: sample_normal(-20, -10, -10).round(2),
            "=Share": [f"{v:.1f}%" for v in sample_normal(20, 20, 30)],
        }
        columns[SPECIAL_COLUMN_NAME][:9], options = 9999, {"missing_in": {SPECIAL_COLUMN_NAME: ("9999",)}}
    elif kind == "durations":
        times = [f"1:{v:02.0f}:00" for v in sample_normal(10, 20, 20)]
        columns = {"Duration": times, "Fans": [f"{v:.1f}{'KM'[int(v < 9)]}" for v in sample_normal(900, 900, 5)]}
    elif kind == "answers":
        answer_indices = (sample_normal(*item).clip(0, 4).round().astype(int) for item in [(0, 4, 4), (0, 0, 4)] * 2)
        columns = {f"Q{n}": np.array(LIKERT_LABELS)[item] for n, item in enumerate(answer_indices)}
        options = {"score_answers": True}
    else:
        columns = {"Shop": np.array(["Joe's", 'The "Inn"', "=1+1"])[labels], "Zone": np.array([7, 7, 9])[labels]}
        columns["Shop"][:6] = np.char.upper(columns["Shop"][:6])
        setting_overrides = {"preparation": Preparation(columns=tuple(columns), categorical=tuple(columns))}
    frame = pd.DataFrame(columns).astype(object)
    frame = frame.mask(rng.random(frame.shape) < 0.08).assign(Name=[f"Row {n}x" for n in range(240)])
    run = run_on(read_frame(frame, **options), Settings(k=3, **setting_overrides))
    return run, fit_rule_set(run), frame


@pytest.mark.parametrize("kind", COLUMN_KINDS)
def test_sql_matches_python_rules_on_every_row(kind):
    run, rules, source_frame = build_rules_case(kind)
    frame = source_frame if kind in ("answers", "categories") else run.table.frame.copy()
    if kind == "numbers":
        frame[SPECIAL_COLUMN_NAME] = source_frame[SPECIAL_COLUMN_NAME].astype(float)  # includes the sentinel 9999
    with sqlite3.connect(":memory:") as database:
        frame.infer_objects().to_sql("t", database, index=False)
        actual = [cluster for (cluster,) in database.execute(f"SELECT {build_sql_expression(run, rules)} FROM t")]
    assert rules.is_accurate and actual == (rules.predict_labels(run.table.frame) + 1).tolist()


def test_excel_formula_matches_python_rules_on_every_row(libreoffice_command, tmp_path):
    for kind in COLUMN_KINDS:
        run = build_rules_case(kind)[0]
        book = openpyxl.load_workbook(io.BytesIO(serialise_labelled_xlsx(build_row_results(run))))
        formula = build_excel_formula(run, build_rules_case(kind)[1])
        assert formula in [cell.value for row in book["Rules"] for cell in row]
        for row in range(2, 242):
            row_formula = openpyxl.formula.translate.Translator(formula, "Z2").translate_formula(f"Z{row}")
            book["Rows"][f"Z{row}"] = row_formula
        book.save(tmp_path / f"{kind}.xlsx")
    subprocess.run([*libreoffice_command, "--convert-to", "csv", *tmp_path.glob("*.xlsx")], cwd=tmp_path, check=True)
    for kind in COLUMN_KINDS:
        run, rules, _ = build_rules_case(kind)
        actual = pd.read_csv(tmp_path / f"{kind}.csv", encoding="latin-1").iloc[:, 25]
        assert actual.tolist() == (rules.predict_labels(run.table.frame) + 1).tolist(), kind


def test_thresholds_are_round_and_independent_of_row_order():
    rng = np.random.default_rng(0)
    spend = rng.normal(np.repeat([2000, 6000, 14000], 150), 300)
    values = np.c_[spend, spend / 100 + rng.normal(0, 25, 450)]
    for rows in (slice(None), rng.permutation(450)):
        rules = fit_rule_set(run := run_on_data(values[rows], k=3))
        middle_cluster = run.fit.labels[np.argsort(values[rows, 0])[225]]
        expected = "size 0 over 5,000 but up to 10,000. "
        expected += "In a test, right for 100% of the rows that it picked."
        assert len(rules.rules) == 3 and describe_cluster_rule(run, rules, middle_cluster) in (
            expected,
            expected.replace("5,0", "4,0"),
        )


def test_rule_accuracy_is_measured_on_held_out_rows():
    run = run_on_data(np.random.default_rng(0).normal(50, 5, (240, 30)), k=4)
    rules = fit_rule_set(run)
    assert rules.accuracy < np.mean(rules.predict_labels(run.table.frame) == run.fit.labels) or len(rules.rules) == 1
    assert rules.confusion_matrix.sum() == 80 and describe_rule_accuracy(rules).startswith("No short rule is good")
