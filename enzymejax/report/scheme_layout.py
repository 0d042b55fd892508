"""The boxes, arrows and labels of a scheme, placed in inches so that none covers another.

Places are complex numbers, and a box's size is given as its half width and half height.
"""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from enzymejax.laws.constants import solve_constants
from enzymejax.laws.graph import step_rank
from enzymejax.model.mechanism import Mechanism
from enzymejax.model.reaction import Reaction
from enzymejax.model.steps import FREE_ENZYME, IRREVERSIBLE, Form, Step, metabolite_of
from enzymejax.report.figures import FONT, WIDTH, shortened, text_width
from enzymejax.report.scheme_grid import BOX, Link, passes_through, place_forms

SMALL = FONT - 1
_BADGE = 0.09 + 0.09j
_SHARES = np.array([0.5, 0.42, 0.58, 0.34, 0.66, 0.26, 0.74, 0.18, 0.82])[:, None]
_SIDES = np.array([1j, 1, -1j, -1, 0.8 + 0.8j, -0.8 + 0.8j, 0.8 - 0.8j, -0.8 - 0.8j])
_CLASH = 3.0  # the least that an overlap costs


class Box(NamedTuple):
    form: Form
    caption: str
    centre: complex
    half: complex


class Arrow(NamedTuple):
    start: complex
    end: complex
    kind: str
    ligand: str
    label: str
    number: int
    tag: str
    badge_at: complex
    label_at: complex


class Layout(NamedTuple):
    """Everything lies within `size`, centred above the origin."""

    boxes: list[Box]
    arrows: list[Arrow]
    size: complex


def numbered_groups(mechanism: Mechanism, reaction: Reaction | None) -> list[tuple[list[Step], str]]:
    """The groups with their tags, in the order in which a scheme numbers them from 1."""

    def outwards(step: Step) -> tuple[Any, ...]:
        return inhibits(step.ligand), step_rank(reaction.metabolites if reaction else (), step)

    groups = [(sorted(steps, key=outwards), tag) for steps, tag in mechanism.tagged_groups]
    return sorted(groups, key=lambda group: outwards(group[0][0]))


def short_name(ligand: str) -> str:
    return shortened(metabolite_of(ligand), 1.3)


def inhibits(ligand: str) -> bool:
    return ligand != metabolite_of(ligand)


def _caption(form: Form) -> str:
    """`E·A·B`, in several lines if it is long."""
    parts = [f"[{part[0].replace('-', '−')}{short_name(part[1:])}]" for part in form.residual]
    parts += [f"·{short_name(ligand)}" for ligand in sorted(form.ligands, key=inhibits)]
    lines = [short_name(form.base)]
    for part in parts:
        if len(lines[-1]) > 2 and text_width(lines[-1] + part) > 0.95:
            lines.append("")
        lines[-1] += part
    return "\n".join(lines)


def _half(text: str, size: float, padding: complex) -> complex:
    return complex(text_width(text, size), (text.count("\n") + 1) * 1.2 * size / 72) / 2 + padding


def _as_run(step: Step, mechanism: Mechanism, reaction: Reaction | None) -> Step:
    """A step with the arrow that the law gives it: without a Keq, chemistry runs one way."""
    if reaction is None:
        return step
    graph = solve_constants(reaction, mechanism).graphs[0]
    way = graph.one_way[graph.position[step]]
    left, right = (step.right, step.left) if way < 0 else (step.left, step.right)
    return Step(left, step.ligand, right, IRREVERSIBLE) if way else step


def _graph(steps: list[Step]) -> tuple[list[Form], list[Link]]:
    """A form is drawn again where a turnover ends, and where two arrows would coincide."""
    forms = list(dict.fromkeys([FREE_ENZYME, *(form for step in steps for form in (step.left, step.right))]))
    links: list[Link] = []
    for step in steps:
        start, end = forms.index(step.left), forms.index(step.right)
        if step.arrow == IRREVERSIBLE and end == 0:
            end = len(forms)
            forms.append(step.right)
        elif any({start, end} == {link.start, link.end} for link in links):
            start = len(forms)
            forms.append(step.left)
        wish = -0.4j if inhibits(step.ligand) else 0.1 - 0.05j if step.ligand else 0.5
        links.append(Link(start, end, step.ligand, wish))
    return forms, links


def _features(forms: list[Form]) -> list[list[Any]]:
    """What sets each form apart from the free enzyme. A second copy also differs from the first."""
    return [
        [*form.ligands, *[(form.base, form.residual)] * (form[:2] != FREE_ENZYME[:2])]
        + [index] * (index != forms.index(form))
        for index, form in enumerate(forms)
    ]


def _lines(links: list[Link], centres: np.ndarray, halves: np.ndarray) -> np.ndarray:
    """Links x 2: each arrow's ends, just outside its boxes."""
    ends = np.array([(link.start, link.end) for link in links])
    away = centres[ends[:, ::-1]] - centres[ends]
    away /= np.maximum(abs(away), 1e-9)
    steepness = np.maximum(abs(away.real) / halves[ends].real, abs(away.imag) / halves[ends].imag)
    return centres[ends] + away * (1 / np.maximum(steepness, 1e-9) + 0.06)


