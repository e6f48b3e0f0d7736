import io
import zipfile

import numpy as np
import openpyxl
import pytest

from robustkm import Settings, read_table, run_on
from robustkm.settings import Preparation
from robustkm.views.export import centres_table, files, labelled_table
from robustkm.views.export.row_results import build_row_results
from robustkm.views.export.tables import describe_result_columns
from tests.helpers import load_cached_sample, parse_csv_rows, run_on_sample

SOURCE_CSV = """id,x,cluster,note
007,1.0,a,=1+1
008,2.00,a,@x
009,3,b,café
010,4,b,
011,n/a,b,"one, two"
012,101,a,
013,102,a,
014,103,b,
015,104,b,
016,10000,b,
"""


@pytest.fixture(scope="module")
def run():
    preparation = Preparation(columns=("x",), missing="drop")
    settings = Settings(k=2, preparation=preparation, group_names=("=low", "high"))
    return run_on(read_table(SOURCE_CSV.encode()), settings)


def test_csv_keeps_source_cells_and_appends_result_columns(run):
    header, *rows = parse_csv_rows(files.serialise_labelled_csv(build_row_results(run)))
    result_columns = ["cluster (2)", "outlier", "outlier_reason", "group_name", "runner_up", "margin"]
    assert header == ["id", "x", "cluster", "note", *result_columns, "unusualness"]
    margin = f"{1 - 1.5 / 101.5:.4f}"
    assert max(rows, key=lambda row: float(row[-1] or 0))[0] == "016"
    assert rows[0][:-1] == ["007", "1.0", "a", "'=1+1", "1", "False", "", "'=low", "2", margin]
    assert rows[4][1:7] == ["n/a", "b", "one, two", "", "False", "Left out: no value for x"]
    assert [row[4] for row in rows] == ["1"] * 4 + [""] + ["2"] * 4 + ["1"]  # 10000 is placed by its expected value
    assert [row[5] for row in rows] == ["False"] * 9 + ["True"]
    assert rows[9][6].startswith("Likely error: x 10,000 is far too high")
    assert "“cluster (2)”" in describe_result_columns(build_row_results(run))[0]


def test_workbook_has_source_cells_centres_and_fixed_timestamp(run):
    data = files.serialise_labelled_xlsx(build_row_results(run))
    book = openpyxl.load_workbook(io.BytesIO(data))
    rows = list(book["Rows"].values)
    assert rows[1][:6] == ("007", 1, "a", "=1+1", 1, False)
    assert book["Rows"]["D2"].data_type == "s"
    assert rows[5][:5] == ("011", "n/a", "b", "one, two", None)
    assert list(book["Centres"].values)[1:] == [(1, "=low", 5, 1, 2.5), (2, "high", 4, 0, 102.5)]
    assert b">2000-01-01T" in zipfile.ZipFile(io.BytesIO(data)).read("docProps/core.xml")
    assert read_table(data).frame["x"].equals(run.table.frame["x"])


def test_centres_are_in_original_units():
    table = read_table(b"rows,kind\n10,u\n1000,u\n100,v\n")
    preparation = Preparation(columns=("rows", "kind"), logged=("rows",))
    centres = centres_table(run_on(table, Settings(k=1, preparation=preparation)))
    assert centres.loc[0, ["rows", "kind", "rows (2)"]].tolist() == [100, "u", 3]
    assert centres.shape == (1, 6)


def test_fuzzy_memberships_are_exported():
    run = run_on_sample("survey")
    memberships = labelled_table(run)[["membership_1", "membership_2", "membership_3"]]
    assert np.allclose(memberships, run.fit.memberships, atol=1e-4)


def test_noise_rows_have_no_cluster_and_a_reason():
    run = run_on(load_cached_sample("shapes"), Settings(algorithm="dbscan"))
    table, noise_mask = labelled_table(run), run.fit.labels < 0
    assert noise_mask.any()
    assert (table["cluster"].isna() == noise_mask).all()
    assert table["outlier_reason"][noise_mask].notna().all()
    assert table[["runner_up", "margin"]].isna().all(axis=None)
    assert "margin are empty" in describe_result_columns(build_row_results(run))[0]
