"""Native PowerPoint bar charts, with each bar aligned to a row of the adjacent table."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pptx.chart.data import CategoryChartData
from pptx.enum.chart import XL_CHART_TYPE, XL_TICK_LABEL_POSITION, XL_TICK_MARK
from pptx.oxml import parse_xml
from pptx.oxml.ns import nsdecls

from robustkm.io.writers import to_xlsx
from robustkm.utils.arrays import FloatArray
from robustkm.views.slides.deck import MUTED_COLOUR, TEXT_COLOUR, Slide, set_solid_fill, to_pptx_lengths, to_rgb_colour
from robustkm.views.slides.text_fitting import SlideRect, to_single_line


class ChartBar(NamedTuple):
    label: str
    value: float
    colour: str


def add_bar_chart(
    slide: Slide,
    rect: SlideRect,
    name: str,
    bars: Sequence[ChartBar],
    axis_values: FloatArray,
    intervals: tuple[FloatArray, FloatArray] | None = None,
) -> None:
    """Add a horizontal bar chart to `slide`, with `intervals` as error bars.

    The value axis covers 0 and all `axis_values`, so that charts on several slides can share a scale.
    """
    name, labels = to_single_line(name), [to_single_line(bar.label) for bar in bars]
    values = np.array([bar.value for bar in bars], dtype=float)
    data = CategoryChartData()
    data.categories = labels
    data.add_series(name, [value if np.isfinite(value) else None for value in values.tolist()])
    frame = slide.shapes.add_chart(XL_CHART_TYPE.BAR_CLUSTERED, *to_pptx_lengths(rect), data)
    frame.element.xpath(".//p:cNvPr")[0].set("descr", f"Bar chart: {name}")
    chart = frame.chart
    # In the workbook that python-pptx generates, a label such as "=1+1" would be a formula.
    sheet = pd.DataFrame({" ": labels, name: values})
    chart.part.chart_workbook.update_from_xlsx_blob(to_xlsx({"Sheet1": sheet}))
    chart.has_title = chart.has_legend = False
    _configure_axes(chart, np.append(axis_values[np.isfinite(axis_values)], 0))
    plot = chart.plots[0]
    plot.gap_width, plot.vary_by_categories = 80, False
    series = plot.series[0]
    series.invert_if_negative = False
    for index, bar in enumerate(bars):
        set_solid_fill(series.points[index].format.fill, bar.colour)
    for point in chart.element.xpath(".//c:dPt"):  # otherwise PowerPoint draws negative bars white
        point.insert(1, _parse_chart_element("invertIfNegative", "", 'val="0"'))
    if intervals:
        error_bars = _build_error_bars(values - intervals[0], intervals[1] - values)
        chart.element.xpath(".//c:ser/c:cat")[0].addprevious(error_bars)


def _configure_axes(chart: Any, axis_values: FloatArray) -> None:
    """Hide the axis labels, which the table provides, and fill the frame to align with its rows."""
    value_axis, category_axis = chart.value_axis, chart.category_axis
    value_axis.visible = value_axis.has_major_gridlines = False
    value_axis.minimum_scale = 1.02 * float(axis_values.min())
    value_axis.maximum_scale = 1.02 * float(axis_values.max()) if axis_values.any() else 1
    category_axis.reverse_order, category_axis.major_tick_mark = True, XL_TICK_MARK.NONE
    category_axis.tick_label_position = XL_TICK_LABEL_POSITION.NONE
    category_axis.format.line.color.rgb = to_rgb_colour(MUTED_COLOUR)
    plot_area = chart.element.xpath(".//c:plotArea")[0]
    for layout in plot_area.xpath("c:layout"):
        plot_area.remove(layout)
    layout_values = {"layoutTarget": "inner", "xMode": "edge", "yMode": "edge"}
    layout_values |= {"x": "0.01", "y": "0", "w": "0.98", "h": "1"}
    layout_xml = "".join(f'<c:{key} val="{value}"/>' for key, value in layout_values.items())
    plot_area.insert(0, _parse_chart_element("layout", f"<c:manualLayout>{layout_xml}</c:manualLayout>"))


def _build_error_bars(below: FloatArray, above: FloatArray) -> Any:
    def format_number_literal(values: FloatArray) -> str:
        indexed_values = enumerate(np.nan_to_num(values, posinf=0, neginf=0).tolist())
        points = "".join(f'<c:pt idx="{index}"><c:v>{value}</c:v></c:pt>' for index, value in indexed_values)
        return f'<c:numLit><c:ptCount val="{len(values)}"/>{points}</c:numLit>'

    return _parse_chart_element(
        "errBars",
        '<c:errBarType val="both"/><c:errValType val="cust"/><c:noEndCap val="0"/>'
        f"<c:plus>{format_number_literal(above)}</c:plus><c:minus>{format_number_literal(below)}</c:minus>"
        f'<c:spPr><a:ln w="15875"><a:solidFill><a:srgbClr val="{TEXT_COLOUR[1:]}"/></a:solidFill></a:ln>'
        "</c:spPr>",
    )


def _parse_chart_element(name: str, inner_xml: str, attributes: str = "") -> Any:
    return parse_xml(f"<c:{name} {nsdecls('c', 'a')} {attributes}>{inner_xml}</c:{name}>")