def _overlaps(centre: np.ndarray, half: complex, others: np.ndarray, halves: np.ndarray) -> np.ndarray:
    """How many of the other boxes a box meets, for each place of its centre."""
    offset, reach = centre[..., None] - others, half + halves
    return ((abs(offset.real) < reach.real) & (abs(offset.imag) < reach.imag)).sum(axis=-1)


def _annotate(lines: np.ndarray, centres: np.ndarray, halves: np.ndarray) -> tuple[np.ndarray, int]:
    """Links x 2: the freest places for each number and label; and how many still touch something.

    `halves` holds the boxes' sizes and then each link's two.
    """
    places, costs = np.full(lines.shape, np.inf, dtype=complex), np.zeros(len(lines))
    for index in [*np.argsort(abs(lines[:, 1] - lines[:, 0]))] * 2:  # the second round knows all neighbours
        (start, end), size = lines[index], halves[len(centres) + 2 * index + 1]
        places[index] = np.inf
        taken, others = np.concatenate([centres, *places]), np.delete(lines, index, axis=0)
        badges, reach = start + _SHARES * (end - start), size + _BADGE
        labels = badges + _SIDES.real * reach.real + 1j * _SIDES.imag * reach.imag
        clashes = 6 * _overlaps(badges, _BADGE, taken, halves) + 0 * _SIDES.real
        clashes += 2 * passes_through(others[:, 0], others[:, 1], badges[..., None], 1.2 * _BADGE).sum(-1)
        clashes += np.minimum(abs(badges - start), abs(badges - end)) < 0.17
        if size:
            clashes += 6 * _overlaps(labels, size, taken, halves)
            clashes += passes_through(lines[:, 0], lines[:, 1], labels[..., None], size + 0.02j).sum(-1)
        cost = _CLASH * clashes + 2 * abs(_SHARES - 0.5) + 0.04 * np.arange(len(_SIDES))
        along, side = np.unravel_index(cost.argmin(), cost.shape)
        places[index] = badges[along, 0], labels[along, side] if size else badges[along, 0]
        costs[index] = cost[along, side]
    return places, int((costs >= _CLASH).sum())


@lru_cache(maxsize=64)
def lay_out(mechanism: Mechanism, reaction: Reaction | None) -> Layout:
    """Place the forms on a grid, and spread it until the labels have room."""
    groups = enumerate(numbered_groups(mechanism, reaction), 1)
    numbered = [(_as_run(s, mechanism, reaction), n, tag) for n, (steps, tag) in groups for s in steps]
    forms, links = _graph([step for step, _, _ in numbered])
    captions = [_caption(form) for form in forms]
    for (step, _, _), link in zip(numbered, links, strict=True):
        if step.arrow == IRREVERSIBLE and not step.is_iso and link.end and forms[link.end] == FREE_ENZYME:
            captions[link.end] += " + products"
    labels = [short_name(step.ligand) or "catalysis" * step.is_chemical for step, _, _ in numbered]
    boxes = np.array([_half(caption, FONT, 0.08 + 0.055j) for caption in captions])
    sizes = np.array([(_BADGE, _half(label, SMALL, 0.035 + 0.01j) if label else 0) for label in labels])
    halves = np.concatenate([boxes, *sizes])

    across = max(boxes.real.max() / BOX.real, boxes.real.max() + max(0.38, sizes.real.max() + 0.07))
    up = max(boxes.imag.max() / BOX.imag, 0.52)
    grid = place_forms(_features(forms), links, (1.1 * WIDTH - 2 * boxes.real.max()) / across)
    tried = []
    for wider, taller in ((1, 1), (1, 1.2), (1.15, 1.2), (1.15, 1.45), (1.35, 1.6)):
        centres = grid.real * across * wider + 1j * grid.imag * up * taller
        lines = _lines(links, centres, boxes)
        places, clashes = _annotate(lines, centres, halves)
        tried.append((clashes, centres, lines, places))
        if not clashes:
            break
    _, centres, lines, places = min(tried, key=lambda attempt: attempt[0])

    everything = np.concatenate([centres, *places])
    corners = np.concatenate([everything - halves, everything + halves])
    origin = complex((corners.real.min() + corners.real.max()) / 2, corners.imag.min())
    return Layout(
        [Box(*parts) for parts in zip(forms, captions, centres - origin, boxes, strict=True)],
        [
            Arrow(start, end, step.arrow, step.ligand, label, number, tag, badge_at, label_at)
            for (step, number, tag), label, (start, end), (badge_at, label_at) in zip(
                numbered, labels, lines - origin, places - origin, strict=True
            )
        ],
        complex(np.ptp(corners.real), np.ptp(corners.imag)),
    )
