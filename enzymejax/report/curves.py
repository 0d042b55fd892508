"""How an experiment's rows fall into curves: what was varied, and what was held at which values."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from enzymejax.data.dataset import Dataset

MAX_CURVES = 8
_MOST_STRAYS = 2  # settings with fewer than three concentrations that may join a panel


class Panel(NamedTuple):
    """Rows of one group that share axes, as positions in the data.

    Within a curve, only `varied` changes. With `varied` None the rows lie on no curve, and are all in one.
    """

    group: int
    varied: str | None
    curves: list[np.ndarray]


def _settings(data: Dataset, rows: np.ndarray, varied: str) -> tuple[np.ndarray, np.ndarray]:
    """Each row's setting of the other metabolites, and each setting's distinct values of `varied`."""
    others = [values[rows] for name, values in data.concentrations.items() if name != varied]
    columns = np.array([*others, data.concentrations[varied][rows]])
    order = np.lexsort(columns[::-1])
    changed = np.diff(columns[:, order], axis=1, prepend=-1) != 0
    changed[:, 0] = True
    in_order = np.cumsum(changed[:-1].any(axis=0) | (np.arange(len(rows)) == 0)) - 1
    return in_order[np.argsort(order)], np.bincount(in_order, changed.any(axis=0))


def most_varied(data: Dataset, rows: np.ndarray) -> str:
    """The metabolite that puts the rows on the fewest curves; on a tie, the one with more values."""

    def preference(name: str) -> tuple[int, int]:
        return len(_settings(data, rows, name)[1]), -len(np.unique(data.concentrations[name][rows]))

    return min(data.concentrations, key=preference)


def panels_of(data: Dataset, group: int, varied: str | None = None) -> list[Panel]:
    """Cover a group's rows with curves, the longest family first.

    A second family follows where one experiment varied two metabolites in turn.
    """
    rows = np.flatnonzero(data.groups == group)
    panels: list[Panel] = []
    while len(rows):
        name = varied or most_varied(data, rows)
        setting, lengths = _settings(data, rows, name)
        drawn = lengths >= 3
        is_grid = len(lengths) <= MAX_CURVES and (lengths.min() >= 2 or lengths.max() == lengths.sum())
        if is_grid or (drawn.any() and (~drawn).sum() <= _MOST_STRAYS):
            drawn[:] = True
        if not drawn.any():
            return [*panels, Panel(group, None, [rows])]
        by_setting = np.split(rows[np.argsort(setting, kind="stable")], np.cumsum(np.bincount(setting))[:-1])
        curves = [by_setting[index] for index in np.flatnonzero(drawn)]
        parts = np.array_split(np.arange(len(curves)), -(-len(curves) // MAX_CURVES))
        panels += [Panel(group, name, [curves[index] for index in part]) for part in parts]
        rows = rows[~drawn[setting]]
    return panels


def evenly(count: int, most: int) -> np.ndarray:
    """At most `most` evenly spaced positions below `count`."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)


def worst_and_spread(misfit: Sequence[float] | np.ndarray, most: int) -> np.ndarray:
    """At most `most` positions in order: a third for their misfit, and an even spread of the rest."""
    order = np.argsort(-np.asarray(misfit), kind="stable")
    worst, others = order[: most // 3], np.sort(order[most // 3 :])
    return np.sort([*worst, *others[evenly(len(others), most - len(worst))]])
