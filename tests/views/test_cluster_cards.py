import numpy as np
import pandas as pd
import pytest

from robustkm import Settings, read_table, run_on
from robustkm.analysis.cluster_summary import build_cluster_summary
from robustkm.data.table import Table
from robustkm.formats import Format
from robustkm.views.cluster_cards import build_cluster_cards
from robustkm.views.cluster_table import render_cluster_table, select_top_columns
from robustkm.views.formatting import format_comparable_values, format_percent
from tests.helpers import make_table, run_on_sample


@pytest.mark.parametrize("key", ["patients", "spending", "mixed"])
def test_card_statistics_match_pandas_for_cluster_and_all_rows(key):
    run = run_on_sample(key, k=3)
    frame = run.table.frame
    for card in build_cluster_cards(run, build_cluster_summary(run)):
        members = frame[run.fit.labels == card.cluster]
        assert card.size == f"{len(members)} rows ({len(members) / len(frame):.0%})"
        assert card.statistics
        for statistic in card.statistics:
            is_fraction = statistic.value.endswith("%")
            expected = [
                100 * (cells == statistic.category).mean() if is_fraction else cells.agg(card.average)
                for cells in (members[statistic.column], frame[statistic.column])
            ]
            actual = [float(text.rstrip("%").replace(",", "")) for text in (statistic.value, statistic.overall)]
            assert actual == pytest.approx(expected, rel=0.005, abs=0.5 * is_fraction)
            is_close = statistic.value == statistic.overall or expected[0] == pytest.approx(expected[1], rel=0.05)
            assert statistic.arrow == "↓↑"[int(expected[0] > expected[1])] or (is_close and not statistic.arrow)


@pytest.mark.parametrize(("first_value", "average"), [(10, "mean"), (1e5, "median")])
def test_card_uses_median_when_outlier_distorts_mean(first_value, average):
    rng = np.random.default_rng(0)
    x, y = (np.r_[rng.normal(10, 1, 60), rng.normal(30, 1, 40)] for _ in "xy")
    x[0] = first_value
    run = run_on(make_table({"x": x, "y": y}), Settings(2))
    for card in build_cluster_cards(run, build_cluster_summary(run)):
        assert f"<th>{average.title()}</th>" in card.render_table()
        assert len(card.statistics) == 2
        for statistic in card.statistics:
            members = run.table.frame[statistic.column][run.fit.labels == card.cluster]
            assert float(statistic.value) == pytest.approx(members.agg(average), rel=0.01)
            assert f", {average}: " in card.describe_statistic(statistic)


def test_middle_cluster_far_below_mean_has_down_arrow():
    revenue = np.random.default_rng(0).lognormal(np.repeat([7, 11, 15], 40), 0.2).round()
    run = run_on(make_table({"Revenue": revenue}), Settings(3))
    middle_card = build_cluster_cards(run, build_cluster_summary(run))[run.names.index("Medium revenue")]
    assert [(statistic.column, statistic.arrow) for statistic in middle_card.statistics] == [("Revenue", "↓")]


def test_middle_cluster_at_mean_has_no_arrow():
    price = np.random.default_rng(0).normal(np.repeat([20, 51, 80], 40), 2)
    run = run_on(make_table({"Price": price}), Settings(3))
    (statistic,) = build_cluster_cards(run, build_cluster_summary(run))[run.names.index("Medium price")].statistics
    assert statistic.value != statistic.overall and not statistic.arrow


def test_cluster_table_uses_source_number_formats():
    lines = [f"{41 + 30 * (i > 19) + i % 3}.3%,${1200 + i},{1950 + i}" for i in range(40)]
    table = read_table("\n".join(["Margin,Sales,Year", *lines]).encode())
    run = run_on(table, Settings(k=2))
    summary = build_cluster_summary(run)
    html = render_cluster_table(run, summary, summary.columns)
    assert all(f">{text}<" in html for text in ("42.3%", "$1,210", "1960"))
    assert html.count("share of total") == 1


def test_top_columns_reserve_a_slot_for_descriptive_column():
    rng, labels = np.random.default_rng(0), np.arange(300) % 2
    frame = pd.DataFrame(rng.normal(5 * labels, 1, (20, 300)).T).add_prefix("x")
    frame["Reply"] = np.where(rng.random(300) < 0.1 + 0.2 * labels, "yes", "no")
    summary = build_cluster_summary(run_on(Table.from_frame(frame), Settings(k=2)))
    assert summary.columns[-1].name == "Reply"
    assert select_top_columns(summary, 8) == [*summary.columns[:7], summary.columns[-1]]


@pytest.mark.parametrize(
    ("number_format", "values", "expected"),
    [
        (Format(), [3.0512, 379.4, 12345.6, 20.03, 20], ["3.05", "379", "12,346", "20.0", "20"]),
        (Format(), [51.5074, 51.5121], ["51.5074", "51.5121"]),
        (Format(), [-1, 1e-17, np.nan], ["−1", "0", "–"]),
        (Format("percent"), [0.413, 0.0512], ["41.3%", "5.12%"]),
        (Format(prefix="£", decimals=2), [35.8, 1200.4], ["£35.80", "£1,200"]),
        (Format("year"), [1997, 2005], ["1997", "2005"]),
    ],
)
def test_formatted_values_have_enough_digits_to_differ(number_format, values, expected):
    assert format_comparable_values(number_format, np.array(values, float)) == expected


def test_percentage_never_rounds_to_0_or_100():
    fractions = 0, 0.0001, 0.004, 0.996, 0.9999, 1
    assert [*map(format_percent, fractions)] == ["0%", "under 0.1%", "0.4%", "99.6%", "over 99.9%", "100%"]
