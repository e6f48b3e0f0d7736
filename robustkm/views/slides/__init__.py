"""The slides: a short 16:9 PowerPoint deck with editable text, tables and charts."""

from robustkm.analysis.run import Run
lazy from robustkm.views.slides.presentation import build_deck  # python-pptx is slow to import


def serialise_slides(run: Run) -> bytes:
    """Return the slide deck for `run` as a PPTX file."""
    return build_deck(run).to_bytes()
