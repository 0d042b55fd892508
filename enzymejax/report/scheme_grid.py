"""Places for the forms of a scheme.

Each ligand gets a direction, and a form lies at the sum of its ligands' directions, which gives the
squares and cubes of a textbook. The directions are searched from several starts, and then single forms
move wherever that takes an arrow out of a box or undoes a crossing.

Places are complex numbers on a grid where an ordinary arrow is two units long.
"""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

BOX = 0.6 + 0.33j  # half of the largest box
_MOVES = np.array(sorted((x + 1j * y for x in range(-4, 5) for y in range(-4, 5)), key=abs), dtype="c8")
_DIRECTIONS = _MOVES[(abs(_MOVES) > 1) & (abs(_MOVES) < 3)]


class Link(NamedTuple):
    """An arrow. `wish` is the direction that it takes if nothing speaks against it, or zero."""

    start: int
    end: int
    ligand: str
    wish: complex


def _close(offsets: np.ndarray, reach: complex) -> np.ndarray:
    return (abs(offsets.real) < reach.real) & (abs(offsets.imag) < reach.imag)


def _cross(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return first.real * second.imag - first.imag * second.real


def passes_through(start: np.ndarray, end: np.ndarray, centre: np.ndarray, half: complex) -> np.ndarray:
    """Whether the lines from `start` to `end` meet the boxes that reach `half` from `centre`."""
    along, offset = (end - start) / 2, (start + end) / 2 - centre
    across, up = abs(along.real), abs(along.imag)
    within = (abs(offset.real) < half.real + across) & (abs(offset.imag) < half.imag + up)
    return within & (abs(_cross(along, offset)) < half.real * up + half.imag * across)


class _Cost:
    """How hard each of many layouts is to read."""

    def __init__(self, n_forms: int, links: Sequence[Link], max_width: float) -> None:
        self.start, self.end, ligands, self.wish = map(np.array, zip(*links, strict=True))
        self.max_width = max_width
        self.forms = np.triu_indices(n_forms, 1)
        touches = (np.arange(n_forms) == self.start[:, None]) | (np.arange(n_forms) == self.end[:, None])
        self.strangers = np.nonzero(~touches)
        self.apart = np.nonzero(np.triu(~(touches @ touches.T)))
        # Pairs of arrows that meet, and the sign that makes both point away from their common form.
        outward = np.where(np.arange(n_forms) == self.start[:, None], 1, -1) * touches
        self.meeting = np.nonzero(np.triu(touches @ touches.T, 1))
        self.signs = (outward @ outward.T)[self.meeting][:, None].astype("f4")
        self.alike = np.nonzero(np.triu((ligands == ligands[:, None]) & (ligands != ""), 1))

    def __call__(self, places: np.ndarray) -> np.ndarray:
        """`places` is forms x layouts. The first form prefers the top left corner."""
        start, end = places[self.start], places[self.end]
        along, middle = end - start, (start + end) / 2
        length = abs(along)
        cost = 200.0 * _close(places[self.forms[0]] - places[self.forms[1]], 1.9 + 0.9j).sum(0)
        link, form = self.strangers
        cost += 60 * passes_through(start[link], end[link], places[form], BOX + 0.08 + 0.08j).sum(0)
        cost += 25 * _close(along, 1.9 + 1.9j).sum(0)

        one, other = self.apart
        first, second, gap = along[one], along[other], middle[other] - middle[one]
        reach = abs(_cross(first, second)) / 2
        cost += 5 * ((abs(_cross(gap, first)) < reach) & (abs(_cross(gap, second)) < reach)).sum(0)
        cost += 2 * _close(gap, 0.6 + 0.4j).sum(0)

        unit = along / np.maximum(length, 1)
        cosines = (unit[self.meeting[0]] * unit[self.meeting[1]].conj()).real * self.signs
        cost += 25 * np.maximum(cosines - 0.75, 0).sum(0)

        cost += 0.8 * length.sum(0) + 0.5 * (along.real * along.imag != 0).sum(0)
        cost += 1.0 * (along[self.alike[0]] != along[self.alike[1]]).sum(0)
        cost -= (unit * self.wish.conj()[:, None]).real.sum(0)
        width, height = np.ptp(places.real, axis=0), np.ptp(places.imag, axis=0)
        cost += 0.05 * (places[0].real - places.real.min(0) + places.imag.max(0) - places[0].imag)
        return cost + 8 * np.maximum(width - self.max_width, 0) + 0.3 * height


def _descend(cost: _Cost, places: np.ndarray, sets: np.ndarray, moves: np.ndarray) -> np.ndarray:
    """Move each set of forms in turn to its best place until nothing improves. The best layout is first."""
    layouts = np.arange(places.shape[1])
    for _ in range(4):
        before = places
        for members in sets:
            trials = places[:, :, None] + members[:, None, None] * moves
            costs = cost(trials.reshape(len(places), -1)).reshape(len(layouts), -1).round(3)
            places = trials[:, layouts, costs.argmin(axis=1)]
        if (places == before).all():
            break
    return places[:, np.argsort(costs.min(axis=1), kind="stable")]


def place_forms(
    features: Sequence[Sequence[Hashable]], links: Sequence[Link], max_width: float
) -> np.ndarray:
    """A place for each form, given what it holds. The result depends on the arguments alone."""
    kinds = dict.fromkeys(feature for held in features for feature in held)
    holds = np.array([[held.count(kind) for held in features] for kind in kinds], dtype="f4")
    holds = holds[holds.any(axis=1)].reshape(-1, len(features))
    cost = _Cost(len(features), links, max_width)
    n_starts = int(np.clip(12_000 // len(links) ** 2, 2, 20))
    directions = np.random.default_rng(0).choice(_DIRECTIONS, (len(holds), 16 * n_starts))
    places = holds.T @ directions
    places = places[:, np.argsort(cost(places), kind="stable")[:n_starts]]
    if len(holds):
        places = _descend(cost, places, holds, _MOVES[abs(_MOVES) < 4.1])[:, : (n_starts + 1) // 2]
    return _descend(cost, places, np.eye(len(features), dtype="f4"), _MOVES)[:, 0].astype(complex)
