"""Laws near given constants, as padded arrays: their rates at any point, and the slopes of those rates.

With the constants given, the terms of each monomial add up to one coefficient. One compiled program then
serves every law, and JAX can differentiate it in the concentrations.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from enzymejax.fitting.result import Fit
from enzymejax.laws.rate import Array, Points, blend, is_numerator, log_offsets, tabulate
from enzymejax.laws.terms import NUMERATOR_I
from enzymejax.model.reaction import Reaction

_POINTS_PER_CALL = 256
_NOTHING = -1e4  # the logarithm of a padded slot's coefficient


class LocalLaw(NamedTuple):
    """The slots of `Terms`, with ln(coefficient) in `logs` and its gradient in ln(parameters) in `slopes`."""

    logs: Array
    slopes: Array
    exponents: Array
    sums: Array
    powers: Array


def padded(array: np.ndarray, *sizes: int, **how: Any) -> np.ndarray:
    """`array` with its first axes filled up to `sizes`, as `numpy.pad` does it."""
    rooms = (*sizes, *array.shape[len(sizes) :])
    return np.pad(array, [(0, room - size) for size, room in zip(array.shape, rooms, strict=True)], **how)


def round_up(size: int, step: int) -> int:
    return -(-size // step) * step


def points_at(reaction: Reaction, concentrations: np.ndarray) -> Points:
    """Metabolites x points, padded with metabolites that no law uses."""
    absent, room = concentrations == 0, round_up(len(concentrations), 4)
    logs = np.log(np.where(absent, 1, concentrations))
    points = Points.of(reaction, padded(logs, room), padded(absent.astype(float), room))
    return points._replace(sides=padded(points.sides.astype(float), 2, room), reverse=float(points.reverse))


def _local(fit: Fit, scale: float) -> LocalLaw:
    law, terms = fit.law, fit.law.terms
    by_term = terms.slopes @ law.log_parameters(fit.params) + log_offsets(terms, law.reaction)
    logs, slopes = np.full(len(terms.sums), -np.inf), np.zeros((len(terms.sums), law.n_params))
    np.logaddexp.at(logs, terms.slot, by_term)
    np.add.at(slopes, terms.slot, np.exp(by_term - logs[terms.slot])[:, None] * terms.slopes)
    slopes *= [name not in fit.fixed for name in law.parameter_names]
    slots = [logs + is_numerator(terms.sums) * np.log(scale), slopes, terms.exponents, terms.sums]
    if len(terms.powers) == 2:  # one conformation has the rate of two that are alike
        inactive = [*slots[:3], terms.sums + NUMERATOR_I]
        slots = [np.concatenate(both) for both in zip(slots, inactive, strict=True)]
    return LocalLaw._make([*slots, terms.powers])


def local_laws(fits: Sequence[Fit], scales: Sequence[float]) -> LocalLaw:
    """Each fit's law times a scale, stacked along a first axis."""
    laws = [_local(fit, scale) for fit, scale in zip(fits, scales, strict=True)]
    n_slots = round_up(max(len(law.sums) for law in laws), 32)
    n_sums = round_up(max(len(law.powers) for law in laws), 10)
    n_params = round_up(max(fit.law.n_params for fit in fits) + 2, 16) - 2
    n_metabolites = round_up(laws[0].exponents.shape[1], 4)
    stacked = (
        (
            padded(law.logs, n_slots, constant_values=_NOTHING),
            padded(law.slopes, n_slots, n_params),
            padded(padded(law.exponents.astype(float), n_slots, mode="edge"), n_slots, n_metabolites),
            padded(law.sums.astype(np.int32), n_slots, mode="edge"),
            padded(law.powers.astype(float), n_sums),
        )
        for law in laws
    )
    return LocalLaw(*map(np.stack, zip(*stacked, strict=True)))


def rates_and_slopes(law: LocalLaw, points: Points) -> tuple[Array, Array]:
    """One law's rate at each point, and points x parameters of its derivatives in ln(parameter)."""
    table = tabulate(jnp, law.exponents, law.sums, law.powers, points)
    member = law.sums == jnp.arange(len(law.powers))[:, None]
    logs = jnp.where(table.factors != 0, table.logs + law.logs[:, None], _NOTHING)
    scales = jnp.where(member[:, :, None], jax.lax.stop_gradient(logs), _NOTHING).max(axis=1)
    slots = table.factors * jnp.exp(logs - scales[law.sums])
    # The points are independent, so one reverse pass gives every point's derivatives in its sums.
    rates, pull_back = jax.vjp(
        lambda sums: blend(jnp, sums, scales, law.powers, table.log_weight), member @ slots
    )
    (by_sum,) = pull_back(jnp.ones_like(rates))
    return rates, (slots * by_sum[law.sums]).T @ law.slopes


_program = jax.jit(rates_and_slopes)


def evaluate(law: LocalLaw, points: Points) -> tuple[np.ndarray, np.ndarray]:
    """`rates_and_slopes` for any number of points, in float64 and from one compiled program."""
    n_metabolites, count = points.logs.shape
    room = round_up(count, _POINTS_PER_CALL)
    logs, orders = (
        np.split(padded(x, n_metabolites, room, mode="edge"), room // _POINTS_PER_CALL, axis=1)
        for x in (points.logs, points.orders)
    )
    with jax.enable_x64(True):
        parts = [_program(law, Points(*part, *points[2:])) for part in zip(logs, orders, strict=True)]
    rates, slopes = (np.concatenate(arrays)[:count] for arrays in zip(*parts, strict=True))
    return rates, slopes


def one_of(stacked: Any, index: int | slice | np.ndarray) -> Any:
    """An entry, or several, of stacked laws or questions."""
    return jax.tree.map(lambda array: array[index], stacked)
