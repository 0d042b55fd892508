"""The settings of a profile scan, and the threshold that ends it."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

from scipy.special import chdtri, fdtri

from enzymejax.errors import InputError, did_you_mean, require_count, require_number

REFIT_OPTIONS = ("tolerance", "max_iterations", "initial_damping")
MAX_POINTS = 10_000


@dataclass(frozen=True)
class ProfileSettings:
    """How profiles are scanned. Steps are in decades, and the cost is half the sum of squared residuals.

    Attributes
    ----------
    alpha : the confidence level.
    degrees_of_freedom : 1 for one interval at a time; the number of parameters for simultaneous ones.
    initial_step, min_step, max_step, step_factor : the first step, its range, and the factor it adapts by.
    max_cost_fraction : the largest rise in one step, as a fraction of the rise to the threshold.
    max_points : the points kept on each side.
    flatness : the fraction of the rise to the threshold that counts as no change in cost.
    reoptimize : False freezes the other parameters, which gives intervals that are too narrow.
    optimizer_kwargs : the solver's `tolerance`, `max_iterations` or `initial_damping` at each point.
    """

    alpha: float = 0.95
    degrees_of_freedom: int = 1
    initial_step: float = 0.1
    min_step: float = 0.01
    max_step: float = 1.0
    step_factor: float = 2.0
    max_cost_fraction: float = 0.2
    max_points: int = 50
    flatness: float = 0.05
    reoptimize: bool = True
    optimizer_kwargs: Mapping[str, float] = field(default_factory=dict, hash=False)

    def __post_init__(self) -> None:
        checked: dict[str, Any] = {
            "alpha": require_number("alpha", self.alpha, above=0),
            "degrees_of_freedom": require_count("degrees_of_freedom", self.degrees_of_freedom, 1),
            "initial_step": require_number("initial_step", self.initial_step, above=0),
            "min_step": require_number("min_step", self.min_step, above=0),
            "max_step": require_number("max_step", self.max_step, above=0),
            "step_factor": require_number("step_factor", self.step_factor, above=1),
            "max_cost_fraction": require_number("max_cost_fraction", self.max_cost_fraction, above=0, most=1),
            "max_points": require_count("max_points", self.max_points, 1, MAX_POINTS),
            "flatness": require_number("flatness", self.flatness, least=0),
            "reoptimize": bool(self.reoptimize),
            "optimizer_kwargs": {name: _refit_option(name, x) for name, x in self.optimizer_kwargs.items()},
        }
        for name in (name for name in ("alpha", "flatness") if checked[name] >= 1):
            raise InputError(f"{name} is a fraction and must be below 1, not {checked[name]:g}.")
        if not self.min_step <= self.initial_step <= self.max_step:
            raise InputError(
                "The steps need min_step <= initial_step <= max_step, not "
                f"{self.min_step:g}, {self.initial_step:g} and {self.max_step:g}."
            )
        self.__dict__.update(checked)

    @property
    def delta(self) -> float:
        """The chi-squared quantile at `alpha`."""
        return float(chdtri(self.degrees_of_freedom, 1 - self.alpha))

    def rise(self, residual_df: int | None = None) -> float:
        """The rise in cost that ends an interval.

        With known errors it is half of `delta`. With noise estimated on `residual_df` degrees of freedom
        it is q F(alpha; q, residual_df) / 2, where q is `degrees_of_freedom`.
        """
        q = self.degrees_of_freedom
        return (self.delta if residual_df is None else q * float(fdtri(q, residual_df, self.alpha))) / 2

    def threshold(self, cost: float, residual_df: int | None = None) -> float:
        """The cost at the ends of an interval whose optimum has `cost`."""
        return cost + self.rise(residual_df)

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_dict(cls, source: Mapping[str, Any]) -> "ProfileSettings":
        return cls(**source)


def _refit_option(name: str, value: object) -> float:
    if name not in REFIT_OPTIONS:
        raise InputError(f"Unknown option {name!r} in optimizer_kwargs. {did_you_mean(name, REFIT_OPTIONS)}")
    if name == "max_iterations":
        return require_count(name, value, 1, 100_000)
    return require_number(name, value, above=0)


def cost_threshold(cost: float, alpha: float = 0.95, df: int = 1) -> float:
    """`cost` plus half the chi-squared quantile: the threshold for residuals divided by known errors."""
    return ProfileSettings(alpha, df).threshold(cost)
