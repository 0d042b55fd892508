"""The keywords of a search."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, fields
from typing import Any

from enzymejax.errors import InputError, did_you_mean, require_count, require_number

MAX_PARAM_COUNT = 40


@dataclass(frozen=True)
class SearchSettings:
    """Everything besides the reaction and the data that decides a search's result.

    Attributes
    ----------
    loss_rel_threshold, loss_abs_threshold
        A mechanism is expanded if its loss is at most rel * (the best at its parameter count) + abs ...
    loss_parsimony_threshold
        ... and at most this times the best at any smaller count.
    min_beam_width
        At each count, the best this many are expanded in any case.
    max_param_count, eq_complexity_filter
        Larger or more complex mechanisms are dropped.
    n_cv_candidates
        The equations of each count that are cross-validated.
    se_threshold, perm_p_threshold
        A smaller count is accepted if it predicts worse by at most this many standard errors, and the
        sign-flip test gives a p above this.
    scale_k_to_kcat, noise, seed
        As in `fit_rate_equation`.
    optional_allosteric_regulators, optional_competitive_inhibitors, optional_inhibitors
        Declared ligands that a mechanism need not bind.
    time_limit
        Seconds after which the beam stops. Cross-validation follows, and the result is marked cut short.
    """

    loss_rel_threshold: float = 1.3
    loss_abs_threshold: float = 0.001
    loss_parsimony_threshold: float = 0.99
    min_beam_width: int = 50
    max_param_count: int = 20
    eq_complexity_filter: int = 337
    n_cv_candidates: int = 5
    se_threshold: float = 1.0
    perm_p_threshold: float = 0.16
    scale_k_to_kcat: float | None = 1.0
    noise: str = "log"
    seed: int = 0
    optional_allosteric_regulators: tuple[str, ...] = ()
    optional_competitive_inhibitors: tuple[str, ...] = ()
    optional_inhibitors: tuple[str, ...] = ()
    time_limit: float | None = None

    def __post_init__(self) -> None:
        values = self.__dict__
        for name, least in (("loss_rel_threshold", 1), ("loss_abs_threshold", 0), ("se_threshold", 0)):
            values[name] = require_number(name, values[name], least=least)
        for name, most in (("loss_parsimony_threshold", float("inf")), ("perm_p_threshold", 1)):
            values[name] = require_number(name, values[name], least=0, most=most)
        for name in ("scale_k_to_kcat", "time_limit"):
            if values[name] is not None:
                values[name] = require_number(name, values[name], above=0)
        for name, least in (
            ("min_beam_width", 0),
            ("eq_complexity_filter", 1),
            ("n_cv_candidates", 1),
            ("seed", 0),
        ):
            values[name] = require_count(name, values[name], least)
        values["max_param_count"] = require_count("max_param_count", self.max_param_count, 1, MAX_PARAM_COUNT)
        for name, names in self.optional_ligands.items():
            if not isinstance(names, Iterable):
                raise InputError(f"{name} takes names, not {names!r}.")
            values[name] = (names,) if isinstance(names, str) else tuple(names)

    @property
    def optional_ligands(self) -> dict[str, Any]:
        """The keywords that go to `seed_mechanisms`."""
        return {name: value for name, value in self.__dict__.items() if name.startswith("optional_")}

    @classmethod
    def from_dict(cls, keywords: Mapping[str, Any]) -> "SearchSettings":
        """Build from keywords. An unknown one is an error that suggests the nearest."""
        known = [field.name for field in fields(cls)]
        for name in (name for name in keywords if name not in known):
            raise InputError(f"Unknown search setting {name!r}. {did_you_mean(name, known)}")
        return cls(**keywords)

    def to_dict(self) -> dict[str, Any]:
        return {
            name: list(value) if isinstance(value, tuple) else value for name, value in asdict(self).items()
        }
