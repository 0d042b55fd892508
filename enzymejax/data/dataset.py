"""Checked measurements, ready to fit."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from enzymejax.data.signs import row_list, unscorable
from enzymejax.data.units import common_unit, convert
from enzymejax.errors import InputError, did_you_mean
from enzymejax.model.reaction import Reaction

if TYPE_CHECKING:
    import pandas as pd

NOISE_MODELS = ("log", "additive")
GROUP, RATE, SIGMA = "group", "Rate", "sigma"  # the headers of the default layout
ONLY_GROUP = "all"  # the group's name where the data name none


class SetAside(NamedTuple):
    """A row that is not fitted, and why."""

    row: int
    group: str
    reason: str


def _frozen(values: Any, dtype: type) -> np.ndarray:
    array: np.ndarray = np.array(values, dtype=dtype)
    array.flags.writeable = False
    return array


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Dataset:
    """Rates with their concentrations and groups. Immutable; build one with `read_data`.

    Attributes
    ----------
    concentrations
        An array for each of `reaction.metabolites`, all in `concentration_unit`.
    rates, sigma
        The rates and their errors (None if not given), in `rate_unit`.
    groups, group_names
        Each row's experiment, as an index into the sorted names.
    rows
        Each row's number in the file or spreadsheet, or its position in the DataFrame counted from 1.
    set_aside
        Rows of the source that are not among these.
    is_turnover
        Whether the rates were divided by an enzyme concentration.
    """

    reaction: Reaction
    concentrations: Mapping[str, np.ndarray]
    rates: np.ndarray
    groups: np.ndarray
    group_names: tuple[str, ...]
    rows: np.ndarray
    sigma: np.ndarray | None = None
    concentration_unit: str | None = None
    rate_unit: str | None = None
    set_aside: tuple[SetAside, ...] = ()
    is_turnover: bool = False

    def __post_init__(self) -> None:
        if not len(self.rates):
            raise InputError("No rows of data are left.")
        names = sorted(self.group_names[code] for code in np.unique(self.groups))
        code_of = {name: code for code, name in enumerate(names)}
        recoded = np.array([code_of.get(name, -1) for name in self.group_names])
        columns = {name: _frozen(self.concentrations[name], float) for name in self.reaction.metabolites}
        self.__dict__.update(
            concentrations=MappingProxyType(columns),
            rates=_frozen(self.rates, float),
            groups=_frozen(recoded[self.groups], int),
            group_names=tuple(names),
            rows=_frozen(self.rows, int),
            sigma=None if self.sigma is None else _frozen(self.sigma, float),
            set_aside=tuple(sorted(SetAside(*record) for record in self.set_aside)),
        )

    @property
    def n_rows(self) -> int:
        return len(self.rates)

    @property
    def n_groups(self) -> int:
        return len(self.group_names)

    @property
    def never_varied(self) -> tuple[str, ...]:
        """The metabolites with the same concentration in every row, those never present among them."""
        return tuple(name for name, values in self.concentrations.items() if values.min() == values.max())

    @property
    def never_present(self) -> tuple[str, ...]:
        """The metabolites that are zero in every row."""
        return tuple(name for name, values in self.concentrations.items() if not values.any())

    @property
    def forward_only(self) -> bool:
        """Whether there is no Keq and no product is ever present."""
        return self.reaction.Keq is None and set(self.reaction.products) <= set(self.never_present)

    def scorable(self, noise: str = "log") -> "Dataset":
        """The rows that a noise model can score, with the others added to `set_aside`.

        `"additive"` scores every row. `"log"` cannot score blanks, where the law is zero by construction,
        nor zero or wrong-sign rates; if those make up a whole group or more than a tenth of the rows that
        are not blanks, it raises `InputError` with the likely cause.
        """
        if noise not in NOISE_MODELS:
            raise InputError(f"Unknown noise {noise!r}. {did_you_mean(noise, NOISE_MODELS)}")
        reasons = unscorable(self) if noise == "log" else {}
        if not reasons:
            return self
        records = (
            SetAside(int(self.rows[position]), self.group_names[self.groups[position]], reason)
            for position, reason in reasons.items()
        )
        kept = self.subset(np.delete(np.arange(self.n_rows), list(reasons)))
        return replace(kept, set_aside=(*self.set_aside, *records))

    def subset(self, which: Any) -> "Dataset":
        """The rows that a Boolean mask or positions (from 0) pick. Groups left empty disappear."""
        try:
            index = np.arange(self.n_rows)[which if isinstance(which, slice) else np.asarray(which)].ravel()
        except IndexError:
            raise InputError(
                f"Pick rows with a mask of {self.n_rows} Booleans, or with positions below {self.n_rows}."
            ) from None
        return replace(
            self,
            concentrations={name: values[index] for name, values in self.concentrations.items()},
            rates=self.rates[index],
            groups=self.groups[index],
            rows=self.rows[index],
            sigma=None if self.sigma is None else self.sigma[index],
        )

    def with_reaction(self, reaction: Reaction) -> "Dataset":
        """The same rows for a reaction among the same metabolites, converted if its Keq needs that."""
        if reaction == self.reaction:
            return self
        if missing := [name for name in reaction.metabolites if name not in self.concentrations]:
            raise InputError(
                f"The data were read for a reaction without {', '.join(missing)}. "
                "Call read_data again with this reaction."
            )
        old, columns = self.concentration_unit, self.concentrations
        new = common_unit(reaction, [old] if old else [])
        if old and new:
            columns = {name: convert(x, old, new, "the concentrations") for name, x in columns.items()}
        return replace(self, reaction=reaction, concentrations=columns, concentration_unit=new)

    def to_frame(self, *, units: bool = False) -> "pd.DataFrame":
        """The columns `group`, the metabolites, `Rate` and any `sigma`, with units in headers if asked."""
        measured = [(RATE, self.rates)] + ([] if self.sigma is None else [(SIGMA, self.sigma)])

        def titled(columns: Iterable[tuple[str, Any]], unit: str | None) -> list[tuple[str, Any]]:
            return [(f"{name} ({unit})" if units and unit else name, values) for name, values in columns]

        return default_layout(
            np.array(self.group_names, dtype=object)[self.groups],
            titled(self.concentrations.items(), self.concentration_unit) + titled(measured, self.rate_unit),
        )

    def _keywords(self) -> dict[str, Any]:
        keywords = {field.name: getattr(self, field.name) for field in fields(self)}
        return keywords | {"concentrations": dict(self.concentrations)}

    def __reduce__(self) -> tuple[Any, ...]:
        # Going through the constructor makes the arrays read-only again.
        return partial(Dataset, **self._keywords()), ()

    def to_dict(self) -> dict[str, Any]:
        """Everything as JSON values, from which `from_dict` builds an identical dataset."""
        keywords = self._keywords()
        return keywords | {
            **{key: value.tolist() for key, value in keywords.items() if isinstance(value, np.ndarray)},
            "reaction": self.reaction.to_dict(),
            "concentrations": {name: values.tolist() for name, values in self.concentrations.items()},
            "group_names": list(self.group_names),
            "set_aside": [record._asdict() for record in self.set_aside],
        }

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> "Dataset":
        """The dataset that `to_dict` described."""
        rebuilt: dict[str, Any] = {
            "reaction": Reaction(**saved["reaction"]),
            "set_aside": tuple(SetAside(**record) for record in saved["set_aside"]),
        }
        return cls(**{**saved, **rebuilt})

    @cached_property
    def digest(self) -> str:
        """A hash of the names, numbers and units in row order. The source's layout does not enter it."""
        names = sorted(self.concentrations)
        labels = [names, self.group_names, self.concentration_unit, self.rate_unit, self.is_turnover]
        digest = hashlib.sha256(json.dumps([*labels, self.n_rows]).encode())
        for values in (*(self.concentrations[name] for name in names), self.rates, self.groups, self.sigma):
            if values is not None:
                digest.update((values + 0.0).astype("<f8").tobytes())  # adding zero turns -0 into 0
        return digest.hexdigest()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Dataset) and (self.reaction, self.digest) == (other.reaction, other.digest)

    def __hash__(self) -> int:
        return hash(self.digest)

    def __repr__(self) -> str:
        aside = f", {len(self.set_aside)} set aside" if self.set_aside else ""
        return f"<Dataset for {self.reaction}: {self._size()}{aside}>"

    def _size(self) -> str:
        return (
            f"{self.n_rows} row{'s' * (self.n_rows > 1)} in {self.n_groups} group{'s' * (self.n_groups > 1)}"
        )

    def summary(self) -> str:
        """What was read: rows, groups, ranges, ligands that were not varied, and rows set aside."""
        sizes = np.bincount(self.groups)
        shown = ", ".join(f"{name} ({size})" for name, size in zip(self.group_names[:8], sizes, strict=False))
        more = f" and {self.n_groups - 8} more" if self.n_groups > 8 else ""
        lines = [self._size() + (f": {shown}{more}" if self.n_groups > 1 else "")]

        ranges = [(name, self._concentration_range(name)) for name in self.concentrations]
        ranges.append(("Turnover" if self.is_turnover else RATE, _range(self.rates, self.rate_unit)))
        if self.sigma is not None:
            ranges.append(("Errors", _range(self.sigma, self.rate_unit)))
        width = max(len(name) for name, _ in ranges)
        lines += [f"  {name:<{width}}  {text}" for name, text in ranges]

        if self.forward_only:
            lines.append("Forward rates only: there is no Keq, and no product is present.")
        if self.set_aside:
            lines.append(f"Set aside ({len(self.set_aside)}):")
        by_reason = defaultdict(list)
        for record in self.set_aside:
            by_reason[record.reason].append(record.row)
        lines += [f"  {row_list(np.array(rows), 200)}: {reason}" for reason, rows in by_reason.items()]
        return "\n".join(lines)

    def _concentration_range(self, name: str) -> str:
        values = self.concentrations[name]
        if not values.any():
            return "never present"
        text = _range(values[values > 0], self.concentration_unit) + ("" if values.all() else ", and 0")
        one_of_group = np.empty(self.n_groups)
        one_of_group[self.groups] = values
        if (values == one_of_group[self.groups]).all():
            text += " (never varied)" if values.min() == values.max() else " (never varied within a group)"
        return text


def _range(values: np.ndarray, unit: str | None) -> str:
    ends = dict.fromkeys(f"{end:.4g}" for end in (values.min(), values.max()))
    return f"{' to '.join(ends)} {unit or ''}".rstrip()


def default_layout(groups: np.ndarray, columns: list[tuple[str, np.ndarray]]) -> "pd.DataFrame":
    """A DataFrame of each row's group, followed by the named columns."""
    import pandas as pd

    headers = [GROUP, *(name for name, _ in columns)]
    for name in (name for name in headers if headers.count(name) > 1):
        raise InputError(f"The default layout has a column {name!r} of its own. Rename that metabolite.")
    return pd.DataFrame({GROUP: groups, **dict(columns)})
