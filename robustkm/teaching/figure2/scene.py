"""The four panels together: every frame for the page, and the last frame for the slide."""

import hashlib
import textwrap
from xml.etree.ElementTree import Element, tostring

from robustkm.teaching.figure2 import captions
from robustkm.teaching.figure2.anatomy import draw_anatomy_panel
from robustkm.teaching.figure2.options import PAPER_SETTINGS, FigureOptions, load_iris_table, run_paper_method
from robustkm.teaching.figure2.panel import HEIGHT, PANEL_LETTERS, WIDTH, draw_cluster_panel
from robustkm.teaching.figure2.passes import FigurePasses, compute_figure_passes
from robustkm.teaching.figure2.svg import FONT_SIZE, FOREGROUND, add_element, draw_text

_PANEL_GAP = 10
_NOTE_LINE_LENGTH = 160  # characters that fit across the slide
_SVG_NAMESPACE = "http://www.w3.org/2000/svg"


def build_figure_scene(passes: FigurePasses) -> dict[str, object]:
    """Return the JSON data for figure.js. Each panel is a separate SVG so that a phone can stack them."""
    svg_attributes = {"xmlns": _SVG_NAMESPACE, "viewBox": f"-1 -1 {WIDTH + 2} {HEIGHT + 2}", "role": "img"}
    panel_svgs = []
    for panel, description in zip(_draw_panels(passes), captions.describe_panels(passes), strict=True):
        svg = Element("svg", svg_attributes | {"aria-label": description})
        svg.append(panel)
        panel_svgs.append(tostring(svg, encoding="unicode"))
    return {
        "id": hashlib.sha256("".join(panel_svgs).encode()).hexdigest(),
        "panels": panel_svgs,
        "frames": [{"label": label, "caption": caption} for label, caption in captions.build_frame_captions(passes)],
        "credit": " ".join([captions.format_credit(passes), *captions.build_figure_notes(passes)]),
        "table": captions.build_pass_table(passes),
        "footnotes": [*captions.build_column_notes(passes), captions.RECONSTRUCTION_NOTE],
        "slide": render_slide_svg(passes),
    }


def build_default_scene() -> dict[str, object]:
    """Return the scene of the Iris data with the default options."""
    options = FigureOptions()
    run = run_paper_method(load_iris_table(), PAPER_SETTINGS, options)
    return build_figure_scene(compute_figure_passes(run, options))


def render_slide_svg(passes: FigurePasses) -> str:
    """Return the last frame as a standalone 16:9 SVG document."""
    size = {"width": "1920", "height": "1080", "viewBox": "0 0 1280 720"}
    svg = Element("svg", {"xmlns": _SVG_NAMESPACE, "font-family": "Arial, Helvetica, sans-serif"} | size)
    add_element(svg, "rect", width=1280, height=720, fill="#FFFFFF")
    lines = [
        captions.format_credit(passes),
        *textwrap.wrap(" ".join(captions.build_figure_notes(passes)), _NOTE_LINE_LENGTH),
    ]
    notes_top = 712 - 18 * len(lines)
    scale = (notes_top - 6 - 92) / (2 * HEIGHT + _PANEL_GAP)  # the panels fill the height above the notes
    left = (1280 - scale * (2 * WIDTH + _PANEL_GAP)) / 2
    draw_text(svg, left, 38, "Removing boxplot outliers, pass by pass", font_size=32, font_weight=700)
    draw_text(svg, left, 72, captions.format_subtitle(passes), font_size=20)
    panels = add_element(svg, "g", transform=f"translate({left:.1f} 92) scale({scale:.3f})")
    for panel_index, panel in enumerate(_draw_panels(passes)):
        row, column = divmod(panel_index, 2)
        panel.set("transform", f"translate({column * (WIDTH + _PANEL_GAP)} {row * (HEIGHT + _PANEL_GAP)})")
        panels.append(panel)
    for line_index, note in enumerate(lines):
        draw_text(svg, left, notes_top + 9 + 18 * line_index, note, font_size=14, opacity=0.75)
    for parent in list(panels.iter()):
        parent[:] = [child for child in parent if "data-until" not in child.attrib]
    # Some presentation programs do not support `currentColor`.
    for element in svg.iter():
        element.attrib = {
            name: "#1B2230" if value == FOREGROUND else value
            for name, value in element.attrib.items()
            if not name.startswith("data-")
        }
    return tostring(svg, encoding="unicode")


def _draw_panels(passes: FigurePasses) -> list[Element]:
    style = {"font-size": str(FONT_SIZE), "stroke-linejoin": "round"}
    panels = [Element("g", style) for _ in range(1 + len(passes.drawn_clusters))]
    border_style = {"fill": "none", "stroke": FOREGROUND, "stroke_opacity": 0.18}
    for panel in panels:
        add_element(panel, "rect", width=WIDTH, height=HEIGHT, rx=10, **border_style)
    draw_anatomy_panel(panels[0])
    for panel, cluster_passes, letter in zip(panels[1:], passes.drawn_clusters, PANEL_LETTERS, strict=False):
        draw_cluster_panel(panel, passes, cluster_passes, letter)
    return panels
