"""A data set and its equations in the solver's units.

Each concentration is divided by its geometric mean in the data, and starts and bounds are placed in
those units, so the answer does not depend on the unit of the data. Rows are sorted, so it does not
depend on their order either.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from enzymejax.data.dataset import Dataset
from enzymejax.errors import InputError, did_you_mean
from enzymejax.laws.constants import Constant, solve_constants
from enzymejax.laws.identity import fingerprint
from enzymejax.laws.rate import Points, Survivors, is_numerator, log_offsets, survivors
from enzymejax.laws.terms import DENOMINATOR_A, FREE_A, FREE_I, Terms, derive_terms
from enzymejax.model.mechanism import Mechanism

NOISE_MODELS = ("log", "additive")
LOG_BOUND = 20.0  # a constant stays within e^20 of the concentrations measured, or of the other rates
LOG_BOUND_L = 60.0  # L offsets ratios of constants raised to the number of subunits


class Equation(NamedTuple):
    """A law on one problem's rows, without the terms that vanish on all of them.

    The solver's theta is ln(parameter) - `units`. `kept` has a column for each pattern of absent ligands.
    `key` is shared by the laws that make the same predictions on these rows, and does not depend on
    what the metabolites are called.
    """

    key: str
    terms: Terms
    offsets: np.ndarray
    kept: Survivors
    units: np.ndarray
    is_rate: np.ndarray
    bound: np.ndarray

    @property
    def n_params(self) -> int:
        return len(self.units)


@dataclass(frozen=True, eq=False)
class Problem:
    """What is fitted: rows that the loss can score, a noise model, and whether rates are relative.

    Arrays over rows, here and in every weighting, are in the order of `data`.
    """

    data: Dataset
    noise: str = "log"
    relative: bool = True

    @classmethod
    def of(cls, data: Dataset, noise: str, relative: bool) -> "Problem":
        """Check the noise model, and set aside the rows that it cannot score."""
        if noise not in NOISE_MODELS:
            raise InputError(f"Unknown noise model {noise!r}. {did_you_mean(noise, NOISE_MODELS)}")
        problem = cls(data.scorable(noise), noise, relative)
        if not problem.data.rates.any():
            raise InputError("Every rate is zero, so there is nothing to fit.")
        if relative and np.bincount(problem.data.groups).max() < 2:
            raise InputError(
                "Every group has one row, and a relative rate means something only beside another of its "
                "group. Check the group column, or use scale_k_to_kcat=None for absolute rates."
            )
        return problem

    @property
    def additive(self) -> bool:
        return self.noise == "additive"

    @cached_property
    def scale_groups(self) -> np.ndarray:
        """The rows that share a scale. Absolute rates all share one, which sets the rate constants."""
        return self.data.groups * self.relative

    @cached_property
    def concentrations(self) -> np.ndarray:
        """Metabolites x rows."""
        return np.array([self.data.concentrations[name] for name in self.data.reaction.metabolites])

    @cached_property
    def order(self) -> np.ndarray:
        """The rows in the order in which the solver sees them."""
        return np.lexsort((self.data.rates, *self.concentrations, self.data.groups))

    @cached_property
    def log_units(self) -> np.ndarray:
        """Each metabolite's mean log concentration where present, and last the mean of those."""
        present = [np.log(row[row > 0]) for row in self.concentrations[:, self.order]]
        overall = np.mean([logs.mean() for logs in present if len(logs)] or [0.0])
        return np.array([logs.mean() if len(logs) else overall for logs in present] + [overall])

    @cached_property
    def _patterns(self) -> tuple[np.ndarray, np.ndarray]:
        absent, pattern = np.unique(self.concentrations == 0, axis=1, return_inverse=True)
        return absent.astype(float), pattern.ravel()

    @property
    def pattern(self) -> np.ndarray:
        """Each row's column in `points.orders`."""
        return self._patterns[1]

    @cached_property
    def points(self) -> Points:
        """Scaled log concentrations by row, with `orders` by pattern of absent ligands."""
        x, units = self.concentrations, self.log_units
        logs = np.where(x > 0, np.log(np.where(x > 0, x, 1)), units[-1]) - units[:-1, None]
        points = Points.of(self.data.reaction, logs, self._patterns[0])
        substrates, products = points.sides @ units[:-1]
        return points._replace(reverse=points.reverse * np.exp(products - substrates))

    @cached_property
    def precision(self) -> np.ndarray:
        """1 / variance of each row's residual where errors were supplied, else 1."""
        data = self.data
        if data.sigma is None:
            return np.ones(data.n_rows)
        return ((1.0 if self.additive else data.rates) / data.sigma) ** 2

    def normaliser(self, counts: np.ndarray | float = 1.0) -> float:
        """What the weighted sum of squares is divided by to give the loss."""
        return float((counts * self.precision * (self.data.rates**2 if self.additive else 1)).sum())

    def root_weights(self, counts: np.ndarray | float = 1.0) -> np.ndarray:
        """The factors on the residuals when each row counts `counts` times: 0 holds a row out."""
        return np.sqrt(counts * self.precision / (self.normaliser(counts) or 1))

    def scales(self, rates: np.ndarray, counts: np.ndarray | float = 1.0) -> np.ndarray:
        """For each row, the factor on predicted `rates` that best fits the counted rows of its group."""
        weights, measured = counts * self.precision, self.data.rates
        with np.errstate(all="ignore"):
            if self.additive:
                above, below = weights * rates * measured, weights * rates**2
            else:
                above, below = weights * np.log(np.abs(measured / rates)), weights
            above, below = (
                np.bincount(self.scale_groups, np.where(weights > 0, x, 0)) for x in (above, below)
            )
            best = np.where(below > 0, above / below, 0)
            return (np.maximum(best, 0) if self.additive else np.exp(best))[self.scale_groups]

    def residuals(self, fitted: np.ndarray) -> np.ndarray:
        """ln(fitted / measured), or fitted - measured with additive noise."""
        with np.errstate(all="ignore"):
            return fitted - self.data.rates if self.additive else np.log(np.abs(fitted / self.data.rates))

    def units_of(self, constants: Iterable[Constant]) -> np.ndarray:
        """ln(the solver's unit for each constant), in the data's units."""
        log_unit = dict(zip((*self.data.reaction.metabolites, ""), self.log_units.tolist(), strict=True))
        return np.array(
            [constant.concentration_power * log_unit[constant.metabolite] for constant in constants]
        )

    def equation(self, mechanism: Mechanism, *, complete: bool = False) -> Equation:
        """A mechanism's law on these rows. With `complete`, the terms that always vanish stay in."""
        reaction = self.data.reaction
        terms, constants = derive_terms(reaction, mechanism), solve_constants(reaction, mechanism)
        kept = survivors(np, terms.exponents, terms.sums, terms.powers, self.points)
        seen = (kept.forward | kept.backward).any(axis=1)
        if not (complete or seen.all()):
            terms = terms.restricted(seen)
            kept = kept._replace(forward=kept.forward[seen], backward=kept.backward[seen])

        free = [constants.all[index] for index in constants.free]
        units = self.units_of(free)
        monomials = terms.exponents + is_numerator(terms.sums)[:, None] * self.points.sides[0]
        offsets = (
            log_offsets(terms, reaction)
            + terms.slopes @ units
            + (monomials @ self.log_units[:-1])[terms.slot]
        )
        # A conformation's sums share a factor with a unit. It cancels; taking it out keeps float32 accurate.
        sums = terms.sums[terms.slot]
        in_a = (sums <= DENOMINATOR_A) | (sums == FREE_A)
        for members in (in_a, ~in_a & (sums <= FREE_I)):
            offsets[members] -= offsets[members][-1:]

        labels = tuple(map(str, range(len(reaction.metabolites))))
        return Equation(
            fingerprint(terms, labels, str(np.sign(kept.log_weight).astype(int).tolist())),
            terms,
            offsets,
            kept,
            units,
            np.array([constant.is_rate for constant in free]),
            np.array([LOG_BOUND_L if constant.kind == "L" else LOG_BOUND for constant in free]),
        )
