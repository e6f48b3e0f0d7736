"""The shared colour palette. All colours have medium lightness, for light and dark themes."""

from robustkm.analysis.run import Run

# The first five colours are from the Okabe-Ito palette, which is safe for colour-blind readers. No larger set is safe
# on its own, so centres and legends also show the cluster number.
PALETTE = (
    *("#1479BD", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#8A5CF5"),
    *("#8F9A27", "#D55E00", "#6FD3B8", "#B0268F", "#E3CF1E", "#96694B"),
)

OUTLIER_COLOUR = "#E5304F"  # outlier rows, which are always drawn as a cross
NEUTRAL_COLOUR = "#8A94A3"  # unassigned rows, fences and guide lines
ACCENT_COLOUR = "#4F63E0"  # any series that is not a cluster
_NEGATIVE_EFFECT_SIZE_COLOUR = "#B9824A"

OUTLIER_SYMBOL = "x"
CELLWISE_OUTLIER_SYMBOL = "diamond-open"


def get_palette_colour(index: int) -> str:
    """Return the colour at `index`, wrapping around at the end of `PALETTE`."""
    return PALETTE[index % len(PALETTE)]


def get_cluster_colours(run: Run) -> list[str]:
    """Return K + 1 hex colours: one per cluster, then the neutral colour for the label -1."""
    return [*(get_palette_colour(index) for index in run.colours), NEUTRAL_COLOUR]


def to_rgba(hex_colour: str, opacity: float) -> str:
    """Convert `hex_colour` to a CSS `rgba()` colour with `opacity`."""
    red, green, blue = bytes.fromhex(hex_colour[1:])
    return f"rgba({red},{green},{blue},{opacity})"


def get_effect_size_colour(effect_size: float) -> str:
    """Return the background colour for `effect_size`, from −1 (below the rest) to 1 (above)."""
    base_colour, max_opacity = (ACCENT_COLOUR, 0.45) if effect_size > 0 else (_NEGATIVE_EFFECT_SIZE_COLOUR, 0.35)
    return to_rgba(base_colour, round(max_opacity * abs(effect_size), 2))
