"""The public rate law."""

from collections.abc import Iterable, Mapping
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from enzymejax._display import Displayed
from enzymejax.errors import InputError, did_you_mean
from enzymejax.laws.constants import Constant, Constants, solve_constants
from enzymejax.laws.equation import write_equation
from enzymejax.laws.expression import infix
from enzymejax.laws.identity import eq_hash
from enzymejax.laws.names import constant_names
from enzymejax.laws.polynomials import relations
from enzymejax.laws.rate import Array, Points, rate, tabulate
from enzymejax.laws.saturation import saturation_limit
from enzymejax.laws.terms import Terms, derive_terms
from enzymejax.model.mechanism import Mechanism
from enzymejax.model.reaction import Reaction

_POINTS_PER_PASS = 2048  # keeps NumPy's temporaries in cache, and bounded


def _namespace(values: Iterable[Any]) -> Any:
    return jnp if any(isinstance(value, jax.Array) for value in values) else np


def _pick(xp: Any, source: Mapping[str, Any], names: Iterable[str], what: str) -> list[Array]:
    for name in (name for name in names if name not in source):
        given = [str(key) for key in source if key not in names]
        raise InputError(
            f"The {what} {name!r} is missing." + (f" Unused: {', '.join(given)}." if given else "")
        )
    return [xp.asarray(source[name], dtype=float) for name in names]


