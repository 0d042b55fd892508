"""The drawn scheme of a mechanism."""

from typing import Any

from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import FancyBboxPatch

from enzymejax.errors import InputError
from enzymejax.model.mechanism import EQUAL, NONEQUAL, ONLY_A, ONLY_I, Mechanism
from enzymejax.model.reaction import Reaction
from enzymejax.model.steps import IRREVERSIBLE, RAPID, STEADY, Form
from enzymejax.report.anatomy import Anatomy
from enzymejax.report.figures import BLUE, FONT, GREEN, INK, MUTED, ORANGE, PLAIN, Plot, text_width
from enzymejax.report.scheme_layout import SMALL, inhibits, lay_out, short_name

MAX_FORMS, MAX_STEPS = 32, 80
ARROWS = {RAPID: "rapid equilibrium", STEADY: "steady state", IRREVERSIBLE: "irreversible"}
TAGS = {EQUAL: "A and I alike", NONEQUAL: "A and I differently", ONLY_A: "A only", ONLY_I: "I only"}

_STROKES = {RAPID: (MUTED, 0.7), STEADY: (INK, 1.6), IRREVERSIBLE: (INK, 1.6)}
_BADGES = {"": ("o", "white"), EQUAL: ("o", "white"), ONLY_A: ("s", GREEN), NONEQUAL: ("D", "#7a4fb0")}
_BOXES = {
    "cycle": (BLUE, "#e3f0f8", "-"),
    "dead end": (MUTED, "#f6f7f9", "--"),
    "inhibited": (ORANGE, "#fdeee3", "-"),
    "active": (GREEN, "#e6f4ef", "-"),
    "inactive": (MUTED, "#f1f3f5", "-"),
}
_LINE = 0.24


class _Canvas:
    """Draws at places given as complex numbers, in inches."""

    def __init__(self, axes: Axes) -> None:
        self.axes = axes

    def text(
        self, at: complex, text: str, size: float = SMALL, colour: str = INK, ha: str = "center"
    ) -> None:
        self.axes.text(at.real, at.imag, text, size=size, color=colour, ha=ha, va="center_baseline", **PLAIN)

    def box(self, centre: complex, half: complex, text: str, kind: str) -> None:
        colour, fill, dashes = _BOXES[kind]
        corner, size = centre - half, 2 * half
        shape = FancyBboxPatch(
            (corner.real, corner.imag), size.real, size.imag, "round,pad=0,rounding_size=0.06"
        )
        shape.set(facecolor=fill, edgecolor=colour, linewidth=0.9, linestyle=dashes)
        self.axes.add_artist(shape)
        self.axes.text(
            centre.real, centre.imag, text, size=FONT, color=INK, ha="center", va="center", **PLAIN
        )

    def arrow(self, start: complex, end: complex, kind: str) -> None:
        """A pair of harpoons, or one arrow for an irreversible step."""
        unit = (end - start) / abs(end - start)
        barb, gap = unit * (-0.085 + 0.045j), 0.024j * unit
        if kind == IRREVERSIBLE:
            strokes = [[start, end], [end + barb, end, end + unit * (-0.085 - 0.045j)]]
        else:
            strokes = [
                [start + gap, end + gap, end + gap + barb],
                [end - gap, start - gap, start - gap - barb],
            ]
        colour, width = _STROKES[kind]
        points = [[(point.real, point.imag) for point in stroke] for stroke in strokes]
        shape = LineCollection(points, colors=colour, linewidths=width, capstyle="round", joinstyle="round")
        self.axes.add_collection(shape, autolim=False)

    def badge(self, at: complex, text: str, tag: str) -> None:
        marker, fill = _BADGES[tag]
        spot = Line2D([at.real], [at.imag], marker=marker, ms=11.5 if marker == "o" else 10, zorder=2.5)
        spot.set(mfc=fill, mec=MUTED if fill == "white" else fill, mew=0.7)
        self.axes.add_artist(spot)
        self.text(at, text, FONT - 2.5, INK if fill == "white" else "white")

    def key(self, top: float, entries: list[tuple[str, str]]) -> None:
        """A centred row of arrows, boxes or badges, each with its meaning."""
        at = complex(-_key_width(entries) / 2 + 0.12, top)
        for kind, meaning in entries:
            if kind in ARROWS:
                self.arrow(at, at + 0.34, kind)
            elif kind in _BOXES:
                self.box(at + 0.22, 0.12 + 0.07j, "", kind)
            else:
                self.badge(at + 0.26, "" if kind else "n", kind)
            self.text(at + 0.42, meaning, colour=MUTED, ha="left")
            at += _key_width([(kind, meaning)])

    def conformations(self, top: float) -> None:
        self.box(complex(-0.95, top), 0.52 + 0.13j, "Active, A", "active")
        self.box(complex(0.95, top), 0.52 + 0.13j, "Inactive, I", "inactive")
        self.arrow(complex(-0.38, top), complex(0.38, top), RAPID)
        self.text(complex(0, top + 0.14), "L")


