"""Figures as images inside a page."""

import io
import warnings
from base64 import b64encode
from collections.abc import Callable
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from enzymejax.report.markup import Html, tag

# Text stays text, which is small and quick, and lets the browser find a font for any script.
_SETTINGS = {
    "svg.fonttype": "none",
    "svg.hashsalt": "enzymejax",
    "font.sans-serif": ["DejaVu Sans", "Helvetica Neue", "Arial"],
}


def _style() -> Any:
    """The defaults of the settings that the user has changed. Reading the backend would start one."""
    now, default = matplotlib.rcParams, matplotlib.rcParamsDefault
    keys = (key for key in now if not key.startswith(("backend", "interactive")))
    return {str(key): default[key] for key in keys if now[key] != default[key]} | _SETTINGS


def picture(draw: Callable[[], Figure], description: str) -> Html:
    """What `draw` returns, as an SVG image that the user's Matplotlib style does not change.

    Inside an `img`, the SVG's own styles and identifiers cannot reach the page.
    """
    image = io.BytesIO()
    with matplotlib.rc_context(_style()), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure = draw()
        figure.savefig(image, format="svg", dpi=144, metadata={"Date": None, "Creator": None})
    width, height = (round(96 * inches) for inches in figure.get_size_inches())
    source = f"data:image/svg+xml;base64,{b64encode(image.getvalue()).decode()}"
    return tag("img", src=source, alt=description, width=width, height=height)
