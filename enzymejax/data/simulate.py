"""Simulated measurements from a rate law."""

import math
from collections.abc import Mapping
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from enzymejax.data.dataset import GROUP, ONLY_GROUP, RATE, default_layout
from enzymejax.errors import InputError

if TYPE_CHECKING:
    from enzymejax.laws.law import RateLaw


def simulate(
    law: "RateLaw",
    params: Mapping[str, Any],
    design: pd.DataFrame | Mapping[str, Any],
    *,
    noise: float,
    seed: int | np.random.Generator,
    additive_noise: float = 0.0,
    group_scale: float = 0.0,
) -> pd.DataFrame:
    """Simulate rates, as a DataFrame with the columns `group`, the reaction's metabolites and `Rate`.

    Parameters
    ----------
    law, params
        The rate law and the values of its parameters.
    design
        A DataFrame, or a mapping of columns in which a single value stands for every row. It holds the
        concentrations that the law needs, and may hold `group`. Other metabolites default to zero.
    noise
        The standard deviation of ln(rate): 0.05 is about 5%.
    seed
        The same seed gives the same rates.
    additive_noise
        The standard deviation of an error added last, in the unit of the rates.
    group_scale
        The standard deviation of the logarithm of a random factor for each group.
    """
    for keyword, value in {
        "noise": noise,
        "additive_noise": additive_noise,
        "group_scale": group_scale,
    }.items():
        if not isinstance(value, Real) or not 0 <= float(value) < math.inf:
            raise InputError(f"{keyword} is a standard deviation, zero or positive, not {value!r}.")
    law.require_parameters(params)
    labels, columns = _columns(law, design)
    codes, names = pd.factorize(labels, sort=True)
    if (codes < 0).any():
        raise InputError(f"Row {codes.argmin() + 1} of the design has no group.")

    exact = law({name: np.asarray(value, dtype=float) for name, value in params.items()}, columns)
    random = np.random.default_rng(seed)
    relative, added = random.standard_normal((2, len(codes)))
    scales = random.standard_normal(len(names))[codes]
    rates = exact * np.exp(noise * relative + group_scale * scales) + additive_noise * added
    return default_layout(labels, [*columns.items(), (RATE, rates)])


def _columns(law: "RateLaw", design: Any) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Each row's group, and the concentrations of all the reaction's metabolites."""
    if not isinstance(design, pd.DataFrame | Mapping):
        raise InputError("The design is a DataFrame, or a mapping of metabolite to concentrations.")
    for name in (name for name in law.metabolites if name not in design):
        raise InputError(f"The design has no column {name!r}. It has: {', '.join(map(str, design))}.")
    names = law.reaction.metabolites
    try:
        labels, *values = np.broadcast_arrays(
            np.atleast_1d(np.asarray(design.get(GROUP, ONLY_GROUP))),
            *(np.asarray(design.get(name, 0.0), dtype=float) for name in names),
        )
    except (TypeError, ValueError):
        raise InputError("The design's concentrations must be numbers, in columns of one length.") from None
    if labels.ndim != 1 or not labels.size:
        raise InputError("Each column of the design is one value or a flat list, with at least one row.")
    for name, column in zip(names, values, strict=True):
        for row in np.flatnonzero(~np.isfinite(column) | (column < 0)):
            raise InputError(f"Row {row + 1} of the design: {column[row]} is not a concentration of {name}.")
    return labels, dict(zip(names, values, strict=True))
