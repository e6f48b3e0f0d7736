"""The layout shared by all Plotly charts. Text and grid colours come from the page theme."""

import plotly.graph_objects as go

from robustkm.views.axes import PlotAxis
from robustkm.views.formatting import escape_plotly_text, truncate_text
from robustkm.views.palette import ACCENT_COLOUR, NEUTRAL_COLOUR

FONT_SIZE = 14
CHART_CONFIG = {
    "displaylogo": False,
    "modeBarButtons": [["zoom2d", "pan2d", "resetScale2d", "toImage"]],
    "toImageButtonOptions": {"scale": 2},
}


def apply_chart_style(figure: go.Figure, height: int = 360) -> go.Figure:
    """Give `figure` tight margins, a legend on top, and a font large enough for a projector."""
    figure.update_layout(
        height=height,
        dragmode=False,  # otherwise a swipe zooms the chart instead of scrolling the page
        margin={"l": 8, "r": 8, "t": 32, "b": 8},
        font={"size": FONT_SIZE},
        legend={"orientation": "h", "x": 0, "y": 1.0, "yanchor": "bottom", "title": None},
        hoverlabel={"font": {"size": FONT_SIZE}, "namelength": -1},
        modebar={"bgcolor": "rgba(0,0,0,0)", "color": NEUTRAL_COLOUR, "activecolor": ACCENT_COLOUR},
        paper_bgcolor="rgba(0,0,0,0)",
        plot_bgcolor="rgba(0,0,0,0)",
    )
    axes = {"automargin": True, "zeroline": False, "tickfont": {"size": FONT_SIZE - 1}}
    return figure.update_xaxes(axes).update_yaxes(axes)


def build_axis_layout(axis: PlotAxis) -> dict[str, object]:
    """Return the Plotly layout of `axis`, with padding at both ends for clipped points."""
    padding = 0.03 * (axis.high - axis.low)
    return {
        "title": {"text": escape_plotly_text(truncate_text(axis.title))},
        "range": [axis.low - padding, axis.high + padding],
        "tickvals": [position for position, _ in axis.ticks],
        "ticktext": [escape_plotly_text(truncate_text(text, 16)) for _, text in axis.ticks],
    }
