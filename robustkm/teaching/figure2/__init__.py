"""Fig. 2 as SVG, for both the page and the slide. figure.js animates it pass by pass."""

from pathlib import Path

from robustkm.teaching.figure2.scene import build_default_scene, build_figure_scene, render_slide_svg
from robustkm.views.web.bundle import build_bundle

APP = build_bundle(Path(__file__).with_name("figure.js"))

__all__ = ["APP", "build_default_scene", "build_figure_scene", "render_slide_svg"]
