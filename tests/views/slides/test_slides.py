import io
import subprocess
import sys
import zipfile
from html import escape

import numpy as np
import pandas as pd
import pytest
from pptx import Presentation

from robustkm import Settings, run_on
from robustkm.cli import main
from robustkm.data.table import Table
from robustkm.preprocessing.samples import SAMPLES
from robustkm.views.slides import serialise_slides
from robustkm.views.slides.deck import Deck, SlideParagraph
from robustkm.views.slides.text_fitting import SlideRect
from tests.helpers import load_cached_sample, make_table, run_on_data

MARKUP = "=1+1 </a:t>&amp; {x} %s"


def make_shop_frame(spend_column="Spend"):
    frame = pd.DataFrame({spend_column: [*np.linspace(10, 20, 60), *np.linspace(80, 90, 40)]})
    return frame.assign(Left=["yes"] * 15 + ["no"] * 65 + ["yes"] * 20)


def parse_slides(data):
    return list(Presentation(io.BytesIO(data)).slides)


def get_slide_text(slide):
    return "\n".join(element.text for element in slide.element.xpath(".//a:t"))


def get_table_cells(slide):
    [table] = [shape.table for shape in slide.shapes if shape.has_table]
    return [[cell.text for cell in row.cells] for row in table.rows]


def get_chart(slide):
    [slide_chart] = [shape.chart for shape in slide.shapes if shape.has_chart]
    return slide_chart


def test_cli_writes_widescreen_deck_with_expected_statistics(tmp_path):
    make_shop_frame().to_csv(data_path := tmp_path / "shop.csv", index=False)
    path = tmp_path / "shop.pptx"
    main(["cluster", str(data_path), "-k", "2", "--outcome", "Left", "--slides", str(path)])
    deck = Presentation(path)
    assert deck.slide_width * 9 == deck.slide_height * 16
    (
        title_slide,
        overview_slide,
        first_cluster_slide,
        second_cluster_slide,
        outcome_slide,
        outlier_slide,
        methods_slide,
    ) = deck.slides
    assert title_slide.shapes.title.text == "2 distinct groups"
    assert [row[1:] for row in get_table_cells(overview_slide)] == [
        ["Rows", "Share", "Spend (mean)", "Left rate"],
        ["60", "60%", "15", "25%"],
        ["40", "40%", "85", "50%"],
        ["100", "100%", "43", "35%"],
    ]
    assert get_chart(overview_slide).series[0].values == (0.6, 0.4)
    assert "Spend up to" in get_slide_text(first_cluster_slide) and "Spend over" in get_slide_text(second_cluster_slide)
    assert get_chart(first_cluster_slide).series[0].values[0] < 0 < get_chart(second_cluster_slide).series[0].values[0]
    assert get_table_cells(outcome_slide)[1][1:] == ["25%", "16% to 37%"]
    assert get_chart(outcome_slide).series[0].values == (0.25, 0.5, 0.35)
    upper_error = get_chart(outcome_slide).element.xpath(".//c:plus//c:v")[0].text
    assert float(upper_error) == pytest.approx(0.122, abs=0.001)
    assert len(get_table_cells(outlier_slide)) == 8
    assert "100% of rows stayed in their group" in get_slide_text(methods_slide)


def test_user_text_is_escaped_in_slides_and_chart_workbooks():
    settings = Settings(k=2, group_names=(f"{MARKUP}\x07\uffff", "b"))
    data = serialise_slides(run_on(Table.from_frame(make_shop_frame(MARKUP), MARKUP), settings))
    cluster_slide = parse_slides(data)[2]
    assert cluster_slide.shapes.title.text == f"1 · {MARKUP}"
    book = get_chart(cluster_slide).part.chart_workbook.xlsx_part.blob
    sheet = zipfile.ZipFile(io.BytesIO(book)).read("xl/worksheets/sheet1.xml").decode()
    assert "<f>" not in sheet and f"<t>{escape(MARKUP)} (mean)</t>" in sheet


@pytest.mark.parametrize(
    ("key", "changes"),
    [("survey", {"k": 2}), ("mixed", {"k": 10}), ("iris", {"algorithm": "dbscan"}), ("iris", {"k": 1})],
)
def test_every_kind_of_result_has_slide_and_overview_row_per_cluster(key, changes):
    table = make_table(load_cached_sample(key).frame.iloc[::3])
    run = run_on(table, Settings(preparation=SAMPLES[key].preparation, **changes))
    slides = parse_slides(serialise_slides(run))
    titles = [slide.shapes.title.text for slide in slides]
    overview_slides = [slide for slide, title in zip(slides, titles, strict=True) if title.endswith("a glance")]
    sizes = [int(row[1]) for slide in overview_slides for row in get_table_cells(slide)[1:-1]]
    assert sizes[: run.fit.k] == run.cluster_sizes.tolist() and sum(sizes) == len(run.table.frame)
    assert titles[1 + len(overview_slides) : -2] == [run.format_cluster_title(cluster) for cluster in range(run.fit.k)]


def test_overflowing_text_is_truncated_outside_numbers_and_kept_in_notes():
    deck, text = Deck("", ""), "Spend over 1,234,567 and " * 30 + "no more"
    for width in range(200, 260, 10):
        deck.add_blank_slide().add_text(SlideRect(0, 0, width, 50), 16, SlideParagraph(text))
    for slide in parse_slides(deck.to_bytes()):
        visible_text, _, suffix = get_slide_text(slide).partition("…")
        assert text.startswith(visible_text) and visible_text[-1].isalpha() and suffix == " (see the notes)"
        assert slide.notes_slide.notes_text_frame.text == text


def test_long_column_names_do_not_enlarge_tables_in_libreoffice(libreoffice_command, tmp_path):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 3)))
    frame.columns = [f"{word} " * 12 for word in ("Warehouse", "MEMBERSHIP", "Delivery")]
    data = serialise_slides(run_on_data(frame, k=8))
    (tmp_path / "deck.pptx").write_bytes(data)
    # After LibreOffice saves the deck, each table has the height that its text requires.
    arguments = ["--convert-to", "pptx", "--outdir", "drawn", "deck.pptx"]
    subprocess.run([*libreoffice_command, *arguments], cwd=tmp_path, check=True, capture_output=True)

    def get_table_heights(deck):
        return [shape.height for slide in parse_slides(deck) for shape in slide.shapes if shape.has_table]

    rendered = (tmp_path / "drawn" / "deck.pptx").read_bytes()
    assert get_table_heights(rendered) == pytest.approx(get_table_heights(data), rel=0.01)


def test_cli_does_not_import_python_pptx_eagerly():
    code = "import sys, robustkm.cli.cluster; sys.exit('pptx' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
