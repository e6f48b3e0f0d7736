import numpy as np
import pandas as pd

from robustkm.analysis.run import run_on
from robustkm.data.table import Table
from robustkm.settings import Preparation, Settings
from robustkm.views.charts.boxplots import build_boxplot_figure, build_boxplot_table, compute_boxplots


def build_run(data, k, **preparation):
    table = Table.from_frame(pd.DataFrame(data))
    return run_on(table, Settings(k=k, preparation=Preparation(**preparation)))


def make_two_cluster_data():
    rng = np.random.default_rng(0)
    return {"Income": np.r_[rng.normal(1000, 30, 60), rng.normal(90_000, 3000, 40)], "Height": rng.normal(170, 8, 100)}


def test_quartiles_match_in_table_hover_text_and_box():
    run = build_run({"size": [1, 2, 3, 4]}, 1)
    plots = compute_boxplots(run, "size")
    row, (box, hover, *_) = build_boxplot_table(run, plots).iloc[0], build_boxplot_figure(run, plots).data
    assert (row["Lower quartile"], row["Upper quartile"]) == ("1.75", "3.25")
    assert (box.q1, box.q3) == ((1.75,), (3.25,))
    assert "Lower quartile: 1.75" in hover.hovertext


def test_distant_value_is_clipped_and_hover_text_names_its_row():
    run = build_run({"size": [*range(1, 10), 100]}, 1)
    figure = build_boxplot_figure(run, compute_boxplots(run, "size"))
    assert figure.data[0].upperfence == (9,)
    (point,) = [trace for trace in figure.data[2:] if trace.hovertext]
    assert "Row 10" in point.hovertext[0]
    assert "size: 100" in point.hovertext[0]
    assert point.x[0] < 15


def test_descriptive_column_with_missing_values_has_boxes():
    columns = make_two_cluster_data()
    columns["Height"][:5] = np.nan
    plots = compute_boxplots(build_run(columns, 2, columns=("Income",)), "Height")
    assert plots.boxes[0].count == 55
    assert plots.boxes[0].median == np.median(columns["Height"][5:60])


def test_user_text_is_escaped():
    name = "<b>%{x}"
    run = build_run({name: make_two_cluster_data()["Income"]}, 2).with_cluster_names(("<a>",))
    text = str(build_boxplot_figure(run, compute_boxplots(run, name)).to_dict())
    assert "&lt;a&gt;" in text
    assert name not in text and "<a>" not in text