def _key_width(entries: list[tuple[str, str]]) -> float:
    return sum(0.66 + text_width(meaning, SMALL) for _, meaning in entries)


def _keys(mechanism: Mechanism, kinds: set[str]) -> list[list[tuple[str, str]]]:
    used = kinds | set(mechanism.tags)
    shared = any(len(group) > 1 for group in mechanism.groups)
    first = [entry for entry in ARROWS.items() if entry[0] in used]
    first += [("dead end", "dead end")] * ("dead end" in used)
    first.append(("", "same number, same constants" if shared else "step number"))
    second = [(tag, f"in {words}") for tag, words in TAGS.items() if tag in used]
    return [first, second] if second else [first]


def _site_lines(mechanism: Mechanism) -> list[str]:
    if not mechanism.is_allosteric:
        return []
    count = mechanism.multiplicity
    lines = [f"{count} catalytic sites change conformation together" if count > 1 else "One catalytic site"]
    for count, ligands in sorted(mechanism.sites):
        for position, (name, tag) in enumerate(ligands):
            lead = "Competing for that site" if position else f"Regulatory site (×{count})"
            lines.append(f"{lead}: {short_name(name)} binds {TAGS[tag]}")
    return lines


def can_draw(mechanism: Mechanism) -> bool:
    return len(mechanism.forms) <= MAX_FORMS and len(mechanism.steps) <= MAX_STEPS


def _subject(value: Any) -> tuple[Mechanism, Reaction | None]:
    law = getattr(getattr(value, "fit", value), "law", value)
    mechanism = Mechanism.parse(law) if isinstance(law, str) else getattr(law, "mechanism", law)
    if not isinstance(mechanism, Mechanism):
        raise InputError(f"plot_scheme draws a mechanism, law, fit or result, not a {type(value).__name__}.")
    if not can_draw(mechanism):
        raise InputError(
            f"A scheme holds at most {MAX_FORMS} forms and {MAX_STEPS} steps, and this mechanism has "
            f"{len(mechanism.forms)} and {len(mechanism.steps)}. Print mechanism.lines() instead."
        )
    return mechanism, getattr(law, "reaction", None)


def plot_scheme(mechanism: Any) -> Figure:
    """Draw the forms of the enzyme and the steps between them.

    Thin arrows are at rapid equilibrium and heavy ones at steady state. Steps with the same number share
    their constants. With two conformations, the shapes around the numbers give the tags, and the
    regulatory sites are listed underneath.

    Parameters
    ----------
    mechanism
        A `Mechanism` or its notation, a `RateLaw`, a `Fit` or a `SearchResult`. The last three know their
        reaction, so their dead ends are marked.
    """
    mechanism, reaction = _subject(mechanism)
    layout = lay_out(mechanism, reaction)
    dead_ends = Anatomy(reaction, mechanism).dead_ends if reaction else []

    def kind_of(form: Form) -> str:
        return (
            "inhibited" if any(map(inhibits, form.ligands)) else "dead end" if form in dead_ends else "cycle"
        )

    kinds = {arrow.kind for arrow in layout.arrows} | {kind_of(box.form) for box in layout.boxes}
    keys, sites = _keys(mechanism, kinds), _site_lines(mechanism)
    sites_width = max((text_width(line, SMALL) for line in sites), default=0)
    width = 0.3 + max(layout.size.real, sites_width, *map(_key_width, keys))
    above, below = layout.size.imag + 0.15, 0.25 + _LINE * len(keys) + bool(sites) * 0.55 + 0.18 * len(sites)
    figure = Plot.of_size(width, above + below)
    canvas = _Canvas(figure.box(0, 0, width, above + below))
    canvas.axes.set(xlim=(-width / 2, width / 2), ylim=(-below, above), xticks=[], yticks=[])
    canvas.axes.set_axis_off()

    for box in layout.boxes:
        canvas.box(box.centre, box.half, box.caption, kind_of(box.form))
    for arrow in layout.arrows:
        canvas.arrow(arrow.start, arrow.end, arrow.kind)
        canvas.badge(arrow.badge_at, str(arrow.number), arrow.tag)
        colour = ORANGE if inhibits(arrow.ligand) else BLUE if arrow.ligand else MUTED
        canvas.text(arrow.label_at, arrow.label, colour=colour)
    for row, entries in enumerate(keys):
        canvas.key(-0.3 - _LINE * row, entries)
    if sites:
        top = -0.5 - _LINE * len(keys)
        canvas.conformations(top)
        for row, text in enumerate(sites):
            canvas.text(complex(-sites_width / 2, top - 0.3 - 0.18 * row), text, ha="left")
    return figure
