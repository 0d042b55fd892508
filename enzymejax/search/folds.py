"""Which rows are held out together."""

from typing import NamedTuple

import numpy as np

from enzymejax.errors import InputError
from enzymejax.fitting.problem import Problem

MAX_GROUP_FOLDS = 100
POINT_FOLDS = 10


class Folds(NamedTuple):
    """`of_row` is the fold that holds each row out, or -1.

    `kind` is `"groups"` (one group each), `"pooled groups"` (several each, when there are very many) or
    `"points"` (distinct concentration points, with replicates together, when there is only one group).
    """

    kind: str
    names: tuple[str, ...]
    of_row: np.ndarray


def make_folds(problem: Problem) -> Folds:
    """The folds. They depend on the design alone, and not on the order of the rows."""
    data = problem.data
    # On its own scale, one row is always predicted perfectly.
    informative = np.bincount(data.groups) >= (2 if problem.relative else 1)
    groups, counted = np.flatnonzero(informative), informative[data.groups]
    if len(groups) > 1:
        of_row = np.where(counted, np.searchsorted(groups, data.groups) % MAX_GROUP_FOLDS, -1)
        if len(groups) <= MAX_GROUP_FOLDS:
            return Folds("groups", tuple(data.group_names[group] for group in groups), of_row)
        return Folds("pooled groups", tuple(f"groups_{fold + 1}" for fold in range(MAX_GROUP_FOLDS)), of_row)
    points, point = np.unique(problem.concentrations[:, counted], axis=1, return_inverse=True)
    if points.shape[1] < 3:
        raise InputError(
            "One group needs at least three distinct concentration points to be cross-validated, and this "
            f"one has {points.shape[1]}."
        )
    of_row = np.full(data.n_rows, -1)
    # A fixed shuffle: dealing a sorted grid in turn could put a whole concentration into one fold.
    of_row[counted] = np.random.default_rng(0).permutation(points.shape[1])[point.ravel()] % POINT_FOLDS
    return Folds("points", tuple(f"points_{fold + 1}" for fold in range(of_row.max() + 1)), of_row)
