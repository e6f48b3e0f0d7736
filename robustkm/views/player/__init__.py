"""The step-by-step player: `build_scene` computes its data, and player.js draws it.

It draws on a canvas, because Plotly cannot animate boxes and thousands of points smoothly on one timeline.
"""

from pathlib import Path

from robustkm.views.player.scene import build_scene
from robustkm.views.web.bundle import build_bundle

PLAYER_BUNDLE = build_bundle(Path(__file__).with_name("player.js"))

__all__ = ["PLAYER_BUNDLE", "build_scene"]
