"""The profiles of one fit: tables, a text report and JSON."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from enzymejax._display import Displayed
from enzymejax.data.dataset import Dataset
from enzymejax.errors import InputError, did_you_mean
from enzymejax.fitting.result import Fit
from enzymejax.identifiability.findings import BootstrapInterval, GroupTest, notes, reported
from enzymejax.identifiability.profile import Parameter, ParameterProfile, plain
from enzymejax.identifiability.settings import ProfileSettings

FORMAT, VERSION = "enzymejax-profiles", 1
_NUMBERS = ["value", "lower_bound", "upper_bound", "ci_lower", "ci_upper"]
_COLUMNS = [
    *("parameter", "value", "unit", "lower_bound", "upper_bound", "ci_lower", "ci_upper", "identifiability"),
    *("n_points", "cost_min", "converged", "stop_lower", "stop_upper", "compensated_by"),
    *("bootstrap_lower", "bootstrap_upper"),
]


class UnknownName(InputError, KeyError):
    """A name that is neither a parameter nor a quantity."""

    __str__ = InputError.__str__  # without the quotes that KeyError adds


@dataclass(eq=False, repr=False)
class IdentifiabilityResult(Displayed):
    """Which constants of a fit the data determine. `intervals()` is the table to read first.

    Costs are half the sum of squared residuals, each divided by its supplied error or by `noise_sd`.

    Attributes
    ----------
    fit : the fit that the intervals belong to. After a better optimum it is the improved one.
    parameter_set, cost : the constants that the scan was given, and their cost.
    parameters : the definitions of all parameters, profiled or not.
    profiles : the parameters' profiles by name.
    quantities, quantity_profiles : the same for kcat, Km, derived constants and the caller's functions.
    residual_df : the rows, less the rank of the Jacobian with the groups' scales.
    noise_sd : the noise estimated from the residuals; None with supplied errors.
    bootstrap, n_bootstrap : intervals by name from resampling the groups, and the number of resamples.
    group_test : whether the groups disagree; None with one group.
    settled : False if the last permitted rescan still found a better optimum.
    seed : of the resamples and of the starts that confirm each end.
    """

    opid: str
    fit: Fit
    parameter_set: dict[str, float]
    parameters: list[Parameter]
    settings: ProfileSettings
    cost: float
    profiles: dict[str, ParameterProfile]
    residual_df: int
    noise_sd: float | None
    duration: float = 0.0
    quantities: list[Parameter] = field(default_factory=list)
    quantity_profiles: dict[str, ParameterProfile] = field(default_factory=dict)
    bootstrap: dict[str, BootstrapInterval] = field(default_factory=dict)
    n_bootstrap: int = 0
    group_test: GroupTest | None = None
    settled: bool = True
    seed: int = 0

    def __post_init__(self) -> None:
        self.evaluate()

    def evaluate(self) -> None:
        """Find the interval and the class of every profile."""
        threshold, flatness_cost = self.threshold, self.flatness_cost
        for profile in self.all_profiles.values():
            profile.evaluate(threshold, flatness_cost)

    @property
    def all_profiles(self) -> dict[str, ParameterProfile]:
        return self.profiles | self.quantity_profiles

    @property
    def pids(self) -> list[str]:
        """The names of all parameters, in the order of a profile's `paths`."""
        return [parameter.pid for parameter in self.parameters]

    def parameter(self, pid: str) -> Parameter:
        """The definition of a parameter or quantity."""
        known = {parameter.pid: parameter for parameter in (*self.parameters, *self.quantities)}
        if pid not in known:
            raise UnknownName(f"Unknown parameter {pid!r}. {did_you_mean(pid, known)}")
        return known[pid]

    def profile(self, pid: str) -> ParameterProfile:
        """The profile of a parameter or quantity."""
        if pid not in self.all_profiles:
            raise UnknownName(f"There is no profile of {pid!r}. {did_you_mean(pid, self.all_profiles)}")
        return self.all_profiles[pid]

    @property
    def fit_settings(self) -> dict[str, Any]:
        """What defines the cost."""
        return {"noise": self.fit.noise, "scale_k_to_kcat": self.fit.scale_k_to_kcat}

    @property
    def cost_min(self) -> float:
        return min([self.cost, *(profile.cost_min for profile in self.all_profiles.values())])

    @property
    def _rise(self) -> float:
        return self.settings.rise(None if self.noise_sd is None else self.residual_df)

    @property
    def threshold(self) -> float:
        """The cost at the ends of the intervals."""
        return self.cost_min + self._rise

    @property
    def flatness_cost(self) -> float:
        return self.settings.flatness * self._rise

    @property
    def n_identifiable(self) -> int:
        return sum(profile.is_identifiable for profile in self.profiles.values())

    @property
    def better_optimum(self) -> bool:
        """Whether the constants given were not the best. `fit` then has the better ones."""
        return self.cost_min < self.cost - max(self.flatness_cost, 1e-3 * self._rise)

    @property
    def leads_with_bootstrap(self) -> bool:
        """Whether the residuals show that the profiles are too narrow, so that `intervals()` widens them."""
        return bool(self.bootstrap and self.group_test and self.group_test.groups_disagree)

    @property
    def notes(self) -> list[str]:
        """Sentences to show with `intervals()`, most important first."""
        return notes(self)

    def intervals(self) -> pd.DataFrame:
        """The intervals to quote: published quantities, parameters, derived constants, then functions.

        The columns are `name`, `value`, `unit`, `lower`, `upper` (NaN where open), `verdict`, `method`,
        and the `kind` and `meaning` of `Parameter`.
        """
        rows, resampled = [], self.bootstrap if self.leads_with_bootstrap else {}
        for name, profile in self.all_profiles.items():
            about, quoted = self.parameter(name), reported(profile, resampled.get(name))
            rows.append((name, profile.value_optimum, about.unit, *quoted, about.kind, about.meaning))
        rows.sort(key=lambda row: row[-2] != "published")
        columns = ["name", "value", "unit", "lower", "upper", "verdict", "method", "kind", "meaning"]
        return pd.DataFrame(rows, columns=columns).astype({"lower": float, "upper": float})

    def _table(self, profiles: Mapping[str, ParameterProfile]) -> pd.DataFrame:
        rows = []
        for name, p in profiles.items():
            about = self.parameter(name)
            rows.append(
                (
                    *(name, p.value_optimum, about.unit, about.lower_bound, about.upper_bound),
                    *(p.ci_lower, p.ci_upper, plain(p.identifiability), len(p.values), p.cost_min),
                    *(bool(p.valid.all()), p.stop_lower, p.stop_upper, ", ".join(p.compensated_by)),
                    *self.bootstrap.get(name, (None, None))[:2],
                )
            )
        return pd.DataFrame(rows, columns=_COLUMNS).astype(dict.fromkeys([*_NUMBERS, *_COLUMNS[-2:]], float))

    def summary_df(self) -> pd.DataFrame:
        """A row for each profiled parameter. `ci_lower` and `ci_upper` are the profile's, NaN where open."""
        return self._table(self.profiles)

    def quantities_df(self) -> pd.DataFrame:
        """The columns of `summary_df` for kcat, Km, derived constants and the caller's functions."""
        return self._table(self.quantity_profiles)

    def _headline(self) -> list[str]:
        table = self.intervals().drop(columns=["kind", "meaning"])
        return [f"{100 * self.settings.alpha:g}% intervals", *self.notes, "", _text(table)]

    def report(self, path: str | Path | None = None, print_output: bool = False) -> str:
        """The intervals and how they were found, as text; written to `path` if given."""
        noise = "supplied errors, chi-squared threshold"
        if self.noise_sd is not None:
            noise = f"{self.noise_sd:.4g}, estimated on {self.residual_df} degrees of freedom, F threshold"
        facts = {
            "problem": self.opid,
            "mechanism": self.fit.mechanism,
            f"noise ({self.fit.noise})": noise,
            "cost": f"{self.cost:.6g}",
            "cost_min": f"{self.cost_min:.6g}",
            "alpha": self.settings.alpha,
            "degrees of freedom": self.settings.degrees_of_freedom,
            "threshold": f"{self.threshold:.6g}",
            "reoptimize": self.settings.reoptimize,
            "bootstrap resamples": self.n_bootstrap,
            "duration": f"{self.duration:.2f} s",
        }
        details = self._table(self.all_profiles).drop(columns=["compensated_by"])
        if not self.bootstrap:
            details = details.drop(columns=_COLUMNS[-2:])
        lines = [*self._headline(), "", *(f"{key}: {x}" for key, x in facts.items()), "", _text(details)]
        text = "\n".join(lines) + "\n"
        if path is not None:
            Path(path).write_text(text, encoding="utf-8")
        if print_output:
            print(text, end="")
        return text

    def __repr__(self) -> str:
        return "\n".join(self._headline())

    def to_dict(self) -> dict[str, Any]:
        """Everything, the fitted rows included, as strict JSON values."""
        saved = {field.name: getattr(self, field.name) for field in fields(self)} | {
            "fit": self.fit.to_dict(),
            "data": self.fit.data.to_dict(),
            "settings": self.settings.to_dict(),
            "fit_settings": self.fit_settings,
            "profiles": {name: p.to_dict() for name, p in self.profiles.items()},
            "quantity_profiles": {name: p.to_dict() for name, p in self.quantity_profiles.items()},
        }
        return plain({"format": FORMAT, "version": VERSION} | saved)

    @classmethod
    def from_dict(cls, source: Mapping[str, Any]) -> "IdentifiabilityResult":
        """The inverse of `to_dict`."""
        if not isinstance(source, Mapping) or source.get("format") != FORMAT:
            raise InputError("These are not saved profiles. Pass what IdentifiabilityResult.to_json wrote.")
        if source.get("version") != VERSION:
            raise InputError(
                f"These profiles have format version {source.get('version')!r}, and this release reads "
                f"version {VERSION}. Upgrade enzymejax."
            )
        try:
            saved = {field.name: source[field.name] for field in fields(cls)}
            saved["fit"] = Fit.from_dict(source["fit"], Dataset.from_dict(source["data"]))
            saved["settings"] = ProfileSettings.from_dict(source["settings"])
            for key in ("parameters", "quantities"):
                saved[key] = [Parameter(**entry) for entry in source[key]]
            for key in ("profiles", "quantity_profiles"):
                saved[key] = {name: ParameterProfile.from_dict(p) for name, p in source[key].items()}
            saved["bootstrap"] = {name: BootstrapInterval(**x) for name, x in source["bootstrap"].items()}
            saved["group_test"] = source["group_test"] and GroupTest(**source["group_test"])
            return cls(**saved)
        except (KeyError, TypeError, AttributeError) as error:
            raise InputError(f"The saved profiles are damaged ({error!r}). Profile the fit again.") from None

    def to_json(self, path: str | Path | None = None) -> str | Path:
        """The JSON text; or write it to `path`, and return that."""
        text = json.dumps(self.to_dict(), allow_nan=False)
        if path is None:
            return text
        Path(path).write_text(text, encoding="utf-8")
        return Path(path)

    @classmethod
    def from_json(cls, source: str | Path) -> "IdentifiabilityResult":
        """Read JSON text, or the file at a path."""
        is_text = isinstance(source, str) and source.lstrip().startswith(("{", "["))
        try:
            saved = json.loads(str(source) if is_text else Path(source).read_text(encoding="utf-8"))
        except (OSError, ValueError) as error:
            raise InputError(f"Cannot read the saved profiles: {error}") from None
        return cls.from_dict(saved)


def _text(table: pd.DataFrame) -> str:
    shown = table.astype(object).where(table.notna(), "-")
    return shown.map(lambda x: f"{x:.5g}" if isinstance(x, float | np.floating) else x).to_string(index=False)
