"""Choose the points that best answer a set of questions.

Each question is about one law, linearised in its constants. Old and new rows give it a matrix
M = X'X, where X holds the residuals' derivatives in ln(parameter) and in the new group's scale, and last
the residuals themselves. Both goals are then a quadratic form u = t' M^-1 t:

- With t a combination of the constants, u is that combination's variance.
- With t picking the last column, 1 / u is the chi-squared that is left after the law has refitted.

An exchange among drawn points finds starts, and decides which ligands are absent. Adam then moves the
concentrations, differentiating through the laws.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from enzymejax.laws.rate import Array, Points
from enzymejax.model.reaction import Reaction
from enzymejax.planning.assay import Assay
from enzymejax.planning.local import LocalLaw, evaluate, one_of, padded, points_at, rates_and_slopes, round_up
from enzymejax.planning.ranges import Ranges

_STARTS, _SWEEPS, _STEPS = 3, 2, 60
_STEP_SIZE = 0.15  # in ln(concentration)
_BARRIER = 0.1  # the margin, as a logarithm, within which a point is pushed back from the unmeasurable
_SLIGHT_MISFIT = 4.0  # rivals that no design can push past this chi-squared hardly steer the choice
_TIGHT = 0.1  # constants known better than this, in the logarithm, hardly steer it either


class Questions(NamedTuple):
    """What a design should settle, with an entry for each question along the first axis.

    Attributes
    ----------
    law, truth : the law that will be fitted, and the one that gives the new rates. The first question's
        truth decides which points can be measured.
    known : M before the new points.
    target : t.
    baseline : the law's chi-squared on the old rows alone.
    """

    law: LocalLaw
    truth: LocalLaw
    known: Array
    target: Array
    baseline: Array


def misfit_cost(xp: Any, misfits: Array) -> Array:
    """Each rival's share of the cost. Their sum is a soft worst case, which hopeless rivals cannot block."""
    return 1 / (_SLIGHT_MISFIT + xp.maximum(misfits, 0))


def _costs(xp: Any, forms: Array, baseline: Array, separate: Array) -> Array:
    return xp.where(separate, misfit_cost(xp, 1 / forms - baseline), xp.log1p(forms / _TIGHT**2))


def _columns(xp: Any, assay: Assay, rates: Array, slopes: Array, true_rates: Array) -> Array:
    """The rows of X at new points."""
    per_rate = xp.where(assay.additive, 1, abs(true_rates) / rates) / assay.sigma(true_rates)
    residuals = xp.where(assay.additive, rates - true_rates, rates * xp.log(abs(rates / true_rates)))
    return per_rate[:, None] * xp.column_stack([slopes, assay.relative * rates, residuals])


def columns_at(questions: Questions, assay: Assay, points: Points) -> np.ndarray:
    """Questions x points x columns of X."""
    found = []
    for index in range(len(questions.target)):
        law, truth = one_of((questions.law, questions.truth), index)
        found.append(_columns(np, assay, *evaluate(law, points), evaluate(truth, points)[0]))
    return np.stack(found)


def _exchange(questions: Questions, columns: np.ndarray, chosen: np.ndarray, separate: bool) -> np.ndarray:
    """Replace each chosen point in turn by the best of all, found by a rank-one update of M^-1."""
    for place in np.tile(np.arange(len(chosen)), _SWEEPS):
        others = columns[:, np.delete(chosen, place)]
        inverse = np.linalg.inv(questions.known + others.mT @ others)
        towards = inverse @ questions.target[:, :, None]
        leverage = np.einsum("qpc,qpc->qp", columns @ inverse, columns)
        forms = (questions.target[:, None] @ towards)[:, 0] - (columns @ towards)[..., 0] ** 2 / (
            1 + leverage
        )
        costs = _costs(np, np.maximum(forms, 1e-30), questions.baseline[:, None], separate)
        chosen[place] = costs.sum(axis=0).argmin()
    return chosen