class RateLaw(eqx.Module, Displayed):
    """The net forward turnover per catalytic site, as a pure function of parameters and concentrations.

    JAX arrays are evaluated by JAX, in the precision that JAX is set to, so the law works under `jit`,
    `grad` and `vmap`. Python numbers, NumPy arrays and DataFrames give NumPy float64. Build one with
    `rate_law`.
    """

    reaction: Reaction = eqx.field(static=True)
    mechanism: Mechanism = eqx.field(static=True)

    @property
    def constants(self) -> Constants:
        """Every constant, free or derived, and the linear map from the free ones."""
        return solve_constants(self.reaction, self.mechanism)

    @property
    def terms(self) -> Terms:
        """The arrays that are evaluated, fitted and printed."""
        return derive_terms(self.reaction, self.mechanism)

    @property
    def constant_names(self) -> tuple[str, ...]:
        """The names of `constants.all`."""
        return constant_names(self.reaction, self.constants.all)

    @property
    def parameter_names(self) -> tuple[str, ...]:
        names = self.constant_names
        return tuple(names[index] for index in self.constants.free)

    @property
    def parameters(self) -> dict[str, Constant]:
        """What each parameter is, by name."""
        constants = self.constants
        return dict(zip(self.parameter_names, (constants.all[c] for c in constants.free), strict=True))

    @property
    def n_params(self) -> int:
        """The constants that thermodynamics leaves free, the rate scale among them."""
        return len(self.constants.free)

    @property
    def complexity(self) -> int:
        """Rapid-equilibrium segments times the spanning trees that join them, in conformation A."""
        return self.constants.graphs[0].complexity

    @property
    def eq_hash(self) -> str:
        """A name for the family of rate functions, the same however the mechanism is spelled."""
        return eq_hash(self.reaction, self.mechanism)

    @property
    def metabolites(self) -> tuple[str, ...]:
        """The concentrations that the law needs."""
        used = self.terms.exponents.any(axis=0) | Points.of(self.reaction, None, None).sides.any(axis=0)
        return tuple(name for name, is_used in zip(self.reaction.metabolites, used, strict=True) if is_used)

    @property
    def relations(self) -> dict[str, str]:
        """Each constant that a Haldane or Wegscheider relation fixes, as text in the parameters and Keq."""
        derived = relations(self.constants, self.constant_names)
        return {symbol.name: infix(node, lambda base: base.name) for symbol, node in derived.items()}

    @property
    def equation(self) -> str:
        """The whole equation on one line: `v = ...`, then its named parts and the relations."""
        return write_equation(self.reaction, self.mechanism).one_line()

    def __str__(self) -> str:
        return "\n".join(write_equation(self.reaction, self.mechanism).lines())

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))

    @property
    def kcat_kind(self) -> str | None:
        """`"saturating"`, `"uninhibited"` (see `kcat`), or None if the rate grows without limit."""
        limit = saturation_limit(self.reaction, self.mechanism)
        return limit.kind if limit else None

    def __call__(self, params: Mapping[str, Any], concentrations: Mapping[str, Any]) -> Array:
        """The rate. Both arguments map names to numbers or arrays, which broadcast together.

        At a zero concentration the rate is its limit, with all absent ligands going to zero together.
        """
        names, needed, terms = self.parameter_names, self.metabolites, self.terms
        given = [*(params.get(name) for name in names), *(concentrations.get(name) for name in needed)]
        xp = _namespace(given)
        values = xp.broadcast_arrays(*_pick(xp, params, names, "parameter"))
        found = dict(zip(needed, _pick(xp, concentrations, needed, "concentration of"), strict=True))
        if xp is np and (
            any(np.any(value <= 0) for value in values) or any(np.any(x < 0) for x in found.values())
        ):
            raise InputError("Parameters must be positive, and concentrations cannot be negative.")
        shape = np.broadcast_shapes(values[0].shape, *(value.shape for value in found.values()))

        def flat(arrays: Iterable[Array], shape: tuple[int, ...]) -> Array:
            return xp.stack([xp.broadcast_to(array, shape).ravel() for array in arrays])

        def evaluate(theta: Array, x: Array) -> Array:
            absent = x == 0
            points = Points.of(self.reaction, xp.log(xp.where(absent, 1.0, x)), absent.astype(x.dtype))
            epsilons = None if xp is np else xp.where(absent, x, 0.0)
            table = tabulate(xp, terms.exponents, terms.sums, terms.powers, points, epsilons)
            return rate(xp, self.reaction, terms, theta, table)

        theta = xp.log(flat(values, shape if values[0].shape else ()))
        x = flat((found.get(name, 0.0) for name in self.reaction.metabolites), shape)
        if xp is jnp or x.shape[1] <= _POINTS_PER_PASS:
            return evaluate(theta, x).reshape(shape)[()]
        passes = [slice(start, start + _POINTS_PER_PASS) for start in range(0, x.shape[1], _POINTS_PER_PASS)]
        parts = [evaluate(theta[:, part] if values[0].shape else theta, x[:, part]) for part in passes]
        return np.concatenate(parts).reshape(shape)

    def log_parameters(self, params: Mapping[str, Any]) -> Array:
        """The natural logarithms of scalar `params`, as a vector in the order of `parameter_names`."""
        xp = _namespace(params.values())
        return xp.log(xp.stack(_pick(xp, params, self.parameter_names, "parameter")))

    def all_constants(self, params: Mapping[str, Any]) -> dict[str, Array]:
        """Every constant by name: the parameters, and those that thermodynamics derives from them."""
        theta, constants = self.log_parameters(params), self.constants
        logs = constants.slopes @ theta + constants.keq_power * np.log(self.reaction.Keq or 1)
        return dict(zip(self.constant_names, _namespace([theta]).exp(logs), strict=True))

    def kcat(self, params: Mapping[str, Any], *, reverse: bool = False) -> Array:
        """The rate at equal, saturating substrates without products; with `reverse`, the other way round.

        Each regulator is absent or saturating, whichever is faster. Where substrate inhibition makes
        that limit zero, this is the textbook Vmax of conformation A without the inhibition terms. It is
        NaN where the rate has no limit.
        """
        limit = saturation_limit(self.reaction, self.mechanism, reverse)
        theta = self.log_parameters(params)
        return limit.turnover(_namespace([theta]), theta) if limit else np.nan

    def parameters_from(self, constants: Mapping[str, Any]) -> dict[str, float]:
        """Turn per-group constants into `params`.

        `constants["groups"]` runs parallel to `mechanism.groups`, each entry holding `Kd`, `K`, or `kf`
        and `kr`. Two conformations add `groups_I`, `L`, and `regulators` with `Kd_A` and `Kd_I` by name.
        """
        group_of = {step: index for index, group in enumerate(self.mechanism.groups) for step in group}

        def value(constant: Constant) -> float:
            kind, state, step, metabolite = constant
            if step is not None:
                return constants["groups_I" if state == "I" else "groups"][group_of[step]][kind]
            return constants["regulators"][metabolite][f"Kd_{state or 'A'}"] if metabolite else constants["L"]

        params = {}
        for name, constant in self.parameters.items():
            try:
                params[name] = float(value(constant))
            except (KeyError, IndexError, TypeError):
                raise InputError(f"The constants hold no {constant.kind} for {name}.") from None
        return params

    def require_parameters(self, names: Iterable[str]) -> None:
        """Refuse names that are not parameters, saying which they might be."""
        for name in (name for name in names if name not in self.parameter_names):
            if name in self.relations:
                raise InputError(f"{name} is not free: thermodynamics makes it {self.relations[name]}.")
            raise InputError(f"Unknown parameter {name!r}. {did_you_mean(name, self.parameter_names)}")


def rate_law(reaction: Reaction, mechanism: Mechanism | str) -> RateLaw:
    """Derive the rate law of a mechanism, given as a `Mechanism` or in the arrow notation.

    Raises `InputError` if the mechanism does not carry out the reaction or contradicts thermodynamics.
    """
    law = underived_law(reaction, mechanism)
    derive_terms(reaction, law.mechanism)
    return law


def underived_law(reaction: Reaction, mechanism: Mechanism | str) -> RateLaw:
    """Like `rate_law`, but a mechanism that cannot be derived raises only once its law is used."""
    if not isinstance(reaction, Reaction) or not isinstance(mechanism, Mechanism | str):
        raise InputError(
            "Pass a Reaction, and then a Mechanism or its arrow notation, not "
            f"{type(reaction).__name__} and {type(mechanism).__name__}."
        )
    return RateLaw(reaction, Mechanism.parse(mechanism) if isinstance(mechanism, str) else mechanism)
