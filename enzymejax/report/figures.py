"""What the plots share: a figure laid out in inches, plain text, and axes with few ticks.

Matplotlib's layout engines, mathtext and minor ticks take most of its time, so none of them is used.
"""

import io
import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.font_manager import findfont, get_font
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullLocator

from enzymejax.report.markup import number

WIDTH = 9.4  # inches: the report's column, at 96 pixels each
MARGIN = 0.9
FONT = 9.0
INK, MUTED, FAINT = "#1f2933", "#5f6b76", "#c5ccd3"
BLUE, ORANGE, GREEN = "#0072b2", "#d55e00", "#00855f"
COLOURS = (BLUE, ORANGE, GREEN, "#b8609a", "#d99400", "#3aa3dd", "#5b4b9e", "#4d4d4d")
MARKERS = "os^DvPX<"
PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False, "family": "sans-serif"}


class Plot(Figure):
    """A Matplotlib figure that shows in Jupyter without pyplot."""

    @classmethod
    def of_size(cls, width: float, height: float) -> "Plot":
        figure = cls(figsize=(width, height), facecolor="white")
        figure.set_layout_engine("none")
        return figure

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png")
        return image.getvalue()

    def box(self, left: float, top: float, width: float, height: float) -> Axes:
        """Axes at a place given in inches from the top left corner."""
        across, down = self.get_size_inches()
        return self.add_axes((left / across, 1 - (top + height) / down, width / across, height / down))

    def panel(self, left: float, top: float, width: float, height: float, x: str, y: str) -> Axes:
        """A `box` with two labelled axes, which need `MARGIN` inches to the left and 0.5 below."""
        axes = self.box(left, top, width, height)
        axes.set_facecolor("white")
        axes.spines[["top", "right"]].set_visible(False)
        axes.spines[["left", "bottom"]].set_color(MUTED)
        axes.tick_params(color=MUTED, labelcolor=INK, labelsize=FONT - 1, length=3, pad=2)
        axes.set_xlabel(shortened(x, width + 0.2), size=FONT, color=INK, **PLAIN)
        axes.set_ylabel(shortened(y, height + 0.5), size=FONT, color=INK, va="center", **PLAIN)
        axes.xaxis.set_label_coords(0.5, -0.25 / height)
        return axes


@lru_cache(maxsize=1024)
def _ems(character: str) -> float:
    font = get_font(findfont("DejaVu Sans"))
    if not font.get_char_index(ord(character)):
        return 1.1
    font.set_size(100, 72)
    return font.load_char(ord(character)).linearHoriAdvance / 65536 / 100


def text_width(text: str, size: float = FONT) -> float:
    """The inches that the longest line of `text` takes in Matplotlib's own font, which is a wide one."""
    return max(sum(map(_ems, line)) for line in text.split("\n")) * size / 72


def shortened(text: str, room: float, size: float = FONT) -> str:
    """`text` on one line, without its middle if it is wider than `room` inches."""
    short = text = "".join(character if character.isprintable() else " " for character in text)
    keep = min(len(text) // 2, 80)
    while keep > 1 and text_width(short, size) > room:
        keep -= 1
        short = f"{text[:keep]}…{text[-keep:]}"
    return short


def with_unit(label: str, unit: str | None) -> str:
    return f"{label} ({unit})" if unit else label


def legend(
    owner: Axes | Figure, entries: Sequence[tuple[Artist, str]], title: str = "", **place: Any
) -> None:
    """A legend whose labels stay as they are, even with a dollar sign or a leading underscore."""
    handles = [handle for handle, _ in entries]
    style: dict[str, Any] = {"frameon": False, "handletextpad": 0.5, "borderpad": 0, "labelspacing": 0.35}
    box = owner.legend(handles, ["-"] * len(handles), title=title, alignment="left", **style | place)
    labels = [*(label for _, label in entries), title]
    for text, label in zip([*box.get_texts(), box.get_title()], labels, strict=True):
        text.set(text=label, size=FONT - 1, color=INK, **PLAIN)


def needs_log(values: np.ndarray) -> bool:
    """Whether a linear axis would crowd half of the distinct values into one corner."""
    levels = np.unique(values[values > 0])
    if len(levels) < 3 or (values < 0).any():
        return False
    return bool(levels[-1] > 40 * levels[0] and np.median(levels) < 0.12 * levels[-1])


def _log_ticks(low: float, high: float) -> list[float]:
    decades = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    for steps in ((1,), (1, 3), (1, 2, 5)):
        ticks = [step * 10.0**ten for ten in decades for step in steps if low <= step * 10.0**ten <= high]
        if len(ticks) >= 3:
            break
    return ticks[:: math.ceil(len(ticks) / 5) or 1]


def scale_axis(axis: Axis, values: np.ndarray, *, log: bool = False, zero: bool = True) -> None:
    """Set the scale, limits and ticks for `values`.

    A linear axis includes zero unless told otherwise. A logarithmic one gets a linear stretch at its
    start if some values are zero.
    """
    axes: Any = axis.axes
    name = "x" if axis is axes.xaxis else "y"
    set_scale, set_limits = getattr(axes, f"set_{name}scale"), getattr(axes, f"set_{name}lim")
    values = values[np.isfinite(values)]
    if log:
        low, high = values[values > 0].min(), values.max()
        margin = (high / low) ** 0.05
        axis.label.set_text(axis.label.get_text() + ", log scale" * (name == "x"))
        if values.all():
            set_scale("log")
            ticks, limits = _log_ticks(low / margin, high * margin), (low / margin, high * margin)
        else:
            set_scale("symlog", linthresh=low, linscale=0.18 * math.log10(high / low))
            ticks, limits = [0.0, *_log_ticks(low, high * margin)[-4:]], (-0.25 * low, high * margin)
    else:
        values = np.append(values, [0.0] * (zero or not len(values)))
        low, high = values.min(), values.max()
        margin = 0.05 * (high - low or abs(high) or 1)
        limits = (low - margin, high + margin)
        round_values = MaxNLocator(5, steps=[1, 2, 2.5, 5, 10], min_n_ticks=3).tick_values(*limits)
        ticks = [tick for tick in round_values if limits[0] <= tick <= limits[1]]
    widest = max((text_width(number(tick, 5), FONT - 1) for tick in ticks), default=0)
    length = axes.get_position().width * axes.figure.get_figwidth()
    if name == "y":
        axis.set_label_coords(-(widest + 0.2) / length, 0.5)
    elif len(ticks) > 2:
        places = axis.get_transform().transform(np.array([*ticks, *limits]))
        gap = length * np.diff(places[:-2]).min() / (places[-1] - places[-2])
        ticks = ticks[:: min(math.ceil((widest + 0.08) / gap), len(ticks) - 1)]
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(FuncFormatter(lambda value, _: number(value, 5)))
    axis.set_ticks(ticks)
    set_limits(*limits)