@jax.jit
def _descend(
    questions: Questions,
    asked: Array,
    assay: Assay,
    start: Points,
    used: Array,
    limits: Array,
    separate: Array,
) -> tuple[Array, Array]:
    """The lowest cost that Adam meets with every point measurable, and those ln(concentrations).

    `asked` and `used` are 0 for the questions and the points that are padding.
    """

    def objective(logs: Array) -> tuple[Array, Array]:
        points = start._replace(logs=jnp.where(start.orders > 0, 0, logs))

        def answer(question: Questions) -> tuple[Array, Array]:
            true_rates = rates_and_slopes(question.truth, points)[0]
            new = used[:, None] * _columns(jnp, assay, *rates_and_slopes(question.law, points), true_rates)
            # At the solution this is t' M^-1 t and has its gradient, so the solve needs no derivative.
            solution = jnp.linalg.solve(jax.lax.stop_gradient(question.known + new.T @ new), question.target)
            explained = solution @ question.known @ solution + jnp.sum((new @ solution) ** 2)
            return 2 * question.target @ solution - explained, true_rates

        forms, true_rates = jax.vmap(answer)(questions)
        cost = jnp.log(asked @ _costs(jnp, forms, questions.baseline, separate))
        margins = assay.margins(jnp, points, true_rates[0])
        barrier = used @ jnp.maximum(_BARRIER - margins, 0) ** 2
        return cost + barrier, jnp.where((used * margins >= 0).all(), cost, jnp.inf)

    optimiser = optax.adam(optax.cosine_decay_schedule(_STEP_SIZE, _STEPS))

    def step(_: Array, carry: tuple[Array, Any, Array, Array]) -> tuple[Array, Any, Array, Array]:
        logs, state, lowest, best = carry
        gradient, cost = jax.grad(objective, has_aux=True)(logs)
        updates, state = optimiser.update(gradient, state)
        moved = optax.projections.projection_box(optax.apply_updates(logs, updates), *limits)
        return moved, state, jnp.fmin(cost, lowest), jnp.where(cost < lowest, logs, best)

    first = (start.logs, optimiser.init(start.logs), jnp.inf, start.logs)
    return jax.lax.fori_loop(0, _STEPS, step, first)[2:]


class Designer(NamedTuple):
    """Chooses `n` points. `allowed` holds metabolites x drawn points, each of them measurable."""

    reaction: Reaction
    ranges: Ranges
    assay: Assay
    allowed: np.ndarray
    n: int
    random: np.random.Generator

    def any_points(self) -> np.ndarray:
        """The positions in `allowed` of a random design."""
        return self.random.integers(self.allowed.shape[1], size=self.n)

    def best_points(self, questions: Questions, *, separate: bool) -> np.ndarray:
        """Metabolites x points: the best design of several starts."""
        columns = columns_at(questions, self.assay, points_at(self.reaction, self.allowed))
        count, (n_metabolites, _) = len(questions.target), self.allowed.shape
        room, n_points = round_up(count, 8), round_up(self.n, 8)
        stacked = jax.tree.map(lambda array: padded(array, room, mode="edge"), questions)
        asked, used = padded(np.ones(count), room), padded(np.ones(self.n), n_points)
        designs = []
        for _ in range(_STARTS):
            chosen = _exchange(questions, columns, self.any_points(), separate)
            start = points_at(self.reaction, self.allowed[:, padded(chosen, n_points, mode="edge")])
            limits = padded(self.ranges.log_limits, 2, len(start.logs))
            with jax.enable_x64(True):
                cost, logs = jax.device_get(
                    _descend(stacked, asked, self.assay, start, used, limits, separate)
                )
            designs.append((cost, np.where(start.orders > 0, 0, np.exp(logs))[:n_metabolites, : self.n]))
        return self.ranges.rounded(min(designs, key=lambda design: design[0])[1])
