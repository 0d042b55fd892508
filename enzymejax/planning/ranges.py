"""The concentrations that the next experiment may use."""

import math
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from enzymejax.data.dataset import Dataset
from enzymejax.errors import InputError, did_you_mean, require_number

Range = float | tuple[float, float]

_DILUTION = 1000  # in a range from zero, a ligand that is present is at most this far below the top
_ABSENT, _AT_AN_END = 0.3, 0.2  # shares of the drawn points; optimal designs favour both


class Ranges(NamedTuple):
    """For each metabolite, its limits where present, and whether it may be absent."""

    names: tuple[str, ...]
    low: np.ndarray
    high: np.ndarray
    optional: np.ndarray

    @classmethod
    def of(cls, data: Dataset, given: Mapping[str, Range] | None) -> "Ranges":
        """Check the user's ranges. A metabolite that has none keeps the measured one."""
        given, names = {} if given is None else given, data.reaction.metabolites
        if not isinstance(given, Mapping):
            raise InputError(
                f"ranges maps names to (low, high), as in {{{names[0]!r}: (0.1, 10)}}, not {given!r}."
            )
        for name in (name for name in given if name not in names):
            products = "" if data.reaction.products else " To add a product, fit with products and a Keq."
            raise InputError(f"Unknown metabolite {name!r} in ranges. {did_you_mean(name, names)}{products}")
        rows = []
        for name, measured in data.concentrations.items():
            least = measured[measured > 0].min(initial=math.inf)
            if name in given:
                low, high = _checked(name, given[name])
                least = low or min(least, high / _DILUTION)
            else:
                low, high = measured.min(), measured.max()
            rows.append((min(least, high), high, low == 0))
        return cls(names, *map(np.array, zip(*rows, strict=True)))

    @property
    def varies(self) -> bool:
        """Whether there is more than one point to choose from."""
        return bool((np.where(self.optional, 0, self.low) < self.high).any())

    @property
    def log_limits(self) -> np.ndarray:
        """ln(low) and ln(high), each as a column. Both are 0 for a ligand that is always absent."""
        return np.log(np.where(self.high > 0, [self.low, self.high], 1))[:, :, None]

    def named(self, points: np.ndarray) -> dict[str, np.ndarray]:
        """Metabolites x points, as a mapping."""
        return dict(zip(self.names, points, strict=True))

    def draw(self, count: int, random: np.random.Generator) -> np.ndarray:
        """Metabolites x points, spread evenly in the logarithm and with many on the limits."""
        place, chance = random.random((2, len(self.names), count))
        low, high = self.log_limits
        place = np.clip((place - _AT_AN_END) / (1 - 2 * _AT_AN_END), 0, 1)
        absent = (self.high == 0)[:, None] | (self.optional[:, None] & (chance < _ABSENT))
        return np.where(absent, 0, np.exp(low + place * (high - low)))

    def rounded(self, points: np.ndarray) -> np.ndarray:
        """Three significant digits, as far as the limits allow, and the points in order."""
        short = np.array([[float(f"{value:.3g}") for value in row] for row in points])
        short = np.where(points > 0, np.clip(short, self.low[:, None], self.high[:, None]), 0)
        return short[:, np.lexsort(short[::-1])]


def _checked(name: str, value: Any) -> tuple[float, float]:
    ends = list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value, value]
    if len(ends) != 2 or isinstance(value, Mapping):
        raise InputError(f"The range of {name} is (low, high), or one number that fixes it, not {value!r}.")
    low, high = (require_number(f"A limit in the range of {name}", end, least=0) for end in ends)
    if low > high:
        raise InputError(f"The range of {name} runs backwards. Write it as ({high:g}, {low:g}).")
    return low, high
