"""The playground. Python computes the results, and playground.js draws and edits the board."""

from pathlib import Path

from robustkm.teaching.playground.scene import build_playground_scene
from robustkm.views.web.bundle import build_bundle

APP = build_bundle(Path(__file__).with_name("playground.js"))

__all__ = ["APP", "build_playground_scene"]
