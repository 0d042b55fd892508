"""Enzyme forms, the steps between them, and the arrow notation of one step."""

import json
import re
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from enzymejax.errors import InputError

RAPID = "<=>"
STEADY = "<->"
IRREVERSIBLE = "->"
INHIBITOR_MARK = ":inh"

QUOTED = r'"(?:[^"\\]|\\.)*"'
_BARE = r"\w[\w+\-'.]*"
NAME = rf"(?:{QUOTED}|{_BARE})"
_LIGAND = rf"{NAME}(?:{INHIBITOR_MARK})?"
_RESIDUE = rf"[+-]\s*(?:{QUOTED}|\w+)"
_FORM = (
    rf"([A-Za-z]\w*[*']*)(?:\[((?:\s*{_RESIDUE})+)\s*\])?"
    rf"(?:\(\s*({_LIGAND}(?:\s*,\s*{_LIGAND})*)\s*\))?"
)
_SIDE = rf"{_FORM}(?:\s*\+\s*({_LIGAND}))?"
_STEP = re.compile(rf"\s*{_SIDE}\s*({RAPID}|{STEADY}|{IRREVERSIBLE})\s*{_SIDE}\s*")


def metabolite_of(ligand: str) -> str:
    """The metabolite whose concentration a ligand uses: X for both `X` and `X:inh`."""
    return ligand.removesuffix(INHIBITOR_MARK)


def write_name(name: str, bare: str = _BARE) -> str:
    """A metabolite's name, in double quotes where it could be read as notation."""
    return name if re.fullmatch(bare, name) else json.dumps(name, ensure_ascii=False)


def read_name(text: str) -> str:
    """The inverse of `write_name`."""
    if not text.startswith('"'):
        return text
    try:
        return json.loads(text)
    except ValueError:
        raise InputError(f"The quoted name {text} has an invalid escape or control character.") from None


def _write_ligand(ligand: str) -> str:
    name = metabolite_of(ligand)
    return write_name(name) + ligand[len(name) :]


def _read_ligand(text: str) -> str:
    name = metabolite_of(text)
    return read_name(name) + text[len(name) :]


class Form(NamedTuple):
    """A state of the enzyme. Build one with `Form.of`, which sorts its parts.

    `residual` is what ping-pong chemistry has left on the enzyme, as signed names: `("+A", "-P")`.
    """

    base: str = "E"
    residual: tuple[str, ...] = ()
    ligands: tuple[str, ...] = ()

    @classmethod
    def of(cls, ligands: Iterable[str] = (), residual: Iterable[str] = (), base: str = "E") -> "Form":
        return cls(base, tuple(sorted(residual)), tuple(sorted(ligands)))

    def plus(self, ligand: str) -> "Form":
        """This form with one more ligand bound."""
        return Form(self.base, self.residual, tuple(sorted((*self.ligands, ligand))))

    def __str__(self) -> str:
        return _write_form(self)


FREE_ENZYME = Form()


@lru_cache(maxsize=1 << 14)
def _write_form(form: Form) -> str:
    residual = "".join(part[0] + write_name(part[1:], r"\w+") for part in form.residual)
    ligands = ",".join(map(_write_ligand, form.ligands))
    return form.base + (residual and f"[{residual}]") + (ligands and f"({ligands})")


def _read_form(base: str, residual: str | None, ligands: str | None) -> Form:
    return Form.of(
        map(_read_ligand, re.findall(_LIGAND, ligands or "")),
        (part[0] + read_name(part[1:].strip()) for part in re.findall(_RESIDUE, residual or "")),
        base,
    )


class Step(NamedTuple):
    """`left + ligand <arrow> right`. `ligand` is empty where nothing binds."""

    left: Form
    ligand: str
    right: Form
    arrow: str = RAPID

    @property
    def is_rapid(self) -> bool:
        return self.arrow == RAPID

    @property
    def is_binding(self) -> bool:
        """Whether the ligand binds and nothing else happens."""
        return bool(self.ligand) and self.left.plus(self.ligand) == self.right

    @property
    def is_iso(self) -> bool:
        """Whether only the conformation changes, as in `F <-> E`."""
        return not self.ligand and self.left[1:] == self.right[1:]

    @property
    def is_chemical(self) -> bool:
        """Whether a bound species or the covalent residual changes."""
        arrived = sorted((*self.left.ligands, self.ligand)) if self.ligand else list(self.left.ligands)
        return arrived != list(self.right.ligands) or self.left.residual != self.right.residual

    @staticmethod
    def parse(text: str) -> "Step":
        """Read one step. A release, `E(P) <=> E + P`, is turned round into a binding."""
        return _read_step(text)

    def __str__(self) -> str:
        return _write_step(self)


@lru_cache(maxsize=1 << 14)
def _write_step(step: Step) -> str:
    ligand = step.ligand and f" + {_write_ligand(step.ligand)}"
    return f"{step.left}{ligand} {step.arrow} {step.right}"


@lru_cache(maxsize=1 << 14)
def _read_step(text: str) -> Step:
    match = _STEP.fullmatch(text)
    if match is None:
        raise InputError(
            f"Cannot read the step {text.strip()!r}. Write steps as 'E + S <=> E(S)' (rapid equilibrium), "
            "'E(S) <-> E(P)' (steady state) or 'E(S) -> E' (irreversible)."
        )
    parts = match.groups()
    left, taken, arrow = _read_form(*parts[:3]), parts[3], parts[4]
    right, released = _read_form(*parts[5:8]), parts[8]
    if taken and released:
        raise InputError(f"The step {text.strip()!r} has two free metabolites. Write it as two steps.")
    if released and arrow == IRREVERSIBLE:
        raise InputError(
            f"The irreversible step {text.strip()!r} names a product. Leave the product out, as in "
            "'E(S) -> E', or write '<->'."
        )
    if released:
        return Step(right, _read_ligand(released), left, arrow)
    return Step(left, _read_ligand(taken) if taken else "", right, arrow)
