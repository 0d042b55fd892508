"""One quantity's profile, and what it says."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields
from enum import StrEnum
from typing import Any, NamedTuple

import numpy as np

from enzymejax.errors import InputError

# Why a side of a scan ended.
CROSSING, BOUND, POINT_LIMIT, FAILURE = "crossing", "bound", "point_limit", "failure"


class Identifiability(StrEnum):
    """What the data say about a quantity. A scan that could not finish has no class."""

    IDENTIFIABLE = "identifiable"
    NON_IDENTIFIABLE = "non_identifiable"
    NON_IDENTIFIABLE_LOWER = "non_identifiable_lower"
    NON_IDENTIFIABLE_UPPER = "non_identifiable_upper"
    STRUCTURAL = "structural"
    CONVENTION = "fixed_by_convention"
    FIXED = "fixed"

    @property
    def label(self) -> str:
        return {
            "non_identifiable": "non-identifiable",
            "non_identifiable_lower": "non-identifiable (lower)",
            "non_identifiable_upper": "non-identifiable (upper)",
            "structural": "structurally non-identifiable",
        }.get(self.value, self.value.replace("_", " "))

    @property
    def is_identifiable(self) -> bool:
        return self is Identifiability.IDENTIFIABLE


class Parameter(NamedTuple):
    """A quantity that can be profiled.

    Attributes
    ----------
    lower_bound, upper_bound : the range that is scanned.
    kind : `parameter`, `published` (kcat, Km and so on), `derived` (by thermodynamics) or `function`.
    meaning : its definition in words, where the name does not give it.
    """

    pid: str
    lower_bound: float
    upper_bound: float
    unit: str = ""
    kind: str = "parameter"
    meaning: str = ""


@dataclass(eq=False)
class ParameterProfile:
    """The lowest cost at each of a quantity's values.

    Attributes
    ----------
    values, costs, converged : one entry for each point, by ascending value.
    paths : points x all parameters, the constants that give each cost.
    ci_lower, ci_upper : the interval; None where it is open.
    stop_lower, stop_upper : why each side ended: `crossing`, `bound`, `point_limit` or `failure`.
    limited_lower, limited_upper : whether that bound is one that the quantity cannot pass by its nature,
        as a step cannot be slower than kcat. Such a bound ends the interval.
    structural : whether it moves along a null direction of the Jacobian; None if that is not known.
    compensated_by : the parameters that move with it along that direction.
    held : `fixed_by_convention` or `fixed` for a quantity that cannot move, and has a single point.
    """

    pid: str
    values: np.ndarray
    costs: np.ndarray
    paths: np.ndarray
    converged: np.ndarray
    index_optimum: int
    ci_lower: float | None = None
    ci_upper: float | None = None
    identifiability: Identifiability | None = None
    stop_lower: str | None = None
    stop_upper: str | None = None
    limited_lower: bool = False
    limited_upper: bool = False
    structural: bool | None = None
    compensated_by: tuple[str, ...] = ()
    held: Identifiability | None = None

    def __post_init__(self) -> None:
        self.values, self.paths = np.array(self.values, float), np.array(self.paths, float)
        self.costs = np.nan_to_num(np.array(self.costs, float), nan=np.inf, posinf=np.inf)
        self.converged, self.compensated_by = np.array(self.converged, bool), tuple(self.compensated_by)
        self.identifiability, self.held = (
            x and Identifiability(x) for x in (self.identifiability, self.held)
        )
        shapes = {self.values.shape, self.costs.shape, self.converged.shape, self.paths.shape[:-1]}
        if shapes != {(self.values.size,)} or not self.values.size:
            raise InputError(f"The profile of {self.pid} needs a value, cost, path and flag for each point.")
        if not (np.diff(self.values) >= 0).all():
            raise InputError(f"The values in the profile of {self.pid} must ascend.")
        if not 0 <= self.index_optimum < len(self.values):
            raise InputError(f"The profile of {self.pid} has no point {self.index_optimum}.")

    @property
    def valid(self) -> np.ndarray:
        """Which points converged to a finite cost."""
        return self.converged & np.isfinite(self.costs)

    @property
    def value_optimum(self) -> float:
        return float(self.values[self.index_optimum])

    @property
    def cost_optimum(self) -> float:
        return float(self.costs[self.index_optimum])

    @property
    def cost_min(self) -> float:
        return float(self.costs[self.valid].min(initial=np.inf))

    @property
    def is_identifiable(self) -> bool:
        return self.identifiability is Identifiability.IDENTIFIABLE

    def _walk(self, direction: int) -> slice:
        if direction not in (-1, 1):
            raise InputError(f"direction is -1 for downwards or 1 for upwards, not {direction!r}.")
        return slice(self.index_optimum, None, direction)

    def side(self, direction: int) -> tuple[np.ndarray, np.ndarray]:
        """Values and costs from the optimum outwards: -1 for downwards, 1 for upwards."""
        return self.values[self._walk(direction)], self.costs[self._walk(direction)]

    def crossing(self, threshold: float, direction: int) -> float | None:
        """Where a side first reaches `threshold`, before any invalid point; None if it does not.

        Between points the logarithm of the value is interpolated. A scan ends on the crossing itself.
        """
        values, costs = self.side(direction)
        reached = np.logical_and.accumulate(self.valid[self._walk(direction)]) & (costs >= threshold)
        if not reached.any():
            return None
        if not (at := int(reached.argmax())):
            return self.value_optimum
        before, after = values[at - 1 : at + 1]
        share = (threshold - costs[at - 1]) / (costs[at] - costs[at - 1])
        if min(before, after) > 0:
            return float(before * (after / before) ** share)
        return float(before + (after - before) * share)

    def rise(self, direction: int) -> float:
        """A side's highest cost above `cost_min`."""
        return float(self.side(direction)[1].max()) - self.cost_min

    def evaluate(self, threshold: float, flatness_cost: float) -> Identifiability | None:
        """Store the interval and the class, and return the class."""

        def end(direction: int, limited: bool) -> float | None:
            crossing = None if self.held else self.crossing(threshold, direction)
            return float(self.side(direction)[0][-1]) if crossing is None and limited else crossing

        self.ci_lower, self.ci_upper = end(-1, self.limited_lower), end(1, self.limited_upper)
        self.identifiability = self.held or self._classify(flatness_cost)
        return self.identifiability

    def _classify(self, flatness_cost: float) -> Identifiability | None:
        if self.structural:
            return Identifiability.STRUCTURAL
        if not self.valid.all() or {self.stop_lower, self.stop_upper} & {POINT_LIMIT, FAILURE}:
            return None
        if self.structural is None and max(self.rise(-1), self.rise(1)) <= flatness_cost:
            return Identifiability.STRUCTURAL
        return {
            (False, False): Identifiability.IDENTIFIABLE,
            (True, True): Identifiability.NON_IDENTIFIABLE,
            (True, False): Identifiability.NON_IDENTIFIABLE_LOWER,
            (False, True): Identifiability.NON_IDENTIFIABLE_UPPER,
        }[self.ci_lower is None, self.ci_upper is None]

    def to_dict(self) -> dict[str, Any]:
        """JSON values. A cost that is not finite is None."""
        return {field.name: plain(getattr(self, field.name)) for field in fields(self)}

    @classmethod
    def from_dict(cls, source: Mapping[str, Any]) -> "ParameterProfile":
        return cls(**source)


def plain(value: Any) -> Any:
    """A value in strict JSON's types, with None for numbers that are not finite."""
    if isinstance(value, np.ndarray | np.generic):
        return plain(value.tolist())
    if hasattr(value, "_asdict"):
        return plain(value._asdict())
    if isinstance(value, Mapping):
        return {key: plain(entry) for key, entry in value.items()}
    if isinstance(value, list | tuple):
        return [plain(entry) for entry in value]
    if isinstance(value, StrEnum):
        return value.value
    return None if isinstance(value, float) and not math.isfinite(value) else value
