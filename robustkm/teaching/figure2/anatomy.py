"""Panel (a): the parts of a boxplot, drawn from example values."""

from xml.etree.ElementTree import Element

import numpy as np

from robustkm.teaching.figure2 import svg
from robustkm.teaching.figure2.svg import draw_line, draw_text
from robustkm.utils.quantiles import compute_boxplot_statistics
from robustkm.views.palette import ACCENT_COLOUR, NEUTRAL_COLOUR

# In panel coordinates, so the boxplot of these values is drawn without scaling.
_VALUES = np.array([38.0, 122, 190, 202, 220, 236, 252, 270, 282, 350, 434])
_BOX_Y, _BOX_HALF_HEIGHT = 124, 18


def draw_anatomy_panel(panel: Element) -> None:
    """Draw a labelled boxplot into `panel`."""
    box = compute_boxplot_statistics(_VALUES)
    draw_text(panel, 14, 20, "(a) The parts of a boxplot", font_weight=700, font_size=18)
    box_positions = [box.low_whisker, box.q1, box.median, box.q3, box.high_whisker]
    svg.draw_box(panel, box_positions, _BOX_Y, _BOX_HALF_HEIGHT, ACCENT_COLOUR)

    top_label_y, bottom_label_y = _BOX_Y - _BOX_HALF_HEIGHT - 13, _BOX_Y + _BOX_HALF_HEIGHT + 14
    draw_text(panel, box.q1 - 4, bottom_label_y, "Q1", "middle")
    draw_text(panel, box.median, bottom_label_y, "Median", "middle")
    draw_text(panel, box.q3 + 4, bottom_label_y, "Q3", "middle")
    for whisker_x in ((box.low_whisker + box.q1) / 2 - 4, (box.high_whisker + box.q3) / 2 + 4):
        draw_text(panel, whisker_x, top_label_y + 4, "Whisker", "middle")
    draw_line(panel, box.q1, top_label_y, box.q3, top_label_y, stroke=NEUTRAL_COLOUR, stroke_width=1.5)
    for quartile_x in (box.q1, box.q3):
        draw_line(
            panel, quartile_x, top_label_y - 1, quartile_x, top_label_y + 6, stroke=NEUTRAL_COLOUR, stroke_width=1.5
        )
    draw_text(panel, box.median, top_label_y - 15, "IQR = Q3 − Q1", "middle")

    for x, name, formula in (
        (box.low_fence, "Lower fence", "Q1 − 1.5 × IQR"),
        (box.high_fence, "Upper fence", "Q3 + 1.5 × IQR"),
    ):
        svg.draw_fence(panel, x, _BOX_Y + 8, 38)
        draw_text(panel, x, _BOX_Y + 59, name, "middle")
        draw_text(panel, x, _BOX_Y + 79, formula, "middle", opacity=0.75)
    for value in (v for v in _VALUES.tolist() if not box.low_fence <= v <= box.high_fence):
        svg.draw_outlier_marker(panel, value, _BOX_Y, 7)
        draw_text(panel, value, top_label_y + 4, "Outlier", "middle")
